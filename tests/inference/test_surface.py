"""Two parameters with many rows or costly ones, against grids on SciPy's densities."""

import numpy as np
import pytest
from inference.examples import NORMAL, POSITIVE, REAL, TIME, a, b, m, s, x, z
from scipy import integrate, interpolate, special, stats
from sympy import Abs, exp, factorial, oo, pi, sqrt

import hellsym as hs

LEVELS = np.array([0.001, 0.05, 0.5, 0.95])


def assert_as_on_a_grid(result, log_posterior, ranges, accuracy=1e-6):
    """``log_posterior`` takes one value of the first parameter, and a column of the second."""
    grids = [np.linspace(*ends, 241) for ends in ranges.values()]
    logs = np.array([log_posterior(first, grids[1][:, None]) for first in grids[0]])
    density = np.exp(logs - logs.max())
    for axis, (param, grid) in enumerate(zip(ranges, grids, strict=True)):
        marginal = density.sum(axis=1 - axis)
        assert max(marginal[0], marginal[-1]) < 1e-8 * marginal.max()
        cdf = interpolate.make_interp_spline(grid, marginal, 7).antiderivative()
        found = cdf(result.quantile(LEVELS, param)) / cdf(grid[-1])
        assert found == pytest.approx(LEVELS, abs=accuracy)
        mean = grid @ marginal / marginal.sum()
        assert result.mean(param) == pytest.approx(mean, abs=accuracy * np.ptp(grid))


def log_root_of_information(weights, covariate):
    """Of a generalised linear model, with a row of weights for each point."""
    zero, one, two = (weights @ covariate**k for k in range(3))
    return np.log(zero * two - one**2) / 2


def regression(density, support, covariate, discrete=True):
    row = hs.Model(density, x, support, params=[a, b], known=[z], discrete=discrete)
    return hs.design(row, {z: covariate})


def test_a_poisson_regression_on_a_thousand_rows():
    random = np.random.default_rng(0)
    zs = random.normal(size=1000)
    counts = random.poisson(np.exp(1 + zs / 3))
    mean = exp(a + b * z)
    model = regression(mean**x * exp(-mean) / factorial(x), (0, oo), zs)

    def log_posterior(a, b):
        means = np.exp(a + b * zs)
        return (a + b * zs) @ counts - means.sum(axis=1) + log_root_of_information(means, zs)

    result = hs.posterior(model, counts, "jeffreys", **TIME)
    assert_as_on_a_grid(result, log_posterior, {a: (0.82, 1.2), b: (0.15, 0.5)})


def test_a_probit_regression_on_few_rows():
    random = np.random.default_rng(1)
    zs = random.normal(size=150)
    outcomes = 1 * (random.normal(size=150) < 0.3 + zs)
    p = hs.Phi(a + b * z)
    model = regression(p**x * (1 - p) ** (1 - x), (0, 1), zs)

    def log_posterior(a, b):
        line = a + b * zs
        logs = 2 * stats.norm.logpdf(line) - special.log_ndtr(line) - special.log_ndtr(-line)
        likelihood = special.log_ndtr((2 * outcomes - 1) * line).sum(axis=1)
        return likelihood + log_root_of_information(np.exp(logs), zs)

    result = hs.posterior(model, outcomes, "jeffreys", **TIME)
    assert_as_on_a_grid(result, log_posterior, {a: (-0.8, 1.5), b: (-0.3, 2.8)})


def test_far_tails_lie_beyond_the_first_box():
    """Under 1/s the mean of a normal law is Student's, however far out."""
    data = np.random.default_rng(2).normal(size=400)
    law = stats.t(399, data.mean(), stats.sem(data))
    result = hs.posterior(NORMAL, data, 1 / s)
    for p in (1e-4, 1e-12, 1e-40):
        assert law.cdf(result.quantile(p, m)) == pytest.approx(p, rel=1e-5)
        assert result.pdf(law.ppf(p), m) == pytest.approx(law.pdf(law.ppf(p)), rel=1e-5)


