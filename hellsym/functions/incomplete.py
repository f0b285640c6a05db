"""The incomplete gamma functions, and the exponential and trigonometric integrals.

In a tail, where it may underflow, a probability comes from a continued fraction (DLMF 8.9.1 and
8.9.2). Near the centre NumPy has it from SciPy, and the samplers from quadrature: their own
functions have wrong or very slow gradients in the shape. Both are cut off at a fixed length, so
they are plain formulas, which a sampler can differentiate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr, S, exp, gamma, log, oo, sqrt

from hellsym.functions import expansions
from hellsym.functions.gammas import gamma_of, log_gamma
from hellsym.functions.logarithms import (
    NEGLIGIBLE,
    expm1,
    expm1_ratio,
    log1mexp,
    log1p,
    log_abs,
    logaddexp,
)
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

_LARGE_SHAPE, _LARGEST_SUMMED = 10**5, 10**10
_SLOW_SHAPES = (0.05, 1.25)
"""At a smaller shape, the recurrence would cost Q its digits."""
_VERY_NEGATIVE = -20
_MOST_LOST_BITS = 2000


class gamma_p(Recorded):
    """γ(a, z)/Γ(a), the distribution function of the gamma law."""


class gamma_q(Recorded):
    """Γ(a, z)/Γ(a), its complement."""


class central_gamma_p(Recorded):
    """``gamma_p`` away from the tails."""


class central_gamma_q(Recorded):
    """``gamma_q`` away from the tails."""


class log_gamma_p(Recorded):
    """log(γ(a, z)/Γ(a))."""


class log_gamma_q(Recorded):
    """log(Γ(a, z)/Γ(a))."""


class log_upper_gamma(Recorded):
    """log Γ(a, z), for a of either sign."""


class upper_gamma_fraction(Recorded):
    """zᵃe⁻ᶻ/Γ(a, z), in the upper tail."""


def continued_fraction(*levels: tuple[Expr, Expr], last: Expr) -> Expr:
    """b₀ + a₁/(b₁ + a₂/(… + aₙ/last)), from the pairs (bₖ, aₖ₊₁)."""
    for b, a in reversed(levels):
        last = sp.Add(b, sp.Mul(a, sp.Pow(last, -1, evaluate=False)))
    return last


def _in_upper_tail(a: Expr, z: Expr) -> Expr:
    """Three standard deviations out, 18 levels of the fraction give 13 digits."""
    return below(a + 3 * sqrt(larger(a, 1)) + 2, z)


def _below_median(a: Expr, z: Expr) -> Expr:
    """Roughly: the median is near a, or near 2^(−1/a) for a small shape."""
    return below(z, a * 2 ** (-1 / a))


def decaying_integral(integrand: Callable[[Expr], Expr], length: Expr) -> Expr:
    """∫₀^∞ of a function that decays over about ``length``, by a double-exponential rule."""
    k, step = sp.Dummy("k"), sp.Rational(1, 8)
    u = length * exp(k * step - exp(-k * step))
    return step * sp.Sum(integrand(u) * u * (1 + exp(-k * step)), (k, -29, 44))


def _central_gamma(a: Expr, z: Expr) -> Expr:
    """One step of the recurrence in a, and the rest as an integral over t = z·e⁻ᵘ."""
    length = 1 / (larger(a - z, 0) + sqrt(a + 1))
    rest = decaying_integral(lambda u: exp(-(a + 1) * u - z * expm1(-u)), length)
    front = exp(a * log(z) - z - log_gamma(a + 1))
    return only_where(below(0, a), 1) * front * (1 + z * rest)


def _upper_fraction(a: Expr, z: Expr) -> Expr:
    levels = ((z - a + 2 * k - 1, k * (a - k)) for k in range(1, 19))
    return continued_fraction(*levels, last=z - a + 37)


def _log_upper_tail(a: Expr, z: Expr) -> Expr:
    return choose((a * log(z) - z - log(upper_gamma_fraction(a, z)), below(z, oo)), otherwise=-oo)


def _log_gamma_q(a: Expr, z: Expr) -> Expr:
    return choose(
        (_log_upper_tail(a, z) - log_gamma(a), _in_upper_tail(a, z) & below(0, a)),
        (log1p(-central_gamma_p(a, z)), _below_median(a, z)),
        otherwise=log(central_gamma_q(a, z)),
    )


def _log_gamma_p(a: Expr, z: Expr) -> Expr:
    levels = [(a + k, z * (k + 1) / 2 if k % 2 else -z * (a + k // 2)) for k in range(14)]
    far = a * log(z) - z - log_gamma(a) - log(continued_fraction(*levels, last=a + 14))
    return choose(
        (far, below(z, larger(a - 20 * sqrt(a), a / 10))),
        (log(central_gamma_p(a, z)), _below_median(a, z)),
        otherwise=log1mexp(log_gamma_q(a, z)),
    )


def _may_underflow(z: Expr) -> bool:
    return bool(z.has(exp)) or not all(power.exp.is_Number for power in z.atoms(sp.Pow))


def _log_first_term(ln: Callable[[Expr], Expr], a: Expr, z: Expr) -> Expr:
    """Of the series of P. It needs only the log of an argument that underflows."""
    return a * ln(z) - log_gamma(a + 1)


def _stable_log_gamma_p(ln: Callable[[Expr], Expr], a: Expr, z: Expr) -> Expr:
    if not _may_underflow(z):
        return log_gamma_p(a, z)
    first_term = _log_first_term(ln, a, z)
    return choose((first_term, below(ln(z), NEGLIGIBLE)), otherwise=log_gamma_p(a, z))


def _stable_log_gamma_q(ln: Callable[[Expr], Expr], a: Expr, z: Expr) -> Expr:
    """With a tiny shape, much of the mass lies below an argument that underflows."""
    if not _may_underflow(z):
        return log_gamma_q(a, z)
    rest = log1mexp(_log_first_term(ln, a, z))
    return choose((rest, below(ln(z), NEGLIGIBLE)), otherwise=log_gamma_q(a, z))


def _log_upper_gamma(a: Expr, z: Expr) -> Expr:
    """Below a = ½, ∫ t^(a−1)·e⁻ᵗ dt by quadrature from t = 1 on, and up to there term by term."""
    k, start, depth = sp.Dummy("k"), larger(z, 1), -log(z)
    rest = decaying_integral(lambda u: exp((a - 1) * log1p(u) - start * u), 1 / (start + 1 - a))
    beyond = a * log(start) - start + log(rest)
    # In units of zᵃ, if that is large.
    power = depth * (larger(-a - k, 0) - larger(-a, 0)) - log_gamma(k + 1)
    terms = sp.cos(sp.pi * k) * exp(power, evaluate=False) * expm1_ratio(-magnitude(a + k) * depth)
    within = depth * larger(-a, 0) + log(depth * sp.Sum(terms, (k, 0, 19)))
    return choose(
        (log_gamma(a) + log_gamma_q(a, z), below(S.Half, a)),
        (_log_upper_tail(a, z), _in_upper_tail(larger(a, 0), z)),
        (logaddexp(within, beyond), below(z, 1)),
        otherwise=beyond,
    )


def _p(ctx: Any, a: Any, z: Any) -> Any:
    if z >= a + 1:
        return 1 - _q(ctx, a, z)
    if a < _LARGE_SHAPE or z <= 0:
        return ctx.gammainc(a, 0, z, regularized=True)
    return _large_p(ctx, a, z)


def _q(ctx: Any, a: Any, z: Any) -> Any:
    if a < _LARGE_SHAPE or z <= 0 or (z > a and (z - a) ** 2 > _MOST_LOST_BITS * a):
        return ctx.gammainc(a, z, regularized=True)
    with ctx.extraprec(int(max(z - a, 0) ** 2 / a) + 20):  # the bits that 1 − P loses
        return 1 - _large_p(ctx, a, z)


def _upper(ctx: Any, a: Any, z: Any) -> Any:
    """Γ(a, z). At a very negative a, mpmath's series stops in a dip of its terms, and is wrong."""
    if a >= _LARGE_SHAPE:
        return ctx.gamma(a) * _q(ctx, a, z)
    if not (a < _VERY_NEGATIVE and 1 < z < ctx.inf):
        return ctx.gammainc(a, z)
    a, z, depth, before, fraction = ctx.convert(a), ctx.convert(z), 16, 0, 1
    accuracy = ctx.ldexp(1, -ctx.prec)
    with ctx.extraprec(20):
        while abs(fraction - before) > accuracy * fraction:
            before, fraction, depth = fraction, z - a + 2 * depth + 1, 2 * depth
            for k in range(depth, 0, -1):
                fraction = z - a + 2 * k - 1 + k * (a - k) / fraction
    with ctx.extraprec(ctx.mag(a * ctx.log(z) - z)):
        return ctx.exp(a * ctx.log(z) - z) / fraction


