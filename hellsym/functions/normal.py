"""The normal distribution function, the error functions and their inverses."""

import math
from typing import Any

import sympy as sp
from sympy import Add, Expr, S, erf, erfc, exp, log, oo, pi, sqrt

from hellsym.expressions.private import imported, printed
from hellsym.functions.expansions import erfc_at_infinity
from hellsym.functions.logarithms import log1p, log_abs, near_zero
from hellsym.functions.record import Recorded, Smooth, below, choose, record
from hellsym.functions.switches import magnitude


class Phi(Recorded):
    """Φ(z), the distribution function of the standard normal law.

    SymPy turns ``erfc(-z)`` into ``2 - erfc(z)``, which cancels in a tail. ``Phi(-z)`` stays as it
    is, and keeps its digits in both tails under ``evalf`` and ``lambdify``.

    >>> from sympy.abc import z
    >>> Phi(z).diff(z), Phi(-30).evalf(6)
    (sqrt(2)*exp(-z**2/2)/(2*sqrt(pi)), 4.90671e-198)
    """

    nargs = 1

    @classmethod
    def eval(cls, z: Expr) -> Expr | None:
        return {S.Zero: S.Half, S.Infinity: S.One, S.NegativeInfinity: S.Zero, S.NaN: S.NaN}.get(z)

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(-(self.args[0] ** 2) / 2) / sqrt(2 * pi)

    def rewritten(self, target: Any, *args: Expr) -> Expr | None:
        if target is erfc:
            return erfc(-args[0] / sqrt(2)) / 2
        if target is erf or target == "tractable":
            return ((1 + erf(args[0] / sqrt(2))) / 2).rewrite(target, deep=target is not erf)
        return None

    def is_known_positive(self) -> bool:
        return bool(self.args[0].is_real)

    def latex_name(self, *args: str) -> tuple[str, tuple[str, ...]]:
        return r"\Phi", args

    def code(self, printer: Any, library: str) -> str:
        if library == "numpy":
            return f"{imported(printer, 'scipy.special.ndtr')}({printed(printer, self.args[0])})"
        return f"({printed(printer, erfc(-self.args[0] / sqrt(2), evaluate=False))}/2)"


class PhiBetween(Recorded):
    """Φ(b) − Φ(a), which keeps its digits in both tails, as no plain difference does.

    >>> PhiBetween(30, 31).evalf(6)
    4.90671e-198
    """

    nargs = 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return (-1) ** argindex * Phi(self.args[argindex - 1], evaluate=False).fdiff()

    def rewritten(self, target: Any, *args: Expr) -> Expr | None:
        known = target in (Phi, erf, erfc, "tractable")
        return (Phi(args[1]) - Phi(args[0])).rewrite(target) if known else None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        lower, upper = (printed(printer, Phi(end, evaluate=False)) for end in self.args)
        return rf"\left({upper} - {lower}\right)" + (f"^{{{exp}}}" if exp else "")

    def code(self, printer: Any, library: str) -> str:
        a, b = self.args
        upper, lower, middle = (
            printed(printer, e) for e in (Phi(-a) - Phi(-b), Phi(b) - Phi(a), a + b)
        )
        if library == "numpy":
            return f"{imported(printer, 'numpy.where')}({middle} > 0, {upper}, {lower})[()]"
        return f"({upper} if {middle} > 0 else {lower})"


class log_Phi(Recorded):
    """log Φ(z)."""


class log_erfi(Recorded):
    """log |erfi(z)|."""


def _half_erfc(z: Expr) -> Expr:
    return erfc(z / sqrt(2), evaluate=False) / 2


def _mills_series(step: Expr) -> Expr:
    """Σ (2k − 1)!!·stepᵏ from k = 1, to the terms that matter where |step| < 1/144."""
    return Add(*(sp.factorial2(2 * k - 1) * step**k for k in range(1, 15)))


def _log_normal_cdf(z: Expr) -> Expr:
    far = -(z**2) / 2 - log(-z) - log(2 * pi) / 2 + log1p(_mills_series(-(z**-2)))
    return choose(
        (far, below(z, -20)), (log(_half_erfc(-z)), below(z, 0)), otherwise=log1p(-_half_erfc(z))
    )


def _log_erfi(z: Expr) -> Expr:
    k, size = sp.Dummy("k"), magnitude(z)
    term = size ** (2 * k + 1) / (sp.gamma(k + 1) * (2 * k + 1))
    far = z**2 - log(size) - log(pi) / 2 + log1p(_mills_series(1 / (2 * z**2)))
    return choose((far, below(8, size)), otherwise=log(2 * sp.Sum(term, (k, 0, 150)) / sqrt(pi)))


