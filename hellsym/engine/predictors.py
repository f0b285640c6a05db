"""Linear predictors as single symbols.

The density of a regression holds a + b₁z₁ + … + bₖzₖ. If a ranges over the whole line, then so does
that sum, whatever the other symbols are. So a may stand for all of it. The integrals are then those
of a small model, the same for every coefficient, and the chain rule gives the rest.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from sympy import Add, Expr, Mul, S, Symbol, preorder_traversal

from hellsym.engine.directions import Direction, along
from hellsym.expressions.calculus import size, substitute, symbols_in, symbols_in_any
from hellsym.model.layout import Region
from hellsym.model.scopes import Scope
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.pieces import Piece
from hellsym.symbolic.signs.ranges import Fact


class Abridged(NamedTuple):
    """A region in which some symbols stand for predictors."""

    region: Region
    predictors: dict[Symbol, Expr]

    def direction(self, direction: Direction) -> tuple[Expr, Direction] | None:
        """A direction as a multiple of one in the region's symbols, if it can be written so."""
        if not self.predictors:
            return S.One, direction
        present = symbols_in_any(_formulas(self.region))
        speeds = {s: u for s, u in direction if s not in self.predictors}
        speeds |= {s: along(predictor, direction) for s, predictor in self.predictors.items()}
        moving = [(s, u) for s, u in speeds.items() if u != 0 and s in present]
        if len(moving) == 1:
            return moving[0][1], ((moving[0][0], S.One),)
        if any(not symbols_in(u).isdisjoint(self.predictors) for _, u in moving):
            return None  # a symbol would have two meanings
        return S.One, tuple(moving)

    def restored(self, formula: Expr) -> Expr:
        """A formula in the model's own symbols."""
        return substitute(formula, self.predictors)


@remembered(maxsize=64)
def abridged(region: Region) -> Abridged:
    """The region with a symbol for each predictor that makes its formulas shorter."""
    predictors: dict[Symbol, Expr] = {}
    while found := next(_shorter(region, predictors), None):
        symbol, predictor, region = found
        predictors[symbol] = predictor
    return Abridged(region, predictors)


def in_predictors(
    scope: Scope, region: Region, directions: Collection[Direction]
) -> tuple[Abridged, dict[Direction, tuple[Expr, Direction]]]:
    """A design's region with a symbol for each predictor, and the directions in those symbols."""
    short = abridged(region) if scope.table else Abridged(region, {})
    ways = {u: way for u in directions if (way := short.direction(u))}
    if len(ways) == len(directions):
        return short, ways
    return Abridged(region, {}), {u: (S.One, u) for u in directions}


def _formulas(region: Region) -> list[Expr]:
    return [*chain(*region.pieces, *region.atoms.items())]


def _shorter(region: Region, taken: dict[Symbol, Expr]) -> Iterator[tuple[Symbol, Expr, Region]]:
    formulas, domain = _formulas(region), region.domain
    used = symbols_in_any([*taken, *taken.values()])
    sums = dict.fromkeys(e for f in formulas for e in preorder_traversal(f) if e.is_Add)
    for total in sums:
        terms = [t for t in total.args if symbols_in(t) and region.x not in symbols_in(t)]
        for term in sorted(terms, key=size) if len(terms) > 1 else ():
            for symbol in (s for s in Mul.make_args(term) if s in domain.free - used):
                number, factor = (term / symbol).as_coeff_Mul()
                rest = Add(*(t / number for t in terms if t != term))
                if symbol in symbols_in_any([factor, rest]) or symbols_in(rest) & taken.keys():
                    continue
                changed = _substituted(region, {symbol: (symbol - rest) / factor})
                if sum(map(size, _formulas(changed))) < sum(map(size, formulas)) and (
                    factor == 1 or not any(f.has(*symbols_in(factor)) for f in _formulas(changed))
                ):
                    yield symbol, symbol * factor + rest, changed


def _substituted(region: Region, values: dict[Symbol, Expr]) -> Region:
    facts = [Fact(*(substitute(part, values) for part in fact)) for fact in region.domain.facts]
    return replace(
        region,
        cell=replace(region.cell, domain=region.domain.replaced(facts=facts)),
        pieces=tuple(Piece(*(substitute(e, values) for e in piece)) for piece in region.pieces),
        atoms={substitute(c, values): substitute(w, values) for c, w in region.atoms.items()},
    )
