"""The marginal posterior of one parameter out of one or two, by quadrature.

With two, the marginal is an integral over the other parameter, found afresh at every node. Each
integral begins at a few *landmarks*: the peaks that the survey found, and the highest of the
places where a datum may raise a peak of its own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from sympy import Symbol

from hellsym.inference.columns import is_summit, runs, with_midpoints
from hellsym.inference.quadrature.adaptive import (
    USUAL_FLOOR,
    Estimates,
    Integrals,
    LogIntegrand,
    integrate,
    point_masses,
)
from hellsym.inference.quadrature.panels import AnchoredPanels
from hellsym.inference.quadrature.surface import Surface
from hellsym.inference.quadrature.table import Cumulative
from hellsym.likelihood.values import (
    EPSILON,
    Anchored,
    AnchoredPoint,
    Array,
    LogPosterior,
    RegionEnds,
)

_Extent = tuple[Array, Array, Array]
"""The two ends of each problem's range, and a guess at its spread."""
_INNER_AT_ONCE = 1000
_CENTRES, _SUMMITS = 7, 4096
"""How many data are looked at as landmarks: for a density with one centre, and for a mixture."""
_BORDERS = 16
"""The same for the ends of the support, if not all can be looked at. The extremes matter most."""
_MOST_LANDMARKS = 32
_LOW = 40.0
"""A landmark so far below the best, in logs, is not needed."""
_FAINT = 30.0
"""An inner integral so far below the peak and the floor, in logs, needs only one digit."""
_OF_A_SURFACE = 12.0
"""A marginal density so far below the peak, in logs, may miss what lies outside a surface's box."""
OF_A_HEAVY_TAIL = 1e-60
"""The floor for a mean, which may come from where there is so little mass."""
_SAME = 1e3 * EPSILON
"""Places that differ by a smaller share are one."""
_DIGITS, _SLIGHT = 16 * EPSILON, 1e-3
"""The last digits of a value. An end that they move by more than this share of the spread jumps."""
_SUMMED = 512
"""Whole numbers this near to the median or to an end are summed. Beyond, where the mass spreads
over more than these, the sum differs from the integral by less than 1e-6."""


