"""A mass that is seen to be an exact derivative is right, and is not taken for 1 when it is not."""

import pytest
from sympy import exp, log, oo, symbols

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
