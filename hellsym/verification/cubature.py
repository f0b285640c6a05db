"""Integrals over a box, for many rows at once, by randomly shifted lattice rules.

The integrand vanishes smoothly at the faces, so a lattice converges quickly on it. A few small
passes first learn where along each axis the integrand lies, and the points are then drawn there
(Lepage's VEGAS). The spread between shifts gives the error. The shifts are seeded.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from hellsym.verification.floats import Array

RowIntegrand = Callable[[Array, list[Array]], Sequence[Array]]
"""From some rows, and coordinates of shape (rows, points), to two functions ≥ 0."""

_BINS, _REFINED = 48, 16  # on a unit of an axis; and the steps into which each is interpolated
_KNOTS, _MOST_KNOTS = 16, 2**17  # for each of those steps; and in all
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
_FLATTENING = 0.7, 0.02
"""A lattice does best on a density that is flatter than the integrand. These are the power of the
integrand, and the share of the points that is spread evenly."""
_PILOTS, _PILOT_POINTS = 3, 2**13
_FIRST_POINTS, _LEAST_FOR_A_ROW = 2**14, 8
_EFFORT = 500  # a pass has at most _EFFORT / tolerance points
_FEW_ROWS = 16  # two shifts show the error of a sum over more rows than this
_CHUNK = 2**14
_SIGMAS = 3  # standard errors, that make the reported error
_FUNCTIONS = 2  # the integrands of d² and of the mass
_EMPHASIS = np.array([3, 1])  # their shares of the points: the mass is only a check
_ALLOCATION = 0.5  # a row of four times the share gets twice the points


class RowIntegrals(NamedTuple):
    """The integrals of each function on each row, and the error of their weighted sums."""

    values: Array
    errors: Array
    points: int


class _Axis:
    """A density on (0, length) from which one coordinate is drawn."""

    def __init__(self, histogram: Array, power: float = 1, floor: float = 0) -> None:
        smooth = np.convolve(histogram / (histogram.sum() or 1), _SMOOTHING, "same") ** power
        smooth = smooth / (smooth.sum() or 1) + floor / len(smooth)
        fine = (np.arange(len(smooth) * _REFINED) + 0.5) / _REFINED - 0.5
        shares = np.exp(np.interp(fine, np.arange(len(smooth)), np.log(smooth)))
        # The map is linear between equally likely knots, so that a point finds its cell at once.
        below = np.r_[0, np.cumsum(shares)] / shares.sum()
        places = np.arange(len(below)) / (_BINS * _REFINED)
        count = min(_KNOTS * len(shares), max(_MOST_KNOTS, len(shares)))
        self._knots = np.interp(np.linspace(0, 1, count + 1), below, places)
        self._slopes = np.diff(self._knots)

    def drawn(self, u: Array) -> tuple[Array, Array]:
        """The coordinates at these probabilities, and their weights."""
        scaled = u * (len(self._slopes) - 1e-6)
        cell = scaled.astype(np.intp)
        slope = self._slopes.take(cell)
        return self._knots.take(cell) + slope * (scaled - cell), slope * len(self._slopes)


def cubature(
    integrand: RowIntegrand, lengths: Sequence[int], weights: Array, tolerance: float
) -> RowIntegrals:
    """Integrate over Π(0, length), until the weighted sum of the first function is accurate.

    A row gets points by its share of that sum. The shares come from a pass of their own: to choose
    by the estimates that are kept would keep those that are too low.
    """
    shifts, random = 2 if len(weights) > _FEW_ROWS else 8, np.random.default_rng(0)
    axes = _adapted(integrand, lengths, weights, random)

    def averages(rows: Array, size: int, shifts: int) -> Array:
        sums = np.zeros((shifts, _FUNCTIONS, len(weights)))
        for chunk, _, values in _passes(integrand, axes, rows, size, shifts, random):
            by_shift = values.reshape(_FUNCTIONS, len(chunk), shifts, -1).sum(-1)
            sums[..., chunk] += np.moveaxis(by_shift, -1, 0)
        return sums[..., rows] / size

    rough = averages(np.arange(len(weights)), _LEAST_FOR_A_ROW, 1)
    shares = (rough[0, 0] * weights + 1e-300) ** _ALLOCATION
    shares += shares.mean()  # that pass may have missed a row's mass
    wanted = max(_FIRST_POINTS / shifts, 8 * max(lengths), _LEAST_FOR_A_ROW * len(weights))
    estimates, points = np.zeros((shifts, _FUNCTIONS, len(weights))), 0
    before = np.zeros(len(weights), int)
    while not before.any() or shifts * wanted <= _EFFORT / tolerance:
        due = np.maximum(wanted * shares / shares.sum(), _LEAST_FOR_A_ROW)
        sizes = 2 ** np.rint(np.log2(due)).astype(int)
        for size in np.unique(sizes[new := sizes > before]).tolist():
            rows = np.flatnonzero(new & (sizes == size))
            estimates[..., rows] = averages(rows, size, shifts)
        points += shifts * int(sizes[new].sum())
        means = estimates.mean(0)
        errors = _SIGMAS * np.sqrt(estimates.var(0, ddof=1) @ weights**2 / shifts)
        if not errors[0] > tolerance * means[0] @ weights:
            break
        before, wanted = sizes, 4 * wanted
    return RowIntegrals(means, errors, points)


def _adapted(
    integrand: RowIntegrand, lengths: Sequence[int], weights: Array, random: np.random.Generator
) -> list[_Axis]:
    """For each axis, a density that gives each of the functions its share of the points."""
    axes = [_Axis(np.ones(length * _BINS)) for length in lengths]
    rows = np.arange(len(weights))
    size = _power_of_two(max(_PILOT_POINTS * len(lengths), _BINS * max(lengths)) / len(rows))
    for _ in range(_PILOTS):
        histograms = [np.zeros((_FUNCTIONS, length * _BINS)) for length in lengths]
        for chunk, coordinates, values in _passes(integrand, axes, rows, max(size, 4), 1, random):
            for histogram, v in zip(histograms, coordinates, strict=True):
                bins = (v * _BINS).astype(int).ravel()
                for counts, each in zip(histogram, values * weights[chunk, None], strict=True):
                    counts += np.bincount(bins, each.ravel(), len(counts))
        shares = (_EMPHASIS @ (h / (h.sum(1, keepdims=True) + 1e-300)) for h in histograms)
        axes = [_Axis(each, *_FLATTENING) for each in shares]
    return axes


def _passes(
    integrand: RowIntegrand,
    axes: list[_Axis],
    rows: Array,
    size: int,
    shifts: int,
    random: np.random.Generator,
) -> Iterator[tuple[Array, list[Array], Array]]:
    """Shifted lattices on each row, in chunks that fit the processor's cache."""
    lattice, step = _lattice(size, len(axes)), max(1, _CHUNK // size // shifts)
    for first in range(0, len(rows), step):
        chunk = rows[first : first + step]
        shift = random.random((len(axes), len(chunk), shifts, 1))
        for start in range(0, size, _CHUNK // shifts):
            shifted = lattice[:, None, None, start : start + _CHUNK // shifts] + shift
            us = shifted.reshape(len(axes), len(chunk), -1)
            drawn = [axis.drawn(u - (u >= 1)) for axis, u in zip(axes, us, strict=True)]
            coordinates, weights = zip(*drawn, strict=True)
            values = np.array(integrand(chunk, list(coordinates)))
            yield chunk, list(coordinates), values * reduce(np.multiply, weights)


def _power_of_two(least: float) -> int:
    return int(2 ** np.ceil(np.log2(max(least, 1))))


@lru_cache(maxsize=16)
def _lattice(size: int, dimension: int) -> Array:
    """Of some Korobov lattices, the one with the least error on a standard periodic function."""

    def points(generator: int) -> Array:
        steps = np.array([pow(generator, k, size) for k in range(dimension)])
        return (np.outer(steps, np.arange(size)) % size) / size

    def error(u: Array) -> float:
        return float(np.prod(1 + 2 * np.pi**2 * (u * u - u + 1 / 6), 0).mean())

    tries = range(1, 25)
    return min((points(int(size * (k * 0.6180339887 % 1)) | 1) for k in tries), key=error)
