"""From the axes of a nest to the nodes of the `rules`.

The inner integrals at all the nodes of an outer one are just another batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sympy import Expr, S

from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.quadrature.batch import rules
from hellsym.numerics.quadrature.batch.nest import (
    Nest,
    cuts,
    hidden_by_numbers,
    logs_and_signs,
    rounding,
    smoothly_parted,
    within,
)
from hellsym.numerics.quadrature.batch.totals import Floats, Indices, Mask, Sampler, Totals
from hellsym.numerics.quadrature.hidden import hidden_depth

_CHUNK = 1500  # problems; with their nodes they stay in the processor's cache

Segment = tuple[Expr, Expr]


@dataclass(frozen=True)
class Scheme:
    """How a nest is integrated."""

    hasty: bool = False
    """Whether to save nodes, as many axes call for."""
    thorough: bool = False
    """Whether to spend more, on what the plain scheme has given up.

    The integrand is then written in the logarithm of the distance from an end, since the mass of
    x^(−0.99) lies below the least float. The whole line is cut at 0, where Φ(ax) has a step if a is
    large. The tail of a sum is integrated.
    """

    @property
    def grid(self) -> Floats:
        """The places at which the mass is first looked for."""
        if self.thorough:
            return rules.WIDE_GRID
        return rules.COARSE_GRID if self.hasty else rules.FINE_GRID

    def totals(
        self, nest: Nest, values: Sequence[Floats], tolerance: Floats, bounded: bool
    ) -> Totals:
        """Over all the axes of a nest. ``bounded`` adds the integrands' rounding to the error."""
        result = Totals.zeros((len(nest.integrands), len(tolerance)))
        if self.thorough and (parts := smoothly_parted(nest)):
            for piece in parts:
                rows = np.flatnonzero(~np.isnan(result.size).any(axis=0))
                found = self.totals(piece, [v[rows] for v in values], tolerance[rows], bounded)
                result.put(rows, result.take(rows) + found)
            return result
        for start in range(0, len(tolerance), _CHUNK):
            chunk = np.arange(start, min(start + _CHUNK, len(tolerance)))
            for rows, segment in self.segments(nest, [v[chunk] for v in values], len(chunk)):
                rows = chunk[rows]
                if segment is None:
                    result.size[:, rows] = np.nan
                    continue
                own = [v[rows] for v in values]
                if nest.axes[0].discrete:
                    part = self._sum(nest, segment, own, tolerance[rows], bounded)
                else:
                    problems = self.problems(nest, segment, own, len(rows), bounded)
                    part = rules.integrals(problems, tolerance[rows], self.hasty)
                result.put(rows, result.take(rows) + part)
        return result

    def _sum(
        self, nest: Nest, segment: Segment, values: list[Floats], tolerance: Floats, bounded: bool
    ) -> Totals:
        a, b = _numbers(segment, nest, values, len(tolerance))
        start, side = (np.floor(b), -1) if segment[0].is_infinite else (np.ceil(a), 1)
        inner = within(nest, S.Zero, 1, "signed")

        def sample(rows: Indices, k: Floats, tolerances: Floats, checking: bool) -> Totals:
            own, places = [v[rows] for v in values], start[rows, None] + side * k
            return self._at(inner, own, places, tolerances, bounded and checking)

        return rules.sums(sample, tolerance, np.floor(b) - np.ceil(a) + 1)

    def problems(
        self, nest: Nest, segment: Segment, values: Sequence[Floats], count: int, bounded: bool
    ) -> rules.Problems:
        """The problems on a segment."""
        cheap = not (nest.axes[1:] or nest.holds_integrals)
        sample = self._sampler(nest, segment, values, count, bounded)
        alone = nest._replace(integrands=nest.integrands[-1:])
        density = self._sampler(alone, segment, values, count, True) if cheap else sample
        given = (v for s, v in zip(nest.symbols, values, strict=True) if s not in nest.nodes)
        hidden = hidden_depth(np, given) + hidden_by_numbers(nest) + np.zeros(count)
        return rules.Problems(sample, density, self.grid, hidden, cheap)

    def _sampler(
        self, nest: Nest, segment: Segment, values: Sequence[Floats], count: int, bounded: bool
    ) -> Sampler:
        """The integrands on a segment, in the coordinate s of `integrand.MappedIntegrand`."""
        lo, hi = segment
        anchors = [(end, side) for end, side in ((lo, 1), (hi, -1)) if not end.is_infinite]
        inners = [
            within(nest, *anchor, "logarithm" if self.thorough else "distance")
            for anchor in anchors
        ] or [within(nest, S.Zero, 1, "signed")]
        (width,) = _numbers((hi - lo,), nest, values, count)

        def sample(rows: Indices, s: Floats, tolerances: Floats, checking: bool) -> Totals:
            own, checking = [v[rows] for v in values], bounded and checking
            if not anchors:
                found = self._at(inners[0], own, np.sinh(s), tolerances, checking)
                return found._replace(size=found.size + np.log(np.cosh(s)))
            bend = np.log1p(np.exp(-abs(s))) if anchors[1:] else 0
            log_u = np.log(width[rows, None]) - abs(s) - bend if anchors[1:] else anchors[0][1] * s
            u = log_u if self.thorough else np.exp(log_u)
            right = (s > 0) & (len(anchors) == 2)
            found = self._at(inners[0], own, u, tolerances, checking, ~right)
            if right.any():
                found.put(
                    right, self._at(inners[1], own, u, tolerances, checking, right).take(right)
                )
            return found._replace(size=found.size + log_u - bend)

        return sample

    def _at(
        self,
        inner: Nest,
        values: list[Floats],
        u: Floats,
        tolerances: Floats,
        bounded: bool,
        wanted: Mask | None = None,
    ) -> Totals:
        """The inner axes at a row of nodes for each problem; 0 at those that are not ``wanted``."""
        if not inner.axes and (wanted is None or wanted.all()):
            return _integrands(inner, [*(v[:, None] for v in values), u], bounded)
        found = Totals.zeros((len(inner.integrands), *u.shape))
        wanted = np.ones(u.shape, bool) if wanted is None else wanted
        if inner.axes:
            at = [*(v[np.nonzero(wanted)[0]] for v in values), u[wanted]]
            found.put(wanted, self.totals(inner, at, tolerances[wanted], bounded))
        elif (columns := wanted.any(axis=0)).any():
            # By broadcasting, what is free of the variable is computed once for each problem.
            block = _integrands(inner, [*(v[:, None] for v in values), u[:, columns]], bounded)
            found.put(wanted, block.take(wanted[:, columns]))
        return found

    def segments(
        self, nest: Nest, values: Sequence[Floats], count: int
    ) -> list[tuple[Indices, Segment | None]]:
        """Parts of the outermost range, each with the problems that have it.

        ``None`` stands for a range that is reversed, or has no value.
        """
        _, lo, hi, discrete = nest.axes[0]
        a, b = _numbers((lo, hi), nest, values, count)
        sound = (np.isinf(a) == bool(lo.is_infinite)) & (np.isinf(b) == bool(hi.is_infinite))
        sound &= (a == a) & (b == b) if discrete else a <= b
        if nest.needs_every_term:
            sound &= b - a < rules.SHORT_SUM - 1
        rows = np.flatnonzero(sound & (np.ceil(a) <= b if discrete else a < b))
        found: list[tuple[Indices, Segment | None]] = [(np.flatnonzero(~sound), None)]
        whole_line = bool(lo.is_infinite and hi.is_infinite)
        candidates = () if discrete else cuts(nest) + (S.Zero,) * (self.thorough and whole_line)
        if not candidates:
            parts = [(lo, S.NegativeOne), (S.Zero, hi)] if discrete and whole_line else [(lo, hi)]
            return found + [(rows, part) for part in parts if len(rows)]
        # Problems go together if they have the same cuts inside their range, in the same order.
        places = _numbers(candidates, nest, values, count)[:, rows]
        places = np.where((a[rows] < places) & (places < b[rows]), places, np.inf)
        order = places.argsort(axis=0)
        places = np.take_along_axis(places, order, axis=0)
        repeated = np.r_[np.zeros((1, len(rows)), bool), places[1:] == places[:-1]]
        orders, kinds = np.unique(
            np.where(np.isinf(places) | repeated, -1, order), axis=1, return_inverse=True
        )
        for kind, indices in enumerate(orders.T):
            ends = [lo, *(candidates[k] for k in indices if k >= 0), hi]
            found += [(rows[kinds.ravel() == kind], part) for part in pairwise(ends)]
        return found


def _numbers(
    formulas: tuple[Expr, ...], nest: Nest, values: Sequence[Floats], count: int
) -> Floats:
    return _stacked(on_arrays(formulas, nest.symbols)(*values), count)


def _stacked(rows: Sequence[Floats], shape: int | tuple[int, ...]) -> Floats:
    table = np.empty((len(rows), *np.atleast_1d(shape)))
    for k, row in enumerate(rows):
        table[k] = row
    return table


def _integrands(nest: Nest, values: Sequence[Floats], bounded: bool) -> Totals:
    shape, count = values[-1].shape, len(nest.integrands)
    size, sign = _stacked(logs_and_signs(nest)(*values), shape).reshape(2, count, *shape)
    error = np.zeros_like(size)
    if bounded:
        error = np.minimum(_stacked([bound for _, bound in rounding(nest)(*values)], shape), 1)
    # A sign is lost where a factor leaves the range of floats. That counts by the node's weight.
    lost = ~(abs(sign) == 1)
    return Totals(size, np.where(lost, 0, sign), np.where(lost, 1, error))
