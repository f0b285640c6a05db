"""Proofs of sign, against answers derived analytically and against mpmath."""

import pickle

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import (
    Abs,
    Integral,
    LambertW,
    Max,
    Min,
    Piecewise,
    S,
    atan,
    besseli,
    besselj,
    cos,
    erf,
    erfc,
    exp,
    expint,
    gamma,
    lambdify,
    log,
    oo,
    pi,
    sin,
    sqrt,
    symbols,
    tanh,
)

from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


@pytest.mark.parametrize(
    ("expr", "ranges", "sign"),
    [
        (t**2 - t, {t: (1, oo)}, 1),
        (t**2 - t, {t: UNIT}, -1),
        (t**2 - t, {t: POSITIVE}, None),
        (t**2 - t + 1, {t: REAL}, 1),
        (t**2 - 2, {t: (sqrt(2), 2)}, 1),
        (t**4 - 3 * t + 3, {t: REAL}, 1),
        (t**2, {t: REAL}, None),
        (b - a, {a: REAL, t: (a, oo), b: (t, oo)}, 1),
        (1 - exp(-a * t), {a: POSITIVE, t: POSITIVE}, 1),
        (x**b - t**b, {b: POSITIVE, t: POSITIVE, x: (t, oo)}, 1),
        (x**b - t**b, {b: REAL, t: POSITIVE, x: (t, oo)}, None),
        (1 + t * cos(x), {t: (-1, 1), x: REAL}, 1),
        (1 + cos(x), {x: (-pi, pi)}, 1),
        (1 + cos(x), {x: (0, 4)}, None),
        (sin(pi * b / 2), {b: (0, 2)}, 1),
        (t - log(t), {t: POSITIVE}, 1),
        (t - log(1 + t), {t: POSITIVE}, 1),
        (1 / (t - 1) - log(t), {t: POSITIVE}, None),
        (gamma(t + 1) - t * gamma(t), {t: POSITIVE}, 0),
        (t - 1000, {t: (0, 1001)}, None),
        (2 * t - exp(-t), {t: (LambertW(S.Half), 1)}, 1),
        (t + log(t), {t: (0, LambertW(1))}, -1),
        (t - 1 + 3 * exp(2 * t), {t: (-oo, 1 - LambertW(6 * exp(2)) / 2)}, -1),
        (Max(t, -1), {t: (-oo, 0)}, -1),
        (a + b, {b: REAL, a: (Abs(b), oo)}, 1),
        (a - 2 * b, {b: REAL, a: (Max(b, 0), oo)}, None),
        (a - b, {b: REAL, a: (-oo, Min(b, 1))}, -1),
        (2 + erf(t - 30) + erf(t - 40), {t: POSITIVE}, 1),
        (tanh(300) - 1, {}, -1),
        (tanh(50000) - 1, {}, -1),
        (sqrt(tanh(300)) - 1, {}, -1),
        (log(6) - log(2) - log(3), {}, 0),
    ],
)
def test_signs(expr, ranges, sign):
    assert Domain(ranges).sign(expr) == sign


@pytest.mark.parametrize(
    "expr",
    [t * t**a / 10**12 + exp(-t) - 2, t**-a / t / 10**12 + erf(t) / 2 - 1],
)
def test_zero_times_a_pole_at_an_end_is_not_zero(expr):
    """Each is monotone, and changes sign where no sample lies."""
    assert Domain({a: (-oo, -1), t: POSITIVE}).sign(expr) is None


@pytest.mark.parametrize("expr", [1 - exp(-a * t), a * t - log(1 + a * t), (1 + t) ** a - 1])
def test_a_rising_formula_is_not_positive_where_its_slope_is_always_zero(expr):
    """Each is 0 for every t at a = 0, and positive for a > 0."""
    assert expr.subs(a, 0) == 0
    for domain, e in (
        (Domain({a: (-1, oo), t: POSITIVE}, [a]), expr),
        (Domain({a: REAL, t: POSITIVE}), expr.subs(a, a**2)),
    ):
        assert domain.nonnegative(e) and domain.sign(e) is None
    assert Domain({a: POSITIVE, t: POSITIVE}).sign(expr) == 1


def test_isolated_zeros_of_a_slope_leave_a_formula_positive():
    assert Domain({a: REAL, t: (a, oo)}).sign(t - a - sin(t - a)) == 1