def _expint(ctx: Any, order: Any, z: Any) -> Any:
    if 1 - order < _VERY_NEGATIVE and 1 < z < ctx.inf:
        return ctx.power(z, order - 1) * _upper(ctx, 1 - order, z)
    return ctx.expint(order, z)


def _large_p(ctx: Any, a: Any, z: Any) -> Any:
    """The series of DLMF 8.5.1 needs some 10√a terms, and mpmath's own gives up long before."""
    a, z = ctx.convert(a), ctx.convert(z)
    if a < _LARGEST_SUMMED:
        with ctx.extraprec(ctx.mag(a) + 10):
            series = ctx.hypsum(1, 1, "ZR", [1, a + 1], z, maxterms=10**7)
            return ctx.exp(a * ctx.log(z) - z - ctx.loggamma(a + 1)) * series
    if z == a or ctx.ldexp(abs(z - a) + ctx.sqrt(a), ctx.prec) > a**3:
        raise ctx.NoConvergence
    with ctx.extraprec(4 * max(ctx.mag(a), ctx.prec)):
        return _temme(ctx, ctx.ncdf, a, z)


def _temme(library: Any, normal_cdf: Any, a: Any, z: Any) -> Any:
    """P by two terms of Temme's expansion (DLMF 8.12), to a share (|z − a| + √a)/a³ of itself."""
    mu = (z - a) / a
    eta = library.sign(mu) * library.sqrt(2 * (mu - library.log1p(mu)))
    series = 1 / mu - 1 / eta + (1 / eta**3 - 1 / mu**3 - 1 / mu**2 - 1 / (12 * mu)) / a
    density = library.exp(-a * eta**2 / 2) / library.sqrt(2 * library.pi * a)
    return normal_cdf(eta * library.sqrt(a)) - density * series


