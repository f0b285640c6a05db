"""The masses of one density up to many values, from the gaps between those values.

Censored or rounded data ask for the mass beyond every datum, at each point of the parameters. A
table for each would take hundreds of values of the density. But the gap from one datum to the next
is short, and a short rule integrates it. So a table is made only for the first datum, and after a
gap that the rule cannot be trusted on. The interval of a rounded datum is itself such a gap.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr, Symbol, Tuple

from hellsym.expressions.calculus import symbols_in
from hellsym.model.cumulative.centres import centres
from hellsym.model.cumulative.rays import Array, log_on_arrays, phases_in, values_at
from hellsym.model.long_powers import long_powers
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.quadrature.batch.gaps import across_gaps, running_log_sums
from hellsym.numerics.quadrature.features import features, unplaced_bumps
from hellsym.symbolic.regimes.pieces import Piece

_USUAL_DEGREE, _MOST_DEGREE = 16, 64
_PLUNGE = 27.0
"""A density that has fallen by so much, in logs, and goes on falling, adds nothing more."""
_LOOKS = 0.5 ** np.arange(32.0, -1, -1)[:, None]
"""The shares of a gap, from its higher end, at which a plunge is looked for."""
_SHORTEST = 1e-6
"""An interval that is a smaller share of the size of its ends has nodes that floats blur."""


def by_gaps(
    piece: Piece,
    x: Symbol,
    symbols: tuple[Symbol, ...],
    points: Array,
    by_tables: Callable[[Array], Array],
) -> Array:
    """The log of the mass at each point. ``by_tables`` finds it for some rows of ``points``."""
    held = symbols_in(piece.formula)
    moving = [k for k in (0, 1) if not symbols_in(piece[k]) <= held]
    if not moving or unplaced_bumps(piece.formula, x) or long_powers(piece.formula):
        return by_tables(points)
    ends = values_at(piece[:2], symbols, points)
    if moving[1:]:
        logs = _short_masses(piece.formula, x, symbols, points, *ends)
        lost = np.isnan(logs) | (ends[1] - ends[0] <= _SHORTEST * np.abs(ends).max(axis=0))
        logs[lost] = by_tables(points[lost])
        return logs
    (k,), fixed = moving, symbols_in(Tuple(piece.formula, piece[1 - moving[0]]))
    own = points[:, [s in fixed for s in symbols]]
    order = np.lexsort([ends[k] * (2 * k - 1), *own.T])  # by growing mass
    points, own, ends = points[order], own[order], ends[:, order]
    follows = np.r_[False, (own[1:] == own[:-1]).all(axis=1) & np.less(*ends[:, :-1])]
    gaps = np.sort([ends[k], np.where(follows, np.roll(ends[k], 1), ends[1 - k])], axis=0)
    logs, short = np.full(len(points), np.nan), follows | np.less(*ends) & np.isfinite(ends[1 - k])
    logs[short] = _short_masses(piece.formula, x, symbols, points[short], *gaps[:, short])
    first = ~follows | (failed := np.isnan(logs))
    logs[failed] = by_tables(points[failed])
    logs = running_log_sums(logs, first)
    lost = np.isnan(logs) & ~first  # after a tail that was too far out for its table
    logs[lost] = by_tables(points[lost])
    return np.asarray(logs[np.argsort(order)])


def _short_masses(
    density: Expr, x: Symbol, symbols: tuple[Symbol, ...], points: Array, lo: Array, hi: Array
) -> Array:
    """In logs; nan for a gap that holds the centre of a part of a mixture, or half a wave."""
    narrow = values_at(_centres_of_parts(density, x), symbols, points)
    plain = ~((lo <= narrow) & (narrow <= hi)).any(axis=0)
    phases = on_arrays(phases_in(density, x), [*symbols, x])
    for start, stop in zip(phases(*points.T, lo), phases(*points.T, hi), strict=True):
        plain &= np.abs(stop - start) < np.pi
    logs, log_density = np.full(len(points), np.nan), log_on_arrays(density, (*symbols, x))
    logs[plain] = _by_short_rules(log_density, points[plain], lo[plain], hi[plain])
    return np.where((lo == hi) & np.isfinite(lo), -np.inf, logs)


@lru_cache(maxsize=64)
def _centres_of_parts(density: Expr, x: Symbol) -> list[Expr]:
    return centres(density, x) if features(density, x).bumps else []


def _by_short_rules(log_density: Callable[..., Any], points: Array, lo: Array, hi: Array) -> Array:
    """The log of each integral, or nan."""

    def log_masses(points: Array, lo: Array, hi: Array, most_degree: int) -> Array:
        def sample(gaps: Array, places: Array) -> tuple[Array, float]:
            return np.broadcast_to(log_density(*points[gaps].T, places), (1, *places.shape)), 1.0

        return np.asarray(across_gaps(sample, lo, hi, most_degree).size[0])

    found = log_masses(points, lo, hi, _USUAL_DEGREE)
    if (hard := np.isnan(found)).any():
        ends = _with_mass(log_density, points[hard], lo[hard], hi[hard])
        found[hard] = log_masses(points[hard], *ends, _MOST_DEGREE)
    return found


def _with_mass(
    log_density: Callable[..., Any], points: Array, lo: Array, hi: Array
) -> tuple[Array, Array]:
    """The ends of the gaps; or of the part with mass, where the density plunges from one end."""
    at_lo, at_hi = (log_density(*points.T, end) + 0 * lo for end in (lo, hi))
    start, stop = np.where(at_lo >= at_hi, [lo, hi], [hi, lo])
    places = start + (stop - start) * _LOOKS
    falls = np.maximum(at_lo, at_hi) - log_density(*points.T, places) + 0 * places
    # The shorter the part that is kept, the less its mass, and the deeper the rest must lie.
    is_deep = falls > _PLUNGE - np.log(_LOOKS / _PLUNGE)
    is_deep[:-1] &= falls[1:] >= falls[:-1]
    stays_deep = np.logical_and.accumulate(is_deep[::-1])[::-1]
    end = np.where(stays_deep[-1], places[stays_deep.argmax(axis=0), np.arange(len(lo))], stop)
    return np.minimum(start, end), np.maximum(start, end)
