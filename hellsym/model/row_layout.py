"""A design, laid out once for each set of rows on which the model has one form."""

from contextlib import suppress
from dataclasses import replace

from sympy import Expr, Symbol, oo

from hellsym.errors import HellsymError, InvalidModel
from hellsym.expressions.calculus import symbols_in
from hellsym.model.arguments import Declared
from hellsym.model.nested import Layout, nested_layout
from hellsym.model.scopes import Scope
from hellsym.model.selection import WeightedRows
from hellsym.numerics.row_table import exact_entry
from hellsym.symbolic.asymptotics.expansion import converges
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.pieces import centred, within
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain, Range


@remembered(maxsize=64)
def row_layouts(declared: Declared, table: WeightedRows, cell: Cell) -> tuple[Layout, ...]:
    """The layouts on a cell of the parameters. Raises ``Unsettled`` where that must be cut."""

    def work(scope: Scope) -> Layout:
        assert scope.selection is not None
        layout = nested_layout(declared, scope)
        for leaf, region in layout.leaves():
            for formula in (*(part for p in region.pieces for part in p), *region.atoms.values()):
                if leaf.selection and not leaf.variables:
                    leaf.selection.separate_poles(formula)
        if scope.cell.values.keys() & set(table.covariates) and not _has_finite_mass(layout):
            raise InvalidModel(f"There {scope.cell.put(declared.density)} is no density.")
        return layout

    domain = _with_covariates(declared, table, cell)
    whole = Scope(replace(cell, domain=domain), table)
    return tuple(layout for _, layout in whole.split(work))


def _with_covariates(declared: Declared, table: WeightedRows, cell: Cell) -> Domain:
    """The domain of the cell, followed by ranges of the covariates that hold every row.

    A row may lie on an end of a declared range, as 0 and 1 do on (0, 1). If the model goes on
    analytically past such ends, they are dropped. Otherwise each gets a cell of its own.
    """
    domain, closed = cell.domain, list[tuple[Symbol, Expr]]()
    for z in table.covariates:
        lo, hi = map(cell.put, _range_of(z, declared, table))
        domain = domain.extended(z, lo, hi, z in declared.domain.integers)
        closed += table.ends_taken(z, lo, hi)
    if not closed:
        return domain
    wide = domain
    for z, end in closed:
        lo, hi = wide.ranges[z]
        wide = wide.extended(z, *((-oo, hi) if end == lo else (lo, oo)))
    with suppress(HellsymError):
        layout = nested_layout(declared, Scope(replace(cell, domain=wide)))
        if _is_positive(layout) and _has_finite_mass(layout):
            return wide
    return domain.replaced(closed=closed)


def _range_of(z: Symbol, declared: Declared, table: WeightedRows) -> Range:
    """The declared range or, if that of another symbol holds z, the range of the rows."""
    ranges = declared.domain.ranges
    others = (end for s, ends in ranges.items() if s not in table.covariates for end in ends)
    if not any(z in symbols_in(end) for end in others):
        return ranges[z]
    column, slack = table.rows.columns[z], int(z in declared.domain.integers)
    lo, hi = exact_entry(column.min()) - slack, exact_entry(column.max()) + slack
    return (lo, hi) if lo != hi else (lo - 1, hi)


def _is_positive(layout: Layout) -> bool:
    return all(
        all(region.domain.sign(mass) == 1 for mass in region.atoms.values())
        and all(
            within(region.x, lo, hi, region.domain, region.discrete).sign(formula) == 1
            for lo, hi, formula in region.pieces
        )
        for _, region in layout.leaves()
    )


def _has_finite_mass(layout: Layout) -> bool:
    regions = [region for _, region in layout.leaves()]
    return any(region.pieces or region.atoms for region in regions) and all(
        converges(formula, region.x, lo, hi, region.domain, region.discrete)
        for region in regions
        for lo, hi, formula in (centred(p, region.x, region.discrete)[0] for p in region.pieces)
    )
