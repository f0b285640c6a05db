"""The trapezoidal rule and plain summation, for many problems in lockstep.

They follow the one-point rules of the parent package, but never cut a range or call on mpmath.
A problem that would need either gets nan.
"""

from typing import NamedTuple

import numpy as np

from hellsym.numerics.quadrature.batch.totals import Floats, Indices, Mask, Sampler, Totals
from hellsym.numerics.quadrature.hidden import SPACING, hidden_depth
from hellsym.numerics.quadrature.survey import ORIGIN, SHAPELESS

ROUGH = 0.03  # the tolerance of values that only show where the mass lies
_FAR = np.array([16.0, 48.0, 160.0, 512.0])
_FARTHER = np.array([2e3, 8e3, 3e4, 1e5])
FINE_GRID: Floats = ORIGIN + np.r_[-_FAR[::-1], np.arange(-10, 10.1, 0.5), _FAR]
WIDE_GRID: Floats = np.r_[-_FARTHER[::-1], FINE_GRID, _FARTHER]
COARSE_GRID: Floats = ORIGIN + np.r_[-_FAR[2::-1], -5, -1.5, 0, 1.5, 5, _FAR[:3]]
_MARGIN = 5.0  # a part this far below the tolerance, as a logarithm, is left out
_NOTHING = -1e4  # a logarithm whose rounding is more than the tolerance
_STEEP = 8.0  # a slope of the logarithm beside a sampled peak; the true one may be far higher
_NOISIEST = 1e-7  # a greater change between two steps is never put down to rounding
_ROUNDED_AWAY = hidden_depth(np, [1e-14])
_LEVEL = 2.0  # a peak is found once its neighbours are less far below it, as a logarithm
_MOST_ZOOM = 2**28  # a bracket is narrowed by no greater factor
_CHEAP_ZOOM = 8  # that of each look, if nodes are cheap
_AT_ONCE = 256  # cheap nodes, which take about as long as the call that asks for them
_SHARPEST = 1e-5  # the width of a peak, relative to its s, below which the nodes' rounding shows
_FIRST_STEPS, _MOST_STEPS = 12, 1536
_FIRST_TERMS, _MOST_TERMS = 16, 2**13
_BOUNDED_TERMS = 8  # of each later run; a bound on the rounding costs far more than a term
SHORT_SUM = 1024  # terms; it is added to its end, however small they have become
_AROUND = np.arange(-1, 2)
_AHEAD = np.arange(0, np.sqrt(_MOST_TERMS / 2) + 1, 2) ** 2  # terms that show a hopeless sum


class Problems(NamedTuple):
    """Some problems, each with the same integrands over the whole line in s."""

    sample: Sampler
    density: Sampler
    """The same, where only the last integrand is wanted."""
    grid: Floats
    """The places at which the mass is first looked for."""
    hidden: Floats
    """The `hidden_depth` of each problem."""
    cheap: bool
    """Whether a node holds no further integrals."""


class MassLocation(NamedTuple):
    """Where the mass of each problem lies: at s = place + width·sinh(t), for first < t < last."""

    place: Floats
    width: Floats
    first: Floats
    last: Floats
    top: Floats
    """The largest logarithm that was seen of each integrand; −∞ if it was 0 everywhere."""
    longest_step: Floats
    """In t. A longer one might pass over mass that is hidden far out."""

    @property
    def usable(self) -> Mask:
        """Whether nodes can be placed."""
        known = np.isfinite(self.first + self.width) & (self.top < np.inf).all(axis=0)
        return known & (self.width > _SHARPEST * abs(self.place))


def scanned(problems: Problems) -> Floats:
    """The sizes on the grid; nan where floats may have rounded an extreme parameter away."""
    nodes = np.broadcast_to(problems.grid, (len(problems.hidden), len(problems.grid)))
    rough = np.full(nodes.shape, ROUGH)
    sizes = problems.sample(np.arange(len(nodes)), nodes, rough, False).size
    if len(rows := np.flatnonzero(problems.hidden > _ROUNDED_AWAY)):
        size, _, error = (
            field[-1] for field in problems.density(rows, nodes[rows], rough[rows], True)
        )
        sizes[:, rows] = np.where((error >= 1) & (size > SHAPELESS), np.nan, sizes[:, rows])
    return sizes


