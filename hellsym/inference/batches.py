"""The interval of one quantity in many samples at once, to the accuracy that a simulation needs.

The steps are those of a single posterior, but shorter: the climb begins at the true values, the
ridges are followed only while they hold mass, and the points are few. A sample that this leaves in
doubt is marked, to be done by itself.
"""

from typing import Any, NamedTuple

import numpy as np
from sympy import Expr, Symbol

from hellsym.inference.quadrature.marginal import Marginal
from hellsym.inference.quadrature.table import Cumulative
from hellsym.inference.sampling.importance import StandInPosterior, first_proposal, weighted
from hellsym.inference.solvers import quantity_at
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.modes import spreads, starts_at
from hellsym.inference.survey.outline import outlined
from hellsym.inference.survey.ridges import THE_BULK
from hellsym.likelihood.values import Array, LogPosterior

DOUBT = 0.003
"""The probability that may be lost to rounding, or lie beyond the ridges."""
_QUADRATURE = 1e-4
"""The error allowed in one panel, and in the log of a costly prior."""
_POINTS = 512
"""For each parameter, at first."""
_EFFECTIVE = 0.25
"""Of those, the least share that must be effective."""
_ATTEMPTS = 4
_BLOCKS = 64
"""Samples take different stretches of the quasi-random sequence, so that errors average out."""
_LEVELS = 400


class Question(NamedTuple):
    """What is asked of each posterior."""

    quantity: Expr
    truth: dict[Symbol, Any]
    """The true value of each parameter."""
    level: float

    @property
    def value(self) -> float:
        """The true value of the quantity."""
        return float(quantity_at(self.quantity, self.truth))

    @property
    def tails(self) -> Array:
        """The probabilities at the ends of the interval."""
        return np.asarray(np.array([1 - self.level, 1 + self.level]) / 2)


def answers(posterior: LogPosterior, question: Question) -> Array:
    """A row for each sample: P(< truth), P(≤ truth) and the interval's length; nan if in doubt."""
    found = np.full((posterior.count, 3), np.nan)
    (_integrate if len(posterior.params) == 1 else _sample)(posterior, question, found)
    return found


def _integrate(posterior: LogPosterior, question: Question, found: Array) -> None:
    ((param, truth),) = question.truth.items()
    likely = {param: np.full((posterior.count, 1), truth)}
    units = {param: np.fmin(spreads(posterior), abs(truth) or np.inf)}
    close = posterior.with_effort(tolerance=_QUADRATURE)
    integrals = Marginal(close, param, likely, units, _QUADRATURE).integrals()
    sure = np.flatnonzero(np.isfinite(integrals.total) & (integrals.error < DOUBT))
    if not sure.size:
        return
    table, whole = Cumulative(integrals), param in posterior.likelihood.model.domain.integers
    levels = question.tails if question.quantity == param else (np.arange(_LEVELS) + 0.5) / _LEVELS
    values = table.quantile(np.tile(levels, len(sure)), np.repeat(sure, len(levels)), steps=2)
    values = (values.round() if whole else values).reshape(len(sure), -1)
    if question.quantity == param:
        below = [table.cdf(np.full(len(sure), truth + side * whole / 2), sure) for side in (-1, 1)]
        found[sure] = np.column_stack([*below, np.diff(values)])
    else:
        values = quantity_at(question.quantity, {param: values})
        found[sure] = _from_points(values, np.full(values.shape, 1 / _LEVELS), question)


def _sample(posterior: LogPosterior, question: Question, found: Array) -> None:
    chart = Chart.of(posterior)
    starts = starts_at(chart, np.array([question.truth[s] for s in chart.order]))
    outline = outlined(chart, starts, THE_BULK)
    left = np.intersect1d(outline.peaks.sample, np.flatnonzero(outline.unseen < DOUBT))
    if not left.size:
        return
    proposal = first_proposal(outline, left)
    size = 1 << (_POINTS * len(chart.order) - 1).bit_length()
    by = posterior.with_effort(tolerance=DOUBT)
    needed = _EFFECTIVE * size
    for attempt in range(_ATTEMPTS):
        blocks = (left[:, None] * 2**attempt + np.arange(2**attempt)) % _BLOCKS
        points = weighted(outline.chart, left, proposal, blocks, size, StandInPosterior(by))
        sure = (points.efficiency * blocks.shape[1] * size >= needed) & (points.noise < DOUBT)
        values = quantity_at(question.quantity, points.values)
        found[left[sure]] = _from_points(values[sure], points.weights[sure], question)
        again = ~sure & (points.efficiency > 0)
        if not (left := left[again]).size:
            break
        proposal = proposal[again].adapted(points.u[again], points.weights[again])


def _from_points(values: Array, weights: Array, question: Question) -> Array:
    order, truth = np.argsort(values, axis=1), question.value
    cumulative = np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1)[:, :-1]
    ranks = (cumulative[..., None] < question.tails).sum(axis=1)
    ends = np.take_along_axis(values, np.take_along_axis(order, ranks, axis=1), axis=1)
    shares = [(weights * part).sum(axis=1) for part in (values < truth, values <= truth)]
    undefined = (weights * np.isnan(values)).sum(axis=1, keepdims=True) > DOUBT
    return np.where(undefined, np.nan, np.column_stack([*shares, np.diff(ends)]))
