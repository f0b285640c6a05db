"""Signs, roots, pieces and expansions, against answers derived analytically."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import number
from sympy import (
    Abs,
    LambertW,
    Max,
    Mul,
    Rational,
    S,
    atan,
    besselk,
    cos,
    erfc,
    exp,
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

import hellsym as hs
from hellsym.symbolic.asymptotics.expansion import End, converges
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.pieces import pieces
from hellsym.symbolic.regimes.splitting import regimes
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.roots import crossings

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
    ],
)
def test_signs(expr, ranges, sign):
    assert Domain(ranges).sign(expr) == sign


LEAVES = st.sampled_from([t, a, S(1), S(2), S(-3), S.Half])
FORMULAS = st.recursive(
    LEAVES,
    lambda parts: st.one_of(
        st.builds(lambda p, q: p + q, parts, parts),
        st.builds(lambda p, q: p - q, parts, parts),
        st.builds(lambda p, q: p * q, parts, parts),
        st.builds(lambda p, q: p / (1 + q**2), parts, parts),
        st.builds(lambda f, p: f(p / (1 + p**2)), st.sampled_from([exp, atan, cos, Abs]), parts),
        st.builds(lambda f, p: f(1 + p**2), st.sampled_from([sqrt, log]), parts),
    ),
    max_leaves=6,
)
RANGES = st.sampled_from([REAL, POSITIVE, UNIT, (1, oo), (-oo, 0), (-2, 1)])


@settings(max_examples=80)
@given(FORMULAS, RANGES, RANGES)
def test_proved_signs_and_tidy_forms_hold_at_sample_points(expr, first, second):
    domain = Domain({a: first, t: second})
    sign, neat = domain.sign(expr), tidy(expr, domain)
    for at in domain.samples(6):
        value = number(expr, at)
        assert number(neat, at) == pytest.approx(value, rel=1e-9, abs=1e-15)
        assert sign is None or value * sign > 0 or abs(value) < 1e-15


@pytest.mark.parametrize(
    "expr",
    [
        20 - 2 * t - 2 * Abs(t - 10),
        t - 50 + sqrt((t - 50) ** 2),
        2 - erfc(t - 50),
        1 + tanh(t - 500),
    ],
)
def test_what_is_zero_only_near_the_samples_is_not_zero(expr):
    assert not Domain({t: POSITIVE}).is_zero(expr)


def test_a_hidden_zero_is_a_break_point():
    found = pieces((x**2 - 2 * t * x + t**2) ** Rational(1, 8), x, -oo, oo, Domain({t: REAL}))
    assert [(piece.lo, piece.hi) for piece in found] == [(-oo, t), (t, oo)]


@pytest.mark.parametrize("height", [-6, -4, 0, 1, 6])
@pytest.mark.parametrize(("p", "q"), [(3, 4), (-3, 4), (3, -4), (-4, -3)])
def test_every_root_of_a_sum_of_waves_is_found(p, q, height):
    wave = p * cos(2 * x) + q * sin(2 * x) + height
    lead, roots = crossings(wave, x, Domain({x: (-3, 4)}))
    lines = lead * Mul(*((x - root) ** k for root, k in roots.items()))
    both = lambdify(x, wave * lines)
    assert all(both(k / 20 + 0.01) > 0 for k in range(-60, 80))


def test_roots_that_cannot_all_be_found_are_refused():
    with pytest.raises(hs.Unsupported, match="Cannot find and place every x"):
        pieces(Abs(x**5 - t * x + 1), x, -oo, oo, Domain({t: REAL}))


def test_regimes_of_a_whole_number_skip_empty_ranges():
    domain = Domain({a: POSITIVE}, [a])
    found = regimes(domain, lambda cell: cell.domain.decide(cell.put(a - 2)))
    assert [(branch.cell.values, branch.result) for branch in found] == [
        ({a: 1}, -1),
        ({a: 2}, 0),
        ({}, 1),
    ]


@pytest.mark.parametrize(
    ("expr", "place", "coefficient", "power", "logs"),
    [
        ((x**b + x**2) / x**2, 0, 1, b - 2, 0),
        ((a * x) ** b, 0, a**b, b, 0),
        (x - sin(x), 0, Rational(1, 6), 3, 0),
        ((gamma(b + 1) - b * gamma(b)) + x, 0, 1, 1, 0),
        (besselk(0, x), 0, 1, 0, 1),
        (x**x - 1, 0, -1, 1, 1),
        (erfc(x) * exp(x**2), oo, 1 / sqrt(pi), 1, 0),
        (gamma(x + b) / gamma(x), oo, 1, -b, 0),
        (sqrt(x**2 + a) - x, oo, a / 2, 1, 0),
    ],
)
def test_leading_terms(expr, place, coefficient, power, logs):
    domain = Domain({a: POSITIVE, b: (0, 2)})
    lead = End(x, S(place), -1 if place is oo else 1, domain).leading(expr)
    assert tidy(lead.coefficient, domain) == coefficient
    assert (lead.scale.power, lead.scale.logs, bool(lead.scale.growth)) == (power, logs, False)


@pytest.mark.parametrize(
    ("expr", "lo", "hi", "finite"),
    [
        (1 / (x * log(x) ** 2), 2, oo, True),
        (1 / (x * log(x) * log(log(x))), 3, oo, False),
        (exp(-((x + 1) ** b)), 0, oo, True),
        (exp(-(log(x) ** 2)) / x**9, 0, oo, True),
        (exp(-sqrt(log(x))), 2, oo, False),
        (exp(x - exp(x)), -oo, oo, True),
        (1 / x - 1 / (x + 1), 1, oo, True),
    ],
)
def test_convergence(expr, lo, hi, finite):
    assert converges(expr, x, S(lo), S(hi), Domain({b: POSITIVE})) is finite
