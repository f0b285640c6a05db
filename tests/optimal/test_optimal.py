"""Optimal designs, against known optima and against a linear program on a grid of directions."""

import numpy as np
import pytest
from scipy.optimize import linprog
from support import K
from sympy import Piecewise, Rational, S, exp, factorial, gamma, oo, pi, sqrt, symbols

import hellsym as hs

x, a, b, c, s, z = symbols("x a b c s z")
LINE, GRID = (-oo, oo), np.linspace(-1, 1, 21)


def normal(mean, params, sd=1):
    density = exp(-((x - mean) ** 2) / (2 * sd**2)) / (sd * sqrt(2 * pi))
    return hs.Model(density, x, params=params, known=[z])


def frontier(edge, params, shape=S.One):
    density = (x - edge) ** (shape - 1) * exp(edge - x) / gamma(shape)
    return hs.Model(density, x, (edge, oo), params=params, known=[z])


def on_a_circle(table):
    """The best least J on a fine grid of directions in the plane, from J(u) for each candidate."""
    angles = np.linspace(0, np.pi, 4000)
    rows = table(np.cos(angles)[:, None], np.sin(angles)[:, None])
    count = rows.shape[1]
    return -linprog(
        np.r_[np.zeros(count), -1],
        np.c_[-rows, np.ones(len(rows))],
        np.zeros(len(rows)),
        [np.r_[np.ones(count), 0]],
        [1],
    ).fun


def test_a_quadratic_with_normal_errors_is_e_optimal():
    best = hs.optimal_design(normal(a + b * z + c * z**2, [a, b, c]), {"z": GRID})
    assert best.weights[[0, 10, 20]] == pytest.approx([0.2, 0.6, 0.2], abs=1e-4)
    assert best.criterion == pytest.approx(0.2 / 4) and best.gap < 1e-6
    assert "0.6000" in repr(best) and "0.6000" in best._repr_markdown_()


def test_a_quadratic_with_exponential_errors_uses_every_point():
    best = hs.optimal_design(frontier(a + b * z + c * z**2, [a, b, c]), {"z": GRID})
    assert best.criterion == pytest.approx(0.37584, abs=5e-6) and best.gap < 1e-6
    assert best.weights.min() > 0 and best.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("shape", [Rational(1, 2), Rational(3, 2)])
def test_gamma_errors(shape):
    zs, alpha = np.array([-0.5, 0, 0.25, 1, 2]), float(shape)
    best = hs.optimal_design(frontier(a + b * z, [a, b], shape), {"z": zs})
    constant = float(K(shape) / gamma(shape))
    # Below α = 1 the minima are cusps, at the directions that hold one row still.
    cusps = np.abs(zs[:, None] - zs) ** alpha / np.hypot(1, zs)[:, None] ** alpha
    expected = on_a_circle(lambda u, v: cusps if alpha < 1 else np.abs(u + v * zs) ** alpha)
    assert best.criterion == pytest.approx(constant * expected, rel=1e-5)


def test_a_design_that_depends_on_the_parameters():
    rate, zs = exp(a + b * z), np.linspace(0, 4, 9)
    model = hs.Model(
        rate**x * exp(-rate) / factorial(x), x, (0, oo), params=[a, b], known=[z], discrete=True
    )
    with pytest.raises(hs.InvalidModel, match="at="):
        hs.optimal_design(model, zs)
    best = hs.optimal_design(model, zs, at=(0, -1))
    expected = on_a_circle(lambda u, v: np.exp(-zs) * (u + v * zs) ** 2 / 4)
    assert best.criterion == pytest.approx(expected, rel=1e-5)


def test_rows_with_formulas_of_their_own():
    """Only rows beyond the bend at z = 1 tell of the slope."""
    zs = np.array([0, 0.5, 2, 3])
    model = normal(a + b * Piecewise((z - 1, z > 1), (0, True)), {a: LINE, b: LINE, s: (0, oo)}, s)
    best = hs.optimal_design(model.given({s: 1}), {"z": zs})
    expected = on_a_circle(lambda u, v: (u + v * np.maximum(zs - 1, 0)) ** 2 / 4)
    assert best.criterion == pytest.approx(expected, rel=1e-5)


def test_a_criterion_of_zero_is_refused_with_its_direction():
    with pytest.raises(hs.Unsupported, match="combination of a, b"):
        hs.optimal_design(normal(a + b * z, [a, b]), {"z": [2, 2]})
    ranges = {a: LINE, b: LINE, s: (0, oo)}
    scaled = hs.Model(exp((a + b * z - x) / s) / s, x, (a + b * z, oo), params=ranges, known=[z])
    with pytest.raises(hs.Unsupported, match=r"along s.*given"):
        hs.optimal_design(scaled, GRID, at={s: 1})


def test_a_design_of_many_points_prints():
    rows = hs.design(normal(a + b * z, [a, b]), GRID)
    even = hs.OptimalDesign(np.full(21, 1 / 21), 1.0, 0.0, S(2), rows)
    assert "(13 more)" in repr(even) and "(13 more)" in even._repr_markdown_()
