"""Polynomials that stand in for a costly, smooth function wherever many of its values are wanted.

Space is divided into unit cubes, and each *tile* into halves along every axis. A tile that holds
enough of the points of one call is interpolated at Chebyshev nodes. If the polynomial is not
accurate, the points go on to the smaller tiles. The points that no tile takes are evaluated singly.
Tiles are kept, but which of them a call uses depends on its own points alone.
"""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

_Array = NDArray[Any]

_DEGREE = 12
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_AMPLIFICATION = 3.0
"""Interpolation along one axis magnifies the errors at the nodes by less than this."""
_EVEN = 100.0
"""A tile whose error is within this factor of its best node's gains little from being halved."""
_WORTHWHILE = 3
"""A tile is made for a call that has at least one point in it for so many of its nodes."""
_LEVELS = 6
REACH = 12
"""No tile lies farther from the origin."""
_RUN = 2
"""On a line, so many neighbours are made together."""

_Key = tuple[float, ...]
"""A level, and the corner of a tile in units of its side."""


class _Tile(NamedTuple):
    coefficients: _Array
    """Of Chebyshev polynomials, with an axis for each coordinate."""
    error: float
    is_final: bool
    """Whether smaller tiles would do no better."""

    def __call__(self, t: _Array) -> _Array:
        """At rows of coordinates between −1 and 1."""
        first, *others = chebyshev.chebvander(t.T, _DEGREE)
        total = np.tensordot(first, self.coefficients, 1)
        for polynomials in others:
            total = np.einsum("pk...,pk->p...", total, polynomials)
        return total


class Tiles:
    """The tiles of a function, which takes rows of coordinates to values and their errors.

    >>> tiles = Tiles(lambda u: (np.sin(u[:, 0] * u[:, 1]), np.zeros(len(u))))
    >>> covered, values, errors = tiles(np.array([[0.5, 0.5]] * 100 + [[3.5, 0.5]]), 1e-9)
    >>> int(covered.sum()), bool(abs(values[0] - np.sin(0.25)) < errors[0] < 1e-9)
    (100, True)
    """

    def __init__(self, function: Callable[[_Array], tuple[_Array, _Array]]) -> None:
        self._function = function
        self._tiles: dict[_Key, _Tile] = {}

    def __call__(self, points: _Array, tolerance: _Array | float) -> tuple[_Array, _Array, _Array]:
        """Which points a tile covers, and the values and errors there."""
        covered, (values, errors) = np.zeros(len(points), bool), np.zeros((2, len(points)))
        allowed = np.broadcast_to(tolerance, len(points))
        # On a line a tile costs no more than one point does, and the call is the expense.
        line = points.shape[1] == 1
        fewest = 1 if line else len(_NODES) ** points.shape[1] / _WORTHWHILE
        within = (np.abs(points) < REACH).all(axis=1)
        for level in range(_LEVELS):
            if len(rows := np.flatnonzero(within & ~covered)) < fewest:
                break
            scaled = points * 2**level
            rows = rows[np.lexsort(np.floor(scaled[rows]).T)]
            borders = np.flatnonzero(np.diff(np.floor(scaled[rows]), axis=0).any(axis=1)) + 1
            crowds = {
                (level, *np.floor(scaled[own[0]])): own
                for own in np.split(rows, borders)
                if len(own) >= fewest
            }
            wanted = crowds.keys() - self._tiles.keys()
            if line:
                wanted = {(level, k // _RUN * _RUN + j) for _, k in wanted for j in range(_RUN)}
            self._make(sorted(wanted))
            for key, own in crowds.items():
                tile = self._tiles[key]
                final = tile.is_final or (line and level == _LEVELS - 1)
                if len(served := own[final | (tile.error < allowed[own])]):
                    covered[served], errors[served] = True, tile.error
                    values[served] = tile(2 * (scaled[served] - key[1:]) - 1)
        return covered, values, errors

    def _make(self, keys: list[_Key]) -> None:
        if keys:
            table, size = np.array(keys)[:, None], len(keys[0]) - 1
            nodes = (np.array([*product(_NODES, repeat=size)]) + 1) / 2
            points = (table[..., 1:] + nodes) / 2 ** table[..., :1]
            found = self._function(points.reshape(-1, size))
            values, errors = np.reshape(found, (2, len(keys), *[len(_NODES)] * size))
            self._tiles.update(zip(keys, map(_fitted, values, errors), strict=True))


def _fitted(values: _Array, errors: _Array) -> _Tile:
    """A tile with no known node is unknown throughout."""
    if not np.isfinite(values + errors).all():
        return _Tile(np.nan * values, np.inf, bool(np.isnan(values).all()))
    series = values
    for _ in range(values.ndim):
        series = np.tensordot(series, _TO_SERIES, (0, 1))
    misfit = np.abs(series)[np.indices(series.shape).max(axis=0) >= _DEGREE - 1].sum()
    error = misfit + _AMPLIFICATION**values.ndim * errors.max()
    return _Tile(series, error, error < _EVEN * errors.min())
