"""Closed forms against textbook values, and unevaluated integrals against known numbers."""

import pickle

import mpmath
import pytest
import sympy as sp
from sympy import (
    EulerGamma,
    besseli,
    besselk,
    beta,
    binomial,
    cos,
    erfc,
    exp,
    factorial,
    gamma,
    log,
    oo,
    pi,
    polygamma,
    sin,
    sqrt,
)
from sympy import Rational as R

from hellsym.symbolic.integrals import Integral, Sum, closed_integral, expectations, integral
from hellsym.symbolic.integrals.checks import Limits
from hellsym.symbolic.signs.domain import Domain

x, y, a, b, m, n, p, t = sp.symbols("x y a b m n p t")
POSITIVE, LINE, UNIT = (0, oo), (-oo, oo), (0, 1)
DOMAIN = Domain({a: POSITIVE, b: POSITIVE, m: LINE, n: POSITIVE, p: UNIT, t: POSITIVE}, [n])
POINTS = [
    {a: R(7, 5), b: R(13, 4), m: R(-2, 3), n: 5, p: R(3, 10), t: R(4, 7)},
    {a: R(3, 11), b: R(5, 6), m: R(9, 4), n: 2, p: R(8, 9), t: R(17, 5)},
]
HALF = R(1, 2)
WEIBULL = (1 - EulerGamma) ** 2 + pi**2 / 6


def assert_closed_and_equal(found, expected):
    assert found is not None
    assert not found.has(sp.Integral, sp.Sum)
    for point in POINTS:
        u, v = (sp.S(e).subs(point).evalf(20) for e in (found, expected))
        assert abs(u - v) < 1e-14 * (abs(v) + 1e-3)


def normal(z):
    return exp(-(z**2) / 2) / sqrt(2 * pi)


