"""A sum over rows to any number of bits. An entry is the decimal that it prints as."""

import math
import operator
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

from sympy import Abs, Add, Expr, Mul, Rational, S, Symbol

from hellsym.numerics.arithmetic import FAILURES, Number, Precise
from hellsym.numerics.closures import Evaluator
from hellsym.numerics.quadrature import integrated
from hellsym.numerics.row_table import Rows

Values = tuple[tuple[Symbol, Expr], ...]

_EXTRA_BITS = (40, 160, 640)
_STEP = 64  # bits are rounded up to this, since evalf asks for a few more at each level


def precise_sum(summand: Expr, rows: Rows, values: Values, bits: int) -> Number:
    """The sum with values for its other symbols; nan if it is not a real number."""
    exact = None if values else _sum_of_monomials(summand, rows)
    return (
        _in_mpmath(summand, rows, values, _STEP * (bits // _STEP + 1)) if exact is None else exact
    )


@lru_cache(maxsize=256)
def _sum_of_monomials(summand: Expr, rows: Rows) -> Rational | None:
    """Exactly, in whole numbers, which is a hundred times as fast as mpmath."""
    total = S.Zero
    for term in Add.make_args(summand):
        scale, monomial = term.as_coeff_Mul()
        products: Sequence[int] = rows.counts.tolist()
        for factor in Mul.make_args(monomial) if monomial != 1 else ():
            base, power = factor.as_base_exp()
            z = base.args[0] if isinstance(base, Abs) else base
            if z not in rows.columns or not (power.is_Integer and power > 0):
                return None
            entries, unit = _as_integers(tuple(rows.columns[z].tolist()))
            for _ in range(power):
                products = [
                    *map(operator.mul, products, entries if z == base else map(abs, entries))
                ]
            scale *= unit**power
        total += scale * sum(products)
    return total


@lru_cache(maxsize=16)
def _as_integers(column: tuple[float, ...]) -> tuple[list[int], Rational]:
    """The entries as multiples of one unit, and the unit."""
    ratios = [Decimal(repr(entry)).as_integer_ratio() for entry in column]
    common = math.lcm(*{q for _, q in ratios})
    return [p * (common // q) for p, q in ratios], Rational(1, common)


@lru_cache(maxsize=256)
def _in_mpmath(summand: Expr, rows: Rows, values: Values, bits: int) -> Number:
    """With more bits until the cancellation leaves enough."""
    total: Number = math.nan
    for extra in _EXTRA_BITS:
        try:
            previous, (total, loss) = total, _once(summand, rows, values, Precise(bits + extra))
        except FAILURES:
            return math.nan
        if hasattr(total, "_mpc_"):
            return math.nan
        if loss < 2.0 ** (extra - 8) or abs(total - previous) * 2**bits <= abs(total):
            return total
    return 0.0  # what still cancels is rounding noise


def _once(summand: Expr, rows: Rows, values: Values, numbers: Precise) -> tuple[Number, float]:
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
