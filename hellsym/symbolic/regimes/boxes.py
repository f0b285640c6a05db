"""Conditions that bound each symbol from below and above, and their shortest unions."""

from collections.abc import Collection, Mapping
from itertools import permutations
from typing import NamedTuple

from sympy import And, Eq, Expr, Ge, Gt, Le, Lt, Or, S, Symbol, oo
from sympy.logic.boolalg import Boolean


class Enclosure(NamedTuple):
    """The bounds on one symbol, and whether each is included."""

    lo: Expr
    hi: Expr
    with_lo: bool
    with_hi: bool


Box = dict[Symbol, Enclosure]
Gaps = Collection[tuple[Symbol, Expr]]
"""The values at which a range was cut, and which no cell holds."""


def condition_of(box: Mapping[Symbol, Enclosure]) -> Boolean:
    """That every symbol lies within its bounds."""
    parts = []
    for symbol, (lo, hi, with_lo, with_hi) in box.items():
        if lo == hi:
            parts.append(Eq(symbol, lo, evaluate=False))
            continue
        if lo is not -oo:
            parts.append((Ge if with_lo else Gt)(symbol, lo, evaluate=False))
        if hi is not oo:
            parts.append((Le if with_hi else Lt)(symbol, hi, evaluate=False))
    return And(*parts) if parts else S.true


def _box_of(condition: Boolean) -> Box | None:
    """The inverse of ``condition_of``; ``None`` for a condition of another form."""
    box: Box = {}
    for part in And.make_args(condition):
        if not (isinstance(part, Eq | Ge | Gt | Le | Lt) and part.lhs.is_Symbol):
            return None
        bounds, closed = box.get(part.lhs, Enclosure(-oo, oo, False, False)), "=" in part.rel_op
        if not isinstance(part, Le | Lt):
            if bounds.lo is not -oo:
                return None
            bounds = bounds._replace(lo=part.rhs, with_lo=closed)
        if not isinstance(part, Ge | Gt):
            if bounds.hi is not oo:
                return None
            bounds = bounds._replace(hi=part.rhs, with_hi=closed)
        box[part.lhs] = bounds
    return box


def union(conditions: list[Boolean]) -> Boolean:
    """That any of the conditions holds."""
    if len(conditions) == 1:
        return conditions[0]
    options = {option: _box_of(option) for each in conditions for option in Or.make_args(each)}
    boxes = run_together([box for box in options.values() if box is not None], ())
    return Or(*map(condition_of, boxes), *(o for o, box in options.items() if box is None))


def run_together(boxes: list[Box], gaps: Gaps) -> list[Box]:
    """The boxes, with neighbours along one symbol as one, also across a gap."""
    while True:
        joins = (
            (a, b, box)
            for a, b in permutations(boxes, 2)
            if (box := _union_of_neighbours(a, b, gaps)) is not None
        )
        if (join := next(joins, None)) is None:
            return boxes
        boxes = [box for box in boxes if box not in join[:2]] + [join[2]]


def _union_of_neighbours(first: Box, second: Box, gaps: Gaps) -> Box | None:
    """The union of two boxes, if the second continues the first along one symbol."""
    differing = [symbol for symbol in first if first[symbol] != second.get(symbol)]
    if first.keys() != second.keys() or len(differing) != 1:
        return None
    (symbol,) = differing
    a, b = first[symbol], second[symbol]
    if a.hi != b.lo or not (a.with_hi or b.with_lo or (symbol, a.hi) in gaps):
        return None
    both = {**first, symbol: Enclosure(a.lo, b.hi, a.with_lo, b.with_hi)}
    return {s: bounds for s, bounds in both.items() if (bounds.lo, bounds.hi) != (-oo, oo)}
