"""The covariates of a design, as a table of floats on which formulas are evaluated at once."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sympy import And, Basic, Expr, Float, Or, Rational, S, Symbol, srepr

from hellsym.expressions.calculus import symbols_in
from hellsym.expressions.decimals import exact

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ROUNDING = 8  # a value within this many error bounds of 0 is 0: the entries were rounded too


def exact_entry(value: float) -> Expr:
    """The short exact number that a float stands for, such as 1/10 or 1/3."""
    short = exact(Float(value))
    return short if float(short) == value else Rational(repr(float(value)))


class RowTable:
    """Columns of equal length. Row k stands for ``counts[k]`` equal rows."""

    def __init__(self, columns: Mapping[Symbol, Any], counts: Any = None) -> None:
        import numpy as np

        self.columns = {
            symbol: np.asarray(column, float) + 0.0 for symbol, column in columns.items()
        }
        if counts is None:
            counts = np.ones(len(next(iter(self.columns.values()))))
        self.counts = np.asarray(counts, np.int64)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the contents."""
        import hashlib

        parts = [srepr(symbol).encode() for symbol in self.columns]
        parts += [array.tobytes() for array in (self.counts, *self.columns.values())]
        return hashlib.sha256(b"|".join(parts)).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowTable) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def point(self, row: int) -> dict[Symbol, Expr]:
        """The exact entries of one row."""
        return {symbol: exact_entry(column[row]) for symbol, column in self.columns.items()}

    def where(self, chosen: NDArray[Any]) -> RowTable:
        """The rows that a mask chooses."""
        if chosen.all():
            return self
        return RowTable(
            {s: column[chosen] for s, column in self.columns.items()}, self.counts[chosen]
        )

    def extremes(self) -> RowTable:
        """The first row, and those in which a column is least or greatest."""
        ends = (k for column in self.columns.values() for k in (column.argmin(), column.argmax()))
        rows = sorted({0, *ends})
        return RowTable({s: column[rows] for s, column in self.columns.items()}, self.counts[rows])

    def distinct(self, symbols: Collection[Symbol]) -> RowTable:
        """Only these columns, with equal rows counted as one."""
        import numpy as np

        from hellsym.numerics.distinct import distinct_rows

        columns = {s: column for s, column in self.columns.items() if s in symbols}
        if not columns:
            return RowTable({}, [self.counts.sum()])
        if any(self._variety[symbol] == len(self) for symbol in columns):
            return RowTable(columns, self.counts)
        first, which = distinct_rows(np.column_stack([*columns.values()]))
        return RowTable({s: c[first] for s, c in columns.items()}, np.bincount(which, self.counts))

    @cached_property
    def _variety(self) -> dict[Symbol, int]:
        import numpy as np

        return {symbol: len(np.unique(column)) for symbol, column in self.columns.items()}

    @cached_property
    def constants(self) -> dict[Symbol, Expr]:
        """The columns that have one value."""
        return {s: exact_entry(c[0]) for s, c in self.columns.items() if c.min() == c.max()}

    def values(self, formula: Expr, point: Mapping[Symbol, float] | None = None) -> NDArray[Any]:
        """A formula on each row, with what is only rounding noise set to 0."""
        import numpy as np

        from hellsym.numerics.arrays import with_errors

        known = {**(point or {}), **self.columns}
        symbols: Sequence[Symbol] = [symbol for symbol in known if symbol in symbols_in(formula)]
        value, error = with_errors(formula, symbols)(*(known[symbol] for symbol in symbols))
        noise = (abs(value) <= _ROUNDING * error) & np.isfinite(error)
        return np.broadcast_to(np.where(noise, 0.0, value), self.counts.shape)

    def holds(self, condition: Basic) -> NDArray[Any]:
        """On which rows a condition on the covariates holds."""
        import numpy as np

        if condition in (S.true, S.false):
            return np.full(len(self), bool(condition))
        if isinstance(condition, And | Or):
            combine = np.all if isinstance(condition, And) else np.any
            return np.asarray(combine([self.holds(part) for part in condition.args], axis=0))
        difference = self.values(condition.lhs - condition.rhs)
        signs = [sign for sign in (-1, 0, 1) if condition.func(sign, 0)]
        return np.isin(np.sign(difference), signs)
