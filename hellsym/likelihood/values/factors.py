"""The log of a costly factor of a prior at single points, and the coordinates of its lattice."""

from contextlib import suppress
from itertools import product

import numpy as np
from sympy import Abs, Derivative, Expr, Integral, Max, Min, Sum, Symbol, Tuple, exp, log, oo
from sympy.core.relational import Relational

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.switches import switches
from hellsym.likelihood.values.places import Anchored, AnchoredPoint, Array, formulas
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.balls import Balls, Undefined
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.hurried import hurried
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.rows import RowSum
from hellsym.symbolic.forms.linear import by_minors
from hellsym.symbolic.signs.domain import Domain

_ORDINARY = (0.2, -1.2, 1.4)
"""Coordinates of ordinary values. An array quadrature that fails at them all is of no use."""
_MOST_SWITCHES = 10
"""The lattice finds any further kinks by their misfit."""
_LOST, _BITS = 1e-3, 192
"""A closed form whose error in floats may be greater is found with so many bits."""
_FARTHEST, _LARGEST_EXPONENT = 15.0, 1e4
"""Beyond this coordinate, or this exponent, mpmath may take minutes."""


class FactorValues:
    """Each call takes flat arrays, or a row of coordinates for each point."""

    def __init__(self, factor: Expr, domain: Domain, params: tuple[Symbol, ...]) -> None:
        self.symbols = [s for s in domain.ranges if s in symbols_in(factor)]
        self._axes = {s: _LogAxis(s, domain, self.symbols[:k]) for k, s in enumerate(self.symbols)}
        corners = switches(Tuple(*sorted(factor.atoms(Relational, Abs, Max, Min), key=str)))
        own = [g for g in corners if symbols_in(g) <= {*self.symbols}][:_MOST_SWITCHES]
        self._switches = formulas(tuple(own), frozenset(params))
        closed = not factor.has(Integral, Sum, RowSum, Derivative)
        self._in_mpmath = _InMpmath(factor, self.symbols) if closed else None
        origin = np.zeros(len(self.symbols))  # there no covariate is large enough to overflow
        ordinary = np.array([*product(_ORDINARY, repeat=len(self.symbols)), origin])
        quick = hurried(factor, frozenset(filter(domain.nonnegative, self.symbols)))
        for form in (quick, factor):
            logs = (stable_log(form, domain.nonnegative),)
            self._in_floats = formulas(logs, frozenset(params), frozenset(switches(factor)))
            if form == factor or any(np.isfinite(self.at(v[None])[0]) for v in ordinary):
                break

    def __call__(self, places: AnchoredPoint, errors: bool) -> tuple[Array, Array]:
        """The logs, which are nan if lost; and if ``errors`` are wanted, bounds on them."""
        cases = self._cases(places)
        logs, bounds = np.empty((2, len(cases)))
        # One case at a time, since the integrals of a case may diverge in the others.
        for own in (cases == case for case in np.unique(cases)):
            there = {s: place[own] for s, place in places.items()}
            (found,) = self._in_floats.by_point(there, errors or self._in_mpmath is not None)
            logs[own], bounds[own] = found
        if self._in_mpmath is not None:
            near = (np.abs(self.coordinates(places)) < _FARTHEST).all(axis=1)
            for k in np.flatnonzero(near & ~(bounds < _LOST)):
                logs[k], bounds[k] = self._in_mpmath({s: float(places[s].value[k]) for s in places})
        return np.where(bounds < 1 + 1e-6 * np.abs(logs), logs, np.nan), bounds

    @np.errstate(all="ignore")
    def at(self, points: Array) -> tuple[Array, Array]:
        """The same at coordinates, with the errors."""
        return self(self._places(points), errors=True)

    @np.errstate(all="ignore")
    def cases_at(self, points: Array) -> Array:
        """A number that changes at each kink or jump."""
        return self._cases(self._places(points))

    def coordinates(self, places: AnchoredPoint) -> Array:
        """A row for each place."""
        columns = np.broadcast_arrays(*(axis.coordinate(places) for axis in self._axes.values()))
        return np.column_stack([column.ravel() for column in columns])

    def _places(self, points: Array) -> AnchoredPoint:
        places: dict[Symbol, Anchored] = {}
        for (s, axis), v in zip(self._axes.items(), points.T, strict=True):
            places[s] = axis.place(v, places)
        return places

    def _cases(self, places: AnchoredPoint) -> Array:
        """The signs of the switches, as the binary digits of a number."""
        cases = np.zeros(len(places[self.symbols[0]].value), int)
        for switch, _ in self._switches.by_point(places, False):
            cases = 2 * cases + (switch > 0)
        return cases


class _InMpmath:
    """The log of a closed form at one point, and its error, in some milliseconds."""

    def __init__(self, factor: Expr, symbols: list[Symbol]) -> None:
        expanded = {e: by_minors(e.matrix.tolist()) for e in factor.atoms(Determinant)}
        self._log = log(factor.xreplace(expanded), evaluate=False)
        self._exponents = on_arrays([e.exp for e in factor.atoms(exp)], symbols)

    def __call__(self, point: dict[Symbol, float]) -> tuple[float, float]:
        if not any(abs(e) > _LARGEST_EXPONENT for e in self._exponents(*point.values())):
            with suppress(Undefined):
                middle, radius = map(float, Balls(point, _BITS, last=True)(self._log))
                return middle, radius + float(np.spacing(abs(middle)))
        return np.nan, np.inf


class _LogAxis:
    """A coordinate on the whole line, in which a power of the distance from an end is straight.

    An end counts if it is a number, or a formula in the ``earlier`` symbols.
    """

    def __init__(self, symbol: Symbol, domain: Domain, earlier: list[Symbol]) -> None:
        self._symbol, self._earlier = symbol, earlier
        self._ends = {
            side: on_arrays(end, earlier)
            for side, end in zip((1, -1), domain.ranges[symbol], strict=True)
            if symbols_in(end) <= {*earlier} and not end.has(oo, -oo)
        }

    def _ends_at(self, places: AnchoredPoint) -> dict[int, Array]:
        values = [places[s].value for s in self._earlier]
        return {side: end(*values) for side, end in self._ends.items()}

    def coordinate(self, places: AnchoredPoint) -> Array:
        """nan outside the range."""
        place = places[self._symbol]
        v = np.zeros(()) if self._ends else np.arcsinh(place.value)
        for side, end in self._ends_at(places).items():
            plain = np.log(side * ((place.anchor - end) + place.offset))
            v = v + side * np.where(place.anchor == end, place.log_distance, plain)
        return np.asarray(v)

    def place(self, v: Array, earlier: AnchoredPoint) -> Anchored:
        """The values of the parameter, measured from the nearer end."""
        ends, ones = self._ends_at(earlier), np.ones(len(v))
        if not ends:
            return Anchored.at(0 * ones, np.sinh(v))
        if len(ends) == 1:
            ((side, end),) = ends.items()
            return Anchored(end * ones, side * ones, side * v)
        lo, hi = ends.values()
        distance = np.log(hi - lo) - np.logaddexp(0, np.abs(v))
        return Anchored(np.where(v > 0, hi, lo), np.where(v > 0, -1.0, 1.0), distance)
