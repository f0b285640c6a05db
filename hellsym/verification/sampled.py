"""d² in floats, for a block of many rows or for an observation of several variables.

Each variable's range is cut at the faces of both densities, given the variables before it. Each
interval is stretched by a double-exponential map, so that the sliver between a face and its moved
copy gets as many points as the bulk. The mass is integrated too, and what it lacks counts as error.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from sympy import Symbol

from hellsym.model import Model, RowBlock
from hellsym.verification.cubature import RowIntegrals, cubature
from hellsym.verification.effort import Inaccurate, Meter
from hellsym.verification.faces import cuts_of, faces_of, is_inside, mapped
from hellsym.verification.floats import Array, Place, Workspace, exp
from hellsym.verification.panels import Approximation

_LOOSEST = 0.02  # the relative error beyond which a distance is not returned
_ROUNDING = 4e-16  # of a parameter, once the step is added to it
_UNITS_A_POINT = 0.1  # of a ``Meter``, for each variable
_UNSEEN = 1e-31  # a row whose d² is smaller may have the same density in floats at both points


def distinct_rows(block: RowBlock, most: int) -> list[tuple[dict[Symbol, Array], Array]]:
    """The columns and the weights of a block's distinct rows, in parts of at most so many."""
    table = np.array([np.zeros(len(block.rows)), *block.columns.values()]).T
    table, places = np.unique(table, axis=0, return_inverse=True)
    weights = np.bincount(places.ravel(), block.weights)
    kept = np.flatnonzero(weights)
    return [
        (dict(zip(block.columns, table[rows].T[1:, :, None], strict=True)), weights[rows])
        for rows in np.array_split(kept, len(kept) // most + 1)
        if len(rows)
    ]


class FloatRows(ABC):
    """Some rows, at one point of the ranges."""

    def __init__(
        self,
        model: Model,
        columns: Mapping[Symbol, Array],
        weights: Array,
        point: Mapping[Symbol, float],
        meter: Meter,
    ) -> None:
        self._model, self._columns, self._weights = model, columns, weights
        self._point, self._meter, self._faces = point, meter, faces_of(model)

    def measure(
        self, step: Mapping[Symbol, float], tolerance: float, compound: bool
    ) -> Approximation:
        """The sum of d² over the rows; if ``compound``, that of −2 log(1 − d²/2)."""
        moved = {s: value + step.get(s, 0) for s, value in self._point.items()}
        laws = [self._workspace(values) for values in (self._point, moved)]
        with np.errstate(all="ignore"):
            found = self._integrals(laws, frozenset(step), tolerance)
        distances, masses = found.values
        self._meter.spend(found.points * len(self._faces) * _UNITS_A_POINT)
        total = distances @ self._weights
        # Of the mass that is lacking, the part that the rule's error does not explain.
        lost = abs((masses - 1) @ self._weights) - found.errors[1]
        lost = 0 if self._model.intensity else max(lost, 0) / self._weights.sum()
        rounding = max(
            _ROUNDING * max(abs(self._point[s]), abs(d)) / abs(d) for s, d in step.items()
        )
        error = found.errors[0] + (lost + rounding) * total
        if not lost <= _LOOSEST:
            raise Inaccurate(f"Quadrature finds a mass that is off by {lost:.3g}.")
        if not error <= _LOOSEST * total:
            raise Inaccurate("The integral of (√p − √q)² does not settle in floats.")
        error += _UNSEEN * self._weights.sum()
        if compound and not self._model.intensity:
            total = -2 * np.log1p(-np.minimum(distances / 2, 1 - 1e-16)) @ self._weights
        return Approximation(float(total), float(error))

    @abstractmethod
    def _integrals(
        self, laws: list[Workspace], moving: frozenset[Symbol], tolerance: float
    ) -> RowIntegrals:
        """d² between two laws and the mass of the first, on each row."""

    def _workspace(self, values: Mapping[Symbol, float]) -> Workspace:
        return Workspace({s: np.float64(value) for s, value in values.items()} | {**self._columns})


class NestedRows(FloatRows):
    """Rows of several variables. The k-th interval of each is the unit (k, k + 1) of an axis.

    A whole-number variable is integrated as a step function.
    """

    def _integrals(
        self, laws: list[Workspace], moving: frozenset[Symbol], tolerance: float
    ) -> RowIntegrals:
        def integrand(rows: Array, coordinates: list[Array]) -> tuple[Array, Array]:
            inner = [law.on_rows(rows) for law in laws]
            logs: list[Array] = [0.0, 0.0]
            for faces, v in zip(self._faces, coordinates, strict=True):
                cuts = cuts_of(faces, inner, moving, self._meter)
                place, log_slope = mapped(cuts, v, faces.discrete)
                logs = [
                    np.where(is_inside(faces, place, law), log + log_slope, -np.inf)
                    for law, log in zip(inner, logs, strict=True)
                ]
                inner = [law.within(faces.variable, place) for law in inner]
            density = self._model.density
            p, q = (exp(log + law.log(density)) for law, log in zip(inner, logs, strict=True))
            return (np.sqrt(p) - np.sqrt(q)) ** 2, p

        lengths, anywhere = [], laws[0].on_rows(slice(0, 1))
        for faces in self._faces:
            lengths.append(len(cuts_of(faces, [anywhere, anywhere], moving, self._meter)) - 1)
            anywhere = anywhere.within(faces.variable, Place(np.nan, 0.0))
        return cubature(integrand, lengths, self._weights, tolerance)
