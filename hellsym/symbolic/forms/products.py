"""Positive products of which some factors, such as a determinant of integrals, are left whole."""

from collections.abc import Collection, Iterator

from sympy import Add, Expr, Mul, Piecewise, S, Symbol, sift

from hellsym.expressions.calculus import size, symbols_in
from hellsym.symbolic.forms.tidy import proportional, raised, tidy
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import powers

LONG = 150
"""Leaves. Factoring a longer formula is slow, and seldom makes it readable."""


def tidy_product(product: Expr, domain: Domain) -> Expr:
    """The product, with its short factors tidied."""
    short, whole = _short_and_whole(product, domain)
    return tidy(short, domain) * whole


def square_root(product: Expr, domain: Domain) -> Expr:
    """The root of a positive product. Its long factors stay under one sign."""
    if _short_and_whole(product, domain)[1] == 1:
        return raised(product, S.Half, domain)
    return tidy_product(tidy_product(product, domain) ** S.Half, domain)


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
    if not _is_left_whole(product):
        return product, S.One
    short, whole = [], []
    for factor in Mul.make_args(product):
        base, k = factor.as_base_exp()
        if not _is_left_whole(factor):
            short.append(factor)
        elif base.is_Mul:
            outside, inside = sift(
                base.args, lambda f: not _is_left_whole(f) and domain.nonnegative(f), binary=True
            )
            short.append(Mul(*outside) ** k)
            (whole if any(map(_is_left_whole, inside)) else short).append(Mul(*inside) ** k)
        else:
            whole.append(factor)
    return Mul(*short), Mul(*whole)


def _is_left_whole(factor: Expr) -> bool:
    return size(factor) > LONG or factor.has(Piecewise)
