"""Bounds on a function, from its record and from where its argument lies."""

from sympy import Expr, S, oo

from hellsym.expressions.calculus import gap
from hellsym.functions import DEFINITIONS, SMOOTH
from hellsym.symbolic.signs.ranges import Ranges


def inside(z: Expr, interval: tuple[Expr, Expr], domain: Ranges) -> bool:
    """Whether z is proved to lie between the ends of the interval."""
    lo, hi = interval
    return domain.nonnegative(gap(lo, z)) and domain.nonnegative(gap(z, hi))


def bounds(g: Expr, domain: Ranges) -> tuple[Expr, Expr]:
    """Constant bounds on a generator, from where its argument lies."""
    if g.is_Pow and domain.sign(g.base) == 1:
        side = (domain.sign(g.exp) or 0) * (domain.sign(g.base - 1) or 0)
        return (S.One, oo) if side > 0 else (S.Zero, S.One if side < 0 else oo)
    function = SMOOTH.get(type(g))
    if function is None:
        return (S.Zero, oo) if type(g) in DEFINITIONS and domain.sign(g) == 1 else (-oo, oo)
    *others, z = g.args
    start, end = function.domain
    margins = (gap(start, z), gap(z, end), *function.orders(*others))
    if any(domain.sign(margin) != 1 for margin in margins):
        return -oo, oo
    lo, hi = function.values
    if function.slope:
        centre = S.Zero if start < 0 else S.One
        side = (domain.sign(z - centre) or 0) * function.slope
        return (g.func(centre), hi) if side > 0 else (lo, g.func(centre) if side < 0 else hi)
    return lo, hi
