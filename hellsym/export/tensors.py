"""Formulas as PyTensor graphs. Importing this module imports PyTensor."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pytensor
import pytensor.tensor
from sympy import Basic, Expr, Piecewise, S, Symbol

from hellsym.likelihood.inversion import Crossing
from hellsym.likelihood.vocabulary import WORDS, missing
from hellsym.numerics.evaluate import evaluate

Tensor: TypeAlias = Any
pt: Any = pytensor.tensor


def _log_normal_cdf(z: Tensor) -> Tensor:
    left, right = (side(z, 0) / np.sqrt(2) for side in (_least, _greatest))
    return pt.switch(z < 0, pt.log(pt.erfcx(-left) / 2) - left**2, pt.log1p(-pt.erfc(right) / 2))


def _least(z: Tensor, bound: float) -> Tensor:
    return pt.switch(z < bound, z, bound)


def _greatest(z: Tensor, bound: float) -> Tensor:
    return pt.switch(z < bound, bound, z)


def _is_at(value: Tensor, place: Tensor) -> Tensor:
    return abs(value - place) <= 1e-14 * abs(place)


_JOINS = {
    "Add": pt.add,
    "Mul": pt.mul,
    "Max": pt.maximum,
    "Min": pt.minimum,
    "And": pt.and_,
    "Or": pt.or_,
}
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(pt, word.pytensor) for name, word in WORDS.items() if word.pytensor},
    "Pow": operator.pow,
    "Not": operator.invert,
    "StrictLessThan": operator.lt,
    "LessThan": operator.le,
    "StrictGreaterThan": operator.gt,
    "GreaterThan": operator.ge,
    "Equality": _is_at,
    "Unequality": lambda a, b: ~_is_at(a, b),
    "logbesseli": lambda order, z: pt.log(pt.ive(order, z)) + abs(z),
    "logaddexp": lambda a, b: pt.maximum(a, b) + pt.log1p(pt.exp(-abs(a - b))),
    "lognormcdf": _log_normal_cdf,
    "xlogy": lambda a, b: a * pt.log(pt.switch(pt.eq(a, 0) & pt.eq(b, 0), 1, b)),
}


def tensor(e: Basic, scope: Mapping[Symbol, Tensor]) -> Tensor:
    """The formula, with a tensor for each symbol."""
    if e.is_Symbol:
        return scope[e]
    if e.is_Boolean and e.is_Atom:
        return pt.constant(np.bool_(bool(e)))
    if isinstance(e, Expr) and e.is_Atom:
        return pt.constant(np.float64(float(e) if e.is_infinite else evaluate(e, {})))
    if isinstance(e, Piecewise):
        return _choice(e, scope)
    if isinstance(e, Crossing):
        return _crossing(e, scope)
    name = type(e).__name__
    if name not in _JOINS and name not in _OPERATIONS:
        raise missing(e, "PyMC")
    arguments = [tensor(argument, scope) for argument in e.args]
    if name.removeprefix("log").startswith("bessel") or name == "polygamma":
        if e.args[0].free_symbols:  # no derivative in the order
            raise missing(e, "PyMC")
        if name == "polygamma":
            return pt.polygamma(int(e.args[0]), arguments[1])
    return reduce(_JOINS[name], arguments) if name in _JOINS else _OPERATIONS[name](*arguments)


def _choice(e: Piecewise, scope: Mapping[Symbol, Tensor]) -> Tensor:
    """Every branch is computed, so each is cut off from the symbols where it is not chosen.

    Otherwise a nan in a branch that does not apply would reach the gradient.
    """
    total, left = pt.constant(np.float64(0)), tensor(S.true, scope)
    for value, condition in e.args:
        chosen = left & tensor(condition, scope)
        inner = {symbol: pt.switch(chosen, scope[symbol], np.nan) for symbol in value.free_symbols}
        total, left = pt.switch(chosen, tensor(value, inner), total), left & ~chosen
    return total


def _crossing(e: Crossing, scope: Mapping[Symbol, Tensor]) -> Tensor:
    """By bisection, now: it holds no parameter."""
    g, s, *ends = e.args
    given = compiled(
        [], [tensor(end, scope) for end in ends] + [tensor(z, scope) for z in g.free_symbols - {s}]
    )()
    lo, hi = (np.array(end) for end in np.broadcast_arrays(*given)[:2])
    place = pt.tensor(dtype="float64", shape=lo.shape)
    margin = compiled([place], [tensor(g, {**scope, s: place})])
    while True:
        beyond = np.where(
            np.isinf(hi), np.where(np.isinf(lo), 0, lo + 1 + abs(lo)), hi - 1 - abs(hi)
        )
        middle = np.where(np.isinf(lo) | np.isinf(hi), beyond, lo / 2 + hi / 2)
        if not np.any(going := (lo < middle) & (middle < hi)):
            return pt.constant(np.where(np.isinf(lo), lo, hi))
        past = margin(middle)[0] > 0
        lo, hi = np.where(going & ~past, middle, lo), np.where(going & past, middle, hi)


def compiled(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[..., list[Any]]:
    """A function that runs on NumPy at once, with no compiler."""
    library: Any = pytensor
    mode = library.compile.Mode(linker="py", optimizer=None)
    function: Callable[..., list[Any]] = library.function(
        list(inputs), list(outputs), mode=mode, on_unused_input="ignore"
    )
    return function
