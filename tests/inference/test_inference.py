"""Posteriors against those derived analytically, or summed on a fine grid."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sympy import (
    Abs,
    Max,
    Piecewise,
    Rational,
    S,
    Symbol,
    erf,
    exp,
    factorial,
    floor,
    gamma,
    log,
    oo,
    pi,
    polygamma,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.inference.form import Form

x, t, a, b, m, s = symbols("x t a b m s")
POSITIVE, REAL, HALF = (0, oo), (-oo, oo), Rational(1, 2)
P = np.array([0.001, 0.025, 0.5, 0.975, 0.999])

UNIFORM = hs.Model(1 / t, x, (0, t), params={t: POSITIVE})
SQUARE = hs.Model(1 / (t * (t - 1)), x, (t, t**2), params={t: (1, oo)})
POLE = hs.Model(exp(t - x) / sqrt(pi * (x - t)), x, (t, oo), params={t: REAL})
LAPLACE = hs.Model(exp(-Abs(x - t)) / 2, x, params={t: REAL})
CAUCHY = hs.Model(1 / (pi * (1 + (x - t) ** 2)), x, params={t: REAL})
TRIANGLE = hs.Model(
    Piecewise((2 * x / t, x <= t), (2 * (1 - x) / (1 - t), True)), x, (0, 1), params={t: (0, 1)}
)
POISSON = hs.Model(t**x * exp(-t) / factorial(x), x, (0, oo), params={t: POSITIVE}, discrete=True)
CENSORED = hs.Model(t * exp(-t * x), x, (0, 2), params={t: POSITIVE}, atoms={2: exp(-2 * t)})
STUDENT = hs.Model(
    gamma((t + 1) / 2) * (1 + x**2 / t) ** (-(t + 1) / 2) / (sqrt(pi * t) * gamma(t / 2)),
    x,
    params={t: POSITIVE},
)
PARETO = hs.Model(a * m**a / x ** (a + 1), x, (m, oo), params={m: POSITIVE, a: POSITIVE})
NORMAL = hs.Model(
    exp(-((x - m) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)), x, params={m: REAL, s: POSITIVE}
)
BOTH_ENDS = hs.Model(1 / (b - a), x, (a, b), params={a: REAL, b: (a, oo)})
CENTRED = hs.Model(1 / (2 * s), x, (m - s, m + s), params={m: REAL, s: POSITIVE})


@pytest.fixture
def random():
    return np.random.default_rng(1)


def assert_quantiles(posterior, expected, param=None, share=1e-6):
    """Within a share of the distance from the median plus the posterior's width."""
    error = np.abs(posterior.quantile(P, param) - expected)
    assert np.all(error <= share * (np.abs(expected - expected[2]) + expected[3] - expected[1]))


def on_grid(log_density, lo, hi):
    """Quantiles by the midpoint rule."""
    edges = np.linspace(lo, hi, 400_001)
    logs = log_density((edges[1:] + edges[:-1]) / 2)
    mass = np.append(0, np.cumsum(np.exp(logs - logs.max())))
    return np.interp(P, mass / mass[-1], edges)


def split_sum(data, below, above, at):
    """Σ below over the sorted data under each place, Σ above over the rest, and how many under."""
    k = np.searchsorted(data, at)
    under, over = (np.append(0, np.cumsum(f)) for f in (below, above))
    return under[k], over[-1] - over[k], k


def absolute_deviations(data, at):
    under, over, k = split_sum(data, data, data, at)
    return over - under + (2 * k - len(data)) * at


