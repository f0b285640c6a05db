"""Each operation and function in mpmath. The witness keeps this table apart from the engine's."""

import operator
from collections.abc import Callable
from functools import partial
from math import factorial
from typing import Any, TypeAlias

from sympy import Basic, Function, Pow, Symbol, Tuple

from hellsym.verification.effort import Inaccurate

Real: TypeAlias = Any
"""A number of an mpmath context."""
Context: TypeAlias = Any

_HUGE_BITS = 600  # mpmath would need all the digits of a larger argument of exp or sin
_VERY_NEGATIVE = -20  # an order below which mpmath's series may stop early, and be wrong
_KNOWN_MODULES = ("sympy.functions.", "hellsym.functions.")
_MPMATH_NAMES = {
    "Abs": "fabs",
    "ceiling": "ceil",
    "Ci": "ci",
    "Chi": "chi",
    "Ei": "ei",
    "elliptic_e": "ellipe",
    "elliptic_f": "ellipf",
    "elliptic_k": "ellipk",
    "FallingFactorial": "ff",
    "LambertW": "lambertw",
    "polygamma": "psi",
    "RisingFactorial": "rf",
    "Shi": "shi",
    "Si": "si",
}


def is_slow(e: Basic, x: Symbol) -> bool:
    """Whether mpmath would take milliseconds for each value of x, as for Bessel's K."""
    calls = ((type(f).__name__, f.args[0]) for f in e.atoms(Function) if f.has(x))
    return any(name == "pcfd" or (name == "besselk" and not v.is_Integer) for name, v in calls)


def _bounded(function: Callable[..., Any], which: slice, ctx: Context) -> Callable[..., Any]:
    """The function, with infinity for an argument so large that its value would never come."""

    def guarded(*arguments: Any) -> Any:
        given = list(arguments)
        given[which] = [
            z if isinstance(z, list) or ctx.mag(z) < _HUGE_BITS else z * ctx.inf
            for z in given[which]
        ]
        return function(*given)

    return guarded


def _erfc(ctx: Context, z: Real) -> Real:
    """mpmath overflows where z² leaves the range of floats."""
    return ctx.erfc(z * ctx.inf if abs(z) > 1e100 else z)


def _normal_between(ctx: Context, a: Real, b: Real) -> Real:
    a, b = (a, b) if a + b > 0 else (-b, -a)
    return (_erfc(ctx, a / ctx.sqrt(2)) - _erfc(ctx, b / ctx.sqrt(2))) / 2


def _besselk(ctx: Context, order: Real, z: Real) -> Real:
    """At a whole order, the ascending series: mpmath takes a limit there, which is slow."""
    if not (ctx.isint(order) and 0 < z < 1.3 * ctx.dps):
        return ctx.besselk(order, z)
    n = abs(int(order))
    with ctx.extraprec(int(3 * z) + 40):
        half = z / 2
        head = ctx.fsum(
            (-1) ** k * half ** (2 * k - n) * factorial(n - k - 1) / factorial(k) for k in range(n)
        )
        weight = ctx.ln(half) + ctx.euler - ctx.fsum(ctx.one / k for k in range(1, n + 1)) / 2
        term, tail, k = half**n / factorial(n), ctx.zero, 0
        while term > ctx.eps * abs(tail):
            tail, k = tail + term * weight, k + 1
            term *= half * half / (k * (n + k))
            weight -= ctx.mpf(n + 2 * k) / (2 * k * (n + k))
        return head / 2 - (-1) ** n * tail


