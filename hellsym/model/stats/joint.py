"""The law behind a joint distribution of ``sympy.stats``.

SymPy states every component, even where they have a fixed total, as counts of a multinomial do.
Such a law has no density in all of them, so one is left out and written in terms of the others.
"""

from collections.abc import Callable

from sympy import (
    Add,
    Dummy,
    Eq,
    Expr,
    Ge,
    Piecewise,
    ProductSet,
    S,
    Symbol,
    cancel,
    exp,
    factor,
    hessian,
    linsolve,
)
from sympy.stats.joint_rv import JointPSpace
from sympy.stats.joint_rv_types import MultivariateBetaDistribution

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import derivative, size, substitute, symbols_in
from hellsym.model.arguments import Arguments
from hellsym.model.stats.distributions import ends_of
from hellsym.symbolic.signs.domain import Range


def joint_law(space: JointPSpace, named: Callable[[int], list[Symbol]]) -> Arguments:
    """The density, the variables and their support. ``named`` gives so many variables."""
    distribution, stated = space.distribution, space.distribution.set
    if not isinstance(stated, ProductSet):
        raise Unsupported(f"The support of {distribution} is not a box. Give its symbols values.")
    supports = {Dummy(): ends_of(side) for side in stated.sets}
    density = distribution.pdf(*supports)
    discrete = bool(getattr(distribution, "is_Discrete", False))
    if isinstance(density, Piecewise) and isinstance(total := density.args[0].cond, Eq):
        density, supports = _on_plane(density.args[0].expr, total.lhs - total.rhs, supports)
    elif isinstance(distribution, MultivariateBetaDistribution):
        # Only the class says that these components total 1. At (1, 1) SymPy states the density 1
        # on the unit square, just as for two independent uniform variables, so no rule that
        # reads the density and the support could tell the two laws apart.
        density, supports = _on_plane(density, Add(*supports) - 1, supports)
    own = dict(zip(supports, named(len(supports)), strict=True))
    variables = list(own.values())
    return {
        "density": substitute(density, own).replace(exp, lambda z: exp(_centred(z, variables))),
        "x": tuple(variables),
        "support": {own[v]: tuple(substitute(e, own) for e in supports[v]) for v in supports},
        "discrete": discrete,
    }


def _on_plane(
    density: Expr, zero: Expr, supports: dict[Symbol, Range]
) -> tuple[Expr, dict[Symbol, Range]]:
    """Leave out one of the components, which start from 0 and have a fixed weighted total."""
    slopes = {v: derivative(zero, v) for v in supports}
    last = next((v for v in reversed(supports) if abs(slopes[v]) == 1), None)
    linear = last is not None and all((k / slopes[last]).is_positive for k in slopes.values())
    if last is None or not linear or any(lo != 0 for lo, _ in supports.values()):
        raise Unsupported(f"Cannot solve {zero} = 0 for a component. Give the density to Model.")
    rest = last - zero / slopes[last]
    density, kept = substitute(density, {last: rest}), [v for v in supports if v != last]
    if any(slopes[v] != slopes[last] for v in kept):
        return Piecewise((density, Ge(rest, 0)), (0, True)), {v: supports[v] for v in kept}
    room = (substitute(rest, dict.fromkeys(kept[k:], S.Zero)) for k in range(len(kept)))
    return density, {v: (S.Zero, hi) for v, hi in zip(kept, room, strict=True)}


def _centred(exponent: Expr, variables: list[Symbol]) -> Expr:
    """A quadratic about its stationary point, if that is shorter: SymPy multiplies it out."""
    if not exponent.is_polynomial(*variables) or symbols_in(exponent).isdisjoint(variables):
        return exponent
    curvature = hessian(exponent, variables).applyfunc(factor)
    if curvature.has(*variables) or cancel(curvature.det()) == 0:
        return exponent
    (centre,) = linsolve([derivative(exponent, v) for v in variables], variables)
    steps = [v - c for v, c in zip(variables, centre, strict=True)]
    terms = (curvature[i, j] * a * b / 2 for i, a in enumerate(steps) for j, b in enumerate(steps))
    top = cancel(substitute(exponent, dict(zip(variables, centre, strict=True))))
    return min(exponent, Add(top, *terms), key=size)
