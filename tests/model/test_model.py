"""Declaring and transforming models, and the messages for mistakes."""

import math
import pickle
from dataclasses import FrozenInstanceError
from fractions import Fraction

import pytest
from support import assert_equal, assert_proportional, number
from sympy import (
    Abs,
    Function,
    Heaviside,
    I,
    Interval,
    Max,
    Piecewise,
    Rational,
    S,
    Sum,
    Symbol,
    beta,
    binomial,
    cos,
    erf,
    exp,
    factorial,
    floor,
    gamma,
    hyper,
    log,
    oo,
    pi,
    sign,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym import Model

x, t, a, b, c, s = symbols("x t a b c s")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)
AT = [{t: Rational(7, 5)}, {t: Rational(2, 7)}]
NORMAL = exp(-((x - t) ** 2) / 2) / sqrt(2 * pi)


@pytest.mark.parametrize(
    ("density", "support"),
    [
        (1 / t, (0, t)),
        (1 / t, Interval(0, t)),
        ("1/t", ["0", "t"]),
        (Piecewise((1 / t, (x > 0) & (x <= t)), (0, True)), None),
        (Piecewise((0, x < 0), (1 / t, x < t), (0, True)), None),
        (Piecewise((1 / t, Abs(2 * x - t) < t)), None),
        (Heaviside(x) * Heaviside(t - x) / t, None),
        (Heaviside(t - x) / t, (0, oo)),
        ((sign(x) + sign(t - x)) / (2 * t), None),
        (Max(0, sign(x * (t - x))) / t, None),
    ],
)
def test_every_way_to_write_a_jump(density, support):
    model = Model(density, x, support, params={t: POSITIVE})
    h = hs.hellinger(model)
    assert (h.alpha, h.j, h.prior) == (1, 1 / t, 1 / t)
    assert support is not None or model.support == (0, t)


def test_an_indicator_may_guard_a_root():
    density = Heaviside(x - t) * sqrt(x - t) * exp(t - x) / gamma(Rational(3, 2))
    assert hs.hellinger(Model(density, x, params=t)).alpha == Rational(3, 2)


@pytest.mark.parametrize("rate", [0.1, Fraction(1, 10), S("0.1"), "0.1"])
def test_floats_are_the_decimals_they_print_as(rate):
    model = Model(a * exp(a * (t - x)), x, (t, float("inf")), params=t, known={a: rate})
    assert hs.hellinger(model).j == Rational(1, 10)


def test_assumptions_give_ranges_and_results_keep_the_symbols():
    theta, rate = symbols("theta rate", positive=True)
    model = Model(rate * theta**rate / x ** (rate + 1), x, (theta, oo), params=[theta])
    assert (model.params, model.known) == ({theta: (0, oo)}, {rate: (0, oo)})
    assert hs.hellinger(model).j == rate / theta


@pytest.mark.parametrize(
    "params",
    [
        {a: REAL, b: (a, oo)},
        {b: (a, oo), a: REAL},
        {a: (-oo, b), b: (a, oo)},
        {a: (-oo, b), b: REAL},
    ],
)
def test_linked_ranges_in_any_order(params):
    model = Model(1 / (b - a), x, (a, b), params=params)
    assert list(model.params) == list(params)
    assert hs.prior(model, "volume") == 1 / (b - a) ** 2