class TestOneParameter:
    def test_tank_numbers(self):
        result = hs.posterior(UNIFORM, [60, 19, 40, 42, 7])
        assert result.interval(0.95) == pytest.approx((60 / 0.975**0.2, 60 / 0.025**0.2))
        assert result.interval(0.95, kind="hpd") == pytest.approx((60, 60 / 0.05**0.2))
        assert result.mean() == pytest.approx(75)
        assert result.pdf([50, 70]) == pytest.approx([0, 5 * 60**5 / 70**6])
        assert result.cdf([50, 70, np.inf]) == pytest.approx([0, 1 - (6 / 7) ** 5, 1])
        assert list(result.quantile([0, 1])) == [60, np.inf]
        assert "median 68.922, 95% interval (60.305, 125.48)" in repr(result)

    @pytest.mark.parametrize(("n", "scale"), [(1, 1), (2, 1e-9), (50, 1e9), (10**6, 1)])
    def test_uniform_is_pareto(self, random, n, scale):
        data = random.random(n) * scale
        result = hs.posterior(UNIFORM, data)
        assert_quantiles(result, data.max() * (1 - P) ** (-1 / n))
        assert result.mean() == pytest.approx(data.max() * n / (n - 1) if n > 1 else np.inf)

    def test_both_ends_move(self):
        expected = on_grid(lambda v: np.log(2 * v + 1) - 4 * np.log(v * (v - 1)), 2, 2.5)
        assert_quantiles(hs.posterior(SQUARE, [2.5, 3, 4]), expected)

    def test_region_in_two_pieces(self):
        model = hs.Model(1 / (1 + t**2), x, (0, 1 + t**2), params={t: REAL})
        result = hs.posterior(model, [1.5, 5])  # 1 + t² is Pareto, and the sign of t is even
        assert result.cdf([-3, -2, 0, 2]) == pytest.approx([1 / 8, 1 / 2, 1 / 2, 1 / 2])

    @pytest.mark.parametrize("shape", [HALF, Rational(1, 50)])
    def test_pole_at_the_edge(self, shape):
        density = (x - t) ** (shape - 1) * exp(t - x) / gamma(shape)
        result = hs.posterior(hs.Model(density, x, (t, oo), params={t: REAL}), [3])
        assert result.cdf(2.9) == pytest.approx(stats.gamma(float(shape)).sf(0.1), rel=1e-7)
        assert result.mean() == pytest.approx(3 - float(shape), rel=1e-8)

    @pytest.mark.parametrize("n", [5, 200, 20_000])
    def test_kink_at_every_datum(self, random, n):
        data = np.sort(random.laplace(3, size=n))
        span = np.median(data) + np.array([-20, 20]) / np.sqrt(n)
        expected = on_grid(lambda v: -absolute_deviations(data, v), *span)
        assert_quantiles(hs.posterior(LAPLACE, data), expected)

    @pytest.mark.parametrize("n", [40, 3000])
    def test_triangular_mode(self, random, n):
        data = np.sort(random.triangular(0, 0.4, 1, n))

        def log_density(v):
            under, over, k = split_sum(data, np.log(data), np.log(1 - data), v)
            return under + over - k * np.log(v) - (n - k) * np.log(1 - v)

        assert_quantiles(hs.posterior(TRIANGLE, data, 1), on_grid(log_density, 0, 1))

    def test_jump_at_every_datum(self, random):
        step = Piecewise((2 / (1 + t), x < t), (1 / (1 + t), True))
        data = np.sort(np.append(random.random(700), 0.3 * random.random(200)))
        ends, n = np.array([0, *data, 1]), len(data)
        logs = np.arange(n + 1) * np.log(2) + (1 - n) * np.log1p(ends[:-1])
        masses = np.exp(logs) * -np.expm1((1 - n) * np.diff(np.log1p(ends)))
        result = hs.posterior(hs.Model(step, x, (0, 1), params={t: (0, 1)}), data, 1)
        assert result.cdf(ends[1:]) == pytest.approx(np.cumsum(masses) / masses.sum(), abs=1e-7)

    def test_two_distant_modes(self):
        result = hs.posterior(CAUCHY, [0, 1e6])
        assert result.cdf([-1, 1, 1e6 + 1]) == pytest.approx([1 / 8, 3 / 8, 7 / 8], abs=1e-4)
        assert result.mean() == pytest.approx(5e5)

    def test_no_sufficient_statistic(self, random):
        data = random.standard_cauchy(150)
        expected = on_grid(lambda v: -sum(np.log1p((d - v) ** 2) for d in data), -2, 2)
        assert_quantiles(hs.posterior(CAUCHY, data), expected)

    def test_narrow_component_of_a_mixture(self, random):
        density = (100 * exp(-5000 * (x - t) ** 2) + exp(-(x**2) / 2)) / (2 * sqrt(2 * pi))
        data = np.append(random.normal(size=60), random.normal(1, 0.01, 60))

        def log_density(v):
            return sum(np.logaddexp(np.log(100) - 5000 * (d - v) ** 2, -d * d / 2) for d in data)

        result = hs.posterior(hs.Model(density, x, params={t: (-5, 5)}), data, 1)
        assert_quantiles(result, on_grid(log_density, 0.95, 1.05))

    @pytest.mark.parametrize(("n", "rate"), [(3, 4), (10**5, 4), (100, 1e6)])
    def test_counts(self, random, n, rate):
        data = random.poisson(rate, n)
        result = hs.posterior(POISSON, data)
        assert_quantiles(result, stats.gamma(data.sum() + 0.5, scale=1 / n).ppf(P), share=1e-5)
        assert result.mean() == pytest.approx((data.sum() + 0.5) / n, rel=1e-8)

    @pytest.mark.parametrize("n", [6, 5000])
    def test_censored_values_are_scored_by_their_atom(self, random, n):
        data = np.append(np.minimum(random.exponential(size=n), 2), 2)
        expected = stats.gamma((data < 2).sum(), scale=1 / data.sum())
        result = hs.posterior(CENSORED, data, 1 / t)
        assert_quantiles(result, expected.ppf(P))
        lo, hi = result.interval(0.9, kind="hpd")
        assert expected.pdf(lo) == pytest.approx(expected.pdf(hi), rel=1e-5)
        assert expected.cdf(hi) - expected.cdf(lo) == pytest.approx(0.9)

    def test_prior_with_poles_at_both_ends(self):
        coin = hs.Model(t**x * (1 - t) ** (1 - x), x, (0, 1), params={t: (0, 1)}, discrete=True)
        result = hs.posterior(coin, [True, True, True], (t * (1 - t)) ** -0.9)
        assert result.mean() == pytest.approx(3.1 / 3.2, rel=1e-8)

    def test_narrow_part_of_a_prior(self):
        prior = t * (exp(-t) + exp(-100 * (t - 1000) ** 2))
        masses = np.array([np.exp(-3), np.sqrt(np.pi) / 10])
        assert hs.posterior(UNIFORM, [3], prior).cdf(500) == pytest.approx(masses[0] / masses.sum())

    def test_normaliser_far_in_a_tail(self):
        density = sqrt(2 / pi) * exp(-(x**2) / 2) / (1 - erf(t / sqrt(2)))
        result = hs.posterior(hs.Model(density, x, (t, oo), params={t: REAL}), [40, 41])
        near, edge = stats.norm.logsf([39.99, 40])  # the cdf goes as 1/sf² − 1
        assert result.cdf(39.99) == pytest.approx(np.exp(2 * (edge - near)))

    def test_location_far_from_zero(self, random):
        model = hs.Model(exp(-((x - t) ** 2) / 2) / sqrt(2 * pi), x, params={t: REAL})
        data = 1e9 + random.normal(size=400)
        assert_quantiles(
            hs.posterior(model, data), stats.norm(data.mean(), 0.05).ppf(P), share=1e-5
        )

    def test_one_datum_for_each_factor(self):
        factors = [hs.Model(1 / (k * t), x, (0, k * t), params={t: POSITIVE}) for k in (1, 2, 3)]
        result = hs.posterior(hs.independent(*factors), [1, 5, 3])
        assert_quantiles(result, 2.5 * (1 - P) ** (-1 / 3))
        with pytest.raises(hs.InvalidData, match="3 factors"):
            hs.posterior(hs.independent(*factors), [1, 5])

    def test_samples_are_seeded_and_follow_the_posterior(self):
        result = hs.posterior(UNIFORM, [1, 2, 3])
        draws = result.sample(5000, seed=2)
        assert stats.kstest(draws, stats.pareto(3, scale=3).cdf).pvalue > 0.01
        assert np.array_equal(draws, pickle.loads(pickle.dumps(result)).sample(5000, seed=2))


