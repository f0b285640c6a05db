"""The last form of a result is equal to the first, short, and good in floats."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Abs, Piecewise, Rational, count_ops, erf, erfc, exp, gamma, log, oo, pi, sqrt

import hellsym as hs
from hellsym.functions import Phi, PhiBetween
from hellsym.symbolic.forms.paper import paper_form

a, b, c, d, m, s, t, x = sp.symbols("a b c d m s t x")
LINE, POSITIVE = (-oo, oo), (0, oo)
NORMAL = exp(-((x - t) ** 2) / 2) / sqrt(2 * pi)

PARTS = [
    *(a, b - 1, 1 / a, 1 / (a + b), sp.S(-3), pi, sp.EulerGamma, sqrt(a + 1), a**b, gamma(a)),
    *(sp.digamma(a), log(a), log(b), log(a / b), exp(a), exp(-a / 2), exp(-((a - b) ** 2))),
    *(erf(a / sqrt(2)), erfc(a / sqrt(2)), Phi(-a), Phi(a - b), erfc((b - a) / sqrt(2)), erf(b)),
]
PRODUCTS = st.lists(st.sampled_from(PARTS), min_size=1, max_size=3).map(
    lambda parts: sp.Mul(*parts)
)
SUMS = st.lists(PRODUCTS, min_size=1, max_size=3).map(lambda terms: sp.Add(*terms))


@settings(max_examples=15)
@given(SUMS, SUMS, SUMS, st.booleans())
def test_the_value_is_kept(first, second, third, opened):
    e = first**2 + second * first / (1 + third**2)
    e = sp.expand(first**2) + second * third if opened else e
    at = {a: Rational(7, 5), b: Rational(3, 7)}
    assert abs((paper_form(e).subs(at) - e.subs(at)).evalf(30)) < 1e-20


@pytest.mark.parametrize(
    ("e", "expected"),
    [
        (1 / (2 - erfc(t / sqrt(2))), 1 / (2 * Phi(t))),
        (log(1 - erf(t / sqrt(2))), log(2 * Phi(-t))),
        (t / (Phi(t) * (1 - Phi(t))), t / (Phi(t) * Phi(-t))),
        (1 / (erf(b / sqrt(2)) - erf((b - 1) / sqrt(2))), 1 / (2 * PhiBetween(b - 1, b))),
        (t * erf(t), t * erf(t)),
        (
            Piecewise(
                (2 - (a - c) * exp((c - a) / b), a >= c), (2 - (c - a) * exp((a - c) / b), True)
            ),
            2 - Abs(a - c) * exp(-Abs(a - c) / b),
        ),
    ],
    ids=str,
)
def test_spellings(e, expected):
    assert paper_form(e) == expected


def test_the_extreme_value_prior_is_one_short_formula():
    z = 1 + t * (x - m) / s
    density = Piecewise((z ** (-1 / t - 1) * exp(-(z ** (-1 / t))) / s, z > 0), (0, True))
    model = hs.Model(density, x, params={m: LINE, s: POSITIVE, t: (-Rational(1, 2), oo)})
    prior = hs.prior(model, "jeffreys")
    assert not prior.has(Piecewise) and count_ops(prior) <= 36


def test_the_laplace_divergence_is_short_and_finite():
    model = hs.Model(exp(-Abs(x - m) / s) / (2 * s), x, params={m: LINE, s: POSITIVE})
    kl = hs.divergence(model, (a, b), (c, d), "kl")
    by_hand = np.log(2) + 0.5 / 0.2 + np.exp(-5) / 2 - 1
    assert sp.lambdify((a, b, c, d), kl)(100, 0.1, 100.5, 0.2) == pytest.approx(by_hand, rel=1e-9)
    assert count_ops(kl) <= 16


def test_the_beta_binomial_information_stays_a_sum():
    pmf = sp.binomial(10, x) * sp.beta(x + a, 10 - x + b) / sp.beta(a, b)
    information = hs.fisher(
        hs.Model(pmf, x, (0, 10), params={a: POSITIVE, b: POSITIVE}, discrete=True)
    )
    assert float(information[0, 0].subs({a: 1.5, b: 2.5})) == pytest.approx(0.4134608583, rel=1e-8)
    assert sum(map(count_ops, information)) <= 300


@pytest.mark.parametrize(("lo", "hi"), [(0, oo), (-oo, 0), (0, 1)])
def test_a_truncated_normal_keeps_its_digits_far_out(lo, hi):
    j = hs.hellinger(hs.Model(NORMAL, x, params=t).truncate(lower=lo, upper=hi)).j
    assert not j.has(sp.Integral)
    for mean in (-25, -6, 6, 25):
        ends = sorted({float(lo), float(hi), min(max(mean, float(lo)), float(hi))})
        near = min(ends, key=lambda end: abs(end - mean))

        def moment(k, mean=mean, near=near, ends=ends):
            weight = lambda y: mpmath.exp(((near - mean) ** 2 - (y - mean) ** 2) / 2)  # noqa: E731
            return mpmath.quad(lambda y: (y - near) ** k * weight(y), ends)

        quarter_variance = float(moment(2) / moment(0) - (moment(1) / moment(0)) ** 2) / 4
        assert sp.lambdify(t, j)(float(mean)) == pytest.approx(quarter_variance, rel=1e-6)
        assert float(j.subs(t, mean).evalf()) == pytest.approx(quarter_variance, rel=1e-10)


def test_one_power_has_one_spelling_in_all_exponentials():
    # The information about a Weibull scale is (c/scale)² times the chance of seeing the event.
    censored = hs.family("weibull_min").given({"loc": 0}).censor(right=2.5)
    entry = hs.fisher(censored)[1, 1]
    assert len(entry.atoms(exp)) == 1
    assert hs.evaluate(entry, {"c": 2, "scale": 5}) == pytest.approx(0.16 * (1 - np.exp(-0.25)))


def test_equal_exponents_cancel_however_they_are_spelled():
    # Both scores of a Laplace location have the size 1/scale, in the censored tail too.
    information = hs.fisher(hs.family("laplace").censor(right=1.69))
    (loc, scale), below = hs.family("laplace").params, information.applyfunc(lambda e: e.args[0][0])
    assert information[0, 0].args[0][1] == (loc < Rational(169, 100))
    assert (below[0, 0], below[0, 1]) == (1 / scale**2, 0)


@pytest.mark.parametrize("time", [1.69, 365])
def test_a_censored_lognormal_law_has_one_logarithm(time):
    entry = hs.fisher(hs.family("lognorm").given({"loc": 0}).censor(right=time))[0, 0]
    assert len(entry.atoms(log)) == 1
    z = mpmath.log(time / 3) / 2
    seen = mpmath.quad(lambda y: (y**2 - 1) ** 2 * mpmath.npdf(y), [-mpmath.inf, z])
    expected = (seen + (z * mpmath.npdf(z)) ** 2 / mpmath.ncdf(-z)) / 4
    assert hs.evaluate(entry, {"s": 2, "scale": 3}) == pytest.approx(float(expected))


def test_logarithms_in_two_combinations_stay_apart():
    e = sp.expand((log(a) - log(b)) ** 3) + exp(log(a) ** 2 + log(b)) + gamma(log(a) - log(b))
    at = {a: 7, b: 2}
    assert float(paper_form(e).subs(at)) == pytest.approx(float(e.subs(at)))


def test_a_very_long_sum_of_terms_that_each_cancel():
    assert count_ops(hs.fisher(hs.family("jf_skew_t"))[3, 3]) < 50
