"""Evidence that a posterior is improper.

"Improper" is a mathematical claim, and it is made only with a *ray* that shows it: a path to the
edge of the region along which the mass does not die away. A ray counts however little mass lies
near it, but the deeper it lies, the farther floats must follow it before it shows anything.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sympy import Symbol

from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.climbing import Peaks
from hellsym.inference.survey.modes import NEGLIGIBLE
from hellsym.inference.survey.outline import Outline
from hellsym.inference.survey.ridges import FARTHEST, NOISY, Ridges, dive
from hellsym.likelihood.values import ONLY, Array
from hellsym.likelihood.values.costly import STEEPEST

SUSPICIOUS = 0.01
"""The probability beyond the ends of the ridges at which a posterior is not taken to be proper."""
VALLEY = 100.0
"""The depth, in logs, at which the place of a cut can make no difference to any result."""
_SHORTEST = 8.0
"""A ray must be followed for this many powers of e."""
_LEVEL = 0.02
"""A log density that falls by less than this in a unit of the coordinate may be level."""
_SLOW, _EARLY = 0.2, (6.0, 40.0)
"""A fall in a unit that is hard to tell from none, on a ridge that ends between these distances."""
_SHALLOW = 5.0
"""A ridge that is lost nearer to its top, in logs, leaves unseen mass enough for a refusal."""
_LAST_STRETCH = 0.5
"""The least distance over which the last fall of a ridge is measured."""
_SAFE_POWER = 3.0
"""A ridge that falls like this power of its distance, as a Weibull scale's does, is not level."""
_PLATEAU_LENGTH, _PLATEAU = 3.5, 0.25
"""The least length of a plateau, and the most by which its heights differ, in logs."""
_DEEP = 12.0
"""So many powers of e take a ray past the spacing of any data."""
_THIN = 1e-7
"""The angle of a cone. Many rows leave little room between the outcomes that they separate."""
_SCATTERED = 200
_RUNGS = np.geomspace(2, FARTHEST, 60)
"""The distances at which a straight ray is evaluated."""
_PROBES = np.searchsorted(_RUNGS, [40, 400, 600])
"""The rungs at which a ray from far off is first looked at."""
_UNDERFLOW = 700
"""Nearer than this a density of 0 is real. Farther out, a parameter may have underflowed."""


class DivergentRay(NamedTuple):
    """A path along which the integral diverges: two points far out on it, and its coordinate."""

    chart: Chart
    near: Array
    far: Array
    axis: int


def rays(found: Outline) -> Iterator[DivergentRay]:
    """Every divergence that can be found in one sample, the plainest first."""
    chart, origins, stations = found.chart, found.origins, found.ridges.stations
    weighty = stations[stations.height > stations.height.max(initial=-np.inf) - NEGLIGIBLE]
    yield from _along_axes(chart, origins)
    yield from along_ridges(chart, found.ridges)
    if len(chart.order) > 1:  # one parameter may diverge only where another is far from its peak
        outskirts = weighty.last_of_each() + found.swept[:1] + found.swept[-1:]
        top = chart.log_density(origins.sample, origins.u[:, None]).max()
        straight = _along_axes(chart, outskirts, past=origins.u[0])
        yield from (ray for ray in straight if _outruns_its_depth(ray, origins.u[0], top))
        around = _scattered(origins + stations.peaks[stations.distance < _DEEP])
        yield from _along_axes(chart, around, above=top)
    yield from along_cones(chart, origins)  # a climb may settle on the flat inside of a cone
    if not found.unseen[0] < SUSPICIOUS:
        # Not from a deep station: a tiny parameter there may put off a fall beyond every rung.
        yield from along_cones(chart, weighty.last_of_each())
    for param, value, tied in dict.fromkeys(chart.breaks.pinches()):
        for side in (-1, 1):
            yield from _into_a_pinch(replace(chart, wall=(param, value, side)), found, tied)


def _outruns_its_depth(ray: DivergentRay, peak: Array, top: float) -> bool:
    """Whether a ray far below the peak was followed for long enough to be believed.

    Where one parameter is e⁻²⁷, another may have to be as small before the density turns down.
    """
    depth = top - ray.chart.with_errors(ONLY, ray.far[None, None], strict=True)[0].item()
    return not abs(ray.far - peak)[ray.axis] < depth - NEGLIGIBLE


