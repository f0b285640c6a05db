"""Several parameters: directions, matrices and priors. Expected values are derived analytically."""

import pytest
from support import assert_equal, assert_proportional
from sympy import (
    Abs,
    Matrix,
    Max,
    Piecewise,
    Rational,
    S,
    exp,
    gamma,
    log,
    oo,
    pi,
    sign,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym import Model

x, a, b, c, k, m, s, u, v = symbols("x a b c k m s u v")
REAL, POSITIVE = (-oo, oo), (0, oo)
AT = [{a: Rational(1, 5), b: Rational(3, 5), s: 2}, {a: Rational(1, 7), b: Rational(1, 3), s: 5}]
UNIFORM = Model(1 / (b - a), x, (a, b), params={a: REAL, b: (a, oo)})
PARETO = Model(a * m**a / x ** (a + 1), x, (m, oo), params={m: POSITIVE, a: POSITIVE})
NORMAL = Model(
    exp(-((x - m) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)), x, params={m: REAL, s: POSITIVE}
)


def weibull(shape):
    density = k * ((x - m) / s) ** (k - 1) * exp(-(((x - m) / s) ** k)) / s
    return Model(density, x, (m, oo), params={m: REAL, s: POSITIVE, k: shape})


def line(design, density=lambda r: exp(-r), params=(a, b)):
    return hs.independent(
        *(Model(density(x - a - b * z), x, (a + b * z, oo), params=params) for z in design)
    )


def test_a_symbolic_direction():
    assert hs.hellinger(UNIFORM, {a: u, b: v}).j == (Abs(u) + Abs(v)) / (b - a)


def test_a_direction_that_holds_the_end_still_is_regular():
    model = hs.catalog["shifted-exponential-by-mean"].model
    h = hs.hellinger(model, {m: 1, s: 1})
    assert (h.alpha, h.j) == (2, 1 / (4 * s**2))


def test_an_end_that_moves_at_second_order_adds_to_the_fisher_term():
    # Along (a, −b) the end ab moves by −abε², where the density is 1/b; the scale adds 1/4.
    model = Model(exp(a - x / b) / b, x, (a * b, oo), params={a: POSITIVE, b: POSITIVE})
    h = hs.hellinger(model, {a: a, b: -b})
    assert h.alpha == 2
    assert_equal(h.j, a + Rational(1, 4), AT)


def test_a_pole_that_moves_at_second_order_still_leads():
    density = exp(-(x - a * b) / b) / sqrt(pi * b * (x - a * b))
    model = Model(density, x, (a * b, oo), params={a: POSITIVE, b: POSITIVE})
    assert hs.hellinger(model, {a: a, b: -b}).alpha == 1


def test_there_is_no_silent_default():
    with pytest.raises(hs.Unsupported, match=r"(?s)joint.*volume.*full.*jeffreys"):
        hs.prior(PARETO)
    with pytest.raises(hs.Unsupported, match="Name a direction"):
        hs.hellinger(PARETO)
    with pytest.raises(hs.Unsupported, match="not a kind"):
        hs.prior(PARETO, "flat")
    with pytest.raises(hs.InvalidModel, match="neither a parameter"):
        hs.prior(PARETO, "joint", interest=s)


def test_the_normal_model():
    assert hs.fisher(NORMAL) == Matrix([[1 / s**2, 0], [0, 2 / s**2]])
    assert (hs.prior(NORMAL, "jeffreys"), hs.prior(NORMAL, "reference")) == (1 / s**2, 1 / s)


@pytest.mark.parametrize("kind", ["jeffreys", "reference"])
def test_regular_priors_refuse_a_moving_end(kind):
    with pytest.raises(hs.Unsupported, match="not regular"):
        hs.prior(PARETO, kind)


def test_orders_that_disagree_need_an_interest():
    with pytest.raises(hs.Unsupported, match="depends on the order"):
        hs.prior(hs.catalog["gamma"].model, "joint")


@pytest.mark.parametrize(("first", "second"), [(a, b), (b, a)])
def test_a_proper_conditional_prior_is_averaged_over(first, second):
    # Berger and Bernardo's prior for a trinomial, one parameter at a time.
    model = Model(0, x, params={a: (0, 1), b: (0, 1 - a)}, atoms={0: a, 1: b, 2: 1 - a - b})
    expected = 1 / sqrt(first * (1 - first) * second * (1 - a - b))
    assert_proportional(hs.prior(model, "reference", first), expected, AT)


def test_a_hidden_direction_points_to_volume():
    with pytest.raises(hs.Unsupported, match=r"smoother.*volume"):
        hs.prior(hs.catalog["shifted-exponential-by-mean"].model, "full")


@pytest.mark.parametrize("kind", ["volume", "full", "joint"])
def test_refusals_of_every_kind(kind):
    cause = "depends on the order" if kind == "joint" else "constant where k > 2"
    with pytest.raises(hs.Unsupported, match=cause):
        hs.prior(weibull(POSITIVE), kind)
    product = Model(1 / (a * b), x, (0, a * b), params={a: POSITIVE, b: POSITIVE})
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.prior(product, kind)


def test_a_weibull_of_large_shape_is_regular():
    model = weibull((2, oo))
    assert hs.hellinger_matrix(model).alpha == (2, 2, 2)
    expected = (k - 1) ** 2 * gamma(1 - 2 / k) / s**2
    assert_equal(hs.fisher(model)[0, 0], expected, [{k: 3, s: 2}])
    assert (hs.prior(model, "volume") * s**2).free_symbols == {k}


def test_a_triangle_with_three_linked_parameters():
    # Each end gives ε² log(1/ε) times 1/(2(b − a)·its side), and the mode is regular.
    density = 2 * Piecewise(((x - a) / (c - a), x < c), ((b - x) / (b - c), True)) / (b - a)
    model = Model(density, x, (a, b), params={a: REAL, c: (a, b), b: (a, oo)})
    assert hs.hellinger_matrix(model).log_power == (1, 0, 1)
    assert hs.prior(model, "volume") == 1 / ((b - a) * (c - a) * (b - c))


def test_a_line_with_exponential_errors():
    design = [Rational(z, 7) for z in range(-20, 30)]
    assert hs.hellinger(line(design), {a: u, b: v}).j.subs({u: 1, v: -2}) == sum(
        abs(1 - 2 * z) for z in design
    )
    scaled = line([0, 1, 3, 4], lambda r: exp(-r / s) / s, {a: REAL, b: REAL, s: POSITIVE})
    assert (hs.prior(scaled, "volume"), hs.prior(scaled, "joint")) == (1 / s**3, 1 / s)


def test_a_ball_whose_shape_changes():
    # {|p|/a + |q|/b + |p + q|/(a + b) ≤ 1} is a hexagon.
    ranges = {a: POSITIVE, b: POSITIVE}
    model = hs.independent(*(Model(1 / end, x, (0, end), params=ranges) for end in (a, b, a + b)))
    p, q, r = 1 / a, 1 / b, 1 / (a + b)
    area = 1 / ((p + r) * (q + r)) + 1 / ((q + r) * (p + q)) + 1 / ((p + q) * (p + r))
    assert_proportional(hs.prior(model, "volume"), 1 / area, [*AT, {a: S(9), b: S(1)}])


def test_special_values_of_a_constant_get_their_own_matrix_and_prior():
    skewed = (1 + k * sign(x - m)) * exp(-Abs(x - m) / s) / (2 * s)
    model = Model(skewed, x, params={m: REAL, s: POSITIVE}, known={k: (-1, 1)})
    assert [hs.hellinger_matrix(model).alpha[0].subs(k, value) for value in (0, S.Half)] == [2, 1]
    linked = Model(
        a * exp(-a * (x - m - k * a)), x, (m + k * a, oo), params={m: REAL, a: POSITIVE}, known=k
    )
    assert [hs.prior(linked, "joint", m).subs(k, value) for value in (0, 1)] == [1 / a, a]


def test_a_direction_as_a_vector():
    assert hs.hellinger(UNIFORM, Matrix([1, -2])).j == 3 / (b - a)


def test_a_later_range_that_moves_with_the_interest_is_averaged_over():
    # Given m, s has the prior 1/(s·log(1 + m)), under which E log s = log(1 + m)/2.
    model = Model(NORMAL.density, x, params={m: POSITIVE, s: (1, 1 + m)})
    points = [{m: 2, s: 2}, {m: 7, s: 3}]
    expected = 1 / (s * log(1 + m) * sqrt(1 + m))
    assert_proportional(hs.prior(model, "reference", m), expected, points)


def test_the_branches_of_a_volume_share_one_scale():
    # Below the line a + b = 1 the ball is a rhombus of area 2ab; above it, the hexagon.
    ranges = {a: POSITIVE, b: POSITIVE}
    ends = (a, b, Max(1, a + b))
    model = hs.independent(*(Model(1 / end, x, (0, end), params=ranges) for end in ends))
    p, q, r = 1 / a, 1 / b, 1 / (a + b)
    hexagon = 1 / ((p + r) * (q + r)) + 1 / ((q + r) * (p + q)) + 1 / ((p + q) * (p + r))
    area = Piecewise((2 * a * b, a + b < 1), (hexagon, True))
    assert_proportional(hs.prior(model, "volume"), 1 / area, [*AT, {a: S(9), b: S(1)}])


def test_a_regression_in_other_parameters():
    changed = line([0, 1, 3]).reparametrize({a: u * v, b: v}, params={u: REAL, v: POSITIVE})
    assert hs.prior(changed, "volume") == v
