"""Newton's method for many peaks at once, each in its own units.

A *frame* is a matrix whose columns are the axes of a normal law fitted to a peak. Differences are
taken across most of a standard deviation along those axes, and the frame is then corrected by the
curvature found. So the method does not see the units of the data, rounding, kinks or small jumps.
A frame with fewer columns than rows confines the climb to a slice of the space.

SciPy's optimisers take one problem at a time, and a study of coverage has many thousands.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from hellsym.inference.columns import Columns
from hellsym.likelihood.values import Array

LogDensity = Callable[[Array, Array], Array]
"""From samples, and a row of points for each, to logs."""

_STRIDE = 0.7
"""Of the differences, in standard deviations."""
_MULTIPLES = np.array([1, 1 / 64, 1 / 16, 1 / 4, 3, 12, 0])
"""Of Newton's step, to try."""
_LEAP = 2.0
"""The longest step in a logarithm, near the origin."""
_STILL_RISING = 2.0
"""A climb that gains so much in one step, in logs, is not calm."""
_MOST_GROWTH, _MOST_SHRINKING = 8.0, 30.0
"""Of an axis, in one round."""
_CLOSE_FIT, _ROUGH_FIT = 0.33, 1.0
"""The log of a curvature, and the step in deviations, at which a climb may end."""
_DEGENERATE = 1e-14
"""A frame that is so much thinner than it is long has no inverse in floats."""
_CLIFF = 10.0
"""A side that falls so many times as far as the other says nothing of the width of the mass."""
_SLACK = 0.5
"""Newton's own step is taken even if it ends this much lower: it aims at the middle of the mass."""


@dataclass(frozen=True)
class Peaks(Columns):
    """Points with their frames."""

    sample: Array
    u: Array
    frame: Array
    log_density: Array
    calm: Array
    """Whether the climb had stopped rising and widening at its end."""
    settled: Array
    """Whether its frame fitted then, and its step was short."""

    @classmethod
    def starts(cls, sample: Array, u: Array, frame: Array) -> "Peaks":
        """Points to climb from."""
        return cls(sample, u, frame, np.full(len(u), -np.inf), *np.zeros((2, len(u)), bool))

    def highest_first(self) -> "Peaks":
        """Sample by sample, in descending order of density."""
        return self[np.lexsort([-self.log_density, self.sample])]

    def first_of_each(self) -> "Peaks":
        """The first point of each sample."""
        return self[np.unique(self.sample, return_index=True)[1]]

    @property
    def height(self) -> Array:
        """The log of the mass in the frame's slice, by Laplace's method, less a constant."""
        if not self.frame.shape[2]:
            return self.log_density
        if self.frame.shape[1] == self.frame.shape[2]:
            return np.asarray(self.log_density + np.linalg.slogdet(self.frame)[1])
        axes = np.diagonal(np.linalg.qr(self.frame, mode="r"), axis1=1, axis2=2)
        return np.asarray(self.log_density + np.log(np.abs(axes)).sum(axis=1))


def climb(
    f: LogDensity, starts: Peaks, rounds: int, rough: Array | bool, linear: Array | bool = False
) -> Peaks:
    """Go uphill until the frame fits and the step is short, or for so many rounds.

    The coordinates are logarithms, bar the ``linear`` ones. A step in a logarithm is kept short, so
    that it does not leap across a valley.
    """
    sample, u, frame = starts.sample, starts.u.copy(), starts.frame.copy()
    logs, (calm, settled) = np.full(len(u), -np.inf), np.zeros((2, len(u)), bool)
    stencil, live = _stencil(frame.shape[2]), np.arange(len(u))
    allowed = np.broadcast_to(np.where(rough, _ROUGH_FIT, _CLOSE_FIT), len(u))
    linear, growing = np.broadcast_to(linear, u.shape), np.ones(len(u))
    for _ in range(rounds):
        values = f(sample[live], u[live, None] + _STRIDE * stencil @ frame[live].swapaxes(1, 2))
        logs[live], calm[live] = values[:, 0], False
        live, values = live[found := np.isfinite(values[:, 0])], values[found]
        curvature, axes, slope = _quadratic(values, frame.shape[2])
        newton = slope / np.maximum(np.abs(curvature), _MOST_GROWTH**-2)
        step = (frame[live] @ axes @ newton[..., None])[..., 0]
        gain = (slope * newton).sum(axis=1) / 2
        scale = (np.abs(curvature) ** -0.5).clip(1 / _MOST_SHRINKING, _MOST_GROWTH)
        frame[live] = frame[live] @ (axes * scale[:, None]) @ axes.swapaxes(1, 2)
        # On a flat top the frame grows and shrinks by turns. If it only grows, there is no top.
        growing[live] = (growing[live] + 1) * (scale == _MOST_GROWTH).any(axis=1)
        calm[live] = ~np.isnan(values).any(axis=1) & (growing[live] < 2)
        misfit = np.column_stack([np.abs(np.log(curvature)), np.sqrt(2 * gain)]).max(axis=1)
        settled[live] = done = calm[live] & (misfit < allowed[live])
        u[live[done]] += step[done]
        logs[live[done]] += gain[done]
        live, step, before = live[~done], step[~done], logs[live[~done]]
        if not live.size:
            break
        u[live], logs[live] = _search_line(f, sample[live], u[live], before, step, linear[live])
        calm[live] &= logs[live] < before + _STILL_RISING
    sound = is_wider(frame / np.linalg.norm(frame, axis=2, keepdims=True), _DEGENERATE)
    return Peaks(sample, u, frame, logs, calm & sound, settled & sound)


