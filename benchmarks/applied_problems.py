"""Generated problems of the kind that applied work has. Problem k is always the same.

Each takes a law, up to three covariates, a sample size, a way of recording the data and a prior.
A law is one of SciPy's families, with a formula for each of its arguments in the linear predictor
eta, the positive parameters s, k and m, and the real shape g.
"""

from functools import cached_property

import numpy as np
from scipy import stats
from sympy import Rational, Symbol, exp, lambdify, oo, symbols, sympify

import hellsym as hs

LOCATED, SCALED = {"loc": "eta", "scale": "s"}, {"loc": "0", "scale": "exp(eta)"}
CHANCE = "1/(1 + exp(-eta))"
LAWS = {
    **dict.fromkeys("norm logistic laplace cauchy gumbel_r gumbel_l hypsecant".split(), LOCATED),
    "t": LOCATED | {"df": "k"},
    "genextreme": LOCATED | {"c": "g"},
    "skewnorm": LOCATED | {"a": "k"},
    "gennorm": LOCATED | {"beta": "k"},
    "exponnorm": LOCATED | {"K": "k"},
    "genlogistic": LOCATED | {"c": "k"},
    "laplace_asymmetric": LOCATED | {"kappa": "k"},
    **dict.fromkeys("expon rayleigh halfnorm maxwell".split(), SCALED),
    **{name: SCALED | {"c": "k"} for name in "weibull_min invweibull fisk lomax".split()},
    **{name: SCALED | {"c": "s"} for name in ("gompertz", "fatiguelife")},
    **{name: SCALED | {"a": "k"} for name in ("gamma", "invgamma")},
    "lognorm": SCALED | {"s": "s"},
    "invgauss": SCALED | {"mu": "s"},
    "nakagami": SCALED | {"nu": "k"},
    "rice": SCALED | {"b": "k"},
    "genpareto": SCALED | {"c": "g"},
    "burr12": SCALED | {"c": "k", "d": "m"},
    "exponweib": SCALED | {"a": "m", "c": "k"},
    "gengamma": SCALED | {"a": "m", "c": "k"},
    "beta": {"loc": "0", "scale": "1", "a": f"4*k*{CHANCE}", "b": "4*k/(1 + exp(eta))"},
    "poisson": {"mu": "exp(eta)"},
    "nbinom": {"n": "k", "p": "k/(k + exp(eta))"},
    "geom": {"p": CHANCE},
    "bernoulli": {"p": CHANCE},
    "binom": {"n": "10", "p": CHANCE},
    "betabinom": {"n": "10", "a": f"2*k*{CHANCE}", "b": "2*k/(1 + exp(eta))"},
}
TRUTH = {"s": (0.5, 1.5), "k": (1.3, 4), "m": (0.7, 2), "g": (-0.2, 0.2)}
"""The range of the true value. Coefficients lie between −1 and 1."""
RECORDS = ("exact", "exact", "right-censored", "left-censored", "rounded", "stopped")
"""Stopped data are right-censored at one time, and the model says so."""
SIZES = (30, 100, 300, 2000)


