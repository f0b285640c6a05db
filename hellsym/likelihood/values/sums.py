"""Sums over the rows of the data, each by the shortest way that is exact, or nearly so.

- A polynomial of degree 2 in some functions of the columns depends only on their means and
  covariances. A few made-up rows with the same moments stand in for all.
- Any other function of one column is summed block by block. The sorted data are cut into blocks of
  64, 256, ... values. Where the function is smooth across a block, its sum is a weighted sum at 16
  Chebyshev points, with weights that are found once. A block on which the series has not settled,
  or which holds a break point, is replaced by its four parts, and in the end by the data.
- The rest is summed row by row.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from sympy import Basic, Dummy, Expr, Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.rows import Rows
from hellsym.likelihood.values.places import EPSILON, AnchoredPoint, Array, Formulas
from hellsym.numerics.chebyshev import nodes_and_series
from hellsym.numerics.distinct import distinct_rows

_AT_ONCE = 2**15
"""Values in one array: few enough to stay in the processor's cache."""
_NODES, _TO_SERIES = nodes_and_series(15)
_PARTS = 4
_TIES_KEPT = 8
_SETTLED = 1e-11
"""The last coefficients on a block, relative to the largest sum over a block."""


class Stacked(NamedTuple):
    """The rows of one term in many samples: a line of each array for a sample."""

    columns: Mapping[Symbol, Array]
    counts: Array
    """A short sample is filled up with its last row, at a count of 0. Counts that were fitted, so
    that a few rows stand in for many, may be fractions or negative."""

    @classmethod
    def of(cls, samples: Sequence[Rows]) -> "Stacked":
        """The distinct rows of each sample, in ascending order."""
        samples = [rows.distinct() for rows in samples]
        lengths = np.array([len(rows) for rows in samples])[:, None]
        k = np.arange(lengths.max())
        index = np.cumsum(lengths)[:, None] - lengths + np.minimum(k, lengths - 1)
        names = samples[0].columns
        columns = {z: np.concatenate([rows.columns[z] for rows in samples])[index] for z in names}
        return cls(
            columns, np.concatenate([rows.counts for rows in samples])[index] * (k < lengths)
        )

    def only(self, sample: Array) -> "Stacked":
        """Some of the samples."""
        return Stacked(
            {z: column[sample] for z, column in self.columns.items()}, self.counts[sample]
        )

    def thinned(self, size: int) -> "Stacked":
        """About ``size`` rows of the one sample, evenly spaced, and those that matter most.

        Those are the rows near both ends, the extremes of each column, and the largest ties.
        """
        (counts,), last = self.counts, self.counts.size - 1
        if last < size:
            return self
        even = np.linspace(0, last, size).round().astype(int)
        near_ends = 2 ** np.arange(int(even[1]).bit_length())
        extremes = [find(c) for c in self.columns.values() for find in (np.argmin, np.argmax)]
        tied = np.flatnonzero(counts > 1)
        tied = tied[np.argsort(-counts[tied], kind="stable")[:_TIES_KEPT]]
        kept = np.unique(np.r_[even, near_ends, last - near_ends, extremes, tied])
        return Stacked({z: c[:, kept] for z, c in self.columns.items()}, self.counts[:, kept])

    def ends(self) -> "Stacked":
        """The first and the last row of each sample, counted once."""
        kept = np.unique([0, self.counts.shape[1] - 1])
        columns = {z: column[:, kept] for z, column in self.columns.items()}
        return Stacked(columns, np.ones((len(self.counts), len(kept))))

    def sorted_by(self, z: Symbol) -> "Stacked":
        """Only this column of the one sample, in ascending order."""
        order = np.argsort(self.columns[z][0], kind="stable")
        return Stacked({z: self.columns[z][:, order]}, self.counts[:, order])

    def at(self, sample: Array) -> dict[Symbol, Array]:
        """The columns, to broadcast against a table of points with a new last axis."""
        return {z: column[self.lines(sample), None] for z, column in self.columns.items()}

    def lines(self, sample: Array) -> Array | slice:
        """The index of some samples. If there is only one, its line broadcasts instead."""
        return sample if len(self.counts) > 1 else slice(None)

    def with_same_moments(self) -> "Stacked":
        """Two rows for each principal axis, on either side of the mean."""
        table = np.stack([*self.columns.values()], axis=2)
        width, total = table.shape[2], self.counts.sum(axis=1, keepdims=True)
        if table.shape[1] <= 2 * width or self.counts.min() < 0:
            return self
        weights, first = (self.counts / total)[..., None], table[:, :1]
        mean = first + (weights * (table - first)).sum(axis=1, keepdims=True)
        axes = np.asarray(np.linalg.qr(np.sqrt(width * weights) * (table - mean), mode="r"))
        rows = mean + np.concatenate([axes, -axes], axis=1)
        columns = dict(zip(self.columns, np.moveaxis(rows, 2, 0), strict=True))
        return Stacked(columns, np.repeat(total / (2 * width), 2 * width, axis=1))


