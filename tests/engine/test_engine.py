"""One parameter: singularities, regimes and priors. Expected values are derived analytically."""

import pytest
from support import K, assert_equal, assert_proportional, number
from sympy import (
    Abs,
    Eq,
    EulerGamma,
    Heaviside,
    Max,
    Piecewise,
    Rational,
    S,
    cos,
    exp,
    gamma,
    limit,
    log,
    oo,
    pi,
    polygamma,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym import Model

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)
GAMMA = Model((x - t) ** (b - 1) * exp(t - x) / gamma(b), x, (t, oo), params=t, known={b: POSITIVE})
EXAMPLE_3 = Model(1 / (t * (t - 1)), x, (t, t**2), params={t: (1, oo)})


def test_example_3_is_printed_as_in_the_paper():
    h = hs.hellinger(EXAMPLE_3)
    assert h.prior == h.j == (2 * t + 1) / (t * (t - 1))
    assert h.information == h.j**2


def test_an_end_that_turns_round_keeps_its_abs_and_lists_the_point():
    h = hs.hellinger(Model(1 / (1 + t**2), x, (0, 1 + t**2), params=t))
    assert (h.prior, h.exceptions) == (Abs(t) / (t**2 + 1), (Eq(t, 0),))


def test_a_known_shape_splits_the_answer():
    h = hs.hellinger(GAMMA)
    assert [(case.condition, case.alpha, case.log_power) for case in h.cases] == [
        (b < 2, b, 0),
        (Eq(b, 2), 2, 1),
        (b > 2, 2, 0),
    ]
    assert h.prior == 1


def test_a_cusp_that_closes_at_one_shape():
    density = Abs(x - t) ** (b - 1) * exp(-Abs(x - t)) / (2 * gamma(b))
    h = hs.hellinger(Model(density, x, params=t, known={b: (0, 2)}))
    assert (h.alpha.subs(b, 1), h.j.subs(b, 1)) == (2, Rational(1, 4))
    assert h.alpha.subs(b, S.Half) == S.Half


def test_a_jump_that_closes_at_one_value_of_a_constant():
    density = Piecewise((a * exp(x - t), x < t), ((1 - a) * exp(t - x), True))
    h = hs.hellinger(Model(density, x, params=t, known={a: UNIT}))
    assert (h.alpha.subs(a, S.Half), h.j.subs(a, S.Half)) == (2, Rational(1, 4))
    assert (h.alpha.subs(a, Rational(9, 25)), h.j.subs(a, Rational(9, 25))) == (1, Rational(1, 25))


@pytest.mark.parametrize(("p", "q"), [(1, 3), (3, 1), (1, 1), (S.Half, 1), (S(3) / 2, S(3) / 2)])
def test_two_ends_compete(p, q):
    scale = gamma(a + b) / (gamma(a) * gamma(b))
    density = scale * (x - t) ** (a - 1) * (t + 1 - x) ** (b - 1)
    h = hs.hellinger(Model(density, x, (t, t + 1), params=t, known={a: POSITIVE, b: POSITIVE}))
    at = {a: p, b: q}
    assert h.alpha.subs(at) == min(p, q)
    assert_equal(h.j, (1 + (p == q)) * scale * K(min(p, q)), [at])


@pytest.mark.parametrize(
    ("density", "support", "alpha", "log_power", "j"),
    [
        (log(x - t) ** 2 / 2, (t, t + 1), 1, 2, S.Half),
        (-4 * (x - t) * log(x - t), (t, t + 1), 2, 2, S.Half),
        (-log(Abs(x - t)) / 2, (t - 1, t + 1), 1, -1, pi**2 / 8),
        # With a jump below the logarithm: the two values of √p differ by 1/√(10·log(1/u)).
        (
            2 * (Heaviside(x - t) * (t + 1 - x) - log(Abs(x - t))) / 5,
            (t - 1, t + 1),
            1,
            -1,
            (pi**2 + 1) / 10,
        ),
    ],
)
def test_log_factors(density, support, alpha, log_power, j):
    h = hs.hellinger(Model(density, x, support, params=t))
    assert (h.alpha, h.log_power) == (alpha, log_power)
    assert number(h.j) == pytest.approx(number(j))


def test_an_order_that_depends_on_the_parameter_has_no_prior():
    h = hs.hellinger(Model((1 + t * x) ** (-1 / t - 1), x, (0, -1 / t), params={t: (-1, 0)}))
    assert h.alpha.subs(t, Rational(-3, 4)) == Rational(4, 3)
    with pytest.raises(hs.Unsupported, match=r"constant where t > -1/2"):
        h.prior  # noqa: B018


