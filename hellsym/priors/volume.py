"""The invariant prior: π ∝ 1 / volume{φ : d²(θ, φ) ≤ δ} as δ → 0.

The ball is thinnest across the roughest break points. So take their places c as coordinates,
hold them still, and go on with the next order; the Fisher information measures what is left:

    π ∝ |∂(c, w)/∂θ| · Π Cₖ^(1/αₖ) · √det I_ww.

Where break points of one order outnumber the rank of their gradients, as in a regression, the
volume of {Σ Cₖ|∇cₖ·u|^α ≤ 1} replaces their part of the product.
"""

from collections.abc import Collection
from typing import NamedTuple

from sympy import Expr, Mul, S, Symbol

from hellsym.engine.analysis import REGULAR, LocalAnalysis, axis, order_of, roughest
from hellsym.errors import InvalidModel
from hellsym.model.layout import where
from hellsym.priors.ball import inverse_volume
from hellsym.symbolic.asymptotics.scales import settled
from hellsym.symbolic.forms.linear import determinant, dot, eliminate, unit_vectors
from hellsym.symbolic.forms.tidy import raised, tidy


class Density(NamedTuple):
    """A prior on one cell, and the orders that it rests on."""

    value: Expr
    orders: tuple[Expr, ...]


def volume(analysis: LocalAnalysis, free: Collection[Symbol] | None = None) -> Density:
    """The prior in the ``free`` parameters, with the others held. Only constants are dropped."""
    domain, params = analysis.domain, analysis.params
    chosen = [k for k, symbol in enumerate(params) if free is None or symbol in free]
    for k in chosen:
        analysis.check(axis(params[k]))
    basis = unit_vectors(len(params), chosen)
    sites, factors, orders = analysis.sites, [], []
    while True:
        sites = [s for s in sites if any(dot(s.gradient, v, domain) != 0 for v in basis)]
        sites = [site for site in sites if site.term.weight is not None]
        top = roughest([order_of(site.term) for site in sites], domain)
        if top == REGULAR:
            break
        group = [site for site in sites if settled(order_of(site.term), top, domain) == 0]
        pivots, basis = eliminate([site.gradient for site in group], basis, domain)
        cut = not analysis.cell.cuts.keys().isdisjoint(params)
        factors.append(inverse_volume(group, pivots, top.power, analysis, cut)[0])
        orders += [top.power, top.logs] * len(pivots)
    directions = [tuple((s, c) for s, c in zip(params, v, strict=True) if c != 0) for v in basis]
    for direction in directions:
        analysis.check(direction)
    spread = determinant(analysis.information(directions), domain)
    check_identifiable(spread, analysis)
    value = tidy(Mul(*factors, raised(spread, S.Half, domain)), domain)
    return Density(value, (*orders, *[S(2), S.Zero] * len(basis)))


def check_identifiable(spread: Expr, analysis: LocalAnalysis) -> None:
    """Refuse a determinant of information that is zero."""
    if analysis.domain.is_zero(spread):
        names = ", ".join(map(str, analysis.params))
        raise InvalidModel(
            f"The parameters {names} are not identifiable{where(analysis.cell)}: the distribution "
            "does not change along some combination of them. Merge them, or declare one in known=."
        )
