"""An integral in several parameters that is a function of one combination of them.

Censoring a law of (x/s)ᵏ at c leaves integrals that depend on (c/s)ᵏ alone, apart from a factor.
"""

from collections.abc import Collection
from typing import NamedTuple

from sympy import (
    Add,
    Derivative,
    Dummy,
    Expr,
    Symbol,
    default_sort_key,
    exp,
    expand_log,
    expand_power_base,
    factor_terms,
    log,
    oo,
    powsimp,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.unevaluated import Integral, Sum


class Reduction(NamedTuple):
    """The ``factor`` times the ``integral``, whose only symbol takes the value ``argument``."""

    factor: Expr
    integral: Integral
    argument: Expr


def reduction(e: Integral | Sum, positive: Collection[Symbol]) -> Reduction | None:
    """By the substitution exp(w) = C·xᵏ, for such a term of the integrand, if one serves.

    >>> from sympy.abc import k, s, x
    >>> found = reduction(Integral(x**k * exp(-(x**k) / s) / x, (x, 0, 2)), {k, s})
    >>> found.factor, found.argument
    (s/k, k*log(2) - log(s))
    """
    (x, lo, hi), *others = e.limits
    if others or lo != 0 or hi is oo or not isinstance(e, Integral):
        return None
    if e.function.has(Integral, Sum, Derivative):
        return None
    signed = {s: Dummy(s.name, positive=True) for s in (x, *positive)}
    back = {dummy: s for s, dummy in signed.items()}
    body, x, hi = expand_power_base(e.function.xreplace(signed)), signed[x], hi.xreplace(signed)
    terms = {t for f in body.atoms(Add, exp) for t in Add.make_args(f if f.is_Add else f.exp)}
    w, end = Dummy("w", real=True), Dummy("end", real=True)
    for term in sorted(terms, key=default_sort_key):
        c, k = term.as_coeff_exponent(x)
        c = c.as_coeff_Mul()[1]
        if x in symbols_in(c) or not (c.is_positive and k.is_positive and hi.is_positive):
            continue
        moved = (body * x / k).xreplace({x: exp(w / k) * c ** (-1 / k)})
        moved = powsimp(expand_log(expand_power_base(moved)))
        moved = moved.replace(exp, lambda power: exp(power.expand()).expand(power_exp=True))
        factor, rest = factor_terms(moved).as_independent(w, as_Add=False)
        if symbols_in(rest) == {w}:
            argument = expand_log(log(c)) + k * log(hi)
            integral = Integral(rest, (w, -oo, end))
            return Reduction(factor.xreplace(back), integral, argument.xreplace(back))
    return None
