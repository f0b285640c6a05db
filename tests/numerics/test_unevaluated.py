"""Integrals, sums and derivatives under ``subs``, ``evalf``, ``lambdify`` and on arrays."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special
from sympy import Abs, Rational, besseli, besselk, exp, factorial, gamma, log, oo, pi, sqrt

import hellsym as hs
from hellsym import evaluate
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.quadrature import batch
from hellsym.numerics.quadrature.batch.slopes import by_log_slope
from hellsym.numerics.unevaluated import Integral, Sum, evaluable

w, x, y, z, t = sp.symbols("w x y z t")
HALF, LINE = Rational(1, 2), (-oo, oo)


def normal(u):
    return exp(-(u**2) / 2) / sqrt(2 * pi)


def test_the_weight_follows_substitutions_and_is_not_seen():
    found = Integral(x * exp(-t * x), (x, 0, oo), density=t * exp(-t * x), mass=1)
    assert str(found) == "Integral(x*exp(-t*x), (x, 0, oo))" and len(found.args) == 2
    for moved in (found.subs(t, 2.0), found.xreplace({t: 2}), (found + 1).subs({t: 2}) - 1):
        assert pickle.loads(pickle.dumps(moved)).weight == (exp(-2 * x), HALF)


def test_no_number_if_the_mass_of_the_weight_is_not_found():
    found = Integral(x**2 * normal(x - t), (x, *LINE), density=normal(x - t), mass=2)
    assert found.subs(t, 1).evalf() is sp.nan
    assert np.isnan(sp.lambdify(t, found)(np.arange(5.0))).all()


def test_the_weight_shows_a_mode_that_the_integrand_hides():
    density = normal(x) + 100 * normal(100 * (x - 700))
    hidden = sp.cosh(sp.acosh(1 + density), evaluate=False) * normal(x / 1000)
    found = Integral(hidden, (x, *LINE), density=density, mass=2)
    expected = 1000 + (1 / math.sqrt(1 + 1e-6) + math.exp(-0.245)) / math.sqrt(2 * math.pi)
    assert evaluate(found) == pytest.approx(expected, rel=1e-8)


SHAPES, SHIFTS = np.geomspace(0.2, 200, 40), np.linspace(-25, 25, 41)
ON_ARRAYS = [
    (Integral(x ** (t - 1) * exp(-x) * log(x) / gamma(t), (x, 0, oo)), SHAPES, special.digamma),
    (Integral(x ** (t - 1) / sqrt(1 - x), (x, 0, 1)), SHAPES, lambda t: special.beta(t, 0.5)),
    (
        Integral(Abs(x - t) * exp(-Abs(x)), (x, *LINE)),
        SHIFTS,
        lambda t: 2 * abs(t) + 2 / np.exp(abs(t)),
    ),
    (Integral(x**2 * (normal(x) + normal(x - 9 * t)), (x, *LINE)), SHIFTS, lambda t: 2 + 81 * t**2),
    (Integral(sqrt(t**2 - x**2), (x, -t, t)), SHAPES, lambda t: np.pi * t**2 / 2),
    (Sum(x**2 * t**x * exp(-t) / factorial(x), (x, 0, oo)), SHAPES, lambda t: t + t**2),
]


@pytest.mark.parametrize(("e", "places", "expected"), ON_ARRAYS, ids=range(len(ON_ARRAYS)))
def test_a_batch_is_right_and_within_its_error(e, places, expected):
    value, error = batch.integrals(e, [t], [places])
    assert value == pytest.approx(expected(places), rel=1e-9)
    assert (abs(value - expected(places)) <= error + 1e-13 * abs(value)).all()


def test_what_a_batch_declines_is_found_point_by_point():
    e, places = Sum(x**-t, (x, 1, oo)), np.linspace(1.01, 2, 5)
    assert np.isnan(batch.integrals(e, [t], [places])[0]).all()
    assert evaluate(e, {t: places}) == pytest.approx(special.zeta(places), rel=1e-8)


def test_a_batch_gives_no_number_for_a_divergent_integral():
    for e in (Integral(x**t, (x, 0, 1)), Integral(exp(-x) + x ** (t + 1) / 10**30, (x, 1, oo))):
        assert np.isnan(batch.integrals(e, [t], [np.array([-1, -1.5])])[0]).all()


GEOMETRIC = Integral(y**x * exp(-2 * y) / factorial(x), (y, 0, oo))  # 2⁻ˣ⁻¹
SLOPE = (y + 2 * (x + y) / (1 + (x + y) ** 2)) ** 2 * exp(-(y**2) / 2) / (1 + (x + y) ** 2)
NESTED = {
    "plane": (Integral(exp(x * y - x**2 - y**2), (y, *LINE), (x, *LINE)), 2 * pi / sqrt(3)),
    "kink": (Integral(Abs(x - y), (y, 0, 1), (x, 0, 2)), Rational(4, 3)),
    "disc": (Integral(x**2 + y**2, (y, -sqrt(1 - x**2), sqrt(1 - x**2)), (x, -1, 1)), pi / 2),
    "heavy tail": (Integral(SLOPE, (y, *LINE), (x, *LINE)), 3 * pi * sqrt(pi / 2)),
    "odd": (Integral(x * y, (y, -1, 1), (x, 0, 1)), 0),
    "mixed": (Sum(x * GEOMETRIC, (x, 0, oo)), 1),
    "inside a function": (Sum(GEOMETRIC * log(GEOMETRIC), (x, 0, oo)), -2 * log(2)),
    "dirichlet": (
        Integral(
            (x * y * z * (1 - x - y - z)) ** -HALF, (z, 0, 1 - x - y), (y, 0, 1 - x), (x, 0, 1)
        ),
        pi**2,
    ),
    "four counts": (Sum(w + 1, (w, 0, z), (z, 0, y), (y, 0, x), (x, 0, 9)), sp.binomial(14, 5)),
    "four variables": (Integral(exp(-x), (w, 0, z), (z, 0, y), (y, 0, x), (x, 0, oo)), 1),
}


@pytest.mark.parametrize("name", NESTED)
def test_several_variables(name):
    e, expected = NESTED[name]
    assert evaluate(e) == pytest.approx(float(expected), rel=1e-9, abs=0)


def test_evalf_prints_only_the_digits_that_a_nested_integral_has():
    e, expected = NESTED["plane"]
    printed = str((e + Integral(exp(-x), (x, 0, oo))).evalf(30))
    assert 9 <= len(printed) - 1 <= 14
    assert abs(sp.Float(printed, 30) - expected - 1) < 10.0 ** (2 - len(printed))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (besselk(2 * t + 1, z), lambda t: mpmath.besselk(2 * t + 1, 1.5)),
        (besseli(t, z), lambda t: mpmath.besseli(t, 1.5)),
        (sp.hyper((t, 2), (t + 3,), -z), lambda t: mpmath.hyp2f1(t, 2, t + 3, -1.5)),
        (sp.betainc(t, z, 0, HALF), lambda t: mpmath.betainc(t, 1.5, 0, 0.5)),
    ],
    ids=["besselk", "besseli", "hyper", "betainc"],
)
def test_a_derivative_in_an_order_evaluates_by_every_route(function, reference, order):
    e, at = evaluable(function.diff(t, order)), {t: sp.S(2), z: Rational(3, 2)}
    found = [
        e.subs(at).evalf(),
        e.xreplace(at).evalf(),
        e.evalf(subs=at),
        pickle.loads(pickle.dumps(e)).subs(at).evalf(),
        sp.lambdify((t, z), e)(2.0, 1.5),
        evaluate(e, at),
    ]
    expected = float(mpmath.diff(reference, 2, order))
    assert [*map(float, found)] == pytest.approx([expected] * len(found), rel=1e-10)


def variance_of_log(weight, lo, hi):
    m = [mpmath.quad(lambda y, k=k: mpmath.log(y) ** k * weight(y), [lo, hi]) for k in range(3)]
    return float(m[2] / m[0] - (m[1] / m[0]) ** 2)


def test_results_that_hold_such_derivatives():
    beta = hs.Model(
        x ** (t - 1) * (1 - x) ** (z - 1) / sp.beta(t, z),
        x,
        (0, 1),
        params={t: (0, oo)},
        known={z: (0, oo)},
    )
    j = hs.hellinger(beta.truncate(upper=HALF)).j.subs({t: Rational(3, 2), z: 3})
    assert 4 * float(j) == pytest.approx(variance_of_log(lambda y: y**0.5 * (1 - y) ** 2, 0, 0.5))
    density = x ** (t - 1) * (1 - x) / (1 + x / 2) ** 2 / sp.beta(t, 2)
    gauss = hs.Model(density / sp.hyper([2, t], [t + 2], -HALF), x, (0, 1), params={t: (0, oo)})
    expected = variance_of_log(lambda y: y * (1 - y) / (1 + y / 2) ** 2, 0, 1)
    assert 4 * float(hs.hellinger(gauss).j.subs(t, 2)) == pytest.approx(expected)


def moment(k, density, lo, hi):
    return Integral(x**k * density, (x, lo, hi), density=density, mass=1)


@pytest.mark.parametrize("shape", [3.0, 300.0, Rational(1001, 3)])
def test_a_determinant_of_integrals_that_cancels(shape):
    """The moments of a gamma law have the determinant Π k!·(t)ₖ, by Laguerre's polynomials."""
    density = x ** (t - 1) * exp(-x) / gamma(t)
    rows = [[moment(i + k, density, 0, oo) for k in range(5)] for i in range(5)]
    expected = math.prod(math.factorial(k) * special.poch(float(shape), k) for k in range(5))
    assert evaluate(Determinant.of(rows), {t: shape}) == pytest.approx(expected, rel=1e-8)


