"""An integral in several parameters that is a function of one combination of them.

Censoring a law of (x/s)ᵏ at c leaves integrals that depend on (c/s)ᵏ alone, apart from a factor.
Each is found by a substitution that leaves the integrand with no parameter.
"""

from collections.abc import Collection, Iterator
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
    expand_mul,
    expand_power_base,
    factor_terms,
    log,
    oo,
    powsimp,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.unevaluated import Integral, Sum

_W, _END = Dummy("w", real=True), Dummy("end", real=True)
_Change = tuple[Expr, tuple[Expr, Expr], Expr]
"""An integrand in w, its limits, and the value of the one that is not infinite."""


class Reduction(NamedTuple):
    """The ``factor`` times the ``integral``, whose only symbol takes the value ``argument``."""

    factor: Expr
    integral: Integral
    argument: Expr


def reduction(e: Integral | Sum, positive: Collection[Symbol]) -> Reduction | None:
    """By x = s·w, or by exp(w) = C·xᵏ for such a term of the integrand, if one serves.

    >>> from sympy.abc import k, s, x
    >>> found = reduction(Integral(x**k * exp(-(x**k) / s) / x, (x, 0, 2)), {k, s})
    >>> found.factor, found.argument
    (s/k, k*log(2) - log(s))
    """
    (x, lo, hi), *others = e.limits
    if others or not isinstance(e, Integral) or e.function.has(Integral, Sum, Derivative):
        return None
    signed = {s: Dummy(s.name, positive=True) for s in (*positive, *[x] * (lo == 0))}
    back = {dummy: s for s, dummy in signed.items()}
    body, x, lo, hi = (part.xreplace(signed) for part in (expand_power_base(e.function), x, lo, hi))
    changes = _by_powers(expand_power_base(body), x, hi) if lo == 0 else _by_scales(body, x, lo, hi)
    for moved, limits, argument in changes:
        factor, rest = _collected(moved).as_independent(_W, as_Add=False)
        if symbols_in(rest) == {_W}:
            integral = Integral(rest, (_W, *limits))
            return Reduction(factor.xreplace(back), integral, argument.xreplace(back))
    return None


def _collected(e: Expr) -> Expr:
    """With like terms merged and common factors taken out, from the innermost sums outward."""

    def merged(*terms: Expr) -> Expr:
        return factor_terms(Add(*(expand_mul(term, deep=False) for term in terms)))

    plain = factor_terms(e)
    if symbols_in(plain.as_independent(_W, as_Add=False)[1]) == {_W}:
        return plain
    return factor_terms(plain.replace(Add, merged))


def _by_powers(body: Expr, x: Symbol, hi: Expr) -> Iterator[_Change]:
    terms = {t for f in body.atoms(Add, exp) for t in Add.make_args(f if f.is_Add else f.exp)}
    for term in sorted(terms if hi is not oo and hi.is_positive else (), key=default_sort_key):
        c, k = term.as_coeff_exponent(x)
        c = c.as_coeff_Mul()[1]
        if x not in symbols_in(c) and c.is_positive and k.is_positive:
            moved = (body * x / k).xreplace({x: exp(_W / k) * c ** (-1 / k)})
            moved = powsimp(expand_log(expand_power_base(moved)))
            moved = moved.replace(exp, lambda power: exp(power.expand()).expand(power_exp=True))
            yield moved, (-oo, _END), expand_log(log(c)) + k * log(hi)


def _by_scales(body: Expr, x: Symbol, lo: Expr, hi: Expr) -> Iterator[_Change]:
    for s in sorted(symbols_in(body) - {x}, key=default_sort_key):
        if s.is_positive and (lo is -oo) != (hi is oo):
            moved = s * body.xreplace({x: s * _W})
            yield (moved, (-oo, _END), hi / s) if lo is -oo else (moved, (_END, oo), lo / s)
