"""The volume of the Hellinger ball across break points of one order."""

from collections.abc import Sequence

from sympy import Add, Dummy, Expr, Mul, S, gamma, oo

from hellsym.engine.analysis import LocalAnalysis, Site
from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.symbolic.forms.linear import Vector, determinant, dot
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.integrals import integral
from hellsym.symbolic.regimes.pieces import pieces
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude


def inverse_volume(
    group: Sequence[Site],
    pivots: Sequence[tuple[int, Vector]],
    alpha: Expr,
    analysis: LocalAnalysis,
    exact: bool,
) -> tuple[Expr, bool]:
    """1 / volume{Σ Cₖ|∇cₖ·u|^α ≤ 1}, for u in the span of the pivots' vectors.

    The unit is the volume of {Σ |yₖ|^α ≤ 1}. If the ball has one shape throughout, and only its
    axes stretch, the constant of that shape is left out unless ``exact`` is asked for. That
    constant may depend on α. The second result says whether it was left out.
    """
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
        return raised(tidy(j, domain), 1 / alpha, domain), False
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
        not exact
        and all(symbols_in(ratio).isdisjoint(analysis.params) for ratio in proportions)
        and all(
            domain.sign(e) is not None or symbols_in(e).isdisjoint(analysis.params)
            for _, f in oblique
            for e in f
        )
    ):
        stretch = Mul(*(raised(weight, 1 / alpha, domain) for weight in on_axes))
        return jacobian * stretch, bool(oblique)
    return jacobian / _ball(list(zip(weights, forms, strict=True)), alpha, domain), False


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
