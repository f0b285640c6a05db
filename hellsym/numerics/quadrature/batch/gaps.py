"""Integrals over many short gaps, by the rules of Clenshaw and Curtis.

Each rule keeps the nodes of the one before. Gauss's rules, which have no node at an end, would
miss a step there.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from hellsym.numerics.chebyshev import nodes_and_series
from hellsym.numerics.quadrature.batch.totals import Floats, Indices, Mask, Totals

_FIRST_DEGREE = 4
_AGREED = 3e-8
"""Between two rules. The second has at least half as many digits again."""
_ROUNDING = 1e-14
"""Of a large log."""

GapSampler = Callable[[Indices, Floats], tuple[Floats, Floats | float]]
"""(gaps, a column of nodes for each) -> logs and signs, with a first axis for integrands."""


def across_gaps(
    sample: GapSampler,
    lo: Floats,
    hi: Floats,
    most_degree: int,
    units: Callable[[Floats], Floats] | None = None,
) -> Totals:
    """From the first rule that agrees with the one before; the size is nan if there is none.

    They must agree as a share of the integral itself. ``units`` may give greater logs in its place,
    from those of all the gaps.
    """
    middle, half, gaps = (hi + lo) / 2, (hi - lo) / 2, np.arange(len(lo))

    def at(nodes: Floats) -> Floats:
        return np.array(np.broadcast_arrays(*sample(gaps, middle[gaps] + half[gaps] * nodes)))

    degree = _FIRST_DEGREE
    known = at(_rule(degree)[0])
    found = Totals(*np.full((3, known.shape[1], len(lo)), np.nan))
    while True:
        logs, signs = known
        top = logs.max(axis=1)
        sizes = np.exp(logs - top[:, None])
        terms, weights = np.where(sizes == 0, 0, sizes * signs), _rule(degree)[1]
        total, fine, coarse = (
            weights @ sizes,
            weights @ terms,
            _rule(degree // 2)[1] @ terms[:, ::2],
        )
        size, change = top + np.log(total * half[gaps]), np.abs(fine - coarse) / total
        error = np.minimum(np.sqrt(change), 1) * change
        found.put(gaps, Totals(size, fine / total, error))
        share = 1 if units is None else np.exp(size - units(found.size)[:, gaps])
        settled = (error * share < (_AGREED + _ROUNDING * np.abs(size)) ** 1.5).all(axis=0)
        going = ~settled & ~np.isnan(change).any(axis=0)
        if degree == most_degree or not going.any():
            found.size[:, gaps[~settled]] = np.nan
            return found
        found.size[:, gaps[~settled & ~going]] = np.nan
        gaps, degree = gaps[going], 2 * degree
        known = _interleaved(known[..., going], at(_rule(degree)[0][1::2]))


def running_log_sums(logs: Floats, starts: Mask) -> Floats:
    """Along the last axis, afresh from each of the ``starts``. The first entry must be one."""
    first, found = np.flatnonzero(starts), logs.copy()
    lengths = np.diff(first, append=len(starts))
    # Runs of about one length are padded to a table, whose rows NumPy can add up.
    classes = np.ceil(np.log2(lengths))
    for own in (classes == each for each in np.unique(classes[lengths > 1])):
        ranks = np.arange(lengths[own].max())
        inside = ranks < lengths[own, None]
        index = np.where(inside, first[own, None] + ranks, 0)
        found[..., index[inside]] = np.logaddexp.accumulate(logs[..., index], axis=-1)[..., inside]
    return found


def _interleaved(old: Floats, new: Floats) -> Floats:
    both = np.empty((*old.shape[:2], 2 * old.shape[2] - 1, old.shape[3]))
    both[:, :, ::2], both[:, :, 1::2] = old, new
    return both


@cache
def _rule(degree: int) -> tuple[Floats, Floats]:
    """A column of nodes from −1 to 1, and their weights."""
    nodes, to_series = nodes_and_series(degree)
    return nodes[:, None], to_series @ chebyshev.chebint(np.eye(degree + 1), lbnd=-1).sum(axis=0)
