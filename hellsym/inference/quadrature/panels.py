"""Panels: the stretches into which quadrature cuts the range of a parameter.

A panel is a range of distances from a place, its *anchor*, on one side of it. The distances are
kept as logarithms, so a panel may lie at exp(−5000) from a pole. Each is the image of 0 ≤ τ ≤ 1:

- one that touches its anchor is linear in the distance, which suits a plain end;
- one that reaches infinity is linear in 1/distance;
- any other is linear in the log of the distance, which suits a power of it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hellsym.inference.columns import Columns, first_true, runs
from hellsym.likelihood.values import Anchored, Array

_FIRST_STEP = 1.5
_OFF_CENTRE = 0.4817
"""An interval is not cut at its very middle, which is often a removable 0/0 of the integrand."""


@dataclass(frozen=True)
class AnchoredPanels(Columns):
    """Panels of many integrals, or *problems*."""

    problem: Array
    anchor: Array
    side: Array
    """1 on the right of the anchor, −1 on its left."""
    near: Array
    far: Array
    """The logs of the least and the greatest distance."""
    step: Array
    """How much of the log to cut off next, where the panel touches its anchor or infinity."""

    @classmethod
    def of(cls, problem: Array, anchor: Array, side: Array | int, near: Array, far: Array) -> Self:
        """Those of these panels that are not empty."""
        columns = np.broadcast_arrays(problem, anchor, side, near, far, _FIRST_STEP)
        return cls(*columns)[far > near]

    @classmethod
    def between(cls, problem: Array, lo: Array, hi: Array, unit: Array | float = 1.0) -> Self:
        """Two panels for each interval. An infinite one is cut at ``unit`` from its finite end."""
        endless = np.full(len(problem), np.inf)
        bounded, unit = hi - lo < np.inf, np.log(np.where(lo < hi, unit, 0))
        left = np.where(bounded, np.log((hi - lo) * _OFF_CENTRE), unit)
        right = np.where(bounded, np.log((hi - lo) * (1 - _OFF_CENTRE)), unit)
        panels = cls.of(problem, lo, 1, -endless, left) + cls.of(problem, hi, -1, -endless, right)
        outward = np.where(bounded | (lo >= hi), np.inf, unit)
        panels += cls.of(problem, lo, 1, outward, endless)
        panels += cls.of(problem, hi, -1, outward, endless)
        return panels[np.isfinite(panels.anchor)]

    def place(self, tau: Array) -> tuple[Anchored, Array]:
        """The place at a row of τ for each panel, and the log of |dθ/dτ| there."""
        near, far = self.near[:, None], self.far[:, None]
        logs = np.where(far == np.inf, near - np.log1p(-tau), near + tau * (far - near))
        logs = np.where(near == -np.inf, far + np.log(tau), logs)
        jacobian = np.where(far == np.inf, 2 * logs - near, logs + np.log(far - near))
        place = Anchored(self.anchor[:, None], self.side[:, None], logs)
        return place, np.where(near == -np.inf, far, jacobian)

    def tau(self, theta: Array) -> Array:
        """The τ of one value for each panel; 0 or 1 if it lies outside."""
        logs = np.log(np.maximum(self.side * (theta - self.anchor), 0))
        tau = np.where(self.near == -np.inf, np.exp(logs - self.far), -np.expm1(self.near - logs))
        width = self.far - self.near
        return np.asarray(np.where(width < np.inf, (logs - self.near) / width, tau).clip(0, 1))

    def cut(self, first: Array, second: Array) -> "AnchoredPanels":
        """Each panel in three, at two values of τ.

        One that touches its anchor or infinity gives up a stretch there instead, twice as long
        each time. So the panels grow outward from the mass, and go only as far as it does.
        """
        near, far = self.near, self.far
        ends = (near == -np.inf) | (far == np.inf)
        deeper = np.where(far == np.inf, near + self.step, far - self.step)
        a, b = (np.where(ends, deeper, near + tau * (far - near)) for tau in (first, second))
        problem, anchor, side = (
            np.tile(column, 3) for column in (self.problem, self.anchor, self.side)
        )
        parts = AnchoredPanels(
            problem, anchor, side, np.r_[near, a, b], np.r_[a, b, far], np.tile(2 * self.step, 3)
        )
        return parts[parts.far > parts.near]

    def holding(self, knots: Array) -> tuple[Array, Array]:
        """For each panel, the range of positions of the knots that lie strictly inside it.

        ``knots`` has a sorted row for each problem.
        """
        ends = self.anchor + self.side * np.exp([self.near, self.far])
        lo, hi, count = ends.min(axis=0), ends.max(axis=0), np.full(len(self.side), knots.shape[1])
        return (
            first_true(lambda k: ~(knots[self.problem, k] <= lo), 0 * count, count),
            first_true(lambda k: ~(knots[self.problem, k] < hi), 0 * count, count),
        )

    def cut_at(self, knots: Array, start: Array, stop: Array) -> "AnchoredPanels":
        """The same ranges, with each knot inside them as an anchor."""
        gaps = stop - start - 1
        problem = np.repeat(self.problem, gaps)
        k = runs(start, gaps)
        panels = AnchoredPanels.between(problem, knots[problem, k], knots[problem, k + 1])
        outermost = knots[self.problem, start], knots[self.problem, stop - 1]
        nearest, farthest = np.where(self.side > 0, outermost, outermost[::-1])
        inner, outer = np.abs([nearest - self.anchor, farthest - self.anchor])
        before = (inner - np.exp(self.near)).clip(0) / 2
        after = np.minimum((np.exp(self.far) - outer).clip(0) / 2, outer)
        touching = np.full(len(gaps), -np.inf)
        for anchor, side, near, far in (
            (self.anchor, self.side, self.near, np.log(inner - before)),
            (nearest, -self.side, touching, np.log(before)),
            (farthest, self.side, touching, np.log(after)),
            (self.anchor, self.side, np.log(outer + after), self.far),
        ):
            panels += AnchoredPanels.of(self.problem, anchor, side, near, far)
        return panels
