"""Following a posterior outward from its peaks.

A *ridge* is traced by moving one coordinate step by step, and climbing in the others at each
*station*. The height of a station is then the marginal density of that coordinate, by Laplace's
method. A ridge goes down a funnel as it narrows, which no sample from around the peak would do.
Where there is mass the stations are close, and together they outline the posterior. Beyond, they
are ever farther apart, and show whether the marginal dies away.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hellsym.inference.columns import Columns
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.climbing import Peaks, climb, is_wider, split
from hellsym.likelihood.values import Array, LogPosterior
from hellsym.likelihood.values.costly import STEEPEST

FARTHEST = 1e7
"""A tie among n data can turn a ridge upward as late as at a coordinate of about n."""
NOISY = 0.01
"""A log density with a greater rounding error says nothing of the slope of a ridge."""
_WEIGHTY = 10.0
"""A station holds mass if it is within this of the highest of its ridge, in logs."""
_PLUNGE = 3.0
"""A fall of the log density from one station to the next that is fast."""
_NEAR = 4.0
"""Within this distance stations are rough. Beyond, they must tell a slow fall from none."""
_TURNS, _MOST_TURNS, _TURNS_OF_A_DIVE = 100, 300, 12
_ROUNDS = 3
"""Of a climb, in one turn."""
_GROWTH = np.array([3, 2, 1.5, 1.1])
"""How much longer the next step may be, if a station took 1, 2, ... turns. None gets more."""
_RETRIES = 3
"""With ever shorter steps, before a ridge is given up."""
_LAST_STRETCH, _UNDERRATED = 0.5, 1.0
"""The end of a lost ridge, in its coordinate; and how much too low a height there may be."""
_OVERLAP = 0.7
"""The deviation of a station's frame along its ridge, as a share of the step."""
_THINNEST = 1e-11
"""The width of a ridge, relative to its coordinates, that floats can still resolve."""


class RidgeLength(NamedTuple):
    """How far ridges are followed."""

    depth: float
    """A ridge ends when it has fallen by this much, in logs, or when floats lose it."""
    careful: bool = True
    """If not, all the stations are rough, which will do for a batch of simulated samples."""


THE_BULK = RidgeLength(_WEIGHTY, careful=False)
THE_MASS = RidgeLength(30.0)
"""From this depth on, a ridge would hold no mass even if it stayed level to the farthest."""


def whole_range(posterior: LogPosterior) -> RidgeLength:
    """For a divergence. No likelihood comes back from a fall of a hundred for each observation."""
    return RidgeLength(1000 + 100 * posterior.size.max())


@dataclass(frozen=True)
class Stations(Columns):
    """Stations, ridge by ridge and outward. Each frame begins with the step along its ridge."""

    peaks: Peaks
    ridge: Array
    distance: Array
    """From the start of the ridge, in its own coordinate."""
    height: Array

    def last_of_each(self) -> Peaks:
        """The outermost of these stations on each ridge."""
        return self.peaks[np.flatnonzero(np.diff(self.ridge, append=-1))]


@dataclass(frozen=True)
class Ridges:
    """Two ridges for each coordinate and each start."""

    stations: Stations
    sample: Array
    axis: Array
    direction: Array
    beyond: Array
    """The log of the mass that may lie past the point at which a ridge was lost."""


def trace(chart: Chart, starts: Peaks, length: RidgeLength) -> Ridges:
    """Follow every coordinate, both ways, from each of the starts."""
    return _Walk(chart, starts, length).finish(_TURNS)


def dive(chart: Chart, start: Peaks, free: int, depth: float) -> Ridges:
    """A few long steps on the ridges of all the coordinates but one, from ``depth`` out."""
    walk = _Walk(chart, start, whole_range(chart.posterior))
    walk.live, walk.step[:] = walk.live[walk.axis != free], _NEAR
    walk.last.u[np.arange(len(walk.axis)), walk.axis] += depth * walk.direction
    walk.set_out(walk.live)
    return walk.finish(_TURNS_OF_A_DIVE)