def _search_line(
    f: LogDensity, sample: Array, u: Array, logs: Array, step: Array, linear: Array
) -> tuple[Array, Array]:
    """The highest points among some multiples of Newton's step, and the logs there."""
    longest = np.where(linear, np.inf, _LEAP + np.abs(u) / 2)
    room = (longest / np.abs(step)).min(axis=1, keepdims=True)
    multiples = np.minimum(np.minimum(room, 1) * _MULTIPLES, room)
    tried = f(sample, u[:, None] + multiples[:, :-1, None] * step[:, None])
    tried = np.column_stack([np.fmax(tried, -np.inf), logs])
    best = np.arange(len(u)), (tried + _SLACK * (_MULTIPLES == 1)).argmax(axis=1)
    return u + multiples[best][:, None] * step, tried[best]


def is_wider(frame: Array, least: float) -> Array:
    """Whether every axis of a frame is longer than ``least``."""
    finite = np.nan_to_num(frame, posinf=0, neginf=0)  # LAPACK may never return from an infinity
    return np.asarray((np.linalg.svd(finite, compute_uv=False) > least).all(axis=1))


@cache
def _pairs(size: int) -> tuple[Array, ...]:
    return np.triu_indices(size, 1)


@cache
def _stencil(size: int) -> Array:
    """The origin; each axis and each sum of two; and the same reversed."""
    axes, (i, j) = np.eye(size), _pairs(size)
    half = np.vstack([axes, axes[i] + axes[j]])
    return np.vstack([np.zeros((1, size)), half, -half])


def _quadratic(values: Array, size: int) -> tuple[Array, Array, Array]:
    """From the values on a stencil: the principal curvatures, their axes, and the slope on each."""
    # Far from the mass the logs are huge, and only differences on their own scale have digits.
    rises = (values[:, 1:] - values[:, :1]) / np.maximum(1, 1e-8 * np.abs(values[:, :1]))
    pairs = rises.reshape(len(rises), 2, rises.shape[1] // 2).swapaxes(0, 1)
    known = np.isfinite(pairs) & ~(pairs < -_CLIFF * (1 + np.abs(pairs[::-1])))
    # A point beyond a wall or a cliff counts as clearly lower than the one opposite.
    forth, back = np.where(known, pairs, -2 - np.abs(np.where(known, pairs, 0))[::-1]).clip(-1e100)
    bends = -(forth + back) / _STRIDE**2
    hessian, (i, j), k = np.zeros((len(values), size, size)), _pairs(size), np.arange(size)
    hessian[:, k, k] = bends[:, :size]
    hessian[:, j, i] = (bends[:, size:] - bends[:, i] - bends[:, j]) / 2
    hessian = np.nan_to_num(hessian).clip(-1e150, 1e150)
    curvature, axes = (hessian[:, 0], hessian * 0 + 1) if size == 1 else np.linalg.eigh(hessian)
    slope = (forth - back)[:, None, :size] / (2 * _STRIDE)
    return curvature, axes, (slope @ axes)[:, 0]


def split(frame: Array, axis: Array) -> tuple[Array, Array]:
    """One deviation along a coordinate, as the others follow it; and the frame of its slice."""
    each = np.arange(len(frame))
    turned = frame @ np.linalg.qr(frame[each, axis, :, None], mode="complete")[0]
    turned[each, axis, 1:] = 0
    return turned[:, :, 0] * np.sign(turned[each, axis, :1]), turned[:, :, 1:]
