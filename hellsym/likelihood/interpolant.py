"""A table of polynomials that stands in for the log of a costly function of one parameter.

A prior behaves like a power of the distance from each end of its range and from each cut in it, so
its log is nearly a straight line in the log of that distance. Each stretch between cuts is measured
from its nearer end, the *anchor*, and covered by Chebyshev panels in u = log|θ − anchor|, which are
halved until they are accurate. They reach from 1e-12 to 1e12, and beyond them the log goes on as a
straight line. Where the function cannot be evaluated that far, the log must be straight already.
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

NEAREST = 1e-300
"""A smaller distance from an anchor counts as this one, so that an anchor has a finite value."""
POLE = -0.01
"""A steeper slope at an anchor is a pole. A sampler whose parameter rounds onto one must reject
that point: its value would be a spike as wide as all the steps that round to it."""

_DEGREE = 12
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_REACH, _FIRST_STEP, _NARROWEST = 28.0, 2.0, 0.5
"""In u. The panels double in width outward; once one has failed, they halve to approach it."""
_BENT = 10
"""The log is straight if its slope changes by less than so many tolerances in a unit of u."""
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
    >>> table = interpolate(np.log1p, t, [0, np.inf], 1e-7)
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
    error: float
    """Of the log: the relative error of the function. It grows in step with a log beyond ±100."""

    def __call__(self, theta: Floats, beyond: Floats | float = 0.0) -> Floats:
        """The value at theta + beyond, where ``beyond`` may be too small to add in floats."""
        k = np.searchsorted(self.edges, theta + beyond, side="right")
        distance = np.maximum(np.abs((theta - self.anchors[k]) + beyond), NEAREST)
        t = (np.log(distance) - self.centres[k]) / self.widths[k]
        total = np.zeros(np.shape(t))
        for column in self.coefficients.T[::-1]:
            total = total * t + column[k]
        return total


def interpolate(
    function: LogFunction, symbol: Symbol, cuts: Sequence[float], tolerance: float
) -> Interpolant:
    """Tabulate a function that is smooth between ``cuts``, which begin and end with its range.

    The function raises ``Unsupported`` where it does not know its value to the tolerance.
    """
    rows = []
    for anchor, side, reach in _arms(cuts):
        for panel in _Arm(function, anchor, side, tolerance).panels(*reach):
            start = min(anchor + side * np.exp(u) for u in (panel.lo, panel.hi))
            rows.append((start, side * panel.lo, anchor, *panel[2:]))
    rows.sort(key=lambda row: row[:2])
    starts, _, anchors, centres, widths, coefficients = map(np.array, zip(*rows, strict=True))
    return Interpolant(symbol, starts[1:], anchors, centres, widths, coefficients, tolerance)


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

    def __init__(self, function: LogFunction, anchor: float, side: int, tolerance: float) -> None:
        self.function, self.anchor, self.side, self.tolerance = function, anchor, side, tolerance
        self.tried = 0

    def panels(self, near: float, far: float) -> list[_Polynomial]:
        """Panels that cover u from ``near`` to ``far``, of which one or both are infinite."""
        finest = np.log(_FINEST * abs(self.anchor)) if self.anchor else -np.inf
        start = near if np.isfinite(near) else min(max(0.0, finest + 2 * _FIRST_STEP), far)
        found = self._fitted(start, far) if start < far < np.inf else []
        if np.isinf(near):
            found += self._outward(start, -1, finest)
        if np.isinf(far):
            found += self._outward(start, 1, np.inf)
        return found

    def _outward(self, start: float, way: int, limit: float) -> list[_Polynomial]:
        """Panels as far as the function can be evaluated, and then the straight line."""
        found: list[_Polynomial] = []
        end, step = start + way * min(_REACH, way * (limit - start)), _FIRST_STEP
        failure = None
        while (step := min(step, abs(end - start))) >= _NARROWEST:
            try:
                found += self._fitted(*sorted((start, start + way * step)))[::way]
                start += way * step
            except Unsupported as error:
                failure = error
            step *= 0.5 if failure else 2
        if not found:
            raise failure or Unsupported("its range is too narrow for floats")
        last = np.polynomial.Polynomial(found[-1].coefficients)
        width = found[-1].width
        # The chords over the halves of the panel are steadier than its tangents.
        inner, slope = ((last(t) - last(t - way)) / (way * width) for t in (0, way))
        if failure and abs(slope - inner) > _BENT * self.tolerance * width:
            raise failure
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
        if np.abs(series[-2:]).sum() > self.tolerance * max(1, np.abs(values).min() / 100):
            return self._fitted(lo, centre) + self._fitted(centre, hi)
        powers = chebyshev.cheb2poly(series)  # which drops zeros from the end
        return [_Polynomial(lo, hi, centre, width, np.pad(powers, (0, len(series) - len(powers))))]