class Problem:
    def __init__(self, number):
        random = np.random.default_rng(number)
        self.family, self.size = str(random.choice([*LAWS])), int(random.choice(SIZES))
        self.law = {name: sympify(text) for name, text in LAWS[self.family].items()}
        self.is_count = isinstance(getattr(stats, self.family), stats.rv_discrete)
        self.record = "exact" if self.is_count else str(random.choice(RECORDS))
        self.is_jeffreys = bool(random.random() < 0.5) and "g" not in LAWS[self.family].values()
        slopes = int(random.choice([0, 0, 1, 1, 2, 3]))
        self.covariates = random.normal(size=(slopes, self.size))
        self.covariates[1:2] = self.covariates[1:2] > 0
        self.coefficients = symbols(f"b:{slopes + 1}")
        held = {symbol for formula in self.law.values() for symbol in formula.free_symbols}
        self.others = [Symbol(name) for name in TRUTH if Symbol(name) in held]
        self.params = [*self.coefficients, *self.others]
        truth = [random.uniform(*TRUTH.get(symbol.name, (-1, 1))) for symbol in self.params]
        values = self.frozen(np.array([truth])).rvs((1, self.size), random_state=random)[0]
        self.lo, self.hi = self.recorded(values, random)

    def __str__(self):
        prior = "Jeffreys" if self.is_jeffreys else "vague"
        return (
            f"{self.family}, {len(self.covariates)} covariates, n = {self.size}, "
            f"{self.record}, {prior}"
        )

    def frozen(self, points):
        """SciPy's law, with a line for each point of the parameters and a column for each row."""
        first, slopes, others = np.split(points, [1, len(self.coefficients)], axis=1)
        values = self.arguments(first + slopes @ self.covariates, *others.T[..., None])
        return getattr(stats, self.family)(**dict(zip(self.law, values, strict=True)))

    @cached_property
    def arguments(self):
        return lambdify([Symbol("eta"), *self.others], [*self.law.values()])

    def recorded(self, values, random):
        """The least and the greatest that each datum may have been."""
        low, high, self.stop = (float(f"{q:.3g}") for q in np.quantile(values, [0.2, 0.6, 0.8]))
        if self.record == "right-censored":
            limits = random.uniform(high, 2 * self.stop - high, self.size)
            return np.minimum(values, limits), np.where(values > limits, np.inf, values)
        if self.record == "stopped":
            return np.minimum(values, self.stop), np.where(values > self.stop, np.inf, values)
        if self.record == "left-censored":
            return np.where(values < low, -np.inf, values), np.maximum(values, low)
        if self.record == "rounded":
            step = 2.0 ** np.round(np.log2((self.stop - low) / 4))
            return np.floor(values / step) * step, (np.floor(values / step) + 1) * step
        return values, values

    def is_positive(self, symbol):
        return symbol in self.others and symbol.name != "g"

    def model(self):
        family, columns = hs.family(self.family), symbols(f"z:{len(self.covariates)}")
        eta = sum(b * z for b, z in zip(self.coefficients, [1, *columns], strict=True))
        values = {Symbol(name): formula.subs("eta", eta) for name, formula in self.law.items()}
        family = family.given({s: value for s, value in values.items() if value.is_number})
        ranges = {s: (0 if self.is_positive(s) else -oo, oo) for s in self.params}
        half = Rational(1, 2)
        ranges |= {s: (-half, half) for s in self.params if s.name == "g"}
        row = hs.Model(
            family.density.xreplace(values),
            family.x,
            tuple(end.xreplace(values) for end in family.support),
            params=ranges,
            known=columns,
            discrete=self.is_count,
        )
        row = row.censor(right=self.stop) if self.record == "stopped" else row
        rows = dict(zip(map(str, columns), self.covariates, strict=True))
        return hs.design(row, rows) if rows else row

    def data(self):
        return self.lo if self.record in ("exact", "stopped") else hs.Data.between(self.lo, self.hi)

    def prior(self):
        """The vague one is normal in each real parameter, and a gamma law in each positive one."""
        prior = 1
        for s in self.params:
            prior *= s * exp(-s / 2) if self.is_positive(s) else exp(-(s**2) / 50)
        return "jeffreys" if self.is_jeffreys else prior

    def log_likelihood(self, points):
        law, exact = self.frozen(points), self.lo == self.hi
        logs = law.logpmf(self.lo) if self.is_count else law.logpdf(self.lo)
        if not exact.all():
            below = law.cdf(self.hi)
            masses = np.where(
                below < 0.9, below - law.cdf(self.lo), law.sf(self.lo) - law.sf(self.hi)
            )
            logs = np.where(exact, logs, np.log(masses))
        return logs.sum(axis=1)
