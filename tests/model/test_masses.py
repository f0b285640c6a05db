"""Masses with no closed form, on arrays, as a posterior evaluates them."""

import numpy as np
import pytest
from scipy import special, stats
from sympy import Rational, cos, exp, log, oo, pi, sqrt, symbols

import hellsym as hs
from hellsym.model.cumulative.masses import unevaluated_mass
from hellsym.numerics.arrays import on_arrays
from hellsym.symbolic.regimes.pieces import Piece

x, v, m, s = symbols("x v m s")
WALD = exp(-s * (x - m) ** 2 / (2 * m**2 * x)) * sqrt(s / (2 * pi * x**3))


def log_mass(density, lo, hi, values, discrete=False):
    mass = unevaluated_mass(Piece(lo, hi, density), x, discrete)
    return on_arrays(log(mass), [*values])(*values.values())


@pytest.mark.parametrize(("periods", "sharpest"), [(8, 300), (8, 10_000), (365, 30)])
def test_every_peak_of_a_wave_is_counted(periods, sharpest):
    sharpness, phase = np.array([[1], [30], [sharpest]]), np.array([-2, 0.3, 1, 2.5])
    found = log_mass(exp(s * cos(x - m)), 0 * pi, 2 * periods * pi, {s: sharpness, m: phase})
    expected = np.log(2 * periods * np.pi * special.i0e(sharpness)) + sharpness + 0 * phase
    assert found == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("width", [Rational(1, 10**k) for k in (1, 3, 5)])
def test_a_narrow_part_of_a_mixture_is_counted(width):
    narrow = exp(-((log(x) - v) ** 2) / (2 * width**2)) / (x * width * sqrt(2 * pi))
    places = np.linspace(-3, 4, 57)
    found = log_mass(WALD.subs({m: 1, s: 1}) + narrow, 0 * pi, oo, {v: places})
    assert found == pytest.approx(np.log(2) + 0 * places, abs=1e-8)


def test_many_values_of_one_density_keep_their_digits_in_both_tails():
    values = np.random.default_rng(0).lognormal(0, 1.5, 300)
    points = {m: np.array([[0.5], [2]]), s: np.array([[8], [0.3]]), v: values}
    law = stats.invgauss(points[m] / points[s], scale=points[s])
    assert log_mass(WALD, 0 * pi, v, points) == pytest.approx(law.logcdf(values), abs=2e-9)
    assert log_mass(WALD, v, oo, points) == pytest.approx(law.logsf(values), abs=2e-9)


@pytest.mark.parametrize("width", [30, 1, 0.1, 1e-2, 1e-4])
def test_intervals_on_which_the_density_is_level_or_plunges(width):
    starts = np.array([-7, -1.3, -0.2, 0.01, 0.4, 2, 30])
    density = exp(-((x / s) ** 2) / 2) / (s * sqrt(2 * pi))
    found = log_mass(density, m, v, {m: starts, v: starts + 0.5, s: width})
    near, far = special.log_ndtr(
        np.sort([starts, starts + 0.5] * -np.sign(starts), 0)[::-1] / width
    )
    assert found == pytest.approx(near + np.log(-np.expm1(far - near)), rel=1e-12, abs=1e-9)


def test_a_sum_across_a_peak_of_any_width():
    centres, widths = np.array([[0.0], [0.5], [1000.3]]), np.array([0.05, 0.4, 1, 3, 40])
    whole = np.arange(-500, 1501)[:, None, None]
    expected = special.logsumexp(-((whole - centres) ** 2) / (2 * widths**2), axis=0)
    term = exp(-((x - m) ** 2) / (2 * s**2))
    found = log_mass(term, -oo, oo, {m: centres, s: widths}, discrete=True)
    assert found == pytest.approx(expected, abs=1e-8)


def test_the_exposure_of_a_sharply_periodic_process():
    """With a known shape, the rate has a gamma posterior whose own rate is that integral."""
    model = hs.Model(
        m * exp(60 * cos(x - 1) - 60), x, (0, 16 * pi), params={m: (0, oo)}, intensity=True
    )
    events = 1 + 2 * np.pi * np.arange(6)
    law = stats.gamma(6, scale=1 / (16 * np.pi * special.i0e(60)))
    assert hs.posterior(model, events, 1 / m).median() == pytest.approx(law.median(), rel=1e-6)


def test_a_mixture_with_centres_far_from_zero_has_a_closed_distribution_function():
    p, n = symbols("p n")
    first, second = (exp(-((x - c) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)) for c in (m, n))
    ranges = {p: (0, 1), m: (0, 150), n: (m, 150), s: (0, oo)}
    cdf = hs.Model(p * first + (1 - p) * second, x, params=ranges).cdf(v)
    assert cdf == p * hs.Phi((v - m) / s) + (1 - p) * hs.Phi((v - n) / s)


def test_a_step_beside_the_end_of_a_gap():
    """A skew normal law of slant 10⁵ is half normal, but for a step within 10⁻⁴ of its centre."""
    values = np.array([0.3, 1e-5, -1e-5, 0.7, -0.2, 1.5, 2e-5])
    density = 2 * exp(-((x - m) ** 2) / 2) * hs.Phi(s * (x - m)) / sqrt(2 * pi)
    found = log_mass(density, v, oo, {m: 0, s: 1e5, v: values})
    expected = special.ndtr(-values) + 2 * special.owens_t(values, 1e5)
    assert found == pytest.approx(np.log(expected), abs=1e-9)
