"""Pairs of factors that are each large, or each small, and have a moderate quotient."""

from collections.abc import Collection
from itertools import product

from sympy import Add, Expr, Mul, S, Symbol, expand_mul, factor_terms, gamma

from hellsym.expressions.calculus import symbols_in
from hellsym.functions.gammas import log_rising
from hellsym.functions.logarithms import expm1, expm1_ratio, log1p, log1p_ratio

Powers = dict[Expr, Expr]
"""A product: the exponent of each base."""

_RATIOS = {log1p: log1p_ratio, expm1: expm1_ratio}


def through_zero(term: Expr) -> Expr:
    """A product with log(1 + kz)/k or (exp(kz) − 1)/k in it, in a form that holds at k = 0."""
    factors = [factor.as_base_exp() for factor in Mul.make_args(term)]
    for f, n in factors:
        if type(f) in _RATIOS and n.is_Integer:
            opposite = {b for b, m in factors if m.is_Integer and m * n < 0 and symbols_in(b)}
            argument = factor_terms(f.args[0]) if opposite else S.One
            for factor in Mul.make_args(argument):
                base, m = factor.as_base_exp()
                if m.is_Integer and m > 0 and (base in opposite or -base in opposite):
                    argument = argument if base in opposite else Mul(-1, -base, argument / base)
                    return through_zero(term / f**n * (argument * _RATIOS[type(f)](*f.args)) ** n)
    return term


def multiple(coefficient: Expr, logarithm: Expr) -> Expr:
    """The coefficient times each term of a logarithm."""
    terms = []
    for term in Add.make_args(logarithm):
        whole = coefficient * term
        if term.has(*_RATIOS) and symbols_in(coefficient):
            parts = [c * term for c in Add.make_args(expand_mul(coefficient, deep=False))]
            passing = [*map(through_zero, parts)]
            whole = whole if passing == parts else Add(*passing)
        terms.append(whole)
    return Add(*terms)


def take_gamma_ratios(powers: Powers, data: Collection[Symbol]) -> Expr:
    """Remove each Γ(a + d)/Γ(a) with a parameter in a alone, and return the log of them all."""
    total = S.Zero
    gammas = [f for f, n in powers.items() if isinstance(f, gamma) and n.is_Integer]
    for top, bottom in product(gammas, gammas):
        count = min(powers[top], -powers[bottom])
        (a,), step = bottom.args, top.args[0] - bottom.args[0]
        if count > 0 and symbols_in(a).difference(symbols_in(step), data):
            powers[top] -= count
            powers[bottom] += count
            # From the smaller argument, which a sum with the step could not give back.
            falls = step.could_extract_minus_sign()
            total += count * (-log_rising(a + step, -step) if falls else log_rising(a, step))
    return total


def take_near_ones(powers: Powers, data: Collection[Symbol]) -> list[tuple[Expr, Expr, Expr]]:
    """Remove each ((u + v)/u)ᶜ whose exponent holds a parameter, and return u, u + v and c."""
    found = []
    for total in [base for base in powers if base.is_Add]:
        for u in filter(symbols_in, total.args):
            factors = [f.args if f.is_Pow else (f, S.One) for f in Mul.make_args(u)]
            held = [(base, k) for base, k in factors if symbols_in(base)]
            for c in Add.make_args(powers[total]) if held else ():
                # The product holds (sᵏ)ᶜ as sᵏᶜ.
                opposite = (-c * k in Add.make_args(powers.get(base, S.Zero)) for base, k in held)
                if symbols_in(c).difference(data) and all(opposite):
                    powers[total] -= c
                    for base, k in factors:
                        powers[base] = powers.get(base, S.Zero) + c * k
                    found.append((u, total, c))
    return found
