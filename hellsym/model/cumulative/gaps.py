"""The masses of one density up to many values, from the gaps between those values.

Censored or rounded data ask for the mass beyond every datum, at each point of the parameters. A
table for each would take hundreds of values of the density. But the gap from one datum to the next
is short, and Lobatto's rule integrates it. So a table is made only for the first datum, and after a
gap that the rule cannot be trusted on.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from sympy import Symbol, Tuple

from hellsym.expressions.calculus import symbols_in
from hellsym.model.cumulative.centres import centres
from hellsym.model.cumulative.rays import Array, compiled_piece, phases_in
from hellsym.model.long_powers import long_powers
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.quadrature.features import features
from hellsym.symbolic.regimes.pieces import Piece

_SIZES = (5, 9, 17, 33)
_AGREED = 1e-7
"""Between the logs of two rules. The second has twice the nodes, and so about twice the digits."""
_SHORTEST = 1e-6
"""A gap that is a smaller share of the size of its ends has nodes that floats blur."""


def by_gaps(
    piece: Piece,
    x: Symbol,
    symbols: tuple[Symbol, ...],
    points: Array,
    by_tables: Callable[[Array], Array],
) -> Array:
    """The log of the mass at each point. ``by_tables`` finds it for some rows of ``points``."""
    held, compiled = symbols_in(piece.formula), compiled_piece(piece, x, symbols)
    moving = [k for k in (0, 1) if not symbols_in(piece[k]) <= held]
    if len(moving) != 1 or compiled.bumps or long_powers(piece.formula):
        return by_tables(points)
    places, phases, log_density = _compiled(piece, x, symbols)
    at = np.array([np.broadcast_to(place, len(points)) for place in places(*points.T)])
    fixed = symbols_in(Tuple(piece.formula, piece[1 - moving[0]]))
    own = points[:, [s in fixed for s in symbols]]
    order = np.lexsort([at[moving[0]] * (2 * moving[0] - 1), *own.T])  # by growing mass
    points, own, ends, at = points[order], own[order], at[moving[0], order], at[:, order]

    lo, hi = np.sort([ends, np.roll(ends, 1)], axis=0)
    follows = np.r_[False, (own[1:] == own[:-1]).all(axis=1)] & np.roll(at[0] < at[1], 1)
    follows &= ~((lo <= at[2:]) & (at[2:] <= hi)).any(axis=0)
    follows &= hi - lo > _SHORTEST * np.abs([lo, hi]).max(axis=0)
    for start, stop in zip(*(phases(*points.T, end) for end in (lo, hi)), strict=True):
        follows &= np.abs(stop - start) < np.pi
    logs, rows = np.full(len(points), np.nan), np.flatnonzero(follows)
    logs[rows] = _by_lobatto(log_density, points[rows], lo[rows], hi[rows])
    first = ~np.isfinite(logs)
    logs[first] = by_tables(points[first])
    logs = _running_sums(logs, first)
    lost = np.isnan(logs) & ~first  # after a tail that was too far out for its table
    logs[lost] = by_tables(points[lost])
    return np.asarray(logs[np.argsort(order)])


@lru_cache(maxsize=64)
def _compiled(piece: Piece, x: Symbol, symbols: tuple[Symbol, ...]) -> list[Callable[..., Any]]:
    """The ends, and a mixture's centres; the phases of waves; and the log of the density."""
    narrow = centres(piece.formula, x) if features(piece.formula, x).bumps else []
    return [
        on_arrays([piece.lo, piece.hi, *narrow], symbols),
        on_arrays(phases_in(piece.formula, x), [*symbols, x]),
        on_arrays(stable_log(piece.formula), [*symbols, x]),
    ]


@cache
def _lobatto(size: int) -> tuple[Array, Array]:
    """Nodes and weights. Gauss's rule, which has no node at an end, would miss a step there."""
    last = np.polynomial.Legendre.basis(size - 1)
    nodes = np.r_[-1, last.deriv().roots(), 1]
    return nodes, 2 / (size * (size - 1) * last(nodes) ** 2)


def _by_lobatto(log_density: Callable[..., Any], points: Array, lo: Array, hi: Array) -> Array:
    """The log of each integral, from the first rule that agrees with the one before; or nan."""
    found, rows, before = np.full(len(lo), np.nan), np.arange(len(lo)), np.nan
    for nodes, weights in map(_lobatto, _SIZES):
        middle, half = (hi + lo)[rows, None] / 2, (hi - lo)[rows, None] / 2
        logs = log_density(*points[rows].T[..., None], middle + half * nodes) + 0 * nodes
        top = logs.max(axis=1, keepdims=True)
        now = np.log(np.exp(logs - top) @ weights) + (top + np.log(half))[:, 0]
        agreed = np.abs(now - before) < _AGREED
        found[rows[agreed]] = now[agreed]
        rows, before = rows[~agreed], now[~agreed]
    return found


def _running_sums(logs: Array, first: Array) -> Array:
    """In logs, starting afresh at each entry that is ``first``. Each round doubles their length."""
    index = np.arange(len(logs))
    rank, step = index - np.maximum.accumulate(np.where(first, index, 0)), 1
    while (later := np.flatnonzero(rank >= step)).size:
        logs[later] = np.logaddexp(logs[later], logs[later - step])
        step *= 2
    return logs
