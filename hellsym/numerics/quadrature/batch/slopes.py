"""A derivative in the order of a special function, on arrays.

It is written as f·(log f)′. The factor f then meets the f by which a score is divided, and the
logarithm is smooth enough for wide differences even where f overflows.
"""

from typing import Any

import numpy as np
from sympy import Basic, Derivative, Expr, Function, Subs, Symbol, default_sort_key

from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.logarithm import stable_log

_STEPS = (0.04, 0.004)  # the second serves near a singular order
_TENTH_ORDER = np.array([5 / 6, -5 / 21, 5 / 84, -5 / 504, 1 / 1260])
_EIGHTH_ORDER = np.array([4 / 5, -1 / 5, 4 / 105, -1 / 280, 0])
_AGREEMENT = 3e-10  # of the two; the error of the better is then far less
_ERROR = 1e-11


def by_log_slope(e: Basic) -> Expr | None:
    """A first derivative, perhaps at a point, as the function times its logarithmic derivative."""
    at = dict(zip(e.variables, e.point, strict=True)) if isinstance(e, Subs) else {}
    slope = e.expr if isinstance(e, Subs) else e
    if not isinstance(slope, Derivative) or slope.derivative_count != 1:
        return None
    (order,) = slope.variables
    others = sorted(symbols_in(slope.expr) - {order}, key=default_sort_key)
    return substitute(slope.expr * _log_slope(slope.expr, order, others)(order, *others), at)


def _log_slope(f: Expr, order: Symbol, others: list[Symbol]) -> Any:
    logarithm = on_arrays(stable_log(f), [order, *others])

    def values(*arrays: Any) -> Any:
        columns = np.broadcast_arrays(*arrays)
        found = np.full(columns[0].shape, np.nan)
        for step in _STEPS:
            centre, *rest = (column[np.isnan(found)][:, None] for column in columns)
            offsets = step * np.arange(1, 6)
            rises = (logarithm(centre + offsets, *rest) - logarithm(centre - offsets, *rest)) / step
            fine, coarse = rises @ _TENTH_ORDER, rises @ _EIGHTH_ORDER
            agree = abs(fine - coarse) < _AGREEMENT * (1 + abs(fine))
            found[np.isnan(found)] = np.where(agree, fine, np.nan)
        return found

    class LogSlope(Function):  # type: ignore[misc]
        def array_form(self) -> Any:
            return values, self.args, _ERROR

    return LogSlope
