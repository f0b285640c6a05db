"""The peaks of a posterior, from starts on every scale that the data suggest."""

from dataclasses import replace
from itertools import permutations
from math import factorial

import numpy as np
import scipy

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.inference.columns import greatest
from hellsym.inference.survey.chart import Chart
from hellsym.inference.survey.climbing import Peaks, climb, split
from hellsym.likelihood.needs import needs_of
from hellsym.likelihood.values import ONLY, Anchored, Array, LogPosterior

_GUESSES = 64
"""For each parameter."""
_RANKS = np.array([0, 1, 2, 4, 8, 16])
"""The guesses to climb from, by height. The lower ones may lead to other peaks."""
_SPELLS, _ROUNDS = 9, 10
"""The climbs go on in spells of some rounds, and those that are over are set aside after each."""
_THINNING, _FEWEST_ROWS = 6, 60
"""A climb on many rows begins at the peak of one row in so many, if that leaves so many."""
_DEAR = 300_000
"""A cost of the posterior at which the guesses, and the climbs from them, would take seconds."""
_PATH = np.linspace(0, 1, 12) ** 2
"""The shares of the way from one peak to another at which a valley is looked for."""
_MOST_LABELLINGS = 24
_FIRST_WIDTH = 0.3
_ACROSS_A_SPIKE = 1e-5
"""The first width of a climb there, as a share of the width of the peak. It soon grows."""
_VAGUE = -2.0
"""The power of a tent that stands for a costly prior. It holds a climb on a level likelihood."""
_RUNAWAY = 30.0
"""A climb that stops so many powers of e from its start has only run into the limits of floats."""
NEGLIGIBLE = 15.0
"""A peak, or a stretch of a ridge, so far below the highest in logs holds no mass to speak of."""


def spreads(posterior: LogPosterior) -> Array:
    """For each sample, the width of its data, or failing that their size, or 1."""
    values = _recorded(posterior)
    lo, hi = np.quantile(values, [0.1, 0.9], axis=1)
    return np.asarray(np.where(hi > lo, hi - lo, np.where(hi != 0, np.abs(hi), 1)))


def _recorded(posterior: LogPosterior) -> Array:
    columns = [rows.columns[y] for term, rows in posterior.rows.items() for y in term.values]
    return np.hstack(columns) if columns else np.zeros((posterior.count, 1))


def starts_at(chart: Chart, values: Array) -> Peaks:
    """One start in each sample, at the same values of the parameters."""
    sample = np.arange(chart.posterior.count)
    u, endless = chart.coordinates(sample, np.tile(values, (len(sample), 1, 1)), np.zeros(1))
    widths = np.where(endless[:, 0], spreads(chart.posterior)[:, None], 1)
    return Peaks.starts(sample, u[:, 0], _diagonal(_FIRST_WIDTH * widths))


def first_starts(chart: Chart) -> Peaks:
    """Points of the one sample to climb from; none if no point has a positive density.

    More rows make a peak sharper, and a climb from afar slower. The peaks of fewer rows are near.
    Where all the rows are dear, guesses are made only if those peaks are impossible under them.
    """
    posterior = chart.posterior
    sketch = replace(chart, posterior=posterior.sketched())
    has_many_rows = posterior.longest >= _THINNING * _FEWEST_ROWS
    if has_many_rows and sketch.posterior.cost > _DEAR:
        near = _peaks_of_fewer_rows(chart, several=True)
        if len(near.u) and np.isfinite(sketch.log_density(near.sample, near.u[:, None])).all():
            return near
    starts = _guesses(sketch)
    if len(starts.u) and (posterior.has_row_sums or posterior.has_row_integrals):
        starts = _nearer(chart, starts)
    if len(starts.u) and has_many_rows:
        starts += _peaks_of_fewer_rows(chart, several=bool(chart.breaks.summits))
    return starts


