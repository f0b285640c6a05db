"""distance2 and divergence, against hand derivations, SciPy and the inequalities that link them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from sympy import (
    Integral,
    Piecewise,
    Rational,
    S,
    Symbol,
    besselk,
    exp,
    factorial,
    gamma,
    log,
    oo,
    pi,
    simplify,
    sqrt,
    symbols,
)

import hellsym as hs

x, t, s, a, b, n, u, v = symbols("x t s a b n u v")
POSITIVE, REAL = (0, oo), (-oo, oo)
KINDS = ("kl", "chi2", "tv")

UNIFORM = hs.Model(1 / t, x, (0, t), params={t: POSITIVE})
SQUARE = hs.Model(1 / (t * (t - 1)), x, (t, t**2), params={t: (1, oo)})
EXPONENTIAL = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})
SHIFTED = hs.Model(exp(t - x), x, (t, oo), params={t: REAL})
NORMAL = hs.Model(
    exp(-((x - t) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)), x, params={t: REAL, s: POSITIVE}
)
GAMMA = hs.Model(x ** (t - 1) * exp(-x) / gamma(t), x, POSITIVE, params={t: POSITIVE})
TRIANGLE = hs.Model(
    Piecewise((2 * x / t, x < t), (2 * (1 - x) / (1 - t), True)), x, (0, 1), params={t: (0, 1)}
)
POISSON = hs.Model(t**x * exp(-t) / factorial(x), x, POSITIVE, params={t: POSITIVE}, discrete=True)
BERNOULLI = hs.Model(t**x * (1 - t) ** (1 - x), x, (0, 1), params={t: (0, 1)}, discrete=True)


def all_four(model, p, q):
    return [hs.distance2(model, p, q), *(hs.divergence(model, p, q, kind) for kind in KINDS)]


def numbers(values, at=()):
    return [float(value.subs(at).evalf()) for value in values]


def by_quadrature(p, q, cuts):
    terms = (
        lambda z: (math.sqrt(p(z)) - math.sqrt(q(z))) ** 2,
        lambda z: p(z) * math.log(p(z) / q(z)),
        lambda z: (p(z) - q(z)) ** 2 / q(z),
        lambda z: abs(p(z) - q(z)) / 2,
    )
    return [integrate.quad(f, cuts[0], cuts[-1], points=cuts[1:-1], limit=200)[0] for f in terms]


def test_example_1_is_the_formula_of_the_paper():
    eps = Symbol("eps", positive=True)
    found = hs.distance2(UNIFORM, {t: t}, {t: t + eps})
    assert found == 2 - 2 * sqrt(t) / sqrt(t + eps)


def test_example_5_is_a_bessel_function():
    eps, shape = Symbol("eps", positive=True), Symbol("shape", positive=True)
    model = hs.Model((x - t) ** (shape - 1) * exp(t - x) / gamma(shape), x, (t, oo), params=[t])
    nu, z = shape / 2, eps / 2
    expected = 2 - 2 ** (2 - nu) * z**nu * besselk(nu, z) / gamma(nu)
    found = hs.distance2(model, {t: t}, {t: t + eps})
    for at in ({shape: 1.5, eps: 0.3}, {shape: 4, eps: 2}):
        assert numbers([found], at) == pytest.approx(numbers([expected], at))


def test_the_order_of_symbolic_points_gives_cases():
    found = all_four(UNIFORM, {t: u}, {t: v})
    assert all(isinstance(value, Piecewise) for value in found)
    assert [value.subs({u: 1, v: 4}) for value in found] == [1, log(4), 3, Rational(3, 4)]
    assert [value.subs({u: 4, v: 1}) for value in found] == [1, oo, oo, Rational(3, 4)]
    assert [value.subs({u: 2, v: 2}) for value in found] == [0, 0, 0, 0]


@pytest.mark.parametrize("p, q", [(2, 3), (3, 2), (2, 4), (2, 5), (5, 2), (3, 3)])
def test_example_3_in_every_order(p, q):
    overlap = max(min(p, q) ** 2 - max(p, q), 0)
    widths = p * (p - 1), q * (q - 1)
    apart = 0 if p == q else math.inf
    expected = [2 - 2 * overlap / math.sqrt(math.prod(widths)), apart, apart]
    expected.append(1 - overlap / max(widths))
    assert numbers(all_four(SQUARE, {t: u}, {t: v}), {u: p, v: q}) == pytest.approx(expected)
    assert numbers(all_four(SQUARE, {t: p}, {t: q})) == pytest.approx(expected)


def test_closed_forms_for_exponentials():
    d2, kl, chi2, tv = all_four(EXPONENTIAL, {t: u}, {t: v})
    assert d2 == 2 - 4 * sqrt(u * v) / (u + v)
    assert kl == log(u / v) + v / u - 1
    assert [chi2.subs({u: 2, v: rate}) for rate in (1, 4, 5)] == [Rational(1, 3), oo, oo]
    assert [tv.subs({u: 2, v: rate}) for rate in (1, 2, 4)] == [S(1) / 4, 0, S(1) / 4]


@pytest.mark.parametrize(
    "model, p, q, first, second, cuts",
    [
        (NORMAL, (0, 1), (1, 2), stats.norm(0, 1), stats.norm(1, 2), [-30, -1.2, 0.5, 30]),
        (GAMMA, 3, 2.5, stats.gamma(3), stats.gamma(2.5), [0, 64 / (9 * math.pi), 80]),
        (TRIANGLE, 0.2, 0.7, stats.triang(0.2), stats.triang(0.7), [0, 0.2, 0.7, 1]),
        (TRIANGLE, 0.7, 0.2, stats.triang(0.7), stats.triang(0.2), [0, 0.2, 0.7, 1]),
    ],
)
def test_against_quadrature(model, p, q, first, second, cuts):
    expected = by_quadrature(first.pdf, second.pdf, cuts)
    assert numbers(all_four(model, p, q)) == pytest.approx(expected, rel=1e-6)


def test_chi_square_of_example_7():
    # With y = x**β it is a shifted exponential, whose rates are φ**β.
    model = hs.catalog["example-7"].model
    found = hs.divergence(model, {"tau": 2, "phi": u}, {"tau": 1, "phi": v}, "chi2")
    (beta,) = model.known
    assert found.subs({beta: 2, u: 1, v: 1}) == exp(3) - 1
    assert found.subs({beta: 1, u: 1, v: 2}) == oo


def test_crossings_without_a_closed_form():
    model = hs.Model(
        s**t * x ** (t - 1) * exp(-s * x) / gamma(t), x, POSITIVE, params={t: POSITIVE, s: POSITIVE}
    )
    found = hs.divergence(model, {t: 2, s: 1}, {t: 5, s: 2}, "tv")
    first, second = stats.gamma(2), stats.gamma(5, scale=0.5)
    assert found.has(Integral)
    # The first density is the larger on either side of its two crossings with the second.
    lo, hi = (
        optimize.brentq(lambda z: first.pdf(z) - second.pdf(z), *r) for r in ((0.1, 2), (3, 20))
    )
    expected = second.cdf(hi) - second.cdf(lo) - first.cdf(hi) + first.cdf(lo)
    assert float(found) == pytest.approx(expected)


def test_discrete_models():
    p, q = (stats.poisson(rate).pmf(np.arange(100)) for rate in (2, 3.5))
    sums = [(p**0.5 - q**0.5) ** 2, p * np.log(p / q), (p - q) ** 2 / q, abs(p - q) / 2]
    expected = pytest.approx([terms.sum() for terms in sums])
    assert numbers(all_four(POISSON, 2, 3.5)) == expected
    assert numbers(all_four(POISSON, u, v), {u: 2, v: 3.5}) == expected
    assert hs.divergence(BERNOULLI, u, v, "tv") == abs(u - v)


def test_a_discrete_support_that_moves():
    die = hs.Model(1 / t, x, (1, t), params={t: POSITIVE}, integer=[t], discrete=True)
    assert all_four(die, 2, 8) == [1, 2 * log(2), 3, Rational(3, 4)]
    assert hs.divergence(die, 8, 2, "kl") == oo
    assert hs.distance2(die, u, v).subs({u: 8, v: 2}) == 1
    with pytest.raises(hs.InvalidModel, match="whole number"):
        hs.distance2(die, 1.5, 2)


def test_atoms():
    # Rates 1 and 3, censored at 1: ∫√3·exp(−2x) and an atom with the masses exp(−1), exp(−3).
    d2, kl, _, _ = all_four(EXPONENTIAL.censor(right=1), 1, 3)
    assert simplify(d2 - (2 - sqrt(3) * (1 - exp(-2)) - 2 * exp(-2))) == 0
    assert simplify(kl - (1 - exp(-1)) * (2 - log(3))) == 0
    moving = hs.Model(exp(-x) / 2, x, POSITIVE, params={t: POSITIVE}, atoms={t: S.Half})
    found = all_four(moving, u, v)
    assert [value.subs({u: 1, v: 2}) for value in found] == [1, oo, oo, S.Half]
    assert [value.subs({u: 1, v: 1}) for value in found] == [0, 0, 0, 0]


def test_an_atom_may_land_on_a_discrete_support():
    model = hs.Model(S(1) / 4, x, (0, 1), params={t: REAL}, atoms={t: S.Half}, discrete=True)
    # (3/4, 1/4) against (1/4, 3/4)
    assert all_four(model, 0, 1) == [2 - sqrt(3), log(3) / 2, Rational(4, 3), S.Half]


def test_a_zero_inside_the_support_makes_chi_square_infinite():
    model = hs.Model((x - t) ** 2 * exp(-((x - t) ** 2) / 2) / sqrt(2 * pi), x, params=[t])
    assert hs.divergence(model, 0, 1, "chi2") == oo


def test_a_divergent_tail_makes_kullback_leibler_infinite():
    cauchy, laplace = 1 / (pi * (1 + x**2)), exp(-abs(x)) / 2
    model = hs.Model(Piecewise((cauchy, t < 0), (laplace, True)), x, params=[t])
    assert hs.divergence(model, -1, 1, "kl") == oo


def test_a_closed_form_is_not_left_as_zero_over_zero():
    laplace = hs.Model(exp(-abs(x - t) / s) / (2 * s), x, params={t: REAL, s: POSITIVE})
    found = hs.distance2(laplace, {t: 0, s: 1}, {t: 1, s: v})
    assert found.subs(v, 1) == 2 - 3 * exp(-S.Half)


def test_several_observations():
    assert hs.distance2(SHIFTED, 0, 2, n) == 2 - 2 * exp(-n)
    assert hs.distance2(UNIFORM, 1, 4, 3) == Rational(7, 4)
    assert hs.distance2(SQUARE, 2, 5, n) == 2
    assert hs.distance2(SHIFTED, 0, 1 / sqrt(n), n) == 2 - 2 * exp(-sqrt(n) / 2)


def test_a_huge_sample_is_not_multiplied_out():
    assert float(hs.distance2(UNIFORM, 1, 1.000000001, 1e9)) == pytest.approx(2 - 2 / math.e**0.5)
    assert len(str(hs.distance2(EXPONENTIAL, u, v, 10**9))) < 100


def test_independent_observations():
    both = hs.independent(EXPONENTIAL, POISSON)
    rho = Rational(4, 5) * exp(-S.Half)
    assert hs.distance2(both, 1, 4, 2) == 2 - 2 * rho**2
    # KL: log 4 − 3/4, and 4 log 4 − 3. 1 + χ²: 16/7, and exp(9).
    assert simplify(hs.divergence(both, 4, 1, "kl") - 5 * log(4) + Rational(15, 4)) == 0
    assert hs.divergence(both, 4, 1, "chi2") == 16 * exp(9) / 7 - 1
    with pytest.raises(hs.Unsupported, match="Use distance2"):
        hs.divergence(both, 1, 4, "tv")


def test_a_regression_at_a_symbolic_point():
    line = hs.independent(
        *(hs.Model(exp(a + b * z - x), x, (a + b * z, oo), params=[a, b]) for z in (-1, 0, 2))
    )
    found = hs.distance2(line, {a: 0, b: 0}, {a: u, b: v})
    assert found.subs({u: 1, v: -2}) == 2 - 2 * exp(-Rational(3 + 1 + 3, 2))


@pytest.mark.parametrize("point", [{t: 0.1}, {"t": "1/10"}, np.float64(0.1), [Rational(1, 10)]])
def test_points_as_people_write_them(point):
    assert hs.distance2(UNIFORM, point, {t: 0.4}) == 1


def test_new_symbols_keep_to_the_ranges():
    found = hs.distance2(EXPONENTIAL, {t: 1 / u}, {t: exp(v)})
    assert found.subs({u: 1, v: log(4)}) == Rational(2, 5)


@pytest.mark.parametrize(
    "model, point, message",
    [
        (UNIFORM, {t: -1}, "breaks the declared range 0 < t"),
        (BERNOULLI, {t: 1}, "t < 1"),
        (UNIFORM, {t: -(u**2)}, "breaks the declared range"),
        (UNIFORM, {t: oo}, "not finite"),
        (UNIFORM, {t: x}, "holds the variable"),
        (UNIFORM, {s: 1}, "s is not a symbol of the model"),
        (NORMAL, {t: 0}, "no value for s"),
    ],
)
def test_bad_points_are_refused(model, point, message):
    with pytest.raises(hs.InvalidModel, match=message):
        hs.distance2(model, point, dict.fromkeys(model.params, 0.5))


@pytest.mark.parametrize("size", [0, -1, 2.5, oo, None])
def test_bad_sample_sizes_are_refused(size):
    with pytest.raises(hs.InvalidModel, match="sample size"):
        hs.distance2(UNIFORM, 1, 2, size)


def test_an_unknown_kind_is_refused():
    with pytest.raises(hs.HellsymError, match="'kl', 'chi2' or 'tv'"):
        hs.divergence(UNIFORM, 1, 2, "hellinger")


MODELS = st.sampled_from(
    [
        UNIFORM,
        SQUARE,
        EXPONENTIAL,
        SHIFTED,
        GAMMA,
        TRIANGLE,
        POISSON,
        BERNOULLI,
        NORMAL.given({t: 0}),
        EXPONENTIAL.censor(right=1),
    ]
)
FRACTIONS = st.integers(1, 19).map(lambda k: Rational(k, 20))
SLACK = 1e-9


def placed(model, fraction):
    ((lo, hi),) = model.params.values()
    return fraction if hi == 1 else max(lo, -1) + 4 * fraction


@given(MODELS, FRACTIONS, FRACTIONS)
def test_the_inequalities_between_the_distances(model, p, q):
    d2, kl, chi2, tv = numbers(all_four(model, placed(model, p), placed(model, q)))
    assert (d2 == 0) == (p == q)
    assert d2 / 2 - SLACK <= tv <= math.sqrt(d2 * (1 - d2 / 4)) + SLACK  # Le Cam
    assert 2 * tv**2 <= kl + SLACK  # Pinsker
    assert 1 - d2 / 2 >= math.exp(-kl / 2) - SLACK  # Jensen
    assert kl <= math.log1p(chi2) + SLACK
    assert 4 * tv**2 <= chi2 + SLACK  # Cauchy–Schwarz


@given(MODELS, FRACTIONS, FRACTIONS, FRACTIONS, st.integers(1, 5))
def test_the_hellinger_distance_is_a_metric(model, p, q, r, size):
    def d(first, second):
        return math.sqrt(hs.distance2(model, placed(model, first), placed(model, second), size))

    assert d(p, q) == pytest.approx(d(q, p))
    assert d(p, r) <= d(p, q) + d(q, r) + SLACK


def test_a_point_at_which_the_density_is_a_limit():
    extreme = hs.family("genextreme").given({"loc": 0})
    wide = {"c": 0, "scale": 2}
    for c in (0, -0.25):
        first, second = stats.genextreme(c), stats.gumbel_r(scale=2)
        grid = np.linspace(-12, 120, 20_001)
        expected = 2 - 2 * integrate.trapezoid(np.sqrt(first.pdf(grid) * second.pdf(grid)), grid)
        found = hs.distance2(extreme, {"c": c, "scale": 1}, wide)
        assert hs.evaluate(found) == pytest.approx(expected, rel=1e-6)


def test_a_total_variation_between_crossings_that_are_long_constants():
    points = [{"a": 4, "loc": 0.25, "scale": 1.5}, {"a": 3.6, "loc": 0.25, "scale": 1.35}]
    first, second = (stats.skewnorm(**point) for point in points)
    grid = np.linspace(-4, 14, 200_001)
    expected = integrate.trapezoid(abs(first.pdf(grid) - second.pdf(grid)), grid) / 2
    found = hs.divergence(hs.family("skewnorm"), *points, "tv")
    assert hs.evaluate(found) == pytest.approx(expected, rel=1e-7)


def test_a_sum_of_roots_of_bessel_functions_at_irrational_numbers():
    p, q = (stats.skellam(*rates).pmf(np.arange(-60, 80)) for rates in ((15, 8), (13, 7)))
    found = hs.distance2(hs.family("skellam"), (15, 8), (13, 7))
    assert hs.evaluate(found) == pytest.approx(((p**0.5 - q**0.5) ** 2).sum(), rel=1e-8)


def test_the_variation_of_laws_whose_log_ratio_has_long_decimals():
    """Cleared of fractions, the logarithms in log(p/q) have coefficients of six digits."""
    wear = Piecewise((0, x < t), (x - t, True))
    density = (a + b * wear) * exp(-a * x - b * wear**2 / 2)
    model = hs.Model(density, x, POSITIVE, params=dict.fromkeys((t, a, b), POSITIVE))
    points = [(1, 0.5, 0.8), (1.07, 0.475, 0.832)]

    def gap(z):
        worn = ((max(z - start, 0), c, d) for start, c, d in points)
        p, q = ((c + d * w) * math.exp(-c * z - d * w * w / 2) for w, c, d in worn)
        return p - q

    expected = integrate.quad(gap, 0, optimize.brentq(gap, 1.07, 3), points=[1, 1.07])[0]
    assert hs.evaluate(hs.divergence(model, *points, "tv"), {}) == pytest.approx(expected, rel=1e-7)


def test_the_divergence_of_two_rates_of_aftershocks():
    """Its integrand is rational but for a logarithm, so a square root of x would gain nothing."""
    rate = Piecewise((a, x < t), (a + 3 / (x - t + s), True))
    params = {t: (0, 10), a: POSITIVE}
    model = hs.Model(rate, x, (0, 10), params=params, known={s: POSITIVE}, intensity=True)

    def term(z):
        p, q = (c + (3 / (z - start + 0.2) if z > start else 0) for start, c in [(2, 0.5), (3, 1)])
        return p * math.log(p / q) - p + q

    found = hs.divergence(model, (2, 0.5), (3, 1), "kl")
    assert all(x in part.function.free_symbols for part in found.atoms(Integral))
    expected = integrate.quad(term, 0, 10, points=[2, 3])[0]
    assert hs.evaluate(found, {s: 0.2}) == pytest.approx(expected, rel=1e-7)


def test_a_crossing_with_a_long_formula_is_left_to_quadrature():
    def king(z, edge):  # the radii of the stars in a cluster
        return z * ((1 + z**2) ** -S.Half - (1 + edge**2) ** -S.Half) ** 2

    def density(edge):
        mass = integrate.quad(king, 0, edge, args=(edge,))[0]
        return lambda z: float(king(z, edge)) / mass

    p, q = density(3), density(3.21)
    cut = optimize.brentq(lambda z: p(z) - q(z), 0.1, 2.9)
    model = hs.Model(king(x, t), x, (0, t), params={t: POSITIVE}, normalize=True)
    found = hs.divergence(model, 3, 3.21, "tv")
    assert found.has(Integral)
    expected = integrate.quad(lambda z: p(z) - q(z), 0, cut)[0]
    assert hs.evaluate(found, {}) == pytest.approx(expected, rel=1e-7)


def test_a_whole_number_at_which_a_closed_form_is_zero_over_zero():
    p = hs.Model(
        n * exp(n * x) / (exp(n) - 1), x, (0, 1), params={}, known={n: POSITIVE}, integer=n
    )
    q = hs.Model(2 * exp(-2 * x) / (1 - exp(-2)), x, (0, 1), params={})
    # At n = 2, √(pq) is the constant 1/sinh(1).
    assert numbers([hs.distance2(p, q)], {n: 2}) == pytest.approx([2 - 2 / math.sinh(1)])


def test_a_constant_at_which_a_probability_vanishes():
    rare = Piecewise((a**2 / 2, x < 1), (1 - a**2 / 2, True))
    p = hs.Model(rare, x, (0, 1), params={}, known={a: (-1, 1)}, discrete=True)
    fair = BERNOULLI.given({t: S.Half})
    found = [hs.divergence(p, fair), hs.divergence(fair, p), hs.entropy(p)]
    assert [each.subs(a, 0) for each in found] == [log(2), oo, 0]


def test_a_row_on_which_a_probability_vanishes():
    rare = Piecewise((t * a**2 / 2, x < 1), (1 - t * a**2 / 2, True))
    row = hs.Model(rare, x, (0, 1), params={t: (0, 1)}, known={a: (-1, 1)}, discrete=True)
    found = hs.evaluate(hs.entropy(hs.design(row, [0, 0.5])), {t: 0.5})
    assert found == pytest.approx(stats.bernoulli(1 / 16).entropy())


@pytest.mark.parametrize("rate", [-5, 0])
def test_a_constant_on_its_closed_end_still_bounds_a_parameter(rate):
    c = Symbol("c", nonnegative=True)
    model = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: (c, oo)}, known=[c])
    assert hs.distance2(model, {c: 0, t: 1}, {c: 0, t: 4}) == Rational(2, 5)
    with pytest.raises(hs.InvalidModel, match="breaks the declared range c < t"):
        hs.distance2(model, {c: 0, t: rate}, {c: 0, t: 1})
