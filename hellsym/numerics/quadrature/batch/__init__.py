"""Integrals and sums at many points at once, in NumPy; and so over several variables too.

The inner integrals at all the nodes of an outer one are just another batch. This is quick, and
gives up easily: where it says nan, the one-point quadrature of the parent package takes over.
An integrand and the density that it carries share their nodes, so a mass that comes out right
shows that the nodes have missed no mode. Importing this package imports NumPy.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from sympy import (
    Basic,
    Derivative,
    Expr,
    Function,
    Integral,
    S,
    Subs,
    Sum,
    Symbol,
    default_sort_key,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.quadrature.batch import rules
from hellsym.numerics.quadrature.batch.nest import (
    Nest,
    compiled,
    cuts,
    logs_and_signs,
    may_hide_a_mode,
    nest_of,
    rounding,
    within,
)
from hellsym.numerics.quadrature.batch.slopes import by_log_slope
from hellsym.numerics.quadrature.batch.totals import Floats, Indices, Totals
from hellsym.numerics.quadrature.logs import FLOAT_RANGE
from hellsym.numerics.quadrature.near import Unreachable

_TOLERANCE = 2e-12
_MANY_AXES = 3  # from here on each node costs so much that the rules are asked for less
_TOLERANCE_OF_MANY = 5e-11
_MASS_TOLERANCE = 1e-9
_CHUNK = 1500  # problems; with their nodes they stay in the processor's cache
_INNER_ERROR = 1e-11


def integrals(
    e: Integral | Sum, symbols: Sequence[Symbol], values: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """The value and its error at each point; nan where unsure. ``values`` are flat, and alike."""
    with np.errstate(all="ignore"):
        size, ratio, error = (field[0] for field in _checked(e, tuple(symbols), values))
        scale = np.where(
            np.abs(size) < FLOAT_RANGE, np.exp(size), np.where(size == -np.inf, 0, np.nan)
        )
        return ratio * scale, (error + _TOLERANCE / 100) * scale


def logarithms(
    e: Integral | Sum, symbols: Sequence[Symbol], values: Sequence[Floats]
) -> tuple[Floats, Floats, Floats]:
    """The sign of each value, the log of its size, and the error of that; nan where unsure."""
    with np.errstate(all="ignore"):
        size, ratio, error = (field[0] for field in _checked(e, tuple(symbols), values))
        error = error + _TOLERANCE / 100 + np.spacing(abs(size))
        # A value that is lost in its error is given the size of that error.
        share = np.maximum(abs(ratio), error)
        return np.copysign(1, ratio), size + np.log(share), error / share


def _checked(e: Integral | Sum, symbols: tuple[Symbol, ...], values: Sequence[Floats]) -> Totals:
    count = len(values[0]) if values else 1
    masses = tuple((getattr(e, "weight", None) or ())[1:])
    nest = _nest(e, symbols)
    if nest is None or (not masses and may_hide_a_mode(nest)):
        return Totals(*np.full((3, 1, count), np.nan))
    hasty = len(nest.axes) >= _MANY_AXES
    tolerance = np.full(count, _TOLERANCE_OF_MANY if hasty else _TOLERANCE)
    found = _Batch(hasty).totals(nest, values, tolerance, True)
    _, lo, hi, discrete = nest.axes[0]
    whole_line = len(nest.axes) == 1 and lo.is_infinite and hi.is_infinite and not discrete
    if whole_line and len(rows := np.flatnonzero(np.isnan(found.size).any(axis=0))):
        # A step at 0, as in Φ(ax) for a large a, is smooth in the log of the distance from it.
        halves = _Batch(hasty, (S.Zero,))
        found.put(rows, halves.totals(nest, [v[rows] for v in values], tolerance[rows], True))
    for mass in masses:
        size, sign = logs_and_signs(Nest((mass,), (), symbols))(*values)
        wrong = ~(abs(found.ratio[-1] - sign * np.exp(size - found.size[-1])) <= _MASS_TOLERANCE)
        found.size[:, wrong] = np.nan
    return found


@lru_cache(maxsize=256)
def _nest(e: Integral | Sum, symbols: tuple[Symbol, ...]) -> Nest | None:
    try:
        nest = nest_of(e, symbols)
    except Unreachable:
        return None
    bound = {axis.x for axis in nest.axes}

    def for_arrays(part: Basic) -> Basic:
        if not part.has(Integral, Sum, Derivative):
            return part
        if isinstance(part, (Derivative, Subs)):
            return by_log_slope(part) or part
        if isinstance(part, (Integral, Sum)):
            return part if symbols_in(part).isdisjoint(bound) else _as_function(part)
        return part.func(*map(for_arrays, part.args))

    return nest._replace(integrands=tuple(map(for_arrays, nest.integrands)))


def _as_function(e: Integral | Sum) -> Expr:
    """An integral inside an integrand. It may fail at far nodes, where it does not count."""
    symbols = tuple(sorted(symbols_in(e), key=default_sort_key))

    def on_arrays(result: Callable[[Floats, Floats], Floats]) -> Callable[..., Floats]:
        def function(*arrays: Any) -> Floats:
            columns = np.broadcast_arrays(*arrays)
            size, ratio, error = (f[0] for f in _checked(e, symbols, [c.ravel() for c in columns]))
            ratio = np.where(error <= _INNER_ERROR * abs(ratio), ratio, np.nan)
            return result(size, ratio).reshape(columns[0].shape)

        return function

    class Inner(Function):  # type: ignore[misc]
        def array_form(self) -> Any:
            return on_arrays(lambda size, ratio: ratio * np.exp(size)), self.args, _INNER_ERROR

        def array_log_form(self) -> Any:
            return (
                on_arrays(lambda size, ratio: np.log(abs(ratio)) + size),
                self.args,
                _INNER_ERROR / 10,
            )

    return Inner(*symbols)


class _Batch:
    def __init__(self, hasty: bool, more_cuts: tuple[Expr, ...] = ()) -> None:
        self._hasty, self._more_cuts = hasty, more_cuts

    def totals(
        self, nest: Nest, values: Sequence[Floats], tolerance: Floats, bounded: bool
    ) -> Totals:
        """Over all the axes of a nest. ``bounded`` adds the integrand's rounding to the error."""
        if not nest.axes:
            return _integrands(nest, values, len(tolerance), bounded)
        result = Totals.zeros((len(nest.integrands), len(tolerance)))
        for start in range(0, len(tolerance), _CHUNK):
            chunk = np.arange(start, min(start + _CHUNK, len(tolerance)))
            own = [v[chunk] for v in values]
            for rows, ends in _segments(nest, own, len(chunk), self._more_cuts):
                rows = chunk[rows]
                if ends is None:
                    result.size[:, rows] = np.nan
                    continue
                over = self._sum if nest.axes[0].discrete else self._integral
                part = over(nest, *ends, [v[rows] for v in values], tolerance[rows], bounded)
                result.put(rows, result.take(rows) + part)
        return result

    def _at(
        self, inner: Nest, values: Sequence[Floats], rows: Indices, u: Floats, *how: Any
    ) -> Totals:
        return self.totals(inner, [*(v[rows] for v in values), u], *how)

    def _sum(
        self, nest: Nest, lo: Expr, hi: Expr, values: list[Floats], tolerance: Floats, bounded: bool
    ) -> Totals:
        a, b = _numbers((lo, hi), nest, values, len(tolerance))
        start, side = (np.floor(b), -1) if lo.is_infinite else (np.ceil(a), 1)
        inner = within(nest, S.Zero, 1, signed=True)

        def sample(rows: Indices, k: Floats, tolerances: Floats, checking: bool) -> Totals:
            places = (start[rows, None] + side * k).ravel()
            each = np.repeat(rows, k.shape[1])
            found = self._at(inner, values, each, places, tolerances.ravel(), bounded and checking)
            return Totals(*(field.reshape(len(field), *k.shape) for field in found))

        return rules.sums(sample, tolerance, np.floor(b) - np.ceil(a) + 1)

    def _integral(
        self, nest: Nest, lo: Expr, hi: Expr, values: list[Floats], tolerance: Floats, bounded: bool
    ) -> Totals:
        """In the coordinate s of `integrand.MappedIntegrand`."""
        anchors = [(end, side) for end, side in ((lo, 1), (hi, -1)) if not end.is_infinite]
        inners = [within(nest, *anchor) for anchor in anchors] or [within(nest, S.Zero, 1, True)]
        (width,) = _numbers((hi - lo,), nest, values, len(tolerance))

        def sample(rows: Indices, nodes: Floats, tolerances: Floats, checking: bool) -> Totals:
            s, each = nodes.ravel(), np.repeat(rows, nodes.shape[1])
            if len(anchors) == 2:
                odds = np.exp(-abs(s))
                u = width[each] * odds / (1 + odds)
                rate, sides = u / (1 + odds), [s <= 0, s > 0]
            else:
                u, rate = (np.exp(s), np.exp(s)) if anchors else (np.sinh(s), np.cosh(s))
                sides = [s == s]
            found = Totals.zeros((len(nest.integrands), len(s)))
            for inner, k in zip(inners, map(np.flatnonzero, sides), strict=True):
                how = tolerances.ravel()[k], bounded and checking
                found.put(k, self._at(inner, values, each[k], u[k], *how))
            found.size[:] += np.log(rate)
            return Totals(*(field.reshape(len(field), *nodes.shape) for field in found))

        grid = rules.COARSE_GRID if self._hasty else rules.FINE_GRID
        return rules.integrals(sample, tolerance, grid, self._hasty)


