"""The mass of one piece on either side of a value, each in a form that keeps its digits.

Each tail is integrated on its own, so that neither is a difference from 1. The exception is a tail
whose complement is a single power, as in 1 − (s/v)^k, which has a stable logarithm.
"""

from typing import NamedTuple

from sympy import (
    Add,
    Dummy,
    Expr,
    Mul,
    Pow,
    S,
    Symbol,
    beta,
    betainc,
    erfc,
    exp,
    expand_mul,
    factor_terms,
    gamma,
    harmonic,
    hyper,
    lerchphi,
    oo,
    powsimp,
    sqrt,
)

from hellsym.expressions.calculus import derivative, log_derivative, size, substitute, symbols_in
from hellsym.functions import Phi
from hellsym.functions.incomplete import gamma_p, gamma_q
from hellsym.model.cumulative.centres import seen_from
from hellsym.model.cumulative.chain_rule import inner_laws
from hellsym.model.cumulative.masses import unevaluated_mass
from hellsym.model.long_powers import long_powers
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import closed_integral
from hellsym.symbolic.integrals.special import in_standard_form
from hellsym.symbolic.regimes.pieces import Piece, within
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.polynomials import coefficients, factorise

LONGEST = 60  # the size of the longest formula that is worth rewriting
_LONGEST_COMPOSED = 150
_SERIES = (hyper, harmonic, lerchphi)
"""Names for a series. As a tail, one says no more than the sum or integral, and is slower."""

VALUE = Dummy("v")
"""Stands for the value at which a piece is divided; a whole number, if the piece is discrete."""


class Tails(NamedTuple):
    """The mass of a piece up to ``VALUE``, and beyond it. ``None`` marks no closed form."""

    below: Expr | None
    above: Expr | None


