"""Integrals over several variables, one variable at a time, from the last to the first.

Each step conditions on the earlier variables: it leaves their marginal density, and the
conditional mean of each function. A factor that is free of the variable passes through untouched,
so independent variables cost no more than they would apart. Convergence is established at each
end before the integral is taken.
"""

from typing import Any, NamedTuple

from sympy import Expr, Mul, S, Sum, Symbol, Tuple

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import substitute
from hellsym.model.arguments import Extent
from hellsym.model.conditioning import about_centre, conditioned
from hellsym.model.scopes import Scope
from hellsym.symbolic.asymptotics.expansion import End, ends
from hellsym.symbolic.evidence import note, remembered
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals.definite import has_expansion, holds_integral
from hellsym.symbolic.regimes.pieces import resolve

_NEAR, _FAR = (1e-3, 1e-6), (30.0, 3000.0)  # where a tail's decay is measured
_NEGLIGIBLE = 1e-30  # a tail that has fallen this far is not asked for more
_LEAST_DECAY = 0.2  # the power by which a measured tail must beat the border of convergence
_TRIALS = 4  # ordinary points of the ranges at which a tail is measured
_TRIAL_REACH = 12.0  # factors of e by which the extreme points lie towards the ends


class Integrand(NamedTuple):
    """A density on a scope, and the functions by which it is to be multiplied."""

    scope: Scope
    density: Expr
    functions: tuple[Expr, ...] = (S.One,)


class Diverges(Unsupported):
    """An integral is infinite at one end of a variable's range."""

    def __init__(self, x: Symbol, place: Expr) -> None:
        super().__init__(x, place)

    def __str__(self) -> str:
        return "diverges as {} → {}".format(*self.args)


@remembered(maxsize=512)
def integrated(
    integrand: Integrand, positive: tuple[int, ...] = (0,), keep: int = 0
) -> tuple[Integrand, ...]:
    """What is left on each part of the scope, with all but the first ``keep`` variables gone.

    The functions at the positions ``positive`` are at least 0, and bound the others. Raises
    ``Diverges`` unless their integrals are finite.
    """
    if not integrand.scope.variables:
        return (integrand,)
    parts = _analytic(integrand)
    if len(integrand.scope.variables) <= keep:
        return tuple(parts)
    inner = (each for part in parts for each in _over_last(part, positive))
    return tuple(found for each in inner for found in integrated(each, positive, keep))


def totals(
    integrand: Integrand, positive: tuple[int, ...] = (0,)
) -> list[list[tuple[Scope, Expr]]]:
    """For each function, its integral on each part of the scope, still to be summed over rows."""
    parts = integrated(integrand, positive)
    return [
        [(part.scope, tidy(part.density * part.functions[k], part.scope.domain)) for part in parts]
        for k in range(len(integrand.functions))
    ]


def _analytic(integrand: Integrand) -> list[Integrand]:
    """The integrand on parts of its scope where it is analytic in the last variable."""
    x, formulas = integrand.scope.variables[-1], (integrand.density, *integrand.functions)

    def work(scope: Scope) -> list[Expr]:
        placed = map(scope.cell.put, formulas)
        return [f if holds_integral(f, x) else resolve(f, scope.domain, x) for f in placed]

    return [Integrand(scope, p, tuple(fs)) for scope, (p, *fs) in integrand.scope.split(work)]


def _over_last(integrand: Integrand, positive: tuple[int, ...]) -> list[Integrand]:
    x, lo, hi, discrete = integrand.scope.extent(integrand.scope.variables[-1])
    if discrete and lo == hi:
        formulas = (substitute(f, {x: lo}) for f in (integrand.density, *integrand.functions))
        return [Integrand(integrand.scope.without_last(), next(formulas), tuple(formulas))]

    def work(scope: Scope) -> tuple[Expr, tuple[Expr, ...]]:
        put = scope.cell.put
        extent = Extent(x, put(lo), put(hi), discrete)
        density, extent, centre = about_centre(put(integrand.density), extent, scope.domain)
        functions = [substitute(put(f), {x: x + centre}) for f in integrand.functions]
        both = ends(x, extent.lo, extent.hi, scope.domain)
        for end, side, place in zip(both, (1, -1), (lo, hi), strict=True):
            for k in positive if end.infinite or not discrete else ():
                if functions[k] != 0 and not converges_at(end, side, density, functions[k]):
                    raise Diverges(x, place)
        weight, means = conditioned(density, functions, extent, scope)
        for part in Tuple(weight, *means).atoms(Sum):  # it may close for each value of its limits
            scope.pin(Tuple(*part.limits[0][1:]))
        return weight, means

    return [Integrand(scope, *found) for scope, found in integrand.scope.without_last().split(work)]


def converges_at(end: End, side: int, *factors: Expr) -> bool:
    """Whether a product of factors that are at least 0 can be integrated up to an end.

    ``side`` is 1 at a lower end and −1 at an upper one. Where an inner integral has no closed
    form, the decay is measured instead.
    """
    product = Mul(*factors)
    if has_expansion(product, end.x):
        return end.integrable(*factors)
    decays = _decays(product, end, side)
    # Far out in the ranges the quadrature may fail; there, only a value that is found counts.
    if not all(decays[:_TRIALS] >= _LEAST_DECAY) or any(decays < _LEAST_DECAY):
        raise Unsupported(
            f"Cannot establish that the integral over {end.x} converges as {end.x} → {end.place}: "
            "the integral over the later variables has no closed form, and does not fall fast "
            f"enough to show it. Truncate {end.x}, or narrow the ranges."
        )
    note("That an integral converges as ${} → {}$ was checked numerically.", end.x, end.place)
    return True


def _decays(formula: Expr, end: End, side: int) -> Any:
    """The power of u by which u·formula falls at a distance u from an end, or as x = 1/u grows.

    It is measured at ordinary points of the ranges, and then at extreme ones.
    """
    import numpy as np

    from hellsym.numerics.arrays import on_arrays

    points = [*end.domain.samples(_TRIALS), *end.domain.extremes(_TRIAL_REACH)]
    symbols = list(end.domain.ranges)
    values = [np.array([[float(point[symbol])] for point in points]) for symbol in symbols]
    steps = np.array(_FAR if end.infinite else _NEAR)
    places = (
        -side * steps if end.infinite else on_arrays(end.place, symbols)(*values) + side * steps
    )
    sizes = abs(on_arrays(formula, [*symbols, end.x])(*values, places)) * steps
    first, second = np.broadcast_to(sizes, (len(points), 2)).T
    with np.errstate(all="ignore"):
        decays = np.log(first / second) / abs(np.log(steps[0] / steps[1]))
    return np.where((second == 0) | (np.isnan(second) & (first < _NEGLIGIBLE)), np.inf, decays)
