"""A few rows of the data that stand in for them all, at the points where the posterior has mass.

There the log likelihoods of the rows are nearly combinations of a few dozen functions, however many
rows there are. So a few rows, counted the right number of times each, add up to almost the same
function as all the rows do. The counts are fitted by least squares on half of some weighted points.
The other half measures the total variation distance between the two posteriors, which bounds the
error of every probability.

Each term of the likelihood keeps as many rows as an allowance of time pays for, and the allowance
grows until the fit is close. A polynomial takes in the terms whose rows are too dear, and a prior
that sums over the rows of a design. Rows with kinks, which nothing else fits, are at last all kept.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from hellsym.inference.sampling.importance import (
    BLOCK,
    CHECKED,
    StandInPosterior,
    WeightedPoints,
    weighted,
)
from hellsym.inference.sampling.mixture import Mixture
from hellsym.inference.sampling.smooth_terms import SmoothTerms
from hellsym.inference.survey.chart import Chart
from hellsym.likelihood.terms import LogTerm
from hellsym.likelihood.values import ONLY, AnchoredPoint, Array, LogPosterior
from hellsym.likelihood.values.sums import Stacked

_OF_A_POINT, _OF_A_POLYNOMIAL = 2000, 2500
"""The costs of drawing a point and of the smooth terms, in the units of ``LogPosterior.cost``."""
_FIRST_ALLOWANCE, _GROWTH = 500, 2.5
_SIZES = (24, 64, 160, 400)
"""The numbers of rows whose counts may be fitted, in one term."""
_DEAR, _SMALL_PILOT = 50_000, BLOCK // 4
"""A posterior of a greater cost is first evaluated at only so many points."""
_POINTS_FOR_A_TERM = 4
"""Those of the fit, for each term of the polynomial."""
_MOST_TERMS, _MOST_TERMS_IF_DEAR = 220, 500
_MOST_ERROR = 0.4
"""As a share of the tolerance."""
_FRINGE = 0.1
"""The share of the points, where the proposal is thinnest, at which the fit is not trusted."""
_EFFICIENT = 0.6
_GAIN = 1.2
"""The least factor by which a stand-in must cut the work."""
_RIDGE = 1e-13
"""The rows are nearly collinear. This share of their variance keeps the counts moderate."""


class _Candidate(NamedTuple):
    """Some of the rows, with their counts not yet fitted."""

    few: LogPosterior
    is_smoothed: bool = False
    """Whether a polynomial is to be added."""

    def work(self, share: float) -> float:
        """To reach a tolerance. The greater the error's share of it, the more points are needed."""
        cost = _OF_A_POINT + self.few.cost + _OF_A_POLYNOMIAL * self.is_smoothed
        return cost / (1 - share) ** 2 if share < _MOST_ERROR else np.inf


class StandInTrial:
    """Some points from one proposal, with their true weights, on which stand-ins are tried."""

    def __init__(self, chart: Chart, proposal: Mixture) -> None:
        self._chart, self._proposal = chart, proposal
        self._whole = StandInPosterior(chart.posterior)
        self._pilots: dict[int, WeightedPoints] = {}

    @property
    def was_efficient(self) -> bool:
        """Whether points were drawn, and a better proposal would hardly give a surer trial."""
        return any(pilot.efficiency[0] > _EFFICIENT for pilot in self._pilots.values())

    def stand_in(self, tolerance: float) -> StandInPosterior:
        """The one that takes the least work; which may be the posterior itself."""
        posterior = self._chart.posterior
        best, least = self._whole, _Candidate(posterior).work(0)
        for size in (_SMALL_PILOT, BLOCK) if posterior.cost > _DEAR else (BLOCK,):
            for candidate in _candidates(posterior):
                if _GAIN * candidate.work(0) < least:
                    found = _fitted(candidate, self._chart, self._pilot(size))
                    if found and (work := candidate.work(found.error / tolerance)) < least:
                        best, least = found, work
            if best is not self._whole:
                fringe = _start_of_fringe(self._pilot(size))
                return best._replace(is_tried=partial(self._is_before, fringe))
        return best

    def _pilot(self, size: int) -> WeightedPoints:
        if size not in self._pilots:
            drawn = weighted(self._chart, ONLY, self._proposal, ONLY[None], size, self._whole)
            self._pilots[size] = drawn
        return self._pilots[size]

    def _is_before(self, fringe: float, u: Array) -> Array:
        return -self._proposal.log_density(u) <= fringe


def _start_of_fringe(pilot: WeightedPoints) -> float:
    """The log volume from which points are too far apart for a fit to be trusted between them."""
    return float(np.quantile(pilot.log_volume, 1 - _FRINGE))


