"""A log density on the square [−1, 1]², as a Chebyshev series on each of some rectangles.

A *patch* whose series has not converged is cut: at the kinks of the density if it holds a few, and
otherwise in half. Most densities need one patch, and a curved ridge needs a few dozen.

The density is measured by its *depth*, the log of the factor by which it lies below its peak. A
patch that is deep all over need only show which way the mass lies, so its series is a rough one in
the log of the depth. A thin ridge could pass between its nodes. But a ridge runs on from a shallow
place, so a patch does not count as deep if it touches one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from numpy.polynomial import chebyshev

from hellsym.likelihood.values import Array
from hellsym.numerics.chebyshev import nodes_and_series

Depths = Callable[[Array], tuple[Array, Array]]
"""From rows of two coordinates to depths, which may be nan, and their rounding errors."""

TOLERANCE = 1e-7
_NOISIEST = 10
"""The greatest bound on the rounding of the depths, in tolerances."""
_FAINT, _ROUGHEST = 15.0, 1e-4
"""Within so much of the greatest depth that matters, the tolerance grows; but only to this."""
_DEEPEST = 1e12
_ERROR_OF_THE_DEEP, _SHARE = 0.05, 2e-7
"""The error given for a deep patch, and the share of the depth that is added to it. With less, the
step from one such patch to the next would be taken for the flank of a peak."""
_DEGREE, _DEGREE_IN_A_GAP = 16, 6
_KINKED = 0.01
"""Coefficients that fall to no less than this share, over their second half, may show a kink."""
_FEW_KINKS = 32
_NARROWEST = 2.0**-11
"""A patch that is so narrow and still rough holds a jump, a pole or a kink that is not known."""


@dataclass(frozen=True)
class _Patch:
    """A rectangle; and once it is fitted, a series in the depth or in the log of that."""

    lo: Array
    hi: Array
    degrees: tuple[int, ...] = (_DEGREE, _DEGREE)
    series: Array | None = None
    error: float = _ERROR_OF_THE_DEEP
    least: float | None = None
    """For a deep patch, its least depth."""

    @cached_property
    def nodes(self) -> Array:
        """A row of coordinates for each."""
        shares = np.meshgrid(*(nodes_and_series(k)[0] for k in self.degrees), indexing="ij")
        shares = (np.reshape(shares, (2, -1)).T + 1) / 2
        return np.asarray(self.lo * (1 - shares) + self.hi * shares)

    def series_of(self, values: Array) -> Array:
        """From the values at the nodes."""
        first, second = (nodes_and_series(k)[1] for k in self.degrees)
        return np.asarray(first.T @ values.reshape(len(first), -1) @ second)

    def touches(self, points: Array) -> bool:
        """Whether any of some rows lies inside it or on its border."""
        return bool(((self.lo <= points) & (points <= self.hi)).all(axis=1).any())


class Patchwork:
    """Fitted patches that tile the square."""

    def __init__(self, patches: list[_Patch], shallow: Array) -> None:
        self._patches = patches
        self.shallow = shallow
        """Rows of the coordinates of places that are known not to be deep."""
        self._corners = corners = np.array([[patch.lo, patch.hi] for patch in patches])
        self._borders = [np.unique(corners[..., axis]) for axis in (0, 1)]
        self._owners = np.empty([len(each) - 1 for each in self._borders], np.int16)
        """The patch that holds each cell of the grid of all the borders."""
        spans = [np.searchsorted(self._borders[axis], corners[..., axis]) for axis in (0, 1)]
        for k, (rows, columns) in enumerate(zip(*spans, strict=True)):
            self._owners[slice(*rows), slice(*columns)] = k

    def __call__(self, t: Array) -> tuple[Array, Array]:
        """The depths and their errors, at rows of coordinates inside the square."""
        cells = (np.searchsorted(b[1:-1], each) for b, each in zip(self._borders, t.T, strict=True))
        owner = self._owners[tuple(cells)]
        order = np.argsort(owner, kind="stable")
        starts = np.searchsorted(owner[order], np.arange(len(self._patches) + 1))
        lo, hi = self._corners[owner[order]].swapaxes(0, 1)
        first, second = chebyshev.chebvander(((2 * t[order] - lo - hi) / (hi - lo)).T, _DEGREE)
        found = np.empty((2, len(t)))
        for k in np.flatnonzero(np.diff(starts)):
            patch, own = self._patches[k], slice(starts[k], starts[k + 1])
            rows, columns = (degree + 1 for degree in patch.degrees)
            values = np.einsum("pk,pk->p", first[own, :rows] @ patch.series, second[own, :columns])
            if patch.least is not None:
                values = np.exp(values).clip(patch.least)
            found[0, order[own]], found[1, order[own]] = values, patch.error
        return found[0], np.where(found[1] < _ERROR_OF_THE_DEEP, 0, _SHARE * found[0]) + found[1]


def patchwork(
    f: Depths, depth: float, kinks: list[Array], shallow: Array, most: int
) -> Patchwork | None:
    """Fit the depths down to ``depth``, if a patchwork can.

    Args:
        f: The depths.
        depth: Beyond this, there is no mass to speak of.
        kinks: For each coordinate, the sorted values at which ``f`` may not be smooth.
        shallow: Rows of coordinates at which it is known not to be deep.
        most: How many values of ``f`` may be spent.
    """
    waiting, spent = [_Patch(-np.ones(2), np.ones(2))], 0
    fitted, deep = list[_Patch](), list[_Patch]()
    while waiting:
        sizes = np.cumsum([len(patch.nodes) for patch in waiting])
        if (spent := spent + sizes[-1]) > most:
            return None
        nodes = np.vstack([patch.nodes for patch in waiting])
        depths, noise = f(nodes)
        shallow = np.vstack([shallow, nodes[depths < depth]])
        parts = zip(waiting, *(np.split(a, sizes[:-1]) for a in (depths, noise)), strict=True)
        waiting = []
        for patch, own, blur in parts:
            if not (own < depth).any():
                deep.append(_as_deep(patch, own))
            elif (outcome := _fitted_or_cut(patch, own, blur, depth, kinks)) is None:
                return None
            else:
                (waiting if outcome[0].series is None else fitted).extend(outcome)
        if not waiting:
            touched = [patch.touches(shallow) for patch in deep]
            for patch in (patch for patch, own in zip(deep, touched, strict=True) if own):
                waiting += _parts([_halves(patch, axis) for axis in (0, 1)])
            deep = [patch for patch, own in zip(deep, touched, strict=True) if not own]
    return Patchwork(fitted + deep, shallow)


def _as_deep(patch: _Patch, depths: Array) -> _Patch:
    depths = np.fmin(depths, _DEEPEST)
    return replace(patch, series=patch.series_of(np.log(depths)), least=depths.min())


def _fitted_or_cut(
    patch: _Patch, depths: Array, noise: Array, depth: float, kinks: list[Array]
) -> list[_Patch] | None:
    """The patch with its series, or the patches to try instead; ``None`` if none would do."""
    tolerances = (TOLERANCE * np.exp(depths - depth + _FAINT)).clip(TOLERANCE, _ROUGHEST)
    if (noise > _NOISIEST * tolerances)[depths < depth].mean() > 0.5:
        return None
    tolerance, series, blur = np.nanmin(tolerances), patch.series_of(depths), noise.mean()
    allowed = tolerance + blur if blur < _NOISIEST * tolerance else 0
    sides, error = [], blur
    for axis, sizes in enumerate(np.abs(series).sum(axis=other) for other in (1, 0)):
        last, middle = sizes[-2:].sum(), sizes[len(sizes) // 2 - 1 :][:2].sum()
        lo, hi, degree = patch.lo[axis], patch.hi[axis], patch.degrees[axis]
        inside = kinks[axis][(lo < kinks[axis]) & (kinks[axis] < hi)]
        if is_kinked := len(inside) > 0 and not last < _KINKED * middle:
            last = sizes[degree // 2 :].sum()  # as much again may lie in the terms beyond
        error += last
        if last < allowed / 2:
            sides.append(([lo, hi], degree))
        elif degree < _DEGREE:
            sides.append(([lo, hi], _DEGREE))
        elif is_kinked and len(inside) <= _FEW_KINKS:
            sides.append(([lo, *inside, hi], _DEGREE_IN_A_GAP))
        elif hi - lo > _NARROWEST:
            sides.append(_halves(patch, axis))
        else:
            return None
    if all(len(ends) == 2 for ends, _ in sides) and tuple(k for _, k in sides) == patch.degrees:
        return [replace(patch, series=series, error=error)]
    return [*_parts(sides)]


_Side = tuple[list[float], int]
"""The borders of the parts along one axis, and their degree."""


def _halves(patch: _Patch, axis: int) -> _Side:
    lo, hi = patch.lo[axis], patch.hi[axis]
    return [lo, (lo + hi) / 2, hi], patch.degrees[axis]


def _parts(sides: list[_Side]) -> Iterator[_Patch]:
    borders, degrees = zip(*sides, strict=True)
    for ends in product(*map(pairwise, borders)):
        lo, hi = np.transpose(ends)
        yield _Patch(lo, hi, degrees)
