"""Impossible data and improper posteriors, and proper ones that look like them."""

import numpy as np
import pytest
from inference.examples import (
    CENSORED,
    CENTRED,
    HALF,
    LINE,
    NORMAL,
    PARETO,
    POISSON,
    POLE,
    POSITIVE,
    REAL,
    SHIFTED,
    SQUARE,
    STUDENT,
    THRESHOLD,
    TIME,
    UNIFORM,
    a,
    b,
    m,
    s,
    t,
    table,
    x,
    xi,
    z,
)
from scipy import optimize, stats
from scipy.integrate import quad
from sympy import (
    Abs,
    Piecewise,
    exp,
    hyper,
    log,
    oo,
    polygamma,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.inference import find_mode, require_proper
from hellsym.likelihood import Likelihood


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


SHAPE_FIRST = {"prior": "joint", "interest": b, **TIME}


def test_a_threshold_whose_marginal_falls_too_slowly():
    """Under 1/(b·s) the marginal of the threshold falls as 1/|m|."""
    with pytest.raises(hs.InvalidData, match=r"improper.*m → −∞") as refusal:
        hs.posterior(THRESHOLD, table("glass-fibres"), 1 / (b * s), **TIME)
    assert "tie" not in str(refusal.value)  # though these data have ties


def test_a_plateau_just_too_low_to_hold_visible_mass_gives_no_number():
    """The gamma law tends to the normal, whose likelihood here is e⁻¹³ of the greatest."""
    data = 5 + np.random.default_rng(1).weibull(1.2, 30)
    with pytest.raises(hs.HellsymError, match="improper"):
        hs.posterior(hs.family("gamma"), data, "1/(a*scale)", **TIME)


@pytest.mark.parametrize(
    ("family", "prior", "n"), [("weibull_min", "1/(c*scale)", 390), ("gamma", "1/(a*scale)", 100)]
)
def test_a_plateau_far_below_the_peak_gives_no_number(random, family, prior, n):
    """As the shape grows the likelihood has a positive limit, so 1/shape cannot be integrated."""
    with pytest.raises(hs.HellsymError, match="improper"):
        hs.posterior(hs.family(family), 5 + random.weibull(1.2, n), prior, **TIME)


@pytest.mark.parametrize("n", [20, 2000])
def test_a_tie_at_the_threshold_is_found_however_little_mass_is_near_it(random, n):
    data = np.append(5 + random.weibull(3, n), [5.01, 5.01])
    with pytest.raises(hs.InvalidData, match=r"m → 5\.01.*2 data tie at 5\.01.*resolution="):
        hs.posterior(THRESHOLD, data, **SHAPE_FIRST)


def test_ties_inside_the_data(random):
    """With k of n data tied, Cauchy's scale has the marginal sⁿ⁻²ᵏ near 0."""
    cauchy, others = hs.family("cauchy"), [1, 2, 4, 7, 9]
    assert hs.posterior(cauchy, [3] * 5 + others, "1/scale").median("loc") == pytest.approx(
        3, abs=0.1
    )
    with pytest.raises(hs.InvalidData, match="6 data tie at 3"):
        hs.posterior(cauchy, [3] * 6 + others, "1/scale")
    data = np.append(random.normal(size=40), [1.25] * 3)
    with pytest.raises(hs.InvalidData, match=r"3 data tie at 1\.25"):
        hs.posterior(hs.family("t"), data, "exp(-df/10)/scale", **TIME)


@pytest.mark.parametrize(
    ("rows", "data", "prior"),
    [([1, 2], [3, 5], 1 / s), ([1, 2, 3], [3, 5, 6], 1), ([2, 2, 2, 2], [3, 5, 6, 1], 1 / s)],
)
def test_a_regression_with_too_little_to_go_on(rows, data, prior):
    with pytest.raises(hs.InvalidData, match="improper"):
        hs.posterior(hs.design(LINE, {z: rows}), data, prior, **TIME)


def test_separated_outcomes():
    density = exp(x * (a + b * z)) / (1 + exp(a + b * z))
    model = hs.Model(density, x, (0, 1), params={a: REAL, b: REAL}, known={z: REAL}, discrete=True)
    rows = hs.design(model, {z: range(1, 7)})
    with pytest.raises(hs.InvalidData, match="improper"):
        hs.posterior(rows, [0, 0, 0, 1, 1, 1], 1, **TIME)
    assert hs.posterior(rows, [0, 0, 1, 0, 1, 1], 1, **TIME).cdf(0, b) < 0.05


def test_a_rate_that_no_event_informs():
    """Before the first event, the first rate has only its prior."""
    rate = Piecewise((a, x < t), (b, True))
    model = hs.Model(
        rate, x, (1851, 1963), params={t: (1851, 1963), a: POSITIVE, b: POSITIVE}, intensity=True
    )
    with pytest.raises(hs.InvalidData, match=r"improper.*[ab] → 0"):
        hs.posterior(model, table("coal-disasters"), 1 / (a * b), **TIME)


def test_a_remote_divergence_in_another_parameter_is_cut_off_with_a_warning():
    """The prior has 1/s², so the scale's integral is Γ(n − ξ): infinite for shapes from n on."""
    u = 1 + xi * (x - m) / s
    density = Piecewise((u ** (-1 / xi - 1) * exp(-(u ** (-1 / xi))) / s, u > 0), (0, True))
    model = hs.Model(density, x, params={m: REAL, s: POSITIVE, xi: (-HALF, oo)})
    levels = table("port-pirie")["level"]
    with pytest.warns(UserWarning, match=r"improper.*With xi in \(-0.5, "):
        result = hs.posterior(model, levels, "jeffreys", **TIME)
    assert 1 < result.cut[xi][1] < len(levels)
    assert "range of xi was cut" in repr(result)
    with pytest.raises(hs.InvalidData, match="improper"):  # six data leave no deep valley
        hs.posterior(model, levels[:6], 1 / s**2, **TIME)


def test_the_mean_of_an_empty_component_is_not_cut_off(random):
    density = (NORMAL.density + NORMAL.density.subs({m: 0, s: 1})) / 2
    data = np.append(random.normal(size=100), random.normal(5, 1, 100))
    with pytest.raises(hs.InvalidData, match="improper"):
        hs.posterior(hs.Model(density, x, params={m: REAL, s: POSITIVE}), data, 1 / s, **TIME)


def test_the_mode_for_the_exports(random):
    data = 1e4 + 10 * random.exponential(size=50)
    likelihood = Likelihood(SHIFTED, 1 / s)
    mode = find_mode(likelihood, likelihood.observe(data))
    assert data.min() - 1 < mode[m] < data.min()
    assert mode[s] == pytest.approx(data.mean() - data.min(), rel=0.1)
    with pytest.raises(hs.InvalidData, match="improper"):
        require_proper(likelihood, likelihood.observe([3]))


@pytest.mark.parametrize("n", [40, 1000])
def test_outcomes_that_several_covariates_separate(n):
    slopes, covariates = symbols("b0:5"), symbols("z1:5")
    table = np.random.default_rng(1).normal(size=(4, n))
    line = slopes[0] + sum(b * z for b, z in zip(slopes[1:], covariates, strict=True))
    row = hs.Model(
        exp(x * line) / (1 + exp(line)), x, (0, 1), params=slopes, known=covariates, discrete=True
    )
    model = hs.design(row, dict(zip(covariates, table, strict=True)))
    with pytest.raises(hs.InvalidData, match=r"improper.*b1 → ∞"):
        hs.posterior(model, table.sum(axis=0) > 0.2, 1)


def test_a_likelihood_with_the_hypergeometric_function():
    model = hs.family("gausshyper").given({"loc": 0, "scale": 1, "a": 2, "b": 3, "z": 1})
    data, grid = np.array([0.2, 0.4, 0.5]), np.linspace(-6, 6, 1201)
    masses = [quad(lambda y, c=c: y * (1 - y) ** 2 / (1 + y) ** c, 0, 1)[0] for c in grid]
    density = np.exp(-(grid**2)) * np.prod(1 + data) ** -grid / np.array(masses) ** 3
    mean = hs.posterior(model, data, "exp(-c**2)").mean()
    assert mean == pytest.approx(grid @ density / density.sum(), abs=1e-6)


def test_a_likelihood_that_floats_cannot_bound_is_not_called_impossible():
    rate = 1 + hyper([m + 2, 3], [3 * HALF], HALF) ** 2  # Euler's integral cannot check this one
    model = hs.Model(rate * exp(-rate * x), x, (0, oo), params={m: (0, 1)})
    with pytest.raises(hs.Unsupported, match="no sure digit"):
        hs.posterior(model, [0.2, 0.4, 0.5], 1)


@pytest.mark.parametrize(("name", "shapes"), [("burr12", (10, 4)), ("mielke", (10.4, 4.6))])
def test_a_ray_that_only_rounding_lifts_shows_no_divergence(name, shapes):
    """The prior is proper and the likelihood is bounded."""
    random, law = np.random.default_rng(1), getattr(stats, name)(*shapes)
    lives = law.rvs(200, random_state=random)
    ends = law.ppf(random.uniform(0.3, 0.99, 200))
    model = hs.family(name).given({"loc": 0})
    prior = "*".join(f"exp(-log({p})^2/8)/{p}" for p in model.params)
    data = hs.Data(np.minimum(lives, ends), right_censored=lives > ends)
    lo, hi = hs.posterior(model, data, prior, **TIME).interval(0.99, "scale")
    assert 0.5 < lo < 1 < hi < 3


def test_a_huge_power_of_a_probability_that_rounds_to_one():
    """Towards Poisson's law, n·log p stays finite only if log p keeps its digits."""
    counts = stats.nbinom(5, 0.5).rvs(150, random_state=np.random.default_rng(1))
    counts = counts[counts >= 2]
    model = hs.family("nbinom").truncate(lower=2)
    result = hs.posterior(model, counts, "exp(-log(n)^2/8)/n", **TIME)
    logs, means = np.linspace(-4, 8, 601)[:, None], np.linspace(0.01, 8, 800)
    n, (values, repeats) = np.exp(logs), np.unique(counts, return_counts=True)
    law = stats.nbinom(n[..., None], (n / (n + means))[..., None])
    density = (
        np.exp((law.logpmf(values) - law.logsf(1)) @ repeats - logs**2 / 8) * n / (n + means) ** 2
    )
    marginal = density.sum(axis=1)
    expected = (marginal[:300].sum() + marginal[300] / 2) / marginal.sum()
    assert result.cdf(np.exp(2), "n") == pytest.approx(expected, abs=2e-4)


def test_a_growth_curve_whose_few_rows_leave_a_ridge_is_not_refused():
    """With 500 rows the posterior is nearly normal about the fit by least squares."""
    random = np.random.default_rng(2)
    ages = random.uniform(1, 15, 500)
    lengths = -80 * np.expm1(-(ages + 0.5) / 4) + 4 * random.normal(size=500)
    density = "exp(-(y - l*(1 - exp(-k*(z - t))))^2/(2*s^2))/(sqrt(2*pi)*s)"
    ranges = {"l": POSITIVE, "k": POSITIVE, "t": REAL, "s": POSITIVE}
    model = hs.design(hs.Model(density, "y", params=ranges, known=["z"]), {"z": ages})
    result = hs.posterior(model, lengths, "jeffreys", **TIME)
    fit, covariance = optimize.curve_fit(
        lambda z, top, k, t: -top * np.expm1(-k * (z - t)), ages, lengths, [80, 0.25, 0]
    )
    medians = [result.median(name) for name in "lkt"]
    assert np.all(np.abs(medians - fit) < 0.1 * np.sqrt(covariance.diagonal()))
