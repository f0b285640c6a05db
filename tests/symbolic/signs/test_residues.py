"""Identities modulo a prime: the laws that are built in, and those that must not be."""

import pytest
from sympy import Abs, Dummy, Integral, Rational, exp, gamma, log, polygamma, sqrt, symbols

from hellsym.symbolic.signs.residues import cancels

t, a = symbols("t a")
HALF = Rational(1, 2)


@pytest.mark.parametrize(
    "expr",
    [
        (t + a) ** 40 * (t - a) ** 40 - (t**2 - a**2) ** 40,
        Abs(t - a) ** 2 - (a - t) ** 2,
        t ** (a + 2) - t**2 * t**a,
        (exp(t) + exp(a)) ** 2 - exp(2 * t) - 2 * exp(t + a) - exp(2 * a),
        gamma(t - 2) * (t - 1) * (t - 2) - gamma(t),
        gamma(3 * HALF - t / a) - (HALF - t / a) * gamma(HALF - t / a),
        polygamma(0, 1 - t) - polygamma(0, -t) + 1 / t,
        polygamma(1, t - 1) - polygamma(1, t + 1) - 1 / t**2 - 1 / (t - 1) ** 2,
        polygamma(2, t + 1) - polygamma(2, t) - 2 / t**3,
    ],
)
def test_identities(expr):
    assert cancels(expr) and not cancels(expr + Rational(1, 10**80))


@pytest.mark.parametrize(
    "expr",
    [
        sqrt(t**2) - t,
        Abs(t) ** 3 - t**3,
        Integral(exp(-a * t), (t, 0, 1)) - Integral(exp(-2 * a * t), (t, 0, 1)),
        Dummy("t") - Dummy("t"),
        (t * a) ** HALF - sqrt(t) * sqrt(a),
        (t**2) ** a - t ** (2 * a),
        log(t**2) - 2 * log(t),
        gamma(t + HALF) - gamma(t),
        polygamma(0, t) - polygamma(1, t),
        polygamma(0, t) - gamma(t),
        t / ((t + 1) ** 2 - t**2 - 2 * t - 1),
    ],
)
def test_what_fails_for_some_real_values_does_not_cancel(expr):
    assert not cancels(expr)
