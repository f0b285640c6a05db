"""A model on one cell of its ranges: its moving break points and its Fisher information.

Every result is read from a ``LocalAnalysis``. It works lazily, so that only the signs that an
answer depends on are asked for, and the ranges are split no further than they must be.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from sympy import Add, Dummy, Expr, S, Symbol, factorial

from hellsym.engine.information import (
    Direction,
    along,
    atom_information,
    check_tails,
    smooth_information,
    written_out,
)
from hellsym.engine.local import Side, term
from hellsym.errors import InvalidModel, Undecidable, Unsupported
from hellsym.expressions.calculus import derivative, is_finite, substitute, symbols_in
from hellsym.model import AnyModel
from hellsym.model.declaration import absent, require_model, require_parametric
from hellsym.model.layout import Region, layout, where
from hellsym.results.records import Contribution, Kind, Regime
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.asymptotics.scales import Scale, compare, largest, settled
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude

T = TypeVar("T")

REGULAR = Scale(S(2))
_LONGEST_DELAY = 12


@dataclass(frozen=True)
class Site:
    """A break point that depends on the parameters."""

    region: Region
    place: Expr
    gradient: tuple[Expr, ...]
    sides: tuple[Side | None, Side | None]

    @cached_property
    def term(self) -> Contribution:
        """Its contribution at unit speed."""
        return term(self.place, self.gradient, self.sides, self.region.domain)


def order_of(contribution: Contribution | Regime) -> Scale:
    """ε^α log(1/ε)^m, as a scale that can be compared."""
    return Scale(contribution.alpha, contribution.log_power)


def roughest(orders: Sequence[Scale], domain: Domain) -> Scale:
    """The largest of the orders and ε². Raises ``Unsettled`` where that changes."""
    top, *rivals = largest([REGULAR, *orders], domain)
    for rival in rivals:
        compare(top, rival, domain)
    return top


def require_finite(answer: Expr, cell: Cell) -> None:
    """Refuse an answer that holds an infinity or nan."""
    if not is_finite(answer):
        raise Unsupported(
            f"The answer came out as {answer}{where(cell)}, so a part of the model has no value "
            "there. Narrow the ranges, or write the density without that part."
        )


def axis(parameter: Symbol) -> Direction:
    """The direction of one parameter."""
    return ((parameter, S.One),)


class LocalAnalysis:
    """The local picture of a model on a cell."""

    def __init__(self, model: AnyModel, cell: Cell) -> None:
        self.params = tuple(model.params)
        self.cell, self.domain = cell, cell.domain
        self.regions = [layout(factor, cell) for factor in model.factors]
        self.sites = [site for region in self.regions for site in self._sites(region)]
        self._checked: set[Direction] = set()
        self._information: dict[tuple[Direction, Direction], Expr] = {}

    def _sites(self, region: Region) -> list[Site]:
        sides: dict[Expr, list[Side | None]] = {}
        for lo, hi, density in () if region.discrete else region.pieces:
            for which, end in enumerate(ends(region.x, lo, hi, self.domain)):
                if not symbols_in(end.place).isdisjoint(self.params):
                    sides.setdefault(end.place, [None, None])[1 - which] = Side(end, density)
        return [
            Site(region, place, self._gradient(place), (left, right))
            for place, (left, right) in sides.items()
        ]

    def _gradient(self, place: Expr) -> tuple[Expr, ...]:
        return tuple(tidy(derivative(place, symbol), self.domain) for symbol in self.params)

    def motion(self, place: Expr, direction: Direction) -> tuple[int, Expr] | None:
        """(k, g) if the place moves by g·εᵏ along the line θ + εu; ``None`` if it stays."""
        speed = along(place, direction)
        if not self.domain.is_zero(speed):
            return 1, tidy(speed, self.domain)
        if len(direction) == 1:
            return None
        step = Dummy()
        path = substitute(place, {symbol: symbol + step * u for symbol, u in direction})
        for k in range(1, _LONGEST_DELAY):
            path = derivative(path, step)
            if self.domain.is_zero(path):
                return None
            if not self.domain.is_zero(speed := substitute(path, {step: S.Zero})):
                return k, tidy(speed / factorial(k), self.domain)
        return None

    def check(self, direction: Direction) -> None:
        """Refuse a direction along which the break points and the Fisher term are not all."""
        if direction in self._checked:
            return
        for region in self.regions:
            points = [*region.atoms, *(e for p in region.pieces if region.discrete for e in p[:2])]
            for place in points:
                if self.motion(place, direction):
                    raise Unsupported(
                        f"A point mass lies at {place}, which moves with the parameter. Then d² "
                        "does not tend to 0: α = 0, and there is no Hellinger prior. Fix its "
                        "place, or use a continuous model."
                    )
            places = {end for piece in region.pieces for end in piece[:2]}
            moving = {c for c in places if not self.domain.is_zero(along(c, direction))}
            check_tails(region, direction, moving, self.params)
        self._checked.add(direction)

    def information(self, directions: Sequence[Direction]) -> list[list[Expr]]:
        """The Fisher information among directions along which the model is regular."""
        pairs = [(u, v) for k, u in enumerate(directions) for v in directions[k:]]
        known = self._information
        if needed := [pair for pair in pairs if pair not in known]:
            smooth = [smooth_information(region, needed) for region in self.regions]
            for k, (u, v) in enumerate(needed):
                atoms = (atom_information(w, u, v) for r in self.regions for w in r.atoms.values())
                total = tidy(Add(*(part[k] for part in smooth), *atoms), self.domain)
                known[u, v] = known[v, u] = total
        return [[known[u, v] for v in directions] for u in directions]

    def order(self, direction: Direction) -> tuple[Scale, list[Contribution]]:
        """The order of d² along a direction, and the terms of the break points."""
        self.check(direction)
        terms = [
            self._moved(site.term, *motion)
            for site in self.sites
            if (motion := self.motion(site.place, direction))
        ]
        orders = [order_of(each) for each in terms if each.weight is not None]
        return roughest(orders, self.domain), terms

    def regime(self, direction: Direction) -> Regime:
        """All the terms of d² along a direction, and their leading sum."""
        top, terms = self.order(direction)
        terms = [self._judged(each, top) for each in terms]
        if settled(top, REGULAR, self.domain) == 0:
            terms += self._regular_terms(direction)
        else:
            terms.append(Contribution(Kind.FISHER, S(2), S.Zero, None))
        j = tidy(Add(*(each.coefficient for each in terms if each.leading)), self.domain)
        require_finite(j, self.cell)
        if self.domain.is_zero(j):
            name = (
                f"direction {dict(direction)}" if direction[1:] else f"parameter {direction[0][0]}"
            )
            raise InvalidModel(
                f"The {name} is not identifiable{where(self.cell)}: j is 0, so the distribution "
                "does not change along it. Remove it, or narrow the ranges."
            )
        return Regime(self.cell.condition, tuple(terms), top.power, top.logs, j)

    def _moved(self, unit: Contribution, delay: int, speed: Expr) -> Contribution:
        if unit.weight is None:
            return replace(unit, alpha=delay * unit.alpha, speed=speed, delay=delay)
        scale = magnitude(speed) ** unit.alpha * S(delay) ** unit.log_power
        outside = None if unit.outside is None else tidy(unit.outside * scale, self.domain)
        return replace(
            unit,
            alpha=delay * unit.alpha,
            coefficient=tidy(unit.weight * scale, self.domain),
            speed=speed,
            delay=delay,
            weight=tidy(unit.weight, self.domain),
            outside=outside,
        )

    def _judged(self, each: Contribution, top: Scale) -> Contribution:
        if each.weight is None:
            return each
        if settled(order_of(each), top, self.domain) == 0:
            return replace(each, leading=True)
        if each.kind is Kind.POWER and self.domain.sign(2 - each.alpha / each.delay) != 1:
            # It loses whichever side of ½ its exponent lies, and its formula needs h < ½.
            return replace(each, kind=Kind.NEGLIGIBLE, coefficient=None, weight=None, outside=None)
        return each

    def _regular_terms(self, direction: Direction) -> list[Contribution]:
        total = self.information([direction])[0][0]
        atoms = [
            (place, tidy(atom_information(mass, direction, direction) / 4, self.domain))
            for region in self.regions
            for place, mass in region.atoms.items()
        ]
        smooth = tidy(total / 4 - Add(*(value for _, value in atoms)), self.domain)
        integral = Add(*(written_out(region, direction) for region in self.regions))
        return [
            Contribution(Kind.FISHER, S(2), S.Zero, smooth, leading=True, integral=integral),
            *(Contribution(Kind.ATOM, S(2), S.Zero, value, True, place) for place, value in atoms),
        ]


def analyse_by_cells(
    model: AnyModel,
    work: Callable[[LocalAnalysis], T],
    formulas: Callable[[T], Iterable[Expr]] = lambda result: (),
    domain: Domain | None = None,
) -> list[Branch[T]]:
    """Do work on a model's cells, with the ranges split as the work requires.

    Where one of a result's ``formulas`` is 0 or undefined at a value of a known constant, as when
    a jump closes, the work is done afresh at that value. Those branches come first.
    """
    check_parameters(model)
    domain = domain or model.domain
    generic = domain.ranges.keys() - model.known

    def split(cell: Cell) -> list[Branch[T]]:
        return regimes(cell, lambda part: work(LocalAnalysis(model, part)), generic)

    branches, special = split(Cell(domain)), []
    for branch in branches if model.known else ():
        cell = replace(branch.cell, inset=True)
        places = (p for f in formulas(branch.result) for p in zeros_and_poles(f, cell.domain))
        for symbol, value in dict.fromkeys(places):
            if symbol not in generic:
                with suppress(InvalidModel, Undecidable, Unsupported):  # it stays an exception
                    special += split(cell.fixed(symbol, value))
    return special + branches


def check_parameters(model: AnyModel) -> None:
    """Refuse a model that has no parameter along which a limit can be taken."""
    require_parametric(model)
    if not model.params:
        raise InvalidModel("The model has no parameter. Declare one in params=.")
    occurring = frozenset().union(*(factor.occurring for factor in model.factors))
    for symbol in model.params:
        if symbol not in occurring:
            raise absent(symbol)
        if symbol in model.integers:
            raise Unsupported(
                f"The parameter {symbol} is a whole number, so ε cannot tend to 0. Use the "
                f"continuous model, in which {symbol} is real, or declare it in known=."
            )
    require_model(model)
