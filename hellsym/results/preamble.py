"""How every derivation opens: the model, its ranges and the convention."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from sympy import Expr, S, Symbol

from hellsym.model import AnyModel, Model
from hellsym.render import Block, Display, Document, Line, Section, Table

T = TypeVar("T")

MANY = 6
"""More items than this are shown as a table, and more than twice as many are abridged."""
LONG = 50
"""A formula with more operations than this is printed only where it is the answer."""


def document(model: AnyModel, sections: Iterable[Section], *others: Expr) -> Document:
    """Sections about a model, in a notation that keeps clear of its and others' symbols."""
    symbols = {*model.params, *model.known, *(factor.x for factor in model.factors)}
    return Document(tuple(sections), frozenset(symbols).union(*(e.free_symbols for e in others)))


def abridged(header: Sequence[str], items: Sequence[T], row: Callable[[T], list[Line]]) -> Table:
    """A row for each item or, of very many, for the first few and the last two."""
    if len(items) <= 2 * MANY:
        return Table([*map(Line, header)], [*map(row, items)])
    gap = [Line("({} more)", len(items) - MANY - 2), *[Line("$…$")] * (len(header) - 1)]
    return Table([*map(Line, header)], [*map(row, items[:MANY]), gap, *map(row, items[-2:])])


def math(value: object) -> Line:
    """One value, as mathematics."""
    return Line("${}$", value)


def ranges(model: AnyModel) -> Line:
    """The ranges of the parameters and of the known constants."""
    return _ranges(model, {**model.params, **model.known})


def model_section(model: AnyModel) -> Section:
    """The density, its support and its atoms, and what the symbols range over."""
    factors = model.factors
    blocks: list[Block]
    if len(factors) == 1:
        (only,) = factors
        blocks = [
            Line(
                "For {}, the {} is", _support(only), "probability" if only.discrete else "density"
            ),
            Display("p = {}", only.density),
            Line("and elsewhere it is 0{}.", _atoms(only, ", except for ")),
        ]
    else:
        blocks = [
            Line("There are {} independent observations, with joint density $p$.", len(factors)),
            abridged(
                ["support", "density"],
                factors,
                lambda each: [
                    _support(each),
                    Line("${}${}", each.density, _atoms(each, ", with ")),
                ],
            ),
        ]
    names = Line("Parameter{}: {}.", "s" * (len(model.params) > 1), _ranges(model, model.params))
    if model.known:
        names = Line("{} Known: {}.", names, _ranges(model, model.known))
    return Section(Line("Model"), [*blocks, names])


def convention(model: AnyModel, move: Line) -> list[Block]:
    """The definitions of d², α and j, for the given move of the parameters."""
    discrete = all(factor.discrete for factor in model.factors)
    atoms = not discrete and any(factor.atoms or factor.discrete for factor in model.factors)
    return [
        Line("Let {}, so that $p$ becomes $p_ε$. The squared Hellinger distance is", move),
        Display(f"d² = {'∑' if discrete else '∫'} (√p − √p_ε)²"),
        Line(f"with no factor $½${', and with a sum over the atoms' * atoms}. As $ε → 0$,"),
        Display("d² ~ j·|ε|^α·log(1/|ε|)^m"),
    ]


def _support(model: Model) -> Line:
    return _interval(model.x, *model.support, whole=model.discrete, closed=model.discrete)


def _atoms(model: Model, opening: str) -> Line:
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
