"""Numerical integrals and sums that are right to the stated digits, or nan.

`integrand` moves the ends to infinity and evaluates without overflow or cancellation; `survey`
finds the mass and establishes that the tails die; `trapezoid` integrates; `sums` adds.
"""

import math
from collections.abc import Sequence

from sympy import Dummy, Expr, S, Symbol

from hellsym.expressions.calculus import substitute
from hellsym.numerics.arithmetic import FAILURES, Number, exported
from hellsym.numerics.evaluate import Point, evaluate
from hellsym.numerics.quadrature.sums import add_up
from hellsym.numerics.quadrature.trapezoid import Estimate, integrate

__all__ = ["Estimate", "estimate", "quadrature"]

_SPARE_DIGITS = (0, 3, 20)


def quadrature(
    e: Expr,
    x: Symbol,
    lo: Expr,
    hi: Expr,
    points: Sequence[Point],
    digits: int = 9,
    discrete: bool = False,
) -> list[Number]:
    """The integral of ``e`` from lo to hi, or its sum over the integers of [lo, hi], at each point.

    The result is nan where it diverges or ``digits`` cannot be reached. Positive and negative
    parts that cancel to twenty more digits than that give 0.

    >>> from sympy import Rational, S, symbols
    >>> x, t, a = symbols("x t a")
    >>> points = [{t: 3, a: Rational(-19, 20)}, {t: 3, a: -1}]
    >>> [round(value, 7) for value in quadrature((x - t) ** a, x, t, t + 1, points)]
    [20.0, nan]
    """
    return [_relative(e, x, S(lo), S(hi), point, digits, discrete) for point in points]


def _relative(
    e: Expr, x: Symbol, lo: Expr, hi: Expr, point: Point, digits: int, discrete: bool
) -> Number:
    for spare in _SPARE_DIGITS:
        value, scale = estimate(e, x, lo, hi, point, digits + spare, discrete)
        if not abs(value) * 10 ** (spare + 1) < scale:
            return exported(value, digits)
    return exported(value, digits) if abs(value) * 10 ** (digits + spare - 3) > scale else 0.0


def estimate(
    e: Expr, x: Symbol, lo: Expr, hi: Expr, point: Point, digits: int = 9, discrete: bool = False
) -> Estimate:
    """As `quadrature` at one point, but with ``digits`` relative to the integral of \\|e\\|."""
    if lo.has(x) or hi.has(x):
        bound = Dummy()
        e, x = substitute(e, {x: bound}), bound
    a, b = (evaluate(end, point, 30 if discrete else 15) for end in (lo, hi))
    try:
        if a != a or b != b:
            raise ValueError
        if discrete:
            return add_up(e, x, a, b, point, digits)
        order = b - a if math.inf in (abs(a), abs(b)) else evaluate(hi - lo, point)
        if not (order > 0 or order < 0):
            return Estimate(0.0, 0.0)
        lo, hi = (S.Infinity * v if abs(v) == math.inf else end for end, v in ((lo, a), (hi, b)))
        if order > 0:
            return integrate(e, x, lo, hi, point, digits)
        value, scale = integrate(e, x, hi, lo, point, digits)
        return Estimate(-value, scale)
    except FAILURES:
        return Estimate(math.nan, math.nan)