def _diverges(distance: Array, heights: Array) -> bool:
    """Whether exp(height) has an infinite integral, by the last half of what is known of it.

    The mass in each doubling of the distance must not fall, which catches 1/u as well as a
    constant. A rise that is slowing down may be the flank of a peak, and shows nothing.
    """
    if not len(distance) or distance[-1] < _SHORTEST:
        return False
    at = distance[-1] * np.array([0.5, 0.75, 1])
    if (distance >= at[0]).sum() < 3 and len(distance) >= 3:
        at = distance[-3:]
    levels = np.interp(at, distance, heights)
    first, second = np.diff(levels) / np.diff(at)
    steady = second > first - abs(first) / 10 - 2 * _LEVEL
    level = (levels[2] - levels[0]) / (at[2] - at[0]) > -_LEVEL
    return bool(steady and level and (np.diff(levels + np.log(at)) > -_LEVEL / 4).all())


def _ends_in_a_plateau(distance: Array, heights: Array, settled: Array) -> bool:
    """Whether a ridge stays level to its end, by the stations whose climbs have settled.

    The heights of the others are off by some tenths, which is enough to hide that.
    """
    last, distance, heights = heights[-1], distance[settled], heights[settled]
    if len(distance) < 3 or distance[-1] < _SHORTEST or last < heights[-1] - 1:
        return False
    before = np.flatnonzero(distance[:-2] <= distance[-1] - max(_PLATEAU_LENGTH, distance[-1] / 4))
    if not before.size or np.ptp(heights[before[-1] :]) > _PLATEAU:
        return False
    return bool(heights[-3] - heights[-1] < _LEVEL * (distance[-1] - distance[-3]))


def is_levelling_off(ridges: Ridges, suspect: bool = False) -> bool:
    """Whether floats lost some ridge early, where it had all but stopped falling.

    That proves no divergence, but leaves one likely. If one is ``suspect`` already, the fall need
    only be slowing, and slow beside the depth: more data put a plateau deeper, and farther out.
    """
    stations = ridges.stations[ridges.stations.peaks.settled]
    for ridge in np.flatnonzero(ridges.beyond > -np.inf):
        own = stations[stations.ridge == ridge]
        if len(own.ridge) and _EARLY[0] < (end := own.distance[-1]) < _EARLY[1]:
            # From one station to another: a long step before them may have changed its branch.
            start = max(np.searchsorted(own.distance, end - _LAST_STRETCH, "right") - 1, 0)
            fall = (own.height[start] - own.height[-1]) / (end - own.distance[start] or 1)
            depth = own.height.max() - own.height[-1]
            slopes = np.diff(own.height[-3:]) / np.diff(own.distance[-3:])
            steady = len(slopes) > 1 and np.ptp(slopes) < _LEVEL * fall
            slow = min(_SLOW, _SAFE_POWER / end) + (suspect and not steady) * depth / 100
            if abs(fall) < (slow if depth > NEGLIGIBLE else 2 * _LEVEL) and depth > _SHALLOW:
                return True
    return False


def along_ridges(chart: Chart, ridges: Ridges, tilt: Array | float = 0.0) -> Iterator[DivergentRay]:
    """The ridges on which the posterior diverges, once multiplied by exp(tilt) at each station."""
    stations = replace(ridges.stations, height=ridges.stations.height + tilt)
    stations = stations[np.isfinite(stations.height)]
    for ridge in np.unique(stations.ridge):
        own = stations[stations.ridge == ridge]
        # A ridge also rises where its climbs are catching up, but not to above its start.
        trusted = own.peaks.settled[-3:].all() or own.height[-1] > own.height[0]
        if (trusted and _diverges(own.distance, own.height)) or _ends_in_a_plateau(
            own.distance, own.height, own.peaks.settled
        ):
            yield DivergentRay(chart, own.peaks.u[-3:][0], own.peaks.u[-1], int(ridges.axis[ridge]))


