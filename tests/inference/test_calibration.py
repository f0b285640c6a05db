"""Coverage, against what pivots and finite sums give exactly."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from inference.examples import (
    CAUCHY,
    CENSORED,
    LAPLACE,
    LINE,
    NORMAL,
    PARETO,
    POISSON,
    POLE,
    POSITIVE,
    THRESHOLD,
    UNIFORM,
    WEIBULL,
    a,
    b,
    k,
    m,
    s,
    t,
    x,
    z,
)
from scipy import stats
from sympy import (
    sqrt,
)

import hellsym as hs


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


def test_draws_that_floats_round_onto_an_end():
    """−log(1 − x) is exponential, and one draw in forty is within rounding of 1."""
    model = hs.Model(t * (1 - x) ** (t - 1), x, (0, 1), params={t: POSITIVE})
    result = hs.coverage(model, 0.1, 5, 1 / t, draws=400, progress=False)
    assert stats.kstest(result.probabilities, "uniform").pvalue > 0.01


@pytest.mark.parametrize("param", [m, s, "m + 2*s"])
def test_the_right_invariant_prior_covers_every_quantile(param):
    result = hs.coverage(NORMAL, {m: 3, s: 2}, 4, 1 / s, param=param, draws=1000, progress=False)
    assert stats.kstest(result.probabilities, "uniform").pvalue > 0.01


def test_lengths():
    """Student's interval is 2·t·S/√n long, and 4S²/σ² is χ² with 4 degrees of freedom."""
    result = hs.coverage(NORMAL, {m: 0, s: 2}, 5, 1 / s, param=m, draws=1000, progress=False)
    expected = 2 * stats.t(4).ppf(0.975) * 2 * np.sqrt(stats.chi2(4).median() / 4 / 5)
    assert result.length == pytest.approx(expected, rel=0.04)


def test_a_regression():
    rows = hs.design(LINE, {z: [0, 1, 2, 5]})
    result = hs.coverage(rows, {a: 1, b: 2, s: 3}, 2, 1 / s, param=b, draws=300, progress=False)
    assert stats.kstest(result.probabilities, "uniform").pvalue > 0.01


def test_a_poisson_process():
    model = hs.Model(t, x, (0, 3), params={t: POSITIVE}, intensity=True)
    result = hs.coverage(model, 0.5, 2, 1 / sqrt(t), level=0.8, progress=False)
    counts = np.arange(40)
    exact = stats.poisson(3).pmf(counts) @ (np.abs(stats.gamma(counts + 0.5).cdf(3) - 0.5) <= 0.4)
    assert result.estimate == pytest.approx(exact, abs=3 * result.standard_error)


def test_a_divergence_without_visible_mass_stops_the_study():
    with pytest.raises(hs.InvalidData, match=r"sample 1 .*improper"):
        hs.coverage(THRESHOLD, {m: 0, s: 1, b: 1}, 60, 1 / (b * s), param=b, draws=5)


def study(executor):
    at = {k: 2, s: 1}
    return hs.coverage(WEIBULL, at, 8, 1 / (k * s), 0.9, k, 600, executor=executor, progress=False)


def test_a_process_pool_gives_the_same_result():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert np.array_equal(study(pool).probabilities, study(None).probabilities)


def test_dask_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert np.array_equal(study(client.get_executor()).lengths, study(None).lengths)
