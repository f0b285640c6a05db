"""Points away from the usual ones, at which a wrong formula may be the first to show.

At k = 1 the sum 2 + erf(k − 30) + erf(k − 40) cannot be told from 0. So a claim is also tested
where each function of the model or of the claim turns, and near the ends of the ranges.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from mpmath import MPContext
from sympy import Basic, Expr, Function, Rational, S, Symbol, exp, preorder_traversal

from hellsym.verification.effort import Inaccurate
from hellsym.verification.formula import Formula, constant, formula, numbers, symbols_of
from hellsym.verification.operations import Context, Real
from hellsym.verification.points import DeclaredRanges, Point
from hellsym.verification.totals import is_closed

_TAME = 4  # no function is saturated at an argument this small
_PAST = 0.6  # how far beyond its turn an argument is taken
_DECADES, _MOST_STEPS = 12, 100
_FAR = (100, 20)  # the sizes of an extreme point, in the order in which they are tried
_APART = Rational(13, 100)  # between the sizes of its symbols, so that no two are equal
_WIDEST = 1e20  # of a power, at a point where the smallest ε is to resolve it


def turning_places(
    formulas: Iterable[Basic], domain: DeclaredRanges, base: Point
) -> Iterator[Point]:
    """For each argument that is large at a point, a value that takes it past 0, or else near."""
    ctx = MPContext()
    here = numbers(base, ctx)
    for z in dict.fromkeys(z for e in formulas for z in _arguments(e, base)):
        try:
            start = constant(z, here, ctx)
        except Inaccurate:
            continue
        for symbol in (s for s in base if s in symbols_of(z) and abs(start) > _TAME):
            lo, hi = (float(constant(end, here, ctx)) for end in domain.ranges[symbol])
            g, side = formula(z, symbol, here, ctx), ctx.sign(start)
            misses = (partial(_miss, g, goal * side, ctx) for goal in (-_PAST, _PAST))
            found = ((_least(miss, lo, hi), miss) for miss in misses)
            if best := next(((at, miss) for at, miss in found if miss(at) < _TAME), None):
                yield {symbol: _shortest_decimal(*best, symbol in domain.integers)}
                break


def _miss(g: Formula, goal: Real, ctx: Context, place: float) -> float:
    value = abs(g(ctx.mpf(place)) - goal)
    return float(value) if value == value else math.inf


def _arguments(e: Basic, point: Point) -> Iterator[Expr]:
    """What a function, a power or a condition turns on, if it holds no variable."""
    for node in preorder_traversal(e):
        if node.is_Relational:
            own = [node.lhs - node.rhs]
        else:
            own = node.args if isinstance(node, Function) else node.args[1:] * node.is_Pow
        for z in own:
            if isinstance(z, Expr) and symbols_of(z) and symbols_of(z).issubset(point):
                yield from [z] * is_closed(z)


def _least(miss: Callable[[float], float], lo: float, hi: float) -> float:
    """Where a function is least: on a grid of decades, and then by ternary search.

    It is nan if that is at an end of the range.
    """
    steps = [10.0**k for k in range(-_DECADES, _DECADES + 1)]
    places = {origin + side * step for origin in (lo, 0, hi) for side in (1, -1) for step in steps}
    grid = sorted(place for place in {*places, (lo + hi) / 2} if lo < place < hi)
    best = min(range(len(grid)), key=lambda k: miss(grid[k]))
    if not 0 < best < len(grid) - 1:
        return math.nan
    a, b = grid[best - 1], grid[best + 1]
    for _ in range(_MOST_STEPS):
        left, right = a + (b - a) * 0.4, b - (b - a) * 0.4
        a, b = (a, right) if miss(left) < miss(right) else (left, b)
    return a


def _shortest_decimal(place: float, miss: Callable[[float], float], whole: bool) -> Expr:
    """The shortest decimal that serves as well."""
    if whole:
        return S(round(place))
    texts = [f"{place:.{digits}g}" for digits in range(3, 18)]
    return Rational(next(text for text in texts if miss(float(text)) <= miss(place) + _PAST / 2))


def extreme_points(formulas: Iterable[Basic], domain: DeclaredRanges) -> Iterator[Point]:
    """All symbols low, and all high: as far out as leaves the model's scales within reach."""
    ctx = MPContext()
    powers = [p for e in formulas for p in preorder_traversal(e) if p.is_Pow or isinstance(p, exp)]
    powers = [p for p in powers if not p.exp.is_number and symbols_of(p).issubset(domain.ranges)]
    for side in (-1, 1):
        for far in _FAR:
            apart = (1 + _APART * k for k in range(len(domain.ranges)))
            point = _stretched(domain, [S(far) ** side * factor for factor in apart])
            sizes = (
                abs(constant(power, numbers(point, ctx), ctx))
                for power in filter(is_closed, powers)
            )
            if not any(size > _WIDEST or 0 < size < 1 / _WIDEST for size in sizes):
                yield point
                break


def scattered_points(domain: DeclaredRanges, count: int) -> Iterator[Point]:
    """Points over six decades of every range; always the same ones."""
    draw = random.Random(0).uniform
    for _ in range(count):
        yield _stretched(domain, [Rational(f"{10 ** draw(-3, 3):.3g}") for _ in domain.ranges])


def _stretched(domain: DeclaredRanges, sizes: list[Expr]) -> Point:
    """Map a size from (0, ∞) to the range of each symbol."""
    point: dict[Symbol, Expr] = {}
    for (symbol, ends), size in zip(domain.ranges.items(), sizes, strict=True):
        lo, hi = (end.xreplace(point) for end in ends)
        if lo.is_infinite:
            value = size - 1 / size if hi.is_infinite else hi - 1 / size
        else:
            value = lo + size if hi.is_infinite else lo + (hi - lo) * size / (1 + size)
        whole = value // 1 + (1 if value // 1 <= lo else 0)
        point[symbol] = whole if symbol in domain.integers else Rational(f"{float(value):.12g}")
    return point