def _along_axes(
    chart: Chart,
    points: Peaks,
    axes: Array | None = None,
    above: float | None = None,
    past: Array | None = None,
) -> Iterator[DivergentRay]:
    """The straight rays from some points on which the posterior diverges, with the rest held.

    Args:
        chart: Of one sample.
        points: They are moved a little first, since what holds at one special value has no mass.
        axes: The coordinates to follow, if not all.
        above: A log density that the ray must pass. Far from the mass, a ray of a proper posterior
            may be slow to fall, but it does not rise above the peak.
        past: Coordinates that the ray must have passed before it is judged, since it also rises on
            its way back to the peak.
    """
    size = len(chart.order)
    origins = points.u + points.frame @ np.sin(np.arange(1, points.frame.shape[2] + 1)) / 3
    for axis in range(size) if axes is None else axes:
        for direction in (-1, 1):
            u = origins[:, None] + direction * _RUNGS[:, None] * np.eye(size)[axis]
            if past is not None:
                u[..., axis] += direction * (direction * (past - origins))[:, [axis]].clip(0)
            if len(u := _worth_following(chart, u, above)):
                yield from _divergent_among(chart, u, axis, above)


def _worth_following(chart: Chart, u: Array, above: float | None) -> Array:
    """The rays that a few cheap values do not rule out. Most plunge all the way."""
    # A costly prior is evaluated only on the rays that the most generous of priors would leave.
    generous = chart.posterior.sketched(STEEPEST)
    if above is not None and (bound := generous.without_most_integrals()) is not generous:
        highest = replace(chart, posterior=bound).log_density(
            np.zeros(len(u), int), u[:, _PROBES[1:]]
        )
        u = u[~(highest <= above).all(axis=1)]
    for posterior in dict.fromkeys([generous, chart.posterior.exact()]):
        if not len(u):
            break
        at, sample = replace(chart, posterior=posterior).log_density, np.zeros(len(u), int)
        if above is None:
            u = u[(np.diff(at(sample, u[:, 4::3])) > -3).any(axis=1)]
        else:
            near, *far = at(sample, u[:, _PROBES]).T
            u = u[np.fmax(*far) > np.maximum(above, near)]
    return u if above is None else u[:8]


def _divergent_among(
    chart: Chart, u: Array, axis: int, above: float | None
) -> Iterator[DivergentRay]:
    """Each ray is judged as far as rounding leaves its values sure."""
    logs, noise = chart.with_errors(np.zeros(len(u), int), u, strict=True)
    sure = np.isfinite(logs) & (noise < NOISY + 1e-8 * (logs - logs[:, :1]).clip(0))
    if above is not None:  # rounding alone may have lifted the values that chose these rays
        sure &= (logs - noise > above).any(axis=1, keepdims=True)
    for k, reach in enumerate(np.cumprod(sure, axis=1).sum(axis=1)):
        vanishes = reach < np.searchsorted(_RUNGS, _UNDERFLOW) and logs[k, reach] == -np.inf
        if not vanishes and _diverges(_RUNGS[:reach], logs[k, :reach]):
            yield DivergentRay(chart, u[k, reach - 3], u[k, reach - 1], axis)


def along_cones(chart: Chart, points: Peaks) -> Iterator[DivergentRay]:
    """The rays on which all the parameters without an end grow in proportion, as under separation.

    The integral must diverge on every edge of a thin cone about the ray.
    """
    linear, rungs = Chart(chart.posterior, chart.limits), _RUNGS[_RUNGS < 25]
    generous = replace(linear, posterior=chart.posterior.sketched(STEEPEST))
    values = np.column_stack([*chart.values(points.sample, points.u).values()])[:, None]
    origins, are_endless = linear.coordinates(points.sample, values, points.u[:, None])
    widths = np.linalg.norm(points.frame, axis=2) if chart.width is None else chart.width
    # A ray through a point near 0 begins only where it has left the width of the peak.
    nearness = (np.abs(origins[:, 0]) / widths * are_endless[:, 0]).max(axis=1).clip(max=1)
    edges = 1 + _THIN * np.vstack([np.eye(len(chart.order)), -np.eye(len(chart.order))])
    for (origin,), (endless,), share in zip(origins, are_endless, nearness, strict=True):
        u = (origin * edges)[:, None] * np.where(endless, np.exp(rungs[:, None]) / share, 1)
        volumes = endless.sum() * rungs
        near, far = (generous.log_density(ONLY, u[:1]) + volumes)[0, [0, -1]]
        if not share > 0 or far < near:
            continue
        logs, noise = linear.with_errors(np.zeros(len(u), int), u, strict=True)
        sure = np.cumprod((np.isfinite(logs) & (noise < NOISY)).all(axis=0)).astype(bool)
        if all(_diverges(rungs[sure], edge[sure]) for edge in logs + volumes):
            yield DivergentRay(linear, u[0, 0], u[0, sure][-1], int(endless.argmax()))


