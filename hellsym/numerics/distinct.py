"""The distinct rows of a table. ``numpy.unique`` is several times slower on whole rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def distinct_rows(table: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first stands, in ascending order of the rows; and which each row is.

    >>> distinct_rows(np.array([[2, 1], [1, 5], [2, 1]]))
    (array([1, 0]), array([1, 0, 1]))
    """
    order = np.lexsort(table.T[::-1]) if table.size else np.arange(len(table))
    ascending, is_first, which = table[order], np.ones(len(table), bool), np.empty_like(order)
    is_first[1:] = (ascending[1:] != ascending[:-1]).any(axis=1)
    which[order] = np.cumsum(is_first) - 1
    return order[is_first], which
