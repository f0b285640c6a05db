"""Numerical values, integrals and sums against values known exactly."""

import math
import random

import mpmath
import pytest
import sympy as sp
from sympy import Abs, Max, Piecewise, binomial, cos, exp, factorial, gamma, log, oo, pi, sqrt
from sympy import Rational as R

from hellsym.functions import Phi
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.quadrature import estimate, quadrature

x, y, t = sp.symbols("x y t")
AT = {t: R(7, 5)}


def normal(mean, sd):
    return exp(-((x - mean) ** 2) / (2 * sd**2)) / (sd * sqrt(2 * pi))


INTEGRALS = {
    "uniform": (1 / t, 0, t, 1),
    "normal": (normal(t, t), -oo, oo, 1),
    "narrow and far": (normal(1000, R(1, 1000)), -oo, oo, 1),
    "narrower and farther": (normal(10**6, R(1, 10**4)), 0, oo, 1),
    "wide": (normal(t, sp.S(10) ** 9), -oo, oo, 1),
    "two far peaks": (normal(0, 1) + normal(1000, R(1, 1000)), -oo, oo, 2),
    "spike on a plateau": (1 + normal(R(1, 3), R(1, 10**5)), 0, 1, 2),
    "cauchy": (1 / (1 + (x - t) ** 2), -oo, oo, pi),
    "narrow cauchy": (1 / (R(1, 10**8) + (x - 50) ** 2), -oo, oo, pi * 10**4),
    "pole at a moving end": ((x - t) ** R(-19, 20) * exp(t - x), t, oo, gamma(R(1, 20))),
    "poles of a quadratic": (1 / sqrt(t**2 - x**2), -t, t, pi),
    "pole of a power": (x ** (t - 1) * (1 - x**t) ** R(-19, 20), 0, 1, 20 / t),
    "semicircle": (sqrt(t**2 - x**2), -t, t, pi * t**2 / 2),
    "log": (log(x - t) ** 2, t, t + 1, 2),
    "barely integrable": (x ** (t - 1) * (1 - x**t) ** R(-999, 1000), 0, 1, 1000 / t),
    "heavy tail": (x ** R(-21, 20), 1, oo, 20),
    "heavier tail": (x ** R(-1001, 1000), 1, oo, 1000),
    "log-cauchy": (1 / (x * (1 + log(x) ** 2)), 0, oo, pi),
    "planck": (x**3 / (exp(x) - 1), 0, oo, pi**4 / 15),
    "exponentiated": (exp(-x) * (1 - exp(-x)) ** R(-19, 20), 0, oo, 20),
    "steep, with a dead segment": (
        55 * x**54 * exp(-(x**55)) * (1 - exp(-(x**55))) ** 4,
        0,
        oo,
        R(1, 5),
    ),
    "gumbel": (exp(-x - exp(-x)), -oo, oo, 1),
    "logistic": (exp(t - x) / (1 + exp(t - x)) ** 2, -oo, oo, 1),
    "lognormal": (exp(-((log(x) - 30) ** 2) * 50) / x, 0, oo, sqrt(pi / 50)),
    "large shape": (x ** (10**5 * t - 1) * exp(-x) / gamma(10**5 * t), 0, oo, 1),
    "huge value": (x**500 * exp(-x), 0, oo, factorial(500)),
    "left half-line": (exp(x), -oo, t, exp(t)),
    "reversed": (x, t, 0, -(t**2) / 2),
    "kink": (exp(-Abs(x - t)), -oo, oo, 2),
    "curved kink": (Abs(x**2 - 2), 0, 2, (8 * sqrt(2) - 4) / 3),
    "jump": (Piecewise((1, x < t), (Max(x, 2), True)), 0, 3, t + 2 * (2 - t) + R(5, 2)),
    "von mises": (exp(t * cos(x)), -pi, pi, 2 * pi * sp.besseli(0, t)),
    "bessel": (sp.besselk(R(1, 2), x), 0, oo, pi / sqrt(2)),
    "skew normal": (normal(0, 1) * sp.erfc(-t * x), -oo, oo, 1),
    "deep in a tail": (
        normal(0, 1) / (1 + sp.erf(x / sqrt(2))),
        -200,
        0,
        -log(sp.erfc(100 * sqrt(2))) / 2,
    ),
    "odd": (x * normal(0, t), -oo, oo, 0),
    "nearly odd": (x * normal(R(1, 10**8), t), -oo, oo, R(1, 10**8)),
}
SUMS = {
    "poisson": (t**x / factorial(x), 0, oo, exp(t)),
    "poisson far out": ((10**6 * t) ** x * exp(-(10**6) * t) / factorial(x), 0, oo, 1),
    "slow geometric": ((1 - t / 10**4) ** x, 0, oo, 10**4 / t),
    "zeta": (x ** R(-21, 20), 1, oo, sp.zeta(R(21, 20))),
    "yule-simon": (t * sp.beta(x, t + 1), 1, oo, 1),
    "barely summable": (gamma(x) / gamma(x + R(1001, 1000)), 1, oo, 1000 / gamma(R(1001, 1000))),
    "short": (binomial(7, x) * t**x, 0, 7, (1 + t) ** 7),
    "long": (
        binomial(10**6 * t, x) * (t / 2) ** x * (1 - t / 2) ** (10**6 * t - x),
        0,
        10**6 * t,
        1,
    ),
    "harmonic": (1 / x, 1, 10**9, log(10**9) + sp.EulerGamma + R(1, 2 * 10**9) - R(1, 12 * 10**18)),
    "both ways": (1 / (1 + x**2), -oo, oo, pi * sp.coth(pi)),
    "lone term": (exp(-100 * (x - 5000) ** 2), -oo, oo, 1),
    "alternating": ((-t) ** x / factorial(x), 0, oo, exp(-t)),
}
DIVERGENT = [
    (1 / x, 0, 1),
    (1 / x, 1, oo),
    (1 / (x - t), t, 2),
    (1 / (x - 1), 0, 2),
    (1 / (x**2 - 2) ** 2, 0, 2),
    (1 / (x * log(x)), 2, oo),
    (exp(-x) + 1 / (10**30 * (1 + x)), 0, oo),
    (exp(-x + x**2 / 10**6), 0, oo),
    (x / (1 + x**2), -oo, oo),
    (sp.sin(x), 0, oo),
    (sqrt(x), -1, 1),
]


