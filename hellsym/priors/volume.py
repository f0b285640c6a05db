"""The invariant prior: π ∝ 1 / volume{φ : d²(θ, φ) ≤ δ} as δ → 0.

The ball is thinnest across the roughest break points. So take their places c as coordinates,
hold them still, and go on with the next order; the Fisher information measures what is left:

    π ∝ |∂(c, w)/∂θ| · Π Cₖ^(1/αₖ) · √det I_ww.

Where break points of one order outnumber the rank of their gradients, as in a regression, the
volume of {Σ Cₖ|∇cₖ·u|^α ≤ 1} replaces their part of the product.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Mul, S, Symbol, gamma, oo

from hellsym.engine.analysis import REGULAR, LocalAnalysis, Site, axis, order_of, roughest
from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.model.layout import where
from hellsym.symbolic.asymptotics.scales import settled
from hellsym.symbolic.forms.linear import Vector, determinant, dot, eliminate, unit_vectors
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.integrals import integral
from hellsym.symbolic.regimes.pieces import pieces
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude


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
        factors.append(_across(group, pivots, top.power, analysis))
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


def _across(
    group: Sequence[Site],
    pivots: Sequence[tuple[int, Vector]],
    alpha: Expr,
    analysis: LocalAnalysis,
) -> Expr:
    """1 / volume{Σ Cₖ|∇cₖ·u|^α ≤ 1}, for u in the span of the pivots' vectors."""
    domain, rank = analysis.domain, len(pivots)
    speeds = [[dot(site.gradient, vector, domain) for _, vector in pivots] for site in group]
    weights = [tidy(site.term.weight, domain) for site in group]
    if rank == 1:
        j = Add(
            *(
                tidy(w * magnitude(s[0]) ** alpha, domain)
                for w, s in zip(weights, speeds, strict=True)
            )
        )
        return raised(tidy(j, domain), 1 / alpha, domain)
    # In the coordinates y = δc of the pivots, each break point moves by λ·y.
    triangle = [speeds[index] for index, _ in pivots]
    jacobian = magnitude(Mul(*(triangle[k][k] for k in range(rank))))
    forms = [_coordinates(speed, triangle, domain) for speed in speeds]
    on_axes, oblique = [S.Zero] * rank, []
    for weight, form in zip(weights, forms, strict=True):
        used = [k for k, entry in enumerate(form) if entry != 0]
        if len(used) == 1:
            on_axes[used[0]] += weight * magnitude(form[used[0]]) ** alpha
        else:
            oblique.append((weight, form))
    on_axes = [tidy(weight, domain) for weight in on_axes]
    proportions = (
        tidy(weight * magnitude(entry) ** alpha / on_axes[k], domain)
        for weight, form in oblique
        for k, entry in enumerate(form)
    )
    if not oblique or (
        analysis.cell.cuts.keys().isdisjoint(analysis.params)
        and all(symbols_in(ratio).isdisjoint(analysis.params) for ratio in proportions)
        and all(
            domain.sign(e) is not None or symbols_in(e).isdisjoint(analysis.params)
            for _, f in oblique
            for e in f
        )
    ):
        # The ball has one shape everywhere, and only its axes stretch.
        return jacobian * Mul(*(raised(weight, 1 / alpha, domain) for weight in on_axes))
    return jacobian / _ball(list(zip(weights, forms, strict=True)), alpha, domain)


def _coordinates(speed: Vector, triangle: Sequence[Vector], domain: Domain) -> list[Expr]:
    """λ such that speed = Σ λₖ·triangle[k], for a lower triangle."""
    form: dict[int, Expr] = {}
    for k in reversed(range(len(triangle))):
        rest = speed[k] - Add(*(entry * triangle[i][k] for i, entry in form.items()))
        form[k] = S.Zero if domain.is_zero(rest) else tidy(rest / triangle[k][k], domain)
    return [form[k] for k in range(len(triangle))]


def _ball(terms: Sequence[tuple[Expr, Vector]], alpha: Expr, domain: Domain) -> Expr:
    """The volume of {Σ C|λ·y|^α ≤ 1}, in units of that of {Σ |yₖ|^α ≤ 1}."""
    rank = range(len(terms[0][1]))
    if alpha == 2:
        gram = [[Add(*(c * form[i] * form[k] for c, form in terms)) for k in rank] for i in rank]
        return raised(determinant(gram, domain), -S.Half, domain)
    if len(rank) > 2:
        raise Unsupported(
            f"The break points move in {len(rank)} independent directions, and the shape of the "
            "Hellinger ball changes with the parameters. The engine finds such a volume in two "
            "dimensions only. Declare a parameter in known=."
        )
    s = Dummy("s")  # the area is ∫ J(1, s)^(−2/α) ds
    radius = Add(*(c * magnitude(form[0] + form[1] * s) ** alpha for c, form in terms))
    parts = pieces(radius, s, -oo, oo, domain)
    area = Add(*(integral(j ** (-2 / alpha), s, lo, hi, domain) for lo, hi, j in parts))
    return tidy(area * gamma(1 + 2 / alpha) / (2 * gamma(1 + 1 / alpha)) ** 2, domain)
