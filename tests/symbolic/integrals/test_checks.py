"""The comparison of a closed form with quadrature."""

import mpmath
import pytest
from sympy import Rational, exp, log, oo, pi, sqrt
from sympy.abc import a, m, s, x

from hellsym.symbolic.integrals import closed_integral
from hellsym.symbolic.signs.domain import Domain


def test_a_closed_form_that_underflows_far_out_is_kept():
    integrand = (a - x - log(s) - x**2 / (2 * s**2)) * exp(-(x**2) / (2 * s**2))
    found = closed_integral(integrand, x, -oo, a, Domain({a: (-oo, oo), s: (0, oo)}))
    expected = mpmath.quad(
        lambda u: (0.75 - u - mpmath.log(2) - u**2 / 8) * mpmath.exp(-(u**2) / 8),
        [-mpmath.inf, 0.75],
    )
    assert found is not None
    assert float(found.subs({a: Rational(3, 4), s: 2})) == pytest.approx(float(expected), rel=1e-10)


@pytest.mark.parametrize("ends", [(0, 150), (1000, 2000), (0, 10**9), (10**6, oo)])
def test_a_closed_form_is_kept_though_it_underflows_at_every_sample_of_a_wide_range(ends):
    bells = (exp(-((x - m) ** 2) / 2) + exp(-((x - m - 1) ** 2) / 2)) / sqrt(2 * pi)
    found = closed_integral(bells, x, -oo, a, Domain({m: ends, a: (-oo, oo)}))
    assert found is not None
    value = found.subs({m: ends[0] + 1, a: ends[0] + 3})
    assert float(value) == pytest.approx(float(mpmath.ncdf(2) + mpmath.ncdf(1)), rel=1e-12)
