"""Mixtures of Student laws, one for each of many samples, to propose points from."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from hellsym.inference.columns import Columns
from hellsym.inference.sampling.sobol import sobol
from hellsym.inference.survey.climbing import Peaks
from hellsym.likelihood.values import Array

_DEGREES = 8
"""Of freedom: tails heavier than exponential, which is how a power law falls in the chart."""
_AT_ONCE = 2**17
_LEAST_POWER = 15
"""Every posterior takes at least 2 to this power of points, so no fewer are made."""
_ADDED = 0.1
"""The share of the weight that goes to the components that are added at one time."""
_WIDENING, _EVENING = 3.0, 0.3
"""For a wide copy: the factor of its frame, and the power of its weight."""
_KEPT = 0.15
"""The share of its first weight that a component keeps, so that the tails stay covered."""


@dataclass(frozen=True)
class Mixture(Columns):
    """Arrays with an axis for the samples, and then one for the components."""

    centres: Array
    frames: Array
    weights: Array
    first_weights: Array

    @classmethod
    def of(cls, peaks: Peaks, weights: Array, sample: Array) -> "Mixture":
        """A component at each peak, for each of the samples. Every one must have a peak."""
        order = np.argsort(peaks.sample, kind="stable")
        start, stop = (
            np.searchsorted(peaks.sample[order], sample, side) for side in ("left", "right")
        )
        k = start[:, None] + np.arange((stop - start).max())
        index = order[np.minimum(k, stop[:, None] - 1)]
        weights = weights[index] * (k < stop[:, None])
        weights /= weights.sum(axis=1, keepdims=True)
        return cls(peaks.u[index], peaks.frame[index], weights, weights)

    def draw(self, blocks: Array, size: int) -> Array:
        """Points from blocks of Sobol's sequence. Each sample has a row of the blocks' numbers.

        The first coordinate of a point picks its component, and the others its place there.
        """
        count, _, dimension = self.centres.shape
        power = max(int((blocks.max() + 1) * size - 1).bit_length(), _LEAST_POWER)
        points = _standard_points(dimension, power).reshape(-1, size, dimension + 1)[blocks]
        points, line = points.reshape(count, -1, dimension + 1), np.arange(count)[:, None]
        levels, standard = points[..., 0], points[..., 1:]
        k = np.searchsorted((np.cumsum(self.weights, axis=1) + line).ravel(), levels + line)
        k = (k - line * self.weights.shape[1]).clip(0, self.weights.shape[1] - 1)
        steps = np.einsum("snij,snj->sni", self.frames[line, k], standard)
        return np.asarray(self.centres[line, k] + steps)

    def log_density(self, u: Array) -> Array:
        """Less a constant, at a row of points for each sample."""
        across = max(16, _AT_ONCE // self.centres[0].size)
        down = max(1, across // u.shape[1])
        found = np.empty(u.shape[:2])
        for i in range(0, len(u), down):
            own = self[slice(i, i + down)]
            for j in range(0, u.shape[1], across):
                _, parts, shift = own._parts(u[i : i + down, j : j + across])
                found[i : i + down, j : j + across] = np.log(parts.sum(axis=1)) + shift
        return found

    def adapted(self, u: Array, weights: Array) -> "Mixture":
        """One step of EM towards weighted points. A component with few of them stays put."""
        dimension = u.shape[2]
        z, parts, _ = self._parts(u)
        share = np.nan_to_num(parts / parts.sum(axis=1, keepdims=True)) * weights[:, None]
        mass = share.sum(axis=2)
        effective = np.nan_to_num(mass**2 / (share**2).sum(axis=2))
        trust = (effective / (effective + 3 * dimension))[..., None]
        pull = np.nan_to_num(share / mass[..., None]) * (_DEGREES + dimension)
        pull /= _DEGREES + (z**2).sum(axis=2)
        move = trust * np.nan_to_num((z @ pull[..., None])[..., 0] / pull.sum(2, keepdims=True))
        z = z - move[..., None]
        scatter = (z * pull[:, :, None]) @ z.swapaxes(2, 3)
        scatter = trust[..., None] * scatter + (1 - trust[..., None]) * np.eye(dimension)
        return Mixture(
            self.centres + (self.frames @ move[..., None])[..., 0],
            self.frames @ np.linalg.cholesky(scatter),
            (1 - _KEPT) * mass / mass.sum(axis=1, keepdims=True) + _KEPT * self.first_weights,
            self.first_weights,
        )

    def widened(self) -> "Mixture":
        """With half of the weight on wide copies of the components, the light ones favoured."""
        even = self.weights**_EVENING
        weights = np.hstack([self.weights, even / even.sum(axis=1, keepdims=True)]) / 2
        frames = np.hstack([self.frames, _WIDENING * self.frames])
        return Mixture(np.hstack([self.centres] * 2), frames, weights, weights)

    def frames_near(self, u: Array) -> Array:
        """For some points of the one sample, the frame of the component that is densest at each."""
        return np.asarray(self.frames[0, self._parts(u[None])[1][0].argmax(axis=0)])

    def with_components(self, points: Peaks, masses: Array) -> "Mixture":
        """The mixture of one sample, with a new component at each point."""
        new = _ADDED * masses[None] / masses.sum()
        return Mixture(
            np.hstack([self.centres, points.u[None]]),
            np.hstack([self.frames, points.frame[None]]),
            np.hstack([(1 - _ADDED) * self.weights, new]),
            np.hstack([(1 - _ADDED) * self.first_weights, new]),
        )

    def _parts(self, u: Array) -> tuple[Array, Array, Array]:
        """The points in each component's own units; its weighted density there, over exp(shift)."""
        to_units, heights, shift = self._standardising
        count, components, dimension = self.centres.shape
        offsets = np.dstack([u - self.centres[:, :1], np.ones(u.shape[:2])])
        z = (to_units @ offsets.swapaxes(1, 2)).reshape(count, components, dimension, -1)
        ratio = _DEGREES / (_DEGREES + np.einsum("skdn,skdn->skn", z, z))
        parts = heights * (np.sqrt(ratio) if dimension % 2 else np.ones_like(ratio))
        for _ in range((_DEGREES + dimension) // 2):  # which is quicker than a power
            parts *= ratio
        return z, parts, shift

    @cached_property
    def _standardising(self) -> tuple[Array, Array, Array]:
        """The affine maps to the components' units, stacked; and their heights, over exp(shift)."""
        inverse = np.linalg.inv(self.frames)
        origins = inverse @ (self.centres[:, :1] - self.centres)[..., None]
        maps = np.concatenate([inverse, origins], axis=3)
        logs = np.log(self.weights) - np.linalg.slogdet(self.frames)[1]
        shift = logs.max(axis=1, keepdims=True)
        return maps.reshape(len(maps), -1, maps.shape[3]), np.exp(logs - shift)[..., None], shift


@lru_cache(maxsize=8)
def _standard_points(dimension: int, power: int) -> Array:
    """Sobol's points, with all coordinates but the first taken to Student's standard law."""
    uniform = sobol(dimension + 2, power)
    # The quantile of χ² is slow, and its log is nearly a straight line in the normal score.
    scores, grid = special.ndtri(uniform[:, 1:]), np.linspace(-6.5, 6.5, 4001)
    squares = np.interp(scores[:, -1], grid, np.log(special.chdtri(_DEGREES, special.ndtr(grid))))
    student = scores[:, :-1] * np.sqrt(_DEGREES / np.exp(squares))[:, None]
    return np.column_stack([uniform[:, 0], student])
