"""A derivative in the order of a special function, on arrays.

It is written as f·(log f)′. The factor f then meets the f by which a score is divided, and the
logarithm is smooth enough for wide differences even where f overflows.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Add, Basic, Derivative, Dummy, Expr, S, Subs, exp, hyper, log

from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.hypergeometric import with_plain_arguments
from hellsym.numerics.arrays import array_function, on_arrays, on_distinct_rows
from hellsym.numerics.logarithm import stable_log
from hellsym.numerics.logarithm.knowledge import KnownSigns
from hellsym.numerics.quadrature.batch.totals import Floats

_STEP = 5 / 128  # for an order whose distance from a singular one is not known
_SHARE = 1 / 32  # of that distance, where it is
_SHORTER, _TRIES = 8, 3
_OFFSETS = np.arange(1, 6)
_AROUND = np.r_[_OFFSETS, -_OFFSETS, 0]
_PARTS = len(_OFFSETS), 2 * len(_OFFSETS)
_TENTH_ORDER = np.array([5 / 6, -5 / 21, 5 / 84, -5 / 504, 1 / 1260])
_EIGHTH_ORDER = np.array([4 / 5, -1 / 5, 4 / 105, -1 / 280, 0])
_NOISE = 1e-14  # of a special function
_UNEVEN = 1 / 3  # the share of its error that differs between neighbouring orders
_ROUNDING = 2.0**-51  # of its logarithm, and of its order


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
    *orders, z = call.args
    # A positive argument goes by its logarithm, which does not underflow.
    by_log = order not in symbols_in(z) and KnownSigns(None, frozenset()).positive(z)
    arguments = (*orders, log(z, evaluate=False) if by_log else z)

    def of_log(times: int) -> Expr:
        slopes = {
            k: _log_slope(call.func, len(arguments), k, times, by_log)(*arguments) for k in places
        }
        return Add(*(slopes[k] * rates[k] ** times for k in places))

    if not again:
        return substitute(call * of_log(1), at)
    if again != [order] or len(places) > 1 or order in symbols_in(rates[places[0]]):
        return None
    return substitute(call * (of_log(2) + of_log(1) ** 2), at)


@lru_cache(maxsize=64)
def _log_slope(function: Any, arity: int, place: int, times: int, by_log: bool) -> Any:
    """By central differences, whose error shows in the gap between two orders of them."""
    symbols = [Dummy(real=True) for _ in range(arity)]
    call = function(*symbols[:-1], exp(symbols[-1]) if by_log else symbols[-1])
    logarithm = on_arrays(stable_log(call), symbols)
    smooth, error = RECORDS[function].smooth, RECORDS[function].numpy_error
    own_noise = max(_NOISE, _UNEVEN * error) if error < np.inf else _NOISE
    margins = [m for m in smooth.orders(*symbols[:-1]) if m.has(symbols[place])] if smooth else []
    distance = on_arrays(margins[0] if margins else S.Zero, symbols)

    def slopes_and_errors(rows: Floats) -> Floats:
        columns = [*rows.T]
        # A step of few bits can be added to the order without rounding.
        steps = 2 ** np.floor(np.log2(_SHARE * np.broadcast_to(distance(*columns), len(rows))))
        steps = np.where(steps > 0, steps, _STEP)
        slope, error = np.full(columns[0].shape, np.nan), np.full(columns[0].shape, np.inf)
        unsettled = np.ones(slope.shape, bool)
        for attempt in range(_TRIES):
            step = steps[unsettled, None] / _SHORTER**attempt
            arguments = [column[unsettled][:, None] for column in columns]
            arguments[place] = arguments[place] + step * _AROUND[: 2 * len(_OFFSETS) + times - 1]
            logs = np.broadcast_to(logarithm(*arguments), arguments[place].shape)
            ahead, behind, middle = np.split(logs, _PARTS, axis=1)
            if times == 1:
                rises = (ahead - behind) / step
            else:  # which takes the same weights
                rises = 2 * (ahead + behind - 2 * middle) / (_OFFSETS * step**2)
            fine, coarse = ((rises * w).sum(axis=1) for w in (_TENTH_ORDER, _EIGHTH_ORDER))
            step = step[:, 0]
            sizes = abs(ahead).max(axis=1) + abs(columns[place][unsettled] * fine)
            noise = (own_noise + _ROUNDING * sizes) * (2 if times == 1 else 8 / step) / step
            doubt = abs(fine - coarse) + noise
            slope[unsettled] = np.where(doubt < error[unsettled], fine, slope[unsettled])
            error[unsettled] = np.fmin(doubt, error[unsettled])
            # The next step is so many times as noisy, for each derivative.
            unsettled[unsettled.copy()] = ~(doubt < _SHORTER**times * noise)
            if not unsettled.any():
                break
        return np.array([slope, error])

    read = on_distinct_rows(slopes_and_errors)
    return array_function(
        f"log slope {times} {place} {by_log} of {function.__name__}",
        lambda *arrays: read(*arrays)[0],
        lambda *arrays: read(*arrays)[1],
    )
