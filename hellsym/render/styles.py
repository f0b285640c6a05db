"""The three ways to set a document. They share one walk over it, so they say the same thing."""

import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from sympy import Basic, Eq, Expr, MatrixBase

from hellsym.render import formulas
from hellsym.render.characters import in_math, in_text, letter_of
from hellsym.render.document import Block, Display, Document, Line, Section, Table
from hellsym.render.naming import Namer

WIDTH = 88

_STAND_INS = {
    "α": "α_H", "j": "j_H", "ε": "δηζ", "p": "fgq", "d": "ρλ", "m": "lkr", "u": "rvy", "c": "zyξ",
    "h": "ηkν", "n": "kνr", "w": "ωqv", "A": "BCM", "K": "CLM", "Δ": "δSΞ", "J": "QGR", "D": "GMR",
    "I": "FGM", "e": "vbz",
}  # fmt: skip
"""For each letter of our notation, what replaces it where the user has a symbol of that name."""

_SPELT_OUT = {
    "π": (r"π(?!_| ∝)", "arccos(−1)"),
    "Γ": (r"Γ(?=\()", "Gamma"),
    "ψ": (r"ψ(?=\()", "digamma"),
}
"""The same for constants and functions: where the letter means one, and its name in full."""
_PRIOR = r"π(?=_[^H]| ∝)"  # π_H is kept, as α_H and j_H are

_FOR_PARTS = "TWUVYZ"  # letters that no notation of ours uses


class Style(ABC):
    """Sets one document."""

    def __init__(self, document: Document) -> None:
        self.document = document
        taken = {letter_of(symbol.name) for symbol in document.symbols}
        self.letters: dict[str, str] = {}
        for letter, others in _STAND_INS.items():
            if letter in taken:
                used = taken | set(self.letters.values())
                free = [other for other in others if other not in used and "_" not in others]
                self.letters[letter] = free[0] if free else f"{letter}_H"
        self._in_full = [rule for letter, rule in _SPELT_OUT.items() if letter in taken]
        if any(letter_of(re.split(r"[_\d]", name)[0]) == "π" for name in taken):
            self._in_full.append((_PRIOR, "prior"))
        initials = {name[:1] for name in taken}
        self._namer = Namer(next((c for c in _FOR_PARTS if c not in initials), "Part"))

    def __str__(self) -> str:
        return "\n\n".join(self.sections())

    def sections(self) -> list[str]:
        """Each section, numbered if there are several."""
        several = len(self.document.sections) > 1
        numbered = enumerate(self.document.sections, 1)
        return [self._section(f"{k}. " * several, section) for k, section in numbered]

    def _section(self, number: str, section: Section) -> str:
        """A section defines each name that it uses, once, so that it can be read by itself."""
        blocks: list[Block] = []
        known: set[Expr] = set()
        for displayed, run in groupby(section.blocks, lambda block: isinstance(block, Display)):
            for group in [[*run]] if displayed else [[block] for block in run]:
                short, definitions = self._namer.in_blocks(group)
                new = [
                    Display("{}", Eq(*each, evaluate=False))
                    for each in definitions
                    if each.name not in known
                ]
                blocks += [*short, Line("where"), *new] if new else short
                known.update(each.name for each in definitions)
        return self.section(number + self._line(section.heading), [*map(self._block, blocks)])

    def _block(self, block: Block) -> str:
        if isinstance(block, Table):
            return self.table([[*map(self._line, row)] for row in (block.header, *block.rows)])
        if isinstance(block, Display):
            return self.display(self._line(block, math=True))
        return self.paragraph(self._line(block))

    def _line(self, line: Line, math: bool = False) -> str:
        values = iter(line.values)
        parts = []
        for k, span in enumerate(line.template.split("$")):
            inside = math or k % 2 == 1
            literals = span.split("{}")
            written = self._literal(literals[0], inside)
            for before, after in pairwise(literals):
                written += self._value(next(values), inside, before, after)
                written += self._literal(after, inside)
            parts.append(self.inline(written) if k % 2 else written)
        return "".join(parts)

    def _literal(self, text: str, math: bool) -> str:
        if not math:
            return self.prose(text)
        alone = r"(?:(?<![A-Za-z_])[A-Za-z]|[α-ωΔ])(?![A-Za-z]|_H)"
        text = re.sub(alone, lambda it: self.letters.get(it[0], it[0]), text)
        for letter, name in self._in_full:
            text = re.sub(letter, name, text)
        return self.notation(re.sub(r"(?<=arccos\(−1\))(?=[A-Za-zα-ω])", "·", text))

    def _value(self, value: object, math: bool, before: str, after: str) -> str:
        if isinstance(value, Line):
            return self._line(value, math)
        if not isinstance(value, Basic):
            return self.prose(str(value))
        if before.endswith("^"):
            return self.exponent(value)
        return self.factor(value) if after.startswith("·") else self.formula(value)

    @abstractmethod
    def prose(self, text: str) -> str:
        """Words, escaped."""

    @abstractmethod
    def notation(self, text: str) -> str:
        """Mathematics from a template."""

    @abstractmethod
    def formula(self, e: Any) -> str:
        """A SymPy object."""

    @abstractmethod
    def factor(self, e: Any) -> str:
        """An expression that multiplies what follows."""

    @abstractmethod
    def exponent(self, e: Any) -> str:
        """An expression after ``^``."""

    @abstractmethod
    def inline(self, math: str) -> str:
        """Mathematics within a sentence."""

    @abstractmethod
    def display(self, math: str) -> str:
        """Mathematics on a line of its own."""

    @abstractmethod
    def table(self, rows: Sequence[Sequence[str]]) -> str:
        """Cells, the header first."""

    @abstractmethod
    def section(self, heading: str, blocks: Sequence[str]) -> str:
        """Blocks under a heading."""

    def paragraph(self, text: str) -> str:
        """A sentence or several."""
        return text


