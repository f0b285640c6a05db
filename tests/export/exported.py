"""The models that the tests of the exports share, each with a prior and data."""

import os
from pathlib import Path

import pytest
from sympy import (
    Heaviside,
    Max,
    Piecewise,
    Rational,
    S,
    besseli,
    cos,
    erfc,
    exp,
    factorial,
    gamma,
    oo,
    pi,
    sqrt,
    symbols,
)

import hellsym as hs

x, t, a, b, c, m, s, z = symbols("x t a b c m s z")
LINE, POSITIVE = (-oo, oo), (0, oo)

CMDSTAN = Path(os.environ.get("CMDSTAN", "absent"))
needs_stan = pytest.mark.skipif(
    not (CMDSTAN / "bin" / "stanc").exists(),
    reason="Stan is absent: set CMDSTAN to the directory of a CmdStan installation",
)


def one(density, support, range=POSITIVE, **options):
    return hs.Model(density, x, support, params={t: range}, **options)


def example(number):
    return hs.catalog[f"example-{number}"].model


def regression(density, lo, hi, design):
    """x − a − bz has the given density on (lo, hi)."""
    return hs.independent(
        hs.Model(density(x - a - b * w), x, (a + b * w + lo, a + b * w + hi), params=[a, b])
        for w in design
    )


def frontier(places, weights=None):
    """A line with exponential errors, as a design."""
    line = a + b * z
    params = {a: LINE, b: LINE, s: POSITIVE}
    model = hs.Model(exp((line - x) / s) / s, x, (line, oo), params=params, known=[z])
    return hs.design(model, {"z": places}, weights)


def triangle():
    density = Piecewise(((x - a) / (c - a), x < c), ((b - x) / (b - c), True)) * 2 / (b - a)
    return hs.Model(density, x, (a, b), params={a: LINE, c: (a, oo), b: (c, oo)})


def poisson():
    return one(t**x * exp(-t) / factorial(x), POSITIVE, discrete=True)


SAMPLED = {
    "example-1": lambda: (example(1), None, [60, 19, 40, 42, 7]),
    "example-3": lambda: (example(3), None, [2.1, 3.0, 3.5, 2.6]),
    "example-4": lambda: (example(4), None, [0.2, 0.3, 0.7, 0.35, 0.1, 0.5]),
    "example-7": lambda: (example(7).given({"beta": 1.5}), "joint", [1.3, 1.6, 2.4, 1.9, 3.1, 1.4]),
    "pareto": lambda: (
        hs.Model(a * m**a / x ** (a + 1), x, (m, oo), params={m: POSITIVE, a: POSITIVE}),
        "joint",
        [2.0, 3.1, 7.4, 2.6, 2.2, 4.0],
    ),
}

OTHERS = {
    "both ends": lambda: (example(6), "joint", [1, 2, 2.5]),
    "linked ranges": lambda: (triangle(), (b - a) ** -3, [1, 2, 2.5, 4, 3]),
    "censored": lambda: (one(1 / t, (0, t)).censor(right=3), 1 / t**2, [1, 3, 2]),
    "none censored": lambda: (one(1 / t, (0, t)).censor(right=3), 1 / t**2, [1, 2]),
    "no inverse": lambda: (one(1 / (t + exp(t)), (0, t + exp(t))), None, [3, 4]),
    "indicators": lambda: (
        one(Heaviside(t - x) / t, POSITIVE),
        Piecewise((1, (t > 1) & (t < 9)), (0, True)),
        [0.5, 3],
    ),
    "clipped": lambda: (one(Max(0, 1 - (x - t) ** 2) * 3 / 4, None, LINE), None, [1, 0.2, 0.4]),
    "counts": lambda: (poisson(), None, [0, 3, 1]),
    "inflated": lambda: (
        one(t**x * exp(-t) / factorial(x) / 2, POSITIVE, discrete=True, atoms={0: S.Half}),
        1 / t,
        [0, 300, 310],
    ),
    "trigamma": lambda: (
        hs.Model(
            b**a * x ** (a - 1) * exp(-b * x) / gamma(a),
            x,
            POSITIVE,
            params={a: POSITIVE, b: POSITIVE},
        ),
        "jeffreys",
        [1, 2, 0.4],
    ),
    "far tail": lambda: (
        one(exp(-(x**2) / 2) * sqrt(2 / pi) / erfc(t / sqrt(2)), (t, oo), LINE),
        None,
        [50, 50.01, 50.03],
    ),
    "bessel": lambda: (
        one(exp(t * cos(x)) / (2 * pi * besseli(0, t)), (-pi, pi)),
        None,
        [1, -0.2, 0.4],
    ),
    "mixture": lambda: (
        one(t * exp(-x) + (1 - t) * 3 * exp(-3 * x), POSITIVE, (0, 1)),
        1,
        [1, 0.2, 900],
    ),
    "cusp": lambda: (one(exp(-sqrt(abs(x - t))) / 4, LINE, LINE), 1, [0, 1, 2, 4]),
    "frontier": lambda: (
        regression(lambda e: exp(-e), 0, oo, [-1, 0, 1, 2, Rational(7, 2)]),
        1,
        [0, 1.3, 2.1, 3.6, 5],
    ),
    "band": lambda: (
        regression(lambda _: S.Half, -1, 1, [-1, 0, 1, 2, 2, 3]),
        1,
        [0, 1.3, 2.1, 3.6, 3, 4.2],
    ),
    "two kinds": lambda: (
        hs.independent(one(1 / t, (0, t)), poisson()),
        1 / t,
        [[1.5, 3], [2.5, 1]],
    ),
}
