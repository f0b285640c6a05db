"""A model on one cell of its ranges: its moving break points and its Fisher information.

Every result is read from a ``LocalAnalysis``. It works lazily, so that only the signs that an
answer depends on are asked for, and the ranges are split no further than they must be.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from sympy import Add, Expr, S

from hellsym.engine.directions import Direction
from hellsym.engine.information import fisher_integral, information_on_rows
from hellsym.engine.joint import joint_information, require_smaller_remainder
from hellsym.engine.motion import (
    MovedTerm,
    moved_terms,
    require_fixed_masses,
    require_leading_rows,
    spread_of,
)
from hellsym.engine.sites import sites_of
from hellsym.engine.tails import check_tails
from hellsym.errors import InvalidModel, Undecidable, Unsupported
from hellsym.expressions.arithmetic import add, divide, subtract
from hellsym.expressions.calculus import is_finite, size
from hellsym.model import AnyModel
from hellsym.model.declaration import absent, require_model
from hellsym.model.layout import Region, where
from hellsym.model.parametric import require_parametric
from hellsym.model.scopes import Scope, over_rows
from hellsym.results.records import Contribution, Kind, Regime
from hellsym.symbolic.asymptotics.scales import Scale, compare, largest, settled
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Domain

T = TypeVar("T")

REGULAR = Scale(S(2))
_LONG = 200  # leaves; a longer formula is not tidied again for the sake of a factor ¼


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


class LocalAnalysis:
    """The local picture of a model on a cell. No result holds a covariate or a variable."""

    def __init__(self, model: AnyModel, cell: Cell) -> None:
        self.params = tuple(model.params)
        self.cell, self.domain = cell, cell.domain
        self.layouts = [layout for member in model.members for layout in member.layouts(cell)]
        self.sites = [site for layout in self.layouts for site in sites_of(layout, self.params)]
        self._checked: set[Direction] = set()
        self._information: dict[tuple[Direction, Direction], Expr] = {}
        self._terms: dict[Direction, list[MovedTerm]] = {}

    def check(self, direction: Direction) -> None:
        """Refuse a direction that moves a point mass, or along which a tail has its own term."""
        if direction in self._checked:
            return
        for layout in self.layouts:
            require_fixed_masses(layout, direction)
            if layout.region is not None:
                check_tails(layout.scope, layout.region, direction, self.params)
        if several := [layout for layout in self.layouts if layout.region is None]:
            top, rough = self._rough(direction)
            faces = {(each.site.x, each.site.place): False for each in self._moved(direction)}
            faces |= {(each.site.x, each.site.place): True for each in rough}
            for layout in several if top != REGULAR else ():
                require_smaller_remainder(layout, direction, top.power, faces)
        self._checked.add(direction)

    def information(self, directions: Sequence[Direction]) -> list[list[Expr]]:
        """The Fisher information among directions along which the model is regular."""
        pairs = [(u, v) for k, u in enumerate(directions) for v in directions[k:]]
        known = self._information
        if needed := [pair for pair in pairs if pair not in known]:
            for (u, v), parts in zip(needed, self.information_by_rows(needed), strict=True):
                is_tidy = len(parts) == 1 and not parts[0][0].symbols
                total = over_rows(parts, nonnegative=u == v)
                known[u, v] = known[v, u] = total if is_tidy else tidy(total, self.domain)
        return [[known[u, v] for v in directions] for u in directions]

    def information_by_rows(
        self, pairs: Sequence[tuple[Direction, Direction]]
    ) -> list[list[tuple[Scope, Expr]]]:
        """For each pair of directions, the information of one row on each set of rows."""
        parts = [
            joint_information(layout, pairs)
            if layout.region is None
            else information_on_rows(layout.scope, layout.region, pairs)
            for layout in self.layouts
        ]
        return [[each for part in parts for each in part[k]] for k in range(len(pairs))]

    def order(self, direction: Direction) -> tuple[Scale, list[Contribution]]:
        """The order of d² along a direction, and the terms of the break points."""
        self.check(direction)
        top, rough = self._rough(direction)
        if top != REGULAR:
            leading = [e for e in rough if settled(order_of(e.term), top, self.domain) == 0]
            require_leading_rows(leading, self.layouts, direction, self.domain)
        return top, [each.term for each in self._moved(direction)]

    def regime(self, direction: Direction) -> Regime:
        """All the terms of d² along a direction, and their leading sum."""
        top, moved = self.order(direction)[0], self._moved(direction)
        terms = [self._completed(each, top) for each in moved]
        leading = (each for each, term in zip(moved, terms, strict=True) if term.leading)
        j = over_rows(part for each in leading for part in each.on_rows())
        if settled(top, REGULAR, self.domain) == 0:
            quarter = divide(self.information([direction])[0][0], 4)
            quarter = quarter if size(quarter) > _LONG else tidy(quarter, self.domain)
            terms += self._regular_terms(direction, quarter)
            j = quarter if j == 0 else tidy(add(j, quarter), self.domain)
        else:
            terms.append(Contribution(Kind.FISHER, S(2), S.Zero, None))
            j = tidy(j, self.domain)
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

    def _moved(self, direction: Direction) -> list[MovedTerm]:
        if direction not in self._terms:
            terms = (moved_terms(site, direction) for site in self.sites)
            self._terms[direction] = [each for found in terms for each in found]
        return self._terms[direction]

    def _rough(self, direction: Direction) -> tuple[Scale, list[MovedTerm]]:
        """The order of d², and the moved break points that have a term of their own."""
        rough = [each for each in self._moved(direction) if each.term.weight is not None]
        return roughest([order_of(each.term) for each in rough], self.domain), rough

    def _completed(self, moved: MovedTerm, top: Scale) -> Contribution:
        """The term with its coefficient, marked as leading if it has the order ``top``."""
        term, domain = moved.term, self.domain
        if term.weight is None:
            return term
        leads = settled(order_of(term), top, domain) == 0
        if not leads and term.kind is Kind.POWER and domain.sign(2 - term.alpha / term.delay) != 1:
            # It loses whichever side of ½ its exponent lies, and its formula needs h < ½.
            return replace(term, kind=Kind.NEGLIGIBLE, weight=None, outside=None)
        return replace(moved.with_coefficient(domain), leading=leads)

    def _regular_terms(self, direction: Direction, total: Expr) -> list[Contribution]:
        """A quarter of the Fisher information, shared between the smooth part and the atoms."""
        leaves = [leaf for layout in self.layouts for leaf in layout.leaves()]

        def term(parts: Iterable[tuple[Scope, Region]]) -> Expr:
            found = (information_on_rows(*part, [(direction, direction)])[0] for part in parts)
            return tidy(over_rows(each for rows in found for each in rows) / 4, self.domain)

        atoms = []
        for scope, region in leaves:
            for place, mass in region.atoms.items():
                value = term([(scope, replace(region, pieces=(), atoms={place: mass}))])
                atom = Contribution(Kind.ATOM, S(2), S.Zero, value, True, place)
                atoms.append(replace(atom, over=spread_of(scope)))
        if not atoms:
            smooth = total
        elif all(layout.region for layout in self.layouts):
            smooth = term(
                (scope, replace(region, atoms={}, mass=region.lone_mass))
                for scope, region in leaves
            )
        else:
            smooth = tidy(subtract(total, add(*(atom.coefficient for atom in atoms))), self.domain)
        fisher = Contribution(Kind.FISHER, S(2), S.Zero, smooth, leading=True)
        if all(layout.region and not layout.scope.table for layout in self.layouts):
            regions = (layout.region for layout in self.layouts if layout.region)
            integral = Add(*(fisher_integral(region, direction) for region in regions))
            fisher = replace(fisher, integral=integral)
        return [fisher, *atoms]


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
                with suppress(InvalidModel, Undecidable, Unsupported):  # then it is only listed
                    special += split(cell.fixed(symbol, value))
    return special + branches


def check_parameters(model: AnyModel) -> None:
    """Refuse a model that has no parameter along which a limit can be taken."""
    require_parametric(model)
    if not model.params:
        raise InvalidModel("The model has no parameter. Declare one in params=.")
    occurring = frozenset().union(*(each.occurring for each in model.observations))
    for symbol in model.params:
        if symbol not in occurring:
            raise absent(symbol)
        if symbol in model.integers:
            raise Unsupported(
                f"The parameter {symbol} is a whole number, so ε cannot tend to 0. Use the "
                f"continuous model, in which {symbol} is real, or declare it in known=."
            )
    require_model(model)
