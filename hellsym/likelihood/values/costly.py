"""The log of the factors of a prior that floats evaluate slowly, or lose.

They hold integrals, sums or derivatives; or sums over the rows of a design; or their terms cancel,
as those of a determinant of informations do when two shapes grow. A posterior asks for the log at
some hundred thousand points, and can afford about a thousand. So it is read from a ``Lattice``, as
closely as each step of the work needs, and not at all where the likelihood is negligible.

The log is nan where it is not known. Like a value that overflows, it then counts by the posterior
mass that it can move.
"""

from typing import NamedTuple

import numpy as np
from sympy import Expr, Integral, Sum, Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.switches import spikes
from hellsym.likelihood.values.factors import FactorValues
from hellsym.likelihood.values.places import Anchored, AnchoredPoint, Array
from hellsym.numerics.lattice import MOST_AXES, Approximations, Lattice
from hellsym.numerics.rows import RowSum
from hellsym.symbolic.signs.domain import Domain

STEEPEST = 6.0
"""Where it is not evaluated, a factor is taken to rise or fall no faster than this power."""
_AT_THE_EDGE, _ROUGHEST = 1e10, 0.03
"""Where the likelihood becomes negligible, the error may be so many times the tolerance; but it is
never above this."""
_OUTSKIRTS = 40.0
"""Quadrature has rough values for this much farther down. If a mean needs them, its error shows.
A design with rows enough to be summed has no tail so heavy."""
_OF_CROWDS = 1e-4
"""The greatest error of a factor that can also be evaluated point by point."""
_OF_A_ROW, _OF_INTEGRALS = 50, 200_000
_NEAR = 40.0
"""A slow factor in several parameters is not evaluated more powers of e away from the peak."""


class Apex(NamedTuple):
    """The coordinates of the posterior's peak, and the log of the factor there."""

    place: Array
    log: float


class PriorEffort(NamedTuple):
    """How a posterior evaluates the costly factors of its prior."""

    tolerance: float = np.inf
    """Of their log, near the peak. The default is for a search, and with 0 they are exact."""
    draws: Array | None = None
    """From the posterior. If given, the tolerance is for an error times the mass that has it."""
    lowest: float = -np.inf
    """A log likelihood below this is negligible."""
    apex: Apex | None = None
    power: float = -STEEPEST
    """There they are replaced by a *tent*, on which a search can still find its way: their value at
    the apex, times this power of how many times larger or smaller each parameter is than there."""
    precise: bool = False
    """Whether the factors whose terms may cancel count as costly, and get more digits."""


class CostlyFactor:
    """The log of a product of such factors."""

    def __init__(self, factor: Expr, domain: Domain, params: tuple[Symbol, ...]) -> None:
        self.exact = FactorValues(factor, domain, params)
        self.is_slow = factor.has(Integral, Sum) or not factor.has(RowSum)
        self.has_row_integrals = any(e.summand.has(Integral, Sum) for e in factor.atoms(RowSum))
        rows = max((len(total.counts) for total in factor.atoms(RowSum)), default=0)
        self.cost = 0 if self.is_slow else _OF_A_ROW * rows + _OF_INTEGRALS * self.has_row_integrals
        """At one point, in the units of ``plans.Cost``. A slow factor is read from its lattice."""
        symbols = self.exact.symbols
        self._has_lattice = len(symbols) <= MOST_AXES and domain.integers.isdisjoint(symbols)
        self._has_lattice &= all(len(symbols_in(g)) > 1 for g in spikes(factor))
        self._lattice = Lattice(self.exact.at, self.exact.cases_at)

    def apex(self, peak: AnchoredPoint) -> Apex:
        """For a table of one point."""
        logs, _ = self(peak, np.zeros((1, 1)), PriorEffort(), errors=False)
        return Apex(self.exact.coordinates(peak), logs.item())

    def __call__(
        self, places: AnchoredPoint, likelihood: Array, effort: PriorEffort, errors: bool
    ) -> tuple[Array, Array]:
        """The logs, and bounds on their errors. ``likelihood`` is its log at the same places."""

        def flat(place: Anchored) -> Anchored:
            return place.each(lambda a: np.broadcast_to(a, likelihood.shape).ravel())

        places = {s: flat(places[s]) for s in self.exact.symbols}
        points, apex = self.exact.coordinates(places), effort.apex
        logs, bounds = np.full(len(points), np.nan), np.zeros(len(points))
        away = np.abs(points - (apex.place if apex else 0))
        depth = np.where(np.isfinite(likelihood), effort.lowest - likelihood, np.inf)
        for_quadrature = effort.tolerance < np.inf and effort.draws is None
        wanted = depth.ravel() <= (_OUTSKIRTS if for_quadrature and self.is_slow else 0)
        logs[~wanted] = (apex.log if apex else 0) + effort.power * away[~wanted].sum(axis=1)
        if apex and (self.is_slow or self.has_row_integrals) and points.shape[1] > 1:
            wanted &= (away < _NEAR).all(axis=1)
        if (rows := np.flatnonzero(wanted)).size and effort.tolerance and self._has_lattice:
            logs[rows], bounds[rows], served = self._read(points[rows], depth.flat[rows], effort)
            rows = rows[~served]
        if rows.size:
            logs[rows], bounds[rows] = self.exact({s: p[rows] for s, p in places.items()}, errors)
        return logs.reshape(depth.shape), bounds.reshape(depth.shape)

    def _read(self, points: Array, depth: Array, effort: PriorEffort) -> Approximations:
        loosened = effort.tolerance * np.maximum(1, _AT_THE_EDGE * np.exp(depth))
        if not self.is_slow:
            return self._lattice.for_crowds(points, np.minimum(loosened, _OF_CROWDS))
        if effort.tolerance == np.inf:
            found = self._lattice.roughly(points)
        elif effort.draws is not None:
            found = self._lattice(points, effort.tolerance, effort.draws)
        else:
            return self._lattice(points, np.where(depth > 0, np.inf, np.fmin(loosened, _ROUGHEST)))
        # A search can do with any such error, and a sampler measures it.
        return found._replace(errors=np.zeros(len(points)))
