"""The log of a costly factor of a prior at single points."""

from contextlib import suppress
from itertools import product

import numpy as np
from sympy import Abs, Derivative, Expr, Integral, Max, Min, Sum, Symbol, Tuple, exp, log
from sympy.core.relational import Relational

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.switches import switches
from hellsym.likelihood.values.coordinates import LogCoordinates
from hellsym.likelihood.values.places import AnchoredPoint, Array, formulas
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
        self.coordinates = LogCoordinates(symbols_in(factor), domain)
        self.symbols = self.coordinates.symbols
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
        return self(self.coordinates.places(points), errors=True)

    @np.errstate(all="ignore")
    def cases_at(self, points: Array) -> Array:
        """A number that changes at each kink or jump."""
        return self._cases(self.coordinates.places(points))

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