def _numbers(
    formulas: tuple[Expr, ...], nest: Nest, values: Sequence[Floats], count: int
) -> Floats:
    found = compiled(formulas, nest.symbols)(*values)
    return np.array([np.broadcast_to(each, count) for each in found]).reshape(len(formulas), count)


def _segments(
    nest: Nest, values: Sequence[Floats], count: int, more_cuts: tuple[Expr, ...]
) -> list[tuple[Indices, tuple[Expr, Expr] | None]]:
    """Parts of the outermost range, each with the problems that have it; ``None`` for no range."""
    _, lo, hi, discrete = nest.axes[0]
    a, b = _numbers((lo, hi), nest, values, count)
    sound = (np.isinf(a) == bool(lo.is_infinite)) & (np.isinf(b) == bool(hi.is_infinite))
    sound &= (a == a) & (b == b) if discrete else a <= b
    rows = np.flatnonzero(sound & (np.ceil(a) <= b if discrete else a < b))
    found: list[tuple[Indices, tuple[Expr, Expr] | None]] = [(np.flatnonzero(~sound), None)]
    if discrete or not (candidates := (*cuts(nest), *more_cuts)):
        both_ways = discrete and lo.is_infinite and hi.is_infinite
        parts = [(lo, S.NegativeOne), (S.Zero, hi)] if both_ways else [(lo, hi)]
        return found + [(rows, part) for part in parts if len(rows)]
    places = _numbers(candidates, nest, values, count)[:, rows]
    places = np.where((a[rows] < places) & (places < b[rows]), places, np.inf)
    order = places.argsort(axis=0)
    places = np.take_along_axis(places, order, axis=0)
    repeated = np.r_[np.zeros((1, len(rows)), bool), places[1:] == places[:-1]]
    orders, kinds = np.unique(
        np.where(np.isinf(places) | repeated, -1, order), axis=1, return_inverse=True
    )
    for kind, indices in enumerate(orders.T):
        ends = [lo, *(candidates[k] for k in indices if k >= 0), hi]
        found += [(rows[kinds.ravel() == kind], part) for part in pairwise(ends)]
    return found


def _integrands(nest: Nest, values: Sequence[Floats], count: int, bounded: bool) -> Totals:
    fields = np.array([np.broadcast_to(v, count) for v in logs_and_signs(nest)(*values)])
    size, sign = np.split(fields, 2)
    error = np.zeros_like(size)
    if bounded:
        error[0] = np.minimum(rounding(nest)(*values)[1], 1)
    # A sign is lost where a factor leaves the range of floats. That counts by the node's weight.
    lost = ~(abs(sign) == 1)
    return Totals(size, np.where(lost, 0, sign), np.where(lost, 1, error))
