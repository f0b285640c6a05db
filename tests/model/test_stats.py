"""Models from sympy.stats. Densities are compared with SciPy's, and j with textbook values."""

import pickle
import runpy
from pathlib import Path

import pytest
import scipy.stats as reference
import sympy.stats as st
from support import assert_equal, number
from sympy import (
    EulerGamma,
    Interval,
    Matrix,
    Range,
    Rational,
    S,
    Symbol,
    atan,
    exp,
    log,
    oo,
    pi,
    sqrt,
    symbols,
)

import hellsym as hs

t, s, n, k, x, y = symbols("t s n k x y")
REAL, POSITIVE, UNIT = {t: (-oo, oo)}, {t: (0, oo)}, {t: (0, 1)}
X, Z = st.Exponential("X", 1), st.Normal("Z", 0, 1)
model_of = hs.Model.from_random_variable


def table(model, places, at=()):
    return [number(model.density.subs(model.x, place), at) for place in places]


def label(value):
    return value.dist.name if hasattr(value, "dist") else str(value)


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        # The support that SymPy states is too wide, or too narrow.
        (st.Frechet("F", 3, 2, t), reference.invweibull(3, 2, 2)),
        (st.Frechet("F", 3, 1, -t), reference.invweibull(3, -2)),
        (st.Kumaraswamy("K", t, 1), reference.beta(2, 1)),
        (st.Kumaraswamy("K", 1, t), reference.beta(1, 2)),
        (t * st.Kumaraswamy("K", 2, 1), reference.beta(2, 1, scale=2)),
        # It is right, though the formula has a branch point elsewhere.
        (st.Lomax("L", 3, t), reference.lomax(3, scale=2)),
        (st.Pareto("P", t, 3), reference.pareto(3, scale=2)),
        (st.UniformSum("U", 3) + t, reference.irwinhall(3, loc=2)),
        (st.Gumbel("G", t, 0, minimum=True), reference.gumbel_l(scale=2)),
        (st.Normal("N", t, 0.1), reference.norm(2, 0.1)),
        (3 * X + t, reference.expon(2, 3)),
        (t * X + X, reference.expon(scale=3)),
        (t - X, reference.weibull_max(1, 2)),
        (1 - t * st.Uniform("U", 1, 3), reference.uniform(-5, 4)),
        (exp(t * Z) + 1, reference.lognorm(2, 1)),
        (1 / st.Gamma("G", 3, t), reference.invgamma(3, scale=0.5)),
        (X ** (1 / t), reference.weibull_min(2)),
        (X ** (-1 / t), reference.invweibull(2)),
        (st.Uniform("U", -t, 0) ** 2, reference.beta(0.5, 1, scale=4)),
        (-(st.Uniform("U", -t, 0) ** -3), reference.pareto(1 / 3, scale=1 / 8)),
        (sqrt(st.ChiSquared("C", t)), reference.chi(2)),
        (t - log(X), reference.gumbel_r(2)),
        (2 ** (X / t), reference.pareto(2 / 0.6931471805599453)),
        (S.Half ** (X / t), reference.powerlaw(2 / 0.6931471805599453)),
        (exp(Z + t) / (1 + exp(Z + t)), reference.johnsonsb(-2, 1)),
        (t * atan(st.Cauchy("C", 0, 1)), reference.uniform(-3.141592653589793, 6.283185307179586)),
        (st.ContinuousRV(y, exp(t - y), Interval(t, oo)), reference.expon(2)),
        (
            st.ContinuousRV(p := Symbol("p", positive=True), t * exp(-t * p)),
            reference.expon(0, 0.5),
        ),
    ],
    ids=label,
)
def test_density_and_support_are_those_of_scipy(variable, expected):
    model = model_of(variable, POSITIVE)
    assert [number(end, {t: 2}) for end in model.support] == pytest.approx(expected.support())
    places = expected.ppf([0.1, 0.45, 0.8])
    assert table(model, places, {t: 2}) == pytest.approx(expected.pdf(places))


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        (st.Poisson("K", t) + 2, reference.poisson(0.25, 2)),
        (st.Geometric("K", t) - 1, reference.geom(0.25, -1)),
        (st.Binomial("K", 7, t), reference.binom(7, 0.25)),
        (st.Binomial("K", n, t), reference.binom(7, 0.25)),
        (st.Binomial("K", n, t, succ=0, fail=1), reference.binom(7, 0.75)),
        (n - st.Binomial("K", n, t), reference.binom(7, 0.75)),
        (st.BetaBinomial("K", n, t, 2), reference.betabinom(7, 0.25, 2)),
        (st.Bernoulli("K", t), reference.bernoulli(0.25)),
        (st.Coin("K", t), reference.bernoulli(0.25)),
        (st.Die("K", n), reference.randint(1, 8)),
        (st.DiscreteUniform("K", range(3, 300)), reference.randint(3, 300)),
        (st.Hypergeometric("K", 10, n, 5), reference.hypergeom(10, 7, 5)),
        (st.DiscreteRV(k, t * (1 - t) ** (k - 1), S.Naturals), reference.geom(0.25)),
        (st.DiscreteRV(k, Rational(1, 3), Range(4, 1, -1)), reference.randint(2, 5)),
        (
            st.FiniteRV("K", {"aa": (1 - t) ** 2, "ab": 2 * t * (1 - t), "bb": t**2}),
            reference.binom(2, 0.25),
        ),
    ],
    ids=label,
)
def test_probabilities_are_those_of_scipy(variable, expected):
    model, at = model_of(variable, {}, {t: (0, 1), n: (0, 10)}), {t: Rational(1, 4), n: 7}
    assert model.discrete
    assert tuple(number(end, at) for end in model.support) == expected.support()
    places = [int(place) for place in expected.ppf([0.1, 0.5, 0.9])]
    assert table(model, places, at) == pytest.approx(expected.pmf(places))


