"""A density that is h(g(x))·g′(x): the law of g(X) has the density h, and the same tails.

Many laws are built so, as a power of a distribution function, from a cumulative hazard, or as a
normal law in some g. The general rules of integration do not look for such a g, and h is a far
simpler integrand.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Pow, Symbol, default_sort_key, exp

from hellsym.expressions.calculus import derivative, size, symbols_in
from hellsym.symbolic.asymptotics.limits import limit
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import closed_integral
from hellsym.symbolic.integrals.checks import Limits
from hellsym.symbolic.regimes.pieces import Piece, within
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import powers, product

_LONGEST = 150  # leaves


class InnerLaw(NamedTuple):
    """The law of u = g(x) on one piece."""

    g: Expr
    rises: bool
    u: Symbol
    piece: Piece


def inner_laws(piece: Piece, x: Symbol, domain: Domain) -> Iterator[InnerLaw]:
    """Each monotone g that is not linear, and in which the density can be written.

    >>> from sympy import S, oo
    >>> from sympy.abc import a, x
    >>> density = a * (1 - exp(-x**2))**(a - 1) * 2 * x * exp(-x**2)
    >>> law = next(inner_laws(Piece(S(0), oo, density), x, Domain({a: (0, oo)})))
    >>> law.g, law.piece
    (1 - exp(-x**2), Piece(lo=0, hi=1, formula=_u**(a - 1)*a))
    """
    if size(piece.formula) > _LONGEST:
        return
    inside, u = within(x, piece.lo, piece.hi, domain), Dummy("u")
    for g, in_u in _candidates(piece.formula, x, u, inside):
        if x not in symbols_in(slope := derivative(g, x)):
            continue
        rest, outer = in_u.as_independent(u, as_Add=False)
        if x in symbols_in(outer):
            continue
        slope = tidy(slope, inside)
        factor = product(powers(tidy(rest, inside) / slope, inside))
        if x in symbols_in(factor) or not (side := inside.sign(slope)):
            continue
        lo, hi = [limit(g, x, piece.lo, inside, 1), limit(g, x, piece.hi, inside, -1)][::side]
        if lo is not None and hi is not None:
            yield InnerLaw(g, side > 0, u, Piece(lo, hi, side * factor * outer))


def mass_by_the_chain_rule(piece: Piece, x: Symbol, domain: Domain) -> Expr | None:
    """The integral of a piece, if that of one of its inner laws is closed."""
    for _, _, u, (lo, hi, density) in inner_laws(piece, x, domain):
        if is_mass_of(mass := closed_integral(density, u, lo, hi, domain), piece, x, domain):
            return mass
    return None


def is_mass_of(mass: Expr | None, piece: Piece, x: Symbol, domain: Domain) -> bool:
    """Whether quadrature in x itself confirms a formula, as it does every other closed integral."""
    limits = Limits(x, piece.lo, piece.hi, domain, False)
    return mass is not None and limits.confirms(mass, piece.formula)


def _candidates(density: Expr, x: Symbol, u: Symbol, inside: Domain) -> Iterator[tuple[Expr, Expr]]:
    """Each g that stands as gᵏ, exp(−g) or exp(−g²/2); and the density with u for it there."""
    for power in sorted(density.atoms(Pow, exp), key=default_sort_key):
        if power.is_Pow and power.base.args and x in symbols_in(power.base):
            yield power.base, density.xreplace({power.base: u})
        elif isinstance(power, exp) and x in symbols_in(power):
            for z in dict.fromkeys([power.exp, *Add.make_args(power.exp)]):
                yield -z, density.xreplace({power: exp(-u) * exp(power.exp - z)})
            square = powers(-2 * power.exp, inside)
            if all(k.is_even or inside.sign(base) == 1 for base, k in square.items()):
                root = product({base: k / 2 for base, k in square.items()})
                yield root, density.xreplace({power: exp(-(u**2) / 2)})
