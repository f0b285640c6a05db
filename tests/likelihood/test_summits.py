"""Which posteriors are searched for a narrow peak at each datum, and which are spared that."""

import numpy as np
import pytest
from sympy import exp, oo, pi, sqrt, symbols

import hellsym as hs
from hellsym.likelihood import Likelihood
from hellsym.likelihood.switches import summits
from hellsym.likelihood.values import LogPosterior

x, z, a, b, k, m, s = symbols("x z a b k m s")
ETA, PARAMS = a + b * z, (a, b, k, m, s)


def normal(centre, scale=1):
    return exp(-((x - centre) ** 2) / (2 * scale**2)) / (sqrt(2 * pi) * scale)


def breaks_of_rounded_data(density):
    model = hs.Model(density, x, (-oo, oo), params=[m])
    likelihood = Likelihood(model, 1, None)
    data = hs.Data(np.arange(5.0), resolution=1)
    return LogPosterior.of(likelihood, likelihood.observe(data)).breaks


@pytest.mark.parametrize(
    "density",
    [
        (1 - k / (k + exp(ETA))) ** x,
        (1 - exp(-((x * exp(-ETA)) ** k))) ** m,
        exp(-((x * exp(-ETA) - 1) ** 2) / (2 * s * x)),
        normal(m + s * exp(ETA)),
        x ** (k / (1 + exp(-ETA)) - 1),
    ],
)
def test_a_sum_of_monotone_terms_has_no_summit(density):
    assert summits(density, PARAMS) == ()


@pytest.mark.parametrize(
    ("density", "place"),
    [
        (normal(0) + normal(ETA, s), {x: ETA}),
        (1 + normal(m, s), {x: m}),
        (normal(k + s * exp(-((z - m) ** 2))), {z: m}),
        (normal(k + s / (1 + exp(ETA))), {a: -b * z}),
    ],
)
def test_a_part_of_a_mixture_and_a_bump_or_step_of_a_mean_have_one(density, place):
    assert 0 in [g.subs(place).expand() for g in summits(density, PARAMS)]


def test_rounding_makes_no_mixture_and_no_jump():
    breaks = breaks_of_rounded_data(exp(-abs(x - m)) / 2)
    assert not breaks.summits and not breaks.may_jump


def test_a_rounded_mixture_keeps_its_summits():
    assert breaks_of_rounded_data((normal(0) + normal(m)) / 2).summits
