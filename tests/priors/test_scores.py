"""What is read from the scores without an integral. Expected values are derived by hand."""

import mpmath
import pytest
from support import assert_equal, assert_proportional
from sympy import Integral, Rational, exp, oo, polygamma, sqrt, symbols

import hellsym as hs
from hellsym.priors.reading import read_prior

x, a, b, c, m, s = symbols("x a b c m s")
REAL, POSITIVE = (-oo, oo), (0, oo)
AT = [{a: 2, b: Rational(1, 3), m: 3, s: 5}, {a: Rational(2, 7), b: 4, m: 1, s: Rational(1, 2)}]


def normalised(density, support, **params):
    return hs.Model(density, x, support, params=params, normalize=True)


def test_an_exponential_family_in_other_coordinates():
    gamma = normalised("x**(a - 1)*exp(-a*x/m)", POSITIVE, a=POSITIVE, m=POSITIVE)
    expected = [polygamma(1, a) - 1 / a, 0, 0, a / m**2]
    for found, entry in zip(hs.fisher(gamma), expected, strict=True):
        assert_equal(found, entry, AT)


def test_a_statistic_that_holds_another_parameter():
    # The statistic of the scale, (x − m)², moves with m, and the standard deviation is m·s.
    curved = normalised("exp(-(x - m)**2/(2*m**2*s**2))", REAL, m=POSITIVE, s=POSITIVE)
    expected = [(2 + 1 / s**2) / m**2, 2 / (m * s), 2 / (m * s), 2 / s**2]
    for found, entry in zip(hs.fisher(curved), expected, strict=True):
        assert_equal(found, entry, AT)


def test_the_index_of_a_generalised_inverse_gaussian_needs_no_integral():
    j = hs.hellinger(hs.family("geninvgauss").given({"b": 2, "loc": 0, "scale": 1})).j

    def moment(k):
        return mpmath.quad(lambda t: t**k * mpmath.exp(t / 2 - 2 * mpmath.cosh(t)), [-6, 0, 6])

    variance = moment(2) / moment(0) - (moment(1) / moment(0)) ** 2
    assert not j.has(Integral) and hs.evaluate(j, {"p": 0.5}) == pytest.approx(float(variance) / 4)


@pytest.mark.parametrize(
    "density",
    [
        "exp(-(x - a - b)**2/2)*Phi(c*(x - a - b))",
        "exp(-(x - a - b)**2/2)*Phi((b + c)*(x - a - b))",
    ],
    ids=["two scores", "three scores"],
)
def test_dependent_scores_are_refused(density):
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.prior(normalised(density, REAL, a=REAL, b=REAL, c=REAL), "volume")


def test_scores_that_differ_only_far_out_are_independent():
    density = "(1 - a - b)*exp(-x**2/2) + a*exp(-(x - 15)**2/2) + b*exp(-(x - 30)**2/2)"
    mixture = hs.Model(f"({density})/sqrt(2*pi)", x, REAL, params={a: (0, 1), b: (0, 1 - a)})
    assert hs.prior(mixture, "volume").free_symbols == {a, b}


def test_holding_a_branch_point_still_keeps_the_determinant():
    # This is Lomax's law with the index 1/b and the scale s/b, whose prior is known.
    model = normalised("(1 + b*(x - m)/s)**(-1 - 1/b)", (m, oo), b=POSITIVE, m=REAL, s=POSITIVE)
    assert_proportional(hs.prior(model, "volume"), 1 / (s**2 * (1 + b) * sqrt(1 + 2 * b)), AT)


def test_a_scale_on_the_log_scale_leaves_the_integrals():
    density = "exp(-(x - m)**2*exp(-2*s)/2)*Phi(a*(x - m)*exp(-s))"
    model = normalised(density, REAL, a=REAL, m=REAL, s=REAL)
    prior = hs.prior(model, "joint", a)
    assert prior.free_symbols == {a} and read_prior(model, prior) == prior


def test_an_exponential_cut_off_above():
    # Given a, the prior of m has the mass log(1/u) − log(a) above u, and √I is m/√12 near 0.
    model = normalised("exp(-a*x)", (0, m), a=POSITIVE, m=POSITIVE)
    prior = hs.prior(model, "joint", a)
    assert not prior.has(Integral)
    assert_proportional(prior, sqrt(a) / (exp(a * m) - 1), AT)
