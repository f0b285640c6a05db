"""A gamma law that is truncated has the incomplete gamma function as its normaliser."""

import mpmath as mp
import pytest
from sympy import meijerg

import hellsym as hs

POSITIVE = (0, None)


@pytest.mark.parametrize(("support", "ends"), [((0, "u"), (0, 2)), (("u", None), (2, mp.inf))])
def test_the_information_in_the_shape(support, ends):
    model = hs.Model(
        "x^(a - 1)*exp(-x)", "x", support, params={"a": POSITIVE}, known={"u": POSITIVE},
        normalize=True,
    )  # fmt: skip
    result = hs.hellinger(model)
    variance_of_log = mp.diff(lambda a: mp.log(mp.gammainc(a, *ends)), 1.5, 2)
    assert hs.evaluate(result.j, {"a": 1.5, "u": 2}) == pytest.approx(float(variance_of_log) / 4)
    assert not result.j.has(meijerg)
    # The variable of integration is not the user's u.
    assert "du_{1}" in result.latex() and "\\, du " not in result.latex()


def test_the_exponential_integral_as_a_normaliser():
    model = hs.Model("x^(-a)*exp(-2*x)/expint(a, 2)", "x", (1, None), params={"a": POSITIVE})
    j = hs.hellinger(model).j
    variance_of_log = mp.diff(lambda a: mp.log(mp.expint(a, 2)), 1.5, 2)
    assert hs.evaluate(j, {"a": 1.5}) == pytest.approx(float(variance_of_log) / 4)
    assert not j.has(meijerg)
