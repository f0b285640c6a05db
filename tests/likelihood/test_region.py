"""The bounds hold exactly the parameters under which SciPy finds the data possible."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sympy import Piecewise, S, exp, oo, symbols

import hellsym as hs
from hellsym.likelihood import Likelihood
from hellsym.numerics.arrays import on_arrays

x, y, a, b, c, s, t, z, w = symbols("x y a b c s t z w")
POSITIVE, LINE, inf = (0, oo), (-oo, oo), np.inf


def inside(model, data, points, order=None):
    """Whether each point is within the bounds. No point that is has an empty range after it."""
    likelihood = Likelihood(model, 1)
    rows = likelihood.observe(data)
    region = likelihood.region(rows, order)
    assert region.refusal is None
    within = np.ones(len(next(iter(points.values()))), bool)
    earlier = {}
    for symbol, sides in region.bounds.items():
        lo, hi = np.full((2, len(within)), [[-inf], [inf]])
        for bounds, end, tighter in zip(sides, (lo, hi), (np.maximum, np.minimum), strict=True):
            for bound in bounds:
                values = earlier | region.tables(bound, rows)
                found = on_arrays(bound.formula, list(values))(*values.values())
                found = np.broadcast_to(found, (len(within), region.size(bound, rows)))
                tighter(end, tighter.reduce(found, axis=1), out=end)
        assert np.all(lo[within] < hi[within])
        within &= (lo < points[symbol]) & (points[symbol] < hi)
        earlier[symbol] = points[symbol][:, None]
    return within


def cloud(model):
    return dict(zip(model.params, np.random.default_rng(0).normal(0.5, 2, (8, 4000)), strict=False))


@pytest.mark.parametrize(
    "name", ["weibull_min", "genextreme", "genpareto", "uniform", "beta", "pareto", "triang"]
)
@pytest.mark.parametrize(
    "ends", [([0.4, 0.9, 1.3], [0.4, 0.9, 1.3]), ([0.9, 1.4, -inf, 0.1], [0.9, inf, 0.6, 0.5])]
)
def test_families_with_exact_and_censored_rows(name, ends):
    model, (lo, hi) = hs.family(name), np.array(ends)
    points = cloud(model)
    start, end = getattr(stats, name).support(**{s.name: v for s, v in points.items()})
    possible = (start < hi.min()) & (end > lo.max())
    assert possible.sum() > 20
    assert np.array_equal(inside(model, hs.Data.between(lo, hi), points), possible)


@pytest.mark.parametrize("order", list(permutations([a, b])))
def test_any_order_of_linked_ranges(order):
    model = hs.Model(1 / (b - a), x, (a, b), params={a: LINE, b: (a, oo)})
    points = cloud(model)
    possible = (points[a] < 0.2) & (points[b] > 1)
    assert np.array_equal(inside(model, [0.2, 1], points, order), possible)


@pytest.mark.parametrize("params", list(permutations([a, b, c])))
def test_a_frontier_in_any_declared_order(params):
    line = a + b * z + c * w
    row = hs.Model(exp(line - x), x, (line, oo), params=list(params), known=[z, w])
    zs, ws, ys = np.random.default_rng(1).normal(size=(3, 6))
    model = hs.design(row, {"z": zs, "w": ws})
    p = cloud(model)
    possible = (p[a][:, None] + np.outer(p[b], zs) + np.outer(p[c], ws) < ys).all(axis=1)
    assert np.array_equal(inside(model, ys, p), possible)


def test_a_band_is_bounded_by_pairs_of_rows():
    row = hs.Model(S.Half / 2, x, (a + b * z - 2, a + b * z + 2), params=[a, b], known=[z])
    zs, ys = np.array([-1, 0, 1, 1, 2]), np.array([0, 0.3, 1.1, 0.6, 2])
    model = hs.design(row, {"z": zs})
    p = cloud(model)
    possible = (abs(p[a][:, None] + np.outer(p[b], zs) - ys) < 2).all(axis=1)
    assert np.array_equal(inside(model, ys, p), possible)


def test_a_disc():
    density = Piecewise((1 / (S.Pi * t**2), x**2 + y**2 < t**2), (0, True))
    model = hs.Model(density, (x, y), params={t: POSITIVE})
    points = cloud(model)
    assert np.array_equal(inside(model, [[0.3, 0.4], [-1.2, 0.5]], points), points[t] > 1.3)


@pytest.mark.parametrize(("data", "least"), [([1, 3, 2], 3), ([1, 2], 2)])
def test_an_atom_binds_only_if_a_datum_is_on_it(data, least):
    model = hs.Model(1 / t, x, (0, t), params={t: POSITIVE}).censor(right=3)
    points = cloud(model)
    assert np.array_equal(inside(model, data, points), points[t] > least)


def test_an_end_with_no_inverse_is_found_by_bisection():
    model = hs.Model(1 / (t + exp(t)), x, (0, t + exp(t)), params={t: POSITIVE})
    points = cloud(model)
    assert np.array_equal(inside(model, [3, 4], points), points[t] + np.exp(points[t]) > 4)


def test_separate_intervals_give_a_wider_region_and_the_reason():
    likelihood = Likelihood(hs.Model(1 / (1 + t**2), x, (0, 1 + t**2), params={t: LINE}), 1)
    region = likelihood.region(likelihood.observe([3]))
    assert region.bounds[t] == ((), ()) and "separate intervals" in region.refusal


def test_an_end_whose_inverse_rests_on_the_other_end():
    model = hs.Model(exp(-s), x, (a, a + exp(s)), params=[a, s])
    p = cloud(model)
    assert np.array_equal(inside(model, [1, 2], p), (p[a] < 1) & (p[a] + np.exp(p[s]) > 2))
