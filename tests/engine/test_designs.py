"""Designs against the sums that the textbooks give, computed here with NumPy."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from support import K, assert_proportional, number
from sympy import (
    Abs,
    Max,
    Min,
    Piecewise,
    Rational,
    S,
    Symbol,
    exp,
    factorial,
    gamma,
    lambdify,
    oo,
    pi,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym import design, evaluate
from hellsym.engine.analysis import LocalAnalysis
from hellsym.numerics.rows import RowSum
from hellsym.symbolic.regimes.splitting import Cell

y, a, b, c, s, t, z, v, k = symbols("y a b c s t z v k")
REAL, POSITIVE = (-oo, oo), (0, oo)
Z = np.random.default_rng(1).normal(size=300)
V = np.random.default_rng(2).uniform(size=300)


def normal(mean, scale=1):
    return exp(-((y - mean) ** 2) / (2 * scale**2)) / (scale * sqrt(2 * pi))


def frontier(edge, params, known, shape=1, scale=1):
    u = (y - edge) / scale
    density = u ** (shape - 1) * exp(-u) / (gamma(shape) * scale)
    return hs.Model(density, y, (edge, oo), params=params, known=known)


def floats(matrix, at):
    return np.array([[evaluate(entry, at) for entry in row] for row in matrix.tolist()])


def test_linear_regression_has_the_gram_matrix():
    row = hs.Model(normal(a + b * z, s), y, params={a: REAL, b: REAL, s: POSITIVE}, known=[z])
    model = design(row, {"z": Z}, weights=V)
    x = np.c_[np.ones(300), Z]
    information = floats(hs.fisher(model), {a: 0, b: 1, s: 2})
    assert information[:2, :2] == pytest.approx(x.T @ (V[:, None] * x) / 4, rel=1e-9)
    assert information[2] == pytest.approx([0, 0, V.sum() / 2])
    assert hs.prior(model, "jeffreys") == s**-3
    assert hs.prior(model, "joint") == 1 / s


def test_logistic_regression_prints_short_and_evaluates_on_arrays():
    eta = a + b * z + c * v
    row = hs.Model(
        exp(y * eta) / (1 + exp(eta)), y, (0, 1), params=[a, b, c], known=[z, v], discrete=True
    )
    model = design(row, {"z": Z, "v": V})
    prior, x = hs.prior(model, "jeffreys"), np.c_[np.ones(300), Z, V]
    points = np.array([[0, 0, 0], [1, -2, 0.5], [-3, 1, 4]])
    weights = expit(points @ x.T) * expit(-points @ x.T)
    expected = np.sqrt([np.linalg.det(x.T @ (w[:, None] * x)) for w in weights])
    ours = evaluate(prior, dict(zip((a, b, c), points.T, strict=True)))
    assert ours / ours[0] == pytest.approx(expected / expected[0], rel=1e-8)
    assert lambdify([a, b, c], prior)(*points.T) == pytest.approx(ours, rel=1e-8)
    assert number(prior, {a: 1, b: -2, c: S.Half}) == pytest.approx(ours[1], rel=1e-8)
    assert len(str(hs.hellinger(model, b).j)) < 120


def test_poisson_regression_takes_the_intercept_out_of_the_sums():
    mean = exp(a + b * z)
    row = hs.Model(
        mean**y * exp(-mean) / factorial(y), y, (0, oo), params=[a, b], known=[z], discrete=True
    )
    j = hs.hellinger(design(row, {"z": Z}), b).j
    assert not any(total.has(a) for total in j.atoms(RowSum))
    assert evaluate(j, {a: 1, b: 0.3}) == pytest.approx(np.sum(Z**2 * np.exp(1 + 0.3 * Z)) / 4)


@pytest.mark.parametrize("shape", [S.One, S.Half, Rational(3, 2)])
def test_a_frontier_adds_the_terms_of_its_rows(shape):
    model = design(frontier(a + b * z, {a: REAL, b: REAL, s: POSITIVE}, [z], shape, s), {"z": Z})
    h = hs.hellinger(model, {a: 1, b: -2})
    expected = float(K(shape) / gamma(shape)) * np.sum(abs((1 - 2 * Z) / 3) ** float(shape))
    assert h.alpha == shape
    assert number(h.j, {s: 3}) == pytest.approx(expected)
    assert hs.prior(model, "volume") == s**-3


def test_a_direction_may_be_symbolic():
    model = design(frontier(a + b * z, [a, b], [z]), {"z": Z})
    j = hs.hellinger(model, {a: 1, b: t}).j
    assert evaluate(j, {t: 0.7}) == pytest.approx(abs(1 + 0.7 * Z).sum())


def test_a_small_design_is_the_same_as_its_rows_joined():
    row = frontier(a + b * z, {a: REAL, b: REAL, s: POSITIVE}, [z], scale=s)
    rows = [-1, 0, 0, Rational(1, 3), 2]
    joined = hs.independent(row.given({z: value}) for value in rows)
    ours = hs.hellinger_matrix(design(row, {z: rows}))
    assert ours.distance == hs.hellinger_matrix(joined).distance


def test_rows_of_zero_leave_the_order_to_the_smooth_part():
    row = hs.Model(t * exp(-t * (y - t * z)), y, (t * z, oo), params={t: POSITIVE}, known=[z])
    still, moving = (hs.hellinger(design(row, {"z": rows})) for rows in ([0, 0], [0, 0, -3]))
    assert (still.alpha, still.j) == (2, 1 / (2 * t**2))
    assert (moving.alpha, moving.j) == (1, 3 * t)


def test_a_jump_that_closes_on_some_rows():
    """With z = 0 the density is flat, and those rows say nothing."""
    density = Piecewise((1, y < t), (1 + z, True)) / (1 + z * (1 - t))
    row = hs.Model(density, y, (0, 1), params={t: (0, 1)}, known={z: (-1, oo)})
    rows = np.r_[0, 0, V - 0.5]
    expected = np.sum((np.sqrt(1 + rows) - 1) ** 2 / (1 + rows * 0.6))
    assert evaluate(hs.hellinger(design(row, {"z": rows})).j, {t: 0.4}) == pytest.approx(expected)
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.hellinger(design(row, {"z": [0, 0]}))


def test_the_roughest_rows_set_the_order():
    row = frontier(t, [t], {k: POSITIVE}, shape=k)
    h = hs.hellinger(design(row, {"k": [3, 1.5, 2, 1.5, *(3 + V)]}))
    assert h.alpha == Rational(3, 2)
    assert number(h.j) == pytest.approx(2 * number(K(h.alpha) / gamma(h.alpha)))
    smooth = hs.hellinger(design(row, {"k": 3 + V}))
    assert (smooth.alpha, number(smooth.j)) == (2, pytest.approx(np.sum(1 / (1 + V)) / 4))
    with pytest.raises(hs.Unsupported, match="over the rows"):
        hs.hellinger(design(row, {"k": 0.5 + V}))


def test_a_support_that_turns_round_with_the_sign_of_a_covariate():
    support = (Min(0, t * z), Max(0, t * z))
    row = hs.Model(1 / (t * Abs(z)), y, support, params={t: POSITIVE}, known=[z])
    assert hs.hellinger(design(row, {"z": Z})).j == 300 / t
    with pytest.raises(hs.InvalidModel, match="z = 0"):
        design(row, {"z": [1, 0, -1]})


def test_a_kink_chooses_its_rows_inside_the_sum():
    row = hs.Model(
        normal(a + b * Max(z - t, 0)), y, params={a: REAL, b: POSITIVE, t: (-1, 1)}, known=[z]
    )
    model = design(row, {"z": Z})
    x = np.c_[np.ones(300), np.maximum(Z - 0.2, 0), -2.0 * (Z > 0.2)]
    information = hs.fisher(model)
    assert information[0, 0] == 300
    assert floats(information, {a: 0, b: 2, t: 0.2}) == pytest.approx(x.T @ x)


def test_where_no_row_lies_beyond_a_kink_the_others_give_the_order():
    edge = Max(z - t, 0)
    row = hs.Model(t * exp(-t * (y - edge)), y, (edge, oo), params={t: POSITIVE}, known=[z])
    h = hs.hellinger(design(row, {"z": [1, 2, 3]}))
    assert (h.alpha.subs(t, 1.5), number(h.j, {t: 1.5})) == (1, pytest.approx(3))
    assert (h.alpha.subs(t, 4), number(h.j, {t: 4})) == (2, pytest.approx(3 / 64))


@pytest.mark.parametrize(
    "row",
    [
        lambda known: hs.Model(normal(a + b * z + c * v), y, params=[a, b, c], known=known),
        lambda known: frontier(a + b * z + c * v, [a, b, c], known),
    ],
)
def test_collinear_columns_are_not_identifiable(row):
    model = design(row([z, v]), {"z": V, "v": 1 - 3 * V})
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.prior(model, "volume")
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.hellinger(model, {a: -1, b: 3, c: 1})


def test_rows_may_lie_on_the_ends_of_a_range():
    rate = a + b * z
    row = hs.Model(
        rate * exp(-rate * y), y, POSITIVE, params={a: POSITIVE, b: POSITIVE}, known={z: (0, 1)}
    )
    rows = np.r_[0, 1, 1, V]
    x = np.c_[np.ones(303), rows] / (2 + 3 * rows[:, None])
    assert floats(hs.fisher(design(row, {"z": rows})), {a: 2, b: 3}) == pytest.approx(x.T @ x)


def test_censored_rows_add_their_atoms():
    row = hs.Model(t * exp(-t * y), y, POSITIVE, params={t: POSITIVE}).censor(
        right=c, known={c: POSITIVE}
    )
    j = hs.hellinger(design(row, {"c": V})).j
    assert evaluate(j, {t: 2}) == pytest.approx(np.sum(1 - np.exp(-2 * V)) / 16)


def test_the_ball_of_a_frontier_whose_rows_change_their_weights():
    """For α = 1 the ball is a polygon, whose corners lie where a row's edge stands still."""
    rows = np.array([0.5, 1, 2, 4])
    row = frontier(a + b * z, {a: POSITIVE, b: POSITIVE}, {z: POSITIVE}, scale=a + z)
    prior = hs.prior(design(row, {"z": rows}), "volume")

    def area(value):
        ways = np.array([[-r, 1] for r in rows])
        lengths = abs(ways @ np.array([np.ones(4), rows])) @ (1 / (value + rows))
        corners = ways / lengths[:, None]
        corners = np.r_[corners, -corners[:1]]
        return abs(np.sum(corners[:-1, 0] * corners[1:, 1] - corners[1:, 0] * corners[:-1, 1]))

    ratio = evaluate(prior, {a: 0.5, b: 1}) / evaluate(prior, {a: 3, b: 2})
    assert ratio == pytest.approx(area(3) / area(0.5), rel=1e-7)


