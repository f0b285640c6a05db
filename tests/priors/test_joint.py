"""Groups, and priors that mix with earlier parameters. Expected values are derived by hand."""

import math

import mpmath
import pytest
from scipy.integrate import quad
from support import assert_proportional, number
from sympy import Piecewise, Rational, S, exp, lambdify, log, oo, pi, polygamma, sqrt, symbols

import hellsym as hs
from hellsym import Model
from hellsym.families import family
from hellsym.priors.joint.conditionals import NoLimit, average, normalised
from hellsym.symbolic.signs.domain import Domain

x, a, b, c, k, m, s, t, v = symbols("x a b c k m s t v")
REAL, POSITIVE = (-oo, oo), (0, oo)
AT = [
    {a: Rational(1, 5), b: Rational(3, 5), c: Rational(1, 9), m: 1, s: 2, t: 3, v: 5},
    {a: Rational(1, 7), b: Rational(1, 3), c: Rational(1, 4), m: 3, s: 5, t: 1, v: 2},
    {a: Rational(1, 3), b: Rational(2, 5), c: Rational(1, 6), m: 2, s: 9, t: 7, v: 1},
]


def normal(mean, variance, **params):
    density = exp(-((x - mean) ** 2) / (2 * variance)) / sqrt(2 * pi * variance)
    return Model(density, x, params=params)


@pytest.mark.parametrize("interest", [a, b, None])
def test_both_ends_of_a_uniform(interest):
    model = Model(1 / (b - a), x, (a, b), params={a: REAL, b: (a, oo)})
    assert_proportional(hs.prior(model, "joint", interest), 1 / (b - a), AT)


def test_one_group_of_all_is_the_volume_prior():
    model = hs.catalog["gamma"].model
    assert hs.prior(model, "joint", [tuple(model.params)]) == hs.prior(model, "volume")


def test_groups_of_a_multinomial():
    # Berger and Bernardo (1992): each group is a Dirichlet(½) within what the earlier ones leave.
    ranges = {a: (0, 1), b: (0, 1 - a), c: (0, 1 - a - b)}
    model = Model(0, x, params=ranges, atoms={0: a, 1: b, 2: c, 3: 1 - a - b - c})
    cells = a * b * c * (1 - a - b - c)
    assert_proportional(hs.prior(model, "joint", [(a, b), c]), 1 / sqrt(cells * (1 - a - b)), AT)
    assert_proportional(hs.prior(model, "joint", "c,(a,b)"), 1 / sqrt(cells) / (1 - c), AT)


def test_two_shapes_as_a_group():
    model = family("beta").given({"loc": 0, "scale": 1})
    both = polygamma(1, a + b)
    expected = sqrt((polygamma(1, a) - both) * (polygamma(1, b) - both) - both**2)
    assert_proportional(hs.prior(model, "joint", "(a, b)"), expected, AT)


def random_effects():
    """The mean of a group of four, and one of the contrasts within it."""
    ranges = {"v": POSITIVE, "t": POSITIVE}
    return hs.independent(normal(0, v, **ranges), normal(m, t + v / 4, m=REAL, **ranges))


def test_random_effects_with_the_error_variance_first():
    assert_proportional(hs.prior(random_effects(), "joint", [v, t]), 1 / (v * (v + 4 * t)), AT)


def test_random_effects_with_the_effects_first_depend_on_the_boxes():
    # Berger and Bernardo (1992) get an answer only by tying the sides of the box to each other.
    with pytest.raises(hs.Unsupported, match="how fast the two ends of the range of v"):
        hs.prior(random_effects(), "joint", [t, v])


def test_ends_that_diverge_out_of_proportion_are_refused():
    with pytest.raises(NoLimit, match="how fast"):
        normalised((b + a) / (b * (b + 1)), b, Domain({a: POSITIVE, b: POSITIVE}), [a, b])


def test_a_divergence_whose_rate_depends_on_an_earlier_parameter_is_refused():
    with pytest.raises(NoLimit, match="rate"):
        normalised(b**a, b, Domain({a: POSITIVE, b: POSITIVE}), [a, b])


