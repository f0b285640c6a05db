"""Numerical integrals and sums that are right to the stated digits, or nan.

`integrand` moves the ends to infinity and evaluates without overflow or cancellation; `features`
reads kinks and likely modes off the formula; `survey` finds the mass and establishes that the tails
die; `trapezoid` integrates; `sums` adds.

An integral may carry a ``weight``: the density that it averages over, and that density's mass. The
density is then integrated first. Its modes guide the survey of the integrand, however that has been
rewritten, and a mass that comes out wrong shows that a mode was missed.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from sympy import Dummy, Expr, Integral, S, Sum, Symbol

from hellsym.expressions.calculus import outermost, substitute
from hellsym.numerics.arithmetic import FAILURES, Number, exported
from hellsym.numerics.closures import Assignment, Evaluator
from hellsym.numerics.quadrature.integrand import Place, Unreachable
from hellsym.numerics.quadrature.sums import add_up
from hellsym.numerics.quadrature.trapezoid import IntegralEstimate, Integrator

__all__ = ["IntegralEstimate", "estimate", "estimate_of", "integrated", "quadrature"]

_SPARE_DIGITS = (0, 3, 20)
_MASS_DIGITS = 9
_NO_ESTIMATE = IntegralEstimate(math.nan, math.nan)

_Values = frozenset[tuple[Symbol, Number]]


def quadrature(
    e: Expr,
    x: Symbol,
    lo: Expr,
    hi: Expr,
    points: Sequence[Assignment],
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

    def at(point: Assignment) -> Number:
        return _relative(lambda n: estimate(e, x, S(lo), S(hi), point, n, discrete), digits)

    return [at(point) for point in points]


def integrated(e: Integral | Sum, values: _Values, digits: int) -> Number:
    """As `quadrature`, for an unevaluated integral or sum."""
    return _relative(lambda n: estimate_of(e, values, n), digits)


def _relative(estimate_to: Callable[[int], IntegralEstimate], digits: int) -> Number:
    for spare in _SPARE_DIGITS:
        value, scale = estimate_to(digits + spare)
        if not abs(value) * 10 ** (spare + 1) < scale:
            return exported(value, digits)
    return exported(value, digits) if abs(value) * 10 ** (digits + spare - 3) > scale else 0.0


def estimate(
    e: Expr,
    x: Symbol,
    lo: Expr,
    hi: Expr,
    point: Assignment,
    digits: int = 9,
    discrete: bool = False,
) -> IntegralEstimate:
    """As `quadrature` at one point, but with ``digits`` relative to the integral of \\|e\\|."""
    if lo.has(x) or hi.has(x):
        bound = Dummy()
        e, x = substitute(e, {x: bound}), bound
    try:
        return _over(e, lo, hi, Integrator(x, Evaluator(point, integrated), digits), discrete)
    except FAILURES:
        return _NO_ESTIMATE


@lru_cache(maxsize=1024)
def estimate_of(e: Integral | Sum, values: _Values, digits: int) -> IntegralEstimate:
    """As `estimate`, and remembered: a normaliser is wanted again and again."""
    body, x, lo, hi = outermost(e)
    discrete, weight = isinstance(e, Sum), getattr(e, "weight", None)
    if weight is None or len(e.limits) > 1 or lo.has(x) or hi.has(x):
        return estimate(body, x, lo, hi, dict(values), digits, discrete)
    try:
        modes = _modes(weight, x, lo, hi, values, discrete)
        integrator = Integrator(x, Evaluator(dict(values), integrated), digits, modes)
        value, scale = _over(body, lo, hi, integrator, discrete)
    except FAILURES:
        return _NO_ESTIMATE
    return IntegralEstimate(value, scale)


@lru_cache(maxsize=1024)
def _modes(
    weight: Sequence[Expr], x: Symbol, lo: Expr, hi: Expr, values: _Values, discrete: bool
) -> tuple[Place, ...]:
    """Where a density has its mass, checked against that mass if it is known."""
    density, *known = weight
    at = Evaluator(dict(values), integrated)
    integrator = Integrator(x, at, _MASS_DIGITS)
    try:
        found, scale = _over(density, lo, hi, integrator, discrete)
    except FAILURES:
        if known:
            raise
        return ()  # a weight need not be integrable by itself
    if any(abs(at(mass) - found) > 10.0 ** (1 - _MASS_DIGITS) * scale for mass in known):
        raise Unreachable
    return tuple(integrator.modes)


def _over(e: Expr, lo: Expr, hi: Expr, integrator: Integrator, discrete: bool) -> IntegralEstimate:
    at = integrator.at
    a, b = (at(end, 30 if discrete else 15) for end in (lo, hi))
    if a != a or b != b:
        raise ValueError
    if discrete:
        return add_up(e, a, b, integrator)
    order = b - a if math.inf in (abs(a), abs(b)) else at(hi - lo)
    if not (order > 0 or order < 0):
        return IntegralEstimate(0.0, 0.0)
    lo, hi = (S.Infinity * v if abs(v) == math.inf else end for end, v in ((lo, a), (hi, b)))
    if order > 0:
        return integrator.integrate(e, lo, hi)
    value, scale = integrator.integrate(e, hi, lo)
    return IntegralEstimate(-value, scale)