class TestTwoParameters:
    @pytest.mark.parametrize(("n", "scale"), [(2, 1), (5, 1e9), (10**5, 1e-9)])
    def test_pareto(self, random, n, scale):
        data = (1 + random.pareto(2, n)) * scale
        total, result = np.log(data / data.min()).sum(), hs.posterior(PARETO, data, "joint")
        assert_quantiles(result, stats.gamma(n - 1, scale=1 / total).ppf(P), a)
        assert_quantiles(result, data.min() * np.exp(total / n * (1 - P ** (-1 / (n - 1)))), m)
        assert result.mean("a") == pytest.approx((n - 1) / total)

    @pytest.mark.parametrize(("n", "scale"), [(2, 1), (8, 1e40), (5000, 1)])
    def test_normal(self, random, n, scale):
        data = random.normal(5, 1, n) * scale
        result = hs.posterior(NORMAL, data, 1 / s)
        assert_quantiles(result, stats.t(n - 1, data.mean(), stats.sem(data)).ppf(P), m)
        assert_quantiles(result, np.sqrt(n * data.var() / stats.chi2(n - 1).isf(P)), s)

    @pytest.mark.parametrize("n", [3, 10**4])
    def test_linked_ranges_and_slanted_edges(self, random, n):
        data = random.uniform(2, 5, n)
        upper = data.min() + np.ptp(data) * (1 - P) ** (-1 / (n - 1))
        assert_quantiles(hs.posterior(BOTH_ENDS, data, 1 / (b - a)), upper, b)
        half = np.ptp(data) / 2 / stats.beta(n - 1, 2).isf(P)
        assert_quantiles(hs.posterior(CENTRED, data, 1 / s), half, s)

    @pytest.mark.parametrize(("n", "share"), [(30, 1e-6), (10**4, 1e-5)])
    def test_kinks(self, random, n, share):
        model = hs.Model(exp(-Abs(x - m) / s) / (2 * s), x, params={m: REAL, s: POSITIVE})
        data = np.sort(random.laplace(1, size=n))
        span = np.median(data) + np.array([-30, 30]) / np.sqrt(n)
        expected = on_grid(lambda v: -n * np.log(absolute_deviations(data, v)), *span)
        assert_quantiles(hs.posterior(model, data, 1 / s), expected, m, share)

    def test_scale_that_spreads_past_the_range_of_floats(self):
        density = a * (x / s) ** (a - 1) * exp(-((x / s) ** a)) / s
        weibull = hs.Model(density, x, (0, oo), params={s: POSITIVE, a: POSITIVE})
        # The marginal of the shape is sech²(a·log(3)/2).
        result = hs.posterior(weibull, [1, 3], 1 / (a * s))
        assert_quantiles(result, 2 * np.arctanh(P) / np.log(3), a)

    def test_prior_that_cancels_far_out(self):
        density = b**a * x ** (a - 1) * exp(-b * x) / gamma(a)
        model = hs.Model(density, x, (0, oo), params={a: POSITIVE, b: POSITIVE})
        result = hs.posterior(model, [1, 2, 3, 5], sqrt(a * polygamma(1, a) - 1) / b)
        assert result.mean(b) == pytest.approx(4 * result.mean(a) / 11)  # b | a is Gamma(4a, 11)

    def test_regression_on_a_polygon(self, random):
        z = np.arange(1, 9)
        lines = [a + b * int(k) for k in z]
        factors = [hs.Model(HALF, x, (c - 1, c + 1), params={a: REAL, b: REAL}) for c in lines]
        y = 300 + 20 * z + random.uniform(-1, 1, 8)

        def log_width(v):
            return np.log(np.maximum(2 - np.ptp(y - np.outer(v, z), axis=1), 1e-300))

        result = hs.posterior(hs.independent(*factors), y, 1)
        assert_quantiles(result, on_grid(log_width, 19, 21), b)

    @pytest.mark.parametrize("data", [[2, 3], [2, 3, 4, 9]])
    def test_samples_keep_the_dependence(self, data):
        cutoff, index = hs.posterior(PARETO, data, "joint").sample(1500, seed=1).T
        total = np.log(np.array(data) / 2).sum()
        assert stats.kstest(index * total, stats.gamma(len(data) - 1).cdf).pvalue > 0.01
        assert stats.kstest((cutoff / 2) ** (len(data) * index), "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("model", "data", "prior", "cause"),
    [
        (PARETO, [3], "joint", "improper.*one distinct value"),
        (PARETO, [3, 3, 3], "joint", "improper.*one distinct value"),
        (NORMAL, [3, 3], 1 / s, "improper"),
        (NORMAL, [2, 3], 1, "improper"),
        (CENTRED, [3, 3], 1 / s, "improper"),
        (POLE, [3, 3, 4, 7], None, "improper.*2 data tie at 3"),
        (UNIFORM, [3], 1, "improper.*t → ∞"),
        (UNIFORM, [3], 1 / log(t + 2), "improper"),
        (UNIFORM, [1, 3], 1 / Abs(t - 5), "improper.*t → 5"),
        (POISSON, [0, 0], 1 / t, "improper.*t → 0"),
        (CENSORED, [2, 2], 1 / t, "improper.*atom"),
        (SQUARE, [1.5, 3], None, r"impossible.*t ≤ 1.5 and t\*\*2 ≥ 3"),
        (UNIFORM, [-1, 2], None, "datum -1 is impossible"),
        (CENSORED, [1, 2.5], None, "2.5 is impossible.*censored"),
        (POISSON, [1, 2.5], None, "2.5 is not a whole number"),
        (UNIFORM, [], None, "empty"),
        (UNIFORM, [1, np.nan], None, "position 1 is nan"),
        (UNIFORM, np.ma.array([1, 2], mask=[0, 1]), None, "missing"),
        (UNIFORM, ["y", "1"], None, "text 'y'"),
        (UNIFORM, [1j], None, "not a real number"),
        (UNIFORM, [[1, 2], [3, 4]], None, "one column"),
        (UNIFORM, [1e300], None, "Change the units"),
    ],
)
def test_data_without_a_posterior(model, data, prior, cause):
    with pytest.raises(hs.InvalidData, match=cause):
        hs.posterior(model, data, prior)