def _into_a_pinch(walled: Chart, found: Outline, tied: bool) -> Iterator[DivergentRay]:
    """The rays that lead to a value inside a parameter's range, at which the chart has its wall."""
    assert walled.wall is not None
    (param, value, side), chart, best = walled.wall, found.chart, found.origins[:1]
    axis, size = chart.order.index(param), len(chart.order)
    places = chart.places(best.sample, best.u[:, None])[0]
    lo, hi = (end.item() for end in chart.limits.ends(param, best.sample, places))
    if not lo < value < hi or param in chart.posterior.likelihood.model.domain.integers:
        return
    spread = np.ptp(chart.values(np.zeros(size, int), best.u + best.frame[0].T)[param])
    away = abs(places[param].value.item() - value) + spread or 1.0
    room = hi - value if side > 0 else value - lo
    start = Peaks.starts(best.sample, best.u.copy(), np.eye(size)[None] / 3)
    start.u[0, axis] = side * (np.log(away / room if room < np.inf else away) - _DEEP / 2)
    yield from _along_axes(walled, start, np.array([axis]))
    if tied and side > 0 and size > 1:  # a scale may shrink as this parameter nears the tie
        start.u[0, axis] -= _DEEP
        yield from along_ridges(walled, dive(walled, start, axis, _DEEP))


def _scattered(around: Peaks) -> Peaks:
    """Points within a few powers of e of some others. They reach what no ridge leads to."""
    random = np.random.default_rng(0)
    u = random.choice(around.u, _SCATTERED)
    u += random.normal(0, 2, u.shape)
    return Peaks.starts(np.zeros(len(u), int), u, np.zeros((*u.shape, 1)))


def valleys(found: Outline, ray: DivergentRay) -> Iterator[dict[Symbol, tuple[float, float]]]:
    """Ranges for one parameter that may shut out a remote divergence in the others.

    Jeffreys' prior for the extreme-value law is the example. The scale's integral diverges once the
    shape exceeds the number of data, and on the way there the marginal falls by hundreds in logs.
    """
    ridges, stations = found.ridges, found.ridges.stations
    if ray.chart is not found.chart or not len(found.peaks.u) or not len(stations.ridge):
        return
    # A divergence that ties cause is never cut off: its cure is to say how the data were rounded.
    chart = replace(found.chart, posterior=found.posterior.untied())
    top = chart.log_density(ONLY, stations.peaks.u[None, :1]).item()
    towards_ray = ridges.direction * (ray.near - stations.peaks.u[0])[ridges.axis]
    for ridge in np.argsort(-towards_ray)[: (towards_ray > 0).sum()]:
        axis, direction = ridges.axis[ridge], ridges.direction[ridge]
        s, own = chart.order[axis], stations[stations.ridge == ridge]
        lo, hi = chart.posterior.likelihood.model.params[s]
        values = chart.values(own.peaks.sample, own.peaks.u)[s]
        deep = values[(own.height < stations.height[0] - VALLEY) & np.isfinite(values)]
        if not (deep.size and (hi if direction > 0 else lo).is_infinite):
            continue
        beyond, bottom = _scattered(own.peaks[:1]), own.peaks.u[own.height.argmin(), axis]
        beyond.u[:, axis] = bottom + direction * np.linspace(1, 6, _SCATTERED)
        if any(_along_axes(chart, beyond, np.delete(np.arange(len(chart.order)), axis), top)):
            end = round(float(deep[0]), -int(np.floor(np.log10(abs(deep[0] - values[0]) / 3))))
            if direction > 0:
                yield {s: (float(lo) if lo.is_number else -np.inf, end)}
            else:
                yield {s: (end, float(hi) if hi.is_number else np.inf)}
