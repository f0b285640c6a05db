"""exp, log and Lambert's W, and the compounds of exp and log that floats cannot form step by step.

The compounds are what the stable logarithm writes. SymPy leaves them alone.
"""

import math
from typing import Any

import sympy as sp
from sympy import Add, Expr, S, exp, log, oo, sqrt

from hellsym.functions.record import (
    POSITIVE,
    Recorded,
    Smooth,
    below,
    choose,
    record,
    scipy_special,
)
from hellsym.functions.switches import larger, magnitude

NEGLIGIBLE = -40
"""The logarithm of a number that is lost beside 1 in floats."""
_SERIES_REACH = sp.Rational(1, 1000)  # six terms of a series give a ratio and its slope there


class log1p(Recorded):
    """log(1 + z)."""


class expm1(Recorded):
    """eᶻ − 1."""


class log_abs(Recorded):
    """log |z|."""


class log_abs1p(Recorded):
    """log |1 + z|."""


class log1mexp(Recorded):
    """log(1 − eᶻ)."""


class log_abs_expm1(Recorded):
    """log |eᶻ − 1|."""


class logaddexp(Recorded):
    """log(eᵃ + eᵇ)."""


class logdiffexp(Recorded):
    """log |eᵃ − eᵇ|."""


class log1p_ratio(Recorded):
    """log(1 + z)/z, which is 1 at 0."""


class expm1_ratio(Recorded):
    """(eᶻ − 1)/z, which is 1 at 0."""


class expit(Recorded):
    """The logistic distribution function, 1/(1 + e⁻ᶻ)."""


class xlogy(Recorded):
    """a·log |b|, which is 0 where a is."""


class near_zero(Recorded):
    """log |f(z)| for f(z) ~ ±z, given log |z| and that log itself, which fails if z underflows."""


def _series_or_ratio(coefficients: list[Expr], function: Expr, z: Expr) -> Expr:
    series = Add(*(c * z**k for k, c in enumerate(coefficients)))
    return choose((series, below(magnitude(z), _SERIES_REACH)), otherwise=function / z)


def _log1mexp(library: Any, z: Any) -> Any:
    return library.log(-library.expm1(z)) if z > -0.7 else library.log1p(-library.exp(z))


def _logaddexp(library: Any, a: Any, b: Any) -> Any:
    return max(a, b) + library.log1p(library.exp(-abs(a - b) if a != b else 0))


def _logdiffexp(library: Any, a: Any, b: Any) -> Any:
    return max(a, b) + _log1mexp(library, -abs(a - b) if a != b else 0)


def _excess(small: Expr, large: Expr) -> Expr:
    """log(1 + e^(small − large)), also where both are −∞."""
    return choose((log1p(exp(small - large)), below(-oo, large)), otherwise=0)


def _lambert(z: Expr) -> Expr:
    """Halley's iteration, from the series at the branch point or from a logarithmic guess."""
    p, size = sqrt(2 * (sp.E * z + 1)), log1p(z)
    w = choose(
        (p - 1 - p**2 / 3 + 11 * p**3 / 72, below(z, -S.One / 4)),
        otherwise=size * (1 - log1p(size) / (2 + size)),
    )
    for _ in range(3):
        miss = w - z * exp(-w, evaluate=False)
        w = w - miss / (w + 1 - (w + 2) * miss / (2 * w + 2))
    return w


def _lambert_in_scipy(np: Any, z: Any, branch: Any = 0) -> Any:
    values = scipy_special().lambertw(z, np.asarray(branch, int), tol=1e-15)
    return np.where(values.imag == 0, values.real, np.nan)


def _compound(function: type, value: Any, **fields: Any) -> None:
    """A function whose value is written once, for the standard library and for mpmath."""
    record(function, value, floats=lambda *args: value(math, *args), **fields)


def _everywhere(name: str) -> dict[str, Any]:
    return {"floats": getattr(math, name), "numpy": name, "stan": name, "pytensor": name}


