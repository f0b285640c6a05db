"""Unexpanded sums and determinants, against NumPy and exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from sympy import (
    Abs,
    Matrix,
    Piecewise,
    Rational,
    S,
    exp,
    lambdify,
    latex,
    oo,
    pretty,
    sqrt,
    symbols,
)

from hellsym.evaluation import evaluate
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.row_table import RowTable
from hellsym.numerics.rows import RowSum, row_sum

a, b, z, v = symbols("a b z v")
Z, V = np.random.default_rng(0).normal(size=(2, 150))
ROWS = RowTable({z: Z, v: V})
TOTAL = row_sum(v**2 / (1 + exp(a + b * z)), ROWS)


def direct(a, b):
    return np.sum(V**2 / (1 + np.exp(a + b * Z)))


def test_every_route_gives_the_value():
    expected = pytest.approx(direct(0.5, -2), rel=1e-12)
    assert float(TOTAL.subs({a: 0.5, b: -2})) == expected
    assert float(TOTAL.subs(a, b**2 / 8).evalf(subs={b: -2})) == expected
    assert evaluate(TOTAL, {a: 0.5, b: -2}) == expected
    for module in ("numpy", "math", "mpmath"):
        assert lambdify([a, b], TOTAL, module)(0.5, -2) == expected
    assert float(TOTAL.doit().xreplace({a: 0.5, b: -2})) == expected
    assert pickle.loads(pickle.dumps(TOTAL)) == TOTAL


def test_arrays_broadcast():
    values = evaluate(TOTAL, {a: np.array([[0], [1]]), b: np.array([1, 2, 3])})
    assert values == pytest.approx(np.array([[direct(p, q) for q in (1, 2, 3)] for p in (0, 1)]))


def test_the_chain_rule():
    slope = TOTAL.subs(a, b**2).diff(b)
    numerical = (direct(1.0001**2, 1.0001) - direct(0.9999**2, 0.9999)) / 2e-4
    assert evaluate(slope, {b: 1}) == pytest.approx(numerical, rel=1e-6)


def test_the_covariates_are_bound_and_constants_come_out():
    assert TOTAL.free_symbols == {a, b}
    assert TOTAL.subs(z, 1) == TOTAL
    scaled = row_sum(Abs(a * z) * exp(b + z), ROWS)
    assert all(not total.free_symbols for total in scaled.atoms(RowSum))
    assert evaluate(scaled, {a: -2, b: 0}) == pytest.approx(2 * np.sum(abs(Z) * np.exp(Z)))


def test_sums_over_other_rows_differ():
    assert row_sum(z**2, ROWS) == row_sum(z**2, RowTable({z: Z}))
    assert row_sum(z**2, ROWS) != row_sum(z**2, RowTable({z: V}))


def test_a_sum_that_cancels_keeps_its_digits():
    entries = [*Z, *-Z, 1e-20]
    assert float(row_sum(z, RowTable({z: entries}))) == pytest.approx(1e-20, abs=0)
    odd = row_sum(z * exp(b * z**2), RowTable({z: entries}))
    assert evaluate(odd, {b: 0.1}) == pytest.approx(1e-20, abs=0)
    exact = sum(Fraction(repr(entry)) ** 2 for entry in Z.tolist())
    assert abs(row_sum(z**2, ROWS).evalf(40) - Rational(exact)) < 1e-36


def test_conditions():
    assert float(row_sum(sqrt(z), ROWS, z > 0)) == pytest.approx(np.sqrt(Z[Z > 0]).sum())
    assert evaluate(row_sum(v, ROWS, z > a), {a: 1}) == pytest.approx(V[Z > 1].sum())
    assert row_sum(v, ROWS, z > 100) == 0


def test_printing():
    total = row_sum(z * exp(b * z), ROWS, v > 0)
    assert str(total) == pretty(total) == "RowSum(z*exp(b*z), v > 0)"
    assert latex(total**2) == r"\left(\sum_{i:\, v_{i} > 0} z_{i} e^{b z_{i}}\right)^{2}"


def test_a_determinant_that_nearly_cancels():
    hilbert = Matrix(8, 8, lambda i, k: 1 / (a + i + k))
    spread, at = Determinant.of(hilbert.tolist()), {a: Rational(3, 2)}
    exact = hilbert.subs(at).det()
    assert abs(spread.subs(at).evalf(20) / exact - 1) < 1e-19
    assert evaluate(spread, {a: 1.5}) == pytest.approx(float(exact), rel=1e-8, abs=0)


def test_an_entry_near_zero_needs_no_digits_of_its_own():
    """Nor does it excuse the others: the bound is that of the worst corner, to first order."""
    values, errors = np.array([2.0, 1e-20, 3.0]), np.array([1e-9, 1e-12, 2e-9])
    assert Determinant.array_log_change(values, errors) == pytest.approx(1e-9 / 2 + 2e-9 / 3)
    nearly_singular = [1.0, 1 - 1e-6, 1.0]
    assert Determinant.array_log_change(nearly_singular, [1e-12] * 3) == pytest.approx(2e-6, 1e-3)
    assert Determinant.array_log_change(nearly_singular, [1e-6] * 3) == np.inf


def test_a_determinant_of_sums():
    rows = [[row_sum(p * q * exp(b * z), ROWS) for p in (S.One, z, v)] for q in (S.One, z, v)]
    spread, x = Determinant.of(rows), np.c_[np.ones(150), Z, V]

    def expected(b):
        return np.linalg.det(x.T @ (np.exp(b * Z)[:, None] * x))

    assert lambdify([b], spread)(np.array([0.0, 1.0])) == pytest.approx([expected(0), expected(1)])
    slope = (expected(1.0001) - expected(0.9999)) / 2e-4
    assert evaluate(spread.diff(b), {b: 1}) == pytest.approx(slope, rel=1e-6)
    assert pickle.loads(pickle.dumps(spread)) == spread


def test_an_infinite_sum_is_not_taken_for_zero():
    total = row_sum(Piecewise((a * z, z < a), (oo, True)), RowTable({z: [0, 1, 2.5]}))
    assert exp(total).subs(a, 2) == oo and float(total.subs(a, 3)) == 10.5
