"""Floats are read as the numbers that they are."""

import math

import numpy as np
import pytest
from sympy import Float, Rational, S, pi, sqrt

from hellsym.expressions.decimals import as_printed, exact


@pytest.mark.parametrize("read", [exact, as_printed])
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_an_arbitrary_float_stays_the_same_float(read, kind):
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=100) * 10.0 ** generator.integers(-9, 12, 100)
    for number in map(kind, [78.49328632469069, *numbers]):
        assert kind(float(read(S(number)))) == number
        assert float(read(S(float(number)))) == float(number)


@pytest.mark.parametrize(
    ("number", "meant"),
    [
        (0.1, Rational(1, 10)),
        (0.0, 0),
        (1700000000.123, Rational(1700000000123, 1000)),
        (np.float32(0.7), Rational(7, 10)),
        (0.1 + 0.2, Rational(3, 10)),
        (3 * 1.1e-20, Rational(33, 10**21)),
        (1 / 3, Rational(1, 3)),
        (0.333333333333333, Rational(1, 3)),
        (-1 / 999983, Rational(-1, 999983)),
        (2 / (0.7 * 1.3), Rational(200, 91)),
        (math.pi / 2, pi / 2),
        (1 / (0.3 * math.sqrt(2 * math.pi)), 10 / (3 * sqrt(2 * pi))),
        (Float("0.12345678901234567890123"), Rational("0.12345678901234567890123")),
    ],
)
def test_a_simple_number_is_recognised(number, meant):
    assert exact(S(number)) == meant
