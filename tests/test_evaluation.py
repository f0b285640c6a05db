"""``evaluate`` against mpmath at high precision, and against limits known by hand."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sympy import Abs, EulerGamma, Piecewise, Rational, erf, exp, gamma, log, oo, pi, sin, sqrt

import hellsym as hs
from hellsym import evaluate
from hellsym.functions import Phi
from hellsym.functions.incomplete import gamma_p

x, t, s = sp.symbols("x t s")
mp = mpmath.mp.clone()
mp.dps = 250

EXTREME_VALUE = (
    (1 + t)
    * sqrt(
        pi**2 * gamma(1 + 2 * t)
        - gamma(1 + t) ** 2 * (pi**2 + 6 * (EulerGamma + sp.digamma(1 + t)) ** 2)
    )
    / (s * t) ** 2
)


def extreme_value(shape):
    k = mp.mpf(shape or 1e-40)
    inner = mp.pi**2 + 6 * (mp.euler + mp.digamma(1 + k)) ** 2
    return (1 + k) * mp.sqrt(mp.pi**2 * mp.gamma(1 + 2 * k) - mp.gamma(1 + k) ** 2 * inner) / k**2


CANCELLING = [
    ((exp(t) - 1 - t) / t**2, lambda t: (mp.exp(t) - 1 - t) / t**2),
    ((1 + t) ** (1 / t) - sp.E, lambda t: mp.power(1 + t, 1 / t) - mp.e),
    (log(1 + exp(t)) - t, lambda t: mp.log1p(mp.exp(-t))),
    (log(1 - Phi(t)), lambda t: mp.log(mp.ncdf(-t)) if t > 0 else mp.log1p(-mp.ncdf(t))),
    (exp(t**2) * (erf(t + 1) - erf(t)), lambda t: mp.exp(t * t) * (mp.erfc(t) - mp.erfc(t + 1))),
    (sp.trigamma(t) - 1 / t - 1 / t**2, lambda t: mp.psi(1, t) - 1 / t - 1 / t**2),
    (gamma(t + Rational(1, 2)) / gamma(t) - sqrt(t), lambda t: mp.rf(t, 0.5) - mp.sqrt(t)),
    (sp.besseli(1, t) / sp.besseli(0, t) - 1, lambda t: mp.besseli(1, t) / mp.besseli(0, t) - 1),
]


@pytest.mark.parametrize(("formula", "reference"), CANCELLING, ids=[str(e) for e, _ in CANCELLING])
@given(st.lists(st.floats(-25, 2.5), min_size=2, max_size=3))
def test_eight_digits_wherever_floats_cancel(formula, reference, powers):
    places = 10.0 ** np.array(powers)
    expected = [float(reference(mp.mpf(place))) for place in places]
    assert evaluate(formula, {t: places}) == pytest.approx(expected, rel=1e-8, abs=0)


def test_the_extreme_value_prior_at_and_near_zero():
    shapes = [0, 1e-30, -1e-12, 1e-5, 0.1, -0.4999]
    expected = [float(extreme_value(shape)) / 4 for shape in shapes]
    assert evaluate(EXTREME_VALUE, {t: shapes, s: 2}) == pytest.approx(expected, rel=1e-8)


def test_many_draws_near_a_removable_point():
    rng = np.random.default_rng(0)
    shapes, scales = rng.normal(0, 0.004, 5000), rng.uniform(1, 2, 5000)
    found = evaluate(EXTREME_VALUE, {t: shapes, s: scales}) * scales**2
    some = [*range(8), np.abs(shapes).argmin()]
    assert found[some] == pytest.approx([float(extreme_value(shapes[k])) for k in some], rel=1e-8)


def test_many_points_are_not_interpolated_across_a_cut():
    places = np.linspace(-1e-6, 1e-6, 2001)
    narrow = Piecewise((2, Abs(t - 3e-7) < 1.5e-9), (1, True))
    found = evaluate(narrow * (exp(t) - 1 - t) / t**2, {t: places})
    expected = (1 + (abs(places - 3e-7) < 1.5e-9)) * (0.5 + places / 6)
    assert found == pytest.approx(expected, rel=1e-8)


def test_the_kumaraswamy_information_at_its_removable_points():
    model = hs.Model("a*b*x^(a-1)*(1-x^a)^(b-1)", "x", (0, 1), params={"a": (0, oo), "b": (0, oo)})

    def reference(b):  # at a = 1 the score is 1 + log(y)·(1 − b·y)/(1 − y)
        score = lambda y: 1 + mpmath.log(y) * (1 - b * y) / (1 - y)  # noqa: E731
        return float(mpmath.quad(lambda y: score(y) ** 2 * b * (1 - y) ** (b - 1), [0, 1]))

    found = evaluate(hs.fisher(model), {"a": 1, "b": [1, 2, 2 + 1e-13]})
    assert found[:, 0, 0] == pytest.approx([reference(1), reference(2), reference(2)], rel=1e-8)


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        (x * log(x), {x: 0}, 0),
        ((x**t - s**t) / (x - s), {x: 2, s: 2, t: 3}, 12),
        (sin(pi * x) / (x - 1), {x: 1}, -math.pi),
        ((3 * x - 1) / log(3 * x), {x: Fraction(1, 3)}, 1),
        ((1 + t * x) ** (-1 / t), {t: 0, x: 600}, math.exp(-600)),
        (sin(t * x) / (t * x) + 1, {t: 0, x: 1e40}, 2),
        (sp.zeta(t) * (t - 1), {t: 1}, 1),
        (x / (1 + x), {x: math.inf}, 1),
        (Piecewise((1 + t, t < 0), (exp(t), t > 0)), {t: 0}, 1),
        (Piecewise((1, t <= Rational(3, 10)), (2, True)), {t: 0.3}, 1),
        (Piecewise((1, t < 0), (oo, True)), {t: 1}, math.inf),
        (Piecewise((2, (s <= 0) | ((s > 0) & (t < sqrt(s)))), (t, True)), {s: -1, t: 0.5}, 2),
        (sp.betainc(t, t, 0, x) / sp.beta(t, t), {t: 10**4, x: 0.5}, 0.5),
        (sp.betainc(3000, 3000, 0, Rational(1, 2)) / sp.beta(3000, 3000, evaluate=False), {}, 0.5),
        (sp.floor(3 * t), {t: "1/3"}, 1),
        (gamma(t + 1) - t * gamma(t), {t: 1.4}, 0),
        (t - 10**20, {t: 10**20 + 1}, 1),
        (sp.Integral(exp(-x) * (1 - exp(-t * x)) / t, (x, 0, oo)), {t: 0}, 1),
        (sp.Integral(x * exp(-t * x**2), (x, -oo, oo)), {t: 1}, 0),
    ],
    ids=str,
)
def test_limits_cuts_and_exact_values(formula, values, expected):
    assert evaluate(formula, values) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("formula", "values", "reason"),
    [
        (1 / t, {t: [1, 0]}, "at t = 0: it has no finite limit"),
        (Abs(t) / t, {t: 0}, "no finite limit"),
        (1e6 + Abs(t) / t, {t: 0}, "no finite limit"),
        (exp(-1 / t), {t: 0}, "no finite limit"),
        (x * t / (x**2 + t**2), {x: 0, t: 0}, "no finite limit"),
        (log(t), {t: 0}, "no finite limit"),
        (Piecewise((1, t < 0), (2, t > 0)), {t: 0}, "no finite limit"),
        (sqrt(t), {t: -1}, "not a real number"),
        (exp(t), {t: 1000}, "too large for a float"),
        (sp.Integral(x**t, (x, 0, 1)), {t: -1}, "diverges"),
        (sp.Integral(x * t, (x, t)), {t: 1}, "no limits"),
        (sp.Function("f")(t), {t: 1}, r"f\(t\) is not defined"),
        (t + s, {t: 1}, "no value for s"),
        (t, {t: [1, math.nan]}, "missing"),
        (t, {t: 1j}, "not a real number"),
        (t, {t: 1, "t": 2}, "two values"),
        (t, 3, "must name their symbols"),
        (t + s, {t: [1, 2], s: [1, 2, 3]}, r"do not broadcast: s has \(3,\)"),
        (t > 1, {t: 2}, "Give a formula"),
    ],
    ids=str,
)
def test_refusals_name_their_cause(formula, values, reason):
    with pytest.raises(hs.HellsymError, match=reason):
        evaluate(formula, values)


def test_an_integer_too_long_to_print():
    nearly_one = 1 + sp.S(10) ** -5000
    assert evaluate(sp.Integral(exp(-t * x) / nearly_one, (x, 0, oo)), {t: 2}) == pytest.approx(0.5)
    with pytest.raises(hs.Unsupported, match="not a real number"):
        evaluate(sqrt(t - nearly_one), {t: 0})


def test_the_forms_of_formulas_and_values():
    assert evaluate("gamma*E", {"gamma": 2, " E": 3}) == 6
    assert type(evaluate(sp.Symbol("t", positive=True), {t: np.float32(2)})) is float
    frame = pd.DataFrame({"t": [1, 2], "s": [3, 4], "label": ["u", "v"]})
    assert evaluate("t*s", frame).tolist() == [3, 8]
    assert evaluate(t * s, frame.iloc[1]) == 8
    assert evaluate(t * s, {t: [[1], [2]], s: [1, 10, 100]}).tolist() == [
        [1, 10, 100],
        [2, 20, 200],
    ]
    assert evaluate(sp.Matrix([[t, 1]]), {t: [2, 3]}).tolist() == [[[2, 1]], [[3, 1]]]
    assert evaluate(1, {t: [2, 3]}).tolist() == [1, 1]
    assert evaluate(t, {t: []}).shape == (0,)


def test_a_power_of_a_bessel_function_of_order_zero_under_an_integral():
    z, b = sp.symbols("z b")
    integral = sp.Integral(exp(-z) * sp.besseli(1, b * z) / sp.besseli(0, b * z), (z, 0, oo))
    ratio = lambda z: mpmath.besseli(1, 2 * z) / mpmath.besseli(0, 2 * z)  # noqa: E731
    expected = mpmath.quad(lambda z: mpmath.exp(-z) * ratio(z), [0, 1, 5, 60])
    assert evaluate(integral, {b: 2}) == pytest.approx(float(expected), rel=1e-8)


def mass_beside(log_density, place, step):
    """The integral from a place, to where a density that falls over about |step| has died."""
    top = log_density(mp.mpf(place))
    ends = sorted(mp.linspace(place, place + 40 * step, 5))
    return float(mp.exp(top) * mp.quad(lambda u: mp.exp(log_density(u) - top), ends))


@pytest.mark.parametrize("deviations", [5, 12])
@pytest.mark.parametrize("shape", [10**6, 10**8])
def test_the_lower_tail_of_a_gamma_law_of_huge_shape(shape, deviations):
    """SciPy's own gammainc is out by a third at the larger shape."""
    place = shape - deviations * math.isqrt(shape)
    expected = mass_beside(
        lambda u: (shape - 1) * mp.log(u) - u - mp.loggamma(shape),
        place,
        -(shape**0.5) / deviations,
    )
    for formula in (gamma_p(t, x), sp.lowergamma(t, x) / gamma(t)):
        assert evaluate(formula, {t: shape, x: place}) == pytest.approx(expected, 1e-8, 0)


