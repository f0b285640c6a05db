"""The log prior keeps its digits where the formula, in floats, does not."""

import mpmath as mp
import numpy as np
import pytest
from sympy import Integral, Piecewise, exp, log, oo, polygamma, sqrt, symbols

import hellsym as hs
from hellsym.likelihood import Likelihood
from hellsym.numerics.arrays import on_arrays

x, t, s, u = symbols("x t s u")


def log_prior(prior, span, at):
    model = hs.Model(exp((t - x) / s) / s, x, (t, oo), params={t: span, s: (0, oo)})
    formula, tables = Likelihood(model, prior).log_prior
    at = np.array(at, float)
    return on_arrays(formula, [t, s])(at, 2.0) + sum(table(at) for table in tables), tables


@pytest.mark.parametrize(
    ("prior", "span", "exact", "at"),
    [
        (
            sqrt(exp(t) - 1 - t) / (s * sqrt(t**2)),
            (-oo, oo),
            lambda t: mp.sqrt(mp.hyp1f1(1, 3, t) / 2),
            [-1e6, -30, -1e-5, -1e-12, 0, 1e-9, 1e-3, 2, 90],
        ),
        (
            Piecewise((1 / (s * t), t < 2), (sqrt(t * polygamma(1, t) - 1) / s, True)),
            (0, oo),
            lambda t: 1 / t if t < 2 else mp.sqrt(t * mp.psi(1, t) - 1),
            [1e-200, 1e-5, 1.999999, 2, 2.000001, 7, 1e8, 1e15],
        ),
        (
            Integral(exp(-t * u) / (1 + u), (u, 0, oo)) / s,
            (1, oo),
            lambda t: mp.exp(t) * mp.e1(t),
            [1, 1 + 1e-13, 1.5, 40, 1e7],
        ),
    ],
)
def test_a_table_is_as_good_as_it_says(prior, span, exact, at):
    found, (table,) = log_prior(prior, span, at)
    with mp.workdps(60):
        expected = [float(mp.log(exact(mp.mpf(value)) / 2)) for value in at]
    assert found == pytest.approx(expected, abs=table.error, rel=1e-8)


@pytest.mark.parametrize("prior", [1 / (s * t), exp(-t - s), log(1 + t) / s, sqrt(polygamma(1, t))])
def test_a_sound_formula_stays_a_formula(prior):
    found, tables = log_prior(prior, (0, oo), [3])
    assert not tables and found == pytest.approx(float(log(prior).subs({t: 3, s: 2})))


def test_a_pole_at_an_end_is_no_cancellation():
    found, tables = log_prior(1 / sqrt(t * (1 - t)), (0, 1), [0.2])
    assert not tables and found == pytest.approx(np.log(2.5))


def test_integrals_that_cancel_get_a_rough_table():
    """The standard deviation of exp(tU), for U uniform, is about |t|/√12 near 0."""
    first, second = (Integral(exp(k * t * u), (u, 0, 1)) for k in (1, 2))
    at = [-2.5, -0.3, -1e-3, -1e-9, 1e-30, 1e-5, 0.1, 3]
    found, (table,) = log_prior(sqrt(second - first**2), (-3, 4), at)
    with mp.workdps(120):
        variances = (mp.expm1(2 * v) / (2 * v) - (mp.expm1(v) / v) ** 2 for v in map(mp.mpf, at))
        expected = [float(mp.log(variance) / 2) for variance in variances]
    assert found == pytest.approx(expected, abs=table.error, rel=table.error)


def test_no_table_is_continued_from_where_the_log_still_bends():
    """Floats lose this remainder of an asymptotic series long before t = 1e12."""
    remainder = 1 / t - 1 / t**2 + 2 / t**3 - Integral(exp(-t * u) / (1 + u), (u, 0, oo))
    with pytest.raises(hs.Unsupported, match="floats lose its digits"):
        log_prior(remainder * exp(-t / 1000), (1, oo), [2])
