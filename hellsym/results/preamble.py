"""How every derivation opens: the model, its ranges and the convention."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from sympy import Basic, Expr, ImmutableDenseMatrix, S, Symbol, count_ops

from hellsym.model import AnyModel, Design, Model
from hellsym.model.arguments import Extent
from hellsym.model.parametric import Observation
from hellsym.render import Block, Display, Document, Line, Section, Table
from hellsym.symbolic.evidence import NumericalCheck

T = TypeVar("T")

MANY = 6
"""More items than this are shown as a table, and more than twice as many are abridged."""
LONG = 50
"""A formula with more operations than this is printed only where it is the answer."""
_WIDE = 80  # characters in the rows of a matrix that no longer fits on a line


def document(model: AnyModel, sections: Iterable[Section], *others: Expr) -> Document:
    """Sections about a model, in a notation that keeps clear of its and others' symbols."""
    symbols = [*model.domain.ranges, *model.data_symbols]
    return Document(tuple(sections), frozenset(symbols).union(*(e.free_symbols for e in others)))


def abridged(
    header: Sequence[str | Line], items: Sequence[T], row: Callable[[T], list[Line]]
) -> Table:
    """A row for each item or, of very many, for the first few and the last two."""
    titles = [Line(title) if isinstance(title, str) else title for title in header]
    if len(items) <= 2 * MANY:
        return Table(titles, [*map(row, items)])
    gap = [Line("({} more)", len(items) - MANY - 2), *[Line("$…$")] * (len(header) - 1)]
    return Table(titles, [*map(row, items[:MANY]), gap, *map(row, items[-2:])])


def math(value: object) -> Line:
    """One value, as mathematics."""
    return Line("${}$", value)


def row_line(values: Iterable[object]) -> Line:
    """Values in brackets."""
    return Line("({})", Line.joined(", ", values))


def matrix_blocks(name: str, rows: Sequence[Sequence[Expr]]) -> list[Block]:
    """A symmetric matrix or, if it is too wide, the entries of its upper triangle."""
    size = range(len(rows))
    if len(rows) == 1 or sum(max(len(str(e)) for e in row) for row in rows) <= _WIDE:
        return [Display(name + " = {}", ImmutableDenseMatrix(rows) if rows[1:] else rows[0][0])]
    label = f"({name})" if "_" in name else name
    entries = (
        Display(f"{label}_({i + 1},{k + 1}) = {{}}", rows[i][k]) for i in size for k in size[i:]
    )
    return [Line(f"The matrix ${name}$ is symmetric, with"), *entries]


def ranges(model: AnyModel) -> Line:
    """The ranges of the parameters and of the known constants."""
    return _ranges(model, {**model.params, **model.known})


def model_section(model: AnyModel) -> Section:
    """The density, its support and its atoms, and what the symbols range over."""
    members = model.members
    blocks: list[Block]
    if len(members) == 1:
        (only,) = members[0].observations
        kind = "probability" if only.discrete else "density"
        blocks = [
            *(_rows(member) for member in members if isinstance(member, Design)),
            *[Line("The observation is a Poisson process.")] * only.intensity,
            Line("For {}, the {} is", _support(only), "intensity" if only.intensity else kind),
            Display("p = {}", only.density),
            Line("and elsewhere it is 0{}.", _atoms(only, ", except for ")),
        ]
    else:
        blocks = [
            Line("There are {} independent observations, with joint density $p$.", model.row_count),
            abridged(["support", "density"], members, _member_row),
        ]
    names = Line("Parameter{}: {}.", "s" * (len(model.params) > 1), _ranges(model, model.params))
    if model.known:
        names = Line("{} Known: {}.", names, _ranges(model, model.known))
    return Section(Line("Model"), [*blocks, names])


def _rows(design: Design) -> Line:
    weighted = ", each counted by its weight $w$" * (set(design.weights) != {1.0})
    return Line(
        "There is an independent observation for each of {} rows of {}{}.",
        f"{design.row_count:,}",
        Line.joined(", ", map(math, design.columns)),
        Line(weighted),
    )


