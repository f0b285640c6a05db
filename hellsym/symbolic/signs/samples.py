"""Rational points of a domain, at which a formula is looked at. They prove nothing."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from sympy import Basic, Expr, Function, Pow, Rational, S, Symbol, oo
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import is_rational, substitute, symbols_in
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.signs.ranges import Ranges

Point = dict[Symbol, Expr]

_TAME = 4  # no function is saturated at an argument this small
_NEAR_ZERO = 10**9
_LONGEST_PERIOD = 12
_DECADES = 15  # how far a search for a turning point looks
_MOST_STEPS = 80  # enough to narrow its last decade down to 1
_SHARE = Rational(43, 101)  # of the range, that a step cuts off; not round, so no point is special


def samples(domain: Ranges, count: int) -> list[Point]:
    """Points spread over the domain, tame ones first; always the same ones."""
    return [_point(domain, _sizes(index, len(domain.ranges))) for index in range(count)]


def samples_for_data(domain: Ranges, count: int) -> list[Point]:
    """The same after one with tiny coefficients, where no row of a design outweighs the others."""
    points, free = samples(domain, count), domain.free
    level = {s: value / _NEAR_ZERO if s in free else value for s, value in points[0].items()}
    return [level, *points] if free else points


def extremes(domain: Ranges, far: float) -> list[Point]:
    """Points near the ends of the ranges: all low, all high, and high and low in turn."""
    patterns = ((-1, -1), (1, 1), (-1, 1), (1, -1))
    sizes = (tuple(far ** p[k % 2] for k in range(len(domain.ranges))) for p in patterns)
    return [_point(domain, each) for each in dict.fromkeys(sizes) if each]


# Fractional parts of the roots of primes: they spread every coordinate evenly and independently.
_STRIDES = [p**0.5 % 1 for p in (2, 3, 7, 11, 13, 19, 23, 29, 31, 41, 43, 47, 53)]


def _sizes(index: int, count: int) -> tuple[float, ...]:
    """A positive number for each symbol, spread evenly in its logarithm.

    The first 4 points lie within a factor 3 of 1, the next 12 within 12, and the rest within 1000.
    """
    reach = 3.0 if index < 4 else 12.0 if index < 16 else 1000.0
    spreads = (0.577 + 0.618 * k + index * _STRIDES[k % len(_STRIDES)] for k in range(count))
    return tuple(reach ** (2 * (spread % 1) - 1) for spread in spreads)


@lru_cache(maxsize=4096)
def _point(domain: Ranges, sizes: tuple[float, ...]) -> Point:
    return _completed({}, domain, sizes)


def _completed(first: Point, domain: Ranges, sizes: tuple[float, ...]) -> Point:
    """A point that begins with the given values."""
    point = dict(first)
    for symbol, reach in zip(domain.ranges, sizes, strict=True):
        if symbol not in first:
            point[symbol] = _place(symbol, reach, point, domain)
            if domain.whole and symbol in domain.integers:
                point[symbol] = _keeping_whole(symbol, point, domain)
    return point


def _keeping_whole(symbol: Symbol, point: Point, domain: Ranges) -> Expr:
    """The nearest value in the range at which the domain's whole formulas are whole."""
    lo, hi = (_value(end, point) for end in domain.ends(symbol)[:2])
    for step in sorted(range(-_LONGEST_PERIOD, _LONGEST_PERIOD), key=abs):
        moved = point | {symbol: point[symbol] + step}
        values = (substitute(formula, moved) for formula in domain.whole)
        if lo <= moved[symbol] <= hi and all(v.is_Integer or symbols_in(v) for v in values):
            return moved[symbol]
    return point[symbol]


def _place(symbol: Symbol, reach: float, point: Point, domain: Ranges) -> Expr:
    """Map ``reach`` from (0, ∞) to a range. The odd denominators keep clear of special values."""
    lo, hi = (_value(end, point) for end in domain.ends(symbol)[:2])
    if symbol in domain.integers:
        reach *= 4  # or the first points would all round to the same few numbers
    step = Rational(round(reach * 1009), 1009) or Rational(1, round(1 / reach))
    if lo is -oo:
        value = step - 1 / step if hi is oo else hi - step
    elif hi is oo:
        value = lo + step
    else:
        share = Rational(round(2003 * reach / (1 + reach)), 2004)
        value = lo + (hi - lo) * (share if 1e-3 <= reach <= 1e3 else step / (1 + step))
    return (value + S.Half) // 1 if symbol in domain.integers else value


def _value(end: Expr, point: Point) -> Expr:
    if end.is_Number:
        return end
    if is_rational(end) and (value := substitute(end, point)).is_Rational:
        return value
    number = float(evaluate(end, point))
    return Rational(f"{number:.14g}") if abs(number) < float("inf") else S.Zero


def turning_points(expr: Expr, domain: Ranges) -> list[Point]:
    """Points at which an argument that is large at the first sample has come near 0."""
    sizes = _sizes(0, len(domain.ranges))
    first, found = _point(domain, sizes), []
    for z in dict.fromkeys(_arguments(expr)):
        if not symbols_in(z).issubset(domain.ranges) or not abs(evaluate(z, first)) > _TAME:
            continue
        for k, symbol in enumerate(domain.ranges):
            if symbol in symbols_in(z):
                earlier = dict(islice(first.items(), k))
                found += _lowest(z, symbol, earlier, domain, sizes)
    return found


def _arguments(expr: Basic) -> Iterator[Expr]:
    """The arguments of functions, the exponents, and the limits of integrals."""
    if isinstance(expr, ExprWithLimits):
        yield from (end for limits in expr.limits for end in limits[1:] if symbols_in(end))
        yield from _arguments(expr.function.xreplace(dict.fromkeys(expr.variables, S.Half)))
        return
    if isinstance(expr, Function | Pow):
        own = expr.args[1:] if expr.is_Pow else expr.args
        yield from (z for z in own if isinstance(z, Expr) and symbols_in(z))
    for arg in expr.args:
        yield from _arguments(arg)


def _lowest(
    z: Expr, symbol: Symbol, earlier: Point, domain: Ranges, sizes: tuple[float, ...]
) -> list[Point]:
    """Two points where |z| is tame, if a ternary search along one symbol finds such."""

    def point(value: Expr) -> Point:
        whole = value // 1 if symbol in domain.integers else value
        return _completed({**earlier, symbol: whole}, domain, sizes)

    def height(value: Expr) -> float:
        found = abs(evaluate(z, point(value)))
        return found if found == found else math.inf

    grid = [_place(symbol, 10.0**k, earlier, domain) for k in range(-_DECADES, _DECADES + 1)]
    best = min(range(len(grid)), key=lambda k: height(grid[k]))
    lo, hi = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    for _ in range(_MOST_STEPS):
        left, right = lo + (hi - lo) * _SHARE, hi - (hi - lo) * _SHARE
        heights = height(left), height(right)
        if max(heights) <= _TAME:
            return [point(left), point(right)]
        lo, hi = (lo, right) if heights[0] < heights[1] else (left, hi)
    return []
