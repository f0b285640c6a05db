"""A formula as a tree of closures, in which a part that occurs twice is computed once."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Basic, Dummy, Function, Piecewise, Symbol, log

from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.logarithms import log_abs
from hellsym.functions.routes import in_other_functions, is_finite_sum
from hellsym.numerics.arrays.steps import Step, completed, constant_value, point_by_point, step_of
from hellsym.numerics.closures import applied

Slots = list[Any]
"""The values of the symbols, and then of the shared parts; ``None`` for one not yet needed."""
Reader = Callable[[Slots], Any]

_BATCH = 2**18  # terms of a sum that are held at once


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

    def constant(self, e: Basic) -> Reader:
        """The closure of a formula without symbols."""
        value = constant_value(e)
        return lambda _: value

    def apply(self, e: Basic, step: Step, parts: list[Reader]) -> Reader:
        """The closure of one step."""
        if type(e) in RECORDS and RECORDS[type(e)].partial and len(parts) == len(e.args):
            general = e.func(*(Dummy(f"a{k}") for k in range(len(e.args))))
            function = step.function
            if not isinstance(step, Nested) and (formula := in_other_functions(general)):
                body = _inner(Closures, *formula[:2])
                function = completed(function, lambda *values: body(*values)[0])
            return applied(completed(function, point_by_point(general).function), parts)
        return applied(step.function, parts)

    def select(self, cases: list[tuple[Reader, Reader]]) -> Reader:
        """The closure of a ``Piecewise``. A branch that applies nowhere is not computed."""

        def selected(slots: Slots) -> Any:
            chosen = []
            total: Any = np.nan
            for value, condition in cases:
                holds = condition(slots)
                if (count := np.count_nonzero(holds)) == holds.size:
                    total = value(slots)
                    break
                if count:
                    chosen.append((holds, value))
                    if len(chosen) > 1 and _covered(chosen):
                        break
            for holds, value in reversed(chosen):
                total = np.where(holds, value(slots), total)
            return total

        return selected

    def add_up(self, body: "Closures", indices: Any, *values: Any) -> Any:
        """A finite sum, along a new last axis."""
        size = max(1, np.broadcast(0, *values).size)
        batches = np.array_split(indices, min(len(indices), 1 + size * len(indices) // _BATCH))
        spread = [np.asarray(value)[..., None] for value in values]
        return sum((body(*spread, k)[0] + 0 * k).sum(axis=-1) for k in batches)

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
            return Nested(lambda *values: self.add_up(body, indices, *values), symbols)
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

    def _computed(self, e: Basic) -> Reader:
        step = self._steps[e]
        if step is None:
            reader = self.select([(self._reader(v), self._reader(c)) for v, c in e.args])
        else:
            reader = self.apply(e, step, [self._reader(part) for part in step.parts])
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


def _covered(chosen: list[tuple[Any, Reader]]) -> bool:
    somewhere = chosen[0][0]
    for holds, _ in chosen[1:]:
        somewhere = somewhere | holds
    return bool(somewhere.all())
