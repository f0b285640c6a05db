"""Formulas as functions of one mpmath number, at the precision of a given context.

A formula is turned into nested closures, and whatever is free of the variable is computed once.
Nothing is printed or executed, so the names of the symbols do not matter.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any, TypeAlias

from sympy import (
    Basic,
    Derivative,
    Expr,
    Integral,
    NumberSymbol,
    Piecewise,
    Subs,
    Sum,
    Symbol,
    oo,
)

from hellsym.verification.effort import is_special
from hellsym.verification.operations import Context, Real, operation_of

Numbers: TypeAlias = Mapping[Symbol, Real]
Formula: TypeAlias = Callable[[Real], Real]

_TIED = 2**30  # units in the last place, within which two constants are equal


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


def formula(e: Basic, x: Symbol, values: Numbers, ctx: Context) -> Formula:
    """``e`` as a function of ``x``; it returns nan where ``e`` is not a real number.

    >>> from mpmath import MPContext
    >>> from sympy import sqrt, symbols
    >>> x, t = symbols("x t")
    >>> ctx = MPContext()
    >>> f = formula(sqrt(x - t), x, {t: ctx.mpf(1)}, ctx)
    >>> f(ctx.mpf(5)), f(ctx.mpf(0))
    (mpf('2.0'), mpf('nan'))
    """
    known = {**values, x: _Varying(lambda place: place)}
    for call in dict.fromkeys(_special_calls(e, x)):  # a claim may hold one dozens of times
        known[call] = _Varying(lru_cache(maxsize=1)(_function(_build(call, known, ctx))))
    function = _function(_build(e, known, ctx))
    return lambda place: _real(_guarded(function, ctx, place), ctx)


def _special_calls(e: Basic, x: Symbol) -> Iterator[Basic]:
    """The functions of x that are not elementary, innermost first, and outside of integrals."""
    if x in symbols_of(e) and not isinstance(e, Integral | Sum | Subs | Derivative):
        yield from (call for arg in e.args for call in _special_calls(arg, x))
        if is_special(e):
            yield e


def constant(e: Basic, values: Numbers, ctx: Context) -> Real:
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


def _build(e: Basic, values: Numbers, ctx: Context) -> Any:
    """A number, or a ``_Varying``."""
    if e.is_Symbol or e in values:
        return values[e]
    if e.is_Atom:
        return _atom(e, ctx)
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
        tied = ctx.almosteq(*parts, rel_eps=ctx.eps * _TIED, abs_eps=0)
        parts = [parts[0], parts[0]] if tied and ctx.isfinite(parts[0] - parts[1]) else parts
    return _apply(operation_of(e, ctx), parts, ctx)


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


def _atom(e: Any, ctx: Context) -> Any:
    if e.is_Boolean:
        return bool(e)
    if e.is_Rational:
        return ctx.mpf(e.p) / e.q
    if e in (oo, -oo):
        return ctx.inf if e == oo else ctx.ninf
    if e.is_Float or isinstance(e, NumberSymbol):
        return ctx.convert(e.evalf(ctx.dps + 5))
    return ctx.j if e.is_imaginary else ctx.nan


def _piecewise(e: Piecewise, values: Numbers, ctx: Context) -> Any:
    parts = [_build(part, values, ctx) for branch in e.args for part in branch.args]
    functions = [_function(part) for part in parts]
    branches = list(zip(functions[::2], functions[1::2], strict=True))

    def choose(x: Real) -> Real:
        return next((value(x) for value, holds in branches if holds(x) is True), ctx.nan)

    return _Varying(choose) if any(isinstance(p, _Varying) for p in parts) else choose(None)


def _total(e: Integral | Sum, values: Numbers, ctx: Context) -> Any:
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


def derivative_parts(e: Subs | Derivative) -> tuple[Expr, dict[Symbol, Expr], dict[Symbol, int]]:
    """The formula that is differentiated, the place of each of its symbols, and the orders."""
    places = dict(zip(e.variables, e.point, strict=True)) if isinstance(e, Subs) else {}
    body, orders = e.expr if isinstance(e, Subs) else e, {}
    if isinstance(body, Derivative):
        body, orders = body.expr, {symbol: int(n) for symbol, n in body.variable_count}
    return body, {symbol: places.get(symbol, symbol) for symbol in symbols_of(body)}, orders


def _derivative(e: Subs | Derivative, values: Numbers, ctx: Context) -> Any:
    """A derivative that SymPy leaves unevaluated, such as that of ζ(s), by differences."""
    body, places, orders = derivative_parts(e)
    symbols = list(places)

    def at(*point: Real) -> Real:
        return constant(body, dict(zip(symbols, point, strict=True)), ctx)

    def value(*point: Real) -> Real:
        return ctx.diff(at, point, [orders.get(symbol, 0) for symbol in symbols])

    return _apply(value, [_build(place, values, ctx) for place in places.values()], ctx)
