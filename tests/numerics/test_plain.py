"""The plain rule confirms right values, and no others."""

import math

import pytest
from sympy import Rational, S, besselk, exp, factorial, log, oo, sqrt, symbols

from hellsym.numerics.quadrature.plain import plain_values, plainly_gives

x, t = symbols("x t")
POINT = {t: Rational(1, 10)}


def gives(claim, integrand, lo, hi, discrete=False):
    return plainly_gives(claim, integrand, (x, S(lo), S(hi)), discrete, POINT, 1e-6)


@pytest.mark.parametrize(
    ("value", "integral"),
    [
        (math.gamma(0.1), (x ** (t - 1) * exp(-x), 0, oo)),
        (math.pi, (1 / (1 + (x - t) ** 2), -oo, oo)),
        (math.exp(0.1), (exp(x), -oo, t)),
        (-100, ((3 - x) ** (t - 1) * log(3 - x), 2, 3)),
        (math.exp(0.1), (t**x / factorial(x), 0, oo, True)),
        (200, (x ** (-1 - t / 20), 1, oo)),
        (200, (x ** (t / 20 - 1), 0, 1)),
        (55, (x, 1, 10, True)),
        (2, (2**x, -oo, 0, True)),
    ],
)
def test_only_the_value_is_confirmed(value, integral):
    assert gives(value, *integral)
    assert not gives(value * (1 + 1e-5), *integral)


@pytest.mark.parametrize(
    ("claim", "integral"),
    [
        (0, (x, -oo, oo)),
        (0, (x / (1 + x**2), -oo, oo)),
        (0, ((-1) ** x, 0, oo, True)),
        (2 / 3, (sqrt(x), -1, 1)),
        (-200, (x ** (t / 20 - 1), 1, oo)),
        (0, (x - x, 0, 1)),
    ],
)
def test_what_has_no_value_or_no_size_is_not_confirmed(claim, integral):
    assert not gives(claim, *integral)


def test_floats_fail_point_by_point():
    values = plain_values(sqrt(t), [{t: S(4)}, {t: S(-1)}, {t: S(9)}])
    assert values[::2] == [2, 3] and math.isnan(values[1])
    assert math.isnan(*plain_values(besselk(0, t), [POINT]))
