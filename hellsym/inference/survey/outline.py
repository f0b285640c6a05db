"""The peaks of a posterior and the ridges from them, which together outline its mass."""

from dataclasses import dataclass, replace

import numpy as np
from sympy import Expr, Symbol

from hellsym.inference.columns import is_summit, log_sums
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.climbing import Peaks
from hellsym.inference.survey.modes import peaks_from, relabellings, sweeps, with_spikes
from hellsym.inference.survey.ridges import RidgeLength, Ridges, trace
from hellsym.likelihood.values import ONLY, Array, LogPosterior
from hellsym.likelihood.values.sums import Stacked

_SWEEP, _SWEEP_IN_A_BATCH = (128, 8), (24, 2)
"""How many places a sweep looks at, and from how many of the best it climbs."""
_STRAIGHT = 4.0
"""A parameter with no end keeps a linear coordinate for at least so many standard deviations."""


@dataclass(frozen=True)
class Outline:
    """The peaks and the ridges of some samples, in one chart."""

    chart: Chart
    peaks: Peaks
    """The highest of each sample first. A sample has none if every climb ran away."""
    swept: Peaks
    """What ``modes.sweeps`` found."""
    origins: Peaks
    """Where the ridges begin: at the peaks, or in a sample without one, where its climb began."""
    ridges: Ridges
    of_fewer_rows: "Outline | None" = None
    """If the ridges end with the mass: the outline of some rows, whose ridges go on from there."""

    @property
    def posterior(self) -> LogPosterior:
        """What is outlined."""
        return self.chart.posterior

    @property
    def unseen(self) -> Array:
        """The probability that may lie where the ridges of each sample could not be followed."""
        stations, count = self.ridges.stations.peaks, self.posterior.count
        # The ridges of each coordinate account for all of the mass.
        mass = log_sums(stations.height, stations.sample, count) - np.log(len(self.chart.order))
        beyond = log_sums(self.ridges.beyond, self.ridges.sample, count)
        return np.asarray(np.nan_to_num(np.exp(beyond - mass), nan=np.inf))

    def zeros(self, equations: list[tuple[Expr, Stacked]], s: Symbol) -> Array:
        """Those of ``Breaks``, with the other parameters at the highest peak of the one sample."""
        best = self.chart.values(ONLY, self.peaks.u[:1])
        others = {other: v[:, None] for other, v in best.items() if other != s}
        return self.chart.breaks.zeros(equations, s, ONLY, others)

    def on_a_line(self, s: Symbol, values: Array) -> Array:
        """The coordinates of that peak with other values of one parameter, where allowed."""
        line = {**self.chart.values(ONLY, self.peaks.u[:1]), s: values.ravel()}
        table = np.column_stack(np.broadcast_arrays(*(line[each] for each in self.chart.order)))
        u, _ = self.chart.located(table)
        return u[np.isfinite(u).all(axis=1)]


def outlined(chart: Chart, starts: Peaks, length: RidgeLength) -> Outline:
    """Climb from the starts, and trace the ridges of the peaks."""
    places, climbs = _SWEEP if length.careful else _SWEEP_IN_A_BATCH
    peaks = peaks_from(chart, starts, starts[:0], several=bool(chart.breaks.summits))
    swept = sweeps(chart.confined(peaks, power=0), peaks.first_of_each(), places)
    if len(swept.u):
        tops = swept[is_summit(swept.log_density)].highest_first()
        rank = np.arange(len(tops.u)) - np.searchsorted(tops.sample, tops.sample)
        peaks = peaks_from(chart, tops[rank < climbs], peaks, several=False)
    if length.careful and len((others := relabellings(chart, peaks)).u):
        peaks = peaks_from(chart, others, peaks, several=True)
    return traced(chart, with_spikes(chart, peaks), swept, starts, length)


def traced(
    linear: Chart, peaks: Peaks, swept: Peaks, starts: Peaks, length: RidgeLength
) -> Outline:
    """Centre the chart on the highest peak, and trace the ridges there."""
    origins = peaks + starts[~np.isin(starts.sample, peaks.sample)].first_of_each()
    best = origins.first_of_each()
    marginal = np.linalg.norm(best.frame, axis=2)
    conditional = 1 / np.linalg.norm(np.linalg.inv(best.frame), axis=1)
    # The sinh must not bend a ridge by more than its own width.
    centres, widths = best.u, marginal * np.maximum(_STRAIGHT, marginal / conditional)

    def recharted(points: Peaks) -> Peaks:
        endless, width = linear.endless(points.sample, points.u), widths[points.sample]
        u = np.where(endless, np.arcsinh((points.u - centres[points.sample]) / width), points.u)
        stretch = np.where(endless, width * np.cosh(u), 1)
        logs = points.log_density + np.log(stretch).sum(axis=1)
        return replace(points, u=u, frame=points.frame / stretch[..., None], log_density=logs)

    chart, origins = replace(linear, centre=centres, width=widths), recharted(origins)
    chart = chart.confined(origins)
    return Outline(
        chart, recharted(peaks), recharted(swept), origins, trace(chart, origins, length)
    )