def test_a_shared_constant_splits_the_answer():
    row = frontier(t * z, [t], {z: REAL, k: POSITIVE}, shape=k)
    h = hs.hellinger(design(row, {"z": Z}, shared=["k"]))
    assert number(h.j, {k: 1}) == pytest.approx(abs(Z).sum())
    assert number(h.j, {k: 4}) == pytest.approx((Z**2).sum() / 8)


def test_rows_with_several_variables_or_an_intensity():
    x = Symbol("x")
    pair = hs.Model(
        exp(t * z * x - y), (x, y), {x: (0, 1), y: (t * z * x, oo)}, params=[t], known=[z]
    )
    assert number(hs.hellinger(design(pair, {"z": Z})).j) == pytest.approx(abs(Z).sum() / 2)
    events = hs.Model(t * z, y, (0, 2), params={t: POSITIVE}, known={z: POSITIVE}, intensity=True)
    assert number(hs.fisher(design(events, {"z": V}))[0], {t: 4}) == pytest.approx(V.sum() / 2)


def test_a_design_joins_other_models():
    row = hs.Model(normal(a + b * z), y, params=[a, b], known=[z])
    both = hs.independent(design(row, {"z": Z}), hs.Model(normal(b), y, params=[b]))
    assert number(hs.fisher(both)[1, 1]) == pytest.approx((Z**2).sum() + 1)
    assert [block.rows[-1] for block in both.blocks] == [299, 300]