@dataclass(frozen=True)
class Marginal:
    """The unnormalised marginal of ``param``, for each sample."""

    posterior: LogPosterior
    param: Symbol
    likely: Mapping[Symbol, Array]
    """Values of each parameter that may be near a peak: a row for each sample, the best first."""
    units: Mapping[Symbol, Array]
    """A first guess at the spread of each."""
    tolerance: float
    height: float = -np.inf
    """The log of the marginal at its peak, roughly, if that is known."""
    surface: Surface | None = None
    """What stands in for the posterior, if anything can."""
    border: float = np.nan
    """A value of this parameter that no panel may straddle."""

    @cached_property
    def other(self) -> Symbol | None:
        """The parameter that is integrated out."""
        return next((s for s in self.posterior.params if s != self.param), None)

    @cached_property
    def limits(self) -> RegionEnds:
        """With this parameter first."""
        return RegionEnds(self.posterior, None if self.other is None else (self.param, self.other))

    @property
    def serves_a_mean(self) -> bool:
        """Not if a surface leaves out a tail from which much of the mean comes."""
        return self.surface is None or self.surface.holds_the_mean(self.param)

    def down_to(self, floor: float) -> "Marginal":
        """With a costly prior and a surface that go as far out as a tail with this mass needs."""
        deeper = np.log(USUAL_FLOOR / floor)
        posterior = self.posterior.with_effort(lowest=self.posterior.effort.lowest - deeper)
        surface = self.surface and self.surface.deepened(deeper)
        return replace(self, posterior=posterior, surface=surface)

    def log(
        self, sample: Array, place: Anchored, floor: float = USUAL_FLOOR
    ) -> tuple[Array, Array]:
        """The log of the marginal density, and its error."""
        if self.other is None:
            return self.posterior.with_errors(sample, {self.param: place}, self.limits.exact)
        shape = place.value.shape
        flat = place.each(lambda a: np.broadcast_to(a, shape).reshape(-1, 1))
        samples, found = np.repeat(sample, shape[1]), [np.empty((2, 0))]
        for start in range(0, len(samples), _INNER_AT_ONCE):
            part = slice(start, start + _INNER_AT_ONCE)
            inner = self.conditionals(samples[part], flat[part], floor=floor)
            found.append(np.array([inner.total, inner.error]))
        logs, errors = np.hstack(found).reshape(2, *shape)
        return np.where((errors < 1 + 1e-6 * np.abs(logs)) & (logs < np.inf), logs, np.nan), errors

    def conditionals(
        self,
        sample: Array,
        held: Anchored,
        tolerance: float | None = None,
        floor: float = USUAL_FLOOR,
    ) -> Integrals:
        """The integrals over the other parameter, with this one held at a column of places."""
        unknown = np.zeros(len(sample), bool)

        def f(problem: Array, place: Anchored) -> tuple[Array, Array]:
            places = {self.param: held[problem], self.other: place}
            if self.surface is not None:
                return self.surface.with_errors(places)
            ordered = {s: places[s] for s in self.limits.order}
            logs, errors = self.posterior.with_errors(sample[problem], ordered, self.limits.exact)
            unknown[problem[np.isnan(logs).any(axis=1)]] = True
            return logs, errors

        def allowed(total: Array) -> Array:
            faint = total < self.height + np.log(floor) - _FAINT
            return np.where(faint, 0.01, tolerance or self.tolerance)

        found = self._over(f, self.other, sample, {self.param: held}, allowed, USUAL_FLOOR)
        # An integral with no known value is unknown, not 0.
        return replace(
            found, error=np.where(unknown & (found.total == -np.inf), np.inf, found.error)
        )

    def log_at(self, values: Array) -> Array:
        """The log of the marginal density of the one sample, however far out in a tail."""
        sample, place = np.zeros(len(values), int), Anchored.at(values[:, None])
        logs = self.log(sample, place)[0][:, 0]
        if self.surface is not None and (far := ~(logs > self.height - _OF_A_SURFACE)).any():
            logs[far] = replace(self, surface=None).log(sample[far], place[far])[0][:, 0]
        return logs

    def integrals(self, floor: float = USUAL_FLOOR) -> Integrals:
        """The integral of the marginal."""
        return self._outer(partial(self.log, floor=floor), floor)

    def distances_from(self, border: float) -> Integrals:
        """The same times the distance from a value, in panels that lie on one side of it."""
        own = replace(self, border=border, surface=self.surface if self.serves_a_mean else None)

        def f(sample: Array, place: Anchored) -> tuple[Array, Array]:
            logs, errors = own.log(sample, place, USUAL_FLOOR if own.surface else OF_A_HEAVY_TAIL)
            return logs + place.log_distance_from(border), errors

        return own._outer(f, USUAL_FLOOR)

    def _outer(self, f: LogIntegrand, floor: float) -> Integrals:
        everyone = np.arange(self.posterior.count)
        return self._over(f, self.param, everyone, {}, lambda _: self.tolerance, floor)

    def _over(
        self,
        f: LogIntegrand,
        s: Symbol,
        sample: Array,
        given: AnchoredPoint,
        tolerance: Callable[[Array], Array | float],
        floor: float,
    ) -> Integrals:
        """Integrate, or sum, over the range of one parameter."""
        lo, hi = (end[:, 0] for end in self.limits.ends(s, sample, given))
        breaks, unit = self.posterior.breaks, self.units[s][sample]
        values = {other: place.value for other, place in given.items()}
        bends = breaks.switches + breaks.ties + ([] if self.limits.exact else breaks.edges)
        knots = breaks.zeros(bends, s, sample, values)
        extent = self._clear_of_rounding(s, sample, values, (lo, hi, unit))
        if knots.strides[0] or knots.shape[1] < _SUMMITS:  # a long, shared row is not copied
            knots = np.sort(_inside(knots, *extent))
        marks = self._landmarks(f, s, sample, values, extent)
        if not given:
            border = _inside(np.full((len(sample), 1), self.border), lo, hi, unit)
            on_border = np.abs(marks - border) <= _SAME * np.abs(marks)
            marks = np.hstack([border, np.where(on_border, np.nan, marks)])
        cuts = np.sort(np.column_stack([lo, marks, np.where(lo < hi, hi, np.nan)]))
        line, k = np.nonzero(cuts[:, 1:] > cuts[:, :-1])
        panels = AnchoredPanels.between(line, cuts[line, k], cuts[line, k + 1], unit[line])
        if s in self.posterior.likelihood.model.domain.integers:
            summed, between = _whole_numbers(f, integrate(f, panels, knots, lambda _: 0.01), lo, hi)
            return integrate(f, between, knots, tolerance, floor, known=summed)
        spiky = bool(breaks.summits) and self.other is None
        found = integrate(f, panels, knots, tolerance, floor, wary=spiky)
        # Ends that move with the other parameter are rounded.
        blur = np.nan_to_num(np.spacing(np.fmax(-lo, hi)) / (hi - lo)) / 2 * bool(given)
        return replace(found, error=found.error + np.abs(blur).clip(0, 0.5))

    def _clear_of_rounding(
        self, s: Symbol, sample: Array, values: Mapping[Symbol, Array], extent: _Extent
    ) -> _Extent:
        """The range, less what the last digits of the other parameter move each end by.

        Knots are found from its rounded ``values``, so one within that much is the end itself.
        """
        if not values:
            return extent
        lo, hi, unit = extent
        nudged = {other: Anchored.at(v * (1 + _DIGITS)) for other, v in values.items()}
        moves = np.abs(np.array(self.limits.ends(s, sample, nudged))[..., 0] - [lo, hi])
        below, above = np.where(moves < _SLIGHT * unit, moves, 0)
        return lo + below, hi - above, unit

    def _landmarks(
        self,
        f: LogIntegrand,
        s: Symbol,
        sample: Array,
        values: Mapping[Symbol, Array],
        extent: _Extent,
    ) -> Array:
        """The places to begin from: a row for each problem, filled up with nan."""
        breaks, (lo, hi, unit) = self.posterior.breaks, extent
        most = _SUMMITS if self.other is None and self.posterior.count == 1 else _SUMMITS // 16
        sharp = breaks.summits + ([] if self.limits.exact else breaks.switches + breaks.edges)
        sharp = [] if self.surface else sharp
        if not breaks.summits and self.posterior.longest > most:
            most = _BORDERS
        # The outer integral looks where the data peak when the inner parameter is at its best.
        best = {other: self.likely[other][sample, :1] for other in self.likely if other != s}
        summits = breaks.zeros(sharp, s, sample, {**best, **values}, most)
        centres = breaks.zeros(breaks.centres, s, sample, values, _CENTRES)
        places = np.hstack([self.likely[s][sample], centres, with_midpoints(summits)])
        places = np.sort(_inside(places, lo, hi, unit))
        places[:, 1:][np.diff(places) <= _SAME * np.abs(places[:, 1:])] = np.nan
        places = np.sort(places)[:, : max(1, np.isfinite(places).sum(axis=1).max())]
        if places.shape[1] == 1:
            return places
        line, column = np.nonzero(np.isfinite(places))
        heights = np.full(places.shape, -np.inf)
        found = f(line, Anchored.at(places[line, column, None], 1e-9 * unit[line, None]))[0][:, 0]
        heights[line, column] = np.fmax(found, -np.inf)
        peak = is_summit(heights) & (heights >= heights.max(axis=1, keepdims=True) - _LOW)
        ranked = np.argsort(np.where(peak, -heights, np.nan), axis=1)[:, :_MOST_LANDMARKS]
        return np.take_along_axis(np.where(peak, places, np.nan), ranked, axis=1)