def test_the_upper_tail_of_a_beta_integral_at_an_exact_point():
    expected = mass_beside(lambda u: 1.5 * mp.log(u) + 49.5 * mp.log(1 - u), 0.875, 1 / 400)
    found = evaluate(sp.betainc(t, s, x, 1), {t: "5/2", s: "101/2", x: "7/8"})
    assert found == pytest.approx(expected, 1e-8, 0)


@pytest.mark.parametrize("ratio", [0.6, 0.99])
def test_a_sum_whose_terms_divide_by_a_difference_of_powers_near_one(ratio):
    step = (1 - t ** (x + 1)) ** s - (1 - t**x) ** s
    logs = 0.8 * np.log1p(-(ratio ** np.arange(1, 40 / (1 - ratio))))
    expected = (logs[:-1] ** 2 / np.diff(np.expm1(logs))).sum()
    total = sp.Sum((s * log(1 - t**x)) ** 2 / step, (x, 1, oo))
    assert evaluate(total, {s: 0.8, t: ratio}) == pytest.approx(expected, 1e-8)


@pytest.mark.parametrize(("order", "place"), [("4801/10", 428), (423, 600)])
def test_bessel_k_of_a_high_order_at_an_exact_point(order, place):
    """mpmath's own is out by 150 orders of magnitude at the first."""
    expected = special.kv(float(Rational(order)), place)
    found = evaluate(sp.besselk(t, x), {t: order, x: str(place)})
    assert found == pytest.approx(expected, 1e-8, 0)


