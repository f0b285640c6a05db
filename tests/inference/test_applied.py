"""Censored and rounded regressions, against an importance sampler on SciPy's densities."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import hellsym as hs

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

import applied


@pytest.mark.parametrize(
    ("number", "words"),
    [
        (57, "laplace, 1 covariates, n = 300, rounded"),  # long rows
        (151, "rice, 1 covariates, n = 100, stopped"),  # rows with an integral
        (1548, "nbinom, 0 covariates, n = 30, exact, Jeffreys"),  # floats lose some of its tail
        (5159, "nbinom, 0 covariates, n = 300, exact, Jeffreys"),  # steep factors of a prior cancel
        (206, "lomax, 1 covariates, n = 2000, rounded"),  # some data reach down to 0
    ],
)
def test_generated_problems(number, words):
    case = applied.Problem(number)
    assert str(case).startswith(words)
    with np.errstate(all="ignore"):
        assert applied.verdict(case, *applied.solved(case)) == "right"


def test_a_tiny_parameter_that_puts_off_a_fall_shows_no_divergence():
    """Lomax's likelihood falls only once the predictor is as large as 1/shape. Floats do lose a
    tail towards the exponential law.
    """
    case = applied.Problem(248)
    assert str(case) == "lomax, 2 covariates, n = 300, stopped, Jeffreys"
    with pytest.raises(hs.Unsupported, match="floats"):
        applied.solved(case)


def test_a_negative_binomial_regression_with_mass_where_the_gamma_function_overflows():
    """On a grid, with the information of the size k in the form of Lawless (1987)."""
    case = applied.Problem(4208)
    assert str(case) == "nbinom, 1 covariates, n = 30, exact, Jeffreys"
    (z,), j = case.covariates, np.arange(60)
    b0, b1 = (g.reshape(-1, 1) for g in np.meshgrid(*np.linspace((-2.4, -1.6), (1, 2.2), 31).T))
    mean, sizes, masses = np.exp(b0 + b1 * z), np.exp(np.arange(-4, 8.01, 0.25)), []
    for k in sizes:
        ratios = (k + j) / (j + 1) * (mean / (k + mean))[..., None]
        later = (np.cumprod(ratios, axis=2) * (1 + mean / k)[..., None] ** -k)[..., ::-1]
        on_k = np.cumsum(later, axis=2)[..., ::-1] @ (k + j) ** -2.0 - mean / (k * (k + mean))
        s0, s1, s2 = ((mean * k / (k + mean)) @ z**power for power in range(3))
        prior = np.sqrt((s0 * s2 - s1**2) * on_k.sum(axis=1).clip(0))
        masses.append(k * prior @ stats.nbinom.pmf(case.lo, k, k / (k + mean)).prod(axis=1))
    below = np.cumsum(masses) / (np.sum(masses) + 3.5 * masses[-1])  # the tail falls as 1/k
    post, _ = applied.solved(case)
    assert post.cdf(sizes[12::8] * np.exp(0.125), "k") == pytest.approx(below[12::8], abs=0.003)


def test_the_scale_of_laplaces_law_on_many_data():
    """Given the location m, the scale has an inverse gamma law with the rate Σ|x − m|."""
    data = np.sort(np.random.default_rng(0).laplace(size=(n := 20_000)))
    places, sums = np.linspace(-0.1, 0.1, 40_001), np.r_[0, np.cumsum(data)]
    below = np.searchsorted(data, places)
    rates = places * (2 * below - n) + sums[-1] - 2 * sums[below]
    weights, scales = special.softmax(-n * np.log(rates)), np.array([0.98, 1.0, 1.01])
    expected = special.gammaincc(n, rates / scales[:, None]) @ weights
    found = hs.posterior(hs.family("laplace"), data, "1/scale", timeout=None)
    assert found.cdf(scales, "scale") == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("number", "words"),
    [
        (1045, "rice, 0 covariates"),  # its log holds a constant that is 0 only once evaluated
        (1089, "t, 2 covariates, n = 30, stopped"),  # its cases leave out the border between them
    ],
)
def test_generated_problems_are_exported(number, words):
    case = applied.Problem(number)
    assert str(case).startswith(words)
    assert "target +=" in hs.to_stan(case.model(), case.prior())


def test_a_regression_gives_the_same_digits_in_every_process():
    program = (
        "import hellsym as hs, posteriors; fit = posteriors.regression(4, 60, frontier=True); "
        "print(hs.posterior(fit.declare(), fit.data, '1/s', tolerance=0.02).median('a'))"
    )
    command, where = [sys.executable, "-c", program], Path(applied.__file__).parent
    assert len({subprocess.check_output(command, cwd=where) for _ in range(3)}) == 1