def _whole_numbers(
    f: LogIntegrand, rough: Integrals, lo: Array, hi: Array
) -> tuple[Estimates, AnchoredPanels]:
    """The terms near the two ends and the median of each sum, and panels for the gaps between."""
    median = np.clip(0, lo, hi)
    if (some := np.flatnonzero(np.isfinite(rough.total))).size:
        median[some] = Cumulative(rough).quantile(np.full(len(some), 0.5), some).round()
    about = np.column_stack([lo, lo, median, median, hi, hi])
    borders = about + np.array([0, 1, -1, 1, -1, 0]) * _SUMMED + np.tile([-0.5, 0.5], 3)
    borders = np.maximum.accumulate(borders.clip(lo[:, None] - 0.5, hi[:, None] + 0.5), axis=1)
    counts = np.nan_to_num(np.diff(borders)[:, ::2]).astype(int).ravel()
    problem = np.repeat(np.arange(len(counts)) // 3, counts)
    summed = point_masses(f, problem, runs(borders[:, ::2].ravel() + 0.5, counts))
    line, gap = np.nonzero(borders[:, 2:5:2] > borders[:, 1:4:2])
    ends = borders[line, 2 * gap + 1], borders[line, 2 * gap + 2]
    return summed, AnchoredPanels.between(line, *ends, _SUMMED)


def _inside(places: Array, lo: Array, hi: Array, unit: Array) -> Array:
    """nan for the places that are not clearly inside. One that only rounding parts from an end
    would be a second anchor for the same pole."""
    lo, hi = (
        (end + side * (64 * EPSILON * np.nan_to_num(np.abs(end)) + 1e-11 * unit))[:, None]
        for end, side in ((lo, 1), (hi, -1))
    )
    return np.where((lo < places) & (places < hi), places, np.nan)
