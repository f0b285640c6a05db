"""The invariant prior: π ∝ 1 / volume{φ : d²(θ, φ) ≤ δ} as δ → 0.

The ball is thinnest across the roughest break points. So take their places c as coordinates,
hold them still, and go on with the next order; the Fisher information measures what is left:

    π ∝ |∂(c, w)/∂θ| · Π Cₖ^(1/αₖ) · √det I_ww.

Where break points of one order outnumber the rank of their gradients, as in a regression, the
volume of {Σ Cₖ|∇cₖ·u|^α ≤ 1} replaces their part of the product.
"""

from collections.abc import Collection, Sequence
from functools import partial

from sympy import Expr, Mul, S, Symbol

from hellsym.engine.analysis import LocalAnalysis, analyse_by_cells
from hellsym.engine.directions import Direction
from hellsym.engine.rates import RoughAxes, ball_axes
from hellsym.engine.scaling import as_one_prior, require_steady
from hellsym.errors import InvalidModel
from hellsym.model import AnyModel
from hellsym.model.layout import where
from hellsym.priors.account import volume_account
from hellsym.priors.ball import inverse_volume
from hellsym.priors.scores import along_roots, are_independent
from hellsym.results.prior import Working
from hellsym.results.prior_records import Group, Order, RoughFactor, Volume
from hellsym.symbolic.forms.linear import Vector, determinant
from hellsym.symbolic.forms.products import root_of_ratio, square_root, tidy_product
from hellsym.symbolic.regimes.splitting import Branch
from hellsym.symbolic.signs.domain import Domain


def volume_prior(model: AnyModel, order: Order | None) -> Working:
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
    for vector in axes.regular:
        analysis.check(_direction(vector, params))
    directions = tuple(_direction(v, params) for v in along_roots(analysis, axes.regular, first))
    independent = identifiable or are_independent(analysis, directions)
    spread = S.Zero
    if independent is not False:
        information = analysis.information(directions)
        last = [k for k, u in enumerate(directions) if any(s in first for s, _ in u)]
        spread = determinant(information, domain, last, regular=bool(independent))
    if spread == 0:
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


def _direction(vector: Vector, params: Sequence[Symbol]) -> Direction:
    return tuple((param, c) for param, c in zip(params, vector, strict=True) if c != 0)


def _across(axes: RoughAxes, analysis: LocalAnalysis, exact: bool) -> RoughFactor:
    value, left_out = inverse_volume(axes.sites, axes.pivots, axes.order.power, analysis, exact)
    terms = tuple(site.term for site in axes.sites)
    return RoughFactor(terms, axes.order, len(axes.pivots), value, left_out)


def density(found: Volume, domain: Domain, held: Volume | None = None) -> Expr:
    """The volume prior as a formula; or its ratio to one in which more parameters are ``held``."""
    rough = Mul(*(factor.value for factor in found.rough))
    if held is None:
        root = square_root(found.determinant, domain)
    else:
        rough /= Mul(*(factor.value for factor in held.rough))
        root = root_of_ratio(found.determinant, held.determinant, domain)
    return root if rough == 1 else tidy_product(rough * root, domain)


def formulas_of(found: Volume) -> list[Expr]:
    """The formulas whose zeros and poles are the places where a volume prior changes its form."""
    return [found.determinant, *(factor.value for factor in found.rough)]
