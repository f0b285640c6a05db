"""A design: one model, observed once on each row of a table of covariates."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any

from sympy import Expr, Symbol, oo

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import InvalidData, InvalidModel, Undecidable, Unsupported
from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.model.columns import Column, read_columns, read_weights
from hellsym.model.declaration import Model, RowBlock, Run, Sampled
from hellsym.model.nested import Layout
from hellsym.model.parametric import Parametric
from hellsym.model.points import read_values
from hellsym.model.ranges import Inequality, domain_of, inequalities
from hellsym.model.reading import Names
from hellsym.model.row_layout import row_layouts
from hellsym.model.selection import WeightedRows
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.row_table import RowTable, exact_entry
from hellsym.symbolic.regimes.splitting import Cell, regimes

MOST_ROWS = 10**6


class Design(Parametric, Sampled):
    """One observation for each row of a table. See ``design``."""

    model: Model
    """The law of one row. The covariates are among its known constants."""
    columns: Mapping[Symbol, Column]
    weights: Column

    def __init__(self, model: Model, columns: Mapping[Symbol, Column], weights: Column) -> None:
        self._set(model=model, columns=dict(columns), weights=weights, _params=tuple(model.params))
        for symbol in model.integers.intersection(columns):
            for row in (k for k, value in enumerate(columns[symbol]) if not value.is_integer()):
                raise InvalidData(
                    f"The covariate {symbol} is a whole number, but row {row} (from 0) has "
                    f"{columns[symbol][row]}."
                )
        ranges = model.domain.ranges
        bounds = [
            bound
            for symbol, ends in ranges.items()
            for each in inequalities({symbol: ends})
            for bound in self._on_every_row(each, symbol)
        ]
        order = [symbol for symbol in ranges if symbol not in columns]
        others = domain_of(bounds, order, model.integers)
        self._set(domain=model.domain.replaced(ranges=others.ranges))
        with suppress(Unsupported, Undecidable):  # whatever needs the layout will refuse
            regimes(self.domain, self.layouts, self._params)

    @cached_property
    def table(self) -> WeightedRows:
        """The rows that count, as arrays."""
        return self._table(())

    def table_beside(self, symbols: Collection[Symbol]) -> WeightedRows:
        """The same, for formulas in further symbols: one may have the name of the weights."""
        clash = any(symbol.name == self.table.weight.name for symbol in symbols)
        return self._table(symbols) if clash else self.table

    def _table(self, others: Collection[Symbol]) -> WeightedRows:
        taken = {s.name for s in (*self.model.domain.ranges, *self.model.variables, *others)}
        weight = Symbol(next(name for k in count(1) if (name := "w" * k) not in taken))
        rows = RowTable({**self.columns, weight: self.weights})
        covariates = tuple(symbol for symbol in self.model.known if symbol in self.columns)
        return WeightedRows(rows.where(rows.columns[weight] > 0), covariates, weight)

    def layouts(self, cell: Cell) -> tuple[Layout, ...]:
        """Where the mass lies on a cell, for each set of rows on which that has one form."""
        table = self.table_beside([*cell.domain.ranges, *cell.cuts])
        return row_layouts(self.model.declared, table, cell)

    def _on_every_row(self, bound: Inequality, symbol: Symbol) -> Iterator[Inequality]:
        """What one end of a symbol's range asks of the other symbols, once the rows are put in."""
        small, large = bound
        if small is -oo or large is oo:
            return
        margin = large - small
        if not (covariates := [z for z in self.columns if z in symbols_in(margin)]):
            yield bound
            return
        varying = margin.as_independent(*covariates, as_Add=True)[1]
        if symbols_in(varying).issubset(covariates):
            rows = [self._least(varying)]
        elif len(covariates) == 1 and self._is_monotone(margin, covariates[0]):
            rows = [self._least(covariates[0]), self._least(-covariates[0])]
        else:
            raise Unsupported(
                f"The ranges need {small} < {large} on every row, which is no one range of "
                f"{symbol}. Declare a range that is free of the covariates."
            )
        for row in rows:
            point = self._point(row)
            if symbols_in(margin).difference(covariates):
                yield substitute(small, point), substitute(large, point)
            elif evaluate(margin, point) < 0 or (
                symbol in self.model.integers and evaluate(margin, point) == 0
            ):
                lo, hi = self.model.domain.ranges[symbol]
                values = ", ".join(f"{z} = {self.columns[z][row]:.15g}" for z in covariates)
                raise InvalidData(
                    f"Row {row} (from 0) has {values}, outside the declared range "
                    f"{lo} < {symbol} < {hi}. Correct the row, or widen the range in known=."
                )

    def _is_monotone(self, formula: Expr, covariate: Symbol) -> bool:
        slope = derivative(formula, covariate)
        return covariate not in symbols_in(slope) or self.model.domain.sign(slope) is not None

    def _least(self, formula: Expr) -> int:
        """The row on which a formula in the covariates is least."""
        return int(RowTable(self.columns).values(formula).argmin())

    def _point(self, row: int) -> dict[Symbol, Expr]:
        return {z: exact_entry(column[row]) for z, column in self.columns.items()}

    @property
    def observations(self) -> tuple[Model]:
        """The declared law of one row."""
        return (self.model,)

    @property
    def members(self) -> tuple[Design]:
        """The models and designs that were joined to make this one: here, only itself."""
        return (self,)

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.weights)

    @cached_property
    def blocks(self) -> tuple[RowBlock]:
        """The rows, grouped by their formula: here, all in one block."""
        return (RowBlock(self.model, self.columns, self.weights, tuple(range(self.row_count))),)

    def row(self, position: int) -> Model:
        """The model of one row, with the values of its covariates."""
        declared, point = self.model.declared, self._point(position)
        declared = declared.with_formulas(substitute(each, point) for each in declared.formulas)
        return Model.unchecked(declared._replace(domain=self.domain))

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The model of each row that counts, with its weight as a number of observations."""
        if not all(weight.is_integer() for weight in self.weights):
            raise Unsupported(
                "This call needs whole observations, and the design has fractional weights. "
                "Round them to counts, or leave them out."
            )
        counts = enumerate(map(exact_entry, self.weights))
        return tuple(Run(self.row(k), int(count)) for k, count in counts if count > 0)

    @property
    def factors(self) -> tuple[Model, ...]:
        """A model for each observation: a row of weight 3 comes three times.

        Its length is the total weight, so whatever must scale reads ``runs``.
        """
        return tuple(model for model, length in self.runs for _ in range(length))

    @time_limited
    def given(self, values: Any, *, timeout: float | None = DEFAULT_TIMEOUT) -> Design:
        """The design with values for some of its constants or parameters."""
        model = self.model.given(read_values(self, values), timeout=None)
        return Design(model, self.columns, self.weights)

    @time_limited
    def reparametrize(
        self,
        old: Mapping[Any, Any],
        params: Any,
        *,
        known: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Design:
        """The design in new parameters, as in ``Model.reparametrize``."""
        names = Names(list(self.model.domain.ranges), old, params, known)
        values = read_values(self, old, names)
        for symbol in names.declared(params, "params").keys() & self.columns.keys():
            raise InvalidModel(f"{symbol} is a covariate. Give the new parameter another name.")
        model = self.model.reparametrize(values, params, known=known, timeout=None)
        return Design(model, self.columns, self.weights)

    def _key(self) -> tuple[Any, ...]:
        return self.model, tuple(self.columns.items()), self.weights

    def __repr__(self) -> str:
        weighted = "weighted " * (set(self.weights) != {1.0})
        rows = f"{self.row_count:,} {weighted}row{'s' * (self.row_count > 1)}"
        return f"design({self.model!r}, <{rows} of {', '.join(map(str, self.columns))}>)"


@time_limited
def design(
    model: Model,
    rows: Any,
    weights: Any = None,
    *,
    shared: Any = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Design:
    """One observation of a model for each row of a table, as in a regression.

    Args:
        model: The law of one row, with the covariates in ``known``.
        rows: A data frame or a mapping, with a column for each covariate.
        weights: How many times each row counts, or the name of a column that says so.
        shared: Known constants that have no column, and stay symbols.
        timeout: Seconds allowed.

    >>> from sympy import exp, oo, symbols
    >>> x, a, b, z = symbols("x a b z")
    >>> row = hs.Model(exp(a + b*z - x), x, (a + b*z, oo), params=[a, b], known=[z])
    >>> design(row, {"z": [-1, 0, 2]}).row(2).support
    (a + 2*b, oo)
    """
    if not isinstance(model, Model):
        raise InvalidModel(f"design() takes the Model of one row, not {model!r}.")
    constants = Names(list(model.domain.ranges)).declared(shared, "shared")
    for symbol in constants.keys() - model.known.keys():
        raise InvalidModel(f"shared= names {symbol}, which is not in the model's known=.")
    if not (covariates := [symbol for symbol in model.known if symbol not in constants]):
        raise InvalidModel(
            "The model has no covariate. Declare each with its range, as in known={z: (-oo, oo)}."
        )
    columns = read_columns(rows, covariates)
    if (length := len(columns[covariates[0]])) > MOST_ROWS:
        raise Unsupported(
            f"A design may have up to {MOST_ROWS:,} rows, and this one has {length:,}. Give "
            "equal rows once, with their count in weights=."
        )
    return Design(model, columns, read_weights(weights, rows, length))
