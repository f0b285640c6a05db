"""The value of an expression at a point, quickly and without losing digits in silence.

The expression becomes a tree of closures, never source text. It runs in floats first. If they
overflow, lack a function or cancel, it runs again in mpmath, with as many bits as the cancellation
calls for. What still cancels at the last precision is zero.
"""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

from sympy import (
    Add,
    Basic,
    Derivative,
    Expr,
    Float,
    Integer,
    Integral,
    Mul,
    Piecewise,
    S,
    Subs,
    Sum,
    Symbol,
    Tuple,
    erf,
    erfc,
    exp,
)

from hellsym.expressions.calculus import outermost
from hellsym.numerics.arithmetic import FAILURES, Arithmetic, Number, Precise, bits_for, exported

Point = Mapping[Symbol, Any]
Closure = Callable[[Number], Number]
Leaves = Callable[[Basic], Closure | None]

_FLOAT_LOSS = 1e3  # a float result keeps twelve digits or more
_GUARD_BITS = 24
_EXTRA_BITS = (0, 128, 512)
_EXTRA_BITS_OF_INTEGRALS = (0, 64)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_CONSTANTS = {
    S.Pi: math.pi,
    S.Exp1: math.e,
    S.EulerGamma: float(S.EulerGamma),
    S.Infinity: math.inf,
    S.NegativeInfinity: -math.inf,
    S.true: True,
    S.false: False,
}


def evaluate(e: Expr, point: Point, digits: int = 15) -> Number:
    """The value of ``e`` at ``point``, or nan where it is not a real number.

    The result is a float, or an mpf if it needs more digits or range. A float may be out in its
    last three digits.

    >>> from sympy import Rational, exp, sqrt, symbols
    >>> t = symbols("t")
    >>> evaluate(exp(t) - 1, {t: Rational(1, 10**30)}), evaluate(sqrt(t), {t: -1})
    (1e-30, nan)
    """
    if digits <= 15:
        floats = Arithmetic()
        try:
            value = compiled(e, floats, constants(point, floats))(None)
            if floats.loss < _FLOAT_LOSS:
                return float(value)
        except FAILURES:
            pass
    return _precisely(e, point, digits)


def _precisely(e: Expr, point: Point, digits: int) -> Number:
    wanted = bits_for(digits)
    previous = value = None
    for extra in _EXTRA_BITS_OF_INTEGRALS if e.has(Integral, Sum) else _EXTRA_BITS:
        numbers = Precise(wanted + _GUARD_BITS + extra)
        try:
            previous, value = value, compiled(e, numbers, constants(point, numbers))(None)
        except FAILURES:
            value = None
            continue
        if numbers.loss < 2 ** (numbers.bits - wanted):
            return exported(real(value, wanted), digits)
    if value is None:
        return math.nan
    # Something cancels entirely. Either it does not matter, or the value is rounding noise.
    if previous is not None and abs(value - previous) * 2**wanted > abs(value):
        if previous == 0:
            return exported(real(value, wanted), digits) if numbers.loss < 2**extra else 0.0
        return 0.0 if abs(value) * 2**_GUARD_BITS < abs(previous) else math.nan
    return exported(real(value, wanted), digits)


def real(value: Number, bits: int) -> Number:
    """The real part of a number whose imaginary part is rounding noise, else nan."""
    if not hasattr(value, "_mpc_"):
        return value
    return value.real if abs(value.imag) * 2**bits <= abs(value.real) else math.nan


def constants(point: Point, numbers: Arithmetic) -> Leaves:
    """Leaves that give each symbol its value at ``point``."""

    def leaf(e: Basic) -> Closure | None:
        if not e.is_Symbol:
            return None
        value = point[e]
        if isinstance(value, Basic):
            return compiled(value, numbers, leaf)
        if isinstance(value, Fraction):
            return constant(numbers.ratio(value.numerator, value.denominator))
        return constant(numbers.number(value))

    return leaf


def constant(value: Number) -> Closure:
    """The closure that ignores its argument."""
    return lambda _: value


def compiled(e: Basic, numbers: Arithmetic, leaves: Leaves) -> Closure:
    """``e`` as a function of one argument, which is handed to the closures from ``leaves``."""
    if e.is_Rational:
        return constant(numbers.ratio(e.p, e.q))
    if leaf := leaves(e):
        return leaf
    if not e.args and not isinstance(e, Tuple):
        return constant(number_of(e, numbers))
    if isinstance(e, (Integral, Sum)):
        return _nested(e, numbers, leaves)
    if isinstance(e, Subs):
        values = {v: compiled(at, numbers, leaves) for v, at in zip(*e.args[1:], strict=True)}
        return compiled(e.expr, numbers, lambda part: _bound(part, values, leaves))
    if isinstance(e, Derivative):
        return _derivative(e, numbers, leaves)
    if isinstance(e, Piecewise):
        cases = [[compiled(part, numbers, leaves) for part in case.args] for case in e.args]
        return lambda u: next((value(u) for value, holds in cases if holds(u)), math.nan)
    if e.is_Add and (other := complemented(e)) is not None:
        return compiled(other, numbers, leaves)
    if e.is_Add and (z := exponent_of_expm1(e)) is not None:
        exponent, sign = compiled(z, numbers, leaves), 1 if S.NegativeOne in e.args else -1
        return lambda u: sign * numbers.expm1(exponent(u))
    operation = operation_of(e, numbers)
    parts = [compiled(part, numbers, leaves) for part in e.args]
    if len(parts) == 1:
        (only,) = parts
        return lambda u: operation(only(u))
    if len(parts) == 2:
        left, right = parts
        return lambda u: operation(left(u), right(u))
    return lambda u: operation(*[part(u) for part in parts])