@pytest.mark.parametrize("n", [5, 10**5])
def test_divergence_is_seen_however_little_mass_is_near_it(random, n):
    """Student's likelihood tends to the normal one, and Jeffreys' prior falls as 1/t²."""
    data = random.standard_t(3, n)
    with pytest.raises(hs.InvalidData, match="improper"):
        hs.posterior(STUDENT, data, 1)
    rational = 2 * (t + 5) / (t * (t + 1) * (t + 3))
    jeffreys = sqrt(polygamma(1, t / 2) - polygamma(1, (t + 1) / 2) - rational)
    assert hs.posterior(STUDENT, data, jeffreys).mean() == np.inf


def test_a_model_of_atoms_alone():
    coin = hs.Model(0, x, (0, 1), params={t: (0, 1)}, atoms={0: 1 - t, 1: t})
    assert hs.posterior(coin, [0, 1, 1], 1).mean() == pytest.approx(3 / 5)
    with pytest.raises(hs.InvalidData, match=r"0\.5 is impossible"):
        hs.posterior(coin, [0, 0.5], 1)


def test_means_that_do_not_exist():
    assert hs.posterior(BOTH_ENDS, [1, 2], 1 / (b - a)).mean(a) == -np.inf
    with pytest.raises(hs.Unsupported, match="no mean"):
        hs.posterior(CAUCHY, [3]).mean()


