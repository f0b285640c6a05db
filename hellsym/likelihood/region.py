"""The region that the data allow, as bounds on each parameter in terms of those before it."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Literal, NamedTuple, Protocol

import numpy as np
from sympy import Expr, Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.tables import Floats
from hellsym.likelihood.terms import LogTerm


class HasRows(Protocol):
    """The rows of one term, along the last axis. Any axis before it runs over samples."""

    @property
    def columns(self) -> Mapping[Symbol, Floats]: ...

    @property
    def counts(self) -> Floats: ...


class Reading(NamedTuple):
    """What a symbol in a bound stands for: a column of a term's rows, and which entry of it."""

    term: LogTerm
    column: Symbol
    how: Literal["min", "max", "row", "other row"]
    """A bound with both a "row" and an "other row" holds for every pair of rows."""


class Bound(NamedTuple):
    """A formula that bounds a parameter for every row of ``terms``; void if one has no rows."""

    formula: Expr
    terms: tuple[LogTerm, ...] = ()
    strict: bool = True
    """If false, the bound may be reached. That matters only for whole numbers and for checks."""


class Bounds(NamedTuple):
    """A parameter lies above all of ``lower`` and below all of ``upper``."""

    lower: tuple[Bound, ...]
    upper: tuple[Bound, ...]


def loops_of(formula: Expr, readings: Mapping[Symbol, Reading]) -> list[tuple[LogTerm, str]]:
    """The sets of rows over which a formula in some readings runs."""
    used = (reading for s, reading in readings.items() if s in symbols_in(formula))
    return list(dict.fromkeys((term, how) for term, _, how in used if how.endswith("row")))


@dataclass(frozen=True, eq=False)
class AllowedRegion:
    """Bounds outside which the posterior is 0."""

    bounds: Mapping[Symbol, Bounds]
    """In an order in which each uses only the parameters before it."""
    checks: tuple[Bound, ...]
    """Formulas in the data alone, which must be positive for the region not to be empty."""
    readings: Mapping[Symbol, Reading]
    refusal: str | None
    """Why the bounds are wider than the region, if they are."""

    def loops(self, bound: Bound) -> list[tuple[LogTerm, str]]:
        """The sets of rows over which a bound runs: none, one or two."""
        return loops_of(bound.formula, self.readings)

    def size(self, bound: Bound, rows: Mapping[LogTerm, HasRows]) -> int:
        """How many rows, or pairs of rows, a bound runs over. Pairs may be too many to form."""
        return prod(self._lengths(bound, rows))

    def tables(self, bound: Bound, rows: Mapping[LogTerm, HasRows]) -> dict[Symbol, Floats]:
        """The values of a bound's readings, as columns that broadcast. Its terms must have rows."""
        grids = np.indices(self._lengths(bound, rows))
        picks = dict(zip(self.loops(bound), (grid.ravel() for grid in grids), strict=True))
        columns = {}
        for symbol, (term, name, how) in self.readings.items():
            if symbol in symbols_in(bound.formula):
                column = rows[term].columns[name]
                if how in ("min", "max"):
                    columns[symbol] = getattr(column, how)(axis=-1, keepdims=True)
                else:
                    columns[symbol] = column[..., picks[term, how]]
        return columns

    def _lengths(self, bound: Bound, rows: Mapping[LogTerm, HasRows]) -> list[int]:
        return [rows[term].counts.shape[-1] for term, _ in self.loops(bound)]