def test_a_pole_as_steep_as_can_be_has_no_order():
    model = Model(1 / ((x - t) * log(x - t) ** 2), x, (t, t + exp(-1)), params=t)
    with pytest.raises(hs.Unsupported, match="α = 0"):
        hs.hellinger(model)


def test_a_fisher_integral_that_diverges_in_the_tail_is_refused():
    # The waves slide by θ·x, so ∫ (∂p)²/p grows like ∫ dx.
    waves = Model((1 - cos(t * x)) / (pi * t * x**2), x, params={t: POSITIVE})
    with pytest.raises(hs.Unsupported, match="oscillates"):
        hs.hellinger(waves)


def test_a_prior_in_pieces_keeps_one_scale():
    density = (Piecewise((1, x < 1), (0, True)) + Piecewise((1, x > t), (0, True))) / 2
    prior = hs.prior(Model(density, x, (0, t + 1), params={t: POSITIVE}))
    assert number(prior.subs(t, S.Half) / prior.subs(t, 2)) == pytest.approx(2 - 2**0.5)


def test_jeffreys_says_why_it_does_not_exist():
    with pytest.raises(hs.Unsupported, match=r"not regular.*break point t "):
        hs.prior(EXAMPLE_3, "jeffreys")
    with pytest.raises(hs.Unsupported, match="regular where b > 2"):
        hs.fisher(GAMMA)


def test_jeffreys_for_a_rate():
    model = Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})
    assert {hs.prior(model, kind) for kind in ("jeffreys", "reference", "volume")} == {1 / t}


def test_the_reference_prior_of_example_3_and_the_papers_bounds():
    prior = hs.prior(EXAMPLE_3, "reference")
    assert prior == (2 * t - 1) * exp(polygamma(0, 2 * t / (2 * t - 1))) / (t * (t - 1))
    ratio = prior / hs.prior(EXAMPLE_3)
    assert number(ratio, {t: 1}) == pytest.approx(0.5087, abs=5e-5)
    assert limit(ratio, t, oo) == exp(-EulerGamma)
    values = [number(ratio, {t: value}) for value in (1, 2, 5, 50, 10**6)]
    assert values == sorted(values) and values[-1] == pytest.approx(0.5615, abs=5e-5)


@pytest.mark.parametrize(
    ("support", "expected"),
    [((1 / t, t), (t**2 + 1) / (t * (t**2 - 1))), ((t**2, t**2 + 1), t), ((t, 2 * t), 1 / t)],
)
def test_reference_priors_of_uniform_models(support, expected):
    model = Model(1 / (support[1] - support[0]), x, support, params={t: (1, oo)})
    assert_proportional(hs.prior(model, "reference"), expected, [{t: 2}, {t: 7}])


@pytest.mark.parametrize("name", ["example-5", "example-5-shape-2", "step-density"])
def test_the_reference_prior_is_refused_where_no_formula_is_known(name):
    with pytest.raises(hs.Unsupported, match="No formula"):
        hs.prior(hs.catalog[name].model, "reference")


@pytest.mark.parametrize(
    "density", [Abs(t) / (pi * (t**2 + x**2)), exp(-(x**2) / (2 * t**2)) / sqrt(2 * pi * t**2)]
)
def test_a_scale_of_either_sign_has_a_positive_prior(density):
    prior = hs.prior(Model(density, x, params=t))
    assert [prior.subs(t, value) for value in (-2, 2)] == [S.Half, S.Half]


def test_a_special_constant_on_one_side_of_a_cut_leaves_the_other_side_alone():
    model = Model(
        Max(0, x - t) ** a, x, UNIT, params={t: (-1, 1)}, known={a: POSITIVE}, normalize=True
    )
    assert hs.hellinger(model).j.subs({a: 1, t: S.Half}) == 2


def test_a_prior_in_pieces_drops_the_constants_of_each_regime():
    end = Max(t, 3 * t - 2)
    density = b * (end - x) ** (b - 1) / end**b
    prior = hs.prior(Model(density, x, (0, end), params={t: POSITIVE}, known={b: POSITIVE}))
    assert prior.free_symbols == {t}
    assert prior.subs(t, S.Half) / prior.subs(t, 2) == Rational(8, 3)


def test_a_piece_that_is_flat_though_it_does_not_look_it():
    """Between its two kinks the density is constant; its score is ±2b in the tails, else 0."""
    kinks = exp(-b * Abs(x - t)) * exp(-b * Abs(x - t - 1))
    model = hs.Model(kinks, x, params={t: REAL}, known={b: POSITIVE}, normalize=True)
    assert float(hs.hellinger(model).j.subs({b: 2, t: 0})) == pytest.approx(4 / 3)