def close(value, expected, digits):
    expected = sp.S(expected).xreplace({t: sp.Float(AT[t], 200)}).evalf(40)
    return abs(sp.Float(value, 40) - expected) <= abs(expected) / 10**digits


@pytest.mark.parametrize("digits", [9, 20])
@pytest.mark.parametrize("name", [*INTEGRALS, *SUMS])
def test_known_values(name, digits):
    e, lo, hi, expected = (INTEGRALS | SUMS)[name]
    (value,) = quadrature(e, x, lo, hi, [AT], digits, discrete=name in SUMS)
    assert close(value, expected, digits)


@pytest.mark.parametrize(("e", "lo", "hi"), DIVERGENT)
def test_no_number_for_an_integral_that_does_not_exist(e, lo, hi):
    assert math.isnan(quadrature(e, x, lo, hi, [AT])[0])


@pytest.mark.parametrize("e", [1 / x, 1 / (x * log(x + 1)), (-1) ** x, t**x])
def test_no_number_for_a_divergent_sum(e):
    assert math.isnan(quadrature(e, x, 1, oo, [AT], discrete=True)[0])


@pytest.mark.parametrize(
    "e",
    [
        sp.polygamma(1, t) + sp.loggamma(t) + sp.lowergamma(t, 2) + sp.uppergamma(t, 2),
        sp.erfi(t) + sp.erfinv(t / 2) + sp.erfcinv(t / 2) + sp.Ei(-t) + sp.expint(2, t),
        sp.polygamma(0, t / 9) + sp.polygamma(1, 100 * t) + sp.polygamma(4, t),
        sp.polygamma(0, t + R(6163, 10**5)),
        sp.besseli(0, 100 * t) / sp.besseli(t, 100 * t),
        sp.besseli(1, t) + sp.besselj(0, t) + sp.beta(t, 2) + binomial(t, R(1, 3)),
        sp.zeta(t) + sp.zeta(2, t) + sp.polylog(2, t / 2) + sp.harmonic(t) + sp.LambertW(t),
        sp.hyper([1, t], [3], -t) + sp.hyper([], [t], 1) + sp.rf(t, t) + sp.floor(t),
        sp.EulerGamma + sp.Catalan * sp.sign(t) + sp.Heaviside(t) + sp.Min(t, 1),
        exp(-1000 * t) * exp(t) ** 999,
        (1 + t / 10**20) ** (10**20 * t),
        exp(t / 10**40) - 1,
        gamma(500 * t) / gamma(500 * t - R(1, 2)),
    ],
    ids=str,
)
@pytest.mark.parametrize("digits", [15, 30])
def test_evaluate_agrees_with_sympy(e, digits):
    reference = e.replace(sp.erfcinv, lambda z: sp.erfinv(1 - z))
    assert close(evaluate(e, AT, digits), reference, digits - 3)


