"""The directions in which a design is weakest: the least of J(u) = Σ |gₖ·u|^α over unit u.

Below α = 2, J has many local minima, and each range of α has its own sure way to the least.

- α ≤ 1: J is concave between the planes gₖ·u = 0, so it is least where enough of them meet.
- α = 2: J is a quadratic form, and is least along an eigenvector.
- 1 ≤ α < 2: J^(1/α) is a norm, whose tangent planes bound it for branch and bound.
"""

from collections.abc import Callable
from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hellsym.errors import Unsupported

Floats = NDArray[np.float64]

_MOST_CORNER_TERMS = 3e7
"""The size of the table of every gₖ along every corner."""
_MOST_CONE_TERMS = 1e8
"""The most terms |gₖ·u|^α that one branch and bound may evaluate."""
_BATCH = 2**21
"""How many terms are evaluated at once."""
_STARTS = 24  # random directions from which a search goes downhill
_DESCENTS = 30  # steps downhill from each
_ROUNDING = 1e-13  # of |gₖ|: a smaller gₖ·u is 0
_SLOWEST = 1e-9  # of |gₖ|: the least gₖ·u in a step downhill, whose curvature at 0 is infinite


class Weakest(NamedTuple):
    """Weak directions, the weakest first, as J of each candidate (a column) along each (a row)."""

    table: Floats
    floor: float
    """J is nowhere below this."""


DirectionSearch = Callable[[Floats, float], Weakest]
"""Takes weights and a level. The floor may be loose if a direction is found below that level."""


def search_for(vectors: Floats, alpha: float, tolerance: float) -> DirectionSearch:
    """``vectors[i]`` holds the gₖ of candidate i."""
    size = vectors.shape[2]
    normals = _distinct(_at_unit_length(vectors[vectors.any(axis=2)]))
    terms = comb(len(normals), size - 1) * vectors.size // size
    if size == 1 or (alpha <= 1 and terms <= _MOST_CORNER_TERMS):
        return _Corners(vectors, alpha, normals)
    if alpha < 1:
        raise Unsupported(
            f"With α = {alpha:g}, {len(vectors)} candidates and {size} parameters give "
            f"{comb(len(normals), size - 1):,} directions to examine, which is too many. Give "
            "fewer candidates."
        )
    return _Descent(vectors, alpha, tolerance)


class _Corners:
    """Every direction that is normal to all but one dimension's worth of the gₖ."""

    def __init__(self, vectors: Floats, alpha: float, normals: Floats) -> None:
        size = vectors.shape[2]
        picks = np.array(list(combinations(range(len(normals)), size - 1)), np.intp)
        corners = np.linalg.qr(normals[picks].transpose(0, 2, 1), mode="complete")[0][:, :, -1]
        self.table = _table(vectors, alpha, _distinct(corners))

    def __call__(self, weights: Floats, enough: float) -> Weakest:
        values = self.table @ weights
        # Neighbouring corners add nearly the same constraint. So take the weakest of all, and for
        # each candidate the weakest along which that candidate gives nothing.
        order = np.argsort(values)
        picks = np.unique(np.r_[0, (self.table[order] == 0).argmax(axis=0)])
        return Weakest(self.table[order[picks]], float(values.min()))


class _Descent:
    """Downhill from some starts; and, if that finds nothing weak, over the whole sphere."""

    def __init__(self, vectors: Floats, alpha: float, tolerance: float) -> None:
        self.vectors, self.alpha, self.tolerance = vectors, alpha, tolerance
        self.rng = np.random.default_rng(0)
        self.starts = np.eye(vectors.shape[2])

    def __call__(self, weights: Floats, enough: float) -> Weakest:
        alpha, size = self.alpha, self.vectors.shape[2]
        design = (self.vectors * weights[:, None, None] ** (1 / alpha)).reshape(-1, size)
        design = design[design.any(axis=1)]
        _, spreads, found = np.linalg.svd(np.linalg.qr(np.vstack([design, 0 * np.eye(size)]), "r"))
        floor = float(spreads[-1] ** 2) if alpha == 2 else 0.0
        if alpha < 2:
            basis = found / np.maximum(spreads, 1e-16 * spreads[0])[:, None]
            fresh = _at_unit_length(self.rng.normal(size=(_STARTS, size)))
            found = _descend(design, alpha, np.vstack([self.starts, found, fresh]))
            if (best := float(_strength(design, alpha, found).min())) >= enough:
                more, floor = _branch_and_bound(design, alpha, basis, best, self.tolerance)
                found = np.vstack([found, more])
        self.starts = _distinct(found[np.argsort(_strength(design, alpha, found))])[:_STARTS]
        return Weakest(_table(self.vectors, alpha, self.starts), floor)


