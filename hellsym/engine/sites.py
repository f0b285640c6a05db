"""The break points that move with the parameters: in a design on each row, and with several
variables along each face.

A face y = c(x, θ) in the last variable is a break point for each x, and its term is integrated
over x. A face x = c(θ) in an earlier variable is a break point for each y that has mass beside it,
and its term is integrated over those y. So every site is a break point in one variable, with a
scope that holds the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sympy import Add, Expr, S, Symbol, oo

from hellsym.engine.local import Side, term
from hellsym.errors import Unsupported
from hellsym.expressions.calculus import derivative, gap, substitute, symbols_in
from hellsym.model.arguments import Extent
from hellsym.model.iterated import Diverges, Integrand, totals
from hellsym.model.layout import where
from hellsym.model.nested import Layout
from hellsym.model.scopes import MOST_VALUES, Scope, over_rows
from hellsym.model.spanning import spanning_places
from hellsym.results.records import Contribution
from hellsym.symbolic.asymptotics.expansion import End, ends
from hellsym.symbolic.asymptotics.limits import limit
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude

Formulas = tuple[Expr | None, Expr | None]
"""The density on the left and on the right of a place; ``None`` outside the support."""


@dataclass(frozen=True)
class Site:
    """A break point that depends on the parameters."""

    scope: Scope
    x: Symbol
    """The variable in which it is a break point."""
    place: Expr
    gradient: tuple[Expr, ...]
    sides: tuple[Side | None, Side | None]

    @property
    def spread(self) -> bool:
        """Whether its formulas may hold covariates or other variables."""
        return bool(self.scope.symbols)

    @cached_property
    def term(self) -> Contribution:
        """Its contribution at unit speed."""
        return term(self.place, self.gradient, self.sides, self.scope.domain)

    @cached_property
    def examples(self) -> list[dict[Symbol, Expr]]:
        """Rows, or points of the face, at which the gradients span all the others."""
        if not self.spread:
            return [{}]
        weight = self.term.weight if self.scope.variables and self.term.weight else S.One
        return spanning_places(self.scope, self.gradient, weight)

    @cached_property
    def spanning(self) -> list[tuple[Expr, ...]]:
        """The gradients there. They are free of covariates and variables."""
        domain = self.scope.domain
        return [
            tuple(tidy(substitute(g, at), domain) for g in self.gradient) for at in self.examples
        ]

    def on_rows(self, formula: Expr, scope: Scope | None = None) -> list[tuple[Scope, Expr]]:
        """A formula that is at least 0, integrated over the face, for each set of rows."""
        scope = scope or self.scope
        try:
            return totals(Integrand(scope, formula))[0]
        except Diverges as divergence:
            raise Unsupported(
                f"The integral over the face {self.x} = {self.place} {divergence}"
                f"{where(scope.cell)}. So d² is larger than the face's own order, α = "
                f"{self.term.alpha}, and the engine has no rule for it. Truncate "
                f"{divergence.args[0]}, or narrow the ranges."
            ) from None

    def total(self, formula: Expr) -> Expr:
        """A formula that is at least 0, integrated over the face and summed over the rows."""
        return over_rows(self.on_rows(formula))

    def along(self, vector: Sequence[Expr]) -> Expr:
        """Its coefficient along a direction, C·|∇c·u|^α, in total."""
        speed = Add(*(g * u for g, u in zip(self.gradient, vector, strict=True)))
        size = magnitude(tidy(speed, self.scope.domain) if self.spread else speed)
        return self.total(self.term.weight * size**self.term.alpha)

    def by_sign(self, speed: Expr) -> dict[int, Expr]:
        """The same at a given speed, apart for where that is positive and where it is negative."""
        parts = self.scope.split(lambda part: part.domain.decide(part.cell.put(speed)))
        size = self.term.weight * magnitude(speed) ** self.term.alpha
        return {
            side: over_rows(
                each
                for part, sign in parts
                if sign == side
                for each in self.on_rows(part.cell.put(size), part)
            )
            for side in (1, -1)
        }


def sites_of(layout: Layout, params: Sequence[Symbol]) -> Iterator[Site]:
    """The sites of the last variable, and then those of the earlier ones."""
    for scope, region in layout.leaves():
        sides: dict[Expr, list[Side | None]] = {}
        for lo, hi, density in () if region.discrete else region.pieces:
            for which, end in enumerate(ends(region.x, lo, hi, scope.domain)):
                if not symbols_in(end.place).isdisjoint(params):
                    sides.setdefault(end.place, [None, None])[1 - which] = Side(end, density)
        for place, (left, right) in sides.items():
            if scope.symbols:
                formulas = (left and left.density, right and right.density)
                yield from _sites_by_local_form(scope, region.x, place, formulas, params)
            else:
                gradient = _gradient(place, params, scope.domain)
                yield Site(scope, region.x, place, gradient, (left, right))
    yield from _earlier_faces(layout, params)


def _gradient(place: Expr, params: Sequence[Symbol], domain: Domain) -> tuple[Expr, ...]:
    return tuple(tidy(derivative(place, symbol), domain) for symbol in params)


def _sites_by_local_form(
    whole: Scope, x: Symbol, place: Expr, formulas: Formulas, params: Sequence[Symbol]
) -> list[Site]:
    """A site for each part of a scope on which the break point has one local form."""

    def work(scope: Scope) -> Site:
        c, domain = scope.cell.put(place), scope.domain
        left, right = (
            None if formula is None else Side(End(x, c, side, domain), scope.cell.put(formula))
            for formula, side in zip(formulas, (-1, 1), strict=True)
        )
        site = Site(scope, x, c, _gradient(c, params, domain), (left, right))
        if site.term.weight is not None and not symbols_in(c).isdisjoint(params):
            _require_one_order(site)
            if scope.selection:  # where a jump closes, a lower term takes its place
                scope.selection.separate_zeros(tidy(site.term.weight, domain))
        return site

    return [site for _, site in whole.split(work) if not symbols_in(site.place).isdisjoint(params)]


def _require_one_order(site: Site) -> None:
    scope, alpha = site.scope, site.term.alpha
    order = alpha + site.term.log_power
    if symbols_in(order).isdisjoint(scope.symbols):
        return
    scope.domain.decide(2 - alpha)  # the parts on which it is above 2 have no term of their own
    if not scope.pin(order):
        if symbols_in(order).isdisjoint(scope.variables):
            raise Unsupported(
                f"The order α = {alpha} at {site.place} takes more than {MOST_VALUES} values over "
                "the rows. Only the rows on which it is least count in the limit: keep to those."
            )
        raise Unsupported(
            f"The order α = {alpha} changes along the face {site.x} = {site.place}, so d² is not "
            "of the form j·|ε|^α, and the engine has no rule for it. Keep the exponent free of "
            "the other variables."
        )


def _earlier_faces(layout: Layout, params: Sequence[Symbol]) -> Iterator[Site]:
    sides: dict[Expr, list[Layout | None]] = {}
    for part in layout.parts:
        yield from _earlier_faces(part, params)
        x, lo, hi, discrete = part.scope.extent(part.scope.variables[-1])
        for which, place in enumerate(() if discrete else (lo, hi)):
            if not symbols_in(place).isdisjoint(params):
                sides.setdefault(place, [None, None])[1 - which] = part
    for place, (left, right) in sides.items():
        for scope, formulas in _overlay(layout.scope, x, place, (left, right)):
            yield from _sites_by_local_form(scope, x, place, formulas, params)


def _overlay(
    outer: Scope, x: Symbol, place: Expr, sides: tuple[Layout | None, Layout | None]
) -> list[tuple[Scope, Formulas]]:
    """The parts of the face x = place on which each side has one formula, and not both are 0."""
    beside = [list(side.integrands()) if side else [] for side in sides]
    if not any(beside):
        return []
    model = next(each for integrands in beside for each in integrands).scope
    later = model.variables[len(outer.variables) + 1 :]
    whole = outer
    for y in later:
        whole = whole.extended(Extent(y, -oo, oo, model.extent(y).discrete))

    def formula(scope: Scope, integrands: list[Integrand], side: int) -> Expr | None:
        for each in integrands:
            if all(_reaches(each.scope.extent(y), x, place, side, scope) for y in later):
                return each.density
        return None

    def work(scope: Scope) -> Formulas:
        return formula(scope, beside[0], -1), formula(scope, beside[1], 1)

    return [(scope, found) for scope, found in whole.split(work) if found != (None, None)]


def _reaches(extent: Extent, x: Symbol, place: Expr, side: int, scope: Scope) -> bool:
    """Whether a later variable lies in its range, in the limit as x tends to a place."""
    put, domain = scope.cell.put, scope.domain
    lo, hi = (limit(put(end), x, put(place), domain, side) for end in (extent.lo, extent.hi))
    if lo is None or hi is None:
        raise Unsupported(
            f"Cannot establish where {extent.symbol} lies as {x} → {place}: its ends are "
            f"{extent.lo} and {extent.hi}. List the variables in another order."
        )
    slack, y = int(extent.discrete), put(extent.symbol)
    if lo is oo or hi is -oo or domain.nonnegative(-gap(lo, hi) - slack):
        return False
    return all(domain.decide(margin + slack) > 0 for margin in (gap(lo, y), gap(y, hi)))
