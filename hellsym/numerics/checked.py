"""Values on arrays that are right to 8 digits, or an error that says why there is none.

Floats come first, with a bound on their rounding error. The points that they leave open go to
mpmath, in `certain`, at a millisecond or so each. Near a removable 0/0 those may be thousands. So a
product is first parted into factors of different symbols, and a factor of one symbol is
interpolated between a few of its values, wherever it is smooth.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sympy import (
    Abs,
    Basic,
    Expr,
    Function,
    Integral,
    Mul,
    Piecewise,
    Rational,
    S,
    Sum,
    Symbol,
    cos,
    default_sort_key,
    sin,
)

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.functions import is_analytic
from hellsym.numerics.certain import TOLERANCE, checked_value
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.quadrature.features import features
from hellsym.numerics.quadrature.shapes import with_named_ends
from hellsym.numerics.unevaluated import evaluable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["checked_value", "checked_values"]

NEGLIGIBLE = 1e-295
"""Floats underflow not far below this size, so a smaller value may be given as 0."""

_EIGHT_DIGITS = 5e-9  # the bound on floats is for the worst case, and so needs no margin
_MANY = 100  # open points; fewer are simply taken one by one
_DEGREE = 12  # of an interpolant
_SAFE = 1e30  # factors within this and its reciprocal are multiplied in floats
_SEEN_THROUGH = (Piecewise, Abs, Determinant, sin, cos)

_Exact = Mapping[Symbol, Expr]


def checked_values(expr: Expr, values: Mapping[Symbol, Any]) -> "NDArray[np.float64]":
    """``expr`` at arrays of values that broadcast. A lone value may also be an exact formula.

    >>> from sympy import sin
    >>> from sympy.abc import t
    >>> checked_values((t - sin(t)) / t**3, {t: [0, 1e-20, 1]})
    array([0.16666667, 0.16666667, 0.15852902])
    >>> checked_values(1 / t, {t: [1, 0]})
    Traceback (most recent call last):
    hellsym.errors.Unsupported: 1/t has no value at t = 0: it has no finite limit there.
    """
    import numpy as np

    expr = S(expr)
    exact = {s: value for s, value in values.items() if isinstance(value, Basic)}
    arrays = {s: np.asarray(value, dtype=float) for s, value in values.items() if s not in exact}
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    symbols = sorted(symbols_in(expr) - exact.keys(), key=default_sort_key)
    columns = [np.broadcast_to(arrays[symbol], shape).ravel() for symbol in symbols]
    with np.errstate(all="ignore"):  # the quadrature meets overflows, and mends them
        found = _values(expr, dict(zip(symbols, columns, strict=True)), exact, math.prod(shape))
    return np.asarray(found.reshape(shape))


def _values(expr: Expr, columns: Mapping[Symbol, Any], exact: _Exact, count: int) -> Any:
    import numpy as np

    rough, error = np.full(count, math.nan), np.full(count, math.inf)
    # For one exact point, compiling for arrays is the longer way.
    if count > 1 or (columns and not exact) or expr.has(Integral, Sum, DataFunction):
        rough[:], error[:] = _in_floats(expr, columns, exact)
    sure = (error < _EIGHT_DIGITS * abs(rough)) | ((rough == 0) & (error < NEGLIGIBLE))
    if not len(rows := np.flatnonzero(~sure)):
        return rough
    table = np.array([column[rows] for column in columns.values()]).reshape(-1, len(rows)).T
    places, first, back = np.unique(table, axis=0, return_index=True, return_inverse=True)
    found = np.full(len(places), math.nan)
    if len(places) > _MANY:
        with suppress(Unsupported):  # which may be true of a factor or a node alone
            found = _by_shortcut(expr, dict(zip(columns, places.T, strict=True)), exact)
        found[abs(found - rough[rows[first]]) > 2 * error[rows[first]]] = math.nan
    for k in np.flatnonzero(np.isnan(found)):
        point = {**exact, **dict(zip(columns, places[k].tolist(), strict=True))}
        cancel = expr.has(Integral) and math.isfinite(rough[rows[first[k]]])
        found[k] = checked_value(expr, point, cancel)
    rough[rows] = found[back.ravel()]
    return rough


def _in_floats(expr: Expr, columns: Mapping[Symbol, Any], exact: _Exact) -> Any:
    """The values in floats, and bounds on their errors."""
    expr, ends = with_named_ends(expr)
    inputs, rounded, exact = dict(columns), [], {**exact, **ends}
    for symbol in sorted(symbols_in(expr) & exact.keys(), key=default_sort_key):
        inputs[symbol] = float(exact[symbol])
        if not math.isfinite(inputs[symbol]):
            return math.nan, math.inf
        if (rest := exact[symbol] - Rational(inputs[symbol])) != 0:
            rounded.append((symbol, rest if rest.is_Rational else Rational(float(rest))))
    return _bounded(expr, tuple(inputs), tuple(rounded))(*inputs.values())


@lru_cache(maxsize=256)
def _bounded(
    expr: Expr, symbols: tuple[Symbol, ...], rounded: tuple[tuple[Symbol, Expr], ...]
) -> Callable[..., Any]:
    """``rounded`` has what floats leave out of exact values; adding it brings in their error."""
    from hellsym.numerics.arrays import with_errors
    from hellsym.numerics.quadrature.batch import with_batches

    whole = substitute(evaluable(expr), {symbol: symbol + rest for symbol, rest in rounded})
    return with_errors(with_batches(whole), symbols)


def _by_shortcut(expr: Expr, columns: Mapping[Symbol, Any], exact: _Exact) -> Any:
    """The values at many distinct points, in order, with nan where there is no shortcut."""
    import numpy as np

    count = len(next(iter(columns.values())))
    if len(factors := _independent_factors(expr, {*columns})) > 1:
        own = ({s: column for s, column in columns.items() if s in symbols_in(f)} for f in factors)
        parts = np.array([_values(f, c, exact, count) for f, c in zip(factors, own, strict=True)])
        safe = ((abs(parts) > 1 / _SAFE) & (abs(parts) < _SAFE)).all(axis=0)
        return np.where(safe, parts.prod(axis=0), math.nan)
    moving = [symbol for symbol, column in columns.items() if (column != column[0]).any()]
    if len(moving) > 1 or not _is_piecewise_smooth(expr):
        return np.full(count, math.nan)
    (t,), point = moving, {**exact, **{s: float(column[0]) for s, column in columns.items()}}
    edges = [_in_floats(edge, columns, exact)[0] for edge in features(expr, t).edges]
    signs = np.sign(np.broadcast_arrays(np.zeros(count), *edges))
    runs = np.split(columns[t], np.flatnonzero(np.diff(signs).any(axis=0)) + 1)
    return np.concatenate(
        [_interpolated(lambda place: checked_value(expr, point | {t: place}), run) for run in runs]
    )


def _independent_factors(expr: Expr, symbols: set[Symbol]) -> list[Expr]:
    """The factors of a product, joined where they share one of the symbols."""
    groups: list[Expr] = []
    for factor in Mul.make_args(expr):
        own = symbols_in(factor) & symbols
        linked = [g for g in groups if symbols_in(g) & own or symbols_in(g) & symbols == own]
        groups = [*(group for group in groups if group not in linked), Mul(factor, *linked)]
    return groups


def _is_piecewise_smooth(e: Basic) -> bool:
    """Whether a formula is smooth but at the edges that `features` finds."""
    if isinstance(e, (Integral, Sum)):
        return all(map(is_analytic, e.atoms(Function)))
    known = isinstance(e, _SEEN_THROUGH) or not isinstance(e, Function) or is_analytic(e)
    return known and all(map(_is_piecewise_smooth, e.args))


def _interpolated(function: Callable[[float], float], places: Any) -> Any:
    """At places in order, by Chebyshev polynomials that agree with the function between nodes."""
    import numpy as np

    if len(places) <= _MANY or not np.isfinite(places[-1] - places[0]):
        return np.full(len(places), math.nan)
    ends = places[0], places[-1]
    nodes = (
        np.polynomial.chebyshev.chebpts2(2 * _DEGREE + 1) * (ends[1] - ends[0]) / 2 + sum(ends) / 2
    )
    values = np.array([*map(function, nodes.clip(*ends).tolist())])
    fitted = np.polynomial.Chebyshev.fit(nodes[::2], values[::2], _DEGREE, ends)
    misfit = abs(fitted(nodes) - values).max() + 1e-15 * abs(values).max()
    found = fitted(places)
    if misfit < TOLERANCE / 10 * abs(found).min():
        return found
    return np.concatenate([_interpolated(function, half) for half in np.array_split(places, 2)])
