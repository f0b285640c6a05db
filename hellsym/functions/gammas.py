"""The gamma function, its ratios and its derivatives, and the zeta functions."""

import math
from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy import Add, Expr, S, exp, factorial, gamma, log, oo

from hellsym.expressions.calculus import derivative
from hellsym.functions.expansions import polygamma_at_infinity, stirling
from hellsym.functions.logarithms import log1p
from hellsym.functions.record import (
    POSITIVE,
    Recorded,
    Smooth,
    below,
    choose,
    only_where,
    record,
    scipy_special,
    whole,
)
from hellsym.functions.switches import larger

_BERNOULLI = [
    sp.Rational(*pair)
    for pair in ((1, 6), (-1, 30), (1, 42), (-1, 30), (5, 66), (-691, 2730), (7, 6), (-3617, 510))
]
"""B₂, B₄, …: the coefficients of Stirling's series and of the Euler–Maclaurin formula."""
_BERNOULLI_FLOATS = [b.p / b.q for b in _BERNOULLI]
_MANY_BITS, _GUARD_BITS = 700, 40


class log_gamma(Recorded):
    """log |Γ(z)|. SymPy's ``loggamma`` is complex below 0, and multiplies a factorial out."""


class gamma_sign(Recorded):
    """The sign of Γ(z); at a pole, that on its right."""


class log_rising(Recorded):
    """log |Γ(a + d)/Γ(a)|, which keeps its digits where a is large."""


class psi(Recorded):
    """The digamma function, which every library has apart from the other polygammas."""


class zeta_derivative(Recorded):
    """The n-th derivative of Riemann's ζ at s. SymPy's own ``Derivative`` of it does not evaluate.

    >>> zeta_derivative(1, 2).evalf(6)
    -0.937548
    """

    nargs = 2

    def fdiff(self, argindex: int = 2) -> Expr:
        return zeta_derivative(self.args[0] + 1, self.args[1])

    def latex_name(self, *args: str) -> tuple[str, tuple[str, ...]]:
        return rf"\zeta^{{({args[0]})}}", args[1:]


def gamma_of(z: Expr) -> Expr:
    """Γ(z), which is not multiplied out for a million trials."""
    return gamma(z, evaluate=not (z.is_Integer and z > 501))


def _shift(ctx: Any, z: Any) -> int:
    """How far to step up from z. At many bits, mpmath spends seconds on tables for a small one."""
    small = not z.imag and abs(z) < ctx.prec // 2 and not ctx.isint(2 * z)
    return ctx.prec if small and ctx.prec > _MANY_BITS else 0


def _gamma(ctx: Any, z: Any) -> Any:
    if not (steps := _shift(ctx, z := ctx.convert(z))):
        return ctx.gamma(z)
    with ctx.extraprec(_GUARD_BITS):
        return ctx.gamma(z + steps) / ctx.fprod(z + k for k in range(steps))


def _psi(ctx: Any, order: Any, z: Any) -> Any:
    n = whole(order)
    if not (steps := _shift(ctx, z := ctx.convert(z))):
        return ctx.psi(n, z)
    with ctx.extraprec(_GUARD_BITS):
        poles = ctx.fsum((-z - k) ** (-n - 1) for k in range(steps))
        return ctx.psi(n, z + steps) + math.factorial(n) * poles


def _widened(ratio: Callable[..., Any]) -> Callable[..., Any]:
    """A ratio of gamma functions, with the bits that tell a from a + b."""

    def value(ctx: Any, a: Any, b: Any = None) -> Any:
        b = a if b is None else b
        with ctx.extraprec(min(max(ctx.mag(a), ctx.mag(b), 0), 4096)):
            return ratio(ctx, a, b)

    return value