class Text(Style):
    """For a terminal. Formulas stay on one line, so that they can be copied."""

    def prose(self, text: str) -> str:
        return text

    def notation(self, text: str) -> str:
        return text

    def formula(self, e: Any) -> str:
        if isinstance(e, MatrixBase):
            rows = _aligned([[*map(self.formula, row)] for row in e.tolist()], ",  ")
            return "\n".join(f"[{row}]" for row in rows)
        return formulas.text(e, self.document.symbols)

    def factor(self, e: Any) -> str:
        written = self.formula(e)
        return f"({written})" if e.is_Add or "/" in written else written

    def exponent(self, e: Any) -> str:
        written = self.formula(e)
        return written if written.isalnum() else f"({written})"

    def inline(self, math: str) -> str:
        return math.replace(" ", "\N{NO-BREAK SPACE}")

    def display(self, math: str) -> str:
        first, *rest = math.split("\n")
        return "\n".join(["    " + first, *(" " * (4 + first.find("[")) + row for row in rest)])

    def paragraph(self, text: str) -> str:
        return textwrap.fill(text, WIDTH - 3, break_long_words=False, break_on_hyphens=False)

    def table(self, rows: Sequence[Sequence[str]]) -> str:
        rule = ["-" * max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(row.rstrip() for row in _aligned([rows[0], rule, *rows[1:]], "   "))

    def section(self, heading: str, blocks: Sequence[str]) -> str:
        body = textwrap.indent("\n".join(blocks), "   ")
        return f"{heading}\n{body}".replace("\N{NO-BREAK SPACE}", " ")


class Latex(Style):
    """For the body of a document that loads amsmath."""

    _LONG = 300  # characters of source that no longer fit on a line

    def prose(self, text: str) -> str:
        return in_text(text)

    def notation(self, text: str) -> str:
        text = re.sub(r"√(\w(?:_\([^)]*\)|_\w)?)", r"\\sqrt{\1}", text)
        text = re.sub(r"([_^])(?:\(([^)]*)\)|([A-Za-z]{2}))", r"\1{\2\3}", text)
        text = re.sub(r"(log|arccos|cos|sin|det)\b", r"\\\1 ", text)
        text = re.sub(r"sign|prior|Gamma|digamma", r"\\operatorname{\g<0>}", text)
        text = (
            text.replace("·", r"\,").replace("²", "^2").replace("′", "'").replace(",  ", r",\quad ")
        )
        text = text.replace("₋", "_-").replace("₊", "_+")
        return re.sub(r"[^\x00-\x7d]", lambda char: in_math(char[0]), text)

    def formula(self, e: Any) -> str:
        return formulas.latex(e, self.document.symbols)

    def factor(self, e: Any) -> str:
        return f"\\left({self.formula(e)}\\right)" if e.is_Add else self.formula(e)

    def exponent(self, e: Any) -> str:
        return f"{{{self.formula(e)}}}"

    def inline(self, math: str) -> str:
        return f"${math.strip()}$"

    def display(self, math: str) -> str:
        if len(math) > self._LONG:  # TeX breaks a sum across lines only within a paragraph
            return f"\\begin{{center}}$\\displaystyle {math}$\\end{{center}}"
        return f"\\[ {math} \\]"

    def table(self, rows: Sequence[Sequence[str]]) -> str:
        header, *body = (" & ".join(row) + " \\\\[1ex]" for row in rows)
        begin = f"\\begin{{center}}\\begin{{tabular}}{{{'l' * len(rows[0])}}}"
        return "\n".join([begin, header, "\\hline", *body, "\\end{tabular}\\end{center}"])

    def section(self, heading: str, blocks: Sequence[str]) -> str:
        return "\n".join([f"\\medskip\\noindent\\textbf{{{heading}.}}", *blocks])


class Markdown(Latex):
    """For Jupyter: Markdown around the same LaTeX formulas."""

    def prose(self, text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>&|$#~\n]", lambda char: f"&#{ord(char[0])};", text)

    def inline(self, math: str) -> str:
        for sign, command in (("|", r"\vert "), ("<", r"\lt "), (">", r"\gt ")):
            math = math.replace(sign, command)
        return super().inline(math)

    def display(self, math: str) -> str:
        return f"${self.inline(math)}$"

    def table(self, rows: Sequence[Sequence[str]]) -> str:
        rule = ["---"] * len(rows[0])
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))

    def section(self, heading: str, blocks: Sequence[str]) -> str:
        return "\n\n".join([f"**{heading}**", *blocks])


def _aligned(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)) for row in rows]
