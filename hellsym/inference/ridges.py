"""Following a posterior outward from its peaks.

A *ridge* is traced by moving one coordinate step by step, and climbing in the others at each
*station*. The height of a station is then the marginal density of that coordinate, by Laplace's
method. A ridge goes down a funnel as it narrows, which no sample from around the peak would do.
Where there is mass the stations are close, and together they outline the posterior. Beyond, they
are ever farther apart, and show whether the marginal dies away.
"""

from dataclasses import dataclass

import numpy as np

from hellsym.inference.chart import Chart
from hellsym.inference.climbing import Peaks, climb, split
from hellsym.inference.modes import NEGLIGIBLE
from hellsym.inference.panels import Columns
from hellsym.likelihood.values import Array

FARTHEST = 1e7
"""A tie among n data can turn a ridge upward as late as at a coordinate of about n."""
NOISY = 0.01
"""A log density with a greater rounding error says nothing of the slope of a ridge."""
_MOST_STATIONS = 90
_ROUNDS = 12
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


def trace(chart: Chart, starts: Peaks, far: bool, head_start: float = 0.0) -> Ridges:
    """Trace the ridges until they hold no mass, or as ``far`` as floats can follow them."""
    size = len(chart.order)
    start, axis, direction = (a.ravel() for a in np.indices((len(starts.u), size, 2)))
    direction, sample, ridge = 2 * direction - 1, starts.sample[start], np.arange(len(start))
    deviation, frame = split(starts.frame[start], axis)
    step = deviation[ridge, axis]
    tangent = direction[:, None] * deviation / step[:, None]
    u = starts.u[start] + head_start * direction[:, None] * np.eye(size)[axis]
    step, distance = np.minimum(step, 1) / 2, np.zeros(len(ridge))
    height, top = np.full((2, len(ridge)), -np.inf)
    beyond, failures = np.full(len(ridge), -np.inf), np.zeros(len(ridge))
    # No likelihood comes back from a fall of a hundred for each observation.
    depth = 1000 + 100 * chart.posterior.size[sample] if far else NEGLIGIBLE / 1.5 + 0 * step
    found, live = [], ridge
    for _ in range(_MOST_STATIONS):
        guess = u[live] + step[live, None] * tangent[live]
        here = climb(
            chart.log_density, Peaks.starts(sample[live], guess, frame[live]), _ROUNDS, not far
        )
        heights = here.height
        good = np.isfinite(here.rounds) & np.isfinite(heights) & _is_resolved(here)
        if far:
            logs, noise = (a[:, 0] for a in chart.with_errors(here.sample, here.u[:, None], True))
            good &= np.isfinite(logs) & (noise < NOISY + 1e-8 * np.abs(logs))
        lost, walled = live[~good], here.log_density[~good] == -np.inf
        failures[lost] += 1
        step[lost] /= 4
        given_up = (failures[lost] > _RETRIES) & ~walled
        beyond[lost[given_up]] = (np.where(height > -np.inf, height, np.inf) + np.log1p(distance))[
            lost[given_up]
        ]

        k, here, heights, guess = live[good], here[good], heights[good], guess[good]
        moved = here.u - u[k]
        tangent[k] = np.where(distance[k, None] > 0, moved / step[k, None], tangent[k])
        stride = step[k] * np.where(distance[k] > 0, 1, 2)
        distance[k] += step[k]
        whole = np.concatenate(
            [(_OVERLAP * stride[:, None] * tangent[k])[..., None], here.frame], axis=2
        )
        found.append(
            Stations(
                Peaks(here.sample, here.u, whole, here.log_density, here.rounds),
                k,
                distance[k],
                heights,
            )
        )
        top[k] = np.maximum(top[k], heights)
        near = _near_growth(here, guess, frame[k], heights - height[k])
        onward = np.select([here.rounds <= 4, here.rounds <= 8], [3, 1.5], 0.7)
        step[k] = stride * np.where(heights > top[k] - NEGLIGIBLE / 1.5, near, onward)
        u[k], frame[k], height[k] = here.u, here.frame, heights
        going = (failures <= _RETRIES) & (distance < FARTHEST) & ~(height < top - depth)
        if not (live := live[going[live]]).size:
            break
    unfinished = np.r_[live, np.flatnonzero(distance >= FARTHEST)]
    beyond[unfinished] = (height + np.log1p(distance))[unfinished]
    stations = sum(found[1:], found[0])
    return Ridges(
        stations[np.argsort(stations.ridge, kind="stable")], sample, axis, direction, beyond
    )


def _near_growth(here: Peaks, guess: Array, before: Array, rise: Array) -> Array:
    """By how much to lengthen the step where there is mass: so that neighbours look alike."""
    surprise = np.where(np.isfinite(rise), np.abs(rise) / 4, 0.7)
    if here.frame.shape[2]:
        q, r = np.linalg.qr(here.frame)
        inverse = np.linalg.solve(r, q.swapaxes(1, 2))
        miss = np.linalg.norm(inverse @ (here.u - guess)[..., None], axis=(1, 2))
        change = np.abs(np.linalg.slogdet(inverse @ before)[1])
        surprise = np.maximum(surprise, np.maximum(np.sqrt(miss / 2), change))
    return np.asarray((1 / surprise).clip(0.8, 2))


def _is_resolved(here: Peaks) -> Array:
    relative = np.nan_to_num(here.frame / (1 + np.abs(here.u[..., None])), posinf=0, neginf=0)
    return np.asarray((np.linalg.svd(relative, compute_uv=False) > _THINNEST).all(axis=1))
