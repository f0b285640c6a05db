"""Priors with a spike that is far narrower than the likelihood, against quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from sympy import Integral, cosh, erf, exp, lambdify, oo, pi, sqrt, symbols

import hellsym as hs

x, z, a, b, c = symbols("x z a b c")
PLACE, WIDTH = 0.37, 1 / 4000
U = 4000 * a - 1480
SPIKES = {
    "Student": 3000 / (1 + U**2) ** 2,
    "secant": 2000 / cosh(U),
    "box": 1000 * (erf(U + 1) - erf(U - 1)),
    "normal": 3000 * exp(-(U**2)),
}
ONE = Integral((1 + a**2) * exp(-(1 + a**2) * z), (z, 0, oo))


def normal_mean(mean):
    return hs.Model(exp(-((x - mean) ** 2) / 2) / sqrt(2 * pi), x, params=[mean])


def mass_below_zero(spike):
    """Under the prior 1 + spike, after one datum at 0."""
    height = lambdify(a, spike, [{"erf": special.erf}, "numpy"])
    near = np.linspace(PLACE - 300 * WIDTH, PLACE + 300 * WIDTH, 20001)
    return 0.5 / (1 + integrate.trapezoid(height(near) * stats.norm.pdf(near), near))


@pytest.mark.parametrize("slab", [1, ONE], ids=["plain", "integral"])
@pytest.mark.parametrize("name", SPIKES)
def test_a_spike_added_to_a_slab(name, slab):
    found = hs.posterior(normal_mean(a), [0], slab + SPIKES[name])
    assert found.cdf(0) == pytest.approx(mass_below_zero(SPIKES[name]), abs=1e-6)


@pytest.mark.parametrize("name", SPIKES)
def test_a_spike_in_one_of_three_parameters(name):
    model = hs.independent(*map(normal_mean, (a, b, c)))
    found = hs.posterior(model, [[0, 0, 0]], 1 + SPIKES[name])
    assert found.cdf(0, a) == pytest.approx(mass_below_zero(SPIKES[name]), abs=0.003)
