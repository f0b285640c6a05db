"""The declared ranges of the symbols, and the questions that they settle."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Function,
    Heaviside,
    Max,
    Min,
    Piecewise,
    Pow,
    Rational,
    S,
    Symbol,
    exp,
    oo,
    sign,
)
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import Undecidable
from hellsym.expressions.calculus import derivative, is_finite, size, substitute, symbols_in
from hellsym.functions.analysis import DEFINITIONS
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.proofs import NEGATIVE, POSITIVE, ZERO, insist, prove

Range = tuple[Expr, Expr]
Point = dict[Symbol, Expr]

_PLAINLY = 1e-3  # not rounding noise: ``evaluate`` makes up for cancellation
_SHORT = 8  # leaves; every proof has been tried on a formula this short
_SIGN = {NEGATIVE: -1, ZERO: 0, POSITIVE: 1}


class Unsettled(Undecidable):
    """The sign of ``expr`` is needed, and is not proved to be the same on the whole domain."""

    def __init__(self, expr: Expr) -> None:
        super().__init__(expr)
        self.expr = expr

    def __str__(self) -> str:
        return (
            f"The sign of {self.expr} cannot be settled on the declared ranges. Declare ranges "
            f"on which {self.expr} > 0, or on which {self.expr} < 0."
        )


class Domain:
    """Open ranges, each of which may use the symbols before it.

    >>> from sympy.abc import a, b
    >>> domain = Domain({a: (S(1), oo), b: (a, a**2)})
    >>> domain.sign(b - 1), domain.sign(b - 2)
    (1, None)
    """

    def __init__(
        self,
        ranges: Mapping[Symbol, Range],
        integers: Iterable[Symbol] = (),
        slopes: bool = True,
    ) -> None:
        self.ranges = {symbol: (S(lo), S(hi)) for symbol, (lo, hi) in ranges.items()}
        self.integers = frozenset(integers).intersection(self.ranges)
        self.slopes = slopes
        """Whether a proof may differentiate; it may not while it examines a derivative."""
        self._key = (tuple(self.ranges.items()), self.integers, slopes)
        self._hash = hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Domain) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Domain, (self.ranges, self.integers)

    def __repr__(self) -> str:
        return f"Domain({self.ranges})"

    def extended(self, symbol: Symbol, lo: Expr, hi: Expr, integer: bool = False) -> Domain:
        """The domain with one more symbol, or with a new range for one that it has."""
        integers = self.integers | {symbol} if integer else self.integers
        return Domain({**self.ranges, symbol: (lo, hi)}, integers, self.slopes)

    def given(self, symbol: Symbol, value: Expr) -> Domain:
        """The slice on which a symbol has a value."""
        ranges = {
            other: (substitute(lo, {symbol: value}), substitute(hi, {symbol: value}))
            for other, (lo, hi) in self.ranges.items()
            if other != symbol
        }
        return Domain(ranges, self.integers, self.slopes)

    def without_slopes(self) -> Domain:
        """The same ranges, for proofs that must not differentiate."""
        return Domain(self.ranges, self.integers, slopes=False)

    def last(self, expr: Expr) -> Symbol:
        """The latest of the domain's symbols that occurs in ``expr``."""
        present = symbols_in(expr)
        return next(symbol for symbol in reversed(self.ranges) if symbol in present)

    def is_integer(self, expr: Expr) -> bool:
        """Whether ``expr`` is a whole number by its form."""
        if expr.is_Add or expr.is_Mul:
            return all(map(self.is_integer, expr.args))
        if expr.is_Pow:
            return self.is_integer(expr.base) and expr.exp.is_Integer and expr.exp.p > 0
        return bool(expr.is_Integer) or expr in self.integers

    def ends(self, symbol: Symbol) -> tuple[Expr, Expr, bool]:
        """The ends of a range, and whether they are reached: a whole number's are moved in."""
        lo, hi = self.ranges[symbol]
        if symbol not in self.integers:
            return lo, hi, False
        return self._next_integer(lo), -self._next_integer(-hi), True

    def _next_integer(self, end: Expr) -> Expr:
        if self.is_integer(end):
            return end + 1
        return end if symbols_in(end) or end is -oo else end // 1 + 1

    def signs(self, expr: Expr) -> int:
        """The set of signs that ``expr`` may take; see ``hellsym.symbolic.signs.proofs``."""
        return _signs(expr, self)

    def sign(self, expr: Expr) -> int | None:
        """1, −1 or 0 if that is proved on the whole domain, else ``None``."""
        return _SIGN.get(_signs(expr, self))

    def nonnegative(self, expr: Expr) -> bool:
        """Whether ``expr`` is proved to be at least 0."""
        return not _signs(expr, self) & NEGATIVE

    def decide(self, expr: Expr) -> int:
        """The sign, for work that cannot go on without it."""
        proved = self.sign(expr)
        if proved is None and size(expr) > _SHORT:
            proved = _SIGN.get(_insisted(expr, self))
        if proved is None:
            raise Unsettled(expr)
        return proved

    def is_zero(self, expr: Expr) -> bool:
        """Whether ``expr`` vanishes identically."""
        return _is_zero(expr, self)

    def samples(self, count: int) -> list[Point]:
        """Rational points spread over the domain, tame ones first; always the same ones."""
        return [_point(self, _sizes(index, len(self.ranges))) for index in range(count)]

    def extremes(self, far: float) -> list[Point]:
        """Points near the ends of the ranges: all low, all high, and high and low in turn."""
        patterns = ((-1, -1), (1, 1), (-1, 1), (1, -1))
        sizes = (tuple(far ** p[k % 2] for k in range(len(self.ranges))) for p in patterns)
        return [_point(self, each) for each in dict.fromkeys(sizes) if each]


