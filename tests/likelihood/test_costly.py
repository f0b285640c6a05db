"""Posteriors under priors that hold integrals and sums, against grids that use only SciPy."""

import mpmath
import numpy as np
import pytest
from scipy import interpolate, special, stats
from sympy import Integral, Piecewise, Sum, besselk, exp, gamma, oo, pi, sqrt, symbols

import hellsym as hs
from hellsym.likelihood.log_prior import without_costly
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.hurried import hurried
from hellsym.numerics.logarithm import stable_log

x, z, a, b, k, s = symbols("x z a b k s")
LEVELS = [0.05, 0.5, 0.95]
ONE = Integral((1 + a**2) * exp(-(1 + a**2) * z), (z, 0, oo))


def normal_mean(mean):
    return hs.Model(exp(-((x - mean) ** 2) / 2) / sqrt(2 * pi), x, params=[mean])


def assert_marginals(posterior, grids, logs, coordinates):
    """``logs`` is the log density on a grid of the ``coordinates`` of the two parameters."""
    density = np.exp(logs - logs.max())
    for axis, (name, coordinate) in enumerate(coordinates.items()):
        cdf = interpolate.make_interp_spline(grids[axis], density.sum(1 - axis), 7).antiderivative()
        found = cdf(coordinate(posterior.quantile(LEVELS, name))) / cdf(grids[axis][-1])
        assert found == pytest.approx(LEVELS, abs=1e-6)


def logistic_line(zs):
    row = exp(x * (a + b * z)) / (1 + exp(a + b * z))
    return hs.design(hs.Model(row, x, (0, 1), params=[a, b], known=[z], discrete=True), {"z": zs})


@pytest.mark.parametrize(("n", "reach"), [(60, 3.5), (500, 0.9)])
def test_logistic_regression_under_jeffreys_prior(n, reach):
    random = np.random.default_rng(3)
    zs = random.normal(size=n)
    ys = (random.random(n) < special.expit(zs)).astype(int)
    grids = np.linspace(-reach, reach, 101), np.linspace(1.1 - reach, 1.1 + 1.2 * reach, 101)
    line = grids[0][:, None, None] + grids[1][:, None] * zs
    m0, m1, m2 = (stats.logistic.pdf(line) @ zs**power for power in range(3))
    logs = (ys * line - np.logaddexp(0, line)).sum(axis=-1) + np.log(m0 * m2 - m1**2) / 2
    found = hs.posterior(logistic_line(zs), ys, "jeffreys")
    assert_marginals(found, grids, logs, {"a": np.asarray, "b": np.asarray})


def log_information(zs, intercept, slope):
    """Of a logistic line, by the formula of Cauchy and Binet, in which nothing cancels."""
    logs = stats.logistic.logpdf(intercept[..., None] + slope[..., None] * zs)
    i, j = np.triu_indices(len(zs), 1)
    return special.logsumexp(logs[..., i] + logs[..., j] + 2 * np.log(abs(zs[i] - zs[j])), axis=-1)


def test_an_information_that_rests_on_a_few_rows():
    zs, slopes = np.linspace(-1, 2, 10) ** 3, np.array([1, 30, 300, 3000])
    logs = stable_log(hurried(hs.prior(logistic_line(zs), "jeffreys")))
    values, errors = with_errors(logs, [a, b])(0.1, slopes)
    exact = log_information(zs, np.array(0.1), slopes) / 2
    assert (abs(values - values[0] - (exact - exact[0])) <= errors + errors[0]).all()
    assert (errors < 1e-9).all()


def test_separated_outcomes_under_jeffreys_prior():
    """The grid is in the slope's arcsinh, and in the intercept over the hypotenuse of the slope."""
    zs = np.array([-2.1, -1.3, -0.9, -0.4, 0.3, 0.8, 1.1, 1.7, 2.5])
    grid, ratios = np.linspace(-4, 7, 221), np.sinh(np.linspace(-4, 4, 801))
    slope, intercept = np.sinh(grid)[:, None], np.cosh(grid)[:, None] * ratios
    line = np.sign(zs) * (intercept[..., None] + slope[..., None] * zs)
    logs = special.log_expit(line).sum(axis=-1) + log_information(zs, intercept, slope) / 2
    masses = np.exp(logs) @ np.hypot(1, ratios) * np.cosh(grid) ** 2
    cdf = interpolate.make_interp_spline(grid, masses, 7).antiderivative()
    found = hs.posterior(logistic_line(zs), zs > 0, "jeffreys").quantile(LEVELS, b)
    assert cdf(np.arcsinh(found)) / cdf(grid[-1]) == pytest.approx(LEVELS, abs=1e-5)


