"""Joining regimes whose answers agree, and writing the answers as one ``Piecewise``."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

from sympy import Expr, Or, Piecewise, S
from sympy.logic.boolalg import Boolean

from hellsym.expressions.calculus import size
from hellsym.symbolic.regimes.agreement import Fields, can_stand_for, closed_boxes
from hellsym.symbolic.regimes.boxes import condition_of, run_together, union
from hellsym.symbolic.regimes.splitting import Branch

T = TypeVar("T")


def by_cases(cases: Iterable[tuple[Expr, Boolean]]) -> Expr:
    """The value if all cases share it, else a ``Piecewise``."""
    pairs = [
        (value, union([condition for _, condition in run]))
        for value, run in groupby(cases, key=lambda case: case[0])
    ]
    return pairs[0][0] if len(pairs) == 1 else Piecewise(*pairs)


def joined(branches: Sequence[Branch[Expr]], close_all: bool = False) -> Expr:
    """One formula for all the branches."""
    return by_cases(
        (b.result, condition) for condition, b in merged(branches, lambda e: (e,), close_all)
    )


def merged(
    branches: Sequence[Branch[T]], formulas: Callable[[T], Sequence[Expr]], close_all: bool = False
) -> list[tuple[Boolean, Branch[T]]]:
    """Group the branches whose formulas agree: each group's condition, and its first branch.

    A branch that fixes a constant joins one whose formulas take the same values there. The value
    at which a range was cut belongs to a condition if the formulas on its two sides meet there.
    With ``close_all`` it always does, as suits a density, which is defined almost everywhere.
    """
    results = [Branch(branch.cell, tuple(formulas(branch.result))) for branch in branches]
    groups = _groups(results)
    if len(groups) == 1:
        return [(S.true, branches[groups[0][0]])]
    cuts = [(s, lo, hi) for branch in branches for s, (lo, hi) in branch.cell.cuts.items()]
    # No branch stands for the value at which a parameter's range was cut: it has measure zero.
    gaps = {(s, lo) for s, lo, _ in cuts} - {(s, lo) for s, lo, hi in cuts if lo == hi}
    shown = {
        k: Branch(branches[k].cell, results[g[0]].result, branches[k].order)
        for g in groups
        for k in g
    }
    boxes = closed_boxes([shown[k] for k in range(len(branches))], gaps, close_all)
    return [
        (Or(*map(condition_of, run_together([boxes[k] for k in group], gaps))), branches[group[0]])
        for group in sorted(groups, key=min)
    ]


def _groups(branches: Sequence[Branch[Fields]]) -> list[list[int]]:
    """The indices of branches that agree. The first of each group stands for all of it."""

    def stands_for(ours: int, theirs: int) -> bool:
        pairs = zip(branches[ours].result, branches[theirs].result, strict=True)
        return all(can_stand_for(a, b, branches[theirs].cell) for a, b in pairs)

    def rank(k: int) -> tuple[int, int]:
        return len(branches[k].cell.values), sum(map(size, branches[k].result))

    groups: list[list[int]] = []
    for k in sorted(range(len(branches)), key=rank):
        for group in groups:
            if stands_for(group[0], k):
                group.append(k)
                break
            if not branches[k].cell.values and all(stands_for(k, other) for other in group):
                group.insert(0, k)
                break
        else:
            groups.append([k])
    return groups