@pytest.mark.parametrize(
    "data",
    [
        (1, 2),
        range(1, 3),
        [Fraction(1), Rational(2)],
        np.float32([[1], [2]]),
        pd.Series([1, 2], index=[7, 3], dtype="Int64"),
        pd.DataFrame({"y": [1, 2]}),
    ],
)
def test_data_in_any_container(data):
    assert hs.posterior(UNIFORM, data).median() == pytest.approx(2 * 2**0.5)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: hs.posterior(UNIFORM, [1], log(t)), "negative at t"),
        (lambda: hs.posterior(UNIFORM, [1], 1 / a), "holds a"),
        (lambda: hs.posterior(UNIFORM, [1], Symbol("t", positive=True)), "other assumptions"),
        (lambda: hs.posterior(PARETO, [1, 2]), "joint"),
        (lambda: hs.posterior(PARETO, [1, 2], "joint").mean(), "param="),
        (lambda: hs.posterior(UNIFORM, [1]).interval(95), "0.95"),
        (lambda: hs.posterior(UNIFORM, [1]).interval(kind="hdi"), "'hpd'"),
        (lambda: hs.posterior(hs.catalog["example-5"].model, [1]), "given"),
        (lambda: hs.coverage(UNIFORM, {t: -1}, 5), "outside its range"),
        (lambda: hs.coverage(PARETO, {a: 1}, 5, "joint", param=a), "each parameter"),
        (lambda: hs.coverage(UNIFORM, 1, 2.5), "whole number"),
        (lambda: hs.coverage(CENSORED, 0.1, 1, 1 / t), "sample 1 .*improper"),
    ],
)
def test_mistakes_get_advice(call, advice):
    with pytest.raises(hs.HellsymError, match=advice):
        call()


def test_three_parameters_go_to_the_exports():
    density = a * (x - m) ** (a - 1) / s**a
    model = hs.Model(density, x, (m, m + s), params={m: REAL, s: POSITIVE, a: POSITIVE})
    with pytest.raises(hs.Unsupported, match="to_stan"):
        hs.posterior(model, [1, 2, 3], 1)


def test_plot_shades_the_interval():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = hs.posterior(UNIFORM, [60, 19, 40, 42, 7]).plot(kind="hpd", ax=figure.subplots())
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == pytest.approx((60, 60 / 0.05**0.2))
    assert ax.lines[0].get_ydata().max() == pytest.approx(5 / 60)


