"""Posteriors of three to eight parameters, against closed forms and a brute-force grid."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from inference.examples import (
    CENTRED,
    LINE,
    NORMAL,
    POSITIVE,
    REAL,
    SHIFTED,
    STAMP,
    TIME,
    a,
    b,
    m,
    s,
    t,
    x,
    z,
)
from scipy import special, stats
from sympy import (
    Piecewise,
    Symbol,
    exp,
    factorial,
    oo,
    symbols,
)

import hellsym as hs
from hellsym.inference.laws import SampledLaw

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

import posterior_grid

LEVELS = np.array([0.025, 0.25, 0.5, 0.9])


def regression(error, covariates, **ranges):
    """A model for x − a − Σ bₖ·zₖ, with the density ``error`` and its support."""
    slopes, columns = symbols(f"b:{covariates}"), symbols(f"z:{covariates}")
    line = a + sum(u * v for u, v in zip(slopes, columns, strict=True))
    params = dict.fromkeys([a, *slopes], REAL) | {
        p: error.params[p] for p in error.params if p != m
    }
    support = [end.subs(m, line) for end in error.support]
    return hs.Model(
        error.density.subs(m, line), x, support, params=params, known=dict.fromkeys(columns, REAL)
    )


@pytest.mark.parametrize(
    ("n", "covariates", "centre"),
    [(6, 1, 0), (40, 6, 0), (10_000, 5, 0), (30, 1, STAMP), (30, 3, STAMP)],
)
def test_normal_regression(random, n, covariates, centre):
    columns = centre + random.normal(size=(n, covariates))
    y = (columns - centre).sum(axis=1) + random.normal(size=n)
    rows = {f"z{j}": column for j, column in enumerate(columns.T)}
    result = hs.posterior(hs.design(regression(NORMAL, covariates), rows), y, 1 / s, **TIME)
    matrix, free = np.column_stack([np.ones(n), columns - centre]), n - covariates - 1
    fit, (squares,), *_ = np.linalg.lstsq(matrix, y)
    covariance = np.linalg.inv(matrix.T @ matrix) * squares / free
    slope = stats.t(free, fit[1], np.sqrt(covariance[1, 1]))
    assert result.error <= 0.003
    assert result.cdf(slope.ppf(LEVELS), "b0") == pytest.approx(LEVELS, abs=0.003)
    assert result.cdf(np.sqrt(squares / stats.chi2(free).isf(LEVELS)), s) == pytest.approx(
        LEVELS, abs=0.003
    )
    new = stats.t(free, fit[0], np.sqrt(covariance[0, 0] + squares / free))
    predictive = result.predictive_at(dict.fromkeys(rows, centre))
    assert predictive.cdf(new.ppf(LEVELS)) == pytest.approx(LEVELS, abs=0.003)


def test_a_frontier(random):
    """With the intercept and the scale integrated out, the slope has (Σ r − n·min r)¹⁻ⁿ."""
    column, grid = random.random(50), np.linspace(1, 3, 20_001)
    y = 2 * column + random.exponential(0.3, 50)
    residuals = y - np.outer(grid, column)
    mass = np.cumsum((residuals.mean(axis=1) - residuals.min(axis=1)) ** -49)
    result = hs.posterior(hs.design(regression(SHIFTED, 1), {"z0": column}), y, 1 / s, **TIME)
    assert result.cdf(np.interp(LEVELS, mass / mass[-1], grid), "b0") == pytest.approx(
        LEVELS, abs=0.003
    )


def test_a_region_too_small_to_hit_by_chance(random):
    columns = random.normal(size=(60, 2))
    y = 300 + columns @ [20, -7] + random.uniform(-1, 1, 60)
    model = regression(CENTRED.given({s: 1}), 2)
    result = hs.posterior(
        hs.design(model, {"z0": columns[:, 0], "z1": columns[:, 1]}), y, 1, **TIME
    )
    steps = np.linspace(-0.3, 0.3, 401)
    slopes = np.stack(np.meshgrid(20 + steps, steps - 7, indexing="ij"), axis=2)
    mass = np.maximum(2 - np.ptp(y - slopes @ columns.T, axis=2), 0).sum(axis=1).cumsum()
    expected = np.interp(LEVELS, mass / mass[-1], 20 + steps + 0.00075)
    assert result.cdf(expected, "b0") == pytest.approx(LEVELS, abs=0.003)


def test_a_change_point_among_whole_numbers(random):
    c = Symbol("c", integer=True)
    rate = Piecewise((a, z <= c), (b, True))
    params = {c: (0, 40), a: POSITIVE, b: POSITIVE}
    model = hs.Model(
        rate**x * exp(-rate) / factorial(x),
        x,
        (0, oo),
        params=params,
        known={z: REAL},
        discrete=True,
    )
    y, places = random.poisson(np.repeat([3, 1.5, 3.5], [10, 12, 18])), np.arange(1, 40)
    before = np.cumsum(y)[:-1]
    logs = sum(
        special.gammaln(k + 1) - (k + 1) * np.log(n)
        for k, n in [(before, places), (y.sum() - before, 40 - places)]
    )
    result = hs.posterior(hs.design(model, {z: range(1, 41)}), y, 1, **TIME)
    assert result.cdf(places, c) == pytest.approx(np.cumsum(special.softmax(logs)), abs=0.003)


def test_a_change_in_the_rate_of_a_few_events():
    """Under unit exponential priors, each rate integrates to k!/(1 + exposure)ᵏ⁺¹."""
    params = {a: POSITIVE, b: POSITIVE, t: (0, 10)}
    model = hs.Model(Piecewise((a, x < t), (b, True)), x, (0, 10), params=params, intensity=True)
    events, grid = [1, 2.5, 8], (np.arange(10_000) + 0.5) / 1000
    before = np.searchsorted(events, grid)
    mass = special.gamma(before + 1) / (1 + grid) ** (before + 1)
    mass = np.cumsum(mass * special.gamma(4 - before) / (11 - grid) ** (4 - before))
    result = hs.posterior(model, events, exp(-a - b), **TIME)
    assert result.cdf(grid[::500], t) == pytest.approx(mass[::500] / mass[-1], abs=0.003)


def test_both_labellings_of_a_mixture(random):
    density = t * NORMAL.density.subs({m: a, s: 1}) + (1 - t) * NORMAL.density.subs({m: b, s: 1})
    model = hs.Model(density, x, params={t: (0, 1), a: REAL, b: REAL})
    data = np.append(random.normal(-4, 1, 10), random.normal(4, 1, 30))
    result = hs.posterior(model, data, exp(-(a**2 + b**2) / 200), **TIME)
    assert (result.cdf(0, a), result.cdf(0, a - b)) == pytest.approx((0.5, 0.5), abs=0.003)


def test_answers_repeat_and_do_not_depend_on_earlier_questions(random):
    rows, y = hs.design(LINE, {z: range(8)}), random.normal(size=8)
    first, second = (hs.posterior(rows, y, 1 / s, **TIME) for _ in range(2))
    first.median("sin(100*a)")
    second = pickle.loads(pickle.dumps(second))
    assert first.interval(0.9, "a/s") == second.interval(0.9, "a/s")
    assert np.array_equal(first.sample(5, seed=1), second.sample(5, seed=1))


def test_a_tolerance_that_cannot_be_met(random):
    with pytest.raises(hs.Unsupported, match="tolerance=1e-06"):
        hs.posterior(
            hs.design(LINE, {z: range(8)}), random.normal(size=8), 1 / s, tolerance=1e-6, **TIME
        )


def test_nine_parameters_go_to_the_exports():
    rows = hs.design(regression(NORMAL, 7), {f"z{j}": np.arange(12) ** j for j in range(7)})
    with pytest.raises(hs.Unsupported, match="to_stan"):
        hs.posterior(rows, range(12), 1 / s)


@pytest.mark.parametrize("number", [*range(6), 51, 96])
def test_generated_problems(number):
    outcome, details = posterior_grid.verdict(number)
    assert outcome == "right", details


@pytest.mark.parametrize(
    ("number", "disguise"),
    [(188, "plain"), (208, "log scale"), (1139, "log scale")],
    ids=[
        "a pole at both ends",
        "a rate that overflows beside a threshold",
        "an end that rounds onto a datum",
    ],
)
def test_generated_problems_at_the_limits_of_floats(number, disguise, monkeypatch):
    case = posterior_grid.problem(number)._replace(disguise=disguise)
    monkeypatch.setattr(posterior_grid, "problem", lambda _: case)
    outcome, details = posterior_grid.verdict(number)
    assert outcome == "right", details


def test_one_point_with_all_the_weight_is_no_answer():
    assert SampledLaw(t, np.arange(64.0), np.eye(64)[5], 8).error == 1


def test_four_parameter_beta():
    """Floats lose this prior beyond shapes of some hundreds, where a little mass is left."""
    data, model = stats.beta(2, 3, 5, 2).rvs(80, random_state=1), hs.family("beta")
    found = hs.posterior(model, data, "joint", interest="(a,b)", **TIME)
    # From a grid over all four parameters, with the prior in 60 digits.
    assert found.cdf([1.5, 2, 8], "a") == pytest.approx([0.0862, 0.4304, 0.9735], abs=0.003)
    assert found.cdf([1.5, 2, 8], "b") == pytest.approx([0.0203, 0.1980, 0.9412], abs=0.003)


def test_all_six_labellings_of_a_mixture(random):
    """By symmetry, each centre is as likely to be the least of the three as the others are."""
    density = sum(NORMAL.density.subs({m: centre, s: 1}) for centre in (a, b, t)) / 3
    data = random.normal(np.repeat([-5, 0, 9], [200, 300, 9]))
    prior = exp(-(a**2 + b**2 + t**2) / 200)
    result = hs.posterior(hs.Model(density, x, params=[a, b, t]), data, prior, **TIME)
    assert result.cdf([-2.5, 4], a) == pytest.approx([1 / 3, 2 / 3], abs=0.003)


def test_a_mixture_of_two_rates_on_many_data(random):
    density = t * a * exp(-a * x) + (1 - t) * b * exp(-b * x)
    model = hs.Model(density, x, POSITIVE, params={t: (0, 1), a: POSITIVE, b: POSITIVE})
    result = hs.posterior(model, random.exponential(np.repeat([1, 30], 250)), exp(-a - b), **TIME)
    assert result.cdf(0, a - b) == pytest.approx(0.5, abs=0.003)


def test_five_parts_need_an_order(random):
    centres = symbols("c:5")
    density = sum(NORMAL.density.subs({m: centre, s: 1}) for centre in centres) / 5
    prior = exp(-sum(centre**2 for centre in centres) / 200)
    with pytest.raises(hs.Unsupported, match="in order"):
        hs.posterior(hs.Model(density, x, params=centres), random.normal(0, 9, 30), prior, **TIME)


def assert_as_by_plain_draws(model, result, log_posterior, random):
    """From a wide Student law about the posterior's own draws, weighted by SciPy's densities."""
    own = result.sample(5000, seed=0)
    law = stats.multivariate_t(own.mean(axis=0), 1.5 * np.cov(own.T), df=5, seed=random)
    draws = law.rvs(75_000)
    with np.errstate(all="ignore"):
        logs = np.hstack([log_posterior(*part.T[..., None]) for part in np.split(draws, 150)])
    weights = special.softmax(np.fmax(logs, -np.inf) - law.logpdf(draws))
    for param, column in zip(model.params, draws.T, strict=True):
        for p in (0.05, 0.5, 0.95):
            assert weights @ (column < result.quantile(p, param)) == pytest.approx(p, abs=0.008)


def test_a_few_rows_that_stand_in_for_all_raise_no_far_peak():
    """A narrow line on a level background: the counts that fit near it are far off elsewhere."""
    random = np.random.default_rng(1)
    events = np.r_[random.uniform(0, 10, 300), random.normal(6, 0.3, 60)]
    ranges = {b: POSITIVE, a: POSITIVE, m: (1, 9), s: (0.1, 2)}
    model = hs.Model(b + a * NORMAL.density, x, (0, 10), params=ranges, intensity=True)

    def log_posterior(b, a, m, s):
        line = stats.norm(m, np.where(s > 0.1, s, np.nan))
        exposure = 10 * b + a * (line.cdf(10) - line.cdf(0))
        return np.log(b + a * line.pdf(events)).sum(axis=1) - exposure[:, 0]

    assert_as_by_plain_draws(model, hs.posterior(model, events, 1, **TIME), log_posterior, random)


def test_a_ridge_that_falls_steadily_is_not_taken_to_level_off():
    """Under Jeffreys' prior, the log of Student's degrees of freedom has a tail e^(−u)."""
    values = np.random.default_rng(1).standard_t(4, 2000)
    seen, censored = values[values >= -1], values < -1
    data = hs.Data(np.maximum(values, -1), left_censored=censored)

    def log_posterior(df, loc, scale):
        law = stats.t(df, loc, scale)
        likelihood = law.logpdf(seen).sum(axis=1) + censored.sum() * law.logcdf(-1)[:, 0]
        trigammas = special.polygamma(1, df / 2) - special.polygamma(1, (df + 1) / 2)
        # Fonseca, Ferreira and Migon (2008)
        squared = df * (df + 1) / (df + 3) ** 2 * (trigammas - 2 * (df + 3) / (df * (df + 1) ** 2))
        return likelihood + (np.log(squared) / 2 - 2 * np.log(scale))[:, 0]

    model = hs.family("t")
    result = hs.posterior(model, data, "jeffreys", **TIME)
    assert_as_by_plain_draws(model, result, log_posterior, np.random.default_rng(2))


def test_a_stand_in_that_overflows_far_out_loses_no_mass():
    """Gumbel's law with a trend in its location and in its log scale, under a flat prior."""
    random = np.random.default_rng(1)
    times = np.linspace(0, 1, 120)
    levels = random.gumbel(30 + 3 * times, np.exp(1 + 0.3 * times))
    u = (x - a - b * z) / exp(m + s * z)
    row = hs.Model(exp(-u - exp(-u) - m - s * z), x, params=[a, b, m, s], known=[z])
    model = hs.design(row, {z: times})

    def log_posterior(a, b, m, s):
        return stats.gumbel_r.logpdf(levels, a + b * times, np.exp(m + s * times)).sum(axis=1)

    result = hs.posterior(model, levels, 1, tolerance=0.001, **TIME)
    assert_as_by_plain_draws(model, result, log_posterior, random)