def test_a_mean_that_comes_from_beyond_the_box():
    """The prior has a shelf, on which s has next to no mass but nearly all of its mean."""
    data = np.random.default_rng(3).normal(size=40)
    squares = ((data - data.mean()) ** 2).sum()
    shelf = exp(-70) * s**38 / (1 + s / exp(80)) ** 3

    def marginal(u, power):  # in u = log s, with m integrated out
        prior = np.logaddexp(-u, -70 + 38 * u - 3 * np.logaddexp(0, u - 80))
        return np.exp(prior - (38 - power) * u - squares / 2 / np.exp(2 * u))

    cuts = [-1, 0, 1, 2, 10, 50, 80, 100]
    mass, moment = (
        integrate.quad(marginal, -3, 200, args=(power,), points=cuts, epsabs=0, limit=500)[0]
        for power in (0, 1)
    )
    result = hs.posterior(NORMAL, data, 1 / s + shelf, **TIME)
    assert result.mean(s) == pytest.approx(moment / mass, rel=1e-5)
    assert result.mean(s) > 1e6 * result.quantile(0.999, s)


def test_a_narrow_part_of_a_mixture_is_not_smoothed_away():
    """Each datum raises a ridge in m that is far narrower than the nodes of a polynomial."""
    data, width = np.random.default_rng(5).normal(size=60), 1e-5
    narrow = exp(-(((x - m) * 10**5) ** 2) / 2) * 10**5 / sqrt(2 * pi)
    model = hs.Model((NORMAL.density + narrow) / 2, x, params={m: REAL, s: (0.3, 4)})
    scales = np.linspace(0.3, 4, 2001)[:, None]

    def over_the_scale(centre, left_out=None):
        logs = stats.norm.logpdf(np.delete(data, left_out or []), centre, scales).sum(axis=1)
        return np.exp(logs).sum()

    # To first order in the width, a ridge is the posterior without its datum, at that datum.
    assert np.diff(np.sort(data)).min() > 20 * width
    ridges = np.array([over_the_scale(datum, [k]) for k, datum in enumerate(data)])
    below, above = (integrate.quad(over_the_scale, *e, epsabs=0)[0] for e in ((-2, 0), (0, 2)))
    expected = (below + ridges[data < 0].sum()) / (below + above + ridges.sum())
    assert hs.posterior(model, data, 1, **TIME).cdf(0, m) == pytest.approx(expected, abs=1e-5)


def test_a_kink_in_every_row_is_sampled():
    random = np.random.default_rng(5)
    zs = random.normal(size=400)
    ys = 1 + zs + random.laplace(size=400)
    model = regression(exp(-Abs(x - a - b * z)) / 2, None, zs, discrete=False)
    result = hs.posterior(model, ys, 1, **TIME)
    assert result.error <= 0.003
    ranges = {a: (0.5, 1.5), b: (0.5, 1.5)}
    assert_as_on_a_grid(result, lambda a, b: -abs(ys - a - b * zs).sum(axis=1), ranges, 0.003)


def test_a_normaliser_that_is_a_sum_with_a_narrow_peak():
    data = np.random.default_rng(6).normal(3, 0.8, 200).round()
    ranges, whole = {m: REAL, s: POSITIVE}, np.arange(-30, 31)
    model = hs.Model(
        exp(-((x - m) ** 2) / (2 * s**2)), x, REAL, params=ranges, discrete=True, normalize=True
    )

    def log_posterior(m, s):
        total = special.logsumexp(-((whole - m) ** 2) / (2 * s**2), axis=1)
        return (-((data - m) ** 2) / (2 * s**2)).sum(axis=1) - 200 * total - np.log(s[:, 0])

    result = hs.posterior(model, data, 1 / s, **TIME)
    assert_as_on_a_grid(result, log_posterior, {m: (2.5, 3.6), s: (0.55, 1.35)})


def test_censored_data_of_a_law_with_no_closed_distribution_function():
    random = np.random.default_rng(7)
    lives = stats.rice(4).rvs(150, random_state=random)
    ends = random.uniform(3, 8, 150)
    seen, censored = np.minimum(lives, ends), lives > ends

    def log_posterior(b, scale):
        law = stats.rice(b, scale=scale)
        with np.errstate(divide="ignore"):
            return (
                law.logsf(seen[censored]).sum(axis=1) + law.logpdf(seen[~censored]).sum(axis=1) - b
            )

    model = hs.family("rice").given({"loc": 0})
    result = hs.posterior(model, hs.Data(seen, right_censored=censored), "exp(-b)", **TIME)
    assert_as_on_a_grid(result, log_posterior, {"b": (1.5, 6.5), "scale": (0.55, 2.2)})