def _candidates(posterior: LogPosterior) -> Iterator[_Candidate]:
    """The cheapest first."""
    sketch = posterior.sketched() if posterior.has_row_sums else posterior
    costs = {term: posterior.cost_of(term) for term in posterior.rows}
    lengths = {term: rows.counts.size for term, rows in posterior.rows.items()}
    cheapest = min(costs, key=lambda term: (not term.values, costs[term]))
    allowance, before = float(_FIRST_ALLOWANCE), None
    while before != lengths:
        paid = {term: cost.rows_for(allowance) for term, cost in costs.items()}
        # A polynomial alone would know nothing of the tails.
        paid[cheapest] = max(paid[cheapest], _SIZES[0])
        sizes = {term: size for term in paid if (size := _rows_kept(paid[term], lengths[term]))}
        if sizes != before:
            few = sketch.standing_in({t: posterior.rows[t].thinned(n) for t, n in sizes.items()})
            if len(sizes) == len(costs) and few.cost < _OF_A_POLYNOMIAL:
                yield _Candidate(few)
            yield _Candidate(few, is_smoothed=True)
        allowance, before = _GROWTH * allowance, sizes


def _rows_kept(paid: float, length: int) -> int:
    """Of a term with ``length`` rows: none, one of the sizes, or all if over half are paid for."""
    if 2 * paid > length:
        return length
    return max((size for size in _SIZES if size <= paid), default=0)


def _fitted(candidate: _Candidate, chart: Chart, pilot: WeightedPoints) -> StandInPosterior | None:
    """``None`` if the points are too few for the fit."""
    few, is_smoothed = candidate
    fitting, testing = np.split(np.arange(pilot.u.shape[1]), 2)
    thinned = {t: rows for t, rows in few.rows.items() if rows is not chart.posterior.rows[t]}
    borders = np.cumsum([0, *(rows.counts.size for rows in thinned.values())])
    most = _MOST_TERMS_IF_DEAR if chart.posterior.cost > _DEAR else _MOST_TERMS
    most = min(len(fitting) // _POINTS_FOR_A_TERM, most) * is_smoothed
    places, jacobian = chart.places(ONLY, pilot.u, rounded=True)
    logs = (few(ONLY, places, chart.limits.exact) + jacobian)[0]
    missing = pilot.log_density[0] - logs
    weights = np.where(np.isfinite(missing), pilot.weights[0], 0)
    used = fitting[weights[fitting] > 0]
    if not 0 < 2 * (borders[-1] + most) < len(used):
        return None
    columns = [_logs_by_row(few, term, places) for term in thinned]
    if is_smoothed:
        coordinates = few.coordinates(places)
        terms = SmoothTerms.about(coordinates, pilot.weights[0], most)
        columns.append(terms.at(coordinates))
    table = np.hstack(columns)
    extra = _least_squares(table[used], missing[used], weights[used])
    *counts, coefficients = np.split(extra, borders[1:])
    recounted = {
        term: Stacked(rows.columns, rows.counts + more)
        for (term, rows), more in zip(thinned.items(), counts, strict=True)
    }
    added = terms.times(coefficients).total if is_smoothed else None
    offset = float(np.average((missing - table @ extra)[used], weights=weights[used]))
    log_weights = np.fmax(logs + table @ extra + offset + pilot.log_volume[0], -np.inf)
    is_far = pilot.log_volume[0] > _start_of_fringe(pilot)
    error = _distance(pilot.log_weights[0, testing], log_weights[testing], is_far[testing])
    return StandInPosterior(few.standing_in({**few.rows, **recounted}, added), error, offset)


def _distance(exact: Array, fitted: Array, is_far: Array) -> float:
    """In total variation, between two sets of log weights; with three of its standard errors.

    A false peak among the far points does not count, since ``weighted`` would correct it.
    """
    is_heavy = fitted > np.quantile(fitted, 1 - CHECKED / 2, method="higher")
    fitted = np.where(is_far & is_heavy & (fitted > exact + 1), exact, fitted)
    gaps = np.abs(special.softmax(exact) - special.softmax(fitted)) / 2
    return float(gaps.sum() + 3 * gaps.std() * np.sqrt(len(gaps)))


def _logs_by_row(posterior: LogPosterior, term: LogTerm, places: AnchoredPoint) -> Array:
    """The log likelihood of each row, as a column. Each row is treated as a sample of its own."""
    rows = posterior.rows[term]
    alone = Stacked({z: c.T for z, c in rows.columns.items()}, np.ones(rows.counts.T.shape))
    each = posterior.with_rows({term: alone})
    logs = each.log_likelihood(np.arange(each.count), places)
    return np.asarray(np.nan_to_num(logs.T, posinf=0, neginf=0))


def _least_squares(columns: Array, target: Array, weights: Array) -> Array:
    """The coefficients of the columns in a weighted regression that also has a constant."""
    table = np.column_stack([columns, target])
    covariance = np.cov(table, rowvar=False, aweights=weights, bias=True)
    among, with_target = covariance[:-1, :-1], covariance[:-1, -1]
    ridge = _RIDGE * among.diagonal() + np.finfo(float).tiny
    return np.asarray(np.linalg.solve(among + np.diag(ridge), with_target))
