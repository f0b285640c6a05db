"""Terms whose sum can follow a smooth log wherever a posterior has mass.

They are the products of powers of coordinates in which the posterior is uncorrelated. Far from the
mass, each goes on as a straight line from the centre, as the log of a power law does.
"""

from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from hellsym.likelihood.values import Array

_HIGHEST = 6
"""The highest degree."""
_REACH = 12.0
"""In standard deviations. About here the terms become straight."""
_SLIGHT = 1e-12
"""The least variance along any direction, in units of those of the coordinates."""


class SmoothTerms(NamedTuple):
    """Some terms, and perhaps a coefficient for each."""

    centre: Array
    to_units: Array
    """Takes a step from the centre to uncorrelated coordinates, in units of the reach."""
    most: int
    """The number of terms that may mix coordinates."""
    coefficients: Array | None = None

    @classmethod
    def about(cls, points: Array, weights: Array, most: int) -> "SmoothTerms":
        """For the mass that some weighted rows of coordinates show."""
        points, weights = points[weights > 0], weights[weights > 0]
        centre = weights @ points
        spread = np.sqrt(weights @ (points - centre) ** 2) + np.finfo(float).tiny
        z = (points - centre) / spread
        correlations = (z.T * weights) @ z + _SLIGHT * np.eye(len(centre))
        # Shapes are mostly declared last. Their long tails are best kept on an axis of their own.
        root = np.linalg.cholesky(correlations[::-1, ::-1])[::-1, ::-1]
        return cls(centre, np.linalg.inv(root) / spread / _REACH, most)

    def times(self, coefficients: Array) -> "SmoothTerms":
        """With a coefficient for each term."""
        return self._replace(coefficients=coefficients)

    def at(self, points: Array) -> Array:
        """A column for each term."""
        z = self.to_units @ (points - self.centre).T
        stretch = (1 + (z**2).sum(axis=0) ** 4) ** (1 / 8)
        z /= stretch
        terms: dict[tuple[int, ...], Array] = {(): stretch}
        for axes in _products(len(z), self.most):
            terms[axes] = terms[axes[:-1]] * z[axes[-1]]
        return np.array([*terms.values()][1:]).T

    def total(self, points: Array) -> Array:
        """Their sum."""
        return np.asarray(self.at(points) @ self.coefficients)


@cache
def _products(size: int, most: int) -> list[tuple[int, ...]]:
    """The axes of each term's factors: all up to some degree, and higher powers of one axis."""
    degrees = range(1, _HIGHEST + 1)
    return [
        axes
        for degree in degrees
        for axes in combinations_with_replacement(range(size), degree)
        if comb(size + degree, degree) <= most or axes[0] == axes[-1]
    ]
