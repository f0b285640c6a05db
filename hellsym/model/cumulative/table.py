"""A density's mass, tabulated at thousands of points of its parameters at once.

The range is covered by `rays`, each of which is integrated in u = log(distance). There a pole, a
heavy tail and any change of scale are all smooth. A coarse scan of the logarithm finds the mass.
Panels are then halved until a Chebyshev series fits each, and those series give the mass and,
by Newton's method, the quantiles. A panel that may hide the peak of one term of a sum, or of a
wave, is halved however little mass it shows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from sympy import Symbol

from hellsym.model.cumulative.rays import Array, PieceRays
from hellsym.numerics.chebyshev import nodes_and_series
from hellsym.symbolic.regimes.pieces import Piece

_TOLERANCE = 1e-10  # the relative error asked of each panel
TRUSTED = 1e-8  # the error allowed in the whole mass, since the density has its own rounding
_ROUNDING = 2.0**-52
_NODES, _TO_SERIES = nodes_and_series(16)
_INTEGRALS = chebyshev.chebint(np.eye(len(_NODES)), lbnd=-1).T  # of each basis function, from −1
_TO_INTEGRAL = np.array([np.r_[chebyshev.cheb2poly(c), 0 * c][: len(c)] for c in _INTEGRALS]).T
"""From a Chebyshev series to the coefficients of 1, t, t², … in its integral."""
_REACH = 230.0  # a distance of 10^±100, whose cube is still a float; beyond, a power law is assumed
_OUTWARDS = np.r_[2:16:2, 16:40:4, 40, 48, 64, 100, 150, _REACH, 400, 1e3, 3e3, 1e4, 1e5]
_SCAN = np.r_[-_OUTWARDS[::-1], 0, _OUTWARDS]
"""The values of u at which each ray is first examined."""
_MOST_HALVINGS = 30
_HALVINGS_OF_A_GAP = 16  # in search of where a density that overflows has died out
_MOST_PANELS = 40  # still to be halved on one ray; more mean noise, which halving cannot cure
_MOST_OF_A_WAVE = 1000  # the same where two more are allowed for each radian
_RESOLVED = 2.0  # a peak is seen once its logarithm falls by less than this to the next node
_STILL = 0.1  # a wave whose phase changes by less has no peak that its ends would not show
_NEWTON_STEPS = 40
_SOLVED_AT_ONCE = 8192  # so that their polynomials stay in the processor's cache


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


class MassTable:
    """A piece's mass at each row of ``points``, with a relative error of ``allowed`` at most.

    Tails are resolved down to ``smallest`` of it.
    """

    def __init__(
        self,
        piece: Piece,
        x: Symbol,
        symbols: tuple[Symbol, ...],
        points: Array,
        smallest: Any = 1,
        allowed: float = TRUSTED,
    ):
        self._rays = rays = PieceRays(piece, x, symbols, points)
        self._count = count = len(points)
        lo, hi, log_constant = rays.lo, rays.hi, rays.log_constant
        self._floor = np.log(np.broadcast_to(smallest, count))
        self._peak = np.full(count, -np.inf)
        self._height = np.full(count, -np.inf)
        self._panels = panels = self._refined(*self._scanned())
        self._unit = np.exp(panels.top - self._peak[panels.point]) * (panels.b - panels.a) / 2
        self._masses = self._unit * (panels.series @ _INTEGRALS.sum(axis=1))
        total = np.bincount(panels.point, self._masses, count)
        error = np.bincount(panels.point, self._unit * panels.error, count)
        self._log_unit = self._peak + log_constant
        # Large logarithms that cancel leave an error which is the same at every node.
        rounding = _ROUNDING * np.minimum(np.abs(self._peak), np.abs(log_constant))
        self.error = error / total + rounding
        sound = (self.error <= allowed) & (total > 0) & (lo < hi)
        self.log_mass = np.where(sound, self._log_unit + np.log(total), np.nan)
        """The logarithm of the mass, or nan where it cannot be trusted."""
        self.log_mass[lo == hi] = -np.inf
        self.log_height = self._height + log_constant
        """About the logarithm of the density's greatest value."""

    def _log(self, point: Array, ray: Array, u: Array) -> Array:
        """The logarithm of the integrand in u, for rows of nodes."""
        near = np.clip(u, -_REACH, _REACH)
        found = self._rays.logs(point, ray, near)
        for side in (-1, 1):
            if (far := np.flatnonzero((side * u > _REACH).any(axis=1))).size:
                at = np.tile(side * _REACH * np.array([1, 0.9, 0.8]), (len(far), 1))
                last, earlier = -np.diff(self._rays.logs(point[far], ray[far], at)).T
                # Only a power law may be continued; anything else must have died out by here.
                straight = np.abs(last - earlier) <= _TOLERANCE * _REACH
                slope = np.where(straight, last / (0.1 * _REACH), np.nan)[:, None]
                beyond = side * (u[far] - near[far])
                found[far] += np.where(beyond > 0, slope * beyond, 0)
        return np.where(found == np.inf, np.nan, found)

    def _scanned(self) -> tuple[Array, Array, Array, Array]:
        """The intervals of the scan that hold mass, or that lie beside a summit and may hide it."""
        lengths = self._rays.lengths
        point, ray = np.nonzero(lengths > 0)
        u = np.minimum(_SCAN, np.log(lengths[point, ray])[:, None])
        logs = np.nan_to_num(self._log(point, ray, u), nan=-np.inf, neginf=-np.inf)
        np.maximum.at(self._peak, point, logs.max(axis=1))
        matters = _is_summit(logs) | (logs > self._negligible(point)[:, None])
        # Mass at the first or last place of the scan goes on beyond it.
        self._peak[point[matters[:, 0] | (matters[:, -1] & (u[:, -1] == _SCAN[-1]))]] = np.nan
        near = np.clip(u, -_REACH, _REACH)
        for bump in self._rays.bumps(point, ray, near):
            matters[:, 1:-1] |= _is_summit(bump)[:, 1:-1] & (np.abs(u[:, 1:-1]) < _REACH)
        kept = matters[:, :-1] | matters[:, 1:]
        for phase in self._rays.phases(point, ray, near):
            kept |= np.abs(np.diff(phase)) > _STILL
        row, k = np.nonzero(kept & (u[:, :-1] < u[:, 1:]))
        return point[row], ray[row], u[row, k], u[row, k + 1]

    def _negligible(self, point: Array) -> Array:
        return self._peak[point] + self._floor[point] + np.log(_TOLERANCE / 100)  # type: ignore[no-any-return]

    def _refined(self, point: Array, ray: Array, a: Array, b: Array) -> Panels:
        """Halve the intervals that hold mass, until the series on each has converged."""
        done = []
        for halvings in range(_MOST_HALVINGS + 1):
            u = (a + b)[:, None] / 2 + (b - a)[:, None] / 2 * _NODES
            logs = self._log(point, ray, u)
            broken = np.isnan(logs).any(axis=1)
            logs[np.isnan(logs)] = -np.inf
            top = logs.max(axis=1, initial=-np.inf)
            np.maximum.at(self._peak, point, top)
            np.maximum.at(self._height, point, (logs - u).max(axis=1, initial=-np.inf))
            fall = _fall_beside_summit(logs)
            matters = top + fall > self._negligible(point)
            series = np.exp(logs - top[:, None]) @ _TO_SERIES
            error = np.where(broken, 2 / (b - a), np.abs(series[:, -2:]).sum(axis=1))
            # Errors count against the panel's least value, or the smallest tail that is asked for.
            scale = np.maximum(logs.min(axis=1, initial=0), self._peak[point] + self._floor[point])
            rough = (error > _TOLERANCE * np.exp(scale - top)) | (fall > _RESOLVED)
            owner = point * len(self._rays.sides) + ray
            turn = sum((np.ptp(each, axis=1) for each in self._rays.phases(point, ray, u)), 0 * a)
            room = np.fmin(_MOST_PANELS + 2 * np.bincount(owner, turn), _MOST_OF_A_WAVE)
            crowded, wavy = (np.bincount(owner) > room)[owner], turn > np.pi
            allowed = np.where(broken, _HALVINGS_OF_A_GAP, _MOST_HALVINGS)
            hidden = np.any([*map(_hides_a_peak, self._rays.bumps(point, ray, u))], axis=0)
            halve = ((matters & rough) | wavy | hidden) & ~crowded & (halvings < allowed)
            self._peak[point[wavy & ~halve]] = np.nan
            keep = matters & ~halve
            done.append([part[keep] for part in (point, ray, a, b, top, series, error)])
            if not halve.any():
                break
            middle = (a + b)[halve] / 2
            point, ray = np.tile(point[halve], 2), np.tile(ray[halve], 2)
            a, b = np.r_[a[halve], middle], np.r_[middle, b[halve]]
        return Panels(*map(np.concatenate, zip(*done, strict=True)))

    def places(self, point: Array, log_mass: Array, end: int) -> Array:
        """The x that have these masses between them and the lower (−1) or upper (1) end."""
        panels, sides = self._panels, self._rays.sides[self._panels.ray]
        if not len(sides):
            return np.full(len(point), np.nan)
        knots = self._rays.knots[panels.point, panels.ray]
        order = np.lexsort(
            [-end * key for key in (sides * panels.a, sides, knots)] + [panels.point]
        )
        counts = np.bincount(panels.point, minlength=self._count)
        firsts = np.cumsum(counts) - counts
        # Each point's sums start afresh, so that a far tail is not lost beside the point before.
        sums = np.zeros((self._count, counts.max() + 1))
        rank = np.arange(len(order)) - firsts[panels.point[order]]
        sums[panels.point[order], rank + 1] = self._masses[order]
        sums = np.cumsum(sums, axis=1)
        wanted = np.exp(log_mass - self._log_unit[point])
        rank = np.zeros(len(point), dtype=int)
        for bit in reversed(range(int(counts.max()).bit_length())):
            trial = np.clip(rank + 2**bit, 0, np.maximum(counts[point] - 1, 0))
            rank = np.where(sums[point, trial] < wanted, trial, rank)
        k = order[np.minimum(firsts[point] + rank, len(order) - 1)]
        share = np.clip((wanted - sums[point, rank]) / self._masses[k], 0, 1)
        share, t = np.where(sides[k] == end, 1 - share, share), np.empty(len(k))
        for part in (slice(i, i + _SOLVED_AT_ONCE) for i in range(0, len(k), _SOLVED_AT_ONCE)):
            t[part] = _solved(_TO_INTEGRAL @ panels.series[k[part]].T, share[part])
        u = (panels.a[k] + panels.b[k]) / 2 + (panels.b[k] - panels.a[k]) / 2 * t
        return np.where(np.isfinite(self.log_mass[point]), knots[k] + sides[k] * np.exp(u), np.nan)


