"""Where an integrand has its mass.

The survey reads the log of the integrand, which still has a slope where the integrand has
underflowed, so it climbs to a narrow peak from far away. One climb finds one peak, and a mixture
has several. Its peaks are parted by the places where another term of a sum takes the lead, so the
survey finds those places, and looks on both sides of each. It also looks far out on both sides:
an integrand that does not die away there has no integral.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

from sympy import Expr

from hellsym.numerics.arithmetic import FAILURES
from hellsym.numerics.quadrature.hidden import SPACING
from hellsym.numerics.quadrature.integrand import AnchoredPlace, MappedIntegrand
from hellsym.numerics.quadrature.near import Unreachable

ORIGIN = 0.0917  # off the round numbers, at which factors tend to vanish
_STEPS = (1, 2, 4, 8, 32, 128, 512)
_FARTHEST = 2300  # the s of the cube of the largest float
_DEEPEST = 70  # a tail is followed this many more powers of e in s, at most
_NEAR = 8  # further out than this, a search for mere hints does not call on mpmath
SHAPELESS = -1e12  # a logarithm whose rounding hides the shape of the integrand
GOLDEN = 0.382
_FINEST = 1e-14  # the relative distance at which two values of s are one
_LEVEL = 2.0  # logarithms that differ by less than this leave no room for a valley between them
_REACH_OF_MIXTURES = 40  # the s up to which a change of lead is sought even at the cost of mpmath
_BESIDE, _PIT = 30, 5.0  # a zero lies within so many widths of a peak, and so far below it in logs
_MOST_SAMPLES = 3000


class Negligible(Unreachable):
    """Too small to measure, and so nothing beside anything that can be measured."""


class Peak(NamedTuple):
    """A local maximum in the coordinate s; ``height`` is a logarithm."""

    place: float
    width: float
    height: float

    @property
    def mass(self) -> float:
        return self.height + math.log(self.width)


class MassSurvey(NamedTuple):
    """The peaks that matter, largest first, and the range of s outside which nothing does."""

    peaks: list[Peak]
    left: float
    right: float


def survey(
    g: MappedIntegrand, depth: float, hints: Sequence[AnchoredPlace], drop: float
) -> MassSurvey:
    """Look down to exp(-depth) of the largest peak, and insist that ``g`` dies away.

    ``hints`` are further places to look at. A peak is found once the logarithm falls by less than
    ``drop`` across its bracket.
    """
    seen = _Samples(g)
    seen.look(ORIGIN)
    for side in (-1, 1):
        _walk(seen, side, depth)
    if not (found := [_climb(seen, *bracket, drop) for bracket in _brackets(seen, hints)]):
        if max(seen.values()) > -math.inf:
            raise Unreachable
        if any(abs(g.roughly(s)[0]) == 1 for s in seen):  # not 0, but below every logarithm
            raise Negligible
        return MassSurvey([], 0.0, 0.0)
    _look_past_zeros(seen, found, hints)
    found.sort(key=lambda peak: -peak.mass)
    top, grid = found[0], sorted(seen)
    if top.height < SHAPELESS:
        raise Negligible
    level = top.mass - depth
    live = [
        i for i, s in enumerate(grid) if seen[s] + math.log(abs(s - top.place) + top.width) > level
    ]
    if not live or live[0] == 0 or live[-1] == len(grid) - 1:
        raise Unreachable
    return MassSurvey([p for p in found if p.mass > level], grid[live[0] - 1], grid[live[-1] + 1])


def peaks(g: MappedIntegrand, hints: Iterable[AnchoredPlace]) -> list[Peak]:
    """The peaks of something that need not die away, nor have a value everywhere."""
    seen, found = _Samples(g), []
    for distance in (0, *_STEPS, *(-step for step in _STEPS)):
        with suppress(*FAILURES):
            seen.look(ORIGIN + distance, cheaply=abs(distance) > _NEAR)
    for bracket in _brackets(seen, hints):
        with suppress(*FAILURES):
            found.append(_climb(seen, *bracket, drop=1))
    return [peak for peak in found if peak.height > SHAPELESS]


class _Samples(dict[float, float]):
    """The logarithm of the integrand at each s that has been looked at."""

    def __init__(self, g: MappedIntegrand) -> None:
        self.g = g
        self.leaders: dict[float, tuple[Expr, ...] | None] = {}

    def look(self, s: float, cheaply: bool = False) -> float:
        """As `MappedIntegrand.log_size`. Only a size below infinity is kept."""
        size = self.g.log_size(s, cheaply)
        if size < math.inf:
            self[s], self.leaders[s] = size, self.g.leaders
        return size


def _walk(seen: _Samples, side: int, depth: float) -> None:
    """Sample outwards until the integrand has died, and then as far as floats reach."""
    distances = sorted({*_STEPS, *range(SPACING, int(min(seen.g.hidden, _FARTHEST)), SPACING)})
    steps = iter(distances)
    distance, last, dead = 0.0, seen.get(ORIGIN, math.inf), False
    while (farther := next(steps, 4 * distance)) <= distances[-1] or not dead:
        if math.log(farther) > depth + 16 + min(seen.g.hidden / 3, _DEEPEST):
            raise Negligible if max(seen.values(), default=0) < SHAPELESS else Unreachable
        distance, size = _step(seen, side, distance, farther, dead)
        if size == math.inf:
            raise Unreachable
        if size < math.inf:
            low = size + math.log(distance) + seen.g.hidden < max(seen.values()) - depth - 3
            # Zero everywhere so far may be underflow, with the mass still farther out.
            sure = low or distance > _STEPS[-1]
            gone = size == -math.inf and (sure or seen.g.roughly(ORIGIN + side * distance)[0] == 0)
            last, dead = size, gone or (low and size < last - 1)
        if distance < farther and not dead:
            raise Unreachable
        distance = farther


def _step(seen: _Samples, side: int, near: float, far: float, dead: bool) -> tuple[float, float]:
    """The distance that is reached, and the sample there. A sample that fails is tried nearer."""
    for distance in (far, (near + far) / 2, (3 * near + far) / 4):
        with suppress(Unreachable):
            return distance, seen.look(ORIGIN + side * distance, cheaply=dead)
    raise Unreachable


def _brackets(seen: _Samples, hints: Iterable[AnchoredPlace]) -> list[tuple[float, float, float]]:
    """Each sample that is higher than both its neighbours, once all likely places are sampled."""
    for s in map(seen.g.coordinate, hints):
        if s is not None and all(abs(s - other) > _FINEST * abs(s) for other in seen):
            with suppress(*FAILURES):
                seen.look(s)
    _find_changes_of_lead(seen)
    grid = sorted(seen)
    triples = zip(grid, grid[1:], grid[2:], strict=False)
    return [(a, b, c) for a, b, c in triples if seen[a] < seen[b] >= seen[c]]


def _look_past_zeros(seen: _Samples, found: list[Peak], hints: Iterable[AnchoredPlace]) -> None:
    """A squared score is 0 at the mode, between two humps. A sample there is not where it ends."""
    places = [s for s in map(seen.g.coordinate, hints) if s is not None and s in seen]
    for s, peak in product(places, found):
        if abs(s - peak.place) < _BESIDE * peak.width and seen[s] < peak.height - _PIT:
            with suppress(*FAILURES):
                seen.look(2 * s - peak.place)


def _find_changes_of_lead(seen: _Samples) -> None:
    """Bisect where the leading terms change, and then sample the slopes on both sides."""
    by_terms = cache(seen.g.leaders_by_terms)
    for side in (-1, 1):  # a tail that has died is sampled in floats alone, which may not reach it
        for near, far in pairwise(
            ORIGIN + side * step for step in _STEPS if step < _REACH_OF_MIXTURES
        ):
            with suppress(*FAILURES):
                if far not in seen and by_terms(near) != by_terms(far):
                    seen.look(far)
                    seen.look(near)
    pending = [(a, c, False) for a, c in pairwise(sorted(seen))]
    while pending:
        if len(seen) > _MOST_SAMPLES:
            raise Unreachable
        a, c, narrowed = pending.pop()
        b, leaders = (a + c) / 2, (seen.leaders[a], seen.leaders[c])
        in_floats = None not in leaders or abs(b) > _REACH_OF_MIXTURES
        with suppress(*FAILURES):
            before, after = leaders if in_floats else (by_terms(a), by_terms(c))
            if before == after or None in (before, after) or not seen.look(b, in_floats) < math.inf:
                continue
            sizes = seen[a], seen[b], seen[c]
            if max(sizes) - min(sizes) > _LEVEL and c - a > _FINEST * max(abs(b), 1):
                pending += [(a, b, True), (b, c, True)]
            elif narrowed:
                for reach in (-16, -4, 4, 16):
                    seen.look(b + reach * (c - a), cheaply=in_floats)


def _climb(seen: _Samples, a: float, b: float, c: float, drop: float) -> Peak:
    """Golden sections, until the peak is so well bracketed that little is hidden."""
    while True:
        drops = seen[b] - seen[a], seen[b] - seen[c]
        unresolved = c - a < _FINEST * abs(b)
        if unresolved and drop < 1:  # a closer look has not helped, so this is a pole
            raise Unreachable
        if max(drops) < drop or unresolved:
            return Peak(b, min((c - a) * 0.75, 2 + abs(b) / 4), seen[b])
        s = b + GOLDEN * ((a if b - a > c - b else c) - b)
        if not seen.look(s) < math.inf:
            raise Unreachable
        if seen[s] > seen[b]:
            a, b, c = (a, s, b) if s < b else (b, s, c)
        else:
            a, c = (s, c) if s < b else (a, s)