def test_jeffreys_prior_of_a_difference_of_exponentials():
    """The sum of two waiting times. Its information is integrated here by Gauss and Laguerre."""
    random = np.random.default_rng(8)
    data = random.exponential(1, 2000) + random.exponential(5, 2000)
    density = (exp(-x / b) - exp(-x / a)) / (b - a)
    model = hs.Model(density, x, POSITIVE, params={a: POSITIVE, b: (a, oo)})
    nodes, weights = special.roots_laguerre(120)

    def log_density(y, a, b):
        return np.log(-np.expm1(y / b - y / a) / (b - a)) - y / b

    def log_posterior(a, b):
        y, h = 2 * nodes, 1e-5
        scores = [
            (log_density(y, a + u, b + v) - log_density(y, a - u, b - v)) for u, v in h * np.eye(2)
        ]
        mass = weights * np.exp(nodes + log_density(y, a, b))
        aa, ab, bb = (
            (mass * scores[i] * scores[k]).sum(axis=1) for i, k in ((0, 0), (0, 1), (1, 1))
        )
        return log_density(data, a, b).sum(axis=1) + np.log(aa * bb - ab**2) / 2

    result = hs.posterior(model, data, "jeffreys", **TIME)
    assert_as_on_a_grid(result, log_posterior, {a: (0.4, 2.2), b: (3.5, 6.4)})


def test_a_kink_at_every_datum_and_at_every_time_of_censoring():
    random = np.random.default_rng(9)
    lives, ends = random.laplace(size=200), random.uniform(-0.5, 3, 200)
    seen, censored = np.minimum(lives, ends), lives > ends
    model = hs.Model(exp(-Abs(x - m) / s) / (2 * s), x, params={m: REAL, s: POSITIVE})
    result = hs.posterior(model, hs.Data(seen, right_censored=censored), 1 / s, **TIME)

    # Gauss's rule from each datum to the next, and in the scale.
    nodes, weights = special.roots_legendre(6)
    cuts = np.unique([*seen[abs(seen) < 1], -1, 0, 1])
    centres = ((cuts[:-1] + cuts[1:])[:, None] + np.diff(cuts)[:, None] * nodes).ravel() / 2
    widths = (np.diff(cuts)[:, None] * weights).ravel()

    def masses(lo, hi):
        steps, shares = special.roots_legendre(40)
        scales = (lo + hi + (hi - lo) * steps) / 2
        law = stats.laplace(centres[:, None, None], scales[:, None])
        logs = law.logpdf(seen[~censored]).sum(2) + law.logsf(seen[censored]).sum(2)
        return widths * (np.exp(logs + 300) @ (shares / scales)) * (hi - lo)

    narrow, wide = masses(0.5, 1), masses(1, 2.2)
    total = (narrow + wide).sum()
    assert result.cdf(1, s) == pytest.approx(narrow.sum() / total, abs=1e-6)
    assert result.cdf(0, m) == pytest.approx((narrow + wide)[centres < 0].sum() / total, abs=1e-6)


def test_a_curved_ridge():
    """The data fix m·s, and only the prior tells the two apart."""
    data = np.random.default_rng(10).normal(2, 1, 400)
    model = hs.Model(NORMAL.density.subs({m: m * s, s: 1}, simultaneous=True), x, params=[m, s])
    result = hs.posterior(model, data, exp(-((m - 2) ** 2) - 16 * (s - 1) ** 2), **TIME)

    def marginal(s):  # m is integrated out by hand
        return stats.norm.pdf(data.mean(), 2 * s, np.sqrt(s**2 / 2 + 1 / 400)) * np.exp(
            -16 * (s - 1) ** 2
        )

    parts = [integrate.quad(marginal, *ends, epsabs=0)[0] for ends in ((-1, 0.8), (0.8, 3))]
    assert result.cdf(0.8, s) == pytest.approx(parts[0] / sum(parts), abs=1e-6)


def test_two_break_points_that_move_through_the_data_are_sampled():
    data = stats.trapezoid(0.2, 0.8).rvs(150, random_state=1)
    result = hs.posterior(hs.family("trapezoid").given({"loc": 0, "scale": 1}), data, 1, **TIME)
    middles = (np.arange(400) + 0.5) / 400
    logs = np.array([stats.trapezoid.logpdf(data, c, middles[:, None]).sum(1) for c in middles])
    density = np.exp(np.nan_to_num(logs, nan=-np.inf))
    assert result.cdf(0.2, "c") == pytest.approx(density[:80].sum() / density.sum(), abs=0.004)
    assert result.cdf(0.8, "d") == pytest.approx(density[:, :320].sum() / density.sum(), abs=0.004)


