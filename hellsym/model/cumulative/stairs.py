"""The distribution function: a model's pieces and atoms, added up from left to right."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import Any, Protocol, cast

from sympy import Add, Basic, Expr, Le, Lt, Piecewise, S, Symbol, ceiling, floor, oo
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import gap, size, substitute, symbols_in
from hellsym.model.cumulative.centres import centres
from hellsym.model.cumulative.masses import unevaluated_mass
from hellsym.model.cumulative.special_tails import LONGEST, VALUE, Tails
from hellsym.model.cumulative.tails import (
    closed_tails,
    is_single_power,
    piece_mass,
    shortest_form,
)
from hellsym.model.layout import Region
from hellsym.model.parametric import Parametric, require_density, require_one_variable
from hellsym.model.ranges import few_integers
from hellsym.model.reading import Names, assumed
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import Piece, within
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Range

_MOST_LISTED = 6  # so few outcomes are plainer one by one than as a sum


class LaidOut(Protocol):
    """A model of one variable, whose pieces are known."""

    @property
    def domain(self) -> Domain: ...
    @property
    def params(self) -> dict[Symbol, Range]: ...
    @property
    def x(self) -> Symbol: ...
    @property
    def regions(self) -> tuple[Region, ...]: ...
    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Stair:
    """A piece, or an atom if its ends are equal, with the mass that lies on either side of it."""

    piece: Piece
    discrete: bool
    mass: Expr
    before: Expr
    after: Expr
    closed: Tails
    """P(X ≤ v) and P(X > v) for v = ``VALUE`` inside the piece, where they are closed."""

    @property
    def is_atom(self) -> bool:
        """Whether all of the mass is at one place."""
        return bool(self.piece.lo == self.piece.hi)

    def tail(self, side: int, value: Expr, x: Symbol) -> Expr:
        """P(X ≤ value) on side −1 and P(X > value) on side 1, for a value inside the piece."""
        lo, hi, density = self.piece
        if (closed := self.closed[side > 0]) is not None:
            return substitute(closed, {VALUE: value})
        if side < 0:
            return self.before + unevaluated_mass(Piece(lo, value, density), x, self.discrete)
        beyond = Piece(value + int(self.discrete), hi, density)
        return self.after + unevaluated_mass(beyond, x, self.discrete)


def _total(masses: list[Expr], domain: Domain) -> Expr:
    """A sum of masses, which cannot cancel as it stands; tidied only if that shortens it."""
    plain = Add(*masses)
    if not plain.is_Add or plain in masses or plain.has(ExprWithLimits) or size(plain) > LONGEST:
        return plain
    return min(plain, *map(shortest_form, (plain, tidy(plain, domain))), key=size)


def _stabler(own: Expr | None, other: Expr | None, beyond: Expr) -> Expr | None:
    """A tail, or 1 less the other tail where that loses no digits.

    It loses none if the other is a single power, or if the mass ``beyond`` keeps this one from 0.
    """
    if other is not None and (is_single_power(other) or (own is None and beyond.is_positive)):
        return own if own is not None and is_single_power(own) else 1 - other
    return own


@remembered(maxsize=64)
def stairs(model: LaidOut) -> list[Branch[list[Stair]]]:
    """On each cell, the stairs from left to right."""
    return [branch for region in model.regions for branch in _on_region(region, model)]


def _on_region(region: Region, model: LaidOut) -> list[Branch[list[Stair]]]:
    def work(cell: Cell) -> list[Stair]:
        parts = [
            part
            for piece in _in_order(region, cell)
            for part in _with_tails(piece, region.x, cell.domain, region.discrete)
        ]
        masses = [
            piece_mass(piece, region.x, cell.domain, region.discrete) if parts[1:] else S.One
            for piece, _ in parts
        ]
        found = []
        for k, (piece, tails) in enumerate(parts):
            before, after = (_total(share, cell.domain) for share in (masses[:k], masses[k + 1 :]))
            inside = within(VALUE, piece.lo, piece.hi, cell.domain, region.discrete)
            below, above = (
                None if tail is None else _total([beyond, tail], inside)
                for tail, beyond in zip(tails, (before, after), strict=True)
            )
            closed = Tails(_stabler(below, above, before), _stabler(above, below, after))
            found.append(Stair(piece, region.discrete, masses[k], before, after, closed))
        return found

    return regimes(region.cell, work, model.params)


def _in_order(region: Region, cell: Cell) -> list[Piece]:
    """The pieces, cut at the atoms, and the atoms as pieces of no width."""
    domain, x = cell.domain, region.x
    found = [Piece(*map(cell.put, piece)) for piece in region.pieces]
    if region.discrete:
        found = [part for piece in found for part in _listed(piece, x)]
    for atom in region.atoms.items():
        place, mass = map(cell.put, atom)
        found = [part for piece in found for part in _cut(piece, place, domain, region.discrete)]
        found.append(Piece(place, place, mass))

    def order(a: Piece, b: Piece) -> int:
        return -1 if a.hi is not oo and domain.nonnegative(gap(a.hi, b.lo)) else 1

    return sorted(found, key=cmp_to_key(order)) if region.atoms else found


def _listed(piece: Piece, x: Symbol) -> list[Piece]:
    places = few_integers(piece.lo, piece.hi, _MOST_LISTED)
    return [Piece(k, k, substitute(piece.formula, {x: k})) for k in places] or [piece]


def _cut(piece: Piece, place: Expr, domain: Domain, discrete: bool) -> list[Piece]:
    lo, hi, formula = piece
    if any(domain.decide(margin) <= 0 for margin in (gap(lo, place), gap(place, hi))):
        return [piece]
    end = place if not discrete or domain.is_integer(place) else floor(place)
    return [Piece(lo, end, formula), Piece(end + int(discrete), hi, formula)]


def _with_tails(
    piece: Piece, x: Symbol, domain: Domain, discrete: bool
) -> Iterator[tuple[Piece, Tails]]:
    """A piece with its tails; or its two halves, if only theirs are closed, as Student's are."""
    if piece.lo == piece.hi:
        yield Piece(piece.lo, piece.hi, substitute(piece.formula, {x: piece.lo})), Tails(None, None)
        return
    tails = closed_tails(piece, x, domain, discrete)
    for centre in centres(piece.formula, x) if tails == (None, None) and not discrete else ():
        if all(domain.sign(gap(*ends)) == 1 for ends in ((piece.lo, centre), (centre, piece.hi))):
            halves = [piece._replace(hi=centre), piece._replace(lo=centre)]
            left, right = (closed_tails(half, x, domain, discrete, centre) for half in halves)
            if left.below is not None and right.above is not None:
                yield halves[0], Tails(left.below, None)
                yield halves[1], Tails(None, right.above)
                return
    yield piece, tails


