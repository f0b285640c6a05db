"""A search for the places where a formula is least, on the whole of a domain.

Each symbol's range is stretched over the real line, so that a step of 1 multiplies the distance to
an end by e. The search starts from a cloud of points, from ladders that run out to every end and
corner, and from the places where the formula's own functions turn. The best few points then move
downhill by random steps that shrink. All of it is in floats and seeded, and it proves nothing: the
caller confirms what it finds.
"""

import math
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from sympy import Dummy, Expr, Function, Rational, Symbol, default_sort_key
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import symbols_in
from hellsym.functions.hypergeometric import pcfd
from hellsym.model.cumulative.rays import Array
from hellsym.numerics.arrays import on_arrays, with_errors
from hellsym.symbolic.signs.domain import Domain, Point
from hellsym.symbolic.signs.samples import turning_points

_RUNGS = np.array([1.5, 3, 5, 8, 12, 18, 25, 33, 60])  # distances of the starts along each axis
_CORNERS = np.array([3, 7, 14, 30])  # the same along the diagonals of each two axes
_SPREADS = np.array([0.7, 2, 5])  # standard deviations, each for a third of the cloud
_JITTER = 0.2  # keeps the symbols of a start from being equal, or 0, where a formula may be 0/0
_MOVED = 0.7  # the chance that a step changes a coordinate, so that some run along an axis
_SHALLOW = 0.1  # a point with less than this share of the greatest depth is reported last
_MOST_FOUND = 4  # points that are reported
_GROWTH, _SHRINKAGE = 1.3, 0.55  # of a step that found a lower point, and of one that did not


class Effort(NamedTuple):
    """How hard to search."""

    rungs: int
    """The most on one ladder; the outermost are kept."""
    cloud: int
    walkers: int
    steps: int
    trials: int
    """For each walker at each step."""
    reach: float
    """How many factors of e it goes beyond the largest number in the formula and the ranges."""


_THOROUGH = Effort(10, 3000, 24, 50, 16, 200)
_FRUGAL = Effort(10, 24, 2, 2, 6, 7)
"""For a formula that costs a quadrature at each point, and many times more at a wild one."""
_SPARING = Effort(1, 6, 1, 0, 0, 5)
"""For one whose integrand is itself a long series."""


def points_below(formula: Expr, level: float, domain: Domain) -> list[Point]:
    """Points at which a formula seems to be below a level, by more than its rounding error.

    Those that are well below it come first, and the tamest of them before the others.

    >>> from sympy import exp, oo
    >>> from sympy.abc import t, x
    >>> dip = 1 - t * exp(-(x - 3)**2)
    >>> point, *_ = points_below(dip, 0, Domain({t: (0, 1.0001), x: (-oo, oo)}))
    >>> round(float(point[t]), 3), round(float(point[x]), 1)
    (1.0, 3.0)
    """
    ranges, effort = _Unfolding(domain, formula), _effort_for(formula)
    # A quadrature checks itself, and a bound on its error would take it three times over.
    bounded = not formula.has(ExprWithLimits)
    function = (with_errors if bounded else on_arrays)(formula, ranges.symbols)

    def heights(u: Array) -> Array:
        values, inside = ranges.values(u)
        found = np.full(len(u), np.inf)
        if inside.any():
            result = function(*(column[inside] for column in values))
            found[inside] = sum(result) if bounded else result
        return np.where(np.isnan(found), np.inf, found)

    ends = (end for symbol in ranges.symbols for end in domain.ranges[symbol])
    numbers = {number for part in (formula, *ends) for number in part.atoms(Rational)}
    reach = effort.reach + max((math.log(max(abs(n.p), n.q)) for n in numbers), default=0)
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        starts = _starts(len(ranges.symbols), effort, reach, random)
        u = np.vstack([starts, *map(ranges.coordinates, _turning_points(formula, domain))])
        at_starts = heights(u)
        best = np.argsort(at_starts, kind="stable")[: effort.walkers]
        walkers, low = u[best], at_starts[best]
        step, rows = np.ones(len(best)), np.arange(len(best))
        for _ in range(effort.steps):
            moves = random.standard_cauchy((len(best), effort.trials, u.shape[1])) / 2
            moves *= random.random(moves.shape) < _MOVED
            trials = np.clip(walkers[:, None] + step[:, None, None] * moves, -reach, reach)
            tried = heights(trials.reshape(-1, u.shape[1])).reshape(len(best), -1)
            better = (lowest := tried.min(axis=1)) < low
            walkers = np.where(better[:, None], trials[rows, tried.argmin(axis=1)], walkers)
            low, step = np.minimum(low, lowest), step * np.where(better, _GROWTH, _SHRINKAGE)
        u, depths = np.vstack([u, walkers]), level - np.r_[at_starts, low]
        shallow = np.minimum(depths, 1) < min(depths.max(), 1) * _SHALLOW
        order = np.lexsort([np.abs(u).sum(axis=1), shallow])
        return ranges.exact(u[order[depths[order] > 0][:_MOST_FOUND]])


