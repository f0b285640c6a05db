"""Importance sampling from a mixture that is laid along the ridges of the posterior.

Every station with some mass becomes a component, so the proposal follows a funnel to its end before
a single point is drawn. A few rounds of EM then fit it to the bulk. The points are quasi-random and
come in blocks, and the scatter between the blocks measures the error.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sympy import Symbol

from hellsym.inference.columns import greatest
from hellsym.inference.sampling.mixture import Mixture
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.outline import Outline
from hellsym.likelihood.values import ONLY, Array, LogPosterior

BLOCK = 4096
_FLATTENING = 0.8
"""Weights are this power of the mass, which gives the tails more than their share."""
_LIGHTEST = 11.0
"""A station with less mass than the greatest by this much, in logs, gets no component."""
CHECKED = 0.02
"""The share of the points, the heaviest, whose rounding error is examined."""
_USUAL = 33
"""So many points, whatever their weight, give the constant by which a stand-in differs."""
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
    chart: Chart, sample: Array, proposal: Mixture, blocks: Array, size: int, by: LogPosterior
) -> WeightedPoints:
    """Draw blocks of points, and weigh them ``by`` the chart's posterior or by a stand-in for it.

    Each sample has a row of ``blocks``, which are their numbers in the quasi-random sequence.
    """
    u, inside = proposal.draw(blocks, size), chart.limits.exact
    places, jacobian = chart.places(sample, u, rounded=True)
    logs, volume = by(sample, places, inside), -proposal.log_density(u)
    # Rounding can raise a false peak far out, where large terms cancel, and so can a stand-in far
    # from where it was fitted. Either would give the heaviest points, so those are looked at again.
    count = int(CHECKED * logs.shape[1])
    ranked = np.argpartition(-(logs + jacobian + volume), count, axis=1)
    heaviest = np.arange(len(sample))[:, None], ranked[:, :count]
    again = chart.places(sample, u[heaviest], rounded=True)[0]
    checked, noise = by.with_errors(sample, again, inside, strict=len(sample) == 1)
    if by.rows is not chart.posterior.rows:
        offset = _offset_of_a_stand_in(chart, u[:, :_USUAL], logs[:, :_USUAL])
        if (corrected := _on_all_rows(chart, u[heaviest], checked + offset, noise)) is None:
            exact = weighted(chart, sample, proposal, blocks, size, chart.posterior)
            return replace(exact, log_density=exact.log_density - offset)
        checked, noise = corrected[0] - offset, corrected[1]
    sure = ~np.isnan(checked) & (noise < _UNSURE)
    logs[heaviest] = np.where(sure, checked, np.nan)
    values = {s: np.broadcast_to(places[s].value, logs.shape) for s in by.params}
    logs = np.where(jacobian == -np.inf, jacobian, logs + jacobian)
    return WeightedPoints(u, values, logs, volume, np.median(np.where(sure, noise, 1), axis=1))


def _offset_of_a_stand_in(chart: Chart, u: Array, logs: Array) -> float:
    """The constant by which its ``logs`` lie below the posterior's, from a row of usual points."""
    places = chart.places(ONLY, u, rounded=True)[0]
    return float(np.median(np.nan_to_num(chart.posterior(ONLY, places, chart.limits.exact) - logs)))


def _on_all_rows(chart: Chart, u: Array, logs: Array, noise: Array) -> tuple[Array, Array] | None:
    """The logs and errors that a stand-in gave, corrected; ``None`` if too many were far off."""
    posterior, inside = chart.posterior, chart.limits.exact
    whole = posterior(ONLY, chart.places(ONLY, u, rounded=True)[0], inside)
    if (misled := ~(np.abs(whole - logs) < 1)).mean() > _MISLED:
        return None
    if misled.any():  # the stand-in's rounding says nothing there
        there = chart.places(ONLY, u[misled][None], rounded=True)[0]
        (whole[misled],), (errors,) = posterior.with_errors(ONLY, there, inside, strict=True)
        negligible = whole[misled] + errors < np.median(whole) - _LIGHTEST
        noise = noise.copy()
        noise[misled] = np.where(negligible, 0, errors)
    return whole, noise


def adapted(proposal: Mixture, chart: Chart, by: LogPosterior) -> Mixture:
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
