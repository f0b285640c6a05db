"""Quantiles on arrays, where there is no formula for them.

The stair that holds a probability is found from the stairs' masses. Inside it, a density is
tabulated, and whole numbers are bisected. Work starts from the nearer tail.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr, Piecewise, S, Symbol

from hellsym.model.cumulative.areas import batches, distinct_points
from hellsym.model.cumulative.rays import Array
from hellsym.model.cumulative.special_tails import VALUE
from hellsym.model.cumulative.stairs import LaidOut, Stair, stairs
from hellsym.model.cumulative.table import TRUSTED, MassTable
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.logarithm import stable_value

_FOUND = 1e-7  # a table must find the known mass of its piece, to within this and its own error
_TIE = 1e-12  # a probability within this share of a jump's top is taken to be at the top
_ERROR_MARGIN = 4  # how many times that error is allowed, since it is only an estimate
_MEDIAN = 0.5  # a table is read from its lower end below this, and from its upper end above
_NEAR_ONE = _TIE**0.25  # within this of 1, a lower tail has too few digits of 1 − p to judge a tie
_LARGEST = 2.0**53  # the last whole number that a float holds
_NUDGE = 1e-13
"""A step off a value at which the formulas change or are 0/0, such as a shape of exactly 0."""


@lru_cache(maxsize=256)
def compiled(formula: Expr, symbols: tuple[Symbol, ...]) -> Callable[..., Array]:
    """A formula on arrays, in its stable form and as large as its arguments."""
    function = on_arrays(stable_value(formula), symbols)
    return lambda *arrays: np.broadcast_arrays(function(*arrays), *arrays)[0]


def quantiles(model: LaidOut, p: Any, *values: Any, allowed: float = TRUSTED) -> Array:
    """The quantiles at arrays of p and of the model's symbols; nan where one cannot be found.

    ``allowed`` is the relative error of the probabilities that they stand for.
    """
    with np.errstate(all="ignore"):
        found = _on_cells(model, p, values, allowed)
        if (lost := np.isnan(found)).any():
            p, *rest = (np.broadcast_to(array, lost.shape)[lost] for array in (p, *values))
            found[lost] = _on_cells(model, p, nudged(model, rest), allowed)
    return found[()]


def nudged(model: LaidOut, values: Sequence[Array]) -> list[Array]:
    """Values of the model's symbols, each moved by its own step, so that equal ones part."""
    return [
        value if s in model.domain.integers else value + _NUDGE * k * (np.abs(value) + (value == 0))
        for k, (s, value) in enumerate(zip(model.domain.ranges, values, strict=True), 1)
    ]


def _on_cells(model: LaidOut, p: Any, values: Sequence[Any], allowed: float) -> Array:
    symbols = tuple(model.domain.ranges)
    shape = np.broadcast_shapes(np.shape(p), *map(np.shape, values))
    points, rows = distinct_points(values, shape)
    p, rows = np.broadcast_to(np.asarray(p, dtype=float), shape).ravel(), rows.ravel()
    found = np.full(len(p), np.nan)
    branches = stairs(model)
    index = Piecewise(
        *((k, b.cell.condition) for k, b in enumerate(branches)), (S.NegativeOne, True)
    )
    cells = _at(index, symbols, points)
    for k, branch in enumerate(branches):
        open_ = np.flatnonzero((cells[rows] == k) & (p > 0) & (p < 1))
        if not open_.size:
            continue
        masses = np.array([_at(stair.mass, symbols, points) for stair in branch.result])
        for i, stair in enumerate(branch.result):
            before, after = masses[:i].sum(axis=0), masses[i + 1 :].sum(axis=0)
            top = (before + masses[i])[rows[open_]]
            passed = (top < p[open_] * (1 - _TIE)) & (stair is not branch.result[-1])
            here, open_ = open_[~passed & ~np.isnan(top)], open_[passed]
            if here.size:
                used, point = np.unique(rows[here], return_inverse=True)
                shares = (each[used] for each in (before, masses[i], after))
                search = _Search(stair, model.x, symbols, points[used], allowed, *shares)
                found[here] = search.places(point, p[here])
    return found.reshape(shape)


def _at(formula: Expr, symbols: tuple[Symbol, ...], points: Array) -> Array:
    return np.broadcast_to(compiled(formula, symbols)(*points.T), len(points))


@dataclass(frozen=True)
class _Search:
    """The quantiles in one stair, at a table of points. Each p comes with its row of the table."""

    stair: Stair
    x: Symbol
    symbols: tuple[Symbol, ...]
    points: Array
    allowed: float
    before: Array
    mass: Array
    after: Array

    def places(self, point: Array, p: Array) -> Array:
        """The quantiles."""
        lo, hi = (_at(end, self.symbols, self.points)[point] for end in self.stair.piece[:2])
        if self.stair.is_atom:
            return lo
        if self.stair.discrete:
            return self._bisected(point, p, lo - 1, hi)
        return self._tabulated(point, p)

    def _tabulated(self, point: Array, p: Array) -> Array:
        is_low = p < _MEDIAN
        ends = np.where(is_low, -1, 1)
        mass = np.maximum(np.where(is_low, p - self.before[point], 1 - p - self.after[point]), 0)
        smallest = np.ones(len(self.points))
        np.minimum.at(smallest, point, np.minimum(p, 1 - p))
        found = np.full(len(p), np.nan)
        for batch in batches(len(self.points)):
            piece, points, allowed = self.stair.piece, self.points[batch], self.allowed
            table = MassTable(piece, self.x, self.symbols, points, smallest[batch], allowed)
            miss = np.abs(table.log_mass - np.log(self.mass[batch]))
            table.log_mass[miss > _FOUND + _ERROR_MARGIN * table.error] = np.nan
            for end in (-1, 1):
                these = (ends == end) & (point >= batch.start) & (point < batch.stop)
                found[these] = table.places(point[these] - batch.start, np.log(mass[these]), end)
        return found

    def _bisected(self, point: Array, p: Array, lo: Array, hi: Array) -> Array:
        """Keep lo < quantile ≤ hi. An open side is closed in by steps that double."""
        origin = np.where(np.isfinite(lo), lo, np.where(np.isfinite(hi), hi, 0))
        while (open_ := np.flatnonzero(hi - lo > 1)).size:
            a, b, start = lo[open_], hi[open_], origin[open_]
            k = np.select(
                [np.isinf(a) & np.isinf(b), np.isinf(b), np.isinf(a)],
                [0, 2 * a - start + 2, 2 * b - start - 2],
                np.floor((a + b) / 2),
            )
            excess = self._excess(point[open_], p[open_], k)
            lo[open_], hi[open_] = np.where(excess >= 0, (a, k), (k, b))
            hi[open_[np.isnan(excess) | (np.abs(k) > _LARGEST)]] = np.nan
        return hi

    def _excess(self, point: Array, p: Array, k: Array) -> Array:
        """P(X ≤ k) − p. The upper tail is consulted only where 1 − p has lost digits."""
        excess = np.empty(len(p))
        upper = 1 - p < _NEAR_ONE
        for side, these, level in ((-1, ~upper, p), (1, upper, 1 - p)):
            if these.any():
                pairs, rows = distinct_points([point[these], k[these]], (int(these.sum()),))
                tail = compiled(self.stair.tail(side, VALUE, self.x), (*self.symbols, VALUE))
                values = tail(*self.points[pairs[:, 0].astype(int)].T, pairs[:, 1])[rows]
                excess[these] = side * (level[these] * (1 + side * _TIE) - values)
        return excess
