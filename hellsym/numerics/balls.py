"""The value of a formula at one point, with a bound on its error.

A number is held as a ball: a midpoint in mpmath, and a radius within which the true value lies.
Sums, products and powers carry the radius by the usual rules, and any other function by its
change across the ball. So cancellation shows as a wide ball, and more bits make it narrow.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial, reduce
from typing import Any, NamedTuple

from sympy import (
    And,
    Basic,
    Expr,
    Function,
    Heaviside,
    Integral,
    Or,
    Piecewise,
    Sum,
    Tuple,
    ceiling,
    exp,
    floor,
    sign,
)
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from hellsym.expressions.calculus import by_any_part, symbols_in
from hellsym.functions import RECORDS
from hellsym.numerics.arithmetic import FAILURES, Number, Precise
from hellsym.numerics.closures import Assignment
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.levels import gauges, pattern, terms_in_tails
from hellsym.numerics.operations import number_of, operation_of
from hellsym.numerics.quadrature import with_error
from hellsym.numerics.quadrature.shapes import Group, group_of, groups_in

_OWN_ERROR = 16  # of a function of mpmath, in units of the last bit
_SPARE_BITS = 62  # a quadrature is asked for this many fewer than the arithmetic has
_STEPS = (floor, ceiling, sign, Heaviside)
_LINEAR = 2.0**-10  # a ball is narrow enough for first-order rules below this relative radius


class Ball(NamedTuple):
    """A number that lies within ``radius`` of ``middle``."""

    middle: Number
    radius: Number


class Undefined(ArithmeticError):
    """A part of the formula has no value at the point itself, as 1/0 and Γ(0) have none."""

    def __init__(self, part: Basic) -> None:
        super().__init__(part)
        self.part = part


class TooCoarse(Undefined):
    """A part cannot be told from a singular one with these bits."""


class NoCase(Undefined):
    """No condition of a ``Piecewise`` holds."""


class Balls:
    """Evaluates formulas at one point with ``bits`` bits.

    With ``last``, no more bits are to come, and sides of a condition that still overlap are equal.
    Only the closed parts get the ``extra`` bits, and not the integrals and derivatives.
    """

    def __init__(self, point: Assignment, bits: int, last: bool = False, extra: int = 0) -> None:
        self._point, self._last = point, last
        self._digits = int((bits - _SPARE_BITS) * math.log10(2))
        self._numbers = Precise(bits + extra)
        self._ctx = self._numbers.library
        self._unit = self._ctx.ldexp(1, 1 - bits - extra)
        self._known: dict[Basic, Ball] = {}
        self._groups: list[Group] = []

    def value(self, formula: Expr) -> Ball:
        """The ball of a whole formula, or of the case of one that applies."""
        self._groups += groups_in(formula)
        return self(formula)

    def __call__(self, e: Expr) -> Ball:
        if e not in self._known:
            self._numbers.activate()
            try:
                ball = self._ball(e)
            except Undefined:
                raise
            except FAILURES:
                raise Undefined(e) from None
            if not (self._ctx.isfinite(ball.middle) or e.is_infinite or isinstance(e, Piecewise)):
                raise Undefined(e)
            self._known[e] = ball
        return self._known[e]

    def _ball(self, e: Expr) -> Ball:
        if e.is_Symbol:
            value = self._point[e]
            return self(value) if isinstance(value, Basic) else self._ratio(Fraction(value))
        if e.is_Rational:
            return self._ratio(Fraction(e.p, e.q))
        if not e.args:
            value = self._numbers.number(number_of(e, self._numbers))
            return Ball(value, 0 if e.is_infinite else abs(value) * self._unit)
        if e.is_Add:
            sides = pattern([self(gauge).middle for gauge in gauges(e)])
            return reduce(self._add, [*map(self, terms_in_tails(e, sides))])
        if e.is_Mul:
            return reduce(self._multiply, [*map(self, e.args)])
        if e.is_Pow:
            return self._power(e, *map(self, e.args))
        if isinstance(e, exp):
            return self._exp(e, self(e.exp))
        if isinstance(e, Piecewise):
            for value, holds in e.args:
                if self._holds(holds):
                    return self.value(value)
            raise NoCase(Tuple(*(holds for _, holds in e.args)))
        if isinstance(e, (Integral, Sum)):
            return self._integral(e)
        if isinstance(e, Function) or type(e) in RECORDS:
            return self._function(e)
        return self._opaque(e)

    def _ratio(self, value: Fraction) -> Ball:
        p, q = value.as_integer_ratio()
        middle = self._numbers.ratio(p, q)
        exact = q.bit_count() == 1 and p.bit_length() <= self._numbers.bits
        return Ball(middle, 0 if exact else 2 * abs(middle) * self._unit)

    def _add(self, a: Ball, b: Ball) -> Ball:
        """Knuth's two-sum gives the rounding exactly, so that b − 2 at b = 2 is exactly 0."""
        total = a.middle + b.middle
        kept = total - a.middle
        rounding = (a.middle - (total - kept)) + (b.middle - kept)
        return Ball(total, a.radius + b.radius + abs(rounding))

    def _multiply(self, a: Ball, b: Ball) -> Ball:
        product = a.middle * b.middle
        if a.radius or b.radius:
            carried = (abs(a.middle) + a.radius) * b.radius + abs(b.middle) * a.radius
            return Ball(product, carried + abs(product) * self._unit)
        return Ball(product, abs(self._ctx.fmul(a.middle, b.middle, exact=True) - product))

    def _power(self, e: Expr, base: Ball, exponent: Ball) -> Ball:
        size = abs(base.middle)
        if base.radius > _LINEAR * size or not size:
            if not (base.radius or exponent.middle or exponent.radius):
                return Ball(self._ctx.one, 0)
            if exponent.middle > exponent.radius:
                return Ball(self._ctx.zero, 2 * (size + base.radius) ** exponent.middle)
            raise TooCoarse(e.base) if base.radius else Undefined(e.base)
        if e.exp == 2:
            return self._multiply(base, base)
        spread = abs(exponent.middle) * base.radius / size
        if exponent.radius:
            spread += abs(self._ctx.log(base.middle)) * exponent.radius
        if spread > _LINEAR:
            logarithm = self._ctx.log(base.middle)
            ball = Ball(logarithm, 2 * base.radius / size + abs(logarithm) * self._unit)
            return self._exp(e, self._multiply(ball, exponent))
        value = self._numbers.power(base.middle, exponent.middle)
        own = 0 if base == (1, 0) else _OWN_ERROR * self._unit * (1 + abs(self._ctx.mag(value)))
        return Ball(value, abs(value) * (2 * spread + own))

    def _exp(self, e: Expr, z: Ball) -> Ball:
        if z.radius > _LINEAR:
            if z.middle.real + z.radius > 0:
                raise TooCoarse(e)
            return Ball(self._ctx.zero, self._numbers.exp(z.middle.real + z.radius))
        value = self._numbers.exp(z.middle)
        return Ball(value, 0 if z == (0, 0) else abs(value) * 2 * (z.radius + self._unit))

    def _function(self, e: Expr) -> Ball:
        """The radius is the change of the function as each argument crosses its ball."""
        balls = [*map(self, _flat(e.args))]
        if self._last and isinstance(e, _STEPS):  # what cannot be told from a step is on it
            balls = [self._snapped(ball) for ball in balls]
        function = _on_flat_arguments(operation_of(e, self._numbers), e.args)
        self._numbers.activate()
        middles = [ball.middle for ball in balls]
        try:
            value = self._numbers.number(function(middles))
            exact = isinstance(e, _STEPS) or (type(e) in RECORDS and RECORDS[type(e)].exact)
            radius = 0 if exact else abs(value) * _OWN_ERROR * self._unit
            for k, ball in enumerate(balls):
                if ball.radius > _LINEAR * max(abs(ball.middle), 1):
                    raise ValueError
                step = ball.radius + abs(ball.middle) * self._unit
                ends = (ball.middle - step, ball.middle + step) if ball.radius else ()
                values = [function([*middles[:k], end, *middles[k + 1 :]]) for end in ends]
                radius += 2 * max((abs(other - value) for other in values), default=0)
            if not self._ctx.isfinite(value + radius):
                raise ValueError
        except FAILURES:
            if any(ball.radius for ball in balls):
                raise TooCoarse(e) from None
            raise
        if self._last and radius > _LINEAR * max(abs(value), 1):
            raise TooCoarse(e)
        return Ball(value, radius)

    def _snapped(self, ball: Ball) -> Ball:
        whole = self._ctx.nint(ball.middle)
        return Ball(whole, 0) if abs(ball.middle - whole) <= ball.radius < _LINEAR else ball

    def _holds(self, condition: Basic) -> bool:
        if isinstance(condition, BooleanAtom):
            return bool(condition)
        if isinstance(condition, And | Or):
            parts = (partial(self._holds, part) for part in condition.args)
            return bool(by_any_part(condition, parts, FAILURES))
        if isinstance(condition, BooleanFunction):
            return bool(condition.func(*map(self._holds, condition.args)))
        left, right = self(condition.lhs), self(condition.rhs)
        if left.middle.imag or right.middle.imag:
            raise Undefined(condition)
        difference, radius = left.middle - right.middle, left.radius + right.radius
        if radius and abs(difference) <= radius:
            if not self._last:
                raise TooCoarse(condition)
            difference = 0
        return bool(condition.func((difference > 0) - (difference < 0), 0))

    def _integral(self, e: Integral | Sum) -> Ball:
        found = with_error(e, group_of(e, self._groups), self._point, self._digits)
        self._numbers.activate()
        return Ball(*map(self._numbers.number, found))

    def _opaque(self, e: Expr) -> Ball:
        """A derivative, say, which `evaluate` gives to the digits that it is asked for."""
        digits = self._digits + 4
        value = evaluate(e, {symbol: self._point[symbol] for symbol in symbols_in(e)}, digits)
        self._numbers.activate()
        value = self._numbers.number(value)
        return Ball(value, abs(value) / 10 ** (digits - 3))


def _flat(arguments: Iterable[Basic]) -> list[Expr]:
    """The arguments of a function, with the lists of a hypergeometric one opened."""
    return [leaf for a in arguments for leaf in (_flat(a) if isinstance(a, Tuple) else [a])]


def _on_flat_arguments(
    function: Callable[..., Number], shape: Iterable[Basic]
) -> Callable[[list[Number]], Number]:
    def nested(arguments: Iterable[Basic], values: Any) -> list[Any]:
        return [nested(a, values) if isinstance(a, Tuple) else next(values) for a in arguments]

    return lambda values: function(*nested(shape, iter(values)))