@pytest.mark.parametrize("kink", [Max(x - t, 0), x - t + Abs(x - t)])
def test_an_integral_is_not_positive_where_its_integrand_is_switched_off(kink):
    """It is 0 for t ≥ 1."""
    domain, total = Domain({t: (0, 5)}), Integral(kink * exp(x**3), (x, 0, 1))
    assert domain.nonnegative(total) and domain.sign(total) is None
    assert domain.sign(Integral(sqrt(Abs(x - t)) * exp(x**3), (x, 0, 1))) == 1


def test_a_radical_that_never_vanishes():
    root, domain = (
        sqrt(a * b**2 + (x - t) ** 2),
        Domain({a: POSITIVE, b: POSITIVE, t: REAL, x: REAL}),
    )
    assert domain.decide(1 + (x - t) / root) == domain.decide(root - x + t) == 1


def test_a_known_positive_formula_needs_no_proof():
    mass = Piecewise((-t * besselj(1, t), t > 0), ((1 - exp(-t)) / t + besselj(0, t) / 9, True))
    domain = Domain({t: (-1, 7)}).with_positive(mass)
    assert domain.sign(besselj(1, t)) is None
    assert domain.extended(t, S(4), S(7)).sign(besselj(1, t)) == -1
    assert pickle.loads(pickle.dumps(domain)) == domain != Domain({t: (-1, 7)})


LEAVES = st.sampled_from([t, a, S(1), S(2), S(-3), S.Half, t - 30, a + 45])
FORMULAS = st.recursive(
    LEAVES,
    lambda parts: st.one_of(
        st.builds(lambda p, q: p + q, parts, parts),
        st.builds(lambda p, q: p - q, parts, parts),
        st.builds(lambda p, q: p * q, parts, parts),
        st.builds(lambda p, q: p / (1 + q**2), parts, parts),
        st.builds(lambda f, p: f(p / (1 + p**2)), st.sampled_from([exp, atan, cos, Abs]), parts),
        st.builds(lambda f, p: f(1 + p**2), st.sampled_from([sqrt, log]), parts),
        st.builds(
            lambda f, p: f(p),
            st.sampled_from([erf, erfc, tanh]),
            st.sampled_from([t - 30, a + t - 40, 25 * a]),
        ),
    ),
    max_leaves=6,
)
RANGES = st.sampled_from([REAL, POSITIVE, UNIT, (1, oo), (-oo, 0), (-2, 1)])
PLACES = [
    "-45.3",
    "-44.6",
    "-7.7",
    "-1.6",
    "-0.4",
    "-0.003",
    "0.002",
    "0.3",
    "0.97",
    "1.2",
    "29.5",
    "41",
]


@settings(max_examples=80)
@given(FORMULAS, RANGES, RANGES, st.randoms(use_true_random=False))
def test_what_is_proved_holds_near_and_far(expr, first, second, random):
    """The points are the test's own, and mpmath finds the values."""
    domain = Domain({a: first, t: second})
    sign, zero = domain.sign(expr), domain.vanishes(expr)
    values = lambdify((a, t), [expr, tidy(expr, domain)], "mpmath")
    inside = [[p for p in PLACES if lo < float(p) < hi] for lo, hi in (first, second)]
    with mpmath.workdps(120):
        for _ in range(10):
            value, neat = values(*(mpmath.mpf(random.choice(places)) for places in inside))
            assert abs(neat - value) <= 1e-60 * max(1, abs(value))
            assert abs(value) < 1e-100 or (not zero and (sign is None or value * sign > 0))


def test_a_bessel_function_of_whole_order_and_negative_argument():
    domain = Domain({t: (-oo, 0)})
    assert [domain.sign(besseli(n, t)) for n in (0, 1, 2)] == [1, -1, 1]


def test_two_poles_at_the_end_of_a_range_do_not_cancel():
    # This is the integral of exp(−u)/u from 1/t to 4/t. It rises, and tends to log 4 and not to 0.
    assert Domain({t: (0, oo)}).sign(expint(1, 1 / t) - expint(1, 4 / t)) in (1, None)


def test_a_difference_of_one_monotone_function_has_the_sign_of_its_arguments():
    domain = Domain({a: (-oo, oo), b: (1, oo), x: (0, oo)})
    assert domain.sign(erfc(b / x - a) - erfc((b - 1) / x - a)) == -1
    assert domain.sign(erfc(b / x - a) - erfc(2 / x - a)) is None
