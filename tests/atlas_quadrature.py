"""d² and the joint prior of a SciPy family from SciPy's own density. Nothing here is hellsym's.

A point is a mapping from SciPy's argument names to numbers. Everything is read from differences of
√p, on tanh-sinh nodes between the places where a density may break.
"""

from itertools import pairwise

import numpy as np
from scipy import linalg, special, stats

_STEPS = np.linspace(-4.2, 4.2, 141)
_SHARES = special.expit(np.pi * np.sinh(_STEPS))
_WEIGHTS = 0.06 * np.pi * np.cosh(_STEPS) * _SHARES * _SHARES[::-1]
_KNOTS = np.array([0, 0.3, 1, 3, 10])
_MOST_COUNTS = 20000


class Law:
    """A family of ``scipy.stats``."""

    def __init__(self, name):
        self.family = getattr(stats, name)
        self.discrete = isinstance(self.family, stats.rv_discrete)

    def ends(self, point):
        """The ends of the support. For two families SciPy reports the whole line."""
        if self.family is stats.vonmises:
            return np.array([-np.pi, np.pi]) * point["scale"]
        if self.family is stats.pearson3:
            end = point["loc"] - 2 * point["scale"] / point["skew"]
            return np.sort([end, np.inf * point["skew"]])
        return np.array(self.family.support(**point), float)

    def root(self, x, point):
        """√p, and 0 where SciPy has no value, which is at an end or far out in a tail."""
        lo, hi = self.ends(point)
        with np.errstate(all="ignore"):
            values = (self.family.pmf if self.discrete else self.family.pdf)(x, **point)
            return np.nan_to_num(np.sqrt(values), posinf=0) * (lo <= x) * (x <= hi)

    def nodes(self, points):
        """Places and weights that suit the densities at all of some nearby points."""
        lo, hi = self.ends(points[0])
        if self.discrete:
            x = np.arange(max(lo, -300), min(hi, 300 if lo == -np.inf else _MOST_COUNTS) + 1)
            return x, np.ones_like(x)
        knots = [end for point in points for end in self.ends(point)]
        for point in points:
            shapes = [value for name, value in point.items() if name not in ("loc", "scale")]
            # A kink lies at 0, at 1 or at a shape; the other knots only part a long range.
            z = [*(_KNOTS if point is points[0] else [0, 1]), *shapes]
            inside = point["loc"] + point["scale"] * np.outer(z, [-1, 1]).ravel()
            knots += [x for x in inside if lo < x < hi]
        if 0 < (gap := abs(points[-1]["loc"] - points[0]["loc"])) < 1e-12:
            knots += [side * x for x in np.geomspace(gap, 1e-3, 10) for side in (1, -1)]
        parts = [_between(a, b) for a, b in pairwise(np.unique(knots))]
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def is_resolved(self, point):
        """Whether the nodes find all the mass: none is too near an end, or too far out."""
        x, weights = self.nodes([point])
        return abs(self.root(x, point) ** 2 @ weights - 1) < 2e-6

    def changes(self, point, directions, step):
        """For each direction, the change of √p over a step, scaled so that its norm is d."""
        pairs = [[_moved(point, u, side * step / 2) for side in (-1, 1)] for u in directions]
        x, weights = self.nodes([point, *(each for pair in pairs for each in pair)])
        return np.array([self.root(x, b) - self.root(x, a) for a, b in pairs]) * np.sqrt(weights)

    def distance2(self, point, name, step):
        return float(np.sum(self.changes(point, [{name: 1}], step) ** 2))

    def rough_places(self, point):
        """For each break point of order below ε², a function that gives its place."""
        places = [lambda at, k=k: self.ends(at)[k] for k in (0, 1)]
        if np.all(np.isinf(self.ends(point))):
            places = [lambda at: at["loc"]]
        found = []
        for place in places:
            if np.isfinite(c := place(point)):
                # At a break point of order ε^α, √p changes by δ^((α − 1)/2) within δ of it.
                ahead, behind = (self.root(c + s * np.array([1e-5, 1e-7]), point) for s in (1, -1))
                change = np.maximum(ahead, behind)
                if ahead.all() and behind.all():
                    change = abs(ahead - self.root(c + np.array([5e-6, 5e-8]), point))
                if change[1] > 0.099 * change[0] > 0:  # it is 0.1 at α = 2
                    found.append(place)
        return found

    def joint_prior(self, point, shapes, step=1e-4):
        """√det of the shapes' efficient information with the rough places held, over the scale."""
        directions = [{name: 1} for name in shapes]
        if not self.discrete:
            places = self.rough_places(point)
            names = [*shapes, "loc", "scale"]
            slopes = np.array([[_slope(c, point, name) for name in names] for c in places])
            slopes = slopes.reshape(len(places), len(names))
            held = -np.linalg.pinv(slopes[:, -2:]) @ slopes[:, :-2]
            free = linalg.null_space(slopes[:, -2:]) if places else np.eye(2)
            moves = [{"loc": m, "scale": s} for m, s in np.hstack([held, free]).T]
            directions = [*map(dict.__or__, directions, moves), *moves[len(shapes) :]]
        if not shapes:
            return 1 / point["scale"]
        # With the shapes last, the triangular factor holds what the others leave unexplained.
        triangle = np.linalg.qr(self.changes(point, directions[::-1], step).T / step, mode="r")
        return abs(np.prod(np.diag(triangle)[-len(shapes) :])) / point.get("scale", 1)


def _between(a, b):
    """Nodes measured from the nearer end. An infinite range is mapped by u/(1 − u)."""
    if np.isinf(a) or np.isinf(b):
        distances = _SHARES / _SHARES[::-1]
        return (b - distances if np.isinf(a) else a + distances), _WEIGHTS / _SHARES[::-1] ** 2
    x = np.where(_SHARES < 0.5, a + (b - a) * _SHARES, b - (b - a) * _SHARES[::-1])
    return x, (b - a) * _WEIGHTS * (a < x) * (x < b)


def _moved(point, direction, step):
    return point | {name: point[name] + step * u for name, u in direction.items()}


def _slope(place, point, name):
    return (place(_moved(point, {name: 1}, 1e-6)) - place(_moved(point, {name: 1}, -1e-6))) / 2e-6
