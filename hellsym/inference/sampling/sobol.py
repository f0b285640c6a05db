"""Sobol's quasi-random points, which cover a cube more evenly than random ones.

They are those of ``scipy.stats.qmc.Sobol``, whose import takes as long as a whole posterior.
"""

import numpy as np

from hellsym.likelihood.values import Array

_BITS = 30
_RECURRENCES = (
    (0b11, [1]),
    (0b111, [1, 3]),
    (0b1011, [1, 3, 1]),
    (0b1101, [1, 1, 1]),
    (0b10011, [1, 1, 3, 3]),
    (0b11001, [1, 3, 5, 13]),
    (0b100101, [1, 1, 5, 5, 17]),
    (0b101001, [1, 1, 5, 5, 5]),
    (0b101111, [1, 1, 7, 11, 19]),
)
"""For each coordinate after the first: a primitive polynomial, and the first direction numbers."""


def sobol(dimension: int, power: int) -> Array:
    """2^power points inside the unit cube, with their digits flipped by a fixed random shift."""
    numbers = [[1] * power, *(_continued(*each, power) for each in _RECURRENCES)][:dimension]
    points = np.random.default_rng(0).integers(2**_BITS, size=(1, dimension))
    for k, directions in enumerate(np.transpose(numbers), 1):
        points = np.vstack([points, points ^ (directions << _BITS - k)])
    return np.asarray((points + 0.5) / 2**_BITS)


def _continued(polynomial: int, first: list[int], count: int) -> list[int]:
    degree, numbers = len(first), [*first]
    while len(numbers) < count:
        following = numbers[-degree]
        for lag in range(1, degree + 1):
            following ^= (polynomial >> degree - lag & 1) * numbers[-lag] << lag
        numbers.append(following)
    return numbers[:count]
