"""Points of the ranges at which to compare a formula with quadrature.

A point should be unremarkable: of moderate size, with no two symbols equal. It must also meet a
condition, which may be as narrow as b = 2. So the symbols take their values one by one, and each
tries the places where the condition changes, and one place in every gap between them.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Protocol, TypeAlias

from sympy import Basic, Expr, Float, Rational, S, Symbol, ceiling, floor, solve
from sympy.core.relational import Relational

Point: TypeAlias = dict[Symbol, Expr]

_ON_THE_LINE = (0.37, -0.61, 1.9, -2.3, 7.1, -9.3, 0.03)
_FROM_AN_END = (1.37, 0.43, 3.1, 0.17, 7.3, 0.03, 41.0)
_FRACTIONS = (0.37, 0.71, 0.17, 0.53, 0.89, 0.03, 0.98)
"""Values for a symbol on a line, on a half line and on a short interval, the tamest first."""
_TAME = 3  # how many of each are tried unless the condition needs more
_MOST_TRIES = 2000


class DeclaredRanges(Protocol):
    """The declared ranges of the symbols. The witness reads them, and asks them nothing."""

    ranges: dict[Symbol, tuple[Expr, Expr]]
    integers: frozenset[Symbol]
    closed: tuple[tuple[Symbol, Expr], ...]


def holds(condition: Basic, point: Point) -> bool:
    """Whether a condition is true at a point."""
    try:
        return condition.subs(point) is S.true
    except TypeError:  # a side is not real
        return False


def points(
    domain: DeclaredRanges, condition: Basic, fixed: Point, turn: int = 0, reach: float = 1
) -> Iterator[Point]:
    """Points that have the ``fixed`` values and meet the condition; each turn starts elsewhere.

    A symbol that may have either sign gets a value of about the size ``reach``.

    >>> from sympy import Eq, oo
    >>> from sympy.abc import b, t
    >>> domain = hs.Model(1, "x", (t, t + 1), params={t: (b, oo)}, known={b: (0, oo)}).domain
    >>> next(points(domain, Eq(b**2, 2), {}))
    {b: sqrt(2), t: 93/50}
    """
    symbols = list(domain.ranges)
    relations = condition.atoms(Relational)

    def extend(point: Point) -> Iterator[Point | None]:
        try:
            possible = condition.subs(point) is not S.false
        except TypeError:
            possible = False
        if not possible or len(point) == len(symbols):
            yield point if possible and holds(condition, point) else None
            return
        symbol = symbols[len(point)]
        lo, hi = (end.subs(point) for end in domain.ranges[symbol])
        values: Iterator[Expr] = iter([fixed[symbol]]) if symbol in fixed else _candidates(
            [lo, *_changes(relations, symbol, point, lo, hi), hi],
            symbol in domain.integers, len(point), turn, reach,
        )  # fmt: skip
        yield None
        ends = [end.subs(point) for other, end in domain.closed if other == symbol]
        for value in values if symbol in fixed else chain(values, ends):
            if lo < value < hi or value in ends:
                yield from extend({**point, symbol: value})

    return (point for point in islice(extend({}), _MOST_TRIES) if point is not None)


def _changes(
    relations: set[Relational], symbol: Symbol, point: Point, lo: Expr, hi: Expr
) -> list[Expr]:
    """Where in (lo, hi) a relation that holds no later symbol becomes an equality."""
    roots = set()
    for relation in relations:
        gap = (relation.lhs - relation.rhs).subs(point)
        if gap.free_symbols != {symbol}:
            continue
        slope = gap.diff(symbol)
        try:
            roots |= {-gap.subs(symbol, 0) / slope} if slope.is_number else {*solve(gap, symbol)}
        except NotImplementedError:
            continue
    return sorted((root for root in roots if root.is_real and lo < root < hi), key=float)


def _candidates(
    edges: list[Expr], whole: bool, position: int, turn: int, reach: float
) -> Iterator[Expr]:
    gaps = list(pairwise(edges))
    gaps = gaps[turn % len(gaps) :] + gaps[: turn % len(gaps)]
    first = [(turn + position + k) % _TAME for k in range(_TAME)]
    for k in (*first, *range(_TAME, len(_FRACTIONS))):
        yield from (_inside(lo, hi, k, position, whole, reach) for lo, hi in gaps)
        if k == first[0]:
            yield from (edge for edge in edges[1:-1] if edge.is_integer or not whole)


def _inside(lo: Expr, hi: Expr, k: int, position: int, whole: bool, reach: float) -> Expr:
    """The k-th unremarkable number of (lo, hi), short to print and different for each symbol."""
    own = 1 + 0.047 * (position % 11)
    width = float(hi - lo)
    if lo < -3 and hi > 3 and lo < _ON_THE_LINE[k] * own < hi:
        value, room = Float(_ON_THE_LINE[k] * own * reach), abs(_ON_THE_LINE[k]) * reach
    elif width > 8 * _FROM_AN_END[k] + 8:
        room = _FROM_AN_END[k] * own * (4 if whole else 1)
        value = lo + Rational(room) if abs(lo) <= abs(hi) else hi - Rational(room)
    else:
        fraction = _FRACTIONS[k] ** own
        value, room = lo + (hi - lo) * Rational(fraction), width * min(fraction, 1 - fraction)
    if whole:
        return ceiling(value) if ceiling(value) < hi else floor(value)
    unit = S(10) ** min(-2, math.floor(math.log10(room)) - 1)
    return floor(value / unit + S.Half) * unit
