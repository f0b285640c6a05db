"""Importance sampling from a mixture that is laid along the ridges of the posterior.

Every station with some mass becomes a component, so the proposal follows a funnel to its end before
a single point is drawn. A few rounds of EM then fit it to the bulk. The points are quasi-random and
come in blocks, and the scatter between the blocks measures the error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sympy import Symbol

from hellsym.inference.chart import Chart
from hellsym.inference.mixture import Mixture, standard_points
from hellsym.inference.survey import Survey
from hellsym.likelihood.values import Array

BLOCK = 4096
_FLATTENING = 0.8
"""Weights are this power of the mass, which gives the tails more than their share."""
_LIGHTEST = 11.0
"""A station with less mass than the greatest by this much, in logs, gets no component."""
_CHECKED = 0.02
"""The share of the points, the heaviest, whose rounding error is examined."""
_MOST_ROUNDS = 12


@dataclass(frozen=True)
class WeightedPoints:
    """Weighted points that stand for some posteriors: a row of each array for a sample."""

    u: Array
    values: dict[Symbol, Array]
    log_weights: Array
    noise: Array
    """The rounding error of the weights, for each sample."""

    @cached_property
    def weights(self) -> Array:
        """They add up to 1 in each sample, or are 0 if it has no point with mass."""
        weights = np.exp(self.log_weights - self.log_weights.max(axis=1, keepdims=True))
        return np.asarray(np.nan_to_num(weights / weights.sum(axis=1, keepdims=True)))

    @property
    def efficiency(self) -> Array:
        """The effective number of points, as a share of them all."""
        return np.asarray(
            np.nan_to_num(1 / (self.weights**2).sum(axis=1) / self.weights.shape[1], posinf=0)
        )


def first_proposal(survey: Survey, sample: Array) -> Mixture:
    """Half of the weight on the peaks, and half along the ridges."""
    parts, weights = [], []
    for peaks in (survey.peaks, survey.ridges.stations.peaks + survey.swept):
        heights, top = peaks.height, np.full(survey.chart.posterior.count, -np.inf)
        np.fmax.at(top, peaks.sample, heights)
        kept = (heights > top[peaks.sample] - _LIGHTEST) & np.isfinite(heights)
        mass = np.exp(_FLATTENING * (heights - top[peaks.sample]))[kept]
        parts.append(peaks[kept])
        weights.append(mass / np.bincount(parts[-1].sample, mass)[parts[-1].sample])
    return Mixture.of(parts[0] + parts[1], np.concatenate(weights), sample)


def weighted(
    chart: Chart, sample: Array, proposal: Mixture, blocks: Array, size: int
) -> WeightedPoints:
    """Draw and weigh blocks of the quasi-random sequence. Each sample has a row of ``blocks``."""
    dimension = len(chart.order)
    standard = standard_points(dimension, (blocks.max() + 1) * size).reshape(-1, size, dimension)
    u = proposal.draw(standard[blocks], (blocks + 1) * (np.sqrt(5) - 1) / 2 % 1)
    places, jacobian = chart.places(sample, u, rounded=True)
    logs = chart.posterior(sample, places, chart.limits.exact) + jacobian - proposal.log_density(u)
    logs = np.where(logs < np.inf, logs, -np.inf)
    # Rounding can raise a false peak far out, where large terms cancel. It would show up here.
    heaviest = np.argpartition(-logs, count := int(_CHECKED * logs.shape[1]), axis=1)[:, :count]
    line = np.arange(len(sample))[:, None]
    again = chart.places(sample, u[line, heaviest], rounded=True)[0]
    checked, noise = chart.posterior.with_errors(
        sample, again, chart.limits.exact, len(sample) == 1
    )
    sure = ~np.isnan(checked) & (noise < 0.1)
    logs[line, heaviest] = np.where(sure, logs[line, heaviest], -np.inf)
    values = {s: np.broadcast_to(places[s].value, logs.shape) for s in chart.posterior.params}
    return WeightedPoints(u, values, logs, np.median(np.where(sure, noise, 1), axis=1))


def fitted(survey: Survey) -> Mixture:
    """The proposal for one sample, adapted for as long as that makes it better."""
    only = np.zeros(1, int)
    proposal, best, most, stale = first_proposal(survey, only), None, 0.0, 0
    for turn in range(_MOST_ROUNDS):
        pilot = weighted(survey.chart, only, proposal, np.array([[turn % 8]]), BLOCK)
        (efficiency,) = pilot.efficiency
        stale = 0 if efficiency > 1.03 * most else stale + 1
        if best is None or efficiency > most:
            best, most = proposal, efficiency
        if not efficiency or efficiency > 0.8 or stale >= (2 if most > 0.3 else 4):
            break
        proposal = proposal.adapted(pilot.u, pilot.weights)
    assert best is not None
    return best
