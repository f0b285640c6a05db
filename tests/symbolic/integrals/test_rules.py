"""Each general rule on integrands of its kind, against mpmath's quadrature and plain sums."""

import mpmath
import pytest
import sympy as sp
from sympy import Rational as R
from sympy import atan, beta, binomial, erf, erfc, exp, factorial, gamma, log, oo, pi, sqrt

import hellsym as hs
from hellsym.functions import Phi
from hellsym.symbolic.integrals import closed_integral, expectations, integral
from hellsym.symbolic.signs.domain import Domain

x, a, b, m, n, p, t = sp.symbols("x a b m n p t")
POSITIVE = (0, oo)
DOMAIN = Domain({a: POSITIVE, b: POSITIVE, m: (-oo, oo), n: POSITIVE, p: (0, 1), t: POSITIVE}, [n])
POINTS = [
    {a: R(7, 5), b: R(13, 4), m: R(-2, 3), n: 5, p: R(3, 10), t: R(4, 7)},
    {a: R(8, 11), b: R(5, 6), m: R(9, 4), n: 2, p: R(1, 9), t: R(17, 5)},
]


def by_mpmath(e, lo, hi, point, discrete):
    lo, hi = (float(sp.S(end).subs(point)) for end in (lo, hi))
    f = sp.lambdify(x, e.subs(point).rewrite(erfc), "mpmath")
    if discrete:
        return mpmath.fsum(f(mpmath.mpf(k)) for k in range(int(lo), int(min(hi, 150)) + 1))
    return mpmath.quad(f, [lo, *(c for c in (-2, 0, 1, 5) if lo < c < hi), hi])


def assert_right(found, e, lo, hi, discrete=False):
    for point in POINTS:
        expected = float(by_mpmath(e, lo, hi, point, discrete))
        assert float(found.subs(point).evalf()) == pytest.approx(expected, rel=1e-8, abs=1e-12)


INTEGRALS = {
    "by parts": [
        (x * atan(a * x), 0, t),
        (x**2 * erfc(a * x), 0, oo),
        (sp.asin(x) * x, 0, p),
        (log(a + x**2), 0, t),
        (x ** (b - 1) * sp.uppergamma(a, t * x), 1, oo),
        (exp(-x) * sp.lowergamma(a, t * x), 0, oo),
        (x * exp(-t * x) * Phi(x - m), -oo, oo),
        (exp(-t * x) * Phi(x - m), -oo, a),
        (Phi(m * x + a), -1, t),
        (x * exp(-(x**2) / 2) * Phi(m * x), t, oo),
        (x ** (-t - 1) * Phi(log(x) - m), 0, oo),
    ],
    "a smoothed step": [
        (exp(-((x - m) ** 2) / t) * Phi(a - b * x), -oo, oo),
        (x**2 * exp(-(x**2)) * erf(m + a * x), -oo, oo),
    ],
    "a pole at the fixed point": [
        (exp(-a * (x + 1 / x)) / (1 + x), 0, oo),
        (exp(-a * (x / t + t / x)) / (sqrt(x) * (t + x)), 0, oo),
        (x ** R(3, 2) * exp(-4 * a * x - a / x) / (1 + 2 * x) ** 3, 0, oo),
        (x ** R(-5, 2) * exp(-a * (x + 1 / x)) / (1 + x) ** 2, 0, oo),
    ],
    "a pole beside a gamma density": [
        (sqrt(x) * exp(-a * x) / (t + 2 * x) ** 3, 0, oo),
        (x ** (b + 1) * exp(-a * x) / (t + x) ** 2, 0, oo),
    ],
    "Bessel functions, with exponents a whole number apart": [
        (x ** (b + 1) * (t + x) ** b * exp(-a * x), 0, oo),
        (x**b * (t + 2 * x) ** (b + 2) * exp(-a * x), 0, oo),
        (x ** (b + 2) * (1 - x) ** b * exp(-a * x), 0, 1),
    ],
    "Kummer": [(x**a * (1 - x) ** b * exp(m * x), 0, 1)],
    "logarithms from zero": [
        (x * log(x) ** 2 * exp(m * x), 0, 1),
        (sqrt(x) * log(x) ** 2 * exp(-x), 0, t),
        (log(x) ** 3 * exp(b * x), 0, 2),
    ],
    "a power of x + √(1 + x²)": [(x * exp(p * sp.asinh(x)) * (1 + x**2) ** (-a - 2), -oo, oo)],
}
SUMS = {
    "Abel": [
        (x**2 * (t + p * x) ** (x - 1) * exp(-p * x) / factorial(x), 0, oo),
        ((t + p * x) ** (x - 3) * exp(-p * x) / factorial(x), 2, oo),
        ((t + p * x) ** (x + 1) * exp(-p * x) / factorial(x), 0, oo),
        (x * (p * x) ** (x - 1) * exp(-p * x) / factorial(x), 1, oo),
        ((p * x) ** (x - n) * exp(-p * x) / (x * factorial(x - n)), n, oo),
        ((1 + a * x) ** (x - 1) * (p * exp(-p) / a) ** x / factorial(x), 0, oo),
        ((x + t) ** x * (p / 2) ** x / factorial(x), 0, oo),
    ],
}


