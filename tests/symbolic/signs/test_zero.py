"""The zero test finds identities, and is not misled by functions that are saturated."""

import pytest
from support import number
from sympy import (
    Abs,
    Integral,
    Piecewise,
    asin,
    atan,
    cos,
    erf,
    erfc,
    exp,
    floor,
    gamma,
    log,
    oo,
    polygamma,
    sin,
    sqrt,
    symbols,
    tan,
    tanh,
)

import hellsym as hs
from hellsym.functions import Phi
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


@pytest.mark.parametrize(
    "expr",
    [
        20 - 2 * t - 2 * Abs(t - 10),
        t - 50 + sqrt((t - 50) ** 2),
        2 - erfc(t - 50),
        1 + tanh(t - 500),
        2 + erf(t - 30) + erf(t - 40),
        2 + erf(t - 3000) + erf(t**2 - 10**8),
        erf(t + 30) + erf(t + 40) - 2,
        sqrt(1 + exp(-((t - 90) ** 2))) - 1,
        log(1 + exp(-(t**2) + 2000 * t - 10**6)),
        Phi(t - 60) + gamma(t + 1) - t * gamma(t),
        sin(t / 10**40) - t / 10**40,
        floor(t / 10**6),
        asin(sin(t / 10**6)) - t / 10**6,
        atan(tan(t / 10**6)) - t / 10**6,
        Integral(exp(-(x**2)), (x, -oo, t - 30)) + log(2 * t) - log(t) - log(2),
    ],
)
def test_what_is_zero_only_near_the_samples_is_not_zero(expr):
    assert not Domain({t: POSITIVE}).is_zero(expr)


@pytest.mark.parametrize(
    "expr",
    [
        gamma(t + 1) - t * gamma(t),
        polygamma(0, t + 1) - polygamma(0, t) - 1 / t,
        erf(t - 400) + erfc(t - 400) - 1,
        sin(t + a) - sin(t) * cos(a) - cos(t) * sin(a),
        Integral(exp(-t * x), (x, 0, oo)) - 1 / t,
    ],
)
def test_identities(expr):
    assert Domain({a: REAL, t: POSITIVE}).is_zero(expr)


def test_saturation_alone_is_no_evidence():
    with pytest.raises(hs.Undecidable, match="Cannot tell whether"):
        Domain({t: POSITIVE}).is_zero(atan(erf(t + 900)) - atan(erf(2 * t + 800)))


def test_a_saturated_speed_is_not_zero():
    speed = 2 + erf(a - 30) + erf(a - 40)
    both = hs.independent(
        hs.Model(exp(t - x), x, (t, oo), params={t: POSITIVE}),
        hs.Model(exp(t * speed - x), x, (t * speed, oo), params={t: POSITIVE}, known={a: POSITIVE}),
    )
    assert number(hs.hellinger(both).j, {a: 35, t: 1}) == pytest.approx(3)


def test_a_tiny_jump_is_a_jump():
    density = Piecewise((tanh(300) * exp(x - t), x < t), (exp(t - x), True)) / (1 + tanh(300))
    assert hs.hellinger(hs.Model(density, x, params=t)).alpha == 1
