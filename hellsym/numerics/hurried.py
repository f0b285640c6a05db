"""Integrals and sums by the array quadrature alone, for a caller who can do without some values.

Where that quadrature gives up, mpmath takes a thousand times as long. Here the value is nan
instead. Each is held as a sign and a logarithm, so that it may lie beyond the range of floats.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np
from sympy import (
    Basic,
    Derivative,
    Dummy,
    Expr,
    Function,
    Pow,
    S,
    Symbol,
    default_sort_key,
    exp,
    log,
    oo,
    srepr,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.quadrature import batch
from hellsym.numerics.reduction import reduction
from hellsym.numerics.tiles import Tiles
from hellsym.numerics.unevaluated import Integral, Sum, evaluable

Average = Integral | Sum

_TILE_TOLERANCE = 1e-12  # the formula about the integral may cancel


def hurried(formula: Expr, positive: frozenset[Symbol] = frozenset()) -> Expr:
    """The same formula, for ``numerics.logarithm`` and ``numerics.arrays`` only.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> from hellsym.numerics.arrays import on_arrays
    >>> on_arrays(hurried(Sum(t**x, (x, 0, oo))), [t])([0.5, 1 - 1e-9])
    array([ 2., nan])
    """

    def changed(e: Basic) -> Any:
        if isinstance(e, Integral | Sum):
            if len(symbols_in(e)) > 1 and (found := reduction(e, positive)):
                return found.factor * _tabulated(found.integral, found.argument)
            return _from_logarithm(e) if symbols_in(e) else e
        return e.func(*map(changed, e.args)) if e.has(Integral, Sum) else e

    return changed(evaluable(formula))


@lru_cache(maxsize=256)
def _from_logarithm(whole: Average) -> Expr:
    """A factor that does not vary comes out, since it may cancel against one outside."""
    constant, varying = whole.function.as_independent(*whole.variables, as_Add=False)
    e = _like(whole, varying, whole.limits, lambda density: density)
    if symbols_in(e) != symbols_in(whole):  # the weight may need them all
        constant, e = S.One, whole
    symbols = sorted(symbols_in(e), key=default_sort_key)

    def logarithms(places: Any) -> Any:
        found = np.array(batch.logarithms(e, symbols, list(places.T)))
        if (failed := np.isnan(found[1])).any() and (other := _over_log(e)) is not None:
            found[:, failed] = batch.logarithms(other, symbols, list(places[failed].T))
        return found

    return constant * _signed_exponential(e, logarithms, symbols)


def _tabulated(e: Integral, argument: Expr) -> Expr:
    """An integral in one symbol, read from tiles wherever it is positive."""

    def singly(values: Any) -> Any:
        return np.array(batch.logarithms(e, e.inputs, [values]))

    def at_nodes(nodes: Any) -> tuple[Any, Any]:
        signs, logs, errors = singly(np.sinh(nodes[:, 0]))
        return np.where(signs > 0, logs, np.nan), errors

    tiles = Tiles(at_nodes)

    def logarithms(places: Any) -> Any:
        covered, logs, errors = tiles(np.arcsinh(places), _TILE_TOLERANCE)
        found = np.array([np.ones(len(logs)), logs, errors])
        if (rest := ~covered | np.isnan(logs)).any():
            found[:, rest] = singly(places[rest, 0])
        return found

    return _signed_exponential(e, logarithms, [argument])


def _signed_exponential(
    e: Average, logarithms: Callable[[Any], Any], arguments: Sequence[Expr]
) -> Expr:
    """From a function that takes rows of the arguments to signs, logarithms and their errors."""

    @lru_cache(maxsize=4)
    def at_rows(packed: bytes) -> Any:
        rows = np.frombuffer(packed).reshape(-1, len(arguments))
        places, back = np.unique(rows, axis=0, return_inverse=True)
        return logarithms(places)[:, back.ravel()]

    def reader(field: int) -> Callable[..., Any]:
        def read(*values: Any) -> Any:
            rows = np.stack(np.broadcast_arrays(*values), axis=-1).astype(float)
            return at_rows(rows.tobytes())[field].reshape(rows.shape[:-1])

        return read

    def array_form(field: int, error: float) -> Callable[[Function], Any]:
        return lambda call: (reader(field), call.args, error)

    # SymPy tells functions apart, and orders them, by name.
    name = sha256(srepr((e, e.weight)).encode()).hexdigest()[:24]
    size = {"array_form": array_form(1, math.inf), "array_error": staticmethod(reader(2))}
    sign = type(f"SignOf{name}", (Function,), {"array_form": array_form(0, 0.0)})
    return sign(*arguments) * exp(type(f"LogOf{name}", (Function,), size)(*arguments))


def _like(e: Average, body: Expr, limits: Any, change: Callable[[Expr], Expr]) -> Any:
    """An integral or a sum of the same kind, with a change made in its density."""
    if e.weight is None:
        return e.func(body, *limits)
    density, *mass = e.weight
    return e.func(body, *limits, density=change(density), mass=mass[0] if mass else None)


@lru_cache(maxsize=256)
def _over_log(e: Average) -> Expr | None:
    """An integral from 0, over log x. One of x^(k − 1) for a small k lies below the least float."""
    (x, lo, hi), *others = e.limits
    if (
        others
        or lo != 0
        or not isinstance(e, Integral)
        or e.function.has(Integral, Sum, Derivative)
    ):
        return None
    v = Dummy("v", real=True)

    def apart(f: Basic) -> Basic:
        """With x out of the products under logs and powers, where it would underflow."""
        if not f.args or x not in symbols_in(f):
            return exp(v) if f == x else f
        if isinstance(f, log | Pow):
            rest, power = f.args[0].as_coeff_exponent(x)
            if x not in symbols_in(rest):
                if isinstance(f, log):
                    return log(rest) + power * v
                return rest ** apart(f.exp) * exp(power * v * apart(f.exp))
        return f.func(*map(apart, f.args))

    def moved(f: Expr) -> Expr:
        return apart(f) * exp(v)

    return _like(e, moved(e.function), [(v, -oo, log(hi))], moved)
