"""Posteriors of one and two parameters, against hand derivations and fine grids."""

import pickle

import numpy as np
import pytest
from inference.examples import (
    BOTH_ENDS,
    CAUCHY,
    CENSORED,
    CENTRED,
    HALF,
    LAPLACE,
    NORMAL,
    PARETO,
    POISSON,
    POSITIVE,
    REAL,
    SQUARE,
    STAMP,
    TIME,
    TRIANGLE,
    UNIFORM,
    WEIBULL,
    P,
    a,
    b,
    k,
    m,
    s,
    t,
    x,
    xi,
)
from scipy import optimize, special, stats
from sympy import (
    Abs,
    Max,
    Piecewise,
    Rational,
    S,
    Symbol,
    beta,
    binomial,
    erf,
    exp,
    factorial,
    gamma,
    log,
    oo,
    pi,
    polygamma,
    sqrt,
)

import hellsym as hs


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

    def test_poles_at_both_ends_far_from_the_origin(self, random):
        """With the ends at e^(2u) and e^(2v) from the data, the integrand is smooth."""
        data = 1000 + 3 * stats.arcsine.rvs(size=12, random_state=random)
        u, v = np.linspace(-20, 2, 3001), np.linspace(-25, 3, 201)
        above, below = data - data.min(), data.max() - data
        gaps = np.exp(2 * u), np.exp(2 * v)
        left = -np.log(above + gaps[0][:, None]).sum(axis=1) / 2 + 2 * u
        right = -np.log(below + gaps[1][:, None]).sum(axis=1) / 2 + 2 * v
        prior = 1 / (np.ptp(data) + gaps[0][:, None] + gaps[1])
        masses = np.exp(left) * (prior @ np.exp(right))
        beyond = 1 - (np.cumsum(masses) - masses / 2) / masses.sum()
        found = hs.posterior(hs.family("arcsine"), data, "1/scale")
        some = slice(2000, 2700, 100)
        assert found.cdf(data.min() - gaps[0][some], "loc") == pytest.approx(beyond[some], abs=1e-5)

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


def test_a_model_of_atoms_alone():
    coin = hs.Model(0, x, (0, 1), params={t: (0, 1)}, atoms={0: 1 - t, 1: t})
    assert hs.posterior(coin, [0, 1, 1], 1).mean() == pytest.approx(3 / 5)
    with pytest.raises(hs.InvalidData, match=r"0\.5 is impossible"):
        hs.posterior(coin, [0, 0.5], 1)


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


def test_a_mixture_with_a_narrow_logistic_part():
    spike = 500 * exp(500 * (t - x)) / (1 + exp(500 * (t - x))) ** 2
    model, data = hs.Model((bell(x, 1) + spike) / 2, x, params={t: (-2, 2)}), [-1.5, 0.3, 0.31, 1]

    def logs(v):
        return sum(np.log(stats.norm.pdf(d) + stats.logistic.pdf(d, v, 1 / 500)) for d in data)

    assert_quantiles(hs.posterior(model, data, 1), on_grid(logs, -2, 2), share=1e-4)


def test_a_narrow_mode_of_the_parameter_that_is_integrated_out(random):
    density = (1 - a) * bell(x, 1) + a * bell(x - m, Rational(1, 500))
    data = np.append(random.normal(size=24), random.normal(0.6, 2e-3, 4))
    result = hs.posterior(hs.Model(density, x, params={a: (0, 1), m: (0, 1)}), data, 1, timeout=60)
    ratios = stats.norm.pdf(data, np.linspace(0, 1, 4001)[:, None], 2e-3) / stats.norm.pdf(data)
    weights = np.linspace(0, 1, 501)
    marginal = [np.trapezoid(np.prod(1 - w + w * ratios, axis=1)) for w in weights]
    assert result.mean(a) == pytest.approx(np.average(weights, weights=marginal), rel=1e-4)


