"""The values of the integrals and sums of `masses`, on arrays.

A sum is added term by term near its two ends. Between them the terms change slowly or are
negligible, and Gregory's formula turns an integral into their sum. A peak that is too narrow for
that is added term by term too.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from sympy import Expr, Symbol, oo

from hellsym.expressions.calculus import outermost
from hellsym.model.cumulative.gaps import by_gaps
from hellsym.model.cumulative.rays import Array, log_on_arrays, values_at
from hellsym.model.cumulative.table import MassTable
from hellsym.numerics.distinct import distinct_rows
from hellsym.numerics.unevaluated import Sum
from hellsym.symbolic.regimes.pieces import Piece

_POINTS_AT_ONCE = 1000  # so that the nodes stay in the processor's cache
_TERMS = 128  # at each end; a term that still matters after so many changes slowly
_SHORT = 600  # terms; such a sum is simply added up
_LONGEST = 10**5  # terms; so is such a sum, where Gregory's formula cannot be trusted
_GREGORY = [1 / 2, -1 / 12, 1 / 24, -19 / 720, 3 / 160, -863 / 60480, 275 / 24192, -33953 / 3628800]
"""Σ f(k) − ∫ f from an end onwards, in the forward differences of f at that end."""
_NARROWEST = 4.0  # mass over height; the sum across a narrower peak is not its integral
_NEGLIGIBLE = 1e-13  # a share of the mass
_TRUSTED = 1e-9  # the relative error allowed in a sum


def _as_table(arrays: Sequence[Any]) -> tuple[Array, tuple[int, ...]]:
    """A row for each element of some arrays that broadcast, and the shape that they then have."""
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    columns = np.reshape(np.broadcast_arrays(*arrays), (len(arrays), prod(shape)))
    return columns.astype(float).T, shape


def distinct_points(arrays: Sequence[Any], shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The distinct points among arrays that broadcast, one to a row, and each element's row."""
    points, own_shape = _as_table(arrays)
    first, rows = distinct_rows(points)
    return points[first], np.broadcast_to(rows.reshape(own_shape), shape)


def batches(count: int) -> Iterator[slice]:
    """The rows of a table of points, a few at a time."""
    return (slice(k, min(k + _POINTS_AT_ONCE, count)) for k in range(0, count, _POINTS_AT_ONCE))


def masses(node: Expr, symbols: tuple[Symbol, ...], as_log: bool, *arrays: Any) -> Array:
    """The value of a node, or its logarithm, at arrays of its symbols; nan where there is none."""
    density, x, lo, hi = outermost(node)
    piece = Piece(lo, hi, density)
    points, shape = _as_table(arrays)

    def one_by_one(points: Array) -> Array:
        first, rows = distinct_rows(points)
        logs = np.empty(len(first))
        for batch in batches(len(first)):
            if isinstance(node, Sum):
                logs[batch] = _log_sums(piece, x, symbols, points[first[batch]])
            else:
                logs[batch] = MassTable(piece, x, symbols, points[first[batch]]).log_mass
        return logs[rows]

    with np.errstate(all="ignore"):
        plain = isinstance(node, Sum) or len(points) < 2
        logs = one_by_one(points) if plain else by_gaps(piece, x, symbols, points, one_by_one)
        return np.reshape(logs if as_log else np.exp(logs), shape)


def _log_sums(piece: Piece, x: Symbol, symbols: tuple[Symbol, ...], points: Array) -> Array:
    log_terms = log_on_arrays(piece.formula, (*symbols, x))
    lo, hi = values_at(piece[:2], symbols, points)[..., None]
    counts, logs = (hi - lo + 1)[:, 0], np.full(len(points), np.nan)

    def terms(rows: Array, k: Array) -> Array:
        return log_terms(*points[rows].T[:, :, None], k) + 0 * k  # type: ignore[no-any-return]

    def add_up(rows: Array) -> None:
        k = lo[rows] + np.arange(counts[rows].max(initial=1))
        logs[rows] = np.logaddexp.reduce(np.where(k <= hi[rows], terms(rows, k), -np.inf), axis=1)

    add_up(np.flatnonzero(counts <= _SHORT))
    if (rows := np.flatnonzero(counts > _SHORT)).size:
        middle = piece._replace(lo=piece.lo + _TERMS, hi=piece.hi - _TERMS)
        table = MassTable(middle, x, symbols, points[rows])
        steps = np.arange(_TERMS + len(_GREGORY))
        ends = [(lo, 1)] * (piece.lo is not -oo) + [(hi, -1)] * (piece.hi is not oo)
        heads = [terms(rows, end[rows] + side * steps) for end, side in ends]
        logs[rows] = _with_ends(table, heads)
        if (narrow := np.flatnonzero(np.isnan(logs[rows]) & np.isfinite(table.log_mass))).size:
            k = _about_the_mass(MassTable(middle, x, symbols, points[rows[narrow]], _NEGLIGIBLE))
            rows, outer = rows[narrow], [head[narrow, :_TERMS] for head in heads]
            inside = (lo[rows] + _TERMS <= k) & (k <= hi[rows] - _TERMS) | np.isnan(k)
            inner = np.where(inside, terms(rows, k), -np.inf)
            logs[rows] = np.logaddexp.reduce(np.hstack([inner, *outer]), axis=1)
    for row in np.flatnonzero(np.isnan(logs) & (counts > _SHORT) & (counts <= _LONGEST)):
        add_up(np.array([row]))
    return logs


def _about_the_mass(table: MassTable) -> Array:
    """A row of whole numbers for each point, beyond which its mass is negligible; or nan."""
    point, tail = np.arange(len(table.log_mass)), table.log_mass + np.log(_NEGLIGIBLE)
    first, last = (table.places(point, tail, end) for end in (-1, 1))
    k = np.floor(first)[:, None] - 1 + np.arange(_TERMS)
    return np.where(k[:, -1:] > last[:, None] + 2, k, np.nan)


def _with_ends(table: MassTable, heads: list[Array]) -> Array:
    """The log of a sum, from the integral over its middle and the log terms from each end."""
    unit = np.max([table.log_mass, *(head.max(axis=1) for head in heads)], axis=0)
    middle = np.exp(table.log_mass - unit)
    error = np.where(table.log_mass - table.log_height < np.log(_NARROWEST), middle, 0)
    total = middle.copy()
    for head in heads:
        terms = np.exp(head - unit[:, None])
        differences = [np.diff(terms[:, _TERMS:], n)[:, 0] for n in range(len(_GREGORY))]
        total += terms[:, :_TERMS].sum(axis=1) + np.dot(_GREGORY, differences)
        error += np.abs(_GREGORY[-1] * differences[-1])
    return np.where(error <= _TRUSTED * total, unit + np.log(total), np.nan)
