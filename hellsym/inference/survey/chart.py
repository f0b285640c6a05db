"""Coordinates in which the allowed region is the whole space.

Each parameter is measured from the ends that the data and the earlier parameters leave it: by the
log of its distance from one end, by a logit between two, and by an inverse sinh if there is none.
Far out every coordinate is thus a logarithm, and a power law in the parameters is a straight line.
"""

from dataclasses import dataclass, replace

import numpy as np
from sympy import Symbol

from hellsym.inference.survey.climbing import Peaks
from hellsym.likelihood.values import ONLY, Anchored, Array, LogPosterior, RegionEnds
from hellsym.likelihood.values.breaks import Breaks
from hellsym.likelihood.values.costly import STEEPEST


@dataclass(frozen=True)
class Chart:
    """A map from coordinates u to parameters. The last axis of u runs over ``order``."""

    posterior: LogPosterior
    limits: RegionEnds
    centre: Array | None = None
    width: Array | None = None
    """A parameter with no end is centre + width·sinh(u), sample by sample; without these, u."""
    wall: tuple[Symbol, float, int] | None = None
    """A further end: a parameter, a value, and the side of it that is kept."""

    @classmethod
    def of(cls, posterior: LogPosterior) -> "Chart":
        """The chart in which a parameter with no end is its own coordinate."""
        return cls(posterior, RegionEnds(posterior))

    @property
    def order(self) -> tuple[Symbol, ...]:
        """The parameters, in the order of the coordinates."""
        return self.limits.order

    @property
    def breaks(self) -> Breaks:
        """Those of the posterior."""
        return self.posterior.breaks

    def log_density(self, sample: Array, u: Array) -> Array:
        """The log posterior of the coordinates, with whole-number parameters taken as real."""
        places, jacobian = self.places(sample, u)
        logs = self.posterior(sample, places, self.limits.exact)
        return np.where(jacobian == -np.inf, jacobian, logs + jacobian)

    def with_errors(self, sample: Array, u: Array, strict: bool = False) -> tuple[Array, Array]:
        """The same, nan where rounding has destroyed it, and its rounding error.

        ``strict`` values do not take a costly prior from its lattice.
        """
        places, jacobian = self.places(sample, u)
        posterior = self.posterior.exact() if strict else self.posterior
        logs, errors = posterior.with_errors(sample, places, self.limits.exact, strict)
        return np.where(jacobian == -np.inf, jacobian, logs + jacobian), errors

    def places(
        self, sample: Array, u: Array, rounded: bool = False
    ) -> tuple[dict[Symbol, Anchored], Array]:
        """The parameters, and the log Jacobian: −∞ where a range is empty.

        A whole number stands for the unit interval about it. It is ``rounded`` only if asked.
        """
        places: dict[Symbol, Anchored] = {}
        jacobian = np.zeros(u.shape[:2])
        for k, s in enumerate(self.order):
            lo, hi, spare = self._ends(s, sample, places)
            place, stretch = self._place(k, sample, u[..., k], lo - spare, hi + spare)
            if spare:
                value = place.value.clip(lo, hi)
                place = Anchored.at(value.round() if rounded else value)
            places[s] = place
            jacobian += np.where(lo - spare < hi + spare, stretch, -np.inf)
        return places, np.where(np.isnan(jacobian), -np.inf, jacobian)

    def confined(
        self, points: Peaks, heights: Array | None = None, power: float = -STEEPEST
    ) -> "Chart":
        """With the posterior ``confined`` to some points, which have their own heights or these."""
        if not self.posterior.has_costly_prior or not len(points.u):
            return self
        places = self.places(points.sample, points.u[:, None])[0]
        confined = self.posterior.confined(places, points.height if heights is None else heights)
        return replace(self, posterior=confined.with_effort(power=power))

    def values(self, sample: Array, u: Array) -> dict[Symbol, Array]:
        """The parameters as floats, at one point for each entry of ``sample``."""
        return {s: p.value[:, 0] for s, p in self.places(sample, u[:, None])[0].items()}

    def coordinates(self, sample: Array, values: Array, otherwise: Array) -> tuple[Array, Array]:
        """The coordinates of some values, and which of those have no end.

        A value that is nan or out of range gets the coordinate ``otherwise``.
        """
        return self._inverted(sample, values, otherwise)[:2]

    def located(self, values: Array) -> tuple[Array, Array]:
        """For rows of values of the one sample: the coordinates, or nan, and the log Jacobian."""
        (u,), _, (jacobian,) = self._inverted(ONLY, values[None], np.array(np.nan))
        return u, jacobian

    def _inverted(
        self, sample: Array, values: Array, otherwise: Array
    ) -> tuple[Array, Array, Array]:
        places: dict[Symbol, Anchored] = {}
        u, endless = otherwise + np.zeros(values.shape), np.zeros(values.shape, bool)
        jacobian = np.zeros(values.shape[:2])
        for k, s in enumerate(self.order):
            lo, hi, spare = self._ends(s, sample, places)
            lo, hi, value = lo - spare, hi + spare, values[..., k]
            above, below = np.log(value - lo), np.log(hi - value)
            found = np.where(lo > -np.inf, above, 0) - np.where(hi < np.inf, below, 0)
            endless[..., k] = (lo == -np.inf) & (hi == np.inf)
            if self.centre is not None and self.width is not None:
                centre, width = self.centre[sample, k, None], self.width[sample, k, None]
                value = np.arcsinh((value - centre) / width)
            found = np.where(endless[..., k], value, found)
            u[..., k] = np.where(np.isfinite(found), found, u[..., k])
            places[s], stretch = self._place(k, sample, u[..., k], lo, hi)
            jacobian += stretch
        return u, endless, jacobian

    def endless(self, sample: Array, u: Array) -> Array:
        """Which coordinates have no end, at one point for each entry of ``sample``."""
        return self.coordinates(sample, np.nan * u[:, None], u[:, None])[1][:, 0]

    def _ends(
        self, s: Symbol, sample: Array, earlier: dict[Symbol, Anchored]
    ) -> tuple[Array, Array, float]:
        """The ends of a range, and the half unit that a whole number has to spare beyond each."""
        lo, hi = self.limits.ends(s, sample, earlier)
        if self.wall is not None and self.wall[0] == s:
            _, value, side = self.wall
            lo, hi = (np.maximum(lo, value), hi) if side > 0 else (lo, np.minimum(hi, value))
        return lo, hi, 0.5 * (s in self.posterior.likelihood.model.domain.integers)

    def _place(
        self, k: int, sample: Array, u: Array, lo: Array, hi: Array
    ) -> tuple[Anchored, Array]:
        """One parameter, and log |dθ/du|."""
        has_lo, has_hi = lo > -np.inf, hi < np.inf
        side = np.where(has_lo, 1.0, -1.0)
        anchor, logs = np.where(has_lo, lo, hi), side * u
        stretch = logs
        if (both := has_lo & has_hi).any():  # a logit, measured from the nearer end
            softness = np.log1p(np.exp(-np.abs(u)))
            room = np.where(hi - lo > np.finfo(float).tiny, hi - lo, 0)  # less has lost its digits
            nearer = np.log(room) - np.abs(u) - softness
            anchor, side = np.where(both & (u > 0), hi, anchor), np.where(both & (u > 0), -1, side)
            logs, stretch = np.where(both, nearer, logs), np.where(both, nearer - softness, stretch)
        if (neither := ~has_lo & ~has_hi).any():  # width·sinh(u) in logs, which cannot overflow
            centre, distance, slope = np.zeros((1, 1)), np.log(np.abs(u)), np.zeros((1, 1))
            if self.centre is not None and self.width is not None:
                centre, fall = self.centre[sample, k, None], np.expm1(-2 * np.abs(u))
                half = np.log(self.width[sample, k, None] / 2) + np.abs(u)
                distance, slope = half + np.log(-fall), half + np.log(2 + fall)
            anchor = np.where(neither, centre, anchor)
            side = np.where(neither, np.copysign(1, u), side)
            logs, stretch = np.where(neither, distance, logs), np.where(neither, slope, stretch)
        return Anchored(anchor, side, logs), stretch
