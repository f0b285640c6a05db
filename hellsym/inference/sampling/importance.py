"""Importance sampling from a mixture that is laid along the ridges of the posterior.

Every station with some mass becomes a component, so the proposal follows a funnel to its end before
a single point is drawn. A few rounds of EM then fit it to the bulk. The points are quasi-random and
come in blocks, and the scatter between the blocks measures the error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Symbol

from hellsym.inference.columns import greatest
from hellsym.inference.sampling.mixture import Mixture
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.outline import Outline
from hellsym.likelihood.values import ONLY, AnchoredPoint, Array, LogPosterior

BLOCK = 4096
_FLATTENING = 0.8
"""Weights are this power of the mass, which gives the tails more than their share."""
_LIGHTEST = 11.0
"""A station with less mass than the greatest by this much, in logs, gets no component."""
CHECKED = 0.02
"""The share of the points, the heaviest, whose rounding error is examined."""
_MISLED = 0.25
"""If a stand-in is far off at this share of the heaviest points, it may be so at many others."""
_UNSURE = 0.1
"""A point whose log has a greater rounding error gets no weight."""
_MOST_ROUNDS = 12
_GOOD, _FAIR = 0.8, 0.3
"""Efficiencies at which EM stops at once, and at which it stops after two rounds without a gain."""


@dataclass(frozen=True)
class WeightedPoints:
    """Weighted points that stand for some posteriors: a row of each array for a sample."""

    u: Array
    values: dict[Symbol, Array]
    log_density: Array
    """Of the coordinates."""
    log_volume: Array
    """Of the part of the chart that each point stands for, less a constant."""
    noise: Array
    """The rounding error of the weights, for each sample."""

    @classmethod
    def joined(cls, parts: "list[WeightedPoints]") -> "WeightedPoints":
        """All the points of some equally large parts."""
        return cls(
            np.hstack([part.u for part in parts]),
            {s: np.hstack([part.values[s] for part in parts]) for s in parts[0].values},
            np.hstack([part.log_density for part in parts]),
            np.hstack([part.log_volume for part in parts]),
            np.mean([part.noise for part in parts], axis=0),
        )

    @cached_property
    def log_weights(self) -> Array:
        """−∞ where floats have lost the posterior."""
        logs = self.log_density + self.log_volume
        return np.where(logs < np.inf, logs, -np.inf)

    @cached_property
    def weights(self) -> Array:
        """They add up to 1 in each sample, or are 0 if it has no point with mass."""
        weights = np.exp(self.log_weights - self.log_weights.max(axis=1, keepdims=True))
        return np.asarray(np.nan_to_num(weights / weights.sum(axis=1, keepdims=True)))

    @property
    def efficiency(self) -> Array:
        """The effective number of points, as a share of them all."""
        effective = np.nan_to_num(1 / (self.weights**2).sum(axis=1), posinf=0)
        return np.asarray(effective / self.weights.shape[1])


class StandInPosterior(NamedTuple):
    """A posterior that weighs points in place of a chart's own; by default, it is that one."""

    posterior: LogPosterior
    error: float = 0.0
    """The most by which a probability under it is off."""
    offset: float = 0.0
    """The constant by which its logs lie below the true ones."""
    is_tried: Callable[[Array], Array] | None = None
    """For a row of points, which lie well among those at which the error was measured."""


def first_proposal(outline: Outline, sample: Array) -> Mixture:
    """Half of the weight on the peaks, and half along the ridges."""
    parts, weights = [], []
    for peaks in (outline.peaks, outline.ridges.stations.peaks + outline.swept):
        heights = peaks.height
        heights = heights - greatest(heights, peaks.sample, outline.posterior.count)[peaks.sample]
        kept = heights > -_LIGHTEST
        mass, own = np.exp(_FLATTENING * heights[kept]), peaks.sample[kept]
        parts.append(peaks[kept])
        weights.append(mass / np.bincount(own, mass)[own])
    return Mixture.of(parts[0] + parts[1], np.concatenate(weights), sample)


def weighted(
    chart: Chart, sample: Array, proposal: Mixture, blocks: Array, size: int, by: StandInPosterior
) -> WeightedPoints:
    """Draw blocks of points, and weigh them.

    Each sample has a row of ``blocks``, which are their numbers in the quasi-random sequence.
    """
    u, inside = proposal.draw(blocks, size), chart.limits.exact
    places, jacobian = chart.places(sample, u, rounded=True)
    logs, volume = by.posterior(sample, places, inside) + by.offset, -proposal.log_density(u)
    # Rounding can raise a false peak far out, where large terms cancel, and so can a stand-in far
    # from where it was fitted. Either would give the heaviest points, so those are looked at again.
    count = int(CHECKED * logs.shape[1])
    ranked = np.argpartition(-(logs + jacobian + volume), count, axis=1)
    heaviest = np.arange(len(sample))[:, None], ranked[:, :count]
    again = chart.places(sample, u[heaviest], rounded=True)[0]
    checked, noise = by.posterior.with_errors(sample, again, inside, strict=len(sample) == 1)
    checked += by.offset
    if by.is_tried is not None and (far := ~by.is_tried(u[heaviest]) | np.isnan(checked)).any():
        whole = chart.posterior(ONLY, _places(chart, u[heaviest][far]), inside)[0]
        misled = ~(np.abs(whole - checked[far]) < 1)
        if misled.sum() > _MISLED * count:
            return weighted(
                chart, sample, proposal, blocks, size, StandInPosterior(chart.posterior)
            )
        errors = noise[far]
        if misled.any():  # the stand-in's rounding says nothing there
            there = u[heaviest][far][misled]
            whole[misled], errors[misled] = _with_errors(chart, there, np.nanmedian(checked))
        checked[far], noise[far] = whole, errors
    sure = ~np.isnan(checked) & (noise < _UNSURE)
    logs[heaviest] = np.where(sure, checked, np.nan)
    values = {s: np.broadcast_to(places[s].value, logs.shape) for s in by.posterior.params}
    logs = np.where(jacobian == -np.inf, jacobian, logs + jacobian)
    return WeightedPoints(u, values, logs, volume, np.median(np.where(sure, noise, 1), axis=1))


def _places(chart: Chart, u: Array) -> AnchoredPoint:
    """For some rows of coordinates of the one sample."""
    return chart.places(ONLY, u[None], rounded=True)[0]


def _with_errors(chart: Chart, u: Array, usual: float) -> tuple[Array, Array]:
    """The true logs there, and their errors; which are 0 far below a ``usual`` log."""
    posterior, inside = chart.posterior, chart.limits.exact
    (logs,), (errors,) = posterior.with_errors(ONLY, _places(chart, u), inside, strict=True)
    return logs, np.where(logs + errors < usual - _LIGHTEST, 0, errors)


def adapted(proposal: Mixture, chart: Chart, by: StandInPosterior) -> Mixture:
    """The proposal for one sample, after as many rounds of EM as pay."""
    tried, best, rounds_without_gain = [], 0.0, 0
    for turn in range(_MOST_ROUNDS):
        pilot = weighted(chart, ONLY, proposal, np.array([[turn % 8]]), BLOCK, by)
        (efficiency,) = pilot.efficiency
        tried.append((proposal, efficiency))
        rounds_without_gain = 0 if efficiency > 1.03 * best else rounds_without_gain + 1
        best = max(best, efficiency)
        if not efficiency or best > _GOOD or rounds_without_gain >= (2 if best > _FAIR else 4):
            break
        proposal = proposal.adapted(pilot.u, pilot.weights)
    return max(tried, key=lambda pair: pair[1])[0]