def cdf(model: LaidOut, value: Any, strict: bool = False) -> Expr:
    """P(X ≤ value), or P(X < value) if ``strict``. The value may be any formula.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> cdf(hs.Model(1 / t, x, (0, t), params={t: (0, oo)}), 2)
    Piecewise((2/t, t > 2), (1, True))
    """
    return _beyond(model, read_formula(model, value, "The value"), -1, not strict)


def survival(model: LaidOut, value: Any, strict: bool = True) -> Expr:
    """P(X > value), or P(X ≥ value) unless ``strict``."""
    return _beyond(model, read_formula(model, value, "The value"), 1, strict)


def read_formula(model: LaidOut, value: Any, role: str) -> Expr:
    """A number, text or a formula, in the model's symbols and any others."""
    require_one_variable(cast(Parametric, model), "A distribution function")
    require_density(cast(Parametric, model), "A distribution function")
    return Names(list(model.domain.ranges), model.x, value).value(value, role)


def _beyond(model: LaidOut, value: Expr, side: int, value_is_below: bool) -> Expr:
    """The mass on one side of a value. A mass at the value itself counts as below, or as above."""
    if value in (oo, -oo):
        return S.Zero if value is side * oo else S.One

    def on_cell(cell: Cell, steps: list[Stair]) -> Expr:
        domain = with_symbols_of(value, cell)
        v, short_of = cell.put(value), Lt if value_is_below else Le
        whole = v if domain.is_integer(v) else floor(v) if value_is_below else ceiling(v)
        cases: list[Option] = []
        for k, stair in enumerate(steps):
            lo, hi, _ = stair.piece
            jumps = stair.discrete or stair.is_atom
            if k == 0 or jumps or steps[k - 1].is_atom or steps[k - 1].piece.hi != lo:
                level = stair.before if side < 0 else steps[k - 1].after if k else S.One
                cases.append((partial(S, level), short_of if jumps else Le, lo))
            if not stair.is_atom:
                place = whole - int(not value_is_below) if stair.discrete else v
                goes_on = any(not s.is_atom and s.piece.lo == hi for s in steps[k + 1 : k + 2])
                until = short_of if jumps else Le if goes_on else Lt
                cases.append((partial(stair.tail, side, place, model.x), until, hi))
        return first_that_holds(v, cases, partial(S, int(side < 0)), domain)

    return joined([Branch(b.cell, on_cell(b.cell, b.result)) for b in stairs(model)])


Option = tuple[Callable[[], Expr], type[Basic], Expr]
"""A formula, built only if it is needed, for values that stand in a relation to a bound."""


def first_that_holds(
    value: Expr, options: list[Option], otherwise: Callable[[], Expr], domain: Domain
) -> Expr:
    """A ``Piecewise`` over growing bounds, without the cases that the ranges rule out."""
    cases = []
    for formula, relation, bound in options:
        if bound is -oo:
            continue
        margin = gap(value, bound)
        weak = relation is Le
        if domain.sign(margin) == 1 or (weak and domain.nonnegative(margin)):
            otherwise = formula
            break
        if not (domain.sign(margin) == -1 or (not weak and domain.nonnegative(-margin))):
            cases.append((formula(), relation(value, bound, evaluate=False)))
    cases.append((otherwise(), S.true))
    kept = [case for case, later in pairwise(cases) if case[0] != later[0]]
    return Piecewise(*kept, cases[-1]) if kept else cases[-1][0]


def with_symbols_of(value: Expr, cell: Cell) -> Domain:
    """The cell's ranges, with a value's other symbols on those that their assumptions give."""
    domain = cell.domain
    for symbol in sorted(symbols_in(cell.put(value)).difference(domain.ranges), key=str):
        domain = domain.extended(symbol, *assumed(symbol), bool(symbol.is_integer))
    return domain
