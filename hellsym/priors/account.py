"""The steps that the derivations of several kinds of prior share."""

from collections.abc import Iterator, Sequence

from sympy import Expr, S

from hellsym.model import AnyModel
from hellsym.render import Block, Display, Line, Section
from hellsym.results.preamble import (
    MANY,
    abridged,
    checks_section,
    convention,
    math,
    matrix_blocks,
    row_line,
)
from hellsym.results.prior_records import RoughFactor, Volume
from hellsym.results.records import Contribution
from hellsym.results.steps import Derived
from hellsym.results.terms import Narrator
from hellsym.symbolic.regimes.splitting import Branch, Cell


def steps_of(result: Derived, model: AnyModel) -> Sequence[Section]:
    """The derivation of another result, without its model, the model's checks and its end."""
    return result.steps.document.sections[1 : -1 - len(checks_section((), model))]


def on_cell(heading: Line, cell: Cell) -> Line:
    """A heading, and where it applies."""
    return heading if cell.condition is S.true else Line("{}, where ${}$", heading, cell.condition)


def volume_account(
    model: AnyModel, branches: Sequence[Branch[tuple[Volume, Expr]]]
) -> Iterator[Section]:
    """The derivation of the volume prior, which is Jeffreys' if no break point counts."""
    yield from definitions(model, [branch.result[0] for branch in branches])
    for branch in branches[:MANY]:
        found, value = branch.result
        blocks = [*volume_blocks(model, found), Line("So"), Display("V = {}", value)]
        yield Section(on_cell(Line("The volume prior"), branch.cell), blocks)
    if rest := branches[MANY:]:
        table = abridged(
            ["where", "$V$"], rest, lambda b: [math(b.cell.condition), math(b.result[1])]
        )
        yield Section(Line("The other regimes"), [table])


def definitions(model: AnyModel, volumes: Sequence[Volume]) -> Iterator[Section]:
    """The convention, the volume prior V, and the term of each break point that it rests on."""
    terms = list(dict.fromkeys(t for each in volumes for rough in each.rough for t in rough.terms))
    blocks = [
        *convention(model, Line("the parameters move by $ε$ along a direction $e$")),
        Line(
            "The volume prior $V$ is the reciprocal of the volume of the ball on which $d²$ is "
            "below a small bound."
        ),
    ]
    if not terms:
        blocks += [
            Line("No break point adds a term above $ε²$, so the model is regular, and $V$ is"),
            Display("V = √det I,  I_ik = ∫ (∂_i log p)·(∂_k log p)·p"),
            Line("which is Jeffreys' prior. These integrals are shown to converge."),
        ]
    else:
        blocks += [
            Line(
                "A break point $c$ adds $A·|⟨∇c, e⟩|^α$ to $j$. Take the places of those with a "
                "term above $ε²$ as coordinates, beside others $w$ that hold them still. Then"
            ),
            Display("V = |∂(c, w)/∂θ|·∏ A^(1/α)·√det I"),
            Line(
                "where $I$ is the Fisher information in $w$. This prior is hellsym's own. Where "
                "break points move together, the volume of their ball replaces their product."
            ),
        ]
    yield Section(Line("Convention"), blocks)
    narrator = Narrator(model)
    for term in terms[:MANY]:
        heading, local = narrator.break_point(term)
        yield Section(heading, [*local, _gradient(model, term)])
    if terms[MANY:]:
        yield _other_break_points(model, terms[MANY:])


def _gradient(model: AnyModel, term: Contribution) -> Line:
    assert term.point is not None
    gradient = row_line(term.point.gradient)
    return Line("to $d²$. Its gradient in ${}$ is ${}$.", row_line(model.params), gradient)


def _other_break_points(model: AnyModel, terms: Sequence[Contribution]) -> Section:
    def row(term: Contribution) -> list[Line]:
        assert term.point is not None
        cells = (term.place, term.alpha, term.log_power, term.weight, row_line(term.point.gradient))
        return [*map(math, cells)]

    table = abridged(["$c$", "$α$", "$m$", "$A$", "$∇c$"], terms, row)
    return Section(
        Line("The other break points"), [Line("In the order ${}$:", row_line(model.params)), table]
    )


def volume_blocks(model: AnyModel, found: Volume) -> Iterator[Block]:
    """The factors of one volume prior."""
    for rough in found.rough:
        yield from _rough_blocks(rough)
    if not found.directions:
        return
    if on_axes := all(len(direction) == 1 for direction in found.directions):
        names = row_line(direction[0][0] for direction in found.directions)
        opening = Line("In ${}$", names)
    else:
        vectors = (row_line(dict(u).get(p, S.Zero) for p in model.params) for u in found.directions)
        opening = Line(
            "Along the directions {} in ${}$",
            Line.joined(", ", map(math, vectors)),
            row_line(model.params),
        )
    if found.rough:
        opening = Line("{}, which hold those break points still,", opening)
    elif not on_axes:
        opening = Line("{}, which give the same determinant as the axes,", opening)
    yield Line("{} the Fisher information is", opening)
    yield from matrix_blocks("I", found.information)


def _rough_blocks(rough: RoughFactor) -> Iterator[Block]:
    places = [*dict.fromkeys(term.place for term in rough.terms)]
    listed = Line.joined(", ", [*map(math, places[:MANY]), *["…"] * (len(places) > MANY)])
    several = len(places) > 1
    yield Line(
        "The break point{} {}, of order $α = {}${}, move{} in {} direction{} and give{} the factor",
        "s" * several,
        listed,
        rough.order.power,
        " with a logarithm" * (rough.order.logs != 0),
        "s" * (not several),
        rough.rank,
        "s" * (rough.rank > 1),
        "s" * (not several),
    )
    yield Display("{}", rough.value)
    if rough.up_to_constant:
        yield Line(
            "up to a constant: the ball has one shape throughout, and only its axes stretch."
        )