def test_evaluate_nested_integrals_and_sums():
    inner = sp.Integral(exp(-x * y), (y, 0, oo))
    assert close(evaluate(sp.Integral(inner, (x, 1, t)), AT), log(t), 11)
    assert close(evaluate(sqrt(sp.Sum(t**-x, (x, 0, oo))), AT), sqrt(t / (t - 1)), 11)


def test_bound_variables_are_not_taken_for_the_outer_ones():
    normaliser = sp.Integral(exp(-t * x), (x, 0, oo))
    assert close(quadrature(exp(-t * x) / normaliser, x, 0, oo, [AT])[0], 1, 9)
    mixed = sp.Integral(y**x * exp(-2 * y), (y, 0, oo)) / factorial(x)
    assert close(quadrature(mixed, x, 0, 3, [{}], discrete=True)[0], R(15, 16), 9)


def test_evaluate_zero_and_not_real():
    assert evaluate(gamma(t + 1) - t * gamma(t), AT) == 0
    for e in (sqrt(-t), log(1 - t), 1 / (5 * t - 7), sp.Function("f")(t), sp.zoo, sp.nan):
        assert math.isnan(evaluate(e, AT))


def test_the_global_precision_is_neither_used_nor_changed():
    with mpmath.workdps(5):
        (value,) = quadrature(exp(-x), x, 0, t, [AT], 25)
        assert mpmath.mp.dps == 5
    assert close(value, 1 - exp(-t), 25)


def component(kind, rng):
    """A density or a probability function, far away and narrow or wide."""
    scale = R(10) ** rng.randint(-3, 2)
    z = (x - rng.choice([0, 50, -1000, 10**5]) - rng.randint(-9, 9)) / scale
    k = R(rng.choice([1, 3, 20, 400, 10**4]), 2)
    cdfs = {"Φ": Phi(z), "Λ": 1 / (1 + exp(-z)), "G": exp(-exp(-z)), "C": sp.atan(z) / pi}
    if kind in cdfs:
        return cdfs[kind].subs(x, x + 1) - cdfs[kind]
    return {
        "n": exp(-(z**2) / 2) / (scale * sqrt(2 * pi)),
        "c": 1 / (pi * scale * (1 + z**2)),
        "l": exp(-z) / (1 + exp(-z)) ** 2 / scale,
        "e": exp(-z - exp(-z)) / scale,
        "g": (x / scale) ** k * exp(-x / scale) / (x * gamma(k, evaluate=False)),
        "L": exp(-(((log(x) - rng.randint(-20, 20)) / scale) ** 2) / 2)
        / (x * scale * sqrt(2 * pi)),
        "p": (k * scale) ** x * exp(-k * scale) / factorial(x),
    }[kind]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kinds", "lo", "discrete"),
    [("ncle", -oo, False), ("gL", 0, False), ("p", 0, True), ("ΦΛGC", -oo, True)],
)
def test_no_mode_of_a_mixture_is_dropped(kinds, lo, discrete, seed):
    rng = random.Random(seed)
    weights = [R(1, rng.choice([1, 1000, 10**6])) for _ in range(3)]
    mixture = sum(weight * component(rng.choice(kinds), rng) for weight in weights)
    assert close(quadrature(mixture, x, lo, oo, [{}], discrete=discrete)[0], sum(weights), 8)