def test_negative_binomial_under_jeffreys_prior():
    """The information on n is the sum of P(X > j)/(n + j)²."""
    data = stats.nbinom(3, 0.4).rvs(60, random_state=1)
    grids = np.linspace(-2, 5, 121), np.linspace(-3.5, 4, 181)
    n, p = np.exp(grids[0])[:, None, None], special.expit(grids[1])[:, None]
    logs, j = stats.nbinom.logpmf(data, n, p).sum(axis=-1), np.arange(200)
    n, p = (np.broadcast_to(v[..., 0], logs.shape)[logs > logs.max() - 30] for v in (n, p))
    on_n = (stats.nbinom.sf(j, n[:, None], p[:, None]) / (n[:, None] + j) ** 2).sum(axis=1)
    prior = np.full(logs.shape, -np.inf)
    prior[logs > logs.max() - 30] = np.log(np.sqrt(on_n * n / (1 - p) - 1) * n * (1 - p))
    found = hs.posterior(hs.family("nbinom"), data, "jeffreys")
    assert_marginals(found, grids, logs + prior, {"n": np.log, "p": special.logit})


def test_an_improper_posterior_is_still_found_out():
    model = hs.Model(
        exp(-((x - a) ** 2) / (2 * s**2)) / s / sqrt(2 * pi), x, params={a: (-oo, oo), s: (0, oo)}
    )
    prior = Integral(exp(-z) * (s**3 + z / (1 + a**2)), (z, 0, oo))
    with pytest.raises(hs.InvalidData, match="improper"):
        hs.posterior(model, [1, 2, 4], prior)


@pytest.mark.parametrize("shape", [0.002, 0.3, 7])
@pytest.mark.parametrize("positive", [(), (k, s)], ids=["as written", "in one combination"])
def test_a_hurried_integral_is_within_its_error(shape, positive):
    whole = Integral((x / s) ** (k - 1) / (1 + (x / s) ** k) ** 3, (x, 0, 30))
    scales = np.array([0.5, 29, 1e4])
    values, errors = with_errors(hurried(whole, frozenset(positive)), [k, s])(shape, scales)
    exact = -scales / (2 * shape) * np.expm1(-2 * np.log1p((30 / scales) ** shape))
    assert (abs(values - exact) <= errors).all() and (errors < 1e-9 * exact).all()


def test_a_hurried_sum_is_right_or_unknown():
    ratios = np.array([0.1, 0.99, 1 - 1e-7, 1.5])
    values, _ = with_errors(hurried(Sum(a**x, (x, 0, oo))), [a])(ratios)
    assert values == pytest.approx([1 / 0.9, 100, np.nan, np.nan], rel=1e-12, nan_ok=True)


def test_a_case_of_the_prior_may_be_a_constant():
    """Far from the integral's case, the posterior is the gamma law of a flat prior."""
    t, u = symbols("t u")
    model = hs.Model("t*exp(-t*x)", "x", (0, None), params={t: (0, None)})
    integral = Integral(exp(-t * u) / (1 + u), (u, 0, oo))
    found = hs.posterior(model, [1, 2, 3], Piecewise((1, t < 50), (integral, True)))
    assert found.cdf(0.5) == pytest.approx(stats.gamma(4, scale=1 / 6).cdf(0.5), abs=1e-6)


def test_a_case_of_the_prior_may_be_narrow():
    """It holds half of the mass, between any two nodes of a coarse lattice."""
    prior = Piecewise((1000 * ONE, (a > 0.3) & (a < 0.303)), (ONE, True))
    inside = np.diff(stats.norm.cdf([0.3, 0.303])).item()
    expected = stats.norm.cdf(0.3) / (1 + 999 * inside)
    assert hs.posterior(normal_mean(a), [0], prior).cdf(0.3) == pytest.approx(expected, abs=1e-6)


def test_a_far_quantile_has_the_prior_there():
    model = hs.Model(a * exp(-a * x), x, (0, oo), params={a: (0, oo)})
    found = hs.posterior(model, [1, 2, 3], Integral(exp(-a * z), (z, 0, oo)))
    assert found.quantile(1e-18) == pytest.approx(stats.gamma(3, scale=1 / 6).ppf(1e-18), rel=1e-4)


def test_three_parameters_under_an_integral_in_two():
    """The prior is exp(−(a − b)²/4), so the posterior is normal."""
    means = map(normal_mean, (a, b, k))
    prior = Integral(exp(-((z - a) ** 2 + (z - b) ** 2) / 2), (z, -oo, oo))
    found = hs.posterior(hs.independent(*means), [[1, 3, 0]], prior)
    covariance = np.linalg.inv([[1.5, -0.5], [-0.5, 1.5]])
    exact = stats.norm((covariance @ [1, 3])[0], np.sqrt(covariance[0, 0]))
    assert found.cdf(exact.ppf(LEVELS), a) == pytest.approx(LEVELS, abs=0.003)