@pytest.mark.parametrize(
    ("shape", "ends", "formula"),
    [
        (1 / (b + a), POSITIVE, log(b)),
        (1 / b, (a, oo), log(b * (b + a) / a)),
        (1 / b, (0, a), log(b) + a),
        (1 / sqrt(b * (b + a)), POSITIVE, log(a * b + 1)),
        (1 / (b + a) + 1 / (b + 1), POSITIVE, log(b + 2)),
        (1 / (a + b) ** Rational(1, 2), POSITIVE, log(a * b + a**2)),
        (1 / (b - a) ** 2, (a, oo), log(b * (b - a))),
        (Piecewise((1 / a, b < a), (1 / b, True)), POSITIVE, log(b)),
    ],
)
def test_an_average_is_the_limit_of_those_on_boxes(shape, ends, formula):
    domain = Domain({a: POSITIVE, b: ends})
    found = average(formula, normalised(shape, b, domain, [a, b]), domain, [a, b], [a, b])

    def on_box(value, depth):
        """In the logarithm of the distance from the lower end."""
        lo, hi = (S(end).subs(a, value) for end in ends)
        weight, weighted = (
            lambdify(t, (f * exp(t)).subs(b, lo + exp(t)).subs(a, value), "mpmath")
            for f in (shape, shape * formula)
        )
        top = depth if hi is oo else mpmath.log(hi - lo)
        marks = [-depth, -300, -30, -3, 0, mpmath.log(value), 3, 30, 300, depth - 300, depth - 30]
        marks = sorted({mark for mark in [*marks, 30 - depth, 300 - depth] if mark < top} | {top})
        return mpmath.quad(weighted, marks) / mpmath.quad(weight, marks)

    expected = float(on_box(3, 20000) - on_box(1, 20000))
    assert number(found, {a: 3}) - number(found, {a: 1}) == pytest.approx(expected, abs=1e-3)


def test_an_improper_later_range_that_moves_with_the_interest():
    # On (m, M) the mean of log s under 1/s is (log m + log M)/2.
    model = normal(m, s**2, m=POSITIVE, s=(m, oo))
    assert_proportional(hs.prior(model, "joint", m), 1 / (s * sqrt(m)), AT)


def test_two_improper_priors_whose_limits_do_not_commute_are_refused():
    ranges = {"a": POSITIVE, "s": (1, oo), "t": (1, oo)}
    # The ratio for a tends to a constant if t grows fastest, and to 1/a if s does.
    model = hs.independent(
        normal(s, 1, **ranges), normal(t, 1, **ranges), normal(a, a * s + t, **ranges)
    )
    with pytest.raises(hs.Unsupported, match="how fast the ranges"):
        hs.prior(model, "joint", a)


def test_a_triangle_with_its_mode_last_and_between():
    # Given both ends, the mode has the arcsine law; each end then has 1/√((b − a)·its side).
    density = 2 * Piecewise(((x - a) / (c - a), x < c), ((b - x) / (b - c), True)) / (b - a)
    model = Model(density, x, (a, b), params={a: REAL, c: (a, b), b: (a, oo)})
    points = [{a: 0, c: 1, b: 3}, {a: -2, c: 5, b: 6}, {a: 1, c: 2, b: 9}]
    sides = sqrt((c - a) * (b - c))
    assert_proportional(hs.prior(model, "joint", [a, b]), 1 / (sides * (b - a)), points)
    # Under 1/√((b − a)(b − c)) the mean of log(b − c) is log(c − a)/2 and a constant.
    expected = 1 / (sqrt((b - a) * (b - c)) * (c - a) ** Rational(3, 4))
    assert_proportional(hs.prior(model, "joint", a), expected, points)


def test_a_known_shape_gives_each_regime_its_own_prior():
    density = k * ((x - m) / s) ** (k - 1) * exp(-(((x - m) / s) ** k)) / s
    model = Model(density, x, (m, oo), params={m: REAL, s: POSITIVE}, known={k: POSITIVE})
    assert hs.prior(model, "joint") == 1 / s


def test_a_volume_in_pieces():
    ranges = {a: POSITIVE, b: POSITIVE}
    spread = Piecewise((a, a < 1), (a**2, True))
    model = hs.independent(
        Model(1 / spread, x, (0, spread), params=ranges), Model(1 / b, x, (0, b), params=ranges)
    )
    points = [{a: Rational(1, 2), b: 2}, {a: 3, b: 5}]
    assert_proportional(
        hs.prior(model, "joint", a), Piecewise((1 / a, a < 1), (2 / a, True)) / b, points
    )


