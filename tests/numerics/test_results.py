"""Results of generated models, at near and far points, against a brute-force sum over SciPy's laws.

The reference shares nothing with hellsym: the density is SciPy's, the score is a finite difference,
and the integral is Gauss's rule on fixed panels about the places where the model was put together.
"""

import pickle
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats
from sympy import Rational, atan, exp, factorial, gamma, oo, pi, sqrt

import hellsym as hs
from hellsym import evaluate
from hellsym.functions import Phi

x, t, c, z = sp.symbols("x t c z")
LAWS = {  # the density, the distribution function, and SciPy's law
    "normal": (exp(-(z**2) / 2) / sqrt(2 * pi), Phi(z), stats.norm),
    "logistic": (exp(-z) / (1 + exp(-z)) ** 2, 1 / (1 + exp(-z)), stats.logistic),
    "gumbel": (exp(-z - exp(-z)), exp(-exp(-z)), stats.gumbel_r),
    "cauchy": (1 / (pi * (1 + z**2)), atan(z) / pi + Rational(1, 2), stats.cauchy),
}


class Problem(NamedTuple):
    model: hs.Model
    points: list[dict]
    log_density: Callable  # of x, t and c
    nodes: Callable  # from t and c to places and weights


def panels(centres, lo=-np.inf, hi=np.inf, smallest=1e-3):
    """Gauss's rule on panels that grow away from each centre."""
    offsets = smallest * (1.15 ** np.arange(300) - 1)
    edges = np.unique(np.clip([a + s * offsets for a in centres for s in (-1, 1)], lo, hi))
    places, weights = special.roots_legendre(12)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + places)).ravel(), (half * weights).ravel()


def whole_numbers(lo, hi):
    places = np.arange(round(lo), round(hi) + 1.0)
    return places, np.ones_like(places)


def log_mass(law, a, b):
    """log P(a < X < b), from the nearer tail."""
    big, small = np.where(a + b > 0, [law.logsf(a), law.logsf(b)], [law.logcdf(b), law.logcdf(a)])
    return np.where(big == -np.inf, big, big + np.log(-np.expm1(small - big)))


def mixed(first, second, weight):
    return np.logaddexp(np.log(weight) + first, np.log1p(-weight) + second)


def mixture(rng):
    (f, _, first), (g, _, second) = (LAWS[rng.choice(list(LAWS))] for _ in range(2))
    centre, scale = rng.choice([0, 55]), rng.choice([Rational(1, 50), 1, 7])
    density = t * f.subs(z, x - centre) + (1 - t) * g.subs(z, (x - c) / scale) / scale
    return Problem(
        hs.Model(density, x, params={t: (0, 1)}, known={c: (-oo, oo)}),
        [{t: 0.5, c: centre + 1.5}, {t: 0.02, c: rng.choice([-300, 80, 1000])}],
        lambda x, t, c: mixed(first.logpdf(x, centre), second.logpdf(x, c, float(scale)), t),
        lambda t, c: panels([centre, c]),
    )


def gamma_mixture(rng):
    shape = rng.choice([Rational(1, 2), 1, 4])
    density = (t * x ** (shape - 1) / gamma(shape) + (1 - t) * x ** (c - 1) / gamma(c)) * exp(-x)
    return Problem(
        hs.Model(density, x, (0, oo), params={t: (0, 1)}, known={c: (5, oo)}),
        [{t: 0.3, c: 6}, {t: 0.9, c: rng.choice([300, 2000])}],
        lambda x, t, c: mixed(stats.gamma.logpdf(x, float(shape)), stats.gamma.logpdf(x, c), t),
        lambda t, c: panels([0, c], lo=0, smallest=1e-16 if shape < 1 else 1e-3),
    )


def poisson_mixture(rng):
    rate = rng.choice([1, 20])
    pmf = (t * rate**x * exp(-rate) + (1 - t) * c**x * exp(-c)) / factorial(x)
    return Problem(
        hs.Model(pmf, x, (0, oo), params={t: (0, 1)}, known={c: (0, oo)}, discrete=True),
        [{t: 0.4, c: 3.5}, {t: 0.05, c: rng.choice([400, 1000, 30000])}],
        lambda x, t, c: mixed(stats.poisson.logpmf(x, rate), stats.poisson.logpmf(x, c), t),
        lambda t, c: whole_numbers(0, 2 * c + 200),
    )


