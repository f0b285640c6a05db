"""What the logarithms at a few places say about a peak between them. Each row is one interval."""

import numpy as np

from hellsym.model.cumulative.rays import Array

RESOLVED = 2.0  # a peak is seen once its logarithm falls by less than this to the next node


def without_nan(logs: Array) -> Array:
    """The logarithms, with no mass where there is no value."""
    return np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf)


def is_summit(logs: Array) -> Array:
    """Which places of each row are higher than their neighbours."""
    padded = np.pad(logs, ((0, 0), (1, 1)), constant_values=-np.inf)
    return np.asarray((logs > padded[:, :-2]) & (logs >= padded[:, 2:]))


def fall_beside_summit(logs: Array) -> Array:
    """How much higher than its top node a peak inside a panel may be, if it is log-concave."""
    best, rows = logs.argmax(axis=1), np.arange(len(logs))
    k = np.clip(best, 1, logs.shape[1] - 2)
    fall = logs[rows, k] - np.minimum(logs[rows, k - 1], logs[rows, k + 1])
    return np.where(best == k, fall, 0)


def hides_a_peak(logs: Array, nodes: Array) -> Array:
    """Whether a log has its peak in a panel whose symmetric nodes are too far apart for it."""
    inside = fall_beside_summit(without_nan(logs)) > RESOLVED
    beside_an_end = _peaks_after_first(logs, nodes) | _peaks_after_first(logs[:, ::-1], nodes)
    return np.asarray(inside | (beside_an_end & (np.ptp(logs, axis=1) > RESOLVED)))


def _peaks_after_first(logs: Array, nodes: Array) -> Array:
    """Whether the parabola through three nodes rises at the first, yet is lower at the second."""
    first, second = (np.diff(logs[:, :3]) / np.diff(nodes[:3])).T
    slope = first + (first - second) * (nodes[1] - nodes[0]) / (nodes[2] - nodes[0])
    return np.asarray((slope > 0) & (logs[:, 0] - logs[:, 1] > 0))
