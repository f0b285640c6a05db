"""A formula as a tree of closures, in which a part that occurs twice is computed once."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
from sympy import Basic, Dummy, Expr, Function, Piecewise, Sum, Symbol, log

from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.logarithms import log_abs
from hellsym.functions.routes import in_other_functions, is_finite_sum
from hellsym.numerics.arrays.steps import Step, constant_value, point_by_point, step_of
from hellsym.numerics.closures import applied

Slots = list[Any]
"""The values of the symbols, and then of the shared parts; ``None`` for one not yet needed."""
Reader = Callable[[Slots], Any]
Branch = Callable[[Slots, Any], Any]
"""Its values need be right only where the second argument is true."""

_BATCH = 2**15  # terms of a sum that are held at once; they stay in the processor's cache
_NEARLY_ALL, _FEW_CALLS = 0.8, 4
_HUGE = 1e15  # mpmath may never return from a special function of a larger argument


class Closures:
    """The values of several formulas. A subclass may carry more than values through the tree."""

    def __init__(self, formulas: Sequence[Basic], symbols: Sequence[Symbol]) -> None:
        self._kind: Any = type(self)
        self._rank = {symbol: k for k, symbol in enumerate(symbols)}
        self._steps: dict[Basic, Step | None] = {}
        self._uses: Counter[Basic] = Counter()
        self._readers: dict[Basic, Reader] = {s: _slot(k) for s, k in self._rank.items()}
        self._inputs, self._shared = len(symbols), 0
        for formula in formulas:
            self._count(formula)
        self._outputs = [self._reader(formula) for formula in formulas]

    def __call__(self, *inputs: Any) -> list[Any]:
        slots = [*inputs, *[None] * self._shared]
        return [output(slots) for output in self._outputs]

    def results(self, arrays: list[Any]) -> list[Any]:
        """What a caller gets for plain arrays."""
        return self(*arrays)

    def exact(self, values: Any) -> Any:
        """What is carried through the tree for values that have no error."""
        return values

    def plain(self, carried: Any) -> Any:
        """The values in what is carried."""
        return carried

    def each(self, function: Callable[..., Any], *carried: Any) -> Any:
        """A function of arrays, applied to all that is carried."""
        return function(*carried)

    def constant(self, e: Basic) -> Reader:
        """The closure of a formula without symbols."""
        value = constant_value(e)
        return lambda _: value

    def operation(self, e: Basic, step: Step) -> Callable[..., Any]:
        """What one step does to that which is carried."""
        return step.function

    def last_resort(self, call: Expr) -> Callable[..., Any] | None:
        """The operation for a function of symbols, where floats have no value."""
        return point_by_point(call).function

    def select(self, cases: list[tuple[Branch, Reader]]) -> Reader:
        """The closure of a ``Piecewise``. A branch that applies nowhere is not computed."""

        def selected(slots: Slots) -> Any:
            total: Any = np.nan
            left: Any = None
            for branch, condition in cases:
                holds = condition(slots)
                chosen = holds if left is None else left & holds
                if (count := np.count_nonzero(chosen)) == chosen.size:
                    return branch(slots, np.True_)
                if count:
                    total = np.where(chosen, branch(slots, chosen), total)
                    if not np.count_nonzero(left := ~holds if left is None else left & ~holds):
                        break
            return total

        return selected

    def added(self, terms: Any, indices: Any) -> Any:
        """A finite sum, along the last axis."""
        return (terms + 0 * indices).sum(axis=-1)

    def _add_up(self, body: "Closures", indices: Any, *values: Any) -> Any:
        """Some points at a time, each with all its terms."""
        shape = np.broadcast_shapes(*(np.shape(self.plain(v)) for v in values))
        columns = [self.each(lambda a: np.broadcast_to(a, shape).reshape(-1, 1), v) for v in values]
        count, parts = max(1, _BATCH // len(indices)), []
        for start in range(0, max(math.prod(shape), 1), count):
            some = (self.each(itemgetter(slice(start, start + count)), c) for c in columns)
            parts.append(self.added(body(*some, self.exact(indices))[0], indices))
        return self.each(lambda *sums: np.hstack(sums).reshape(shape), *parts)

    def _step(self, e: Basic) -> Step | None:
        """``None`` for a ``Piecewise``, whose parts are not all computed."""
        if isinstance(e, Piecewise):
            return None
        if isinstance(e, log | log_abs) and hasattr(e.args[0], "array_log_form"):
            return Step(*e.args[0].array_log_form())
        if is_finite_sum(e):
            k, lo, hi = e.limits[0]
            symbols = tuple(sorted(symbols_in(e), key=self._rank.__getitem__))
            body, indices = (
                _inner(self._kind, e.function, (*symbols, k)),
                np.arange(lo.p, hi.p + 1.0),
            )
            return Nested(lambda *values: self._add_up(body, indices, *values), symbols)
        if step := step_of(e, self._rank):
            return step
        if type(e) in RECORDS and (formula := in_other_functions(e)):
            body = _inner(self._kind, *formula[:2])
            return Nested(lambda *values: body(*values)[0], formula[2])
        return point_by_point(e)

    def _count(self, e: Basic) -> None:
        self._uses[e] += 1
        if self._uses[e] > 1 or e.is_Symbol or _is_constant(e):
            return
        step = self._steps[e] = self._step(e)
        for part in step.parts if step else (part for case in e.args for part in case.args):
            self._count(part)

    def _reader(self, e: Basic) -> Reader:
        if e not in self._readers:
            self._readers[e] = self.constant(e) if _is_constant(e) else self._computed(e)
        return self._readers[e]

    def _branch(self, e: Basic) -> Branch:
        """A costly one is computed only where it is chosen, unless that is nearly everywhere."""
        reader, inputs = self._reader(e), [self._rank[s] for s in symbols_in(e)]
        if not _is_costly(e) and len(e.atoms(Function)) <= _FEW_CALLS:
            return lambda slots, _: reader(slots)

        def where(slots: Slots, chosen: Any) -> Any:
            if np.count_nonzero(chosen) >= _NEARLY_ALL * np.size(chosen):
                return reader(slots)
            shapes = (np.shape(self.plain(slots[k])) for k in inputs)
            chosen = np.broadcast_to(chosen, np.broadcast_shapes(np.shape(chosen), *shapes))
            own: Slots = [None] * len(slots)
            for k in inputs:
                own[k] = self.each(partial(_taken, chosen), slots[k])
            return self.each(partial(_put, chosen), reader(own))

        return where

    def _completed(self, e: Basic, step: Step) -> Callable[..., Any]:
        """The operation of a step. Where that of a function gives nan, slower ones stand in."""
        quick, record = self.operation(e, step), RECORDS.get(type(e))
        if not (record and record.partial and len(step.parts) == len(e.args)):
            return quick
        general = e.func(*(Dummy(f"a{k}") for k in range(len(e.args))))
        slower = [self.last_resort(general)]
        if not isinstance(step, Nested) and (formula := in_other_functions(general)):
            slower.insert(0, lambda *values: _inner(self._kind, *formula[:2])(*values)[0])

        def operation(*values: Any) -> Any:
            found = quick(*values)
            for slow in filter(None, slower):
                if not np.count_nonzero(missing := np.isnan(self.plain(found))):
                    break
                for value in values:
                    missing = missing & (abs(self.plain(value)) < _HUGE)
                if np.count_nonzero(missing):
                    more = slow(*(self.each(partial(_taken, missing), v) for v in values))
                    found = self.each(partial(_put, missing), more, found)
            return found

        return operation

    def _computed(self, e: Basic) -> Reader:
        step = self._steps[e]
        if step is None:
            reader = self.select([(self._branch(v), self._reader(c)) for v, c in e.args])
        else:
            reader = applied(self._completed(e, step), [self._reader(part) for part in step.parts])
        if self._uses[e] == 1:
            return reader
        self._shared += 1
        return _remembered(reader, self._inputs + self._shared - 1)


class Nested(Step):
    """A step that runs closures of its own: a finite sum, or a function's formula in others."""


