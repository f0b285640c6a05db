"""Integrals that differ only in where they end, as those of a censored regression's rows do.

A *line* is a row of values for the one symbol that moves the end. Along a line, each integral is
the one before it plus a short gap. Only the first and the last are found by the full quadrature,
and the last shows that the gaps have missed nothing.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from sympy import Expr, S, Symbol, default_sort_key

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.quadrature import batch
from hellsym.numerics.quadrature.batch.gaps import across_gaps, running_log_sums
from hellsym.numerics.quadrature.batch.nest import Nest, logs_and_signs, within
from hellsym.numerics.quadrature.batch.totals import Floats, Indices, Mask, Totals
from hellsym.numerics.quadrature.shapes import Group

_MOST_DEGREE = 32
_CONFIRMED = 1e-9
"""The most by which the two ways to the last integral may differ, beyond its own error."""
_ENDS_AT_ONCE = 4096
"""So that their nodes stay in the processor's cache."""


def moves_one_end(e: Expr, along: Symbol) -> bool:
    """Whether a symbol stands in one limit of a plain integral, and nowhere else."""
    (_, *ends), *others = e.limits
    moved = [along in symbols_in(part) for part in (*ends, e.function)]
    return not others and sum(moved) == 1 and not moved[-1]


@lru_cache(maxsize=64)
def as_running(group: Group, along: Symbol) -> list[Expr]:
    """Formulas for ``numerics.arrays``, in which the last axis of ``along`` runs over a line."""
    fixed = sorted(frozenset().union(*map(symbols_in, group)) - {along}, key=default_sort_key)

    @lru_cache(maxsize=16)
    def on_lines(own: bytes, lines: bytes, count: int) -> Floats:
        values, moving = (np.frombuffer(packed).reshape(count, -1) for packed in (own, lines))
        return _running(group, [*fixed, along], [*values.T], moving)

    def read(*arrays: Floats) -> Floats:
        shape = np.broadcast_shapes(*map(np.shape, arrays))
        has_lines = bool(shape) and all(np.shape(a)[-1:] in ((), (1,)) for a in arrays[:-1])
        count = int(np.prod(shape[:-1] if has_lines else shape))
        table = np.stack(np.broadcast_arrays(*arrays), -1).astype(float)
        if not table.size:
            return np.empty((3, len(group), *shape))
        table = table.reshape(count, -1, len(arrays))
        found = on_lines(table[:, 0, :-1].tobytes(), table[..., -1].tobytes(), count)
        return found.reshape(3, len(group), *shape)

    return batch.as_formulas(group, read, [*fixed, along], f"along {along}")