# The density, its support, the parameter, and the Fisher information from the literature.
FISHER = {
    "normal": (normal((x - m) / t) / t, LINE, t, 2 / t**2),
    "cauchy": (t / (pi * (t**2 + (x - m) ** 2)), LINE, m, 1 / (2 * t**2)),
    "logistic": (exp(-x / t) / (t * (1 + exp(-x / t)) ** 2), LINE, t, (3 + pi**2) / (9 * t**2)),
    "weibull": (t * (x / a) ** (t - 1) * exp(-((x / a) ** t)) / a, POSITIVE, t, WEIBULL / t**2),
    "frechet": (t * x ** (-t - 1) * exp(-(x**-t)), POSITIVE, t, WEIBULL / t**2),
    "gumbel": (exp(-(x - m) / t - exp(-(x - m) / t)) / t, LINE, t, WEIBULL / t**2),
    "beta": (
        x ** (t - 1) * (1 - x) ** (a - 1) / beta(t, a),
        UNIT,
        t,
        polygamma(1, t) - polygamma(1, t + a),
    ),
    "student": (
        gamma((t + 1) / 2) * (1 + x**2 / t) ** (-(t + 1) / 2) / (sqrt(pi * t) * gamma(t / 2)),
        LINE,
        t,
        (polygamma(1, t / 2) - polygamma(1, (t + 1) / 2)) / 4
        - (t + 5) / (2 * t * (t + 1) * (t + 3)),
    ),
    "generalised pareto": ((1 + t * x) ** (-1 / t - 1), POSITIVE, t, 2 / ((1 + t) * (1 + 2 * t))),
    "log-logistic": (t * x ** (t - 1) / (1 + x**t) ** 2, POSITIVE, t, (3 + pi**2) / (9 * t**2)),
    "lognormal threshold": (
        normal(log(x - m) / t) / (t * (x - m)),
        (m, oo),
        m,
        (1 + t**-2) * exp(2 * t**2),
    ),
    "logit-normal": (normal((log(x / (1 - x)) - m) / t) / (t * x * (1 - x)), UNIT, m, t**-2),
    "johnson": (normal(m + sp.asinh(x)) / sqrt(1 + x**2), LINE, m, 1),
    "inverse gaussian": (sqrt(a / x**3) * normal(sqrt(a / x) * (x - t) / t), POSITIVE, t, a / t**3),
    "von mises": (
        exp(t * cos(x - m)) / (2 * pi * besseli(0, t)),
        (-pi, pi),
        m,
        t * besseli(1, t) / besseli(0, t),
    ),
    "wrapped cauchy": (
        (1 - p**2) / (2 * pi * (1 + p**2 - 2 * p * cos(x))),
        (0, 2 * pi),
        p,
        2 / (1 - p**2) ** 2,
    ),
    "raised cosine": ((1 + cos(pi * (x - m) / t)) / (2 * t), (m - t, m + t), m, pi**2 / t**2),
    "power normal": (t * normal(x) * (erfc(-x / sqrt(2)) / 2) ** (t - 1), LINE, t, t**-2),
    "any hazard": (t * (1 + 3 * x**2) * exp(-t * (x + x**3)), POSITIVE, t, t**-2),
    # Its terms diverge one by one, and its generic formula is 0/0 at this second shape.
    "kumaraswamy": (2 * t * x ** (t - 1) * (1 - x**t), UNIT, t, (4 * sp.zeta(3) - 3) / t**2),
}
DISCRETE_FISHER = {
    "bernoulli": (p**x * (1 - p) ** (1 - x), (0, 1), p, 1 / (p * (1 - p))),
    "binomial": (binomial(n, x) * p**x * (1 - p) ** (n - x), (0, n), p, n / (p * (1 - p))),
    "poisson": (t**x * exp(-t) / factorial(x), POSITIVE, t, 1 / t),
    "negative binomial": (
        gamma(x + a) * p**a * (1 - p) ** x / (gamma(a) * factorial(x)),
        POSITIVE,
        p,
        a / (p**2 * (1 - p)),
    ),
    "zero-truncated poisson": (
        t**x / (factorial(x) * (exp(t) - 1)),
        (1, oo),
        t,
        (1 - t / (exp(t) - 1)) / (t * (1 - exp(-t))),
    ),
    "logarithmic": (
        -(p**x) / (x * log(1 - p)),
        (1, oo),
        p,
        -(p + log(1 - p)) / (p * (1 - p) ** 2 * log(1 - p) ** 2),
    ),
}


def information(density, support, theta, discrete=False, mass=None):
    score = sp.expand_log(log(density), force=True).diff(theta)
    return expectations(density, [score**2], x, *support, DOMAIN, discrete, mass)[0]


@pytest.mark.parametrize("name", FISHER)
def test_fisher_information(name):
    *model, expected = FISHER[name]
    assert_closed_and_equal(information(*model, mass=1), expected)


@pytest.mark.parametrize("mass", [1, None])
@pytest.mark.parametrize("name", DISCRETE_FISHER)
def test_discrete_information_by_the_mass_and_by_the_term_ratio(name, mass):
    *model, expected = DISCRETE_FISHER[name]
    assert_closed_and_equal(information(*model, discrete=True, mass=mass), expected)


