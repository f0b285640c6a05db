"""Formulas as functions of one mpmath number, at the precision of a given context.

A formula is turned into nested closures, and whatever is free of the variable is computed once.
Nothing is printed or executed, so the names of the symbols do not matter.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from math import factorial, inf
from typing import Any, TypeAlias

from sympy import (
    Basic,
    Derivative,
    Function,
    Integral,
    NumberSymbol,
    Piecewise,
    Pow,
    Subs,
    Sum,
    Symbol,
    Tuple,
    oo,
)

from hellsym.errors import Unsupported

Real: TypeAlias = Any
"""A number of an mpmath context."""
Context: TypeAlias = Any
Values: TypeAlias = Mapping[Symbol, Real]
Formula: TypeAlias = Callable[[Real], Real]

_HUGE_BITS = 3000  # mpmath would need all the digits of a larger argument of exp or sin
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
    "Phi": "ncdf",
    "polygamma": "psi",
    "RisingFactorial": "rf",
    "Shi": "shi",
    "Si": "si",
    "uppergamma": "gammainc",
}


class Inaccurate(Unsupported):
    """Quadrature cannot reach a number that can be trusted."""


@dataclass
class Meter:
    """Counts the work of quadrature, so that what is checked does not depend on a clock.

    A unit is about one elementary operation at 100 digits.
    """

    spent: float = 0
    limit: float = inf

    def spend(self, units: float) -> None:
        """Count some work, or refuse it."""
        self.spent += units
        if self.spent > self.limit:
            raise Inaccurate("Quadrature needs too much work at this point.")


class _Varying:
    """A part of a formula that depends on the variable."""

    __slots__ = ("at",)

    def __init__(self, at: Formula) -> None:
        self.at = at


@lru_cache(maxsize=16384)
def symbols_of(e: Basic) -> frozenset[Symbol]:
    """The free symbols, remembered."""
    if e.is_Atom or hasattr(e, "bound_symbols"):
        return frozenset(e.free_symbols)
    return frozenset().union(*map(symbols_of, e.args))


def formula(e: Basic, x: Symbol, values: Values, ctx: Context) -> Formula:
    """``e`` as a function of ``x``; it returns nan where ``e`` is not a real number.

    >>> from mpmath import MPContext
    >>> from sympy import sqrt, symbols
    >>> x, t = symbols("x t")
    >>> ctx = MPContext()
    >>> f = formula(sqrt(x - t), x, {t: ctx.mpf(1)}, ctx)
    >>> f(ctx.mpf(5)), f(ctx.mpf(0))
    (mpf('2.0'), mpf('nan'))
    """
    function = _function(_build(e, {**values, x: _Varying(lambda place: place)}, ctx))
    return lambda place: _real(_guarded(function, ctx, place), ctx)


def constant(e: Basic, values: Values, ctx: Context) -> Real:
    """The value of ``e``, or nan."""
    return _real(_build(e, values, ctx), ctx)


def numbers(point: Mapping[Symbol, Basic], ctx: Context) -> dict[Symbol, Real]:
    """Exact values, at the working precision."""
    return {symbol: constant(value, {}, ctx) for symbol, value in point.items()}


def _real(value: Any, ctx: Context) -> Real:
    if isinstance(value, ctx.mpc):
        return value.real if abs(value.imag) <= ctx.sqrt(ctx.eps) * abs(value.real) else ctx.nan
    return value


def _guarded(function: Callable[..., Any], ctx: Context, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (ArithmeticError, ValueError, TypeError, ctx.NoConvergence):
        return ctx.nan


def _function(part: Any) -> Formula:
    return part.at if isinstance(part, _Varying) else lambda _: part


def _build(e: Basic, values: Values, ctx: Context) -> Any:
    """A number, or a ``_Varying``."""
    if e.is_Atom:
        return _atom(e, values, ctx)
    if isinstance(e, Piecewise):
        return _piecewise(e, values, ctx)
    if isinstance(e, Integral | Sum):
        return _total(e, values, ctx)
    if isinstance(e, Subs | Derivative):
        return _derivative(e, values, ctx)
    parts = [_build(argument, values, ctx) for argument in e.args]
    if e.is_Add or e.is_Mul:
        join = operator.add if e.is_Add else operator.mul
        parts.sort(key=lambda part: isinstance(part, _Varying))
        return reduce(lambda a, b: _apply(join, [a, b], ctx), parts)
    if e.is_Relational and not any(isinstance(part, _Varying) for part in parts):
        # Constants may lie exactly on the border of a case, as at a = 2/p, but for rounding.
        tied = ctx.almosteq(*parts, rel_eps=ctx.eps * 2**30, abs_eps=0)
        parts = [parts[0], parts[0]] if tied and ctx.isfinite(parts[0] - parts[1]) else parts
    return _apply(_operation(e, ctx), parts, ctx)


def _apply(operation: Callable[..., Any], parts: list[Any], ctx: Context) -> Any:
    varying = [isinstance(part, _Varying) for part in parts]
    if not any(varying):
        return _guarded(operation, ctx, *parts)
    functions = [_function(part) for part in parts]
    first, last = functions[0], functions[-1]
    match varying:
        case [True]:
            return _Varying(lambda x: operation(first(x)))
        case [False, True]:
            return _Varying(lambda x: operation(parts[0], last(x)))
        case [True, _]:
            return _Varying(lambda x: operation(first(x), last(x)))
    return _Varying(lambda x: operation(*[function(x) for function in functions]))


def _atom(e: Any, values: Values, ctx: Context) -> Any:
    if e.is_Symbol:
        return values[e]
    if e.is_Boolean:
        return bool(e)
    if e.is_Rational:
        return ctx.mpf(e.p) / e.q
    if e in (oo, -oo):
        return ctx.inf if e == oo else ctx.ninf
    if e.is_Float or isinstance(e, NumberSymbol):
        return ctx.convert(e.evalf(ctx.dps + 5))
    return ctx.j if e.is_imaginary else ctx.nan


def _piecewise(e: Piecewise, values: Values, ctx: Context) -> Any:
    parts = [_build(part, values, ctx) for branch in e.args for part in branch.args]
    functions = [_function(part) for part in parts]
    branches = list(zip(functions[::2], functions[1::2], strict=True))

    def choose(x: Real) -> Real:
        return next((value(x) for value, holds in branches if holds(x) is True), ctx.nan)

    return _Varying(choose) if any(isinstance(p, _Varying) for p in parts) else choose(None)


def _total(e: Integral | Sum, values: Values, ctx: Context) -> Any:
    """An unevaluated normaliser. Fixed nodes keep its small error smooth in the parameters."""
    *inner, (variable, *limits) = e.limits
    body = e.func(e.function, *inner) if inner else e.function

    def total(x: Real) -> Real:
        fixed = {symbol: _function(value)(x) for symbol, value in values.items()
                 if symbol in e.free_symbols}  # fmt: skip
        term = formula(body, variable, fixed, ctx)
        ends = [constant(end, fixed, ctx) for end in limits]
        if isinstance(e, Sum):
            return ctx.nsum(term, ends)
        return ctx.quad(lambda u: v if ctx.isfinite(v := term(u)) else 0, ends, maxdegree=6)

    if any(isinstance(values[symbol], _Varying) for symbol in e.free_symbols):
        return _Varying(total)
    return _guarded(total, ctx, None)


def _derivative(e: Subs | Derivative, values: Values, ctx: Context) -> Any:
    """A derivative that SymPy leaves unevaluated, such as that of ζ(s), by differences."""
    places = dict(zip(e.variables, e.point, strict=True)) if isinstance(e, Subs) else {}
    inner = e.expr if isinstance(e, Subs) else e
    body, counts = (
        (inner.expr, inner.variable_count) if isinstance(inner, Derivative) else (inner, ())
    )
    orders = {symbol: int(n) for symbol, n in counts}
    symbols = list(symbols_of(body))

    def at(*point: Real) -> Real:
        return constant(body, dict(zip(symbols, point, strict=True)), ctx)

    def value(*point: Real) -> Real:
        return ctx.diff(at, point, [orders.get(symbol, 0) for symbol in symbols])

    return _apply(value, [_build(places.get(s, s), values, ctx) for s in symbols], ctx)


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


def _operation(e: Any, ctx: Context) -> Callable[..., Any]:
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
        "betainc_regularized": lambda *arguments: ctx.betainc(*arguments, regularized=True),
        "besselk": partial(_besselk, ctx),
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
