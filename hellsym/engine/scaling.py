"""Whether the cases of a result make one prior, and on what scale."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

from sympy import Expr, Mul, S, default_sort_key
from sympy.logic.boolalg import Boolean

from hellsym.budget import DEFAULT_TIMEOUT, within_time
from hellsym.engine.analysis import LocalAnalysis, analyse_by_cells, require_finite
from hellsym.errors import BudgetExceeded, Unsupported
from hellsym.expressions.calculus import size, symbols_in
from hellsym.model import AnyModel
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.forms.products import is_left_whole, tidy_product, without_constants
from hellsym.symbolic.regimes.cases import by_cases, merged
from hellsym.symbolic.regimes.splitting import Branch, Cell
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude


def as_one_prior(model: AnyModel, priors: Sequence[Branch[Expr]]) -> Expr:
    """The priors of all cells as one formula, free of constant factors."""
    for branch in priors:
        require_finite(branch.result, branch.cell)
    scaled = zip(priors, without_constant_factor(model, priors), strict=True)
    return paper_form(in_pieces([Branch(b.cell, value) for b, value in scaled], model.domain))


def in_pieces(priors: Sequence[Branch[Expr]], whole: Domain) -> Expr:
    """Positive formulas on cells as one, in as few pieces as are found, which cover their cuts.

    Two cells may differ only in the sign of a factor, as 1/c and −1/c do. They then share 1/|c|.
    """

    def unsigned(factor: Expr) -> Expr:
        base, k = factor.as_base_exp()
        changes = k.is_odd and not is_left_whole(base) and whole.sign(base) is None
        return magnitude(base) ** k if changes else abs(factor) if factor.is_Number else factor

    def cases(branches: Sequence[Branch[Expr]]) -> dict[Boolean, Expr]:
        groups = merged(branches, lambda value: [value], close_all=True)
        return {condition: branch.result for condition, branch in groups}

    found = cases(priors)
    if len(found) > 1:
        mirrored = [Branch(b.cell, Mul(*map(unsigned, Mul.make_args(b.result)))) for b in priors]
        if mirrored != list(priors) and len(fewer := cases(mirrored)) < len(found):
            found = {condition: found.get(condition, value) for condition, value in fewer.items()}
    return by_cases((value, condition) for condition, value in found.items())


def require_steady(model: AnyModel) -> None:
    """Refuse a model of which the ball has orders that depend on an unknown parameter."""
    from hellsym.engine.rates import ball_axes  # one parameter needs no linear algebra

    def orders(analysis: LocalAnalysis) -> list[Expr]:
        found = (order[:2] for order, _ in ball_axes(analysis, model.params).orders)
        return [exponent for order in sorted(found, key=default_sort_key) for exponent in order]

    branches = analyse_by_cells(model, orders)
    if refusal := order_refusal(model, [(branch.cell, branch.result) for branch in branches]):
        raise Unsupported(refusal)


def without_constant_factor(model: AnyModel, priors: Sequence[Branch[Expr]]) -> list[Expr]:
    """Drop the constant factor of a prior. Branches that share values of the constants share it."""
    groups: list[list[int]] = []
    for k, branch in enumerate(priors):
        linked = [g for g in groups if any(_overlap(model, branch.cell, priors[i].cell) for i in g)]
        groups = [g for g in groups if g not in linked] + [[i for g in linked for i in g] + [k]]
    found: dict[int, Expr] = {}
    for group in groups:
        found.update(zip(group, _on_one_scale(model, [priors[k] for k in group]), strict=True))
    return [found[k] for k in range(len(priors))]


def _on_one_scale(model: AnyModel, priors: Sequence[Branch[Expr]]) -> list[Expr]:
    params = list(model.params)
    free = [without_constants(branch.result, params, branch.cell.domain) for branch in priors]
    if all(symbols_in(branch.cell.condition).isdisjoint(params) for branch in priors):
        return free
    factors = (tidy_product(f / b.result, b.cell.domain) for f, b in zip(free, priors, strict=True))
    options = (
        [
            tidy_product(branch.cell.put(factor) * branch.result, branch.cell.domain)
            for branch in priors
        ]
        for factor in dict.fromkeys([*factors, S.One])
        if symbols_in(factor).isdisjoint(params)
        and all(branch.cell.domain.sign(branch.cell.put(factor)) == 1 for branch in priors)
    )
    return min(options, key=lambda option: sum(map(size, option)))


def order_refusal(model: AnyModel, orders: Sequence[tuple[Cell, Sequence[Expr]]]) -> str | None:
    """Why there is no prior, and what to do, if the orders depend on an unknown parameter."""
    return (reason := unsteady_order(model, orders)) and with_way_out(reason, model)


def with_way_out(reason: str, model: AnyModel) -> str:
    """Add an order for which the joint prior exists. That takes an analysis of every parameter."""
    from hellsym.engine.rates import way_out  # only a refusal needs its linear algebra

    with suppress(BudgetExceeded):
        if advice := within_time(DEFAULT_TIMEOUT, lambda: way_out(model)):
            return f"{reason} {advice}"
    return reason


def unsteady_order(model: AnyModel, orders: Sequence[tuple[Cell, Sequence[Expr]]]) -> str | None:
    """Why there is no prior, if the orders depend on an unknown parameter."""
    varying = [e for _, order in orders for e in order if symbols_in(e) & model.params.keys()]
    clash = any(
        a.inset == b.inset
        and _overlap(model, a, b)
        and [b.put(e) for e in ours] != [a.put(e) for e in theirs]
        for (a, ours), (b, theirs) in combinations(orders, 2)
    )
    if not varying and not clash:
        return None
    steady = dict.fromkeys(
        str(cell.condition)
        for cell, order in orders
        if cell.cuts and all(symbols_in(e).isdisjoint(model.params) for e in order)
    )
    found = f"The order α = {varying[0]} depends" if varying else "The order α depends"
    ranges = (
        f" α is constant where {', and where '.join(steady)}: keep to one such range, or"
        if steady
        else " No range keeps α constant, so"
    )
    return (
        f"{found} on an unknown parameter, so there is no prior: j^(1/α) would change shape with "
        f"the sample size.{ranges} declare the parameter that sets α in known=."
    )


def _overlap(model: AnyModel, a: Cell, b: Cell) -> bool:
    """Whether two cells may hold the same values of the known constants."""
    if all(a.cuts.get(symbol) == b.cuts.get(symbol) for symbol in model.params):
        return False
    for symbol in set(model.known).intersection(a.cuts, b.cuts):
        if a.cuts[symbol] != b.cuts[symbol] and any(
            model.domain.nonnegative(right.cuts[symbol][0] - left.cuts[symbol][1])
            for left, right in ((a, b), (b, a))
        ):
            return False
    return True