POISSON = sqrt(pi) * gamma(a + HALF) * (2 / t) ** a
INTEGRALS = [
    ((exp(-a * x) - exp(-b * x)) / x, 0, oo, log(b / a)),
    (x**3 / (exp(x / t) - 1), 0, oo, (pi * t) ** 4 / 15),
    (log(x) * log(1 - x), 0, 1, 2 - pi**2 / 6),
    (log(x) / (1 - x), 0, 1, -(pi**2) / 6),
    (x ** (t + 1) * exp(x) / (exp(x) - 1) ** 2, 0, oo, gamma(t + 2) * sp.zeta(t + 1)),
    (x**t / (exp(x) + 1), 0, oo, gamma(t + 1) * (1 - 2**-t) * sp.zeta(t + 1)),
    (exp(x) * (exp(x) - 1) ** 2 / (exp(x) + 1) ** 4, -oo, oo, R(1, 3)),
    ((2 * log(exp(x) + 1) - x) * exp(x) / (exp(x) + 1) ** 2, -oo, oo, 2),
    (exp(x) / (exp(x) + 1) ** 4, 0, oo, R(1, 24)),
    (1 / (1 + x**4), -oo, oo, pi / sqrt(2)),
    (exp(m * x - t * x**2), -oo, oo, sqrt(pi / t) * exp(m**2 / (4 * t))),
    (x * normal(x), m, oo, normal(m)),
    (normal((x - m) / t) / t, -oo, a, erfc((m - a) / (t * sqrt(2))) / 2),
    (x ** (a - 1) * exp(-t * x), b, oo, sp.uppergamma(a, t * b) / t**a),
    (exp(-t * x) / (1 + x), 0, oo, exp(t) * sp.expint(1, t)),
    (exp(-t * x**2) / (1 + x**2), 0, oo, pi * exp(t) * erfc(sqrt(t)) / 2),
    (exp(-a * x - b / x) / sqrt(x), 0, oo, sqrt(pi / a) * exp(-2 * sqrt(a * b))),
    (x ** (m - 1) * exp(-x - t / x), 0, oo, 2 * t ** (m / 2) * besselk(m, 2 * sqrt(t))),
    (
        (x * (x + t)) ** (a - HALF) * exp(-x),
        0,
        oo,
        gamma(a + HALF) * t**a * exp(t / 2) * besselk(a, t / 2) / sqrt(pi),
    ),
    (1 / (1 + (x - m) ** 2), t, oo, pi / 2 - sp.atan(t - m)),
    (1 / ((1 + x**2) * (1 + (x - t) ** 2)), -oo, oo, 2 * pi / (4 + t**2)),
    (log(1 + (x - m) ** 2) / (1 + x**2), -oo, oo, pi * log(4 + m**2)),
    (1 / ((x + 1) * (x + 1 + t)), 0, oo, log(1 + t) / t),
    (1 / sqrt(t + x**2), 0, a, sp.asinh(a / sqrt(t))),
    (sqrt(1 - x**2), 0, p, (p * sqrt(1 - p**2) + sp.asin(p)) / 2),
    (x * exp(-t * x) * sin(x), 0, oo, 2 * t / (1 + t**2) ** 2),
    ((1 + 3 * x**2) * (1 + x + x**3) ** (-a - 1), 0, oo, 1 / a),
    (x ** (a - 1) * (1 - x) ** (b - 1) / (1 + x) ** (a + b), 0, 1, beta(a, b) / 2**a),
    (x * (t * x ** (t - 1) * exp(-(x**t)) + exp(-x)), 0, oo, gamma(1 + 1 / t) + 1),
    (sin(x) ** 2 / (1 + p * sin(x)), -pi, pi, 2 * pi * (1 / sqrt(1 - p**2) - 1) / p**2),
    (sin(x) / (5 + 3 * cos(x) - 2 * sin(x)), 0, 2 * pi, 4 * pi * (5 / sqrt(12) - 1) / 13),
    (
        sin(2 * x) * exp(a * cos(x) + m * sin(x)),
        0,
        2 * pi,
        4 * pi * a * m * besseli(2, sqrt(a**2 + m**2)) / (a**2 + m**2),
    ),
    ((1 - x**2) ** (a - HALF) * exp(t * x), -1, 1, POISSON * besseli(a, t)),
    (x * (1 - x**2) ** (a - HALF) * exp(-t * x), -1, 1, -POISSON * besseli(a + 1, t)),
    (
        x * (1 - x) ** a * (1 + x) ** a * exp(t * (x**2 - 1)),
        0,
        1,
        sp.lowergamma(a + 1, t) / (2 * t ** (a + 1)),
    ),
]
SUMS = [
    (x**2 * t**x / factorial(x), 1, oo, t * (t + 1) * exp(t)),
    (t**x / factorial(x), 0, n, sp.uppergamma(n + 1, t) * exp(t) / factorial(n)),
    (x * p**x, 0, n, p * (1 - (n + 1) * p**n + n * p ** (n + 1)) / (1 - p) ** 2),
    (x**2, 1, n, n * (n + 1) * (2 * n + 1) / 6),
    (x ** (-t - 1), 1, oo, sp.zeta(t + 1)),
    (t * beta(x, t + 1), 1, oo, 1),
    (x * binomial(n, x) * beta(x + a, n - x + b) / beta(a, b), 0, n, n * a / (a + b)),
    (t**x / factorial(x) ** 2, 0, oo, besseli(0, 2 * sqrt(t))),
    (exp(t * x), -oo, -1, 1 / (exp(t) - 1)),
    (1 / ((x + a) * (x + b)), 0, oo, (polygamma(0, a) - polygamma(0, b)) / (a - b)),
    (x / (x + t) ** 3, 1, oo, polygamma(1, t) + t * polygamma(2, t) / 2),
    (1 / (x * (x + 1) * (x + 2)), 1, n, R(1, 4) - 1 / (2 * (n + 1) * (n + 2))),
]


