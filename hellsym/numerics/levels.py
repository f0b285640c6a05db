"""Sums of functions that level off, written so that their levels cancel exactly.

At z = 40, Φ(z + 1) − Φ(z) is a difference of two numbers that agree to 350 digits, and further
out no precision is enough. Written as Φ(−z) − Φ(−z − 1) it loses nothing. Which way to write a
function depends on its argument, so a sum has one form for each pattern of tails.

This serves single numbers, and writes a form only once a point has called for it. Arrays and
samplers need all the forms in one formula, which `logarithm.tails` writes.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sympy import (
    Add,
    Expr,
    Mul,
    S,
    atan,
    erf,
    erfc,
    exp,
    expand,
    gamma,
    log,
    lowergamma,
    pi,
    sqrt,
    tanh,
    uppergamma,
)

from hellsym.expressions.arithmetic import add, divide, exponential, multiply, negate, subtract
from hellsym.expressions.calculus import size, symbols_in
from hellsym.functions import Phi
from hellsym.functions.logarithms import expm1, log1p
from hellsym.functions.record import below, choose

_FEW_TERMS, _SHORT = 3, 60  # a sum beyond these is not searched for a root that cancels

Level = tuple[Expr, Expr]
"""A limit, and the small remainder that is added to it."""


class _Levelling(NamedTuple):
    """A function as a level and a remainder: where ``gauge`` is below −1, and where above 1."""

    gauge: Expr
    low: Level | None
    high: Level | None


def _normal(z: Expr, low: int, high: int) -> _Levelling:
    """For low + (high − low)·Φ(z)."""
    return _Levelling(z, (S(low), (high - low) * Phi(z)), (S(high), (low - high) * Phi(-z)))


def _logistic(z: Expr, low: Expr, high: Expr) -> _Levelling:
    """For low + (high − low)/(1 + e⁻ᶻ)."""
    rise = divide(subtract(high, low), add(1, exponential(negate(z))))
    fall = divide(subtract(low, high), add(1, exponential(z)))
    return _Levelling(z, (low, rise), (high, fall))


def _near_one(small: Expr, logarithm: Expr) -> _Levelling | None:
    """For a function whose ``logarithm`` vanishes with ``small``, if that is like c·bᶻ."""
    base, z = small.as_coeff_Mul()[1].as_base_exp()
    if z.is_Number or (base is not S.Exp1 and base.args and not base.is_number):
        return None
    return _Levelling(negate(multiply(z, log(base))), None, (S.One, expm1(logarithm)))


_TAILS: dict[type, Callable[..., _Levelling | None]] = {
    Phi: lambda z: _normal(z, 0, 1),
    erf: lambda z: _normal(sqrt(2) * z, -1, 1),
    erfc: lambda z: _normal(-sqrt(2) * z, 0, 2),
    exp: lambda w: _near_one(w, w) if isinstance(w.as_coeff_Mul()[1], exp) else None,
    tanh: lambda z: _logistic(2 * z, S.NegativeOne, S.One),
    atan: lambda z: _Levelling(z, (-pi / 2, -atan(1 / z)), (pi / 2, -atan(1 / z))),
    lowergamma: lambda a, z: _Levelling(z - a, None, (gamma(a), -uppergamma(a, z))),
    uppergamma: lambda a, z: _Levelling(z - a - 1, (gamma(a), -lowergamma(a, z)), None),
}


@lru_cache(maxsize=4096)
def _tails(factor: Expr) -> _Levelling | None:
    if type(factor) in _TAILS:
        return _TAILS[type(factor)](*factor.args)
    if not (factor.is_Pow and factor.base.is_Add and S.One in factor.base.args):
        return None
    rest = subtract(factor.base, 1)
    if factor.exp == -1 and isinstance(rest, exp):
        return _logistic(-rest.exp, S.Zero, S.One)
    return None if factor.exp.is_Integer else _near_one(rest, multiply(factor.exp, log1p(rest)))


@lru_cache(maxsize=4096)
def _levelling(e: Add) -> tuple[Expr, ...]:
    """Those of all the terms."""
    return tuple(dict.fromkeys(factor for term in e.args for factor in _factors_that_level(term)))


def _factors_that_level(term: Expr) -> list[Expr]:
    """The first such factor; or each Φ, since a square of Φ(b) − Φ(a) may be multiplied out."""
    factors = Mul.make_args(term)
    opened = (g for f in factors for g in ([f.base] * 2 if f.is_Pow and f.exp == 2 else [f]))
    normal = [factor for factor in opened if isinstance(factor, Phi | erf | erfc)]
    return normal if len(normal) == 2 else [*filter(_tails, factors)][:1]


@lru_cache(maxsize=4096)
def _conjugate(e: Add) -> tuple[Expr, Expr] | None:
    """For c·(u + √w) with a short w − u²: a gauge of u < 0, and the form c·(w − u²)/(√w − u)."""
    for term in e.args if len(e.args) <= _FEW_TERMS and size(e) < _SHORT else ():
        for root in Mul.make_args(term):
            if root.is_Pow and root.exp is S.Half and root.base.is_Add:
                c = term / root
                u = (e - term) / c
                gap = expand(root.base - u**2)
                if symbols_in(gap) < symbols_in(root.base):  # a variable has dropped out
                    return 2 * u / root, c * gap / (root - u)
    return None


def with_conjugates(formula: Expr) -> Expr:
    """For arrays: the formula with both forms of each sum like u + √(1 + u²), chosen by point."""

    def either(e: Add) -> Expr:
        found = _conjugate(e)
        return e if found is None else choose((found[1], below(found[0], -1)), otherwise=e)

    return formula.replace(lambda e: e.is_Add, either)


@lru_cache(maxsize=4096)
def gauges(e: Add) -> tuple[Expr, ...]:
    """The formulas whose values choose the form of a sum; none if it has only one."""
    if conjugate := _conjugate(e):
        return conjugate[:1]
    return tuple(tails.gauge for factor in _levelling(e) if (tails := _tails(factor)))


def pattern(values: Sequence[Any]) -> tuple[int, ...]:
    """For the value of each gauge: −1 in the low tail, 1 in the high one, and 0 between."""
    return tuple([(value.real > 1) - (value.real < -1) for value in values])


@lru_cache(maxsize=4096)
def terms_in_tails(e: Add, sides: tuple[int, ...]) -> tuple[Expr, ...]:
    """The terms of a sum at a `pattern` of its gauges; its own, unless some levels cancel."""
    if conjugate := _conjugate(e):
        return conjugate[1:] if sides == (-1,) else tuple(e.args)
    levels = {
        factor: tails.high if side > 0 else tails.low
        for factor, side in zip(_levelling(e), sides, strict=True)
        if side and (tails := _tails(factor))
    }
    terms: list[Expr] = []
    for term in e.args:
        parts = [term]
        for factor in _factors_that_level(term):
            if level := levels.get(factor):
                parts = [multiply(divide(part, factor), each) for part in parts for each in level]
        terms += parts
    rewritten = Add.make_args(Add(*terms))
    return tuple(rewritten if len(rewritten) <= len(e.args) else e.args)
