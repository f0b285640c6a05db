"""Numerical integrals and sums that are right to the stated digits, or nan.

`integrand` moves the ends to infinity and evaluates without overflow or cancellation; `features`
reads kinks and likely modes off the formula; `survey` finds the mass and establishes that the tails
die; `trapezoid` integrates; `sums` adds. `batch` does the easy cases at many points at once,
and the many integrals of a matrix together. It needs NumPy, which the rest does without, since a
derivation is over before NumPy could be imported.

An integral may carry a ``weight``: the density that it averages over, and that density's mass. The
density is then integrated first. Its modes guide the survey of the integrand, however that has been
rewritten, and a mass that comes out wrong shows that a mode was missed.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from sympy import Basic, Dummy, Expr, Integral, S, Sum, Symbol, Tuple, default_sort_key

from hellsym.expressions.calculus import outermost, substitute, symbols_in
from hellsym.numerics.arithmetic import FAILURES, Number, exported
from hellsym.numerics.closures import Assignment, Evaluator
from hellsym.numerics.quadrature.integrand import AnchoredPlace
from hellsym.numerics.quadrature.near import Unreachable
from hellsym.numerics.quadrature.shapes import Group, is_nested, with_named_ends
from hellsym.numerics.quadrature.sums import add_up
from hellsym.numerics.quadrature.trapezoid import IntegralEstimate, Integrator

__all__ = ["IntegralEstimate", "estimate", "integrated", "is_nested", "quadrature", "with_error"]

_SPARE_DIGITS = (0, 3, 20)
_MASS_DIGITS = 9
_SHORT_PATIENCE = 100  # see `Evaluator.patience`
_INNER_DIGITS = 11
_OUTER_DIGITS = (10, 8, 6)  # fewer digits need less of the tails, where inner integrals fail
_INFINITIES = {math.inf: S.Infinity, -math.inf: S.NegativeInfinity}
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
    if not is_nested(e):
        return _relative(lambda n: _estimate_of(e, values, n), digits)
    return exported(_nested(e, values)[0], digits)


def with_error(
    e: Integral | Sum, group: Group, point: Assignment, digits: int
) -> tuple[Number, Number]:
    """The value, and a bound on its error. Several variables give some 10 digits at most.

    The others of its ``group`` are found with it, and remembered.
    """
    named, ends = with_named_ends(Tuple(*group))
    place, group, point = group.index(e), named.args, {**point, **ends}
    e = group[place]

    def values_in(*formulas: Basic) -> _Values:
        return frozenset((s, point[s]) for formula in formulas for s in symbols_in(formula))

    if is_nested(e):
        return _nested(e, values_in(e))
    if isinstance(e, Integral) and (found := _together(group, values_in(*group), digits)):
        return found[place]
    value, scale = _estimate_of(e, values_in(e), digits)
    return value, scale / 10**digits


@lru_cache(maxsize=64)
def _together(group: Group, values: _Values, digits: int) -> list[tuple[Number, Number]] | None:
    from hellsym.numerics.quadrature.batch.sharpened import sharpened

    at = Evaluator(dict(values), integrated)
    try:
        return sharpened(group, sorted(at.point, key=default_sort_key), at, digits)
    except FAILURES:
        return None


@lru_cache(maxsize=256)
def _nested(e: Integral | Sum, values: _Values) -> tuple[Number, Number]:
    """In one batch; or else node by node, with the inner integrals still in floats."""
    import numpy as np

    from hellsym.numerics.quadrature import batch

    at = Evaluator(dict(values), lambda inner, where, _: integrated(inner, where, _INNER_DIGITS))
    symbols = sorted(symbols_in(e), key=default_sort_key)
    found = batch.integrals(e, symbols, [np.array([float(at(symbol))]) for symbol in symbols])
    value, error = (float(field[0]) for field in found)
    if value != value and _depth(e) == 2:
        for digits in _OUTER_DIGITS:
            value, scale = _estimate(*outermost(e), at, digits, isinstance(e, Sum))
            if (error := scale / 10**digits) == error:
                break
    # What cancels to the rounding of floats is 0, as the integral of an odd function is.
    return (0.0, 0.0) if abs(value) < error / 10 else (value, error)


def _depth(e: Basic) -> int:
    """The most variables that lie within one another."""
    inner = max(map(_depth, e.args), default=0)
    return inner + len(e.limits) if isinstance(e, (Integral, Sum)) else inner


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
    patient: bool = True,
) -> IntegralEstimate:
    """As `quadrature` at one point, but with ``digits`` relative to the integral of \\|e\\|.

    Unless ``patient``, it is nan as soon as more than a few dozen nodes have needed mpmath.
    """
    at = Evaluator(point, integrated)
    at.patience = math.inf if patient else _SHORT_PATIENCE
    return _estimate(e, x, lo, hi, at, digits, discrete)


def _estimate(
    e: Expr, x: Symbol, lo: Expr, hi: Expr, at: Evaluator, digits: int, discrete: bool
) -> IntegralEstimate:
    if lo.has(x) or hi.has(x):
        bound = Dummy()
        e, x = substitute(e, {x: bound}), bound
    try:
        return _over(e, lo, hi, Integrator(x, at, digits), discrete)
    except FAILURES:
        return _NO_ESTIMATE


@lru_cache(maxsize=1024)
def _estimate_of(e: Integral | Sum, values: _Values, digits: int) -> IntegralEstimate:
    """As `estimate`, and remembered: a normaliser is wanted again and again."""
    body, x, lo, hi = outermost(e)
    discrete, weight = isinstance(e, Sum), getattr(e, "weight", None)
    if weight is None or lo.has(x) or hi.has(x):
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
) -> tuple[AnchoredPlace, ...]:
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
    lo, hi = _INFINITIES.get(a, lo), _INFINITIES.get(b, hi)
    if order > 0:
        return integrator.integrate(e, lo, hi)
    value, scale = integrator.integrate(e, hi, lo)
    return IntegralEstimate(-value, scale)
