"""Exponentials, powers of numbers and logarithms of numbers cancel however they are spelt."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Add, Mul, Rational, S, exp, log, oo, sqrt
from sympy.abc import a, b, k, s

from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain

DOMAIN = Domain({a: (-oo, oo), b: (-oo, 0), k: (0, oo), s: (0, oo)})
BOUND = Rational(73, 10)
EQUAL = [
    (exp((a - b) / s), exp(a / s - b / s)),
    (exp((k / s) ** a), exp(k**a / s**a)),
    (exp((BOUND * exp(-a)) ** k), exp(73**k * exp(-a * k) / 10**k)),
    (exp(exp((a - b) / s)), exp(exp(a / s) * exp(-b / s))),
    (exp((sqrt(k) + a / sqrt(k)) ** 2), exp(2 * a) * exp(k + a**2 / k)),
    (exp((a - log(BOUND)) ** 2), exp((log(73) - log(10) - a) ** 2)),
    ((2**k + s) * (5**k + s), 10**k + s * 2**k + s * 5**k + s**2),
    ((exp(BOUND / s) + 1) * exp(1 / (2 * s)), exp(Rational(39, 5) / s) + exp(1 / (2 * s))),
    (a * log(BOUND), a * log(73) - a * log(10)),
]


@pytest.mark.parametrize(("first", "second"), EQUAL, ids=str)
def test_two_spellings_cancel(first, second):
    assert tidy(s * first - s * second + a, DOMAIN) == a


PARTS = st.sampled_from([*(e for pair in EQUAL for e in pair), a, b, log(6), (3 / S(2)) ** b, 6**b])
TERMS = st.builds(
    lambda number, factors: number * Mul(*(base**n for base, n in factors)),
    st.integers(-3, 3),
    st.lists(st.tuples(PARTS, st.sampled_from([1, 1, 2, -1])), min_size=1, max_size=2),
)


@settings(max_examples=40, deadline=None)
@given(st.lists(TERMS, min_size=2, max_size=4))
def test_the_value_is_kept(terms):
    at = {a: Rational(7, 11), b: Rational(-5, 13), k: Rational(9, 17), s: Rational(43, 19)}
    values = [term.evalf(40, subs=at) for term in terms]
    found = paper_form(tidy(Add(*terms), DOMAIN)).evalf(40, subs=at)
    assert abs(found - sum(values)) <= 1e-25 * sum(map(abs, values))
