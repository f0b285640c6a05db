"""The invariant prior: π ∝ 1 / volume{φ : d²(θ, φ) ≤ δ} as δ → 0.

The ball is thinnest across the roughest break points. So take their places c as coordinates,
hold them still, and go on with the next order; the Fisher information measures what is left:

    π ∝ |∂(c, w)/∂θ| · Π Cₖ^(1/αₖ) · √det I_ww.

Where break points of one order outnumber the rank of their gradients, as in a regression, the
volume of {Σ Cₖ|∇cₖ·u|^α ≤ 1} replaces their part of the product.
"""

import math
from collections.abc import Collection, Sequence
from functools import partial

from sympy import Expr, Mul, Symbol
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.engine.analysis import LocalAnalysis, analyse_by_cells
from hellsym.engine.information import Direction, score
from hellsym.engine.rates import RoughAxes, ball_axes
from hellsym.engine.scaling import as_one_prior, require_steady
from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import substitute
from hellsym.model import AnyModel
from hellsym.model.layout import where
from hellsym.numerics.evaluate import evaluate
from hellsym.priors.account import volume_account
from hellsym.priors.ball import inverse_volume
from hellsym.results.prior import Working
from hellsym.results.prior_records import Group, Order, RoughFactor, Volume
from hellsym.symbolic.forms.linear import determinant
from hellsym.symbolic.forms.products import root_of_ratio, square_root, tidy_product
from hellsym.symbolic.forms.rank import spans_plainly
from hellsym.symbolic.regimes.pieces import centred, within
from hellsym.symbolic.regimes.splitting import Branch
from hellsym.symbolic.signs.domain import Domain

_PLACES, _DIGITS = 16, 9


def volume_prior(model: AnyModel, order: Order | None = None) -> Working:
    """The prior in all the parameters. It has no use for an order."""
    require_steady(model)

    def work(analysis: LocalAnalysis) -> tuple[Volume, Expr]:
        in_pieces = not analysis.cell.cuts.keys().isdisjoint(model.params)
        found = volume(analysis, model.params, exact=in_pieces)
        return found, density(found, analysis.domain)

    branches = analyse_by_cells(model, work, lambda result: result[1:])
    return Working(
        as_one_prior(model, [Branch(branch.cell, branch.result[1]) for branch in branches]),
        [Branch(branch.cell, branch.result[0].orders) for branch in branches],
        partial(volume_account, model, branches),
    )


def volume(
    analysis: LocalAnalysis,
    free: Collection[Symbol],
    first: Group = (),
    exact: bool = False,
    identifiable: bool = False,
) -> Volume:
    """The prior in the ``free`` parameters, with the others held.

    Its determinant shows as a factor that of the free parameters without the ``first`` ones.
    Unless it is asked to be ``exact``, it may lack a constant that depends on α. Parameters
    are known to be ``identifiable`` once a volume in them and in others has been found.
    """
    domain, params = analysis.domain, analysis.params
    axes = ball_axes(analysis, free)
    directions = tuple(
        tuple((s, c) for s, c in zip(params, vector, strict=True) if c != 0)
        for vector in axes.regular
    )
    for direction in directions:
        analysis.check(direction)
    information = analysis.information(directions)
    last = [k for k, direction in enumerate(directions) if any(s in first for s, _ in direction)]
    has_integrals = any(entry.has(ExprWithLimits) for row in information for entry in row)
    regular = identifiable or (has_integrals and _scores_differ(analysis, directions))
    if (spread := determinant(information, domain, last, regular=regular)) == 0:
        raise InvalidModel(
            f"The parameters {', '.join(map(str, params))} are not identifiable"
            f"{where(analysis.cell)}: the distribution does not change along some combination of "
            "them. Merge them, or declare one in known=."
        )
    return Volume(
        free=tuple(param for param in params if param in free),
        rough=tuple(_across(each, analysis, exact) for each in axes.rough),
        directions=directions,
        information=information,
        determinant=spread,
        power=axes.power,
        orders={p: axes.order_along(k, domain) for k, p in enumerate(params) if p in free},
    )


def _scores_differ(analysis: LocalAnalysis, directions: Sequence[Direction]) -> bool:
    """Whether a few values of x show that no score is a combination of the others.

    The information is then not singular, which its integrals would take far longer to show.
    """
    (point,), vectors = analysis.domain.samples(1), []
    for scope, region in (leaf for layout in analysis.layouts for leaf in layout.leaves()):
        for piece in () if scope.symbols else region.pieces:
            x, (lo, hi, _) = region.x, centred(piece, region.x, region.discrete)[0]
            scores = [score(region, piece, direction) for direction in directions]
            lo, hi = (substitute(end, point) for end in (lo, hi))
            for place in within(x, lo, hi, Domain({}), region.discrete).samples(_PLACES):
                vectors.append([evaluate(each, point | place, _DIGITS) for each in scores])
    return spans_plainly([vector for vector in vectors if all(abs(e) < math.inf for e in vector)])


def _across(axes: RoughAxes, analysis: LocalAnalysis, exact: bool) -> RoughFactor:
    value, left_out = inverse_volume(axes.sites, axes.pivots, axes.order.power, analysis, exact)
    terms = tuple(site.term for site in axes.sites)
    return RoughFactor(terms, axes.order, len(axes.pivots), value, left_out)


def density(found: Volume, domain: Domain, held: Volume | None = None) -> Expr:
    """The volume prior as a formula; or its ratio to one in which more parameters are ``held``."""
    rough = Mul(*(factor.value for factor in found.rough))
    if held is None:
        return tidy_product(rough * square_root(found.determinant, domain), domain)
    rough /= Mul(*(factor.value for factor in held.rough))
    return tidy_product(rough * root_of_ratio(found.determinant, held.determinant, domain), domain)


def formulas_of(found: Volume) -> list[Expr]:
    """The formulas whose zeros and poles are the places where a volume prior changes its form."""
    return [found.determinant, *(factor.value for factor in found.rough)]
