"""Rational points of a domain, at which a formula is looked at. They prove nothing."""

from functools import lru_cache

from sympy import Expr, Function, Pow, Rational, S, Symbol, oo

from hellsym.expressions.calculus import substitute
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.signs.ranges import Ranges

Point = dict[Symbol, Expr]


def samples(domain: Ranges, count: int) -> list[Point]:
    """Points spread over the domain, tame ones first; always the same ones."""
    return [_point(domain, _sizes(index, len(domain.ranges))) for index in range(count)]


def extremes(domain: Ranges, far: float) -> list[Point]:
    """Points near the ends of the ranges: all low, all high, and high and low in turn."""
    patterns = ((-1, -1), (1, 1), (-1, 1), (1, -1))
    sizes = (tuple(far ** p[k % 2] for k in range(len(domain.ranges))) for p in patterns)
    return [_point(domain, each) for each in dict.fromkeys(sizes) if each]


# Fractional parts of the roots of primes: they spread every coordinate evenly and independently.
_STRIDES = [p**0.5 % 1 for p in (2, 3, 7, 11, 13, 19, 23, 29, 31, 41, 43, 47, 53)]


def _sizes(index: int, count: int) -> tuple[float, ...]:
    """Positive numbers: near 1 at first, then from 1/1000 to 1000."""
    reach = 3.0 if index < 4 else 12.0 if index < 16 else 1000.0
    spreads = (0.577 + 0.618 * k + index * _STRIDES[k % len(_STRIDES)] for k in range(count))
    return tuple(reach ** (2 * (spread % 1) - 1) for spread in spreads)


@lru_cache(maxsize=4096)
def _point(domain: Ranges, sizes: tuple[float, ...]) -> Point:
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
