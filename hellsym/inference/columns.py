"""Many problems are worked on at once, as the rows of arrays. These are the tools for that."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from hellsym.likelihood.values import Array


@dataclass(frozen=True)
class Columns:
    """Arrays of one length. ``[...]`` picks rows of them all, and ``+`` appends rows."""

    def __getitem__(self, chosen: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return type(self)(*(a + b if isinstance(a, Columns) else np.r_[a, b] for a, b in pairs))


def greatest(values: Array, groups: Array, count: int) -> Array:
    """The greatest value in each of ``count`` groups; −∞ in an empty one."""
    top = np.full(count, -np.inf)
    np.fmax.at(top, groups, values)
    return top


def log_sums(logs: Array, groups: Array, count: int) -> Array:
    """log Σ exp over each group."""
    shift = np.nan_to_num(greatest(logs, groups, count), posinf=0, neginf=0)
    return np.asarray(shift + np.log(np.bincount(groups, np.exp(logs - shift[groups]), count)))


def runs(starts: Array, lengths: Array) -> Array:
    """start, start + 1, ... for each start and length, joined into one array."""
    offsets = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    return np.asarray(offsets + np.arange(lengths.sum()))


def with_midpoints(rows: Array) -> Array:
    """Sorted rows, with the midpoint between each two neighbours."""
    return np.sort(np.hstack([rows, (rows[:, 1:] + rows[:, :-1]) / 2]))


def is_summit(rows: Array) -> Array:
    """Which entries are no lower than their neighbours along the last axis."""
    padded = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(1, 1)], constant_values=-np.inf)
    return np.asarray((rows >= padded[..., :-2]) & (rows >= padded[..., 2:]))


def first_true(holds: Callable[[Array], Array], start: Array, stop: Array) -> Array:
    """Many binary searches at once: the first index in [start, stop) that ``holds``, else stop."""
    while (searching := start < stop).any():
        middle = np.where(searching, (start + stop) // 2, 0)
        found = holds(middle)
        start = np.where(searching & ~found, middle + 1, start)
        stop = np.where(searching & found, middle, stop)
    return start
