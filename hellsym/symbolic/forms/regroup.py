"""Writing a product of powers for a reader.

Factoring finds what cancels, but leaves (t − 1)(t + 1), long sums and scattered roots. Each rule
here offers other ways to write the same product, and the shortest is kept.
"""

import math
from collections.abc import Iterator
from itertools import combinations

from sympy import Abs, Expr, Mul, S, exp

from hellsym.expressions.arithmetic import add, divide, exponential, multiply, power, subtract
from hellsym.expressions.calculus import size, symbols_in
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import Powers, powers, times

_MOST_SUMS_PAIRED, _MOST_TERMS_OF_CONJUGATE = 8, 12  # each pair is multiplied out, to try it
_MOST_TERMS_SHIFTED = 6  # a sum is divided by the exponential of each of its terms in turn
_FEW_TERMS = 4  # a sum of so few gains nothing by a division
_MOST_DIGITS = 9  # of a base that takes in a factor of its exponent, as 2²ᵗ is 4ᵗ
_MOST_DIVISORS = 2  # that are tried for one sum, those that leave its coefficients shortest


def regrouped(factors: Powers, domain: Domain) -> Powers:
    """The same product, with its sums in their shortest forms."""
    factors = _conjugates_joined(factors)
    for rule in (_with_exponential, _by_functions):
        for base in [base for base in factors if base.is_Add]:
            if base in factors:
                others = {b: k for b, k in factors.items() if b != base}
                options = (times(others, way) for way in rule(base, factors[base], domain))
                factors = min([factors, *options], key=_length)
    if factors.get(S.NegativeOne) is S.One:
        for base, k in factors.items():
            if base.is_Add and k.is_odd and not domain.nonnegative(base):
                return times(factors, {S.NegativeOne: S.One, base: -k, -base: k})
    return factors


def _length(factors: Powers) -> int:
    return sum(size(base) + size(k) for base, k in factors.items() if not base.is_Rational)


def _conjugates_joined(factors: Powers) -> Powers:
    """(t − 1)(t + 1) is t² − 1."""
    sums = [base for base in factors if base.is_Add and len(base.args) <= _MOST_TERMS_OF_CONJUGATE]
    for a, b in combinations(sums[:_MOST_SUMS_PAIRED], 2):
        if (k := factors[a]) == factors[b] and symbols_in(a) == symbols_in(b):
            both = add(*(multiply(p, q) for p in a.args for q in b.args))
            if both.is_Add and len(both.args) == 2:
                return _conjugates_joined(times(factors, {a: -k, b: -k, both: k}))
    return factors


def _with_exponential(base: Expr, k: Expr, domain: Domain) -> Iterator[Powers]:
    """(eᵗ − 1)·e⁻ᵗ is 1 − e⁻ᵗ."""
    terms = [
        _split_exponential(term) for term in base.args if len(base.args) <= _MOST_TERMS_SHIFTED
    ]
    for shift in dict.fromkeys(z for _, z in terms) if any(z != 0 for _, z in terms) else ():
        shifted = add(*(multiply(rest, exponential(subtract(z, shift))) for rest, z in terms))
        yield {shifted: k, S.Exp1: shift * k}


def _split_exponential(term: Expr) -> tuple[Expr, Expr]:
    parts = Mul.make_args(term)
    rest = multiply(*(part for part in parts if not isinstance(part, exp)))
    return rest, add(*(part.args[0] for part in parts if isinstance(part, exp)))


def _by_functions(base: Expr, k: Expr, domain: Domain) -> Iterator[Powers]:
    """A long sum, collected by the functions in it and divided by one of their coefficients."""
    collected: dict[Expr, Expr] = {}
    for term in base.args:
        key = multiply(*(part for part in Mul.make_args(term) if not _is_algebraic(part)))
        collected[key] = add(collected.get(key, S.Zero), divide(term, key))
    if not 1 < len(collected) < len(base.args):
        return
    factored = {key: powers(c, domain) for key, c in collected.items()}

    def divided(scale: Expr) -> dict[Expr, Powers]:
        inverse = {b: -e for b, e in powers(scale, domain).items()}
        return {key: times(c, inverse) for key, c in factored.items()}

    scales = (c for c in dict.fromkeys(collected.values()) if c != 1 and domain.sign(c) == 1)
    likely = sorted(
        scales if len(base.args) > _FEW_TERMS else (),
        key=lambda c: sum(map(_length, divided(c).values())),
    )
    for scale in (S.One, *likely[:_MOST_DIVISORS]):
        total = add(
            *(multiply(key, as_product(regrouped(c, domain))) for key, c in divided(scale).items())
        )
        yield times({b: e * k for b, e in powers(scale, domain).items()}, {total: k})


def _is_algebraic(factor: Expr) -> bool:
    base, exponent = factor.as_base_exp()
    return bool(
        (base.is_Symbol or base.is_Rational or base is S.EulerGamma) and exponent.is_Integer
    )


def as_product(factors: Powers) -> Expr:
    """The product, with square roots under one sign, and likewise powers of numbers."""
    groups: dict[Expr, list[Expr]] = {}
    rest = []
    for base, k in factors.items():
        if base.is_Rational and base > 0 and not k.is_Rational:
            whole, k = k.as_coeff_Add()
            rest.append(base**whole)
            multiple, k = k.as_coeff_Mul()
            is_small = abs(multiple.p) * math.log10(max(base.p, base.q)) <= _MOST_DIGITS
            inner = multiple.p if is_small else 1 if multiple.p > 0 else -1
            groups.setdefault(k * multiple / inner, []).append(base**inner)
        elif k.is_Rational and (abs(k.p), k.q) == (1, 2) and symbols_in(base):
            groups.setdefault(k, []).append(base)
        else:
            rest.append(power(base.args[0] if isinstance(base, Abs) and k.is_even else base, k))
    return multiply(*rest, *(power(multiply(*bases), k) for k, bases in groups.items()))
