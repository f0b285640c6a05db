"""``distance_series`` against known expansions, against ``hellinger``, and against quadrature."""

import pickle
from functools import cache
from itertools import accumulate, pairwise

import numpy as np
import pytest
from mpmath import MPContext
from scipy import integrate, stats
from sympy import (
    Add,
    EulerGamma,
    Integral,
    O,
    Piecewise,
    Rational,
    S,
    Symbol,
    besselk,
    cos,
    exp,
    factorial,
    gamma,
    lambdify,
    log,
    oo,
    pi,
    sin,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym import epsilon
from hellsym.measures.series.finite import FinitePart
from hellsym.symbolic.regimes.pieces import Piece
from hellsym.symbolic.signs.domain import Domain

x, t, a, b, s = symbols("x t a b s")
u = x - t
R = Rational
LINE, POSITIVE = {t: (-oo, oo)}, {t: (0, oo)}


def shifted(density, **more):
    return hs.Model(density, x, (t, oo), params=LINE, **more)


def shifted_gamma(shape, **more):
    return shifted(u ** (shape - 1) * exp(-u) / gamma(shape), **more)


def shifted_weibull(shape, **more):
    return shifted(shape * u ** (shape - 1) * exp(-(u**shape)), **more)


def uniform():
    return hs.Model(1 / t, x, (0, t), params=POSITIVE)


def coefficients(series):
    """{(power of ε, power of log(1/ε)): coefficient}."""
    found = {}
    for term in Add.make_args(series.removeO()):
        c, size = term.as_independent(epsilon, as_Add=False)
        exponents = size.as_powers_dict()
        key = S(exponents.get(epsilon, 0)), S(exponents.get(log(epsilon), 0))
        found[key] = found.get(key, 0) + c * (-1) ** key[1]
    return found


def assert_same(series, expected, point=None):
    ours, theirs = (
        coefficients(e.removeO().subs(point or {}).expand()) for e in (series, expected)
    )
    for key in {*ours, *theirs}:
        difference = ours.get(key, S.Zero) - theirs.get(key, S.Zero)
        assert abs(difference.evalf(25, maxn=60)) < 1e-20, key


# Known expansions


def test_uniform():
    expected = epsilon / t - 3 * epsilon**2 / (4 * t**2) + 5 * epsilon**3 / (8 * t**3)
    assert hs.distance_series(uniform(), 4) == expected + O(epsilon**4)


def test_shifted_gamma_of_shape_three_halves():
    k = gamma(R(5, 4)) ** 2 / (gamma(R(5, 2)) * sin(3 * pi / 4))
    expected = k * epsilon ** R(3, 2) / gamma(R(3, 2)) - epsilon**2 / 2
    series = hs.distance_series(shifted_gamma(R(3, 2)), R(5, 2))
    assert_same(series, expected)
    assert series.getO() == O(epsilon ** R(5, 2))


def test_shifted_gamma_of_shape_two():
    expected = epsilon**2 * (-log(epsilon) + S.Half - EulerGamma + 2 * log(2)) / 4
    assert_same(hs.distance_series(shifted_gamma(S(2)), 3), expected)


@pytest.mark.parametrize("shape", [R(13, 10), R(19, 10)])
def test_example_5_has_the_series_of_bessels_function(shape):
    model = hs.catalog["example-5"].model
    beta, tau = model.known
    nu, z = shape / 2, epsilon / 6
    expected = Add(
        *(
            -2 * gamma(1 - nu) * (z / 2) ** (2 * k) / (factorial(k) * gamma(k + 1 - nu))
            for k in range(1, 4)
        ),
        *(
            2 * gamma(1 - nu) * (z / 2) ** (2 * k + 2 * nu) / (factorial(k) * gamma(k + 1 + nu))
            for k in range(4)
        ),
    )
    exact = 2 - 2 ** (2 - nu) * z**nu * besselk(nu, z) / gamma(nu)
    assert abs((exact - expected).subs(epsilon, R(1, 10)).evalf(30)) < 1e-15
    assert_same(hs.distance_series(model, 8, timeout=None), expected, {beta: shape, tau: 3})


def test_triangular():
    density = Piecewise((2 * x / t, x <= t), (2 * (1 - x) / (1 - t), True))
    series = hs.distance_series(hs.Model(density, x, (0, 1), params={t: (0, 1)}), 4)
    found = coefficients(series.subs(t, R(3, 10)))
    assert found == pytest.approx({(2, 0): 1.190476, (3, 0): -3.02343}, abs=1e-5)


AFFINITIES = {
    "normal scale": (
        lambda: hs.Model(exp(-(x**2) / (2 * t**2)) / (t * sqrt(2 * pi)), x, params=POSITIVE),
        sqrt(2 * t * (t + epsilon) / (t**2 + (t + epsilon) ** 2)),
    ),
    "poisson": (
        lambda: hs.Model(t**x * exp(-t) / factorial(x), x, (0, oo), params=POSITIVE, discrete=True),
        exp(-((sqrt(t + epsilon) - sqrt(t)) ** 2) / 2),
    ),
    "laplace": (
        lambda: hs.Model(exp(-abs(u)) / 2, x, params=LINE),
        (1 + epsilon / 2) * exp(-epsilon / 2),
    ),
    "atom": (
        lambda: hs.Model(exp(-u), x, (t, 5), params={t: (-oo, 5)}, atoms={5: exp(t - 5)}),
        exp(-epsilon / 2),
    ),
    "example 3": (
        lambda: hs.Model(1 / (t * (t - 1)), x, (t, t**2), params={t: (1, oo)}),
        (t**2 - t - epsilon) / sqrt(t * (t - 1) * (t + epsilon) * (t + epsilon - 1)),
    ),
    "independent": (
        lambda: hs.independent(uniform(), uniform(), shifted(exp(-u))),
        t / (t + epsilon) * exp(-epsilon / 2),
    ),
}


@pytest.mark.parametrize("name", AFFINITIES)
def test_series_of_a_known_affinity(name):
    model, affinity = AFFINITIES[name]
    ctx = MPContext()
    ctx.dps = 30
    exact = lambdify(epsilon, 2 - 2 * affinity.subs(t, 4), [{"exp": ctx.exp, "sqrt": ctx.sqrt}])
    found = coefficients(hs.distance_series(model(), 7, timeout=None).subs(t, 4))
    ours = [float(found.pop((n, 0), 0)) for n in range(7)]
    assert ours == pytest.approx([float(c) for c in ctx.taylor(exact, 0, 6)], rel=1e-9, abs=1e-14)
    assert not found


def test_a_smooth_location_family_has_even_powers_only():
    density = (exp(-(u**2)) + 3 * exp(-((u - 1) ** 2))) / (4 * sqrt(pi))
    assert set(coefficients(hs.distance_series(hs.Model(density, x, params=LINE), 4))) == {(2, 0)}


# The first term

# Where an exponent may be near 0, no number will do as the order on the whole of the ranges.
PAST_ALPHA = {
    ("cusp", "t"): "1 + 5*b/2",
    ("shifted-weibull", "t"): "11*b/10",
    ("weibull-three-parameter", "m"): "11*k/10",
}


def assert_first_term(model, parameter, order):
    point, h = model.domain.samples(1)[0], hs.hellinger(model, parameter, timeout=None)
    series = hs.distance_series(model, order, parameter, timeout=None)
    found = coefficients(series.removeO().subs(point))
    first = min(found, key=lambda key: (key[0], -key[1]))
    assert first == (h.alpha.subs(point), h.log_power.subs(point))
    assert float(found[first]) == pytest.approx(float(h.j.subs(point)), rel=1e-9)


@pytest.mark.parametrize(
    "name", [name for name in hs.catalog if not name.startswith(("vector-", "unknown-shape-"))]
)
def test_first_term_is_that_of_hellinger(name):
    model = hs.catalog[name].model
    for parameter in model.params:
        assert_first_term(model, parameter, PAST_ALPHA.get((name, parameter.name), "21/10"))


@pytest.mark.parametrize("name", [name for name in hs.catalog if name.startswith("unknown-shape-")])
def test_first_term_near_one_shape(name):
    """Over the whole range of an unknown shape, no order will do."""
    entry = hs.catalog[name]
    point = {symbol: R(entry.expected["at"][1][symbol.name]) for symbol in entry.model.params}
    for parameter, value in point.items():
        model = entry.model.given({s: v for s, v in point.items() if s != parameter})
        near = {parameter: (value, value + R(1, 50))}
        assert_first_term(model.reparametrize({parameter: parameter}, near), parameter, "21/10")


@pytest.mark.parametrize("name", ["vector-triangle", "vector-trinomial"])
def test_no_series_has_several_variables(name):
    with pytest.raises(hs.Unsupported, match="several variables"):
        hs.distance_series(hs.catalog[name].model, 3)


def test_rows_with_large_weights():
    """With a total weight W on the speeds, d² is 2 − 2·exp(−Wε/2)."""
    row = hs.Model(exp(t * s - x), x, (t * s, oo), params=LINE, known=[s])
    found = hs.distance_series(hs.design(row, [1, 2], weights=[5001, 2]), 4)
    size = 5005 * epsilon
    assert found.removeO() == size - size**2 / 4 + size**3 / 24


# The remainder

ctx = MPContext()
ctx.dps = 45
FUNCTIONS = {name: getattr(ctx, name) for name in "exp log sqrt sin cos gamma pi mpf".split()}


def distance(density, breaks, theta, step):
    """d² by quadrature. The density is in t and x, between the first break and the last."""
    p = lambdify((t, x), density, [FUNCTIONS, "mpmath"])
    places = lambdify(t, [S(c) for c in breaks], [{**FUNCTIONS, "inf": ctx.inf}, "mpmath"])
    laws = [(value, places(value)) for value in (theta, theta + step)]

    def integrand(z):
        roots = [ctx.sqrt(abs(p(v, z))) if c[0] < z < c[-1] and z not in c else 0 for v, c in laws]
        return (roots[0] - roots[1]) ** 2

    cuts = {ctx.mpf(c) for _, own in laws for c in own}
    near = {c + k * step * 16**n for c in cuts for k in (-1, 1) for n in range(1, 5)}
    cuts = sorted(cuts | {c for c in near if min(cuts) < c < max(cuts)})
    return ctx.fsum(ctx.quad(integrand, span, maxdegree=5) for span in pairwise(cuts))


REMAINDERS = {
    "weibull": (R(3, 2) * sqrt(u) * exp(-(u ** R(3, 2))), (t, oo), (-oo, oo), 4),
    "weibull pole": (R(2, 3) * u ** R(-1, 3) * exp(-(u ** R(2, 3))), (t, oo), (-oo, oo), 3),
    "rayleigh": (2 * u * exp(-(u**2)), (t, oo), (-oo, oo), R(9, 2)),
    "cusp": (exp(-sqrt(abs(u))) / 4, (-oo, t, oo), (-oo, oo), R(7, 2)),
    "double zero": (3 * u**2 / (1 - 3 * t + 3 * t**2), (0, t, 1), (0, 1), 4),
    "ends part": (
        8 * sqrt((x - 1 / t) * (t - x)) / (pi * (t - 1 / t) ** 2),
        (1 / t, t),
        (1, oo),
        4,
    ),
    "ends on curves": (6 * u * (t**2 - x) / (t**2 - t) ** 3, (t, t**2), (1, oo), 4),
    "unequal sides": (
        Piecewise((3 * sqrt(abs(u)) / 4, x < t), (S.Half, True)),
        (t - 1, t, t + 1),
        (-oo, oo),
        3,
    ),
    "logarithms": (4 * u * log(u) ** 2, (t, t + 1), (-oo, oo), 3),
    "moving exponent": (u ** (t - 1) * exp(-u) / gamma(t), (t, oo), (1, 2), R(5, 2)),
    "regulated by a factor": (2 * exp(-u) * (1 - exp(-u)), (t, oo), (-oo, oo), 4),
    "no closed form": (sin(u) / 2, (t, t + pi), (-oo, oo), 3),
    "an exponential integral, a tail": ((2 + u) * u * exp(-u) / 4, (t, oo), (-oo, oo), 3),
}


@pytest.mark.parametrize("name", REMAINDERS)
def test_remainder_has_the_order_claimed(name):
    density, breaks, span, order = REMAINDERS[name]
    model = hs.Model(density, x, (breaks[0], breaks[-1]), params={t: span})
    theta = R(3, 8) if span[1] == 1 else R(11, 8)
    series = hs.distance_series(model, order, timeout=None)
    assert series.getO() == O(epsilon**order)
    assert series.has(Integral) == name.startswith("no closed form")
    digits = 12 if series.has(Integral) else 40
    terms = coefficients(series.removeO().subs(t, theta))
    terms = {key: ctx.mpf(str(c.evalf(digits))) for key, c in terms.items()}
    ratios = []
    for step in (ctx.mpf(2) ** -12, ctx.mpf(2) ** -20):
        total = sum(c * step ** ctx.mpf(p) * ctx.log(1 / step) ** m for (p, m), c in terms.items())
        exact = distance(density, breaks, ctx.mpf(theta), step)
        ratios.append(max(abs(exact - total) - 1e-16 * exact, 0) / step ** ctx.mpf(order))
    # A missing logarithm would make the ratio 20/12, and a wrong coefficient far more.
    assert ratios[1] < 1.25 * ratios[0]


@pytest.mark.parametrize(
    ("density", "hi", "f"),
    [
        (exp(-x) * (1 - exp(-x)), oo, (1 - exp(-x)) ** -3),
        (x * (1 - x), S.One, (x * (1 - x)) ** -3),
        (x * (2 - x), S(2), log(x) / (x * (2 - x)) ** 3),
        (sqrt(x) * exp(-(x ** R(3, 2))), oo, x**-4),
    ],
)
def test_a_closed_finite_part_is_the_integral_cut_off(density, hi, f):
    # Hadamard's definition: fit the cut-off integral's powers and logs of η, and keep the constant.
    value = FinitePart(Piece(S.Zero, hi, density), f, x, {S.Zero, hi} - {oo}, Domain({})).value()
    assert not value.has(Integral)
    integrand = lambdify(x, density * f, [FUNCTIONS, "mpmath"])
    powers = [-2.5, -1, 0.5, 2] if density.has(sqrt(x)) else [-1, 1, 2]
    sizes = [(0, 0), (0, 1), (0, 2), *((p, m) for p in powers for m in (0, 1))]
    cuts = [ctx.mpf(2) ** -(16 + k) for k in range(len(sizes))]
    end = ctx.mpf(hi) if hi.is_finite else ctx.inf

    def between(a, b):
        def both(z):
            return integrand(z) + (integrand(end - z) if hi.is_finite else 0)

        return ctx.quad(lambda y: both(ctx.exp(y)) * ctx.exp(y), [ctx.log(a), ctx.log(b)])

    middle = end / 2 if hi.is_finite else ctx.mpf(100)
    totals = list(accumulate(between(b, a) for a, b in pairwise([middle, ctx.mpf(0.25), *cuts])))
    rows = [[eta**p * ctx.log(eta) ** m for p, m in sizes] for eta in cuts]
    assert float(value) == pytest.approx(float(ctx.lu_solve(rows, totals[1:])[0]), rel=1e-6)


def test_a_line_that_holds_the_break_point_still_to_first_order():
    model = hs.Model(exp(a - x / s) / s, x, (a * s, oo), params={a: (0, oo), s: (0, oo)})
    series = hs.distance_series(model, 6, {a: a, s: -s})
    a2, s2 = a * (1 + epsilon), 1 - epsilon  # at s = 1; the end moves down, by aε²
    rate = (1 + 1 / s2) / 2
    affinity = exp((a + a2) / 2 - rate * a) / (sqrt(s2) * rate)
    assert_same(series, (2 - 2 * affinity).subs(a, 2).series(epsilon, 0, 6), {a: 2, s: 1})


# Regimes and the remainder term


@cache
def weibull_by_shape():
    return hs.distance_series(shifted_weibull(b, known={b: (1, 2)}), 3, timeout=None)


@pytest.mark.parametrize("shape", [R(5, 4), R(3, 2), R(7, 4)])
def test_regimes_agree_with_a_given_shape(shape):
    assert_same(weibull_by_shape(), hs.distance_series(shifted_weibull(shape), 3), {b: shape})


def test_the_sign_of_a_speed_splits_the_range():
    series = hs.distance_series(hs.Model(1 / (1 + t**2), x, (0, 1 + t**2), params=LINE), 3)
    for theta, side in ((2, 1), (-2, -1)):
        ratio = (1 + S(theta) ** 2) / (1 + (theta + epsilon) ** 2)
        assert_same(series, (2 - 2 * ratio ** R(side, 2)).series(epsilon, 0, 3), {t: theta})


def test_a_logarithm_at_the_order_itself_is_kept():
    series = hs.distance_series(shifted_gamma(S(2)), 2)
    assert series == -(epsilon**2) * log(epsilon) / 4 + O(epsilon**2)


def test_the_remainder_absorbs_nothing_when_values_are_put_in():
    shape, scale = symbols("shape scale", positive=True)
    density = u ** (shape - 1) * exp(-u / scale) / (gamma(shape) * scale**shape)
    series = hs.distance_series(shifted(density, known={shape: (0, 3)}), 2)
    for copy in (series, pickle.loads(pickle.dumps(series))):
        assert copy.subs(scale, 2).removeO() == series.removeO().subs(scale, 2)
        assert copy.subs(scale, 2).subs(shape, 1) == epsilon / 2 + O(epsilon**2)


@pytest.mark.parametrize("order", [2.5, "5/2", R(5, 2)])
def test_ways_to_write_an_order(order):
    expected = epsilon / t - 3 * epsilon**2 / (4 * t**2) + O(epsilon ** R(5, 2))
    assert hs.distance_series(uniform(), order) == expected


def test_an_order_below_the_first_term():
    assert hs.distance_series(uniform(), 1) == O(epsilon)


# Refusals


@pytest.mark.parametrize("order", [0, -1, oo, None, True, x, float("nan")])
def test_an_order_must_be_positive(order):
    with pytest.raises(hs.HellsymError, match="order"):
        hs.distance_series(uniform(), order)


def test_a_series_in_reciprocal_logarithms_is_refused():
    model = hs.Model(-log(u), x, (t, t + 1), params=LINE)
    with pytest.raises(hs.Unsupported, match="order below 1 can be reached"):
        hs.distance_series(model, 2)
    assert hs.distance_series(model, R(9, 10)) == O(epsilon ** R(9, 10))


def test_powers_that_crowd_together_are_refused_and_the_named_order_is_reached():
    model = shifted_weibull(b, known={b: (0, 1)})
    with pytest.raises(hs.Unsupported, match=r"order below 3\*b can be reached"):
        hs.distance_series(model, 2)
    series = hs.distance_series(model, 5 * b / 2, timeout=None)
    assert set(coefficients(series.removeO().subs(b, R(1, 4)))) == {(R(1, 4), 0), (S.Half, 0)}


def test_a_tail_whose_fisher_integral_diverges_is_refused():
    with pytest.raises(hs.Unsupported):
        hs.distance_series(hs.Model((1 - cos(t * x)) / (pi * t * x**2), x, params=POSITIVE), 3)


def test_a_moving_atom_is_refused():
    model = hs.Model(exp(-x) / 2, x, (0, oo), params=POSITIVE, atoms={t: S.Half})
    with pytest.raises(hs.Unsupported, match="point mass"):
        hs.distance_series(model, 2)


def test_several_parameters_need_a_direction():
    with pytest.raises(hs.Unsupported, match=r"distance_series\(model, 3, a\)"):
        hs.distance_series(hs.Model(1 / (b - a), x, (a, b), params={a: (0, 1), b: (1, 2)}), 3)


def test_a_symbol_named_epsilon_is_refused():
    e = Symbol("epsilon")
    with pytest.raises(hs.InvalidModel, match="Rename"):
        hs.distance_series(hs.Model(1 / e, x, (0, e), params={e: (0, oo)}), 2)


def test_a_constant_at_which_a_coefficient_is_0_over_0_gets_a_case():
    k = symbols("k")
    density = k * t * (1 - exp(-t * x)) ** (k - 1) * exp(-t * x)
    model = hs.Model(density, x, (0, oo), params={t: (0, oo)}, known={k: (0, oo)})
    series = hs.distance_series(model, 3).removeO().subs({k: 2, t: 1, hs.epsilon: 1})
    # At k = 2 the Fisher information of the rate is 1 + 4(ζ(3) − 1).
    assert float(series) == pytest.approx((4 * 1.2020569031596 - 3) / 4)


def test_a_tail_of_bessel_functions_whose_argument_sympy_turns_round():
    law, step, grid = stats.rice(1), 1e-4, np.geomspace(1e-12, 12, 20_001)
    squares = (np.sqrt(law.pdf(grid + step)) - np.sqrt(law.pdf(grid))) ** 2
    expected = law.cdf(step) + integrate.trapezoid(squares, grid)
    series = hs.distance_series(hs.family("rice").given({"b": 1, "scale": 1}), order=3)
    assert hs.evaluate(series.removeO(), {epsilon: step}) == pytest.approx(expected, 1e-4, 0)


@pytest.mark.parametrize(
    ("kernel", "support"),
    [
        (u * exp(-u), (t, S(5))),  # an incomplete gamma function, at a pole in its order
        ((t - x) * x ** R(1, 3), (S.One, t)),  # an incomplete beta function, likewise
        (x / sqrt(t**2 - x**2), (S.Zero, t)),  # and one whose integral diverges, with no pole
    ],
)
def test_a_truncated_law_is_continued_past_the_poles_of_its_integrals(kernel, support):
    series = hs.distance_series(hs.Model(kernel, x, support, params={t: (1, 5)}, normalize=True), 3)
    step = 0.005

    def root(at):
        f, ends = lambdify(x, kernel.subs(t, at), "math"), [float(e.subs(t, at)) for e in support]
        mass = integrate.quad(f, *ends, epsabs=1e-11, epsrel=1e-11)[0]
        return (lambda v: (f(v) / mass) ** 0.5), ends

    (p, ours), (q, theirs) = root(2), root(2 + step)
    shared = max(ours[0], theirs[0]), min(ours[1], theirs[1])
    exact = 2 - 2 * integrate.quad(lambda v: p(v) * q(v), *shared, epsabs=1e-10, epsrel=1e-10)[0]
    found = hs.evaluate(series.removeO(), {t: 2, epsilon: step})
    assert found == pytest.approx(exact, abs=step**3 / 2)


@pytest.mark.parametrize("weight", [10**12, 10**23])
def test_the_work_does_not_grow_with_a_weight(weight):
    """N uniform observations on (0, t) have the affinity (1 + ε/t)^(−N/2)."""
    row = hs.Model(1 / (s * t), x, (0, s * t), params={t: (0, oo)}, known={s: (0, oo)})
    found = hs.distance_series(hs.design(row, [1, 2], weights=[weight, 2]), 3).removeO()
    count = weight + 2
    assert (
        found - count * epsilon / t + count * (count + 2) * epsilon**2 / (4 * t**2)
    ).expand() == 0
