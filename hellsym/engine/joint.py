"""The smooth part of d² for several variables: the Fisher information, or a proof that it loses.

Where faces give an order α below 2, what they leave must be of a smaller order, also where a tail
or a corner lets the score grow without bound. So the variables are moved along with the faces,
which leaves a score s that is finite there. With m the marginal density of the earlier variables,
and f the conditional mean of s², that part of d² is at most ∫ m·min(1, ε²f). This is o(ε^α) if
∫ m·f^(α/2) converges.
"""

from collections.abc import Mapping, Sequence

from sympy import Add, Expr, Rational, S, Symbol

from hellsym.engine.directions import Direction, along
from hellsym.errors import Unsupported
from hellsym.expressions.calculus import derivative, log_derivative, speed_between, symbols_in
from hellsym.model.iterated import Diverges, Integrand, converges_at, integrated, totals
from hellsym.model.layout import where
from hellsym.model.nested import Layout
from hellsym.model.scopes import Scope
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.forms.tidy import tidy

Faces = Mapping[tuple[Symbol, Expr], bool]
"""For each variable and place that moves, whether it has a term of its own."""

_MARGIN = Rational(1, 1000)  # a power that outweighs any logarithm, and no other term


def _score(integrand: Integrand, direction: Direction) -> Expr:
    """The derivative of log p along a direction, which may move the variables too."""
    domain = integrand.scope.domain
    slope = Add(*(u * log_derivative(integrand.density, s) for s, u in direction))
    # Where a direction holds a face still, its poles must be seen to cancel.
    return S.Zero if domain.is_zero(slope) else tidy(slope, domain) if direction[1:] else slope


def joint_information(
    layout: Layout, pairs: Sequence[tuple[Direction, Direction]]
) -> list[list[tuple[Scope, Expr]]]:
    """∫ (∂ᵤ log p)(∂ᵥ log p) p for each pair (u, v), on each set of rows."""
    found: list[list[tuple[Scope, Expr]]] = [[] for _ in pairs]
    for integrand in layout.integrands():
        scores = {u: _score(integrand, u) for pair in pairs for u in pair}
        products = tuple(scores[u] * scores[v] for u, v in pairs)
        squares = tuple(k for k, (u, v) in enumerate(pairs) if u == v)
        if not any(product != 0 for product in products):
            continue
        try:
            parts = totals(integrand._replace(functions=products), squares)
        except Diverges as divergence:
            raise Unsupported(
                f"The Fisher integral of {integrand.density} {divergence}"
                f"{where(integrand.scope.cell)}, where no face gives a term. So α is not 2, and "
                "the engine has no rule for it. Narrow the ranges, or truncate the model."
            ) from None
        for total, part in zip(found, parts, strict=True):
            total += part
    return found


def require_smaller_remainder(
    layout: Layout, direction: Direction, alpha: Expr, rough: Faces
) -> None:
    """Refuse unless all but the terms of the faces gives a smaller order than ε^α."""
    for integrand in layout.integrands():
        for keep in reversed(range(1, len(integrand.scope.variables))):
            score = _score_along_faces(integrand, direction, keep, rough)
            if score == 0:
                continue
            try:
                moments = integrand._replace(functions=(score**2, score, S.One))
                for part in integrated(moments, keep=keep):
                    _check_ends(part, alpha, rough)
            except Diverges as divergence:
                raise Unsupported(
                    f"The Fisher integral of {integrand.density} {divergence}"
                    f"{where(integrand.scope.cell)}, and may outweigh the faces, whose order is "
                    f"α = {alpha}. The engine has no rule for it. Narrow the ranges, or truncate "
                    "the model."
                ) from None


def _score_along_faces(integrand: Integrand, direction: Direction, keep: int, rough: Faces) -> Expr:
    """The score when each variable after the first ``keep`` stays in place between its ends.

    A face without a term of its own is not followed: what its motion adds is part of the score.
    """
    scope = integrand.scope
    flow: Direction = ()
    for y in scope.variables[keep:]:
        _, lo, hi, discrete = scope.extent(y)
        low, high = (
            along(c, (*flow, *(direction if rough.get((y, c), True) else ()))) for c in (lo, hi)
        )
        if not discrete and (low != 0 or high != 0):
            flow += ((y, speed_between(y, lo, hi, low, high)),)
    stretch = Add(*(derivative(speed, y) for y, speed in flow))
    score = _score(integrand, (*direction, *flow)) + stretch
    return S.Zero if scope.domain.is_zero(score) else tidy(score, scope.domain)


def _check_ends(integrand: Integrand, alpha: Expr, rough: Faces) -> None:
    x, lo, hi, discrete = integrand.scope.extent(integrand.scope.variables[-1])

    def work(scope: Scope) -> None:
        put, domain = scope.cell.put, scope.domain
        density, second, first, mass = map(put, (integrand.density, *integrand.functions))
        if second == 0:
            return
        m, square, mean = density * mass, second / mass, first / mass
        for end, side in zip(ends(x, put(lo), put(hi), domain), (1, -1), strict=True):
            if (discrete and not end.infinite) or converges_at(end, side, m, square ** (alpha / 2)):
                continue
            # A face of x has a term of order α itself. It is all there is, if the score is no
            # larger than such a face makes it, and the law of the later variables has a limit.
            u = side * (x - end.place)
            variance = square - mean**2
            if not (
                rough.get((x, end.place))
                and converges_at(end, side, m, square, u ** (2 - alpha + _MARGIN))
                and (
                    x not in symbols_in(variance)
                    or domain.is_zero(variance)
                    or converges_at(end, side, variance**S.Half)
                )
            ):
                raise Diverges(x, end.place)

    integrand.scope.without_last().split(work)