@lru_cache(maxsize=4096)
def complemented(e: Add) -> Expr | None:
    """A sum with 1 ± erf(z) or 2 − erfc(z) in it as one erfc: in a tail no precision is enough."""
    for term in e.args:
        for f in Mul.make_args(term):
            if isinstance(f, (erf, erfc)):
                c, z = term / f, f.args[0]
                ways = [(c, c, -z), (-c, -c, z)] if isinstance(f, erf) else [(-2 * c, -c, -z)]
                for partner, factor, argument in ways:
                    if partner in e.args:
                        rest = (other for other in e.args if other not in (term, partner))
                        return Add(factor * erfc(argument, evaluate=False), *rest)
    return None


def exponent_of_expm1(e: Add) -> Expr | None:
    """z, if ``e`` is ±(exp(z) − 1)."""
    number, rest = e.as_coeff_Add()
    power = -rest if number == 1 else rest
    return power.exp if abs(number) == 1 and isinstance(power, exp) else None


def number_of(e: Basic, numbers: Arithmetic) -> Number:
    if e in _CONSTANTS and (numbers.bits == Arithmetic.bits or not e.is_NumberSymbol):
        return _CONSTANTS[e]
    if e is S.ImaginaryUnit:
        return numbers.number(1j)
    if e.is_Float or e.is_NumberSymbol:
        return numbers.number(e._to_mpmath(numbers.bits, allow_ints=False))
    raise ValueError


def operation_of(e: Basic, numbers: Arithmetic) -> Callable[..., Number]:
    if e.is_Add:
        return numbers.add
    if e.is_Mul:
        return numbers.multiply
    if e.is_Pow:
        return numbers.power
    if isinstance(e, exp):
        return numbers.exp
    if e.is_Relational:
        return lambda left, right: _COMPARISONS[e.rel_op](left, right)
    if isinstance(e, Tuple):
        return lambda *entries: list(entries)
    if known := numbers.function(type(e).__name__):
        return known
    if not isinstance(numbers, Precise) or not e.is_Function:
        raise NotImplementedError

    def through_sympy(*values: Number) -> Number:
        exact = [
            Integer(int(v)) if v % 1 == 0 else Float(v, precision=numbers.bits) for v in values
        ]
        return numbers.number(e.func(*exact)._to_mpmath(numbers.bits))

    return through_sympy


def _bound(e: Basic, values: Mapping[Symbol, Closure], leaves: Leaves) -> Closure | None:
    if e in values:
        return values[e]
    return None if e.has(*values) else leaves(e)


def _derivative(e: Derivative, numbers: Arithmetic, leaves: Leaves) -> Closure:
    """A derivative that SymPy leaves unevaluated, such as that of ζ(s)."""
    if not isinstance(numbers, Precise):
        raise NotImplementedError
    free = {symbol: compiled(symbol, numbers, leaves) for symbol in e.free_symbols}
    symbols, orders = zip(*e.variable_count, strict=True)
    ctx = numbers.library

    def value(u: Number) -> Number:
        point = {symbol: closure(u) for symbol, closure in free.items()}

        def moved(*at: Number) -> Number:
            shifted = point | dict(zip(symbols, at, strict=True))
            finer = Precise(ctx.prec)
            return compiled(e.expr, finer, constants(shifted, finer))(None)

        return ctx.diff(moved, [point[s] for s in symbols], [int(n) for n in orders])

    return value


def _nested(e: Integral | Sum, numbers: Arithmetic, leaves: Leaves) -> Closure:
    free = {symbol: compiled(symbol, numbers, leaves) for symbol in e.free_symbols}
    digits = max(12, int((numbers.bits - _GUARD_BITS) * math.log10(2)))

    def value(u: Number) -> Number:
        result = integrated(e, frozenset((s, closure(u)) for s, closure in free.items()), digits)
        loss = numbers.loss
        numbers.activate()
        numbers.loss = loss
        if result != result and isinstance(numbers, Precise):
            raise ValueError
        return numbers.number(result) if result == result else result

    return value


@lru_cache(maxsize=256)
def integrated(e: Integral | Sum, point: frozenset[tuple[Symbol, Number]], digits: int) -> Number:
    """The value of an integral or a sum, remembered: a normaliser is wanted again and again."""
    from hellsym.numerics.quadrature import quadrature  # each of the two calls the other

    body, x, lo, hi = outermost(e)
    return quadrature(body, x, lo, hi, [dict(point)], digits, isinstance(e, Sum))[0]
