"""Interpolation at Chebyshev's points. The last coefficients of a series show its error."""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev


@cache
def nodes_and_series(degree: int) -> tuple[Any, Any]:
    """The points from −1 to 1, and the matrix that takes a row of values there to its series.

    >>> nodes, to_series = nodes_and_series(2)
    >>> ((nodes**2) @ to_series).round(3) + 0
    array([0.5, 0. , 0.5])
    """
    nodes = chebyshev.chebpts2(degree + 1)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, degree)).T
