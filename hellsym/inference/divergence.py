"""Evidence that a posterior is improper, and the cause in words.

"Improper" is a mathematical claim, and it is made only with a ray that shows it: a path to the edge
of the region along which the mass does not die away. A ray counts however little mass lies near it.
A path that floats cannot follow far enough shows nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sympy import Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.inference.chart import Chart
from hellsym.inference.climbing import Peaks
from hellsym.inference.ridges import FARTHEST, NOISY, Ridges
from hellsym.likelihood.possible import describe
from hellsym.likelihood.terms import LogTerm
from hellsym.likelihood.values import Array, LogPosterior
from hellsym.likelihood.values.sums import Stacked

_SHORTEST = 8.0
"""A ray must be followed for this many powers of e."""
_LEVEL = 0.02
"""A log density that falls by less than this in a unit of the coordinate may be level."""
_PLATEAU = 0.25
"""The most by which the heights of a plateau differ, in logs."""
_VALLEY = 100.0
"""The depth, in logs, at which the place of a cut can make no difference to any result."""
_SCATTERED = 200
_RUNGS = np.geomspace(2, FARTHEST, 60)


class DivergentRay(NamedTuple):
    """A path along which the integral diverges: two points far out on it, and its coordinate."""

    chart: Chart
    near: Array
    far: Array
    axis: int
    direction: int


def diverges(distance: Array, heights: Array) -> bool:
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
    """Whether a ridge stays level to its end, by the stations whose heights are known closely.

    The others are off by some tenths, which is enough to hide that.
    """
    late = np.flatnonzero(settled & (distance >= distance.max(initial=0) / 2))
    if len(late) < 3 or np.ptp(distance[late]) < _SHORTEST / 2:
        return False
    level = np.ptp(heights[late]) < _PLATEAU and heights[-1] > heights[late[-1]] - 1
    return bool(level) and diverges(distance[late], heights[late])


def along_ridges(chart: Chart, ridges: Ridges, tilt: Array | float = 0.0) -> Iterator[DivergentRay]:
    """The ridges on which the posterior diverges, once multiplied by exp(tilt) at each station."""
    stations, heights = ridges.stations, ridges.stations.height + tilt
    for ridge in np.unique(stations.ridge):
        own = np.flatnonzero((stations.ridge == ridge) & np.isfinite(heights))
        # A ridge also rises where its climbs are catching up, but not to above its start.
        trusted = own.size and (
            stations.peaks.settled[own[-3:]].all() or heights[own[-1]] > heights[own[0]]
        )
        distance, settled = stations.distance[own], stations.peaks.settled[own]
        if (trusted and diverges(distance, heights[own])) or _ends_in_a_plateau(
            distance, heights[own], settled
        ):
            near, far = stations.peaks.u[own[[-min(3, len(own)), -1]]]
            yield DivergentRay(
                chart, near, far, int(ridges.axis[ridge]), int(ridges.direction[ridge])
            )


def along_axes(
    chart: Chart,
    points: Peaks,
    axes: Array | None = None,
    above: float | None = None,
    past: Array | None = None,
) -> Iterator[DivergentRay]:
    """The straight rays on which the posterior diverges with all the other coordinates held.

    The points are moved a little first, since what holds at one special value has no mass. Far from
    the mass a ray may be slow to fall, or lead to a peak beyond floats. So one from there must rise
    ``above`` the log density of the posterior's own peak. A ray also rises on its way back to the
    mass, so it begins no sooner than where it is ``past`` the coordinates of the peak.
    """
    size = len(chart.order)
    origins = points.u + points.frame @ np.sin(np.arange(1, points.frame.shape[2] + 1)) / 3
    for axis in range(size) if axes is None else axes:
        for direction in (-1, 1):
            u = origins[:, None] + direction * _RUNGS[:, None] * np.eye(size)[axis]
            if past is not None:
                u[..., axis] += direction * (direction * (past - origins))[:, [axis]].clip(0)
            if above is not None:
                glimpse = chart.log_density(
                    points.sample, u[:, np.searchsorted(_RUNGS, [40, 400, 600])]
                )
                u = u[np.fmax(*glimpse.T[1:]) > np.maximum(above, glimpse[:, 0])][:8]
            else:  # most rays plunge all the way, and need no bound on their rounding
                glimpse = chart.log_density(points.sample, u[:, 4::3])
                u = u[(np.diff(glimpse) > -3).any(axis=1)]
            if not len(u):
                continue
            logs, noise = chart.with_errors(np.zeros(len(u), int), u, strict=True)
            sure = np.isfinite(logs) & (noise < NOISY + 1e-8 * (logs - logs[:, :1]).clip(0))
            for k, reach in enumerate(np.cumprod(sure, axis=1).sum(axis=1)):
                vanishes = reach < np.searchsorted(_RUNGS, 700) and logs[k, reach] == -np.inf
                if not vanishes and diverges(_RUNGS[:reach], logs[k, :reach]):
                    yield DivergentRay(chart, u[k, reach - 3], u[k, reach - 1], axis, direction)


def along_cones(chart: Chart, points: Peaks) -> Iterator[DivergentRay]:
    """The rays on which all the parameters without an end grow together, as under separation.

    The integral must diverge on every edge of a thin tube about the ray.
    """
    size, rungs = len(chart.order), _RUNGS[_RUNGS < 25]
    tube = 1e-3 * np.vstack([np.eye(size), -np.eye(size)])
    for origin, endless in zip(points.u, chart.endless(points.sample, points.u), strict=True):
        way = np.sign(origin) * endless
        u = (origin + tube)[:, None] + rungs[:, None] * way
        logs, noise = chart.with_errors(np.zeros(len(u), int), u, strict=True)
        sure = np.cumprod((np.isfinite(logs) & (noise < NOISY)).all(axis=0)).astype(bool)
        if way.any() and all(diverges(rungs[sure], edge[sure]) for edge in logs):
            axis = int(np.abs(way).argmax())
            yield DivergentRay(chart, u[0, 0], u[0, sure][-1], axis, int(way[axis]))


def scattered(around: Peaks) -> Peaks:
    """Points within a few powers of e of some others. They reach what no ridge leads to."""
    random = np.random.default_rng(0)
    u = random.choice(around.u, _SCATTERED)
    u += random.normal(0, 2, u.shape)
    return Peaks.starts(np.zeros(len(u), int), u, np.zeros((*u.shape, 1)))


def valleys(ridges: Ridges, ray: DivergentRay) -> Iterator[dict[Symbol, tuple[float, float]]]:
    """Ranges for one parameter that shut out a remote divergence in the others.

    Jeffreys' prior for the extreme-value law is the example. The scale's integral diverges once the
    shape exceeds the number of data, and on the way there the marginal falls by hundreds in logs.
    """
    # A divergence that ties cause is never cut off: its cure is to say how the data were rounded.
    chart = replace(ray.chart, posterior=untied(ray.chart.posterior))
    stations, size = ridges.stations, len(ray.far)
    top = chart.log_density(np.zeros(1, int), stations.peaks.u[None, :1]).item()
    outward = ridges.direction * (ray.near - stations.peaks.u[0])[ridges.axis]
    for ridge in np.argsort(-outward)[: (outward > 0).sum()]:
        axis, direction = ridges.axis[ridge], ridges.direction[ridge]
        s, own = chart.order[axis], stations[stations.ridge == ridge]
        ends = list(chart.posterior.likelihood.model.params[s])
        deep = np.flatnonzero(own.height < stations.height[0] - _VALLEY)
        if not (deep.size and ends[int(direction > 0)].is_infinite):
            continue
        points = scattered(own.peaks[:1])
        points.u[:, axis] = own.peaks.u[own.height.argmin(), axis] + direction * np.linspace(
            1, 6, len(points.u)
        )
        value = chart.values(own.peaks.sample, own.peaks.u)[s][deep[0]]
        if np.isfinite(value) and any(
            along_axes(chart, points, np.delete(np.arange(size), axis), top)
        ):
            lo, hi = (
                float(e) if e.is_number else side * np.inf
                for e, side in zip(ends, (-1, 1), strict=True)
            )
            away = abs(value - chart.values(own.peaks.sample[:1], own.peaks.u[:1])[s].item())
            value = round(float(value), -int(np.floor(np.log10(away / 3))))
            yield {s: (lo, value) if direction > 0 else (value, hi)}


def cut_short(ray: DivergentRay, cut: dict[Symbol, tuple[float, float]]) -> str:
    """The warning for a range that was cut in a valley."""
    ((s, (lo, hi)),) = cut.items()
    return (
        f"On the declared range of {s} the posterior is improper: its integral diverges as "
        f"{heading(ray)}, beyond a valley in which the density falls by a factor of "
        f"exp(−{_VALLEY:g}). With {s} in ({lo:g}, {hi:g}) it is proper, and the results are for "
        "that range. An exported model keeps the declared one. Declare the narrower range to be "
        "rid of this warning."
    )


def untied(posterior: LogPosterior) -> LogPosterior:
    """With each exact value of a continuous variable seen only once."""
    rows = {t: own._replace(counts=np.minimum(own.counts, 1)) for t, own in _continuous(posterior)}
    return LogPosterior(posterior.likelihood, {**posterior.rows, **rows})


def is_lifted_by_ties(ray: DivergentRay) -> bool:
    """Whether the repeats of tied values make the posterior rise along a ray."""
    posterior, only = ray.chart.posterior, np.zeros(1, int)
    places = ray.chart.places(only, np.array([[ray.near, ray.far]]))[0]
    return bool(np.diff(posterior(only, places) - untied(posterior)(only, places)).item() > _LEVEL)


def _continuous(posterior: LogPosterior) -> list[tuple[LogTerm, Stacked]]:
    exact = [(term, rows) for term, rows in posterior.rows.items() if term.kind == "exact"]
    return [(term, rows) for term, rows in exact if not term.block.model.discrete]


def improper(ray: DivergentRay, by_ties: bool) -> str:
    """The message for an improper posterior."""
    posterior = ray.chart.posterior
    kinds = {term.kind for term in posterior.rows}
    distinct = [(t, rows) for t, rows in _continuous(posterior) if not t.covariates]
    if by_ties:
        cause = (
            f"{_tie(ray)}. If they were rounded, give the step as hs.Data(values, resolution=...)"
        )
    elif kinds == {"atom"}:
        cause = "Every datum lies on an atom, as censored ones do. Give one that does not"
    elif kinds in ({"right"}, {"left"}):
        cause = "Every datum is censored. Give one that is not"
    elif (
        len(posterior.rows) == len(distinct) == distinct[0][1].counts.size == 1 < len(ray.far)
        if distinct
        else False
    ):
        cause = f"The data hold one distinct value, {_row(*distinct[0], 0)}. Give at least two"
    else:
        cause = ""
    advice = "a prior or a range under which it converges."
    return (
        f"The posterior is improper under the prior {posterior.likelihood.prior}: its integral "
        f"diverges as {heading(ray)}. {f'{cause}, or choose' if cause else 'Choose'} {advice}"
    )


def heading(ray: DivergentRay) -> str:
    """Where a ray leads: its own parameter first, then those that go to an end with it."""
    chart, only = ray.chart, np.zeros(1, int)
    places = chart.places(only, np.array([[ray.near, ray.far]]))[0]
    limits: dict[Symbol, str] = {}
    for k in sorted(range(len(chart.order)), key=lambda k: k != ray.axis):
        place = places[chart.order[k]].each(lambda a: np.broadcast_to(a, (1, 2))[0])
        if k == ray.axis or abs(ray.far[k] - ray.near[k]) > 0.5:
            outward = place.log_distance[1] > place.log_distance[0]
            end = place.side[1] * np.inf if outward else place.anchor[1]
            if not outward and not np.isclose(place.anchor[0], place.anchor[1], rtol=1e-9, atol=0):
                limits[chart.order[k]] = "the edge of the region"
                continue
            limits[chart.order[k]] = f"{end + 0:.15g}".replace("inf", "∞").replace("-∞", "−∞")
    first, *others = (f"{s} → {end}" for s, end in limits.items())
    return first + f", with {' and '.join(others)}" * bool(others)


def _tie(ray: DivergentRay) -> str:
    """The tie whose repeats add most to the posterior, from one end of the ray to the other."""
    posterior, only, gains = ray.chart.posterior, np.zeros(1, int), {}
    places = ray.chart.places(only, np.array([[ray.near, ray.far]]))[0]
    for term, rows in _continuous(posterior):
        tied = np.flatnonzero(rows.counts[0] > 1)
        for row in {*tied[:1], *tied[-1:], *tied[np.argsort(-rows.counts[0, tied])[:20]]}:
            once = rows._replace(
                counts=np.where(np.arange(rows.counts.size) == row, 1, rows.counts)
            )
            fewer = LogPosterior(posterior.likelihood, {**posterior.rows, term: once})
            (gain,) = np.diff(posterior(only, places) - fewer(only, places))[0]
            words = f"{rows.counts[0, row]:g} data tie at {_row(term, rows, row)}"
            gains[words] = np.nan_to_num(gain)
    return max(sorted(gains), key=gains.__getitem__)


def _row(term: LogTerm, rows: Stacked, row: int) -> str:
    return describe(term, {z: column[0] for z, column in rows.columns.items()}, row)


def impossible(posterior: LogPosterior) -> str:
    """The message for a posterior with no mass."""
    model, needs = posterior.likelihood.model, []
    for term, rows in posterior.rows.items():
        for y in term.values if term.kind == "exact" and not term.covariates else ():
            (lo, hi), values = term.block.model.supports[y], rows.columns[y]
            needs += [f"{lo} ≤ {values.min():.15g}"] if symbols_in(lo) else []
            needs += [f"{hi} ≥ {values.max():.15g}"] if symbols_in(hi) else []
    ranges = ", ".join(f"{s} in {ends}" for s, ends in model.params.items())
    names = ", ".join(map(str, model.params))
    cause = f"they need {' and '.join(needs[:6])}{' and more' * (len(needs) > 6)}, with {ranges}"
    return (
        f"The data are impossible under the model: no values of {names} give them a positive "
        f"density, where the prior {posterior.likelihood.prior} is positive"
        f"{f' ({cause})' * bool(needs)}. Check the data, the support and the ranges."
    )
