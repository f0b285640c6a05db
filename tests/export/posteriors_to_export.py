"""For each catalog entry and family: data with rows of every kind, points, and the truth there.

The truth is the declared density, and the model's distribution function, in mpmath's arithmetic.
"""

from functools import cache

import mpmath
import numpy as np
import sympy as sp
from exported import OTHERS, POSITIVE, a, b, frontier, s, t, x, z
from sympy import exp

import hellsym as hs
from hellsym.export.stan import _program
from hellsym.families import family_names
from hellsym.likelihood import Likelihood
from hellsym.likelihood.needs import occupied
from hellsym.model.cumulative import cdf
from hellsym.numerics.arrays import on_arrays


def _logistic_regression():
    model = hs.Model(
        exp(x * (a + b * z)) / (1 + exp(a + b * z)),
        x,
        (0, 1),
        params=[a, b],
        known=[z],
        discrete=True,
    )
    return (
        hs.design(model, {"z": np.linspace(-2, 3, 12)}),
        "jeffreys",
        [0, 0, 1] * 2 + [0, 1, 1] * 2,
    )


def _extreme_values():
    model = hs.family("genextreme")
    return model, hs.prior(model, "joint", interest="c"), None


def _process():
    rate = sp.Piecewise((a, x < t), (b, True))
    params = {a: POSITIVE, b: POSITIVE, t: (0, 10)}
    return hs.Model(rate, x, (0, 10), params=params, intensity=True), exp(-a - b), [1.0, 2.5, 8.0]


WITH_PRIORS = {
    "a determinant of sums": _logistic_regression,
    "a table through 0/0": _extreme_values,
    "weights": lambda: (
        frontier([-1, 0, 2, 3], [2, 1, 3, 1]),
        1 / s,
        hs.Data([9.0, 11, 14, 17], right_censored=[0, 1, 0, 0]),
    ),
    "a process": _process,
    **{name: OTHERS[name] for name in ("censored", "no inverse", "inflated", "two kinds")},
}
"""Problems with priors and data of their own. The others have a flat prior."""
_SLOW_TAILS = ("scipy.stats.betanbinom", "scipy.stats.irwinhall")
"""Their distribution functions take long to find, so they have exact rows only."""
_CENTRES = {name: {t: 3.7} for name in ("censored", "no inverse", "two kinds")}
"""Where the usual centre does not suit the data."""

NAMES = [*WITH_PRIORS, *hs.catalog, *(f"scipy.stats.{name}" for name in family_names())]
DIGITS = 22


class Problem:
    def __init__(self, name):
        model, prior, data = WITH_PRIORS[name]() if name in WITH_PRIORS else (_model(name), 1, None)
        central = _central(model)
        self.name, self.model = name, model.given({s: central[s] for s in model.known})
        self.likelihood = Likelihood(self.model, prior)
        program, lacking = _program(self.likelihood, name not in _SLOW_TAILS)
        centre = {s: float(central[s]) for s in self.model.params}
        centre |= _CENTRES.get(name, {})
        self.observed = self.likelihood.observe(
            data or self._data(central, bool(lacking) or name in _SLOW_TAILS)
        )
        self.stan, self.names = program.text, program.declared
        self.stan_data = program.data(self.observed)
        self.points = [centre, *_moved(centre, self.model.params)]
        self.truth = np.array([*map(self._true, self.points)])
        held = [*np.flatnonzero(np.isfinite(self.truth)), *np.flatnonzero(self.truth == -np.inf)]
        self.points, self.truth = [self.points[k] for k in held], self.truth[held]

    def _data(self, central, exact):
        """Two exact rows; and, if they can be written, a row of each other kind."""
        model = self.model
        if not isinstance(model, hs.Model) or model.variables[1:] or model.intensity:
            return model.sample(3, {s: central[s] for s in model.params}, seed=1)
        lo, hi = (float(end.subs(central)) for end in occupied(model))
        lo = lo if lo > -np.inf else min(hi, 3) - 4
        y = lo + (min(hi, lo + 6) - lo) * np.array([0.13, 0.3, 0.52, 0.6, 0.71, 0.94])
        y = np.round(y) if model.discrete else y
        if exact or model.atoms:
            return [*y, *map(float, model.atoms)]
        return hs.Data.between([y[0], y[5], y[4], -np.inf, y[2]], [y[0], y[5], np.inf, y[1], y[3]])

    def _true(self, point):
        """−∞ outside the allowed region; nan where mpmath has no answer that floats could hold."""
        exact = {s: sp.Rational(value) for s, value in point.items()}
        if not _is_within(self.model.params, exact):
            return -np.inf
        prior = self.likelihood.prior
        try:
            total = np.log(hs.evaluate(prior, {s: point[s] for s in prior.free_symbols}))
        except hs.Unsupported:
            return np.nan
        for term, rows in self.observed.items():
            for k in range(len(rows)):
                values = [*point.values(), *(rows.columns[z][k] for z in term.columns)]
                rough, fine = (_probability(term, tuple(point), values, n) for n in (1, 2))
                if rough is None or fine is None or abs(rough - fine) > 1e-12 * fine:
                    return np.nan
                if fine == 0:  # an exact 0, unless a difference has cancelled at both precisions
                    return np.nan if term.kind != "exact" else -np.inf
                total += rows.counts[k] * mpmath.log(fine)
        return float(total) if abs(total) < 1e200 else np.nan

    def in_layer(self, point):
        symbols, (formula, tables) = tuple(point), self.likelihood.log_prior
        total = _compiled(formula, symbols)(*point.values())
        total += sum(table(np.array(point[table.symbol])) for table in tables)
        region = self.likelihood.region(self.observed)
        for symbol, sides in region.bounds.items():
            for side, bounds in zip((1, -1), sides, strict=True):
                for bound in bounds:
                    columns = region.tables(bound, self.observed)
                    ends = _compiled(bound.formula, (*symbols, *columns))
                    if np.any(
                        side * ends(*point.values(), *columns.values()) > side * point[symbol]
                    ):
                        return -np.inf
        return total + self.of_rows(point, self.observed)

    def of_rows(self, point, observed):
        total = 0
        for term, rows in observed.items():
            logs = _compiled(term.log, (*point, *rows.columns))
            total += np.sum(rows.counts * logs(*point.values(), *rows.columns.values()))
        return total

    def slopes(self):
        """At the central point, by differences of the layer's values."""
        centre, step = self.points[0], 1e-6
        ends = {s: [centre | {s: v + h} for h in (step, -step)] for s, v in centre.items()}
        return {s: (self.in_layer(a) - self.in_layer(b)) / (2 * step) for s, (a, b) in ends.items()}


