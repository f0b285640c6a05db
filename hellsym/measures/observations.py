"""A measure of a whole observation, from its integral over the last variable.

The other variables are symbols of the domain while the last is integrated, and are then integrated
in turn. The covariates of a design stay symbols to the end, and the rows are summed unexpanded.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sympy import And, Basic, Expr, Not, Piecewise, S, oo

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import gap, substitute, symbols_in
from hellsym.model import Design
from hellsym.model.arguments import Declared, Extent
from hellsym.model.layout import Region, laid_out, resolved_extent
from hellsym.model.ranges import rounded_inwards, widened
from hellsym.model.reading import Names
from hellsym.model.scopes import Scope
from hellsym.numerics.rows import row_sum
from hellsym.symbolic.integrals.definite import (
    diverges,
    expected,
    holds_integral,
    total,
    unevaluated,
)
from hellsym.symbolic.regimes.pieces import pieces, resolve
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain

Measure = Callable[[list[Region]], Expr]
"""An integral over one variable, of some formula in the densities."""


def over_variables(laws: Sequence[Declared], cell: Cell, measure: Measure) -> Expr:
    """The integral over all the variables, on a cell. May raise ``Unsettled``."""
    laws = [law.with_formulas(map(cell.put, law.formulas)) for law in laws]
    if len(laws[0].extents) == 1:
        return measure([laid_out(law, cell) for law in laws])
    return _from_variable(0, laws, Cell(cell.domain), measure)


def _from_variable(k: int, laws: Sequence[Declared], cell: Cell, measure: Measure) -> Expr:
    """The integral over the k-th variable and the later ones."""
    if k == len(laws[0].extents) - 1:
        return measure([_slice(law, cell) for law in laws])
    extents = [law.extents[k] for law in laws]
    x, discrete = extents[0].symbol, extents[0].discrete
    if any(extent.discrete != discrete for extent in extents):
        raise Unsupported(
            f"{x} is discrete in one model and continuous in the other. Declare it alike in both."
        )
    alike = k == 0 and len({*extents}) == 1
    extent = resolved_extent(extents[0], cell) if alike else Extent(x, -oo, oo, discrete)
    parts = (
        Scope(cell).extended(extent).split(lambda at: _from_variable(k + 1, laws, at.cell, measure))
    )
    return total((_integral(value, at.extent(x), cell.domain) for at, value in parts), cell.domain)


def _slice(law: Declared, cell: Cell) -> Region:
    """The last variable at given values of the others: of unknown mass, or of none."""
    last = law.extents[-1]
    if all(_is_inside(extent, cell) for extent in law.extents[:-1]):
        return replace(laid_out(law, cell), mass=None)
    return Region(cell, last.symbol, last.discrete, (), {}, None)


def _is_inside(extent: Extent, cell: Cell) -> bool:
    x, discrete = extent.symbol, extent.discrete
    lo, hi = (resolve(cell.put(end), cell.domain) for end in (extent.lo, extent.hi))
    if discrete:
        lo, hi = rounded_inwards(lo, 1), rounded_inwards(hi, -1)
    margins = (cell.put(gap(*ends)) for ends in ((lo, x), (x, hi)))
    return all(cell.domain.decide(margin + S.Half * int(discrete)) > 0 for margin in margins)


def _integral(value: Expr, extent: Extent, domain: Domain) -> Expr:
    x, lo, hi, discrete = extent
    if discrete and lo == hi:
        return substitute(value, {x: lo})
    if value == 0 or diverges(value):
        return value
    # An inner integral, or its closed form, may be a function that no density may hold.
    with suppress(Unsupported):
        if not holds_integral(value, x):
            parts = pieces(value, x, lo, hi, domain, discrete)
            return expected([(part, S.One) for part in parts], x, domain, discrete)
    return unevaluated(value, x, lo, hi, discrete)


def with_covariates(cell: Cell, design: Design | None) -> Cell:
    """The cell, followed by the ranges of a design's covariates."""
    if design is None:
        return cell
    domain = cell.domain
    for z in design.columns:
        lo, hi = widened(design.model.domain.ranges[z], domain.ranges)
        domain = domain.extended(z, lo, hi, z in design.model.integers)
        domain = domain.replaced(closed=[*domain.closed, *design.table.ends_taken(z, lo, hi)])
    return replace(cell, domain=domain)


def sum_over_rows(formula: Expr, design: Design) -> Expr:
    """The weighted sum of a formula in the covariates."""
    rows, _, weight = design.table_beside(symbols_in(formula))
    for value, holds in _cases(formula):
        if diverges(value) and symbols_in(holds) <= {*rows.columns} and rows.holds(holds).any():
            return value
    return row_sum(substitute(weight * formula, rows.constants), rows)


def _cases(formula: Expr) -> Iterator[tuple[Expr, Basic]]:
    """Each value of a formula, with all that must hold for it to be taken."""
    none_yet = S.true
    for value, condition in formula.args if isinstance(formula, Piecewise) else [(formula, S.true)]:
        yield value, And(none_yet, condition)
        none_yet = And(none_yet, Not(condition).to_nnf(simplify=False))


def read_sample_size(n: object, names: Names) -> Expr:
    """A sample size: a whole number, or a formula that may be one."""
    size = names.formula(n, "The sample size n")
    if size is oo or size.is_nonpositive or not (size.is_Integer or symbols_in(size)):
        raise InvalidModel(
            f"n={n!r} is no sample size. Give a whole number, 1 or more, or a symbol."
        )
    return size
