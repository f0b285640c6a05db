"""Whole derivations, read from the same records as the answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sympy import Expr, MatrixBase, S, Symbol, count_ops

from hellsym.model import AnyModel
from hellsym.render import Block, Display, Document, Line, Section
from hellsym.results.preamble import (
    LONG,
    MANY,
    abridged,
    checks_section,
    convention,
    document,
    math,
    matrix_blocks,
    model_section,
    ranges,
    row_line,
)
from hellsym.results.records import AxisMatrices, Case, Expansion
from hellsym.results.terms import Narrator

_AXIS = Line("one parameter move by $ε$")
_CLUMSY = 5  # operations that I_H may have beyond those of j, and still be written out


def of_hellinger(result: Expansion) -> Document:
    """The derivation of α, j and the prior."""
    model = result.model
    definitions = [
        *convention(model, _move(result.direction, model)),
        Line("The Hellinger information is $I_H = j^(2/α)$, and the prior is $π_H ∝ j^(1/α)$."),
    ]
    return document(
        model,
        [
            model_section(model),
            Section(Line("Convention"), definitions),
            *_regimes(result, Narrator(model), []),
            *checks_section(result.checks, model),
            Section(Line("Result"), _conclusion(result)),
        ],
        *result.direction.values(),
    )


def summary_of_hellinger(result: Expansion) -> Document:
    """α, j, the information and the prior, with the ranges on which they hold."""
    heading = Line("Hellinger information along {}", _along(result))
    return document(
        result.model, [Section(heading, _conclusion(result))], *result.direction.values()
    )


def of_matrix(result: AxisMatrices) -> Document:
    """The derivation of D and I_H."""
    definitions = [
        *convention(result.model, _AXIS),
        Line("Write $J(e)$ for $j$ along a direction $e$. Where the orders of two axes agree,"),
        Display("D_ik = (J(e_i) + J(e_k) − J(e_i − e_k))/2"),
        Line("with $J$ taken at that order; elsewhere $D_ik = 0$. The Hellinger information is"),
        Display("(I_H)_ik = sign(D_ik)·|D_ik|^(1/α_i + 1/α_k)"),
    ]
    return _by_axes(
        result.model, definitions, result.axes, _matrices(result), _between_axes(result)
    )


def summary_of_matrix(result: AxisMatrices) -> Document:
    """The orders, D and I_H."""
    return document(result.model, [Section(Line("Hellinger matrices"), _matrices(result))])


def of_fisher(matrix: MatrixBase, model: AnyModel, axes: Sequence[Expansion]) -> Document:
    """The derivation of the Fisher information, which shows first that the model is regular."""
    definitions = [
        *convention(model, _AXIS),
        Line("A regular model has $α = 2$ and $m = 0$, and $4j$ is on the diagonal of the matrix"),
        Display("I_ik = ∫ (∂_i log p)·(∂_k log p)·p"),
    ]
    conclusion = [_in_order(model), *matrix_blocks("I", matrix.tolist())]
    return _by_axes(model, definitions, axes, conclusion)


def _by_axes(
    model: AnyModel,
    definitions: Sequence[Block],
    axes: Sequence[Expansion],
    conclusion: Sequence[Block],
    between: Iterable[Section] = (),
) -> Document:
    narrator = Narrator(model)
    sections = [model_section(model), Section(Line("Convention"), definitions)]
    for axis in axes:
        sections += _regimes(axis, narrator, [Line("along {}", _along(axis))] * (len(axes) > 1))
    checks = checks_section([check for axis in axes for check in axis.checks], model)
    return document(model, [*sections, *between, *checks, Section(Line("Result"), conclusion)])


def _between_axes(result: AxisMatrices) -> Iterator[Section]:
    """Where the entries off the diagonal come from."""
    orders = list(zip(result.alpha, result.log_power, strict=True))
    shared = [order for order in orders if orders.count(order) > 1]
    blocks: list[Block] = []
    if (2, 0) in shared:
        blocks.append(Line("Between regular axes, $D_ik = ∫ (∂_i log p)·(∂_k log p)·p/4$."))
    points: Counter[tuple[Expr, ...]] = Counter()
    for axis, order in zip(result.axes, orders, strict=True):
        if order in shared and order != (2, 0) and len(axis.regimes) == 1:
            moving = (t for t in axis.contributions if t.leading and t.delay == 1)
            points |= Counter(
                (t.place, t.alpha, t.weight, *t.point.gradient) for t in moving if t.point
            )
    if points:
        spread = any(term.over for axis in result.axes for term in axis.contributions)
        blocks += [
            Line("Along $e$, a break point $c$ of order $α$ adds $A·|⟨∇c, e⟩|^α$ to $J(e)$."),
            *[Line("This is summed over its rows, or integrated over its face.")] * spread,
            abridged(
                ["$c$", "$α$", "$A$", "$∇c$"],
                [*points.elements()],
                lambda point: [*map(math, point[:3]), math(row_line(point[3:]))],
            ),
        ]
    if blocks:
        yield Section(Line("Between the axes"), blocks)


def _regimes(result: Expansion, narrator: Narrator, context: list[Line]) -> Iterator[Section]:
    for regime in result.regimes[:MANY]:
        where = context + [Line("where ${}$", regime.condition)] * (regime.condition is not S.true)
        for heading, blocks in narrator.sections(regime):
            yield Section(Line.joined(", ", [heading, *where]), blocks)
    if rest := result.regimes[MANY:]:
        table = abridged(
            ["where", "$α$", "$m$", "$j$"],
            rest,
            lambda each: [*map(math, (each.condition, each.alpha, each.log_power, each.j))],
        )
        yield Section(Line.joined(", ", [Line("The other regimes"), *context]), [table])


def _conclusion(result: Expansion) -> list[Block]:
    cases = result.cases
    blocks: list[Block] = [Line("For {}:", ranges(result.model))]
    if len(cases) == 1:
        blocks += _one_case(cases[0], result.refusal is None)
    else:
        columns = {"condition": "where", "alpha": "$α$", "log_power": "$m$", "j": "$j$"}
        columns |= {"prior": "$π_H ∝$"} if result.refusal is None else {}
        if not any(case.log_power != 0 for case in cases):
            del columns["log_power"]
        blocks.append(
            abridged([*columns.values()], cases, lambda c: [math(getattr(c, f)) for f in columns])
        )
    if any(case.log_power != 0 for case in cases):
        blocks.append(Line("Here $d²$ has a factor $log(1/|ε|)^m$."))
    if result.refusal is not None:
        blocks.append(Line("Prior: none. {}", result.refusal))
    return blocks + _exceptions(result.exceptions)


def _one_case(case: Case, has_prior: bool) -> Iterator[Block]:
    yield Display("α = {}", case.alpha)
    if case.log_power != 0:
        yield Display("m = {}", case.log_power)
    yield Display("j = {}", case.j)
    long = count_ops(case.j) > LONG
    clumsy = long or count_ops(case.information) > count_ops(case.j) + _CLUMSY
    yield Display("I_H = j^(2/α)") if clumsy else Display("I_H = {}", case.information)
    if has_prior:
        yield (
            Display("π_H ∝ j") if long and case.prior == case.j else Display("π_H ∝ {}", case.prior)
        )


def _exceptions(places: Sequence[object]) -> list[Block]:
    if not places:
        return []
    listed = Line.joined(", ", map(math, places[:MANY]))
    more = f" and {len(places) - MANY} more" * (len(places) > MANY)
    return [Line("This holds almost everywhere. Exceptional points: {}{}.", listed, more)]


def _matrices(result: AxisMatrices) -> list[Block]:
    blocks: list[Block] = [_in_order(result.model), Display("α = {}", row_line(result.alpha))]
    if any(power != 0 for power in result.log_power):
        blocks.append(Display("m = {}", row_line(result.log_power)))
    blocks += [
        *matrix_blocks("D", result.distance.tolist()),
        *matrix_blocks("I_H", result.information.tolist()),
    ]
    return blocks + _exceptions([*dict.fromkeys(e for a in result.axes for e in a.exceptions)])


def _in_order(model: AnyModel) -> Line:
    return Line("For {}, in the order ${}$:", ranges(model), row_line(model.params))


def _along(result: Expansion) -> Line:
    if list(result.direction.values()) == [1]:
        return math(*result.direction)
    params = result.model.params
    components = [result.direction.get(param, S.Zero) for param in params]
    return Line("${}$ in ${}$", row_line(components), row_line(params))


def _move(direction: Mapping[Symbol, Expr], model: AnyModel) -> Line:
    moves = [
        Line("${}$ move by ${}$", param, Line("ε") if by == 1 else Line("{}·ε", by))
        for param, by in direction.items()
    ]
    held = ", with the other parameters held" * (len(moves) < len(model.params))
    return Line("{}{}", Line.joined(" and ", moves), held)