@pytest.mark.parametrize("case", INTEGRALS + SUMS, ids=lambda case: str(case[0]))
def test_tabulated_integrals_and_sums(case):
    e, lo, hi, expected = case
    assert_closed_and_equal(closed_integral(e, x, lo, hi, DOMAIN, case in SUMS), expected)


def test_half_integer_bessel_functions_come_out_elementary():
    assert not closed_integral(x ** R(5, 2) * exp(-x - t / x), x, 0, oo, DOMAIN).has(besselk)


def test_reflection_and_pythagoras_shorten_a_result():
    """The tilted hyperbolic secant has variance (−log cos t)″."""
    density = cos(t) * exp(t * x) / (2 * sp.cosh(pi * x / 2))
    domain = Domain({t: (-pi / 2, pi / 2)})
    assert expectations(density, [(x - sp.tan(t)) ** 2], x, -oo, oo, domain) == [cos(t) ** -2]


def test_a_result_does_not_mix_exponentials_with_hyperbolic_functions():
    found = information(t * exp(t * x) / (2 * sp.sinh(t)), (-1, 1), t)
    assert_closed_and_equal(found, t**-2 - sp.sinh(t) ** -2)
    assert not found.has(exp) or not found.has(sp.sinh, sp.cosh)


def test_a_divergent_sum_has_no_closed_form():
    assert closed_integral(x / ((x + t) * (x + 1)), x, 1, oo, DOMAIN, discrete=True) is None


@pytest.mark.parametrize(
    ("e", "lo", "hi"),
    [(exp(-x) / x, 0, oo), (x ** R(-3, 2), 0, 1), (x ** (-1 - t) * exp(-x), 0, oo), (x, -oo, oo)],
)
def test_a_divergent_integral_has_no_closed_form(e, lo, hi):
    assert closed_integral(e, x, lo, hi, DOMAIN) is None


def test_quadrature_rejects_a_wrong_closed_form():
    where = Limits(x, sp.S.Zero, oo, DOMAIN, False)
    assert where.confirms(1 / t, exp(-t * x))
    assert not where.confirms(R(10001, 10000) / t, exp(-t * x))


@pytest.mark.parametrize("cap", [sp.Min(t, 10), sp.Max(t, R(1, 10))])
def test_quadrature_rejects_a_closed_form_that_is_right_only_near_1(cap):
    assert not Limits(x, sp.S.Zero, oo, DOMAIN, False).confirms(1 / cap, exp(-t * x))


def test_what_has_no_closed_form_is_an_integral_that_evaluates():
    found = integral(x ** (t * x), x, 0, 1, DOMAIN)
    assert found.has(sp.Integral)
    dream = sum(R(-1) ** (k + 1) / k**k for k in range(1, 30))
    assert abs(found.subs(t, 1).evalf(25) - dream) < 1e-23


