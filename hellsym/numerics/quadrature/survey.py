"""Where an integrand has its mass, and where it is not smooth.

The survey reads the log of the integrand, which still has a slope where the integrand has
underflowed, so it climbs to a narrow peak from far away. It also looks far out on both sides:
an integrand that does not die away there has no integral.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise

from sympy import (
    Abs,
    Basic,
    Expr,
    Heaviside,
    KroneckerDelta,
    Max,
    Min,
    Mul,
    Rational,
    S,
    Symbol,
    log,
    sign,
)

from hellsym.numerics.evaluate import Point, evaluate
from hellsym.numerics.quadrature.integrand import (
    Integrand,
    Unreachable,
    is_steep,
    slope,
    value_at,
    varies,
)

_ORIGIN = 0.0917  # off the round numbers, at which factors tend to vanish
_STEPS = (1, 2, 4, 8, 32, 128, 512)
_NOTHING = -1e12  # a logarithm whose rounding hides the shape of the integrand
_GOLDEN = 0.382
_FINEST = 1e-14
_ROOT_GRID = [_ORIGIN + math.sinh(k / 40) for k in range(-160, 161)]


class Negligible(Unreachable):
    """Too small to measure, and so nothing beside anything that can be measured."""


@dataclass(frozen=True)
class Peak:
    """A local maximum in the coordinate s; ``height`` is a logarithm."""

    place: float
    width: float
    height: float

    @property
    def mass(self) -> float:
        return self.height + math.log(self.width)


@dataclass(frozen=True)
class Survey:
    """The peaks that matter, largest first, and the range of s outside which nothing does."""

    peaks: list[Peak]
    left: float
    right: float


def survey(g: Integrand, depth: float, tails: bool = True, drop: float = 1) -> Survey:
    """Look down to exp(-depth) of the largest peak; with ``tails``, insist that ``g`` dies away.

    A peak is found once the logarithm falls by less than ``drop`` across its bracket.
    """
    seen = {_ORIGIN: g.log_size(_ORIGIN)}
    for side in (-1, 1):
        _walk(g, seen, side, depth, tails)
    grid = sorted(seen)
    peaks = [
        _climb(g, seen, a, b, c, drop)
        for a, b, c in zip(grid, grid[1:], grid[2:], strict=False)
        if seen[a] < seen[b] >= seen[c]
    ]
    if not peaks:
        if tails and max(seen.values()) > -math.inf:
            raise Unreachable
        return Survey([], 0.0, 0.0)
    peaks.sort(key=lambda peak: -peak.mass)
    top, grid = peaks[0], sorted(seen)
    if tails and top.height < _NOTHING:
        raise Negligible
    level = top.mass - depth
    live = [
        i for i, s in enumerate(grid) if seen[s] + math.log(abs(s - top.place) + top.width) > level
    ]
    if tails and (not live or live[0] == 0 or live[-1] == len(grid) - 1):
        raise Unreachable
    ends = (grid[live[0] - 1], grid[live[-1] + 1]) if tails else (grid[0], grid[-1])
    return Survey([peak for peak in peaks if peak.mass > level], *ends)


def _walk(g: Integrand, seen: dict[float, float], side: int, depth: float, tails: bool) -> None:
    """Sample outwards until the integrand has died, and then as far as floats reach."""
    steps = iter(_STEPS)
    distance, last, dead = 0.0, seen[_ORIGIN], False
    while (distance := next(steps, 4 * distance)) <= _STEPS[-1] or (tails and not dead):
        if math.log(distance) > depth + 16:
            raise Unreachable
        s = _ORIGIN + side * distance
        size = g.log_size(s, cheaply=dead or (not tails and distance > 8))
        if size == math.inf and tails:
            raise Unreachable
        if size < math.inf:
            seen[s] = size
            low = size + math.log(distance) < max(seen.values()) - depth - 3
            # Zero everywhere so far may be underflow, with the mass still farther out.
            gone = size == -math.inf and (low or distance > _STEPS[-1] or g.roughly(s)[0] == 0)
            last, dead = size, gone or (low and size < last - 1)


def _climb(
    g: Integrand, seen: dict[float, float], a: float, b: float, c: float, drop: float
) -> Peak:
    """Golden sections, until the peak is so well bracketed that little is hidden."""
    while True:
        drops = seen[b] - seen[a], seen[b] - seen[c]
        if max(drops) < drop:
            return Peak(b, min((c - a) * 0.75, 2 + abs(b) / 4), seen[b])
        if c - a < _FINEST * abs(b) or seen[b] == math.inf:
            raise Unreachable
        s = b + _GOLDEN * ((a if b - a > c - b else c) - b)
        seen[s] = g.log_size(s)
        if seen[s] > seen[b]:
            a, b, c = (a, s, b) if s < b else (b, s, c)
        else:
            a, c = (s, c) if s < b else (a, s)


@lru_cache(maxsize=512)
def _features(e: Expr, x: Symbol) -> tuple[frozenset[Expr], frozenset[Expr]]:
    """The expressions at whose zeros ``e`` is not smooth, and the summands that may hide a peak."""
    edges: set[Expr] = set()
    bumps: set[Expr] = set()

    def visit(part: Basic) -> None:
        if not varies(part, x) or hasattr(part, "limits"):
            return
        if part.is_Relational or isinstance(part, (Max, Min, KroneckerDelta)):
            edges.update(a - b for a, b in combinations(part.args, 2))
        elif isinstance(part, (Abs, sign, Heaviside)):
            edges.add(part.args[0])
        elif isinstance(part, log) or (part.is_Pow and not (part.exp.is_Integer and part.exp > 0)):
            edges.update(z for z in part.args[:1] if slope(z, x) is not None)
        elif part.is_Add:
            bumps.update(term for term in part.args if is_steep(term, x) and _may_peak(term, x))
        for inner in part.args:
            visit(inner)

    visit(e)
    return frozenset(z for z in edges if varies(z, x)), frozenset(bumps)


def landmarks(e: Expr, x: Symbol, lo: Expr, hi: Expr, point: Point, digits: int) -> list[Expr]:
    """The kinks, jumps and poles inside (lo, hi), and the narrow peaks of summands, in order."""
    edges, bumps = _features(e, x)
    places: list[Expr] = []
    for edge in edges:
        rate = slope(edge, x)
        if rate is None:
            places += _sign_changes(edge, x, lo, hi, point, digits)
        elif evaluate(rate, point):
            places.append(_root(edge, x, rate))
    for bump in bumps:
        g = Integrand(bump, x, lo, hi, point)
        for peak in survey(g, 3.0 * digits, tails=False).peaks:
            if peak.width < (2 if abs(peak.place) > 8 else 0.1):
                places += [g.place(peak.place + k * peak.width) for k in (-12, 0, 12)]
    inside = [lo]
    for place in sorted(places, key=lambda place: evaluate(place, point)):
        if _precedes(inside[-1], place, point) and _precedes(place, hi, point):
            inside.append(place)
    return inside[1:]


def _precedes(a: Expr, b: Expr, point: Point) -> bool:
    """Whether a < b, for two formulas that may be different spellings of one number."""
    if a == b:
        return False
    first, second = evaluate(a, point), evaluate(b, point)
    return bool(evaluate(b - a, point) > 0 if math.isclose(first, second) else first < second)


@lru_cache(maxsize=512)
def _root(edge: Expr, x: Symbol, rate: Expr) -> Expr:
    return -value_at(edge, x, S.Zero) / rate


def _sign_changes(
    edge: Expr, x: Symbol, lo: Expr, hi: Expr, point: Point, digits: int
) -> Iterator[Expr]:
    g = Integrand(edge, x, lo, hi, point)
    for (s, before), (t, after) in pairwise((s, g.roughly(s)[0]) for s in _ROOT_GRID):
        if before * after < 0:
            a, b = (Rational(evaluate(g.place(end), point)) for end in (s, t))
            for _ in range(4 * digits + 30):
                middle = (a + b) / 2
                same = evaluate(edge, {**point, x: middle}) * before > 0
                a, b = (middle, b) if same else (a, middle)
            yield a


def _may_peak(term: Expr, x: Symbol) -> bool:
    """A lone power or exponential of an affine function is monotone; anything else may peak."""
    moving = [factor for factor in Mul.make_args(term) if varies(factor, x)]
    return len(moving) > 1 or any(slope(part, x) is None for part in moving[0].args)
