"""Positive products of which some factors, such as a determinant of integrals, are left whole."""

import math
from collections.abc import Collection, Iterator
from functools import lru_cache

from sympy import Add, Expr, Function, Mul, Piecewise, Pow, S, Symbol, sift
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import size, symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.symbolic.forms.tidy import proportional, raised, tidy
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude, powers

_LONG = 150  # leaves
_MOST_TERMS = 150  # that multiplying out may give, before any cancel


def tidy_product(product: Expr, domain: Domain) -> Expr:
    """The product, with its short factors tidied."""
    short, whole = _short_and_whole(product, domain)
    return tidy(short, domain) * whole


def square_root(product: Expr, domain: Domain) -> Expr:
    """The root of a positive product. Its long factors stay under one sign."""
    # SymPy would ask for the sign of each sum over data, and so add up its rows.
    data, others = sift(Mul.make_args(product), _is_positive_data, binary=True)
    rest = Mul(*others)
    if _short_and_whole(rest, domain)[1] == 1:
        root = raised(rest, S.Half, domain)
    else:
        root = tidy_product(_power(tidy_product(rest, domain), S.Half), domain)
    return Mul(root, *(Pow(base, k / 2) for base, k in (f.as_base_exp() for f in data)))


def root_of_ratio(above: Expr, below: Expr, domain: Domain) -> Expr:
    """√(above/below), for positive products.

    Long factors seldom cancel, and SymPy takes long over the root of a reciprocal that holds one.
    So the products get a root each, unless they share such a factor.
    """
    ours, theirs = (
        {f for f in Mul.make_args(e) if is_left_whole(f) or f.has(ExprWithLimits)}
        for e in (above, below)
    )
    if (ours or theirs) and ours.isdisjoint(theirs):
        return square_root(above, domain) / square_root(below, domain)
    return square_root(above / below, domain)


def _is_positive_data(factor: Expr) -> bool:
    base = factor.as_base_exp()[0]
    return isinstance(base, DataFunction) and base.is_known_nonnegative()


def without_constants(product: Expr, symbols: Collection[Symbol], domain: Domain) -> Expr:
    """A positive product without its factors that are free of the symbols."""
    short, whole = _short_and_whole(product, domain)
    varying = (f for f in Mul.make_args(whole) if not symbols_in(f).isdisjoint(symbols))
    return proportional(short, symbols, domain) * Mul(*varying)


def factors_of(product: Expr, domain: Domain) -> Iterator[Expr]:
    """The finest factors that are found. A power gives one for each term of its exponent."""
    short, whole = _short_and_whole(product, domain)
    for base, exponent in powers(short, domain).items():
        yield from (base**k for k in Add.make_args(exponent.expand(deep=False)))
    yield from Mul.make_args(whole) if whole != 1 else ()


def _short_and_whole(product: Expr, domain: Domain) -> tuple[Expr, Expr]:
    """The factors that are worth tidying, also from under a root, and the others."""
    if not is_left_whole(product):
        return product, S.One
    short, whole = list[Expr](), list[Expr]()
    for factor in Mul.make_args(product):
        base, k = factor.as_base_exp()
        if not is_left_whole(factor):
            short.append(factor)
        elif base.is_Mul:
            outside, inside = sift(
                base.args, lambda f: not is_left_whole(f) and domain.nonnegative(f), binary=True
            )
            short += (_power(each, k) for each in outside)
            (whole if any(map(is_left_whole, inside)) else short).append(_power(Mul(*inside), k))
        else:
            whole.append(factor)
    return Mul(*short), Mul(*whole)


def _power(positive: Expr, k: Expr) -> Expr:
    """SymPy would split the base of a power into real and imaginary parts, which is slow."""
    if not positive.is_Pow or not symbols_in(positive):
        return positive**k
    base, exponent = positive.args
    return (base if exponent.is_odd or exponent.is_integer is False else magnitude(base)) ** (
        exponent * k
    )


def is_left_whole(factor: Expr) -> bool:
    """Whether factoring would be slow, and give nothing that is easier to read."""
    if size(factor) > _LONG or factor.has(Piecewise, DataFunction):
        return True
    base = factor.as_base_exp()[0]
    if base.is_Mul:
        return any(map(is_left_whole, base.args))
    if not base.is_Add or not base.has(Function, ExprWithLimits):
        return False
    return math.prod(_terms(base)) > _MOST_TERMS


@lru_cache(maxsize=4096)
def _terms(expr: Expr) -> tuple[int, int]:
    """At most how many terms a numerator and a denominator have, once they are multiplied out."""
    if expr.is_Pow and expr.exp.is_Integer:
        k = abs(int(expr.exp))
        above, below = (math.comb(count + k - 1, k) for count in _terms(expr.base))
        return (above, below) if expr.exp > 0 else (below, above)
    if not (expr.is_Add or expr.is_Mul):
        return 1, 1
    aboves, belows = zip(*map(_terms, expr.args), strict=True)
    return (sum(aboves), max(belows)) if expr.is_Add else (math.prod(aboves), math.prod(belows))
