"""The values of a function at the nodes of a lattice, each found when it is first needed.

The nodes are evenly spaced in the *even* coordinates, arcsinh(v/4). So they lie ever farther apart
in v, where the log of a prior is nearly a straight line. A lattice whose spacing is halved keeps
its nodes.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hellsym.numerics.distinct import distinct_rows

Array = NDArray[Any]
Function = Callable[[Array], tuple[Array, Array]]
"""From rows of coordinates to values, which may be nan, and their errors."""

_BEND = 4.0
_ORIGIN = 0.0137
"""No node is a round number, at which a formula may be 0/0."""
_SPACING, _MOST_HALVINGS = 0.25, 8
ROUGH = 0.5
"""The error that is allowed between the nearest nodes."""
_FOR_A_FAILURE, _FOR_A_BEND = 2, 3
"""How often the spacing is halved for it, at most."""


def in_steps(points: Array, halvings: int) -> Array:
    """The even coordinates of some rows, in steps of a lattice."""
    return np.asarray((np.arcsinh(points / _BEND) - _ORIGIN) / spacing(halvings))


def at_steps(steps: Array, halvings: int) -> Array:
    """The inverse of ``in_steps``."""
    return np.asarray(_BEND * np.sinh(_ORIGIN + steps * spacing(halvings)))


def spacing(halvings: int) -> float:
    """In the even coordinates."""
    return float(_SPACING / 2**halvings)


class Nodes:
    """Of one function, which is smooth wherever its ``cases`` are the same."""

    def __init__(self, function: Function, cases: Callable[[Array], Array]) -> None:
        self._function, self.cases = function, cases
        self._known: dict[tuple[int, ...], tuple[float, float]] = {}

    def __call__(self, steps: Array, halvings: int) -> tuple[Array, Array]:
        """The values and errors at whole steps, whose last axis runs over the coordinates."""
        finest = steps.reshape(-1, steps.shape[-1]) << _MOST_HALVINGS - halvings
        first, own = distinct_rows(finest)
        nodes = [*map(tuple, finest[first].tolist())]
        if new := [node for node in nodes if node not in self._known]:
            found = zip(*self._function(at_steps(np.array(new), _MOST_HALVINGS)), strict=True)
            self._known.update(zip(new, found, strict=True))
        values, errors = np.array([self._known[node] for node in nodes])[own].T
        return values.reshape(steps.shape[:-1]), errors.reshape(steps.shape[:-1])

    def cases_at(self, steps: Array, halvings: int) -> Array:
        """The same for the cases, which cost nothing."""
        points = at_steps(steps.reshape(-1, steps.shape[-1]), halvings)
        return self.cases(points).reshape(steps.shape[:-1])

    def between(self, points: Array) -> tuple[Array, Array]:
        """By straight lines across the box of the nearest nodes: exact for the log of a power.

        A box is halved if the function fails at some of its nodes, or if it is *bent*: far from the
        lines at the middle, or in another case than the point at every node. A value is nan where
        the function fails all around, and in a box that stays bent. Those are returned too.
        """
        found, bent = np.full(len(points), np.nan), np.zeros(len(points), bool)
        rows, cases = np.arange(len(points)), self.cases(points)
        corners = np.array([*product((0, 1), repeat=points.shape[1])])
        half_steps = np.vstack([2 * corners, np.ones_like(corners[0])])

        def by_lines(places: Array, boxes: Array, values: Array) -> Array:
            lo, hi = at_steps(boxes, halvings), at_steps(boxes + 1, halvings)
            share = ((places - lo) / (hi - lo))[:, None]
            weights = np.where(corners, share, 1 - share).prod(axis=2)
            return np.asarray((weights * values).sum(axis=1))

        for halvings in range(_FOR_A_BEND + 1):
            if not len(rows):
                break
            boxes = np.floor(in_steps(points[rows], halvings)).astype(int)
            first, own = distinct_rows(boxes)
            boxes = boxes[first]
            nodes = 2 * boxes[:, None] + half_steps
            values = self(nodes, halvings + 1)[0]
            middles = by_lines(at_steps(boxes + 0.5, halvings), boxes, values[:, :-1])
            misfit = np.abs(middles - values[:, -1])[own]
            unseen = (self.cases_at(nodes, halvings + 1)[own] != cases[rows, None]).all(axis=1)
            bent[rows] = (misfit >= ROUGH) | unseen
            lines = by_lines(points[rows], boxes[own], _filled(values)[own, :-1])
            found[rows] = np.where(bent[rows], np.nan, lines)
            partly = np.isnan(misfit) & np.isfinite(values[own]).any(axis=1)
            rows = rows[bent[rows] | (partly & (halvings < _FOR_A_FAILURE))]
        return found, bent


def _filled(values: Array) -> Array:
    """A failed node gets the mean of the others in its box, if they are alike.

    So a sliver in which the function fails leaves no hole in the mass.
    """
    least, most = (f.reduce(values, axis=1, keepdims=True) for f in (np.fmin, np.fmax))
    mean = np.where(most - least < 4 * ROUGH, (least + most) / 2, np.nan)
    return np.where(np.isnan(values), mean, values)