def test_a_determinant_that_cancels_beyond_reach_is_not_given_as_zero():
    first, second = (moment(k, exp(-x), 0, oo) for k in (1, 2))
    tiny = Determinant.of([[first, second], [second, second**2 + exp(-t)]])
    with pytest.raises(hs.Unsupported, match="cancel"):
        evaluate(sqrt(tiny), {t: 300})


def test_a_batch_reaches_mass_beyond_the_range_of_floats():
    shapes = np.array([0.004, 0.03, 0.3])
    pole = Integral(log(x) ** (t - 1) / x**2, (x, 1, oo))
    assert batch.integrals(pole, [t], [shapes])[0] == pytest.approx(special.gamma(shapes), 1e-9)
    yule = t * gamma(x) * gamma(t + 1) / gamma(x + t + 1)
    mean_score = Sum(sp.digamma(x + t + 1) * yule, (x, 1, oo), density=yule, mass=1)
    expected = special.digamma(shapes + 1) + 1 / shapes
    assert batch.integrals(mean_score, [t], [shapes])[0] == pytest.approx(expected, 1e-9)


def test_a_narrow_peak_of_a_sum_is_not_taken_for_its_integral():
    density = exp(-3 * (x - t) ** 2)
    mass = sum(math.exp(-3 * k * k) for k in range(-5, 6))
    e = Sum(x * density, (x, 0, oo), density=density, mass=mass)
    assert evaluate(e, {t: 20000}) == pytest.approx(20000 * mass, rel=1e-8)


