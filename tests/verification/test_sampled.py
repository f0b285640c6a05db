"""The witness in floats: many rows, and several variables. The claims are derived by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import dblquad
from scipy.special import expit
from support import K
from sympy import (
    Piecewise,
    Rational,
    S,
    exp,
    factor_terms,
    factorial,
    gamma,
    lambdify,
    log,
    oo,
    pi,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.model import design
from hellsym.verification.distance import Distance
from hellsym.verification.effort import Inaccurate, Meter
from hellsym.verification.faces import VariableCuts, cuts_of, faces_of
from hellsym.verification.floats import Workspace
from hellsym.verification.trial import Claim, Trial, along

x, y, z, w, t, a, b = symbols("x y z w t a b")
LINE, POSITIVE = (-oo, oo), (0, oo)
Z, W = np.random.default_rng(1).normal(size=(2, 2000))
ERROR = x - t * z - w


def phi(u):
    return exp(-(u**2) / 2) / sqrt(2 * pi)


def assert_only_the_truth_is_confirmed(model, j, **claim):
    """One variable is held to the same standard on any number of rows."""
    wrong = j * (1.0001 if len(model.blocks[0].model.variables) == 1 else 1.02)
    assert hs.verify(model, at=0.6, j=j, timeout=None, **claim).status == "confirmed"
    assert hs.verify(model, at=0.6, j=wrong, timeout=None, **claim).status == "refuted"


# name: density, support, options, α, j at t = 0.6
ROWS = {
    "normal": (phi(ERROR), LINE, {}, 2, np.sum(Z**2) / 4),
    "pole": (
        exp(-ERROR) / sqrt(pi * ERROR),
        (t * z + w, oo),
        {},
        S.Half,
        K(S.Half) / gamma(S.Half) * np.sum(abs(Z) ** 0.5),
    ),
    "counts of every size": (
        exp(x * (t * z + 2 * w) - exp(t * z + 2 * w)) / factorial(x),
        POSITIVE,
        {"discrete": True},
        2,
        np.sum(Z**2 * np.exp(0.6 * Z + 2 * W)) / 4,
    ),
    "heavy tails": (1 / (pi * (1 + ERROR**2)), LINE, {}, 2, np.sum(Z**2) / 8),
    "kink": (exp(-abs(ERROR)) / 2, LINE, {}, 2, np.sum(Z**2) / 4),
    "long geometric tails": (
        exp(x * (t * z + 3)) / (1 + exp(t * z + 3)) ** (x + 1),
        POSITIVE,
        {"discrete": True},
        2,
        np.sum(Z**2 * expit(0.6 * Z + 3)) / 4,
    ),
    "censored": (
        exp(t * z + w - x * exp(t * z + w)),
        (0, 1),
        {"atoms": {1: exp(-exp(t * z + w))}},
        2,
        np.sum(Z**2 * -np.expm1(-np.exp(0.6 * Z + W))) / 4,
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_many_rows(name):
    density, support, options, alpha, j = ROWS[name]
    row = hs.Model(density, x, support, params=[t], known=[z, w], **options)
    assert_only_the_truth_is_confirmed(design(row, {z: Z, w: W}), j, alpha=alpha)


def test_the_matrix_of_a_weighted_design():
    rate = exp(a + b * z)
    row = hs.Model(
        rate**x * exp(-rate) / factorial(x), x, POSITIVE, params=[a, b], known=[z], discrete=True
    )
    result = hs.fisher(design(row, {z: Z[:300]}, weights=abs(W[:300])))
    assert hs.verify(result, at=(1, 0.5), timeout=None).status == "confirmed"
    assert hs.verify(result, at=(1, 0.5), j=result * 1.0001, timeout=None).status == "refuted"


def test_a_few_rows_are_integrated_precisely():
    row = hs.Model(exp(t * z - x), x, (t * z, oo), params=[t], known=[z])
    few = design(row, {z: [-1, 0.5, 2]}, weights=[1, 0.5, 2])
    assert hs.verify(few, at=1, alpha=1, j=5.25).status == "confirmed"
    assert hs.verify(few, at=1, alpha=1, j=5.251).status == "refuted"


def region(condition, volume):
    return Piecewise((1 / volume, condition), (0, True))


# name: density, supports, options, α, log power, j
VARIABLES = {
    "disc": (region((x - t) ** 2 + y**2 < 1, pi), {x: LINE, y: LINE}, {}, 1, 0, 4 / pi),
    "curve": (
        region(exp(y) < 1 + t * x, ((1 + t) * log(1 + t) - t) / t),
        {x: (0, 1), y: (0, 1)},
        {},
        1,
        0,
        (t - log(1 + t)) / (t * ((1 + t) * log(1 + t) - t)),
    ),
    "threshold": (
        phi(y - Piecewise((0, x < t), (2, True))),
        {x: (0, 1), y: LINE},
        {},
        1,
        0,
        2 - 2 * exp(-S.Half),
    ),
    "heavy tail": (
        2 * exp(t * x - y) / (pi * (1 + x**2)),
        {x: POSITIVE, y: (t * x, oo)},
        {},
        1,
        1,
        2 / pi,
    ),
    "mixed": (
        exp(-x - t * x) * (t * x) ** y / factorial(y),
        {x: POSITIVE, y: POSITIVE},
        {"discrete": [y]},
        2,
        0,
        1 / (4 * t),
    ),
    "process": (
        Piecewise((4, x + y < t), (1, True)),
        {x: (0, 1), y: (0, 1)},
        {"intensity": True},
        1,
        0,
        t,
    ),
    "four ordered": (24 / t**4, {x: (0, t), y: (0, x), z: (0, y), w: (0, z)}, {}, 1, 0, 4 / t),
}


@pytest.mark.parametrize("name", VARIABLES)
def test_several_variables(name):
    density, supports, options, alpha, power, j = VARIABLES[name]
    model = hs.Model(density, tuple(supports), supports, params={t: (0, 1)}, **options)
    assert_only_the_truth_is_confirmed(model, j, alpha=alpha, log_power=power)


def test_a_wrong_order_in_several_variables_is_refuted():
    model = hs.Model(2 / t**2, (x, y), {x: (0, t), y: (0, x)}, params={t: POSITIVE})
    for order in ({"alpha": 2}, {"alpha": 0.9}, {"alpha": 1, "log_power": 1}):
        assert hs.verify(model, at=1, j=2, **order).status == "refuted"


def test_a_rough_distance_on_many_pieces():
    """Twenty steps, of heights 1 and 2 in turn, move by half a step."""
    steps = Piecewise(*((Rational(1 + k % 2, 30), x < t + k + 1) for k in range(20)))
    distance = Distance(hs.Model(steps, x, (t, t + 20), params=t), {t: S.Zero}, rough=True)
    exact = (3 + 19 * (np.sqrt(2) - 1) ** 2) / 60
    assert distance.sampled
    assert float(distance({t: S.One}, S.Half, 1e-3).value) == pytest.approx(exact, rel=1e-3)


def test_coefficients_are_chosen_to_suit_the_covariates():
    rate = exp(t * z)
    row = hs.Model(
        rate**x * exp(-rate) / factorial(x), x, POSITIVE, params=t, known=[z], discrete=True
    )
    assert hs.verify(hs.hellinger(design(row, {z: range(1950, 2020)})), timeout=None)


def test_a_few_rows_in_many_directions_are_left_to_floats():
    row = hs.Model("exp(t*z - x)", "x", ("t*z", "oo"), params=["t"], known=["z"])
    model = hs.design(row, {"z": range(1, 11)})
    point = dict.fromkeys(model.params, S.One)
    assert [Distance(model, point, directions=k).sampled for k in (3, 28)] == [False, True]


def test_an_order_that_floats_cannot_settle_goes_back_to_high_precision():
    shape = Rational(199, 100)
    row = hs.Model(
        (x - t) ** (shape - 1) * z**shape * exp(z * (t - x)) / gamma(shape),
        x,
        (t, oo),
        params=[t],
        known={z: POSITIVE},
    )
    trial = Trial(design(row, {z: [1, 2]}), {t: S.One}, Meter(), claims=100)
    j = K(shape) / gamma(shape) * (1 + 2**shape)
    claim = Claim("j", (along({t: S.One}),), shape, S.Zero, S(j))
    assert trial.check(claim).status == "confirmed"


def test_a_density_that_mpmath_is_slow_to_evaluate_is_held_to_the_same_standard():
    result = hs.hellinger(hs.family("nct").given({"df": 5, "loc": 0, "scale": 1}))
    statuses = [hs.verify(result, at=1, j=result.j * k, timeout=None).status for k in (1, 1.0001)]
    assert statuses == ["confirmed", "refuted"]


def test_a_density_of_two_variables_with_a_pole_in_a_corner():
    """Clayton's copula. Fixed nodes miss its inner integral where the outer variable is tiny."""
    density = (1 + t) * (x * y) ** (-1 - t) * (x**-t + y**-t - 1) ** (-2 - 1 / t)
    model = on_the_square(density, POSITIVE)
    assert_only_the_truth_is_confirmed(model, hs.hellinger(model).j, alpha=2)


