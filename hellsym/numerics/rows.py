"""Sums over the rows of a design, kept unexpanded.

A sum is a function of the parameters that its summand holds. Each pair of a summand and a table is
a SymPy function class of its own, so substitution, differentiation and ``lambdify`` treat a sum as
they treat any other function, and never see the covariates.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Float,
    Integral,
    Mul,
    Piecewise,
    S,
    Sum,
    Symbol,
    default_sort_key,
    exp,
    oo,
    srepr,
)

from hellsym.expressions.calculus import derivative, size, substitute, symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.numerics.row_precision import precise_sum
from hellsym.numerics.row_table import RowTable

_FEW_ROWS, _FEW_LEAVES = 6, 40  # a sum that is no larger is written out
_ROWS_OF_A_FRACTION, _SHORT_FRACTION = 128, 10**7  # and so is a number that comes out short
_BATCH = 2**18  # values of the summand that are held at once
_FLOAT_BITS = 44
_FLOAT_TOLERANCE = 1e-10  # of a bound, which is seldom within a factor of 100 of the error
_INTEGRAL_TOLERANCE = 3e-10


class Summation(NamedTuple):
    """What a ``RowSum`` adds up."""

    summand: Expr
    """In the covariates and the ``symbols``."""
    symbols: tuple[Symbol, ...]
    rows: RowTable
    """Only those on which the ``condition`` holds."""
    condition: Basic
    positive: bool


class RowSum(DataFunction):
    """A sum over the rows of a design. Its arguments are the number of rows and its symbols.

    >>> from sympy import exp, lambdify
    >>> from sympy.abc import a, b, z
    >>> total = row_sum(z * exp(a + b*z), RowTable({z: range(100)}))
    >>> total, total.diff(b)
    (RowSum(z*exp(b*z))*exp(a), RowSum(z**2*exp(b*z))*exp(a))
    >>> total.subs({a: 0, b: 0}).evalf(6), float(lambdify([a, b], total)(0, 0))
    (4950.00, 4950.0)
    """

    summation: ClassVar[Summation]

    @classmethod
    def eval(cls, *arguments: Expr) -> Expr | None:
        """An infinite sum must say so: SymPy takes a number that ``evalf`` makes infinite for 0."""
        if cls.summation.summand.has(oo, -oo) and all(a.is_comparable for a in arguments):
            total = cls.on_arrays(*map(float, arguments))
            return oo * int(math.copysign(1, total)) if math.isinf(total) else None
        return None

    @property
    def summand(self) -> Expr:
        """The term of one row, in the covariates."""
        values = dict(zip(self.summation.symbols, self.args[1:], strict=True))
        return substitute(self.summation.summand, values)

    @property
    def columns(self) -> dict[Symbol, Any]:
        """An array for each covariate of the summand."""
        return self.summation.rows.columns

    @property
    def counts(self) -> Any:
        """How often each entry of the columns is counted."""
        return self.summation.rows.counts

    def doit(self, **hints: Any) -> Expr:
        """The sum written out, term by term."""
        return _written_out(self.summand, self.summation.rows)

    def fdiff(self, argindex: int = 1) -> Expr:
        """The sum of the derivatives."""
        summand, symbols, rows, condition, _ = self.summation
        if argindex == 1:
            return S.Zero
        slope = _summed(derivative(summand, symbols[argindex - 2]), rows, condition, _never)
        return substitute(slope, dict(zip(symbols, self.args[1:], strict=True)))

    @classmethod
    def with_error(cls, _: Any, *values: Any) -> tuple[Any, Any]:
        """The sums at arrays of values that broadcast, and bounds on their rounding errors."""
        total = error = 0.0
        for (terms, bounds), counts in _terms(cls.summation, values, bounded=True):
            total = total + (terms * counts).sum(axis=-1)
            error = error + ((bounds + abs(terms) * 2.0**-50) * counts).sum(axis=-1)
        return total, error

    @classmethod
    def on_arrays(cls, count: Any, *values: Any) -> Any:
        """The sums at arrays of values that broadcast."""
        batches = _terms(cls.summation, values, bounded=False)
        return sum((terms * counts).sum(axis=-1) for terms, counts in batches)

    @classmethod
    def array_error(cls, *arguments: Any) -> Any:
        """Bounds on their rounding errors."""
        return cls.with_error(*arguments)[1]

    def array_form(self) -> tuple[Callable[..., Any], list[Expr], float]:
        """For ``numerics.arrays``."""
        return self.on_arrays, list(self.args), math.inf

    @classmethod
    def in_floats(cls, *arguments: float) -> float:
        """The sum in floats, or an ``ArithmeticError``."""
        total, error = cls.with_error(*arguments)
        if not error <= _FLOAT_TOLERANCE * abs(total) < math.inf:
            raise ArithmeticError
        return float(total)

    def value(self, bits: int) -> Expr | None:
        """The sum, for ``evalf``."""
        if self.free_symbols:
            return None
        if bits < _FLOAT_BITS and not self.summation.symbols:  # as when SymPy asks for its sign
            rough, error = self.with_error(*self.args)
            if error < abs(rough) * 2.0 ** (-bits - 2):
                return Float(rough, precision=bits)
        summand, symbols, rows, *_ = self.summation
        total = precise_sum(summand, rows, tuple(zip(symbols, self.args[1:], strict=True)), bits)
        return Float(total, precision=bits) if total == total else S.NaN

    def is_known_nonnegative(self) -> bool:
        """Whether it is positive on the ranges for which it was made."""
        return self.summation.positive

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _applied, (self.summation, *self.args)

    def text(self, show: Callable[[Basic], str]) -> str:
        """As plain text."""
        condition = self.summation.condition
        return f"RowSum({show(self.summand)}{f', {show(condition)}' * (condition is not S.true)})"

    def tex(self, show: Callable[[Basic], str]) -> str:
        """As LaTeX, with an index on each covariate."""
        condition = self.summation.condition
        indexed = {z: Symbol(f"{z.name}_i") for z in {*self.columns, *symbols_in(condition)}}
        under = "i" if condition is S.true else rf"i:\, {show(condition.xreplace(indexed))}"
        term = show(self.summand.xreplace(indexed))
        term = rf"\left({term}\right)" if self.summand.is_Add else term
        return rf"\left(\sum_{{{under}}} {term}\right)"


def _never(formula: Expr) -> bool:
    return False


def row_sum(
    summand: Expr,
    rows: RowTable,
    condition: Basic = S.true,
    is_nonnegative: Callable[[Expr], bool] = _never,
) -> Expr:
    """The sum over the rows on which a condition holds. What is free of the covariates comes out.

    The condition may hold other symbols too. ``is_nonnegative`` tells which summands are known
    to be at least 0 there; they must not vanish on all of those rows.

    >>> from sympy.abc import s, z
    >>> rows = RowTable({z: [-1, 0, 2]})
    >>> row_sum(z**2 / s, rows), row_sum(z / s, rows, z > 0)
    (5/s, 2/s)
    """
    if not symbols_in(condition).issubset(rows.columns):
        constant, varying = _separated(summand, rows)
        within = Piecewise((varying, condition), (0, True))
        return constant * _unexpanded(within, rows, S.true, is_nonnegative(varying))
    chosen = rows.holds(condition)
    if not chosen.any():
        return S.Zero
    shown = S.true if chosen.all() else condition
    return _summed(summand, rows.where(chosen), shown, is_nonnegative)


def _summed(
    summand: Expr, rows: RowTable, condition: Basic, is_nonnegative: Callable[[Expr], bool]
) -> Expr:
    constant, varying = _separated(substitute(summand, rows.constants), rows)
    if varying.is_Add and not symbols_in(varying).issubset(rows.columns):
        # Sums that hold no parameter are worth having apart.
        parts = [_separated(term, rows) for term in varying.args]
        if all(symbols_in(part).issubset(rows.columns) for _, part in parts):
            sums = (c * _unexpanded(f, rows, condition, is_nonnegative(f)) for c, f in parts)
            return constant * Add(*sums)
    return constant * _unexpanded(varying, rows, condition, is_nonnegative(varying))


def _separated(summand: Expr, rows: RowTable) -> tuple[Expr, Expr]:
    """A factor that is free of the covariates, and the rest."""
    constant, varying = S.One, S.One
    for factor in Mul.make_args(summand):
        base, power = factor.as_base_exp()
        if symbols_in(factor).isdisjoint(rows.columns):
            constant *= factor
        elif symbols_in(base).isdisjoint(rows.columns) and power.is_Add:
            free, held = power.as_independent(*rows.columns, as_Add=True)
            # The two parts may overflow where the whole does not, so part them only to some gain.
            others = (f for f in Mul.make_args(summand) if f != factor and f.has(*rows.columns))
            if any(symbols_in(f) & symbols_in(free) for f in (held, *others)) or free.is_number:
                free, held = S.Zero, power
            constant, varying = constant * base**free, varying * base**held
        elif isinstance(base, Abs) and symbols_in(power).isdisjoint(rows.columns):
            free, held = base.args[0].as_independent(*rows.columns, as_Add=False)
            constant, varying = constant * Abs(free) ** power, varying * Abs(held) ** power
        else:
            varying *= factor
    return constant, varying


def _unexpanded(summand: Expr, rows: RowTable, condition: Basic, positive: bool) -> Expr:
    rows = rows.distinct(symbols_in(summand))
    symbols = tuple(sorted(symbols_in(summand).difference(rows.columns), key=default_sort_key))
    if not summand.has(Piecewise):
        if len(rows) == 1 or (symbols and len(rows) <= min(_FEW_ROWS, _FEW_LEAVES / size(summand))):
            return _written_out(summand, rows)
        rational = not symbols and not summand.has(exp) and len(rows) <= _ROWS_OF_A_FRACTION
        if (
            rational
            and _has_short_entries(rows)
            and _is_short(total := _written_out(summand, rows))
        ):
            return total
    summation = Summation(summand, symbols, rows, condition, positive)
    return _applied(summation, S(int(rows.counts.sum())), *symbols)


def _has_short_entries(rows: RowTable) -> bool:
    entries = (entry for column in rows.columns.values() for entry in column.tolist())
    return all(float(Fraction(entry).limit_denominator(1000)) == entry for entry in entries)


def _is_short(number: Expr) -> bool:
    if number.is_Rational:
        return bool(number.q < _SHORT_FRACTION)
    return size(number) <= _FEW_LEAVES // 4


def _written_out(summand: Expr, rows: RowTable) -> Expr:
    return Add(*(int(n) * substitute(summand, rows.point(k)) for k, n in enumerate(rows.counts)))


_classes: WeakValueDictionary[str, type[RowSum]] = WeakValueDictionary()
"""Equal sums share one class, and so are equal as formulas."""


def _applied(summation: Summation, *arguments: Expr) -> RowSum:
    import hashlib

    summand, symbols, rows, condition, positive = summation
    key = f"{srepr((summand, symbols, condition))} {rows.digest} {positive}"
    name = f"RowSum_{hashlib.sha256(key.encode()).hexdigest()[:24]}"
    if (known := _classes.get(name)) is None:
        fields = {"summation": summation, "__module__": __name__}
        known = _classes.setdefault(name, type(name, (RowSum,), fields))
    return known(*arguments)


@lru_cache(maxsize=256)
def _compiled(summand: Expr, symbols: tuple[Symbol, ...], bounded: bool) -> Callable[..., Any]:
    from hellsym.numerics.arrays import on_arrays, with_errors
    from hellsym.numerics.logarithm import stable_value

    stable = stable_value(summand)
    if not stable.has(Integral, Sum):
        return (with_errors if bounded else on_arrays)(stable, symbols)
    terms = _with_integrals(stable, symbols)
    return terms if bounded else lambda *arrays: terms(*arrays)[0]


@lru_cache(maxsize=256)
def _with_integrals(summand: Expr, symbols: tuple[Symbol, ...]) -> Callable[..., Any]:
    """The terms and their errors. A term that cancels needs no more digits than its sum has."""
    import numpy as np

    from hellsym.numerics.arrays import with_errors
    from hellsym.numerics.quadrature.batch import with_batches

    quickly, patiently = (with_errors(e, symbols) for e in (with_batches(summand), summand))

    def terms(*arrays: Any) -> Any:
        *inputs, value, error = map(np.array, np.broadcast_arrays(*arrays, *quickly(*arrays)))
        typical = np.where(np.isfinite(value), abs(value), 0).mean(axis=-1, keepdims=True)
        if (again := ~(error <= _INTEGRAL_TOLERANCE * np.maximum(typical, abs(value)))).any():
            value[again], error[again] = patiently(*(array[again] for array in inputs))
        return value, error

    return terms


def _terms(summation: Summation, values: Sequence[Any], bounded: bool) -> Iterator[tuple[Any, Any]]:
    """Some rows at a time: their terms, with bounds if wanted, and their counts."""
    import numpy as np

    summand, symbols, rows, *_ = summation
    terms = _compiled(summand, (*symbols, *rows.columns), bounded)
    points = [np.asarray(value, float)[..., None] for value in values]
    ones = np.ones((*np.broadcast_shapes(*map(np.shape, values)), 1))
    step = max(1, _BATCH // max(1, ones.size))
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        yield terms(*points, *(c[part] for c in rows.columns.values())), ones * rows.counts[part]