@lru_cache(maxsize=512)
def _inner(kind: Any, body: Basic, symbols: tuple[Symbol, ...]) -> Closures:
    closures: Closures = kind([body], symbols)
    return closures


def _is_constant(e: Basic) -> bool:
    """Whether SymPy may evaluate a part once. It would be slow on a sum over many rows."""
    return not symbols_in(e) and not any(hasattr(f, "array_form") for f in e.atoms(Function))


def _slot(place: int) -> Reader:
    return lambda slots: slots[place]


def _remembered(reader: Reader, place: int) -> Reader:
    def remembered(slots: Slots) -> Any:
        if slots[place] is None:
            slots[place] = reader(slots)
        return slots[place]

    return remembered


@lru_cache(maxsize=4096)
def _is_costly(e: Basic) -> bool:
    """Whether a formula holds a sum, or a function that the standard library lacks."""
    record = RECORDS.get(type(e))
    special = record is not None and len(e.args) > 1 and (record.partial or not record.floats)
    return bool(symbols_in(e)) and (special or isinstance(e, Sum) or any(map(_is_costly, e.args)))


def _taken(mask: Any, values: Any) -> Any:
    return np.broadcast_to(values, mask.shape)[mask] if np.ndim(values) else values


def _put(mask: Any, values: Any, elsewhere: Any = np.nan) -> Any:
    whole = np.full(mask.shape, elsewhere)
    whole[mask] = values
    return whole