def listed(table):
    return [
        pytest.param(*case, table is SUMS, id=f"{kind} {k}")
        for kind, cases in table.items()
        for k, case in enumerate(cases)
    ]


@pytest.mark.parametrize(("e", "lo", "hi", "discrete"), listed(INTEGRALS) + listed(SUMS))
def test_a_rule_agrees_with_mpmath(e, lo, hi, discrete):
    found = closed_integral(e, x, lo, hi, DOMAIN, discrete)
    assert found is not None
    assert_right(found, e, lo, hi, discrete)


def test_duplication_leaves_two_trigammas():
    density = (1 - x**2) ** (a - 1) / beta(R(1, 2), a)
    found = hs.fisher(hs.Model(density, x, (-1, 1), params={a: POSITIVE}))[0, 0]
    assert found == sp.polygamma(1, a) - sp.polygamma(1, a + R(1, 2))


def test_the_mean_of_a_negative_binomial_is_orthogonal_to_its_size():
    density = gamma(x + a) / (gamma(a) * factorial(x)) * a**a * t**x / (a + t) ** (a + x)
    model = hs.Model(density, x, POSITIVE, params={t: POSITIVE, a: POSITIVE}, discrete=True)
    assert hs.fisher(model)[0, 1] == 0


def test_generalised_poisson_information():
    """By hand, I = (1/t − p/(t + 2p), t/(t + 2p), t(t + 2)/((t + 2p)(1 − p)))."""
    density = t * (t + p * x) ** (x - 1) * exp(-t - p * x) / factorial(x)
    model = hs.Model(density, x, POSITIVE, params={t: POSITIVE, p: (0, 1)}, discrete=True)
    found = hs.fisher(model).subs({t: R(3, 2), p: R(3, 10)})
    assert list(found) == [R(11, 21), R(5, 7), R(5, 7), R(25, 7)]


BIRNBAUM_SAUNDERS = (
    (sqrt(x / t) + sqrt(t / x)) * exp(-(x / t + t / x - 2) / (2 * a**2)) / (a * x * sqrt(8 * pi))
)
EXPONENTIAL_POISSON = a * t * exp(-a - t * x + a * exp(-t * x)) / (1 - exp(-a))


@pytest.mark.parametrize("density", [BIRNBAUM_SAUNDERS, EXPONENTIAL_POISSON])
def test_the_information_of_a_scale_is_in_closed_form(density):
    found = hs.fisher(hs.Model(density, x, POSITIVE, params={t: POSITIVE, a: POSITIVE}))[0, 0]
    assert not found.has(sp.Integral)
    assert_right(found, density * sp.expand_log(log(density), force=True).diff(t) ** 2, 0, oo)


@pytest.mark.parametrize("last", [12, 100, n])
def test_a_finite_sum_with_no_shorter_form_stays_a_sum(last):
    found = integral(x**-t, x, 1, last, DOMAIN, discrete=True)
    assert isinstance(found, sp.Sum)
    assert_right(found, x**-t, 1, last, discrete=True)


def test_zipf_information_is_short():
    model = hs.Model(x**-t, x, (1, 100), params={t: POSITIVE}, discrete=True, normalize=True)
    j = hs.hellinger(model).j
    assert sp.count_ops(j) < 40
    curvature = mpmath.diff(lambda s: mpmath.log(sum(k**-s for k in range(1, 101))), 1.5, 2)
    assert float(j.subs(t, 1.5).evalf()) == pytest.approx(curvature / 4, rel=1e-9)


def test_a_beta_binomial_information_is_one_sum():
    density = binomial(10, x) * beta(x + a, 10 - x + b) / beta(a, b)
    score = sp.expand_log(log(density.rewrite(gamma)), force=True).diff(a)
    (found,) = expectations(density, [score**2], x, 0, 10, DOMAIN, discrete=True, mass=1)
    assert len(found.atoms(sp.Sum)) == 1
    assert_right(found, density * score**2, 0, 10, discrete=True)


def test_a_short_sum_is_written_out():
    assert integral(1 / (x + t), x, 0, 1, DOMAIN, discrete=True) == (2 * t + 1) / (t * (t + 1))