def _peaks_of_fewer_rows(chart: Chart, several: bool) -> Peaks:
    few = Chart.of(chart.posterior.thinned(chart.posterior.longest // _THINNING))
    near = first_starts(few)
    near = peaks_from(few, near, near[:0], several) if len(near.u) else near
    return Peaks.starts(near.sample, near.u, near.frame / np.sqrt(_THINNING))


def _nearer(chart: Chart, starts: Peaks) -> Peaks:
    """The distinct ends of climbs under a vague prior. One that finds no peak keeps its start."""
    vague = replace(chart, posterior=chart.posterior.sketched(_VAGUE))
    endless = chart.endless(starts.sample, starts.u)
    ends = climb(lambda *at: vague.with_errors(*at)[0], starts, 4 * _ROUNDS, True, endless)
    found = ends[ends.settled].highest_first()
    return found[~_repeats(vague, found)] + starts[~ends.settled]


def _guesses(chart: Chart) -> Peaks:
    """Some random points of the one sample at which the posterior is positive, the highest first.

    Nothing says which parameter is a place, a scale, a rate, a slope or a shape. So each is guessed
    either among the data, or at a size that the data suggest.
    """
    posterior, random = chart.posterior, np.random.default_rng(0)
    shape = (1, _GUESSES * len(chart.order), len(chart.order))
    data, (spread,) = _recorded(posterior)[0], spreads(posterior)
    sizes = np.array([1, 1, 1, spread, spread, 1 / spread, spread**2, np.abs(data).mean() or 1])
    sizes = random.choice(sizes, shape) * np.exp(random.normal(-0.5, 1, shape))
    places = random.choice(data, shape) + spread * random.normal(0, 0.03, shape)
    breaks = chart.breaks
    for k, s in enumerate(chart.order):  # or between the values at which a datum makes a break
        (knots,) = breaks.zeros([*breaks.switches, *breaks.summits], s, ONLY, {}, _GUESSES)
        between = np.interp(random.random(shape[1]), np.linspace(0, 1, len(knots)), knots)
        chosen = (random.random(shape[1]) < 0.5) & ~np.isnan(between) & (len(knots) > 1)
        places[0, chosen, k] = between[chosen]
    by_size, signs = random.random(shape) >= 0.4, random.choice([-1, 1], shape)
    downward = [posterior.likelihood.model.params[s][0].is_infinite for s in chart.order]
    logs = np.log(sizes) * np.where(downward, -1, 1)
    u, endless = chart.coordinates(ONLY, np.where(by_size, np.nan, places), logs)
    u = np.where(endless & by_size, signs * sizes / 2, u)
    widths = np.where(endless, np.where(by_size, sizes, spread), 1)
    # Every fourth guess has its slopes so small that even the largest covariate adds little.
    covariates = [rows.columns[z] for term, rows in posterior.rows.items() for z in term.covariates]
    largest = max((np.abs(column).max() for column in covariates), default=1)
    for array in (u, widths):
        array[:, ::4] /= np.where(endless[:, ::4], max(largest, 1), 1)
    heights = chart.with_errors(ONLY, u)[0][0]
    possible = np.isfinite(heights).any() or np.isfinite(chart.log_density(ONLY, u)).any()
    if not np.isfinite(heights).any():
        u, heights = _into_the_region(chart, u)
        widths = widths / posterior.size[0] ** 2
    if possible and not np.isfinite(heights).any():
        raise Unsupported(
            "The likelihood has no sure digit in floats wherever it was tried. Either its terms "
            "cancel, or it holds a special function whose error in floats is unknown there. "
            "Rescale the data, or write the density in other functions."
        )
    ranked = np.argsort(-np.where(np.isfinite(heights), heights, -np.inf), kind="stable")
    best = ranked[_RANKS[np.isfinite(heights).sum() > _RANKS]]
    return Peaks.starts(0 * best, u[0, best], _diagonal(_FIRST_WIDTH * widths[0, best]))


def _into_the_region(chart: Chart, u: Array) -> tuple[Array, Array]:
    """Move a few guesses to where every row's needs are met, with most room to spare.

    This finds a region too small to hit by chance, as in a regression with bounded errors.
    """
    posterior = chart.posterior
    needs = [
        (posterior.compiled(need.margin), rows.at(ONLY))
        for term, rows in posterior.rows.items()
        for need in needs_of(term)
        if symbols_in(need.margin) & {*chart.order}
    ]
    needs += [
        (posterior.compiled(side * (s - end)), {})
        for s, ends in posterior.likelihood.model.params.items()
        for side, end in zip((1, -1), ends, strict=True)
        if not end.is_infinite
    ]

    def margins(values: Array) -> Array:
        places = {
            s: Anchored.at(np.full((1, 1, 1), v)) for s, v in zip(chart.order, values, strict=True)
        }
        return np.concatenate([np.ravel(f(places, columns)) for f, columns in needs])

    found = np.full(u.shape, np.nan)
    for k in range(len(_RANKS) * bool(needs)):
        start = np.nan_to_num(np.ravel([*chart.values(ONLY, u[:, k]).values()]))
        least, unit = margins(start).min(), spreads(posterior)[0]
        best = scipy.optimize.minimize(  # type: ignore[call-overload]
            lambda z: -z[-1],
            np.append(np.zeros(len(start)), least / unit),
            method="SLSQP",
            bounds=[(None, None)] * len(start) + [(None, 1)],
            constraints={
                "type": "ineq",
                "fun": lambda z, at=start, unit=unit: margins(at + unit * z[:-1]) / unit - z[-1],
            },
        )
        found[0, k] = start + unit * best.x[:-1]
    u = chart.coordinates(ONLY, found, u)[0]
    return u, chart.with_errors(ONLY, u)[0][0]


def _diagonal(widths: Array) -> Array:
    return np.asarray(widths[..., None] * np.eye(widths.shape[-1]))


def peaks_from(chart: Chart, starts: Peaks, known: Peaks, several: bool) -> Peaks:
    """The distinct peaks, ``known`` or reached from the starts: the highest of each sample first.

    If ``several`` are to be expected, the lower climbs are also given time to finish.
    """
    count = chart.posterior.count
    alone = count == 1
    f = (lambda sample, u: chart.with_errors(sample, u)[0]) if alone else chart.log_density
    found, rest = known, starts
    for _ in range(_SPELLS):
        before, endless = rest.log_density, chart.endless(rest.sample, rest.u)
        rest = climb(f, rest, _ROUNDS, not alone, endless)
        # Among jumps a climb never settles, and only stops rising.
        reach = np.abs(np.where(endless, 0, rest.u)).max(axis=1) - np.abs(starts.u).max()
        over = rest.settled | (rest.calm & (rest.log_density < before + 1) & (reach < _RUNAWAY))
        found, rest = found + rest[over], rest[~over]
        # A slow climb is most often on its way up a funnel, to a peak that is already known.
        best = greatest(found.log_density, found.sample, count) - NEGLIGIBLE * several
        if not (rest.log_density > best[rest.sample] + 1).any():
            break
    found = found[np.isfinite(found.height)].highest_first()
    kept = found.height > greatest(found.height, found.sample, count)[found.sample] - NEGLIGIBLE
    found = found[kept]
    return found[~_repeats(chart, found)]


def _repeats(chart: Chart, peaks: Peaks) -> Array:
    """Which peaks lie within two deviations of a higher one, or have no valley between them and it.

    Climbs up the edges of one pointed peak stop at different places.
    """
    repeats = np.zeros(len(peaks.u), bool)
    for lag in range(1, np.bincount(peaks.sample).max(initial=0)):
        higher, lower = peaks[:-lag], peaks[lag:]
        way = higher.u - lower.u
        near = np.abs(np.linalg.solve(higher.frame, way[..., None])).max(axis=(1, 2)) <= 2
        logs = chart.log_density(lower.sample, lower.u[:, None] + _PATH[:, None] * way[:, None])
        uphill = (logs >= logs[:, :1]).all(axis=1)
        repeats[lag:] |= (higher.sample == lower.sample) & (near | uphill)
    return repeats


def relabellings(chart: Chart, peaks: Peaks) -> Peaks:
    """Starts at the peaks of one sample, with the centres of a mixture's parts exchanged.

    Each labelling of the parts has a peak of its own, and a valley lies between any two.
    """
    with_data = (
        symbols_in(g) for g, rows in chart.breaks.summits if symbols_in(g) & {*rows.columns}
    )
    held, ranges = [s & {*chart.order} for s in with_data], chart.posterior.likelihood.model.params
    alone = {k: ranges[s] for k, s in enumerate(chart.order) if {s} in held}
    centres = [k for k, ends in alone.items() if [*alone.values()].count(ends) > 1]
    if not centres or not len(peaks.u):
        return peaks[:0]
    # Of the peaks that are labellings of one another, the first will do.
    places, widths = np.sort(peaks.u[:, centres]), np.linalg.norm(peaks.frame, axis=2)
    alike = np.abs(places[:, None] - places).max(axis=2) < widths[:, centres].min(axis=1)
    kinds = np.flatnonzero(~np.tril(alike, -1).any(axis=1))
    if factorial(len(centres)) > _MOST_LABELLINGS:
        first, second, *_ = (chart.order[k] for k in centres)
        raise Unsupported(
            f"The {len(centres)} parts of the mixture have too many labellings. Put their centres "
            f"in order by their ranges, as in {second}: ({first}, oo)."
        )
    orders = np.tile(np.arange(len(chart.order)), (factorial(len(centres)), 1))
    orders[:, centres] = [*permutations(centres)]
    peak, order = np.repeat(kinds, len(orders)), np.tile(np.arange(len(orders)), len(kinds))
    values = np.column_stack([*chart.values(peaks.sample, peaks.u).values()])
    values = values[peak[:, None], orders[order]]
    u = chart.coordinates(ONLY, values[None], peaks.u[None, peak])[0][0]
    return Peaks.starts(peaks.sample[peak], u, _diagonal(widths[peak]))


def with_spikes(chart: Chart, peaks: Peaks) -> Peaks:
    """The peaks, and those on the spikes of the prior, to which no slope leads.

    Each parameter in turn is moved onto its spikes, from every peak that is known by then.
    """
    for k, s in enumerate(chart.order if chart.breaks.spikes and len(peaks.u) else ()):
        values = np.column_stack([*chart.values(peaks.sample, peaks.u).values()])
        others = {other: values[:, [j]] for j, other in enumerate(chart.order) if j != k}
        places = chart.breaks.zeros(chart.breaks.spikes, s, peaks.sample, others)
        line, column = np.nonzero(np.isfinite(places))
        if line.size:
            moved, origins = values[line], peaks[line]
            moved[:, k] = places[line, column]
            u = chart.coordinates(origins.sample, moved[:, None], origins.u[:, None])[0][:, 0]
            held = Peaks.starts(origins.sample, u, split(origins.frame, np.full(len(u), k))[1])
            held = climb(chart.log_density, held, _ROUNDS, True, chart.endless(held.sample, u))
            across = _ACROSS_A_SPIKE * np.linalg.norm(origins.frame, axis=2) * np.eye(u.shape[1])[k]
            starts = Peaks.starts(held.sample, held.u, np.dstack([across, held.frame]))
            peaks = peaks_from(chart, starts, peaks, several=True)
    return peaks


def sweeps(chart: Chart, best: Peaks, most: int) -> Peaks:
    """Peaks of the other parameters, with a change point or a mixture's centre held among the data.

    Such a parameter has a local peak at almost every datum, and no climb would cross them all.
    """
    found = best[:0]
    if not len(best.u):
        return found
    breaks = chart.breaks
    steps = [pair for pair in breaks.switches if len(symbols_in(pair[0]) & {*chart.order}) == 1]
    equations = breaks.summits or (steps if breaks.may_jump else [])
    values = {s: v[:, None] for s, v in chart.values(best.sample, best.u).items()}
    for k, s in enumerate(chart.order):
        others = {other: v for other, v in values.items() if other != s}
        knots = breaks.zeros(equations, s, best.sample, others, most)
        if knots.shape[1] < 2:
            continue
        wanted = np.full((*knots.shape, len(chart.order)), np.nan)
        wanted[..., k] = knots
        u = chart.coordinates(best.sample, wanted, best.u[:, None])[0]
        u[..., k] = np.where(u[..., k] == best.u[:, None, k], np.nan, u[..., k])
        spacing = np.abs(np.gradient(u[..., k], axis=1))
        if not breaks.summits:  # between the knots, and before the first
            u[..., k] -= spacing / 2
        line, column = np.nonzero(spacing > 0)
        _, given = split(best.frame, np.full(len(best.u), k))
        held = Peaks.starts(best.sample[line], u[line, column], given[line])
        held = climb(chart.log_density, held, _ROUNDS, True, chart.endless(held.sample, held.u))
        along = np.eye(len(chart.order))[k] * spacing[line, column, None]
        frame = np.concatenate([along[..., None], held.frame], axis=2)
        found += replace(held, frame=frame)
    return found[found.calm]
