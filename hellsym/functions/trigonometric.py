"""The circular and hyperbolic functions, and their inverses."""

import math
from typing import Any

import sympy as sp
from sympy import S, cos, exp, log, oo, pi, sin, sqrt

from hellsym.functions.expansions import arccosine_at_one, arctangent_at_zero
from hellsym.functions.logarithms import expit, log1mexp, logaddexp
from hellsym.functions.record import Recorded, Smooth, choose, record
from hellsym.functions.switches import magnitude


class cauchy_cdf(Recorded):
    """½ + arctan(z)/π."""


def _common(function: type, **fields: Any) -> None:
    """A function that every library has, under one of its two usual names."""
    name = function.__name__
    long = "arc" + name[1:] if name[0] == "a" else name
    usual = {"floats": getattr(math, name), "numpy": long, "stan": name, "pytensor": long}
    record(function, names=f"{name} {long}", **usual, **fields)


_UNIT, _HALF_TURN = (S.NegativeOne, S.One), (-pi / 2, pi / 2)
_CIRCULAR: dict[str, Any] = {"sensitive": True, "has_zeros": True}
_GROWING = (2000,)

_common(sin, smooth=Smooth(values=_UNIT, periodic=True), **_CIRCULAR)
_common(cos, smooth=Smooth(values=_UNIT, periodic=True), **_CIRCULAR)
_common(sp.tan, definition=lambda z: sin(z) / cos(z), **_CIRCULAR)
record(sp.cot, definition=lambda z: cos(z) / sin(z), **_CIRCULAR)
record(sp.sec, definition=lambda z: 1 / cos(z))
record(sp.csc, definition=lambda z: 1 / sin(z))
record(sp.sinc, sensitive=True, formula=lambda z: choose((1, sp.Eq(z, 0)), otherwise=sin(z) / z))

_common(
    sp.atan,
    smooth=Smooth(
        values=_HALF_TURN,
        slope=1,
        inverse=sp.tan,
        near={
            oo: lambda n, z: pi / 2 - arctangent_at_zero(n, 1 / z),
            -oo: lambda n, z: -pi / 2 - arctangent_at_zero(n, 1 / z),
        },
    ),
    tails=lambda z: pi * cauchy_cdf(z) - pi / 2,
)
_common(
    sp.asin,
    smooth=Smooth(
        _UNIT,
        _HALF_TURN,
        1,
        sin,
        near={
            S.One: lambda n, z: pi / 2 - arccosine_at_one(n, z),
            S.NegativeOne: lambda n, z: arccosine_at_one(n, -z) - pi / 2,
        },
    ),
    steep_at_one=True,
)
_common(sp.acos, definition=lambda z: pi / 2 - sp.asin(z), steep_at_one=True)
_common(sp.atan2, arities=range(2, 3))
record(sp.acot, formula=lambda z: sp.atan(1 / z))
record(
    cauchy_cdf,
    lambda ctx, z: ctx.atan2(1, -z) / ctx.pi,
    definition=lambda z: S.Half + sp.atan(z) / pi,
    formula=lambda z: sp.atan2(1, -z, evaluate=False) / pi,
    positive=True,
    complement=lambda z: cauchy_cdf(-z),
    centred=lambda z: sp.atan(z, evaluate=False) / pi,
)

_common(
    sp.sinh,
    definition=lambda z: (exp(z) - exp(-z)) / 2,
    largest=_GROWING,
    log=lambda ln, z: magnitude(z) + log1mexp(-2 * magnitude(z)) - log(2),
)
_common(
    sp.cosh,
    definition=lambda z: (exp(z) + exp(-z)) / 2,
    largest=_GROWING,
    log=lambda ln, z: logaddexp(z, -z) - log(2),
    positive=True,
)
_common(
    sp.tanh,
    definition=lambda z: (exp(2 * z) - 1) / (exp(2 * z) + 1),
    largest=_GROWING,
    tails=lambda z: 2 * expit(2 * z) - 1,
)
record(
    sp.coth,
    definition=lambda z: (exp(2 * z) + 1) / (exp(2 * z) - 1),
    largest=_GROWING,
    formula=lambda z: 1 / sp.tanh(z),
)
record(
    sp.sech,
    definition=lambda z: 2 / (exp(z) + exp(-z)),
    largest=_GROWING,
    floats=lambda z: 1 / math.cosh(z),
    formula=lambda z: 1 / sp.cosh(z),
    stable=lambda z: 1 / sp.cosh(z),
)
record(
    sp.csch,
    definition=lambda z: 2 / (exp(z) - exp(-z)),
    largest=_GROWING,
    formula=lambda z: 1 / sp.sinh(z),
    stable=lambda z: 1 / sp.sinh(z),
)
_common(sp.asinh, definition=lambda z: log(z + sqrt(z**2 + 1)))
_common(sp.acosh, definition=lambda z: log(z + sqrt(z**2 - 1)), steep_at_one=True, positive=True)
_common(sp.atanh, definition=lambda z: log((1 + z) / (1 - z)) / 2, steep_at_one=True)
record(sp.acoth, formula=lambda z: sp.atanh(1 / z))
