"""The ends of each parameter's range, given the data and the parameters before it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sympy import Expr, Piecewise, S, Symbol, oo

from hellsym.expressions.calculus import derivative, symbols_in
from hellsym.likelihood.possible import at_columns
from hellsym.likelihood.region import Bound
from hellsym.likelihood.values.density import LogPosterior
from hellsym.likelihood.values.places import AnchoredPoint, Array, Formulas
from hellsym.likelihood.values.sums import Stacked, in_chunks, shape_of

_MANY_ROWS = 100
_RIVALS = 32
"""About how many rows of a long table may give an affine bound, among nearby points."""
_MOST_PAIRS = 1024
"""A bound that runs over more pairs of rows is left out, which only widens the range."""


class _CompiledBound(NamedTuple):
    """A bound, ready to be evaluated."""

    upper: int
    bound: Bound
    formula: Formulas
    table: Stacked
    affine: Array | None
    """For a long table, if the bound is affine: its constant and its slopes, a column for a row."""


class RegionEnds:
    """The allowed region of some samples, as numbers."""

    def __init__(self, posterior: LogPosterior, order: Sequence[Symbol] | None = None) -> None:
        self._posterior, self._order = posterior, order
        self._region = region = posterior.likelihood.region(posterior.rows, order)
        self.order = tuple(region.bounds)
        """The ends of each parameter depend only on those before it here."""
        self.exact = region.refusal is None
        """If not, the posterior may be 0 on part of these ranges."""
        self._moving: dict[Symbol, list[_CompiledBound]] = {s: [] for s in self.order}
        self._fixed = {s: np.full((2, posterior.count, 1), -np.inf) for s in self.order}
        """The greatest of the lower bounds that hold no parameter, and of minus the upper ones."""
        for s, (lo, hi) in posterior.cut.items():
            self._fixed[s][0], self._fixed[s][1] = lo, -hi
        for s, ends in region.bounds.items():
            for upper, bound in ((k, bound) for k in (0, 1) for bound in ends[k]):
                endless = posterior.likelihood.model.params[s][upper].is_infinite
                torn = order is None and endless and _comes_and_goes(bound.formula, self.order)
                if torn or (table := self._table(bound)) is None:
                    self.exact = False
                    continue
                affine = _affine(bound.formula, self.order, table)
                formula = posterior.compiled(bound.formula)
                side = _CompiledBound(upper, bound, formula, table, affine)
                if symbols_in(bound.formula).isdisjoint(self.order):
                    found = self._tightest(s, side, np.arange(posterior.count), {})
                    self._fixed[s][upper] = np.fmax(self._fixed[s][upper], found)
                else:
                    self._moving[s].append(side)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return RegionEnds, (self._posterior, self._order)

    def ends(self, param: Symbol, sample: Array, earlier: AnchoredPoint) -> tuple[Array, Array]:
        """The least and the greatest value: whole numbers, for a whole-number parameter."""
        ends = list(self._fixed[param][:, sample])
        for side in self._moving[param]:
            found = self._tightest(param, side, sample, earlier)
            # Where floats lose a bound, the range is empty: the support is not checked inside it.
            ends[side.upper] = np.maximum(ends[side.upper], np.where(found == found, found, np.inf))
        return ends[0], -ends[1]

    def _tightest(
        self, param: Symbol, side: _CompiledBound, sample: Array, earlier: AnchoredPoint
    ) -> Array:
        held = symbols_in(side.bound.formula)
        own = {s: earlier[s].column for s in self.order if s in held}
        rows = side.table.counts.shape[1]
        rivals = rows if side.affine is None else min(rows // 32, _RIVALS)
        found = in_chunks(partial(_greatest, side), sample, own, rivals)
        if param not in self._posterior.likelihood.model.domain.integers:
            return found
        return np.asarray(
            np.floor(found + 1e-9) + 1 if side.bound.strict else np.ceil(found - 1e-9)
        )

    def _table(self, bound: Bound) -> Stacked | None:
        """The readings of a bound in every row, or pair of rows, over which it runs."""
        rows, region = self._posterior.rows, self._region
        size = region.size(bound, rows)
        if len(region.loops(bound)) > 1 and size > _MOST_PAIRS:
            return None
        return Stacked(region.tables(bound, rows), np.ones((self._posterior.count, size)))


def _comes_and_goes(end: Expr, params: Sequence[Symbol]) -> bool:
    """Whether an end is infinite for some values of the parameters only, as m + s/ξ is for ξ ≤ 0.

    Distances from it would tear the region in two, so it is used only in a given order.
    """
    conditions = (case.cond for cases in end.atoms(Piecewise) for case in cases.args)
    return end.has(oo, -oo) and any(symbols_in(condition) & {*params} for condition in conditions)


def _affine(formula: Expr, params: Sequence[Symbol], table: Stacked) -> Array | None:
    moving = [s for s in params if s in symbols_in(formula)]
    if table.counts.shape[0] > 1 or table.counts.size < _MANY_ROWS or formula.has(Piecewise):
        return None
    parts = [
        formula.xreplace(dict.fromkeys(moving, S.Zero)),
        *(derivative(formula, s) for s in moving),
    ]
    if not moving or any(symbols_in(part) & {*moving} for part in parts):
        return None
    return np.vstack([at_columns(part, table.columns) + 0 * table.counts for part in parts])


def _greatest(side: _CompiledBound, sample: Array, places: AnchoredPoint) -> Array:
    """The greatest over the rows of a lower bound, or of minus an upper one."""
    columns, sign = side.table.at(sample), 1 - 2 * side.upper
    if side.affine is not None:  # few rows can bind at any of these points; find the one at each
        values = np.broadcast_arrays(1.0, *(place.value for place in places.values()))
        point = sign * np.concatenate(values, axis=2)
        lo, hi = point.min(axis=(0, 1), initial=np.inf), point.max(axis=(0, 1), initial=-np.inf)
        middle, slack = (lo + hi) / 2 @ side.affine, (hi - lo) / 2 @ np.abs(side.affine)
        rivals = np.flatnonzero(~(middle + slack < (middle - slack).max()))
        row = rivals[(point @ side.affine[:, rivals]).argmax(axis=2)]
        columns = {z: column[0, row, None] for z, column in side.table.columns.items()}
    (found,) = side.formula(places, columns)
    found = np.reshape(found, np.shape(found) or (1, 1, 1))
    # With a tiny s, x − s rounds to x. An end on the datum itself would give it a false pole there.
    for column in columns.values() if places and side.bound.formula.is_Add else ():
        found = np.where(found == column, np.nextafter(found, sign * np.inf), found)
    found = found.max(axis=2) if sign > 0 else -found.min(axis=2)
    return np.broadcast_to(found, shape_of(sample, places)).astype(float)