def test_the_term_of_an_edge_parts_by_the_way_it_moves():
    model = design(frontier(t * z, [t], [z]), {"z": Z})
    (site,) = LocalAnalysis(model, Cell(model.domain)).sites
    rates = site.by_sign(z)
    assert [float(rates[1]), float(rates[-1])] == pytest.approx([Z[Z > 0].sum(), -Z[Z < 0].sum()])


def test_results_travel_by_pickle():
    row = hs.Model(normal(exp(b * z)), y, params=[b], known=[z])
    h = hs.hellinger(design(row, {"z": Z}))
    again = pickle.loads(pickle.dumps(h))
    assert (again.j, again.model) == (h.j, h.model)
    assert_proportional(again.prior, sqrt(h.j), [{b: 0}, {b: S.Half}])


def test_counts_that_are_censored_far_out():
    row = hs.Model(
        "exp(x*t*z - exp(t*z))/factorial(x)", "x", (0, "oo"), params="t", known="z", discrete=True
    )
    covariates, counts = np.linspace(-4, 4, 30), np.arange(50)[:, None]
    means = np.exp(covariates)
    below = (stats.poisson.pmf(counts, means) * (counts - means) ** 2).sum(0)
    beyond = (50 * stats.poisson.pmf(50, means)) ** 2 / stats.poisson.sf(49, means)
    found = hs.fisher(hs.design(row.censor(right=50), {"z": covariates}))[0, 0]
    assert hs.evaluate(found, {"t": 1}) == pytest.approx(covariates**2 @ (below + beyond))