UNIT = [0.21, 0.64, 0.38, 0.55, 0.83, 0.47, 0.29, 0.71, 0.12, 0.52, 0.44, 0.67]
TAIL = Piecewise(((1 + xi * x / s) ** (-1 / xi - 1) / s, 1 + xi * x / s > 0), (0, True))


class TestModelsThatPeopleFit:
    """The medians are from dense grids."""

    def test_extreme_value_scale(self):
        u = 1 + xi * x / s
        density = Piecewise((u ** (-1 / xi - 1) * exp(-(u ** (-1 / xi))) / s, u > 0), (0, True))
        model = hs.Model(density, x, params={s: POSITIVE, xi: (-1, 1)})
        data = [4.04, .52, 4.31, 1.15, 1.08, -.42, 4.52, -1.5, -.31, .18, 1.49, -.47, 2.11, 5.05,
                -.58, .69, -1.44, .05, -1.08, 3.66, .19, 3.43, 1.53, 2.14, -.55]  # fmt: skip
        assert hs.posterior(model, data, 1 / s, **TIME).median(s) == pytest.approx(
            1.50354, rel=2e-3
        )

    def test_truncated_normal_under_a_proper_prior(self):
        data = [271, 284, 262, 295, 278, 249, 290, 281, 299, 267, 275, 288]
        prior = exp(-((m - 280) ** 2) / 5000 - s / 50)
        result = hs.posterior(NORMAL.truncate(upper=300), data, prior, **TIME)
        assert result.median(m) == pytest.approx(299.628, rel=2e-4)
        assert result.median(s) == pytest.approx(27.786, rel=2e-3)

    def test_generalised_pareto_shape(self):
        model = hs.Model(TAIL, x, POSITIVE, params={s: POSITIVE, xi: (-1, oo)})
        data = [0.31, 1.42, 0.08, 0.77, 2.95, 0.55, 0.19, 1.08, 0.43, 4.61, 0.92, 0.26]
        found = hs.posterior(model, data, exp(-xi) / s, **TIME).median(xi)
        assert found == pytest.approx(0.26348, rel=2e-3)

    def test_generalised_pareto_under_jeffreys_prior(self):
        model = hs.Model(TAIL, x, POSITIVE, params={s: POSITIVE, xi: (-HALF, oo)})
        data = [.2, .02, .62, 1.29, .55, .66, .01, .67, 2.84, 1.9, 1.31, .12, 2.24, 1.95, .18, 1.0,
                .02, .12, .38, .17, 1.42, 1.71, .42, .38, .12, .09, 1.25, .92,
                .06, .65]  # fmt: skip
        found = hs.posterior(model, data, "jeffreys", **TIME).median(xi)
        assert found == pytest.approx(-0.08146, rel=5e-3)

    def test_kumaraswamy(self):
        density = a * b * x ** (a - 1) * (1 - x**a) ** (b - 1)
        model = hs.Model(density, x, (0, 1), params={a: POSITIVE, b: POSITIVE})
        result = hs.posterior(model, UNIT, "jeffreys", **TIME)
        assert (result.median(a), result.median(b)) == pytest.approx((2.13288, 2.85782), rel=2e-3)

    def test_beta(self):
        density = x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b)
        model = hs.Model(density, x, (0, 1), params={a: POSITIVE, b: POSITIVE})
        found = hs.posterior(model, UNIT, "jeffreys", **TIME).median(a)
        assert found == pytest.approx(2.39702, rel=2e-3)

    def test_censored_weibull(self):
        data = [12, 18, 21, 25, 9, 30, 30, 30]
        found = hs.posterior(WEIBULL.censor(right=30), data, "jeffreys", **TIME).median(k)
        assert found == pytest.approx(1.99879, rel=2e-3)

    def test_censored_gamma_rate(self):
        y, shape = [0.2, 0.4, 0.5, 0.7, 0.9, 1.1, 1.3], np.exp(np.linspace(-6, 4, 200))[:, None]
        edges = np.linspace(-25, 4, 1500)
        law = stats.gamma(shape, scale=np.exp(-(edges[1:] + edges[:-1]) / 2))
        mass = np.cumsum(np.exp(sum(map(law.logpdf, y)) + 3 * law.logsf(1.5)).sum(axis=0))
        density = b**a * x ** (a - 1) * exp(-b * x) / gamma(a)
        model = hs.Model(density, x, POSITIVE, params={a: POSITIVE, b: POSITIVE}).censor(right=1.5)
        found = hs.posterior(model, [*y, 1.5, 1.5, 1.5], 1 / (a * b), **TIME).median(b)
        assert found == pytest.approx(np.exp(np.interp(0.5, mass / mass[-1], edges[1:])), rel=1e-3)

    def test_weibull_of_shape_50(self):
        y = np.round(np.random.default_rng(2).weibull(50, 20) * 100, 1)
        logs = np.log(y / y.max())

        def log_density(u):
            return 18 * np.log(u) + u * logs.sum() - 20 * np.log(sum(np.exp(v * u) for v in logs))

        found = hs.posterior(WEIBULL, y, 1 / (k * s), **TIME)
        assert_quantiles(found, on_grid(log_density, 5, 200), k)

    @pytest.mark.parametrize("name", ["logistic", "gumbel_r", "uniform"])
    def test_timestamps(self, random, name):
        data = np.round(getattr(stats, name).rvs(size=20, random_state=random) * 2**16) / 2**16
        plain, moved = (
            hs.posterior(hs.family(name), data + c, "1/scale", **TIME) for c in (0, STAMP)
        )
        assert moved.quantile(P, "loc") - STAMP == pytest.approx(plain.quantile(P, "loc"), abs=1e-6)
        assert moved.cdf(plain.quantile(P, "scale"), "scale") == pytest.approx(P, abs=1e-5)


