"""Integrals over (0, 1), for many rows at once, by the trapezoidal rule.

The integrand is analytic and vanishes quickly at both ends, so each halving of the step about
squares the error. The change that the last halving made is the error of the rule before it, and is
reported as that of the last. Each row's grid has a seeded shift of its own, which makes the errors
of different rows independent: they add in squares.
"""

from collections.abc import Callable, Sequence

import numpy as np

from hellsym.verification.floats import Array

RowFunctions = Callable[[Array, Array], Array]
"""From some rows, and coordinates of shape (rows, points), to two functions ≥ 0."""

_LEAST_NODES, _LEAST_IN_ALL = 24, 256  # on the first grid of a row, and of all the rows
_HALVINGS = 7
_NEGLIGIBLE = 1e-11  # of a row's integral; no nodes are added beyond the last that is larger
_NOISE = 1e-4  # below this relative error, one that no longer halves is rounding


class ShiftedRule:
    """The integrals of two functions on each row, as far as they are known."""

    def __init__(self, integrand: RowFunctions, present: Array, seed: int) -> None:
        """The rows that are not ``present`` have nothing to integrate."""
        count = len(present)
        self._integrand, self._shifts = integrand, np.random.default_rng(seed).random(count)
        self._nodes = max(_LEAST_NODES, _LEAST_IN_ALL // count)
        self._origins = self._shifts / self._nodes
        self._span = np.array([np.full(count, np.inf), np.full(count, -np.inf)])
        """The first and the last node at which a row was not negligible."""
        self.values, self.errors = np.zeros((2, 2, count))
        self._rows = np.flatnonzero(present)
        self.points = 0
        if len(self._rows):
            self._add(np.arange(self._nodes) / self._nodes + self._origins[self._rows, None])
            self.halve(np.full((2, 1), -1))

    def halve(self, allowed: Array) -> None:
        """Halve the step on the rows whose error is more than is allowed. The others are done."""
        self._rows = rows = self._rows[(self.errors[:, self._rows] > allowed).any(0)]
        if not len(rows):
            return
        step, origins, (first, last) = 1 / self._nodes, self._origins[rows], self._span[:, rows]
        first, last = np.where(first <= last, (first - step, last + step), [[0], [1]])
        start = np.floor((first - origins) / step + 0.25)
        count = int(np.max((last - origins) / step - start) + 0.75)
        self._nodes, before = 2 * self._nodes, self.values[:, rows]
        self.values[:, rows] /= 2
        self._add((origins + (start + 0.5) * step)[:, None] + step * np.arange(count))
        self.errors[:, rows] = abs(self.values[:, rows] - before)

    def _add(self, nodes: Array) -> None:
        rows = self._rows
        terms = self._integrand(rows, nodes.clip(0, 1))
        terms *= ((nodes > 0) & (nodes < 1)) / self._nodes
        self.values[:, rows] += terms.sum(-1)
        matters = (terms > _NEGLIGIBLE * self.values[:, rows, None]).any(0)
        self._span[0, rows] = np.minimum(self._span[0, rows], np.where(matters, nodes, 2).min(1))
        self._span[1, rows] = np.maximum(self._span[1, rows], np.where(matters, nodes, -1).max(1))
        self.points += nodes.size


def refine(
    rules: Sequence[ShiftedRule], weights: Array, beside: Array, tolerances: Array
) -> tuple[Array, Array]:
    """Each row's integrals plus what is ``beside`` them, and the errors of their weighted sums."""
    before = np.full(2, np.inf)
    for halving in range(_HALVINGS + 1):
        values = beside + sum(rule.values for rule in rules)
        totals = values @ weights
        errors = np.sqrt(sum(rule.errors**2 for rule in rules) @ weights**2)
        stuck = (errors > before / 2) & (errors < _NOISE * totals)
        if halving == _HALVINGS or not np.any((errors > tolerances * totals) & ~stuck):
            break
        allowed = tolerances * totals / np.sqrt(len(rules) * weights @ weights)
        for rule in rules:
            rule.halve(allowed[:, None])
        before = errors
    return values, errors
