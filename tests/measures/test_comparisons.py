"""Distances between two models, and measures of the wider kinds of model, against quadrature."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import is_closed
from sympy import (
    Abs,
    Piecewise,
    Rational,
    S,
    beta,
    count_ops,
    exp,
    factorial,
    gamma,
    lambdify,
    log,
    oo,
    pi,
    sqrt,
    symbols,
)

import hellsym as hs

x, y, z, a, b, c, d, t = symbols("x y z a b c d t")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


def bell(u, s=1):
    return exp(-((u / s) ** 2) / 2) / (s * sqrt(2 * pi))


def tilted(p):
    """SciPy has no continuous Bernoulli law, but for p < ½ it is a truncated exponential."""
    rate = math.log((1 - p) / p)
    return stats.truncexpon(rate, scale=1 / rate)


FAMILIES = {
    "bernoulli": lambda u, v: (u**x * (1 - u) ** (1 - x), UNIT, {u: UNIT}),
    "poisson": lambda u, v: (u**x * exp(-u) / factorial(x), POSITIVE, {u: POSITIVE}),
    "beta": lambda u, v: (
        x ** (u - 1) * (1 - x) ** (v - 1) / beta(u, v),
        UNIT,
        {u: POSITIVE, v: POSITIVE},
    ),
    "tilted": lambda u, v: (
        u**x * (1 - u) ** (1 - x) * log((1 - u) / u) / (1 - 2 * u),
        UNIT,
        {u: UNIT},
    ),
    "exponential": lambda u, v: (u * exp(-u * x), POSITIVE, {u: POSITIVE}),
    "gamma": lambda u, v: (
        v**u * x ** (u - 1) * exp(-v * x) / gamma(u),
        POSITIVE,
        {u: POSITIVE, v: POSITIVE},
    ),
    "gumbel": lambda u, v: (exp((u - x) / v - exp((u - x) / v)) / v, REAL, {u: REAL, v: POSITIVE}),
    "laplace": lambda u, v: (exp(-Abs(x - u) / v) / (2 * v), REAL, {u: REAL, v: POSITIVE}),
    "normal": lambda u, v: (bell(x - u, v), REAL, {u: REAL, v: POSITIVE}),
    "pareto": lambda u, v: (v * u**v / x ** (v + 1), (u, oo), {u: POSITIVE, v: POSITIVE}),
    "uniform": lambda u, v: (1 / (v - u), (u, v), {u: REAL, v: (u, oo)}),
}
IN_SCIPY = {
    "bernoulli": lambda u, v: stats.bernoulli(u),
    "poisson": lambda u, v: stats.poisson(u),
    "beta": stats.beta,
    "tilted": lambda u, v: tilted(u),
    "exponential": lambda u, v: stats.expon(scale=1 / u),
    "gamma": lambda u, v: stats.gamma(u, scale=1 / v),
    "gumbel": stats.gumbel_r,
    "laplace": stats.laplace,
    "normal": stats.norm,
    "pareto": lambda u, v: stats.pareto(v, scale=u),
    "uniform": lambda u, v: stats.uniform(u, v - u),
}
PAIRS = [
    (first, second)
    for first, others in {
        "bernoulli": "poisson",
        "beta": "tilted exponential gamma normal uniform",
        "tilted": "exponential normal uniform",
        "exponential": "gamma gumbel normal",
        "gamma": "exponential gumbel normal",
        "gumbel": "normal",
        "laplace": "normal",
        "normal": "gumbel laplace",
        "pareto": "exponential gamma normal",
        "uniform": "beta tilted exponential gamma gumbel normal pareto",
    }.items()
    for second in others.split()
]
"""The pairs of unlike families to which ``torch.distributions`` gives a finite divergence."""


@cache
def declared(name, u, v):
    density, support, params = FAMILIES[name](u, v)
    return hs.Model(density, x, support, params=params, discrete=name in ("bernoulli", "poisson"))


def value(formula, **at):
    return float(hs.evaluate(formula, {s: at[s.name] for s in S(formula).free_symbols}))


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_kullback_leibler_across_families(first, second):
    ours = (0.4, 0.9) if first == "uniform" else (0.4, 3.5)
    theirs = (-0.3, 1.7) if second == "uniform" else (0.3, 1.7)
    p, q = IN_SCIPY[first](*ours), IN_SCIPY[second](*theirs)
    if first == "bernoulli":
        expected = sum(p.pmf(k) * (p.logpmf(k) - q.logpmf(k)) for k in (0, 1))
    else:
        edges = np.clip([p.ppf(1e-40), 0.3, 0.4, 5, p.isf(1e-40)], *p.support())
        edges = [*edges[:-1], *np.geomspace(edges[-2], edges[-1], 12)]
        expected = sum(
            integrate.quad(lambda u: p.pdf(u) * (p.logpdf(u) - q.logpdf(u)), lo, hi)[0]
            for lo, hi in pairwise(edges)
            if lo < hi
        )
    found = hs.divergence(declared(first, a, b), declared(second, c, d), kind="kl")
    assert is_closed(found)
    assert value(found, **dict(zip("abcd", (*ours, *theirs), strict=True))) == pytest.approx(
        expected, rel=1e-6
    )


def test_the_other_distances_between_two_models():
    p, q = stats.gamma(2, scale=1 / 3), stats.expon(scale=1 / 1.5)
    first, second = declared("gamma", a, b).given({a: 2}), declared("exponential", c, d)
    integrands = {
        "chi2": lambda u: (p.pdf(u) - q.pdf(u)) ** 2 / q.pdf(u),
        "tv": lambda u: abs(p.pdf(u) - q.pdf(u)) / 2,
    }
    for kind, f in integrands.items():
        expected = integrate.quad(f, 0, 60, points=[0.3, 1, 2], limit=200)[0]
        assert value(hs.divergence(first, second, kind), b=3, c=1.5) == pytest.approx(
            expected, rel=1e-6
        )
    rho = integrate.quad(lambda u: math.sqrt(p.pdf(u) * q.pdf(u)), 0, 60)[0]
    assert value(hs.distance2(first, second, n=5), b=3, c=1.5) == pytest.approx(2 - 2 * rho**5)


def test_a_symbol_of_both_models_is_one_symbol_and_the_variables_may_differ():
    wide = hs.Model(bell(y - a, 2), y, params=a)
    assert hs.divergence(declared("normal", a, b).given({b: 1}), wide) == log(2) - Rational(3, 8)


def test_counts_and_a_density_meet_only_at_atoms():
    counts, waiting = declared("poisson", a, b), declared("exponential", c, d)
    assert (hs.distance2(counts, waiting), hs.divergence(waiting, counts, "kl")) == (2, oo)
    found = hs.distance2(counts, waiting.censor(right=2))
    assert value(found, a=3, c=1) == pytest.approx(
        2 - 2 * math.sqrt(stats.poisson.pmf(2, 3) / math.e**2)
    )


def test_the_laplace_divergence_is_short_and_finite_in_floats():
    found = hs.divergence(declared("laplace", t, z), (a, b), (c, d), "kl")
    assert lambdify((a, b, c, d), found)(100, 0.1, 100.5, 0.2) == pytest.approx(2.19651615)
    assert count_ops(found) <= 20


def test_two_variables():
    paired = hs.Model(bell(x) * bell(y - t * x, a), (x, y), params={t: REAL, a: POSITIVE})
    first, second = np.array([[1, 0.5], [0.5, 1.25]]), np.array([[1, 2], [2, 13]])
    ratio = np.linalg.solve(second, first)
    found = hs.divergence(paired, (0.5, 1), (2, 3), "kl")
    assert float(found) == pytest.approx((np.trace(ratio) - 2 - np.log(np.linalg.det(ratio))) / 2)
    rho = np.linalg.det(first @ second) ** 0.25 / np.linalg.det((first + second) / 2) ** 0.5
    assert float(hs.distance2(paired, (0.5, 1), (2, 3))) == pytest.approx(2 - 2 * rho)
    expected = stats.multivariate_normal(cov=second).entropy()
    assert value(hs.entropy(paired), t=2, a=3) == pytest.approx(expected)


def test_supports_of_two_variables_that_move():
    triangle = hs.Model(2 / t**2, (x, y), {x: (0, t), y: (0, x)}, params={t: POSITIVE})
    square = hs.Model(1, (x, y), {x: UNIT, y: UNIT}, params={})
    found = [hs.divergence(triangle, 1, 2, kind) for kind in ("kl", "chi2", "tv")]
    assert [*map(float, found), hs.divergence(triangle, 2, 1, "kl")] == pytest.approx(
        [math.log(4), 3, 0.75, oo]
    )
    found = hs.distance2(triangle, square)
    assert [value(found, t=each) for each in (0.5, 4)] == pytest.approx([2 - 2**-0.5, 2 - 8**-0.5])


def test_a_constant_rate_is_compared_as_its_count_is():
    process = hs.Model(t / 5, x, (0, 5), params={t: POSITIVE}, intensity=True)
    counts = np.arange(200)
    p, q = (stats.poisson.pmf(counts, mean) for mean in (2, 3))
    assert float(hs.distance2(process, 2, 3)) == pytest.approx(((p**0.5 - q**0.5) ** 2).sum())
    assert float(hs.divergence(process, 2, 3, "kl")) == pytest.approx(stats.entropy(p, q))
    assert float(hs.divergence(process, 2, 3, "chi2")) == pytest.approx(
        (p[:99] ** 2 / q[:99]).sum() - 1
    )


def test_a_design_is_summed_unexpanded():
    places, weights = np.linspace(0, 2, 5000), np.resize([0.5, 1, 0], 5000) / 1000
    mean = exp(t * z)
    row = hs.Model(
        mean**x * exp(-mean) / factorial(x), x, POSITIVE, params=t, known=[z], discrete=True
    )
    line, (p, q) = hs.design(row, {"z": places}, weights), np.exp(np.outer([0.3, 0.7], places))
    found = hs.divergence(line, a, b, "kl")
    assert value(found, a=0.3, b=0.7) == pytest.approx(weights @ (p * np.log(p / q) - p + q))
    expected = 2 - 2 * np.exp(-weights @ (p**0.5 - q**0.5) ** 2 / 2)
    assert value(hs.distance2(line, a, b), a=0.3, b=0.7) == pytest.approx(expected)


def test_a_design_whose_support_moves():
    row = hs.Model(exp(t * z - x), x, (t * z, oo), params=t, known=[z])
    line = hs.design(row, {"z": [0, 1, 2.5]})
    assert [value(hs.divergence(line, a, 1, "kl"), a=3), hs.divergence(line, 1, 3, "kl")] == [7, oo]
    assert value(hs.distance2(line, a, 1), a=0) == pytest.approx(2 - 2 * math.exp(-1.75))
    assert hs.entropy(line) == 3
    assert hs.divergence(line, a, 1, "kl").subs(a, 0).evalf() == oo
    assert hs.distance2(hs.design(row.truncate(upper=t * z + 1), {"z": range(50)}), 0, 1) == 2


STEP = hs.Model(Piecewise((2, x < t), (1, True)), x, UNIT, params={t: UNIT}, intensity=True)
WEDGE = hs.Model(exp(t * x - x - y), (x, y), {x: POSITIVE, y: (t * x, oo)}, params={t: POSITIVE})


@pytest.mark.parametrize(
    ("model", "cause"), [(STEP, "Poisson process"), (WEDGE, "several variables")]
)
@pytest.mark.parametrize(
    "call",
    [
        hs.density_information,
        lambda model: hs.fisher_distance(model, model),
        lambda model: hs.distance_series(model, 2),
        lambda model: hs.information_gain(model, exp(-t), "shannon"),
    ],
)
def test_a_measure_with_no_rule_says_so(call, model, cause):
    with pytest.raises(hs.Unsupported, match=cause):
        call(model)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((STEP, WEDGE), "same data"),
        ((STEP, hs.independent(STEP, STEP)), "2"),
        ((STEP, 0.5), "two points"),
    ],
)
def test_what_cannot_be_compared(arguments, cause):
    with pytest.raises(hs.HellsymError, match=cause):
        hs.distance2(*arguments)


def test_a_prior_whose_constant_decides_where_the_pieces_lie():
    flat = hs.Model(1 / c, z, (0, c), params={}, known={c: POSITIVE})
    gain = hs.information_gain(hs.Model(1, x, (t, t + 1), params=t), flat, "shannon")
    assert value(gain, c=7) == pytest.approx(math.log(7) + 1 / 14)
    gain = hs.information_gain(
        hs.Model(bell(x - t), x, params=t), exp(-(t**2) / (2 * c**2)), "shannon"
    )
    assert value(gain, c=3) == pytest.approx(math.log(10) / 2)


def test_mixtures_whose_parts_lie_far_apart():
    logistic = exp(-x / 7) / (7 * (1 + exp(-x / 7)) ** 2)
    mixture = hs.Model(t * exp(55 - x - exp(55 - x)) + (1 - t) * logistic, x, params={t: UNIT})

    def density(u, weight):
        return weight * stats.gumbel_r.pdf(u, 55) + (1 - weight) * stats.logistic.pdf(u, 0, 7)

    for kind, f in (
        ("kl", lambda p, q: p * math.log(p / q)),
        ("chi2", lambda p, q: (p - q) ** 2 / q),
    ):
        expected = integrate.quad(
            lambda u, f=f: f(density(u, 0.25), density(u, 0.6)),
            -300,
            300,
            points=[0, 55],
            limit=200,
        )[0]
        assert value(hs.divergence(mixture, 0.25, 0.6, kind)) == pytest.approx(expected, rel=1e-7)


def test_two_designs_with_other_columns():
    def counts(log_mean, params, columns):
        density = exp(log_mean * x - exp(log_mean)) / factorial(x)
        row = hs.Model(density, x, POSITIVE, params=params, known=list(columns), discrete=True)
        return hs.design(row, columns)

    u, v, w = np.random.default_rng(0).normal(size=(3, 2000))
    small = counts(a * z, [a], {"z": u})
    large = counts(b * z + c * y + d * t, [b, c, d], {"z": u, "y": v, "t": w})
    moved = counts(b * z, [b], {"z": v})
    point = {a: 0.3, b: 0.2, c: 0.1, d: -0.1}
    for other, means in ((large, np.exp(0.2 * u + 0.1 * v - 0.1 * w)), (moved, np.exp(0.2 * v))):
        found = hs.divergence(small, other)
        expected = special.kl_div(np.exp(0.3 * u), means).sum()
        assert hs.evaluate(found, {s: point[s] for s in found.free_symbols}) == pytest.approx(
            expected
        )


def test_two_designs_whose_parameters_lie_beyond_the_rows():
    def uniform(end, column):
        row = hs.Model(1 / (end - z), x, (z, end), params={end: (z, oo)}, known={z: POSITIVE})
        return hs.design(row, {"z": column})

    found = hs.divergence(uniform(a, [2, 3]), uniform(b, [1, 3]))
    assert hs.evaluate(found, {a: 4, b: 5}) == pytest.approx(math.log(4 / 2 * 2 / 1))


def test_designs_with_different_numbers_of_observations():
    row = hs.Model(exp(a * z - x), x, (a * z, oo), params=[a], known=[z])
    with pytest.raises(hs.InvalidModel, match="3 observations and the other 2"):
        hs.distance2(hs.design(row, [1, 2], weights=[2, 1]), hs.design(row, [1, 2]))


def even_counts(first, last):
    """Equal shares of the whole numbers between two ends, beside a waiting time."""
    support = {x: (first, last), y: POSITIVE}
    return hs.Model(exp(-y), (x, y), support, params={}, discrete=[x], normalize=True)


def test_a_count_whose_support_ends_between_whole_numbers():
    p, q = even_counts(0.3, 2), even_counts(0, 2)
    assert float(hs.distance2(p, q)) == pytest.approx(2 - 4 / math.sqrt(6))
    assert float(hs.divergence(p, q)) == pytest.approx(math.log(3 / 2))


@pytest.mark.parametrize(("end", "column"), [(1, [1, 1]), (pi, [math.pi] * 2), (c, [1, 2])])
def test_rows_on_an_end_of_their_range(end, column):
    """There the two laws are the same. Anywhere inside the range the divergence is infinite."""
    width = 1 + t * (end - z)
    row = hs.Model(1 / width, x, (0, width), params={t: POSITIVE}, known={c: POSITIVE, z: (0, end)})
    found = hs.divergence(hs.design(row, {"c": [1, 2], "z": column}), 2, 1, "kl")
    assert hs.evaluate(found) == 0


def test_a_count_with_a_single_value():
    support = {x: (2, 2), y: POSITIVE}
    model = hs.Model(x * exp(-x * y), (x, y), support, params={}, discrete=[x])
    assert hs.entropy(model) == 1 - log(2)


def test_the_assumptions_on_one_variable_do_not_reach_the_other_model():
    u = symbols("u", positive=True)
    p = hs.Model(2 * exp(-2 * u), u, params={}, intensity=True)
    steps = Piecewise((Rational(1, 4), y < 0), (Rational(3, 4), True))
    q = hs.Model(steps, y, (-1, 1), params={}, intensity=True)
    overlap = math.sqrt(3 / 2) * (1 - math.exp(-1))  # and each has a mass of 1
    assert float(hs.distance2(p, q)) == pytest.approx(2 - 2 * math.exp(overlap - 1))


def test_a_variable_that_is_named_as_a_constant_of_the_other_model():
    """The constant has a case of its own at 1, where the variable must not take that value."""
    normal, rate = hs.Model(bell(a), a, params={}), Piecewise((1, a < 1), (a, True))
    laplace = hs.Model(rate * exp(-rate * Abs(x)) / 2, x, params={}, known={a: POSITIVE})
    found = hs.fisher_distance(normal, laplace).subs(a, 1)
    assert float(found) == pytest.approx(2 - 2 * math.sqrt(2 / math.pi))
    shifted = hs.Model(bell(x - rate * t), x, params=[t], known={a: POSITIVE})
    assert hs.information_gain(shifted, normal, "shannon").subs(a, 1) == log(2) / 2


def test_a_divergence_that_is_finite_between_two_values_of_a_covariate():
    width = 1 + t * z * (1 - z)
    row = hs.Model(1 / width, x, (0, width), params={t: (0, 0.4)}, known={z: (-1, 2)})
    inside, across = (
        hs.divergence(hs.design(row, rows), 0.1, 0.2, "kl") for rows in ([0.25, 0.5], [0.25, 1.5])
    )
    assert hs.evaluate(inside) == pytest.approx(math.log(1.0375 / 1.01875 * 1.05 / 1.025))
    assert across == oo


def test_the_entropy_of_atoms_alone():
    model = hs.Model(0, x, params={t: UNIT}, atoms={0.5: t, 1.5: 1 - t})
    assert float(hs.entropy(model).subs(t, 0.3)) == pytest.approx(stats.bernoulli(0.3).entropy())


def test_an_inner_integral_may_close_in_a_function_that_no_density_holds():
    """Gumbel's bivariate exponential law, whose integral over y holds Ei."""
    density = ((1 + t * x) * (1 + t * y) - t) * exp(-x - y - t * x * y)
    model = hs.Model(density, (x, y), [POSITIVE, POSITIVE], params={t: UNIT})
    p = lambdify((x, y, t), density, "math")

    def mean(f):
        return integrate.dblquad(lambda v, w: p(v, w, 0.4) * f(v, w), 0, 25, 0, 25)[0]

    entropy = mean(lambda v, w: -math.log(p(v, w, 0.4)))
    kl = mean(lambda v, w: math.log(p(v, w, 0.4) / p(v, w, 0.8)))
    assert hs.evaluate(hs.entropy(model), {t: 0.4}) == pytest.approx(entropy, rel=1e-6)
    assert hs.evaluate(hs.divergence(model, 0.4, 0.8, "kl"), {}) == pytest.approx(kl, rel=1e-6)


