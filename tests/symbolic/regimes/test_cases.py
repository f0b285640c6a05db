"""Branches that are one function are merged, and cuts are covered where the branches meet."""

from itertools import product

import pytest
from support import assert_proportional
from sympy import (
    EulerGamma,
    Integral,
    Max,
    Piecewise,
    Rational,
    S,
    exp,
    gamma,
    log,
    oo,
    pi,
    polygamma,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import regimes
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


def by_sign(switch, below, above, ranges):
    def work(cell):
        return below if cell.domain.decide(switch) < 0 else above

    return joined(regimes(Domain(ranges), work, ranges))


@pytest.mark.parametrize(
    ("below", "above", "value"),
    [
        (2 - t, t, 1),
        (log(t) / (t - 1), t**2, 1),
        (t**2, log(t) / (t - 1), 1),
        (Integral(exp(-t * x), (x, 0, oo)), t, 1),
        (t, 2 * t, S.NaN),
        (t, 1 / (t - 1), S.NaN),
    ],
)
def test_a_cut_is_covered_only_where_the_pieces_meet(below, above, value):
    assert by_sign(t - 1, below, above, {t: POSITIVE}).subs(t, 1).doit() == value


def test_a_cut_in_two_symbols_is_covered():
    larger = joined(
        regimes(Domain({a: REAL, t: REAL}), lambda c: resolve(Max(a, t, 0), c.domain), [a, t])
    )
    for point in product((-1, 0, 2), repeat=2):
        assert larger.subs(zip((a, t), point, strict=True)) == max(*point, 0)


def test_two_ways_to_write_one_function_are_merged():
    short = sqrt(gamma(2 * t + 1) - gamma(t + 1) ** 2) / t**2
    long = sqrt(2 * gamma(2 * t) - t * gamma(t) ** 2) / t ** Rational(3, 2)
    assert by_sign(t, short, long, {t: (-S.Half, oo)}) == short


def test_functions_that_agree_on_one_side_are_kept_apart():
    assert by_sign(t - 40, 40 - t, t - 40, {t: POSITIVE}).subs(t, 50) == 10


def test_the_extreme_value_prior_is_one_formula():
    z = 1 + t * (x - a) / b
    density = Piecewise((z ** (-1 / t - 1) * exp(-(z ** (-1 / t))) / b, z > 0), (0, True))
    model = hs.Model(density, x, params={a: REAL, b: POSITIVE, t: (-S.Half, oo)})
    spread = pi**2 + 6 * (EulerGamma + polygamma(0, 1 + t)) ** 2
    known = (1 + t) * sqrt(pi**2 * gamma(1 + 2 * t) - gamma(1 + t) ** 2 * spread) / (b * t) ** 2
    prior = hs.prior(model, "jeffreys")
    assert not prior.has(Piecewise)
    assert_proportional(prior, known, [{b: 2, t: Rational(-1, 3)}, {b: 3, t: Rational(5, 4)}])


def test_a_cut_at_which_two_orders_cross_is_left_open():
    branches = regimes(Domain({t: POSITIVE}), lambda c: resolve(Max(t, 1), c.domain), [t])
    assert joined([b._replace(order=b.result) for b in branches]).subs(t, 1) is S.NaN


def test_two_ends_of_one_order_are_not_taken_for_one():
    """At a = b = 1 the density is uniform, and both ends jump: j is 2, where each piece gives 1."""
    density = (x - t) ** (a - 1) * (1 + t - x) ** (b - 1) * gamma(a + b) / (gamma(a) * gamma(b))
    model = hs.Model(density, x, (t, t + 1), params={a: (0, 2), b: (0, 2), t: REAL})
    assert hs.hellinger(model, t).j.subs({a: 1, b: 1}) in (2, S.NaN)


@pytest.mark.parametrize("end", [exp(t), t**2, 1 / t])
def test_a_bound_that_has_no_value_outside_its_cell(end):
    """The step at a lies inside the support where t is beyond log(a), √a or 1/a."""
    step = Piecewise((2, x < a), (1, True))
    ranges = REAL if end == exp(t) else POSITIVE
    model = hs.Model(step, x, (0, end), params={t: ranges}, known={a: REAL}, normalize=True)
    j, speed = hs.hellinger(model).j, abs(end.diff(t))
    for value in (-1, 0, Rational(1, 4)):
        expected = (speed / (end + max(value, 0))).subs(t, 2)
        assert float(j.subs({a: value, t: 2})) == pytest.approx(float(expected))
        given = hs.hellinger(model.given({a: value})).j
        assert float(given.subs(t, 2)) == pytest.approx(float(expected))
