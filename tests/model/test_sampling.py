"""Draws, against SciPy's distribution functions and known moments."""

import numpy as np
import pytest
from scipy import stats
from sympy import Piecewise, exp, factorial, gamma, oo, pi, sqrt, symbols

import hellsym as hs
from hellsym.families import family
from hellsym.model.sampling import draw, sample

x, y, z, a, b, k, m, t = symbols("x y z a b k m t")
REAL, POSITIVE = (-oo, oo), (0, oo)
WAITING = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})
GAMMA = hs.Model(
    (x - m) ** (k - 1) * exp(m - x) / gamma(k), x, (m, oo), params={k: POSITIVE, m: REAL}
)


def uniforms(size, seed=0):
    return np.random.default_rng(seed).random(size)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("norm", {}),
        ("genextreme", {"c": 0}),
        ("genextreme", {"c": 0.4}),
        ("t", {"df": 0.3}),
        ("gamma", {"a": 0.02}),
        ("dweibull", {"c": 0.7}),
        ("rice", {"b": 3}),
        ("truncnorm", {"a": 12, "b": 13}),
        ("poisson", {"mu": 1e7}),
        ("betabinom", {"n": 400, "a": 0.5, "b": 2}),
    ],
)
def test_draws_are_the_quantiles_of_seeded_uniform_numbers(name, shapes):
    model, law = family(name), getattr(stats, name)(**shapes)
    at = shapes if model.discrete else {**shapes, "loc": 0, "scale": 1}
    found = sample(model, 200, at, seed=0)
    assert found.dtype.kind == "fi"[model.discrete]
    assert found == pytest.approx(law.ppf(uniforms(200)), rel=1e-6, abs=0)


def test_each_draw_at_its_own_point():
    shapes, places = np.geomspace(0.1, 300, 2000), np.linspace(-5, 5, 2000)
    found = draw(GAMMA, {k: shapes, m: places}, (2000,), np.random.default_rng(0))
    assert found == pytest.approx(stats.gamma(shapes, places).ppf(uniforms(2000)), rel=1e-7)


def test_no_draw_rounds_onto_a_pole_and_a_censored_one_is_exact():
    assert sample(GAMMA, 1000, (0.02, 3), seed=1).min() > 3
    censored = sample(WAITING.censor(right=0.7), 1000, 1, seed=0)
    assert list(censored == 0.7) == list(uniforms(1000) > 1 - np.exp(-0.7))


def test_a_design_has_a_column_for_each_row():
    row = hs.Model(exp(a + b * z - x), x, (a + b * z, oo), params=[a, b], known=[z])
    found = sample(hs.design(row, {"z": [-1, 0, 2]}), 50, {a: 1, b: 10}, seed=0)
    assert found == pytest.approx([-9, 1, 21] - np.log1p(-uniforms((50, 3))))
    assert sample(hs.independent(WAITING, WAITING.censor(right=1)), (4, 5), 2).shape == (4, 5, 2)


def test_joined_models_of_one_shape_keep_their_columns():
    starts = np.arange(60) % 7 - 3
    rows = [hs.Model(exp(t * c - x), x, (t * c, oo), params=[t]) for c in starts.tolist() if c]
    found = sample(hs.independent(WAITING, *rows), 2000, 10, seed=0)
    assert found.min(axis=0) == pytest.approx([0, *10 * starts[starts != 0]], abs=0.01)


def test_joined_models_whose_shape_is_no_distribution_between_them():
    ends = [t + 2, 2 * t + 1, 9 * t - 6]
    rows = [hs.Model(1 / end, x, (0, end), params={t: (1, oo)}) for end in ends]
    found = sample(hs.independent(rows), 2000, 2, seed=0)
    assert found.max(axis=0) == pytest.approx([4, 5, 12], rel=0.01)


def test_joined_processes():
    rate = hs.Model(t * x, x, (0, 2), params={t: POSITIVE}, intensity=True)
    both = hs.independent(rate, rate.truncate(lower=1))
    counts = [[len(events) for events in row] for row in sample(both, 500, 10, seed=0)]
    assert np.mean(counts, axis=0) == pytest.approx([20, 15], rel=0.05)
    assert sample(both, 0, 10) == []


def test_counts_whose_terms_fall_slowly():
    found = family("logser").sample(200, 0.95, seed=0)
    assert list(found) == list(stats.logser(0.95).ppf(uniforms(200)))


def test_several_variables():
    disc = hs.Model(1 / (pi * t**2), (x, y), x**2 + y**2 < t**2, params={t: POSITIVE})
    points = sample(disc, 3000, 2, seed=0)
    assert stats.kstest((points**2).sum(axis=1) / 4, "uniform").pvalue > 0.01
    assert stats.kstest(np.arctan2(*points.T), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    density = t**x * exp(-t) / factorial(x) * exp(-((y - x) ** 2) / 2) / sqrt(2 * pi)
    mixed = hs.Model(density, (x, y), {x: POSITIVE, y: REAL}, params={t: POSITIVE}, discrete=[x])
    counts, noisy = sample(mixed, 500, 3, seed=0).T
    assert list(counts) == list(stats.poisson(3).ppf(uniforms(500)))
    assert stats.kstest(noisy - counts, "norm").pvalue > 0.01


def test_a_poisson_process():
    params = {a: POSITIVE, b: POSITIVE, t: (0, 10)}
    rate = hs.Model(Piecewise((a, x < t), (b, True)), x, (0, 10), params=params, intensity=True)
    paths = sample(rate, 2000, (3, 0.5, 4), seed=0)
    early, late = np.array([[(path < 4).sum(), (path > 4).sum()] for path in paths]).T
    assert (early.mean(), early.var(), late.mean()) == pytest.approx((12, 12, 3), rel=0.08)
    assert all((np.diff(path) > 0).all() for path in paths)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((-1, 1), "number of draws"),
        ((2.5, 1), "number of draws"),
        ((10**12, 1), "fewer"),
        ((3, None), "no value for t"),
        ((3, -1), "outside its range"),
        ((3, 1, "seed"), "no seed"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(hs.HellsymError, match=cause):
        sample(WAITING, *arguments)


@pytest.mark.parametrize(("name", "shape"), [("gamma", 1e8), ("t", 1e9)])
def test_draws_at_a_shape_whose_logarithms_cancel_to_a_few_digits(name, shape):
    found = sample(family(name), 200, (shape, 0, 1), seed=0)
    levels = np.random.default_rng(0).random(200)
    assert getattr(stats, name)(shape).cdf(found) == pytest.approx(levels, abs=1e-5)


def test_draws_from_a_heavy_tail_in_which_a_root_cancels():
    found = sample(family("jf_skew_t"), 50, (0.3, 0.6, 0, 1), seed=0)
    levels = np.random.default_rng(0).random(50)
    assert stats.jf_skew_t(0.3, 0.6).cdf(found) == pytest.approx(levels, abs=1e-7)