def _in_scipy(np: Any, a: Any, z: Any, upper: bool = False) -> Any:
    """P, or Q if ``upper``. At a large shape SciPy cuts its series short in the lower tail, and is
    out by a third at a = 10⁸.
    """
    special = scipy_special()
    # In this corner SciPy takes a hundred times as long as it does one step of the recurrence on.
    slow = (_SLOW_SHAPES[0] < a) & (a < _SLOW_SHAPES[1]) & (int(not upper) < z) & (z <= 1.1)
    value = (special.gammaincc if upper else special.gammainc)(a + slow, z)
    if np.any(slow):
        term = np.where(slow, z**a * np.exp(-z) * special.rgamma(a + 1), 0)
        value = value - term if upper else value + term
    if not np.any(far := (a > _LARGE_SHAPE) & (z < a - 4 * np.sqrt(a)) & (z > 0)):
        return value
    p = _temme(np, special.ndtr, a, z)
    return np.where(far, 1 - p if upper else p, value)


def log_of_probability(ctx: Any, probability: Any, complement: Any) -> Any:
    return ctx.log(probability) if probability < 0.5 else ctx.log1p(-complement())


def _exponential_integral(z: Expr) -> Expr:
    k = sp.Dummy("k")
    series = S.EulerGamma + log(z) + sp.Sum(z**k / (k * gamma(k + 1)), (k, 1, 125))
    far = exp(z) / z * sp.Sum(gamma(k + 1) / z**k, (k, 0, 35))
    return choose(
        (-exp(log_upper_gamma(0, -z)), below(z, 0)), (far, below(40, z)), otherwise=series
    )


_TEXT: dict[str, Any] = {"arities": range(2, 3), "largest": (100, 2000)}
SCIPY_ERROR = 1e-12