def _uppergamma(ctx: Context, a: Real, z: Real) -> Real:
    """At a very negative a, mpmath's series stops in a dip of its terms. Integrate over z·eᵛ."""
    if not (a < _VERY_NEGATIVE and 1 < z < ctx.inf):
        return ctx.gammainc(a, z)
    ends = [0, *(ctx.mpf(4) ** k / (z - a) for k in range(ctx.mag(ctx.prec) // 2 + 2))]
    return z**a * ctx.exp(-z) * ctx.quad(lambda v: ctx.exp(a * v - z * ctx.expm1(v)), ends)


def _expint(ctx: Context, order: Real, z: Real) -> Real:
    if 1 - order < _VERY_NEGATIVE and 1 < z < ctx.inf:
        return z ** (order - 1) * _uppergamma(ctx, 1 - order, z)
    return ctx.expint(order, z)


def _betainc(ctx: Context, a: Real, b: Real, lo: Real, hi: Real) -> Real:
    """A very negative b makes the same dip, which more bits get past."""
    if not (b < _VERY_NEGATIVE and hi > 0.8):
        return ctx.betainc(a, b, lo, hi)
    if b < -1e4:
        raise Inaccurate("Quadrature cannot evaluate an incomplete beta function of this order.")
    with ctx.extraprec(int(-3 * b)):
        return ctx.betainc(a, b, lo, hi)


def operation_of(e: Any, ctx: Context) -> Callable[..., Any]:
    """What a node of a formula does to the values of its arguments."""
    name = type(e).__name__
    if isinstance(e, Pow):
        if e.exp.is_Integer:
            whole = int(e.exp)
            return lambda base, _: base**whole
        return operator.pow if e.exp.is_number else _bounded(operator.pow, slice(1, 2), ctx)
    if isinstance(e, Tuple):
        return lambda *items: list(items)
    own: dict[str, Callable[..., Any]] = {
        "Heaviside": lambda z, middle: ctx.mpf(int(z > 0)) if z else middle,
        "KroneckerDelta": lambda a, b: ctx.mpf(int(a == b)),
        "lowergamma": lambda a, z: ctx.gammainc(a, 0, z),
        "uppergamma": _bounded(partial(_uppergamma, ctx), slice(None), ctx),
        "expint": _bounded(partial(_expint, ctx), slice(None), ctx),
        "gamma_p": lambda a, z: ctx.gammainc(a, 0, z, regularized=True),
        "gamma_q": lambda a, z: ctx.gammainc(a, z, regularized=True),
        "betainc": _bounded(partial(_betainc, ctx), slice(None), ctx),
        "betainc_regularized": lambda *arguments: ctx.betainc(*arguments, regularized=True),
        "besselk": partial(_besselk, ctx),
        "erfc": partial(_erfc, ctx),
        "erfcinv": lambda p: ctx.erfinv(1 - p),
        "Phi": lambda z: _erfc(ctx, -z / ctx.sqrt(2)) / 2,
        "PhiBetween": partial(_normal_between, ctx),
        "harmonic": lambda n, a=1: ctx.harmonic(n) if a == 1 else ctx.zeta(a) - ctx.zeta(a, n + 1),
        "zeta_derivative": lambda n, s: ctx.zeta(s, 1, int(n)),
        "Max": max,
        "Min": min,
        "Mod": operator.mod,
        "Equality": lambda a, b: bool(ctx.almosteq(a, b, abs_eps=0)),
        "Unequality": lambda a, b: not ctx.almosteq(a, b, abs_eps=0),
        "StrictLessThan": operator.lt,
        "LessThan": operator.le,
        "StrictGreaterThan": operator.gt,
        "GreaterThan": operator.ge,
        "And": lambda *truths: all(truth is True for truth in truths),
        "Or": lambda *truths: any(truth is True for truth in truths),
        "Not": operator.not_,
        "ITE": lambda test, then, otherwise: then if test is True else otherwise,
    }
    if name in own:
        return own[name]
    if isinstance(e, Function) and (type(e).__module__ or "").startswith(_KNOWN_MODULES):
        function: Callable[..., Any] | None = getattr(ctx, _MPMATH_NAMES.get(name, name), None)
        if function is not None:
            tame = name in ("log", "Abs", "sign", "atan", "asinh")
            return function if tame else _bounded(function, slice(None), ctx)
    raise Inaccurate(f"Quadrature cannot evaluate {e}. Write it with standard functions.")