def on_the_square(density, ends):
    return hs.Model(density, (x, y), [(0, 1), (0, 1)], params={t: ends})


def quarter_of_fisher(density, value):
    integrand = lambdify((y, x), (density.diff(t) ** 2 / density).subs(t, value))
    return dblquad(integrand, 0, 1, 0, 1, epsrel=1e-6)[0] / 4


def test_a_claim_whose_integrand_cancels_at_an_end():
    """The copula of Ali, Mikhail and Haq. What is left after one integration is 0/0 of order 3."""
    rest = (1 - x) * (1 - y)
    density = (1 + t * ((1 + x) * (1 + y) - 3) + t**2 * rest) / (1 - t * rest) ** 3
    (check,) = hs.verify(hs.hellinger(on_the_square(density, (-1, 1))), at=0.6, timeout=None).checks
    assert check.status == "confirmed"
    assert check.claimed == pytest.approx(quarter_of_fisher(density, 0.6), rel=1e-6)


def test_no_zero_is_sought_in_what_cannot_change_sign():
    """Joe's copula, mirrored, with t + 1 as its parameter."""
    base = 1 - (1 - x ** (t + 1)) * (1 - y ** (t + 1))
    density = base ** (1 / (t + 1) - 2) * x**t * y**t * (t + base)
    model = on_the_square(density, POSITIVE)
    assert not faces_of(model)[1].curves
    assert_only_the_truth_is_confirmed(model, quarter_of_fisher(density, 0.6), alpha=2)


