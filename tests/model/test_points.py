"""Every form of a point is read alike."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sympy import Rational, Symbol, binomial, exp, oo, pi
from sympy.abc import a, b, n, t, x

import hellsym as hs
from hellsym.model.points import read_point

WAITING = hs.Model(t * exp(-t * x), x, (0, oo), params={t: (0, oo)})
UNIFORM = hs.Model(1 / (b - a), x, (a, b), params={b: (a, oo), a: (-oo, oo)})
HALF = Rational(1, 2)


@pytest.mark.parametrize(
    "value",
    [0.5, "1/2", " .5", HALF, Fraction(1, 2), Decimal("0.5"), np.float32(0.5), np.array(0.5)],
    ids=repr,
)
def test_every_form_of_one_value(value):
    forms = [value, (value,), [value], {t: value}, {"t": value}, {Symbol("t", real=True): value}]
    assert [read_point(WAITING, at) for at in forms] == [{t: HALF}] * len(forms)


def test_sequences_follow_the_declared_order():
    pandas = pytest.importorskip("pandas")
    forms = [(3, 1), np.array([3, 1]), pandas.Series([3.0, 1.0]), pandas.Series({"a": 1, "b": 3})]
    assert all(read_point(UNIFORM, at) == {b: 3, a: 1} for at in forms)


@given(st.floats(1e-300, 1e300))
def test_a_float_stays_the_number_that_it_is(value):
    assert float(read_point(WAITING, value)[t]) == value


def test_a_float_is_read_in_its_shortest_form():
    assert [read_point(WAITING, v)[t] for v in (0.1, 1 / 3, np.pi)] == [
        HALF / 5,
        Rational(1, 3),
        pi,
    ]


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        (1, "one value for each parameter"),
        ({a: 1}, "no value for b"),
        ({"c": 1}, "c is not a symbol"),
        ({a: 1, "a": 2}, "two values"),
        ((1, 1), "outside its range"),
        ((oo, 1), "finite real"),
        (("u", 1), "finite real"),
        ((float("nan"), 1), "not a real number"),
        ((True, 0), "a number"),
    ],
)
def test_a_bad_point_is_named(at, cause):
    with pytest.raises(hs.InvalidModel, match=cause):
        read_point(UNIFORM, at)


def test_whole_numbers():
    density = binomial(n, x) * t**x * (1 - t) ** (n - x)
    model = hs.Model(density, x, (0, n), params={t: (0, 1)}, known={n: (0, oo)}, discrete=True)
    assert read_point(model, {n: 3.0, t: 0.5}) == {n: 3, t: HALF}
    with pytest.raises(hs.InvalidModel, match="whole number"):
        read_point(model, {n: 2.5}, complete=False)