_compiled = cache(on_arrays)


def _model(name):
    return hs.family(name) if name.startswith("scipy") else hs.catalog[name].model


def _central(model):
    """A point inside the ranges, in tenths if there is one."""
    for point in model.domain.samples(8):
        simple = {
            s: v if v.is_Integer else (sp.floor(5 * v) + sp.S.Half) / 5 for s, v in point.items()
        }
        if _is_within(model.domain.ranges, simple):
            return simple
    return point


def _is_within(ranges, point):
    return all(lo.xreplace(point) < point[s] < hi.xreplace(point) for s, (lo, hi) in ranges.items())


def _moved(centre, ranges):
    """Each parameter in turn: far up and down, beside 0 and 1 on both sides, and a little off."""
    for symbol, value in centre.items():
        near = 1e-3 if 0 in ranges[symbol] else 1e-12  # an end, or a removable 0/0
        for other in (30 * value, value / 30, -8 * value, near, -near, 1 - 1e-7, value + 0.113):
            yield centre | {symbol: other}


def _exp(z):
    if abs(z) > 1e30:  # mpmath would work on it for ever
        raise OverflowError
    return mpmath.exp(z)


_MEANINGS = {"exp": _exp, "regularized": lambda *args: mpmath.betainc(*args, regularized=True)}


@cache
def _in_mpmath(term, params):
    """The row's probability; for an interval, from the distribution function."""
    if term.kind == "interval":
        lo, hi = (_lambdified(cdf(term.block.model, end), term, params) for end in term.values)
        return lambda *values: _difference(lo(*values), hi(*values))
    formula = sp.Piecewise((term.probability, term.inside), (0, True), evaluate=False)
    return _lambdified(formula, term, params)


def _lambdified(formula, term, params):
    # SymPy would call mpmath's betainc without regularising it.
    formula = formula.replace(sp.betainc_regularized, sp.Function("regularized"))
    return sp.lambdify([*params, *term.columns], formula, [_MEANINGS, "mpmath"])


def _difference(lo, hi):
    if hi - lo < 1e-7 * min(hi, 1 - lo):
        raise ArithmeticError("the interval is too narrow for floats to tell its ends apart")
    return hi - lo


def _probability(term, params, values, multiple):
    with mpmath.workdps(DIGITS * multiple):
        try:
            value = mpmath.mpmathify(_in_mpmath(term, params)(*map(mpmath.mpf, values)))
        except (ArithmeticError, ValueError, TypeError, mpmath.libmp.NoConvergence):
            return None
        return value if isinstance(value, mpmath.mpf) and 0 <= value < mpmath.inf else None


@cache
def problem(name):
    """``None`` if the model is not exported."""
    try:
        return Problem(name) if name in WITH_PRIORS or _model(name).params else None
    except hs.Unsupported:
        return None
