"""The reference prior of Berger, Bernardo and Sun (2009) for one parameter, where it is known.

At a jump to zero, observations arrive at the rate λ = p(c)|c′| per unit of the parameter. Ends
that give way as θ grows bound θ from below, and the others from above. With total rates λ₁ ≤ λ₂
on the two sides, the prior is (λ₂ − λ₁) exp ψ(λ₂/(λ₂ − λ₁)). That is proportional to λ₂ where
the support only grows or only shrinks, and tends to λ where the rates meet.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sympy import Add, Expr, exp, polygamma

from hellsym.engine.analysis import REGULAR, LocalAnalysis, analyse_by_cells, order_of
from hellsym.engine.directions import axis
from hellsym.engine.expand import assembled
from hellsym.engine.scaling import as_one_prior, order_refusal
from hellsym.errors import Unsupported
from hellsym.model import AnyModel
from hellsym.model.layout import where
from hellsym.priors.account import on_cell, steps_of
from hellsym.render import Block, Display, Line, Section
from hellsym.results.preamble import MANY
from hellsym.results.prior import Working
from hellsym.results.records import Kind, Regime
from hellsym.symbolic.forms.products import square_root
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.splitting import Branch


class _ReferenceOnCell(NamedTuple):
    """The prior on one cell, and what it rests on."""

    regime: Regime
    rates: tuple[Expr, Expr] | None
    """λ₁ ≤ λ₂; ``None`` where the model is regular."""
    value: Expr


def reference_prior(model: AnyModel) -> Working:
    """The prior on the whole of the range."""
    branches = analyse_by_cells(model, _on_cell, lambda found: [found.value])
    orders = [Branch(branch.cell, order_of(branch.result.regime)) for branch in branches]
    if refusal := order_refusal(model, [(each.cell, each.result[:2]) for each in orders]):
        raise Unsupported(refusal)
    return Working(
        as_one_prior(model, [Branch(branch.cell, branch.result.value) for branch in branches]),
        [Branch(each.cell, dict.fromkeys(model.params, each.result)) for each in orders],
        partial(_account, model, branches),
    )


def _on_cell(analysis: LocalAnalysis) -> _ReferenceOnCell:
    domain, regime = analysis.domain, analysis.regime(axis(*analysis.params))
    if order_of(regime) == REGULAR:
        return _ReferenceOnCell(regime, None, square_root(tidy(4 * regime.j, domain), domain))
    low, high = _arrival_rates(regime, analysis)
    if (side := domain.decide(high - low)) < 0:
        low, high = high, low
    gap = tidy(high - low, domain)
    value = high if side == 0 else gap * exp(polygamma(0, tidy(high / gap, domain)))
    return _ReferenceOnCell(regime, (low, high), value)


def _arrival_rates(regime: Regime, analysis: LocalAnalysis) -> tuple[Expr, Expr]:
    """The total rate at the ends that give way as the parameter grows, and at the others."""
    domain = analysis.domain
    rates: dict[int, list[Expr]] = {1: [], -1: []}
    for term in regime.contributions:
        if not term.leading:
            continue
        assert term.point is not None
        left, right = term.point.left.exponent, term.point.right.exponent
        one_sided = domain.sign(left) == 1 or domain.sign(right) == 1
        if domain.decide(term.alpha - 1) or term.log_power != 0 or not one_sided:
            what = (
                "a jump inside the support"
                if term.kind is Kind.JUMP and not term.log_power
                else f"a break point of order α = {term.alpha}"
            )
            raise Unsupported(
                f"No formula for the reference prior is known: at {term.place} there is {what}"
                f"{where(analysis.cell)}. It is known for regular models, and for jumps at the "
                "ends of the support. Use prior(model, 'hellinger')."
            )
        outward = 1 if domain.sign(right) == 1 else -1
        site = next(site for site in analysis.sites if site.term.point is term.point)
        if site.spread:
            for side, rate in site.by_sign(term.speed).items():
                rates[outward * side].append(rate)
        else:
            rates[outward * domain.decide(term.speed)].append(term.coefficient)
    return tidy(Add(*rates[1]), domain), tidy(Add(*rates[-1]), domain)


def _account(model: AnyModel, branches: Sequence[Branch[_ReferenceOnCell]]) -> Iterator[Section]:
    regimes = [Branch(branch.cell, branch.result.regime) for branch in branches]
    yield from steps_of(assembled(model, axis(*model.params), regimes), model)
    for branch in branches[:MANY]:
        _, rates, value = branch.result
        blocks: list[Block] = [Line("The model is regular, so it is Jeffreys' prior, $√(4j)$.")]
        if rates is not None:
            blocks = [
                Line(
                    "At an end $c$ of the support, observations arrive at the rate $p(c)·|c′|$ per "
                    "unit of the parameter. Those at the ends that give way as it grows bound it "
                    "from below, and the others from above. The two total rates are"
                ),
                Display("λ_1 = {},  λ_2 = {}", *rates),
                Line("and with $λ_1 ≤ λ_2$ the prior of Berger, Bernardo and Sun (2009) is"),
                Display("π ∝ (λ_2 − λ_1)·exp(ψ(λ_2/(λ_2 − λ_1)))"),
                Line("or its limit $λ_2$ if the rates are equal."),
            ]
        heading = on_cell(Line("The reference prior"), branch.cell)
        yield Section(heading, [*blocks, Display("π ∝ {}", value)])