@pytest.mark.parametrize(
    ("variable", "params", "alpha", "j"),
    [
        (X + t, REAL, 1, 1),
        (t - 2 * X, REAL, 1, S.Half),
        (t * X, REAL, 2, 1 / (4 * t**2)),
        (t * st.Uniform("U", 1, 2), REAL, 1, 3 / abs(t)),
        ((Z + t) ** 3, REAL, 2, Rational(1, 4)),
        (X**t, POSITIVE, 2, (pi**2 / 6 + (1 - EulerGamma) ** 2) / (4 * t**2)),
        (st.Binomial("B", n, t), UNIT, 2, n / (4 * t * (1 - t))),
        (st.Binomial("B", 4, t) / 4, UNIT, 2, 1 / (t * (1 - t))),
        (st.Binomial("B", 4, t, 1, -1) ** 3, UNIT, 2, 1 / (t * (1 - t))),
        (st.DiscreteRV(k, t**k / (1 + t**2), {0, 2}), POSITIVE, 2, (1 + t**2) ** -2),
        (st.ContinuousRV(y, 1 / (2 * t), Interval(0, t) | Interval(2, 2 + t)), UNIT, 1, 1 / t),
    ],
    ids=str,
)
def test_hellinger_coefficient(variable, params, alpha, j):
    result = hs.hellinger(model_of(variable, params, {n: (0, oo)}))
    assert result.alpha == alpha
    values = [Rational(1, 3), -2] if params is REAL else [Rational(1, 3), Rational(4, 5)]
    assert_equal(result.j, j, [{t: value, n: 5} for value in values])


def test_binomial_coefficient_is_the_textbook_formula():
    model = model_of(st.Binomial("B", n, t), UNIT, {n: (0, oo)})
    assert model.integers == {n}
    assert hs.hellinger(model).j == n / (4 * t * (1 - t))


def test_outcomes_that_meet_add_their_probabilities():
    model = model_of(st.FiniteRV("F", {-1: t / 2, 1: t / 2, 0.5: 1 - t}) ** 2, UNIT)
    assert model.atoms == {1: t, Rational(1, 4): 1 - t}


