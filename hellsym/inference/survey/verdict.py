"""The survey of one sample, which ends in its outline or in a refusal.

The search for a divergence takes most of the work, and on many rows it is made on a few of them
first. If their posterior is proper, then the density that it predicts for the other rows is finite
for almost all of their values, and so the whole posterior is proper too. The exceptions are ties,
which the few rows keep. If their posterior is not plainly proper, all the rows are searched.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from sympy import Symbol

from hellsym.errors import InvalidData, Unsupported
from hellsym.inference.survey import causes, divergence
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.climbing import Peaks, climb
from hellsym.inference.survey.divergence import DivergentRay
from hellsym.inference.survey.modes import first_starts
from hellsym.inference.survey.outline import Outline, outlined, traced
from hellsym.inference.survey.ridges import THE_MASS, RidgeLength, trace, whole_range
from hellsym.likelihood import Likelihood, Observations
from hellsym.likelihood.values import LogPosterior

_FEW_ROWS, _MANY_ROWS = 32, 400
_MANY_LONG_ROWS = 100
_ROWS_BESIDE_A_SUM = 200
"""A prior that sums over all the rows is evaluated wherever the likelihood is not negligible."""
_ROUNDS = 20
"""Enough for a climb to separate the outcomes of a regression, if that can be done."""
_UNNOTICED = 1e-4
"""A probability too small to matter to a sampled posterior."""
_SECOND_TRACE = RidgeLength(20.0, careful=False)
UNSETTLED = (
    "The posterior has mass where floats cannot follow it, and may be improper. Check that the "
    "data tell all the parameters apart, narrow the ranges, or choose a proper prior."
)


@contextmanager
def in_floats() -> Iterator[None]:
    """Floats may overflow in silence here. A frame that they cannot invert ends in a refusal."""
    try:
        with np.errstate(all="ignore"):
            yield
    except np.linalg.LinAlgError:
        raise Unsupported(UNSETTLED) from None


def survey(posterior: LogPosterior) -> Outline:
    """Outline one sample. Raise ``InvalidData`` if it is impossible, or its posterior improper.

    The one exception is a divergence beyond a deep valley: the range is cut there, with a warning.
    """
    found, ray = _examine(posterior)
    if ray is not None:
        found = _cut_short(found, ray)
    if not len(found.peaks.u) or divergence.is_levelling_off(found.ridges):
        raise Unsupported(UNSETTLED)
    return found


def with_more_digits(found: Outline) -> Outline:
    """Trace the ridges again, if they may have been lost with the digits of the prior."""
    if found.unseen[0] < _UNNOTICED or (precise := found.posterior.made_precise()) is None:
        return found
    origins = found.origins
    chart = replace(found.chart, posterior=precise)
    chart = chart.confined(origins)
    return replace(found, chart=chart, ridges=trace(chart, origins, _SECOND_TRACE))


def _examine(
    posterior: LogPosterior, length: RidgeLength | None = None
) -> tuple[Outline, DivergentRay | None]:
    length = length or whole_range(posterior)
    chart = Chart.of(posterior)
    starts = first_starts(chart)
    if not len(starts.u):
        raise InvalidData(causes.impossible(posterior))
    suspect = False
    if _has_many_rows(posterior):
        rows = _ROWS_BESIDE_A_SUM if posterior.has_row_sums else _FEW_ROWS
        few, ray = _examine(posterior.thinned(rows), length)
        suspect = ray is not None or divergence.is_levelling_off(few.ridges)
        if suspect or not _is_complete(few):
            if (ray := _cone(chart, starts)) is not None:  # ridges on many rows are slow to be lost
                raise InvalidData(causes.improper(ray, by_ties=False))
        elif _is_complete(found := outlined(chart, starts, THE_MASS)):
            return replace(found, of_fewer_rows=few), None
    found = outlined(chart, starts, length)
    ray = next(divergence.rays(found), None)
    if ray is None and len(found.peaks.u) and not _is_complete(found):
        # The peak may be only the place where floats lost a posterior that rises for ever.
        without_peaks = traced(chart, starts[:0], starts[:0], starts, length)
        ray = next(divergence.rays(without_peaks), None)
    if ray is None and suspect and divergence.is_levelling_off(found.ridges, suspect=True):
        raise Unsupported(UNSETTLED)
    return found, ray


def _has_many_rows(posterior: LogPosterior) -> bool:
    is_slow = posterior.has_long_rows and not posterior.has_row_sums
    return posterior.longest > (_MANY_LONG_ROWS if is_slow else _MANY_ROWS)


def _cone(chart: Chart, starts: Peaks) -> DivergentRay | None:
    """The divergence in the direction in which a climb runs away, if there is one."""
    ends = climb(chart.log_density, starts, _ROUNDS, True, chart.endless(starts.sample, starts.u))
    return next(divergence.along_cones(chart, ends.highest_first()[:1]), None)


def _is_complete(found: Outline) -> bool:
    return bool(len(found.peaks.u) and found.unseen[0] < divergence.SUSPICIOUS)


def _cut_short(found: Outline, ray: DivergentRay) -> Outline:
    """The outline of a range that ends in a valley before the ray; or else the refusal."""
    posterior = found.posterior
    for cut in divergence.valleys(found, ray):
        narrowed, remaining = _examine(LogPosterior(posterior.likelihood, posterior.rows, cut))
        if remaining is None:
            warnings.warn(causes.cut_short(ray, cut), stacklevel=2)
            return narrowed
    by_ties = causes.is_lifted_by_ties(ray) and _examine(posterior.untied())[1] is None
    raise InvalidData(causes.improper(ray, by_ties))


@in_floats()
def find_mode(likelihood: Likelihood, observed: Observations) -> dict[Symbol, float]:
    """A point near the middle of the posterior's highest peak, strictly inside the region.

    Raises:
        InvalidData: If the data are impossible, or the posterior is improper.
        Unsupported: If it cannot be shown to be proper.
    """
    found = survey(LogPosterior.of(likelihood, observed))
    if not _is_complete(found):
        raise Unsupported(UNSETTLED)
    chart, best, mode = found.chart, found.peaks[:1], {}
    places = chart.places(best.sample, best.u[:, None], rounded=True)[0]
    for s, place in places.items():
        lo, hi = chart.limits.ends(s, best.sample, places)
        if s not in likelihood.model.domain.integers:  # the nearest float may be the end itself
            lo, hi = np.nextafter(lo, np.inf), np.nextafter(hi, -np.inf)
        mode[s] = float(place.value.clip(lo, hi).item())
    return {s: mode[s] for s in likelihood.model.params}


def require_proper(likelihood: Likelihood, observed: Observations) -> None:
    """Refuse data that are impossible, or that leave the posterior improper."""
    find_mode(likelihood, observed)
