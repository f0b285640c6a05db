"""How the break points move along a direction, and what each then adds to d²."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sympy import Dummy, Expr, S, factorial

from hellsym.engine.directions import Direction, along
from hellsym.engine.sites import Site
from hellsym.errors import Unsupported
from hellsym.expressions.arithmetic import multiply, power
from hellsym.expressions.calculus import derivative, substitute
from hellsym.model.nested import Layout
from hellsym.model.scopes import Scope, over_rows
from hellsym.results.records import Contribution, Spread
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude

_LONGEST_DELAY = 12  # a place that is still to this order in ε is taken to stay


class MovedTerm(NamedTuple):
    """The term of a site along one direction, on the rows on which the site moves in one way."""

    site: Site
    scope: Scope
    term: Contribution
    """Without its coefficient, which a term that loses does not need."""

    def on_rows(self) -> list[tuple[Scope, Expr]]:
        """Its coefficient before the sum over rows, so that the sums of several terms can merge."""
        return self.site.on_rows(self._at_speed(self.scope.cell.put(self.term.weight)), self.scope)

    def with_coefficient(self, domain: Domain) -> Contribution:
        """The term, complete."""
        term = self.term
        shown = term.outside is not None and not self.site.spread
        return replace(
            term,
            coefficient=tidy(over_rows(self.on_rows()), domain),
            weight=tidy(term.weight, self.scope.domain),
            outside=tidy(self._at_speed(term.outside), domain) if shown else None,
        )

    def _at_speed(self, at_unit_speed: Expr) -> Expr:
        unit, speed, delay = self.site.term, magnitude(self.term.speed), self.term.delay
        return multiply(at_unit_speed, power(speed, unit.alpha), power(delay, unit.log_power))


def motion(place: Expr, direction: Direction, scope: Scope) -> tuple[int, Expr] | None:
    """(k, g) if the place moves by g·εᵏ along the line θ + εu; ``None`` if it stays."""
    domain, speed = scope.domain, along(place, direction)
    if not domain.is_zero(speed):
        speed = tidy(speed, domain)
        if scope.selection:
            scope.selection.separate_if_zero(speed)
        return 1, speed
    if len(direction) == 1:
        return None
    step = Dummy()
    path = substitute(place, {symbol: symbol + step * u for symbol, u in direction})
    for k in range(1, _LONGEST_DELAY):
        path = derivative(path, step)
        if domain.is_zero(path):
            return None
        if not domain.is_zero(speed := substitute(path, {step: S.Zero})):
            return k, tidy(speed / factorial(k), domain)
    return None


def _motions(place: Expr, direction: Direction, whole: Scope) -> list[tuple[Scope, int, Expr]]:
    """Each part of a scope on which a place moves in one way, with the k and g of ``motion``."""
    parts = whole.split(lambda scope: motion(scope.cell.put(place), direction, scope))
    return [(scope, *found) for scope, found in parts if found]


def moved_terms(site: Site, direction: Direction) -> Iterator[MovedTerm]:
    """The term of a site that moves: one for each set of rows on which it moves in one way."""
    for scope, delay, speed in _motions(site.place, direction, site.scope):
        unit = site.term
        term = replace(
            unit, alpha=delay * unit.alpha, speed=speed, delay=delay, over=spread_of(scope)
        )
        moved = MovedTerm(site, scope, term)
        if unit.weight is not None and scope.variables:
            moved.on_rows()  # refuses a face whose integral diverges, and so has another order
        yield moved


def spread_of(scope: Scope) -> Spread | None:
    """A scope, for the derivation."""
    if not scope.symbols:
        return None
    rows = scope.selection.condition if scope.selection else None
    return Spread(rows, tuple(map(scope.extent, scope.variables)))


def require_fixed_masses(layout: Layout, direction: Direction) -> None:
    """Refuse an atom, or an end of a discrete support, that moves."""
    for scope, region in layout.leaves():
        ends = (end for piece in region.pieces if region.discrete for end in piece[:2])
        for place in (*region.atoms, *ends):
            if _motions(place, direction, scope):
                raise Unsupported(
                    f"A point mass lies at {place}, which moves with the parameter. Then d² "
                    "does not tend to 0: α = 0, and there is no Hellinger prior. Fix its "
                    "place, or use a continuous model."
                )


def require_leading_rows(
    leading: Sequence[MovedTerm], layouts: Sequence[Layout], direction: Direction, domain: Domain
) -> None:
    """Where the parameters choose the rows that lead, ask whether there are any.

    If there are none, the other rows give the order. Raises ``Unsettled`` to cut the ranges there.
    """
    chosen = [each.site.scope.selection for each in leading]
    moving = [rows for rows in chosen if rows and rows.moves]
    if len(moving) < len(chosen):
        return
    for layout in layouts:
        rows = layout.scope.selection
        if rows and any(rows.table == other.table and not rows.is_apart(other) for other in moving):
            continue
        for scope, region in layout.leaves():
            formulas = (
                *(part for piece in region.pieces for part in piece),
                *region.atoms.values(),
            )
            if not all(scope.domain.is_zero(along(formula, direction)) for formula in formulas):
                moving[0].require_rows(domain)