def test_a_variance_whose_roots_no_algebra_finds():
    # Gutenberg and Richter's law. Given b, the end m has the density b/(exp(bm) − 1), with the mass
    # log(1/u) − log b above u. Near 0 the root of the information is m/√12, and E log m is
    # −log(b)/2 but for a constant.
    model = Model(b * exp(-b * x) / (1 - exp(-b * m)), x, (0, m), params={b: POSITIVE, m: POSITIVE})
    assert_proportional(hs.prior(model, "joint", b), sqrt(b) / (exp(b * m) - 1), AT)
    with pytest.raises(hs.Unsupported, match=r"There is no joint prior.*grows without bound"):
        hs.prior(model, "joint", m)


def makeham(**ranges):
    hazard = a + exp(x)
    return Model(hazard * exp(a * (t - x) + exp(t) - exp(x)), x, (t, oo), params=ranges)


def test_an_information_with_no_closed_form_on_a_bounded_range():
    def root(rate, start):  # the information of a hazard h is E (∂h/h)²
        def term(z):
            return math.exp(rate * (start - z) + math.exp(start) - math.exp(z)) / (
                rate + math.exp(z)
            )

        return quad(term, start, 6)[0] ** 0.5

    def expected(rate, start):
        mass = quad(root, 0.5, 1, args=(start,))[0]
        jump = quad(lambda r: root(r, start) * math.log(r + math.exp(start)), 0.5, 1)[0]
        return root(rate, start) / mass * math.exp(jump / mass)

    found = hs.derive_prior(makeham(t=(0, 2), a=(S.Half, 1)), "joint", t)
    first, second = hs.evaluate(found.expr, {a: [0.6, 0.9], t: [0.2, 1.5]})
    assert first / second == pytest.approx(expected(0.6, 0.2) / expected(0.9, 1.5), rel=1e-7)
    assert "was checked numerically" in str(found.steps)


def test_an_information_with_no_closed_form_on_an_unbounded_range():
    with pytest.raises(hs.Unsupported, match=r"cannot be integrated over a.*Bounded ranges"):
        hs.prior(makeham(t=(0, 2), a=POSITIVE), "joint", t)


def test_a_truncated_lomax_law_with_its_scale_first():
    # With λ = log(1 + 1/s), the shape's prior is λ·f(λa), whose mass up to A is log(λA) + constant.
    # The scale's factor tends to 1/(as), so its mean is √λ/s.
    params = {s: POSITIVE, a: POSITIVE}
    model = Model(a / s * (1 + x / s) ** (-a - 1), x, POSITIVE, params=params).truncate(upper=1)
    rate = log(1 + 1 / s)
    shape = sqrt(a**-2 - rate**2 * exp(a * rate) / (exp(a * rate) - 1) ** 2)
    ratio = hs.prior(model, "joint", s) / (shape * sqrt(rate) / s)
    first, second = hs.evaluate(ratio, {s: [0.5, 3], a: [2, 0.7]})
    assert first == pytest.approx(second, rel=1e-7)


@pytest.mark.parametrize("place", [1, 1000, Rational(-1, 10**6), 10**9])
def test_orders_that_differ_only_by_a_step(place):
    # With the means (a + b·[a > place], b), det I = I_aa = 1, and I_bb steps from 1 to 2.
    mean = a + b * Piecewise((1, a > place), (0, True))
    density = exp(-((x - mean) ** 2) / 2 - (v - b) ** 2 / 2) / (2 * pi)
    model = Model(density, (x, v), params={a: REAL, b: REAL})
    points = [{a: place - 1}, {a: place + 1}]
    step = Piecewise((1, a < place), (1 / sqrt(2), True))
    assert_proportional(hs.prior(model, "joint", a), step, points)
    assert hs.prior(model, "joint", b) == 1
    with pytest.raises(hs.Unsupported, match="depends on the order"):
        hs.prior(model, "joint")


@pytest.mark.parametrize("interest", ["", [], [()]])
def test_an_empty_order_does_not_stand_for_the_declared_one(interest):
    with pytest.raises(hs.InvalidModel, match="it is empty"):
        hs.prior(normal(m, v, m=REAL, v=POSITIVE), "joint", interest)
