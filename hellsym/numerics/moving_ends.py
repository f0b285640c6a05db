"""An integral from 0 in which a symbol only sets the scale, with that symbol moved into its end.

If x = w·exp(rη) turns g(x, η)·dx into exp(qη)·g(w, 0)·dw, then the integral of g up to c is exp(qη)
times that of g(w, 0) up to c·exp(−rη). The scores of a regression are seldom written so that
algebra would show this. But g is analytic, so it is enough that the two sides agree at some random
points.
"""

from fractions import Fraction

import numpy as np
from sympy import Expr, Function, Mul, Rational, S, Symbol, default_sort_key, exp, oo

from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.functions import is_analytic
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.unevaluated import Integral, Sum

_POINTS, _AGREED = 12, 1e-9
_MOST_DENOMINATOR = 64


def with_a_moving_end(e: Integral, along: Symbol) -> Expr:
    """The same value, with ``along`` out of the integrand if that can be done.

    >>> from sympy.abc import a, k, x
    >>> with_a_moving_end(Integral((x * exp(a))**k * exp(-x * exp(a)), (x, 0, 3)), a)
    exp(-a)*Integral(x**k*exp(-x), (x, 0, 3*exp(a)))
    """
    (x, lo, hi), *others = e.limits
    is_smooth = all(is_analytic(f) for f in e.function.atoms(Function) if x in symbols_in(f))
    if others or not is_smooth or e.function.has(Integral, Sum) or (lo == 0) == (hi is oo):
        return e
    for rate in _rates(e.function, x, along):
        if (power := _power(e.function, x, along, rate)) is None:
            continue
        at_zero = {along: S.Zero}
        density, *mass = e.weight or (None,)
        of_density = None if density is None else _power(density, x, along, rate)
        weight = {}
        if of_density is not None:
            weight["density"] = substitute(density, at_zero)
            weight["mass"] = mass[0] * exp(-of_density * along) if mass else None
        ends = (end if end is oo else end * exp(-rate * along) for end in (lo, hi))
        return exp(power * along) * Integral(substitute(e.function, at_zero), (x, *ends), **weight)
    return e


def _rates(g: Expr, x: Symbol, along: Symbol) -> list[Expr]:
    """Each r for which some product xᵃ·exp(bη) in the formula depends on w alone."""
    rates = set()
    for product in g.atoms(Mul):
        b = sum(derivative(f.exp, along) for f in product.args if isinstance(f, exp))
        a = product.as_powers_dict().get(x)
        if a and b and (rate := -b / a).is_Rational:
            rates.add(rate)
    return sorted(rates)


def _power(g: Expr, x: Symbol, along: Symbol, rate: Expr) -> Expr | None:
    """The q for one r, if there is one."""
    others = sorted(symbols_in(g) - {x, along}, key=default_sort_key)
    w, eta, *values = np.random.default_rng(0).uniform(0.5, 1.5, (2 + len(others), _POINTS))
    at, stretch = on_arrays(g, [x, along, *others]), np.exp(float(rate) * eta)
    with np.errstate(all="ignore"):
        powers = np.log(stretch * at(w * stretch, eta, *values) / at(w, 0, *values)) / eta
    if not np.isfinite(powers).all():
        return None
    power = Fraction(powers[0]).limit_denominator(_MOST_DENOMINATOR)
    return Rational(power) if np.abs(powers - float(power)).max() < _AGREED else None
