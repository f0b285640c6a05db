"""A few rows of the data that stand in for them all, at the points where the posterior has mass.

There the log likelihoods of the rows are nearly combinations of a few dozen functions, however many
rows there are. So a few rows, counted the right number of times each, add up to almost the same
function as all the rows do. The counts are fitted by least squares on half of some weighted points.
The other half measures the total variation distance between the two posteriors, which bounds the
error of every probability. Where no fit is close, as with a kink in every row, all rows are used.

A prior that sums over the rows of a design is one more smooth function, and so are the rows whose
probability is an integral, or a long distribution function. They are left out, and the counts take
them in, with the help of a polynomial. That also saves rows whose density is long.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from hellsym.inference.sampling.importance import WeightedPoints
from hellsym.inference.sampling.smooth_terms import SmoothTerms
from hellsym.inference.survey.chart import Chart
from hellsym.likelihood.terms import LogTerm
from hellsym.likelihood.values import ONLY, AnchoredPoint, Array, LogPosterior
from hellsym.likelihood.values.sums import Stacked

_SIZES = (24, 64, 160, 400)
"""The numbers of rows to try, for each term of the likelihood."""
_LENIENCE = 4
"""An error of so many times the aim takes more points, but less time than all the rows would;
or than any more rows, if they are long."""
_RIDGE = 1e-13
"""The rows are nearly collinear. This share of their variance keeps the counts moderate."""


class StandInPosterior(NamedTuple):
    """A cheaper posterior, and the most by which a probability under it is off."""

    posterior: LogPosterior
    error: float


def stand_in(chart: Chart, pilot: WeightedPoints, aim: float) -> StandInPosterior:
    """The smallest one with an error below the aim, or near it; or else the posterior itself."""
    near = []
    for found in _fitted(chart, pilot):
        if found.error < _LENIENCE * aim:
            if found.error < aim or chart.posterior.has_long_rows:
                return found
            near.append(found)
    return near[0] if near else StandInPosterior(chart.posterior, 0.0)


def _fitted(chart: Chart, pilot: WeightedPoints) -> Iterator[StandInPosterior]:
    posterior = chart.posterior
    places, jacobian = chart.places(ONLY, pilot.u, rounded=True)
    fitting, testing = np.split(np.arange(pilot.u.shape[1]), 2)
    for few, terms in _candidates(posterior, places, pilot):
        logs = (few(ONLY, places, chart.limits.exact) + jacobian)[0]
        missing, columns = pilot.log_density[0] - logs, _logs_by_row(few, places)
        rows = columns.shape[1]
        if terms is not None:
            columns = np.hstack([columns, terms.at(posterior.coordinates(places))])
        weights = np.where(np.isfinite(missing), pilot.weights[0], 0)
        used = fitting[weights[fitting] > 0]
        if len(used) <= 2 * columns.shape[1]:
            break
        extra = _least_squares(columns[used], missing[used], weights[used])
        log_weights = np.fmax(logs + columns @ extra + pilot.log_volume[0], -np.inf)
        exact, fitted = (special.softmax(w[testing]) for w in (pilot.log_weights[0], log_weights))
        added = None if terms is None else terms.times(extra[rows:]).total
        found = few.standing_in(_recounted(few, extra[:rows]), added)
        yield StandInPosterior(found, float(np.abs(exact - fitted).sum() / 2))


def _candidates(
    posterior: LogPosterior, places: AnchoredPoint, pilot: WeightedPoints
) -> Iterator[tuple[LogPosterior, SmoothTerms | None]]:
    """Some rows, and perhaps terms to fit beside them: the cheapest first."""
    sizes = [size for size in _SIZES if 2 * size < posterior.longest_sum]
    terms = SmoothTerms.about(posterior.coordinates(places), pilot.weights[0])

    def few(size: int) -> LogPosterior:
        thinned = posterior.thinned(size)
        return thinned.sketched() if posterior.has_row_sums else thinned

    quick = [t for t in posterior.rows if not (t.has_integrals if t.kind == "exact" else t.is_long)]
    if 0 < len(quick) < len(posterior.rows):  # even one other row may take as long as hundreds
        for size in dict.fromkeys(min(size, posterior.longest) for size in _SIZES):
            some = few(size)
            yield some.standing_in({term: some.rows[term] for term in quick}), terms
    if not (posterior.has_row_sums or posterior.has_long_rows):
        yield from ((few(size), None) for size in sizes)
        return
    yield from ((few(size), None) for size in sizes[:1])
    if posterior.has_row_integrals:  # even all the rows are then a gain
        sizes = sorted({min(size, posterior.longest) for size in _SIZES})
    yield from ((few(size), terms) for size in sizes)


def _logs_by_row(posterior: LogPosterior, places: AnchoredPoint) -> Array:
    """The log likelihood of each row, as a column. Each row is treated as a sample of its own."""
    found = []
    for term, rows in posterior.rows.items():
        alone = Stacked({z: c.T for z, c in rows.columns.items()}, np.ones(rows.counts.T.shape))
        each = posterior.with_rows({term: alone})
        found.append(each.log_likelihood(np.arange(each.count), places))
    return np.asarray(np.nan_to_num(np.vstack(found).T, posinf=0, neginf=0))


def _least_squares(columns: Array, target: Array, weights: Array) -> Array:
    """The coefficients of the columns in a weighted regression that also has a constant."""
    table = np.column_stack([columns, target])
    covariance = np.cov(table, rowvar=False, aweights=weights, bias=True)
    among, with_target = covariance[:-1, :-1], covariance[:-1, -1]
    ridge = _RIDGE * among.diagonal() + np.finfo(float).tiny
    return np.asarray(np.linalg.solve(among + np.diag(ridge), with_target))


def _recounted(posterior: LogPosterior, extra: Array) -> dict[LogTerm, Stacked]:
    borders = np.cumsum([rows.counts.size for rows in posterior.rows.values()])[:-1]
    pairs = zip(posterior.rows.items(), np.split(extra, borders), strict=True)
    return {term: Stacked(own.columns, own.counts + more) for (term, own), more in pairs}
