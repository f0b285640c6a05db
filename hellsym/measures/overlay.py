"""Two distributions on one set of pieces: the line cut at the break points of both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cmp_to_key
from heapq import merge
from itertools import pairwise
from typing import NamedTuple

from sympy import Add, Expr, Mul, S, Symbol, sign

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model.checks import atom_in_doubt
from hellsym.model.layout import Region
from hellsym.model.mass import total_mass
from hellsym.model.ranges import few_integers
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.pieces import Piece, pieces, within
from hellsym.symbolic.signs.domain import Domain

_MOST_LISTED = 3  # so few outcomes are plainer one by one than as a sum


class PiecePair(NamedTuple):
    """A range on which each density is one analytic formula, or 0."""

    lo: Expr
    hi: Expr
    p: Expr
    q: Expr


@dataclass(frozen=True)
class Overlay:
    """The parts from left to right, and the masses at single points. Never are both zero."""

    x: Symbol
    discrete: bool
    domain: Domain
    parts: list[PiecePair]
    atoms: list[tuple[Expr, Expr]]
    normalised: bool
    """Whether each of the two has mass 1."""

    def inside(self, part: PiecePair) -> Domain:
        """The domain, with x in one part."""
        return within(self.x, part.lo, part.hi, self.domain, self.discrete)

    @property
    def pairs(self) -> list[tuple[Expr, Expr]]:
        """Every p beside its q."""
        return [*((part.p, part.q) for part in self.parts), *self.atoms]

    @property
    def dominated(self) -> bool:
        """Whether p has mass only where q has."""
        return all(q != 0 for _, q in self.pairs)

    @property
    def lone_mass(self) -> Expr | None:
        """1, if one part holds the whole of p."""
        return S.One if self.normalised and sum(p != 0 for p, _ in self.pairs) == 1 else None


def positive_pieces(region: Region) -> list[Piece]:
    """The pieces, cut also where the density touches 0, as far as such places are found."""
    x, domain, discrete = region.x, region.domain, region.discrete
    found: list[Piece] = []
    for piece in region.pieces:
        lo, hi, p = piece
        if lo == hi or domain.sign(p) == 1 or within(x, lo, hi, domain, discrete).sign(p) == 1:
            found.append(piece)
            continue
        try:
            signs = pieces(Mul(sign(p, evaluate=False), p), x, lo, hi, domain, discrete)
            found += [part for part in signs if part.formula != 0]
        except Unsupported:
            found.append(piece)
    return found


def overlay(first: Region, second: Region) -> Overlay:
    """Lay one distribution over another, in the same variable and on the same cell."""
    x, domain, discrete = first.x, first.domain, first.discrete
    normalised = first.mass == second.mass == 1
    if discrete != second.discrete:
        return Overlay(x, discrete, domain, [], _at_atoms_only(first, second), normalised)
    step = int(discrete)  # the integers lo..hi fill the range from lo to hi + 1
    masses = _masses_by_place(first, second)
    sides = [[(lo, hi + step, p) for lo, hi, p in positive_pieces(r)] for r in (first, second)]
    singles = [place for place in masses if discrete and _is_whole(place, domain)]
    runs = [[end for span in side for end in span[:2]] for side in sides]
    cuts, rank = _in_order([*runs, *([place, place + 1] for place in singles)], domain)
    p, q = ({k: f for lo, hi, f in side for k in range(rank[lo], rank[hi])} for side in sides)
    atoms = {rank[place]: masses.pop(place) for place in singles}
    parts, points = [], list(masses.values())
    for k, (lo, hi) in enumerate(pairwise(cuts)):
        pair = p.get(k, S.Zero), q.get(k, S.Zero)
        if discrete and (places := few_integers(lo, hi - 1, _MOST_LISTED)):
            extra = atoms.get(k, (0, 0))
            for place in places:
                v, w = (substitute(f, {x: place}) + m for f, m in zip(pair, extra, strict=True))
                points.append((v, w))
        elif pair != (0, 0):
            parts.append(PiecePair(lo, hi - step, *pair))
    points = [pair for pair in points if pair != (0, 0)]
    return Overlay(x, discrete, domain, parts, points, normalised)


def _at_atoms_only(*regions: Region) -> list[tuple[Expr, Expr]]:
    """Counts and a density share mass only at atoms. All the rest of each is one lump."""
    domain, masses = regions[0].domain, _masses_by_place(*regions)
    pairs = []
    for place, pair in masses.items():
        counted = (_probability(r, place) if r.discrete else S.Zero for r in regions)
        v, w = (atom + more for atom, more in zip(pair, counted, strict=True))
        pairs.append((v, w))
    for side, region in enumerate(regions):
        whole = region.mass or total_mass(region, ())
        rest = tidy(whole - Add(*(pair[side] for pair in pairs)), domain)
        if not domain.is_zero(rest):
            pairs.append((S.Zero, rest) if side else (rest, S.Zero))
    return pairs


def _probability(region: Region, place: Expr) -> Expr:
    domain = region.domain
    for lo, hi, formula in region.pieces if _is_whole(place, domain) else ():
        if _compare(lo, place, domain) <= 0 <= _compare(hi, place, domain):
            return substitute(formula, {region.x: place})
    return S.Zero


def _is_whole(place: Expr, domain: Domain) -> bool:
    if symbols_in(place) and not domain.is_integer(place):
        raise atom_in_doubt(place)
    return domain.is_integer(place)


def _compare(a: Expr, b: Expr, domain: Domain) -> int:
    if a == b:
        return 0
    if a.is_infinite or b.is_infinite:
        return domain.decide(a if a.is_infinite else -b)
    return domain.decide(a - b)


def _in_order(runs: Sequence[Sequence[Expr]], domain: Domain) -> tuple[list[Expr], dict[Expr, int]]:
    """The distinct places of several ascending runs, and the rank of each spelling of a place."""
    cuts: list[Expr] = []
    rank: dict[Expr, int] = {}
    for place in merge(*runs, key=cmp_to_key(lambda a, b: _compare(a, b, domain))):
        if not cuts or _compare(place, cuts[-1], domain):
            cuts.append(place)
        rank[place] = len(cuts) - 1
    return cuts, rank


def _masses_by_place(*regions: Region) -> dict[Expr, tuple[Expr, Expr]]:
    """The two masses at each place that holds an atom."""
    domain = regions[0].domain
    masses: dict[Expr, list[Expr]] = {}
    for side, region in enumerate(regions):
        for place, mass in region.atoms.items():
            if not domain.is_zero(mass):
                same = next((seen for seen in masses if not _compare(place, seen, domain)), place)
                masses.setdefault(same, [S.Zero, S.Zero])[side] += mass
    return {place: (v, w) for place, (v, w) in masses.items()}