def _polygamma_in_floats(order: float, z: float) -> float:
    """Step up to where the asymptotic series is exact in floats."""
    n, steps = whole(order), max(0, math.ceil(18 + order - z))
    if z <= 0 or not 0 <= n < 10:
        raise ValueError
    w = z + steps
    terms = [math.factorial(n) * (z + k) ** (-n - 1) for k in range(steps)]
    terms.append(math.factorial(n - 1) * w**-n if n else -math.log(w))
    terms.append(math.factorial(n) * w ** (-n - 1) / 2)
    for k, bernoulli in enumerate(_BERNOULLI_FLOATS, 1):
        terms.append(bernoulli * math.gamma(2 * k + n) / math.factorial(2 * k) * w ** (-2 * k - n))
    if abs(total := math.fsum(terms)) < 0.02 and not n:
        raise ValueError  # near the zero of the digamma function
    return total if n % 2 else -total


def _polygamma(n: Expr, z: Expr) -> Expr | None:
    if not (n.is_Integer and n >= 0):
        return None
    return (-1) ** (n + 1) * factorial(n) * sp.zeta(n + 1, z, evaluate=False) if n else psi(z)


def _euler_maclaurin(s: Expr, a: Expr) -> Expr:
    """ζ(s, a) for s, a > −3: twelve terms of the sum, and the integral of the rest, corrected."""
    w, corrections = a + 12, S.Zero
    for k, bernoulli in reversed([*enumerate(_BERNOULLI, 1)]):
        ratio = (s + 2 * k - 1) * (s + 2 * k) / w**2
        corrections = bernoulli / factorial(2 * k) + ratio * corrections
    return Add(*((a + k) ** -s for k in range(12))) + w**-s * (
        w / (s - 1) + S.Half + s / w * corrections
    )


def _zeta_in_scipy(np: Any, s: Any, a: Any = None) -> Any:
    """SciPy steps up from a negative a one by one, which from far below would never end."""
    return scipy_special().zeta(s, None if a is None else np.where(a < -1e4, np.nan, a))


def _zeta(s: Expr, a: Expr = S.One, derivatives: int = 0) -> Expr:
    found = _euler_maclaurin(s, a)
    for _ in range(derivatives):
        found = derivative(found, s)
    return only_where(below(-3, s) & below(-3, a), 1) * found


def _log_rising(a: Expr, d: Expr) -> Expr:
    """The difference of Stirling's two series, where both arguments exceed 100."""

    def correction(z: Expr) -> Expr:
        return 1 / (12 * z) - 1 / (360 * z**3) + 1 / (1260 * z**5)

    far = (a - S.Half) * log1p(d / a) + d * (log(a + d) - 1) + correction(a + d) - correction(a)
    return choose((far, below(larger(100, 100 - d), a)), otherwise=log_gamma(a + d) - log_gamma(a))


def _ratio(function: type, definition: Callable[..., Expr], precise: Any, **fields: Any) -> None:
    """A ratio of gamma functions."""
    fields.setdefault("arities", range(2, 3))

    def from_logs(*args: Expr) -> Expr:
        powers = [(f.args[0], n) for f, n in definition(*args).as_powers_dict().items()]
        size = exp(Add(*(n * log_gamma(z) for z, n in powers)))
        return sp.Mul(*(gamma_sign(z) for z, _ in powers), size)

    record(function, precise, definition=definition, stable=definition, formula=from_logs, **fields)


_LARGEST = 400