def _member_row(member: Model | Design) -> list[Line]:
    (law,) = member.observations
    rows = f", on each of {member.row_count:,} rows" * isinstance(member, Design)
    notes = ", as an intensity" * law.intensity + rows
    return [_support(law), Line("${}${}{}", law.density, _atoms(law, ", with "), notes)]


def convention(model: AnyModel, move: Line) -> list[Block]:
    """The definitions of d², α and j, for the given move of the parameters."""
    laws = model.observations
    discrete = all(law.discrete for law in laws)
    atoms = not discrete and any(law.atoms or law.discrete for law in laws)
    counts = not discrete and not atoms and any(law.discrete_variables for law in laws)
    sums = ", and with a sum over the atoms" * atoms + ", and with sums for whole numbers" * counts
    process = any(law.intensity for law in laws)
    distance = "To leading order, the" if process else "The"
    return [
        Line(
            f"Let {{}}, so that $p$ becomes $p_ε$. {distance} squared Hellinger distance is", move
        ),
        Display(f"d² = {'∑' if discrete else '∫'} (√p − √p_ε)²"),
        Line(f"with no factor $½${sums}. As $ε → 0$,"),
        Display("d² ~ j·|ε|^α·log(1/|ε|)^m"),
        *[Line("To leading order, the $d²$ of the rows add.")]
        * any(isinstance(member, Design) for member in model.members),
    ]


def checks_section(
    checks: Iterable[NumericalCheck], model: AnyModel | None = None
) -> list[Section]:
    """The steps that rest on a numerical check, after those of the model, if there are any."""
    declared = (check for law in (model.observations if model else ()) for check in law.checks)
    steps = list(dict.fromkeys([*declared, *checks]))
    if not steps:
        return []
    lines = [Line(check.text, *map(_if_short, check.formulas)) for check in steps[: 2 * MANY]]
    if more := len(steps) - len(lines):
        lines.append(Line("There are {} more such steps.", more))
    return [Section(Line("Steps that rest on a numerical check"), lines)]


def _if_short(formula: Basic) -> object:
    return formula if count_ops(formula) <= LONG else Line("(…)")


def extents_line(extents: Iterable[Extent]) -> Line:
    """The ranges of some variables."""
    each = (
        Line("${} = {}$", x, lo) if lo == hi else _interval(x, lo, hi, whole, closed=whole)
        for x, lo, hi, whole in extents
    )
    return Line.joined(" and ", each)


def _support(model: Observation) -> Line:
    return extents_line(model.declared.extents)


def _atoms(model: Observation, opening: str) -> Line:
    atoms = [Line("mass ${}$ at ${} = {}$", w, model.x, c) for c, w in model.atoms.items()]
    return Line("{}{}", opening * bool(atoms), Line.joined(" and ", atoms))


def _ranges(model: AnyModel, declared: Mapping[Symbol, tuple[Expr, Expr]]) -> Line:
    whole = model.domain.integers
    return Line.joined(
        ", ", (_interval(s, *ends, whole=s in whole) for s, ends in declared.items())
    )


def _interval(symbol: Symbol, lo: Expr, hi: Expr, whole: bool, closed: bool = False) -> Line:
    less, more = "≤≥" if closed else "<>"
    if lo is S.NegativeInfinity and hi is S.Infinity:
        return Line("{} ${}$", "integer" if whole else "real", symbol)
    if hi is S.Infinity:
        bounds = Line(f"{{}} {more} {{}}", symbol, lo)
    elif lo is S.NegativeInfinity:
        bounds = Line(f"{{}} {less} {{}}", symbol, hi)
    else:
        bounds = Line(f"{{}} {less} {{}} {less} {{}}", lo, symbol, hi)
    return Line("{}${}$", "integer " * whole, bounds)
