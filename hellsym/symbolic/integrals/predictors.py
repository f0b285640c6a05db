"""A linear predictor as one symbol.

In a regression the density sees b₀ + b₁z₁ + … only as a whole, and each score is a covariate times
one function of that whole. The many integrals of its information are then one, in one symbol.
"""

from collections.abc import Iterator
from functools import cache

from sympy import Add, Basic, Dummy, Expr, Mul, S, Symbol, oo

from hellsym.expressions.calculus import constant_and_rest, is_pointwise, symbols_in
from hellsym.symbolic.integrals.checks import Limits
from hellsym.symbolic.integrals.units import Integrands

Meanings = dict[Symbol, Expr]


def constant_out(f: Expr, x: Symbol) -> tuple[Expr, Expr]:
    """A product of sums as a constant times the rest, with what a sum's terms share taken out.

    >>> from sympy.abc import x, y, z
    >>> constant_out(3*(x*z - y*z)**2, x)
    (3*z**2, (x - y)**2)
    """
    constant, rest = constant_and_rest(f, x)
    factors = []
    for factor in Mul.make_args(rest):
        base, k = factor.as_base_exp()
        if base.is_Add and k.is_Integer:
            terms = [Mul.make_args(term) for term in base.args]
            shared = {c for c in set(terms[0]).intersection(*terms) if x not in symbols_in(c)}
            if shared:
                constant *= Mul(*shared) ** k
                factor = Add(*(Mul(*(c for c in term if c not in shared)) for term in terms)) ** k
        factors.append(factor)
    return constant, Mul(*factors)


def with_predictors_named(given: Integrands) -> tuple[Integrands, Meanings]:
    """The integrands with a symbol for each linear predictor, and what those symbols stand for."""
    meanings: Meanings = {}
    for predictor in _predictors(given.density, given.limits):
        density, functions, limits = given
        name = _name(len(meanings))
        density, lo, hi = (_renamed(e, predictor, name) for e in (density, limits.lo, limits.hi))
        if name in symbols_in(density) and not any(
            symbols_in(e) & symbols_in(predictor) for e in (density, lo, hi)
        ):
            meanings[name] = predictor
            limits = limits._replace(lo=lo, hi=hi, domain=limits.domain.extended(name, -oo, oo))
            given = Integrands(density, [_renamed(f, predictor, name) for f in functions], limits)
    return given, meanings


@cache
def _name(index: int) -> Symbol:
    return Dummy(f"eta{index}")


def _predictors(density: Expr, limits: Limits) -> Iterator[Expr]:
    """The sums free of x that run over the whole line, since a free coefficient is in one term."""
    for part in sorted(density.atoms(Add), key=Basic.sort_key):
        terms = [t for t in part.args if symbols_in(t) and limits.x not in symbols_in(t)]
        monomials = [term.as_coeff_Mul()[1] for term in terms]
        coefficients = limits.domain.free & {f for m in monomials for f in Mul.make_args(m)}
        once = (sum(c in symbols_in(term) for term in terms) == 1 for c in coefficients)
        if len(terms) > 1 and any(once):
            yield Add(*terms)


def _renamed(e: Expr, predictor: Expr, name: Symbol) -> Expr:
    if symbols_in(e).isdisjoint(symbols_in(predictor)) or e.is_Atom:
        return e
    for sign in (S.One, S.NegativeOne) if e.is_Add else ():
        if (terms := {sign * term for term in predictor.args}) <= set(e.args):
            others = (_renamed(term, predictor, name) for term in e.args if term not in terms)
            return Add(sign * name, *others)
    return e.func(*(_renamed(z, predictor, name) for z in e.args)) if is_pointwise(e) else e