MISTAKES = {
    "mass": (2 / t, (0, t), {t: POSITIVE}, "mass is not 1: it is 2"),
    "mass in closed form": (exp(-x), (t, oo), {t: POSITIVE}, r"it is exp\(-t\)"),
    "mass on part of the range": (1 / Max(t, 50), (0, Max(t, 40)), {t: POSITIVE}, "mass is not 1"),
    "a tail cut off": (t * exp(-t * x), (0, 100), {t: POSITIVE}, r"1 - exp\(-100\*t\)"),
    "tails cut off far out": (NORMAL, (-1000, 1000), {t: REAL}, "mass is not 1"),
    "a tail cut off at an inner break": (
        Piecewise((t**2 * x * exp(-t * x), x < 100), (exp(-x), True)),
        POSITIVE,
        {t: POSITIVE},
        "mass is not 1",
    ),
    "a tail cut off smoothly": (
        t**2 * x * exp(-t * x) * (1 - exp(x - 100)),
        (0, 100),
        {t: POSITIVE},
        "mass is not 1",
    ),
    "mass that escapes": (
        exp(-((1 - t * x) ** 2) / (2 * x)) / sqrt(2 * pi * x**3),
        POSITIVE,
        {t: (-0.25, oo)},
        "mass is not 1",
    ),
    "wrong variable": (exp(-s / t) / t, POSITIVE, {t: POSITIVE}, "Name s as the variable"),
    "infinite mass": (x ** (t - 1), UNIT, {t: (-1, 0)}, "mass is infinite"),
    "negative": ((1 + t * x) / 2, (-1, 1), {t: (-2, 2)}, "is negative"),
    "negative in a sliver": ((1 + t * x) / 2, (-1, 1), {t: (-1, 1.001)}, "is negative"),
    "none on the range": (t * exp(-t * x), POSITIVE, {t: REAL}, "negative"),
    "complex": (sqrt(x - t), UNIT, {t: UNIT}, "not real"),
    "complex logarithm": (log(x - t), UNIT, {t: UNIT}, "not real"),
    "imaginary": (I / t, (0, t), {t: POSITIVE}, "not a real number"),
    "reversed": (1 / t, (t, 0), {t: POSITIVE}, "empty or reversed"),
    "reversed in part": (1 / (t**2 - t), (t, t**2), {t: POSITIVE}, "reversed where t < 1"),
    "empty": (1 / t, (t, t), {t: POSITIVE}, "empty or reversed"),
    "empty range": (1 / t, (0, t), {t: (2, 1)}, "range is empty"),
    "no range": (1 / t, (0, t), {t: 1}, "two ends"),
    "undeclared": (a * x / t, (0, t), {t: POSITIVE}, "symbol a is not declared"),
    "twins": (1 / Symbol("t", positive=True), (0, t), {t: POSITIVE}, "Two different symbols"),
    "absent": (exp(-x), POSITIVE, {t: POSITIVE}, "t does not occur"),
    "variable as parameter": (exp(-x), POSITIVE, {x: POSITIVE}, "declared twice"),
    "variable in the support": (1 / t, (0, x), {t: POSITIVE}, "holds the variable"),
    "text": ("__import__('os')", (0, t), {t: POSITIVE}, "Cannot read"),
    "no formula": ([1], (0, t), {t: POSITIVE}, "must be a SymPy expression"),
    "against assumptions": (1, (0, 1), {Symbol("u", positive=True): REAL}, "created as positive"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_are_named(name):
    density, support, params, message = MISTAKES[name]
    with pytest.raises(hs.InvalidModel, match=message):
        Model(density, x, support, params=params)


def test_a_parameter_that_changes_nothing_is_not_identifiable():
    model = Model((gamma(t + 1) / (t * gamma(t))) * exp(-x), x, POSITIVE, params={t: POSITIVE})
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.hellinger(model)


def test_an_unsettled_sign_names_the_range_that_would_settle_it():
    # cos t = t at 0.739085
    model = Model(1 / Abs(cos(t) - t), x, (0, Abs(cos(t) - t)), params={t: UNIT})
    with pytest.raises(hs.Undecidable, match=r"near t = 0\.73908"):
        hs.hellinger(model)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"density": S.Half ** (floor(x - t) + 1), "support": (t, oo)}, "floor"),
        ({"density": Function("f")(x - t)}, "does not know"),
        ({"density": exp(t - x) / 2, "support": (t, oo), "atoms": {t: S.Half}}, "α = 0"),
        ({"density": 2 ** (t - x - 1), "support": (t, oo), "discrete": True}, "α = 0"),
        ({"density": 1 / t, "support": (1, t), "discrete": True, "integer": t}, "continuous"),
    ],
)
def test_what_has_no_answer_is_refused(arguments, message):
    with pytest.raises(hs.Unsupported, match=message):
        hs.hellinger(Model(x=x, params={t: POSITIVE}, **arguments))


def test_models_are_values():
    model = Model(1 / t, x, (0, t), params={t: POSITIVE})
    model.params.clear()
    assert model == Model("1/t", "x", (0, "t"), params={"t": (0, None)})
    with pytest.raises(FrozenInstanceError):
        model.density = 1


