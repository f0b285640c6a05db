"""Posteriors with mass that the ridges from their peak do not lead to."""

from itertools import combinations

import numpy as np
import pytest
from inference.examples import a, b, x, z
from scipy import integrate, special
from sympy import exp, symbols

import hellsym as hs

c, v = symbols("c v")


def separated_by_polar_draws(columns, outcomes, random):
    """Weighted coefficients under Jeffreys' prior: normal in direction, even in log length."""
    covariance = np.eye(3) + 15 * np.outer([0, 1, 1], [0, 1, 1])
    directions = random.multivariate_normal(np.zeros(3), covariance, 3_000_000)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    logs = random.uniform(-1, 8, len(directions))
    points = directions * np.exp(logs)[:, None]
    likelihood = special.log_expit(points @ (columns.T * (2 * outcomes - 1))).sum(axis=1)
    points, likelihood = points[likelihood > -12], likelihood[likelihood > -12]
    volume = (points @ np.linalg.inv(covariance) * points).sum(axis=1) ** 1.5
    predictors = points @ columns.T
    variances = special.expit(predictors) * special.expit(-predictors)
    determinant = sum(  # by Cauchy and Binet, so that nothing cancels
        np.linalg.det(columns[[*rows]]) ** 2 * variances[:, rows].prod(axis=1)
        for rows in combinations(range(len(columns)), 3)
    )
    weights = np.exp(likelihood) * volume * np.sqrt(determinant)
    return points, weights / weights.sum()


def test_separated_outcomes_of_a_logistic_regression():
    random = np.random.default_rng(3)
    columns = np.column_stack([np.ones(8), random.normal(size=(8, 2))])
    outcomes = (columns[:, 1] + columns[:, 2] > 0) * 1
    line = a + b * z + c * v
    mass = exp(x * line) / (1 + exp(line))
    row = hs.Model(mass, x, (0, 1), params=[a, b, c], known=[z, v], discrete=True)
    model = hs.design(row, {"z": columns[:, 1], "v": columns[:, 2]})
    found = hs.posterior(model, outcomes, "jeffreys")

    points, weights = separated_by_polar_draws(columns, outcomes, random)
    levels = np.array([0.05, 0.5, 0.95])
    for name, values in zip((a, b, c), points.T, strict=True):
        misses = (values[:, None] < found.quantile(levels, name)) - levels
        noise = np.sqrt(weights**2 @ misses**2)
        assert noise.max() < 0.006
        assert (abs(weights @ misses) < 0.003 + 3 * noise).all()


def test_a_funnel_at_each_of_a_few_data():
    """At a small shape the centre sticks to a datum. The rate is integrated out here by hand."""
    data = np.array([-0.91812324, -0.82176794, -0.59349116, -0.43220047, -0.26169521])
    data = np.append(data, [0.25934202, 0.59608872, 1.50094434])
    ranges = {"b": (0, "oo"), "m": ("-oo", "oo"), "r": (0, "oo")}
    model = hs.Model("b*r*exp(-Abs(r*(m - x))^b)/(2*gamma(1/b))", "x", params=ranges)
    result = hs.posterior(model, data, "b^2/(r*(b^3 + 2.197)^2)")

    def marginal(b):
        front = 9 * np.log(b) + special.gammaln(8 / b) - 8 * special.gammaln(1 / b)

        def at(m):
            return np.exp(front - 8 / b * np.log((np.abs(data - m) ** b).sum()))

        return (
            integrate.quad(at, -20, 20, points=data, limit=200, epsrel=1e-4)[0]
            / (b**3 + 2.197) ** 2
        )

    below, above = (integrate.quad(marginal, *e, epsrel=1e-4)[0] for e in ((0.1, 0.8), (0.8, 80)))
    assert result.cdf(0.8, "b") == pytest.approx(below / (below + above), abs=0.002)
