"""A law that is cut at decimal bounds has an information that can be printed."""

import numpy as np
import pytest
from scipy import integrate, stats
from sympy import exp, oo, pi, sqrt, symbols

import hellsym as hs
from hellsym.expressions.calculus import size

LO, HI = 0.5, 7.3
STEP = 1e-5


def scores(log_density, point):
    """By central differences."""
    steps = STEP * np.eye(len(point))
    return np.array([log_density(*(point + h)) - log_density(*(point - h)) for h in steps]) / (
        2 * STEP
    )


@pytest.mark.parametrize("name", ["lognorm", "fisk", "weibull_min", "logistic"])
def test_a_truncated_law(name):
    model = hs.family(name)
    model = model if name == "logistic" else model.given({"loc": 0})
    names, point = [param.name for param in model.params], np.array([1.7, 1.2])

    def integrand(x):
        def log_density(*values):
            law = getattr(stats, name)(**dict(zip(names, values, strict=True)))
            return law.logpdf(x) - np.log(law.cdf(HI) - law.cdf(LO))

        score = scores(log_density, point)
        return np.outer(score, score) * np.exp(log_density(*point))

    expected = integrate.quad_vec(integrand, LO, HI, epsrel=1e-7)[0]
    found = hs.fisher(model.truncate(LO, HI))
    at = dict(zip(model.params, point, strict=True))
    assert [hs.evaluate(e, at) for e in found] == pytest.approx(expected.ravel(), rel=1e-6)
    assert max(map(size, found)) < 300


def test_the_normal_densities_of_a_censored_inverse_gaussian_cancel():
    """The slope of its survival function holds two, which are equal but for their spelling."""
    x, a, b, k, z = symbols("x a b k z")
    mean = exp(a + b * z)
    density = sqrt(k * mean / (2 * pi * x**3)) * exp(-k * (x / mean - 1) ** 2 * mean / (2 * x))
    params = {a: (-oo, oo), b: (-oo, oo), k: (0, oo)}
    model = hs.Model(density, x, (0, oo), params=params, known=[z])
    found = hs.fisher(model.censor(right=HI))[0, 0]

    def law(predictor):
        return stats.invgauss(1 / 1.7, scale=1.7 * np.exp(predictor))

    def term(log_mass):
        return scores(log_mass, np.array([1.3]))[0] ** 2 * np.exp(log_mass(1.3))

    failures = integrate.quad(lambda t: term(lambda e: law(e).logpdf(t)), 0, HI)[0]
    expected = failures + term(lambda e: law(e).logsf(HI))
    assert hs.evaluate(found, {a: 0.3, b: 0.5, k: 1.7, z: 2}) == pytest.approx(expected, rel=1e-6)
    assert size(found) < 160
