"""Refusing a datum that no value of the parameters makes possible."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from sympy import Add, Expr, S, Symbol

from hellsym.errors import InvalidData
from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.needs import RowNeed, needs_of
from hellsym.likelihood.tables import Floats
from hellsym.likelihood.terms import LogTerm
from hellsym.numerics.arrays import on_arrays

SMALLEST, LARGEST = 1e-100, 1e100
"""The sizes of data whose squares and cubes floats can still hold."""


def require_possible(term: LogTerm, columns: Mapping[Symbol, Floats]) -> None:
    """Refuse a row outside a fixed support, or where the density is always 0 or infinite."""
    model = term.block.model
    size = max((np.abs(columns[y]).max() for y in term.values), default=0)
    if size and term.kind == "exact" and not SMALLEST <= size <= LARGEST:
        raise InvalidData(
            f"The largest datum has size {size:g}, outside 1e-100 to 1e100. Change the units."
        )
    for margin, strict, _ in _fixed_needs(term):
        margins = at_columns(margin, columns)
        if (outside := np.flatnonzero(margins <= 0 if strict else margins < 0)).size:
            support = model.supports if len(model.variables) > 1 else model.support
            advice = " Record a censored value as the place of its atom." * bool(model.atoms)
            raise InvalidData(
                f"The datum {describe(term, columns, outside[0])} is impossible: it lies outside "
                f"the support {support}. Check the data and their units.{advice}"
            )
    for part, alone in _fixed_parts(term):
        logs = at_columns(part, columns)
        # A pole that no parameter touches cancels from the posterior.
        if (bad := np.flatnonzero(~np.isfinite(logs) & ~(alone & (logs == np.inf)))).size:
            raise InvalidData(
                f"The datum {describe(term, columns, bad[0])} is impossible: the density "
                f"{model.density} is 0 or infinite there. If it was rounded, give the step as "
                "hellsym.Data(values, resolution=...)."
            )


def describe(term: LogTerm, columns: Mapping[Symbol, Floats], row: int) -> str:
    """A row, for a message."""
    numbers = [f"{columns[y][row]:.15g}" for y in term.values]
    forms = {"right": "above {}", "left": "up to {}", "interval": "between {} and {}"}
    if term.kind in forms:
        return forms[term.kind].format(*numbers)
    return numbers[0] if len(numbers) == 1 else f"({', '.join(numbers) or term.place})"


def at_columns(formula: Expr, columns: Mapping[Symbol, Floats]) -> Floats:
    """A formula in some of the columns, at each row."""
    return np.asarray(on_arrays(formula, [*columns])(*columns.values()), float)


@lru_cache(maxsize=256)
def _fixed_needs(term: LogTerm) -> list[RowNeed]:
    return [
        need
        for need in needs_of(term)
        if need.margin != 1 and symbols_in(need.margin) <= {*term.columns}
    ]


@lru_cache(maxsize=256)
def _fixed_parts(term: LogTerm) -> list[tuple[Expr, bool]]:
    """The factor of each summand of the log that holds data alone, and whether that is all."""
    if term.kind != "exact":
        return []
    unknown = symbols_in(term.log) - {*term.columns}
    parts = (part.as_independent(*unknown, as_Add=False) for part in Add.make_args(term.log))
    return [
        (fixed, rest is S.One)
        for fixed, rest in parts
        if fixed.is_infinite or symbols_in(fixed) & {*term.values}
    ]
