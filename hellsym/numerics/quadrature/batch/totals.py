"""Integrals of many problems at once, held as logarithms so that none underflows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Totals(NamedTuple):
    """Each field has a row for each integrand, and a column for each problem."""

    size: Floats
    """The logarithm of the integral of the absolute value; nan where there is no answer."""
    ratio: Floats
    """The integral, as a fraction of that."""
    error: Floats
    """Its error, as a fraction of that."""

    @staticmethod
    def zeros(shape: tuple[int, ...]) -> "Totals":
        return Totals(np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape))

    def put(self, columns: Indices | Mask, other: "Totals") -> None:
        """Overwrite some problems."""
        for ours, theirs in zip(self, other, strict=True):
            ours[:, columns] = theirs

    def take(self, columns: Indices | Mask) -> "Totals":
        """Some of the problems."""
        return Totals(*(field[:, columns] for field in self))

    def summed(self) -> "Totals":
        """The sum along a last, third axis."""
        top = self.size.max(axis=-1, keepdims=True)
        weights = np.where(self.size == -np.inf, 0, np.exp(self.size - top))
        total = weights.sum(axis=-1)
        ratio, error = (
            np.where(weights == 0, 0, weights * field).sum(axis=-1) / np.where(total == 0, 1, total)
            for field in (self.ratio, self.error)
        )
        return Totals(top[..., 0] + np.log(total), ratio, error)

    def __add__(self, other: "Totals") -> "Totals":  # type: ignore[override]
        return Totals(*(np.stack(two, axis=-1) for two in zip(self, other, strict=True))).summed()


Sampler = Callable[[Indices, Floats, Floats, bool], Totals]
"""(problems, a row of nodes for each, their tolerances, whether to bound the rounding) -> values.

The values have the nodes along their third axis.
"""