def _between(ctx: Any, a: Any, b: Any) -> Any:
    a, b = (-b, -a) if a + b > 0 else (a, b)
    with ctx.extraprec(min(max(-ctx.mag(b - a), 0), 4096) + 10):  # the bits that cancel
        return ctx.ncdf(b) - ctx.ncdf(a)


def _between_in_floats(a: float, b: float) -> float:
    a, b = (-b, -a) if a + b > 0 else (a, b)
    top, bottom = (math.erfc(-z / math.sqrt(2)) / 2 for z in (b, a))
    if not abs(top - bottom) > top / 100:
        raise ValueError
    return top - bottom


def _erfcinv(ctx: Any, z: Any) -> Any:
    with ctx.extraprec(min(max(-ctx.mag(z), 0), 4096)):  # the bits that tell 1 − z from 1
        return ctx.erfinv(1 - z)


_UNIT, _GROWING = (S.NegativeOne, S.One), (2000,)

record(
    Phi,
    "ncdf",
    smooth=Smooth(
        values=(S.Zero, S.One),
        slope=1,
        inverse=lambda p: -sqrt(2) * sp.erfcinv(2 * p),
        near={
            oo: lambda n, z: 1 - erfc_at_infinity(n, z / sqrt(2)) / 2,
            -oo: lambda n, z: erfc_at_infinity(n, -z / sqrt(2)) / 2,
        },
    ),
    names="pnorm",
    letters="Phi Φ",
    floats=lambda z: math.erfc(-z / math.sqrt(2)) / 2,
    numpy="special.ndtr",
    formula=lambda z: _half_erfc(-z),
    log=lambda ln, z: log_Phi(z),
    positive=True,
    complement=lambda z: Phi(-z),
    centred=lambda z: erf(z / sqrt(2), evaluate=False) / 2,
)
record(
    PhiBetween,
    _between,
    definition=lambda a, b: Phi(b) - Phi(a),
    names="PhiBetween",
    arities=range(2, 3),
    floats=_between_in_floats,
    formula=lambda a, b: choose((Phi(-a) - Phi(-b), below(-a, b)), otherwise=Phi(b) - Phi(a)),
    stable=lambda a, b: Phi(b) - Phi(a),
)
record(
    log_Phi,
    lambda ctx, z: ctx.log(ctx.ncdf(z)) if z < 0 else ctx.log1p(-ctx.ncdf(-z)),
    definition=lambda z: log(Phi(z)),
    numpy="special.log_ndtr",
    formula=_log_normal_cdf,
    log=lambda ln, z: near_zero(log_Phi(-z), log_abs(log_Phi(z))),
)
record(
    erf,
    smooth=Smooth(
        values=_UNIT,
        slope=1,
        inverse=sp.erfinv,
        near={
            oo: lambda n, z: 1 - erfc_at_infinity(n, z),
            -oo: lambda n, z: erfc_at_infinity(n, -z) - 1,
        },
    ),
    largest=_GROWING,
    floats=math.erf,
    numpy="special.erf",
    stan="erf",
    pytensor="erf",
    tails=lambda z: 2 * Phi(sqrt(2) * z) - 1,
)
record(
    erfc,
    smooth=Smooth(
        values=(S.Zero, S(2)),
        slope=-1,
        inverse=sp.erfcinv,
        near={oo: erfc_at_infinity, -oo: lambda n, z: 2 - erfc_at_infinity(n, -z)},
    ),
    largest=_GROWING,
    floats=math.erfc,
    numpy="special.erfc",
    stan="erfc",
    pytensor="erfc",
    stable=lambda z: 2 * Phi(-sqrt(2) * z),
)
record(
    sp.erfi,
    smooth=Smooth(slope=1),
    largest=_GROWING,
    numpy="special.erfi",
    numpy_error=1e-13,
    formula=lambda z: sp.sign(z) * exp(log_erfi(z)),
    log=lambda ln, z: log_erfi(z),
)
record(
    log_erfi,
    lambda ctx, z: ctx.log(abs(ctx.erfi(z))),
    definition=lambda z: log(sp.erfi(z) ** 2) / 2,
    formula=_log_erfi,
)
record(
    sp.erfinv,
    smooth=Smooth(_UNIT, slope=1, inverse=erf),
    largest=_GROWING,
    steep_at_one=True,
    numpy="special.erfinv",
    pytensor="erfinv",
    formula=lambda z: sp.erfcinv(1 - z, evaluate=False),
)
record(
    sp.erfcinv,
    _erfcinv,
    smooth=Smooth((S.Zero, S(2)), slope=-1, inverse=erfc),
    largest=_GROWING,
    numpy="special.erfcinv",
    stan="inv_erfc",
    pytensor="erfcinv",
)