def test_a_hurried_call_does_not_spoil_a_later_one():
    density = gamma((b + 1) / 2) * (1 + x**2 / b) ** (-(b + 1) / 2) / (sqrt(pi * b) * gamma(b / 2))
    model, limit = hs.Model(density, x, params={b: (R(1, 7), oo)}), 0.001
    while True:
        try:
            hurried = hs.hellinger(model, timeout=limit).j
            break
        except hs.BudgetExceeded:
            limit *= 1.5
    assert not hurried.has(sp.Integral)
    assert hurried == hs.hellinger(model, timeout=None).j


def test_a_closed_form_that_cancels_far_out_is_kept():
    normal = hs.Model(exp(-((x - m) ** 2) / 2) / sqrt(2 * pi), x, params=m)
    assert not hs.hellinger(normal.truncate(lower=0)).j.has(sp.Integral)


def test_a_linear_predictor_is_one_symbol():
    z, c = sp.symbols("z c")
    domain = DOMAIN.extended(z, -oo, oo).extended(c, -oo, oo)
    rate = exp(m + c * z)
    poisson = exp(x * (m + c * z) - rate) / factorial(x)
    scores = [x - rate, z * x - z * rate]
    products = [u * v for u in scores for v in scores]
    found = expectations(poisson, products, x, 0, oo, domain, discrete=True, mass=1)
    assert found == [rate, z * rate, z * rate, z**2 * rate]


def test_a_binomial_sum_whose_count_is_a_number_less_a_symbol():
    domain = Domain({p: (0, 1), n: (-1, 6)}, [n])
    term = p**x / (factorial(x) * factorial(5 - n - x))
    found = closed_integral(term, x, 0, 5 - n, domain, discrete=True)
    for k in range(6):
        assert found.subs({n: k, p: R(1, 2)}) == R(3, 2) ** (5 - k) / factorial(5 - k)


def test_a_censored_weibull_has_no_series_in_a_power_of_its_scale():
    weibull = hs.family("weibull_min").given({"loc": 0})
    assert not hs.fisher(weibull.censor(right=30)).has(sp.hyper)


def test_a_location_that_only_seems_to_occur_leaves_an_integral():
    square = (x + m) ** 2 - 2 * m * (x + m) + m**2
    found = integral(Phi(x / t) ** a / (t**2 + square), x, -oo, oo, DOMAIN)
    assert [part.free_symbols for part in found.atoms(sp.Integral)] == [{a}]


def test_long_decimals_beside_a_logarithm_give_no_huge_power():
    values = {"u": 2.913, "s": 1.19, "a": 1.463, "b": 1.992, "loc": -0.316, "scale": 9.692}
    law = hs.family("dpareto_lognorm").given(values)
    # At z = 1 the density is ab/(a + b)·φ(y)·(R(as − y) + R(bs + y)), with Mills's ratio R.
    y = -2.913 / 1.19
    ratios = (mpmath.ncdf(-w) / mpmath.npdf(w) for w in (1.463 * 1.19 - y, 1.992 * 1.19 + y))
    expected = 1.463 * 1.992 / 3.455 * mpmath.npdf(y) * sum(ratios) / 9.692
    assert hs.evaluate(law.density, {"x": 9.376}) == pytest.approx(float(expected))


@pytest.mark.parametrize(("lo", "hi"), [(-oo, 0), (0, oo)], ids=["m < 0", "m > 0"])
def test_a_shape_of_either_sign_is_taken_out(lo, hi):
    # Under an extreme-value law, v = (1 − mx)^(1/m) has the unit exponential law.
    v, ends = (1 - m * x) ** (1 / m), (1 / m, oo) if hi == 0 else (-oo, 1 / m)
    density = (1 - m * x) ** (1 / m - 1) * exp(-v)
    found = expectations(density, [v**2, log(1 - m * x)], x, *ends, Domain({m: (lo, hi)}))
    assert found == [2, -sp.EulerGamma * m]


def test_a_gaussian_cut_off_at_a_logarithm_gives_no_huge_power():
    centre, end = R(429162767841519, 10**14), R(317209600658145, 10**14) * log(2)
    e = x * exp(-((x - centre) ** 2) / 2)
    found = hs.evaluate(closed_integral(e, x, end, oo, Domain({})), {})
    assert found == pytest.approx(float(by_mpmath(e, end, oo, {}, False)))


def test_a_high_power_from_an_end_of_logarithms_stays_short():
    end = R(1, 4) + 135 * log(R(10, 9))
    value = closed_integral(x**9 * exp(-x), x, end, oo, Domain({}))
    assert float(value) == pytest.approx(float(mpmath.gammainc(10, float(end))))
    assert sp.count_ops(value) < 300
