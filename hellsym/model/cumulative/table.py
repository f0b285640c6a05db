"""A density's mass, tabulated at thousands of points of its parameters at once.

The range is covered by `rays`, and the mass on those by `panels` that each hold a Chebyshev series.
The integrals of the series give the mass. A quantile is found in two steps: running sums of the
masses give its panel, and Newton's method on that panel's integral gives its place.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from sympy import Symbol

from hellsym.model.cumulative.panels import NODES, TOLERANCE, PanelCover
from hellsym.model.cumulative.rays import Array, PieceRays
from hellsym.symbolic.regimes.pieces import Piece

TRUSTED = 1e-8  # the error allowed in the whole mass, since the density has its own rounding
_ROUNDING = 2.0**-52
_INTEGRALS = chebyshev.chebint(np.eye(len(NODES)), lbnd=-1).T  # of each basis function, from −1
_TO_INTEGRAL = np.array([np.r_[chebyshev.cheb2poly(c), 0 * c][: len(c)] for c in _INTEGRALS]).T
"""From a Chebyshev series to the coefficients of 1, t, t², … in its integral."""
_NEWTON_STEPS = 40
_LAST_STEP = TOLERANCE**0.5  # Newton's method squares the error, so a shorter step is the last
_SOLVED_AT_ONCE = 8192  # so that their polynomials stay in the processor's cache


class _RunningSums(NamedTuple):
    """The panels of each point, ranked from one end of the range, and the mass up to each."""

    order: Array
    """The positions of the panels, by point and then by rank."""
    firsts: Array
    """For each point, where its panels start in the ``order``."""
    counts: Array
    """For each point, how many panels it has."""
    before: Array
    """For each point and rank, the mass of the panels of lower rank."""

    def locate(self, point: Array, mass: Array) -> tuple[Array, Array]:
        """The panel in which each mass is reached, by bisection; and what is left of it there."""
        rank, last = np.zeros(len(point), dtype=int), np.maximum(self.counts[point] - 1, 0)
        for bit in reversed(range(int(self.counts.max()).bit_length())):
            trial = np.clip(rank + 2**bit, 0, last)
            rank = np.where(self.before[point, trial] < mass, trial, rank)
        position = np.minimum(self.firsts[point] + rank, len(self.order) - 1)
        return self.order[position], mass - self.before[point, rank]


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
        cover = PanelCover(rays, np.broadcast_to(smallest, count))
        self._panels = panels = cover.panels
        # The masses of each point are kept in a unit of its own, so that none overflows.
        self._log_unit = cover.peak + rays.log_constant
        scale = np.exp(panels.top - cover.peak[panels.point]) * (panels.b - panels.a) / 2
        self._masses = scale * (panels.series @ _INTEGRALS.sum(axis=1))
        total = np.bincount(panels.point, self._masses, count)
        error = np.bincount(panels.point, scale * panels.error, count)
        # Large logarithms that cancel leave an error which is the same at every node.
        rounding = _ROUNDING * np.minimum(np.abs(cover.peak), np.abs(rays.log_constant))
        self.error = error / total + rounding
        sound = (self.error <= allowed) & (total > 0) & (rays.lo < rays.hi)
        self.log_mass = np.where(sound, self._log_unit + np.log(total), np.nan)
        """The logarithm of the mass, or nan where it cannot be trusted."""
        self.log_mass[rays.lo == rays.hi] = -np.inf
        self.log_height = cover.height + rays.log_constant
        """About the logarithm of the density's greatest value."""

    def places(self, point: Array, log_mass: Array, end: int) -> Array:
        """The x that have these masses between them and the lower (−1) or upper (1) end."""
        panels = self._panels
        if not len(panels.point):
            return np.full(len(point), np.nan)
        sides, knots = self._rays.sides[panels.ray], self._rays.knots[panels.point, panels.ray]
        from_end = [-end * key for key in (sides * panels.a, sides, knots)]
        sums = self._running_sums(np.lexsort([*from_end, panels.point]))
        k, left = sums.locate(point, np.exp(log_mass - self._log_unit[point]))
        share = np.clip(left / self._masses[k], 0, 1)
        # A ray that runs towards the end is entered at its greatest u.
        u = self._inside_panels(k, np.where(sides[k] == end, 1 - share, share))
        return np.where(np.isfinite(self.log_mass[point]), knots[k] + sides[k] * np.exp(u), np.nan)

    def _running_sums(self, order: Array) -> _RunningSums:
        """Each point's sums start afresh, so that a far tail is not lost beside another point."""
        point = self._panels.point[order]
        counts = np.bincount(point, minlength=self._count)
        firsts = np.cumsum(counts) - counts
        rank = np.arange(len(order)) - firsts[point]
        masses = np.zeros((self._count, counts.max() + 1))
        masses[point, rank + 1] = self._masses[order]
        return _RunningSums(order, firsts, counts, np.cumsum(masses, axis=1))

    def _inside_panels(self, k: Array, share: Array) -> Array:
        """The u below which each of the panels k has a share of its mass."""
        panels, t = self._panels, np.empty(len(k))
        for start in range(0, len(k), _SOLVED_AT_ONCE):
            batch = slice(start, start + _SOLVED_AT_ONCE)
            t[batch] = _solved(_TO_INTEGRAL @ panels.series[k[batch]].T, share[batch])
        return np.asarray((panels.a[k] + panels.b[k]) / 2 + (panels.b[k] - panels.a[k]) / 2 * t)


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
        if not (going := ~inside | (np.abs(step) > _LAST_STEP)).any():
            break
        open_, t, lo, hi, wanted = (each[going] for each in (open_, t, lo, hi, wanted))
        polynomials = polynomials[:, going]
    return found  # type: ignore[no-any-return]
