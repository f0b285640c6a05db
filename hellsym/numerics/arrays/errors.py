"""Running error analysis: each value travels with a bound on its rounding error."""

import operator
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
from sympy import Abs, Basic, Expr, Piecewise, log, oo

from hellsym.functions import RECORDS
from hellsym.functions.logarithms import log_abs
from hellsym.functions.switches import larger, magnitude
from hellsym.numerics.arrays.closures import Branch, Closures, Nested, Reader, Slots
from hellsym.numerics.arrays.steps import ROUNDING, Step, constant_value

Bounded = tuple[Any, Any]
"""Values, and bounds on their absolute errors. For truths, whether they are in doubt."""

_UNDERFLOW = 1e-300  # below this a library may return 0, or few digits
_SIDES = np.array([-1.0, 1.0])
_LINEAR = 1e-3  # a relative error beyond which a function may turn between the ends of an interval


class BoundedClosures(Closures):
    """Closures that take and give values with their errors."""

    def results(self, arrays: list[Any]) -> list[Bounded]:
        found = self(*map(self.exact, arrays))
        return [(v, np.where(np.isfinite(v) & (e == e), e, np.inf)) for v, e in found]

    def exact(self, values: Any) -> Bounded:
        return values, np.float64(0)

    def plain(self, carried: Bounded) -> Any:
        return carried[0]

    def each(self, function: Callable[..., Any], *carried: Bounded) -> tuple[Any, ...]:
        return tuple(function(*fields) for fields in zip(*carried, strict=True))

    def constant(self, e: Basic) -> Reader:
        value = constant_value(e, strict=True)
        is_exact = not isinstance(e, Expr) or e in (oo, -oo) or _is_float(e)
        bounded = value, np.float64(0 if is_exact else ROUNDING * abs(value) + _UNDERFLOW)
        return lambda _: bounded

    def operation(self, e: Basic, step: Step) -> Callable[..., Bounded]:
        if isinstance(step, Nested):
            return step.function
        if not isinstance(e, Expr):
            return partial(_compared if e.is_Relational else _logical, step)
        if step.error == np.inf and not e.is_Function:
            return lambda *_: (np.float64(np.nan), np.float64(np.inf))
        whole = e.args[0] if isinstance(e, log | log_abs) else e
        if hasattr(whole, "array_log_change"):
            return partial(_by_its_own_rule, step, whole, whole is not e)
        if hasattr(e, "array_error"):
            return partial(_perturbed, step, own=e.array_error)
        if type(e) in RECORDS and (bound := RECORDS[type(e)].numpy_bound):
            return partial(_perturbed, step, own=partial(bound, np))
        if step.function in _ARITHMETIC:
            exact = step.function is not operator.truediv and all(map(_may_be_whole, step.parts))
            return partial(_ARITHMETIC[step.function], step.function, exact)
        return partial(_BY_RECORD.get(type(e)) or _BY_FUNCTION.get(step.function, _perturbed), step)

    def last_resort(self, call: Expr) -> None:
        """None, since it would come without a bound."""

    def select(self, cases: list[tuple[Branch, Reader]]) -> Reader:
        """Where a condition is in doubt, the error spans every case that may apply."""

        def selected(slots: Slots) -> Bounded:
            total: Any = np.nan
            error: Any = np.inf
            left, possible, rivals = np.True_, np.True_, []
            for branch, condition in cases:
                holds, unsure = condition(slots)
                if np.count_nonzero(may := possible & (holds | (unsure > 0))):
                    (value, bound), chosen = branch(slots, may), left & holds
                    total, error = np.where(chosen, value, total), np.where(chosen, bound, error)
                    if np.count_nonzero(rival := may & ~chosen):
                        rivals.append((rival, value, bound))
                left = left & ~holds
                if not np.count_nonzero(possible := possible & (~holds | (unsure > 0))):
                    break
            for rival, value, bound in rivals:
                error = np.where(rival, np.maximum(error, abs(value - total) + bound), error)
            return total, np.where(possible | (error != error), np.inf, error)

        return selected

    def added(self, terms: Bounded, indices: Any) -> Bounded:
        values = terms[0] + 0 * indices
        return values.sum(axis=-1), (terms[1] + 8 * ROUNDING * abs(values)).sum(axis=-1)


def _is_float(e: Expr) -> bool:
    return bool(e.is_Rational and abs(e.p) < 2**53 and e.q < 2**500 and not e.q & (e.q - 1))


@lru_cache(maxsize=4096)
def _may_be_whole(e: Basic) -> bool:
    """Whether a formula can be a whole number that has no error."""
    if e.is_Add or e.is_Mul:
        return all(map(_may_be_whole, e.args))
    if record := RECORDS.get(type(e)):
        return record.exact or not record.numpy_error or not record.numpy
    return bool(e.is_Symbol or e.is_Integer or isinstance(e, Piecewise))


def _unless_exact(own: Any, carried: Any, a: Bounded, b: Bounded) -> Any:
    """Sums and products of whole numbers are exact, which matters for the order of a function."""
    if np.count_nonzero(carried) == np.size(carried):
        return own
    whole = (a[0] == np.floor(a[0])) & (b[0] == np.floor(b[0])) & (own < ROUNDING * 2.0**53)
    return own * ~(whole & (carried == 0))


