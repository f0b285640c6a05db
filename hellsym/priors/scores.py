"""What the scores tell about a determinant of information, before any of its integrals is done."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from sympy import Dummy, Expr, Pow, S, Symbol, default_sort_key

from hellsym.engine.analysis import LocalAnalysis
from hellsym.engine.directions import Direction
from hellsym.engine.information import score
from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.model.layout import Region
from hellsym.numerics.closures import Evaluator
from hellsym.numerics.quadrature import integrated
from hellsym.results.prior_records import Group
from hellsym.symbolic.forms.linear import Vector, by_minors, dot, eliminate
from hellsym.symbolic.forms.rank import DIGITS, spans_plainly
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.pieces import Piece, centred, within
from hellsym.symbolic.signs.domain import Domain

_FEWEST_TURNED = 3  # parameters; the information of fewer is short enough along the axes
_SPARE_PLACES = 3  # values of x on each piece, beyond one for each score
_MOST_PLACES = 20  # for a second look, which reaches far enough out for the parts of a mixture
_MOST_DEPENDENT = 3  # scores; the identity between more is slower to test than the information


def along_roots(analysis: LocalAnalysis, basis: Sequence[Vector], first: Group) -> list[Vector]:
    """A basis with the same determinant, of which few vectors move the density's branch points.

    A score has a pole at each such point that its direction moves, so the others are short. Where
    there is a choice, the vectors that move one are free of the ``first`` parameters.
    """
    domain, params = analysis.domain, analysis.params
    if len(params) < _FEWEST_TURNED or len(basis) < 2 or (region := _lone_piece(analysis)) is None:
        return list(basis)
    x, gradients = region.x, []
    for power in sorted(region.pieces[0].formula.atoms(Pow), key=default_sort_key):
        slope = derivative(power.base, x)
        if not power.exp.is_Integer and x not in symbols_in(slope) and domain.sign(slope):
            root = -substitute(power.base, {x: S.Zero}) / slope
            gradients.append([derivative(tidy(root, domain), param) for param in params])
    spared = [k for k, param in enumerate(params) if param in first]
    pivots, still = eliminate(gradients, basis, domain, spared)
    moving = [vector for _, vector in pivots]
    if not all(domain.sign(dot(gradients[index], vector, domain)) for index, vector in pivots):
        return list(basis)  # the new vectors would have poles inside the ranges
    return list(basis) if all(vector in basis for vector in still + moving) else [*still, *moving]


def are_independent(analysis: LocalAnalysis, directions: Sequence[Direction]) -> bool | None:
    """Whether no score is a combination of the others; ``None`` if only the integrals can tell.

    The information is singular exactly where one is. A few values of x show that none is, or else
    they suggest an identity between some of the scores, which is then tested.
    """
    if directions and any(layout.scope.table for layout in analysis.layouts):
        from hellsym.priors.row_scores import are_independent_on_rows  # it imports NumPy

        return are_independent_on_rows(analysis, directions)
    for places in (len(directions) + _SPARE_PLACES, _MOST_PLACES):
        if spans_plainly(vectors := [*_values(analysis, directions, places)]):
            return True
    if vectors and (region := _lone_piece(analysis)):
        for count in range(2, _MOST_DEPENDENT + 1):
            for chosen in combinations(range(len(directions)), count):
                if not spans_plainly([[vector[k] for k in chosen] for vector in vectors]):
                    suspects = [directions[k] for k in chosen]
                    return False if _are_dependent(region, suspects) else None
    return None


def _values(
    analysis: LocalAnalysis, directions: Sequence[Direction], places: int
) -> Iterator[list[float]]:
    """The scores at one value of the parameters, for each of some values of x."""
    (point,) = analysis.domain.samples(1)
    for scope, region in (leaf for layout in analysis.layouts for leaf in layout.leaves()):
        for piece in () if scope.symbols else region.pieces:
            scores = [score(region, piece, direction) for direction in directions]
            lo, hi = (substitute(end, point) for end in _ends(region, piece))
            inside = within(region.x, lo, hi, Domain({}), region.discrete)
            for place in inside.samples(places):
                value_of = Evaluator(point | place, integrated)
                vector = [value_of(each, DIGITS) for each in scores]
                if all(abs(value) < math.inf for value in vector):
                    yield vector


def _ends(region: Region, piece: Piece) -> tuple[Expr, Expr]:
    """The range of the variable in which the scores are written."""
    return centred(piece, region.x, region.discrete)[0][:2]


def _lone_piece(analysis: LocalAnalysis) -> Region | None:
    """The region, if one formula in one variable is the whole model."""
    (layout, *others) = analysis.layouts
    region = None if others or layout.scope.symbols else layout.region
    return region if region and len(region.pieces) == 1 and not region.atoms else None


def _are_dependent(region: Region, directions: Sequence[Direction]) -> bool:
    """Whether the determinant of the scores at as many values of x is 0, whichever those are."""
    (piece,), domain = region.pieces, region.domain
    places: list[Symbol] = [Dummy(region.x.name) for _ in directions]
    for place in places:
        domain = within(place, *_ends(region, piece), domain, region.discrete)
    scores = [score(region, piece, direction) for direction in directions]
    rows = [[substitute(each, {region.x: place}) for each in scores] for place in places]
    return bool(domain.vanishes(by_minors(rows)))
