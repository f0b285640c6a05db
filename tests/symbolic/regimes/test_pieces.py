"""Cutting a formula at its break points."""

import pytest
from support import number
from sympy import (
    Abs,
    Rational,
    S,
    besseli,
    exp,
    oo,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.symbolic.regimes.pieces import pieces
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


def test_a_hidden_zero_is_a_break_point():
    found = pieces((x**2 - 2 * t * x + t**2) ** Rational(1, 8), x, -oo, oo, Domain({t: REAL}))
    assert [(piece.lo, piece.hi) for piece in found] == [(-oo, t), (t, oo)]


def test_a_bessel_function_may_vary_in_its_order():
    """Skellam's law with rates 2 and 3; the entropy is SciPy's."""
    density = exp(-5) * Rational(2, 3) ** (x / 2) * besseli(Abs(x), 2 * sqrt(6))
    model = hs.Model(density, x, params={}, discrete=True)
    assert number(hs.entropy(model)) == pytest.approx(2.2223856006, rel=1e-8)


def test_a_skew_t_has_no_break_point():
    """That of Jones and Faddy, whose factors 1 ± x/r never vanish."""
    r = sqrt(a + b + x**2)
    shape = (1 + x / r) ** (a + S.Half) * (1 - x / r) ** (b + S.Half)
    assert len(pieces(shape, x, -oo, oo, Domain({a: POSITIVE, b: POSITIVE}))) == 1


def test_a_radical_is_cut_where_its_terms_change_sign():
    found = pieces(Abs(x + sqrt(1 - x) * sqrt(1 + x)), x, S(-1), S(1), Domain({}))
    assert -sqrt(2) / 2 in [piece.lo for piece in found]
    for lo, hi, formula in found:
        assert formula.subs(x, (lo + hi) / 2) > 0
