"""Reading the rows of a design: a data frame, a mapping of columns, or a list of records."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from sympy import Symbol

from hellsym.errors import InvalidData

Column = tuple[float, ...]


def read_columns(rows: Any, covariates: Sequence[Symbol]) -> dict[Symbol, Column]:
    """A column of finite numbers for each covariate. Other columns are left unread.

    One number stands for a column that is the same on every row.
    """
    named = _by_name(rows, covariates)
    if missing := [symbol.name for symbol in covariates if symbol.name not in named]:
        raise InvalidData(
            f"The rows have no column for {', '.join(missing)}; they have "
            f"{', '.join(named) or 'none'}. Add the column. If all rows share a constant, give "
            f"it a value with model.given, or keep it a symbol with shared=[{missing[0]!r}]."
        )
    entries = {symbol: named[symbol.name] for symbol in covariates}
    _require_one_order({f"the column {symbol}": entry for symbol, entry in entries.items()})
    columns = {s: _finite_floats(v, f"The column {s}") for s, v in entries.items() if _is_column(v)}
    lengths = {symbol: len(column) for symbol, column in columns.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{symbol} has {length}" for symbol, length in lengths.items())
        raise InvalidData(f"The columns differ in their number of rows: {listed}.")
    if not (count := min(lengths.values(), default=1)):
        raise InvalidData("The design has no rows. Give at least one.")
    return {
        s: columns[s] if s in columns else _finite_floats([v], f"The column {s}") * count
        for s, v in entries.items()
    }


def _finite_floats(values: Iterable[Any], role: str) -> Column:
    """Finite floats. The first entry that is none is named, by its position from 0."""
    if isinstance(values, set | frozenset):
        raise InvalidData(f"{role} is a set, which has no order. Give a list.")
    if isinstance(values, Mapping):
        values = values.values()
    if len(getattr(values, "shape", ())) > 1:
        raise InvalidData(f"{role} is a table. Give it one number for each row, under one name.")
    if getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M"):
        raise InvalidData(
            f"{role} holds dates or durations. Give numbers, such as days from a start."
        )
    column = []
    for row, value in enumerate(values.tolist() if hasattr(values, "tolist") else values):
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            if str(value).strip() in ("", "nan", "None", "<NA>", "NA", "NaT"):
                raise InvalidData(
                    f"{role} has a missing value in row {row} (from 0). Fill it in, or drop it."
                )
            raise InvalidData(
                f"{role} holds {value!r} in row {row} (from 0), which is not a finite number. "
                "Code categories as columns of 0 and 1."
            )
        column.append(number)
    return tuple(column)


def read_weights(weights: Any, rows: Any, count: int) -> Column:
    """A weight for each row: numbers, the name of a column, or ``None`` for 1."""
    if weights is None:
        return (1.0,) * count
    if isinstance(weights, str):
        if weights not in (named := _by_name(rows, ())):
            raise InvalidData(f"The rows have no column {weights} to take the weights from.")
        weights = named[weights]
    if hasattr(weights, "keys") and hasattr(rows, "keys"):
        columns = [rows] if getattr(rows, "ndim", None) == 1 else _by_name(rows, ()).values()
        labelled = next((each for each in columns if hasattr(each, "keys")), None)
        _require_one_order({"the design": labelled, "the weights": weights})
    listed = weights if _is_column(weights) else [weights] * count
    column = _finite_floats(listed, "The list of weights")
    if len(column) != count:
        raise InvalidData(f"There are {len(column)} weights for {count} rows. Give one for each.")
    if min(column) < 0:
        row = column.index(min(column))
        raise InvalidData(f"The weight of row {row} (from 0) is negative: {column[row]:g}.")
    if max(column) == 0:
        raise InvalidData("Every weight is 0. Give at least one row a positive weight.")
    return column


def _require_one_order(columns: Mapping[str, Any]) -> None:
    """Refuse Series or mappings that label the same rows, but list them in different orders."""
    labelled = [(role, column) for role, column in columns.items() if hasattr(column, "keys")]
    for (first, ours), (second, theirs) in pairwise(labelled):
        labels, others = list(ours.keys()), list(theirs.keys())
        if labels != others and set(labels) == set(others):
            raise InvalidData(
                f"The rows of {first} and of {second} have the same labels in different orders. "
                "Rows are matched by position: sort the two alike, or join them in one data frame."
            )


def _is_column(value: Any) -> bool:
    scalar = isinstance(value, str) or getattr(value, "shape", None) == ()
    return isinstance(value, Iterable) and not scalar


def _by_name(rows: Any, covariates: Sequence[Symbol]) -> dict[str, Any]:
    """The columns under their names. A lone covariate may have a bare list."""
    if getattr(rows, "ndim", None) == 1 and not getattr(rows.dtype, "names", None):
        return {z.name: rows for z in covariates[:1]}  # a Series has keys too, but for its rows
    fields = getattr(getattr(rows, "dtype", None), "names", None)  # of a structured array
    keys = rows.keys() if hasattr(rows, "keys") else getattr(rows, "columns", None) or fields
    if keys is not None:
        return {str(key).strip(): rows[key] for key in keys}
    if _is_column(rows) and not isinstance(rows, set):
        rows = list(rows)
        if rows and all(isinstance(row, Mapping) for row in rows):
            records = [{str(key).strip(): value for key, value in row.items()} for row in rows]
            names = dict.fromkeys(name for record in records for name in record)
            return {name: [record.get(name) for record in records] for name in names}
        if len(covariates) == 1 and not any(map(_is_column, rows)):
            return {covariates[0].name: rows}
    wanted = ", ".join(f"{symbol.name!r}: [...]" for symbol in covariates)
    raise InvalidData(f"The rows need named columns: give a data frame, or {{{wanted}}}.")