def _table(vectors: Floats, alpha: float, directions: Floats) -> Floats:
    """J of each candidate (a column) along each direction (a row)."""
    speeds = np.abs(vectors @ directions.T)
    # What should be 0 is rounding noise, which a small power would make large.
    speeds[speeds < _ROUNDING * np.linalg.norm(vectors, axis=2, keepdims=True)] = 0
    return np.asarray((speeds**alpha).sum(axis=1).T)


def _strength(design: Floats, alpha: float, directions: Floats) -> Floats:
    return np.asarray((np.abs(directions @ design.T) ** alpha).sum(axis=-1))


def _descend(design: Floats, alpha: float, directions: Floats) -> Floats:
    """Go downhill from each direction.

    |t|^α lies below the parabola that touches it at the present t. So the least direction of the
    sum of those parabolas, which is an eigenvector, is a step down.
    """
    lengths, size = np.linalg.norm(design, axis=1), design.shape[1]
    squares = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    for _ in range(_DESCENTS):
        curvatures = np.maximum(np.abs(directions @ design.T), _SLOWEST * lengths) ** (alpha - 2)
        directions = np.linalg.eigh((curvatures @ squares).reshape(-1, size, size))[1][:, :, 0]
    return directions


def _branch_and_bound(
    design: Floats, alpha: float, basis: Floats, best: float, tolerance: float
) -> tuple[Floats, float]:
    """Cover the sphere with cones, and halve each in which J might be below the ``best`` known.

    A cone is its edges, in a ``basis`` that makes J nearly round. Returns the directions that were
    weaker than the best, and a floor.
    """
    size = design.shape[1]
    cones = np.array([np.diag([1.0, *signs]) for signs in product((1, -1), repeat=size - 1)])
    found, floor, terms = [np.empty((0, size))], np.inf, 0
    while len(cones):
        terms += len(cones) * size * len(design)
        batches = np.array_split(cones @ basis, 1 + len(cones) * len(design) // _BATCH)
        parts = zip(*(_examine(batch, design, alpha) for batch in batches), strict=True)
        centres, values, floors = map(np.concatenate, parts)
        if values.min() < best:
            best = float(values.min())
            found.append(centres[np.argsort(values)[:size]])
        undecided = (floors < best * (1 - tolerance)) & (terms < _MOST_CONE_TERMS)
        floor = min(floor, floors[~undecided].min(initial=np.inf))
        cones = _halved(cones[undecided])
    return np.concatenate(found), min(floor, best)


def _examine(cones: Floats, design: Floats, alpha: float) -> tuple[Floats, Floats, Floats]:
    """For each cone: its centre, J there, and a lower bound on J throughout.

    J^(1/α) lies above its tangent plane at the centre, and on the unit vectors of a cone a linear
    function is least at an edge.
    """
    edges = _at_unit_length(cones)
    centres = _at_unit_length(edges.sum(axis=1))
    speeds = centres @ design.T
    values = (np.abs(speeds) ** alpha).sum(axis=1)
    slopes = (np.sign(speeds) * np.abs(speeds) ** (alpha - 1)) @ design
    tangent = np.einsum("ces,cs->ce", edges, slopes) / values[:, None] ** (1 - 1 / alpha)
    return centres, values, np.maximum(tangent.min(axis=1), 0) ** alpha


def _distinct(directions: Floats) -> Floats:
    """Each line through the origin once, in the order in which they come."""
    # Of u and −u, keep the one on the positive side of a plane that no likely direction lies in.
    signs = np.sign(directions @ np.sqrt(np.arange(2, 2 + directions.shape[1])) ** 3)
    keys = np.round(directions * np.where(signs, signs, 1)[:, None], 12) + 0.0
    return directions[np.sort(np.unique(keys, axis=0, return_index=True)[1])]


def _halved(cones: Floats) -> Floats:
    """Cut each cone between the two edges that are furthest apart."""
    first, second = np.array(list(combinations(range(cones.shape[1]), 2))).T
    widest = np.linalg.norm(cones[:, first] - cones[:, second], axis=2).argmax(axis=1)
    each, left, right = np.arange(len(cones)), cones.copy(), cones.copy()
    middle = _at_unit_length(cones[each, first[widest]] + cones[each, second[widest]])
    left[each, first[widest]] = right[each, second[widest]] = middle
    return np.concatenate([left, right])


def _at_unit_length(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