def closed_tails(
    piece: Piece, x: Symbol, domain: Domain, discrete: bool, origin: Expr = S.Zero
) -> Tails:
    """The two tails for a value inside the piece, found with x measured from an origin."""
    if long_powers(piece.formula):
        return Tails(None, None)
    whole = _of_one_law(piece, x, domain, discrete, origin)
    is_poor = all(tail is None or size(tail) > LONGEST // 2 for tail in whole)
    if is_poor and not discrete and size(piece.formula) < _LONGEST_COMPOSED:
        whole = _shorter(whole, _by_the_chain_rule(piece, x, domain))
    constant, varying = piece.formula.as_independent(x, as_Add=False)
    if not varying.is_Add or varying.is_polynomial(x):
        return whole
    # The parts of a mixture have their own centres and scales, and their tails cannot cancel.
    terms = [constant * term for term in varying.args]
    if not all(map(within(x, piece.lo, piece.hi, domain, discrete).nonnegative, terms)):
        return whole
    parts = [closed_tails(piece._replace(formula=f), x, domain, discrete, origin) for f in terms]
    sums = (None if None in side else Add(*side) for side in zip(*parts, strict=True))
    return _shorter(whole, Tails(*sums))


def _shorter(first: Tails, second: Tails) -> Tails:
    forms = ([e for e in pair if e is not None] for pair in zip(first, second, strict=True))
    return Tails(*(min(found, key=size, default=None) for found in forms))


def _by_the_chain_rule(piece: Piece, x: Symbol, domain: Domain) -> Tails:
    for g, rises, u, inner in inner_laws(piece, x, domain):
        below, above = _of_one_law(inner, u, domain, False, S.Zero)[:: 1 if rises else -1]
        if below is not None and above is not None:
            place = {VALUE: substitute(g, {x: VALUE})}
            return Tails(substitute(below, place), substitute(above, place))
    return Tails(None, None)


def _of_one_law(piece: Piece, x: Symbol, domain: Domain, discrete: bool, origin: Expr) -> Tails:
    lo, hi = (end - origin if end.is_finite is not False else end for end in piece[:2])
    density = seen_from(piece.formula, x, origin, x) if origin != 0 else piece.formula
    step = int(discrete)
    inside = within(VALUE, lo, hi - step, domain, discrete)
    if origin == 0 and (tails := (_count_tails if discrete else _gamma_tails)(piece, x, inside)):
        return tails
    if discrete and any(x in symbols_in(factor) for factor in density.atoms(gamma)):
        return Tails(None, None)  # any other such tail is a hypergeometric series
    below = closed_integral(density, x, lo, VALUE, inside, discrete)
    onwards = within(VALUE, lo + step, hi, domain, discrete)
    above = closed_integral(density, x, VALUE, hi, onwards, discrete)

    def usable(tail: Expr | None, value: Expr) -> Expr | None:
        if tail is None or tail.has(*_SERIES):
            return None
        tail = tail.replace(betainc, lambda *args: _regularized(inside, *args))
        return substitute(shortest_form(tail), {VALUE: value - origin})

    return Tails(usable(below, VALUE), usable(above, VALUE + step))


def piece_mass(piece: Piece, x: Symbol, domain: Domain, discrete: bool) -> Expr:
    """The whole mass of a piece, or of an atom."""
    lo, hi, density = piece
    if lo == hi:
        return density
    closed = None if long_powers(density) else closed_integral(density, x, lo, hi, domain, discrete)
    if closed is None or closed.has(*_SERIES):
        return unevaluated_mass(piece, x, discrete)
    return shortest_form(closed)


def is_single_power(expr: Expr) -> bool:
    """Whether 1 − expr is as good as any formula for the other tail."""
    rest = expr.as_coeff_Mul()[1]
    return isinstance(rest, exp) or (rest.is_Pow and not rest.exp.is_Number)


def shortest_form(expr: Expr) -> Expr:
    """The stable form; multiplied out if that is shorter, as e^(−a) − e^(−b) is."""
    forms = [expr]
    has_roots = any(power.is_number for power in expr.atoms(Pow))  # which may then cancel
    if (has_roots or expr.has(exp)) and size(expr) < LONGEST:
        forms.append(powsimp(expand_mul(expr), combine="exp"))
    return min(map(in_stable_form, forms), key=size)


def _regularized(domain: Domain, a: Expr, b: Expr, lo: Expr, hi: Expr) -> Expr:
    """An incomplete beta integral as a probability, and from 0 if it reaches either end."""
    if domain.sign(a) != 1 or domain.sign(b) != 1 or not (lo == 0 or hi == 1):
        return betainc(a, b, lo, hi)
    share = _beta(a, b, hi) if lo == 0 else _beta(b, a, tidy(1 - lo, domain))
    return share * in_standard_form(gamma(a) * gamma(b) / gamma(a + b), domain)


def in_stable_form(expr: Expr) -> Expr:
    """With Φ for erfc, and with powers that share an exponent as one, which cannot overflow.

    >>> from sympy.abc import k, s, v
    >>> in_stable_form(s**(1/k) / (s + k*v)**(1/k)), in_stable_form(1 - erfc(v / sqrt(2))/2)
    ((k*v/s + 1)**(-1/k), Phi(v))
    """
    if expr.is_Atom or not isinstance(expr, Expr):
        return expr
    args = [in_stable_form(arg) for arg in expr.args]
    if isinstance(expr, exp) and args[0].is_Add:  # (v − m)/s keeps digits that v/s − m/s loses
        args = [min(args[0], factor_terms(args[0]), key=size)]
    if isinstance(expr, erfc):
        return 2 * Phi(_without_minus(-sqrt(2) * args[0]))
    expr = expr if args == list(expr.args) else expr.func(*args)
    return _shared_exponents(expr) if expr.is_Mul else _reflected(expr) if expr.is_Add else expr


def _without_minus(product: Expr) -> Expr:
    """−(m − v)/s as (v − m)/s."""
    number, factors = product.as_coeff_mul()
    sums = [factor for factor in factors if factor.is_Add]
    if number > 0 or not sums:
        return product
    return Mul(-number, -sums[0], *(factor for factor in factors if factor != sums[0]))


def _reflected(total: Expr) -> Expr:
    """c − c·Φ(z) as c·Φ(−z)."""
    for term in total.args:
        for normal in (factor for factor in Mul.make_args(term) if isinstance(factor, Phi)):
            if (c := -term / normal) in total.args:
                return total - term - c + c * Phi(_without_minus(-normal.args[0]))
    return total


def _shared_exponents(product: Expr) -> Expr:
    powers = [f for f in product.args if f.is_Pow and not f.exp.is_Number]
    for top in (power for power in powers if VALUE in symbols_in(power.base) or power.base.is_Add):
        for bottom in (power for power in powers if power.exp == -top.exp):
            ratio = top.base / bottom.base
            if bottom.base in Add.make_args(top.base):
                ratio = 1 + factor_terms(top.base - bottom.base) / bottom.base
            rest = Mul(*(factor for factor in product.args if factor not in (top, bottom)))
            return in_stable_form(rest) * Pow(ratio, top.exp)
    return product


def _gamma_tails(piece: Piece, x: Symbol, inside: Domain) -> Tails | None:
    """The tails of u^(ac − 1)·exp(−b·u^c) on (0, ∞), for a number a above 1.

    If 2a is whole, the general rules give 1 less a polynomial times an exponential, which has no
    digits near 0.
    """
    lo, hi, density = piece
    if hi is not oo or lo is -oo or size(density) > LONGEST:
        return None
    u = Dummy(positive=True)
    slope = expand_mul(u * log_derivative(seen_from(density, x, lo, u), u))
    steady, falling = slope.as_independent(u, as_Add=True)
    c = u * log_derivative(falling, u)
    a = (steady + 1) / c
    if not (a.is_Rational and a > 1 and c.is_Rational):
        return None
    z = substitute(-falling / c, {u: VALUE - lo})
    mass = piece_mass(piece, x, inside, False)
    return Tails(*(mass * tail(a, z) for tail in (gamma_p, gamma_q)[:: 1 if c > 0 else -1]))


def _count_tails(piece: Piece, x: Symbol, inside: Domain) -> Tails | None:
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
        below, above = _beta(r, count, tidy(1 - c, domain)), _beta(count, r, c)
    elif tops and domain.sign(c) == -1 and hi + tops[0] == 0:  # as a binomial's terms are
        end, p, q = hi, tidy(c / (c - 1), domain), tidy(1 / (1 - c), domain)
        lead = q ** (hi - first)
        below, above = _beta(hi - VALUE, count, q), _beta(count, hi - VALUE, p)
    else:
        return None
    steps = (c * Mul(*(k + a for a in tops)) / (k + b) for k in range(first, lo))
    scale = tidy(substitute(density, {x: lo}) / (lead * Mul(*steps)), domain)
    if hi != end:
        above -= substitute(above, {VALUE: hi})
    if lo != first:
        below -= substitute(below, {VALUE: lo - 1})
    return Tails(scale * below, scale * above)


def _beta(a: Expr, b: Expr, z: Expr) -> Expr:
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
