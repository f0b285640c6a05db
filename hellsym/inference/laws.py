"""The posterior law of one quantity: from quadrature, or from weighted points."""

from abc import ABC, abstractmethod

import numpy as np
import scipy
from sympy import Expr

from hellsym.errors import Unsupported
from hellsym.inference.quadrature.adaptive import USUAL_FLOOR, mean_excess
from hellsym.inference.quadrature.marginal import OF_A_HEAVY_TAIL, Marginal
from hellsym.inference.quadrature.table import Cumulative
from hellsym.likelihood.values import ONLY, Array

_WORST = 1e-5
"""The greatest error bound of quadrature that is accepted. It is ten times the error, or more."""
_SURE = 3.0
"""The error of a sampled probability is given as so many standard errors."""
_NO_FRACTIONS = 2.0**50
"""Not far beyond this size every float is a whole number, as data in tiny units are."""


class Law(ABC):
    """What every method of a posterior asks of a quantity."""

    quantity: Expr
    whole: bool
    """Whether it takes whole numbers only. Its ``pdf`` is then a probability."""
    error: float
    """Of a probability."""
    reach: float
    """How far below its peak, in logs, the posterior still counts in ``mean``."""

    @abstractmethod
    def quantile(self, p: Array) -> Array:
        """The least values up to which the probability is ``p``."""

    @abstractmethod
    def cdf(self, t: Array) -> Array:
        """The probability of each value or less."""

    @abstractmethod
    def pdf(self, t: Array) -> Array:
        """The density."""

    @abstractmethod
    def mean(self) -> float:
        """The mean, which is known to be finite."""

    def shortest(self, level: float) -> Array:
        """The ends of the shortest interval: the best of a grid, then equal density at both."""
        below = (1 - level) * np.linspace(0, 1, 401)
        ends = np.column_stack([below, np.append(below[:-1] + level, 1)])
        widths = np.diff(self.quantile(ends.ravel()).reshape(-1, 2))[:, 0]
        best = 200 if widths[200] <= np.nanmin(widths) * (1 + 1e-10) else int(np.nanargmin(widths))

        def imbalance(p: float) -> float:
            heights = self.pdf(self.quantile(np.array([p, p + level])))
            return float(np.nan_to_num(np.subtract(*heights) / heights.sum()))

        a, b = np.clip(below[[max(best - 1, 0), min(best + 1, 400)]], 1e-13, 1 - level - 1e-13)
        if self.error < _WORST and not self.whole and imbalance(a) < -1e-7 and imbalance(b) > 1e-7:
            p = scipy.optimize.brentq(imbalance, a, b, xtol=1e-12)
            return self.quantile(np.array([p, p + level]))
        return self.quantile(ends[best])

    def no_mean(self) -> Unsupported:
        """The refusal of a mean that may well be infinite."""
        return Unsupported(
            f"The mean of {self.quantity} cannot be found: too much of it comes from a far tail. "
            "Use the median."
        )


