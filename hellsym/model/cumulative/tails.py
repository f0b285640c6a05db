"""The mass of one piece on either side of a value, each in a form that keeps its digits.

Each tail is integrated on its own, so that neither is a difference from 1. The exception is a tail
whose complement is a single power, as in 1 − (s/v)^k, which has a stable logarithm.
"""

from sympy import (
    Add,
    Expr,
    Mul,
    Pow,
    S,
    Symbol,
    betainc,
    erfc,
    exp,
    expand_mul,
    factor_terms,
    gamma,
    harmonic,
    hyper,
    lerchphi,
    powsimp,
    sqrt,
)

from hellsym.expressions.calculus import size, substitute, symbols_in
from hellsym.functions import Phi
from hellsym.model.cumulative.centres import seen_from
from hellsym.model.cumulative.chain_rule import inner_laws, is_mass_of
from hellsym.model.cumulative.masses import unevaluated_mass
from hellsym.model.cumulative.predictors import standard_form
from hellsym.model.cumulative.special_tails import (
    LONGEST,
    VALUE,
    Tails,
    beta_share,
    count_tails,
    density_shares,
)
from hellsym.model.long_powers import long_powers
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import closed_integral
from hellsym.symbolic.integrals.special import in_standard_form
from hellsym.symbolic.regimes.pieces import Piece, within
from hellsym.symbolic.signs.domain import Domain

_SERIES = (hyper, harmonic, lerchphi)
"""Names for a series. As a tail, one says no more than the sum or integral, and is slower."""


def closed_tails(
    piece: Piece, x: Symbol, domain: Domain, discrete: bool, origin: Expr = S.Zero
) -> Tails:
    """The two tails for a value inside the piece, found with x measured from an origin."""
    if long_powers(piece.formula):
        return Tails(None, None)
    if not discrete and (standard := standard_form(piece.formula, x)):
        centre = standard.place(origin) if origin != 0 else origin
        return _at(
            closed_tails(standard.piece(piece), x, domain, False, centre), standard.place(VALUE)
        )
    whole = _of_one_law(piece, x, domain, discrete, origin)
    is_poor = all(tail is None or size(tail) > LONGEST // 2 for tail in whole)
    if is_poor and not discrete:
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


def _at(tails: Tails, place: Expr) -> Tails:
    return Tails(*(None if tail is None else substitute(tail, {VALUE: place}) for tail in tails))


def _shorter(first: Tails, second: Tails) -> Tails:
    forms = ([e for e in pair if e is not None] for pair in zip(first, second, strict=True))
    return Tails(*(min(found, key=size, default=None) for found in forms))


def _by_the_chain_rule(piece: Piece, x: Symbol, domain: Domain) -> Tails:
    inside = within(VALUE, piece.lo, piece.hi, domain)
    parts = piece._replace(hi=VALUE), piece._replace(lo=VALUE)
    for g, rises, u, inner in inner_laws(piece, x, domain):
        below, above = _of_one_law(inner, u, domain, False, S.Zero)[:: 1 if rises else -1]
        tails = _at(Tails(below, above), substitute(g, {x: VALUE}))
        if all(is_mass_of(*pair, x, inside) for pair in zip(tails, parts, strict=True)):
            return tails
    return Tails(None, None)


def _of_one_law(piece: Piece, x: Symbol, domain: Domain, discrete: bool, origin: Expr) -> Tails:
    lo, hi = (end - origin if end.is_finite is not False else end for end in piece[:2])
    density = seen_from(piece.formula, x, origin, x) if origin != 0 else piece.formula
    step = int(discrete)
    inside = within(VALUE, lo, hi - step, domain, discrete)
    if origin == 0 and discrete and (tails := count_tails(piece, x, inside)):
        return tails
    if origin == 0 and not discrete and (shares := density_shares(piece, x, inside)):
        return Tails(*(piece_mass(piece, x, inside, False) * share for share in shares))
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
    if not discrete and (standard := standard_form(density, x)):
        return piece_mass(standard.piece(piece), x, domain, False)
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
    share = beta_share(a, b, hi) if lo == 0 else beta_share(b, a, tidy(1 - lo, domain))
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
