"""Splitting the ranges where a sign changes."""

from sympy import (
    Rational,
    S,
    Symbol,
    exp,
    oo,
    symbols,
)

import hellsym as hs
from hellsym.symbolic.regimes.splitting import regimes
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


def test_regimes_of_a_whole_number_skip_empty_ranges():
    domain = Domain({a: POSITIVE}, [a])
    found = regimes(domain, lambda cell: cell.domain.decide(cell.put(a - 2)))
    assert [(branch.cell.values, branch.result) for branch in found] == [
        ({a: 1}, -1),
        ({a: 2}, 0),
        ({}, 1),
    ]


def test_a_slice_of_whole_numbers_remembers_what_is_whole():
    domain = Domain({a: POSITIVE, b: POSITIVE}, [a, b])
    found = regimes(domain, lambda cell: cell.domain.decide(cell.put(2 * b - a)))
    (half,) = [branch.cell.domain for branch in found if branch.result == 0]
    assert half.is_integer(3 * a / 2 + 1) and not half.is_integer(a / 4)
    assert all(point[a] % 2 == 0 for point in half.samples(20))


def test_a_known_range_may_bound_a_parameter():
    model = hs.Model(1 / (a + b), x, (-b, a), params={a: POSITIVE}, known={b: (-a, a)})
    assert hs.hellinger(model).j == 1 / (a + b)


def test_a_nonnegative_constant_includes_zero():
    """The density jumps by k at its lower end, and at k = 0 it has a linear zero there."""
    k = Symbol("k", nonnegative=True)
    result = hs.hellinger(hs.Model((k + x - t) * exp(t - x) / (k + 1), x, (t, oo), params=t))
    orders = [
        (result.alpha.subs(k, v), result.log_power.subs(k, v), result.j.subs(k, v)) for v in (0, 1)
    ]
    assert orders == [(2, 1, Rational(1, 4)), (1, 0, S.Half)]


def test_a_formula_that_holds_at_zero_needs_no_case():
    k = Symbol("k", nonnegative=True)
    assert hs.hellinger(hs.Model(1 / (t + k), x, (-k, t), params={t: POSITIVE})).j == 1 / (t + k)