def _is_summit(logs: Array) -> Array:
    """Which places of each row are higher than their neighbours."""
    padded = np.pad(logs, ((0, 0), (1, 1)), constant_values=-np.inf)
    return np.asarray((logs > padded[:, :-2]) & (logs >= padded[:, 2:]))


def _hides_a_peak(logs: Array) -> Array:
    """Whether the log of one term has its peak in a panel whose nodes are too far apart for it."""
    hides = _fall_beside_summit(np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf)) > _RESOLVED
    for inwards in (logs, logs[:, ::-1]):  # the peak may lie between an end and the next node
        first, second = (np.diff(inwards[:, :3]) / np.diff(_NODES[:3])).T
        rises = first + (first - second) * (_NODES[1] - _NODES[0]) / (_NODES[2] - _NODES[0]) > 0
        hides |= rises & (inwards[:, 0] - inwards[:, 1] > 0) & (np.ptp(logs, axis=1) > _RESOLVED)
    return np.asarray(hides)


def _fall_beside_summit(logs: Array) -> Array:
    """How much higher than its top node a peak inside a panel may be, if it is log-concave."""
    best, rows = logs.argmax(axis=1), np.arange(len(logs))
    k = np.clip(best, 1, logs.shape[1] - 2)
    fall = logs[rows, k] - np.minimum(logs[rows, k - 1], logs[rows, k + 1])
    return np.where(best == k, fall, 0)


def _solved(polynomials: Array, share: Array) -> Array:
    """The t at which each column's polynomial, which rises from 0 at −1, has a share of its value
    at 1. Newton's steps give way to bisection where they would leave the bracket.
    """
    wanted, found, open_ = share * polynomials.sum(axis=0), 2 * share - 1, np.arange(len(share))
    t, lo, hi = found.copy(), np.full(len(share), -1.0), np.ones(len(share))
    for _ in range(_NEWTON_STEPS):
        value, slope = np.zeros((2, len(t)))
        for coefficient in polynomials[::-1]:
            slope, value = slope * t + value, value * t + coefficient
        lo, hi = np.where(value < wanted, t, lo), np.where(value < wanted, hi, t)
        step = (value - wanted) / slope
        inside = (t - step >= lo) & (t - step <= hi)
        found[open_] = t = np.where(inside, t - step, (lo + hi) / 2)
        if not (going := ~inside | (np.abs(step) > _TOLERANCE**0.5)).any():
            break
        open_, t, lo, hi, wanted = (each[going] for each in (open_, t, lo, hi, wanted))
        polynomials = polynomials[:, going]
    return found  # type: ignore[no-any-return]
