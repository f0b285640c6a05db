"""An integrand as a function of the distance from an end of its range.

Values are computed from the distance u itself: with x = lo + u, an affine term such as x − lo is u
exactly. Products are formed as sums of logs, so floats seldom overflow; where they do, or cancel,
mpmath takes over.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import cast

from sympy import (
    Add,
    Basic,
    Expr,
    Function,
    Mul,
    Piecewise,
    S,
    Symbol,
    Tuple,
    besseli,
    exp,
    gamma,
    log,
)

from hellsym.expressions.arithmetic import subtract
from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS, Phi
from hellsym.functions.logarithms import expm1
from hellsym.numerics.arithmetic import FAILURES, Arithmetic, Number, Precise, context
from hellsym.numerics.closures import Closure, Evaluator, by_tails, constant, real
from hellsym.numerics.operations import exponent_of_expm1
from hellsym.numerics.quadrature import logs
from hellsym.numerics.quadrature.logs import SignedLog, signed_log
from hellsym.numerics.quadrature.shapes import is_steep, slope, value_at, varies

_MOST_BITS = 5000
_NOISE = 1e-300


class Unreachable(ArithmeticError):
    """The wanted accuracy cannot be reached; the integral may well diverge."""


class Near:
    """An expression as a function of the offset u in x = anchor + u."""

    def __init__(self, e: Expr, x: Symbol, anchor: Expr, at: Evaluator) -> None:
        self._e, self._x, self._anchor, self._at = e, x, anchor, at
        self.leaders: list[Expr] = []
        """The largest term of each sum of steep terms, in the last call of `roughly`."""
        self._floats = Arithmetic()
        self._precise: dict[int, tuple[Precise, Closure]] = {}

    @cached_property
    def _signed_log(self) -> SignedLog | None:
        try:
            return self._logarithm(self._e)
        except FAILURES:
            return None

    @cached_property
    def _lost_bits(self) -> int:
        """Those of an order that only tell it from a negative integer, where Γ has a pole."""
        ctx, lost = context(53), 0
        for order in _orders(self._e, self._x):
            if symbols_in(order) <= self._at.point.keys() and -math.inf < self._at(order) < -0.5:
                whole = round(self._at(order))
                if gap := self._at(subtract(order, whole)):
                    lost = max(lost, ctx.mag(whole) - ctx.mag(gap))
        return lost

    def roughly(self, u: float) -> tuple[float, float, float]:
        """The sign, the log of the size and the relative error, in floats; nan if they fail."""
        if self._signed_log is not None and self._lost_bits < self._floats.bits:
            self._floats.loss = 2.0**self._lost_bits
            self.leaders.clear()
            try:
                sign, size = self._signed_log(u)
                return sign, size, self._floats.loss * logs.ROUNDING
            except FAILURES:
                pass
        return math.nan, math.nan, math.inf

    def precisely(self, u: Number, wanted: int) -> Number:
        """The value, to ``wanted`` bits."""
        wanted += self._lost_bits
        bits, value = 32 * (wanted // 32 + 2), None  # few precisions, as each compiles anew
        while bits < _MOST_BITS:
            self._at.patience -= bits / 64
            if self._at.patience < 0:
                break
            if bits not in self._precise:
                numbers = self._at.shared.setdefault(bits, Precise(bits))
                self._precise[bits] = numbers, self._closure(self._e, numbers)
            numbers, closure = self._precise[bits]
            numbers.activate()
            try:
                previous, value = value, real(closure(numbers.number(u)), wanted)
                if numbers.loss < 2 ** (bits - wanted):
                    if value != value:
                        break
                    return numbers.number(value)
                # Something cancels entirely. Once the bits tell x from the anchor, two precisions
                # that agree are right, and a value that shrinks with the rounding is 0.
                resolved = not u or bits > 2 * (wanted + abs(numbers.library.mag(u)))
                if resolved and previous is not None:
                    if abs(value) <= min(abs(previous) / 2 ** (bits // 4), _NOISE):
                        return numbers.number(0)
                    if abs(value - previous) * 2**wanted < abs(value):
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

        def near_one(excess: Closure, whole: Closure) -> Closure:
            def logarithm(u: Number) -> Number:
                loss, small = numbers.loss, excess(u)
                if abs(small) < 0.5:
                    return numbers.library.log1p(small)
                numbers.loss = loss
                return numbers.library.log(whole(u))

            return logarithm

        def leaves(part: Basic) -> Closure | None:
            if not isinstance(part, Expr):
                return None
            if not varies(part, self._x):
                return constant(fixed(part))
            if numbers is self._floats or part.is_Mul:
                return rewritten(part)
            if (key := (part, self._x, self._anchor, numbers.bits)) not in self._at.shared:
                closure = rewritten(part) or self._at.compiled_node(part, numbers, leaves)
                self._at.shared[key] = _remembering(closure, numbers)
            return cast(Closure, self._at.shared[key])

        def rewritten(part: Expr) -> Closure | None:
            if part.is_Add and (other := _by_expm1(part, self._x, self._anchor)) is not None:
                return self._at.compiled(other, numbers, leaves)
            if isinstance(part, log) and (excess := self._excess(part.args[0])) is not None:
                return near_one(
                    *(self._at.compiled(z, numbers, leaves) for z in (excess, part.args[0]))
                )
            rate = slope(part, self._x)
            if rate is None:
                return None
            a, b = fixed(rate), fixed(value_at(part, self._x, self._anchor))
            return lambda u: a * u + b

        return self._at.compiled(e, numbers, leaves)

    def _excess(self, z: Expr) -> Expr | None:
        """z − 1, if z is 1 at the anchor or has a term 1: its logarithm may then be tiny."""
        if not varies(z, self._x):
            return None
        affine = slope(z, self._x) is not None
        near = (z.is_Add and S.One in z.args) or (
            affine and value_at(z, self._x, self._anchor) == 1
        )
        return subtract(z, 1) if near else None

    def _by_logs(self, e: Expr) -> bool:
        """Whether the size of a part is to be found from the sizes of its own parts."""
        return is_steep(e, self._x)

    def _logarithm(self, e: Expr) -> SignedLog:
        x, floats = self._x, self._floats
        if not varies(e, x):
            with floats.paused():
                fixed = signed_log(self._at(e))
            return lambda _: fixed
        if e.is_Mul:
            fixed_parts = [self._logarithm(part) for part in e.args if not varies(part, x)]
            moving = [self._logarithm(part) for part in e.args if varies(part, x)]
            return logs.product(fixed_parts, moving, floats)
        if e.is_Add and (z := exponent_of_expm1(e)) is not None:
            return logs.expm1(self._logarithm(z), 1.0 if S.NegativeOne in e.args else -1.0)
        if e.is_Add and (other := _by_expm1(e, x, self._anchor)) is not None:
            return self._logarithm(other)
        if e.is_Add and self._by_logs(e):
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
        if isinstance(e, exp):
            by_logs = self._logarithm(z) if self._by_logs(z) else None
            return logs.exponential(self._in_floats(z), by_logs, self._floats)
        if isinstance(e, Phi):
            return logs.log_phi(self._in_floats(z))
        if isinstance(e, log) and self._by_logs(z):
            excess = self._excess(z)
            small = None if excess is None else self._logarithm(excess)
            return logs.logarithm(self._logarithm(z), small, self._floats)
        in_scipy = record.numpy or record.formula or record.tails
        if in_scipy and (record.floats is None or isinstance(e, besseli)):
            return logs.from_scipy(e, [*map(self._in_floats, e.args)], self._floats)
        return None

    def _in_floats(self, e: Expr) -> Closure:
        return self._closure(e, self._floats)

    def _summed(self, terms: Sequence[Expr]) -> SignedLog:
        parts = [self._logarithm(term) for term in terms]
        return logs.summed(parts, self._floats, lambda k: self.leaders.append(terms[k]))


def _remembering(closure: Closure, numbers: Arithmetic) -> Closure:
    """A part that occurs again, in this integrand or the next, is computed once for each u."""
    last: tuple[Number, Number, Number] = None, None, None

    def remembered(u: Number) -> Number:
        nonlocal last
        before = numbers.loss
        if u is not last[0]:
            numbers.loss = 1.0
            last = u, closure(u), numbers.loss
        numbers.loss = before * last[2]
        return last[1]

    return remembered


@lru_cache(maxsize=1024)
def _by_expm1(e: Add, x: Symbol, anchor: Expr) -> Expr | None:
    """±(bᵏ − cᵏ) as ±cᵏ·expm1(k·log(b/c)), where c is 1 or the value of b at the anchor."""
    if not any(f.is_Pow and not f.exp.is_Integer for t in e.args for f in Mul.make_args(t)):
        return None
    fixed, term = e.as_independent(x, as_Add=True)
    side, power = term.as_independent(x, as_Add=False)
    if not power.is_Pow or power.exp.is_Integer or varies(power.exp, x):
        return None
    for c in (S.One, value_at(power.base, x, anchor)):
        if c != 0 and fixed + side * c**power.exp == 0:
            return -fixed * expm1(power.exp * log(power.base / c, evaluate=False))
    return None


@lru_cache(maxsize=1024)
def _orders(e: Expr, x: Symbol) -> frozenset[Expr]:
    """The arguments, other than the last, of the functions that vary."""
    leading = (a for call in e.atoms(Function) if varies(call, x) for a in call.args[:-1])
    flat = (order for a in leading for order in (a if isinstance(a, Tuple) else [a]))
    return frozenset(a for a in flat if isinstance(a, Expr) and not (a.is_Integer or varies(a, x)))


@lru_cache(maxsize=1024)
def _stable(call: Expr) -> Expr | None:
    stable = RECORDS[type(call)].stable
    return stable and stable(*call.args)


class Far(Near):
    """The same as a function of log |u|, for distances that are beyond the range of floats."""

    def __init__(self, e: Expr, x: Symbol, anchor: Expr, at: Evaluator, side: float) -> None:
        self._side = side
        super().__init__(e, x, anchor, at)

    def _logarithm(self, e: Expr) -> SignedLog:
        if not varies(e, self._x):
            return super()._logarithm(e)
        if (rate := slope(e, self._x)) is not None:
            sign, size = self._logarithm(rate)(0)
            start = self._logarithm(value_at(e, self._x, self._anchor))
            terms = [start, lambda log_u: (sign * self._side, size + log_u)]
            return logs.summed(terms, self._floats, lambda _: None)
        return super()._logarithm(e)

    def _by_logs(self, e: Expr) -> bool:
        return True

    def _in_floats(self, e: Expr) -> Closure:
        def leaves(part: Basic) -> Closure | None:
            if not (part.is_Add or part.is_Mul or part.is_Pow or part.is_Symbol):
                return None
            signed = self._logarithm(part)
            return lambda log_u: logs.number(*signed(log_u))

        return self._at.compiled(e, self._floats, leaves)