def as_quadratic(e: Expr, columns: Sequence[Symbol], names: dict[Expr, Symbol]) -> Expr | None:
    """``e`` as a polynomial of degree 2 or less in functions of the columns, if it is one.

    ``names`` gains a symbol for each of those functions.
    """

    def degree(part: Basic) -> float:
        if not (held := symbols_in(part)) & {*columns}:
            return 0
        if held <= {*columns}:
            found.append(part)
            return 1
        if part.is_Add or part.is_Mul:
            return (max if part.is_Add else sum)([degree(arg) for arg in part.args])
        return 2 * degree(part.base) if part.is_Pow and part.exp == 2 else np.inf

    found: list[Expr] = []
    if degree(e) > 2:
        return None
    return e.xreplace({part: names.setdefault(part, Dummy("column")) for part in found})


class Care(IntEnum):
    """How much to find out about rounding error."""

    NONE = 0
    SIZES = 1
    """Judge a sum over rows by the size of its terms, and follow every step of the rest."""
    STEPS = 2
    """Follow every step in every row."""


class RowByRow(NamedTuple):
    """The plain sum. Like ``BlockByBlock``, it gives the sums and their errors for each formula."""

    formulas: Formulas
    rows: Stacked

    def __call__(self, sample: Array, places: AnchoredPoint, care: Care) -> Array:
        def sums(sample: Array, places: AnchoredPoint) -> Array:
            columns, counts = (
                self.rows.at(sample),
                self.rows.counts[self.rows.lines(sample), :, None],
            )
            pairs = self.formulas.evaluate(places, columns, care == Care.STEPS)
            found = np.zeros((2, len(pairs), *shape_of(sample, places)))
            line = np.zeros((1, 1, counts.shape[1]))
            for k, (values, errors) in enumerate(pairs):
                values = values if np.shape(values)[2:] == line.shape[2:] else values + line
                found[0, k] = _weighted(values, counts)
                if care:
                    errors = errors + line if care == Care.STEPS else 4 * EPSILON * np.abs(values)
                    found[1, k] = _weighted(errors, np.abs(counts))
            return found

        return in_chunks(sums, sample, places, self.rows.counts.shape[1])


class BlockByBlock:
    """The sum over the one column of one sample, in about log n steps."""

    def __init__(self, formulas: Formulas, breaks: Formulas, rows: Stacked) -> None:
        self._formulas, self._breaks = formulas, breaks
        ((self._x, column),) = rows.columns.items()
        self._levels = _levels(column[0], rows.counts[0])

    def __call__(self, sample: Array, places: AnchoredPoint, care: Care) -> Array:
        """A place that repeats, as a location does for every scale, is summed once."""
        shape = shape_of(sample, places)
        flat = {
            s: place.each(lambda a: np.broadcast_to(a, (*shape, 1)).reshape(-1, 1, 1))
            for s, place in places.items()
        }
        fields = [a[:, 0] for p in flat.values() for a in (p.anchor, p.side, p.log_distance)]
        first, own = distinct_rows(np.hstack(fields))
        distinct = {s: place[first] for s, place in flat.items()}
        found = in_chunks(self._descend, 0 * first, distinct, _PARTS * len(_NODES))
        return found[:, :, own].reshape(*found.shape[:2], *shape)

    def _descend(self, sample: Array, places: AnchoredPoint) -> Array:
        """For a column of places."""
        flat, count = {s: place.each(lambda a: a[:, 0]) for s, place in places.items()}, len(sample)
        point, block = np.arange(count), np.zeros(count, int)  # the pairs still to be summed
        found, largest = np.zeros((2, 1, count)), np.zeros((1, count))
        for level, (nodes, weights, counts) in reversed(list(enumerate(self._levels))):
            point, block = point[block < len(nodes)], block[block < len(nodes)]
            here = {s: place[point] for s, place in flat.items()}
            x = nodes[block]
            values = np.array(np.broadcast_arrays(x, *self._formulas(here, {self._x: x}))[1:])
            sizes = counts[block] * np.abs(values).max(axis=2)
            settled = np.ones(len(point), bool)
            if level:
                typical = counts[block] * np.abs(values).mean(axis=2)
                largest = np.fmax(
                    largest, _by_point(np.nan_to_num(typical, posinf=0), point, count)
                )
                last = counts[block] * np.abs(values @ _TO_SERIES[:, -2:]).sum(axis=2)
                # The nodes themselves are rounded, as timestamps are to a millionth of a second.
                blur = 64 * EPSILON * np.abs(x[:, 0]) / (x[:, -1] - x[:, 0])
                excused = _SETTLED * largest[:, point] + np.nan_to_num(blur) * sizes
                settled = ~(last > excused).any(axis=0)
                for margin in self._breaks(here, {self._x: x[:, [0, -1]]}):
                    settled &= ~(margin[:, 0] * np.sign(margin[:, 1]) <= 0) | (x[:, 0] == x[:, -1])
            sums = _weighted(values[:, settled, None], weights[block[settled], :, None])[..., 0]
            parts = sums, 4 * EPSILON * sizes[:, settled]
            found = found + np.array([_by_point(part, point[settled], count) for part in parts])
            if settled.all():
                break
            point = np.repeat(point[~settled], _PARTS)
            block = (_PARTS * block[~settled, None] + np.arange(_PARTS)).ravel()
        return found[..., None]


