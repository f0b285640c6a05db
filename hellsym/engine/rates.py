"""The axes of the Hellinger ball, and the rates at which a sample narrows it along them.

From n observations, a direction of order ε^α·log(1/ε)^m is known to (n·log(n)^m)^(−1/α). So the
volume of the ball carries the power Σ 1/α of n, summed over its axes. A prior can be read from
that volume only if this power is free of the parameters that the prior is for: otherwise the
prior would change shape with the sample size. All of this needs no integral.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sympy import Add, Expr, Max, Symbol

from hellsym.engine.analysis import (
    REGULAR,
    LocalAnalysis,
    analyse_by_cells,
    order_of,
    roughest,
)
from hellsym.engine.directions import axis
from hellsym.engine.sites import Site
from hellsym.errors import HellsymError
from hellsym.expressions.calculus import symbols_in, symbols_in_any
from hellsym.model import AnyModel
from hellsym.results.prior_records import Group, Order, order_text
from hellsym.symbolic.asymptotics.scales import Scale, compare, settled
from hellsym.symbolic.forms.linear import Vector, dot, eliminate, unit_vectors
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.cases import merged
from hellsym.symbolic.regimes.splitting import Branch
from hellsym.symbolic.signs.domain import Domain

LOG_SHARE = Symbol("log(log(n))/log(n)")
"""By this a power of log(n) is written as a power of n."""


class RoughAxes(NamedTuple):
    """Break points of one order, and the directions that move them and hold rougher ones still."""

    order: Scale
    sites: list[Site]
    pivots: list[tuple[int, Vector]]
    """As ``eliminate`` gives them, for the gradients of the sites."""


class BallAxes(NamedTuple):
    """A basis, of determinant ±1, for the directions in which some parameters move."""

    rough: list[RoughAxes]
    regular: list[Vector]
    """The directions that hold all of those break points still."""

    @property
    def orders(self) -> list[tuple[Scale, Vector]]:
        """Each direction, after its order."""
        rough = [(each.order, vector) for each in self.rough for _, vector in each.pivots]
        return rough + [(REGULAR, vector) for vector in self.regular]

    @property
    def power(self) -> Expr:
        """The power of n in 1/volume."""
        return Add(*((1 + LOG_SHARE * order.logs) / order.power for order, _ in self.orders))

    def order_along(self, index: int, domain: Domain) -> Scale:
        """The order of one parameter with the others unknown: that of the longest axis in it."""
        orders = dict.fromkeys(order for order, vector in self.orders if vector[index] != 0)
        longest = [a for a in orders if not any(settled(a, b, domain) == 1 for b in orders)]
        return longest[0] if len(longest) == 1 else Scale(Max(*(a.power for a in longest)))


def ball_axes(analysis: LocalAnalysis, free: Collection[Symbol]) -> BallAxes:
    """The axes of the ball in the ``free`` parameters, with the others held.

    Orders are compared with each other, which may cut the ranges, only where break points move
    together. Those that move independently are each compared with ε² alone.
    """
    domain, params = analysis.domain, analysis.params
    chosen = [k for k, symbol in enumerate(params) if symbol in free]
    rows_move = any(site.scope.selection and site.scope.selection.moves for site in analysis.sites)
    for k in chosen:
        analysis.check(axis(params[k]))
        if rows_move:  # this cuts the ranges where no row is left to have a break point
            analysis.order(axis(params[k]))
    basis, rough = unit_vectors(len(params), chosen), list[RoughAxes]()
    while sites := _moving(analysis, basis):
        if _are_independent(sites, basis, domain):
            sites = [site for site in sites if compare(order_of(site.term), REGULAR, domain) > 0]
            pivots, basis = eliminate([site.gradient for site in sites], basis, domain)
            return BallAxes([*rough, *_one_by_one(sites, pivots, domain)], basis)
        top = roughest([order_of(site.term) for site in sites], domain)
        if top == REGULAR:
            break
        sites = [site for site in sites if settled(order_of(site.term), top, domain) == 0]
        pivots, basis = eliminate([g for site in sites for g in site.spanning], basis, domain)
        rough.append(RoughAxes(top, sites, pivots))
    return BallAxes(rough, basis)


def _moving(analysis: LocalAnalysis, basis: Sequence[Vector]) -> list[Site]:
    """The break points that some vector moves, and that have a term of their own."""
    return [
        site
        for site in analysis.sites
        if any(dot(g, v, analysis.domain) != 0 for g in site.spanning for v in basis)
        and site.term.weight is not None
    ]


def _are_independent(sites: Sequence[Site], basis: Sequence[Vector], domain: Domain) -> bool:
    if len(sites) > len(basis) or any(site.spread for site in sites):
        return False
    return len(eliminate([site.gradient for site in sites], basis, domain)[0]) == len(sites)


def _one_by_one(
    sites: Sequence[Site], pivots: Sequence[tuple[int, Vector]], domain: Domain
) -> Iterator[RoughAxes]:
    """For each of some independent break points, the direction that moves it alone."""
    for k, (site, (_, vector)) in enumerate(zip(sites, pivots, strict=True)):
        for other, (_, across) in zip(sites[k + 1 :], pivots[k + 1 :], strict=True):
            share = dot(other.gradient, vector, domain) / dot(other.gradient, across, domain)
            vector = [tidy(a - share * b, domain) for a, b in zip(vector, across, strict=True)]
        yield RoughAxes(order_of(site.term), [site], [(0, vector)])


def tails(order: Order) -> list[frozenset[Symbol]]:
    """For each step of an order, its parameters and the later ones; and last, none."""
    return [frozenset().union(*order[k:]) for k in range(len(order) + 1)]


def varying_with(branches: Sequence[Branch[Expr]]) -> frozenset[Symbol]:
    """The symbols on which a result depends, by its formulas or by passing from one to another."""
    held = symbols_in_any(branch.result for branch in branches)
    if all(symbols_in(branch.cell.condition) <= held for branch in branches):
        return held
    cases = merged(branches, lambda value: [value], close_all=True)
    return symbols_in_any(e for condition, branch in cases for e in (condition, branch.result))


def way_out(model: AnyModel) -> str | None:
    """A sentence that names an order for which the joint prior exists, though α varies."""
    if len(model.params) > 1:
        with suppress(HellsymError):
            for first in _first_groups(model):
                if _is_steady(model, (first, *((p,) for p in model.params if p not in first))):
                    interest = order_text([first]) if first[1:] else first[0]
                    return (
                        f"The joint prior exists with {' and '.join(map(str, first))} first: use "
                        f"prior(model, 'joint', interest={interest})."
                    )
    return None


def _first_groups(model: AnyModel) -> Iterator[Group]:
    """The parameters that set α, together; then each parameter alone. None if α is steady."""
    branches = analyse_by_cells(model, lambda analysis: ball_axes(analysis, model.params))
    varying = varying_with([Branch(b.cell, b.result.power) for b in branches])
    varying |= symbols_in_any(order.power for b in branches for order, _ in b.result.orders)
    if shapes := tuple(param for param in model.params if param in varying):
        yield from dict.fromkeys([shapes, *((param,) for param in model.params)])


def _is_steady(model: AnyModel, order: Order) -> bool:
    """Whether the power of n in each step of an order is free of that step's own parameters."""
    branches = analyse_by_cells(
        model, lambda analysis: [ball_axes(analysis, tail).power for tail in tails(order)]
    )
    return all(
        varying_with([Branch(b.cell, b.result[k] - b.result[k + 1]) for b in branches]).isdisjoint(
            group
        )
        for k, group in enumerate(order)
    )