def test_every_form_of_params_gives_one_model():
    rate = Symbol("rate", positive=True)
    variable = st.Exponential("X", rate)
    forms = [rate, "rate", [rate], {rate}, {rate: (0, oo)}, {"rate": Interval(0, oo)}]
    expected = hs.Model(rate * exp(-rate * x), x, (0, oo), params={rate: (0, oo)})
    assert {model_of(variable, form) for form in forms} == {expected}
    assert pickle.loads(pickle.dumps(model_of(variable, rate))) == expected


def test_known_constants():
    variable = st.Normal("N", t, s)
    assert model_of(variable, t, {"s": 0.5}) == model_of(st.Normal("N", t, S.Half), t)
    assert model_of(variable, t, {s: (1, 2)}).known == {s: (1, 2)}
    sigma = Symbol("sigma", positive=True)
    assert model_of(st.Normal("N", t, sigma), t).known == {sigma: (0, oo)}


def test_the_variable_does_not_clash():
    variable, params = st.Normal("N", x, y), {x: (-oo, oo), y: (0, oo)}
    assert model_of(variable, params).x == Symbol("z")
    assert model_of(variable, params, x="w").x == Symbol("w")
    with pytest.raises(hs.InvalidModel, match="another name"):
        model_of(variable, params, x=x)


@pytest.mark.parametrize(
    ("variable", "error", "message"),
    [
        (t**2, hs.InvalidModel, "not a random variable"),
        ("X + t", hs.InvalidModel, "not a random variable"),
        (X + s + t, hs.InvalidModel, "s is not declared"),
        (log(Z + t), hs.InvalidModel, r"log\(t \+ Z\) is not real"),
        (sqrt(Z + t), hs.InvalidModel, "not real"),
        (sqrt(-1) * Z + t, hs.InvalidModel, "not a real number"),
        (st.Arcsin("A", 2, 1) + t, hs.InvalidModel, "empty"),
        (st.FiniteRV("F", {0: t, 1: t}), hs.InvalidModel, "mass is not 1"),
        (st.ContinuousRV(y, exp(-y / t), Interval(0, oo)), hs.InvalidModel, "mass is not 1"),
        (X + Z + t, hs.Unsupported, "several random variables"),
        (st.Normal("N", X, t), hs.Unsupported, "compound"),
        (st.MultivariateNormal("M", [t, 0], [[1, 0], [0, 1]])[0], hs.Unsupported, "joint"),
        (st.PoissonProcess("P", 1)(1) + t, hs.Unsupported, "process"),
        (Matrix([X + t]), hs.Unsupported, "not a number"),
        (t < X, hs.Unsupported, "not a number"),
        (st.Expectation(X) + t, hs.Unsupported, "unevaluated"),
        ((Z + t) ** 2, hs.Unsupported, "Cannot invert"),
        (1 / (Z + t), hs.Unsupported, "Cannot invert"),
        (X + exp(X) + t, hs.Unsupported, "Cannot invert"),
        (2 * st.Poisson("K", t), hs.Unsupported, "consecutive integers"),
        (st.Poisson("K", 1) + t, hs.Unsupported, "α = 0"),
        (st.DiscreteRV(k, t**k * (1 - t**2), Range(0, oo, 2)), hs.Unsupported, "gaps"),
        (st.RobustSoliton("R", 5, S.Half, t), hs.Unsupported, "only for numbers"),
    ],
    ids=str,
)
def test_refusals(variable, error, message):
    with pytest.raises(error, match=message):
        model_of(variable, UNIT)


def test_a_known_scale_of_either_sign_leaves_out_zero():
    h = hs.hellinger(model_of(s * X + t, REAL, {s: (-3, 3)}))
    assert [h.j.subs(s, value) * 2 for value in (-2, 2)] == [1, 1]


def test_refusals_of_known_constants():
    with pytest.raises(hs.InvalidModel, match="constant"):
        model_of(s * X + t, REAL, {s: 0})
    with pytest.raises(hs.InvalidModel, match="whole number"):
        model_of(st.Binomial("B", n, t), UNIT, {n: 2.5})