@pytest.mark.parametrize(
    ("model", "prior", "expected"),
    [
        (UNIFORM, "hellinger", False),
        (TRIANGLE, None, True),
        (UNIFORM, 1 / ((t + 2) * log(t + 2)), False),
        (UNIFORM, 1 / ((t + 2) * log(t + 2) ** 2), True),
        (UNIFORM, exp(-t) / Abs(t - 5), False),
        (UNIFORM, Piecewise((1, t < 10), (0, True)), True),
        (UNIFORM, sqrt(polygamma(1, t) - polygamma(1, t + 2)), False),
        (PARETO, "joint", False),
        (PARETO, exp(-a * m), False),
        (PARETO, a * exp(-a * m - a), True),
        (PARETO, (1 + a + m) ** -2, False),
        (PARETO, (1 + a + m) ** -3, True),
        (BOTH_ENDS, exp(-(a**2) + a - b), True),
    ],
)
def test_is_proper(model, prior, expected):
    assert hs.is_proper(model, prior) is expected


@pytest.mark.parametrize(("span", "expected"), [((0, 1), False), ((1, 9), True), ((0, 9), None)])
def test_a_known_constant_may_decide_propriety(span, expected):
    model = hs.Model(b * x ** (b - 1) / t**b, x, (0, t), params={t: (1, oo)}, known={b: span})
    assert hs.is_proper(model, t**-b) is expected


class TestCoverage:
    @pytest.mark.parametrize(("model", "n"), [(UNIFORM, 5), (POLE, 10), (LAPLACE, 60), (CAUCHY, 3)])
    def test_invariant_priors_cover_exactly(self, model, n):
        result = hs.coverage(model, {t: 3}, n, draws=1000, seed=1)
        assert stats.kstest(result.probabilities, "uniform").pvalue > 0.01
        assert result.estimate == pytest.approx(0.95, abs=3 * result.standard_error)

    def test_seeded(self):
        first, again, other = (hs.coverage(UNIFORM, 1, 3, draws=50, seed=k) for k in (1, 1, 2))
        assert np.array_equal(first.probabilities, again.probabilities)
        assert not np.array_equal(first.probabilities, other.probabilities)

    @pytest.mark.parametrize(("kind", "shape"), [("joint", 4), ("full", 5)])
    def test_pareto_index(self, kind, shape):
        """a·Σlog(x/min) is Gamma(4) in repeated samples, and Gamma(shape) in the posterior."""
        result = hs.coverage(PARETO, {m: 1, a: 2}, 5, kind, param=a, draws=500, progress=False)
        pivots = stats.gamma(shape).ppf(result.probabilities)
        assert stats.kstest(pivots, stats.gamma(4).cdf).pvalue > 0.01
        (exact,) = np.diff(stats.gamma(4).cdf(stats.gamma(shape).ppf([0.025, 0.975])))
        assert result.estimate == pytest.approx(exact, abs=3 * result.standard_error)

    def test_counts(self):
        totals = np.arange(60)
        covers = np.abs(stats.gamma(totals + 0.5).cdf(6) - 0.5) <= 0.4
        result = hs.coverage(POISSON, 2, 3, level=0.8, draws=4000)
        exact = stats.poisson(6).pmf(totals) @ covers
        assert result.estimate == pytest.approx(exact, abs=3 * result.standard_error)

    def test_atoms(self):
        """With one datum and a flat prior, a censored one gives the posterior Exp(2)."""
        result = hs.coverage(CENSORED, 0.5, 1, 1)
        censored = np.abs(result.probabilities - stats.expon(scale=0.5).cdf(0.5)) < 1e-3
        assert censored.mean() == pytest.approx(np.exp(-1), abs=0.03)

    def test_timeout_limits_the_whole_run(self):
        with pytest.raises(hs.BudgetExceeded):
            hs.coverage(UNIFORM, 1, 100, draws=10**7, timeout=0.2)


def bell(z, width):
    return exp(-((z / width) ** 2) / 2) / (width * sqrt(2 * pi))


NARROW = Rational(1, 2000)