def _by_point(values: Array, point: Array, count: int) -> Array:
    return np.array([np.bincount(point, row, count) for row in values])


def _weighted(values: Array, weights: Array) -> Array:
    """Σ weight·value along the last axis. An infinite value decides, whatever its weight."""
    sums = (values @ weights)[..., 0]
    return np.where(np.isnan(sums), values.sum(axis=-1), sums) if np.isnan(sums).any() else sums


def _levels(x: Array, counts: Array) -> list[tuple[Array, Array, Array]]:
    """The nodes, weights and counts of the blocks, from the data up to one block of them all."""

    def in_rows(nodes: Array, weights: Array, width: int) -> tuple[Array, Array]:
        short = (0, -nodes.size % width)
        nodes, weights = np.pad(nodes.ravel(), short, "edge"), np.pad(weights.ravel(), short)
        return nodes.reshape(-1, width), weights.reshape(-1, width)

    nodes, weights = in_rows(x, counts, len(_NODES))
    levels = [(nodes, weights, weights.sum(axis=1))]
    while len(nodes) > 1:
        nodes, weights = in_rows(nodes, weights, _PARTS * len(_NODES))
        lo, hi = nodes[:, :1], nodes[:, -1:]
        unit = 2 * np.nan_to_num((nodes - lo) / (hi - lo)) - 1
        moments = np.einsum("bm,bmk->bk", weights, chebyshev.chebvander(unit, len(_NODES) - 1))
        nodes = np.where(_NODES < 1, lo + (hi - lo) * (_NODES + 1) / 2, hi)
        weights = moments @ _TO_SERIES.T
        levels.append((nodes, weights, moments[:, 0]))
    return levels


def shape_of(sample: Array, places: AnchoredPoint) -> tuple[int, int]:
    """The shape of a table of points."""
    return len(sample), max((place.value.shape[1] for place in places.values()), default=1)


def in_chunks(
    work: Callable[[Array, AnchoredPoint], Array], sample: Array, places: AnchoredPoint, rows: int
) -> Array:
    """Do the work on a few points at a time. The places have a last axis, for so many rows."""
    height, width = shape_of(sample, places)
    across = min(width, max(1, _AT_ONCE // rows))
    down = max(1, _AT_ONCE // (rows * across))
    if across == width and down >= height:
        return work(sample, places)

    def chunk(i: int, j: int) -> Array:
        def cut(a: Array) -> Array:
            return a[
                slice(i, i + down) if len(a) > 1 else slice(1),
                slice(j, j + across) if a.shape[1] > 1 else slice(1),
            ]

        return work(sample[i : i + down], {s: place.each(cut) for s, place in places.items()})

    lines = ([chunk(i, j) for j in range(0, width, across)] for i in range(0, height, down))
    return np.concatenate([np.concatenate(line, axis=-1) for line in lines], axis=-2)
