"""Values that are right to 8 digits, or an error that says why there is none.

Three methods are tried in turn, each only at the points that the one before left open:

1. floats on whole arrays, with a bound on their rounding error;
2. `balls` in mpmath, with more and more bits;
3. where the formula is undefined at the point itself, its values ever nearer to the point.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sympy import Basic, Expr, Integral, Rational, S, Sum, Symbol, default_sort_key
from sympy.core.relational import Relational

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.numerics.arithmetic import Number
from hellsym.numerics.balls import Ball, Balls, TooCoarse, Undefined
from hellsym.numerics.closures import Assignment
from hellsym.numerics.unevaluated import evaluable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

TOLERANCE = 2e-9
NEGLIGIBLE = 1e-290
"""Floats lose digits not far below this size, so a smaller value may be given as 0."""

_BITS = (96, 192, 384, 1152, 3072, 8192)
_BITS_OF_INTEGRALS = (96, 128, 192, 288)  # quadrature to 12, 21, 40 and 69 digits
_CANCELLED = 1e-25  # beyond the first 12 digits of the parts
_DEPTHS = (64, 80, 160, 320, 640, 1280)  # a limit is approached to a distance of 2⁻ᵈᵉᵖᵗʰ
_DEPTHS_OF_INTEGRALS = (20, 28, 56)


class _NoValue(ArithmeticError):
    """Carries the reason."""


class _NotReal(_NoValue):
    pass


def checked_values(expr: Expr, values: Mapping[Symbol, Any]) -> "NDArray[np.float64]":
    """``expr`` at arrays of values that broadcast. A lone value may also be an exact formula.

    >>> from sympy import sin
    >>> from sympy.abc import t
    >>> checked_values((t - sin(t)) / t**3, {t: [0, 1e-20, 1]})
    array([0.16666667, 0.16666667, 0.15852902])
    >>> checked_values(1 / t, {t: [1, 0]})
    Traceback (most recent call last):
    hellsym.errors.Unsupported: 1/t has no value at t = 0: it has no finite limit there.
    """
    import numpy as np

    expr = S(expr)
    exact = {s: value for s, value in values.items() if isinstance(value, Basic)}
    arrays = {s: np.asarray(value, dtype=float) for s, value in values.items() if s not in exact}
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    symbols = sorted(symbols_in(expr) - exact.keys(), key=default_sort_key)
    columns = [np.broadcast_to(arrays[symbol], shape).ravel() for symbol in symbols]
    result = np.full(math.prod(shape), math.nan)
    if len(result) > 1 or not (exact or expr.has(Integral, Sum)):
        result[:] = _in_floats(expr, dict(zip(symbols, columns, strict=True)), exact)
    found: dict[tuple[float, ...], float] = {}
    with np.errstate(all="ignore"):  # the quadrature meets overflows, and mends them
        for k in np.flatnonzero(np.isnan(result)):
            place = tuple(float(column[k]) for column in columns)
            if place not in found:
                found[place] = checked_value(expr, exact | dict(zip(symbols, place, strict=True)))
            result[k] = found[place]
    return result.reshape(shape)


def _in_floats(expr: Expr, columns: Mapping[Symbol, Any], exact: Mapping[Symbol, Expr]) -> Any:
    """The values that floats can vouch for, and nan elsewhere."""
    import numpy as np

    inputs, rounded = dict(columns), []
    for symbol in sorted(symbols_in(expr) & exact.keys(), key=default_sort_key):
        inputs[symbol] = float(exact[symbol])
        if not math.isfinite(inputs[symbol]):
            return math.nan
        if (rest := exact[symbol] - Rational(inputs[symbol])) != 0:
            rounded.append((symbol, rest))
    value, error = _bounded(expr, tuple(inputs), tuple(rounded))(*inputs.values())
    good = (error < TOLERANCE * abs(value)) | (abs(value) + error < NEGLIGIBLE)
    return np.where(good, value, math.nan)


@lru_cache(maxsize=256)
def _bounded(
    expr: Expr, symbols: tuple[Symbol, ...], rounded: tuple[tuple[Symbol, Expr], ...]
) -> Callable[..., Any]:
    """``rounded`` has what floats leave out of exact values; adding it brings in their error."""
    from hellsym.numerics.arrays import with_errors

    whole = substitute(evaluable(expr), {symbol: symbol + rest for symbol, rest in rounded})
    return with_errors(whole, symbols)


def checked_value(expr: Expr, point: Assignment) -> float:
    """The same at one point, by mpmath alone."""
    point = {symbol: point[symbol] for symbol in sorted(symbols_in(expr), key=default_sort_key)}
    try:
        value = _at_or_near(expr, point | _on_cuts(expr, point))
        if math.inf > abs(value) and math.isinf(float(value)):
            raise _NoValue("it is too large for a float. Evaluate its logarithm")
    except _NoValue as reason:
        place = ", ".join(f"{symbol} = {_shown(value)}" for symbol, value in point.items())
        where = f" at {place}" if place else ""
        raise Unsupported(f"{_shown(expr)} has no value{where}: {reason}.") from None
    return float(value)


def _shown(value: Any, length: int = 70) -> str:
    text = str(value).removesuffix(".0")
    return text if len(text) <= length else text[:length] + "..."


def _on_cuts(expr: Expr, point: Assignment) -> Assignment:
    """The float 0.3 is not 3/10, but where a condition asks whether t ≤ 3/10 it is meant to be."""
    sides = (pair for e in expr.atoms(Relational) for pair in (e.args, e.args[::-1]))
    return {
        symbol: cut
        for symbol, cut in sides
        if isinstance(point.get(symbol), float) and cut.is_number and point[symbol] == float(cut)
    }


def _at_or_near(expr: Expr, point: Assignment) -> Number:
    if any(value != value for value in point.values()):
        raise _NoValue("nan is not a number")
    moved = {symbol for symbol, value in point.items() if _is_infinite(value)}
    counts = {s for e in expr.atoms(Sum) for ends in e.limits for s in symbols_in(ends[1:])}
    while True:
        try:
            return _limit(expr, point, moved) if moved else _value(expr, point)
        except Undefined as undefined:
            more = (symbols_in(undefined.part) & point.keys()) - counts - moved
            if not more:
                raise _NoValue(_why_undefined(undefined)) from None
            moved |= more


def _why_undefined(undefined: Undefined) -> str:
    part = _shown(undefined.part)
    if isinstance(undefined.part, (Integral, Sum)):
        return f"{part} diverges, or quadrature cannot find 8 digits of it"
    if isinstance(undefined, TooCoarse):
        return f"the digits of {part} cancel beyond reach"
    return f"{part} is not defined there" if undefined.part.args else "it is not defined there"


def _is_infinite(value: Any) -> bool:
    return bool(value.is_infinite if isinstance(value, Basic) else abs(value) == math.inf)


def _value(expr: Expr, point: Assignment, fewest_bits: int = 0) -> Number:
    """The value at the point itself."""
    has_integrals = expr.has(Integral, Sum)
    ladder = [b for b in (_BITS_OF_INTEGRALS if has_integrals else _BITS) if b > fewest_bits]
    widest = 0
    for bits in ladder:
        try:
            ball = Balls(point, bits, last=bits == ladder[-1])(expr)
        except TooCoarse:
            if bits == ladder[-1]:
                raise
            continue
        if (value := _settled(ball)) is not None:
            return value
        widest = max(widest, ball.radius)
        if has_integrals and abs(ball.middle) <= ball.radius < _CANCELLED * widest:
            return 0.0  # as the integral of an odd function is; no quadrature can show more
    raise _NoValue("its digits cancel beyond reach")


def _settled(ball: Ball) -> Number | None:
    middle, radius = ball
    if radius <= TOLERANCE / 4 * abs(middle):
        if abs(middle.imag) > TOLERANCE * abs(middle):
            raise _NotReal("it is not a real number there")
        return middle.real
    return 0.0 if abs(middle) + radius < NEGLIGIBLE else None


def _limit(expr: Expr, point: Assignment, moved: set[Symbol]) -> Number:
    """The common limit from every side on which the formula is real."""
    sizes = [abs(float(value)) for value in point.values()]
    scale = max((abs(math.log2(size)) for size in sizes if 0 < size < math.inf), default=0)
    depths = _DEPTHS_OF_INTEGRALS if expr.has(Integral, Sum) else _DEPTHS
    earlier: list[tuple[int, Number, Number]] = []
    for depth in (depth + int(scale) for depth in depths):
        values = [*_values_near(expr, point, moved, depth)]
        if not values:
            raise _NotReal("it is not a real number near there")
        mean, spread = sum(values) / len(values), max(values) - min(values)
        if abs(mean) + spread < NEGLIGIBLE:
            return 0.0
        if earlier:
            # A slope parts the sides in proportion to the distance; a jump parts them for good.
            last_depth, last_mean, last_spread = earlier[-1]
            jump = spread - last_spread * 2.0 ** (1 + last_depth - depth)
            if max(abs(mean - last_mean), jump) <= TOLERANCE * abs(mean):
                return mean
            if abs(mean) + spread > 2**40 * (abs(last_mean) + last_spread) > 0:
                break
        earlier.append((depth, mean, spread))
    _, first_mean, first_spread = earlier[0]
    if abs(mean) + spread < 2.0 ** (-depth / 8) * (abs(first_mean) + first_spread):
        return 0.0  # it falls like a power of the distance, all the way
    raise _NoValue("it has no finite limit there")


def _values_near(expr: Expr, point: Assignment, moved: set[Symbol], depth: int) -> Iterator[Number]:
    """At the ends of a short line through the point; with several symbols, of two lines."""
    order = sorted(moved, key=default_sort_key)
    for line in range(min(len(order), 2)):
        for side in (1, -1):
            near = dict(point)
            for k, symbol in enumerate(order):
                slope = Fraction(16 + 7 * k * k + 3 * k, 16) * (-3 if line and k % 2 else 1)
                near[symbol] = _shifted(point[symbol], side * slope / 2**depth)
            try:
                yield _value(expr, near, depth)
            except _NotReal:
                continue
            except Undefined as undefined:
                if undefined.part is not S.NaN:  # which is beyond the last case of a Piecewise
                    raise


def _shifted(value: Any, step: Fraction) -> Any:
    if _is_infinite(value):
        return (1 if value > 0 else -1) / abs(step)
    return value + Rational(step) if isinstance(value, Basic) else Fraction(value) + step
