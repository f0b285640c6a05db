"""Coordinates in which a power law in the parameters is a plane. They do not depend on the data."""

from collections.abc import Collection

import numpy as np
from sympy import Symbol, oo

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.values.places import Anchored, AnchoredPoint, Array
from hellsym.numerics.arrays import on_arrays
from hellsym.symbolic.signs.domain import Domain


class LogCoordinates:
    """Of some symbols, in the order of their ranges."""

    def __init__(self, symbols: Collection[Symbol], domain: Domain) -> None:
        self.symbols = [s for s in domain.ranges if s in symbols]
        self._axes = {s: _LogAxis(s, domain, self.symbols[:k]) for k, s in enumerate(self.symbols)}

    def __call__(self, places: AnchoredPoint) -> Array:
        """A row for each place."""
        columns = np.broadcast_arrays(*(axis.coordinate(places) for axis in self._axes.values()))
        return np.column_stack([column.ravel() for column in columns])

    def places(self, points: Array) -> AnchoredPoint:
        """The inverse."""
        places: dict[Symbol, Anchored] = {}
        for (s, axis), v in zip(self._axes.items(), points.T, strict=True):
            places[s] = axis.place(v, places)
        return places


class _LogAxis:
    """A coordinate on the whole line, in which a power of the distance from an end is straight.

    An end counts if it is a number, or a formula in the ``earlier`` symbols.
    """

    def __init__(self, symbol: Symbol, domain: Domain, earlier: list[Symbol]) -> None:
        self._symbol, self._earlier = symbol, earlier
        self._ends = {
            side: on_arrays(end, earlier)
            for side, end in zip((1, -1), domain.ranges[symbol], strict=True)
            if symbols_in(end) <= {*earlier} and not end.has(oo, -oo)
        }

    def _ends_at(self, places: AnchoredPoint) -> dict[int, Array]:
        values = [places[s].value for s in self._earlier]
        return {side: end(*values) for side, end in self._ends.items()}

    def coordinate(self, places: AnchoredPoint) -> Array:
        """nan outside the range."""
        place = places[self._symbol]
        v = np.zeros(()) if self._ends else np.arcsinh(place.value)
        for side, end in self._ends_at(places).items():
            plain = np.log(side * ((place.anchor - end) + place.offset))
            v = v + side * np.where(place.anchor == end, place.log_distance, plain)
        return np.asarray(v)

    def place(self, v: Array, earlier: AnchoredPoint) -> Anchored:
        """The values of the parameter, measured from the nearer end."""
        ends, ones = self._ends_at(earlier), np.ones(len(v))
        if not ends:
            return Anchored.at(0 * ones, np.sinh(v))
        if len(ends) == 1:
            ((side, end),) = ends.items()
            return Anchored(end * ones, side * ones, side * v)
        lo, hi = ends.values()
        distance = np.log(hi - lo) - np.logaddexp(0, np.abs(v))
        return Anchored(np.where(v > 0, hi, lo), np.where(v > 0, -1.0, 1.0), distance)
