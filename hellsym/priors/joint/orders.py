"""The joint prior of a model: for one order, or for all orders if they agree."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations
from typing import TypeVar

from sympy import Expr, Piecewise, S, Symbol

from hellsym.engine.analysis import LocalAnalysis, analyse_by_cells, require_finite
from hellsym.engine.rates import tails, way_out
from hellsym.errors import InvalidModel, Unsupported
from hellsym.model import AnyModel
from hellsym.model.layout import where
from hellsym.priors.joint.account import joint_account
from hellsym.priors.joint.step import Unsteady, Volumes, differ, joint_step, product_of
from hellsym.priors.volume import formulas_of, volume
from hellsym.results.prior import Working
from hellsym.results.prior_records import Group, JointStep, Order, order_text
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.regimes.boxes import condition_of
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Unsettled

T = TypeVar("T")
Rivals = Sequence[tuple[Order, Order, int]]
"""Pairs of orders whose priors must agree, and the number of last steps in which they differ."""

MOST_UNORDERED = 8
"""The most parameters for which all orders are compared. The work doubles with each one."""


def joint_prior(model: AnyModel, order: Order | None) -> Working:
    """The prior for an order. Without one, every order must give the same."""
    try:
        if order is not None:
            return _for_order(model, order, ())
        declared = tuple((param,) for param in model.params)
        if len(declared) > MOST_UNORDERED:
            raise Unsupported(
                f"The joint prior may depend on the order, and {len(declared)} parameters have too "
                f"many orders to compare. {_advice(model)}"
            )
        if len(declared) > 2:  # if any two orders disagree, these two most likely do
            _for_order(model, declared, [(declared, declared[::-1], len(declared))])
        return _for_order(model, declared, [*_rivals(declared)])
    except Unsteady as refusal:
        advice = way_out(model) or "Declare the parameter that sets α in known=."
        raise Unsupported(f"{refusal} {advice}") from None


def _rivals(declared: Order) -> Iterator[tuple[Order, Order, int]]:
    """Enough pairs to show that all orders agree: 2ⁿ·n/2 of them, where the orders are n!.

    If the last k parameters have one prior in all of their orders, then one of those orders can
    stand for the rest, and the last k + 1 need be tried only with each of them in front.
    """
    for count in range(2, len(declared) + 1):
        for last in combinations(declared, count):
            first = tuple(group for group in declared if group not in last)
            for k in range(1, count):
                yield (*first, *last), (*first, last[k], *last[:k], *last[k + 1 :]), count


def _for_order(model: AnyModel, order: Order, rivals: Rivals) -> Working:
    orders = [order, *(each for pair in rivals for each in pair[:2])]
    needed: dict[frozenset[Symbol], Group] = {}
    for each in orders:
        for tail, first in zip(tails(each), (*each, ()), strict=True):
            needed.setdefault(tail, first)

    def volumes(analysis: LocalAnalysis) -> Volumes:
        return {  # the first volume is in all the parameters, and shows them to be identifiable
            tail: volume(analysis, tail, first, identifiable=k > 0)
            for k, (tail, first) in enumerate(needed.items())
        }

    def work(cell: Cell, covering: Sequence[Branch[Volumes]]) -> tuple[JointStep, ...]:
        @cache
        def steps(last: Order) -> tuple[JointStep, ...]:
            if not last:
                return ()
            first = [group for group in order if group not in last]
            later = steps(last[1:])
            return joint_step(covering, (*first, *last), later, cell), *later

        def prior(last: Order) -> Expr:
            return product_of(steps(last), model.params, cell.domain)

        for ours, theirs, count in rivals:
            if differ(prior(ours[-count:]), prior(theirs[-count:]), model.params, cell.domain):
                raise _disagreement(model, ours, theirs, count, prior)
        return steps(order)

    branches = analyse_by_cells(
        model, volumes, lambda found: [f for each in found.values() for f in formulas_of(each)]
    )
    results = _by_constants(model, branches, work)
    priors = [Branch(b.cell, product_of(b.result, model.params, b.cell.domain)) for b in results]
    for branch in priors:
        require_finite(branch.result, branch.cell)
    shown = [Branch(b.cell, [b.result[tail] for tail in tails(order)]) for b in branches]
    return Working(
        paper_form(joined(priors, close_all=True)),
        [Branch(branch.cell, branch.result[0].orders) for branch in shown],
        partial(joint_account, model, order, shown, results, bool(rivals)),
        None if rivals else order,
    )


def _by_constants(
    model: AnyModel,
    branches: Sequence[Branch[Volumes]],
    work: Callable[[Cell, Sequence[Branch[Volumes]]], T],
) -> list[Branch[T]]:
    """Do work on cells of the known constants alone, each with the branches that cover it."""

    def on_cell(cell: Cell) -> T:
        holding = [
            branch
            for branch in branches
            if (cell.inset or not branch.cell.inset) and _within(cell, branch.cell, model.known)
        ]
        insets = [branch.cell for branch in holding if branch.cell.inset]
        covering = [
            Branch(_restricted(branch.cell, cell, model.params), branch.result)
            for branch in holding
            if branch.cell.inset or not any(_shadows(each, branch.cell, model) for each in insets)
        ]
        if not covering:
            raise InvalidModel(f"The model has no value{where(cell)}.")
        return work(cell, covering)

    special = {tuple(b.cell.values.items()): None for b in branches if b.cell.inset}
    starts = [_slice(Cell(model.domain, inset=True), values) for values in special]
    return [
        branch
        for start in (*starts, Cell(model.domain))
        for branch in regimes(start, on_cell, model.params)
    ]


def _slice(cell: Cell, values: Iterable[tuple[Symbol, Expr]]) -> Cell:
    for symbol, value in values:
        cell = cell.fixed(symbol, value)
    return cell


def _within(cell: Cell, other: Cell, symbols: Iterable[Symbol]) -> bool:
    """Whether a cell keeps the other's bounds on some symbols. May raise ``Unsettled``."""
    bounds = condition_of({s: other.box[s] for s in symbols if s in other.cuts})
    return resolve(cell.put(Piecewise((1, bounds), (0, True))), cell.domain) is S.One


def _shadows(inset: Cell, general: Cell, model: AnyModel) -> bool:
    """Whether a slice at a special value of a constant lies in a cell, and so replaces it."""
    try:
        return _within(inset, general, model.params)
    except Unsettled:
        return False


def _restricted(part: Cell, constants: Cell, params: Collection[Symbol]) -> Cell:
    """The parameters' ranges on one cell, where the constants have theirs on another."""
    ranges = {s: tuple(map(constants.put, part.domain.ranges[s])) for s in params}
    cuts = {s: tuple(map(constants.put, ends)) for s, ends in part.cuts.items() if s in params}
    return Cell(constants.domain.replaced(ranges=constants.domain.ranges | ranges), cuts)


def _disagreement(
    model: AnyModel, ours: Order, theirs: Order, count: int, prior: Callable[[Order], Expr]
) -> Unsupported:
    first, second = (f"{prior(each[-count:])!s:.200}" for each in (ours, theirs))
    names = ", ".join(str(param) for group in ours[-count:] for param in group)
    return Unsupported(
        f"The joint prior depends on the order: for {names}, {order_text(ours)} gives {first}, "
        f"and {order_text(theirs)} gives {second}. {_advice(model, theirs[-count][0])}"
    )


def _advice(model: AnyModel, example: Symbol | None = None) -> str:
    example = example or next(iter(model.params))
    return way_out(model) or f"Name the parameter that matters most, as in interest={example}."