_signs = lru_cache(maxsize=32768)(prove)
_insisted = lru_cache(maxsize=1024)(insist)


@lru_cache(maxsize=8192)
def _is_zero(expr: Expr, domain: Domain) -> bool:
    """Algebra first. Failing that, a value that survives a rise in precision is not zero.

    A formula that is analytic on the domain, and is zero to 100 digits at several unremarkable
    points, is taken to be zero: that covers identities such as Γ(k+1) = kΓ(k).
    """
    if expr.is_Atom:
        return expr is S.Zero
    if expr.is_Mul:
        return any(map(domain.is_zero, expr.args))
    if expr.is_Pow or isinstance(expr, exp):
        return not (expr.is_Pow and expr.exp.is_Number and expr.exp < 0) and domain.is_zero(
            expr.base
        )
    slow = expr.has(ExprWithLimits)
    if slow and symbols_in(expr) and {*map(domain.sign, Add.make_args(expr))} in ({1}, {-1}):
        return False
    if not is_finite(expr):
        return False
    for symbol in sorted(symbols_in(expr).difference(domain.ranges), key=str):
        domain = domain.extended(symbol, -oo, oo)
    (first,) = domain.samples(1)
    if abs(evaluate(expr, first)) > _PLAINLY or _survives(expr, first, 15, 25):
        return False
    number, factors = factorise(expr.replace(_is_defined, lambda f: DEFINITIONS[type(f)](*f.args)))
    if number == 0 or (len(factors) > 1 and expr not in factors):
        return number == 0 or any(k > 0 and domain.is_zero(base) for base, k in factors.items())
    if _has_corner(expr, domain):
        return False
    digits = (15, 25) if slow else (100, 200)
    if any(
        _survives(expr, point, *digits) for point in domain.samples(4 if symbols_in(expr) else 1)
    ):
        return False
    # 1 + erf(t − 50) is too small to see, but its slope is a product, which cannot cancel.
    slopes = () if slow else (derivative(expr, symbol) for symbol in symbols_in(expr))
    return not any(slope.is_Mul and _survives(slope, first, *digits) for slope in slopes)


def _is_defined(expr: Basic) -> bool:
    return type(expr) in DEFINITIONS


def _has_corner(expr: Expr, domain: Domain) -> bool:
    """Whether a formula may be zero on one part of the domain, and not on another."""
    switches = (f.args[0] for f in expr.atoms(Abs, sign, Heaviside))
    roots = (power.base for power in expr.atoms(Pow) if not domain.is_integer(power.exp))
    return (
        expr.has(Piecewise, Max, Min)
        or any(domain.sign(z) is None for z in switches)
        or any(domain.signs(base) == POSITIVE | ZERO for base in roots)
    )


def _survives(expr: Expr, point: Point, digits: int, more: int) -> bool:
    rough, fine = evaluate(expr, point, digits), evaluate(expr, point, more)
    if fine != fine:  # no value, so no evidence of a zero
        return more > 25 or expr.has(ExprWithLimits)
    return bool(fine != 0 and (rough == fine or abs(rough - fine) < 1e-4 * abs(fine)))


# Fractional parts of the roots of primes: they spread every coordinate evenly and independently.
_STRIDES = [p**0.5 % 1 for p in (2, 3, 7, 11, 13, 19, 23, 29, 31, 41, 43, 47, 53)]


def _sizes(index: int, count: int) -> tuple[float, ...]:
    """Positive numbers: near 1 at first, then from 1/1000 to 1000."""
    reach = 3.0 if index < 4 else 12.0 if index < 16 else 1000.0
    spreads = (0.577 + 0.618 * k + index * _STRIDES[k % len(_STRIDES)] for k in range(count))
    return tuple(reach ** (2 * (spread % 1) - 1) for spread in spreads)


@lru_cache(maxsize=4096)
def _point(domain: Domain, sizes: tuple[float, ...]) -> Point:
    """Map each size from (0, ∞) to its symbol's range."""
    point: Point = {}
    for symbol, reach in zip(domain.ranges, sizes, strict=True):
        lo, hi = (_value(end, point) for end in domain.ends(symbol)[:2])
        if symbol in domain.integers:
            reach *= 4
        step = Rational(round(reach * 1009), 1009) or Rational(1, round(1 / reach))
        if lo is -oo:
            value = step - 1 / step if hi is oo else hi - step
        elif hi is oo:
            value = lo + step
        else:
            value = lo + (hi - lo) * Rational(round(2003 * reach / (1 + reach)) or 1, 2004)
        point[symbol] = (value + S.Half) // 1 if symbol in domain.integers else value
    return point


def _value(end: Expr, point: Point) -> Expr:
    if end.is_Number:
        return end
    rational = not end.has(Function) and all(power.exp.is_Integer for power in end.atoms(Pow))
    if rational and (value := substitute(end, point)).is_Rational:
        return value
    number = float(evaluate(end, point))
    return Rational(f"{number:.14g}") if abs(number) < float("inf") else S.Zero
