"""The full Hellinger prior √|det I_H| of Shemyakin (2014), section 5."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sympy import Expr, Mul, S, Symbol

from hellsym.engine.analysis import REGULAR, LocalAnalysis, analyse_by_cells, order_of
from hellsym.engine.directions import axis
from hellsym.engine.matrices import Matrices, matrices, matrix_result, sites_of_order
from hellsym.engine.rates import ball_axes
from hellsym.engine.scaling import as_one_prior, order_refusal, require_steady
from hellsym.errors import Unsupported
from hellsym.model import AnyModel
from hellsym.priors.account import on_cell, steps_of
from hellsym.priors.scores import are_independent
from hellsym.priors.volume import volume
from hellsym.render import Display, Line, Section
from hellsym.results.preamble import MANY, matrix_blocks
from hellsym.results.prior import Working
from hellsym.results.prior_records import Order
from hellsym.symbolic.asymptotics.scales import Scale, compare
from hellsym.symbolic.forms.linear import determinant, eliminate, unit_vectors
from hellsym.symbolic.forms.products import is_left_whole, square_root
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.splitting import Branch
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude


class _FullOnCell(NamedTuple):
    """The prior on one cell, and what it rests on."""

    matrices: Matrices
    determinant: Expr
    value: Expr
    orders: dict[Symbol, Scale]


def full_prior(model: AnyModel, order: Order | None) -> Working:
    """The prior on the whole of the ranges. It has no use for an order."""
    require_steady(model)
    branches = analyse_by_cells(model, _on_cell, lambda found: [found.value])
    along_axes = [
        (branch.cell, [e for regime in branch.result.matrices.axes for e in order_of(regime)[:2]])
        for branch in branches
    ]
    if refusal := order_refusal(model, along_axes):
        raise Unsupported(refusal)
    return Working(
        as_one_prior(model, [Branch(branch.cell, branch.result.value) for branch in branches]),
        [Branch(branch.cell, branch.result.orders) for branch in branches],
        partial(_account, model, branches),
    )


def _on_cell(analysis: LocalAnalysis) -> _FullOnCell:
    """The prior; refused if a direction between axes of one order is smoother than they are."""
    domain, params = analysis.domain, analysis.params
    orders = [analysis.order(axis(symbol))[0] for symbol in params]
    for order in dict.fromkeys(order for order in orders if order != REGULAR):
        block = [k for k, other in enumerate(orders) if compare(order, other, domain) == 0]
        gradients = [g for site in sites_of_order(analysis, order) for g in site.spanning]
        if hidden := eliminate(gradients, unit_vectors(len(params), block), domain)[1]:
            volume(analysis, params)  # which refuses first, if the model is not identifiable
            direction = {s: c for s, c in zip(params, hidden[0], strict=True) if c != 0}
            raise Unsupported(
                f"The full prior is not meaningful here. The direction {direction} holds the "
                "leading break points still, so it is smoother than the axes that it lies "
                "between, and det I_H can be 0 or depend on the units. Use prior(model, "
                "'volume'), or reparametrize so that a break point is a parameter."
            )
    found = matrices(analysis)
    regular = all(order == REGULAR for order in orders)
    independent = are_independent(analysis, [*map(axis, params)]) if regular else None
    spread = S.Zero
    if independent is not False:
        spread = determinant(found.information, domain, definite=regular, regular=bool(independent))
    if spread == 0:
        volume(analysis, params)  # which refuses first, if the model is not identifiable
        raise Unsupported(
            "The full prior is 0 in these coordinates: det I_H vanishes. "
            "Use prior(model, 'volume')."
        )
    value = square_root(spread if regular else _magnitude(spread, domain), domain)
    axes = ball_axes(analysis, params)
    return _FullOnCell(
        found, spread, value, {p: axes.order_along(k, domain) for k, p in enumerate(params)}
    )


def _magnitude(product: Expr, domain: Domain) -> Expr:
    factors = Mul.make_args(product)
    long = Mul(*(factor for factor in factors if is_left_whole(factor)))
    return tidy(magnitude(product / long), domain) * magnitude(long)


def _account(model: AnyModel, branches: Sequence[Branch[_FullOnCell]]) -> Iterator[Section]:
    result = matrix_result(model, [Branch(b.cell, b.result.matrices) for b in branches])
    yield from steps_of(result, model)
    for branch in branches[:MANY]:
        yield Section(
            on_cell(Line("The determinant"), branch.cell),
            [
                Line("The full prior of Shemyakin (2014) is $√|det I_H|$, in these coordinates:"),
                *matrix_blocks("I_H", branch.result.matrices.information),
                Display("det I_H = {}", branch.result.determinant),
                Display("π ∝ {}", branch.result.value),
            ],
        )
