"""Terms whose sum can follow a smooth log wherever a posterior has mass."""

from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from hellsym.likelihood.values import Array

_HIGHEST = 10
"""The highest degree in one coordinate."""
_BEND = 3.0
"""In standard deviations. Far beyond it the terms are straight lines, as a power law is."""


class SmoothTerms(NamedTuple):
    """Polynomials in a bounded function of each coordinate, and a line for each of its tails."""

    centre: Array
    spread: Array
    most: int
    """The number of terms that may mix coordinates."""
    coefficients: Array | None = None

    @classmethod
    def about(cls, points: Array, weights: Array, most: int) -> "SmoothTerms":
        """For the mass that some weighted rows of coordinates show."""
        points, weights = points[weights > 0], weights[weights > 0]
        centre = weights @ points
        return cls(centre, np.sqrt(weights @ (points - centre) ** 2) + np.finfo(float).tiny, most)

    def times(self, coefficients: Array) -> "SmoothTerms":
        """With a coefficient for each term."""
        return self._replace(coefficients=coefficients)

    def at(self, points: Array) -> Array:
        """A column for each term."""
        z = ((points - self.centre) / self.spread).T
        length = np.hypot(z, _BEND)
        powers = chebvander(z / length, _HIGHEST).swapaxes(1, 2)
        first, *others = (
            own[k] for own, k in zip(powers, _degrees(len(z), self.most).T, strict=True)
        )
        for factor in others:
            first *= factor
        return np.vstack([first, z, length]).T

    def total(self, points: Array) -> Array:
        """Their sum."""
        return np.asarray(self.at(points) @ self.coefficients)


@cache
def _degrees(size: int, most: int) -> Array:
    """All the terms up to some total degree, and higher ones in each coordinate alone."""
    total = max(k for k in range(_HIGHEST + 1) if comb(size + k, k) <= most)
    choices = combinations_with_replacement(range(size + 1), total)
    mixed = [np.bincount(chosen, minlength=size + 1)[:size] for chosen in choices][:-1]
    return np.vstack(
        [*mixed, *(k * np.eye(size, dtype=int) for k in range(total + 1, _HIGHEST + 1))]
    )
