"""One polynomial that stands in for the log posterior of two parameters, wherever it has mass.

Nested quadrature asks for some hundred thousand values, and each may be a sum over thousands of
rows. But with many rows the log posterior is nearly a paraboloid in the chart. So it is evaluated
at about a thousand Chebyshev points of a *box* about its peak, and read from their polynomial.

There is no such surface if the survey found mass outside the box, or if the polynomial misses the
posterior: by its own last coefficients, or at the places where a datum may raise a narrow peak.
Quadrature then evaluates the posterior itself.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev
from sympy import Symbol

from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.outline import Outline
from hellsym.likelihood.values import AnchoredPoint, Array, Breaks

USUAL_DEPTH = 30.0
"""The rim of the box lies so far below the peak, in logs."""
_MARGIN = 10.0
"""The mass about a point outside the box may be so much above that depth."""
_GROWTH, _MOST_GROWTHS = 1.25, 8
_DEGREES = (16, 32, 64, 128)
"""The nodes of each are among those of the next."""
_TOLERANCE, _NOISIEST = 1e-7, 1e-6
"""For the last coefficients, and for the bound on the rounding of the values."""
_MOST_SUSPECTS = 256
"""For each parameter: the places where a narrow peak is looked for."""
_ONLY = np.zeros(1, int)


@dataclass(frozen=True)
class Box:
    """The coordinates centre + axes·t, for t between −1 and 1."""

    centre: Array
    axes: Array

    def coordinates(self, t: Array) -> Array:
        """The last axis runs over the two of them."""
        return np.asarray(self.centre + t @ self.axes.T)

    def shares(self, u: Array) -> Array:
        """The t of some coordinates."""
        return np.asarray((u - self.centre) @ np.linalg.inv(self.axes).T)


@dataclass(frozen=True)
class Surface:
    """The log posterior as a Chebyshev series on a box. Outside the box it falls away."""

    outline: Outline
    depth: float
    box: Box
    series: Array
    error: float

    def with_errors(self, places: AnchoredPoint) -> tuple[Array, Array]:
        """The logs and their errors, at a table of points."""
        chart = self.outline.chart
        values = np.stack(np.broadcast_arrays(*(places[s].value for s in chart.order)), axis=2)
        u = chart.coordinates(_ONLY, values.reshape(1, -1, 2), np.full(2, np.nan))[0][0]
        logs = self._at(self.box.shares(u)).reshape(values.shape[:2])
        return np.where(np.isnan(logs), -np.inf, logs), np.full(logs.shape, self.error)

    def deepened(self, by: float) -> "Surface | None":
        """For a tail so much farther down, in logs."""
        return surface(self.outline, self.depth + by)

    def holds_the_mean(self, param: Symbol) -> bool:
        """Not if a tail beyond the box is heavy enough to move it."""
        return _holds(self.box, self.outline, self.depth, param)

    def _at(self, t: Array) -> Array:
        inside = t.clip(-1, 1)
        first, second = (chebyshev.chebvander(each, len(self.series) - 1) for each in inside.T)
        beyond = np.hypot(*(t - inside).T)
        within = np.einsum("pk,pk->p", first @ self.series, second)
        return np.asarray(within - self.depth * beyond * (2 + beyond))


def surface(outline: Outline, depth: float = USUAL_DEPTH) -> Surface | None:
    """For a posterior of two real parameters, if a polynomial can stand in for it."""
    posterior = outline.posterior
    if len(posterior.params) != 2 or (breaks := Breaks(posterior)).spikes:
        return None
    if not posterior.likelihood.model.domain.integers.isdisjoint(posterior.params):
        return None
    chart = replace(outline.chart, posterior=posterior.exact())
    box = _box(chart, outline, depth)
    if box is None or not _holds(box, outline, depth):
        return None
    if (fitted := _fitted(chart, box)) is None:
        return None
    found = Surface(outline, depth, box, *fitted)
    return found if _is_faithful(found, chart, breaks) else None


def _box(chart: Chart, outline: Outline, depth: float) -> Box | None:
    """Along the axes of the peak. Each side is moved out until it lies deep enough."""
    (peak,), (frame,) = outline.peaks.u[:1], outline.peaks.frame[:1]
    top = chart.log_density(_ONLY, peak[None, None]).item()
    reach = np.full((2, 2), np.sqrt(2 * depth * _GROWTH))  # for each axis, down and up
    for _ in range(_MOST_GROWTHS):
        box = Box(peak + frame @ np.diff(reach)[:, 0] / 2, frame * reach.mean(axis=1))
        heights = chart.log_density(_ONLY, box.coordinates(_rim(_DEGREES[0]))[None])
        if not np.isfinite(heights).all():
            return None
        if not (high := heights.reshape(2, 2, -1).max(axis=2) > top - depth).any():
            return box
        reach[high] *= _GROWTH
    return None


def _rim(steps: int) -> Array:
    """Rows of t on the four sides of a box: for each axis, the lower side and then the upper."""
    along = np.linspace(-1, 1, steps + 1)
    sides = np.array([np.column_stack([0 * along + end, along]) for end in (-1, 1)])
    return np.concatenate([sides, sides[..., ::-1]]).reshape(-1, 2)


def _holds(box: Box, outline: Outline, depth: float, mean_of: Symbol | None = None) -> bool:
    """Whether all of the mass that the survey found is inside; or all that a mean comes from."""
    stations, peaks = outline.ridges.stations, outline.peaks + outline.swept
    for points, heights in ((stations.peaks, stations.height), (peaks, peaks.height)):
        if mean_of is not None:
            heights = heights + _log_distances(outline, mean_of, points.u)
        outside = (np.abs(box.shares(points.u)) > 1).any(axis=1)
        if (heights[outside] > heights.max(initial=-np.inf) - depth + _MARGIN).any():
            return False
    return bool(outline.unseen[0] < np.exp(_MARGIN - depth))


def _log_distances(outline: Outline, param: Symbol, u: Array) -> Array:
    """Of one parameter, from its value at the peak."""
    peak = outline.chart.values(_ONLY, outline.peaks.u[:1])[param]
    place = outline.chart.places(_ONLY, u[None])[0][param]
    return place.log_distance_from(peak).ravel()


def _fitted(chart: Chart, box: Box) -> tuple[Array, float] | None:
    """The series of the least degree that will do, and its error."""
    logs = np.empty((0, 0))
    for degree in _DEGREES:
        nodes = chebyshev.chebpts2(degree + 1)
        earlier, logs = logs, np.full((degree + 1, degree + 1), np.nan)
        if earlier.size:
            logs[::2, ::2] = earlier
        new = np.isnan(logs)
        logs[new], noise = _exact(chart, box.coordinates(nodes[np.argwhere(new)]))
        to_series = np.linalg.inv(chebyshev.chebvander(nodes, degree))
        series = to_series @ logs @ to_series.T
        sizes = np.abs(series)
        last, middle = (sizes[k].sum() + sizes[:, k].sum() for k in _ends_and_middles(degree))
        if not (blur := noise.mean()) < _NOISIEST:
            break
        if last < _TOLERANCE + blur:
            return series, float(last + blur)
        # If the coefficients go on falling as they have, what would the highest degree leave?
        if not last * (last / middle) ** (2 * (_DEGREES[-1] / degree - 1)) < _TOLERANCE:
            break
    return None


def _ends_and_middles(degree: int) -> tuple[slice, slice]:
    """The last two degrees, and the two half-way there."""
    return slice(degree - 1, degree + 1), slice(degree // 2 - 1, degree // 2 + 1)


def _exact(chart: Chart, u: Array) -> tuple[Array, Array]:
    places = chart.places(_ONLY, u[None])[0]
    logs, noise = chart.posterior.with_errors(_ONLY, places, chart.limits.exact)
    return logs[0], noise[0]


def _is_faithful(found: Surface, chart: Chart, breaks: Breaks) -> bool:
    """Whether no ridge slips out between the points of the rim, and no narrow peak between nodes.

    The points go by way of the parameters' floats, as those of quadrature do. So a box fails too
    if it comes nearer to an end than floats can tell.
    """
    outline, box = found.outline, found.box
    rim = box.coordinates(_rim(16 * _DEGREES[0]))
    places, jacobian = chart.places(_ONLY, np.vstack([outline.peaks.u[:1], rim])[None])
    logs = found.with_errors(places)[0]
    (heights,) = logs + jacobian
    if not heights[1:].max() < heights[0] - found.depth + _MARGIN / 2:
        return False
    if not np.abs(logs[0, 1:] - found._at(box.shares(rim))).max() < np.exp(_MARGIN) * _TOLERANCE:
        return False
    u = np.vstack([outline.peaks.u, outline.swept.u, _suspects(found, breaks)])
    u = u[(np.abs(box.shares(u)) < 1).all(axis=1)]
    misfit = found.with_errors(chart.places(_ONLY, u[None])[0])[0][0] - _exact(chart, u)[0]
    return bool(np.abs(misfit).max() < 3 * (_TOLERANCE + found.error))


def _suspects(found: Surface, breaks: Breaks) -> Array:
    """The summits and the break points on the two lines through the peak, and the midpoints."""
    chart, peak = found.outline.chart, found.outline.peaks[:1]
    best = {s: v[:, None] for s, v in chart.values(peak.sample, peak.u).items()}
    suspects = []
    for s in chart.order:
        others = {other: v for other, v in best.items() if other != s}
        (zeros,) = breaks.zeros(breaks.summits + breaks.switches, s, _ONLY, others)
        line = {**others, s: np.sort(np.r_[zeros, (zeros[1:] + zeros[:-1]) / 2])[None]}
        values = np.stack(np.broadcast_arrays(*(line[each] for each in chart.order)), axis=2)
        (u,) = chart.coordinates(_ONLY, values, np.full(2, np.nan))[0]
        u = u[(np.abs(found.box.shares(u)) < 1).all(axis=1)]
        suspects.append(u[:: 1 + 2 * (len(u) // (2 * _MOST_SUSPECTS))])  # odd, to meet both kinds
    return np.vstack(suspects)