record(
    gamma,
    _gamma,
    smooth=Smooth(
        POSITIVE,
        POSITIVE,
        near={
            S.Zero: lambda n, z: gamma(z + 1) / z,
            oo: lambda n, z: exp(stirling(n, z), evaluate=False),
        },
    ),
    letters="Γ",
    largest=(_LARGEST,),
    floats=math.gamma,
    sensitive=True,
    numpy="special.gamma",
    stan="tgamma",
    pytensor="gamma",
    log=lambda ln, z: log_gamma(z),
    sign=gamma_sign,
)
record(
    gamma_sign,
    lambda ctx, z: ctx.one if z > 0 else (-ctx.one) ** ctx.floor(z),
    formula=lambda z: choose((1, below(0, z)), otherwise=sp.cos(sp.pi * sp.floor(z))),
)
_ratio(
    factorial,
    lambda n: gamma_of(n + 1),
    "factorial",
    arities=range(1, 2),
    largest=(_LARGEST,),
    floats=lambda n: math.gamma(n + 1),
    sensitive=True,
)
_ratio(
    sp.binomial,
    lambda n, k: gamma_of(n + 1) / (gamma_of(k + 1) * gamma_of(n - k + 1)),
    _widened(lambda ctx, n, k: ctx.binomial(n, k)),
    names="binomial choose",
    largest=(math.inf, _LARGEST),
    numpy="special.binom",
    numpy_error=1e-11,
)
_ratio(
    sp.beta,
    lambda a, b: gamma(a) * gamma(b) / gamma(a + b),
    _widened(lambda ctx, a, b: ctx.beta(a, b)),
    letters="B",
    largest=(_LARGEST, _LARGEST),
    floats=lambda a, b: math.gamma(a) / math.gamma(a + b) * math.gamma(b),
)
_ratio(sp.RisingFactorial, lambda a, k: gamma(a + k) / gamma(a), "rf", largest=(math.inf, _LARGEST))
_ratio(
    sp.FallingFactorial,
    lambda a, k: gamma(a + 1) / gamma(a - k + 1),
    "ff",
    largest=(math.inf, _LARGEST),
)
record(
    sp.loggamma,
    definition=lambda z: log(gamma(z)),
    names="loggamma lgamma",
    largest=(_LARGEST,),
    has_zeros=True,
    formula=lambda z: only_where(~below(z, 0), log_gamma(z)),
)
record(
    log_gamma,
    lambda ctx, z: ctx.inf if ctx.isnpint(z) else ctx.loggamma(z).real,
    definition=lambda z: log(gamma(z) ** 2) / 2,
    floats=math.lgamma,
    has_zeros=True,
    numpy="special.gammaln",
    stan="lgamma",
    pytensor="gammaln",
)
record(
    log_rising,
    _widened(lambda ctx, a, d: ctx.log(abs(ctx.rf(a, d)))),
    definition=lambda a, d: log((gamma(a + d) / gamma(a)) ** 2) / 2,
    formula=_log_rising,
)
record(
    sp.polygamma,
    _psi,
    smooth=Smooth(
        POSITIVE,
        near={
            S.Zero: lambda n, m, z: sp.polygamma(m, z + 1) + factorial(m) * (-z) ** (-m - 1),
            oo: polygamma_at_infinity,
        },
    ),
    arities=range(2, 3),
    largest=(20, _LARGEST),
    floats=_polygamma_in_floats,
    formula=_polygamma,
    literal=(0,),
)
record(
    psi,
    "digamma",
    definition=lambda z: sp.polygamma(0, z),
    has_zeros=True,
    numpy="special.digamma",
    stan="digamma",
    pytensor="psi",
)
record(
    sp.harmonic,
    lambda ctx, n, s=1: ctx.harmonic(n) if s == 1 else ctx.zeta(s) - ctx.zeta(s, n + 1),
    normaliser=True,
    arities=range(1, 3),
    largest=(_LARGEST, 20),
    formula=lambda n, s=S.One: choose(
        (psi(n + 1) + S.EulerGamma, sp.Eq(s, 1)),
        otherwise=sp.zeta(s, evaluate=False) - sp.zeta(s, n + 1, evaluate=False),
    ),
    literal=(1,),
)
record(
    sp.zeta,
    normaliser=True,
    letters="ζ",
    arities=range(1, 3),
    largest=(100, 100),
    numpy=_zeta_in_scipy,
    numpy_error=1e-14,
    formula=_zeta,
)
record(
    zeta_derivative,
    lambda ctx, n, s: ctx.zeta(s, 1, whole(n)),
    names="zeta_derivative",
    largest=(20, 100),
    arities=range(2, 3),
    formula=lambda n, s: _zeta(s, derivatives=int(n)) if n.is_Integer else None,
    literal=(0,),
)
