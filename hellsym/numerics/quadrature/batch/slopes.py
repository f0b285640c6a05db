"""A derivative in the order of a special function, on arrays.

It is written as f·(log f)′. The factor f then meets the f by which a score is divided, and the
logarithm is smooth enough for wide differences even where f overflows.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Add, Basic, Derivative, Dummy, Expr, Subs, hyper

from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.hypergeometric import with_plain_arguments
from hellsym.numerics.arrays import array_function, on_arrays
from hellsym.numerics.logarithm import stable_log

_STEPS = (0.04, 0.004, 0.0004)  # the shorter ones serve near a singular order
_OFFSETS = np.arange(1, 6)
_PARTS = len(_OFFSETS), 2 * len(_OFFSETS)
_TENTH_ORDER = np.array([5 / 6, -5 / 21, 5 / 84, -5 / 504, 1 / 1260])
_EIGHTH_ORDER = np.array([4 / 5, -1 / 5, 4 / 105, -1 / 280, 0])
_NOISE = 1e-14  # of a special function
_ROUNDING = 2.0**-51  # of its logarithm


def by_log_slope(e: Basic) -> Expr | None:
    """A first or second derivative of a function, as the function times slopes of its log."""
    at = dict(zip(e.variables, e.point, strict=True)) if isinstance(e, Subs) else {}
    slope = e.expr if isinstance(e, Subs) else e
    if not isinstance(slope, Derivative) or slope.derivative_count > 2:
        return None
    (order, *again), call = slope.variables, slope.expr
    if isinstance(call, hyper):
        call = with_plain_arguments(*call.args) or call
    places = [k for k, argument in enumerate(call.args) if order in symbols_in(argument)]
    if type(call) not in RECORDS or not all(isinstance(a, Expr) for a in call.args):
        return None
    rates = {k: call.args[k].diff(order) for k in places}

    def of_log(times: int) -> Expr:
        slopes = {k: _log_slope(call.func, len(call.args), k, times)(*call.args) for k in places}
        return Add(*(slopes[k] * rates[k] ** times for k in places))

    if not again:
        return substitute(call * of_log(1), at)
    if again != [order] or len(places) > 1 or order in symbols_in(rates[places[0]]):
        return None
    return substitute(call * (of_log(2) + of_log(1) ** 2), at)


@lru_cache(maxsize=64)
def _log_slope(function: Any, arity: int, place: int, times: int) -> Any:
    """By central differences, whose error shows in the gap between two orders of them."""
    symbols = [Dummy(real=True) for _ in range(arity)]
    logarithm = on_arrays(stable_log(function(*symbols)), symbols)

    def slopes_and_errors(*arrays: Any) -> Any:
        columns = np.broadcast_arrays(*arrays)
        slope, error = np.full(columns[0].shape, np.nan), np.full(columns[0].shape, np.inf)
        unsettled = np.ones(slope.shape, bool)
        for step in _STEPS:
            arguments = [column[unsettled][:, None] for column in columns]
            arguments[place] = (
                arguments[place] + step * np.r_[_OFFSETS, -_OFFSETS, [0] * (times - 1)]
            )
            ahead, behind, middle = np.split(logarithm(*arguments), _PARTS, axis=1)
            if times == 1:
                rises = (ahead - behind) / step
            else:  # which takes the same weights
                rises = 2 * (ahead + behind - 2 * middle) / (_OFFSETS * step**2)
            fine, coarse = rises @ _TENTH_ORDER, rises @ _EIGHTH_ORDER
            noise = (
                (_NOISE + _ROUNDING * abs(ahead).max(axis=1))
                * (2 if times == 1 else 8 / step)
                / step
            )
            doubt = abs(fine - coarse) + noise
            slope[unsettled] = np.where(doubt < error[unsettled], fine, slope[unsettled])
            error[unsettled] = np.fmin(doubt, error[unsettled])
            # The next step is ten times as noisy, for each derivative.
            unsettled[unsettled.copy()] = ~(doubt < 10**times * noise)
            if not unsettled.any():
                break
        return slope, error

    return array_function(
        f"log slope {times} {place} of {function.__name__}",
        lambda *arrays: slopes_and_errors(*arrays)[0],
        lambda *arrays: slopes_and_errors(*arrays)[1],
    )
