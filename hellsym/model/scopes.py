"""What a formula is still to be summed over: the rows of a design, and other variables.

The engine works on one variable at a time. Covariates and the other variables are then symbols of
the domain, placed after the parameters, so a question of sign cuts their ranges first. A ``Scope``
keeps such cuts to itself, and passes on only those that the parameters need.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from sympy import Expr, Symbol, oo

from hellsym.errors import HellsymError, InvalidModel, Unsupported
from hellsym.expressions.arithmetic import add
from hellsym.expressions.calculus import symbols_in
from hellsym.model.arguments import Extent
from hellsym.model.ranges import few_integers
from hellsym.model.selection import Selection, WeightedRows, sum_over_selections
from hellsym.numerics.row_table import exact_entry
from hellsym.symbolic.regimes.pieces import within
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Unsettled

T = TypeVar("T")

MOST_VALUES = 32
"""A covariate or a discrete variable is taken value by value up to this many."""


class _Escape(Exception):
    """Carries an error past ``regimes``, which would otherwise act on it."""


@dataclass(frozen=True)
class Scope:
    """A cell whose domain ends in covariates and variables that are to be summed over."""

    cell: Cell
    table: WeightedRows | None = None
    variables: tuple[Symbol, ...] = ()

    @property
    def domain(self) -> Domain:
        """The ranges of the constants, the parameters, the covariates and the variables."""
        return self.cell.domain

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        """The covariates and the variables."""
        return (*(self.table.covariates if self.table else ()), *self.variables)

    @cached_property
    def selection(self) -> Selection | None:
        """The rows, in a design."""
        return Selection(self.table, self.cell) if self.table else None

    def extended(self, extent: Extent) -> "Scope":
        """The scope with one more variable."""
        x, lo, hi, discrete = extent
        cell = replace(self.cell, domain=within(x, lo, hi, self.domain, discrete))
        return Scope(cell, self.table, (*self.variables, x))

    def with_outer(self, symbol: Symbol, lo: Expr, hi: Expr) -> "Scope":
        """The scope with one more symbol that is not summed over."""
        ranges = self.domain.ranges
        outer = {s: ends for s, ends in ranges.items() if s not in self.symbols}
        domain = self.domain.replaced(ranges=outer | {symbol: (lo, hi)} | ranges)
        return replace(self, cell=replace(self.cell, domain=domain))

    def extent(self, x: Symbol) -> Extent:
        """The range of one of the variables. A discrete one may have a single value."""
        if x in self.cell.values:
            lo = hi = self.cell.values[x]
        elif x in self.domain.integers:
            lo, hi, _ = self.domain.ends(x)
        else:
            return Extent(x, *self.domain.ranges[x], False)
        for end in (lo, hi):
            if end not in (oo, -oo) and not self.domain.is_integer(end):
                raise Unsupported(
                    f"The formula changes where the discrete {x} passes {end}, which is not a "
                    f"fixed whole number. Give its symbols values, or make {x} continuous."
                )
        return Extent(x, lo, hi, True)

    def without_last(self) -> "Scope":
        """The scope that is left once the last variable is integrated out."""
        *earlier, x = self.variables
        ranges = {s: ends for s, ends in self.domain.ranges.items() if s != x}
        cuts = {s: ends for s, ends in self.cell.cuts.items() if s != x}
        cell = replace(self.cell, domain=self.domain.replaced(ranges=ranges), cuts=cuts)
        return Scope(cell, self.table, tuple(earlier))

    def split(
        self, work: Callable[["Scope"], T], along: Collection[Symbol] | None = None
    ) -> list[tuple["Scope", T]]:
        """Do work on as few parts as its questions of sign allow, leaving out those without rows.

        Only the ranges of the scope's own symbols are cut, or those ``along`` some of them. A
        question about any other is raised as ``Unsettled``.
        """
        inner = frozenset(self.symbols if along is None else along)
        if not inner:
            return [(self, work(self))]

        def guarded(cell: Cell) -> list[tuple[Scope, T]]:
            for symbol in self.domain.ranges:
                before, after = (c.cuts.get(symbol, (-oo, oo)) for c in (self.cell, cell))
                if symbol not in inner and before != after:
                    root = after[0] if after[0] != before[0] else after[1]
                    raise _Escape(Unsettled(symbol - root))
            part = self if cell == self.cell else replace(self, cell=cell)
            if part.selection and part.selection.is_empty():
                return []
            try:
                return [(part, work(part))]
            except Unsettled as doubt:
                if inner.isdisjoint(symbols_in(doubt.expr)):
                    raise _Escape(doubt) from None
                raise
            except HellsymError as error:
                raise _Escape(part._naming_its_row(error)) from None

        covariates = self.table.covariates if self.table else ()
        generic = self.domain.ranges.keys() - set(covariates)
        try:
            return [found for b in regimes(self.cell, guarded, generic) for found in b.result]
        except _Escape as escape:
            raise escape.args[0] from None

    def _naming_its_row(self, error: HellsymError) -> HellsymError:
        if self.selection and isinstance(error, InvalidModel) and not self.variables:
            return InvalidModel(f"The model fails on the row {self.selection.describe()}. {error}")
        return error

    def pin(self, formula: Expr) -> bool:
        """Whether a formula is free of the covariates and the variables.

        If it holds one that has few values, this raises ``Unsettled`` instead. ``split`` then gives
        each value a cell of its own, on which the formula is free of it.
        """
        held = [symbol for symbol in self.symbols if symbol in symbols_in(formula)]
        for symbol in held:
            if symbol in self.variables:
                _, lo, hi, discrete = self.extent(symbol)
                if discrete and few_integers(lo, hi, MOST_VALUES):
                    raise Unsettled(symbol - lo)
            elif self.selection and len(self.selection.rows.distinct(held)) <= MOST_VALUES:
                raise Unsettled(symbol - exact_entry(self.selection.rows.columns[symbol].min()))
        return not held


def over_rows(terms: Iterable[tuple[Scope, Expr]], nonnegative: bool = False) -> Expr:
    """The sum of formulas that are free of variables, each over the rows of its scope."""
    terms = list(terms)
    by_rows = [(scope.selection, formula) for scope, formula in terms if scope.selection]
    return add(
        *(formula for scope, formula in terms if not scope.table),
        sum_over_selections(by_rows, nonnegative),
    )
