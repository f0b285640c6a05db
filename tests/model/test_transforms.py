"""Limits in ``given``, floats as bounds, and transforms of the wider kinds of model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, interpolate, stats
from support import number
from sympy import Piecewise, Rational, Symbol, exp, lambdify, oo, symbols

import hellsym as hs
from hellsym import Model
from hellsym.families import family

x, y, t, a, b, c, k, s = symbols("x y t a b c k s")
REAL, POSITIVE = (-oo, oo), (0, oo)
WAITING = Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})


@pytest.mark.parametrize(
    ("name", "values", "limit"),
    [
        ("genextreme", {"c": 0}, stats.gumbel_r),
        ("genpareto", {"c": 0}, stats.expon),
        ("kappa4", {"h": 0, "k": 0}, stats.gumbel_r),
        ("kappa4", {"h": 1, "k": 0}, stats.expon),
        ("t", {"df": oo}, stats.norm),
    ],
)
def test_a_value_at_which_the_density_has_none_gives_the_limit(name, values, limit):
    model = family(name).given({**values, "loc": 1, "scale": 2})
    found = [number(model.density, {model.x: place}) for place in (1.5, 4)]
    assert found == pytest.approx(limit(1, 2).pdf([1.5, 4]))
    assert tuple(map(float, model.support)) == limit(1, 2).support()


def test_an_end_that_runs_off_in_the_limit():
    density = (1 - k * x) ** (1 / k - 1)
    model = Model(density, x, (0, 1 / k), params={k: POSITIVE}).given({k: 0})
    assert (model.density, model.support) == (exp(-x), (0, oo))


def test_the_limit_of_a_normaliser():
    model = Model(exp(t * x), x, (0, 2), params=t, normalize=True)
    assert model.given(0).density == Rational(1, 2)


@pytest.mark.parametrize("value", [0, oo])
def test_a_limit_that_is_no_distribution(value):
    with pytest.raises(hs.InvalidModel):
        WAITING.given({t: value})


@given(st.floats(1e-3, 1e6))
def test_a_float_stays_the_number_that_it_is(value):
    assert [float(place) for place in WAITING.censor(right=value).atoms] == [value]
    assert float(WAITING.truncate(value).support[0]) == value
    assert float(Model(1 / t, x, (0, t), params={t: POSITIVE}).given(value).support[1]) == value


def test_a_float32_bound_stays_too():
    bound = np.float32(0.7)
    assert [float(place) for place in WAITING.censor(right=bound).atoms] == [float(bound)]


@pytest.mark.parametrize("bound", [2, 3, 5])
def test_censoring_twice_with_a_symbolic_bound(bound):
    model = WAITING.censor(right=3).censor(right=c, known={c: POSITIVE})
    expected = (1 - np.exp(-min(bound, 3))) / 4
    assert number(hs.hellinger(model).j, {t: 1, c: bound}) == pytest.approx(expected)


def test_a_nonnegative_constant_may_be_0_after_a_transform():
    weight = Symbol("w", nonnegative=True)
    model = Model((1 + weight * x) / (t + weight * t**2 / 2), x, (0, t), params={t: POSITIVE})
    for each in (model.censor(left=-1), hs.independent(model, model)):
        assert (weight, 0) in each.domain.closed


TRIANGLE = Model(2 / t**2, (x, y), {x: (0, t), y: (0, x)}, params={t: POSITIVE})
STEP = Model(
    Piecewise((a, x < t), (2 * a, True)),
    x,
    (0, 10),
    params={a: POSITIVE, t: (0, 10)},
    intensity=True,
)


def test_several_variables():
    assert TRIANGLE.given(2).supports == {x: (0, 2), y: (0, x)}
    moved = TRIANGLE.reparametrize({t: exp(s)}, params={s: REAL})
    assert (moved.density, moved.supports[x]) == (2 * exp(-2 * s), (0, exp(s)))
    for transform in (TRIANGLE.truncate, TRIANGLE.censor):
        with pytest.raises(hs.Unsupported, match="several variables"):
            transform(1)


def test_an_intensity():
    assert STEP.given({a: 3}).intensity
    watched = STEP.truncate(2, 5)
    assert (watched.density, watched.support, watched.intensity) == (STEP.density, (2, 5), True)
    with pytest.raises(hs.Unsupported, match="Poisson process"):
        STEP.censor(right=5)


def test_censored_masses_keep_their_digits_in_floats():
    model = family("norm").given({"scale": 1}).censor(right=1)
    assert lambdify(*model.params, model.atoms[1])(-20) == pytest.approx(stats.norm.sf(21), abs=0)


def test_censored_counts_whose_last_outcome_is_a_symbol():
    model = family("binom").censor(right=4)
    found = hs.evaluate(model.survival(3), {"n": [3, 4, 9], "p": 0.3})
    assert found == pytest.approx(stats.binom([3, 4, 9], 0.3).sf(3))


@pytest.mark.parametrize(("name", "shape"), [("lomax", 1.4), ("rdist", 1.6), ("pearson3", 0.1)])
def test_censored_draws_are_clipped_draws(name, shape):
    model = family(name).given({"loc": 1.5, "scale": 2.25}).censor(1.78, 3.13)
    whole = getattr(stats, name)(shape, 1.5, 2.25).ppf(np.random.default_rng(0).random(20))
    assert model.sample(20, shape, seed=0) == pytest.approx(whole.clip(1.78, 3.13))


def test_fitted_values_of_many_digits():
    at = {"c": 0.12345678912345, "loc": 0.3123123123123, "scale": 1.7312394812349}
    model, law = family("genextreme").given(at), stats.genextreme(**at)
    assert hs.evaluate(model.cdf(1), {}) == pytest.approx(law.cdf(1), rel=1e-8)
    assert hs.evaluate(model.quantile(0.99), {}) == pytest.approx(law.ppf(0.99), rel=1e-8)


@pytest.mark.parametrize(("name", "values"), [("t", {"df": 1e7}), ("genextreme", {"c": 1e-9})])
def test_a_value_that_exact_arithmetic_cannot_afford(name, values):
    with pytest.raises(hs.Unsupported, match="millions of digits"):
        family(name).given(values)


def test_new_parameters_inside_the_old_ranges_keep_the_mass_where_floats_cannot_find_it():
    """At df = e⁻⁶⁵ most of the mass lies nearer to 0 than any quadrature looks."""
    model = hs.family("ncx2").given({"nc": 1, "loc": 0, "scale": 1})
    moved = model.reparametrize({"df": "exp(w)"}, params={"w": (-oo, oo)})
    found = hs.evaluate(moved.density, {"w": 1, "x": 2})
    assert found == pytest.approx(stats.ncx2(np.e, 1).pdf(2))


def test_new_parameters_beyond_the_old_ranges_have_their_mass_checked():
    model = hs.Model("1/Min(t, 1)", "x", (0, "t"), params={"t": (0, 1)})
    with pytest.raises(hs.InvalidModel, match="mass is not 1"):
        model.reparametrize({"t": "2*u"}, params={"u": (0, 1)})


LOCATED = Model("exp(-(x - t)**2/2)/sqrt(2*pi)", x, params=[t])
SHIFTED = Model(exp(t - x), x, (t, oo), params=[t])
SLOPED = Model((1 + t * x) / 2, x, (-1, 1), params={t: (-1, 1)})


@pytest.mark.parametrize(
    ("model", "value", "complaint"),
    [
        (WAITING, "a", "negative"),
        (WAITING, "a**2 - 1", "negative"),
        (SLOPED, "2*sin(a)", "negative"),
        (SLOPED, "a**2", "negative"),
        (LOCATED, "a*x", "mass"),
        (LOCATED, "log(a)", "not a real number"),
        (LOCATED, "asin(a)", "not a real number"),
        (SHIFTED, "log(a)", "not a real number"),
    ],
)
def test_a_map_that_leaves_the_old_ranges_inherits_no_checks(model, value, complaint):
    with pytest.raises(hs.InvalidModel, match=complaint):
        model.reparametrize({t: value}, {a: (-2, 2)})


def test_a_map_that_folds_the_ranges_gives_distributions_all_the_same():
    folded = WAITING.reparametrize({t: 1 + a**2}, {a: REAL})
    assert number(hs.fisher(folded)[0, 0], {a: -2}) == pytest.approx(16 / 25)


@pytest.mark.parametrize(
    ("model", "arguments", "complaint"),
    [
        (WAITING, {"right": -3}, "None of the density"),
        (WAITING, {"left": 3, "right": 1}, "None of the density"),
        (SLOPED, {"right": 0.5, "params": {t: (-3, 3)}}, "negative"),
        (LOCATED, {"right": "log(c)", "known": {c: REAL}}, "not a real number"),
    ],
)
def test_bad_censoring_is_refused(model, arguments, complaint):
    with pytest.raises(hs.InvalidModel, match=complaint):
        model.censor(**arguments)


@pytest.mark.parametrize(("lower", "upper"), [(1, 5000), (3, 5000), (0, 2000)])
def test_a_truncated_binomial_of_many_trials(lower, upper):
    chance, counts = 0.4 if upper < 5000 else 0.0005, np.arange(lower, upper + 1)
    weights = stats.binom.pmf(counts, 5000, chance)
    spread = np.cov(counts, aweights=weights, ddof=0)
    found = hs.fisher(family("binom").given({"n": 5000}).truncate(lower, upper))[0, 0]
    assert len(str(found)) < 2000
    assert hs.evaluate(found, {"p": chance}) == pytest.approx(spread / (chance - chance**2) ** 2)


def test_a_piecewise_polynomial_that_cancels_to_a_high_degree():
    """The location information of a sum of ten uniforms, by SciPy's spline."""
    density = interpolate.BSpline.basis_element(np.arange(11))
    half = integrate.quad(lambda u: density(u, 1) ** 2 / density(u), 0, 5, points=[1, 2, 3, 4])[0]
    found = hs.fisher(family("irwinhall").given({"n": 10, "scale": 1}), timeout=None)[0, 0]
    assert hs.evaluate(found, {"loc": 0}) == pytest.approx(2 * half)


