"""A value at one point that is right to 8 digits, or an error that says why there is none.

The formula is evaluated in `balls`, with more and more bits. Where it is undefined at the point
itself, it is evaluated ever nearer to the point, from every side, until the values agree.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from sympy import Basic, Expr, Integral, Rational, Sum, Symbol, default_sort_key
from sympy.core.relational import Relational

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.numerics.arithmetic import Number
from hellsym.numerics.balls import Ball, Balls, NoCase, TooCoarse, Undefined
from hellsym.numerics.closures import Assignment
from hellsym.numerics.determinants import Determinant

TOLERANCE = 2e-9
_UNDERFLOW = 1e-320  # a float holds nothing of a smaller value
_BITS = (96, 192, 384, 768, 1280, 2304, 4096, 8192)
_BITS_OF_INTEGRALS = (96, 119, 149, 192, 288)  # quadrature to 10, 17, 26, 39 and 68 digits
_CANCELLED = 1e-25
"""Integrals that cancel to 10 digits and this factor more, and to less than this size, give 0."""
_DEPTHS = (64, 80, 160, 320, 640, 1280)  # a limit is approached to a distance of 2⁻ᵈᵉᵖᵗʰ
_DEPTHS_OF_INTEGRALS = (20, 28, 56)


class _NoValue(ArithmeticError):
    """Carries the reason."""


class _NotReal(_NoValue):
    pass


def checked_value(expr: Expr, point: Assignment, floats_cancel: bool = False) -> float:
    """The value at a point of numbers or exact formulas. An infinite one stands for a limit.

    If ``floats_cancel``, quadrature to the digits of floats is known to be in vain.
    """
    point = {symbol: point[symbol] for symbol in sorted(symbols_in(expr), key=default_sort_key)}
    try:
        value = _at_or_near(expr, {**point, **_on_cuts(expr, point)}, _BITS[0] * floats_cancel)
        if math.inf > abs(value) and math.isinf(float(value)):
            raise _NoValue("it is too large for a float. Evaluate its logarithm")
    except _NoValue as reason:
        place = ", ".join(f"{symbol} = {_shown(value)}" for symbol, value in point.items())
        where = f" at {place}" if place else ""
        raise Unsupported(f"{_shown(expr)} has no value{where}: {reason}.") from None
    return float(value)


def _shown(value: Any, length: int = 70) -> str:
    try:
        text = str(value).removesuffix(".0")
    except ValueError:  # it holds an integer too long for Python to print
        text = "..."
    return text if len(text) <= length else text[:length] + "..."


def _on_cuts(expr: Expr, point: Assignment) -> Assignment:
    """The float 0.3 is not 3/10, but where a condition asks whether t ≤ 3/10 it is meant to be."""
    sides = (pair for e in expr.atoms(Relational) for pair in (e.args, e.args[::-1]))
    return {
        symbol: cut
        for symbol, cut in sides
        if isinstance(point.get(symbol), float) and cut.is_number and point[symbol] == float(cut)
    }


def _at_or_near(expr: Expr, point: Assignment, fewest_bits: int) -> Number:
    if any(value != value for value in point.values()):
        raise _NoValue("nan is not a number")
    moved = {symbol for symbol, value in point.items() if _is_infinite(value)}
    counts = {s for e in expr.atoms(Sum) for ends in e.limits for s in symbols_in(ends)}
    while True:
        try:
            return _limit(expr, point, moved) if moved else _value(expr, point, fewest_bits)
        except Undefined as undefined:
            more = (symbols_in(undefined.part) & point.keys()) - counts - moved
            if not more:
                raise _NoValue(_why_undefined(undefined)) from None
            moved |= more


def _why_undefined(undefined: Undefined) -> str:
    part = _shown(undefined.part)
    if isinstance(undefined, NoCase):
        return "none of its cases applies there"
    if isinstance(undefined.part, (Integral, Sum)):
        kind = "an integral" if isinstance(undefined.part, Integral) else "a sum"
        if any(len(ends) != 3 for ends in undefined.part.limits):
            return f"{kind} in it has no limits"
        return f"{kind} in it diverges, or quadrature cannot find 8 digits of it"
    if isinstance(undefined.part, DataFunction):
        return f"{part} is not defined there, or is beyond the reach of floats"
    if isinstance(undefined, TooCoarse):
        return f"the digits of {part} cancel beyond reach"
    return f"{part} is not defined there" if undefined.part.args else "it is not defined there"


def _is_infinite(value: Any) -> bool:
    return bool(value.is_infinite if isinstance(value, Basic) else abs(value) == math.inf)


def _value(expr: Expr, point: Assignment, fewest_bits: int) -> Number:
    """The value at the point itself."""
    has_integrals = expr.has(Integral, Sum)
    ladder = [b for b in (_BITS_OF_INTEGRALS if has_integrals else _BITS) if b > fewest_bits]
    if not ladder:  # no quadrature has the digits that tell this point from its neighbour
        raise Undefined(min(expr.atoms(Integral, Sum), key=default_sort_key))
    widest, may_vanish = 0, has_integrals and not expr.has(Determinant)  # which is never 0
    for bits in ladder:
        try:
            ball = _ball(expr, point, bits, last=bits == ladder[-1])
        except TooCoarse:
            if bits == ladder[-1]:
                raise
            continue
        if (value := _settled(ball)) is not None:
            return value
        widest = max(widest, ball.radius)
        if may_vanish and abs(ball.middle) <= ball.radius < _CANCELLED * min(widest, 1):
            return 0.0  # as the integral of an odd function is; no quadrature can show more
    raise _NoValue("its digits cancel beyond reach")


def _ball(expr: Expr, point: Assignment, bits: int, last: bool) -> Ball:
    """Beside integrals, the other parts get more bits for as long as that narrows the ball.

    What is left of its radius is then the error of the integrals.
    """
    ball = Balls(point, bits, last).value(expr)
    for extra in _BITS if expr.has(Integral, Sum) else ():
        if _settled(ball) is not None:
            break
        wider, ball = ball, Balls(point, bits, last, extra).value(expr)
        if ball.radius > wider.radius / 2:
            break
    return ball


def _settled(ball: Ball) -> Number | None:
    middle, radius = ball
    if radius <= TOLERANCE / 4 * abs(middle):
        if abs(middle.imag) > TOLERANCE * abs(middle):
            raise _NotReal("it is not a real number there")
        return middle.real
    return 0.0 if abs(middle) + radius < _UNDERFLOW else None


def _limit(expr: Expr, point: Assignment, moved: set[Symbol]) -> Number:
    """The common limit from every side on which the formula is real."""
    sizes = [abs(float(value)) for value in point.values()]
    scale = max((abs(math.log2(size)) for size in sizes if 0 < size < math.inf), default=0)
    depths = _DEPTHS_OF_INTEGRALS if expr.has(Integral, Sum) else _DEPTHS
    earlier: list[tuple[int, Number, Number]] = []
    for depth in (depth + int(scale) for depth in depths):
        values = [*_values_near(expr, point, moved, depth)]
        if not values:
            raise _NotReal("it is not a real number there, nor near there")
        mean, spread = sum(values) / len(values), max(values) - min(values)
        if abs(mean) + spread < _UNDERFLOW:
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
            except (_NotReal, NoCase):
                continue


def _shifted(value: Any, step: Fraction) -> Any:
    if _is_infinite(value):
        return (1 if value > 0 else -1) / abs(step)
    return value + Rational(step) if isinstance(value, Basic) else Fraction(value) + step