def located(problems: Problems, sizes: Floats, tolerance: Floats) -> MassLocation:
    """From the sizes on the grid, climb to the highest peak of the last integrand."""
    # Logarithms that are so large leave nothing but rounding in a quotient such as φ(x)/Φ(x).
    sizes[(sizes == np.inf) & (sizes[-1] < SHAPELESS)] = np.nan
    place, width, height = _climbed(problems, np.fmax(sizes[-1], -np.inf))
    ends = _live_range(problems, sizes, height, np.log(tolerance) - _MARGIN)
    # Beside a broad peak, the finest detail lies where the coordinate bends.
    broad = width > 4 + abs(place) / 10
    place, width = np.where(broad, 0, place), np.where(broad, 2, width)
    first, last = (np.arcsinh((end - place) / width) for end in ends)
    top = np.fmax(height, np.fmax.reduce(sizes, axis=2))
    top[(top == -np.inf) & np.isnan(sizes).any(axis=2)] = np.nan
    far = np.minimum(problems.hidden, np.maximum(place - ends[0], ends[1] - place))
    return MassLocation(place, width, first, last, top, SPACING / far)


def integrals(problems: Problems, tolerance: Floats, hasty: bool) -> Totals:
    """Over the whole line in s.

    Each halving of the step nearly doubles the digits. ``hasty`` relies on that to save the last.
    """
    mass = located(problems, scanned(problems), tolerance)
    place, width, top = mass.place, mass.width, mass.top
    first, last = mass.first[:, None], mass.last[:, None]
    # What is too small to measure counts as an error, and so as nothing beside what is not.
    tiny = (top < _NOTHING).all(axis=0)
    result = Totals(np.where(tiny, top, np.nan), np.zeros_like(top), np.ones_like(top))
    rows = np.flatnonzero(mass.usable & ~tiny)

    def terms(rows: Indices, fractions: Floats, tolerances: Floats, bounded: bool) -> Totals:
        t = first[rows] + (last - first)[rows] * fractions
        size, ratio, error = problems.sample(
            rows, place[rows, None] + width[rows, None] * np.sinh(t), tolerances, bounded
        )
        stretch = (width[:, None] * (last - first))[rows] * np.cosh(t)
        return Totals(size + np.log(stretch), ratio, error)

    fewest = (mass.last - mass.first) / mass.longest_step
    ahead: dict[int, tuple[Indices, Totals]] = {}

    def midpoints(rows: Indices, steps: int, tolerances: Floats) -> Totals:
        """While they are few, those of the next halvings are found in the same call."""
        if steps not in ahead:
            levels = [steps]
            while problems.cheap and len(rows) * (sum(levels) + 2 * levels[-1]) <= _AT_ONCE:
                levels.append(2 * levels[-1])
            fractions = np.concatenate([(np.arange(n) + 0.5) / n for n in levels])
            found = terms(rows, fractions, tolerances, False)
            for n in levels:
                ahead[n] = rows, Totals(*(field[..., n - steps : 2 * n - steps] for field in found))
        known, found = ahead.pop(steps)
        return found if len(known) == len(rows) else found.take(np.searchsorted(known, rows))

    steps, before = _FIRST_STEPS, np.ones(len(rows))
    tolerances = np.broadcast_to(tolerance[rows, None], (len(rows), steps))
    found = terms(rows, np.arange(steps) / steps, tolerances, True)
    total = found.summed()
    shares = None if problems.cheap else _shares(found)
    while len(rows) and steps < _MOST_STEPS:
        if shares is not None:  # a node that adds little needs few digits of the integrals in it
            around = np.maximum(shares, np.roll(shares, -1, axis=1))
            tolerances = np.minimum(tolerance[rows, None] / (around * steps).clip(max=1), ROUGH)
        found = midpoints(rows, steps, tolerances)
        middle = found.summed()
        both = total + middle
        old, new = (part.ratio * np.exp(part.size - both.size) for part in (total, middle))
        change = np.where(both.size == -np.inf, 0, abs(new - old)).max(axis=0)
        total = Totals(both.size, both.ratio, np.maximum(total.error, middle.error))
        error = change**1.5 if hasty else change
        # More nodes cannot remove a change that is the integrand's own rounding.
        noisy = (change <= total.error.max(axis=0)) & (change < _NOISIEST)
        steady = ((before < 0.05) & (2 * steps >= fewest[rows])) | (tolerance[rows] > ROUGH / 100)
        settled = (noisy | (error <= tolerance[rows])) & steady
        answer = Totals(total.size - np.log(2 * steps), total.ratio, total.error + error)
        result.put(rows[settled], answer.take(settled))
        going = ~settled & (change == change)
        if shares is not None:
            shares = np.stack([shares, _shares(found)], axis=-1).reshape(len(rows), -1)[going] / 2
        rows, total, before, steps = rows[going], total.take(going), change[going], 2 * steps
    return result


