"""Regressions whose Jeffreys prior has a sum or an integral in every row, against grids."""

import numpy as np
import pytest
from scipy import integrate, interpolate, special, stats
from sympy import Piecewise, exp, factorial, gamma, log, oo, symbols

import hellsym as hs
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.hurried import hurried
from hellsym.numerics.row_table import RowTable
from hellsym.numerics.row_weights import row_weights

y, a, b, s, z, t = symbols("y a b s z t")
PARAMS = {a: (-oo, oo), b: (-oo, oo), s: (0, oo)}
LEVELS = [0.05, 0.5, 0.95]


def log_jeffreys(covariate, own, mixed, other):
    """From each row's information on its predictor and on s. The rows are the last axis."""
    aa, ab, bb = (own @ covariate**k for k in range(3))
    ac, bc, cc = mixed.sum(axis=-1), mixed @ covariate, other.sum(axis=-1)
    matrix = np.array([[aa, ab, ac], [ab, bb, bc], [ac, bc, cc]])
    return np.linalg.slogdet(np.moveaxis(matrix, (0, 1), (-2, -1)))[1] / 2


def assert_slope_and_last(posterior, slopes, logs_of_last, logs):
    """``logs`` is the log density on a grid of the log of s, the intercept and the slope."""
    density = np.exp(logs - logs.max())
    for name, grid, axes, coordinate in (
        (b, slopes, (0, 1), np.asarray),
        (s, logs_of_last, (1, 2), np.log),
    ):
        cdf = interpolate.make_interp_spline(grid, density.sum(axes), 5).antiderivative()
        found = cdf(coordinate(posterior.quantile(LEVELS, name))) / cdf(grid[-1])
        assert found == pytest.approx(LEVELS, abs=0.003)


def information_on_the_size(predictors, size):
    """Of a negative binomial count, as the mean of its squared score."""
    counts, mean = np.arange(4000.0)[:, None], np.exp(predictors)
    harmonic = np.cumsum(1 / (size + counts), axis=0) - 1 / (size + counts)
    score = harmonic - np.log1p(mean / size) + (mean - counts) / (mean + size)
    return (stats.nbinom.pmf(counts, size, size / (size + mean)) * score**2).sum(axis=0)


@pytest.mark.parametrize(("n", "size", "origin"), [(50, 4, 0), (200, 2, 2000)])
def test_negative_binomial_counts_with_exposures(n, size, origin):
    random = np.random.default_rng(n)
    covariate, exposure = random.normal(size=n), random.uniform(0.5, 2, n)
    counts = random.negative_binomial(size, 1 / (1 + exposure * np.exp(1 + covariate / 2) / size))
    mean = t * exp(a + b * z)
    mass = gamma(y + s) / (gamma(s) * factorial(y)) * s**s * mean**y / (s + mean) ** (s + y)
    row = hs.Model(mass, y, (0, oo), params=PARAMS, known={z: (-oo, oo), t: (0, oo)}, discrete=True)
    model = hs.design(row, {"z": covariate + origin, "t": exposure})
    found = hs.posterior(model, counts, "jeffreys")

    steps, sizes = np.linspace(-8, 8, 41) / np.sqrt(n), np.linspace(-2, 10, 97)
    predictors = 1 + steps[:, None, None] + (0.5 + steps[:, None]) * covariate + np.log(exposure)
    means, table = np.exp(predictors), np.linspace(-3, 5.5, 35)
    logs = []
    for r in np.exp(sizes):
        spline = interpolate.CubicSpline(table, np.log(information_on_the_size(table, r)))
        other = np.exp(spline(predictors.clip(-3, 5.5)))
        prior = log_jeffreys(covariate, means * r / (means + r), 0 * means, other)
        logs.append(stats.nbinom.logpmf(counts, r, r / (r + means)).sum(-1) + prior + np.log(r))
    assert_slope_and_last(found, 0.5 + steps, sizes, np.array(logs))


def test_logistic_errors_censored_above():
    random = np.random.default_rng(0)
    n, limit = 120, np.log(3)
    covariate = random.normal(size=n)
    values = np.minimum(covariate + random.logistic(size=n), limit)
    odds = exp((a + b * z - y) / s)
    row = hs.Model(odds / (s * (1 + odds) ** 2), y, params=PARAMS, known=[z]).censor(right=log(3))
    found = hs.posterior(hs.design(row, {"z": covariate}), values, "jeffreys")

    w = np.linspace(-40, 40, 16001)
    seen = [np.tanh(w / 2), w * np.tanh(w / 2) - 1]
    unseen = [special.expit(w), w * special.expit(w)]
    tables = [
        integrate.cumulative_trapezoid(seen[i] * seen[j] * stats.logistic.pdf(w), w, initial=0)
        + unseen[i] * unseen[j] * special.expit(-w)
        for i, j in ((0, 0), (0, 1), (1, 1))
    ]
    steps, scales = np.linspace(-1.3, 1.3, 53), np.linspace(-0.8, 0.8, 41)
    predictors = steps[:, None, None] + (1 + steps[:, None]) * covariate
    logs = []
    for scale in np.exp(scales):
        errors = stats.logistic(predictors, scale)
        likelihood = np.where(values < limit, errors.logpdf(values), errors.logsf(limit)).sum(-1)
        rows = (np.interp((limit - predictors) / scale, w, table) / scale**2 for table in tables)
        logs.append(likelihood + log_jeffreys(covariate, *rows) + np.log(scale))
    assert_slope_and_last(found, 1 + steps, scales, np.array(logs))

    # The same law on the exponentials of the values, with a shape that is 1 over the scale.
    ratio = y / exp(a + b * z)
    density = s * ratio ** (s - 1) / (exp(a + b * z) * (1 + ratio**s) ** 2)
    row = hs.Model(density, y, (0, oo), params=PARAMS, known=[z]).censor(right=3)
    times = np.where(values < limit, np.exp(values), 3)
    found = hs.posterior(hs.design(row, {"z": covariate}), times, "jeffreys")
    assert_slope_and_last(found, 1 + steps, -scales[::-1], np.array(logs[::-1]))


