"""Matrices and priors for designs, several variables and intensities."""

import numpy as np
import pytest
from support import assert_proportional, cases, point
from sympy import Piecewise, exp, factorial, oo, pi, sqrt, symbols

import hellsym as hs
from hellsym.evaluation import evaluate
from hellsym.model import design
from hellsym.model.files import model_from
from hellsym.parse import parse

x, k, s, t, z = symbols("x k s t z")
COVARIATES, COEFFICIENTS = symbols("z1:5"), symbols("b0:5")
REAL, POSITIVE = (-oo, oo), (0, oo)
TABLE = np.c_[np.ones(200), np.random.default_rng(0).normal(size=(200, 4))]
LINE = COEFFICIENTS[0] + sum(b * z for b, z in zip(COEFFICIENTS[1:], COVARIATES, strict=True))


def regression(density, support=REAL, table=TABLE, discrete=False, **others):
    row = hs.Model(
        density,
        x,
        support,
        params=dict.fromkeys(COEFFICIENTS, REAL) | others,
        known=dict.fromkeys(COVARIATES, REAL),
        discrete=discrete,
    )
    return design(row, dict(zip(COVARIATES, table.T[1:], strict=True)))


def normal(table=TABLE):
    return regression(
        exp(-((x - LINE) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)), table=table, s=POSITIVE
    )


def test_a_normal_regression():
    model = normal()
    assert [hs.prior(model, kind) for kind in ("jeffreys", "full", "joint")] == [s**-6] * 2 + [
        1 / s
    ]


@pytest.mark.parametrize(("kind", "interest"), [("jeffreys", None), ("joint", [COEFFICIENTS])])
def test_a_logistic_regression_has_the_root_of_a_determinant(kind, interest):
    model = regression(exp(x * LINE) / (1 + exp(LINE)), (0, 1), discrete=True)
    prior, ratios = hs.prior(model, kind, interest), []
    for values in np.random.default_rng(1).normal(size=(3, 5)):
        p = 1 / (1 + np.exp(-TABLE @ values))
        expected = np.sqrt(np.linalg.det(TABLE.T * p * (1 - p) @ TABLE))
        ratios.append(evaluate(prior, dict(zip(COEFFICIENTS, values, strict=True))) / expected)
    assert ratios == pytest.approx([ratios[0]] * 3, rel=1e-8)


def test_coefficients_that_mix_are_pointed_to_one_group():
    model = regression(exp(x * LINE - exp(LINE)) / factorial(x), POSITIVE, discrete=True)
    with pytest.raises(hs.Unsupported, match=r"one group, as in interest=\[\(b1, b0, b2"):
        hs.prior(model, "joint", "b1")


def test_collinear_covariates_are_not_identifiable():
    table = TABLE.copy()
    table[:, 4] = table[:, 1] / 3 - table[:, 2]
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.prior(normal(table), "jeffreys")


@pytest.mark.parametrize("table", [TABLE, TABLE.round()], ids=["real", "whole"])
def test_covariates_in_one_predictor_leave_no_sum_in_the_prior(table):
    """In the generalised Pareto shape and log scale, I is [[2, 1], [1, 1 + k]]/((1 + k)(1 + 2k)).

    That is Smith's (1984). Each of the four slopes then adds a factor of 1/(1 + 2k) to det I.
    """
    density = exp(-LINE) * (1 + k * x * exp(-LINE)) ** (-1 / k - 1)
    prior = hs.prior(regression(density, POSITIVE, table, k=POSITIVE), "jeffreys")
    assert prior == 1 / ((1 + k) * sqrt(1 + 2 * k) ** 5)


def test_a_frontier_has_more_break_points_than_parameters():
    model = regression(exp(-(x - LINE) / s) / s, (LINE, oo), s=POSITIVE)
    assert [hs.prior(model, kind) for kind in ("volume", "full")] == [s**-6] * 2
    assert hs.prior(model, "joint", "b1") == 1 / s
    found = evaluate(hs.hellinger_matrix(model).distance, {s: 2})[:5, :5]
    sizes = abs(TABLE).sum(axis=0)
    apart = abs(TABLE[:, :, None] - TABLE[:, None, :]).sum(axis=0)
    assert found == pytest.approx((sizes + sizes[:, None] - apart) / 4)


def test_a_frontier_with_an_unknown_shape_has_the_prior_of_one_threshold():
    def weibull(end):
        return k * ((x - end) / s) ** (k - 1) * exp(-(((x - end) / s) ** k)) / s

    model = regression(weibull(LINE), (LINE, oo), s=POSITIVE, k=POSITIVE)
    single = hs.Model(weibull(t), x, (t, oo), params={t: REAL, s: POSITIVE, k: POSITIVE})
    ours, theirs = (
        evaluate(hs.prior(each, "joint", k), {k: [0.5, 1.5, 3, 9], s: [1, 2, 3, 4]})
        for each in (model, single)
    )
    assert ours / theirs == pytest.approx(ours[0] / theirs[0], rel=1e-7)


@pytest.mark.parametrize(
    "case", [case for case in cases("vectors") if "jeffreys" in case.values[0]]
)
def test_several_variables(case):
    model, points = model_from(case), [point(at) for at in case["at"]]
    assert_proportional(hs.prior(model, "jeffreys"), parse(case["jeffreys"]), points)
    for interest, expected in case.get("joint", {}).items():
        assert_proportional(hs.prior(model, "joint", interest), parse(expected), points)


def test_the_reference_prior_adds_the_rates_of_rows_on_each_side():
    # Each row's end moves at the rate 2t·|z|, outwards or inwards with the sign of z.
    row = hs.Model(exp(t**2 * z - x), x, (t**2 * z, oo), params={t: POSITIVE}, known={z: REAL})
    assert hs.prior(design(row, {z: TABLE[:, 1]}), "reference") == t


def test_a_jump_in_the_rate_of_a_process():
    # The place is a jump of weight (√a − √b)², and the rates have information t/a and (10 − t)/b.
    a, b = symbols("a b")
    rate = Piecewise((a, x < t), (b, True))
    ranges = {t: (0, 10), a: POSITIVE, b: POSITIVE}
    model = hs.Model(rate, x, (0, 10), params=ranges, intensity=True)
    points = [{t: 1, a: 2, b: 3}, {t: 7, a: 5, b: 1}]
    volume = (sqrt(a) - sqrt(b)) ** 2 * sqrt(t * (10 - t) / (a * b))
    assert_proportional(hs.prior(model, "volume"), volume, points)
    assert_proportional(hs.prior(model, "joint", t), 1 / sqrt(a * b), points)
