"""Following a posterior outward from its peaks.

A *ridge* is traced by moving one coordinate step by step, and climbing in the others at each
*station*. The height of a station is then the marginal density of that coordinate, by Laplace's
method. A ridge goes down a funnel as it narrows, which no sample from around the peak would do.
Where there is mass the stations are close, and together they outline the posterior. Beyond, they
are ever farther apart, and show whether the marginal dies away.
"""

from dataclasses import dataclass, replace

import numpy as np

from hellsym.inference.chart import Chart
from hellsym.inference.climbing import Peaks, climb, is_wider, split
from hellsym.inference.panels import Columns
from hellsym.likelihood.values import Array

FARTHEST = 1e7
"""A tie among n data can turn a ridge upward as late as at a coordinate of about n."""
NOISY = 0.01
"""A log density with a greater rounding error says nothing of the slope of a ridge."""
_WEIGHTY = 10.0
"""A station holds mass if it is within this of the highest of its ridge, in logs."""
_SLOPES_COUNT = 4.0
"""From this distance on, heights are found closely enough to tell a slow fall from none."""
_MOST_TURNS, _TURNS_OF_A_DIVE = 100, 12
_SPELLS, _ROUNDS = 4, 3
_RETRIES = 3
"""With ever shorter steps, before a ridge is given up."""
_OVERLAP = 0.7
"""The deviation of a station's frame along its ridge, as a share of the step."""
_THINNEST = 1e-11
"""The width of a ridge, relative to its coordinates, that floats can still resolve."""


@dataclass(frozen=True)
class Stations(Columns):
    """Stations, ridge by ridge and outward. Each frame begins with the step along its ridge."""

    peaks: Peaks
    ridge: Array
    distance: Array
    """From the start of the ridge, in its own coordinate."""
    height: Array


@dataclass(frozen=True)
class Ridges:
    """Two ridges for each coordinate and each start."""

    stations: Stations
    sample: Array
    axis: Array
    direction: Array
    beyond: Array
    """The log of the mass that may lie past the point at which floats lost the ridge."""


def trace(chart: Chart, starts: Peaks, far: bool) -> Ridges:
    """Trace the ridges until they hold no mass, or as ``far`` as floats can follow them."""
    return _finish(_Walk(chart, starts, far, 0.0), _MOST_TURNS)


def dive(chart: Chart, start: Peaks, free: int, depth: float) -> Ridges:
    """A few long steps on the ridges of all the coordinates but one, from ``depth`` out."""
    walk = _Walk(chart, start, True, depth)
    walk.live, walk.step[:] = walk.live[walk.axis != free], _SLOPES_COUNT
    walk.set_out(walk.live)
    return _finish(walk, _TURNS_OF_A_DIVE)


def _finish(walk: "_Walk", turns: int) -> Ridges:
    found = [walk.advance()]
    while walk.live.size and len(found) < turns:
        found.append(walk.advance())
    walk.give_up(walk.live)
    stations = sum(found[1:], found[0])
    stations = stations[np.argsort(stations.ridge, kind="stable")]
    beyond = np.where(walk.height > -np.inf, walk.height + np.log(_reach(walk, stations)), np.inf)
    beyond = np.where(walk.lost, beyond, -np.inf)
    return Ridges(stations, walk.last.sample, walk.axis, walk.direction, beyond)


def _reach(walk: "_Walk", stations: Stations) -> Array:
    """For how long a stretch the last height of each ridge stands in for all that lies past it.

    The ridge is taken to go on falling as it did over its second half, or else for as long again.
    """
    late = stations[stations.distance >= walk.distance[stations.ridge] / 2]
    ridge, first = np.unique(late.ridge, return_index=True)
    fall, stretch = np.zeros(len(walk.axis)), walk.distance[ridge] - late.distance[first]
    fall[ridge] = (late.height[first] - walk.height[ridge]) / stretch
    return np.asarray(1 / np.fmax(fall, 1 / (1 + walk.distance)))


