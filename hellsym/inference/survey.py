"""The first look at a posterior: where its mass lies, and whether that is finite."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sympy import Symbol

from hellsym.errors import InvalidData, Unsupported
from hellsym.inference import divergence
from hellsym.inference.chart import Chart
from hellsym.inference.climbing import Peaks
from hellsym.inference.divergence import DivergentRay, along_axes, along_ridges
from hellsym.inference.modes import NEGLIGIBLE, guesses, peaks_from, sweeps
from hellsym.inference.quadrature import log_sums
from hellsym.inference.ridges import Ridges, dive, trace
from hellsym.likelihood import Likelihood, Observations
from hellsym.likelihood.values import Array, Breaks, LogPosterior, RegionEnds

_SWEPT, _SWEPT_IN_A_BATCH = 128, 24
_STRAIGHT = 4.0
"""A parameter with no end keeps a linear coordinate for at least so many standard deviations."""
_SUSPICIOUS = 0.01
"""The probability beyond the ends of the ridges at which a posterior is not taken to be proper."""
_DEEP = 12.0
"""How far out the ridges into a tie begin: past the spacing of any data."""


@dataclass(frozen=True)
class Survey:
    """The peaks and the ridges of some samples, in one chart."""

    chart: Chart
    peaks: Peaks
    """The highest of each sample first. A sample has none if every climb ran away."""
    swept: Peaks
    origins: Peaks
    """Where the ridges begin."""
    ridges: Ridges

    @property
    def log_mass(self) -> Array:
        """Of each sample, roughly, on the scale of the heights."""
        peaks, count = self.ridges.stations.peaks, self.chart.posterior.count
        return np.asarray(
            log_sums(peaks.height, peaks.sample, count) - np.log(len(self.chart.order))
        )

    @property
    def unseen(self) -> Array:
        """The probability that may lie where the ridges of each sample could not be followed."""
        beyond = log_sums(self.ridges.beyond, self.ridges.sample, self.chart.posterior.count)
        return np.asarray(np.nan_to_num(np.exp(beyond - self.log_mass), nan=np.inf))


def outline(chart: Chart, breaks: Breaks, starts: Peaks, far: bool) -> Survey:
    """Climb from the starts, and trace the ridges of the peaks."""
    peaks = peaks_from(chart, starts, starts[:0], bool(breaks.summits))
    swept = sweeps(chart, breaks, _first(peaks), _SWEPT if far else _SWEPT_IN_A_BATCH)
    if len(swept.u):
        logs = np.r_[-np.inf, swept.log_density, -np.inf]
        tops = swept[(logs[1:-1] >= logs[:-2]) & (logs[1:-1] >= logs[2:])]
        tops = tops[np.lexsort([-tops.log_density, tops.sample])]
        rank = np.arange(len(tops.u)) - np.searchsorted(tops.sample, tops.sample)
        peaks = peaks_from(chart, tops[rank < (8 if far else 2)], peaks, False)
    return _traced(chart, peaks, swept, starts, far)


def _traced(chart: Chart, peaks: Peaks, swept: Peaks, starts: Peaks, far: bool) -> Survey:
    """The ridges begin at the peaks; in a sample that has none, at its first start."""
    origins = peaks + _first(starts[~np.isin(starts.sample, peaks.sample)])
    best = _first(origins)
    marginal = np.linalg.norm(best.frame, axis=2)
    conditional = 1 / np.linalg.norm(np.linalg.inv(best.frame), axis=1)
    # The sinh must not bend a ridge by more than its own width.
    centred = chart.about(best.u, marginal * np.maximum(_STRAIGHT, marginal / conditional))
    peaks, swept, origins = (_recharted(p, chart, centred) for p in (peaks, swept, origins))
    return Survey(centred, peaks, swept, origins, trace(centred, origins, far))


def _first(peaks: Peaks) -> Peaks:
    return peaks[np.unique(peaks.sample, return_index=True)[1]]


def _recharted(peaks: Peaks, linear: Chart, centred: Chart) -> Peaks:
    assert centred.centre is not None and centred.width is not None
    endless, width = linear.endless(peaks.sample, peaks.u), centred.width[peaks.sample]
    u = np.where(endless, np.arcsinh((peaks.u - centred.centre[peaks.sample]) / width), peaks.u)
    stretch = np.where(endless, width * np.cosh(u), 1)
    logs = peaks.log_density + np.log(stretch).sum(axis=1)
    return replace(peaks, u=u, frame=peaks.frame / stretch[..., None], log_density=logs)


def survey(posterior: LogPosterior) -> Survey:
    """Survey one sample. Raise ``InvalidData`` if it is impossible, or its posterior improper.

    The one exception is a divergence beyond a deep valley: the range is cut there, with a warning.
    """
    found, ray = _examine(posterior)
    if ray is not None:
        found = _cut_short(found, ray)
    if not len(found.peaks.u):
        raise _unsettled()
    return found


def _cut_short(found: Survey, ray: DivergentRay) -> Survey:
    """The survey of a range that ends in a valley before the ray; or else the refusal."""
    posterior, from_a_peak = (
        found.chart.posterior,
        ray.chart is found.chart and len(found.peaks.u) and len(found.ridges.stations.ridge),
    )
    for cut in divergence.valleys(found.ridges, ray) if from_a_peak else ():
        found, remaining = _examine(LogPosterior(posterior.likelihood, posterior.rows, cut))
        if remaining is None:
            warnings.warn(divergence.cut_short(ray, cut), stacklevel=2)
            return found
    by_ties = (
        divergence.is_lifted_by_ties(ray) and _examine(divergence.untied(posterior))[1] is None
    )
    raise InvalidData(divergence.improper(ray, by_ties))


def _unsettled() -> Unsupported:
    return Unsupported(
        "The posterior has mass where floats cannot follow it, and may be improper. Check that the "
        "data tell all the parameters apart, narrow the ranges, or choose a proper prior."
    )


def _examine(posterior: LogPosterior) -> tuple[Survey, DivergentRay | None]:
    chart, breaks = Chart(posterior, RegionEnds(posterior)), Breaks(posterior)
    starts = guesses(chart, breaks)
    if not len(starts.u):
        raise InvalidData(divergence.impossible(posterior))
    found = outline(chart, breaks, starts, far=True)
    ray = next(_rays(found, breaks), None)
    if ray is None and len(found.peaks.u) and not found.unseen[0] < _SUSPICIOUS:
        # The peak may be only the place where floats lost a posterior that rises for ever.
        ray = next(_rays(_traced(chart, starts[:0], starts[:0], starts, True), breaks), None)
    return found, ray


def _rays(found: Survey, breaks: Breaks) -> Iterator[DivergentRay]:
    chart, origins, stations = found.chart, found.origins, found.ridges.stations
    yield from along_axes(chart, origins)
    yield from along_ridges(chart, found.ridges)
    weighty = stations[stations.height > stations.height.max(initial=-np.inf) - NEGLIGIBLE]
    outermost = weighty.peaks[np.flatnonzero(np.diff(weighty.ridge, append=-1))]
    if len(chart.order) > 1:
        remote = outermost + found.swept[:1] + found.swept[-1:]
        yield from along_axes(chart, remote, past=origins.u[0])
        top = chart.log_density(origins.sample, origins.u[:, None]).max()
        moderate = origins + stations.peaks[stations.distance < _DEEP]
        yield from along_axes(chart, divergence.scattered(moderate), above=top)
    if not found.unseen[0] < _SUSPICIOUS:
        last = np.flatnonzero(np.diff(stations.ridge, append=-1))
        yield from divergence.along_cones(chart, stations.peaks[last])
    for param, value, tied in dict.fromkeys(breaks.pinches(0)):
        for side in (-1, 1):
            yield from _into_a_pinch(chart, origins[:1], param, value, side, tied)


def _into_a_pinch(
    chart: Chart, best: Peaks, param: Symbol, value: float, side: int, tied: bool
) -> Iterator[DivergentRay]:
    """The rays that lead to one side of a value inside a parameter's range."""
    axis, places = chart.order.index(param), chart.places(best.sample, best.u[:, None])[0]
    lo, hi = (end.item() for end in chart.limits.ends(param, best.sample, places))
    if not lo < value < hi or param in chart.posterior.likelihood.model.domain.integers:
        return
    walled, u = replace(chart, wall=(param, value, side)), best.u.copy()
    unit = (
        np.ptp(
            chart.places(best.sample, best.u[:, None] + best.frame.swapaxes(1, 2))[0][param].value
        )
        if len(u[0]) > 1
        else 0
    )
    room = hi - value if side > 0 else value - lo
    size = abs(places[param].value.item() - value) + unit or 1.0
    u[0, axis] = side * (np.log(size / room if room < np.inf else size) - _DEEP / 2)
    frame = np.eye(len(chart.order))[None] / 3
    yield from along_axes(walled, Peaks.starts(best.sample, u, frame), np.array([axis]))
    if (
        tied and side > 0 and len(chart.order) > 1
    ):  # another parameter may close in on the tie with this one
        u[0, axis] -= side * _DEEP
        yield from along_ridges(
            walled, dive(walled, Peaks.starts(best.sample, u, frame), axis, _DEEP)
        )


@np.errstate(all="ignore")
def find_mode(likelihood: Likelihood, observed: Observations) -> dict[Symbol, float]:
    """A point near the middle of the posterior's highest peak, strictly inside the region.

    Raises:
        InvalidData: If the data are impossible, or the posterior is improper.
        Unsupported: If it cannot be shown to be proper.
    """
    found = survey(LogPosterior.of(likelihood, observed))
    if not found.unseen[0] < _SUSPICIOUS:
        raise _unsettled()
    chart, best = found.chart, found.peaks[:1]
    places = chart.places(best.sample, best.u[:, None], rounded=True)[0]
    mode, (endless,) = {}, chart.endless(best.sample, best.u)
    for s in likelihood.model.params:
        anchor, side, value = (
            np.ravel(a)[0] for a in (places[s].anchor, places[s].side, places[s].value)
        )
        on_the_end = (
            value == anchor
            and not endless[chart.order.index(s)]
            and s not in likelihood.model.domain.integers
        )
        mode[s] = float(np.nextafter(value, side * np.inf) if on_the_end else value)
    return mode


def require_proper(likelihood: Likelihood, observed: Observations) -> None:
    """Refuse data that are impossible, or that leave the posterior improper."""
    find_mode(likelihood, observed)
