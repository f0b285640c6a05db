"""A sum over rows to any number of bits. An entry is the decimal that it prints as."""

import math
import operator
from decimal import Context, Decimal, localcontext
from functools import lru_cache, reduce
from typing import Any

from sympy import Abs, Expr, Rational, Symbol

from hellsym.expressions.calculus import substitute
from hellsym.numerics.arithmetic import FAILURES, Number, Precise
from hellsym.numerics.closures import Evaluator
from hellsym.numerics.quadrature import integrated
from hellsym.numerics.row_table import RowTable

Values = tuple[tuple[Symbol, Expr], ...]

_EXTRA_BITS = (40, 160, 640)
_SPARE_DIGITS = 60
_STEP = 128  # bits are rounded up to this, since evalf asks for a few more at each level


@lru_cache(maxsize=512)
def precise_sum(summand: Expr, rows: RowTable, values: Values, bits: int) -> Number:
    """The sum with values for its other symbols; nan if it is not a real number."""
    if bits % _STEP:
        return precise_sum(summand, rows, values, bits + -bits % _STEP)
    try:
        return _in_decimals(substitute(summand, dict(values)), rows, bits)
    except (NotImplementedError, ArithmeticError):
        return _in_mpmath(summand, rows, values, bits)


def _in_decimals(summand: Expr, rows: RowTable, bits: int) -> Rational:
    """For arithmetic and square roots, which ``decimal`` does thirty times as fast as mpmath."""
    import numpy as np

    def terms(e: Expr) -> Any:
        if e in rows.columns:
            return _decimals(rows.columns[e].tobytes())
        if e.is_Rational or e.is_Float:
            return Decimal(str(e)) if e.is_Float else Decimal(e.p) / e.q
        if e.is_Add or e.is_Mul:
            return reduce(operator.add if e.is_Add else operator.mul, map(terms, e.args))
        if isinstance(e, Abs):
            return abs(terms(e.args[0]))
        if e.is_Pow and (2 * e.exp).is_Integer:
            return (terms(e.base) if e.exp.q == 1 else np.sqrt(terms(e.base))) ** e.exp.p
        raise NotImplementedError

    with localcontext(Context(prec=bits // 3 + _SPARE_DIGITS)):
        each = terms(summand) * rows.counts.astype(object)
        total = each.sum()
        noise = abs(each).sum().scaleb(10 - _SPARE_DIGITS)
        if total and abs(total) < noise:
            raise ArithmeticError
        return Rational(*total.as_integer_ratio())


@lru_cache(maxsize=16)
def _decimals(column: bytes) -> Any:
    import numpy as np

    return np.array([Decimal(repr(entry)) for entry in np.frombuffer(column).tolist()])


def _in_mpmath(summand: Expr, rows: RowTable, values: Values, bits: int) -> Number:
    """With more bits until the cancellation leaves enough."""
    total: Number = math.nan
    for extra in _EXTRA_BITS:
        try:
            previous, (total, loss) = total, _once(summand, rows, values, Precise(bits + extra))
        except FAILURES:
            return math.nan
        if hasattr(total, "_mpc_"):
            return math.nan
        if not abs(total) < math.inf:
            return total
        if loss < 2.0 ** (extra - 8) or abs(total - previous) * 2**bits <= abs(total):
            return total
    return 0.0  # what still cancels is rounding noise


def _once(summand: Expr, rows: RowTable, values: Values, numbers: Precise) -> tuple[Number, float]:
    """The sum, and the factor by which it magnifies rounding errors."""
    entries = {
        symbol: [numbers.library.mpf(repr(entry)) for entry in column.tolist()]
        for symbol, column in rows.columns.items()
    }
    term = Evaluator(dict(values), integrated).compiled(
        summand, numbers, lambda e: entries[e].__getitem__ if e in entries else None
    )
    terms, loss = [], 1.0
    for row, count in enumerate(rows.counts.tolist()):
        numbers.loss = 1.0
        terms.append(term(row) * count)
        loss = max(loss, numbers.loss) if terms[-1] else loss
    total, magnitude = numbers.library.fsum(terms), numbers.library.fsum(terms, absolute=True)
    return total, loss * float(magnitude / abs(total)) if total else math.inf
