"""The information of lifetimes that are stopped at a fixed time, with a log link for the scale."""

import numpy as np
import pytest
from scipy import integrate
from sympy import Rational, exp, oo, symbols

import hellsym as hs
from hellsym.expressions.calculus import size

x, a, b, k, z = symbols("x a b k z")
STOP = Rational(31, 50)


def test_a_weibull_regression_keeps_the_short_formula():
    """The information on the intercept is k² times the probability of a failure."""
    u = x * exp(-a - b * z)
    params = {a: (-oo, oo), b: (-oo, oo), k: (0, oo)}
    model = hs.Model(k * u**k * exp(-(u**k)) / x, x, (0, oo), params=params, known=[z])
    found = hs.fisher(model.censor(right=STOP))[0, 0]
    expected = k**2 * (1 - exp(-((STOP * exp(-a - b * z)) ** k)))
    point = {a: 0.3, b: -0.5, k: 1.7, z: 2}
    assert hs.evaluate(found, point) == pytest.approx(float(expected.subs(point)))
    assert size(found) < 1.5 * size(expected)


def test_gompertzs_law_whose_check_meets_a_tower_of_exponentials():
    """With the hazard h, the information is the mean of (∂ log h)² over the failures."""
    u = x * exp(-a)
    density = k * exp(u - a - k * (exp(u) - 1))
    model = hs.Model(density, x, (0, oo), params={a: (-oo, oo), k: (0, oo)})
    found = hs.fisher(model.censor(right=1.85))[0, 1]
    expected = integrate.quad(lambda t: -(t + 1) * np.exp(t - 2 * np.expm1(t)), 0, 1.85)[0]
    assert hs.evaluate(found, {a: 0, k: 2}) == pytest.approx(expected)
