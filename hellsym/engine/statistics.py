"""The information about a parameter in which the density is an exponential family.

Let a score be A·T(x) + B. Its mean is 0, so the mean of T is −B/A. The derivative of that mean,
along any direction that leaves T and the support alone, is the mean of T times that direction's
score. So the information between the two is −A·∂(B/A), with no integral at all. The other
score may be any function, such as that of a negative binomial's size, whose mean no rule gives.
"""

from functools import lru_cache

from sympy import Add, Expr, S, Symbol

from hellsym.engine.directions import Direction, along
from hellsym.expressions.arithmetic import add, divide, multiply, subtract
from hellsym.expressions.calculus import constant_and_rest, symbols_in
from hellsym.symbolic.signs.polynomials import compact


def covariance(score: Expr, direction: Direction, x: Symbol) -> Expr | None:
    """The mean of a score times that of a direction, if the direction leaves its T alone.

    The support must be fixed, the mass 1 and both informations finite.

    >>> from sympy.abc import t, x
    >>> covariance(x/t - 1, ((t, 1),), x)
    1/t
    """
    parts = dict(_coefficients(score, x))
    constant, moving = parts.pop(S.One, S.Zero), {symbol for symbol, _ in direction}
    if not parts or any(symbols_in(term) & moving for term in parts):
        return None
    first, *others = map(compact, parts.values())
    if first == 0 or any(compact(along(divide(c, first), direction)) != 0 for c in others):
        return None
    return subtract(
        multiply(constant, divide(along(first, direction), first)), along(constant, direction)
    )


@lru_cache(maxsize=1024)
def _coefficients(e: Expr, x: Symbol) -> dict[Expr, Expr]:
    """``e`` as a combination of functions of x, and of 1."""
    total: dict[Expr, Expr] = {}
    for term in Add.make_args(e):
        factor, rest = constant_and_rest(term, x)
        for function, c in (_coefficients(rest, x) if rest.is_Add else {rest: S.One}).items():
            total[function] = add(total.get(function, S.Zero), multiply(factor, c))
    return total