def _sum(function: Any, may_be_exact: bool, a: Bounded, b: Bounded) -> Bounded:
    total, carried = function(a[0], b[0]), a[1] + b[1]
    own = ROUNDING * abs(total)
    return total, carried + (_unless_exact(own, carried, a, b) if may_be_exact else own)


def _product(function: Any, may_be_exact: bool, a: Bounded, b: Bounded) -> Bounded:
    value, left, right = function(a[0], b[0]), abs(a[0]), abs(b[0]) + b[1]
    own = ROUNDING * abs(value) + _UNDERFLOW * np.logical_and(left + a[1], right)
    carried = left * b[1] + right * a[1]
    return value, carried + (_unless_exact(own, carried, a, b) if may_be_exact else own)


def _quotient(function: Any, _: bool, a: Bounded, b: Bounded) -> Bounded:
    size, room = abs(value := function(a[0], b[0])), np.maximum(abs(b[0]) - b[1], 0)
    carried = (a[1] + size * b[1]) / room
    return value, carried + ROUNDING * size + _UNDERFLOW * np.logical_or(*a)


def _exponential(step: Step, a: Bounded) -> Bounded:
    return np.exp(a[0]), np.exp(a[0] + a[1]) * (a[1] + step.error) + _UNDERFLOW


def _logarithm(step: Step, a: Bounded) -> Bounded:
    value = np.log(a[0])
    return value, step.error * abs(value) - np.log1p(-a[1] / a[0])


def _log1p(step: Step, a: Bounded) -> Bounded:
    value = np.log1p(a[0])
    return value, step.error * abs(value) - np.log1p(-a[1] / (1 + a[0]))


def _root(step: Step, a: Bounded) -> Bounded:
    value = np.sqrt(a[0])
    return value, step.error * value + a[1] / (np.sqrt(a[0] - a[1]) + value + _UNDERFLOW)


def _square(_: Step, a: Bounded) -> Bounded:
    return _product(operator.mul, False, a, a)


def _negative(_: Step, a: Bounded) -> Bounded:
    return -a[0], a[1]


def _magnitude(_: Step, a: Bounded) -> Bounded:
    return abs(a[0]), a[1]


def _larger(_: Step, a: Bounded, b: Bounded) -> Bounded:
    """An argument counts only by how far its interval reaches past the other's value."""
    value = np.maximum(a[0], b[0])
    below = np.fmax(value - a[0], 0), np.fmax(value - b[0], 0)
    return value, np.maximum(a[1] - below[0], b[1] - below[1])


def _perturbed(step: Step, *parts: Bounded, own: Any = None) -> Bounded:
    """Move each argument to both ends of its interval, and see how far the function moves."""
    values = [value for value, _ in parts]
    result = step.function(*values)
    bound = own(*values) if own else step.error * (abs(result) + step.is_logarithm)
    for k, (value, error) in enumerate(parts):
        if step.rounds_arguments and not own:
            error = error + ROUNDING * abs(value) * (value % 1 != 0)
        if not np.count_nonzero(error):
            continue
        # The move is at least a few units in the last place, so that floats can make it.
        move = np.where(error == 0, 0, np.maximum(error, 4 * ROUNDING * abs(value)))
        ends = value + move * _SIDES.reshape(2, *[1] * max(map(np.ndim, (result, move))))
        moved = abs(step.function(*values[:k], ends, *values[k + 1 :]) - result)
        change = np.maximum(*moved)
        # An argument that has no value fails this test too, though floats make 1^nan = 1.
        bound = bound + np.where(error < _LINEAR * np.maximum(abs(value), 1), change, np.inf)
    underflows = (abs(result) < _UNDERFLOW) & reduce(np.logical_and, (v != 0 for v in values))
    return result, bound + _UNDERFLOW * (underflows & (step.error > 0))


def _by_its_own_rule(step: Step, node: Any, is_log: bool, *parts: Bounded) -> Bounded:
    """For a node that knows how far the errors of its arguments can move its logarithm."""
    values, errors = zip(*parts, strict=True)
    result, change = step.function(*values), node.array_log_change(values, errors)
    if is_log:
        return result, change + node.array_error(*values) / np.exp(result)
    return result, abs(result) * np.expm1(change) + node.array_error(*values)


def _compared(step: Step, a: Bounded, b: Bounded) -> Bounded:
    error = a[1] + b[1]
    return step.function(a[0], b[0]), (error != 0) & ~(abs(a[0] - b[0]) > error)


def _logical(step: Step, *parts: Bounded) -> Bounded:
    doubt = reduce(np.logical_or, (doubt for _, doubt in parts))
    return step.function(*(truth for truth, _ in parts)), doubt


_ARITHMETIC: dict[Any, Any] = {
    operator.add: _sum,
    operator.sub: _sum,
    operator.mul: _product,
    operator.truediv: _quotient,
}
_BY_FUNCTION: dict[Any, Any] = {
    operator.neg: _negative,
    np.exp: _exponential,
    np.log: _logarithm,
    np.log1p: _log1p,
    np.sqrt: _root,
    np.square: _square,
}
_BY_RECORD: dict[type, Any] = {Abs: _magnitude, magnitude: _magnitude, larger: _larger}