class _Walk:
    """The ridges as they are being traced: every array has an entry for each.

    In a *turn*, each live ridge climbs for a few rounds towards its next station. One that has not
    arrived goes on in the next turn, so a slow climb does not hold up the others.
    """

    def __init__(self, chart: Chart, starts: Peaks, length: RidgeLength) -> None:
        self.chart, self.length, size = chart, length, len(chart.order)
        start, self.axis, upward = (a.ravel() for a in np.indices((len(starts.u), size, 2)))
        self.direction, self.live = 2 * upward - 1, np.arange(len(start))
        deviation, frame = split(starts.frame[start], self.axis)
        spread = deviation[self.live, self.axis]
        self.tangent = self.direction[:, None] * deviation / spread[:, None]
        self.step = np.minimum(spread, 1) / 2
        self.shortest = self.step / 4
        """Beside a wall no two stations look alike, and shorter steps would get nowhere."""
        self.last = Peaks.starts(starts.sample[start], starts.u[start], frame)
        self.next = self.last[self.live]
        endless = chart.endless(starts.sample, starts.u)
        self.unit = np.where(endless, np.linalg.norm(starts.frame, axis=2).clip(0, 1), 1)[start]
        """The rounding error of a coordinate is in proportion to its size plus this."""
        self.height, self.top = np.full((2, len(start)), -np.inf)
        self.peak = np.where(starts.calm, starts.height, np.inf)[start]
        self.lost = np.zeros(len(start), bool)
        self.distance, self.failures, self.turns = np.zeros((3, len(start)), float)
        self.set_out(self.live)

    def finish(self, turns: int) -> Ridges:
        """Walk for so many turns, and for longer on the ridges that still hold mass."""
        found = [self._turn()]
        while self.live.size:
            if len(found) >= turns:
                patient = turns == _TURNS and len(found) < _MOST_TURNS
                self._end(self.live[~(patient & (self._fall(self.live) < _WEIGHTY))], lost=True)
            if self.live.size:
                found.append(self._turn())
        stations = sum(found[1:], found[0])
        stations = stations[np.argsort(stations.ridge, kind="stable")]
        beyond = np.where(self.lost, self._mass_beyond(stations), -np.inf)
        return Ridges(stations, self.last.sample, self.axis, self.direction, beyond)

    def set_out(self, k: Array) -> None:
        """Guess the next stations of some ridges, along their tangents."""
        self.next.u[k] = self.last.u[k] + self.step[k, None] * self.tangent[k]
        self.next.frame[k], self.turns[k] = self.last.frame[k], 0

    def _turn(self) -> Stations:
        k = self.live
        rough = (self.distance[k] + self.step[k] < _NEAR) | (not self.length.careful)
        here = climb(self.chart.log_density, self.next[k], _ROUNDS, rough)
        self.next.u[k], self.next.frame[k] = here.u, here.frame
        self.turns[k] += 1
        over = here.settled | (self.turns[k] == len(_GROWTH)) | ~np.isfinite(here.log_density)
        # Far below the mass and falling fast, a station need not be placed well.
        falling = self.last.log_density[k] - here.log_density > _PLUNGE
        weighty = self._fall(k) < min(self.length.depth / 2, _WEIGHTY)
        over |= here.calm & falling & ~weighty
        # Nearer to it, such a fall may only mean that the step has left a thin and curved ridge.
        astray = over & falling & weighty & ~here.settled & np.isfinite(here.log_density)
        astray &= self.step[k] > self.shortest[k]
        self.step[k[astray]] = np.maximum(self.step / 3, self.shortest)[k[astray]]
        self.set_out(k[astray])
        over &= ~astray
        k, here, rough = k[over], here[over], rough[over]
        walled, good = here.log_density == -np.inf, self._is_sound(k, here, rough)
        self._retry(k[~good], walled[~good])
        stations = self._arrive(k[good], here[good])
        self.set_out(k)
        return stations

    def _fall(self, k: Array) -> Array:
        return np.asarray(self.top[k] - self.height[k])

    def _is_sound(self, k: Array, here: Peaks, rough: Array) -> Array:
        """A rough station only guides the proposal. Any other must be a peak, with sure digits.

        Its height is then corrected by the exact value of a costly prior. A rough station that
        soars above its ridge needs sure digits too, since rounding may have raised it.
        """
        good = here.calm | (rough & np.isfinite(here.log_density))
        good &= is_wider(here.frame / (self.unit[k] + np.abs(here.u))[..., None], _THINNEST)
        soars = here.height > np.where(self.top[k] > -np.inf, self.top[k], self.peak[k]) + _WEIGHTY
        needs_digits = good & (soars | ~rough) & ~self._outruns_any_prior(k, here)
        if (far := np.flatnonzero(needs_digits)).size:
            logs, noise = self.chart.with_errors(here.sample[far], here.u[far, None], strict=True)
            good[far] = (np.isfinite(logs) & (noise < NOISY + 1e-8 * np.abs(logs)))[:, 0]
            if self.chart.posterior.has_costly_prior:
                seen = self.chart.log_density(here.sample[far], here.u[far, None])
                here.log_density[far] += (logs - seen)[:, 0]
        return np.asarray(good)

    def _outruns_any_prior(self, k: Array, here: Peaks) -> Array:
        """Whether the likelihood has plunged, below the mass, by more than a prior could make up.

        A costly prior need then not be evaluated, and so far out it is at its slowest.
        """
        is_deep = here.height < self.top[k] - THE_MASS.depth
        if not (self.chart.posterior.has_costly_prior and is_deep.any()):
            return np.zeros(len(k), bool)
        generous = replace(self.chart, posterior=self.chart.posterior.sketched(STEEPEST))
        logs, noise = generous.with_errors(here.sample, np.stack([self.last.u[k], here.u], 1))
        return np.asarray(is_deep & (np.diff(logs)[:, 0] + noise.sum(axis=1) < -_WEIGHTY))

    def _end(self, k: Array, lost: Array | bool) -> None:
        """A ridge that is ``lost`` may have mass further on."""
        self.lost[k] |= lost
        self.live = self.live[~np.isin(self.live, k)] if k.size else self.live

    def _retry(self, k: Array, walled: Array) -> None:
        """Try a shorter step. Past a wall, where the density is 0, there is nothing to miss."""
        self.step[k] /= 4
        self.failures[k] += np.where(self.distance[k] < 3 * _NEAR, 1, 2)
        spent = self.failures[k] > _RETRIES
        self._end(k[spent], lost=~walled[spent])

    def _arrive(self, k: Array, here: Peaks) -> Stations:
        step, heights, begun = self.step[k], here.height, self.distance[k] > 0
        moved = here.u - self.last.u[k]
        miss = moved - step[:, None] * self.tangent[k]
        surprise = _surprise(here.frame, self.last.frame[k], miss, heights - self.height[k])
        self.tangent[k[begun]] = (moved / step[:, None])[begun]
        self.distance[k] += step
        self.last.u[k], self.last.frame[k], self.height[k] = here.u, here.frame, heights
        self.last.log_density[k] = here.log_density
        self.top[k] = np.maximum(self.top[k], heights)
        stride = np.where(begun, step, 2 * step)  # the first stations lie half a stride out
        self.step[k] = self._next_step(k, stride, surprise)
        self._end(k[self._fall(k) > self.length.depth], lost=False)
        self._end(k[self.distance[k] > FARTHEST], lost=True)
        along = _OVERLAP * stride[:, None] * self.tangent[k]
        whole = replace(here, frame=np.concatenate([along[..., None], here.frame], axis=2))
        return Stations(whole, k, self.distance[k], heights)

    def _next_step(self, k: Array, stride: Array, surprise: Array) -> Array:
        """Neighbouring stations must look alike where there is mass, and less so the less there is.

        Near the peak, no step is long enough to miss a valley.
        """
        fall, distance = self._fall(k), self.distance[k]
        alike = ((1 + fall / 3 + (distance - _NEAR).clip(0) / 2) / surprise).clip(0.8, 2)
        # On a kink no climb settles, however well its station was foreseen.
        growth = np.maximum(_GROWTH[self.turns[k].astype(int) - 1], np.minimum(2, 2 / surprise))
        # A ridge that soars above its peak leads to a divergence, and its mass needs no outline.
        weighty = (fall < _WEIGHTY) & ~(self.height[k] > self.peak[k] + self.length.depth)
        step = stride * np.where(weighty, np.minimum(alike, growth), growth)
        longest = np.where(distance < _NEAR, 0.7 + distance / 3, np.inf)
        return np.asarray(step.clip(np.minimum(self.shortest[k], stride), longest))

    def _mass_beyond(self, stations: Stations) -> Array:
        """In logs, if each ridge goes on falling as over its second half, or level for as long.

        A climb that has not settled finds too little mass, so the last few stations all count.
        """
        height, end = self.height.copy(), self.distance[stations.ridge]
        last = stations.distance > np.maximum(end - _LAST_STRETCH, _NEAR)
        doubtful = stations[last & ~stations.peaks.settled]
        np.maximum.at(height, doubtful.ridge, doubtful.height)
        late = stations[stations.distance >= end / 2]
        ridge, first = np.unique(late.ridge, return_index=True)
        slope, stretch = np.zeros(len(self.axis)), self.distance[ridge] - late.distance[first]
        slope[ridge] = (late.height[first] - height[ridge]) / stretch
        np.maximum.at(height, doubtful.ridge, doubtful.height + _UNDERRATED)
        mass = height - np.log(np.fmax(slope, 1 / (1 + self.distance)))
        return np.where(self.height > -np.inf, mass, np.inf)


def _surprise(frame: Array, before: Array, miss: Array, rise: Array) -> Array:
    """How unlike the last a station is: in height, in lying off the tangent, or in its frame."""
    surprise = np.where(np.isfinite(rise), np.abs(rise) / 4, 0.7)
    if not frame.shape[2]:
        return surprise
    units = np.where(frame.any(axis=2), np.abs(frame).max(axis=2), np.inf)[..., None]
    inverse = np.linalg.pinv(frame / units, rcond=0) / units.swapaxes(1, 2)
    bend = np.sqrt(np.linalg.norm(inverse @ miss[..., None], axis=(1, 2)) / 2)
    swelling = np.abs(np.linalg.slogdet(inverse @ before)[1])
    return np.asarray(np.max([surprise, bend, swelling], axis=0))