def truncation(rng):
    name = rng.choice(["normal", *LAWS])
    density, _, law = LAWS[name]
    lo, hi = rng.choice([(0, np.inf), (-np.inf, 1), (-1, 2)])
    ends = {side: end for side, end in (("lower", lo), ("upper", hi)) if np.isfinite(end)}
    far = 25 if name in ("normal", "cauchy") else 3  # beyond, the others hardly depend on t
    return Problem(
        hs.Model(density.subs(z, x - t), x, params=t).truncate(**ends),
        [{t: value} for value in (0.3, -far, far)],
        lambda x, t, c: law.logpdf(x - t) - log_mass(law, lo - t, hi - t),
        lambda t, c: panels([t, *ends.values()], lo, hi),
    )


def rounding(rng):
    _, cdf, law = LAWS[rng.choice(["normal", "normal", "logistic", "gumbel"])]
    pmf = cdf.subs(z, (x + 1 - t) / c) - cdf.subs(z, (x - t) / c)
    return Problem(
        hs.Model(pmf, x, params=t, known={c: (0, oo)}, discrete=True),
        [{t: 0.3, c: 1}, {t: rng.choice([-2000.25, 75.5]), c: rng.choice([0.25, 40])}],
        lambda x, t, c: log_mass(law, (x - t) / c, (x + 1 - t) / c),
        lambda t, c: whole_numbers(t - 40 * c - 3, t + 40 * c + 3),
    )


def expectation(problem, point, function):
    """E f(log p), where ``function`` is given log p as a function of t."""
    at, known = point[t], point.get(c)
    places, weights = problem.nodes(at, known)
    with np.errstate(all="ignore"):
        masses = weights * np.exp(problem.log_density(places, at, known))
        terms = masses * function(lambda other: problem.log_density(places, other, known))
    assert masses.sum() == pytest.approx(1, rel=1e-9)
    return terms[masses > 0].sum()


def fisher(problem, point):
    at = point[t]
    step = 2e-3 * (min(at, 1 - at) if problem.model.params[t] == (0, 1) else point.get(c, 1))
    stencil = {-3: -1, -2: 9, -1: -45, 1: 45, 2: -9, 3: 1}

    def squared_score(log_p):
        return (sum(w * log_p(at + k * step) for k, w in stencil.items()) / (60 * step)) ** 2

    return expectation(problem, point, squared_score)


def assert_every_route_gives(formula, point, expected, rel=1e-7):
    formula = pickle.loads(pickle.dumps(formula))
    assert evaluate(formula, point) == pytest.approx(expected, rel=rel)
    exact = {symbol: Rational(str(value)) for symbol, value in point.items()}
    assert float(formula.subs(exact).evalf(9)) == pytest.approx(expected, rel=rel)
    plain = sp.lambdify([*point], formula, ["scipy", "numpy"])
    columns = (np.full(5, float(value)) + np.arange(5) * 1e-13 for value in point.values())
    assert np.asarray(plain(*columns)) == pytest.approx(expected, rel=1e-6)


KINDS = [mixture, gamma_mixture, poisson_mixture, truncation, rounding]
SEEDS = {mixture: 3, gamma_mixture: 1, poisson_mixture: 1, truncation: 6, rounding: 3}


@pytest.mark.parametrize(("kind", "seed"), [(k, seed) for k in KINDS for seed in range(SEEDS[k])])
def test_j_has_its_value(kind, seed):
    problem = kind(random.Random(seed))
    j = hs.hellinger(problem.model).j
    for point in problem.points:
        assert_every_route_gives(j, point, fisher(problem, point) / 4)


DIVERGENCES = {"kl": lambda ratio: ratio, "chi2": lambda ratio: np.expm1(ratio)}


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("kind", [mixture, poisson_mixture])
def test_a_divergence_between_mixtures_has_its_value(kind, name, seed=7):
    problem = kind(random.Random(seed))
    found = hs.divergence(problem.model, Rational(1, 4), Rational(2, 3), name)
    for point in problem.points:
        at = {t: 0.25, c: point[c]}
        expected = expectation(problem, at, lambda p: DIVERGENCES[name](p(0.25) - p(2 / 3)))
        assert_every_route_gives(found, {c: point[c]}, expected)
