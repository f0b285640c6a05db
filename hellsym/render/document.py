"""What a document is made of, before it is set in any style."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sympy import Expr, Symbol


class Line:
    """Prose with mathematics between dollar signs, and ``{}`` for each value.

    The template is ours, and its mathematics is written as it reads: ``$d² ~ {}·|ε|^{}$``. The
    values may come from users, and are always escaped: SymPy objects, text, or other lines.
    """

    def __init__(self, template: str, *values: object) -> None:
        self.template, self.values = template, values

    @staticmethod
    def joined(separator: str, values: Iterable[object]) -> "Line":
        """The values in a row."""
        values = tuple(values)
        return Line(separator.join(["{}"] * len(values)), *values)


class Display(Line):
    """A formula on a line of its own. The whole template is mathematics.

    Long and repeated parts get names, which are defined below it. ``names`` chooses some, as in
    ``{"I₁₁": entry}``; each is used only if its part occurs.
    """

    def __init__(
        self, template: str, *values: object, names: Mapping[str, Expr] | None = None
    ) -> None:
        super().__init__(template, *values)
        self.names = names or {}


class Table(NamedTuple):
    """Rows under a header."""

    header: Sequence[Line]
    rows: Sequence[Sequence[Line]]


Block = Line | Table


class Section(NamedTuple):
    """Blocks under a heading."""

    heading: Line
    blocks: Sequence[Block]


class Document(NamedTuple):
    """Sections, and the user's symbols, which our own notation must keep clear of."""

    sections: Sequence[Section]
    symbols: frozenset[Symbol]