def test_a_value_for_the_model_s_own_symbol_is_not_put_into_the_bound_alone():
    with pytest.raises(hs.InvalidModel, match=r"holds already.*given"):
        WAITING.truncate(upper=1 / t, known={t: 2})
    assert WAITING.truncate(upper=1 / c, known={c: 2}).support == (0, Rational(1, 2))


@pytest.mark.parametrize(("side", "name"), [(1, "right"), (-1, "left")])
@pytest.mark.parametrize(
    ("bound", "information"), [(5, 1 / (t * (1 - t))), (2, 4 / ((1 - t) * (1 + 4 * t)))]
)
def test_censoring_counts_with_an_atom_outside_their_support(side, name, bound, information):
    """Five points share 1 − t. The bound gets the atom's t, and perhaps one share besides."""
    model = Model((1 - t) / 5, x, (-2, 2), params={t: (0, 1)}, discrete=True, atoms={side * 10: t})
    found = hs.fisher(model.censor(**{name: side * bound}))[0]
    assert number(found, {t: 0.3}) == pytest.approx(number(information, {t: 0.3}))


@pytest.mark.parametrize("assumptions", [{}, {"positive": True}])
def test_a_value_may_use_another_value(assumptions):
    p, q, r = symbols("p q r", **assumptions)
    values, density = {r: q + 1, p: 2, q: p + 1}, t * exp(-t * (x - r))
    declared = Model(density, x, (r, oo), params={t: POSITIVE}, known=values)
    general = Model(density, x, (r, oo), params={t: POSITIVE}, known=[p, q, r])
    assert declared == general.given(values)
    assert (declared.support, declared.known) == ((4, oo), {})
    window = WAITING.truncate(p, q, known={p: 2, q: p + 1})
    assert (window.support, window.known) == ((2, 3), {})


def test_values_that_go_round_in_a_circle_are_refused():
    p, q = symbols("p q", positive=True)
    model = Model(p * exp(-p * (x - q)), x, (q, oo), params=[p, q])
    for values in ({p: 2 * p}, {p: q, q: p}):
        with pytest.raises(hs.InvalidModel, match="itself"):
            model.given(values)


def test_a_parameter_of_one_model_in_terms_of_another_model_s():
    row = Model(a * c * exp(-a * c * x), x, POSITIVE, params={a: POSITIVE}, known={c: POSITIVE})
    both = hs.independent(WAITING, hs.design(row, [1, 2]))
    # The log of a rate has the information 1 in each exponential observation.
    assert hs.fisher(both.given({a: 2 * t})).tolist() == [[3 / t**2]]
    assert hs.fisher(both.given({t: a})).tolist() == [[3 / a**2]]
    ratio = both.reparametrize({a: k * t}, params={k: POSITIVE})
    assert list(ratio.params) == [t, k]
    assert hs.fisher(ratio).tolist() == [[3 / t**2, 2 / (k * t)], [2 / (k * t), 2 / k**2]]
