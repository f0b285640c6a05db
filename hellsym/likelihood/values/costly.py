"""The log of the factors of a prior that hold integrals, sums, or sums over the rows of a design.

A posterior asks for it at some hundred thousand points. Where those crowd together it is read from
``numerics.tiles``. It is nan where the array quadrature gives up, and, once the survey has judged
propriety, where the likelihood is negligible. Like a value that overflows, it then counts by the
posterior mass that it can move.
"""

from itertools import product

import numpy as np
from sympy import Expr, Symbol
from sympy.core.relational import Relational

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.values.places import Anchored, AnchoredPoint, Array, Formulas, formulas
from hellsym.likelihood.values.switches import switches
from hellsym.numerics.hurried import hurried
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.tiles import REACH, Tiles
from hellsym.symbolic.signs.domain import Domain

_TOLERANCE, _AT_THE_EDGE, _ROUGHEST = 3e-8, 1e-3, 1e-3
"""The error allowed in the log: at the peak, where the mass ends, and beyond."""
_DEEPEST = 12.0
"""At a greater depth the factor is not evaluated."""
_NEAR = 6
"""A coordinate of e^40."""
_SIDE = 2.0
"""The side of the tiles about the origin, in powers of e. Farther out they are ever larger."""
_ORDINARY = (-0.6, 0.1, 0.7)
"""Coordinates of ordinary values. A quadrature that fails at them all is of no use."""
_MOST_AXES = 2
"""With more, a tile has more nodes than it saves."""


class CostlyFactor:
    """The log of a product of such factors."""

    def __init__(self, factor: Expr, domain: Domain, params: tuple[Symbol, ...]) -> None:
        self._axes = {s: LogAxis(*domain.ranges[s]) for s in params if s in symbols_in(factor)}

        # A case may lie between the nodes of a tile, and whole numbers have nothing between them.
        cases = any(symbols_in(c) <= {*params} for c in factor.atoms(Relational))
        smooth = not cases and domain.integers.isdisjoint(self._axes)
        self._tiles = Tiles(self._at) if smooth and len(self._axes) <= _MOST_AXES else None
        self._reach = -np.inf, np.inf
        positive = frozenset(s for s in self._axes if domain.nonnegative(s))
        self._formula = compiled_log(quick := hurried(factor, positive), domain, params, factor)
        if quick != factor:
            ordinary = np.array([*product(_ORDINARY, repeat=len(self._axes))])
            if np.isnan(self._at(ordinary)[0]).all():
                self._formula = compiled_log(factor, domain, params)
            elif len(self._axes) == 1:
                self._reach = self._last_known(-1), self._last_known(1)

    def _last_known(self, way: int) -> float:
        """How far out on a line the quadrature succeeds. A failure costs as much as many values."""
        for start in range(1, REACH):
            steps = way * (start + np.arange(1, 5) / 4)
            if (failed := np.isnan(self._at(steps[:, None])[0])).all():
                return float(way * start)
            if failed[-1]:
                return float(steps[~failed][-1])
        return way * np.inf

    def __call__(self, places: AnchoredPoint, errors: bool, depth: Array) -> tuple[Array, Array]:
        """The logs, and if ``errors`` are wanted, bounds on them.

        ``depth`` says how far the log likelihood lies below its least that has mass.
        """
        logs, bounds = np.full(depth.shape, np.nan), np.zeros(depth.shape)
        wanted = _worth_evaluating(depth)

        def chosen() -> dict[Symbol, Anchored]:
            return {
                s: places[s].each(lambda a: np.broadcast_to(a, depth.shape)[wanted])
                for s in self._axes
            }

        if self._tiles is not None:
            points = np.column_stack([self._axes[s].coordinate(p) for s, p in chosen().items()])
            if len(self._axes) > 1:  # the survey's far probes are too few and scattered for tiles
                points[(depth[wanted] == -np.inf) & (np.abs(points) > _NEAR).any(axis=1)] = np.nan
            tolerance = np.fmax(_TOLERANCE, _AT_THE_EDGE * np.exp(depth[wanted])).clip(0, _ROUGHEST)
            covered, logs[wanted], bounds[wanted] = self._tiles(points, tolerance)
            wanted[wanted.copy()] = ~covered
        if wanted.any():
            logs[wanted], bounds[wanted] = self._formula.by_point(chosen(), errors)[0]
        return logs, bounds

    @np.errstate(all="ignore")
    def _at(self, points: Array) -> tuple[Array, Array]:
        logs, errors = np.full((2, len(points)), np.nan)
        if (near := (self._reach[0] <= points[:, 0]) & (points[:, 0] <= self._reach[1])).any():
            pairs = zip(self._axes.items(), points[near].T, strict=True)
            places = {s: axis.place(u) for (s, axis), u in pairs}
            logs[near], errors[near] = self._formula.by_point(places, True)[0]
        return np.where(errors < 1 + 1e-6 * np.abs(logs), logs, np.nan), errors


def compiled_log(
    factor: Expr, domain: Domain, params: tuple[Symbol, ...], like: Expr | None = None
) -> Formulas:
    """The log of a factor, which keeps its digits at its break points, or at those of ``like``."""
    edges = frozenset(switches(factor if like is None else like))
    return formulas((stable_log(factor, domain.nonnegative),), frozenset(params), edges)


def _worth_evaluating(depth: Array) -> Array:
    """The points that are not too deep, the crests that may hide such points, and their neighbours.

    The last axis runs along a panel, whose unknown part is judged by the last node that is known.
    """
    kept = depth <= _DEEPEST
    middle, (lower, higher) = depth[..., 1:-1], np.sort([depth[..., :-2], depth[..., 2:]], axis=0)
    # A parabola through three nodes rises by less than half of its greater fall.
    kept[..., 1:-1] |= (middle < lower) & (middle - (higher - middle) / 2 <= _DEEPEST)
    wide = np.pad(kept, [(0, 0)] * (kept.ndim - 1) + [(1, 1)])
    return np.asarray((kept | wide[..., :-2] | wide[..., 2:]) & (depth < np.inf))


class LogAxis:
    """A coordinate on the whole line, in which a power of the distance from an end is smooth."""

    def __init__(self, lo: Expr, hi: Expr) -> None:
        self._ends = {
            side: float(end) for side, end in ((1, lo), (-1, hi)) if end.is_number and end.is_finite
        }

    def coordinate(self, place: Anchored) -> Array:
        """nan outside the range."""
        v = np.zeros(()) if self._ends else np.arcsinh(place.value)
        for side, end in self._ends.items():
            plain = np.log(side * ((place.anchor - end) + place.offset))
            v = v + side * np.where(place.anchor == end, place.log_distance, plain)
        return np.asarray(2 * np.arcsinh(v / (2 * _SIDE)))

    def place(self, coordinate: Array) -> Anchored:
        """The values of the parameter, measured from the nearer end."""
        v, ones = 2 * _SIDE * np.sinh(coordinate / 2), np.ones(len(coordinate))
        if not self._ends:
            return Anchored.at(0 * ones, np.sinh(v))
        if len(self._ends) == 1:
            ((side, end),) = self._ends.items()
            return Anchored(end * ones, side * ones, side * v)
        lo, hi = self._ends.values()
        distance = np.log(hi - lo) - np.logaddexp(0, np.abs(v))
        return Anchored(np.where(v > 0, hi, lo), np.where(v > 0, -1.0, 1.0), distance)