@np.errstate(all="ignore")
def _running(group: Group, symbols: list[Symbol], fixed: list[Floats], lines: Floats) -> Floats:
    """The fields of `Totals`, each with axes for the integrals, the lines and their entries."""

    def directly(line: Indices, entry: Indices) -> Totals:
        values = [*(v[line] for v in fixed), lines[line, entry]]
        return batch.totals(group, symbols, values, hasty=True)

    found, each = np.full((3, len(group), *lines.shape), np.nan), np.arange(len(lines))
    is_hopeless = np.zeros(len(lines), bool)
    nest = batch.prepared(group, symbols, [*fixed, lines])
    if nest is not None and lines.shape[1] > 2:
        growing, integrands = _on_a_growing_range(nest, len(group))
        ends = growing(*(v[:, None] for v in fixed), lines) + 0 * lines
        order = ends.argsort(axis=1)
        outer = directly(np.tile(each, 2), order[:, [0, -1]].T.ravel())
        first, last = np.split(np.array(outer), 2, axis=2)
        is_hopeless = np.isnan(first[0] + last[0]).any(axis=0)
        hopeful = each[~is_hopeless]
        parts = max(1, hopeful.size * lines.shape[1] // _ENDS_AT_ONCE)
        for part in filter(len, np.array_split(hopeful, parts)):
            ascending = np.take_along_axis(ends[part], order[part], 1)
            steps = _steps(integrands, [v[part] for v in fixed], ascending, first[..., part])
            # Where a gap is too steep for its rule, the sum starts afresh.
            afresh = np.isnan(steps[0]).any(axis=0)
            line, rank = np.nonzero(afresh)
            if line.size:
                steps[:, :, afresh] = directly(part[line], order[part[line], rank])
            summed = _accumulated(Totals(*steps), afresh)
            found[:, :, part[:, None], order[part]] = _confirmed(summed, Totals(*last[..., part]))
    line, entry = np.nonzero(np.isnan(found[0]).any(axis=0) & ~is_hopeless[:, None])
    if line.size:
        found[:, :, line, entry] = directly(line, entry)
    return found


@lru_cache(maxsize=64)
def _on_a_growing_range(
    nest: Nest, count: int
) -> tuple[Callable[..., Floats], Callable[..., tuple[Floats, Floats]]]:
    """A coordinate of the moving end that grows with the range; and the integrands in that.

    The integrands take the other symbols, and then the coordinate.
    """
    (_, lo, hi, _), along = nest.axes[0], nest.symbols[-1]
    side, start, end = (1, lo, hi) if along in symbols_in(hi) else (-1, hi, lo)
    plain = nest._replace(integrands=nest.integrands[:count], symbols=nest.symbols[:-1])
    # A power of the distance from a finite start is smooth in the log of that distance.
    is_logged = not start.is_infinite
    anchor = start if is_logged else S.Zero
    inner = logs_and_signs(within(plain, anchor, side, "logarithm" if is_logged else "signed"))
    distance = on_arrays(side * (end - anchor), nest.symbols)

    def integrands(*values: Floats) -> tuple[Floats, Floats]:
        *found, place = np.broadcast_arrays(*inner(*values), values[-1])
        logs, signs = np.split(np.array(found, float), 2)
        return logs + place * is_logged, signs

    return (lambda *values: np.log(distance(*values))) if is_logged else distance, integrands


def _steps(
    integrands: Callable[..., tuple[Floats, Floats]],
    fixed: Sequence[Floats],
    ends: Floats,
    first: Floats,
) -> Floats:
    """For lines of ascending ends: the fields of the first integrals, and then of the gaps."""
    count, length = len(first[0]), ends.shape[1] - 1

    def sample(gaps: Indices, places: Floats) -> tuple[Floats, Floats]:
        return integrands(*(v[gaps // length] for v in fixed), places)

    def after(start: Floats, of_gaps: Floats) -> Floats:
        return np.dstack([start, of_gaps.reshape(count, -1, length)])

    def sizes_so_far(of_gaps: Floats) -> Floats:
        sizes = np.fmax.accumulate(after(first[0], of_gaps), axis=2)
        return sizes[..., 1:].reshape(count, -1)

    lo, hi = ends[:, :-1].ravel(), ends[:, 1:].ravel()
    gaps = across_gaps(sample, lo, hi, _MOST_DEGREE, sizes_so_far)
    gaps.size[:, lo == hi] = -np.inf
    return np.array([*map(after, first, gaps)])


def _accumulated(steps: Totals, afresh: Mask) -> Totals:
    """The running sums along each line. The two signs are added apart, in logs."""
    shares = np.array([1 + steps.ratio, 1 - steps.ratio, 2 * steps.error]).clip(0) / 2
    logs = np.where(steps.size == -np.inf, -np.inf, steps.size + np.log(shares))
    starts = afresh | (np.arange(afresh.shape[1]) == 0)
    sums = running_log_sums(logs.reshape(*logs.shape[:2], -1), starts.ravel())
    plus, minus, errors = sums.reshape(logs.shape)
    size = np.logaddexp(plus, minus)
    return Totals(size, np.exp(plus - size) - np.exp(minus - size), np.exp(errors - size))


def _confirmed(summed: Totals, last: Totals) -> Totals:
    """With nan on each line that does not end in its ``last`` integrals."""
    size, ratio, error = summed
    miss = np.abs(ratio[..., -1] * np.exp(size[..., -1] - last.size) - last.ratio)
    size[:, ~(miss < _CONFIRMED + last.error).all(axis=0)] = np.nan
    # The gaps have no bound on their rounding. That of the two full quadratures stands for it.
    rounding = miss + np.maximum(error[..., 0], last.error)
    return Totals(size, ratio, error + rounding[..., None] + np.spacing(np.abs(size)))
