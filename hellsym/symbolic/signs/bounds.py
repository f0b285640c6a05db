"""Bounds on a function, from its record and from where its argument lies."""

from sympy import Add, Expr, S, oo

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


def gap_of_arguments(total: Expr, domain: Ranges) -> Expr | None:
    """u − v or v − u, whichever has the sign of a sum g(u) − g(v) in one monotone function."""
    terms = dict(term.as_coeff_Mul() for term in Add.make_args(total))
    if len(total.args) != 2 or terms.keys() != {S.One, S.NegativeOne}:
        return None
    first, second = terms[S.One], terms[S.NegativeOne]
    function = SMOOTH.get(type(first))
    if function is None or not function.slope or type(second) is not type(first):
        return None
    (*ours, u), (*theirs, v) = first.args, second.args
    valid = ours == theirs and all(inside(z, function.domain, domain) for z in (u, v))
    return function.slope * (u - v) if valid else None
