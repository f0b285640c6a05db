"""A piece of a density along rays, at many points of its parameters at once.

The range is cut at its ends and at the formula's centres. Each part is covered by two rays that
start from those *knots* and meet half-way. A place on a ray is given by u = log(distance).
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Dummy, Expr, S, Symbol, cos, default_sort_key, oo, sin

from hellsym.expressions.calculus import symbols_in
from hellsym.model.cumulative.centres import centres, seen_from
from hellsym.model.long_powers import long_powers, with_rounded_powers
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.levels import with_conjugates
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.quadrature.features import unplaced_bumps
from hellsym.symbolic.regimes.pieces import Piece

Array = np.ndarray[Any, Any]
_OnEachRay = list[Callable[..., Any]]


class CompiledPiece:
    """A piece's formulas as functions of the distance along each ray: two from each knot."""

    def __init__(self, piece: Piece, x: Symbol, symbols: Sequence[Symbol]) -> None:
        lo, hi, density = piece
        constant, varying = with_rounded_powers(density).as_independent(x, as_Add=False)
        ends = [end for end in (lo, hi) if end not in (oo, -oo)]
        # A very high power changes fastest where its base is 1.
        turns = [turn for power in long_powers(density) for turn in centres(power.base - 1, x)]
        knots = list(dict.fromkeys([*ends, *centres(varying, x), *turns])) or [S.Zero]
        self.starts = [(k, side) for k in range(len(knots)) for side in (-1, 1)]
        self.fixed = [lo, hi, stable_log(constant), *knots]
        distance = Dummy(positive=True)

        def on_rays(formula: Expr, as_log: bool = True) -> _OnEachRay:
            views = [seen_from(formula, x, knots[k], side * distance) for k, side in self.starts]
            views = [stable_log(with_conjugates(view)) for view in views] if as_log else views
            return [on_arrays(view, [*symbols, distance]) for view in views]

        self.logs = on_rays(varying)
        self.bumps = [*map(on_rays, unplaced_bumps(varying, x))]
        self.phases = [on_rays(phase, as_log=False) for phase in phases_in(varying, x)]


@lru_cache(maxsize=64)
def log_on_arrays(formula: Expr, symbols: tuple[Symbol, ...]) -> Callable[..., Any]:
    """The log of a density, as a function of its symbols themselves."""
    return on_arrays(stable_log(formula), symbols)


def values_at(formulas: Sequence[Expr], symbols: tuple[Symbol, ...], points: Array) -> Array:
    """A row for each formula, with its value at each row of ``points``."""
    found = [np.broadcast_to(v, len(points)) for v in on_arrays(formulas, symbols)(*points.T)]
    return np.reshape(found, (len(formulas), len(points)))


def phases_in(formula: Expr, x: Symbol) -> list[Expr]:
    """The arguments of its sines and cosines of x."""
    waves = (wave for wave in formula.atoms(sin, cos) if x in symbols_in(wave))
    return sorted({wave.args[0] for wave in waves}, key=default_sort_key)


_compiled_piece = lru_cache(maxsize=64)(CompiledPiece)


class PieceRays:
    """The rays at each row of ``points``. A method takes a point and a ray for each row of u."""

    def __init__(self, piece: Piece, x: Symbol, symbols: tuple[Symbol, ...], points: Array) -> None:
        self._compiled = compiled = _compiled_piece(piece, x, symbols)
        self._values = list(points.T)
        self.lo, self.hi, self.log_constant, *knots = values_at(compiled.fixed, symbols, points)
        self.knots = np.column_stack([knots[k] for k, _ in compiled.starts])
        self.sides = np.array([side for _, side in compiled.starts])
        self.lengths = _lengths(self.lo, self.hi, knots, compiled.starts)

    def logs(self, point: Array, ray: Array, u: Array) -> Array:
        """Of the integrand in u, without the ``log_constant``."""
        return np.asarray(self._at(self._compiled.logs, point, ray, u) + u)

    def bumps(self, point: Array, ray: Array, u: Array) -> Iterator[Array]:
        """The log of each term of a sum that may have a narrow peak away from every knot."""
        return (self._at(bump, point, ray, u) for bump in self._compiled.bumps)

    def phases(self, point: Array, ray: Array, u: Array) -> Iterator[Array]:
        """The argument of each sine and cosine; 0 on an endless ray, where it has to die out."""
        for phase in self._compiled.phases:
            finite = self.lengths[point, ray, None] < np.inf
            yield np.where(finite, self._at(phase, point, ray, u), 0)

    def _at(self, functions: _OnEachRay, point: Array, ray: Array, u: Array) -> Array:
        found = np.empty(u.shape)
        for k in np.unique(ray):
            rows = np.flatnonzero(ray == k)
            values = (value[point[rows], None] for value in self._values)
            found[rows] = functions[k](*values, np.exp(u[rows]))
        return found


def _lengths(lo: Array, hi: Array, knots: list[Array], starts: list[tuple[int, int]]) -> Array:
    """How far each ray goes: half-way to the next knot. A knot outside, or repeated, has none."""
    places = np.column_stack(knots)
    places = np.where((places >= lo[:, None]) & (places <= hi[:, None]), places, np.nan)
    lengths = []
    for k, side in starts:
        ahead = side * (places - places[:, [k]])
        length = np.where(ahead > 0, ahead, np.inf).min(axis=1) / 2
        room = side * ((hi if side > 0 else lo) - places[:, k])
        lengths.append(np.where((room > 0) & ~(ahead[:, :k] == 0).any(axis=1), length, 0))
    return np.column_stack(lengths)
