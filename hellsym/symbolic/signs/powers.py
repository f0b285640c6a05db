"""A formula as a product of powers of positive bases.

SymPy will not split (s·y)^k or log(s·y) unless it knows signs. Here the domain supplies them,
and a base is turned round where it is negative, so every step is valid on the real numbers.
"""

from collections.abc import Iterator, Mapping
from math import gcd

from sympy import Abs, Add, Expr, Mul, S, exp, log

from hellsym.expressions.arithmetic import (
    add,
    log_of,
    multiply,
    negate,
    power,
    prime_factors,
    rebuilt,
)
from hellsym.expressions.calculus import symbols_in
from hellsym.expressions.private import raw_call
from hellsym.functions import SMOOTH
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.ranges import Ranges
from hellsym.symbolic.signs.sets import NEGATIVE, POSITIVE

Powers = dict[Expr, Expr]

_HIGHEST_MULTIPLICITY = 30  # of a prime that is multiplied back into a number


def powers(expr: Expr, domain: Ranges) -> Powers:
    """Bases and their exponents. exp(z) is ``{E: z}``, and a minus sign is ``{-1: 1}``.

    A base whose sign is not known has an integer exponent, or is kept whole under its power.

    >>> from sympy import oo, sqrt
    >>> from sympy.abc import t
    >>> from hellsym.symbolic.signs.domain import Domain
    >>> powers(sqrt(t**2 - t**4), Domain({t: (-1, 0)}))
    {-t: 1, t + 1: 1/2, 1 - t: 1/2}
    """
    return dict(_powers(expr, domain))


def _powers(expr: Expr, domain: Ranges) -> Mapping[Expr, Expr]:
    if expr.is_Rational:
        return prime_factors(expr)
    return _of_formula(expr, domain.restricted(symbols_in(expr)))


@remembered(maxsize=8192)
def _of_formula(expr: Expr, domain: Ranges) -> Mapping[Expr, Expr]:
    total: Powers = {}
    if isinstance(expr, exp):
        return _of_exponential(expr.args[0], domain)
    if expr.is_Mul:
        for factor in expr.args:
            _include(total, _powers(factor, domain), S.One)
    elif expr.is_Pow:
        _include(total, _raised(_powers(expr.base, domain), expr.exp, domain), expr.exp)
    elif isinstance(expr, Abs):
        for base, k in _powers(expr.args[0], domain).items():
            if base is not S.NegativeOne:
                _include(total, {base if domain.nonnegative(base) else magnitude(base): k}, S.One)
    elif expr.is_Add and expr not in (factored := factorise(expr))[1]:
        _include(total, prime_factors(factored[0]), S.One)
        for base, k in factored[1].items():
            _include(total, _signed(base, domain) if base.is_Add else _powers(base, domain), S(k))
    else:
        return _signed(expr, domain)
    return total


def _signed(base: Expr, domain: Ranges) -> Powers:
    """A base, turned round if it is negative."""
    if (signs := domain.signs(base)) & POSITIVE or not signs & NEGATIVE:
        return {base: S.One}
    return {S.NegativeOne: S.One, negate(base): S.One}


def _of_exponential(exponent: Expr, domain: Ranges) -> Powers:
    """exp(z), with a term k·log(b) of z read as the power bᵏ."""
    total: Powers = {}
    for term in Add.make_args(exponent):
        logs = [factor for factor in Mul.make_args(term) if isinstance(factor, log)]
        if len(logs) == 1 and not (k := term / logs[0]).has(log):
            _include(total, _raised(_powers(logs[0].args[0], domain), k, domain), k)
        else:
            _include(total, {S.Exp1: term}, S.One)
    return total


def _raised(factors: Mapping[Expr, Expr], exponent: Expr, domain: Ranges) -> Mapping[Expr, Expr]:
    """Regroup factors so that each may be raised to the exponent on its own."""
    if domain.is_integer(exponent):
        even = not exponent.is_Integer and domain.is_integer(exponent / 2)
        return {b: k for b, k in factors.items() if b is not S.NegativeOne} if even else factors
    total: Powers = {}
    doubtful = []
    for base, k in factors.items():
        if domain.nonnegative(base) or not domain.is_integer(k):
            _include(total, {base: k}, S.One)
        elif k.is_even:
            _include(total, {magnitude(base): k}, S.One)
        else:
            doubtful.append(base**k)
    if doubtful:
        _include(total, {Mul(*doubtful): S.One}, S.One)
    return total


def _include(total: Powers, factors: Mapping[Expr, Expr], exponent: Expr) -> None:
    for base, k in factors.items():
        k = multiply(k, exponent)
        if base in total:
            k = add(k, total[base])
            if not k.is_Number and base is not S.Exp1 and factorise(k)[1] == {}:
                k = factorise(k)[0]
        if base is S.NegativeOne and k.is_Integer:
            k %= 2
        total[base] = k
        if k is S.Zero:
            del total[base]


def magnitude(expr: Expr) -> Expr:
    """|expr| for a real formula. SymPy, taking symbols for complex, would write |eᵗ| with re(t)."""
    return abs(expr) if expr.is_Rational else raw_call(Abs, expr)


def times(first: Mapping[Expr, Expr], second: Mapping[Expr, Expr]) -> Powers:
    """The product of two products."""
    total = dict(first)
    _include(total, second, S.One)
    return total


def product(factors: Mapping[Expr, Expr]) -> Expr:
    """Multiply powers back together."""
    return multiply(*(power(base, k) for base, k in factors.items()))


def exponentiated(z: Expr, domain: Ranges) -> Expr:
    """exp(z), with its logarithms undone. SymPy's own would compute 3ⁿ for any n·log 3 within z."""
    return product(powers(raw_call(exp, z), domain))


def with_roots_split(expr: Expr, domain: Ranges) -> Expr:
    """Each power that is not whole as powers of positive bases, so that (tᵃ)^(1/a) is t."""
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or type(expr) in SMOOTH):
        return expr
    expr = rebuilt(expr, [with_roots_split(arg, domain) for arg in expr.args])
    return product(powers(expr, domain)) if expr.is_Pow and not expr.exp.is_Integer else expr


def logarithm(expr: Expr, domain: Ranges) -> Expr:
    """The logarithm of a positive formula, as a sum. That of a number such as 7.3 stays whole.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> from hellsym.symbolic.signs.domain import Domain
    >>> logarithm(t * exp(-t * x) / x**t, Domain({t: (0, oo), x: (0, oo)}))
    -t*x - t*log(x) + log(t)
    """
    factors = _with_primes_joined(_raised(_powers(expr, domain), S.Half, domain))
    return add(*(k if base is S.Exp1 else multiply(k, log_of(base)) for base, k in factors))


def _with_primes_joined(factors: Mapping[Expr, Expr]) -> Iterator[tuple[Expr, Expr]]:
    """The bases and exponents, with 73ᵏ·2⁻ᵏ·5⁻ᵏ as (73/10)ᵏ."""
    numbers: dict[Expr, Powers] = {}
    for base, k in factors.items():
        count, unit = k.as_coeff_Mul()
        if base.is_Rational and count.is_Integer and abs(count) <= _HIGHEST_MULTIPLICITY:
            numbers.setdefault(unit, {})[base] = count
        else:
            yield base, k
    for unit, counts in numbers.items():
        common = gcd(*counts.values())
        number = product({base: count // common for base, count in counts.items()})
        side = 1 if abs(number) > 1 else -1
        yield power(number, side), multiply(side * common, unit)
