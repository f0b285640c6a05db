"""Formulas as PyTensor graphs. Importing this module imports PyTensor."""

import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
import pytensor.tensor
from pytensor.gradient import disconnected_grad
from sympy import ITE, And, Basic, Expr, Not, Or, Symbol, Xor

from hellsym.export.program import as_recorded, cases_of, missing
from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.routes import in_other_functions, is_finite_sum, name_on
from hellsym.likelihood.interpolant import NEAREST, POLE, Interpolant
from hellsym.likelihood.tables import PRINTED_PRECISION
from hellsym.numerics.arrays.steps import constant_value
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.rows import RowSum

Tensor: TypeAlias = Any
pt: Any = pytensor.tensor


def _is_at(value: Tensor, place: Tensor) -> Tensor:
    return abs(value - place) <= PRINTED_PRECISION * abs(place)


_COMPARISONS: dict[str, Callable[..., Tensor]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": _is_at,
    "!=": lambda a, b: ~_is_at(a, b),
}
_LOGIC = {And: pt.and_, Or: pt.or_, Xor: pt.xor}


def tensor(e: Basic, scope: Mapping[Symbol, Tensor]) -> Tensor:
    """The formula, with a tensor for each symbol."""
    return _Graph(scope)(e)


def tabulated(table: Interpolant, theta: Tensor) -> Tensor:
    """The value of an interpolant."""
    k = pt.sum(theta >= table.edges)
    anchor, centre, width, coefficients = (
        pt.constant(column)[k]
        for column in (table.anchors, table.centres, table.widths, table.coefficients)
    )
    t = (pt.log(pt.maximum(abs(theta - anchor), NEAREST)) - centre) / width
    powers = reversed(range(table.coefficients.shape[1]))
    value = reduce(lambda total, n: total * t + coefficients[n], powers, pt.constant(np.float64(0)))
    return pt.switch(pt.eq(theta, anchor) & (coefficients[1] < POLE), -np.inf, value)


class _Graph:
    """The tensors of the parts of formulas in one scope. Each part is built once."""

    def __init__(self, scope: Mapping[Symbol, Tensor]) -> None:
        self._known: dict[Basic, Tensor] = {s: pt.as_tensor(v) for s, v in scope.items()}

    def __call__(self, e: Basic) -> Tensor:
        if e not in self._known:
            self._known[e] = self._node(e) if symbols_in(e) else pt.constant(constant_value(e))
        return self._known[e]

    def _node(self, e: Basic) -> Tensor:
        if cases := cases_of(e):
            return self._choice(cases)
        if isinstance(e, RowSum):
            return (self._spread(e, e.columns)(e.summand) * e.counts).sum(axis=-1)
        if is_finite_sum(e):
            k, first, last = e.limits[0]
            indices = np.arange(first.p, last.p + 1.0)
            return (self._spread(e, {k: indices})(e.function) + 0 * indices).sum(axis=-1)
        if isinstance(e, Determinant):
            rows = [pt.stack([*map(self, row)]) for row in e.matrix.tolist()]
            return pt.linalg.det(pt.stack(rows))
        if operation := _operation(e := as_recorded(e)):
            return operation(*map(self, e.args))
        if type(e) not in RECORDS or not (formula := in_other_functions(e)):
            raise missing(e, "PyMC")
        body, symbols, values = formula
        return tensor(body, dict(zip(symbols, map(self, values), strict=True)))

    def _spread(self, e: Expr, columns: Mapping[Symbol, Any]) -> "_Graph":
        """The scope of the terms of a sum, which lie along a new last axis."""
        return _Graph({**{s: pt.shape_padright(self(s)) for s in symbols_in(e)}, **columns})

    def _choice(self, cases: list[tuple[Expr, Basic]]) -> Tensor:
        """Every branch is computed, so each is cut off from the symbols where it is not chosen.

        Otherwise a nan in a branch that does not apply would reach the gradient.
        """
        total, left = pt.constant(np.float64(np.nan)), pt.constant(np.True_)
        for value, condition in cases:
            chosen = left & self(condition)
            inner = {s: pt.switch(chosen, self(s), np.nan) for s in symbols_in(value)}
            total, left = pt.switch(chosen, tensor(value, inner), total), left & ~chosen
        return total


def _operation(e: Basic) -> Callable[..., Tensor] | None:
    if e.is_Add or e.is_Mul or e.is_Pow:
        return pt.add if e.is_Add else pt.mul if e.is_Mul else operator.pow
    if e.is_Relational:
        # PyTensor would send a gradient of 0 back from a comparison, and 0·∞ is nan.
        return lambda *sides: _COMPARISONS[e.rel_op](*map(disconnected_grad, sides))
    if type(e) in _LOGIC:
        return lambda *truths: reduce(_LOGIC[type(e)], truths)
    if isinstance(e, Not | ITE):
        return operator.invert if isinstance(e, Not) else pt.switch
    name = name_on("pytensor", e)
    return partial(name, pt) if callable(name) else name and getattr(pt, name)
