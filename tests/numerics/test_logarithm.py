"""The stable logarithm against mpmath at a precision that outlasts the cancellation."""

import math

import mpmath
import numpy as np
import pytest
from sympy import (
    Heaviside,
    Piecewise,
    S,
    atan,
    beta,
    betainc,
    erf,
    erfc,
    exp,
    factorial,
    gamma,
    lambdify,
    log,
    lowergamma,
    pi,
    symbols,
    tanh,
    uppergamma,
)

from hellsym.functions import Phi
from hellsym.numerics.arrays import on_arrays, with_errors
from hellsym.numerics.logarithm import log_interval, stable_log, stable_value

a, b, x = symbols("a b x", positive=True)
k, w, z = symbols("k w z", real=True)
extreme = exp(-((1 + k * z) ** (-1 / k)))
negative_binomial = (
    gamma(x + a) / (gamma(a) * factorial(x)) * (a / (a + b)) ** a * (b / (a + b)) ** x
)

CASES = [
    (1 + erf(z), {z: [-30, -6, 0.3, 9]}),
    (erfc(-z), {z: [-30, 2]}),
    (erf(z) - erf(w), {z: [31, -30, 1e-9, 5], w: [30, -31, -2e-9, -5]}),
    (1 - Phi(z) / Phi(w), {z: [40, -41], w: [41, -40]}),
    (S.Half + atan(z) / pi, {z: [-1e18, 1, 1e18]}),
    (1 - tanh(z), {z: [400, -3]}),
    (gamma(a) - uppergamma(a, x), {a: [30.5, 2.5], x: [1e-12, 3]}),
    (1 - lowergamma(a, x) / gamma(a), {a: [2.5, 300.5], x: [900, 1500]}),
    (1 - betainc(a, b, 0, x) / beta(a, b), {a: [2.5, 3], b: [200, 4], x: [0.99, 0.1]}),
    (1 - exp(-(x**a)), {a: [200, 2], x: [0.01, 3]}),
    (1 - exp(-exp(-z)), {z: [900, 0, -4]}),
    (1 - 1 / (1 + exp(-z)), {z: [900, -900]}),
    (1 - (1 - exp(-x)) ** a, {a: [3, 0.1], x: [800, 1e-9]}),
    (((a**b + x**b) ** w - x ** (b * w)), {a: [1], b: [80], w: [2.5], x: [1e4]}),
    (extreme * (1 + k * z) ** (-1 / k - 1), {k: [1e-13, -1e-13, 0.5], z: [2, 2, -1]}),
    (exp(-(1 / k + 1) * log(1 + k * z)), {k: [1e-13], z: [2]}),
    (1 - extreme, {k: [1e-13, 0.01], z: [800, 1e7]}),
    ((x**k - 1) / k, {k: [1e-14, 300], x: [3, 50]}),
    (k * exp(k * x) / (exp(k) - 1), {k: [1e-14, 900, -900], x: [0.3, 0.3, 0.3]}),
    ((exp(-a * x) - exp(-b * x)) / (b - a), {a: [1, 1], b: [1 + 1e-13, 9], x: [0.7, 900]}),
    (k * exp(-x) + (1 - k) * exp(-3 * x), {k: [0.3, 1.2], x: [900, 2]}),
    (negative_binomial, {a: [1e13, 1e-12], b: [3, 3], x: [4, 4]}),
    (1 / beta(a, b), {a: [1e-20, 1e12], b: [2, 2]}),
    (a**x * exp(-a) / factorial(x), {a: [300], x: [310]}),
]


def true_values(e, at):
    with mpmath.workdps(60 if e.has(gamma) and not e.is_Add else 700):
        function = lambdify(list(at), e, "mpmath")
        return [function(*map(mpmath.mpf, point)) for point in zip(*at.values(), strict=True)]


@pytest.mark.parametrize(("e", "at"), CASES, ids=str)
def test_the_digits_are_kept(e, at):
    true = true_values(e, at)
    logs = on_arrays(stable_log(e), list(at))(*at.values())
    assert logs == pytest.approx([float(mpmath.log(abs(v))) for v in true], 1e-11, 1e-11)


def test_a_value_survives_steps_that_overflow_or_cancel():
    e = a**x * exp(-a) / factorial(x) + (1 + k * a) ** (-1 / k) * exp(a - 4)
    at = {a: [300], x: [310], k: [1e-18]}
    found = on_arrays(stable_value(e), list(at))(*at.values())
    assert found == pytest.approx([*map(float, true_values(e, at))], 1e-11)


def test_a_removable_zero_has_its_limit():
    assert on_arrays(stable_log(extreme), [k, z])(0, 2) == pytest.approx(-np.exp(-2))


def test_zero_to_the_zero_is_one_in_the_data():
    assert on_arrays(stable_log((a * z) ** x, data=[x, z]), [a, x, z])(2, 0, 0) == 0


@pytest.mark.parametrize("switch", [Heaviside(z), Piecewise((1, z >= 0), (0, True))])
def test_nothing_is_computed_where_an_indicator_is_off(switch):
    found = on_arrays(stable_log(switch * exp(-(z**S.Half))), [z])([-1, 0, 4])
    assert found.tolist() == [-np.inf, 0, -2]


@pytest.mark.parametrize("cdf", [Phi(z), exp(-exp(-z)), 1 / (1 + exp(-z))], ids=str)
def test_an_interval_keeps_its_digits_in_both_tails(cdf):
    lo, hi = cdf.subs(z, w), cdf
    at = {w: [-6.5, -0.2, 45], z: [-6, 0.1, 45.5]}
    found = on_arrays(log_interval(lo, hi, 1 - lo, 1 - hi), list(at))(*at.values())
    assert found == pytest.approx([float(mpmath.log(v)) for v in true_values(hi - lo, at)], 1e-12)


def test_a_root_of_a_negated_symbol_does_not_make_the_symbol_positive():
    s = symbols("s")
    found = on_arrays(stable_log((-s) ** (2 - 8 / s**2) / s), [s])(-4)
    assert found == pytest.approx(math.log(2))


def test_a_difference_of_constant_tails():
    found = stable_value(1 / (erf(S(9) / 10) - erf(S(1) / 5)))
    assert float(found) == pytest.approx(1 / (math.erf(0.9) - math.erf(0.2)))


@pytest.mark.parametrize("argument", [lambda w: exp(-w), lambda w: (w / 450) ** (-w / log(2))])
def test_an_upper_gamma_tail_whose_argument_underflows(argument):
    a, w = symbols("a w", positive=True)
    logarithm = stable_log(uppergamma(a, argument(w)) / gamma(a))
    expected = mpmath.log(mpmath.gammainc(0.001, mpmath.exp(-900), regularized=True))
    assert on_arrays(logarithm, [a, w])(0.001, 900) == pytest.approx(float(expected), rel=1e-12)


def test_a_tower_in_a_sum_meets_the_factor_that_undoes_it():
    formula = exp(-exp(z)) * (z * exp(exp(z)) - 3)
    assert on_arrays(stable_value(formula), [z])([0, 10]) == pytest.approx([-3 / np.e, 10])


def test_a_value_beside_one_keeps_its_distance_from_one():
    value, error = with_errors(stable_log(1 - x), [x])(1 - 2.0**-50)
    assert value == pytest.approx(-50 * np.log(2)) and error < 1e-13 * abs(value)