def test_lives_that_are_seen_only_from_an_age_of_entry():
    """Each row's information depends on h = (entry/scale)^shape, which is no linear predictor."""
    random = np.random.default_rng(0)
    entries = random.uniform(0, 3, 300)
    lives = (entries**1.5 + 8 * random.exponential(size=300)) ** (1 / 1.5)
    row = hs.family("weibull_min").given({"loc": 0}).truncate(lower="e", known={"e": (0, oo)})
    found = hs.posterior(hs.design(row, {"e": entries}), lives, "jeffreys")

    def information(h):  # of the shape, and mixed, in units that leave the scale's at 1
        def products(more):
            score = 1 + (1 - h - more) * np.log(h + more) + h * np.log(h)
            return np.exp(-more) * score * np.array([score, more - 1])

        return integrate.quad_vec(products, 0, 60)[0]

    table = np.linspace(-20, 2, 89)
    spline = interpolate.CubicSpline(table, [information(h) for h in np.exp(table)])
    shapes, scales = np.linspace(0.8, 2.4, 101), np.linspace(2.4, 5.6, 101)
    k, scale = shapes[:, None, None], scales[:, None]
    own, mixed = np.moveaxis(spline((k * np.log(entries / scale)).clip(-20)).sum(axis=2), 2, 0)
    logs = (stats.weibull_min.logpdf(lives, k, 0, scale) + (entries / scale) ** k).sum(axis=2)
    marginal = (np.exp(logs - logs.max()) * np.sqrt(300 * own - mixed**2) / scales).sum(axis=1)
    cdf = interpolate.make_interp_spline(shapes, marginal, 5).antiderivative()
    assert cdf(found.quantile(LEVELS, "c")) / cdf(shapes[-1]) == pytest.approx(LEVELS, abs=1e-5)


def test_a_power_law_of_counts_with_a_cutoff():
    """The normaliser is a polylogarithm, and its prior needs the slope of that in its order."""
    counts = 1 + np.random.default_rng(2).negative_binomial(0.6, 0.15, 500)
    ranges = {a: (-oo, oo), s: (0, oo)}
    model = hs.Model(y**-a * exp(-s * y), y, (1, oo), params=ranges, discrete=True, normalize=True)
    found = hs.posterior(model, counts, "jeffreys")

    whole = np.arange(1, 2000.0)
    powers, rates = np.linspace(-0.2, 1.8, 81), np.linspace(0.01, 0.35, 69)
    terms = -powers[:, None, None] * np.log(whole) - rates[:, None] * whole
    shares, statistics = special.softmax(terms, axis=2), np.array([np.log(whole), whole])
    means = shares @ statistics.T
    squares = np.einsum("prn,in,jn->prij", shares, statistics, statistics)
    logs = np.linalg.slogdet(squares - means[..., None] * means[..., None, :])[1] / 2
    logs += np.log(shares[..., counts - 1]).sum(axis=2)
    cdf = interpolate.make_interp_spline(powers, np.exp(logs - logs.max()).sum(axis=1), 5)
    below = cdf.antiderivative()(np.append(found.quantile(LEVELS, a), powers[-1]))
    assert below[:-1] / below[-1] == pytest.approx(LEVELS, abs=1e-4)


@np.errstate(all="ignore")
def test_a_long_weight_that_is_zero_in_every_row_at_one_point():
    long = sum(exp(k * (a + b * z)) / (k + s) for k in range(1, 5))
    rows = RowTable({z: np.linspace(0, 1, 100)})
    weight = Piecewise((long, a + b * z > 0), (0, True))
    weights = row_weights([weight], (a, b, s), frozenset(), rows, lambda e, *_: e)[weight]
    ((values, _),) = weights.in_parts(np.array([[-2.0, 1, 1]]))
    assert values.shape == (1, 100) and not values.any()


@np.errstate(all="ignore")
def test_an_integral_in_the_rows_that_is_far_smaller_than_its_lattice_could_tell():
    """The slope in the shape of a censored gamma tail is squared, and divided by that tail."""
    covariate, shape, limit = np.linspace(-0.5, 0.5, 60), 4.0, 60
    density = y ** (s - 1) * exp(-s * (a + b * z) - y * exp(-a - b * z)) / gamma(s)
    row = hs.Model(density, y, (0, oo), params=PARAMS, known=[z]).censor(right=limit)
    entry = hs.fisher(hs.design(row, {"z": covariate}))[2, 2]
    intercepts = np.linspace(0, 0.2, 50)
    found, _ = with_errors(hurried(entry, frozenset([s])), [a, b, s])(intercepts, 1.0, shape)
    # Less than 1e-9 of any row is censored, so the information is that of a whole gamma law.
    assert found == pytest.approx(len(covariate) * special.polygamma(1, shape), rel=1e-6)