@pytest.mark.parametrize(
    ("centre", "place", "span"),
    [(t, lambda v: v, (-1, 2)), (t**2, np.square, (-1, 2)), (exp(t), np.exp, (-2, 1))],
)
def test_a_narrow_mode_on_a_small_cluster_is_found(random, centre, place, span):
    model = hs.Model((9 * bell(x, S(3)) + bell(x - centre, NARROW)) / 10, x, params={t: span})
    data = np.append(random.normal(0, 3, 40), random.normal(1.7, 5e-4, 3))

    def logs(v):
        spike = (stats.norm.pdf(d, place(v), 5e-4) for d in data)
        return sum(
            np.log(9 * stats.norm.pdf(d, 0, 3) + p) for d, p in zip(data, spike, strict=True)
        )

    assert_quantiles(hs.posterior(model, data, 1), on_grid(logs, *span), share=1e-3)


def test_a_narrow_component_with_no_difference_in_it(random):
    density = (9 * exp(-x) + bell(log(x / t), NARROW) / x) / 10
    data = np.append(random.exponential(size=40), [1.7, 1.7005, 1.7008])
    result = hs.posterior(hs.Model(density, x, POSITIVE, params={t: (1, 3)}), data, 1)

    def logs(v):
        return sum(
            np.log(9 * np.exp(-d) + stats.norm.pdf(np.log(d / v), 0, 5e-4) / d) for d in data
        )

    assert_quantiles(result, on_grid(logs, 1, 3), share=1e-3)


def test_a_narrow_component_of_a_prior():
    """With k = 4000, the second part is nearly a point mass at 1: ∫tᵏ exp(−(k + 1)t) is known."""
    waiting = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})
    k = 4000
    result = hs.posterior(waiting, [1], exp(-t) + exp(k - k * t) * t**k)
    weight = float((exp(k) * factorial(k + 1) / S(k + 1) ** (k + 2)).evalf())
    mean = (1 / 4 + weight * (k + 2) / (k + 1)) / (1 / 4 + weight)
    assert result.mean() == pytest.approx(mean, rel=1e-8)
    assert result.cdf(0.5) == pytest.approx((1 - 2 / np.e) / (1 + 4 * weight), rel=1e-7)


def test_far_tails_keep_their_digits():
    normal = hs.posterior(NORMAL.given({s: 1}), [0], 1)
    p = np.array([1e-40, 1e-15, 1e-7, 1 - 1e-7, 1 - 1e-15])
    assert normal.quantile(p) == pytest.approx(stats.norm.ppf(p), rel=1e-8)
    pareto = hs.posterior(UNIFORM, [60, 19, 40, 42, 7])
    assert pareto.quantile(p) == pytest.approx(60 * (1 - p) ** -0.2, rel=1e-8)


def test_a_model_that_could_not_be_checked_is_refused():
    unchecked = hs.Model(3 * t * (1 - t) ** floor(x), x, POSITIVE, params={t: (0, 1)})
    with pytest.raises(hs.Unsupported, match="floor"):
        hs.posterior(unchecked, [0.5, 2.5], 1)
    with pytest.raises(hs.Unsupported, match="floor"):
        hs.coverage(unchecked, 0.5, 3, 1)


def test_a_mixture_of_large_counts():
    """The two parts lie so far apart that the posterior is Gamma(Σx + 1, 2 + 2·2)."""
    mixture = (t**x * exp(-t) + (2 * t) ** x * exp(-2 * t)) / (2 * factorial(x))
    model = hs.Model(mixture, x, (0, oo), params={t: POSITIVE}, discrete=True)
    result = hs.posterior(model, [290, 310, 590, 620], 1)
    assert_quantiles(result, stats.gamma.ppf(P, 1811, scale=1 / 6))


def test_a_narrow_window_on_a_small_cluster(random):
    """The likelihood is constant between the edges of the windows."""
    density = 99 * bell(x, S(2)) / 100 + Piecewise((5, Abs(x - t) < Rational(1, 1000)), (0, True))
    data = np.append(random.uniform(-3, 3, 500), random.normal(0.9, 1e-4, 6))
    edges = np.unique(np.clip([-3, 3, *(data - 1e-3), *(data + 1e-3)], -3, 3))
    middles = (edges[1:] + edges[:-1]) / 2
    gains = (np.abs(data - middles[:, None]) < 1e-3) @ np.log1p(
        5 / 0.99 / stats.norm.pdf(data, 0, 2)
    )
    mean = np.average(middles, weights=np.exp(gains) * np.diff(edges))
    result = hs.posterior(hs.Model(density, x, params={t: (-3, 3)}), data, 1)
    assert result.mean() == pytest.approx(mean, abs=1e-7)


