"""The mass that a proposal would miss, and the components that it needs there.

Points seldom fall where the proposal is thin, so their own scatter does not show the mass that lies
there. A *probe* does: half of its points come from a much wider mixture. A *hole* is where one of
the proposal's points would weigh dozens of times the average.

Most holes are funnels that no ridge from the peak went down, as when the separated outcomes of a
regression allow several directions. So ridges are traced from the holes themselves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from hellsym.inference.sampling.importance import BLOCK, StandInPosterior, WeightedPoints, weighted
from hellsym.inference.sampling.mixture import Mixture
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.climbing import Peaks
from hellsym.inference.survey.ridges import THE_BULK, trace
from hellsym.likelihood.values import ONLY, Array

_HOLE = 30.0
"""The least weight in a hole, over the average."""
_BLOCKS, _MOST_PROBES = 2, 7
_PATCHES, _FOLLOWED, _MOST_STATIONS = 24, 4, 48
"""After a probe: the points that get a component, those where ridges begin, and their stations."""
_NARROWED = 0.25
"""A ridge begins with this share of the nearest component's frame, so as to stay in its funnel."""
_THIN = 5.0
"""The least weight at a station that gets a component, over the average."""
_LOOKED_UP, _NEIGHBOURS, _FAINT = 200, 40, 1e-4
"""Of the lost points; for each of them; and a neighbour's least weight, over the average."""
_HOPELESS = 0.05
"""With so much probability lost, no patch would help."""


class Probe(NamedTuple):
    """Weighted points of the one sample."""

    points: WeightedPoints
    excess: Array
    """What each would weigh as one of the proposal's own, over the average."""
    lost: float
    """The probability of the places where floats give the posterior no value."""

    def mass_above(self, excess: float) -> float:
        """The probability of the holes in which a point would weigh more than that."""
        return float(self.points.weights[0] @ (self.excess > max(excess, _HOLE)))


def without_holes(
    proposal: Mixture, chart: Chart, by: StandInPosterior, allowed: float
) -> tuple[Mixture, Probe]:
    """Patch a proposal until its holes hold less than ``allowed``, and give its last probe."""
    for turn in range(_MOST_PROBES):
        blocks = _BLOCKS * turn + np.arange(_BLOCKS)[None]
        points = weighted(chart, ONLY, proposal.widened(), blocks, BLOCK, by)
        excess = _excess(proposal, points, points.u[0], points.log_density[0])
        probe = Probe(points, excess, _lost(points, chart))
        if probe.mass_above(_HOLE) < allowed or probe.lost > _HOPELESS or turn == _MOST_PROBES - 1:
            break
        # Patches that kept all of their weight would thin the rest, and so open new holes.
        proposal = patched(proposal, chart, points).adapted(points.u, points.weights)
    return proposal, probe


def _log_total(points: WeightedPoints) -> float:
    return float(special.logsumexp(points.log_weights))


def _excess(proposal: Mixture, points: WeightedPoints, u: Array, log_density: Array) -> Array:
    average = _log_total(points) - np.log(points.u.shape[1])
    return np.asarray(np.exp(log_density - proposal.log_density(u[None])[0] - average))


def _lost(points: WeightedPoints, chart: Chart) -> float:
    """The mass at the points that have no value, by their nearest neighbours that have one.

    The ridges may step over such a place, or end before it. Most often only a costly prior is lost.
    That is carried on as a power law, a plane in the chart. The rest is found on all the rows,
    since a stand-in says nothing so far out.
    """
    (u,), (weights,), (logs,) = points.u, points.weights, points.log_density
    lost, known = np.flatnonzero(np.isnan(logs)), np.flatnonzero(weights > weights.mean() * _FAINT)
    if not lost.size or not known.size:
        return float(not known.size)
    z = (u - weights @ u) / np.sqrt(weights @ (u - weights @ u) ** 2).clip(np.finfo(float).tiny)
    some = lost[:: 1 + len(lost) // _LOOKED_UP]
    distances = (z[known] ** 2).sum(axis=1) - 2 * z[some] @ z[known].T
    near = known[np.argsort(distances, axis=1)[:, :_NEIGHBOURS]]
    sketch, used = replace(chart, posterior=chart.posterior.sketched()), np.union1d(some, near)
    rest = np.full(len(u), np.nan)
    rest[used] = sketch.with_errors(ONLY, points.u[:, used])[0][0]
    offsets = np.dstack([np.ones(near.shape), z[near] - z[some, None]])
    prior = (np.linalg.pinv(offsets)[:, 0] * (logs - rest)[near]).sum(axis=1)
    found = np.exp(rest[some] + prior + points.log_volume[0, some] - _log_total(points))
    found = np.where(np.isnan(rest[some]), weights[near[:, 0]], found)
    return float(min(1, np.fmin(found, weights.max()).mean() * len(lost)))


def patched(proposal: Mixture, chart: Chart, points: WeightedPoints) -> Mixture:
    """With components in the holes that some points of the one sample show."""
    (u,), (weights,) = points.u, points.weights
    masses = weights * (_excess(proposal, points, u, points.log_density[0]) > _HOLE)
    if not masses.any():
        return proposal
    heaviest = np.argsort(-masses)[: min(_PATCHES, np.count_nonzero(masses))]
    holes = Peaks.starts(0 * heaviest, u[heaviest], proposal.frames_near(u[heaviest]))
    proposal = proposal.with_components(holes, np.sqrt(masses[heaviest]))
    starts = Peaks.starts(holes.sample, holes.u, _NARROWED * holes.frame)[:_FOLLOWED]
    stations = trace(chart, starts, THE_BULK).stations.peaks
    stations = stations[stations.calm]
    if len(stations.u):
        missed = stations[_excess(proposal, points, stations.u, stations.log_density) > _THIN]
        if len((missed := missed[np.argsort(-missed.height)[:_MOST_STATIONS]]).u):
            masses = np.exp((missed.height - missed.height.max()) / 2)
            proposal = proposal.with_components(missed, masses)
    return proposal
