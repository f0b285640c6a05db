"""What users ask of a posterior."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from inference.examples import (
    BOTH_ENDS,
    CAUCHY,
    CENSORED,
    NORMAL,
    PARETO,
    POISSON,
    POSITIVE,
    TIME,
    UNIFORM,
    P,
    a,
    b,
    m,
    s,
    t,
    table,
    x,
)
from scipy import stats
from support import cases
from sympy import (
    Rational,
    Symbol,
    exp,
    floor,
    log,
)

import hellsym as hs


@pytest.mark.parametrize("unit", [1e-3, 1, 1e24])
@pytest.mark.parametrize(
    ("family", "prior", "formula"),
    [
        ("norm", "1/scale", "exp(loc/{})"),  # the tails of Student's law
        ("weibull_min", "1/(c*scale)", None),  # the quantile grows as 2.3^(1/c), and c⁴⁹ is all
        ("t", "exp(-df/10)/scale", None),  # and so with df
        ("gamma", "1/(a*scale)", "scale"),  # given a < 1/50, it has no mean
    ],
)
def test_an_infinite_mean_that_no_draw_would_show(family, prior, formula, unit):
    model = hs.family(family)
    model = model if family in ("norm", "t") else model.given({"loc": 0})
    found = hs.posterior(model, unit * stats.gamma(5).rvs(50, random_state=0), prior)
    with suppress(hs.Unsupported):
        assert found.mean(formula.format(unit) if formula else model.quantile(0.9)) == np.inf


def test_a_finite_mean_of_a_formula_that_overflows_far_out():
    found = hs.posterior(hs.family("norm").given({"scale": 1}), [0, 1, 2, 3])
    assert found.mean("exp(loc)") == pytest.approx(np.exp(1.5 + 1 / 8), rel=0.003)


@pytest.mark.parametrize("p", [1e-6, 0.9])
def test_a_percentile_of_the_normal_law(p):
    """Given the data, it is the mean plus a multiple of a noncentral Student variable."""
    normal, data = hs.family("norm"), stats.norm.rvs(size=16, random_state=0)
    middle = data.mean() + data.std(ddof=1) / 4 * stats.nct(15, 4 * stats.norm.ppf(p)).median()
    found = hs.posterior(normal, data, "1/scale")
    assert found.cdf(middle, normal.quantile(p)) == pytest.approx(0.5, abs=0.003)
    standard = normal.given({"loc": 0, "scale": 1})
    assert float(standard.quantile(0.975)) == pytest.approx(stats.norm.ppf(0.975))


def test_a_sampled_density_in_tiny_units():
    """Such floats are all whole numbers. The variance has an inverse gamma law."""
    data = 1e12 * stats.norm.rvs(size=21, random_state=0)
    exact = stats.invgamma(10, scale=10 * data.var(ddof=1))
    found = hs.posterior(hs.family("norm"), data, "1/scale").pdf(exact.median(), "scale**2")
    assert found == pytest.approx(exact.pdf(exact.median()), rel=0.03, abs=0)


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
        (lambda: hs.posterior(UNIFORM, [1], log(t)), "negative.* at t"),
        (lambda: hs.posterior(UNIFORM, [1], 1 / a), "holds a"),
        (lambda: hs.posterior(UNIFORM, [1], Symbol("t", positive=True)), "other assumptions"),
        (lambda: hs.posterior(PARETO, [1, 2]), "joint"),
        (lambda: hs.posterior(PARETO, [1, 2], "joint").mean(), "param="),
        (lambda: hs.posterior(UNIFORM, [1]).interval(95), "0.95"),
        (lambda: hs.posterior(UNIFORM, [1]).interval(kind="hdi"), "'hpd'"),
        (lambda: hs.posterior(hs.catalog["example-5"].model, [1]), "given"),
        (lambda: hs.coverage(UNIFORM, {t: -1}, 5), "outside its range"),
        (lambda: hs.coverage(PARETO, {a: 1}, 5, "joint", param=a), "no value for m"),
        (lambda: hs.coverage(UNIFORM, 1, 2.5), "whole number"),
        (lambda: hs.coverage(CENSORED, 0.1, 1, 1 / t), "sample . .*improper"),
    ],
)
def test_mistakes_get_advice(call, advice):
    with pytest.raises(hs.HellsymError, match=advice):
        call()


def test_plot_shades_the_interval():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = hs.posterior(UNIFORM, [60, 19, 40, 42, 7]).plot(kind="hpd", ax=figure.subplots())
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == pytest.approx((60, 60 / 0.05**0.2))
    assert ax.lines[0].get_ydata().max() == pytest.approx(5 / 60)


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


def test_a_model_that_could_not_be_checked_is_refused():
    unchecked = hs.Model(3 * t * (1 - t) ** floor(x), x, POSITIVE, params={t: (0, 1)})
    with pytest.raises(hs.Unsupported, match="floor"):
        hs.posterior(unchecked, [0.5, 2.5], 1)
    with pytest.raises(hs.Unsupported, match="floor"):
        hs.coverage(unchecked, 0.5, 3, 1)


@pytest.mark.filterwarnings("ignore:On the declared range of k")
@pytest.mark.parametrize("case", cases("posteriors"))
def test_cases(case):
    declaration = {key: case[key] for key in ("params", "intensity") if key in case}
    model = hs.Model(case["density"], "x", case["support"], **declaration)
    frame = table(case["file"]) if "file" in case else None
    data = hs.Data(
        case["data"] if frame is None else frame[case["column"]],
        right_censored=frame[case["right_censored"]] if "right_censored" in case else None,
        resolution=case.get("resolution"),
    )
    result = hs.posterior(model, data, case["prior"], interest=case.get("interest"), **TIME)
    assert result.error <= 0.003
    for formula, points in case["quantiles"].items():
        assert result.cdf(points, formula) == pytest.approx([0.05, 0.5, 0.95], abs=0.004)
    if "predictive_99" in case:
        assert result.predictive.cdf(case["predictive_99"]) == pytest.approx(0.99, abs=5e-4)


@pytest.fixture(scope="module")
def normal():
    data = np.random.default_rng(3).normal(5, 2, 6)
    return data, hs.posterior(NORMAL, data, "1/s")


def test_a_formula_of_two_parameters(normal):
    """√n·(m + c·s − x̄)/S is a noncentral t."""
    data, result = normal
    law = stats.nct(5, 1.5 * np.sqrt(6), data.mean(), stats.sem(data))
    assert result.cdf(law.ppf(P), "m + 1.5*s") == pytest.approx(P, abs=1e-3)
    assert result.mean(m + 3 * s / 2) == pytest.approx(law.mean(), rel=2e-3)
    assert result.pdf(law.ppf([0.2, 0.7]), "m + 1.5*s") == pytest.approx(
        law.pdf(law.ppf([0.2, 0.7])), rel=0.03
    )
    assert result.error < 1e-6 < result.error_of("m + 1.5*s") <= 0.003
    assert result.mean(s**5) == np.inf


def test_a_quantile_of_the_model():
    result = hs.posterior(UNIFORM, [60, 19, 40, 42, 7])
    assert result.interval(0.9, UNIFORM.quantile(0.1)) == pytest.approx(
        np.divide(result.interval(0.9), 10), rel=1e-3
    )


def test_the_predictive_law_is_students(normal):
    data, result = normal
    law = stats.t(5, data.mean(), data.std(ddof=1) * np.sqrt(7 / 6))
    assert result.predictive.cdf(law.ppf(P)) == pytest.approx(P, abs=2e-4)
    assert law.cdf(result.predictive.quantile(P)) == pytest.approx(P, abs=2e-4)
    assert stats.kstest(result.predictive.sample(3000, seed=1), law.cdf).pvalue > 0.01
    assert "Predictive law of x: median" in repr(result.predictive)


def test_predicted_counts_are_negative_binomial():
    predictive, law = hs.posterior(POISSON, [3, 4, 9], 1).predictive, stats.nbinom(17, 3 / 4)
    assert predictive.cdf([-1, 2, 5.5]) == pytest.approx(law.cdf([-1, 2, 5.5]), abs=1e-4)
    assert list(predictive.quantile([0, 0.025, 0.5, 0.975])) == [0, *law.ppf([0.025, 0.5, 0.975])]


def test_a_predicted_quantile_on_an_atom():
    """A new value survives to y with probability (6/(6 + y))², and is then censored at 2."""
    predictive = hs.posterior(CENSORED, [0.5, 1.5, 2, 2], 1 / t).predictive
    assert predictive.quantile([0.36, 0.9]) == pytest.approx([1.5, 2], rel=1e-3)


def test_summary(normal):
    data, result = normal
    summary, law = result.summary(0.9), stats.t(5, data.mean(), stats.sem(data))
    assert summary[m] == pytest.approx((law.mean(), law.median(), *law.interval(0.9)))
    assert list(summary.to_frame().index) == ["m", "s"]
    assert "90% interval" in repr(summary)
    assert "| m " in summary._repr_markdown_()
    assert list(result.summary(params={"variance": "s**2"})) == ["variance"]
    assert "none" in repr(hs.posterior(CAUCHY, [3]).summary())


def test_draws_for_arviz(normal):
    pytest.importorskip("arviz")
    draws = normal[1].to_arviz(200, chains=2, params={"variance": "s**2"}).posterior
    assert draws["m"].shape == (2, 200)
    assert np.allclose(draws["variance"], draws["s"] ** 2)


def test_the_fit_against_the_data(normal):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    data, result = normal
    fit, steps = result.plot_fit(ax=figure.subplots()).lines
    assert steps.get_xydata()[1:] == pytest.approx(
        np.column_stack([np.sort(data), np.arange(1, 7) / 6])
    )
    assert np.interp(data.mean(), *fit.get_data()) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda result: result.median("sigma"), "sigma is not a parameter"),
        (lambda result: result.median("log(m - 5)"), "not a real number"),
        (lambda result: result.median(3), "holds no parameter"),
        (lambda result: result.predictive_at({"z": [1]}), "no covariates"),
        (lambda result: result.predictive.quantile(99), "no probability"),
    ],
)
def test_mistaken_questions_get_advice(normal, call, advice):
    with pytest.raises(hs.HellsymError, match=advice):
        call(normal[1])


def test_a_prior_as_text():
    waiting = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})
    assert hs.posterior(waiting, [1, 2], "exp(-t)").mean() == pytest.approx(3 / 4)
    with pytest.raises(hs.InvalidData):
        hs.posterior(waiting, [np.ones((2, 2)), np.ones((2, 3))])
