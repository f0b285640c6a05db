"""A formula multiplied out in its functions, with a rational function before each product.

Like terms then meet, however the formula was bracketed, and exponentials combine.
"""

from collections.abc import Iterable
from functools import lru_cache, reduce

from sympy import Add, Basic, Derivative, Expr, Mul, S, Subs, exp, expand
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import is_rational, size
from hellsym.symbolic.signs.polynomials import compact, factorise

Summands = dict[tuple[Expr, Expr], Expr]
"""For each product of functions f and exponent z, the coefficient of f·eᶻ."""

_MOST_SUMMANDS = 120
_MOST_PRODUCTS = 480  # of two summands, before like terms meet
_LONGEST_EXPONENT = 40  # leaves; a longer one is not multiplied out


class TooLong(ArithmeticError):
    """Multiplied out, the formula would be longer than any search could mend."""


@lru_cache(maxsize=16384)
def outer_calls(e: Basic, kinds: tuple[type, ...]) -> frozenset[Expr]:
    """The outermost calls of some functions, outside integrals, sums and derivatives."""
    if isinstance(e, kinds):
        return frozenset([e])
    parts = () if isinstance(e, ExprWithLimits | Derivative | Subs) else e.args
    return frozenset().union(*(outer_calls(part, kinds) for part in parts))


def summands(e: Expr, powers_too: bool) -> Summands:
    """``e`` multiplied out; the powers of sums only with ``powers_too``."""
    if is_rational(e):
        return {(S.One, S.Zero): e}
    if e.is_Add:
        return sum_of(summands(term, powers_too) for term in e.args)
    if e.is_Mul:
        return reduce(product_of, (summands(factor, powers_too) for factor in e.args))
    if isinstance(e, exp):
        return {(S.One, flattened(e.exp)): S.One}
    if powers_too and e.is_Pow and e.base.is_Add and e.exp.is_Integer and e.exp > 0:
        return reduce(product_of, [summands(e.base, powers_too)] * int(e.exp))
    return {(e, S.Zero): S.One}


def are_equal(first: Expr, second: Expr) -> bool:
    """Whether multiplying out shows that two formulas are equal."""
    try:
        difference = summands(first - second, True)
    except TooLong:
        return False
    return not any(factorise(coefficient)[0] for coefficient in difference.values())


def sum_of(parts: Iterable[Summands]) -> Summands:
    """The sum of several."""
    gathered: dict[tuple[Expr, Expr], list[Expr]] = {}
    for part in parts:
        for key, coefficient in part.items():
            gathered.setdefault(key, []).append(coefficient)
    if len(gathered) > _MOST_SUMMANDS:
        raise TooLong
    return {key: Add(*coefficients) for key, coefficients in gathered.items()}


def product_of(first: Summands, second: Summands) -> Summands:
    """The product of two."""
    if len(first) * len(second) > _MOST_PRODUCTS:
        raise TooLong
    return sum_of(
        _single(a * b, f * g, y + z) for (f, y), a in first.items() for (g, z), b in second.items()
    )


def _single(coefficient: Expr, functions: Expr, exponent: Expr) -> Summands:
    """The square of a root is rational, and so belongs to the coefficient."""
    factors = Mul.make_args(functions)
    rational = [factor for factor in factors if is_rational(factor)]
    if rational:
        functions = Mul(*(factor for factor in factors if not is_rational(factor)))
    return {(functions, exponent): Mul(coefficient, *rational)}


@lru_cache(maxsize=2048)
def flattened(z: Expr) -> Expr:
    """An exponent or an argument multiplied out, so that equal ones look alike."""
    if size(z) > _LONGEST_EXPONENT:
        return z
    return expand(z, power_base=False, power_exp=False, log=False)


@lru_cache(maxsize=2048)
def factored_if_shorter(z: Expr) -> Expr:
    """An exponent or an argument as it is, or factored."""
    return min(z, compact(z), key=size) if z.is_Add else z
