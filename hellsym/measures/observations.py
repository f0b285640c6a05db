"""A measure of a whole observation, from its integral over the last variable.

The other variables are symbols of the domain while the last is integrated, and are then integrated
in turn. The covariates of a design stay symbols to the end, and the rows are summed unexpanded.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sympy import Dummy, Expr, S, oo

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import gap, substitute, symbols_in
from hellsym.model import Design
from hellsym.model.arguments import Declared, Extent
from hellsym.model.layout import Region, laid_out
from hellsym.numerics.row_table import Rows
from hellsym.numerics.rows import row_sum
from hellsym.symbolic.integrals.definite import (
    diverges,
    expected,
    holds_integral,
    total,
    unevaluated,
)
from hellsym.symbolic.regimes.pieces import Piece, pieces, resolve, within
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Unsettled

Measure = Callable[[list[Region]], Expr]
"""An integral over one variable, of some formula in the densities."""


def over_variables(laws: Sequence[Declared], cell: Cell, measure: Measure) -> Expr:
    """The integral over all the variables, on a cell. May raise ``Unsettled``."""
    laws = [law.with_formulas(map(cell.put, law.formulas)) for law in laws]
    if len(laws[0].extents) == 1:
        return measure([laid_out(law, cell) for law in laws])
    return _from(0, laws, Cell(cell.domain), measure)


def _from(k: int, laws: Sequence[Declared], cell: Cell, measure: Measure) -> Expr:
    """The integral over the k-th variable and the later ones."""
    if k == len(laws[0].extents) - 1:
        return measure([_slice(law, cell) for law in laws])
    extents = [law.extents[k] for law in laws]
    x, lo, hi, discrete = extents[0]
    if any(extent.discrete != discrete for extent in extents):
        raise Unsupported(
            f"{x} is discrete in one model and continuous in the other. Declare it alike in both."
        )
    lo, hi = (
        (resolve(cell.put(e), cell.domain) for e in (lo, hi))
        if len({*extents}) == 1 and k == 0
        else (-oo, oo)
    )
    inside = replace(cell, domain=within(x, lo, hi, cell.domain, discrete))
    terms = []
    for branch in regimes(
        inside, lambda part: _from(k + 1, laws, part, measure), [*cell.domain.ranges, x]
    ):
        part = branch.cell
        for symbol, ends in part.cuts.items():
            if symbol != x and ends != cell.cuts.get(symbol):  # the caller must cut its ranges
                earlier = cell.cuts.get(symbol, (-oo, oo))
                raise Unsettled(symbol - ends[ends[0] == earlier[0]])
        start, end = (part.values[x],) * 2 if x in part.values else part.domain.ends(x)[:2]
        terms.append(_integral(Piece(start, end, branch.result), x, cell.domain, discrete))
    return total(terms, cell.domain)


def _slice(law: Declared, cell: Cell) -> Region:
    """The last variable at given values of the others: of unknown mass, or of none."""
    last = law.extents[-1]
    if all(_is_inside(extent, cell) for extent in law.extents[:-1]):
        return replace(laid_out(law, cell), mass=None)
    return Region(cell, last.symbol, last.discrete, (), {}, None)


def _is_inside(extent: Extent, cell: Cell) -> bool:
    x, lo, hi, discrete = extent
    margins = (resolve(cell.put(gap(*ends)), cell.domain) for ends in ((lo, x), (x, hi)))
    return all(cell.domain.decide(margin + S.Half * discrete) > 0 for margin in margins)


def _integral(piece: Piece, x: Expr, domain: Domain, discrete: bool) -> Expr:
    lo, hi, value = piece
    if value == 0 or diverges(value) or (discrete and lo == hi):
        return value
    if discrete and not all(end.is_infinite or domain.is_integer(end) for end in (lo, hi)):
        raise Unsupported(
            f"The formulas change where the discrete {x} passes {lo} or {hi}, which is not a fixed "
            "whole number. Give the symbols values."
        )
    if holds_integral(value, x):
        return unevaluated(value, x, lo, hi, discrete)
    parts = pieces(value, x, lo, hi, domain, discrete)
    return expected([(part, S.One) for part in parts], x, domain, discrete)


def with_covariates(cell: Cell, design: Design | None) -> Cell:
    """The cell, followed by the ranges of a design's covariates."""
    domain = cell.domain
    for z in design.columns if design else ():
        assert design is not None
        ends = zip(design.model.domain.ranges[z], (-oo, oo), strict=True)
        lo, hi = (end if symbols_in(end).issubset(domain.ranges) else far for end, far in ends)
        domain = domain.extended(z, lo, hi, z in design.model.integers)
        column = design.columns[z]
        taken = [(z, end) for end in (lo, hi) if end.is_Rational and float(end) in column]
        domain = domain.replaced(closed=[*domain.closed, *taken])
    return replace(cell, domain=domain)


def over_rows(formula: Expr, design: Design) -> Expr:
    """The weighted sum of a formula in the covariates."""
    weight = Dummy("w")
    rows = Rows({**design.columns, weight: design.weights})
    rows = rows.where(rows.columns[weight] > 0)
    return (
        formula
        if diverges(formula)
        else row_sum(substitute(weight * formula, rows.constants), rows)
    )