class _Walk:
    """The ridges as they are being traced. Each is on its way from its last station to the next."""

    def __init__(self, chart: Chart, starts: Peaks, far: bool, head_start: float) -> None:
        self.chart, self.far, size = chart, far, len(chart.order)
        start, self.axis, upward = (a.ravel() for a in np.indices((len(starts.u), size, 2)))
        self.direction, self.live = 2 * upward - 1, np.arange(len(start))
        deviation, frame = split(starts.frame[start], self.axis)
        spread = deviation[self.live, self.axis]
        self.tangent = self.direction[:, None] * deviation / spread[:, None]
        self.step = np.minimum(spread, 1) / 2
        self.shortest = self.step / 4
        """Beside a wall no two stations look alike, and shorter steps would get nowhere."""
        u = starts.u[start] + head_start * self.direction[:, None] * np.eye(size)[self.axis]
        self.last = Peaks.starts(starts.sample[start], u, frame)
        self.next = self.last[self.live]
        endless = chart.endless(starts.sample, starts.u)
        self.unit = np.where(endless, np.linalg.norm(starts.frame, axis=2).clip(0, 1), 1)[start]
        """A coordinate is rounded in proportion to its size plus this."""
        self.height, self.top = np.full((2, len(start)), -np.inf)
        self.lost = np.zeros(len(start), bool)
        self.distance, self.failures, self.spells = np.zeros((3, len(start)))
        # No likelihood comes back from a fall of a hundred for each observation.
        self.depth = np.where(far, 1000 + 100 * chart.posterior.size[self.last.sample], _WEIGHTY)
        self.set_out(self.live)

    def advance(self) -> Stations:
        """Climb for a few rounds, so that a slow climb does not hold up the other ridges."""
        k = self.live
        rough = (self.distance[k] + self.step[k] < _SLOPES_COUNT) | (not self.far)
        here = climb(self.chart.log_density, self.next[k], _ROUNDS, rough)
        self.next.u[k], self.next.frame[k] = here.u, here.frame
        self.spells[k] += 1
        over = here.settled | (self.spells[k] == _SPELLS) | ~np.isfinite(here.log_density)
        # Far below the mass and falling fast, a station need not be placed well.
        drop = self.last.log_density[k] - here.log_density
        over |= here.calm & (drop > 3) & (self.height[k] < self.top[k] - _WEIGHTY / 2)
        k, here = k[over], here[over]
        # Near the peak a station only guides the proposal, and need not be a peak of its slice.
        usable = here.calm | (rough[over] & np.isfinite(here.log_density))
        good = usable & is_wider(here.frame / (self.unit[k] + np.abs(here.u))[..., None], _THINNEST)
        if self.far and (distant := np.flatnonzero(good & ~rough[over])).size:
            logs, noise = self.chart.with_errors(here.sample[distant], here.u[distant, None], True)
            good[distant] = (np.isfinite(logs) & (noise < NOISY + 1e-8 * np.abs(logs)))[:, 0]
        self._fail(k[~good], walled=here.log_density[~good] == -np.inf)
        stations = self._arrive(k[good], here[good])
        self.set_out(k)
        return stations

    def give_up(self, k: Array) -> None:
        """End some ridges. They may have mass further on."""
        self.lost[k] = True
        self.live = self.live[~np.isin(self.live, k)] if k.size else self.live

    def set_out(self, k: Array) -> None:
        """Guess the next stations, along the tangents."""
        self.next.u[k] = self.last.u[k] + self.step[k, None] * self.tangent[k]
        self.next.frame[k], self.spells[k] = self.last.frame[k], 0

    def _fail(self, k: Array, walled: Array) -> None:
        """Try a shorter step. Past a wall, where the density is 0, there is nothing to miss."""
        self.step[k] /= 4
        self.failures[k] += np.where(self.distance[k] < 3 * _SLOPES_COUNT, 1, 2)
        spent = self.failures[k] > _RETRIES
        self.give_up(k[spent])
        self.lost[k[spent & walled]] = False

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
        fall, stride = self.top[k] - heights, np.where(begun, step, 2 * step)
        # Neighbours must look alike where there is mass, and less so the less there is.
        allowed = 1 + fall / 3 + (self.distance[k] - _SLOPES_COUNT).clip(0) / 2
        onward = np.array([0, 3, 2, 1.5, 1.1])[self.spells[k].astype(int)]
        alike = (allowed / surprise).clip(0.8, 2)
        self.step[k] = stride * np.where(fall < _WEIGHTY, np.minimum(alike, onward), onward)
        # Within the first few powers of e, no step is long enough to miss a valley.
        longest = np.where(self.distance[k] < _SLOPES_COUNT, 0.7 + self.distance[k] / 3, np.inf)
        self.step[k] = self.step[k].clip(np.minimum(self.shortest[k], stride), longest)
        self.live = self.live[~np.isin(self.live, k[fall > self.depth[k]])]
        self.give_up(k[self.distance[k] > FARTHEST])
        along = _OVERLAP * stride[:, None] * self.tangent[k]
        whole = replace(here, frame=np.concatenate([along[..., None], here.frame], axis=2))
        return Stations(whole, k, self.distance[k], heights)


def _surprise(frame: Array, before: Array, miss: Array, rise: Array) -> Array:
    """How unlike the last a station is: in height, in its frame, or in lying off the tangent."""
    surprise = np.where(np.isfinite(rise), np.abs(rise) / 4, 0.7)
    if not frame.shape[2]:
        return surprise
    q, r = np.linalg.qr(frame)
    inverse = np.linalg.solve(r, q.swapaxes(1, 2))
    bend = np.sqrt(np.linalg.norm(inverse @ miss[..., None], axis=(1, 2)) / 2)
    return np.asarray(
        np.max([surprise, bend, np.abs(np.linalg.slogdet(inverse @ before)[1])], axis=0)
    )
