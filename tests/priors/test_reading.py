"""The reader of priors, and that of ``interest=``."""

from fractions import Fraction

import pytest
from sympy import (
    Heaviside,
    Integral,
    Max,
    Piecewise,
    Rational,
    Symbol,
    acos,
    asin,
    erf,
    exp,
    gamma,
    log,
    oo,
    pi,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.priors.order import read_order
from hellsym.priors.reading import read_prior, read_prior_with_constants

x, a, b, k, s, t = symbols("x a b k s t")
POSITIVE, FAR = (0, oo), 10**9
WAITING = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})
THREE = hs.independent(
    *(hs.Model(1 / p, x, (0, p), params={p: POSITIVE}) for p in (a, b, s)),
)


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (None, 1 / t),
        (" Jeffreys ", 1 / t),
        ("exp(-t)", exp(-t)),
        ("t", t),
        (Fraction(1, 2), Rational(1, 2)),
        (0.5 / sqrt(t), 1 / (2 * sqrt(t))),
        (hs.derive_prior(WAITING), 1 / t),
        (hs.Model(exp(-x), x, POSITIVE, params={}), exp(-t)),
        (hs.Model(1, x, (1, 2), params={}), Piecewise((1, (t > 1) & (t < 2)), (0, True))),
    ],
)
def test_every_form(prior, expected):
    assert read_prior(WAITING, prior) == expected


@pytest.mark.parametrize(
    "prior", [1 - erf(t), exp(-t) - 1 + t, t - log(1 + t), erf(t + 30) - erf(t + 29)]
)
def test_a_prior_that_cancels_is_not_called_negative(prior):
    assert read_prior(WAITING, prior) == prior


def test_a_distribution_of_several_variables_goes_by_their_names():
    law = hs.Model(2 * b * exp(-a - s), (s, b, a), {s: POSITIVE, b: (0, 1), a: POSITIVE}, params={})
    assert read_prior(THREE, law) == Piecewise((2 * b * exp(-a - s), b < 1), (0, True))


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ("jefreys", "not a kind"),
        (True, "no prior"),
        ([1, 2], "no prior"),
        (0, "0 everywhere"),
        (float("nan"), "not real and finite"),
        (log(t), "negative"),
        (sqrt(t - 1), "not real"),
        (k * t, "not a parameter"),
        ("exp(-t*x)", "variable"),
        (1 / Symbol("t", positive=True), "other assumptions"),
        (hs.Model(Rational(1, 2), x, (1, 2), params={}, discrete=True), "discrete"),
    ],
)
def test_what_is_no_prior(prior, cause):
    with pytest.raises(hs.HellsymError, match=cause):
        read_prior(WAITING, prior)


@pytest.mark.parametrize(
    "prior",
    [
        sqrt(FAR - t),
        sqrt(t - Rational(1, FAR)),
        sqrt((t - FAR) ** 2 - 1),
        sqrt(FAR - t - exp(t / FAR)),
        (FAR - t) ** t,
        exp(-sqrt(FAR - t)),
        log(FAR - t) ** 2,
        acos(t / FAR),
        Heaviside(2 * FAR - t) * sqrt(FAR - t),
        Piecewise((sqrt(FAR - t), t < 2 * FAR), (0, True)),
        sqrt(Integral((FAR - t) * exp(-(k**3)), (k, 0, 1))),
        FAR - t,
        log(FAR - t),
    ],
    ids=str,
)
def test_a_prior_that_is_no_density_far_from_any_tame_point(prior):
    with pytest.raises(hs.InvalidModel, match=r"is not real|is negative"):
        read_prior(WAITING, prior)


@pytest.mark.parametrize(
    "prior",
    [
        Heaviside(FAR - t) * sqrt(FAR - t),
        Max(0, 1 - t) * sqrt(1 - t),
        Piecewise((sqrt(FAR - t), t < FAR), (0, True)),
        Piecewise((1, t > FAR), (sqrt(FAR - t), True)),
        sqrt(abs(FAR - t)),
        sqrt(exp(-t) - 1 + t),
        1 / gamma(t - 5) ** 2,
    ],
    ids=str,
)
def test_a_prior_that_is_real_wherever_it_counts(prior):
    assert read_prior(WAITING, prior) == prior


def test_a_prior_from_narrower_ranges_is_checked_afresh():
    normal = exp(-((x - asin(t / FAR)) ** 2) / 2) / sqrt(2 * pi)
    derived = hs.derive_prior(hs.Model(normal, x, params={t: (0, FAR)}))
    with pytest.raises(hs.InvalidModel, match="not real"):
        hs.posterior(WAITING, [1e-9, 2e-9], prior=derived)
    shifted = hs.Model(exp(t + k - x), x, (t + k, oo), params={t: (0, 1)}, known={k: (-9, 9)})
    sloping = hs.Model(1 + k * (2 * x - 1), x, (0, 1), params={}, known={k: (-1, 1)})
    with pytest.raises(hs.InvalidModel, match="negative"):
        read_prior(shifted, sloping)


def test_an_order_goes_only_with_a_kind():
    assert read_prior(THREE, "joint", "(a,b),s") == 1 / (a * b * s)
    with pytest.raises(hs.InvalidModel, match="given already"):
        read_prior(THREE, 1, "a")


def test_constants_of_its_own():
    rate = Symbol("r", positive=True)
    source, own = read_prior_with_constants(WAITING, exp(-rate * t))
    assert (source, own.ranges) == (exp(-rate * t), {rate: POSITIVE})


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        ([s, "s", " s ", [s], "[s]", [(), s], "s,"], ((s,), (a,), (b,))),
        (["b,a", "b a", (b, a), ["b", "a"], ["b,a"], "[b, a]", "'b', 'a'"], ((b,), (a,), (s,))),
        (
            ["(b,a),s", "(a, b)", [(a, b), s], ["(a,b)", "s"], "[(a, b), s]", [{a, b}]],
            ((a, b), (s,)),
        ),
        (["s,(a,b)", "s (a b)", ("s", ("a", "b")), [s, ["a,b"]]], ((s,), (a, b))),
    ],
)
def test_an_order_as_people_type_it(spellings, expected):
    assert {read_order(THREE, each) for each in spellings} == {expected}


@pytest.mark.parametrize("interest", ["k", "a,a", [(a, b), a], {a, b}, "", "(a,b", "a+b", 3, a * b])
def test_what_is_no_order(interest):
    with pytest.raises(hs.InvalidModel, match="neither a parameter nor an order"):
        read_order(THREE, interest)
