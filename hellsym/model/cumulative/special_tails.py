"""Tails that are incomplete gamma or beta functions, or a pair of normal tails.

The general rules of integration give these as a difference from 1 or as a series, or not at all.
Each is read from the form of the density's log derivative, or of the ratio of successive terms.
"""

from typing import NamedTuple

from sympy import (
    Dummy,
    Expr,
    Mul,
    S,
    Symbol,
    beta,
    betainc,
    exp,
    expand,
    expand_mul,
    gamma,
    oo,
)

from hellsym.expressions.calculus import derivative, log_derivative, size, substitute, symbols_in
from hellsym.functions import Phi
from hellsym.functions.incomplete import gamma_p, gamma_q
from hellsym.model.cumulative.centres import seen_from
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.regimes.pieces import Piece
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.polynomials import coefficients, factorise

LONGEST = 60  # the size of the longest formula that is worth rewriting
VALUE = Dummy("v")
"""Stands for the value at which a piece is divided; a whole number, if the piece is discrete."""


class Tails(NamedTuple):
    """The mass of a piece up to ``VALUE``, and beyond it. ``None`` marks no closed form."""

    below: Expr | None
    above: Expr | None


def density_shares(piece: Piece, x: Symbol, inside: Domain) -> list[Expr] | None:
    """The shares of the mass below ``VALUE`` and above it, for a piece with a start and no end.

    Its shape is told by the ``slope``, d log f/d log u, where u is the distance from the start.
    """
    lo, hi, density = piece
    if hi is not oo or lo is -oo or size(density) > LONGEST:
        return None
    u = Dummy(positive=True)
    slope = expand_mul(u * log_derivative(seen_from(density, x, lo, u), u))
    tails = _gamma_tails(slope, u) or _normal_tails(slope, u, inside)
    return [substitute(tail, {u: VALUE - lo}) for tail in tails] if tails else None


def _gamma_tails(slope: Expr, u: Symbol) -> Tails | None:
    """The tails of u^(ac − 1)·exp(−b·u^c) on (0, ∞), for a number a above 1.

    If 2a is whole, the general rules give 1 less a polynomial times an exponential, which has no
    digits near 0.
    """
    steady, falling = slope.as_independent(u, as_Add=True)
    c = u * log_derivative(falling, u)
    a = (steady + 1) / c
    if not (a.is_Rational and a > 1 and c.is_Rational):
        return None
    z = -falling / c
    return Tails(*(tail(a, z) for tail in (gamma_p, gamma_q)[:: 1 if c > 0 else -1]))


def _normal_tails(slope: Expr, u: Symbol, inside: Domain) -> Tails | None:
    """The tails of u^(k − 1)·exp(−a·u − b/u) on (0, ∞), for k = ±1/2.

    The exponent is a constant less half the square of either of √(2au) ∓ √(2b/u), and the power of
    u is a combination of their derivatives.
    """
    terms = coefficients(expand(u * slope), u) or []
    if len(terms) != 3 or abs(k := terms[1] + 1) != S.Half:
        return None
    if any(u in symbols_in(c) or inside.sign(c) != 1 for c in (terms[0], -terms[2])):
        return None
    rising, falling = (
        raised(2 * c, S.Half, inside) * u**n for c, n in ((-terms[2], S.Half), (terms[0], -S.Half))
    )
    other = -2 * k * exp(2 * rising * falling) * Phi(-rising - falling)
    return Tails(Phi(rising - falling) + other, Phi(falling - rising) - other)


def count_tails(piece: Piece, x: Symbol, inside: Domain) -> Tails | None:
    """The tails of terms whose ratio is c/(x + b) or c(x + a)/(x + b), with b a whole number.

    They are incomplete gamma and beta functions, which keep their digits where the general rules
    give a hypergeometric series and its difference from 1.
    """
    lo, hi, density = piece
    ratio = _term_ratio(density, x, inside)
    if ratio is None or len(ratio[1]) > 1 or len(ratio[2]) != 1:
        return None
    c, tops, (b,) = ratio
    domain = inside.given(VALUE, lo)
    if not (lo + b).is_Integer or lo + b < 1:
        return None
    first = 1 - b  # where the terms would begin, had none been cut off
    count, end = VALUE - first + 1, oo
    if not tops and domain.sign(c) == 1:  # as Poisson's terms are
        lead = exp(-c)
        below, above = gamma_q(count, c), gamma_p(count, c)
    elif tops and domain.sign(c) == domain.sign(1 - c) == domain.sign(r := tops[0] + first) == 1:
        lead = (1 - c) ** r  # as a negative binomial's terms are
        below, above = beta_share(r, count, tidy(1 - c, domain)), beta_share(count, r, c)
    elif tops and domain.sign(c) == -1 and hi + tops[0] == 0:  # as a binomial's terms are
        end, p, q = hi, tidy(c / (c - 1), domain), tidy(1 / (1 - c), domain)
        lead = q ** (hi - first)
        below, above = beta_share(hi - VALUE, count, q), beta_share(count, hi - VALUE, p)
    else:
        return None
    steps = (c * Mul(*(k + a for a in tops)) / (k + b) for k in range(first, lo))
    scale = tidy(substitute(density, {x: lo}) / (lead * Mul(*steps)), domain)
    if hi != end:
        above -= substitute(above, {VALUE: hi})
    if lo != first:
        below -= substitute(below, {VALUE: lo - 1})
    return Tails(scale * below, scale * above)


def beta_share(a: Expr, b: Expr, z: Expr) -> Expr:
    """Not ``betainc_regularized``, which ``lambdify`` hands to mpmath unregularised."""
    return betainc(a, b, 0, z) / beta(a, b)


def _term_ratio(
    term: Expr, x: Symbol, domain: Domain
) -> tuple[Expr, list[Expr], list[Expr]] | None:
    """c and the lists of a and of b, if successive terms have the ratio c·Π(x + a)/Π(x + b)."""
    if not term.has(gamma) or size(term) > LONGEST:
        return None
    ratio = Mul(*(_factor_ratio(factor, x) for factor in Mul.make_args(term)))
    c, factors = factorise(tidy(substitute(ratio, {x: VALUE}), domain))
    tops, bottoms = list[Expr](), list[Expr]()
    for base, k in factors.items():
        if VALUE not in symbols_in(base):
            c *= base**k
            continue
        line = coefficients(base, VALUE) or []
        if len(line) != 2 or any(VALUE in symbols_in(part) for part in line):
            return None
        c *= line[1] ** k
        (tops if k > 0 else bottoms).extend([line[0] / line[1]] * abs(k))
    return c, tops, bottoms


def _factor_ratio(factor: Expr, x: Symbol) -> Expr:
    """A factor at x + 1 over the same at x, by Γ(z + 1) = z·Γ(z) where that applies."""
    base, k = factor.as_base_exp()
    if isinstance(base, gamma) and k.is_Integer and abs(derivative(z := base.args[0], x)) == 1:
        return z**k if derivative(z, x) == 1 else (z - 1) ** -k
    return substitute(factor, {x: x + 1}) / factor
