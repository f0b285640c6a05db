"""Sums over the data, at a cost that grows as log n.

The sorted data are cut into blocks of 16, 64, 256, ... values. Where the log density is smooth
across a block, its sum there is a weighted sum at 16 Chebyshev points, with weights that are found
once: they are sufficient statistics for every smooth function. A block that holds a break point,
or on which the Chebyshev series has not settled, is replaced by its four parts, and in the end by
the data themselves.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev
from sympy import Expr, S, Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.inference.arrays import EPSILON, Array, Points, Shift, mend
from hellsym.inference.form import Form
from hellsym.inference.panels import chebyshev_rule

_NODES = 16
_PARTS = 4


class Samples:
    """Data sets of one size, a row for each, under one factor of a model."""

    def __init__(self, form: Form, data: Array) -> None:
        self.form = form
        data, weights = np.sort(data, axis=1), np.ones_like(data)
        self.atoms = {}
        """How many data lie on the atom of each mass."""
        for place, mass in form.model.atoms.items():
            on_atom = np.isclose(data, float(place), rtol=1e-14, atol=0)
            self.atoms[place] = (mass, on_atom.sum(axis=1))
            weights[on_atom] = 0
        if self.atoms:  # their places are taken by another datum, with no weight
            least = np.fmin.reduce(np.where(weights > 0, data, np.nan), axis=1, keepdims=True)
            order = np.argsort(weights, axis=1, kind="stable")
            data = np.take_along_axis(np.where(weights > 0, data, least), order, axis=1)
            weights = np.take_along_axis(weights, order, axis=1)
        if len(data) == 1:
            distinct, tie = np.unique(data[0], return_inverse=True)
            data, weights = distinct[None], np.bincount(tie, weights[0])[None]
        self.values, self.weights = data, weights
        """The sorted data that are not on atoms (nan if all are), and how often each counts."""
        self._levels = _levels(data, weights)
        plain = all(term.where is S.true for term in form.terms)
        self._lone = plain and weights.shape[1] == 1 and (weights == 1).all()  # as in a regression
        self._statistics = {
            term.bound: self._sum_by_block(term.bound)
            for term in form.terms
            if symbols_in(term.bound) <= {form.model.x}
        }
        self._breaks = [
            g for g in dict.fromkeys(form.switches + form.hidden) if form.model.x in symbols_in(g)
        ]

    def log_likelihood(
        self, sample: Array, shifts: Mapping[Symbol, Shift], tolerance: float, apart: bool
    ) -> tuple[Array, Array]:
        """The sum of the log density, less a constant, and the size of its terms.

        Each row of the ``shifts`` goes with one ``sample``. The support is not checked. Points
        that may lie ``apart``, with break points among different data, each get their own blocks.
        """
        shape = np.broadcast_shapes(*(offset.shape for _, offset in shifts.values()))
        total, size = np.zeros((2, *shape))
        for mass, counts in self.atoms.values():
            term = counts[sample, None] * Points({}, shifts).log(mass)
            total += np.where(counts[sample, None] > 0, term, 0)
        size += np.abs(total)
        if self._lone:
            points = Points({self.form.model.x: self.values[sample]}, shifts)
            for free, bound, _ in self.form.terms:
                term = points.value(free) * points.value(bound)
                total += term
                size += np.abs(term)
            return total, size
        if apart and len(self._levels) > 1:
            sample = np.repeat(sample, shape[1])
            shifts = {
                s: (np.repeat(anchor, shape[1], axis=0), np.broadcast_to(u, shape).reshape(-1, 1))
                for s, (anchor, u) in shifts.items()
            }
        sums = self._descend(sample, shifts, tolerance).reshape(2, *shape)
        return total + sums[0], size + sums[1]

    def _descend(self, sample: Array, shifts: Mapping[Symbol, Shift], tolerance: float) -> Array:
        width = max(offset.shape[1] for _, offset in shifts.values())
        result = np.zeros((2, len(sample), width))
        allowed = np.full((len(sample), width), tolerance)
        top = self._levels[-1][0].shape[1]
        row, block = np.divmod(np.arange(len(sample) * top), top)
        for level in reversed(range(len(self._levels))):
            nodes, _, counts = self._levels[level]
            filled = counts[sample[row], block] > 0
            row, block = row[filled], block[filled]
            whole = np.ones(len(row), dtype=bool)
            if level and self._breaks:
                ends = self._points(nodes[..., :: _NODES - 1][sample[row], block], row, shifts)
                for g in self._breaks:
                    signs = np.sign(ends.value(g))
                    whole &= (signs[..., 0] == signs[..., 1]).all(axis=1)
            at = sample[row[whole]], block[whole]
            sums, error = self._sums(level, at, row[whole], shifts)
            if level and error.any():  # no block needs more digits than the largest leaves room for
                np.fmax.at(
                    allowed, row[whole], 8 * EPSILON * np.where(sums[1] < np.inf, sums[1], 0)
                )
            settled = ~(error > allowed[row[whole]]).any(axis=1)
            whole[whole] = settled
            if whole.any():
                starts = np.flatnonzero(np.diff(row[whole], prepend=-1))
                result[:, row[whole][starts]] += np.add.reduceat(sums[:, settled], starts, axis=1)
            if whole.all():
                break
            row = np.repeat(row[~whole], _PARTS)
            block = (block[~whole, None] * _PARTS + np.arange(_PARTS)).ravel()
        return result

    def _points(self, x: Array, row: Array, shifts: Mapping[Symbol, Shift]) -> Points:
        chosen = {s: (a[row, :, None], u[row, :, None]) for s, (a, u) in shifts.items()}
        return Points({self.form.model.x: x[:, None, :]}, chosen)

    def _sums(
        self, level: int, at: tuple[Array, Array], row: Array, shifts: Mapping[Symbol, Shift]
    ) -> tuple[Array, Array]:
        """The sums over some blocks with their sizes, and the error of interpolating."""
        x, weights, count = (part[at] for part in self._levels[level])
        points, count = self._points(x, row, shifts), count[:, None]
        # A break point may lie within rounding of an end of a block, but not of its middle.
        deciding = self._points(x[:, _NODES // 2, None], row, shifts) if level else points
        total, size, error = np.zeros((3, len(row), max(u.shape[1] for _, u in shifts.values())))
        for free, bound, where in self.form.terms:
            factor, applies = np.atleast_3d(points.value(free))[..., 0], deciding.value(where)
            if bound in self._statistics and (level or where is S.true):
                term, extent = self._statistics[bound][level][:, *at, None]
            else:
                values = np.atleast_3d(points.value(bound))
                values = values if where is S.true else np.where(applies, values, 0)
                term = np.einsum("rkm,rm->rk", values, weights)
                term = mend(term, lambda t: ~np.isfinite(t), partial(values.sum, axis=2))
                extent = count * np.maximum(np.abs(values[..., 0]), np.abs(values[..., -1]))
                if level:
                    excess = count * _remainder(x, values) - 64 * EPSILON * extent
                    error += np.fmax(np.abs(factor) * excess, 0)
            if where is not S.true:
                factor = np.where(applies.any(axis=2), factor, 0)
                term, extent = (np.where(factor == 0, 0, part) for part in (term, extent))
            total += factor * term
            size += np.abs(factor) * extent
        return np.stack([total, size]), error

    def _sum_by_block(self, bound: Expr) -> list[Array]:
        """Σf and Σ|f| over the blocks of each level, for an f free of the parameters."""
        x, weights, _ = self._levels[0]
        terms = np.where(weights > 0, weights * Points({self.form.model.x: x}).value(bound), 0)
        sums = [np.stack([terms, np.abs(terms)]).sum(axis=3)]
        for _, _, counts in self._levels[1:]:
            merged = sums[-1].reshape(2, len(x), -1, _PARTS).sum(axis=3)
            sums.append(np.pad(merged, [(0, 0), (0, 0), (0, counts.shape[1] - merged.shape[2])]))
        return sums


def _remainder(x: Array, values: Array) -> Array:
    """The last Chebyshev coefficients on each block, less what the rounding of x explains."""
    last = np.ascontiguousarray(chebyshev_rule(_NODES - 1)[1].T[-2:])
    series = sum(np.abs(np.einsum("rkm,m->rk", values, row)) for row in last)
    blur = 64 * EPSILON * np.abs(x[:, :1]) / (x[:, -1:] - x[:, :1])
    return np.asarray(series - blur * np.abs(values[..., -1] - values[..., 0]))


def _levels(nodes: Array, weights: Array) -> list[tuple[Array, Array, Array]]:
    """The nodes, weights and counts of the blocks, from the data up to one block of all."""
    if nodes.shape[1] <= 3 * _NODES:
        return [(nodes[:, None], weights[:, None], weights.sum(axis=1)[:, None])]
    unit, transform, _ = chebyshev_rule(_NODES - 1)
    levels, group = [], _NODES * _PARTS
    while True:
        short = [(0, 0), (0, -nodes.shape[1] % (group if nodes.shape[1] > _NODES else 1))]
        nodes, weights = np.pad(nodes, short, "edge"), np.pad(weights, short)
        blocks = [part.reshape(len(nodes), -1, _NODES) for part in (nodes, weights)]
        levels.append((blocks[0], blocks[1], np.round(blocks[1].sum(axis=2))))
        if nodes.shape[1] == _NODES:
            return levels
        nodes, weights = (part.reshape(len(nodes), -1, group) for part in (nodes, weights))
        lo, hi = nodes[..., :1], nodes[..., -1:]
        inside = np.nan_to_num((nodes - lo) / (hi - lo)) * 2 - 1
        moments = np.einsum("sbm,sbmk->sbk", weights, chebyshev.chebvander(inside, _NODES - 1))
        nodes = np.where(unit < 1, lo + (hi - lo) * unit, hi).reshape(len(nodes), -1)
        weights = (moments @ transform.T).reshape(len(nodes), -1)