def test_a_factor_that_turns_only_at_an_end_leaves_the_other_of_one_sign():
    """Gumbel's copula, which has the factors 1/y and 1/log y."""
    copula = exp(-(((-log(x)) ** t + (-log(y)) ** t) ** (1 / t)))
    density = factor_terms(copula.diff(x, y))
    assert not faces_of(on_the_square(density, (1, oo)))[1].curves


def test_the_search_for_zeros_is_counted_as_work():
    faces = VariableCuts(y, S.Zero, S.One, False, (), (exp(y) - t,), ())
    law = Workspace({t: np.full((1, 10**4), 2.0)})
    with np.errstate(all="ignore"):
        assert cuts_of(faces, [law, law], frozenset(), Meter())[2] == pytest.approx(np.log(2))
        with pytest.raises(Inaccurate, match="too much work"):
            cuts_of(faces, [law, law], frozenset(), Meter(limit=1000))


def test_an_attempt_at_too_few_digits_leaves_work_for_a_second_point():
    rest = (1 - x) * (1 - y)
    density = (1 + t * ((1 + x) * (1 + y) - 3) + t**2 * rest) / (1 - t * rest) ** 3
    found = hs.verify(hs.hellinger(on_the_square(density, (-1, 1))), timeout=None)
    assert found.status == "confirmed" and len(found.checks) > 1


CURVE = exp(y) + y - t - x


@pytest.mark.parametrize(
    "rate",
    [abs(CURVE), CURVE**2, (CURVE**2) ** Rational(1, 8), CURVE * (exp(CURVE) - 1)],
    ids=str,
)
def test_a_curve_that_may_change_sign_is_still_sought(rate):
    declared = SimpleNamespace(
        density=rate,
        variables=(x, y),
        supports={x: (S.Zero, S.One), y: (S.Zero, S.One)},
        integers=(),
        discrete_variables=(),
    )
    assert {CURVE, -CURVE} & {*faces_of(declared)[1].curves}
