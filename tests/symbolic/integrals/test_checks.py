"""The comparison of a closed form with quadrature."""

import mpmath
import pytest
from sympy import Rational, exp, log, oo
from sympy.abc import a, s, x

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
