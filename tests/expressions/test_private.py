"""Constants with all their digits, as a fit gives them, do not hang SymPy's exact powers."""

import pytest
from scipy import special, stats
from sympy import Rational, sqrt

import hellsym as hs


def test_a_fitted_shape_and_scale():
    shape, scale = 3.41234567891234, 1.23456789123456
    j = hs.hellinger(hs.family("weibull_min").given({"c": shape, "scale": scale})).j
    information = (shape - 1) ** 2 * special.gamma(1 - 2 / shape) / scale**2
    assert float(j) == pytest.approx(information / 4, rel=1e-12)


def test_the_entropy_of_a_fitted_law():
    law = stats.gamma(1.41234567891234, 0.3, 1.23456789123456)
    assert float(hs.entropy(hs.family(law))) == pytest.approx(law.entropy(), rel=1e-12)


def test_other_powers_are_simplified_as_ever():
    assert Rational(12) ** Rational(1, 2) == 2 * sqrt(3)
    power = Rational(12) ** Rational(123456789, 10**9)
    assert float(power) == pytest.approx(12**0.123456789)


def test_a_shape_of_few_decimals():
    law = stats.lomax(2.1234, 0, 12.0)
    assert float(hs.family(law).cdf(1)) == pytest.approx(law.cdf(1), rel=1e-12)
