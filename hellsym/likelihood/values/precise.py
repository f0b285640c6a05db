"""The log of a factor of a prior whose digits cancel in floats.

A determinant of informations tends to 0 as two shapes grow, while its terms do not: floats lose the
prior of the four-parameter beta law at shapes of a few hundred. There it is interpolated between
the nodes of a lattice. Each node is found in mpmath when it is first needed, in some milliseconds.
"""

from contextlib import suppress
from itertools import product

import numpy as np
from sympy import Dummy, Expr, Function, Mul, Symbol, exp, log

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.values.costly import LogAxis, compiled_log
from hellsym.likelihood.values.places import AnchoredPoint, Array
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.balls import Balls, Undefined
from hellsym.numerics.determinants import Determinant
from hellsym.symbolic.signs.domain import Domain

_LOST = 0.003
"""Floats are kept while the bound on their error is below this."""
_SPACING, _REACH = 0.25, 4.0
"""Of the lattice, in the coordinates of ``LogAxis``. It ends at about a million."""
_BITS = 192
_LARGEST_EXPONENT = 1e4
"""mpmath may take minutes on the exponential of an exponential."""
_STENCIL = np.arange(-2, 3)
_TO_POWERS = np.linalg.inv(np.vander(_STENCIL, increasing=True))
"""Takes the values on a stencil to the coefficients of their quartic."""


def fragile_factor(prior: Expr, domain: Domain) -> Expr:
    """The factors that may cancel, or 1. A factor in a single parameter has a table already."""
    parts = [f for f in Mul.make_args(prior) if len(symbols_in(f)) > 1 and f.has(Function)]
    factor = Mul(*parts)
    held = symbols_in(factor)
    return factor if len(held) == 2 and held.isdisjoint(domain.integers) else Mul()


class PreciseFactor:
    """The log of such a factor, in two parameters."""

    def __init__(self, factor: Expr, domain: Domain, params: tuple[Symbol, ...]) -> None:
        self._axes = {s: LogAxis(*domain.ranges[s]) for s in params if s in symbols_in(factor)}
        self._in_floats = compiled_log(factor, domain, params)
        expanded = {e: _by_minors(e) for e in factor.atoms(Determinant)}
        self._exact = log(factor.xreplace(expanded), evaluate=False)
        self._exponents = on_arrays([e.exp for e in factor.atoms(exp)], [*self._axes])
        self._nodes: dict[tuple[int, ...], float] = {}

    def __call__(self, places: AnchoredPoint, errors: bool, depth: Array) -> tuple[Array, Array]:
        """The logs and bounds on their errors. The arguments are those of a ``CostlyFactor``."""
        (found,) = self._in_floats.by_point(places, True)
        logs, bounds = (np.broadcast_to(a, depth.shape).copy() for a in found)
        coordinates = [axis.coordinate(places[s]) for s, axis in self._axes.items()]
        points = np.stack(np.broadcast_arrays(depth, *coordinates)[1:], axis=-1)
        lost = ~(bounds < _LOST) & (np.abs(points) < _REACH).all(axis=-1) & (depth < np.inf)
        if lost.any():
            mended, misfit = self._interpolated(points[lost] / _SPACING)
            better = misfit < bounds[lost]
            logs[lost] = np.where(better, mended, logs[lost])
            bounds[lost] = np.where(better, misfit, bounds[lost])
        return np.where(bounds < 1, logs, np.nan), bounds

    def _interpolated(self, points: Array) -> tuple[Array, Array]:
        """By a quartic in each coordinate, whose terms of the highest degree measure its error."""
        nearest, cell = np.unique(points.round().astype(int), axis=0, return_inverse=True)
        nodes = [[*map(self._node, product(i + _STENCIL, j + _STENCIL))] for i, j in nearest]
        table = np.reshape(nodes, (-1, len(_STENCIL), len(_STENCIL)))
        powers = (_TO_POWERS @ table @ _TO_POWERS.T)[cell.ravel()]
        x, y = (np.vander(t, len(_STENCIL), True) for t in (points - points.round()).T)
        misfit = (np.abs(powers[:, -1, 0]) + np.abs(powers[:, 0, -1])) / 2
        return np.einsum("pij,pi,pj->p", powers, x, y), misfit

    def _node(self, index: tuple[int, ...]) -> float:
        if index not in self._nodes:
            pairs = zip(self._axes.items(), _SPACING * np.array(index)[:, None], strict=True)
            self._nodes[index] = self._at({s: axis.place(u).value.item() for (s, axis), u in pairs})
        return self._nodes[index]

    def _at(self, point: dict[Symbol, float]) -> float:
        with suppress(Undefined):
            if not any(abs(e) > _LARGEST_EXPONENT for e in self._exponents(*point.values())):
                ball = Balls(point, _BITS, last=True)(self._exact)
                return float(ball.middle) if ball.radius < _LOST / 100 else np.nan
        return np.nan


def _by_minors(determinant: Determinant) -> Expr:
    """As a sum of products of its entries, which is quicker in mpmath."""
    names = [Dummy() for _ in determinant.args]
    return Determinant(*names).doit().xreplace(dict(zip(names, determinant.args, strict=True)))
