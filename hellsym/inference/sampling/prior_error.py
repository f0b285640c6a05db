"""How closely a sampled posterior must follow a costly prior.

The prior's lattice is refined only where the error of a cell, times its mass, is above a tolerance.
The total variation distance that this leaves is measured against the prior itself, at some draws
from the posterior.
"""

from dataclasses import replace

import numpy as np

from hellsym.inference.sampling.importance import WeightedPoints
from hellsym.inference.survey.chart import Chart
from hellsym.likelihood.values import ONLY, AnchoredPoint, Array

_GUIDING, _CHECKED = 2000, 128
"""The draws that show where the mass lies, and the others at which the error is measured."""
_TOLERANCES = np.array([1 / 3, 1 / 10, 1 / 30, 1 / 100])
"""For one cell, as shares of the error that is allowed in all."""


def with_close_prior(chart: Chart, pilot: WeightedPoints, allowed: float) -> tuple[Chart, float]:
    """The chart with its prior followed closely enough, and the error that is left."""
    posterior = chart.posterior
    if not posterior.has_costly_prior or posterior.has_row_sums or not pilot.efficiency[0]:
        return chart, 0.0

    def drawn(among: Array, count: int) -> AnchoredPoint:
        below = np.cumsum(pilot.weights[0, among])
        chosen = among[np.searchsorted(below, below[-1] * (np.arange(count) + 0.5) / count)]
        return chart.places(ONLY, pilot.u[:, chosen], rounded=True)[0]

    first, second = np.split(np.arange(pilot.u.shape[1]), 2)
    draws, places = drawn(first, _GUIDING), drawn(second, _CHECKED)
    exact = posterior.exact()(ONLY, places, chart.limits.exact)
    if (lost := np.isnan(exact[0])).any():  # beside a kink, the lattice may know better
        there = {
            s: p.each(lambda a: np.broadcast_to(a, exact.shape)[:, lost]) for s, p in places.items()
        }
        exact[:, lost] = posterior.with_effort(tolerance=allowed)(ONLY, there, chart.limits.exact)
    closest, error = posterior, np.inf
    for tolerance in allowed * _TOLERANCES:
        close = posterior.guided(draws, tolerance)
        misfit = close(ONLY, places, chart.limits.exact) - exact
        if (left := float(np.fmin(np.abs(misfit), 1).mean() / 2)) < error:
            closest, error = close, left
        if error < allowed:
            break
    return replace(chart, posterior=closest), error
