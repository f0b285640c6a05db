"""Derivatives and substitutions without SymPy's overheads.

``Expr.diff`` queries assumptions at every node and ``Expr.subs`` is sequential; on the small
formulas of a density both cost more than the mathematics.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from sympy import (
    Abs,
    Add,
    And,
    Basic,
    Derivative,
    Dummy,
    Expr,
    Function,
    Integral,
    Mul,
    Or,
    Piecewise,
    S,
    Subs,
    Symbol,
    erf,
    erfc,
    exp,
    expint,
    gamma,
    lowergamma,
    polygamma,
    sift,
    sign,
    uppergamma,
)
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import ArgumentIndexError
from sympy.logic.boolalg import Boolean, BooleanAtom

from hellsym.expressions.arithmetic import (
    add,
    divide,
    exponential,
    gamma_call,
    log_of,
    multiply,
    negate,
    power,
    rebuilt,
    subtract,
)

_UNDER_GAMMA = Dummy("u")  # always the same, so that equal integrals are seen to be equal
_NOT_FINITE = frozenset([S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity])


@lru_cache(maxsize=16384)
def symbols_in(expr: Basic) -> frozenset[Symbol]:
    """The free symbols, remembered."""
    if expr.is_Symbol or hasattr(expr, "bound_symbols"):
        return frozenset(expr.free_symbols)
    return symbols_in_any(expr.args)


def symbols_in_any(formulas: Iterable[Basic]) -> frozenset[Symbol]:
    """The free symbols of several formulas."""
    return frozenset().union(*map(symbols_in, formulas))


@lru_cache(maxsize=8192)
def size(expr: Basic) -> int:
    """The number of leaves and functions."""
    own = 0 if expr.is_Add or expr.is_Mul or expr.is_Pow else 1
    return own + sum(map(size, expr.args))


@lru_cache(maxsize=8192)
def is_rational(e: Basic) -> bool:
    """Whether ``e`` is a ratio of polynomials in its symbols."""
    if e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer):
        return all(map(is_rational, e.args))
    return bool(e.is_Symbol or e.is_Rational)


def is_pointwise(e: Basic) -> bool:
    """Whether the value of ``e`` follows from those of its parts, as an integral's does not."""
    return bool(e.is_Add or e.is_Mul or e.is_Pow or e.is_Function)


@lru_cache(maxsize=16384)
def parts_of(expr: Basic, *kinds: type) -> frozenset[Expr]:
    """``expr.atoms(*kinds)``, for kinds that have arguments, remembered."""
    inner = (parts_of(arg, *kinds) for arg in expr.args if arg.args)
    return frozenset([expr] if isinstance(expr, kinds) else ()).union(*inner)


def constant_and_rest(expr: Expr, *symbols: Symbol) -> tuple[Expr, Expr]:
    """A product as its factors that are free of the symbols, and the others.

    >>> from sympy.abc import t, x
    >>> constant_and_rest(2 * t * exp(-t * x), x)
    (2*t, exp(-t*x))
    """
    constant, rest = sift(
        Mul.make_args(expr), lambda f: symbols_in(f).isdisjoint(symbols), binary=True
    )
    return multiply(*constant), multiply(*rest)


def gap(lo: Expr, hi: Expr) -> Expr:
    """hi − lo, where either may be infinite."""
    return S.Infinity if hi is S.Infinity or lo is S.NegativeInfinity else subtract(hi, lo)


@lru_cache(maxsize=8192)
def is_finite(expr: Basic) -> bool:
    """Whether a formula is free of infinities and of nan; the limits of an integral may be any."""
    if isinstance(expr, ExprWithLimits):
        return is_finite(expr.function)
    return expr not in _NOT_FINITE and all(map(is_finite, expr.args))


