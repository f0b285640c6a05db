"""The derivation of a joint prior."""

from collections.abc import Iterator, Sequence

from sympy import Expr

from hellsym.engine.rates import LOG_SHARE
from hellsym.model import AnyModel
from hellsym.priors.account import definitions, on_cell, volume_blocks
from hellsym.priors.volume import density
from hellsym.render import Block, Display, Line, Section
from hellsym.results.preamble import MANY, abridged, math
from hellsym.results.prior_records import (
    ConditionalPrior,
    JointStep,
    Order,
    Volume,
    open_cases,
    order_line,
    sample_size_power,
)
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.regimes.splitting import Branch


def joint_account(
    model: AnyModel,
    order: Order,
    volumes: Sequence[Branch[list[Volume]]],
    steps: Sequence[Branch[tuple[JointStep, ...]]],
    any_order: bool,
) -> Iterator[Section]:
    """The volumes V₁, V₂, … on each cell, and then the factor of each group, from the last."""
    yield from definitions(model, [each for branch in volumes for each in branch.result])
    yield _the_rule(order, any_order)
    for branch in volumes[:MANY]:
        blocks = [*volume_blocks(model, branch.result[0])]
        yield Section(on_cell(Line("The factors of $V_1$"), branch.cell), blocks)
    for position in reversed(range(len(order))):
        blocks = [*_ratios(volumes, position)]
        for found in steps[:MANY]:
            if len(steps) > 1:
                blocks.append(Line("Where ${}$:", found.cell.condition))
            blocks += _factor(found.result[position], position, len(order))
        given = [param for group in order[:position] for param in group]
        heading = Line(
            "The factor for {}{}",
            Line.joined(", ", map(math, order[position])),
            Line(", given {}", Line.joined(", ", map(math, given))) if given else "",
        )
        yield Section(heading, blocks)


def _the_rule(order: Order, any_order: bool) -> Section:
    agree = " Every other order was found to give the same prior." * any_order
    blocks: list[Block] = [
        Line(
            "This is the second approach of Shemyakin (2014), in hellsym's large-sample form. The "
            "order is ${}$, the most important first.{} Let $V_i$ be the volume prior in the "
            "parameters from step $i$ on, with the earlier ones held, and let it be 1 after the "
            "last step. Then",
            order_line(order),
            agree,
        ),
        Display("π ∝ ∏ π_i,  π_i ∝ exp E log(V_i/V_(i+1))"),
        Line(
            "where the mean is over the later parameters, and $π_i$ is a density in those of step "
            "$i$. From $n$ observations each ratio carries a power of $n$, which must not vary "
            "with them."
        ),
    ]
    return Section(Line("The joint prior"), blocks)


def _ratios(volumes: Sequence[Branch[list[Volume]]], position: int) -> Iterator[Block]:
    def ratio(branch: Branch[list[Volume]]) -> Branch[tuple[Expr, Expr]]:
        ours, held = branch.result[position : position + 2]
        return Branch(
            branch.cell, (density(ours, branch.cell.domain, held), ours.power - held.power)
        )

    cases = open_cases([*map(ratio, volumes)], lambda both: both)
    name = f"V_{position + 1}/V_{position + 2}"
    free = volumes[0].result[position].free
    yield Line(
        f"With {{}} free, the ratio ${name}$ and its power of $n$ are",
        Line.joined(", ", map(math, free)),
    )
    for condition, branch in cases[:MANY]:
        if len(cases) > 1:
            yield Line("where ${}$,", condition)
        yield Display("{}·{}", paper_form(branch.result[0]), _power_line(branch.result[1]))
    if rest := cases[MANY:]:
        yield abridged(
            ["where", "ratio", "power"],
            rest,
            lambda c: [math(c[0]), math(c[1].result[0]), math(_power_line(c[1].result[1]))],
        )


def _power_line(power: Expr) -> Line:
    plain = power.subs(LOG_SHARE, 0)
    return sample_size_power(plain, power.subs(LOG_SHARE, 1) - plain)


def _factor(step: JointStep, position: int, count: int) -> Iterator[Block]:
    names = Line.joined(", ", map(math, step.group))
    for prior in step.averaged:
        limit = "" if prior.proper else ", in the limit of growing boxes,"
        yield Line("Its logarithm is averaged over ${}${} with the density", prior.symbol, limit)
        yield Display("{}", prior.density)
    if not step.averaged and position < count - 1:
        yield Line("No factor of it ties {} to a later parameter, so no mean is needed.", names)
    yield Line("The power of $n$ is free of {}. Without the other factors that are,", names)
    yield Display(f"π_{position + 1} ∝ {{}}", paper_form(step.shape))
    if step.normalised:
        yield Line("This, or its range, depends on an earlier parameter, so it is normalised.")
        for prior in reversed(step.normalised):
            yield from _normaliser(prior)
        yield Line("That leaves")
        yield Display(f"π_{position + 1} = {{}}", step.factor)


def _normaliser(prior: ConditionalPrior) -> Iterator[Block]:
    if prior.proper:
        yield Line("The integral over ${}$ is", prior.symbol)
    else:
        yield Line(
            "The integral over ${}$ diverges. On growing boxes, however fast their sides grow, the "
            "coefficient of its leading divergence is proportional to",
            prior.symbol,
        )
    yield Display("{}", prior.mass)