@pytest.mark.parametrize(
    ("name", "shapes", "fixed"),
    [
        ("rice", {"b": 2}, {"loc": 0}),
        ("skewnorm", {"a": 3}, {"loc": 0}),
        ("gengamma", {"c": 1.5}, {"loc": 0, "a": 2}),
        ("pearson3", {"skew": 0.5}, {"loc": 0}),
    ],
)
def test_rounded_data_of_a_law_with_cases_or_no_closed_distribution_function(name, shapes, fixed):
    family, (shape,) = getattr(stats, name), shapes
    data = np.floor(4 * family(**shapes, **fixed).rvs(3000, random_state=11)) / 4 + 1 / 8
    values, counts = np.unique(data, return_counts=True)

    def log_posterior(first, scale):
        law = family(**{shape: first}, scale=scale, **fixed)
        with np.errstate(divide="ignore"):
            return np.log(abs(law.cdf(values + 1 / 8) - law.cdf(values - 1 / 8))) @ counts

    model = hs.family(name).given(fixed)
    result = hs.posterior(model, hs.Data(data, resolution=0.25), "exp(-scale)", **TIME)
    ranges = {
        p: result.median(p) + np.array([-2.6, 2.6]) * np.ptp(result.interval(0.9, p))
        for p in (shape, "scale")
    }
    assert_as_on_a_grid(
        result, lambda first, scale: log_posterior(first, scale) - scale[:, 0], ranges
    )


def test_a_box_whose_corners_are_very_deep():
    """The share of people who have met an infection by each age. It levels off at b."""
    random = np.random.default_rng(3)
    ages = random.uniform(1, 60, 1000)
    outcomes = 1 * (random.random(1000) < -0.8 * np.expm1(-0.08 * ages))
    p, ranges = b * (1 - exp(-a * z)), {a: POSITIVE, b: (0, 1)}
    row = hs.Model(
        p**x * (1 - p) ** (1 - x), x, (0, 1), params=ranges, known={z: POSITIVE}, discrete=True
    )

    def log_posterior(a, b):
        shares = -np.expm1(-a * ages)
        slopes = np.array([b * ages * (1 - shares), shares + 0 * b])
        information = np.einsum("ipn,jpn->pij", slopes / (b * shares * (1 - b * shares)), slopes)
        likelihood = stats.bernoulli.logpmf(outcomes, b * shares).sum(axis=1)
        return likelihood + np.linalg.slogdet(information)[1] / 2

    result = hs.posterior(hs.design(row, {z: ages}), outcomes, "jeffreys", **TIME)
    nodes, weights = special.roots_legendre(60)

    def mass(lo, hi):
        levels = (lo + hi + (hi - lo) * nodes[:, None]) / 2
        logs = np.array([log_posterior(rate, levels) for rate in 0.13 + 0.11 * nodes])
        return (hi - lo) * weights @ np.exp(logs + 550) @ weights

    below, above = mass(0.6, 0.8), mass(0.8, 1)
    assert result.cdf(0.8, b) == pytest.approx(below / (below + above), abs=1e-6)


def test_a_prediction_under_a_normaliser_that_is_an_integral():
    data = np.random.default_rng(12).normal(size=200).clip(-2.2, 2.2)
    ranges = {a: REAL, b: POSITIVE}
    model = hs.Model(exp(-a * x**2 - b * x**4), x, params=ranges, normalize=True)
    lo, hi = hs.posterior(model, data, 1, **TIME).predictive.interval(0.9)
    nodes, weights = special.roots_legendre(80)
    first, second = np.meshgrid(0.3 + 1.1 * nodes, 0.2 + 0.2 * nodes, indexing="ij")

    def up_to(end):
        places = end * (nodes + 1) / 2
        return end * np.exp(-first[..., None] * places**2 - second[..., None] * places**4) @ weights

    logs = -first * (data**2).sum() - second * (data**4).sum() - 200 * np.log(up_to(7))
    shares = np.outer(weights, weights) * np.exp(logs - logs.max())
    assert np.average(up_to(hi) / up_to(7), weights=shares) == pytest.approx(0.9, abs=1e-3)
    assert lo == pytest.approx(-hi)
