"""Short names for the parts of a long formula, as in "where T₁ = …".

A part that occurs several times is named first, the one that saves most before the others. If the
formula is still long, the long parts under its roots, fractions and functions are named too, so
that each stands on a line of its own, where TeX can break it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sympy import Basic, Expr, Function, Symbol, default_sort_key
from sympy.logic.boolalg import Boolean

from hellsym.expressions.calculus import size
from hellsym.render.document import Block, Line, Table

LONG = 36  # leaves; about a line of print
_WORTH_A_LINE = 7  # leaves that a repeated part must save, since its definition takes a line
_LONG_PART = 22  # leaves
_MOST_NAMES = 8  # at one place; a reader keeps no more in mind
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Definition(NamedTuple):
    """A name, and the formula that it stands for."""

    name: Expr
    formula: Expr


class Namer:
    """Names parts throughout one document: a part that comes again has the name it had before."""

    def __init__(self, letter: str) -> None:
        self._letter = letter
        self._numbers: dict[Expr, int] = {}

    def in_blocks(self, blocks: Sequence[Block]) -> tuple[Sequence[Block], list[Definition]]:
        """`shortened`, for all the formulas of some blocks."""
        long = list(dict.fromkeys(e for block in blocks for e in _formulas(block)))
        names = {text: e for block in blocks for text, e in getattr(block, "names", {}).items()}
        short, definitions = self.shortened(long, names)
        rules = dict(zip(long, short, strict=True))
        return [_replaced(block, rules) for block in blocks], definitions

    def shortened(
        self, formulas: Sequence[Basic], names: Mapping[str, Expr]
    ) -> tuple[list[Basic], list[Definition]]:
        """The formulas in terms of names, and the definitions of those. ``names`` come first.

        >>> from sympy import exp, gamma
        >>> from sympy.abc import a, b
        >>> part = gamma(a + b + 1) / gamma(a + 2) + exp(a * b - 1)
        >>> Namer("T").shortened([part**2 + a * part + b / part], {})
        ([T₁**2 + T₁*a + b/T₁], [Definition(name=T₁, formula=exp(a*b - 1) + ...)])
        """
        count, shown = len(formulas), list(formulas)
        defined: dict[Expr, Expr] = {}  # each name, and the part in full
        bound = {v for e in formulas for part in _parts(e) for v in getattr(part, "variables", ())}

        def define(name: Expr, part: Expr, renamed: list[Basic]) -> None:
            defined[name] = part.xreplace(defined)
            shown[:] = [*renamed, part]

        for text, part in sorted(names.items(), key=lambda entry: -size(entry[1])):
            if (renamed := [e.subs(part, Symbol(text)) for e in shown]) != shown:
                define(Symbol(text), part, renamed)
        while len(defined) < len(names) + _MOST_NAMES and max(map(size, shown), default=0) > LONG:
            if (part := _repeated_part(shown) or _long_part(shown)) is None:
                break
            name = self._name(part.xreplace(defined), bound)
            define(name, part, [e.xreplace({part: name}) for e in shown])
        return shown[:count], [*map(Definition, defined, shown[count:])]

    def _name(self, part: Expr, bound: set[Symbol]) -> Expr:
        """A part that holds a variable of integration is a function of it."""
        number = self._numbers.setdefault(part, len(self._numbers) + 1)
        text = self._letter + str(number).translate(_SUBSCRIPTS)
        variables = sorted(part.free_symbols & bound, key=default_sort_key)
        return Function(text)(*variables) if variables else Symbol(text)


def _formulas(block: Block) -> Iterator[Basic]:
    values = (
        [line for row in block.rows for line in row] if isinstance(block, Table) else block.values
    )
    for value in values:
        if isinstance(value, Line):
            yield from _formulas(value)
        elif isinstance(value, Expr):
            yield value


def _replaced(value: Any, rules: Mapping[Basic, Basic]) -> Any:
    if isinstance(value, Table):
        return Table(value.header, [[_replaced(line, rules) for line in row] for row in value.rows])
    if isinstance(value, Line):
        return type(value)(value.template, *(_replaced(inner, rules) for inner in value.values))
    return rules[value] if isinstance(value, Expr) else value


def _parts(e: Basic) -> Iterator[Expr]:
    """Every occurrence of a compound part, conditions aside."""
    if e.args and not isinstance(e, Boolean):
        if isinstance(e, Expr):
            yield e
        for inner in e.args:
            yield from _parts(inner)


def _repeated_part(formulas: Sequence[Basic]) -> Expr | None:
    counts = Counter(part for e in formulas for part in _parts(e) if not _is_scaled(part))
    counts -= Counter(dict.fromkeys(formulas, counts.total()))  # a whole formula has its name
    savings = {part: (count - 1) * size(part) - count for part, count in counts.items()}
    best = max(savings, key=savings.__getitem__, default=None)
    return best if best is not None and savings[best] >= _WORTH_A_LINE else None


def _is_scaled(part: Expr) -> bool:
    """Whether a part is a multiple or a whole power of another, which is the one to name."""
    return bool((part.is_Pow and part.exp.is_Integer) or (part.is_Mul and part.args[0].is_Number))


def _long_part(formulas: Sequence[Basic]) -> Expr | None:
    """The longest sum or integral inside a formula that is still long."""
    parts = (
        part
        for e in formulas
        if size(e) > LONG
        for part in _parts(e)
        if (part.is_Add or hasattr(part, "limits")) and part != e and size(part) >= _LONG_PART
        if part.is_Add or size(e) - size(part) >= _LONG_PART / 2
    )
    return max(parts, key=size, default=None)
