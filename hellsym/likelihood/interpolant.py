"""A table of polynomials that stands in for the log of a costly function of one parameter.

A prior behaves like a power of the distance from each end of its range and from each cut in it, so
its log is nearly a straight line in the log of that distance. Each stretch between cuts is measured
from its nearer end, the *anchor*, and covered by Chebyshev panels in u = log|θ − anchor|, which are
halved until they are accurate. Beyond the outermost panels the log goes on as a straight line.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from sympy import Symbol

from hellsym.errors import Unsupported
from hellsym.likelihood.tables import Floats

TOLERANCE = 1e-7
"""Of the log: the relative error of the function. It grows in step with a log beyond ±100."""
NEAREST = 1e-300
"""A smaller distance from an anchor counts as this one, so that an anchor has a finite value."""
POLE = -0.01
"""A steeper slope at an anchor is a pole. A sampler whose parameter rounds onto one must reject
that point: its value would be a spike as wide as all the steps that round to it."""

_DEGREE = 12
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_STEPS = (2.0, 4.0, 8.0, 14.0)
"""The widths of the first panels, outward in u. They reach from 1e-12 to 1e12."""
_FINEST = 1e-11
"""The least distance from an anchor, relative to it, at which floats still tell nodes apart."""
_MOST_PANELS = 200
_FLAT = 1e-5
"""A smaller slope at the end of a table is taken for 0: the function has a limit there."""

LogFunction = Callable[[Floats], Floats]


class _Polynomial(NamedTuple):
    """A polynomial in t = (u − centre)/width, which holds for u from ``lo`` to ``hi``."""

    lo: float
    hi: float
    centre: float
    width: float
    coefficients: Floats
    """From the constant up."""


@dataclass(frozen=True, eq=False)
class Interpolant:
    """On panel k, between ``edges`` k − 1 and k: a polynomial in (log|θ − anchor| − centre)/width.

    >>> from sympy.abc import t
    >>> table = interpolate(np.log1p, t, [0, np.inf])
    >>> bool(abs(table(np.array(3.0)) - np.log(4)) < table.error)
    True
    """

    symbol: Symbol
    edges: Floats
    """Ascending, one fewer than the panels."""
    anchors: Floats
    centres: Floats
    widths: Floats
    coefficients: Floats
    """A row for each panel, from the constant up."""
    error: float = TOLERANCE

    def __call__(self, theta: Floats, beyond: Floats | float = 0.0) -> Floats:
        """The value at theta + beyond, where ``beyond`` may be too small to add in floats."""
        k = np.searchsorted(self.edges, theta + beyond, side="right")
        distance = np.maximum(np.abs((theta - self.anchors[k]) + beyond), NEAREST)
        t = (np.log(distance) - self.centres[k]) / self.widths[k]
        total = np.zeros(np.shape(t))
        for column in self.coefficients.T[::-1]:
            total = total * t + column[k]
        return total


def interpolate(function: LogFunction, symbol: Symbol, cuts: Sequence[float]) -> Interpolant:
    """Tabulate a function that is smooth between ``cuts``, which begin and end with its range."""
    rows = []
    for anchor, side, reach in _arms(cuts):
        for panel in _Arm(function, anchor, side).panels(*reach):
            start = min(anchor + side * np.exp(u) for u in (panel.lo, panel.hi))
            rows.append((start, side * panel.lo, anchor, *panel[2:]))
    rows.sort(key=lambda row: row[:2])
    starts, _, anchors, centres, widths, coefficients = map(np.array, zip(*rows, strict=True))
    return Interpolant(symbol, starts[1:], anchors, centres, widths, coefficients)


def _arms(cuts: Sequence[float]) -> Iterator[tuple[float, int, tuple[float, float]]]:
    """Each anchor, the side of it that it serves, and the range of u there."""
    for lo, hi in pairwise(cuts):
        if np.isinf(lo) and np.isinf(hi):  # each half of the line, from a point in the other
            yield from ((-side, side, (0.0, np.inf)) for side in (-1, 1))
            continue
        far = float(np.log((hi - lo) / 2))
        yield from ((end, s, (-np.inf, far)) for end, s in ((lo, 1), (hi, -1)) if np.isfinite(end))


class _Arm:
    """One side of one anchor."""

    def __init__(self, function: LogFunction, anchor: float, side: int) -> None:
        self.function, self.anchor, self.side = function, anchor, side
        self.tried = 0

    def panels(self, near: float, far: float) -> list[_Polynomial]:
        """Panels that cover u from ``near`` to ``far``, of which one or both are infinite."""
        finest = np.log(_FINEST * abs(self.anchor)) if self.anchor else -np.inf
        start = near if np.isfinite(near) else min(max(0.0, finest + _STEPS[1]), far)
        found = self._fitted(start, far) if start < far < np.inf else []
        if np.isinf(near):
            found += self._outward(start, -1, finest)
        if np.isinf(far):
            found += self._outward(start, 1, np.inf)
        return found

    def _outward(self, start: float, way: int, limit: float) -> list[_Polynomial]:
        """Panels as far as the function can be evaluated, and then the straight line."""
        found: list[_Polynomial] = []
        for step in _STEPS:
            end = start + way * min(step, way * (limit - start))
            if abs(end - start) < _STEPS[0] / 2:
                break
            try:
                found += self._fitted(*sorted((start, end)))[::way]
            except Unsupported:
                if len(found) < 2:
                    raise
                break
            start = end
        if not found:
            raise Unsupported("its range is too narrow for floats")
        last = np.polynomial.Polynomial(found[-1].coefficients)
        # The chord over the outer half of the panel is steadier than the tangent at its end.
        slope = (last(way) - last(0)) / (way * found[-1].width)
        line = np.zeros(_DEGREE + 1)
        line[:2] = last(way), slope if abs(slope) > _FLAT else 0
        lo, hi = sorted((start, way * np.inf))
        return [*found, _Polynomial(lo, hi, start, 1.0, line)]

    def _fitted(self, lo: float, hi: float) -> list[_Polynomial]:
        self.tried += 1
        centre, width = (lo + hi) / 2, (hi - lo) / 2
        places = self.anchor + self.side * np.exp(centre + width * _NODES)
        if self.tried > _MOST_PANELS or len(np.unique(places)) < len(places):
            raise Unsupported(f"it is not smooth near {places[0]:.6g}")
        values = self.function(places)
        if not np.isfinite(values).all():
            raise Unsupported(f"it is 0 or infinite at {places[~np.isfinite(values)][0]:.6g}")
        nodes = (np.log(np.abs(places - self.anchor)) - centre) / width  # as floats have them
        series = chebyshev.chebfit(nodes, values, _DEGREE)
        if np.abs(series[-2:]).sum() > TOLERANCE * max(1, np.abs(values).min() / 100):
            return self._fitted(lo, centre) + self._fitted(centre, hi)
        powers = chebyshev.cheb2poly(series)  # which drops zeros from the end
        return [_Polynomial(lo, hi, centre, width, np.pad(powers, (0, len(series) - len(powers))))]
