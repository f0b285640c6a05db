"""Running error analysis: each value travels with a bound on its rounding error."""

import operator
from functools import partial, reduce
from typing import Any

import numpy as np
from sympy import Basic, Expr, log, oo

from hellsym.functions.logarithms import log_abs
from hellsym.numerics.arrays.closures import Closures, Nested, Reader, Slots
from hellsym.numerics.arrays.steps import ROUNDING, Step, constant_value
from hellsym.numerics.closures import applied

Bounded = tuple[Any, Any]
"""Values, and bounds on their absolute errors. For truths, whether they are in doubt."""

_LOG_HOOKS = ("array_log_form", "array_error")
_UNDERFLOW = 1e-300  # below this a library may return 0, or few digits
_LINEAR = 1e-3  # a relative error beyond which a function may turn between the ends of an interval


class BoundedClosures(Closures):
    """Closures that take and give values with their errors."""

    def results(self, arrays: list[Any]) -> list[Bounded]:
        found = self(*((array, np.float64(0)) for array in arrays))
        return [(v, np.where(np.isfinite(v) & (e == e), e, np.inf)) for v, e in found]

    def constant(self, e: Basic) -> Reader:
        value = constant_value(e, strict=True)
        is_exact = not isinstance(e, Expr) or e in (oo, -oo) or _is_float(e)
        bounded = value, np.float64(0 if is_exact else ROUNDING * abs(value) + _UNDERFLOW)
        return lambda _: bounded

    def apply(self, e: Basic, step: Step, parts: list[Reader]) -> Reader:
        if isinstance(step, Nested):
            return applied(step.function, parts)
        if not isinstance(e, Expr):
            return applied(partial(_compared if e.is_Relational else _logical, step), parts)
        if step.error == np.inf and not e.is_Function:
            return lambda _: (np.float64(np.nan), np.float64(np.inf))
        if isinstance(e, log | log_abs) and all(hasattr(e.args[0], hook) for hook in _LOG_HOOKS):

            def relative(*values: Any) -> Any:
                return e.args[0].array_error(*values) / np.exp(step.function(*values))

            return applied(partial(_perturbed, step, own=relative), parts)
        if hasattr(e, "array_error"):
            return applied(partial(_perturbed, step, own=e.array_error), parts)
        return applied(partial(_RULES.get(step.function, _perturbed), step), parts)

    def select(self, cases: list[tuple[Reader, Reader]]) -> Reader:
        def selected(slots: Slots) -> Bounded:
            total: Any = np.nan
            error: Any = np.inf
            doubt, left = np.False_, np.True_
            for branch, condition in cases:
                holds, unsure = condition(slots)
                doubt = doubt | (left & (unsure > 0))
                if (chosen := left & holds).any():
                    value, bound = branch(slots)
                    total, error = np.where(chosen, value, total), np.where(chosen, bound, error)
                if not (left := left & ~holds).any():
                    break
            return total, np.where(doubt, np.inf, error)

        return selected

    def add_up(self, body: Closures, indices: Any, *values: Any) -> Bounded:
        spread = [tuple(np.asarray(part)[..., None] for part in value) for value in values]
        terms, errors = body(*spread, (indices, 0.0))[0]
        terms = terms + 0 * indices
        return terms.sum(axis=-1), (errors + 8 * ROUNDING * abs(terms)).sum(axis=-1)


def _is_float(e: Expr) -> bool:
    return bool(e.is_Rational and abs(e.p) < 2**53 and e.q < 2**500 and not e.q & (e.q - 1))


def _is_rounded(a: Bounded, b: Bounded, result: Any) -> Any:
    """Sums and products of whole numbers are exact, which matters for the order of a function."""
    return (a[0] != np.floor(a[0])) | (b[0] != np.floor(b[0])) | (abs(result) >= 2.0**53)


def _sum(step: Step, a: Bounded, b: Bounded) -> Bounded:
    total = step.function(a[0], b[0])
    return total, a[1] + b[1] + ROUNDING * abs(total) * _is_rounded(a, b, total)


def _product(step: Step, a: Bounded, b: Bounded) -> Bounded:
    value = a[0] * b[0]
    carried = abs(a[0]) * b[1] + (abs(b[0]) + b[1]) * a[1]
    vanishes = ((a[0] == 0) & (a[1] == 0)) | ((b[0] == 0) & (b[1] == 0))
    own = ROUNDING * abs(value) + _UNDERFLOW * ~vanishes
    return value, carried + own * _is_rounded(a, b, value)


def _quotient(step: Step, a: Bounded, b: Bounded) -> Bounded:
    value, room = a[0] / b[0], abs(b[0]) - b[1]
    carried = np.where(room > 0, (a[1] + abs(value) * b[1]) / room, np.inf)
    return value, carried + ROUNDING * abs(value) + _UNDERFLOW * ((a[0] != 0) | (a[1] != 0))


def _perturbed(step: Step, *parts: Bounded, own: Any = None) -> Bounded:
    """Move each argument to both ends of its interval, and see how far the function moves."""
    values = [value for value, _ in parts]
    result = step.function(*values)
    bound = own(*values) if own else step.error * abs(result)
    for k, (value, error) in enumerate(parts):
        if not own and step.error > 2 * ROUNDING and step.function is not np.log:
            error = error + ROUNDING * abs(value) * (value % 1 != 0)  # as a library may round it
        if not np.any(error):
            continue
        # The move is at least a few units in the last place, so that floats can make it.
        move = np.where(error == 0, 0, np.maximum(error, 4 * ROUNDING * abs(value)))
        ends = (step.function(*values[:k], value + s * move, *values[k + 1 :]) for s in (-1, 1))
        change = np.maximum(*(abs(end - result) for end in ends))
        # An argument that has no value fails this test too, though floats make 1^nan = 1.
        bound = bound + np.where(error < _LINEAR * np.maximum(abs(value), 1), change, np.inf)
    underflows = (abs(result) < _UNDERFLOW) & reduce(np.logical_and, (v != 0 for v in values))
    return result, bound + _UNDERFLOW * (underflows & (step.error > 0))


def _compared(step: Step, a: Bounded, b: Bounded) -> Bounded:
    error = a[1] + b[1]
    return step.function(a[0], b[0]), (error != 0) & ~(abs(a[0] - b[0]) > error)


def _logical(step: Step, *parts: Bounded) -> Bounded:
    doubt = reduce(np.logical_or, (doubt for _, doubt in parts))
    return step.function(*(truth for truth, _ in parts)), doubt


_RULES: dict[Any, Any] = {
    operator.add: _sum,
    operator.sub: _sum,
    operator.mul: _product,
    operator.truediv: _quotient,
}