record(
    sp.lowergamma,
    lambda ctx, a, z: ctx.gammainc(a, 0, z) if a < _LARGE_SHAPE else ctx.gamma(a) * _p(ctx, a, z),
    smooth=Smooth(
        POSITIVE,
        POSITIVE,
        near={
            S.Zero: expansions.lower_gamma_at_zero,
            oo: lambda n, a, z: gamma(a) - expansions.upper_gamma_at_infinity(n, a, z),
        },
        orders=lambda a: [a],
        large_order=expansions.lower_gamma_at_large_order,
    ),
    margins=lambda a, z: [a],
    formula=lambda a, z: exp(log_gamma(a) + log_gamma_p(a, z)),
    stable=lambda a, z: gamma_of(a) * gamma_p(a, z),
    **_TEXT,
)
record(
    sp.uppergamma,
    _upper,
    smooth=Smooth(
        POSITIVE,
        POSITIVE,
        near={S.Zero: expansions.upper_gamma_at_zero, oo: expansions.upper_gamma_at_infinity},
        large_order=lambda n, a, z: gamma(a) - expansions.lower_gamma_at_large_order(n, a, z),
    ),
    formula=lambda a, z: exp(log_upper_gamma(a, z)),
    log=lambda ln, a, z: log_upper_gamma(a, z),
    positive=True,
    tails=lambda a, z: gamma_of(a) * gamma_q(a, z),
    **_TEXT,
)
record(
    sp.expint,
    _expint,
    smooth=Smooth(
        POSITIVE,
        POSITIVE,
        near={
            S.Zero: lambda n, a, z: z ** (a - 1) * expansions.upper_gamma_at_zero(n, 1 - a, z),
            oo: lambda n, a, z: z ** (a - 1) * expansions.upper_gamma_at_infinity(n, 1 - a, z),
        },
    ),
    formula=lambda a, z: exp((a - 1) * log(z) + log_upper_gamma(1 - a, z)),
    log=lambda ln, a, z: (a - 1) * ln(z) + log_upper_gamma(1 - a, z),
    positive=True,
    **_TEXT,
)
record(
    sp.Ei,
    "ei",
    normaliser=True,
    largest=(2000,),
    numpy="special.expi",
    numpy_error=SCIPY_ERROR,
    formula=_exponential_integral,
    # The library is far quicker, as long as its value does not underflow.
    log=lambda ln, z: choose(
        (log_upper_gamma(0, larger(-z, 500)), below(z, -500)), otherwise=log_abs(sp.Ei(z))
    ),
    sign=lambda z: choose((-1, below(z, 0)), otherwise=sp.sign(sp.Ei(z), evaluate=False)),
)
_LIBRARY_P: dict[str, Any] = {"numpy": _in_scipy, "numpy_error": SCIPY_ERROR}
_LIBRARY_Q = _LIBRARY_P | {"numpy": partial(_in_scipy, upper=True)}
record(central_gamma_p, _p, formula=_central_gamma, **_LIBRARY_P)
record(central_gamma_q, _q, formula=lambda a, z: 1 - central_gamma_p(a, z), **_LIBRARY_Q)
record(
    gamma_p,
    _p,
    definition=lambda a, z: sp.lowergamma(a, z) / gamma(a),
    formula=lambda a, z: exp(log_gamma_p(a, z)),
    log=_stable_log_gamma_p,
    positive=True,
    complement=gamma_q,
    **_LIBRARY_P,
)
record(
    gamma_q,
    _q,
    definition=lambda a, z: sp.uppergamma(a, z) / gamma(a),
    formula=lambda a, z: exp(log_gamma_q(a, z)),
    log=_stable_log_gamma_q,
    positive=True,
    complement=gamma_p,
    **_LIBRARY_Q,
)
record(
    log_gamma_p,
    lambda ctx, a, z: log_of_probability(ctx, _p(ctx, a, z), lambda: _q(ctx, a, z)),
    definition=lambda a, z: log(sp.lowergamma(a, z) / gamma(a)),
    formula=_log_gamma_p,
)
record(
    log_gamma_q,
    lambda ctx, a, z: log_of_probability(ctx, _q(ctx, a, z), lambda: _p(ctx, a, z)),
    definition=lambda a, z: log(sp.uppergamma(a, z) / gamma(a)),
    formula=_log_gamma_q,
)
record(
    log_upper_gamma,
    lambda ctx, a, z: ctx.log(_upper(ctx, a, z)),
    definition=lambda a, z: log(sp.uppergamma(a, z)),
    formula=_log_upper_gamma,
)
record(
    upper_gamma_fraction,
    lambda ctx, a, z: z**a * ctx.exp(-z) / _upper(ctx, a, z),
    formula=_upper_fraction,
)
record(
    sp.Si,
    "si",
    normaliser=True,
    names="",
    letters="Si",
    largest=(2000,),
    numpy=lambda np, z: scipy_special().sici(z)[0],
)
record(sp.Ci, "ci", names="", letters="Ci", largest=(2000,), has_zeros=True)