class TestRecordedData:
    WAITING = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})

    def test_a_float_censoring_point_keeps_its_censored_data(self):
        c = 78.49328632469069
        y = [c / 4, c / 2, c, c]
        found = hs.posterior(self.WAITING.censor(right=c), y, 1 / t).mean()
        assert found == pytest.approx(2 / sum(y))

    def test_censored_data_in_single_precision(self):
        y = np.minimum(np.float32([0.1, 0.2, 3, 4]), np.float32(0.7))
        found = hs.posterior(self.WAITING.censor(right=0.7), y, 1 / t).mean()
        assert found == pytest.approx(2 / 1.7)

    @pytest.mark.parametrize("seed", range(3))
    def test_truncation_at_the_least_datum(self, seed):
        y = np.random.default_rng(seed).exponential(50, 20) + 50
        found = hs.posterior(self.WAITING.truncate(float(y.min()), oo), y, 1 / t).mean()
        assert found == pytest.approx(20 / (y - y.min()).sum())

    def test_a_censored_value_far_in_the_tail(self):
        r = Rational(7, 3)
        model = hs.Model(
            t**r * x ** (r - 1) * exp(-t * x) / gamma(r), x, POSITIVE, params={t: POSITIVE}
        )

        def log_density(u):
            return (5000 * 7 / 3 + 1 / 3) * np.log(u) - 6000 * u + np.log1p(4 / 3000 / u)

        found = hs.posterior(model.censor(right=1000), np.r_[np.ones(5000), 1000], 1 / t, **TIME)
        assert_quantiles(found, on_grid(log_density, 1.6, 2.4), share=1e-5)

    def test_rows_of_every_kind(self):
        data = hs.Data.between([0.5, 1, 0, 2, -np.inf], [0.5, 3, 0.2, np.inf, 1])

        def log_density(u):
            return -3.5 * u + np.log(-np.expm1(-2 * u) * np.expm1(-0.2 * u) * np.expm1(-u))

        assert_quantiles(hs.posterior(self.WAITING, data, 1 / t), on_grid(log_density, 0, 12))


