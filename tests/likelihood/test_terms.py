"""The terms add up to the log likelihood that SciPy gives, for every kind of row."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad
from sympy import Integral, Piecewise, Rational, S, exp, factorial, oo, re, symbols

import hellsym as hs
from hellsym.likelihood import Likelihood
from hellsym.numerics.arrays import on_arrays

x, y, t, a, b, c, z = symbols("x y t a b c z")
POSITIVE, LINE, inf = (0, oo), (-oo, oo), np.inf


def log_likelihood(model, data, **at):
    point, total = {s: at[s.name] for s in model.params}, 0.0
    for term, rows in Likelihood(model, 1).observe(data).items():
        values = point | dict(rows.distinct().columns)
        logs = on_arrays(Piecewise((term.log, term.inside), (-oo, True)), list(values))
        total += np.sum(rows.distinct().counts * logs(*values.values()))
    return total


def waiting():
    return hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})


def poisson(**more):
    return hs.Model(t**x * exp(-t) / factorial(x), x, POSITIVE, params={t: POSITIVE}, **more)


@pytest.mark.parametrize(
    ("name", "at"),
    [
        ("weibull_min", {"c": 1.7, "loc": -0.5, "scale": 2}),
        ("gamma", {"a": 0.6, "loc": 0.2, "scale": 3}),
        ("norm", {"loc": 1, "scale": 0.8}),
        ("genextreme", {"c": -0.2, "loc": 1, "scale": 2}),
        ("uniform", {"loc": 0.3, "scale": 2.9}),
        ("laplace", {"loc": 1.1, "scale": 0.7}),
    ],
)
def test_censored_rows_and_intervals(name, at):
    law = getattr(stats, name)(**at)
    data = hs.Data.between([1, 1, 2, -inf, 0.1, 1.5, -9], [1, 1, inf, 3, 1.2, 4, inf])
    intervals = np.log(law.cdf([1.2, 4]) - law.cdf([0.1, 1.5])).sum()
    expected = 2 * law.logpdf(1) + law.logsf([2, -9]).sum() + law.logcdf(3) + intervals
    assert log_likelihood(hs.family(name), data, **at) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("centre", [-60, 60])
def test_an_interval_keeps_its_digits_in_either_tail(centre):
    near, far = stats.norm.logsf([59.5, 60.5])
    found = log_likelihood(hs.family("norm"), hs.Data([centre], resolution=1), loc=0, scale=1)
    assert found == pytest.approx(near + np.log1p(-np.exp(far - near)), rel=1e-12)


def test_an_interval_of_counts_holds_its_ends_and_rounded_cells_do_not_overlap():
    law, model = stats.poisson(6), poisson(discrete=True)
    data = hs.Data.between([2, 5, -inf], [4, inf, 3])
    expected = np.log([law.pmf([2, 3, 4]).sum(), 1 - law.cdf(4), law.cdf(3)]).sum()
    assert log_likelihood(model, data, t=6) == pytest.approx(expected)
    cell = np.log(law.pmf(range(5, 15)).sum())
    assert log_likelihood(model, hs.Data([10], resolution=10), t=6) == pytest.approx(cell)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_data_censored_at_an_order_statistic_stay_censored(kind):
    for seed in range(5):
        times = np.sort(np.random.default_rng(seed).exponential(50, 8))
        recorded = np.minimum(times, times[4]).astype(kind)
        expected = 4 * np.log(0.02) - 0.02 * recorded.astype(float).sum()
        found = log_likelihood(waiting().censor(right=times[4]), recorded, t=0.02)
        assert found == pytest.approx(expected, rel=1e-6)


def test_marking_a_row_that_is_on_the_atom_changes_nothing():
    model = waiting().censor(right=2)
    marked = hs.Data([0.5, 2, 2], right_censored=[0, 1, 1])
    assert log_likelihood(model, marked, t=3) == pytest.approx(np.log(3) - 3 * 4.5)


def test_a_short_float_on_the_end_of_the_support_is_inside_it():
    model = waiting().truncate(lower=Rational(7, 10))
    assert log_likelihood(model, np.float32([0.7, 1.7]), t=2) == pytest.approx(2 * np.log(2) - 2)


def test_an_absolute_value_holds_no_real_part():
    model = hs.family("laplace").reparametrize({"scale": exp(t)}, params={t: LINE})
    expected = stats.laplace.logpdf([1, 4], 2, np.e).sum()
    assert not model.density.has(re)
    assert log_likelihood(model, [1, 4], loc=2, t=1) == pytest.approx(expected)


def test_a_design_with_a_censoring_time_for_each_row():
    row = hs.Model(t * z * exp(-t * z * x), x, POSITIVE, params={t: POSITIVE}, known={z: POSITIVE})
    frame = pd.DataFrame({"z": [1, 2, 3], "c": [5, 0.3, 2], "x": [1, 0.3, 0.3]})
    model = hs.design(row.censor(right=c, known={c: POSITIVE}), frame, weights=[1, 1, 2])
    expected = np.log(2) + 2 * np.log(6) - 2 * (1 + 0.6 + 2 * 0.9)
    for data in (frame["x"], frame):
        assert log_likelihood(model, data, t=2) == pytest.approx(expected)


def test_independent_factors_take_a_column_each():
    model = hs.independent(waiting(), poisson(discrete=True))
    expected = (
        stats.expon.logpdf([1.5, 2.5], scale=0.5).sum() + stats.poisson.logpmf([3, 1], 2).sum()
    )
    assert log_likelihood(model, [[1.5, 3], [2.5, 1]], t=2) == pytest.approx(expected)


def test_several_variables_are_matched_by_name():
    model = hs.Model(t * exp(-t * x) / x, (x, y), {x: POSITIVE, y: (0, x)}, params={t: POSITIVE})
    for data in ({"y": [1, 2], "x": [2, 4], "note": ["a", "b"]}, [[2, 1], [4, 2]]):
        assert log_likelihood(model, data, t=3) == pytest.approx(2 * np.log(3) - 18 - np.log(8))


@pytest.mark.parametrize("events", [[1, 2, 7], []])
def test_a_poisson_process(events):
    params = {t: (0, 10), a: POSITIVE, b: POSITIVE}
    model = hs.Model(Piecewise((a, x < t), (b, True)), x, (0, 10), params=params, intensity=True)
    expected = np.log([2, 2, 5][: len(events)]).sum() - 2 * 4 - 5 * 6
    assert log_likelihood(model, events, t=4, a=2, b=5) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("declare", "data", "message"),
    [
        (waiting, [1, -1], "datum -1 is impossible"),
        (waiting, hs.Data([-1], left_censored=[1]), "up to -1 is impossible"),
        (waiting, [], "empty"),
        (
            lambda: hs.Model(0, x, (0, 1), params={t: (0, 1)}, atoms={0: 1 - t, 1: t}),
            [0, 0.5],
            r"datum 0\.5 is impossible",
        ),
        (waiting, [1e200], "Change the units"),
        (waiting, np.ones((2, 3)), "one column"),
        (lambda: waiting().censor(right=2), [2.5], "place of its atom"),
        (lambda: poisson(discrete=True), [1.5], "not a whole number"),
        (lambda: poisson(discrete=True), hs.Data.between(1.2, 1.8), "no whole number"),
        (lambda: hs.family("gamma").given({"loc": 0}), [0, 1], "resolution="),
        (
            lambda: hs.independent(waiting(), waiting()),
            stats.CensoredData(uncensored=[1], right=[2]),
            "order of its rows",
        ),
    ],
)
def test_refusals(declare, data, message):
    with pytest.raises(hs.InvalidData, match=message):
        Likelihood(declare(), S.One).observe(data)


def test_a_normaliser_that_the_user_wrote_as_an_integral():
    u = symbols("u")
    mass = Integral(exp(-t * u**3 - u), (u, 0, oo))
    model = hs.Model(exp(-t * x**3 - x) / mass, x, (0, oo), params={t: (0, oo)})
    data = np.array([0.2, 0.5, 1, 0.1])

    def density(t):
        total = quad(lambda u: np.exp(-t * u**3 - u), 0, np.inf)[0]
        return np.exp(-t * np.sum(data**3)) / total**4 / (1 + t) ** 2

    expected = quad(density, 0, 1)[0] / quad(density, 0, np.inf)[0]
    assert hs.posterior(model, data, "1/(1 + t)^2").cdf(1) == pytest.approx(expected, abs=1e-6)