@lru_cache(maxsize=4096)
def derivative(expr: Expr, symbol: Symbol) -> Expr:
    """∂expr/∂symbol, for a formula that is smooth.

    >>> from sympy.abc import t, x
    >>> derivative(x**t * exp(-x), t)
    x**t*exp(-x)*log(x)
    """
    if symbol not in symbols_in(expr):
        return S.Zero
    if expr.is_Symbol:
        return S.One
    args = expr.args
    moving = [k for k, arg in enumerate(args) if symbol in symbols_in(arg)]
    if expr.is_Add:
        return add(*(derivative(args[k], symbol) for k in moving))
    if expr.is_Mul:
        terms = (multiply(*args[:k], derivative(args[k], symbol), *args[k + 1 :]) for k in moving)
        return add(*terms)
    if expr.is_Pow:
        base, exponent = args
        slope = S.Zero
        if 0 in moving:
            lower = power(base, subtract(exponent, S.One))
            slope = multiply(multiply(exponent, lower), derivative(base, symbol))
        if 1 in moving:
            slope = add(slope, multiply(expr, log_of(base), derivative(exponent, symbol)))
        return slope
    if type(expr) in _SLOPES and moving == [len(args) - 1]:
        return multiply(_SLOPES[type(expr)](*args), derivative(args[-1], symbol))
    if isinstance(expr, lowergamma | uppergamma | expint) and 0 in moving:
        by_order = multiply(_slope_in_order(expr), derivative(args[0], symbol))
        return add(by_order, multiply(expr.fdiff(2), derivative(args[1], symbol)))
    if isinstance(expr, Abs | sign):  # away from the corner
        return sign(args[0]) * derivative(args[0], symbol) if isinstance(expr, Abs) else S.Zero
    if isinstance(expr, Function) and all(isinstance(args[k], Expr) for k in moving):
        with suppress(ArgumentIndexError):
            return add(*(multiply(expr.fdiff(k + 1), derivative(args[k], symbol)) for k in moving))
    if isinstance(expr, Integral):
        return _under_the_integral(expr, symbol)
    return expr.diff(symbol)


def _slope_in_order(call: lowergamma | uppergamma | expint) -> Expr:
    """As an integral. SymPy gives Meijer's G, which only mpmath evaluates, and slowly."""
    (a, z), u = call.args, _UNDER_GAMMA
    if isinstance(call, expint):
        return -Integral(u**-a * exp(-z * u) * log_of(u), (u, 1, S.Infinity))
    lo, hi = (S.Zero, z) if isinstance(call, lowergamma) else (z, S.Infinity)
    return Integral(u ** (a - 1) * exp(-u) * log_of(u), (u, lo, hi))


def _bell(z: Expr) -> Expr:
    return multiply(2, power(S.Pi, -S.Half), exponential(negate(power(z, 2))))


_SLOPES: dict[type, Callable[..., Expr]] = {
    gamma: lambda z: multiply(gamma_call(gamma, z), gamma_call(polygamma, S.Zero, z)),
    polygamma: lambda n, z: gamma_call(polygamma, n + 1, z),
    erf: _bell,
    erfc: lambda z: negate(_bell(z)),
}
"""The derivatives of the commonest normalisers, each of which takes SymPy a millisecond or two."""


def outermost(expr: ExprWithLimits) -> tuple[Expr, Symbol, Expr, Expr]:
    """The body, the variable and the limits of the outermost integral or sum."""
    *inner, (x, lo, hi) = expr.limits
    return expr.func(expr.function, *inner) if inner else expr.function, x, lo, hi


def speed_between(x: Symbol, lo: Expr, hi: Expr, low: Expr, high: Expr) -> Expr:
    """The speed of an x that keeps its place between ends that move at ``low`` and ``high``."""
    if lo.is_infinite or hi.is_infinite:
        return low + high
    return low + (high - low) * (x - lo) / (hi - lo)


def _under_the_integral(integral: Integral, symbol: Symbol) -> Expr:
    """Leibniz's rule. If the integrand moves with an end, where it may be singular, so does x."""
    body, x, lo, hi = outermost(integral)
    low, high = derivative(lo, symbol), derivative(hi, symbol)
    if symbol not in symbols_in(body):
        ends = ((hi, high), (lo, -low))
        return Add(*(substitute(body, {x: end}) * speed for end, speed in ends if speed != 0))
    flow = speed_between(x, lo, hi, low, high)
    change = derivative(body, symbol) + derivative(flow * body, x)
    return S.Zero if change == 0 else integral.func(change, (x, lo, hi))


