"""Local polynomials that stand in for a costly function of a few logarithms.

The function is evaluated at ``nodes``. Each of the ``cells`` about them is served by a polynomial
that is fitted to one of the ``windows`` of nodes. Neighbouring cells share most of those, so a new
cell costs few values. A point whose cell is not accurate enough goes on to the next *level*, which
is finer or has a higher degree. Nodes and cells are kept, but which of them a call uses depends on
its own points alone.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hellsym.numerics.distinct import distinct_rows
from hellsym.numerics.lattice.cells import Cells, FittedCell
from hellsym.numerics.lattice.nodes import ROUGH, Array, Function, Nodes, in_steps
from hellsym.numerics.lattice.windows import NodeWindow, window_for

_LEVELS = {
    1: ((2, 8), (3, 10), (4, 10), (6, 10), (8, 10)),
    2: ((1, 2), (1, 4), (2, 4), (2, 8), (3, 4), (3, 8), (4, 8), (6, 8), (8, 8)),
    3: ((1, 2), (2, 2), (2, 4), (3, 2), (3, 4), (5, 4), (7, 4)),
    4: ((1, 2), (2, 2), (3, 2), (5, 2), (7, 2)),
}
"""By the number of coordinates: how often the spacing is halved, and the degree."""
MOST_AXES = max(_LEVELS)
_CLOSE_LEVELS = {1: _LEVELS[1], 2: ((2, 8), (3, 8), (4, 8), (5, 8))}
_CROWD_LEVELS = {1: _LEVELS[1], 2: _LEVELS[2][5:], 3: _LEVELS[3][4:], 4: _LEVELS[4][3:]}
"""The others are seldom close enough, and their nodes lie far out, where values take longest."""
_FINE = 3
"""In several coordinates, a cell of more halvings is made only for a *crowd*: as many points as its
window has nodes."""
_CLUSTER = 100
"""Points are scattered if their coarsest cell holds fewer of them."""
_REACH = 700.0
"""No cell lies farther out. The exponential of this is near the end of floats."""
_ANY = 2 * ROUGH
"""The error allowed in a cell that holds no draw."""
_LENIENCE = 4.0
"""A point is still served if the levels run out within this factor of the tolerance."""


class Approximations(NamedTuple):
    """An entry for each point."""

    values: Array
    errors: Array
    served: Array
    """Whether the error will do, or the function itself would do little better."""


class Lattice:
    """Of a function that takes rows of coordinates to values and their errors.

    ``cases`` gives a whole number for each row. The function must be smooth where that is constant.

    >>> def kinked(u):
    ...     return abs(u[:, 0]) + np.sin(u[:, 1]), np.zeros(len(u))
    >>> lattice = Lattice(kinked, cases=lambda u: u[:, 0] > 0)
    >>> (value,), (error,), _ = lattice(np.array([[0.01, 0.5]]), 1e-5)
    >>> bool(abs(value - 0.01 - np.sin(0.5)) < error < 1e-5)
    True
    """

    def __init__(
        self,
        function: Function,
        cases: Callable[[Array], Array] = lambda points: np.zeros(len(points), int),
    ) -> None:
        self._nodes = Nodes(function, cases)
        self._cells = cache(lambda *level: Cells(window_for(*level), self._nodes))

    def roughly(self, points: Array) -> Approximations:
        """Between the nearest nodes. A point is served as nan where the function fails."""
        found, rows = _unknown(len(points)), _within_reach(points)
        found.values[rows], bent = self._nodes.between(points[rows])
        found.errors[~np.isnan(found.values)] = ROUGH
        found.served[:], found.served[rows] = True, ~bent
        return found

    def __call__(
        self, points: Array, tolerance: Array | float, draws: Array | None = None
    ) -> Approximations:
        """From the first level that meets the tolerance, or else from the best.

        With ``draws``, which are rows that show where the mass lies, the tolerance is for the error
        of a cell times its share of them.
        """
        found = self.roughly(points)
        found.served[np.isfinite(found.values)] = False
        rows, fine = np.flatnonzero(~found.served), _FINE if points.shape[1] > 1 else np.inf
        self._refine(found, points, rows, tolerance, draws, fine)
        return found

    def for_crowds(self, points: Array, tolerance: Array | float) -> Approximations:
        """The same for a function that is not so costly: a cell must save more than it takes."""
        found = _unknown(len(points))
        self._refine(found, points, _within_reach(points), tolerance, None, 0, _CROWD_LEVELS)
        return found

    def closely(self, points: Array, tolerance: float) -> Approximations:
        """For a small tolerance, in one or two coordinates. Scattered points are not served."""
        found, rows = _unknown(len(points)), _within_reach(points)
        cells = np.rint(in_steps(points[rows], _CLOSE_LEVELS[points.shape[1]][0][0])).astype(int)
        own = distinct_rows(cells)[1]
        rows = rows[np.bincount(own)[own] >= _CLUSTER]
        self._refine(found, points, rows, tolerance, None, np.inf, _CLOSE_LEVELS)
        return found

    def _refine(
        self,
        found: Approximations,
        points: Array,
        rows: Array,
        tolerance: Array | float,
        draws: Array | None,
        fine: float,
        levels: Mapping[int, Sequence[tuple[int, int]]] = _LEVELS,
    ) -> None:
        """Improve some rows of ``found``. Cells of more than ``fine`` halvings need a crowd."""
        cases, tolerance = self._nodes.cases(points), np.broadcast_to(tolerance, len(points))
        readings: list[_Readout] = []
        shares = np.zeros(len(points))
        for halvings, degree in levels[points.shape[1]]:
            steps, allowed = in_steps(points[rows], halvings), tolerance[rows]
            if draws is not None:
                # A fine cell that holds no draw still has its part of the coarser one's.
                part = shares[rows] / 2 ** points.shape[1]
                shares[rows] = np.maximum(_shares(steps, in_steps(draws, halvings)), part)
                allowed = allowed / shares[rows].clip(allowed / _ANY)
            if not (poor := _still_poor(found, rows, allowed)).any():
                break
            rows, steps, allowed = rows[poor], steps[poor], allowed[poor]
            level = self._cells(points.shape[1], halvings, degree)
            table = np.column_stack([cases[rows], np.rint(steps)]).astype(int)
            first, own = distinct_rows(table)
            table = table[first]
            wanted = (np.bincount(own) >= len(level.window.steps)) | (halvings <= fine)
            made = iter(level(table[wanted]))
            cells = [next(made) if is_wanted else FittedCell() for is_wanted in wanted]
            errors, final = np.array([(cell.error, cell.is_final) for cell in cells]).T[:, own]
            better = errors < np.minimum(found.errors[rows], ROUGH)
            found.errors[rows[better]] = errors[better]
            found.served[rows] |= final > 0
            readings.append(_Readout(level.window, cells, rows[better], steps[better], own[better]))
            rows = rows[_still_poor(found, rows, allowed) & wanted[own] & (final == 0)]
        _read_the_last(readings, found.values)


class _Readout(NamedTuple):
    """The points for which one level was the best so far."""

    window: NodeWindow
    cells: list[FittedCell]
    rows: Array
    steps: Array
    own: Array
    """For each row, the index of its cell."""


def _still_poor(found: Approximations, rows: Array, allowed: Array) -> Array:
    """Which rows miss their tolerance. Those that come near it are marked as served."""
    found.served[rows] |= found.errors[rows] < _LENIENCE * allowed
    return np.asarray(~(found.errors[rows] < allowed))


def _read_the_last(readings: list[_Readout], values: Array) -> None:
    """Evaluate each point's polynomial once, from the last level that improved it."""
    is_done = np.zeros(len(values), bool)
    for window, cells, rows, steps, own in reversed(readings):
        if (here := ~is_done[rows]).any():
            used, own = np.unique(own[here], return_inverse=True)
            coefficients = np.array([cells[each].coefficients for each in used])[own]
            terms = window.terms(steps[here] - np.rint(steps[here]))
            values[rows[here]], is_done[rows] = np.einsum("pk,pk->p", terms, coefficients), True


def _within_reach(points: Array) -> Array:
    return np.flatnonzero((np.abs(points) < _REACH).all(axis=1))


def _unknown(count: int) -> Approximations:
    return Approximations(np.full(count, np.nan), np.full(count, np.inf), np.zeros(count, bool))


def _shares(steps: Array, of_draws: Array) -> Array:
    """For each row of ``steps``, the share of the draws in its cell."""
    first, own = distinct_rows(np.rint(np.vstack([steps, of_draws])).astype(int))
    counts = np.bincount(own[len(steps) :], minlength=len(first))
    return np.asarray(counts[own[: len(steps)]] / len(of_draws))