def right_or_nan(e, point, true):
    value, error = batch.integrals(e, [*point], [np.array([v]) for v in point.values()])
    return not abs(value - true) > error + 1e-11 * true


@pytest.mark.parametrize("shape", [1e-5, 1e-12, 1e-28])
def test_mass_that_lies_far_below_a_tail(shape):
    """∫ t·x^(t−1)·log²x dx is 2/t², so the second term has as much mass as the first."""
    e = Integral(log(x) ** 2 * (1 + t**3 * x ** (t - 1)), (x, 0, 1))
    assert right_or_nan(e, {t: shape}, 4)
    assert evaluate(e, {t: shape}) == pytest.approx(4, 1e-8)
    assert evaluate(e.subs(t, shape)) == pytest.approx(4, 1e-8)


def test_such_mass_is_refused_if_it_is_out_of_reach():
    e = Integral(log(x) ** 2 * (1 + t**3 * x ** (t - 1)), (x, 0, 1))
    with pytest.raises(hs.Unsupported, match="quadrature cannot find"):
        evaluate(e, {t: 1e-100})


@pytest.mark.parametrize("scale", [1e15, 1e43, 1e100, 1e200])
def test_a_far_peak_between_the_samples_of_a_tail(scale):
    e = Integral(1 / (1 + x) ** 2 + 1 / (t * (1 + x / t) ** 2), (x, 0, oo))
    assert right_or_nan(e, {t: scale}, 2)
    assert evaluate(e, {t: scale}) == pytest.approx(2, 1e-8)


