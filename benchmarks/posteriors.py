"""The problems of samplers.py. Each has its log posterior written out in NumPy too, for emcee."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from sympy import exp, oo, symbols

import hellsym as hs

DATA = Path(__file__).parents[1] / "notebooks" / "data"


class Fit(NamedTuple):
    declare: Callable[[], Any]
    data: Any
    prior: dict[str, Any]
    names: list[str]
    log_density: Callable[[np.ndarray], np.ndarray]
    """Of a row of parameters for each walker."""


def column(file, name):
    return pd.read_csv(DATA / f"{file}.csv", comment="#")[name].to_numpy()


def finite(logs):
    return np.where(np.isnan(logs), -np.inf, logs)


def gamma_threshold():
    y = 10 + np.random.default_rng(0).gamma(1.5, 2, 100)

    def log_density(points):
        a, loc, scale = points.T[:, :, None]
        z = (y - loc) / scale
        terms = (a - 1) * np.log(z) - z - special.gammaln(a) - np.log(scale)
        lost = np.where(a < 2, 1 / a, (2 * a - 3) / (2 * (a - 1) ** 2))
        prior = np.log(special.polygamma(1, a) - lost) / 2 - np.log(scale) + 0 * np.log(a)
        return finite(terms.sum(axis=1) + prior[:, 0])

    prior = {"prior": "joint", "interest": "a"}
    return Fit(lambda: hs.family("gamma"), y, prior, ["a", "loc", "scale"], log_density)


def sea_levels():
    y = column("port-pirie", "level")

    def log_density(points):
        c, loc, scale = points.T[:, :, None]
        logs = np.log1p(-c * (y - loc) / scale) / c
        terms = (1 - c) * logs - np.exp(logs) - np.log(scale)
        return finite(terms.sum(axis=1) - (np.log(scale) + 8 * c**2)[:, 0])

    prior = {"prior": "exp(-8*c^2)/scale"}
    return Fit(lambda: hs.family("genextreme"), y, prior, ["c", "loc", "scale"], log_density)


def regression(slopes, rows, frontier):
    """A plane with exponential errors above it, or with logistic errors about it."""
    rng = np.random.default_rng(slopes)
    covariates = rng.normal(size=(rows, slopes))
    errors = rng.exponential(size=rows) if frontier else rng.logistic(size=rows)
    y = 1 + covariates @ np.arange(1, slopes + 1) + errors / 2
    (x, a, s), bs, zs = symbols("x a s"), symbols(f"b:{slopes}"), symbols(f"z:{slopes}")

    def declare():
        plane = a + sum(b * z for b, z in zip(bs, zs, strict=True))
        density = exp((plane - x) / s) / s / (1 if frontier else (1 + exp((plane - x) / s)) ** 2)
        params = dict.fromkeys([a, *bs], (-oo, oo)) | {s: (0, oo)}
        support = (plane if frontier else -oo, oo)
        row = hs.Model(density, x, support, params=params, known=list(zs))
        return hs.design(row, dict(zip(map(str, zs), covariates.T, strict=True)))

    def log_density(points):
        scale = points[:, -1:]
        z = (y - points[:, :1] - points[:, 1:-1] @ covariates.T) / scale
        terms = np.where(z > 0, -z, -np.inf) if frontier else -z - 2 * np.logaddexp(0, -z)
        return finite(terms.sum(axis=1) - (rows + 1) * np.log(scale[:, 0]))

    return Fit(declare, y, {"prior": "1/s"}, list(map(str, [a, *bs, s])), log_density)


PROBLEMS = {
    "gamma threshold, 3 parameters, n = 100": gamma_threshold(),
    "sea levels, 3 parameters, n = 65": sea_levels(),
    "logistic errors, 4 parameters, n = 200": regression(2, 200, frontier=False),
    "frontier, 5 parameters, n = 300": regression(3, 300, frontier=True),
}
