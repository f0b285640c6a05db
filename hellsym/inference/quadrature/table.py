"""Distribution functions and quantiles, read from the panels of a quadrature."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from hellsym.inference.columns import first_true
from hellsym.inference.quadrature.adaptive import DEGREE, NODES, TO_SERIES, Integrals
from hellsym.likelihood.values import Anchored, Array

_NEWTON_STEPS = 6


class Cumulative:
    """The distribution function of each problem that has mass: a polynomial on each panel.

    Here τ runs from left to right in every panel.
    """

    def __init__(self, integrals: Integrals) -> None:
        self._integrals = integrals
        found = integrals.estimates[integrals.estimates.mass > -np.inf]
        panels = found.panels
        inside = panels.place(np.full((1, 1), 0.5))[0]
        middle, depth = inside.value[:, 0], panels.side * inside.log_distance[:, 0]
        found = found[np.lexsort([depth, panels.side, panels.anchor, middle, panels.problem])]
        self._panels = panels = found.panels
        self._starts = np.searchsorted(panels.problem, np.arange(len(integrals.total) + 1))

        values = np.where(panels.side[:, None] > 0, found.values, found.values[:, ::-1])
        series = chebyshev.chebint(values @ TO_SERIES, lbnd=-1, axis=1)
        self._series = (series / series.sum(axis=1, keepdims=True)).T
        """The share of its own mass that each panel has up to 2τ − 1, a column for each."""
        self._slopes = chebyshev.chebder(self._series)
        self._at_nodes = chebyshev.chebval(2 * NODES - 1, self._series)
        self._share = np.exp(found.mass - integrals.total[panels.problem])
        running = np.r_[0, np.cumsum(self._share)]
        self._before = running[:-1] - running[self._starts[panels.problem]]

    def mirrored(self) -> "Cumulative":
        """The same for −θ. Its small probabilities are those of the upper tail of θ."""
        found = self._integrals.estimates
        panels = replace(found.panels, anchor=-found.panels.anchor, side=-found.panels.side)
        return Cumulative(replace(self._integrals, estimates=replace(found, panels=panels)))

    def cdf(self, theta: Array, problem: Array | int = 0) -> Array:
        """The probability below each value."""
        panels = self._panels
        edge = np.where(panels.side > 0, panels.near, panels.far)
        offset = panels.side * np.maximum(np.exp(edge), np.finfo(float).tiny)
        k = self._last(lambda k: offset[k] < theta - panels.anchor[k], theta, problem)
        tau = panels[k].tau(theta)
        within = chebyshev.chebval(panels.side[k] * (2 * tau - 1), self._series[:, k], tensor=False)
        return np.asarray((self._before[k] + self._share[k] * within).clip(0, 1))

    def locate(self, p: Array, problem: Array | int = 0, steps: int = _NEWTON_STEPS) -> Anchored:
        """The quantiles, in a column. Each step of Newton's method doubles their digits."""
        k = self._last(lambda k: (self._before[k] < p) | (p >= 1), p, problem)
        target = np.nan_to_num((p - self._before[k]) / self._share[k]).clip(0, 1)
        cell = (self._at_nodes[k, 1:-1] < target[:, None]).sum(axis=1).clip(0, DEGREE - 1)
        lo, hi = 2 * NODES[cell] - 1, 2 * NODES[cell + 1] - 1
        below, above = self._at_nodes[k, cell], self._at_nodes[k, cell + 1]
        z = lo + (hi - lo) * np.nan_to_num((target - below) / (above - below)).clip(0, 1)
        series, slopes = self._series[:, k], self._slopes[:, k]
        for _ in range(steps):
            excess = chebyshev.chebval(z, series, tensor=False) - target
            slope = chebyshev.chebval(z, slopes, tensor=False)
            z = (z - np.nan_to_num(excess / slope)).clip(lo, hi)
        z = np.where(p <= 0, -1, np.where(p >= 1, 1, z))
        panels = self._panels[k]
        return panels.place((panels.side * z + 1)[:, None] / 2)[0]

    def quantile(self, p: Array, problem: Array | int = 0, steps: int = _NEWTON_STEPS) -> Array:
        """The quantiles, as floats."""
        return self.locate(p, problem, steps).value[:, 0]

    def _last(self, begun: Callable[[Array], Array], like: Array, problem: Array | int) -> Array:
        """For each query, the last panel of its problem that has begun; the first if none has."""
        start, stop, _ = np.broadcast_arrays(self._starts[problem], self._starts[problem + 1], like)
        return np.asarray(np.maximum(first_true(lambda k: ~begun(k), start, stop) - 1, start))