class IntegratedLaw(Law):
    """The marginal of a parameter, out of one or two."""

    reach = -np.log(OF_A_HEAVY_TAIL)

    def __init__(self, marginal: Marginal) -> None:
        self.marginal, self.quantity = marginal, marginal.param
        self.whole = marginal.param in marginal.posterior.likelihood.model.domain.integers
        self._integrals = integrals = marginal.integrals()
        self._total, self.error = integrals.total[0], float(integrals.error[0])
        if not (np.isfinite(self._total) and self.error < _WORST):
            amount = f"by {self.error:.0e}" if 0 < self.error < 1 else "altogether"
            raise Unsupported(
                f"Rounding leaves the posterior of {self.quantity} uncertain {amount}: it has mass "
                "where floats overflow, or where large terms of the density cancel. Shift or "
                "rescale the data, narrow the ranges, or choose a prior with lighter tails."
            )
        self.table = Cumulative(integrals)
        self._tails = {USUAL_FLOOR: (self.table, self.table.mirrored())}

    def quantile(self, p: Array) -> Array:
        """A far tail is integrated afresh, to an error that is set by its own mass."""
        beyond, found = np.minimum(p, 1 - p), np.empty(len(p))
        # Each floor serves a wide band, so that the answer for one p does not depend on the others.
        bands = np.select(
            [(beyond > 1e-5) | (beyond == 0), beyond > 1e-20], [USUAL_FLOOR, 1e-20], 1e-100
        )
        for floor in np.unique(bands):
            if floor not in self._tails:
                table = Cumulative(self.marginal.down_to(floor).integrals(floor))
                self._tails[floor] = table, table.mirrored()
            for side, table in zip((1, -1), self._tails[floor], strict=True):
                own = (bands == floor) & ((p <= 0.5) == (side > 0))
                found[own] = side * table.quantile(beyond[own])
        if self.whole:  # the mass of each number is spread over the unit interval about it
            found = np.where(p > 0, np.ceil(found - 0.5 - 1e-9), found + 0.5)
        return found + 0.0

    def cdf(self, t: Array) -> Array:
        return self.table.cdf(np.floor(t) + 0.5 if self.whole else t)

    def pdf(self, t: Array) -> Array:
        lo, hi = self.marginal.limits.ends(self.quantity, ONLY, {})
        inside = (lo <= t) & (t <= hi) & (t == t.round()) if self.whole else (lo < t) & (t < hi)
        found, inside = np.zeros(len(t)), inside[0]
        if inside.any():
            found[inside] = np.nan_to_num(np.exp(self.marginal.log_at(t[inside]) - self._total))
        return found

    def mean(self) -> float:
        """The median, plus the mean excess over it. A heavy tail is integrated afresh for that."""
        (median,) = self.quantile(np.array([0.5]))
        excess, error, noise = mean_excess(self._integrals, median)
        if (
            error < self.marginal.tolerance + noise
            and noise < _WORST
            and self.marginal.serves_a_mean
        ):
            return float(median + excess)
        integrals = self.marginal.distances_from(median)
        if integrals.total[0] == -np.inf:
            return float(median)
        if not (integrals.total[0] < np.inf and integrals.error[0] < _WORST):
            raise self.no_mean()
        (below,) = Cumulative(integrals).cdf(np.array([median]))
        return float(median + np.exp(integrals.total[0] - self._total) * (1 - 2 * below))


class SampledLaw(Law):
    """The law of weighted values, which come in equal blocks that each estimate it."""

    reach = 15.0

    def __init__(self, quantity: Expr, values: Array, weights: Array, blocks: int) -> None:
        self.quantity, self._blocks = quantity, blocks
        if (lost := weights[np.isnan(values)].sum()) > 1e-4:
            raise Unsupported(
                f"{quantity} is not a real number on a part of the posterior that has probability "
                f"{lost:.2g}. Give a formula that is defined wherever the parameters may lie."
            )
        kept = np.flatnonzero((weights > 0) & ~np.isnan(values))
        order = kept[np.argsort(values[kept])]
        self._values, self._weights = values[order], weights[order] / weights[order].sum()
        self._block = order * blocks // len(values)
        self._cumulative = np.cumsum(self._weights)
        levels = self.quantile(np.array([0.2, 0.35, 0.5, 0.65, 0.8]))
        could_have_fractions = np.abs(levels).min() < _NO_FRACTIONS
        self.whole = bool(could_have_fractions and (self._values == self._values.round()).all())
        errors = [self._standard_error(self._values <= level) for level in levels]
        # The blocks show no scatter about a point that holds nearly all of the weight.
        self.error = float(max(_SURE * np.sqrt(np.mean(np.square(errors))), self._weights.max()))

    def _standard_error(self, values: Array) -> float:
        """Of the weighted mean."""
        shares = np.bincount(
            self._block, self._weights * (values - self._weights @ values), self._blocks
        )
        return float(np.sqrt((shares**2).sum() * self._blocks / (self._blocks - 1)))

    def quantile(self, p: Array) -> Array:
        return np.asarray(self._values[np.searchsorted(self._cumulative[:-1], p)])

    def cdf(self, t: Array) -> Array:
        return np.asarray(
            np.r_[0, self._cumulative][np.searchsorted(self._values, t, "right")].clip(0, 1)
        )

    def pdf(self, t: Array) -> Array:
        """The slope of the distribution function, over a window that narrows in the tails."""
        if self.whole:
            return self.cdf(t) - self.cdf(np.nextafter(t, -np.inf))
        p = self.cdf(t)
        half = np.minimum(0.04 * (4 * p * (1 - p)) ** 0.7, np.minimum(p, 1 - p))
        windows = half[:, None] * np.linspace(0.1, 1, 10)
        widths = self.quantile(p[:, None] + windows) - self.quantile(p[:, None] - windows)
        return np.asarray(np.nan_to_num(2 * windows.sum(axis=1) / widths.sum(axis=1), posinf=0))

    def mean(self) -> float:
        lo, hi = self.quantile(np.array([0.025, 0.975]))
        if not self._standard_error(self._values) <= 0.01 * (hi - lo or 1):
            raise self.no_mean()
        return float(self._weights @ self._values)
