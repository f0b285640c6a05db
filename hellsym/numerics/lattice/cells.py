"""The polynomial that serves the *cell* about a node of a lattice.

A node is *fit* for a cell if the function is known there, and in the cell's own *case*. Beside a
kink, or where the function fails, the window is moved aside until all its nodes are fit. The
polynomial is fitted to those, and to the fit nodes of the windows that were tried on the way.
"""

from typing import NamedTuple

import numpy as np

from hellsym.numerics.lattice.nodes import Array, Nodes
from hellsym.numerics.lattice.windows import NodeWindow

_NOISY = 5.0
"""A cell whose error is within this factor of its nearest node's gains little from a finer one."""

_Key = tuple[int, ...]
"""A case, and the steps from the origin to a cell."""


class FittedCell(NamedTuple):
    """By default, one that has no window."""

    error: float = np.inf
    is_final: bool = False
    coefficients: Array | None = None


class Cells:
    """Those of one spacing and degree, each made when it is first needed."""

    def __init__(self, window: NodeWindow, nodes: Nodes) -> None:
        self.window, self._nodes = window, nodes
        self._made: dict[_Key, FittedCell] = {}

    def __call__(self, table: Array) -> list[FittedCell]:
        """For rows of a case and some steps."""
        keys, window = [*map(tuple, table.tolist())], self.window
        shifts = {key: window.shifts for key in keys if key not in self._made}
        gathered: dict[_Key, list[tuple[Array, Array, Array]]] = {key: [] for key in shifts}
        while shifts:
            cells = np.array([*shifts])
            steps = np.array([left[0] for left in shifts.values()])[:, None] + window.steps
            nodes = cells[:, None, 1:] + steps
            values, errors = self._nodes(nodes, window.halvings)
            fit = self._nodes.cases_at(nodes, window.halvings) == cells[:, :1]
            fit &= np.isfinite(values + errors)
            for k, key in enumerate([*shifts]):
                gathered[key].append((steps[k, fit[k]], values[k, fit[k]], errors[k, fit[k]]))
                left = shifts.pop(key)
                if fit[k].all():
                    self._made[key] = self._fitted(gathered[key])
                    continue
                gaps = ((left[:, None] - steps[k, ~fit[k]]) ** 2).sum(axis=2)
                if len(clear := left[(gaps > window.radius**2).all(axis=1)]):
                    shifts[key] = clear
                else:
                    self._made[key] = FittedCell()
        return [self._made[key] for key in keys]

    def _fitted(self, gathered: list[tuple[Array, Array, Array]]) -> FittedCell:
        steps, values, errors = map(np.concatenate, zip(*gathered, strict=True))
        coefficients, error = self.window.fitted(steps, values)
        return FittedCell(error + errors[0], error < _NOISY * errors[0], coefficients)