@pytest.mark.parametrize("order", [-1e-4, -0.01, -0.3])
def test_a_parabolic_cylinder_function_of_a_small_order(order):
    places = [-6.6, -2.7, -0.35, 0.5, 12]
    expected = [float(mp.pcfd(order, place)) for place in places]
    assert evaluate("pcfd(t, x)", {t: order, x: places}) == pytest.approx(expected, 1e-8, 0)


def test_large_terms_that_cancel_do_not_make_a_formula_with_an_integral_vanish():
    one = (sp.cosh(t) + sp.sinh(t)) * (sp.cosh(t) - sp.sinh(t))
    assert evaluate(one + sp.Integral(exp(-t * x), (x, 0, oo)), {t: 100}) == pytest.approx(1.01)
    odd = sp.Integral(x * exp(-(x**2)), (x, -oo, oo))
    assert evaluate(exp(t) * odd + 1, {t: 100}) == pytest.approx(1)


def test_a_gamma_law_tends_to_the_normal_as_its_shape_grows():
    limit = evaluate(gamma_p(t**-2, t**-2 + 1 / (2 * Abs(t))), {t: 0})
    assert limit == pytest.approx(special.ndtr(0.5), 1e-8)


def test_a_multiplied_out_square_of_two_tails():
    square = "erf(t)^2 - 2*erf(t)*erf(t + 1) + erf(t + 1)^2"
    expected = 2 * mpmath.log(mpmath.erfc(200) - mpmath.erfc(201))
    assert hs.evaluate(f"log({square})", {"t": 200}) == pytest.approx(float(expected))


def test_a_derivative_in_the_order_on_an_array():
    order, z = sp.symbols("order z")
    orders = [-3.5, 0.0, 0.4, 2.0, 30.0]
    found = hs.evaluate(sp.besselk(order, z).diff(order, 2), {order: orders, z: 1.5})
    with mpmath.workdps(30):
        expected = [float(mpmath.diff(lambda v: mpmath.besselk(v, 1.5), v, 2)) for v in orders]
    assert found == pytest.approx(expected, rel=1e-8)


def test_an_incomplete_beta_integral_that_diverges_is_refused():
    with pytest.raises(hs.Unsupported, match="has no value"):
        hs.evaluate("betainc(7/3, 0, z, 1)", {"z": 0.25})
