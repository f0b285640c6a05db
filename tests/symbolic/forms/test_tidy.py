"""The factored form of a formula."""

import pytest
from sympy import Rational, S, digamma, exp, gamma, oo, polygamma
from sympy.abc import a

from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain


@pytest.mark.parametrize("z", [a, exp(a) + S.Half**a])
def test_gamma_functions_a_whole_number_apart_are_aligned(z):
    """SymPy does not bring z − z to 0 for the second, so the arguments cannot be subtracted."""
    at = {a: Rational(7, 5)}
    for e, expected in [
        (gamma(z + 2) / gamma(z), z * (z + 1)),
        (digamma(z + 1) - digamma(z), 1 / z),
    ]:
        found = tidy(e, Domain({a: (0, oo)}))
        assert not found.has(gamma, polygamma)
        assert float(found.subs(at)) == pytest.approx(float(expected.subs(at)), rel=1e-12)


@pytest.mark.parametrize("rate", [Rational(1237, 1000), Rational(-123456789, 10**8)])
def test_the_digits_of_a_rate_stay_in_the_exponent(rate):
    """Taken into the base, they would give a number of as many digits as the numerator is large."""
    e = a * 3 ** (rate * a)
    assert tidy(e, Domain({a: (0, oo)})) == e