def test_a_condition_that_rounding_decides_at_one_datum(random):
    """Huber's density. So many data leave a normal posterior about the root of Σ clip(x − θ)."""
    core = Piecewise((exp(-((x - t) ** 2) / 2), Abs(x - t) < 1), (exp(HALF - Abs(x - t)), True))
    data = random.normal(size=100_000)
    mode = optimize.brentq(lambda v: np.clip(data - v, -1, 1).sum(), -1, 1)
    expected = stats.norm.ppf(P, mode, np.sum(np.abs(data - mode) < 1) ** -0.5)
    result = hs.posterior(hs.Model(core, x, params={t: REAL}, normalize=True), data, 1, timeout=60)
    assert_quantiles(result, expected, share=1e-3)


@pytest.mark.parametrize("n", [200, 20_000])
def test_two_kinks_that_move_through_the_data(random, n):
    """Flat within 1 of θ: the log likelihood is minus the data's total distance from that."""
    data = np.sort(random.laplace(size=n) + random.uniform(-1, 1, n))
    sums = np.append(0, np.cumsum(data))

    def logs(v):
        left, right = np.searchsorted(data, v - 1), np.searchsorted(data, v + 1)
        return sums[left] - left * (v - 1) + (n - right) * (v + 1) - (sums[-1] - sums[right])

    model = hs.Model(exp(-Max(Abs(x - t) - 1, 0)) / 4, x, params={t: REAL})
    assert_quantiles(hs.posterior(model, data, 1), on_grid(logs, -15 / n**0.5, 15 / n**0.5))


@pytest.mark.parametrize(("core", "idle"), [((x - t) ** 2, True), (Abs(x - t), False)])
def test_the_centre_of_a_branch_is_a_break_only_if_its_formula_bends_there(core, idle):
    density = Piecewise((exp(-core), Abs(x - t) < 1), (exp(1 - 2 * Abs(x - t)), True))
    form = Form(hs.Model(density, x, params={t: REAL}, normalize=True))
    assert [g for g in form.switches if form.is_idle(g)] == [t - x] * idle


def test_a_cusp_that_is_a_pole_on_part_of_the_range_is_no_kink():
    def is_kink(lowest):
        density = (1 + Abs(x - t) ** a / gamma(a + 1)) * exp(-Abs(x - t)) / 4
        form = Form(hs.Model(density, x, params={t: REAL, a: (lowest, oo)}))
        with np.errstate(all="ignore"):
            return form.is_kink(t - x)

    assert is_kink(HALF)
    assert not is_kink(-Rational(1, 100))


def test_a_mixture_with_a_narrow_logistic_part():
    spike = 500 * exp(500 * (t - x)) / (1 + exp(500 * (t - x))) ** 2
    model, data = hs.Model((bell(x, 1) + spike) / 2, x, params={t: (-2, 2)}), [-1.5, 0.3, 0.31, 1]

    def logs(v):
        return sum(np.log(stats.norm.pdf(d) + stats.logistic.pdf(d, v, 1 / 500)) for d in data)

    assert_quantiles(hs.posterior(model, data, 1), on_grid(logs, -2, 2), share=1e-4)


def test_a_distribution_serves_as_a_prior():
    conjugate = hs.Model(s * exp(-s), s, POSITIVE, params={})
    assert hs.posterior(POISSON, [3, 4], conjugate).mean() == pytest.approx(3)
    window = hs.Model(1, s, (2, 3), params={})
    assert hs.posterior(UNIFORM, [1], window).median() == pytest.approx(6**0.5)


def test_bad_arguments_of_a_posterior_are_named():
    result = hs.posterior(UNIFORM, [1, 2])
    with pytest.raises(hs.HellsymError, match="seed=-1"):
        result.sample(2, -1)
    with pytest.raises(hs.HellsymError, match="value=t"):
        result.cdf(t)


def test_a_narrow_mode_of_the_parameter_that_is_integrated_out(random):
    density = (1 - a) * bell(x, 1) + a * bell(x - m, Rational(1, 500))
    data = np.append(random.normal(size=24), random.normal(0.6, 2e-3, 4))
    result = hs.posterior(hs.Model(density, x, params={a: (0, 1), m: (0, 1)}), data, 1, timeout=60)
    ratios = stats.norm.pdf(data, np.linspace(0, 1, 4001)[:, None], 2e-3) / stats.norm.pdf(data)
    weights = np.linspace(0, 1, 501)
    marginal = [np.trapezoid(np.prod(1 - w + w * ratios, axis=1)) for w in weights]
    assert result.mean(a) == pytest.approx(np.average(weights, weights=marginal), rel=1e-4)
