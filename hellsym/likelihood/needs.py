"""What a row needs of the parameters, if it is to be possible: margins that must be positive."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Literal, NamedTuple

from sympy import Abs, And, Expr, Heaviside, Max, Min, Mul, Piecewise, S, Symbol, oo, sign

from hellsym.errors import HellsymError, InvalidModel
from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.terms import LogTerm
from hellsym.model import Model
from hellsym.model.layout import Region
from hellsym.symbolic.regimes.cases import by_cases
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.signs.domain import Range, Unsettled


class RowNeed(NamedTuple):
    """That a formula in the parameters and a term's columns is positive in each row."""

    margin: Expr
    strict: bool = True
    """If false, the margin may be 0."""
    hardest: tuple[Symbol, Literal["min", "max"]] | None = None
    """The value, and its extreme, that meets the need least easily when all else is equal."""


def needs_of(term: LogTerm) -> Iterator[RowNeed]:
    """The margins. They always hold where the row is possible, and seldom elsewhere."""
    model = term.block.model
    if term.place is not None:
        if not model.discrete:
            yield from map(RowNeed, indicated(model.atoms[term.place]))
    elif term.kind == "exact" and len(model.variables) > 1:
        for x, (lo, hi) in model.supports.items():
            yield from (RowNeed(e, False) for e in (excess(x, lo), excess(hi, x)))
        yield from (RowNeed(margin, False) for margin in indicated(model.density))
    elif term.kind == "exact" or (term.values and not model.atoms):
        # An interval must reach the support. With atoms it may hold one of those instead.
        lo, hi = occupied(model)
        first, last = term.values[0], term.values[-1]
        strict = term.kind != "exact" and not model.discrete
        if term.kind != "right":
            yield RowNeed(excess(last, lo), strict, (last, "min"))
        if term.kind != "left":
            step = int(term.kind != "exact" and model.discrete)
            yield RowNeed(excess(hi, first + step), strict, (first, "max"))
        if term.kind == "exact" and not _switched_regions(model):
            yield from (RowNeed(margin, False) for margin in indicated(model.density))


def excess(hi: Expr, lo: Expr) -> Expr:
    """hi − lo, and 1 in the cases in which an end is infinite."""
    if isinstance(hi, Piecewise):
        return Piecewise(*((excess(e, lo), case) for e, case in hi.args))
    if isinstance(lo, Piecewise):
        return Piecewise(*((excess(hi, e), case) for e, case in lo.args))
    return S.One if hi is oo or lo is -oo else hi - lo


def indicated(formula: Expr) -> Iterator[Expr]:
    """Margins that must be positive for a formula with an indicator to be so."""
    for factor in Mul.make_args(formula):
        if isinstance(factor, Heaviside):
            yield factor.args[0]
        elif isinstance(factor, Max) and len(factor.args) == 2 and S.Zero in factor.args:
            yield sum(factor.args)
        elif isinstance(factor, Piecewise):
            cases, earlier = [], S.true
            for value, case in factor.args:
                cases += [And(earlier, case)] * (value != 0)
                earlier &= ~case
            parts = [{*And.make_args(case.to_nnf())} for case in cases]
            for part in sorted(set.intersection(*parts) if parts else (), key=str):
                if hasattr(part, "gts"):
                    yield part.gts - part.lts


def occupied(model: Model) -> Range:
    """The ends of the stretch on which the density is not 0."""
    if not (regions := _switched_regions(model)):
        return model.support
    lows = [(region.pieces[0].lo, region) for region in regions]
    highs = [(region.pieces[-1].hi, region) for region in regions]
    return _end(model.support[0], lows), _end(model.support[1], highs)


def _switched_regions(model: Model) -> list[Region]:
    """The layout of a density of one variable that may be 0 on part of its declared support."""
    if len(model.variables) == 1 and model.density.has(Piecewise, Heaviside, Max, Min, sign, Abs):
        # The formula that stands for many factors may have no layout away from their rows.
        with suppress(HellsymError):
            return [region for region in model.regions if region.pieces]
    return []


def _end(declared: Expr, found: list[tuple[Expr, Region]]) -> Expr:
    """One formula for an end that was found region by region."""
    ends = list(dict.fromkeys(end for end, _ in found))
    finite = [end for end in ends if not end.is_infinite]
    for candidate in (*ends, declared, Max(*finite), Min(*finite)):
        with suppress(Unsettled, InvalidModel):  # a candidate may have no meaning in another region
            if all(resolve(r.cell.put(candidate), r.domain) == end for end, r in found):
                return candidate
    return by_cases((end, region.condition) for end, region in found)


def moving_gap(model: Model) -> str | None:
    """Why no bounds can describe the region, if the density is 0 on a stretch that moves."""
    for region in _switched_regions(model):
        for left, right in pairwise(region.pieces):
            moving = (symbols_in(left.hi) | symbols_in(right.lo)) & {*model.params}
            if moving and left.hi + int(model.discrete) != right.lo:
                return (
                    f"The density is 0 from {left.hi} to {right.lo}. As that gap moves, the data "
                    "cut the posterior into islands, which a sampler cannot cross. Use posterior."
                )
    return None