class TestWholeNumbers:
    N = Symbol("N", integer=True, positive=True)

    @pytest.mark.parametrize("data", [[10, 256, 202, 97], [2, 3], [70_000, 123_456, 9]])
    def test_german_tanks(self, data):
        """The posterior is 1/Nⁿ⁺¹ from the largest number on, and its tail is Hurwitz's zeta."""
        model = hs.Model(1 / self.N, x, (1, self.N), params={self.N: POSITIVE}, discrete=True)
        result, least, power = hs.posterior(model, data, 1 / self.N), max(data), len(data) + 1
        total, at = special.zeta(power, least), least + np.array([0, 1, 48, 600, 50_000])
        assert result.cdf(at) == pytest.approx(1 - special.zeta(power, at + 1) / total, abs=1e-6)
        assert result.pdf([least - 1, least, least + 0.5]) == pytest.approx(
            [0, least**-power / total, 0]
        )
        tails = special.zeta(power, result.median() + np.array([0, 1])) / total
        assert tails[0] > 0.5 >= tails[1]
        assert result.mean() == pytest.approx(special.zeta(power - 1, least) / total, rel=1e-6)
        assert set(result.sample(50, seed=0) % 1) == {0}

    def test_binomial_with_unknown_size(self):
        density = binomial(self.N, x) * t**x * (1 - t) ** (self.N - x)
        model = hs.Model(
            density, x, (0, self.N), params={self.N: POSITIVE, t: (0, 1)}, discrete=True
        )
        y, n = np.array([16, 18, 22, 25, 27]), np.arange(27, 3000.0)
        shapes = y.sum() + 1, 5 * n - y.sum() + 1
        logs = np.log(special.binom(n[:, None], y)).sum(axis=1) + special.betaln(*shapes) - n / 50
        mass = special.softmax(logs)
        result = hs.posterior(model, y, exp(-self.N / 50), **TIME)
        assert result.cdf(n[:400:40], self.N) == pytest.approx(np.cumsum(mass)[:400:40], abs=1e-6)
        assert result.cdf(0.4, t) == pytest.approx(mass @ stats.beta(*shapes).cdf(0.4), abs=1e-6)


def test_an_end_that_floats_lose_far_out_is_no_divergence():
    """The bound on s is log(max − m), and the width exp(s) has a law of Pareto's kind."""
    data = np.array([1.2, 1.9, 2.4, 3.0, 3.1, 4.2])
    found = hs.posterior(hs.Model(exp(-s), x, (m, m + exp(s)), params=[m, s]), data, 1)
    assert_quantiles(found, np.log(np.ptp(data) / stats.beta(len(data) - 1, 2).isf(P)), s)


@pytest.mark.parametrize("origin", [0, 2**20, -(10**7)])
def test_poles_at_both_ends_far_from_zero(origin):
    """The reference is in the roots of the gaps beyond the data, which have no poles."""
    data = np.sort(stats.arcsine.rvs(size=20, random_state=1)) + origin
    found = hs.posterior(hs.family("arcsine"), data, "1/scale")
    offsets, (nodes, weights) = data - data[0], special.roots_legendre(40)

    def gaps_above(least, distances):
        borders = np.r_[np.sqrt(least), [e for e in np.logspace(-6, 1, 15) if e**2 > least]]
        half = np.diff(borders)[:, None] / 2
        gaps = (borders[:-1, None] + half * (nodes + 1)).ravel() ** 2
        return gaps, (half * weights).ravel() / np.sqrt(gaps[:, None] + distances).prod(axis=1)

    def mass(least):
        below, lower = gaps_above(least, offsets[1:])
        above, upper = gaps_above(0, offsets[-1] - offsets[:-1])
        return lower @ (1 / (below[:, None] + above + offsets[-1])) @ upper

    places = data[0] - np.logspace(-8, -1, 8)
    expected = [mass(data[0] - place) / mass(0) for place in places]
    assert found.cdf(places, "loc") == pytest.approx(expected, abs=1e-8)
