"""An accepted model is a distribution on all of its ranges, and a valid one is accepted."""

import mpmath as mp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import number
from sympy import (
    Abs,
    Rational,
    S,
    besseli,
    besselj,
    cos,
    erfc,
    exp,
    factorial,
    gamma,
    log,
    oo,
    pi,
    polar_lift,
    sin,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym import Model

x, t, a, b, k = symbols("x t a b k")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


def phi(z):
    return exp(-(z**2) / 2) / sqrt(2 * pi)


def skewed(z):
    """A density that no rule integrates."""
    return phi(z) * erfc(-k * z / sqrt(2))


@pytest.mark.parametrize(
    ("density", "support", "params"),
    [
        (phi(x - t), POSITIVE, {t: (0, 100)}),
        (phi(x - t), POSITIVE, {t: (0, 1000)}),
        (phi(x - t), POSITIVE, {t: (0, 10**15)}),
        (phi(x - t), (-(10**9), oo), {t: REAL}),
        (phi((x - t) / a) / a, POSITIVE, {t: (100, 200), a: (0, 30)}),
        (exp(t * x - (exp(t * x) - 1) / t), POSITIVE, {t: (-Rational(1, 10), oo)}),
        (exp(t * x - (exp(t * x) - 1) / t), POSITIVE, {t: (-Rational(1, 12), oo)}),
        (skewed(x - t), POSITIVE, {t: (0, 1000), k: REAL}),
        (skewed(x), (-3, oo), {k: (0, 10**4)}),
    ],
)
def test_a_mass_that_falls_short_near_an_end_of_a_range(density, support, params):
    with pytest.raises(hs.InvalidModel, match="mass is not 1"):
        Model(density, x, support, params=params)


def legendre(u):
    return 1 - 6 * u + 6 * u**2


@pytest.mark.parametrize(
    ("density", "support", "last"),
    [
        (exp(-x) * (1 + t * legendre(exp(-x))), POSITIVE, 2),
        ((1 + t * (cos(x) + cos(2 * x))) / (2 * pi), (-pi, pi), Rational(8, 9)),
        (phi(x) * (1 + t * x * exp(-(x**2) / 2 + S.Half)), REAL, 1),
        (2 ** (-x - 1) * (1 + t * (1 - 3 / 2**x / 2)), None, 2),
    ],
)
def test_a_density_is_accepted_just_as_far_as_it_is_not_negative(density, support, last):
    options = {"support": support or POSITIVE, "discrete": support is None}
    assert Model(density, x, params={t: (0, last)}, **options).regions
    with pytest.raises(hs.InvalidModel, match="negative"):
        Model(density, x, params={t: (0, last * Rational(10001, 10000))}, **options)


VALID = [
    (t * exp(-t * x), POSITIVE, False),
    (skewed(x - t).subs(k, 2), REAL, False),
    (x ** (t - 1) * exp(-x) / gamma(t), POSITIVE, False),
    (exp(t * cos(x)) / (2 * pi * besseli(0, t)), (-pi, pi), False),
    (exp(-Abs(x - t)) / 2, REAL, False),
    (t**x * exp(-t) / factorial(x), POSITIVE, True),
]


@settings(max_examples=20)
@given(
    valid=st.sampled_from(VALID),
    place=st.sampled_from([Rational(1, 500), Rational(7, 3), 40, 650]),
    shape=st.sampled_from(["bump", "from there on", "up to there"]),
    size=st.sampled_from([Rational(1, 1000), Rational(-1, 3), Rational(1, 2)]),
)
def test_a_valid_model_whose_mass_is_spoilt_on_part_of_its_range(valid, place, shape, size):
    density, support, discrete = valid
    u = 40 * (t / place - 1)
    spoiler = {"bump": exp(-(u**2)), "from there on": erfc(-u) / 2, "up to there": erfc(u) / 2}
    options = {"params": {t: POSITIVE}, "discrete": discrete}
    assert Model(density, x, support, **options).regions
    with pytest.raises(hs.InvalidModel, match="mass is not 1"):
        Model(density * (1 + size * spoiler[shape]), x, support, **options)


@settings(max_examples=5)
@given(
    centre=st.sampled_from([0, Rational(3, 2), -25, t, 3 * t - 2]),
    width=st.sampled_from([1, Rational(1, 30), Rational(1, 10**4)]),
    place=st.sampled_from([Rational(1, 50), 3, 200]),
)
def test_a_valid_model_with_a_dip_below_zero_on_part_of_its_range(centre, width, place):
    def dipped(depth):
        strength = depth * 2 * place * t / (place**2 + t**2)  # at most depth, at t = place
        dip = 1 - strength * exp(-(((x - centre) / width) ** 2))
        return Model(dip / (1 + x**2), x, params={t: POSITIVE}, intensity=True)

    assert dipped(1).regions
    with pytest.raises(hs.InvalidModel, match="negative"):
        dipped(Rational(1001, 1000))


def test_a_normaliser_that_cancels_in_floats_is_not_called_negative():
    model = Model(Abs(x) * exp(t * x - x**4), x, params=t, normalize=True)
    assert hs.evaluate(hs.hellinger(model).j, {t: 0}) == pytest.approx(1 / (4 * mp.sqrt(mp.pi)))
    model = Model((exp(t) + exp(x)) ** -2, x, (1, 2), params=t, normalize=True)
    expected = (1 + mp.e) ** -2 / mp.quad(lambda y: (1 + mp.exp(y)) ** -2, [1, 2])
    assert number(model.density, {t: 0, x: 1}) == pytest.approx(expected)


def test_a_normaliser_is_real():
    model = Model(1 / sqrt(1 - t * x**2), x, (-1, 1), params={t: (-1, 1)}, normalize=True)
    assert not model.density.has(polar_lift)
    for value in (-0.5, 0.5):
        mass = mp.quad(lambda y, value=value: 1 / mp.sqrt(1 - value * y**2), [-1, 1])
        assert number(model.density, {t: value, x: 0}) == pytest.approx(1 / mass)


def test_a_typed_normaliser_is_positive_without_proof():
    model = Model(cos(t * sin(x)) / (pi * besselj(0, t)), x, (0, pi), params={t: UNIT})
    assert model.domain.sign(besselj(0, t)) == 1


def test_the_entropy_of_a_truncated_lognormal():
    model = Model(phi(log(x) - t) / x, x, POSITIVE, params=t).truncate(lower=1, upper=5)
    mass = mp.ncdf(mp.log(5) - 1) - mp.ncdf(-1)

    def term(y):
        density = mp.npdf(mp.log(y) - 1) / y / mass
        return -density * mp.log(density)

    assert number(hs.entropy(model), {t: 1}) == pytest.approx(mp.quad(term, [1, 5]))


def test_a_known_range_that_bounds_a_parameter():
    model = Model(1 / (a + b), x, (-b, a), params={a: POSITIVE}, known={b: (-a, a)})
    assert number(hs.hellinger(model).j, {a: 2, b: -1}) == 1