def _shares(terms: Totals) -> Floats:
    """The largest fraction that each node has of any integrand."""
    shares = np.nan_to_num(np.exp(terms.size - terms.summed().size[..., None]))
    return np.asarray(shares.max(axis=0))


def _climbed(problems: Problems, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """The place, the width and the height of the highest peak, on ever finer grids; or nan."""
    place, width, height = np.full((3, len(sizes)), np.nan)
    zoom = _CHEAP_ZOOM if problems.cheap else 2
    fractions = np.arange(1, zoom) / zoom
    rows, places = np.arange(len(sizes)), np.broadcast_to(problems.grid, sizes.shape)
    for _ in range(1 + int(np.log(_MOST_ZOOM) / np.log(zoom))):
        top = sizes.argmax(axis=1)
        around = np.arange(len(rows))[:, None], top.clip(1, sizes.shape[1] - 2)[:, None] + _AROUND
        (a, b, c), (before, peak, after) = places[around].T, sizes[around].T
        inside = (top == around[1][:, 1]) & np.isfinite(peak)
        place[rows], height[rows] = b, np.where(inside, peak, np.nan)
        level = sizes >= peak[:, None] - _LEVEL
        # The run of samples about the peak that are nearly level with it.
        runs = np.cumsum(~level, axis=1)
        span = np.ptp(np.where(level & (runs == runs[around][:, 1:2]), places, b[:, None]), axis=1)
        found = inside & level[around].all(axis=1)
        width[rows[found]] = np.minimum(span / 2, 2 + abs(b) / 4)[found]
        if not (going := inside & ~found).any():
            break
        rows, (a, b, c, before, peak, after) = (
            rows[going],
            (column[going, None] for column in (a, b, c, before, peak, after)),
        )
        left, right = a + (b - a) * fractions, b + (c - b) * fractions
        nodes = np.hstack([left, right])
        new = problems.density(rows, nodes, np.full(nodes.shape, ROUGH), False).size[-1]
        places = np.hstack([a, left, b, right, c])
        sizes = np.hstack([before, new[:, : zoom - 1], peak, new[:, zoom - 1 :], after])
    return place, width, height


def _live_range(
    problems: Problems, sizes: Floats, height: Floats, depth: Floats
) -> tuple[Floats, Floats]:
    """The grid points beyond which nothing matters; nan if a peak may hide out there.

    A sample matters if it is high enough, or if a tail has stopped falling there.
    """
    grid, known = problems.grid, np.fmax(sizes, -np.inf)
    tops = known.max(axis=2)
    highest = (known == tops[..., None]) & (known > -np.inf)
    tops[-1] = height
    masses = np.where(sizes > SHAPELESS, sizes, np.nan) + np.log1p(abs(grid))
    hidden = problems.hidden[:, None] * (abs(grid) > _FAR[0] / 1.5)
    live = highest | (known + np.log1p(abs(grid)) + hidden > (tops + depth)[..., None])
    rises, beyond = np.diff(masses), np.cumsum(highest, axis=2)[..., :-1] > 0
    live[..., 1:] |= beyond & (rises > 0)
    live[..., :-1] |= ~beyond & (rises < 0)
    live = live.any(axis=0)
    first, last = live.argmax(axis=1) - 1, len(grid) - live[:, ::-1].argmax(axis=1)
    inside = (first[:, None] <= np.arange(len(grid))) & (np.arange(len(grid)) <= last[:, None])
    unknown = (np.isnan(sizes) & inside) | (_steep_peaks(grid, sizes) & ~live)
    doubtful = unknown.any(axis=(0, 2)) | (first < 0) | (last >= len(grid))
    return np.where(doubtful, np.nan, grid[first]), grid[last.clip(max=len(grid) - 1)]


def _steep_peaks(grid: Floats, sizes: Floats) -> Mask:
    """The samples that stand so far above a neighbour that the true peak may be much higher."""
    # Far out, rounding makes a small factor vanish here and there, and that is no valley.
    sizes = np.where((sizes == -np.inf) & (abs(grid) > 2 * _FAR[0]), np.nan, sizes)
    edge = np.full((*sizes.shape[:2], 1), -np.inf)
    padded = np.concatenate([edge, sizes, edge], axis=2)
    before, after = padded[..., :-2], padded[..., 2:]
    gaps = np.maximum(np.concatenate([[1], np.diff(grid), [1]]), 1)
    fall = np.maximum((sizes - before) / gaps[:-1], (sizes - after) / gaps[1:])
    return np.asarray((sizes > before) & (sizes >= after) & (fall > _STEEP) & (sizes > SHAPELESS))


def sums(sample: Sampler, tolerance: Floats, count: Floats) -> Totals:
    """Over 0 ≤ k < ``count``, in runs of doubling length, until the terms have died for good."""

    def terms(rows: Indices, k: Floats, tolerances: Floats, bounded: bool) -> Totals:
        nodes = np.minimum(k, count[rows, None] - 1)
        found = sample(rows, nodes, np.broadcast_to(tolerances[:, None], nodes.shape), bounded)
        return found._replace(size=np.where(k < count[rows, None], found.size, -np.inf))

    def sizes(rows: Indices, k: Floats) -> Floats:
        return terms(rows, k, np.full(len(rows), ROUGH), False).size

    def is_hopeless(rows: Indices) -> Mask:
        """Whether the terms still matter where the last run would begin."""
        ahead = sizes(rows, _AHEAD)
        level = np.fmax.reduce(ahead, axis=2) + np.log(tolerance[rows])
        return np.asarray(((ahead[..., -1] > level) | np.isnan(ahead[..., 0])).any(axis=0))

    def revives(rows: Indices) -> Mask:
        """Whether terms that have become small rise again farther out, as in a mixture."""
        far = np.ceil(done * 2 ** np.arange(0, 16, 0.5))
        masses = sizes(rows, far) + np.log(far)
        rises = (np.diff(masses) > 0).any(axis=2) | (masses[..., 0] > result.size[:, rows])
        return np.asarray(rises.any(axis=0))

    rows, done = np.arange(len(count)), int(min(_FIRST_TERMS, count.max()))
    result = terms(rows, np.arange(float(done)), tolerance, False).summed()
    if len(long := rows[count > _MOST_TERMS]):
        result.size[:, long[is_hopeless(long)]] = np.nan
    examined, ends = [np.arange(float(done))], np.full(len(count), done)
    while done < _MOST_TERMS:
        if not len(rows := rows[(count[rows] > done) & ~np.isnan(result.size[:, rows]).any(0)]):
            break
        k = np.arange(done, min(2 * done, count[rows].max()), dtype=float)
        run = terms(rows, k, tolerance[rows], False).summed()
        result.put(rows, total := result.take(rows) + run)
        examined.append(k[:: max(len(k) // _BOUNDED_TERMS, 1)])
        ends[rows] = done = 2 * done
        small = (run.size <= total.size + np.log(tolerance[rows]) - _MARGIN).all(axis=0)
        if len(dying := rows[small & (count[rows] > SHORT_SUM)]):
            rows = np.setdiff1d(rows, dying[~revives(dying)])
    result.size[:, rows[count[rows] > done]] = np.nan
    if len(rows := np.flatnonzero(~np.isnan(result.size).any(axis=0))):
        k = np.concatenate(examined)
        some = terms(rows, k, tolerance[rows], True)
        stood_for = np.where(k < ends[rows, None], np.log(np.diff(k, append=k[-1] + 1)), -np.inf)
        rounding = some._replace(size=np.fmax(some.size + stood_for, -np.inf)).summed().error
        result.error[:, rows] = np.maximum(result.error[:, rows], rounding)
    return result
