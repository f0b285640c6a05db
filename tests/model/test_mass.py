"""A mass that is seen to be an exact derivative is right, and is not taken for 1 when it is not."""

import pytest
from sympy import Integral, exp, log, oo, symbols

import hellsym as hs

x, t, a = symbols("x t a")
RANGES = {t: (0, oo), a: (1, oo)}


@pytest.mark.parametrize(
    ("density", "support"),
    [
        (a * t * x ** (a - 1) * exp(-t * x**a), (0, oo)),
        (a * t * x ** (-a - 1) * exp(-t * x**-a), (0, oo)),  # its primitive is 1 at infinity
        (a * t * x ** (a - 1) * (1 - x**a) ** (t - 1), (0, 1)),
        (a * t * x ** (a - 1) * (1 + x**a) ** (-t - 1), (0, oo)),
        (a * t * exp(-t * x) * (1 + exp(-t * x)) ** (-a - 1), (-oo, oo)),
        (t * log(a) ** t * log(x) ** (-t - 1) / x, (a, oo)),
        (a * t**a * (-x) ** (-a - 1), (-oo, -t)),
    ],
)
def test_exact_derivatives(density, support):
    hs.Model(density, x, support, params=RANGES)
    with pytest.raises(hs.InvalidModel, match="total mass is not 1"):
        hs.Model(density * a, x, support, params=RANGES)


def test_a_density_over_its_own_mass_needs_no_numerical_check():
    bump, y = exp(-(x**4) - t * x**3), symbols("y")
    total = Integral(bump.subs(x, y), (y, 0, a))
    assert hs.Model(bump / total, x, (0, a), params=RANGES).checks == ()
    with pytest.raises(hs.InvalidModel, match="total mass is not 1"):
        hs.Model(bump / total, x, (0, 1), params=RANGES)
