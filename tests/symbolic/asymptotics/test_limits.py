"""Limits in a parameter, against the textbook ones."""

import math

import pytest
from scipy import special
from sympy import (
    Abs,
    Heaviside,
    Integral,
    LambertW,
    Max,
    Piecewise,
    S,
    Sum,
    besselk,
    betainc,
    betainc_regularized,
    exp,
    expand,
    gamma,
    hyper,
    lerchphi,
    log,
    lowergamma,
    oo,
    polylog,
    sin,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.symbolic.asymptotics.limits import limit
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


DOMAIN = Domain({t: REAL, a: POSITIVE, x: POSITIVE})


@pytest.mark.parametrize(
    ("expr", "value", "expected"),
    [
        ((x**t - 1) / t, 0, log(x)),
        (Max(0, 1 - t * x) ** (1 / t - 1), 0, exp(-x)),
        (Piecewise((-a / t, t < 0), (oo, True)), 0, oo),
        (Heaviside(1 + t * x) * t * exp(t * x) / (exp(t) - 1), 0, 1),
        (exp(t * x - a * (exp(t * x) - 1) / t), 0, exp(-a * x)),
        ((besselk(1 + t, x + t) - besselk(1 + t, x)) / t, 0, -(besselk(0, x) + besselk(2, x)) / 2),
        (
            gamma((t + 1) / 2) / gamma(t / 2) / sqrt(t) * (1 + x**2 / t) ** (-t / 2),
            oo,
            exp(-(x**2) / 2) / sqrt(2),
        ),
    ],
)
def test_limits(expr, value, expected):
    found = limit(expr, t, S(value), DOMAIN)
    assert found == expected or expand(found - expected) == 0


@pytest.mark.parametrize("expr", [Abs(t) / t, 1 / t, sin(1 / t), exp(x / t)])
def test_no_limit(expr):
    assert limit(expr, t, S.Zero, DOMAIN) is None


y = symbols("y")


@pytest.mark.parametrize(
    ("total", "expected"),
    [
        (Integral(exp(-(y**2) - a * y**4), (y, -oo, oo)), math.sqrt(math.pi)),
        (Integral(y**a * exp(-y) / (1 + y), (y, 0, oo)), math.e * special.exp1(1)),
        (Sum(exp(-a * y) / y**2, (y, 1, oo)), math.pi**2 / 6),
    ],
)
def test_a_limit_under_an_integral(total, expected):
    found = limit((exp(a) - 1) / a / total, a, S.Zero, DOMAIN)
    assert hs.evaluate(found, {}) == pytest.approx(1 / expected)


@pytest.mark.parametrize(
    "expr",
    [
        Integral(a * exp(-a * y) + exp(-y), (y, 0, oo)),  # mass escapes: it is 2, not 1
        a * Integral(exp(-a * y), (y, 0, oo)),
        sqrt(a) * Integral(1 / (y**2 + a), (y, -1, 1)),
        Integral(a * exp(-y), (y, 0, oo)) / a,
    ],
)
def test_no_limit_is_taken_under_an_integral_without_proof(expr):
    assert limit(expr, a, S.Zero, DOMAIN) is None


def test_a_limit_at_the_end_of_a_range_is_from_inside():
    assert limit(exp(-x / a), a, S.Zero, DOMAIN) == 0


def test_an_absolute_value_whose_sign_is_not_known():
    domain = Domain({b: (0, oo), a: (0, oo)})
    assert limit(Abs(b**a - 1) / a, a, S.Zero, domain) == Abs(log(b))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        (t * lowergamma(t, 2), 1),
        (t * betainc(t, S(1) / 3, 0, S.Half), 1),
        (betainc(S(1) / 3, S(2) / 3, 0, t) / t ** (S(1) / 3), 3),
        (t * hyper([1, S(4) / 3], [S(4) / 3], 1 - t), 1),
        (betainc_regularized(t, S(1) / 3, 0, S.Half), 1),
        (t * lerchphi(1, 1 + t, S(1) / 3), 1),
        (sqrt(t) * polylog(S.Half, 1 - t), sqrt(S.Pi)),
    ],
)
def test_a_pole_that_sympy_leaves_standing_is_not_taken_for_a_finite_value(formula, value):
    assert limit(formula, t, S.Zero, Domain({t: (0, 1)})) in (value, None)


@pytest.mark.parametrize(
    ("formula", "value"),
    [((LambertW(2 * t) - 2 * t) / t**2, -4), ((polylog(a, t) - t) / t**2, 2**-a)],
)
def test_a_function_whose_slope_is_written_as_zero_over_zero(formula, value):
    assert limit(formula, t, S.Zero, Domain({a: (0, oo), t: (0, 1)})) == value