@pytest.mark.parametrize(
    "e",
    [
        normal(0, 1) * (1 + exp(80 * x - 3200)),
        exp(-x) * (1 + x**1999 / gamma(2000, evaluate=False)) * sp.Heaviside(x),
        normal(300, R(1, 100)) * (1 + exp(5000 * (x - 300) ** 2 - x**2 / 2) / 100),
    ],
    ids=["shifted", "gamma", "trough"],
)
def test_nor_where_a_common_factor_has_been_taken_out(e):
    assert close(quadrature(e, x, -oo, oo, [{}])[0], 2, 8)


def test_nor_where_floats_cannot_evaluate_the_integrand():
    nearly_one = sp.hyper([1, 1, 1], [2, 2, 2], -1 / (1 + x) / 10**12)
    e = (x ** (t - 1) / gamma(t) + 1) * exp(-x) * nearly_one
    assert close(quadrature(e, x, 0, oo, [{t: 2000}], 7)[0], 2, 7)


def test_a_spike_too_narrow_to_find_is_not_zero():
    e = 1000 * x**999 * exp(t**1000 - x**1000)
    (value,) = quadrature(e, x, t, oo, [{t: 2500}])
    assert math.isnan(value) or close(value, 1, 8)


def test_an_impatient_estimate_gives_up_on_mpmath_only():
    slow = sp.hyper([1, 1, 1], [2, 2, 2], -x)
    assert math.isnan(estimate(slow, x, sp.S(0), sp.S(1), {}, patient=False).value)
    for e, hi, expected in [
        (x ** R(-99, 100) * log(x) ** 2, 1, 2 * 10**6),
        (normal(0, 1) * log(Phi(-x)) ** 2, oo, 1 + log(2) + log(2) ** 2 / 2),
        (sp.besselk(0, x), oo, pi / 2),
    ]:
        assert close(estimate(e, x, sp.S(0), sp.S(hi), {}, 7, patient=False).value, expected, 7)


def test_a_small_peak_on_the_far_flank_of_a_large_one():
    first, second, third = (normal(mean, 1) for mean in (0, 15, 30))
    e = (second - first) * (third - first) / (first / 2 + second / 5 + 3 * third / 10)
    assert close(quadrature(e, x, -oo, oo, [{}], 11)[0], 2, 10)


def test_both_humps_beside_the_zero_of_a_squared_score():
    """The information of an inverse Gaussian law about the log of its mean is 12.7·exp(−t)."""
    shape, mean = R(127, 10), exp(t)
    density = sqrt(shape / (2 * pi * x**3)) * exp(-shape * (x - mean) ** 2 / (2 * mean**2 * x))
    score = shape * ((x - mean) ** 2 / (mean**2 * x) + (x - mean) / (mean * x))
    for k in range(60, 161, 2):
        found, _ = estimate(density * score**2, x, sp.S.Zero, oo, {t: R(-k, 10) + R(1, 163)}, 4)
        assert found == pytest.approx(12.7 * math.exp(k / 10 - 1 / 163), rel=1e-3), k
