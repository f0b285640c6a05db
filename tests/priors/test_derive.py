"""``derive_prior``: the steps of every kind, and the values of a ``Prior``."""

import math
import pickle

import numpy as np
import pytest
from sympy import Rational, exp, oo, symbols

import hellsym as hs
from hellsym.families import family
from hellsym.priors import KINDS

x, a, b, t = symbols("x a b t")
UNIFORM = hs.Model(1 / (b - a), x, (a, b), params={a: (-oo, oo), b: (a, oo)})
WAITING = hs.Model(t * exp(-t * x), x, (0, oo), params={t: (0, oo)})


def words(found):
    return " ".join(repr(found.steps).split())


@pytest.mark.parametrize(
    ("model", "kind"),
    [(WAITING, kind) for kind in KINDS]
    + [(family("norm"), kind) for kind in KINDS if kind != "hellinger"]
    + [(UNIFORM, kind) for kind in ("joint", "volume", "full")],
)
def test_every_kind_has_steps_that_end_in_its_formula(model, kind):
    found = hs.derive_prior(model, kind)
    assert found.expr == hs.prior(model, kind)
    assert [step.split("\n")[0].split(". ")[1] for step in found.steps].count("Rates") == 1
    assert found.steps[-1].endswith(f"π ∝ {found.expr}") and repr(found).endswith(str(found.expr))
    assert r"\propto" in found.latex() and r"\propto" in found._repr_markdown_()
    assert words(pickle.loads(pickle.dumps(found))) == words(found)


def test_the_steps_of_an_improper_conditional():
    text = words(hs.derive_prior(UNIFORM, "joint", a))
    assert "The factor for b, given a" in text and "leading divergence" in text
    assert "averaged over b, in the limit of growing boxes" in text


def test_the_steps_of_an_unknown_shape():
    text = words(hs.derive_prior(family("weibull_min"), "joint", "c"))
    assert "Break point x = loc" in text and "Fisher information" in text
    assert "n^(-1/c)" in text and "n^(-1/2)" in text


def test_the_steps_of_the_reference_prior_give_the_rates_of_arrival():
    model = hs.Model(1 / (t * (t - 1)), x, (t, t**2), params={t: (1, oo)})
    assert "λ_1 = 1/(t*(t - 1)), λ_2 = 2/(t - 1)" in words(hs.derive_prior(model, "reference"))


def test_a_numerical_step_is_named():
    # The rate is t + π/2 throughout, by an identity that only numbers show.
    rate = "Piecewise((t + pi/2, t < 1), (t + atan(t) + atan(1/t), True))"
    found = hs.derive_prior(hs.Model(f"{rate}*exp(-{rate}*x)", x, (0, oo), params={t: (0, oo)}))
    assert found.checks and "rest on a numerical check" in words(found)


def test_a_rate_is_that_of_the_longest_axis():
    # The two ends are m and m + s, so s is known no better than the slower of them.
    alpha = hs.derive_prior(family("powerlaw"), "joint", "a").alpha
    by_name = {param.name: value for param, value in alpha.items()}
    rates = [[by_name[p].subs(a, v) for p in ("loc", "scale")] for v in (Rational(1, 2), 3)]
    assert rates == [[Rational(1, 2), 1], [2, 2]]


def test_logpdf_on_linked_ranges():
    found = hs.derive_prior(UNIFORM, "volume")
    values = found.logpdf({"a": [[0], [2]], b: [1, 4]})
    assert values == pytest.approx(np.array([[0, -2 * math.log(4)], [-np.inf, -2 * math.log(2)]]))
    assert found.logpdf({a: 0, b: 1e300}) == pytest.approx(-600 * math.log(10))
    with pytest.raises(hs.InvalidModel, match="no value for b"):
        found.logpdf({a: 0})


def test_logpdf_where_the_prior_is_flat_or_zero():
    shifted = hs.Model(exp(t - x), x, (t, oo), params={t: (-oo, oo)})
    assert hs.derive_prior(shifted).logpdf([1, 2]).tolist() == [0, 0]
    cubed = shifted.reparametrize({t: a**3}, params={a: (-oo, oo)})
    assert hs.derive_prior(cubed).logpdf([0, 1]).tolist() == [-np.inf, 0]
