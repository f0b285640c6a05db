"""Covering a density's mass with panels, on each of which a Chebyshev series fits it.

Each ray is integrated in u = log(distance). There a pole, a heavy tail and any change of scale are
all smooth. A coarse scan of the logarithm finds the mass, and its intervals are then halved until
their series converge. One that may hide the peak of one term of a sum, or of a wave, is halved
however little mass it shows.
"""

from typing import NamedTuple

import numpy as np

from hellsym.model.cumulative.rays import Array, PieceRays
from hellsym.model.cumulative.summits import (
    RESOLVED,
    fall_beside_summit,
    hides_a_peak,
    is_summit,
    without_nan,
)
from hellsym.numerics.chebyshev import nodes_and_series

TOLERANCE = 1e-10  # the relative error asked of each panel
NODES, _TO_SERIES = nodes_and_series(16)
_NEGLIGIBLE = TOLERANCE / 100  # the share of the smallest tail below which a panel is dropped
_REACH = 230.0  # a distance of 10^±100, whose cube is still a float; beyond, a power law is assumed
_PROBES, _PROBE_STEP = np.array([1, 0.9, 0.8]), 0.1  # in reaches: where that law is read and tested
_OUTWARDS = np.r_[2:16:2, 16:40:4, 40, 48, 64, 100, 150, _REACH, 400, 1e3, 3e3, 1e4, 1e5]
_SCAN = np.r_[-_OUTWARDS[::-1], 0, _OUTWARDS]
"""The values of u at which each ray is first examined."""
_MOST_HALVINGS = 30
_HALVINGS_OF_A_GAP = 16  # in search of where a density that overflows has died out
_MOST_PANELS = 40  # still to be halved on one ray; more mean noise, which halving cannot cure
_PANELS_PER_RADIAN = 2  # that a wave adds to them
_MOST_OF_A_WAVE = 1000  # with those added
_STILL = 0.1  # a wave whose phase changes by less has no peak that its ends would not show


class Panels(NamedTuple):
    """Intervals (a, b) of u, each on one ray of one point, and the integrand's series on them."""

    point: Array
    ray: Array
    a: Array
    b: Array
    top: Array
    """The logarithm of the unit in which the series is written."""
    series: Array
    error: Array


class _RayIntervals(NamedTuple):
    """Intervals (a, b) of u, each on one ray of one point, that are still to be fitted."""

    point: Array
    ray: Array
    a: Array
    b: Array

    def nodes(self) -> Array:
        """A row of values of u for each."""
        return np.asarray((self.a + self.b)[:, None] / 2 + (self.b - self.a)[:, None] / 2 * NODES)

    def halves(self, chosen: Array) -> "_RayIntervals":
        """The two halves of each of some of them."""
        point, ray, a, b = (part[chosen] for part in self)
        middle = (a + b) / 2
        return _RayIntervals(np.tile(point, 2), np.tile(ray, 2), np.r_[a, middle], np.r_[middle, b])


class _PanelFit(NamedTuple):
    """The series on some intervals, and for each a verdict on it."""

    panels: Panels
    holds_mass: Array
    is_rough: Array
    """Whether the series has not converged, or the nodes are too far apart for its peak."""
    has_gap: Array
    """Whether the integrand has no value at some node."""