def test_models_and_results_pickle():
    model = Model(NORMAL.subs(x, x / s) / s, x, params={t: REAL, s: POSITIVE})
    line = hs.independent(model, model)
    for thing in (model, line, hs.hellinger(model, t), hs.hellinger_matrix(line), hs.fisher(model)):
        assert pickle.loads(pickle.dumps(thing)) == thing
    assert hs.prior(pickle.loads(pickle.dumps(model)), "jeffreys") == 1 / s


def test_given_passes_a_link_on():
    model = Model(1 / (b - a), x, (a, b), params={a: REAL, b: (a, oo)})
    assert model.given({b: 3}).params == {a: (-oo, 3)}
    with pytest.raises(hs.InvalidModel, match="breaks the declared range"):
        model.given({a: 4, "b": 3})
    with pytest.raises(hs.InvalidModel, match="not a symbol of the model"):
        model.given({c: 1})


def test_reparametrize_replaces_at_once():
    model = Model(1 / (b - a), x, (a, b), params={a: REAL, b: (a, oo)})
    centred = model.reparametrize({a: a - b, b: a + b}, params={a: REAL, b: POSITIVE})
    assert (centred.density, centred.support) == (1 / (2 * b), (a - b, a + b))


def test_truncation_at_a_parameter_gives_the_hazard():
    model = Model(NORMAL.subs(t, 0), x, params={}).truncate(lower=t, params={t: REAL})
    assert_equal(hs.hellinger(model).j, 2 * NORMAL.subs(x, 0) / (1 - erf(t / sqrt(2))), AT)


def test_truncating_a_count():
    model = Model(t**x * exp(-t) / factorial(x), x, POSITIVE, params={t: POSITIVE}, discrete=True)
    expected = (1 - (1 + t) * exp(-t)) / (t * (1 - exp(-t)) ** 2)
    assert_equal(hs.fisher(model.truncate(lower=0.5))[0], expected, AT)


def test_censoring_a_rate():
    model = Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE}).censor(right=2)
    assert_equal(hs.fisher(model)[0], (1 - exp(-2 * t)) / t**2, AT)


def test_censoring_a_count_at_one_is_a_coin():
    model = Model(t**x * exp(-t) / factorial(x), x, POSITIVE, params={t: POSITIVE}, discrete=True)
    assert_equal(hs.fisher(model.censor(right=1))[0], 1 / (exp(t) - 1), AT)


def test_censoring_can_hide_the_end():
    h = hs.hellinger(Model(1 / t, x, (0, t), params={t: POSITIVE}).censor(right=1))
    assert [h.alpha.subs(at) for at in AT] == [2, 1]
    assert_equal(h.j, Piecewise((1 / t, t < 1), (1 / (4 * t**2 * (t - 1)), True)), AT)


def test_an_atom_on_a_discrete_support_adds_to_that_point():
    model = Model((1 - t) / 2, x, UNIT, params={t: UNIT}, discrete=True, atoms={0: t})
    assert number(hs.fisher(model)[0], {t: S.Half}) == pytest.approx(4 / 3)


def test_normalize_with_a_mass_that_changes_its_formula():
    model = Model(Piecewise((2, x < t), (1, True)), x, UNIT, params={t: (0, 1)}, normalize=True)
    assert_equal(hs.hellinger(model).j, (sqrt(2) - 1) ** 2 / (1 + t), AT[1:])


def test_a_known_end_of_a_discrete_support_is_a_whole_number():
    density = binomial(a, x) * t**x * (1 - t) ** (a - x)
    model = Model(density, x, (0, a), params={t: UNIT}, known={a: POSITIVE}, discrete=True)
    assert hs.fisher(model)[0] == a / (t * (1 - t))


def test_a_normaliser_with_no_closed_form_and_singular_moving_ends():
    # A scale family: the information is a constant over t², whatever the normaliser is.
    bump = Model(exp(-(t**2) / (t**2 - x**2)), x, (-t, t), params={t: POSITIVE}, normalize=True)
    assert_proportional(hs.prior(bump), 1 / t, AT, rel=1e-8)


@pytest.mark.parametrize(
    ("density", "support", "j"),
    [
        (0.75 / 1.7 * (1 - ((x - t) / 1.7) ** 2), (t - 1.7, t + 1.7), Rational(75, 289)),
        ((1 - x / (1.3 * t)) * 2 / (1.3 * t), (0, 1.3 * t), 1 / (2 * t**2)),
        (cos(x - t) / 2, (t - math.pi / 2, t + math.pi / 2), Rational(1, 4)),
    ],
)
def test_rounding_does_not_turn_a_zero_into_a_jump(density, support, j):
    h = hs.hellinger(Model(density, x, support, params={t: POSITIVE}))
    assert (h.alpha, h.log_power, h.j) == (2, 1, j)


