"""The data of a Stan program: a table for each kind of row, in each block of the model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sympy import Symbol

from hellsym.export.names import Identifiers
from hellsym.likelihood import LogTerm, Observations


class StanTable(NamedTuple):
    """The names under which a program has the rows of one term."""

    length: str
    columns: dict[Symbol, str]
    weights: str | None
    """How often each row was seen, for a design with weights."""

    @property
    def vectors(self) -> list[str]:
        """The names of all its columns."""
        return [*self.columns.values(), *filter(None, [self.weights])]


class StanTables:
    """Names for the rows of all terms, whichever of them a program then reads.

    ``N`` counts the rows of every kind. So a program that lacks a kind finds ``y`` too short for
    data that have such rows, and cannot drop them in silence.
    """

    def __init__(self, terms: Sequence[LogTerm], names: Identifiers) -> None:
        exact = [term for term in terms if term.kind == "exact"]
        self.totals: dict[LogTerm, str] = {}
        """For the exact term of each block, the name of the number of all its rows."""
        self.tables: dict[LogTerm, StanTable] = {}
        for k, first in enumerate(exact, 1):
            tag = f"_{k}" * (len(exact) > 1)
            self.totals[first] = names.new(f"N{tag}")
            for term in terms:
                if term.block is first.block and term.kind != "exposure":
                    self.tables[term] = _table(term, tag, names)

    def others(self, exact: LogTerm, among: Sequence[LogTerm]) -> list[LogTerm]:
        """The terms for the other kinds of row in the block of an exact one."""
        return [t for t in among if t.block is exact.block and t is not exact and t in self.tables]

    def length(self, term: LogTerm, among: Sequence[LogTerm]) -> str:
        """The number of a term's rows, in a program that reads the terms ``among``."""
        if term in self.totals and not self.others(term, among):
            return self.totals[term]
        return self.tables[term].length

    def declarations(self, among: Sequence[LogTerm]) -> Iterator[str]:
        """The lines of the data block."""
        for exact, total in self.totals.items():
            yield f"int<lower={int(not exact.block.model.intensity)}> {total};"
            for term in self.others(exact, among):
                table = self.tables[term]
                yield f"int<lower=0> {table.length};  // {_meaning(term, table)}"
            for term in (exact, *self.others(exact, among)):
                length = self.remainder(exact, among) if term is exact else self.length(term, among)
                yield from (f"vector[{length}] {name};" for name in self.tables[term].vectors)

    def remainder(self, exact: LogTerm, among: Sequence[LogTerm]) -> str:
        """The number of exact rows, from the data."""
        lengths = (self.tables[term].length for term in self.others(exact, among))
        return " - ".join([self.totals[exact], *lengths])

    def values(self, observed: Observations) -> dict[str, Any]:
        """The data, in plain numbers and lists."""
        found: dict[str, Any] = {}
        for exact, total in self.totals.items():
            own = (
                rows
                for term, rows in observed.items()
                if term.block is exact.block and term in self.tables
            )
            found[total] = sum(map(len, own))
        for term, table in self.tables.items():
            rows = observed.get(term)
            if term not in self.totals:
                found[table.length] = len(rows or ())
            found |= {name: [] for name in table.vectors}
            if rows:
                found |= {name: rows.columns[z].tolist() for z, name in table.columns.items()}
                found |= {table.weights: rows.counts.tolist()} if table.weights else {}
        return found


def _table(term: LogTerm, tag: str, names: Identifiers) -> StanTable:
    kind = term.kind
    suffix = tag if kind == "exact" else f"_{kind}{tag}"
    if kind == "interval":
        wishes = [f"y_lo{tag}", f"y_hi{tag}"]
    else:
        wishes = [f"{x.name if term.values[1:] else 'y'}{suffix}" for x in term.values]
    wishes += [f"{z.name}{suffix}" for z in term.covariates]
    length = names.new(f"N_{kind}{tag}")
    columns = dict(zip(term.columns, map(names.new, wishes), strict=True))
    weighted = any(weight != 1 for weight in term.block.weights)
    return StanTable(length, columns, names.new(f"weight{suffix}") if weighted else None)


def _meaning(term: LogTerm, table: StanTable) -> str:
    if term.kind == "atom":
        return f"rows on the atom at {str(term.place)!a}"
    form = {"right": "above {}", "left": "at most {}", "interval": "above {} and at most {}"}
    return "rows known to be " + form[term.kind].format(*table.columns.values())