def _turning_points(formula: Expr, domain: Domain) -> list[Point]:
    """The turning points of each integrand, and of the formula around the integrals.

    Those of an integral itself would cost a quadrature for each step of the search.
    """
    integrals = sorted(formula.atoms(ExprWithLimits), key=default_sort_key)
    parts = [formula.xreplace(dict.fromkeys(integrals, Dummy())), *integrals]
    return [point for part in parts for point in turning_points(part, domain)]


def _effort_for(formula: Expr) -> Effort:
    """As much as the cost of a formula allows."""
    inner = (f for part in formula.atoms(ExprWithLimits) for f in part.function.atoms(Function))
    if any(len(function.args) > 2 or isinstance(function, pcfd) for function in inner):
        return _SPARING
    return _FRUGAL if formula.has(ExprWithLimits) else _THOROUGH


def _starts(count: int, effort: Effort, reach: float, random: np.random.Generator) -> Array:
    axes, cloud = np.eye(count), effort.cloud
    rungs = [*_RUNGS[reach > _RUNGS], reach][-effort.rungs :]
    ladders = [side * rung * axis for axis in axes for side in (-1, 1) for rung in rungs]
    corners = [
        far * (a * first + b * second)
        for first, second in combinations(axes, 2)
        for a, b, far in product((-1, 1), (-1, 1), [*_CORNERS[reach / 2 > _CORNERS]])
    ]
    near = np.array(ladders + corners)
    near += random.normal(0, _JITTER, near.shape)
    spread = np.resize(_SPREADS, cloud)[:, None] * random.normal(size=(cloud, count))
    return np.vstack([near, np.clip(spread, -reach, reach)])


class _Unfolding:
    """The map from the real line to the range of each symbol that a formula depends on."""

    def __init__(self, domain: Domain, formula: Expr) -> None:
        used = set(symbols_in(formula))
        for symbol in reversed(domain.ranges):
            if symbol in used:
                used = used.union(*map(symbols_in, domain.ranges[symbol]))
        self.symbols: list[Symbol] = [symbol for symbol in domain.ranges if symbol in used]
        self._whole = [symbol in domain.integers for symbol in self.symbols]
        self._ends = [
            on_arrays(list(domain.ranges[symbol]), self.symbols[:k])
            for k, symbol in enumerate(self.symbols)
        ]

    def values(self, u: Array) -> tuple[list[Array], Array]:
        """A column of values for each symbol, and whether each row is strictly inside."""
        columns: list[Array] = []
        inside = np.ones(len(u), dtype=bool)
        for ends, whole, t in zip(self._ends, self._whole, u.T, strict=True):
            lo, hi = (np.asarray(end, dtype=float) for end in ends(*columns))
            margin = (hi - lo) / (1 + np.exp(np.abs(t)))
            value = np.select(
                [np.isinf(lo) & np.isinf(hi), np.isinf(hi), np.isinf(lo), t < 0],
                [np.sinh(t), lo + np.exp(t), hi - np.exp(-t), lo + margin],
                hi - margin,
            )
            if whole:
                value = np.clip(np.round(value), np.floor(lo) + 1, np.ceil(hi) - 1)
            inside &= (lo < value) & (value < hi)
            columns.append(value)
        return columns, inside

    def coordinates(self, point: Point) -> Array:
        """The inverse of ``values``, at one point."""
        values = [float(point[symbol]) for symbol in self.symbols]
        found = []
        for k, value in enumerate(values):
            lo, hi = self._ends[k](*values[:k])
            gaps = [np.log(gap) if gap < math.inf else 0 for gap in (value - lo, hi - value)]
            found.append(np.arcsinh(value) if -lo == hi == math.inf else gaps[0] - gaps[1])
        return np.array(found)

    def exact(self, u: Array) -> list[Point]:
        """Rows of coordinates as exact points."""
        rows = np.column_stack(self.values(u)[0]).tolist()
        return [dict(zip(self.symbols, map(Rational, row), strict=True)) for row in rows]