@lru_cache(maxsize=4096)
def log_derivative(expr: Expr, symbol: Symbol) -> Expr:
    """∂ log|expr| / ∂symbol, factor by factor.

    >>> from sympy.abc import t, x
    >>> log_derivative(t * x**t, t)
    log(x) + 1/t
    """
    if symbol not in symbols_in(expr):
        return S.Zero
    if expr.is_Mul:
        return add(*(log_derivative(factor, symbol) for factor in expr.args))
    if isinstance(expr, exp):
        return derivative(expr.args[0], symbol)
    if expr.is_Pow:
        base, exponent = expr.args
        slope = derivative(exponent, symbol)
        by_base = multiply(exponent, log_derivative(base, symbol))
        return by_base if slope is S.Zero else add(by_base, multiply(slope, log_of(base)))
    return divide(derivative(expr, symbol), expr)


def with_own_variables(expr: Expr) -> Expr:
    """Give each integral or sum a variable of its own, so that it can stand inside another."""

    def renamed(part: Expr) -> Expr:
        return part.xreplace({x: Dummy(x.name) for x in part.variables})

    return expr.replace(lambda part: isinstance(part, ExprWithLimits), renamed)


def taylor_coefficients(polynomial: Expr, x: Symbol, origin: Expr) -> list[Expr]:
    """Those of a polynomial about an origin, from the constant upwards.

    >>> from sympy.abc import t, x
    >>> taylor_coefficients(x**2, x, t)
    [t**2, 2*t, 1]
    """
    found: list[Expr] = []
    while polynomial != 0:
        found.append(substitute(polynomial, {x: origin}))
        polynomial = divide(derivative(polynomial, x), len(found))
    return found


def with_replacements(expr: Basic, rules: Mapping[Expr, Expr]) -> Basic:
    """``expr.xreplace(rules)``."""
    if expr in rules or not (expr.is_Add or expr.is_Mul or expr.is_Pow):
        return expr.xreplace(rules)
    args = tuple(with_replacements(arg, rules) for arg in expr.args)
    return expr if args == expr.args else rebuilt(expr, args)


def substitute(expr: Basic, values: Mapping[Symbol, Expr]) -> Basic:
    """Put all the values in at once, leaving bound variables alone."""
    if symbols_in(expr).isdisjoint(values):
        return expr
    if expr.is_Symbol:
        return values[expr]
    if isinstance(expr, ExprWithLimits | Subs | Derivative):
        return _past_binder(expr, frozenset((s, values[s]) for s in symbols_in(expr) & {*values}))
    if isinstance(expr, And | Or):  # SymPy raises TypeError where a comparison is not real
        parts = (partial(substitute, part, values) for part in expr.args)
        return S(by_any_part(expr, parts, (TypeError,)))
    if isinstance(expr, Piecewise):
        return _in_cases(expr, values)
    return rebuilt(expr, [substitute(arg, values) for arg in expr.args])


@lru_cache(maxsize=1024)
def _past_binder(expr: Basic, values: frozenset[tuple[Symbol, Expr]]) -> Basic:
    return expr.subs(dict(values), simultaneous=True)


def _in_cases(expr: Piecewise, values: Mapping[Symbol, Expr]) -> Basic:
    """A case that is ruled out is not looked at, since it may have no value."""
    cases = []
    for value, condition in expr.args:
        if (holds := substitute(condition, values)) is not S.false:
            cases.append((substitute(value, values), holds))
        if holds is S.true:
            break
    return expr.func(*cases) if cases else S.NaN


def by_any_part(
    condition: And | Or, parts: Iterable[Callable[[], Any]], failures: tuple[type[Exception], ...]
) -> Any:
    """One part may decide a condition though another has no value, as in (a > 0) & (t < √a).

    Each of the ``parts`` gives a truth value or a condition that is still open, or raises one of
    the ``failures``. The first failure is raised again unless some part decides.
    """
    decisive, undecided, failure = isinstance(condition, Or), [], None
    for part in parts:
        try:
            truth = part()
            if isinstance(truth, Boolean) and not isinstance(truth, BooleanAtom):
                undecided.append(truth)
            elif bool(truth) is decisive:
                return decisive
        except failures as error:
            failure = failure or error
    if failure is not None:
        raise failure
    return condition.func(*undecided) if undecided else not decisive