def test_a_spike_far_out_in_the_ranges_is_no_fault():
    density = b * t * x ** (b - 1) * exp(-t * (x**b - 2500**b))
    model = Model(density, x, (2500, oo), params={t: POSITIVE}, known={b: POSITIVE})
    assert hs.prior(model) == 1 / t


def test_a_rounded_normaliser_is_harmless():
    model = Model((x - t) ** 0.7 * exp(t - x) / gamma(1.7), x, (t, oo), params=t)
    assert hs.hellinger(model).alpha == Rational(17, 10)


def test_rounding_that_cannot_be_undone_is_named():
    width = 2**0.5 * t
    with pytest.raises(hs.InvalidModel, match="up to rounding"):
        Model((1 - x / width) * 2 / width, x, (0, width), params={t: POSITIVE})


def test_a_normaliser_that_is_0_over_0_at_one_value_of_a_constant():
    h = hs.hellinger(Model(x**a, x, (t, 2 * t), params={t: POSITIVE}, known=a, normalize=True))
    assert (h.prior, h.j.subs(a, -1), h.j.subs(a, 0)) == (1 / t, 2 / (t * log(2)), 3 / t)


def test_a_density_that_is_0_over_0_at_one_value_of_a_constant():
    density = (exp(a * (t - x)) - exp(b * (t - x))) * a * b / (b - a)
    h = hs.hellinger(Model(density, x, (t, oo), params=t, known={a: POSITIVE, b: POSITIVE}))
    assert (h.alpha, h.log_power, h.j) == (2, 1, a * b / 4)


def test_an_open_end_of_a_discrete_support_is_left_out():
    density = t * (1 - t) ** (x - 1)
    assert Model(density, x, Interval.open(0, oo), params={t: UNIT}, discrete=True).support == (
        1,
        oo,
    )


def test_bounds_that_hide_the_whole_density():
    with pytest.raises(hs.InvalidModel, match=r"None of the density.*where t > 1"):
        Model(exp(t - x), x, (t, oo), params=t).censor(right=1)


def test_a_beta_function_that_sympy_renames():
    density = sqrt(x - t) * (1 - x + t) ** Rational(3, 2) / beta(Rational(3, 2), Rational(5, 2))
    assert Model(density, x, (t, t + 1), params=t).density.subs(x, t + S.Half) == 4 / pi


def test_censoring_at_a_fraction_keeps_the_textbook_form():
    model = Model(exp(-x / t) / t, x, POSITIVE, params={t: POSITIVE}).censor(right=2.5)
    assert hs.fisher(model)[0] == (1 - exp(-5 / (2 * t))) / t**2


@pytest.mark.parametrize(
    ("support", "first", "last"),
    [
        ((0.3, 2.5), 1, 2),
        ((-2.5, -0.3), -2, -1),
        (Interval.open(0.5, 3.5), 1, 3),
        (Interval.open(pi, 7), 4, 6),
        (Interval.Ropen(-pi, 2.0), -3, 1),
    ],
)
def test_a_discrete_support_between_ends_that_are_not_whole(support, first, last):
    model = Model(1, x, support, params={}, discrete=True, normalize=True)
    assert (model.support, 1 / model.density) == ((first, last), last - first + 1)


def test_an_atom_just_outside_a_discrete_support():
    model = Model(1, x, (0.3, 3), params={t: POSITIVE}, discrete=True, atoms={0: t}, normalize=True)
    assert_equal(model.atoms[0], t / (t + 3), AT)


def test_an_atom_at_a_constant_that_may_be_a_point_of_the_support():
    def inflated(ends, **options):
        options |= {"params": {t: UNIT}, "known": {c: ends}, "atoms": {c: t}, "discrete": True}
        return Model((1 - t) / 4, x, (0, 3), **options)

    with pytest.raises(hs.Unsupported, match=r"may or may not fall.*integer="):
        hs.fisher(inflated((0, 3)))
    for on_a_point in (inflated((0, 3)).given({c: 1}), inflated((0, 3), integer=c)):
        assert_equal(hs.fisher(on_a_point)[0].subs(c, 1), 3 / ((1 - t) * (1 + 3 * t)), AT[1:])
    for ends in ((1, 2), (3, oo), (-oo, 0)):
        assert_equal(hs.fisher(inflated(ends))[0], 1 / (t * (1 - t)), AT[1:])


