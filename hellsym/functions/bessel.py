"""The Bessel functions.

The modified ones leave the range of floats, so they are known by their logarithms. Where order or
argument is large, those come from Debye's uniform expansion (DLMF 10.41). Elsewhere SciPy has the
functions, and for the samplers a finite sum gives them, with a gradient in the order too.
"""

import math
from functools import reduce
from typing import Any

import sympy as sp
from sympy import Expr, S, exp, log, oo, pi, sqrt

from hellsym.functions import expansions, power_series
from hellsym.functions.gammas import gamma_sign, log_gamma
from hellsym.functions.logarithms import NEGLIGIBLE, log1p, logaddexp, xlogy
from hellsym.functions.record import (
    POSITIVE,
    Recorded,
    Smooth,
    below,
    choose,
    only_where,
    record,
    scipy_special,
)
from hellsym.functions.switches import larger, magnitude

_DEBYE_RADIUS = 60  # of √(v² + z²), beyond which six terms give 12 digits
_TINY = sp.Rational(1, 10**4)  # above it, neither function overflows within that radius


class log_besseli(Recorded):
    """log |Iᵥ(z)|."""


class log_besselk(Recorded):
    """log Kᵥ(z)."""


class scaled_besseli(Recorded):
    """e⁻ᶻIᵥ(z), for v and z > 0 that are not large."""


class scaled_besselk(Recorded):
    """eᶻKᵥ(z), for v and z that are not large."""


def _by_horner(coefficients: list[Expr], t: Expr) -> Expr:
    """c₀ + t·(c₁ + t·(…)), which takes no powers."""
    return reduce(lambda rest, c: c + t * rest, reversed(coefficients))


def _debye(v: Expr, z: Expr, side: int) -> Expr:
    """log Iᵥ(z) for the side 1, and log Kᵥ(z) for −1."""
    p = sp.Dummy()
    radius = larger(v, z) * sqrt(1 + (v * z / larger(v, z) ** 2) ** 2)
    u, coefficients = sp.Poly(1, p, domain="QQ"), [S.Zero]
    for k in range(1, 7):
        u = u.diff() * (p**2 - p**4) * S.Half + (u * (1 - 5 * p**2)).integrate() * (S.One / 8)
        coefficients.append(_by_horner(u.all_coeffs()[::-1][k::2], (v / radius) ** 2))
    series = _by_horner(coefficients, side / radius)
    exponent = radius - v * log((v + radius) / z)
    return side * (exponent - log(pi) / 2) - log(2 * radius) / 2 + log1p(series)


def _is_large(v: Expr, z: Expr) -> Expr:
    return below(_DEBYE_RADIUS**2, v**2 + z**2)


def _is_whole(v: Expr) -> Expr:
    return sp.Eq(v, sp.floor(v, evaluate=v.is_Number), evaluate=v.is_Number)


def _is_positive(v: Expr, z: Expr) -> Expr:
    """Where Iᵥ(z) surely is, for z > 0. I₋ᵥ is Iᵥ plus a multiple of Kᵥ, which fades as z grows."""
    return below(-1, v) | _is_whole(v) | below(2 * magnitude(v) + 40, z)


def _log_besseli(order: Expr, argument: Expr) -> Expr:
    z, v = magnitude(argument), magnitude(order)
    first_terms = xlogy(order, z / 2) - log_gamma(order + 1) + log1p(z**2 / (4 * (order + 1)))
    return choose(
        (_debye(v, z, 1), _is_large(v, z) & _is_positive(order, z)),
        (first_terms, below(z, _TINY) & below(-1, order)),
        (z + log(scaled_besseli(v, z)), _is_whole(order)),
        otherwise=z + log(magnitude(scaled_besseli(order, z))),
    )


def _stable_log_besseli(ln: Any, order: Expr, z: Expr) -> Expr:
    """An exponential argument may underflow; the first term of the series needs only its log."""
    if not z.has(exp):
        return log_besseli(order, z)
    v = choose((magnitude(order), _is_whole(order)), otherwise=order)
    first_term = v * (ln(z) - log(2)) - log_gamma(v + 1)
    return choose((first_term, below(ln(z), NEGLIGIBLE)), otherwise=log_besseli(order, z))


def _log_besselk(order: Expr, z: Expr) -> Expr:
    v = magnitude(order)
    first_terms = log_gamma(v) - log(2) - v * log(z / 2) + log1p(-(z**2) / (4 * (v - 1)))
    return choose(
        (_debye(v, z, -1), _is_large(v, z)),
        (first_terms, below(z, _TINY) & below(2, v)),
        otherwise=log(scaled_besselk(v, z)) - z,
    )


def _power_series(v: Expr, z: Expr) -> Expr:
    k = sp.Dummy("k")
    term = exp((2 * k + v) * log(z / 2) - z - log_gamma(k + 1), evaluate=False)
    return only_where(~_is_large(v, z), 1) * sp.Sum(term / sp.gamma(k + v + 1), (k, 0, 70))


