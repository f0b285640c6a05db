"""Joining regimes whose answers agree, and writing the answers as one ``Piecewise``."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby, permutations
from typing import TypeVar

from sympy import Basic, Expr, Or, Piecewise, Pow, S, Symbol, log, oo
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from hellsym.expressions.calculus import is_finite, symbols_in
from hellsym.symbolic.regimes.splitting import Branch, Cell, Span, condition_of, spans_of
from hellsym.symbolic.signs.domain import Domain

T = TypeVar("T")


def by_cases(cases: Iterable[tuple[Expr, Boolean]]) -> Expr:
    """The value if all cases share it, else a ``Piecewise``."""
    pairs = [
        (value, _union([condition for _, condition in run]))
        for value, run in groupby(cases, key=lambda case: case[0])
    ]
    return pairs[0][0] if len(pairs) == 1 else Piecewise(*pairs)


def joined(branches: Sequence[Branch[Expr]]) -> Expr:
    """One formula for all the branches."""
    return by_cases((b.result, condition) for condition, b in merged(branches, lambda e: (e,)))


def merged(
    branches: Sequence[Branch[T]], formulas: Callable[[T], Sequence[Expr]]
) -> list[tuple[Boolean, Branch[T]]]:
    """Group the branches whose formulas agree: each group's condition, and its first branch.

    A branch that fixes a constant joins one whose formulas take the same values there.
    """
    groups: list[list[int]] = []
    for k in sorted(range(len(branches)), key=lambda k: len(branches[k].cell.values)):
        ours = formulas(branches[k].result)
        for group in groups:
            if _agree(formulas(branches[group[0]].result), ours, branches[k].cell):
                group.append(k)
                break
        else:
            groups.append([k])
    if len(groups) == 1:
        return [(S.true, branches[groups[0][0]])]
    cuts = [(s, lo, hi) for branch in branches for s, (lo, hi) in branch.cell.cuts.items()]
    # No branch stands for the value at which a parameter's range was cut: it has measure zero.
    gaps = {(s, lo) for s, lo, _ in cuts} - {(s, lo) for s, lo, hi in cuts if lo == hi}
    return [
        (_union([branches[k].cell.condition for k in group], gaps), branches[group[0]])
        for group in sorted(groups, key=min)
    ]


def _agree(general: Sequence[Expr], special: Sequence[Expr], cell: Cell) -> bool:
    for ours, theirs in zip(general, special, strict=True):
        if ours != theirs and not (
            _is_defined(ours, cell) and _same(cell.put(ours), theirs, cell.domain)
        ):
            return False
    return True


def _is_defined(expr: Basic, cell: Cell) -> bool:
    """Whether every part of a formula is finite at the cell's values, before any can cancel."""
    if isinstance(expr, ExprWithLimits) or symbols_in(expr).isdisjoint(cell.values):
        return True
    return all(_is_defined(arg, cell) for arg in expr.args) and is_finite(cell.put(expr))


def _same(ours: Expr, theirs: Expr, domain: Domain) -> bool:
    """Whether one formula may stand for another: equal, and real in every part."""
    if ours == theirs:
        return True
    if ours.has(ExprWithLimits) or theirs.has(ExprWithLimits) or not is_finite(ours):
        return False
    roots = [power.base for power in ours.atoms(Pow) if not domain.is_integer(power.exp)]
    arguments = [*roots, *(logarithm.args[0] for logarithm in ours.atoms(log))]
    return all(map(domain.nonnegative, arguments)) and domain.is_zero(ours - theirs)


def _union(conditions: list[Boolean], gaps: Collection[tuple[Symbol, Expr]] = ()) -> Boolean:
    """That any of the conditions holds, with neighbours along one symbol run together."""
    if len(conditions) == 1:
        return conditions[0]
    options = [option for condition in conditions for option in Or.make_args(condition)]
    boxes = [box for box in map(spans_of, options) if box is not None]
    while joins := next(
        (
            (a, b, box)
            for a, b in permutations(boxes, 2)
            if (box := _together(a, b, gaps)) is not None
        ),
        None,
    ):
        boxes = [box for box in boxes if box not in joins[:2]] + [joins[2]]
    return Or(
        *map(condition_of, boxes), *(option for option in options if spans_of(option) is None)
    )


def _together(
    first: dict[Symbol, Span], second: dict[Symbol, Span], gaps: Collection[tuple[Symbol, Expr]]
) -> dict[Symbol, Span] | None:
    differing = [symbol for symbol in first if first[symbol] != second.get(symbol)]
    if first.keys() != second.keys() or len(differing) != 1:
        return None
    (symbol,) = differing
    a, b = first[symbol], second[symbol]
    if a.hi != b.lo or not (a.with_hi or b.with_lo or (symbol, a.hi) in gaps):
        return None
    both = {**first, symbol: Span(a.lo, b.hi, a.with_lo, b.with_hi)}
    return {s: span for s, span in both.items() if (span.lo, span.hi) != (-oo, oo)}