@pytest.mark.parametrize("size", [1, 2, 3, 4, 9])
def test_an_atom_that_a_discrete_support_holds_for_some_values_of_its_end(size):
    """Apart, the atom is a Bernoulli trial of chance t. On the support, of (1 + ct)/(c + 1)."""
    options = {"params": {t: UNIT}, "known": {c: POSITIVE}, "atoms": {3: t}, "discrete": True}
    model = Model((1 - t) / (c + 1), x, (0, c), **options)
    information = 1 / (t * (1 - t)) if size < 3 else size / ((1 - t) * (1 + size * t))
    assert_equal(hs.fisher(model)[0].subs(c, size), information, AT[1:])
    assert_equal(hs.fisher(model.given({c: size}))[0], information, AT[1:])
    assert_equal(model.cdf(2).subs(c, size), (1 - t) * min(3, size + 1) / (size + 1), AT[1:])


@pytest.mark.parametrize(("place", "on_support"), [(-2, False), (0, True), (4, False), (5, False)])
def test_an_atom_at_a_whole_constant_on_either_side_of_a_discrete_support(place, on_support):
    options = {"params": {t: UNIT}, "known": {c: REAL}, "discrete": True, "integer": c}
    model = Model((1 - t) / 4, x, (0, 3), atoms={c: t / 2, 5: t / 2}, **options)
    # On the support the masses are (1 + t)/4, t/2, and three times (1 − t)/4.
    met = 1 / (4 * (1 + t)) + 1 / (2 * t) + 3 / (4 * (1 - t))
    expected = met if on_support else 1 / (t * (1 - t))
    assert_equal(hs.fisher(model)[0].subs(c, place), expected, AT[1:])


@pytest.mark.parametrize(
    ("integer", "cause"),
    [("cc", r"names cc, which is not .*\(t, c\)"), ([c, b], "names b"), (x, "use discrete=")],
)
def test_integer_names_a_declared_symbol(integer, cause):
    with pytest.raises(hs.InvalidModel, match=cause):
        Model(1 / (c * t), x, (0, c * t), params={t: UNIT}, known={c: POSITIVE}, integer=integer)


def test_integer_may_name_a_constant_with_a_value_or_a_discrete_variable():
    model = Model(1 / c, x, (1, c), params={}, known={c: 4}, discrete=True, integer=[c, x])
    assert model.density == Rational(1, 4)


def test_repr_declares_the_same_model():
    model = Model(1 / (c * t), x, (0, c * t), params={t: UNIT}, known={c: POSITIVE}, integer="c")
    assert eval(repr(model)) == model


def test_equal_parameters_that_end_a_hypergeometric_series_do_not_cancel():
    rate = hyper([-b, 1], [-c], t)
    known = {b: POSITIVE, c: POSITIVE}
    model = Model(rate**2 * exp(-(rate**2) * x), x, (0, oo), params={t: UNIT}, known=known)
    ended = model.given({b: 2, c: 2}).density  # the series is 1 + t + t²
    assert hs.evaluate(ended, {t: 0.5, x: 0}) == pytest.approx(1.75**2)


def test_a_series_that_may_end_is_not_given_the_growth_of_one_that_does_not():
    options = {"params": {t: UNIT}, "known": {c: POSITIVE}, "integer": c, "normalize": True}
    with pytest.raises(hs.Unsupported, match="no expansion is known"):
        Model("exp(-x)*hyp1f1(-c, 1, t*x)**2", x, (0, oo), **options)


@pytest.mark.parametrize(("last", "advice"), [(oo, "in closed form"), (c, r"with given\(\)")])
def test_the_advice_for_a_sum_of_too_many_terms(last, advice):
    total = Sum(Piecewise((t**b * exp(b - x), x > b), (0, True)), (b, 0, last))
    options = {"params": {t: UNIT}, "known": {c: POSITIVE}, "integer": c, "normalize": True}
    with pytest.raises(hs.Unsupported, match=advice):
        hs.hellinger(Model(total, x, (0, oo), **options))