class PanelCover:
    """The panels of some rays. For each point, tails are resolved down to a share ``smallest``."""

    def __init__(self, rays: PieceRays, smallest: Array) -> None:
        self._rays, self._log_smallest = rays, np.log(smallest)
        self.peak = np.full(len(smallest), -np.inf)
        """For each point, the greatest log of the integrand in u; nan if mass may be missed."""
        self.height = np.full(len(smallest), -np.inf)
        """The same for the density itself."""
        self.panels = self._refined(self._scanned())

    def _scanned(self) -> _RayIntervals:
        """The intervals of the scan that hold mass, or that lie beside a summit and may hide it."""
        lengths = self._rays.lengths
        point, ray = np.nonzero(lengths > 0)
        u = np.minimum(_SCAN, np.log(lengths[point, ray])[:, None])
        logs = without_nan(_log_integrand(self._rays, point, ray, u))
        np.maximum.at(self.peak, point, logs.max(axis=1))
        matters = is_summit(logs) | (logs > self._log_negligible(point)[:, None])
        goes_beyond_scan = matters[:, 0] | (matters[:, -1] & (u[:, -1] == _SCAN[-1]))
        self._give_up(point[goes_beyond_scan])

        near = np.clip(u, -_REACH, _REACH)
        for bump in self._rays.bumps(point, ray, near):
            matters[:, 1:-1] |= is_summit(bump)[:, 1:-1] & (np.abs(u[:, 1:-1]) < _REACH)
        kept = matters[:, :-1] | matters[:, 1:]
        for phase in self._rays.phases(point, ray, near):
            kept |= np.abs(np.diff(phase)) > _STILL
        row, k = np.nonzero(kept & (u[:, :-1] < u[:, 1:]))
        return _RayIntervals(point[row], ray[row], u[row, k], u[row, k + 1])

    def _refined(self, intervals: _RayIntervals) -> Panels:
        """Halve the intervals that hold mass, until the series on each has converged."""
        done = []
        for halvings in range(_MOST_HALVINGS + 1):
            u = intervals.nodes()
            fit, radians = self._fitted(intervals, u), self._radians(intervals, u)
            holds_a_wave = radians > np.pi
            needs_halving = (
                (fit.holds_mass & fit.is_rough) | holds_a_wave | self._hides_a_bump(intervals, u)
            )
            most_halvings = np.where(fit.has_gap, _HALVINGS_OF_A_GAP, _MOST_HALVINGS)
            may_be_halved = (halvings < most_halvings) & ~self._is_crowded(intervals, radians)
            halved = needs_halving & may_be_halved

            self._give_up(intervals.point[holds_a_wave & ~halved])
            final = fit.holds_mass & ~halved
            done.append([part[final] for part in fit.panels])
            if not halved.any():
                break
            intervals = intervals.halves(halved)
        return Panels(*map(np.concatenate, zip(*done, strict=True)))

    def _fitted(self, intervals: _RayIntervals, u: Array) -> _PanelFit:
        """Fit a series at the nodes u of each interval. What is seen there may raise the peak."""
        point, ray, a, b = intervals
        logs = _log_integrand(self._rays, point, ray, u)
        has_gap = np.asarray(np.isnan(logs).any(axis=1))
        logs[np.isnan(logs)] = -np.inf
        top = logs.max(axis=1, initial=-np.inf)
        np.maximum.at(self.peak, point, top)
        np.maximum.at(self.height, point, (logs - u).max(axis=1, initial=-np.inf))

        series = np.exp(logs - top[:, None]) @ _TO_SERIES
        # The last terms measure the error. Across a gap it is taken as one whole unit of mass.
        error = np.where(has_gap, 2 / (b - a), np.abs(series[:, -2:]).sum(axis=1))
        # Errors count against the panel's least value, or the smallest tail that is asked for.
        log_scale = np.maximum(logs.min(axis=1, initial=0), self._log_least_tail(point))
        unseen_rise = fall_beside_summit(logs)
        return _PanelFit(
            Panels(point, ray, a, b, top, series, error),
            holds_mass=top + unseen_rise > self._log_negligible(point),
            is_rough=(error > TOLERANCE * np.exp(log_scale - top)) | (unseen_rise > RESOLVED),
            has_gap=has_gap,
        )

    def _radians(self, intervals: _RayIntervals, u: Array) -> Array:
        """How far the density's waves turn on each interval, all together."""
        phases = self._rays.phases(intervals.point, intervals.ray, u)
        return sum((np.ptp(phase, axis=1) for phase in phases), 0 * intervals.a)

    def _hides_a_bump(self, intervals: _RayIntervals, u: Array) -> Array:
        """Whether one term of a sum may have a peak between the nodes of each interval."""
        bumps = self._rays.bumps(intervals.point, intervals.ray, u)
        return np.asarray(np.any([hides_a_peak(bump, NODES) for bump in bumps], axis=0))

    def _is_crowded(self, intervals: _RayIntervals, radians: Array) -> Array:
        """Whether the ray of each interval has more of them than its waves account for."""
        owner = intervals.point * len(self._rays.sides) + intervals.ray
        room = _MOST_PANELS + _PANELS_PER_RADIAN * np.bincount(owner, radians)
        return np.asarray((np.bincount(owner) > np.fmin(room, _MOST_OF_A_WAVE))[owner])

    def _log_least_tail(self, point: Array) -> Array:
        return np.asarray(self.peak[point] + self._log_smallest[point])

    def _log_negligible(self, point: Array) -> Array:
        return np.asarray(self._log_least_tail(point) + np.log(_NEGLIGIBLE))

    def _give_up(self, point: Array) -> None:
        """Mark points whose panels may miss some mass. The nan reaches all that is read there."""
        self.peak[point] = np.nan


def _log_integrand(rays: PieceRays, point: Array, ray: Array, u: Array) -> Array:
    """The logarithm of the integrand in u, for rows of nodes; nan where it has no finite value."""
    near = np.clip(u, -_REACH, _REACH)
    found = rays.logs(point, ray, near)
    for side in (-1, 1):
        if (far := np.flatnonzero((side * u > _REACH).any(axis=1))).size:
            slope = _slope_beyond_reach(rays, point[far], ray[far], side)
            beyond = side * (u[far] - near[far])
            found[far] += np.where(beyond > 0, slope[:, None] * beyond, 0)
    return np.where(found == np.inf, np.nan, found)


def _slope_beyond_reach(rays: PieceRays, point: Array, ray: Array, side: int) -> Array:
    """The outward slope of the log integrand, at the near (−1) or far (1) limit of the floats.

    Only a power law, whose log is straight in u, may be continued. Anything else gives nan, and
    so must have died out by there.
    """
    probes = np.tile(side * _REACH * _PROBES, (len(point), 1))
    last_rise, earlier_rise = -np.diff(rays.logs(point, ray, probes)).T
    is_straight = np.abs(last_rise - earlier_rise) <= TOLERANCE * _REACH
    return np.where(is_straight, last_rise / (_PROBE_STEP * _REACH), np.nan)
