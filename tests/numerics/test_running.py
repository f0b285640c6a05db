"""Integrals that differ only in an end, as a censored regression has them, against SciPy."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from sympy import Abs, Symbol, exp, lambdify, log, oo, symbols

import hellsym as hs
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.hurried import hurried
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.moving_ends import with_a_moving_end
from hellsym.numerics.quadrature.batch.gaps import across_gaps, running_log_sums
from hellsym.numerics.quadrature.batch.running import as_running
from hellsym.numerics.unevaluated import Integral

x, a, b, k, z = symbols("x a b k z")
SPREAD = np.random.default_rng(0).uniform(-1, 1, 200)
SHAPES = np.array([[0.05], [1.0], [40.0]])


@pytest.mark.parametrize(
    ("integral", "exact"),
    [
        (Integral(x ** (k - 1) * exp(-x), (x, 0, exp(a))), stats.gamma.cdf),
        (Integral(x ** (k - 1) * exp(-x), (x, exp(a), oo)), stats.gamma.sf),
    ],
    ids=["upper end", "lower end"],
)
def test_running_integrals_keep_their_digits_in_a_tail(integral, exact):
    ends = np.r_[5 * SPREAD[:40] - 1, 1, 1, 6]  # with a tie, and a gap too steep for a rule
    (running,) = as_running((integral,), a)
    values, errors = with_errors(running, [k, a])(SHAPES, ends)
    expected = exact(np.exp(ends), SHAPES) * special.gamma(SHAPES)
    assert values == pytest.approx(expected, rel=1e-9, abs=0)
    assert (errors < 1e-7 * expected).all()


def test_running_integrals_whose_integrand_changes_sign():
    ends = 4 * SPREAD[:30]
    (running,) = as_running((Integral(x * exp(-k * x**2), (x, -oo, a)),), a)
    values, errors = with_errors(running, [k, a])(SHAPES, ends)
    assert (abs(values + np.exp(-SHAPES * ends**2) / (2 * SHAPES)) <= errors).all()
    assert (errors < 1e-7 / SHAPES).all()


@pytest.mark.parametrize(
    ("integrand", "is_moved"),
    [
        ((x * exp(-a)) ** k * exp(-x * exp(-a)) * (log(x) - a) ** 2 / x, True),
        (x**2 * exp(-k * x**2 * exp(-2 * a)), True),
        (x**k * exp(-x * exp(-a)), False),  # the factor would be exp(k·a)
        (exp(-x * exp(-a) - k * x), False),
        (exp(-x * exp(-a)) * (1 + Abs(x - 2 * k)), False),
    ],
)
def test_a_symbol_moves_into_the_end_only_if_it_sets_the_scale(integrand, is_moved):
    moved = with_a_moving_end(Integral(integrand, (x, 0, 3)), a)
    assert all(whole.function.has(a) != is_moved for whole in moved.atoms(Integral))
    expected, _ = integrate.quad(lambdify(x, integrand.subs({a: -1.5, k: 2.5})), 0, 3)
    assert hs.evaluate(moved, {a: -1.5, k: 2.5}) == pytest.approx(expected)


def test_a_gap_with_a_step_has_no_value():
    def sample(gaps, nodes):
        return np.array([np.where(nodes < 1.01, -nodes, -2 * nodes)]), 1.0

    lo = np.array([0.0, 1.0, 2.0])
    found = across_gaps(sample, lo, lo + 1, 32)
    expected = [1 - np.exp(-1), np.nan, (np.exp(-4) - np.exp(-6)) / 2]
    assert np.exp(found.size[0]) == pytest.approx(expected, rel=1e-12, nan_ok=True)


def test_running_sums_start_afresh():
    terms, starts = 2 + SPREAD[:120].reshape(2, 60), np.isin(np.arange(60), [0, 1, 4, 30, 59])
    runs = np.split(terms, np.flatnonzero(starts)[1:], axis=1)
    expected = np.hstack([run.cumsum(axis=1) for run in runs])
    assert np.exp(running_log_sums(np.log(terms), starts)) == pytest.approx(expected)


@pytest.mark.parametrize("family", ["gamma", "invgauss", "gompertz"])
def test_jeffreys_prior_of_a_stopped_regression(family):
    """The scores are finite differences of SciPy's densities, in the predictor and the shape."""
    law, column, stop = getattr(stats, family), 1.5 * SPREAD, 1.5
    whole = hs.family(family).given({"loc": 0})
    density = whole.density.xreplace({Symbol(law.shapes): k, Symbol("scale"): exp(a + b * z)})
    params = {a: (-oo, oo), b: (-oo, oo), k: (0, oo)}
    row = hs.Model(density, whole.x, (0, oo), params=params, known=[z]).censor(right=stop)
    prior = hs.prior(hs.design(row, {z: column}), "jeffreys")

    def products(log_of, predictor, shape, step=1e-5):
        def at(shift, rise):
            return log_of(shape + rise, scale=np.exp(predictor + shift))

        ours, theirs = ((at(*h) - at(*-h)) / (2 * step) for h in step * np.eye(2))
        return np.exp(at(0, 0)) * np.array([ours**2, ours * theirs, theirs**2])

    def log_prior(intercept, slope, shape):
        line, (nodes, weights) = intercept + slope * column, special.roots_legendre(200)
        places = stop * ((nodes[:, None] + 1) / 2) ** 4
        seen = products(lambda *p, **q: law.logpdf(places, *p, **q), line, shape)
        beyond = products(lambda *p, **q: law.logsf(stop, *p, **q), line, shape)
        own, mixed, other = weights * stop * (nodes + 1) ** 3 / 4 @ seen + beyond
        rows = np.array([np.ones_like(column), column])
        side = rows @ mixed
        matrix = np.block([[rows * own @ rows.T, side[:, None]], [side, other.sum()]])
        return np.linalg.slogdet(matrix)[1] / 2

    points = np.array([(0.3, 0.4, 1.5), (-0.5, -0.2, 3.0), (0.0, 0.6, 0.9)])
    found, _ = with_errors(stable_log(hurried(prior, frozenset([k]))), [a, b, k])(*points.T)
    assert np.ptp(found - [log_prior(*point) for point in points]) < 1e-5
