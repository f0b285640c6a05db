"""Polynomials that are fitted to a round *window* of nodes on a lattice, and their errors."""

from functools import cache, lru_cache
from itertools import product

import numpy as np

from hellsym.numerics.lattice.nodes import Array, spacing

_SAFETY = 2.0
"""For the terms of still higher degree, and for terms that cancel at the nodes."""
_UNSEEN = 1e-9
"""A few mixed terms have no misfit: at the nodes of a round window they equal lower ones."""


class NodeWindow:
    """The nodes and the terms for one spacing and degree.

    Places are counted in steps from the middle of the *cell* that is served, which is a unit cube.
    """

    def __init__(self, dimension: int, halvings: int, degree: int) -> None:
        self.halvings, self.radius = halvings, degree // 2 + 1
        """Along each axis there are two more nodes than terms, so that a misfit must show."""
        self.steps = _ball(self.radius, dimension)
        self.shifts = _ball(self.radius + 1, dimension)
        """The moves that leave the window near enough to its cell, the shortest first."""
        degrees = np.array([*product(range(degree + 3), repeat=dimension)])
        total = degrees.sum(axis=1)
        self._degrees = degrees[total <= degree]
        self._neglected = degrees[(degree < total) & (total <= degree + 2)]
        self._in_cell = np.array([*product((-0.5, 0, 0.5), repeat=dimension)])
        self._fitting = lru_cache(maxsize=256)(self._fitting_at)

    def terms(self, steps: Array, degrees: Array | None = None) -> Array:
        """A column for each term, at rows of steps.

        They are powers of a sinh and a cosh, so that the sinh of a coordinate is fitted exactly.
        """
        degrees = self._degrees if degrees is None else degrees
        t, rim = steps.T * spacing(self.halvings), self.radius * spacing(self.halvings)
        even = (np.sinh(t / 2) / np.sinh(rim / 2)) ** 2
        powers = [np.ones(t.shape), np.sinh(t) / np.sinh(rim)]
        while len(powers) <= degrees.max():
            powers.append(powers[-2] * even)
        by_axis = zip(np.swapaxes(powers, 0, 1), degrees.T, strict=True)
        first, *others = (own[wanted] for own, wanted in by_axis)
        for factor in others:
            first *= factor
        return np.asarray(first.T)

    def fitted(self, steps: Array, values: Array) -> tuple[Array, float]:
        """The coefficients, by least squares on some nodes; and the greatest error in the cell."""
        at_nodes, inverse, sensitivity = self._fitting(steps.tobytes())
        rises = values - values[0]
        coefficients = inverse @ rises
        misfit = np.abs(at_nodes @ coefficients - rises).max()
        coefficients[0] += values[0]
        return coefficients, sensitivity * float(misfit)

    def _fitting_at(self, packed: bytes) -> tuple[Array, Array, float]:
        """The terms at the nodes, their inverse, and the error in the cell for a unit of misfit.

        That is the worst that any of the first neglected terms would give.
        """
        steps = np.frombuffer(packed, int).reshape(-1, self.steps.shape[1])
        at_nodes, neglected = self.terms(steps), self.terms(steps, self._neglected)
        inverse = np.linalg.pinv(at_nodes)
        taken_for = inverse @ neglected
        misfits = np.abs(at_nodes @ taken_for - neglected).max(axis=0)
        errors = self.terms(self._in_cell) @ taken_for - self.terms(self._in_cell, self._neglected)
        seen = misfits > _UNSEEN
        return at_nodes, inverse, _SAFETY * float(np.abs(errors[:, seen] / misfits[seen]).max())


window_for = cache(NodeWindow)


def _ball(radius: int, dimension: int) -> Array:
    """The whole steps that are no longer than ``radius``, the shortest first."""
    steps = np.array([*product(range(-radius, radius + 1), repeat=dimension)])
    squares = (steps**2).sum(axis=1)
    return np.asarray(steps[np.argsort(squares, kind="stable")[: (squares <= radius**2).sum()]])