record(
    exp,
    smooth=Smooth(values=POSITIVE, slope=1, inverse=log),
    log=lambda ln, z: z,
    positive=True,
    **_everywhere("exp"),
)
record(
    log,
    smooth=Smooth(POSITIVE, slope=1, inverse=exp),
    names="log ln",
    arities=range(1, 3),
    has_zeros=True,
    **_everywhere("log"),
)
record(log1p, definition=lambda z: log(1 + z), **_everywhere("log1p"))
record(expm1, definition=lambda z: exp(z) - 1, **_everywhere("expm1"))
_compound(
    log_abs,
    lambda lib, z: lib.log(abs(z)),
    definition=lambda z: log(z**2) / 2,
    has_zeros=True,
    formula=lambda z: log(magnitude(z)),
    stan="log(abs({0}))",
)
_compound(
    log_abs1p,
    lambda lib, z: lib.log1p(z) if z > -1 else lib.log(-1 - z),
    definition=lambda z: log((1 + z) ** 2) / 2,
    formula=lambda z: choose((log(-1 - z), below(z, -1)), otherwise=log1p(z)),
)
_compound(
    log1mexp,
    _log1mexp,
    definition=lambda z: log(1 - exp(z)),
    formula=lambda z: choose((log1p(-exp(z)), below(z, -S.Half)), otherwise=log(-expm1(z))),
    stan="log1m_exp",
    log=lambda ln, z: near_zero(z, log(-log1mexp(z))),
)
_compound(
    log_abs_expm1,
    lambda lib, z: _logdiffexp(lib, z, 0),
    definition=lambda z: log((exp(z) - 1) ** 2) / 2,
    formula=lambda z: choose((z + log1mexp(-z), below(0, z)), otherwise=log1mexp(z)),
)
_compound(
    logaddexp,
    _logaddexp,
    definition=lambda a, b: log(exp(a) + exp(b)),
    # NumPy's own is several times slower. Where both are infinite, fmin turns nan into 0.
    numpy=lambda np, a, b: np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0))),
    stan="log_sum_exp",
    formula=lambda a, b: choose((b + log1p(exp(a - b)), below(a, b)), otherwise=a + _excess(b, a)),
    log=lambda ln, a, b: (
        near_zero(a + b, log(logaddexp(a, b))) if 0 in (a, b) else log_abs(logaddexp(a, b))
    ),
)
_compound(
    logdiffexp,
    _logdiffexp,
    definition=lambda a, b: log((exp(a) - exp(b)) ** 2) / 2,
    formula=lambda a, b: choose(
        (larger(a, b) + log1mexp(-magnitude(a - b)), below(-oo, larger(a, b))),
        otherwise=larger(a, b),
    ),
)
_compound(
    log1p_ratio,
    lambda lib, z: lib.log1p(z) / z if z else 1 + z,
    definition=lambda z: log(1 + z) / z,
    numpy=lambda np, z: np.where(z == 0, 1.0, np.log1p(z) / z),
    formula=lambda z: _series_or_ratio([S(-1) ** k / (k + 1) for k in range(6)], log1p(z), z),
    positive=True,
)
_compound(
    expm1_ratio,
    lambda lib, z: lib.expm1(z) / z if z else 1 + z,
    definition=lambda z: (exp(z) - 1) / z,
    numpy="special.exprel",
    formula=lambda z: _series_or_ratio([1 / sp.factorial(k + 1) for k in range(6)], expm1(z), z),
    log=lambda ln, z: choose(
        (log(expm1_ratio(z)), below(z, 1)), otherwise=z + log1mexp(-z) - log_abs(z)
    ),
    positive=True,
)
_compound(
    expit,
    lambda lib, z: 1 / (1 + lib.exp(-z)),
    definition=lambda z: 1 / (1 + exp(-z)),
    numpy="special.expit",
    stan="inv_logit",
    pytensor="sigmoid",
    log=lambda ln, z: -logaddexp(0, -z),
    positive=True,
    complement=lambda z: expit(-z),
    centred=lambda z: sp.tanh(z / 2, evaluate=False) / 2,
)
_compound(
    near_zero,
    lambda lib, log_z, elsewhere: log_z if log_z < NEGLIGIBLE else elsewhere,
    formula=lambda a, b: choose((a, below(a, NEGLIGIBLE)), otherwise=b),
)
_compound(
    xlogy,
    lambda lib, a, b: a * lib.log(abs(b)) if a else a,
    definition=lambda a, b: a * log(b**2) / 2,
    formula=lambda a, b: choose((0, sp.Eq(a, 0, evaluate=False)), otherwise=a * log_abs(b)),
)
record(
    sp.LambertW,
    lambda ctx, z, k=0: ctx.lambertw(z, int(k)),
    smooth=Smooth((-exp(-1), oo), (S.NegativeOne, oo), 1, lambda w: w * exp(w)),
    slope_at_zero=lambda n: (-n) ** (n - 1),
    largest=(2000,),
    numpy=_lambert_in_scipy,
    formula=lambda z, k=S.Zero: None if k else _lambert(z),
    literal=(1,),
)