def test_the_cases_of_a_prior_keep_the_densities_of_their_integrals():
    """Without them the array quadrature cannot rule out a hidden peak, and gives up."""
    model = hs.family("exponpow")
    prior = hs.prior(model, "joint", interest=[("b",)])
    _, costly = without_costly(prior, model.domain, tuple(model.params))
    assert {whole.weight for whole in costly.atoms(Integral)} == {(exp(1 + x - exp(x)), 1)}


def test_a_hurried_determinant_may_lie_beyond_floats():
    moments = [Integral(x ** (a + n - 1) * exp(-x), (x, 0, oo)) for n in range(3)]
    logs = stable_log(hurried(Determinant(*moments) / gamma(a) ** 2))
    value, error = with_errors(logs, [a])(500)
    assert abs(value - np.log(500)) < error < 1e-5


@pytest.mark.parametrize("times", [1, 2])
def test_a_hurried_derivative_in_the_order(times):
    value, error = with_errors(hurried(besselk(2 * a, b).diff(a, times)), [a, b])(0.7, 1.5)
    exact = mpmath.diff(lambda order: mpmath.besselk(2 * order, 1.5), 0.7, times)
    assert abs(value - exact) < error < 1e-9


def test_a_prior_that_has_no_value_among_the_mass_is_refused():
    """Its integral diverges for |a − 1| < 1/2."""
    means = [
        hs.Model(exp(-((x - m) ** 2) / 200) / sqrt(200 * pi), x, params=[m]) for m in (a, b, k)
    ]
    prior = Integral(z ** ((a - 1) ** 2 - 1.25) * exp(-z), (z, 0, 1))
    with pytest.raises(hs.HellsymError, match=r"uncertain|improper"):
        hs.posterior(hs.independent(*means), [[5, 3, 0]], prior)


def test_gompertz_under_jeffreys_prior():
    """The likelihood falls like an exponential of an exponential, so nodes step over its peak."""
    data = stats.gompertz(0.3).rvs(60, random_state=0)
    grids = np.linspace(-5, 9, 201), np.linspace(-1.5, 9, 1501)
    c, scale = np.exp(grids[0])[:, None], np.exp(grids[1])[:, None]
    u = np.exp(np.linspace(-30, 4, 400))  # c·(exp(x) − 1), which is a standard exponential
    weights, y = u * np.exp(-u), np.log1p(u / c)
    by_c, by_scale = 1 - u, (c + u) * y - y - 1
    residual = by_scale - by_c * ((by_c * by_scale) @ weights / (by_c**2 @ weights))[:, None]
    with np.errstate(over="ignore"):
        logs = stats.gompertz.logpdf(data, c[..., None], scale=scale).sum(axis=-1)
    logs += np.log(residual**2 @ weights)[:, None] / 2
    found = hs.posterior(hs.family("gompertz").given({"loc": 0}), data, "jeffreys")
    assert_marginals(found, grids, logs, {"c": np.log, "scale": np.log})


def test_a_prior_on_linked_ranges():
    """The integral is 1/(b − a), so the upper end has a law of Pareto's kind."""
    model = hs.Model(1 / (b - a), x, (a, b), params={a: (-oo, oo), b: (a, oo)})
    found = hs.posterior(model, [2, 2.5, 3.7, 5], Integral(exp((a - b) * z), (z, 0, oo)))
    assert found.cdf(2 + 3 * (1 - np.array(LEVELS)) ** (-1 / 3), b) == pytest.approx(
        LEVELS, abs=1e-6
    )


def test_a_spike_beside_an_integral():
    spike = 1 + 300 * exp(-((a - 0.3) ** 2) * 50_000)
    extra = 300 * np.sqrt(np.pi / 50_000) * stats.norm.pdf(0.3, 0, np.sqrt(1 + 1e-5))
    found = hs.posterior(normal_mean(a), [0], ONE * spike)
    assert found.cdf(0) == pytest.approx(0.5 / (1 + extra), abs=1e-6)


def test_a_costly_prior_that_is_zero_on_a_gap():
    prior = Piecewise((ONE, a < 0.1), (0, a < 0.3), (ONE, True))
    found = hs.posterior(hs.independent(*map(normal_mean, (a, b, k))), [[0, 0, 0]], prior)
    below, above = stats.norm.cdf(0.1), stats.norm.sf(0.3)
    assert found.cdf([0.1, 0.3], a) == pytest.approx(below / (below + above), abs=0.003)