SKEW = normal((x - m) / t) * erfc(-a * (x - m) / (t * sqrt(2))) / t
MIXTURE = (p * normal(x / t) + (1 - p) * normal(x / (2 * t)) / 2) / t
GOMPERTZ = a * t * exp(t * x - a * (exp(t * x) - 1))


@pytest.mark.parametrize(
    ("density", "support", "theta"),
    [(SKEW, LINE, m), (SKEW, LINE, t), (MIXTURE, LINE, t), (GOMPERTZ, POSITIVE, t)],
)
def test_location_and_scale_come_out_of_an_unevaluated_integral(density, support, theta):
    found = information(density, support, theta)
    (inside,) = found.atoms(sp.Integral)
    assert not inside.free_symbols & {m, t}
    direct = Integral(density.diff(theta) ** 2 / density, (x, *support))
    assert abs((found / direct).subs(POINTS[0]).evalf(6) - 1) < 1e-5


def test_derivatives_of_zeta_evaluate():
    found = information(x ** (-t - 1) / sp.zeta(t + 1), (1, oo), t, discrete=True, mass=1)
    expected = mpmath.diff(lambda s: mpmath.log(mpmath.zeta(s)), 3, 2)
    assert float(found.subs(t, 2)) == pytest.approx(expected, rel=1e-10)


POLE = Integral((x - t) ** R(-9, 10), (x, t, t + 1))  # 10


def test_every_way_of_evaluating():
    e = sqrt(POLE) * t
    for value in (e.subs(t, 2).evalf(), e.evalf(subs={t: 2}), float(e.xreplace({t: sp.S(2)}))):
        assert abs(value - 2 * sqrt(10)) < 1e-13
    assert abs(sp.N(e.subs(t, 2), 30) - 2 * sqrt(10)) < 1e-28
    assert abs(Sum(x**-t, (x, 1, oo)).subs(t, R(21, 20)).evalf(20) - sp.zeta(R(21, 20))) < 1e-17


def test_floats_keep_a_root_at_the_end_of_the_range():
    arcsine = Integral(1 / sqrt(t**2 - x**2), (x, -t, t))
    for value in (arcsine.subs(t, 1.4), arcsine.xreplace({t: sp.Float(1.4)})):
        assert abs(value.evalf() - pi) < 1e-13
    assert abs(arcsine.evalf(subs={t: R(1, 3)}) - pi) < 1e-13


def test_nested_integrals():
    inner = Integral(exp(-x * y), (y, 0, oo))
    assert abs(Integral(sqrt(inner), (x, 1, t)).subs(t, 4).evalf(8) - 2) < 1e-7


def test_a_divergent_integral_evaluates_to_no_number():
    assert Integral(1 / x, (x, 0, t)).subs(t, 1).evalf() is sp.nan


def test_they_print_and_pickle_like_sympys():
    theirs = sp.Integral(*POLE.args)
    assert (str(POLE), sp.latex(POLE)) == (str(theirs), sp.latex(theirs))
    copy = pickle.loads(pickle.dumps(POLE))
    assert copy == POLE
    assert abs(copy.subs(t, 0).evalf() - 10) < 1e-13


@pytest.mark.parametrize("modules", [None, "math", "mpmath"])
def test_lambdify_uses_the_same_quadrature(modules):
    pole = Integral((x - t) ** R(-9, 10), (x, t, t + 1)) + Sum(x**-t, (x, 1, oo))
    assert sp.lambdify(t, pole, modules)(2.0) == pytest.approx(10 + sp.pi.evalf() ** 2 / 6)


def test_square_roots_at_both_ends_beside_a_pole_outside():
    # With x = sin²φ, ∫ dx/(√(x(1 − x))·(1 + tx)) is π/√(1 + t).
    formula = sqrt(x) / (sqrt(1 - x) * (1 + t * x))
    found = closed_integral(formula, x, 0, 1, Domain({t: (0, oo)}))
    assert float(found.subs(t, 3)) == pytest.approx(float(pi / 6))