@pytest.fixture(scope="module")
def survey():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "survey.py"))


def test_the_survey_lists_every_family(survey, monkeypatch):
    assert survey["unlisted"]() == set()
    monkeypatch.delitem(survey["FAMILIES"], "Moyal")
    assert survey["unlisted"]() == {"Moyal"}


@pytest.mark.parametrize(
    ("family", "parameter"),
    [("Levy", "c"), ("Kumaraswamy", "b"), ("Triangular", "a"), ("NegativeBinomial", "p")],
)
def test_survey_rows_are_closed_and_confirmed(survey, family, parameter):
    row = survey["examine"](family, parameter)
    assert (row.outcome, row.check) == ("closed form", "confirmed")


def test_the_survey_tells_integers_from_refusals(survey):
    rows = [survey["examine"]("Die", "sides"), survey["examine"]("RobustSoliton", "c")]
    assert [row.outcome for row in rows] == ["integer", "refusal"]
    assert "0 of the 1 identifiable" in survey["report"](rows)


JOINT = {
    "normal": (
        st.MultivariateNormal("M", [t, 1], [[2, s], [s, 3]]),
        (0.3, -1),
        reference.multivariate_normal([0.4, 1], [[2, 0.25], [0.25, 3]]).pdf([0.3, -1]),
    ),
    "student": (
        st.MultivariateT("M", [t, s], [[1, 0], [0, 4]], 3),
        (0.3, -1),
        reference.multivariate_t([0.4, 0.25], [[1, 0], [0, 4]], 3).pdf([0.3, -1]),
    ),
    "dirichlet": (
        st.Dirichlet("M", t, s, 2),
        (0.3, 0.1),
        reference.dirichlet([0.4, 0.25, 2]).pdf([0.3, 0.1, 0.6]),
    ),
    "multinomial": (
        st.Multinomial("M", 7, [t, s, 1 - t - s]),
        (3, 1),
        reference.multinomial(7, [0.4, 0.25, 0.35]).pmf([3, 1, 3]),
    ),
    "normal-gamma": (
        st.NormalGamma("M", t, 2, 3, s),
        (0.3, 5),
        reference.norm(0.4, 10**-0.5).pdf(0.3) * reference.gamma(3, scale=4).pdf(5),
    ),
    "frontier": (
        (X, t * X + st.Exponential("E", s)),
        (2, 3),
        reference.expon.pdf(2) * reference.expon(0.8, 4).pdf(3),
    ),
    "compound": (
        (count := st.Poisson("K", t), st.Normal("N", count, s)),
        (2, 2.1),
        reference.poisson(0.4).pmf(2) * reference.norm(2, 0.25).pdf(2.1),
    ),
}


@pytest.mark.parametrize("name", JOINT)
def test_joint_distributions(name):
    variable, place, expected = JOINT[name]
    model = model_of(variable, {t: (0, 1), s: (0, 1 - t)})
    model.require_checked()
    assert model.variables == (x, y)
    at = {t: 0.4, s: 0.25, x: place[0], y: place[1]}
    assert number(model.density, at) == pytest.approx(expected)


def test_the_information_of_a_multinomial_of_any_size():
    model = model_of(
        st.Multinomial("M", n, [t, s, 1 - t - s]),
        {t: (0, 1), s: (0, 1 - t)},
        {n: (0, oo)},
        x="u, v",
    )
    assert_equal(hs.fisher(model).det(), n**2 / (t * s * (1 - t - s)), [{n: 5, t: 0.4, s: 0.25}])


@pytest.mark.parametrize("entries", [(X + t, X), (t * X, X + Z)])
def test_a_tuple_whose_entries_have_no_joint_density_by_the_chain_rule(entries):
    with pytest.raises(hs.Unsupported, match="again"):
        model_of(entries, POSITIVE)


def test_a_flat_dirichlet_law_is_not_two_uniform_variables():
    model = model_of(st.Dirichlet("M", 1, 1), {})
    assert (model.density, model.supports) == (1, {x: (0, 1)})
