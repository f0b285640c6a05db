"""Integrals over a box, for many rows at once, by randomly shifted lattice rules.

The integrand vanishes smoothly at the faces, so a lattice converges quickly on it. A few small
passes first learn where along each axis the integrand lies, and the points are then drawn there
(Lepage's VEGAS). The spread between shifts gives the error. The shifts are seeded.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hellsym.verification.floats import Array

RowIntegrand = Callable[[Array, list[Array]], Sequence[Array]]
"""From some rows, and coordinates of shape (rows, points), to two functions ≥ 0."""

_BINS, _REFINED = 48, 16  # on a unit of an axis; and the steps into which each is interpolated
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
_TEMPER = 0.7  # a lattice does best on a density that is somewhat flatter than the integrand
_FLOOR = 0.02  # the share of the points that stay evenly spread
_PILOTS, _PILOT_POINTS = 3, 2**13
_FIRST_POINTS, _LEAST_FOR_A_ROW = 2**14, 16
_EFFORT = 500  # no more points than this over the tolerance are added at once
_FEW_ROWS = 16  # two shifts show the error of a sum over more rows than this
_CHUNK = 2**14
_SIGMAS = 3
_FUNCTIONS = 2
_EMPHASIS = np.array([3, 1])  # the second function is only a check
_ALLOCATION = 0.5  # a row of four times the share gets twice the points


class RowIntegrals(NamedTuple):
    """The integrals of each function on each row, and the error of their weighted sums."""

    values: Array
    errors: Array
    points: int


class _Axis:
    """A density on (0, length) from which one coordinate is drawn."""

    def __init__(self, histogram: Array) -> None:
        smooth = np.convolve(histogram / (histogram.sum() or 1), _SMOOTHING, "same") ** _TEMPER
        smooth = smooth / (smooth.sum() or 1) + _FLOOR / len(smooth)
        fine = (np.arange(len(smooth) * _REFINED) + 0.5) / _REFINED - 0.5
        shares = np.exp(np.interp(fine, np.arange(len(smooth)), np.log(smooth)))
        self._shares = shares / shares.sum()
        self._starts = np.cumsum(self._shares) - self._shares

    def drawn(self, u: Array) -> tuple[Array, Array]:
        """The coordinates at these probabilities, and their weights."""
        cell = np.searchsorted(self._starts, u, "right") - 1
        share, steps = self._shares[cell], _BINS * _REFINED
        inside = np.minimum((u - self._starts[cell]) / share, 1 - 1e-9)
        return (cell + inside) / steps, 1 / (share * steps)


def cubature(
    integrand: RowIntegrand, lengths: Sequence[int], weights: Array, tolerance: float, beside: float
) -> RowIntegrals:
    """Integrate over Π(0, length), until the weighted sum of the first function is accurate.

    The tolerance is relative to that sum and what will be added ``beside`` it.
    A row gets points by its share of that sum. The shares come from a pass of their own: to
    choose by the estimates that are kept would keep those that are too low.
    """
    rows, random = np.arange(len(weights)), np.random.default_rng(0)
    axes = _adapted(integrand, lengths, weights, random)

    def averages(chosen: Array, size: int, shifts: int) -> Array:
        sums = np.zeros((shifts, _FUNCTIONS, len(rows)))
        for chunk, _, values in _passes(integrand, axes, chosen, size, shifts, random):
            by_shift = values.reshape(_FUNCTIONS, len(chunk), -1, shifts).sum(2)
            sums[..., chunk] += np.moveaxis(by_shift, -1, 0)
        return sums[..., chosen] / size

    shares = (averages(rows, _LEAST_FOR_A_ROW, 1)[0, 0] * weights + 1e-300) ** _ALLOCATION
    shares += shares.mean()  # that pass may have missed a row's mass
    shifts = 2 if len(rows) > _FEW_ROWS else 8
    wanted = max(_FIRST_POINTS / shifts, 8 * max(lengths), _LEAST_FOR_A_ROW * len(rows))
    sizes, points = np.zeros(len(rows), int), 0
    estimates = np.zeros((shifts, _FUNCTIONS, len(rows)))
    while True:
        due = 2 ** np.round(np.log2(np.maximum(wanted * shares / shares.sum(), _LEAST_FOR_A_ROW)))
        for size in np.unique(due[due > sizes]).astype(int).tolist():
            chosen = rows[(due == size) & (due > sizes)]
            estimates[..., chosen], sizes[chosen] = averages(chosen, size, shifts), size
            points += shifts * size * len(chosen)
        means = estimates.mean(0)
        errors = _SIGMAS * np.sqrt(estimates.var(0, ddof=1) @ weights**2 / shifts)
        wanted *= 2 if len(lengths) == 1 else 4
        if (
            not errors[0] > tolerance * (means[0] @ weights + beside)
            or shifts * wanted > _EFFORT / tolerance
        ):
            return RowIntegrals(means, errors, points)


def _adapted(
    integrand: RowIntegrand, lengths: Sequence[int], weights: Array, random: np.random.Generator
) -> list[_Axis]:
    """For each axis, a density that gives each of the functions its share of the points."""
    axes = [_Axis(np.ones(length * _BINS)) for length in lengths]
    rows = np.arange(len(weights))
    size = _power_of_two(max(_PILOT_POINTS * len(lengths), _BINS * max(lengths)) / len(rows))
    for _ in range(_PILOTS if len(lengths) > 1 else 1):
        histograms = [np.zeros((_FUNCTIONS, length * _BINS)) for length in lengths]
        for chunk, coordinates, values in _passes(integrand, axes, rows, max(size, 4), 1, random):
            for histogram, v in zip(histograms, coordinates, strict=True):
                bins = (v * _BINS).astype(int).ravel()
                for counts, each in zip(histogram, values * weights[chunk, None], strict=True):
                    counts += np.bincount(bins, each.ravel(), len(counts))
        axes = [_Axis(_EMPHASIS @ (h / (h.sum(1, keepdims=True) + 1e-300))) for h in histograms]
    return axes


def _passes(
    integrand: RowIntegrand,
    axes: list[_Axis],
    rows: Array,
    size: int,
    shifts: int,
    random: np.random.Generator,
) -> Iterator[tuple[Array, list[Array], Array]]:
    """Shifted lattices on each row, interleaved, in chunks that fit the processor's cache."""
    lattice, step = _lattice(size, len(axes)), max(1, _CHUNK // size // shifts)
    for first in range(0, len(rows), step):
        chunk = rows[first : first + step]
        shift = random.random((len(axes), len(chunk), 1, shifts))
        for start in range(0, size, _CHUNK // shifts):
            shifted = lattice[:, None, start : start + _CHUNK // shifts, None] + shift
            us = shifted.reshape(len(axes), len(chunk), -1)
            drawn = [axis.drawn(u - (u >= 1)) for axis, u in zip(axes, us, strict=True)]
            coordinates, weights = zip(*drawn, strict=True)
            values = np.array(integrand(chunk, list(coordinates)))
            yield chunk, list(coordinates), values * np.prod(weights, 0)


def _power_of_two(least: float) -> int:
    return int(2 ** np.ceil(np.log2(max(least, 1))))


@lru_cache(maxsize=16)
def _lattice(size: int, dimension: int) -> Array:
    """Of some Korobov lattices, the one with the least error on a standard periodic function."""

    def points(generator: int) -> Array:
        steps = np.array([pow(generator, k, size) for k in range(dimension)])
        return (np.outer(steps, np.arange(size)) & (size - 1)) / size

    def error(u: Array) -> float:
        return float(np.prod(1 + 2 * np.pi**2 * (u * u - u + 1 / 6), 0).mean())

    tries = range(1, 2 if dimension == 1 else 25)
    return min((points(int(size * (k * 0.6180339887 % 1)) | 1) for k in tries), key=error)
