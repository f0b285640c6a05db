"""What each candidate row adds to d², as numbers: J(u) = Σ |gₖ·u|^α.

A break point c with coefficient C gives g = C^(1/α)·∇c. In a regular model the gₖ are the columns
of a square root of a quarter of the Fisher matrix.
"""

from typing import Any, NamedTuple

import numpy as np
from sympy import Expr, Piecewise, S, Tuple

from hellsym.engine.analysis import (
    REGULAR,
    LocalAnalysis,
    analyse_by_cells,
    order_of,
    roughest,
)
from hellsym.engine.directions import axis
from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.model import Design
from hellsym.model.points import require_every
from hellsym.model.scopes import Scope
from hellsym.numerics.checked import checked_values
from hellsym.optimal.directions import Floats
from hellsym.symbolic.asymptotics.scales import Scale, settled
from hellsym.symbolic.signs.domain import Point

_ADVICE = " in at=: the best design depends on it"


class _LeadingTerms(NamedTuple):
    order: Scale
    formulas: list[tuple[Scope, list[Expr]]]
    """On some rows: the entries of the Fisher matrix, or a break point's C and then its ∇c."""


def candidate_vectors(design: Design, at: Point) -> tuple[Floats, Scale]:
    """The gₖ of each row, with shape (rows, k, parameters); and the order of d²."""
    branches = analyse_by_cells(design, _leading_terms)
    for branch in branches:
        require_every(sorted(symbols_in(branch.cell.condition), key=str), at, _ADVICE)
    found = [branch.result for branch in branches if branch.cell.condition.subs(at) is S.true]
    if not found:
        raise Unsupported(f"The form of d² changes at {at}. Choose a point beside that one.")
    order, formulas = found[0]
    require_every(sorted(symbols_in(Tuple(*order[:2])), key=str), at, _ADVICE)
    tables = [_on_rows(entries, scope, design, at) for scope, entries in formulas]
    size, known = len(design.params), Scale(order.power.subs(at), order.logs.subs(at))
    if order == REGULAR:
        values, axes = np.linalg.eigh(np.sum(tables, axis=0).reshape(-1, size, size) / 4)
        return np.sqrt(np.maximum(values, 0))[:, :, None] * axes.transpose(0, 2, 1), known
    stacked = np.stack(tables, axis=1)
    return stacked[:, :, :1] ** (1 / float(known.power)) * stacked[:, :, 1:], known


def _leading_terms(analysis: LocalAnalysis) -> _LeadingTerms:
    axes = [axis(parameter) for parameter in analysis.params]
    top = roughest([analysis.order(u)[0] for u in axes], analysis.domain)
    if top == REGULAR:
        entries = analysis.information_by_rows([(u, v) for u in axes for v in axes])
        zeros = [S.Zero] * len(entries)
        return _LeadingTerms(
            top,
            [
                (scope, [*zeros[:k], formula, *zeros[k + 1 :]])
                for k, parts in enumerate(entries)
                for scope, formula in parts
            ],
        )
    formulas = []
    for site in analysis.sites:
        if site.term.weight is None or settled(order_of(site.term), top, site.scope.domain) != 0:
            continue
        if site.scope.variables:
            raise Unsupported(
                f"optimal_design has no rule for a face ({site.x} = {site.place}) of an "
                "observation of several variables. Declare the other variables as covariates."
            )
        formulas.append((site.scope, [site.term.weight, *site.gradient]))
    return _LeadingTerms(top, formulas)


def _on_rows(formulas: list[Expr], scope: Scope, design: Design, at: Point) -> Floats:
    """A column for each formula: its value on the rows of the scope, and 0 on the others."""
    condition = scope.selection.condition if scope.selection else S.true
    needed = symbols_in(Tuple(condition, *formulas)) - design.columns.keys()
    require_every(sorted(needed, key=str), at, _ADVICE)
    point: dict[Any, Any] = {symbol: float(value) for symbol, value in at.items()}
    columns = {z: np.array(column) for z, column in design.columns.items()}
    chosen = checked_values(Piecewise((1, condition), (0, True)), point | columns) == 1
    point |= {z: column[chosen] for z, column in columns.items()}
    table = np.zeros((design.row_count, len(formulas)))
    for k, formula in enumerate(formulas):
        table[chosen, k] = checked_values(formula, point) if formula != 0 else 0
    return table
