"""An integrand at one point of the parameters, in a coordinate that sends the ends to infinity.

The coordinate s is the log of the distance from a finite end, so a power law u**a becomes
exp((a + 1) s), and every convergent integrand decays on both sides. Values are computed from the
distance u itself: with x = lo + u, an affine term such as x - lo is u exactly. Products are formed
as sums of logs, so floats seldom overflow; where they do, or cancel, mpmath takes over.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Function,
    Mul,
    Piecewise,
    Rational,
    S,
    Symbol,
    besseli,
    exp,
    gamma,
    log,
    sign,
)
from sympy.functions.elementary.trigonometric import (
    InverseTrigonometricFunction,
    TrigonometricFunction,
)

from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.functions import RECORDS, Phi
from hellsym.functions.logarithms import expm1
from hellsym.numerics.arithmetic import FAILURES, Arithmetic, Number, Precise, context
from hellsym.numerics.closures import Closure, Evaluator, by_tails, constant, real
from hellsym.numerics.operations import exponent_of_expm1
from hellsym.numerics.quadrature import logs
from hellsym.numerics.quadrature.logs import FLOAT_RANGE, SignedLog, signed_log

_TAIL = (96, 112, 128)  # values of s at which the logarithm of a power law is a straight line
_MOST_BITS = 5000
_GENTLE = (log, Abs, sign, Piecewise, TrigonometricFunction, InverseTrigonometricFunction)


class Unreachable(ArithmeticError):
    """The wanted accuracy cannot be reached; the integral may well diverge."""


def varies(e: Basic, x: Symbol) -> bool:
    """Whether ``x`` is free in ``e``."""
    return x in symbols_in(e)


@lru_cache(maxsize=4096)
def slope(e: Basic, x: Symbol) -> Expr | None:
    """The coefficient of ``x``, if ``e`` is visibly affine in it."""
    if e == x:
        return S.One
    if not varies(e, x):
        return S.Zero
    moving = [slope(part, x) for part in e.args if varies(part, x)] if e.is_Add or e.is_Mul else []
    if not moving or any(part is None for part in moving):
        return None
    if e.is_Add:
        return Add(*moving)
    return Mul(*moving, *(p for p in e.args if not varies(p, x))) if len(moving) == 1 else None


@lru_cache(maxsize=4096)
def value_at(e: Expr, x: Symbol, place: Expr) -> Expr:
    """``e`` at x = ``place``."""
    return substitute(e, {x: place})


@lru_cache(maxsize=4096)
def _difference(a: Expr, b: Expr) -> Expr:
    return a - b


@lru_cache(maxsize=4096)
def is_steep(e: Basic, x: Symbol) -> bool:
    """Whether ``e`` is built from factors that can leave the range of floats."""
    if not varies(e, x):
        return False
    if isinstance(e, Function) and not isinstance(e, _GENTLE):
        return True
    if e.is_Pow and not (e.exp.is_Integer and abs(e.exp.p) < 10):
        return True
    return (e.is_Add or e.is_Mul or e.is_Pow) and any(is_steep(part, x) for part in e.args)


class Near:
    """An expression as a function of the offset u in x = anchor + u."""

    def __init__(self, e: Expr, x: Symbol, anchor: Expr, at: Evaluator) -> None:
        self._e, self._x, self._anchor, self._at = e, x, anchor, at
        self.leaders: list[Expr] = []
        """The largest term of each sum of steep terms, in the last call of `roughly`."""
        self._floats = Arithmetic()
        self._precise: dict[int, tuple[Precise, Closure]] = {}
        try:
            self._signed_log: SignedLog | None = self._logarithm(e)
        except FAILURES:
            self._signed_log = None

    def roughly(self, u: float) -> tuple[float, float, float]:
        """The sign, the log of the size and the relative error, in floats; nan if they fail."""
        if self._signed_log is not None:
            self._floats.loss = 1.0
            self.leaders.clear()
            try:
                sign, size = self._signed_log(u)
                return sign, size, self._floats.loss * logs.ROUNDING
            except FAILURES:
                pass
        return math.nan, math.nan, math.inf

    def precisely(self, u: Number, wanted: int) -> Number:
        """The value, to ``wanted`` bits."""
        bits, value = 32 * (wanted // 32 + 2), None  # few precisions, as each compiles anew
        while bits < _MOST_BITS:
            self._at.patience -= bits / 64
            if self._at.patience < 0:
                break
            if bits not in self._precise:
                numbers = Precise(bits)
                self._precise[bits] = numbers, self._closure(self._e, numbers)
            numbers, closure = self._precise[bits]
            numbers.activate()
            try:
                previous, value = value, real(closure(numbers.number(u)), wanted)
                if numbers.loss < 2 ** (bits - wanted):
                    if value != value:
                        break
                    return numbers.number(value)
                # Past the bits that tell x from the anchor, agreement is no accident.
                resolved = not u or bits > 2 * (wanted + abs(numbers.library.mag(u)))
                if resolved and value == previous == 0:
                    return numbers.number(0)
                if resolved and previous and abs(value - previous) * 2**wanted < abs(value):
                    return value
            except ZeroDivisionError:
                value = None
            bits *= 2
        raise Unreachable

    def _closure(self, e: Expr, numbers: Arithmetic) -> Closure:
        digits = 15 if numbers is self._floats else int(numbers.bits * math.log10(2)) + 1

        def fixed(part: Expr) -> Number:
            with numbers.paused():
                value = self._at(part, digits)
            if value != value and numbers is self._floats:
                raise ValueError
            return numbers.number(value)

        def leaves(part: Basic) -> Closure | None:
            if not isinstance(part, Expr):
                return None
            rate = slope(part, self._x)
            if rate is None:
                return None
            if rate is S.Zero and not varies(part, self._x):
                return constant(fixed(part))
            a, b = fixed(rate), fixed(value_at(part, self._x, self._anchor))
            return lambda u: a * u + b

        return self._at.compiled(e, numbers, leaves)

    def _logarithm(self, e: Expr) -> SignedLog:
        x, floats = self._x, self._floats
        if not varies(e, x):
            with floats.paused():
                fixed = signed_log(self._at(e))
            return lambda _: fixed
        if e.is_Mul:
            return logs.product([self._logarithm(part) for part in e.args], floats)
        if e.is_Add and (z := exponent_of_expm1(e)) is not None:
            return logs.expm1(self._logarithm(z), 1.0 if S.NegativeOne in e.args else -1.0)
        if e.is_Add and is_steep(e, x):
            return by_tails(e, floats, self._in_floats, self._summed)
        if e.is_Pow:
            return logs.power(self._logarithm(e.base), self._in_floats(e.exp), floats)
        if isinstance(e, Piecewise):
            cases = [(self._logarithm(value), self._in_floats(holds)) for value, holds in e.args]
            return lambda u: next((f(u) for f, holds in cases if holds(u)), (math.nan, math.nan))
        if type(e) in RECORDS and (found := self._of_function(e)) is not None:
            return found
        plain = self._in_floats(e)
        return lambda u: signed_log(plain(u))

    def _of_function(self, e: Expr) -> SignedLog | None:
        """The logarithm of a function that may leave the range of floats, or is not had in them."""
        record, z = RECORDS[type(e)], e.args[-1]
        if record.stable and (other := _stable(e)) is not None:
            return self._logarithm(other)
        if isinstance(e, gamma):
            return logs.log_gamma(self._in_floats(z))
        if isinstance(e, expm1):
            return logs.expm1(self._logarithm(z), 1.0)
        if isinstance(e, exp) and is_steep(z, self._x):
            return logs.double_exponential(self._logarithm(z))
        if isinstance(e, exp):
            exponent = self._in_floats(z)
            return lambda u: (1.0, exponent(u))
        if isinstance(e, Phi):
            return logs.log_phi(self._in_floats(z))
        if isinstance(e, log) and is_steep(z, self._x):
            return logs.logarithm(self._logarithm(z), self._floats)
        in_scipy = record.numpy or record.formula or record.tails
        if in_scipy and (record.floats is None or isinstance(e, besseli)):
            return logs.from_scipy(e, [*map(self._in_floats, e.args)], self._floats)
        return None

    def _in_floats(self, e: Expr) -> Closure:
        return self._closure(e, self._floats)

    def _summed(self, terms: Sequence[Expr]) -> SignedLog:
        parts = [self._logarithm(term) for term in terms]
        return logs.summed(parts, self._floats, lambda k: self.leaders.append(terms[k]))


@lru_cache(maxsize=1024)
def _stable(call: Expr) -> Expr | None:
    stable = RECORDS[type(call)].stable
    return stable and stable(*call.args)


class Place(NamedTuple):
    """A value of x, as an exact anchor and an offset from it."""

    anchor: Expr
    offset: float = 0.0

    @property
    def exact(self) -> Expr:
        return self.anchor + Rational(self.offset)


class Integrand:
    """f(x) dx/ds on (lo, hi), as a function of s on the whole line."""

    def __init__(self, e: Expr, x: Symbol, lo: Expr, hi: Expr, at: Evaluator) -> None:
        self._at = at
        bounded = lo is not S.NegativeInfinity, hi is not S.Infinity
        self._anchors = (
            lo if bounded[0] else hi if bounded[1] else S.Zero,
            hi if bounded[1] else lo if bounded[0] else S.Zero,
        )
        self._bounded = bounded
        left = Near(e, x, self._anchors[0], at)
        self._sides = left, Near(e, x, hi, at) if all(bounded) else left
        self._width = hi - lo if all(bounded) else S.One
        self._tails: dict[tuple[int, int], tuple[Number, Number] | None] = {}
        self._widths = {53: at(self._width)}

    def _offset(self, s: Number, exp: Closure, width: Number) -> tuple[Number, Number]:
        """The offset from the nearer anchor, and dx/ds."""
        if all(self._bounded):
            odds = exp(-abs(s))
            u = width * odds / (1 + odds)
            return (-u if s > 0 else u), u / (1 + odds)
        if self._bounded[0]:
            return (u := exp(s)), u
        if self._bounded[1]:
            return -(u := exp(-s)), u
        u = exp(s)
        return (u - 1 / u) / 2, (u + 1 / u) / 2

    def place(self, s: float) -> Place:
        """The x at ``s``."""
        u, _ = self._offset(s, math.exp, float(self._widths[53]))
        return Place(self._anchors[s > 0], u)

    def coordinate(self, place: Place) -> float | None:
        """The s at a value of x; ``None`` if that is not inside the range."""
        above, below = (
            side * (float(self._at(_difference(place.anchor, anchor))) + place.offset)
            for side, anchor in zip((1, -1), self._anchors, strict=True)
        )
        if not any(self._bounded):
            return math.asinh(above) if math.isfinite(above) else None
        above, below = (above if self._bounded[0] else 1), (below if self._bounded[1] else 1)
        inside = 0 < above < math.inf and 0 < below < math.inf
        return math.log(above) - math.log(below) if inside else None

    def leaders(self, s: float) -> tuple[Expr, ...]:
        """`Near.leaders`, just after a value at ``s``."""
        return tuple(self._sides[s > 0].leaders)

    def roughly(self, s: float) -> tuple[float, float, float]:
        """As `Near.roughly`."""
        width = self._widths[53]
        if abs(s) > FLOAT_RANGE or not isinstance(width, float):
            return math.nan, math.nan, math.inf
        u, rate = self._offset(s, math.exp, width)
        sign, size, error = self._sides[s > 0].roughly(u)
        return (sign, size + math.log(rate), error) if rate else (math.nan, math.nan, math.inf)

    def precisely(self, s: Number, bits: int) -> Number:
        """The value, to ``bits`` bits. A tail that has become a pure power is extrapolated."""
        if abs(s) <= _TAIL[-1]:
            return self._directly(s, bits)
        side = 1 if s > 0 else -1
        if (side, bits) not in self._tails:
            a, b, c = (self._directly(side * at, bits + 32) for at in _TAIL)
            straight = a * c > 0 and abs(b * b / (a * c) - 1) * 2 ** (bits + 16) < 1
            self._tails[side, bits] = (c, c / b) if straight else None
        if (tail := self._tails[side, bits]) is None:
            return self._directly(s, bits)
        steps = (context(bits + 64).mpf(abs(s)) - _TAIL[-1]) / (_TAIL[-1] - _TAIL[-2])
        return tail[0] * tail[1] ** steps

    def _directly(self, s: Number, bits: int) -> Number:
        if bits not in self._widths:
            self._widths[bits] = self._at(self._width, bits // 3 + 10)
        numbers = Precise(bits + 32)
        width = numbers.number(self._widths[bits])
        u, rate = self._offset(numbers.number(s), numbers.library.exp, width)
        return self._sides[s > 0].precisely(u, bits) * rate

    def log_size(self, s: float, cheaply: bool = False) -> float:
        """log |f dx/ds| to a few digits; ``cheaply`` gives nan rather than call on mpmath."""
        _, size, error = self.roughly(s)
        if error < 1e-3 and size == size:
            return size
        return math.nan if cheaply else signed_log(self.precisely(s, 24))[1]
