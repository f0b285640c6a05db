"""The incomplete gamma and beta functions, and the exponential integrals.

In a tail, where it may underflow, a probability comes from a continued fraction (DLMF 8.9.1, 8.9.2
and 8.17.22). Near the centre NumPy has it from SciPy, and the samplers from quadrature: their own
functions have wrong or very slow gradients in the shape. Both are cut off at a fixed length, so
they are plain formulas, which a sampler can differentiate.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy import Expr, S, exp, gamma, log, oo, sqrt

from hellsym.functions import expansions
from hellsym.functions.gammas import gamma_of, log_gamma, log_rising
from hellsym.functions.logarithms import expm1, log1mexp, log1p, log_abs, logaddexp
from hellsym.functions.record import Recorded, Smooth, below, choose, record
from hellsym.functions.switches import larger


class gamma_p(Recorded):
    """γ(a, z)/Γ(a), the distribution function of the gamma law."""


class gamma_q(Recorded):
    """Γ(a, z)/Γ(a), its complement."""


class beta_i(Recorded):
    """I_z(a, b), the distribution function of the beta law, given z and 1 − z."""


class central_gamma_p(Recorded):
    """``gamma_p`` away from the tails."""


class central_gamma_q(Recorded):
    """``gamma_q`` away from the tails."""


class central_beta_i(Recorded):
    """I_z(a, b) for z below the mean, away from the tail."""


class log_gamma_p(Recorded):
    """log(γ(a, z)/Γ(a))."""


class log_gamma_q(Recorded):
    """log(Γ(a, z)/Γ(a))."""


class log_beta_i(Recorded):
    """log I_z(a, b), given z and 1 − z."""


class log_lower_beta_i(Recorded):
    """``log_beta_i`` for z below the mean."""


class log_beta_front(Recorded):
    """log(zᵃ(1 − z)ᵇ/(a·B(a, b))), given z and 1 − z."""


class log_upper_gamma(Recorded):
    """log Γ(a, z), for a of either sign."""


class upper_gamma_fraction(Recorded):
    """zᵃe⁻ᶻ/Γ(a, z), in the upper tail."""


def _fraction(*levels: tuple[Expr, Expr], last: Expr) -> Expr:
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


def _decaying_integral(integrand: Callable[[Expr], Expr], length: Expr) -> Expr:
    """∫₀^∞ of a function that decays over about ``length``, by a double-exponential rule."""
    k, step = sp.Dummy("k"), sp.Rational(1, 8)
    u = length * exp(k * step - exp(-k * step))
    return step * sp.Sum(integrand(u) * u * (1 + exp(-k * step)), (k, -29, 44))


def _central_gamma(a: Expr, z: Expr) -> Expr:
    """One step of the recurrence in a, and the rest as an integral over t = z·e⁻ᵘ."""
    length = 1 / (larger(a - z, 0) + sqrt(a + 1))
    rest = _decaying_integral(lambda u: exp(-(a + 1) * u - z * expm1(-u)), length)
    return exp(a * log(z) - z - log_gamma(a + 1)) * (1 + z * rest)


def _central_beta(a: Expr, b: Expr, z: Expr) -> Expr:
    """Likewise, for z below the mean."""
    odds = z / (1 - z)
    length = 1 / (larger(a - b * odds, 0) + sqrt(1 + (b + 1) * odds * (1 + odds)))
    rest = _decaying_integral(
        lambda u: exp((b - 1) * log1p(-odds * expm1(-u)) - (a + 1) * u), length
    )
    return exp(log_beta_front(a, b, z, 1 - z)) * (1 + (a + b) * odds * rest)


def _upper_fraction(a: Expr, z: Expr) -> Expr:
    levels = ((z - a + 2 * k - 1, k * (a - k)) for k in range(1, 19))
    return _fraction(*levels, last=z - a + 37)


def _log_upper_tail(a: Expr, z: Expr) -> Expr:
    return choose((a * log(z) - z - log(upper_gamma_fraction(a, z)), below(z, oo)), otherwise=-oo)


def _log_gamma_q(a: Expr, z: Expr) -> Expr:
    return choose(
        (_log_upper_tail(a, z) - log_gamma(a), _in_upper_tail(a, z)),
        (log1p(-central_gamma_p(a, z)), _below_median(a, z)),
        otherwise=log(central_gamma_q(a, z)),
    )


def _log_gamma_p(a: Expr, z: Expr) -> Expr:
    levels = [(a + k, z * (k + 1) / 2 if k % 2 else -z * (a + k // 2)) for k in range(14)]
    far = a * log(z) - z - log_gamma(a) - log(_fraction(*levels, last=a + 14))
    return choose(
        (far, below(z, larger(a - 20 * sqrt(a), a / 10))),
        (log(central_gamma_p(a, z)), _below_median(a, z)),
        otherwise=log1mexp(log_gamma_q(a, z)),
    )


def _log_upper_gamma(a: Expr, z: Expr) -> Expr:
    """Below a = ½, by the trapezoid rule on zᵃe⁻ᶻ ∫ exp(au − z(eᵘ − 1)) du with u = log(1 + eʷ)."""
    k = sp.Dummy("k")
    step = (40 + log(40 / z) + log(1 + z - a)) / 300
    w = log(40 / z) - k * step
    integral = step * sp.Sum(exp((a - 1) * logaddexp(0, w) + w - z * exp(w)), (k, 0, 300))
    return choose(
        (log_gamma(a) + log_gamma_q(a, z), below(S.Half, a)),
        (_log_upper_tail(a, z), _in_upper_tail(larger(a, 0), z)),
        otherwise=a * log(z) - z + log(integral),
    )


def _log_beta_front(a: Expr, b: Expr, z: Expr, rest: Expr) -> Expr:
    log_rest = choose((log1p(-z), below(z, S.Half)), otherwise=log(rest))
    log_beta = choose(
        (log_gamma(a) - log_rising(b, a), below(a, b)), otherwise=log_gamma(b) - log_rising(a, b)
    )
    return a * log(z) + b * log_rest - log_beta - log(a)


def _log_lower_beta(a: Expr, b: Expr, z: Expr, rest: Expr) -> Expr:
    def numerator(k: int) -> Expr:
        m = k // 2
        top = -(a + m) * (a + b + m) if k % 2 else m * (b - m)
        return z * top / ((a + k - 1) * (a + k))

    fraction = _fraction(*((S.One, numerator(k)) for k in range(1, 19)), last=S.One)
    log_front = log_beta_front(a, b, z, rest)
    # The factor in front is below e⁻⁶⁰ only ten standard deviations out, or where z is tiny.
    return choose(
        (log_front - log(fraction), below(log_front, -60)), otherwise=log(central_beta_i(a, b, z))
    )


def _log_beta_i(a: Expr, b: Expr, z: Expr, rest: Expr) -> Expr:
    return choose(
        (log_lower_beta_i(a, b, z, rest), below(z * (b + 1), rest * (a + 1))),
        otherwise=log1mexp(log_lower_beta_i(b, a, rest, z)),
    )


def _beta_between(a: Expr, b: Expr, lo: Expr, hi: Expr) -> Expr:
    if hi == 1:
        return beta_i(b, a, 1 - lo, lo) if lo != 0 else S.One
    return beta_i(a, b, hi, 1 - hi) - (beta_i(a, b, lo, 1 - lo) if lo != 0 else 0)


def _incomplete_beta(a: Expr, b: Expr, lo: Expr, hi: Expr) -> Expr:
    return gamma_of(a) * gamma_of(b) / gamma_of(a + b) * _beta_between(a, b, lo, hi)


def _p(ctx: Any, a: Any, z: Any) -> Any:
    return ctx.gammainc(a, 0, z, regularized=True) if z < a + 1 else 1 - _q(ctx, a, z)


def _q(ctx: Any, a: Any, z: Any) -> Any:
    return ctx.gammainc(a, z, regularized=True)


def _i(ctx: Any, a: Any, b: Any, z: Any, rest: Any = None) -> Any:
    if rest is not None and z * (b + 1) > rest * (a + 1):
        return 1 - _i(ctx, b, a, rest)
    return ctx.betainc(a, b, 0, z, regularized=True)


def _log_of(ctx: Any, probability: Any, complement: Any) -> Any:
    return ctx.log(probability) if probability < 0.5 else ctx.log1p(-complement())


def _exponential_integral(z: Expr) -> Expr:
    k = sp.Dummy("k")
    series = S.EulerGamma + log(z) + sp.Sum(z**k / (k * gamma(k + 1)), (k, 1, 125))
    far = exp(z) / z * sp.Sum(gamma(k + 1) / z**k, (k, 0, 35))
    return choose(
        (-exp(log_upper_gamma(0, -z)), below(z, 0)), (far, below(40, z)), otherwise=series
    )


_POSITIVE, _TWO, _FOUR = (S.Zero, oo), range(2, 3), range(4, 5)
_TEXT: dict[str, Any] = {"arities": _TWO, "largest": (100, 2000)}
_SCIPY = 1e-12

record(
    sp.lowergamma,
    lambda ctx, a, z: ctx.gammainc(a, 0, z),
    smooth=Smooth(
        _POSITIVE,
        _POSITIVE,
        near={
            S.Zero: expansions.lower_gamma_at_zero,
            oo: lambda n, a, z: gamma(a) - expansions.upper_gamma_at_infinity(n, a, z),
        },
        orders=lambda a: [a],
        large_order=expansions.lower_gamma_at_large_order,
    ),
    formula=lambda a, z: exp(log_gamma(a) + log_gamma_p(a, z)),
    stable=lambda a, z: gamma_of(a) * gamma_p(a, z),
    **_TEXT,
)
record(
    sp.uppergamma,
    "gammainc",
    smooth=Smooth(
        _POSITIVE,
        _POSITIVE,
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
    smooth=Smooth(
        _POSITIVE,
        _POSITIVE,
        near={
            S.Zero: lambda n, a, z: (
                -log(z) - expansions.exponential_integral_at_zero(n, -z)
                if a == 1
                else z ** (a - 1) * expansions.upper_gamma_at_zero(n, 1 - a, z)
            ),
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
    numpy_error=_SCIPY,
    formula=_exponential_integral,
    log=lambda ln, z: choose((log_upper_gamma(0, -z), below(z, 0)), otherwise=log_abs(sp.Ei(z))),
)
record(
    sp.betainc,
    normaliser=True,
    arities=_FOUR,
    formula=_incomplete_beta,
    literal=(2, 3),
    stable=_incomplete_beta,
)
record(
    sp.betainc_regularized,
    lambda ctx, *args: ctx.betainc(*args, regularized=True),
    normaliser=True,
    arities=_FOUR,
    formula=_beta_between,
    literal=(2, 3),
    stable=_beta_between,
)

_LIBRARY_P: dict[str, Any] = {"numpy": "special.gammainc", "numpy_error": _SCIPY, "arities": _TWO}
record(
    central_gamma_p,
    _p,
    formula=_central_gamma,
    **_LIBRARY_P,
)
record(
    central_gamma_q,
    _q,
    arities=_TWO,
    numpy="special.gammaincc",
    numpy_error=_SCIPY,
    formula=lambda a, z: 1 - central_gamma_p(a, z),
)
record(
    gamma_p,
    _p,
    definition=lambda a, z: sp.lowergamma(a, z) / gamma(a),
    formula=lambda a, z: exp(log_gamma_p(a, z)),
    log=lambda ln, a, z: log_gamma_p(a, z),
    positive=True,
    complement=gamma_q,
    **_LIBRARY_P,
)
record(
    gamma_q,
    _q,
    definition=lambda a, z: sp.uppergamma(a, z) / gamma(a),
    arities=_TWO,
    numpy="special.gammaincc",
    numpy_error=_SCIPY,
    formula=lambda a, z: exp(log_gamma_q(a, z)),
    log=lambda ln, a, z: log_gamma_q(a, z),
    positive=True,
    complement=gamma_p,
)
record(
    log_gamma_p,
    lambda ctx, a, z: _log_of(ctx, _p(ctx, a, z), lambda: _q(ctx, a, z)),
    definition=lambda a, z: log(sp.lowergamma(a, z) / gamma(a)),
    arities=_TWO,
    formula=_log_gamma_p,
)
record(
    log_gamma_q,
    lambda ctx, a, z: _log_of(ctx, _q(ctx, a, z), lambda: _p(ctx, a, z)),
    definition=lambda a, z: log(sp.uppergamma(a, z) / gamma(a)),
    arities=_TWO,
    formula=_log_gamma_q,
)
record(
    log_upper_gamma,
    lambda ctx, a, z: ctx.log(ctx.gammainc(a, z)),
    definition=lambda a, z: log(sp.uppergamma(a, z)),
    arities=_TWO,
    formula=_log_upper_gamma,
)
record(
    upper_gamma_fraction,
    lambda ctx, a, z: z**a * ctx.exp(-z) / ctx.gammainc(a, z),
    arities=_TWO,
    formula=_upper_fraction,
)
record(
    central_beta_i,
    _i,
    arities=range(3, 4),
    numpy="special.betainc",
    numpy_error=_SCIPY,
    stan="inc_beta",
    formula=_central_beta,
)
record(
    beta_i,
    _i,
    arities=_FOUR,
    formula=lambda *args: exp(log_beta_i(*args)),
    log=lambda ln, *args: log_beta_i(*args),
    positive=True,
    complement=lambda a, b, z, rest: beta_i(b, a, rest, z),
)
record(
    log_beta_front,
    lambda ctx, a, b, z, rest: ctx.log(z**a * rest**b / (a * ctx.beta(a, b))),
    arities=_FOUR,
    formula=_log_beta_front,
)
for _function, _formula in ((log_beta_i, _log_beta_i), (log_lower_beta_i, _log_lower_beta)):
    record(
        _function,
        lambda ctx, a, b, z, rest: _log_of(
            ctx, _i(ctx, a, b, z, rest), lambda: _i(ctx, b, a, rest, z)
        ),
        arities=_FOUR,
        formula=_formula,
    )