def _trapezoid(v: Expr, z: Expr) -> Expr:
    """∫ exp(z − z·cosh t)·cosh(vt) dt from 0 to where the integrand is negligible."""
    k, count = sp.Dummy("k"), 120
    step = sp.acosh(1 + (50 + 4 * v) / z) / count
    t = (k - S.Half) * step
    term = exp(logaddexp(v * t, -v * t) - 2 * z * sp.sinh(t / 2) ** 2)
    return step * sp.Sum(term, (k, 1, count)) / 2


def _series_in_floats(order: float, z: float) -> float:
    """The power series, where its terms are positive."""
    if order <= -1 or not 0 < z < 500:
        raise ValueError
    total = term = math.pow(z / 2, order) / math.gamma(order + 1)
    k = 0
    while term > total * 1e-17:
        k += 1
        term *= z * z / (4 * k * (k + order))
        total += term
    return total or math.inf


def _scaled_on_arrays(np: Any, order: Any, z: Any) -> Any:
    """SciPy is ten times quicker for the two orders that have functions of their own."""
    special = scipy_special()
    own = None if np.ndim(order) else {0.0: special.i0e, 1.0: special.i1e}.get(float(order))
    return own(z) if own else special.ive(order, z)


def _sign_of_besseli(v: Expr, z: Expr) -> Expr:
    plain = sp.sign(sp.besseli(v, z, evaluate=False), evaluate=False)
    nonnegative = sp.Ge(z, 0, evaluate=bool(z.is_Number))
    return choose(
        (1, nonnegative & (below(-1, v) | _is_whole(v))),
        (gamma_sign(v + 1), nonnegative & below(z, exp(NEGLIGIBLE))),
        otherwise=plain,
    )


def _besseli(v: Expr, z: Expr) -> Expr:
    sign = choose(
        (only_where(_is_whole(v), sp.cos(pi * v)), below(z, 0)),
        (1, _is_positive(v, z)),
        otherwise=sp.sign(scaled_besseli(v, z), evaluate=False),
    )
    return sign * exp(log_besseli(v, z))


_SCIPY_ERROR = 1e-13
_COMMON: dict[str, Any] = {
    "arities": range(2, 3),
    "largest": (100, 2000),
    "numpy_error": _SCIPY_ERROR,
}

record(
    sp.besseli,
    smooth=Smooth(
        POSITIVE,
        POSITIVE,
        near={
            S.Zero: expansions.bessel_i_at_zero,
            oo: lambda n, v, z: exp(z) / sqrt(2 * pi * z) * expansions.hankel(n, v, -1 / z),
        },
        orders=lambda v: [v + 1],
        large_order=expansions.bessel_i_at_large_order,
    ),
    floats=_series_in_floats,
    numpy="special.iv",
    formula=_besseli,
    log=_stable_log_besseli,
    sign=_sign_of_besseli,
    **_COMMON,
)
record(
    sp.besselk,
    power_series.besselk,
    smooth=Smooth(
        POSITIVE,
        POSITIVE,
        near={
            S.Zero: expansions.bessel_k_at_zero,
            oo: lambda n, v, z: exp(-z) * sqrt(pi / (2 * z)) * expansions.hankel(n, v, 1 / z),
        },
        large_order=expansions.bessel_k_at_large_order,
    ),
    numpy="special.kv",
    formula=lambda v, z: exp(log_besselk(v, z)),
    log=lambda ln, v, z: log_besselk(v, z),
    positive=True,
    **_COMMON,
)
record(
    sp.besselj,
    normaliser=True,
    sensitive=True,
    numpy="special.jv",
    stan="bessel_first_kind",
    pytensor="jv",
    literal=(0,),
    **_COMMON,
)
record(
    sp.bessely,
    sensitive=True,
    numpy="special.yv",
    stan="bessel_second_kind",
    literal=(0,),
    **_COMMON,
)
record(
    log_besseli,
    lambda ctx, v, z: ctx.log(abs(ctx.besseli(abs(v) if ctx.isint(v) else v, z))),
    definition=lambda v, z: log(sp.besseli(v, z) ** 2) / 2,
    formula=_log_besseli,
)
record(
    log_besselk,
    lambda ctx, v, z: ctx.log(power_series.besselk(ctx, v, z)),
    definition=lambda v, z: log(sp.besselk(v, z)),
    formula=_log_besselk,
)
record(
    scaled_besseli,
    lambda ctx, v, z: ctx.exp(-z) * ctx.besseli(v, z),
    numpy=_scaled_on_arrays,
    formula=_power_series,
    numpy_error=_SCIPY_ERROR,
)
record(
    scaled_besselk,
    lambda ctx, v, z: ctx.exp(z) * power_series.besselk(ctx, v, z),
    numpy="special.kve",
    formula=_trapezoid,
    numpy_error=_SCIPY_ERROR,
)
