"""The volume of the Hellinger ball across break points of one order."""

from collections.abc import Collection, Mapping, Sequence

from sympy import Add, Dummy, Expr, Mul, S, Symbol, gamma, oo

from hellsym.engine.analysis import LocalAnalysis
from hellsym.engine.sites import Site
from hellsym.errors import Unsupported
from hellsym.expressions.calculus import gap, substitute, symbols_in
from hellsym.model.arguments import Extent
from hellsym.model.iterated import Integrand, totals
from hellsym.model.scopes import Scope, over_rows
from hellsym.model.spanning import standardised
from hellsym.numerics.rows import RowSum
from hellsym.symbolic.forms.linear import Vector, determinant, dot
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude

_MOST_CORNERS = 16  # different rows, each of which cuts the integral for the area of a ball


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
    domain, vectors = analysis.domain, [vector for _, vector in pivots]
    if len(vectors) == 1:
        j = Add(*(tidy(site.along(vectors[0]), domain) for site in group))
        return raised(tidy(j, domain), 1 / alpha, domain), False
    # In the coordinates y = δc of the pivots, each break point moves by λ·y.
    gradients = [gradient for site in group for gradient in site.spanning]
    triangle = [[dot(gradients[index], v, domain) for v in vectors] for index, _ in pivots]
    jacobian = magnitude(Mul(*(row[k] for k, row in enumerate(triangle))))

    def form_of(gradient: Vector, within: Domain) -> list[Expr]:
        return _coordinates([dot(gradient, v, within) for v in vectors], triangle, within)

    shaping = [param for param in analysis.params if param not in symbols_in(alpha)]
    # A term whose λ has one entry only stretches that axis. The others may change the shape.
    on_axes, oblique = [S.Zero] * len(vectors), []
    for site in group:
        at, stretch, within = standardised(site.scope)
        reached = set()
        for place, gradient in zip(site.examples, site.spanning, strict=True):
            weight = substitute(site.term.weight, place) * _width(site, place)
            form = form_of(gradient, domain)
            used = [k for k, entry in enumerate(form) if entry != 0]
            reached.update(used)
            if len(used) == 1 and not (site.spread and on_axes[used[0]] != 0):
                on_axes[used[0]] += tidy(weight, domain) * magnitude(form[used[0]]) ** alpha
            elif not site.spread:
                oblique.append((tidy(weight, domain), form, domain))
        if site.spread:
            gradient = tuple(tidy(substitute(entry, at), within) for entry in site.gradient)
            weight = tidy(substitute(site.term.weight, at) * stretch, within)
            entries = (*gradient, *(e for row in (*vectors, *triangle) for e in row))
            if any(symbols_in(entry).intersection(shaping) for entry in entries):
                oblique.append((weight, form_of(gradient, within), within))
            else:  # as in a linear regression: λ is fixed, and only where it is 0 matters
                oblique.append(
                    (weight, [S(int(k in reached)) for k in range(len(vectors))], within)
                )
    on_axes = [tidy(weight, domain) for weight in on_axes]

    def keeps_shape(weight: Expr, form: Vector, within: Domain) -> bool:
        shares = (weight * magnitude(e) ** alpha / on_axes[k] for k, e in enumerate(form) if e != 0)
        signed = all(
            within.sign(e) is not None or _has_fixed_sign(e, shaping, within) for e in form
        )
        return signed and all(not within.varies(tidy(share, within), shaping) for share in shares)

    fixed_rows = not any(site.scope.selection and site.scope.selection.moves for site in group)
    if not oblique or (not exact and fixed_rows and all(keeps_shape(*each) for each in oblique)):
        stretch = Mul(*(raised(weight, 1 / alpha, domain) for weight in on_axes))
        return jacobian * stretch, bool(oblique)
    terms = [(site, form_of(site.gradient, site.scope.domain)) for site in group]
    return jacobian / _ball(terms, alpha, analysis), False


def _width(site: Site, place: Mapping[Symbol, Expr]) -> Expr:
    """The size of a face about one of its points, as far as its ranges are finite."""
    extents = (site.scope.extent(x) for x in site.scope.variables)
    widths = (gap(lo, hi) for _, lo, hi, discrete in extents if not discrete)
    return Mul(*(substitute(width, place) for width in widths if width is not oo))


def _has_fixed_sign(formula: Expr, params: Collection[Symbol], domain: Domain) -> bool:
    """Whether the parameters have no say in the sign."""
    varying = formula.as_independent(*params, as_Add=False)[1]
    return domain.sign(varying) is not None or not domain.varies(tidy(formula, domain), params)


def _coordinates(speed: Vector, triangle: Sequence[Vector], domain: Domain) -> list[Expr]:
    """λ such that speed = Σ λₖ·triangle[k], for a lower triangle."""
    form: dict[int, Expr] = {}
    for k in reversed(range(len(triangle))):
        rest = speed[k] - Add(*(entry * triangle[i][k] for i, entry in form.items()))
        form[k] = S.Zero if domain.is_zero(rest) else tidy(rest / triangle[k][k], domain)
    return [form[k] for k in range(len(triangle))]


def _ball(terms: Sequence[tuple[Site, Vector]], alpha: Expr, analysis: LocalAnalysis) -> Expr:
    """The volume of {Σ C|λ·y|^α ≤ 1}, in units of that of {Σ |yₖ|^α ≤ 1}."""
    domain, rank = analysis.domain, range(len(terms[0][1]))
    if alpha == 2:  # an ellipsoid, whose matrix comes from sums of squares by polarisation

        def square(i: int, k: int) -> Expr:
            sums = (site.total(site.term.weight * (f[i] + f[k]) ** 2) for site, f in terms)
            return Add(*sums)

        gram = [
            [(square(i, k) - (square(i, i) + square(k, k)) / 4) / 2 for k in rank] for i in rank
        ]
        return raised(
            determinant([[tidy(e, domain) for e in row] for row in gram], domain), -S.Half, domain
        )
    if len(rank) > 2:
        raise Unsupported(
            f"The break points move in {len(rank)} independent directions, and the shape of the "
            "Hellinger ball changes with the parameters. The engine finds such a volume in two "
            "dimensions only. Declare a parameter in known=."
        )
    s = Dummy("s")  # the area is ∫ J(1, s)^(−2/α) ds

    def radius(part: Scope) -> Expr:
        total = over_rows(
            each
            for site, (first, second) in terms
            for each in site.on_rows(
                site.term.weight * magnitude(first + second * s) ** alpha,
                site.scope.with_outer(s, *part.domain.ranges[s]),
            )
        )
        return total.replace(lambda e: isinstance(e, RowSum) and e.has(s), _row_by_row)

    line = Scope(analysis.cell).extended(Extent(s, -oo, oo, False))
    parts = (totals(Integrand(part, j ** (-2 / alpha)))[0] for part, j in line.split(radius))
    area = Add(*(value for part in parts for _, value in part))
    return tidy(area * gamma(1 + 2 / alpha) / (2 * gamma(1 + 1 / alpha)) ** 2, domain)


def _row_by_row(total: RowSum) -> Expr:
    """Each row gives the ball a corner, at which the integral must be cut."""
    if len(total.counts) > _MOST_CORNERS:
        raise Unsupported(
            "The shape of the Hellinger ball changes with the parameters, and each row gives it a "
            f"corner. The engine finds its volume for up to {_MOST_CORNERS} different rows. Use "
            "prior(model, 'full'), or declare a parameter in known=."
        )
    return total.doit()
