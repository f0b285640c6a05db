"""Families from the literature on lifetimes, against derivations by hand and mpmath."""

import mpmath as mp
import pytest
from sympy import Rational, cosh, exp, oo, sinh, symbols

import hellsym as hs
from hellsym.expressions.calculus import size

x, a, b = symbols("x a b")
POSITIVE = (0, oo)


@pytest.mark.parametrize("cdf", [x / (1 + x), 1 - exp(-x), 1 - exp(-2 * x), 1 - 1 / (1 + x**3)])
def test_a_kumaraswamy_shape_has_one_information_for_every_baseline(cdf):
    """−log(1 − Gᵃ) is exponential with rate b."""
    density = a * b * cdf.diff(x) * cdf ** (a - 1) * (1 - cdf**a) ** (b - 1)
    model = hs.Model(density, x, POSITIVE, params={a: POSITIVE, b: POSITIVE})
    assert hs.hellinger(model, b).j == 1 / (4 * b**2)


def test_a_sine_of_the_baseline():
    model = hs.Model("pi/2*a*exp(-a*x)*sin(pi/2*exp(-a*x))", x, POSITIVE, params={a: POSITIVE})

    def integrand(v):  # v = (π/2)·exp(−x), at a = 1
        return (1 + mp.log(2 * v / mp.pi) * (1 + v * mp.cot(v))) ** 2 * mp.sin(v)

    expected = mp.quad(integrand, [0, mp.pi / 2]) / 4
    assert hs.evaluate(hs.hellinger(model).j, {a: 1}) == pytest.approx(float(expected))


def test_a_discrete_lindley_law():
    density = "a^x*(a*log(a) + (1 - a)*(1 - log(a^(x + 1))))/(1 - log(a))"
    model = hs.Model(density, x, POSITIVE, params={a: (0, 1)}, discrete=True)

    def root(p, k):
        return mp.sqrt(
            p**k * (p * mp.log(p) + (1 - p) * (1 - (k + 1) * mp.log(p))) / (1 - mp.log(p))
        )

    expected = sum(mp.diff(root, (0.5, k), (1, 0)) ** 2 for k in range(80))
    assert hs.evaluate(hs.hellinger(model).j, {a: 0.5}) == pytest.approx(float(expected))


@pytest.mark.parametrize(("name", "information"), [("logistic", 1 / 3), ("hypsecant", 1 / 2)])
def test_decimals_in_an_exponential(name, information):
    family = hs.family(name)
    assert family.given({"loc": 0.25, "scale": 1.35}).params == {}
    j = hs.hellinger(family.given({"scale": 1.35})).j
    assert float(j) == pytest.approx(information / (4 * 1.35**2))


def test_sums_of_exponentials_are_as_short_as_in_a_book():
    rate, n = symbols("lambda_ N")
    variances = {
        "dlaplace": cosh(a) / sinh(a) ** 2,
        "boltzmann": exp(rate) / (exp(rate) - 1) ** 2
        - n**2 * exp(n * rate) / (exp(n * rate) - 1) ** 2,
    }
    point = {a: Rational(7, 10), rate: Rational(3, 10), n: 5}
    for name, variance in variances.items():
        j = hs.hellinger(hs.family(name)).j
        assert float(j.subs(point)) == pytest.approx(float(variance.subs(point)) / 4)
        assert size(j) <= 18
