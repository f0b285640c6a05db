"""Factoring, against SymPy."""

from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import (
    Mul,
    S,
    exp,
    expand,
    factor_list,
    log,
    oo,
    symbols,
)

from hellsym.symbolic.signs.polynomials import factorise

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


FACTORS = st.builds(
    lambda terms: sum(c * g for c, g in terms),
    st.lists(
        st.tuples(st.integers(-4, 4), st.sampled_from([S(1), t, a, t**2, a * t, log(t)])),
        max_size=3,
    ),
)


@settings(max_examples=60)
@given(st.lists(FACTORS, min_size=1, max_size=3))
def test_factors_multiply_back_and_are_irreducible(factors):
    expr = expand(Mul(*factors))
    number, found = factorise(expr)
    assert expand(number * Mul(*(base**k for base, k in found.items()))) == expr
    assert sum(found.values()) == sum(k for _, k in factor_list(expr)[1])


def test_one_plus_a_fractional_power_is_left_whole():
    """Its factors in the eighth root have no sign that can be proved."""
    total = 1 + x ** (S(5) / 8)
    assert factorise(total) == (1, {total: 1})


def test_powers_of_numbers_are_split_only_if_they_are_related():
    assert factorise(10**t + 2**t + 5**t + 1) == (1, {2**t + 1: 1, 5**t + 1: 1})
    assert factorise(10**t + 6**t) == (1, {10**t + 6**t: 1})


def test_a_huge_degree_in_an_exponential_is_not_factored():
    total = exp(73 * t / 5) - 2 * exp(39 * t / 5) + exp(t)
    assert factorise(total) == (1, {total: 1})