@pytest.mark.parametrize(("df", "nc"), [(1e-3, 1), (math.exp(-30), 100), (math.exp(-65), 260)])
def test_a_noncentral_chi_square_that_has_nearly_an_atom(df, nc):
    """It is a Poisson mixture of gamma laws, each with a known mean of log²x."""
    density = (x / w) ** (t / 4 - HALF) * exp(-(w + x) / 2) * besseli(t / 2 - 1, sqrt(w * x)) / 2
    e = Integral(log(x) ** 2 * density, (x, 0, oo), density=density, mass=1)
    counts = np.arange(500)
    shapes = df / 2 + counts
    weights = np.exp(counts * math.log(nc / 2) - nc / 2 - special.gammaln(counts + 1))
    true = weights @ (special.polygamma(1, shapes) + (special.digamma(shapes) + math.log(2)) ** 2)
    assert right_or_nan(e, {t: df, w: nc}, true)
    assert evaluate(e, {t: df, w: nc}) == pytest.approx(true, 1e-8)


@pytest.mark.parametrize("order", [-0.9999, -0.99, 0.3, 700.5])
def test_a_derivative_in_an_order_on_arrays_is_within_its_bound(order):
    places = np.array([1e-5, 0.004, 3.0, 500.0])
    slope = by_log_slope(sp.Derivative(besseli(t, x), t)) / besseli(t, x)
    values, errors = with_errors(slope, [t, x])(order, places)
    with mpmath.workdps(30):
        for place, value, error in zip(places, values, errors, strict=True):
            true = mpmath.diff(lambda v, z=place: mpmath.log(mpmath.besseli(v, z)), order)
            assert abs(value - true) <= error < 1e-5


def test_a_batch_follows_a_bessel_function_whose_argument_underflows():
    """The mean of log x under a Poisson mixture of gamma laws."""
    density = x ** (t / 4 - HALF) * exp(-(1 + x) / 2) * besseli(t / 2 - 1, sqrt(x)) / 2
    e, counts = Integral(log(x) * density, (x, 0, oo), density=density, mass=1), np.arange(40)
    weights = math.exp(-0.5) * 0.5**counts / special.factorial(counts)
    true = weights @ special.digamma(0.015 + counts) + math.log(2)
    assert batch.integrals(e, [t], [np.array([0.03])])[0] == pytest.approx(true, 1e-9)


def test_a_batch_adds_a_short_sum_whose_terms_may_hide_a_mode():
    terms = sp.binomial(z, x) * t**x
    e = Sum(x**2 * terms - x * terms, (x, 0, z))
    values, _ = batch.integrals(e, [t, z], [np.array([0.5, 1e-3]), np.array([60.0, 5000.0])])
    assert values[0] == pytest.approx(60 * 59 * 0.25 * 1.5**58, 1e-10) and np.isnan(values[1])
