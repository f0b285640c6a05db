"""Models and data that the tests of posteriors share."""

from pathlib import Path

import numpy as np
import pandas as pd
from sympy import (
    Abs,
    Piecewise,
    Rational,
    exp,
    factorial,
    gamma,
    oo,
    pi,
    sqrt,
    symbols,
)

import hellsym as hs

x, t, a, b, m, s = symbols("x t a b m s")
POSITIVE, REAL, HALF = (0, oo), (-oo, oo), Rational(1, 2)
P = np.array([0.001, 0.025, 0.5, 0.975, 0.999])

UNIFORM = hs.Model(1 / t, x, (0, t), params={t: POSITIVE})
SQUARE = hs.Model(1 / (t * (t - 1)), x, (t, t**2), params={t: (1, oo)})
POLE = hs.Model(exp(t - x) / sqrt(pi * (x - t)), x, (t, oo), params={t: REAL})
LAPLACE = hs.Model(exp(-Abs(x - t)) / 2, x, params={t: REAL})
CAUCHY = hs.Model(1 / (pi * (1 + (x - t) ** 2)), x, params={t: REAL})
TRIANGLE = hs.Model(
    Piecewise((2 * x / t, x <= t), (2 * (1 - x) / (1 - t), True)), x, (0, 1), params={t: (0, 1)}
)
POISSON = hs.Model(t**x * exp(-t) / factorial(x), x, (0, oo), params={t: POSITIVE}, discrete=True)
CENSORED = hs.Model(t * exp(-t * x), x, (0, 2), params={t: POSITIVE}, atoms={2: exp(-2 * t)})
STUDENT = hs.Model(
    gamma((t + 1) / 2) * (1 + x**2 / t) ** (-(t + 1) / 2) / (sqrt(pi * t) * gamma(t / 2)),
    x,
    params={t: POSITIVE},
)
PARETO = hs.Model(a * m**a / x ** (a + 1), x, (m, oo), params={m: POSITIVE, a: POSITIVE})
NORMAL = hs.Model(
    exp(-((x - m) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi)), x, params={m: REAL, s: POSITIVE}
)
BOTH_ENDS = hs.Model(1 / (b - a), x, (a, b), params={a: REAL, b: (a, oo)})
CENTRED = hs.Model(1 / (2 * s), x, (m - s, m + s), params={m: REAL, s: POSITIVE})


k, xi, z = symbols("k xi z")
STAMP = 1.7e9
TIME = {"timeout": 120}
WEIBULL = hs.Model(
    k / s * (x / s) ** (k - 1) * exp(-((x / s) ** k)),
    x,
    POSITIVE,
    params={k: POSITIVE, s: POSITIVE},
)
THRESHOLD = hs.Model(
    b / s * ((x - m) / s) ** (b - 1) * exp(-(((x - m) / s) ** b)),
    x,
    (m, oo),
    params={m: REAL, s: POSITIVE, b: POSITIVE},
)
SHIFTED = hs.Model(exp((m - x) / s) / s, x, (m, oo), params={m: REAL, s: POSITIVE})
LINE = hs.Model(
    NORMAL.density.subs(m, a + b * z), x, params={a: REAL, b: REAL, s: POSITIVE}, known={z: REAL}
)


def table(name):
    """A file of notebooks/data."""
    return pd.read_csv(Path(__file__).parents[2] / "notebooks/data" / f"{name}.csv", comment="#")
