"""The knots of a likelihood in one parameter, and the intervals between them that matter."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d
from sympy import Derivative, DiracDelta, Dummy, Expr, Symbol, together

from hellsym.expressions.calculus import symbols_in
from hellsym.inference.arrays import Array, Points
from hellsym.inference.table import bisect

_STEPS = 10.0 ** np.concatenate([[-100, -30], np.arange(-15, 15.5, 0.5), [30, 100]])


def zeros(g: Expr, s: Symbol, values: Mapping[Symbol, Array], lo: Any, hi: Any) -> Array:
    """The zeros of ``g`` in ``s``: a row, padded with nan, for each entry of the flat ``values``.

    Those outside (lo, hi) may be left out.
    """
    count = max((len(v) for v in values.values()), default=1)
    if s not in symbols_in(g):
        return np.empty((count, 0))
    if not (coefficients := _low_polynomial(g, s)):
        return _scan(g, s, values, count, grid(lo, hi))
    points = Points(values)
    *first, b, c = (np.broadcast_to(points.value(k), count) for k in coefficients)
    if not first:
        return np.asarray((-c / b)[:, None])
    q = -(b + np.copysign(np.sqrt(b * b - 4 * first[0] * c), b)) / 2
    return np.sort(np.column_stack([q / first[0], c / q]), axis=1)


@lru_cache(maxsize=1024)
def _low_polynomial(g: Expr, s: Symbol) -> list[Expr]:
    """The coefficients of the numerator of ``g``, if it is linear or quadratic in ``s``."""
    polynomial = (g if g.is_polynomial(s) else together(g).as_numer_denom()[0]).as_poly(s)
    return polynomial.all_coeffs() if polynomial and 1 <= polynomial.degree() <= 2 else []


def grid(lo: Any, hi: Any, centres: Any = ()) -> Array:
    """Points of (lo, hi) at every scale from its ends, from 0 and from the ``centres``."""
    lo, hi = np.min(lo), np.max(hi)
    near = np.add.outer([lo, hi, 0, *centres], np.concatenate([-_STEPS, [0], _STEPS]))
    points = np.append(near, np.linspace(lo, hi, 33))
    return np.unique(points[(points > lo) & (points < hi)])


def _scan(g: Expr, s: Symbol, values: Mapping[Symbol, Array], count: int, places: Array) -> Array:
    """Zeros by changes of sign. Turning points go first, so that a close pair is not missed."""
    plain = Dummy(real=True)
    slope = g.xreplace({s: plain}).diff(plain).xreplace({plain: s})
    turning = s in symbols_in(slope) and not slope.has(Derivative, DiracDelta)
    found = []
    for rows in np.array_split(np.arange(count), 1 + count // 2000):
        part, at = {k: v[rows] for k, v in values.items()}, np.tile(places, (len(rows), 1))
        if turning:
            turns = padded(*_crossings(slope, s, part, at), len(rows))
            at = np.sort(np.column_stack([at, turns]), axis=1)
        row, roots = _crossings(g, s, part, at)
        found.append((rows[row], roots))
    row, roots = map(np.concatenate, zip(*found, strict=True))
    return padded(row, roots, count)


def _crossings(
    g: Expr, s: Symbol, values: Mapping[Symbol, Array], at: Array
) -> tuple[Array, Array]:
    points = Points({k: v[:, None] for k, v in values.items()} | {s: at})
    table = points.value(g) + 0 * at
    # A value lost in rounding takes the next sure one, so that noise makes no zeros.
    sure = np.where(np.abs(table) < 1e-13 * points.size(g), at.shape[1], np.arange(at.shape[1]))
    following = np.minimum.accumulate(sure[:, ::-1], axis=1)[:, ::-1]
    table = np.take_along_axis(
        np.pad(table, [(0, 0), (0, 1)], constant_values=np.nan), following, 1
    )
    row, cell, before = sign_changes(table)
    own = {k: v[row] for k, v in values.items()}
    lo, hi = at[row, cell], at[row, cell + 1]
    return row, bisect(lambda t: Points(own | {s: t}).value(g) * before <= 0, lo, hi)


def sign_changes(table: Array) -> tuple[Array, Array, Array]:
    """The row and the column of each entry after which the sign changes, and its own sign."""
    signs = np.sign(table)
    row, cell = np.nonzero((signs[:, :-1] != 0) & (signs[:, :-1] * signs[:, 1:] <= 0))
    return row, cell, signs[row, cell]


def padded(row: Array, entries: Array, count: int) -> Array:
    """A table with each entry in its row, which must not fall; nan fills the rest."""
    column = np.arange(len(row)) - np.searchsorted(row, row)
    table = np.full((count, column.max(initial=-1) + 1), np.nan)
    table[row, column] = entries
    return table


def between(knots: Array, lo: float, hi: float) -> tuple[Array, Array, Array]:
    """The row and the two ends of each interval into which a row of knots cuts (lo, hi)."""
    ends = np.broadcast_to([lo, hi], (len(knots), 2))
    cuts = np.column_stack([ends, np.where((knots > lo) & (knots < hi), knots, np.nan)])
    if np.isinf([lo, hi]).all():
        cuts = np.column_stack([cuts, np.where(np.isfinite(cuts).any(axis=1), np.nan, 0)])
    cuts.sort(axis=1)
    row, column = np.nonzero(cuts[:, 1:] > cuts[:, :-1])
    return row, cuts[row, column], cuts[row, column + 1]


def middle(lo: Array, hi: Array) -> tuple[Array, Array]:
    """A point inside each interval, as an anchor and a column of offsets."""
    anchor = np.where(np.isinf(lo), hi, lo)
    outward = np.where(np.isinf(lo), -1, 1) * (np.abs(anchor) + 1)
    return anchor, np.where(np.isinf(hi - lo), outward, (hi - lo) / 2)[:, None]


def high_ground(height: Callable[[Array], Array], row: Array, depth: float) -> Array:
    """Which intervals lie within ``depth`` of the highest of their row, looking at few of them.

    Every kth interval is looked at, for falling k. A stretch between two of them is dropped if it
    stays too low even when allowed to rise as much as the height changes nearby.
    """
    alive, heights = np.ones(len(row), dtype=bool), np.full(len(row), np.nan)
    end = (np.diff(row, prepend=-1) != 0) | (np.diff(row, append=-1) != 0)
    stride = 4 ** int(np.log2(np.bincount(row).max() / 16) / 2)
    while stride:
        looked = np.flatnonzero(end | (alive & (np.arange(len(row)) % stride == 0)))
        fresh = looked[np.isnan(heights[looked])]
        if fresh.size:
            heights[fresh] = np.nan_to_num(height(fresh), nan=-1e300, neginf=-1e300)
        h, best = heights[looked], np.full(row[-1] + 1, -np.inf)
        np.maximum.at(best, row[looked], h)
        change = np.where((np.diff(looked) <= stride) & (np.diff(row[looked]) == 0), np.diff(h), 0)
        rise = maximum_filter1d(np.where(np.abs(change) < 1e200, np.abs(change), 0), 3)
        high = np.maximum(h[:-1], h[1:]) + rise >= best[row[looked[:-1]]] - depth
        within = np.append(np.repeat(high, np.diff(looked)), False)
        before, alive = alive.sum(), alive & (within | np.roll(within, 1))
        stride //= 4
        if stride == 1 and alive.sum() > before * 3 / 4:
            break  # the last and dearest look would drop too few to pay
    return alive
