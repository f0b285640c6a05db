"""Polynomials that stand in for the log posterior of two parameters, wherever it has mass.

Nested quadrature asks for some hundred thousand values, and each may be a sum over thousands of
rows. But the log posterior is far smoother than the posterior itself. So it is evaluated at a few
thousand points of a *box* about its mass in the chart, and read from a ``patchwork`` through those.

There is no such surface if the survey found mass outside the box, or if the polynomials miss the
posterior: by their own last coefficients, or at the places where a datum may raise a narrow peak.
Quadrature then evaluates the posterior itself.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sympy import Symbol

from hellsym.inference.columns import with_midpoints
from hellsym.inference.quadrature.patchwork import TOLERANCE, Patchwork, patchwork
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.outline import Outline
from hellsym.likelihood.values import ONLY, AnchoredPoint, Array

USUAL_DEPTH = 30.0
"""The rim of the box lies so far below the peak, in logs."""
_MARGIN = 10.0
"""The mass about a point outside the box may be so much above that depth."""
_ROOM, _GROWTHS = 1.25, np.geomspace(1.2, 2.5, 12)
"""The factors by which a box is made wider than is expected, and then wider each time."""
_OF_A_MEAN = 17.0
"""So far below a mean, in logs, a contribution to it may be wrong."""
_LEAST_FALL = 3.0
"""Outside the box, for each unit of the chart. A parameter grows by no more than 1."""
_ON_A_SIDE = 33
_MOST_SUSPECTS = 256
"""For each parameter: the places where a narrow peak is looked for."""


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

    def holds(self, u: Array) -> Array:
        """Which rows of coordinates lie inside."""
        return np.asarray((np.abs(self.shares(u)) < 1).all(axis=1))


@dataclass(frozen=True)
class Surface:
    """The log posterior on a box. Outside the box it falls away."""

    outline: Outline
    most: int
    depth: float
    top: float
    """The log density of the coordinates at the peak."""
    box: Box
    patches: Patchwork

    def with_errors(self, places: AnchoredPoint) -> tuple[Array, Array]:
        """The logs and their errors, at a table of points."""
        chart = self.outline.chart
        values = np.stack(np.broadcast_arrays(*(places[s].value for s in chart.order)), axis=2)
        u, jacobian = chart.located(values.reshape(-1, 2))
        t = np.nan_to_num(self.box.shares(u), nan=np.inf, posinf=np.inf, neginf=-np.inf)
        inside = t.clip(-1, 1)
        (depths, errors), beyond = self.patches(inside), np.hypot(*(t - inside).T)
        fall = beyond * (self.depth * (2 + beyond) + _LEAST_FALL * np.abs(self.box.axes).sum())
        logs = np.fmax(self.top - jacobian - depths - fall, -np.inf)
        return logs.reshape(values.shape[:2]), errors.reshape(values.shape[:2])

    def deepened(self, by: float) -> "Surface | None":
        """For a tail so much farther down, in logs."""
        return surface(self.outline, self.most, self.depth + by)

    def holds_the_mean(self, param: Symbol) -> bool:
        """Not if a tail that is too deep to be fitted is heavy enough to move it."""
        rim = self.box.coordinates(_rim())
        peak = self.outline.peaks[:1]
        near, far = (
            _log_distances(self.outline, param, u) for u in (peak.u + peak.frame[0].T, rim)
        )
        # A deep patch may be read as no deeper than its shallowest node.
        is_short = far.max() - near.max() < self.depth - _OF_A_MEAN
        return is_short and _holds_the_mass(self.box, self.outline, self.depth, param)


def surface(outline: Outline, most: int, depth: float = USUAL_DEPTH) -> Surface | None:
    """For two real parameters, if polynomials through ``most`` values can stand in for them."""
    posterior, breaks = outline.posterior, outline.posterior.breaks
    if not posterior.likelihood.model.domain.integers.isdisjoint(posterior.params):
        return None
    chart = replace(outline.chart, posterior=posterior.exact())
    top = chart.log_density(ONLY, outline.peaks.u[None, :1]).item()
    seen = outline.peaks + outline.swept + outline.ridges.stations.peaks
    shallow, sure = (seen.u[seen.log_density > top - depth + more] for more in (0, _MARGIN / 2))
    kinks = [outline.on_a_line(s, breaks.zeros(breaks.switches, s, ONLY, {})) for s in chart.order]
    box = _box(chart, outline, top - depth, shallow, [len(u) > 0 for u in kinks])
    if box is None or not _holds_the_mass(box, outline, depth):
        return None
    cuts = [np.unique(box.shares(u)[:, axis]) for axis, u in enumerate(kinks)]
    patches = patchwork(partial(_depths, chart, box, top), depth, cuts, box.shares(sure), most)
    found = patches and Surface(outline, most, depth, top, box, patches)
    return found if found and _is_faithful(found, chart) else None


def _box(
    chart: Chart, outline: Outline, lowest: float, shallow: Array, kinked: list[bool]
) -> Box | None:
    """About the ``shallow`` points. Each side is moved out until the log density is ``lowest``.

    The box leans as the peak does, but keeps two sides parallel to the kinks of each coordinate.
    """
    (peak,), (frame,) = outline.peaks.u[:1], outline.peaks.frame[:1]
    turn = slice(None, None, -1 if kinked[1] else 1)
    axes = np.asarray(np.linalg.qr(frame[turn].T, mode="r")).T[turn, turn]
    axes = np.diag(np.linalg.norm(frame, axis=1)) if all(kinked) else axes
    steps = Box(peak, axes).shares(shallow)
    reach = _ROOM * np.transpose([-steps.min(axis=0), steps.max(axis=0)])  # down and up
    reach = np.maximum(reach, np.sqrt(2 * _ROOM * (outline.peaks.log_density[0] - lowest)))
    for growth in _GROWTHS:
        box = Box(peak + axes @ np.diff(reach)[:, 0] / 2, axes * reach.mean(axis=1))
        heights = chart.log_density(ONLY, box.coordinates(_rim())[None]).reshape(2, 2, -1)
        if not (high := (heights > lowest).any(axis=2)).any():
            return box
        reach[high] *= growth
    return None


def _rim() -> Array:
    """Rows of t on the four sides of a box: for each axis, the lower side and then the upper."""
    along = np.linspace(-1, 1, _ON_A_SIDE)
    sides = np.array([np.column_stack([0 * along + end, along]) for end in (-1, 1)])
    return np.concatenate([sides, sides[..., ::-1]]).reshape(-1, 2)


def _holds_the_mass(
    box: Box, outline: Outline, depth: float, mean_of: Symbol | None = None
) -> bool:
    """Whether all of the mass that the survey found is fitted; or all that a mean comes from."""
    stations, peaks = outline.ridges.stations, outline.peaks + outline.swept
    for points, heights in ((stations.peaks, stations.height), (peaks, peaks.height)):
        if mean_of is not None:
            heights = heights + _log_distances(outline, mean_of, points.u)
        deep = points.log_density < outline.peaks.log_density[0] - depth
        left_out = heights[deep | ~box.holds(points.u)]
        if (left_out > heights.max(initial=-np.inf) - depth + _MARGIN).any():
            return False
    return bool(outline.unseen[0] < np.exp(_MARGIN - depth))


def _log_distances(outline: Outline, param: Symbol, u: Array) -> Array:
    """Of one parameter, from its value at the peak."""
    peak = outline.chart.values(ONLY, outline.peaks.u[:1])[param]
    place = outline.chart.places(ONLY, u[None])[0][param]
    return place.log_distance_from(peak).ravel()


def _depths(chart: Chart, box: Box, top: float, t: Array) -> tuple[Array, Array]:
    """From the posterior itself. The error includes what floats lose of the parameters.

    Quadrature reads the surface by way of those floats, which may not tell a value from its end.
    """
    u = box.coordinates(t)
    (logs,), (noise,) = chart.with_errors(ONLY, u[None])
    values = np.column_stack([*chart.values(np.zeros(len(u), int), u).values()])
    lost = np.nan_to_num(np.abs(chart.located(values)[0] - u), nan=1).sum(axis=1)
    return top - logs, noise + lost


def _is_faithful(found: Surface, chart: Chart) -> bool:
    """Whether no ridge slips out of the box, and no narrow peak lies between the nodes."""
    outline, box, patches = found.outline, found.box, found.patches
    on_the_rim = patches.shallow[(np.abs(patches.shallow) == 1).any(axis=1)]
    if (patches(on_the_rim)[0] < found.depth - _MARGIN / 2).any():
        return False
    u = np.vstack([outline.peaks.u, outline.swept.u, *map(partial(_suspects, found), chart.order)])
    t = box.shares(u[box.holds(u)])
    (fitted, errors), (exact, _) = patches(t), _depths(chart, box, found.top, t)
    close = np.abs(fitted - exact) < 3 * (TOLERANCE + errors)
    return bool((close | ~(np.minimum(fitted, exact) < found.depth - _MARGIN / 2)).all())


def _suspects(found: Surface, s: Symbol) -> Array:
    """The summits and the break points on a line through the peak, and the midpoints."""
    outline, breaks = found.outline, found.outline.posterior.breaks
    u = outline.on_a_line(s, with_midpoints(outline.zeros(breaks.summits + breaks.switches, s)))
    u = u[found.box.holds(u)]
    return u[:: 1 + 2 * (len(u) // (2 * _MOST_SUSPECTS))]  # odd, to meet both kinds
