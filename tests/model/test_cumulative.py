"""Distribution functions and quantiles, against SciPy and mpmath."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import stats
from sympy import (
    Abs,
    Integral,
    Piecewise,
    Rational,
    S,
    Sum,
    besseli,
    beta,
    binomial,
    cos,
    erfc,
    exp,
    factorial,
    gamma,
    lambdify,
    log,
    oo,
    pi,
    sqrt,
    symbols,
    zeta,
)

import hellsym as hs
from hellsym.evaluation import evaluate
from hellsym.model.cumulative import Quantile, cdf, quantile, survival, total
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.logarithm import stable_log

x, y, v, p, a, b, k, m, n, s, t = symbols("x y v p a b k m n s t")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)
z = (x - m) / s
RANGES = {k: POSITIVE, a: POSITIVE, b: POSITIVE, t: UNIT, m: REAL, s: POSITIVE}
LEVELS = np.array([1e-12, 1e-4, 0.1, 0.47, 0.8, 0.9999])


def declared(density, support=REAL, **options):
    used = S(density).free_symbols.union(*(S(end).free_symbols for end in support))
    params = {symbol: ends for symbol, ends in RANGES.items() if symbol in used}
    return hs.Model(density, x, support, params=params, **options)


def extreme_value():
    w = 1 + k * z
    density = Piecewise((w ** (-1 / k - 1) * exp(-(w ** (-1 / k))) / s, w > 0), (0, True))
    return hs.Model(density, x, params={m: REAL, s: POSITIVE, k: REAL})


PLACED = {m: 1, s: 2}
CONTINUOUS = {
    "normal": (exp(-(z**2) / 2) / (s * sqrt(2 * pi)), REAL, PLACED, stats.norm(1, 2)),
    "laplace": (exp(-Abs(z)) / (2 * s), REAL, PLACED, stats.laplace(1, 2)),
    "gamma": (
        z ** (k - 1) * exp(-z) / (s * gamma(k)),
        (m, oo),
        {k: 2.3, **PLACED},
        stats.gamma(2.3, 1, 2),
    ),
    "steep gamma": (x ** (k - 1) * exp(-x) / gamma(k), POSITIVE, {k: 0.05}, stats.gamma(0.05)),
    "narrow gamma": (x ** (k - 1) * exp(-x) / gamma(k), POSITIVE, {k: 5e4}, stats.gamma(5e4)),
    "weibull": (
        k * z ** (k - 1) * exp(-(z**k)) / s,
        (m, oo),
        {k: 3.7, **PLACED},
        stats.weibull_min(3.7, 1, 2),
    ),
    "beta": (
        x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b),
        UNIT,
        {a: 0.5, b: 3.3},
        stats.beta(0.5, 3.3),
    ),
    "student": (
        (1 + z**2 / k) ** (-(k + 1) / 2) / (s * sqrt(k) * beta(S.Half, k / 2)),
        REAL,
        {k: 2.5, **PLACED},
        stats.t(2.5, 1, 2),
    ),
    "triangle": (
        Piecewise((2 * x / t, x < t), (2 * (1 - x) / (1 - t), True)),
        UNIT,
        {t: 0.3},
        stats.triang(0.3),
    ),
    "power of a weibull law": (
        a * k * (1 - exp(-(z**k))) ** (a - 1) * z ** (k - 1) * exp(-(z**k)) / s,
        (m, oo),
        {a: 2.5, k: 1.7, **PLACED},
        stats.exponweib(2.5, 1.7, 1, 2),
    ),
    "normal in a root": (
        (x + 1) * exp(-((x - 1) ** 2) / (2 * x * k**2)) / (2 * k * sqrt(2 * pi * x**3)),
        POSITIVE,
        {k: 0.7},
        stats.fatiguelife(0.7),
    ),
    "wald": (
        exp(-((x - a) ** 2) / (2 * x * a**2)) / sqrt(2 * pi * x**3),
        POSITIVE,
        {a: 0.3},
        stats.invgauss(0.3),
    ),
    "skew normal": (
        exp(-(z**2) / 2) * erfc(-k * z / sqrt(2)) / (s * sqrt(2 * pi)),
        REAL,
        {k: 0.7, **PLACED},
        stats.skewnorm(0.7, 1, 2),
    ),
}
POISSON = a**x * exp(-a) / factorial(x)
COUNTS = {
    "poisson": (POISSON, POSITIVE, {a: 3.5}, stats.poisson(3.5)),
    "large poisson": (POISSON, POSITIVE, {a: 3e4}, stats.poisson(3e4)),
    "geometric": (t * (1 - t) ** (x - 1), (1, oo), {t: 0.02}, stats.geom(0.02)),
    "binomial": (
        binomial(30, x) * t**x * (1 - t) ** (30 - x),
        (0, 30),
        {t: 0.2},
        stats.binom(30, 0.2),
    ),
    "negative binomial": (
        gamma(x + k) / (gamma(k) * factorial(x)) * t**k * (1 - t) ** x,
        POSITIVE,
        {t: 0.2, k: 2.5},
        stats.nbinom(2.5, 0.2),
    ),
    "zipf": (x ** -(a + 1) / zeta(a + 1), (1, oo), {a: 1.5}, stats.zipf(2.5)),
    "logarithmic": (-(t**x) / (x * log(1 - t)), (1, oo), {t: 0.995}, stats.logser(0.995)),
    "two-sided": (
        exp(-a * Abs(x)) * (1 - exp(-a)) / (1 + exp(-a)),
        REAL,
        {a: 0.4},
        stats.dlaplace(0.4),
    ),
    "coin": (t**x * (1 - t) ** (1 - x), UNIT, {t: 0.3}, stats.bernoulli(0.3)),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_densities_against_scipy(name):
    density, support, at, law = CONTINUOUS[name]
    model, places = declared(density, support), law.ppf(LEVELS)
    found = evaluate(quantile(model, p), {p: LEVELS, **at})
    assert found == pytest.approx(places, rel=1e-6, abs=0)
    places = np.r_[places[1:], law.support()[0] - 1 if support != REAL else 0, law.isf(1e-11)]
    for ours, theirs in ((cdf, law.cdf), (survival, law.sf)):
        found = evaluate(ours(model, v), {v: places, **at})
        assert found == pytest.approx(
            theirs(places), rel=1e-6, abs=1e-300 + 1e-15 * (name == "triangle")
        )


@pytest.mark.parametrize("name", COUNTS)
def test_counts_against_scipy(name):
    density, support, at, law = COUNTS[name]
    model = declared(density, support, discrete=True)
    places = law.ppf(LEVELS[1:])
    assert list(evaluate(quantile(model, p), {p: LEVELS[1:], **at})) == list(places)
    places = np.r_[places, places + 0.5, -1]
    for ours, theirs in (
        (cdf(model, v), law.cdf(np.floor(places))),
        (survival(model, v), law.sf(np.floor(places))),
        (cdf(model, v, strict=True), law.cdf(np.ceil(places) - 1)),
        (survival(model, v, strict=False), law.sf(np.ceil(places) - 1)),
    ):
        assert evaluate(ours, {v: places, **at}) == pytest.approx(theirs, rel=1e-7, abs=1e-14)


@pytest.mark.parametrize("name", ["poisson", "binomial", "negative binomial"])
def test_the_tails_of_the_common_counts_are_closed_and_may_be_truncated(name):
    density, support, at, law = COUNTS[name]
    model = declared(density, support, discrete=True)
    assert not cdf(model, v).has(Sum) and not survival(model, v).has(Sum)
    model = model.truncate(2, 25)
    expected = (law.cdf(7) - law.cdf(1)) / (law.cdf(25) - law.cdf(1))
    assert evaluate(cdf(model, 7), at) == pytest.approx(expected, rel=1e-8)
    assert evaluate(survival(model, 7), at) == pytest.approx(1 - expected, rel=1e-8)


def test_a_negative_binomial_of_many_successes_has_closed_tails():
    law = stats.nbinom(30, 0.5)
    assert not (tail := survival(hs.family(law), v)).has(Sum)
    assert evaluate(tail, {v: [3, 200]}) == pytest.approx(law.sf([3, 200]), rel=1e-8)


def test_a_value_on_either_side_of_an_end_that_moves():
    shapes, model = np.array([-0.7, -0.2, 0, 0.2, 0.7])[:, None], extreme_value()
    places, law = np.array([-40, -3, 0, 2, 5, 40]), stats.genextreme(-shapes, 1, 2)
    at = {k: shapes, **PLACED}
    assert evaluate(cdf(model, v), {v: places, **at}) == pytest.approx(law.cdf(places), rel=1e-8)
    assert evaluate(survival(model, v), {v: places, **at}) == pytest.approx(
        law.sf(places), rel=1e-8
    )
    assert evaluate(quantile(model, 0.99), at) == pytest.approx(law.ppf(0.99), rel=1e-8)


@pytest.mark.parametrize("name", ["normal", "weibull", "gamma", "wald", "skew normal"])
def test_the_logarithm_of_a_far_tail_keeps_its_digits(name):
    density, support, at, _ = CONTINUOUS[name]
    place = 3000
    ours = on_arrays(stable_log(survival(declared(density, support), place)), list(at))
    with mp.workdps(40):
        f = lambdify(x, density.subs(at), "mpmath")
        width = f(mp.mpf(place)) / -mp.diff(f, place)
        scaled = mp.quad(lambda u: f(place + u * width) / f(mp.mpf(place)), [0, 3, 20, 200])
        expected = float(mp.log(scaled * width * f(mp.mpf(place))))
    assert ours(*at.values()) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("density", "law"),
    [
        (x**5 * exp(-x / s) / (120 * s**6), stats.gamma(6, scale=2)),
        (sqrt(2 / pi) * x**2 * exp(-(x**2) / (2 * s**2)) / s**3, stats.maxwell(scale=2)),
        (s**3 * exp(-s / x) / (2 * x**4), stats.invgamma(3, scale=2)),
    ],
)
def test_a_whole_shape_keeps_both_tails_in_floats(density, law):
    model, small = declared(density, POSITIVE), 1e-40
    found = [
        on_arrays(tail(model, v), [s, v])(2, place)
        for tail, place in ((cdf, law.ppf(small)), (survival, law.isf(small)))
    ]
    assert found == pytest.approx([small, small], rel=1e-9, abs=0)


def test_atoms_count_on_their_own_side():
    model = declared(a * exp(-a * x), POSITIVE).censor(left=1, right=3)
    places, e = {v: np.array([0.5, 1, 2, 3, 4]), a: 1}, np.exp
    below = np.array([0, 1 - e(-1), 1 - e(-2), 1, 1])
    strictly = np.array([0, 0, 1 - e(-2), 1 - e(-3), 1])
    assert evaluate(cdf(model, v), places) == pytest.approx(below)
    assert evaluate(survival(model, v), places) == pytest.approx(1 - below)
    assert evaluate(cdf(model, v, strict=True), places) == pytest.approx(strictly)
    assert evaluate(quantile(model, p), {p: [0.5, 0.75, 0.99], a: 1}) == pytest.approx(
        [1, np.log(4), 3]
    )


def test_an_atom_inside_a_density_without_a_closed_form():
    circle = exp(k * cos(x)) / (4 * pi * besseli(0, k))
    model, law = declared(circle, (-pi, pi), atoms={1: S.Half}), stats.vonmises(3)
    found = evaluate(quantile(model, p), {p: [0.1, 0.6, 0.995], k: 3})
    assert found == pytest.approx([law.ppf(0.2), 1, law.ppf(0.99)], rel=1e-7)
    assert evaluate(cdf(model, 1.5), {k: 3}) == pytest.approx(0.5 + law.cdf(1.5) / 2, rel=1e-8)


@pytest.mark.parametrize(
    "hazard", [a * x**b * exp(k * x), exp(a * x - b / x), k * x + a * (exp(b * x) - 1) / b]
)
def test_a_law_that_is_built_from_a_cumulative_hazard_has_closed_tails(hazard):
    model = declared(hazard.diff(x) * exp(-hazard), POSITIVE)
    at = {a: 0.7, b: 1.3, k: 0.4}
    assert not survival(model, v).has(Integral)
    for place in (0.05, 1, 4):
        expected = float(hazard.subs({**at, x: place}))
        found = [evaluate(f(model, place), at) for f in (cdf, survival)]
        assert found == pytest.approx([-np.expm1(-expected), np.exp(-expected)], rel=1e-8, abs=0)


def test_far_modes_are_all_found():
    parts = [exp(-(Abs(x - c) ** 3) / s**3) / (4 * s * gamma(Rational(4, 3))) for c in (m, m + 900)]
    found = evaluate(quantile(declared(sum(parts)), p), {p: [0.2, 0.9], m: 1.7e9, s: 0.5})
    expected = stats.gennorm(3, scale=0.5).ppf([0.4, 0.8]) + np.array([0, 900])
    assert found - 1.7e9 == pytest.approx(expected, abs=1e-5)


RICE = x * exp(-(x**2 + a**2) / 2) * besseli(0, a * x)


def test_thousands_of_points_at_once():
    model, shapes = declared(RICE, POSITIVE), np.exp(np.random.default_rng(1).normal(size=3000) / 2)
    assert cdf(model, 1).has(Integral)
    assert on_arrays(cdf(model, 1), [a])(shapes) == pytest.approx(
        stats.rice(shapes).cdf(1), rel=1e-8
    )
    found = on_arrays(quantile(model, 0.1), [a])(shapes)
    assert stats.rice(shapes).cdf(found) == pytest.approx(0.1, rel=1e-8)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("invgauss", {"mu": 0.6}),
        ("recipinvgauss", {"mu": 0.6}),
        ("loggamma", {"c": 0.4}),
        ("powernorm", {"c": 3.5}),
        ("skewnorm", {"a": 2}),
    ],
)
def test_the_tails_of_a_regression_are_those_of_its_standard_form(name, shapes):
    changes = {"loc": "u + w*z", "scale": "exp(b0 + b1*z)"}
    ranges = dict.fromkeys(shapes, POSITIVE) | dict.fromkeys(["u", "w", "b0", "b1"], REAL)
    model = hs.family(name).reparametrize(changes, params=ranges, known=["z"])
    at = {**shapes, "u": 1, "w": -0.5, "b0": 0.2, "b1": -0.3, "z": 2, "v": np.array([0.1, 0.7, 3])}
    law = getattr(stats, name)(**shapes, scale=np.exp(-0.4))
    for tail, expected in ((cdf(model, v), law.cdf), (survival(model, v), law.sf)):
        assert all(len(e.function.free_symbols) == 2 for e in tail.atoms(Integral))
        assert tail.has(Integral) == (name == "skewnorm")
        found = evaluate(tail, {symbol: at[symbol.name] for symbol in tail.free_symbols})
        assert found == pytest.approx(expected(at["v"]), rel=1e-7, abs=0)


def test_an_integral_made_from_a_mass_keeps_its_sign():
    mass = cdf(declared(RICE, POSITIVE), 1)
    low, high = stats.rice([0.7 - 1e-6, 0.7 + 1e-6]).cdf(1)
    assert evaluate(mass.diff(a), {a: 0.7}) == pytest.approx((high - low) / 2e-6, rel=1e-7)
    assert type(mass.subs(a, 2)) is type(mass.xreplace({a: b})) is type(mass)


@pytest.mark.parametrize(
    "law",
    [stats.pareto(2.173, 0, 2.4), stats.lomax(2.1234, 0, 12), stats.genextreme(1e-5, 1.5, 2.4)],
)
def test_fitted_values_in_an_exponent(law):
    model, levels = hs.family(law), np.array([1e-6, 0.3, 1 - 1e-6])
    assert evaluate(cdf(model, v), {v: law.ppf(levels)}) == pytest.approx(levels, rel=1e-7)
    assert evaluate(quantile(model, p), {p: levels}) == pytest.approx(law.ppf(levels), rel=1e-7)
    assert len(str(cdf(model, v))) < 250


def test_a_quantile_node_has_every_digit_and_travels():
    node = quantile(declared(*CONTINUOUS["steep gamma"][:2]), "1/3")
    assert isinstance(node, Quantile) and pickle.loads(pickle.dumps(node)) == node
    with mp.workdps(40):
        root = mp.findroot(lambda q: mp.gammainc(2.5, 0, q, regularized=True) - mp.mpf(1) / 3, 2)
        assert abs(node.subs(k, Rational(5, 2)).evalf(30) - root) < 1e-29
    assert lambdify(k, node)(2.5) == pytest.approx(float(root), rel=1e-9)


def test_the_value_may_be_the_variable_or_text():
    model = declared(*CONTINUOUS["wald"][:2])
    assert evaluate(cdf(model, "2*a"), {a: 0.3}) == pytest.approx(stats.invgauss(0.3).cdf(0.6))
    assert evaluate(cdf(model, x), {a: 0.3, x: 1}) == pytest.approx(stats.invgauss(0.3).cdf(1))
    assert (cdf(model, oo), cdf(model, -1), survival(model, -oo)) == (1, 0, 1)


@pytest.mark.parametrize("level", [0, 1, -0.1, 95])
def test_a_level_outside_the_unit_interval(level):
    with pytest.raises(hs.InvalidModel, match="between 0 and 1"):
        quantile(declared(1 / a, (0, a)), level)


def test_the_total_of_an_intensity():
    rate = hs.Model(
        Piecewise((a, x < s), (b, True)),
        x,
        (0, 10),
        params={a: POSITIVE, b: POSITIVE, s: POSITIVE},
        intensity=True,
    )
    assert evaluate(total(rate), {a: 2, b: 3, s: [4, 40]}) == pytest.approx([26, 20])
    with pytest.raises(hs.Unsupported, match="Poisson process"):
        cdf(rate, 1)