def test_the_work_does_not_grow_with_a_weight():
    """Rates in the ratio r have ρ = 2√r/(1 + r), KL = r − 1 − log r and 1 + χ² = 1/(r(2 − r))."""
    row = hs.Model(t * z * exp(-t * z * x), x, (0, oo), params={t: (0, oo)}, known={z: (0, oo)})
    many, step = 10**12, 1e-6
    log_rho = math.log1p(-((step / (2 + step)) ** 2)) / 2
    distance = pytest.approx(-2 * math.expm1(many * log_rho))
    chi_square = pytest.approx(math.expm1(-many * math.log1p(-(step**2))))

    weighted = hs.design(row, [1, 2], weights=[many - 2, 2])
    assert float(hs.distance2(weighted, 1, 1 + step)) == distance
    assert hs.evaluate(hs.distance2(weighted, 1, t), {t: 1 + step}) == distance
    assert float(hs.divergence(weighted, 1, 1 + step, "chi2")) == chi_square

    # The first observation and the last three have the same law in both.
    p = hs.design(row, [1, 5], weights=[many + 1, 3]).given({t: 1})
    q = hs.design(row, [1, 7, 1 + step, 5, 5], weights=[1, 0, many, 2, 1]).given({t: 1})
    assert float(hs.distance2(p, q)) == distance
    assert float(hs.divergence(p, q, kind="chi2")) == chi_square
    assert float(hs.divergence(p, q)) == pytest.approx(many * (step**2 / 2 - step**3 / 3))
    with pytest.raises(hs.Unsupported, match=f"of {many} independent observations"):
        hs.divergence(p, q, kind="tv")
