"""Formulas on NumPy arrays, quickly. Importing this package imports NumPy and SciPy.

A formula becomes a tree of closures, never source text. It is evaluated as it is written, so pass
it through ``numerics.logarithm`` first if it may overflow or cancel.

Functions come from their records. A node of another kind takes part through a method
``array_form()``, which returns a NumPy function, the formulas whose values that takes, and
optionally its relative error. ``array_log_form()`` does the same for the node's logarithm, and
``array_error(*values)`` may bound its absolute error. ``array_log_change(values, errors)`` may
bound how far the errors of its arguments move its logarithm.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np
from sympy import Basic, Function, S, Symbol

from hellsym.numerics.arrays.closures import Closures
from hellsym.numerics.arrays.errors import BoundedClosures
from hellsym.numerics.distinct import distinct_rows

__all__ = ["array_function", "on_arrays", "on_distinct_rows", "with_errors"]


def on_arrays(formulas: Basic | Sequence[Basic], symbols: Sequence[Symbol]) -> Callable[..., Any]:
    """The function from arrays for the symbols to the values of a formula, or of each in a list.

    The arrays broadcast. List the symbols with the longest arrays last. A value has the shape of
    the arrays that it needed, which may be fewer than all. It is nan where it is not real, and
    nothing is raised or warned of.

    >>> from sympy import exp, symbols
    >>> t, x = symbols("t x")
    >>> on_arrays(t * exp(-t * x), [t, x])(2, [0, 1]).round(4)
    array([2.    , 0.2707])
    """
    return _compiled(Closures, formulas, symbols)


def with_errors(formulas: Basic | Sequence[Basic], symbols: Sequence[Symbol]) -> Callable[..., Any]:
    """As ``on_arrays``, but each value comes with a bound on its error, for exact inputs.

    >>> from sympy import exp, symbols
    >>> t = symbols("t")
    >>> value, error = with_errors(exp(t) - 1, [t])([1, 1e-12])
    >>> error < 1e-9 * value
    array([ True, False])
    """
    return _compiled(BoundedClosures, formulas, symbols)


def _compiled(
    kind: Any, formulas: Basic | Sequence[Basic], symbols: Sequence[Symbol]
) -> Callable[..., Any]:
    several = isinstance(formulas, list | tuple)
    closures = _closures(kind, tuple(map(S, formulas if several else [formulas])), tuple(symbols))

    def values(*arrays: Any) -> Any:
        floats = [np.asarray(array, dtype=float) for array, _ in zip(arrays, symbols, strict=True)]
        with np.errstate(all="ignore"):
            found = closures.results(floats)
        return found if several else found[0]

    return values


@lru_cache(maxsize=1024)
def _closures(kind: Any, formulas: tuple[Basic, ...], symbols: tuple[Symbol, ...]) -> Closures:
    closures: Closures = kind(formulas, symbols)
    return closures


def on_distinct_rows(find: Callable[[Any], Any]) -> Callable[..., Any]:
    """A function of arrays that broadcast, from a costly one of the rows of a table.

    ``find`` gives an array whose last axis runs over the rows. It is asked for each distinct row
    once, and its last answers are kept, since a value and its error are asked for in turn.
    """

    @lru_cache(maxsize=16)
    def at_rows(packed: bytes, shape: tuple[int, int]) -> Any:
        table = np.frombuffer(packed).reshape(shape)
        first, which = distinct_rows(table)
        return np.asarray(find(table[first]))[..., which]

    def values(*arrays: Any) -> Any:
        # A constant has no arguments, and NumPy cannot sort rows that have no entries.
        table = np.stack(np.broadcast_arrays(*arrays or [0]), axis=-1).astype(float)
        found = at_rows(table.tobytes(), (table[..., 0].size, table.shape[-1]))
        return found.reshape(found.shape[:-1] + table.shape[:-1])

    return values


def array_function(key: str, values: Callable[..., Any], errors: Callable[..., Any]) -> Any:
    """A SymPy function that only arrays can evaluate, from its values and their errors.

    SymPy tells functions apart, and orders them, by name; so ``key`` must identify this one.
    """
    hooks = {
        "only_on_arrays": True,
        "array_form": lambda call: (values, call.args, np.inf),
        "array_error": staticmethod(errors),
    }
    return type(f"f{sha256(key.encode()).hexdigest()[:24]}", (Function,), hooks)
