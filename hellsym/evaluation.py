"""Numbers from formulas, for users."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from numbers import Integral
from typing import Any

from sympy import Basic, Expr, MatrixBase, Rational, Symbol

from hellsym.budget import time_limited
from hellsym.errors import InvalidData, InvalidModel
from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.checked import checked_values
from hellsym.parse import parse

_WHOLE_IN_A_FLOAT = 2**53


@time_limited
def evaluate(formula: Any, values: Any = None, *, timeout: float | None = None) -> Any:
    """The value of a formula, right to 8 digits; where that cannot be had, an error.

    ``values`` maps symbols, or their names, to numbers or to arrays that broadcast, and may be a
    data frame. The result is a float or an array; a matrix adds two axes at the end. At a
    removable 0/0 it is the limit. A value below 1e-295 may be given as 0.

    >>> evaluate("(1 - exp(-t))/t", {"t": [0, 1e-12, 1]})
    array([1.        , 1.        , 0.63212056])
    >>> round(evaluate("exp(-z^2/2)/Phi(z)", {"z": -1000}), 4)
    2506.6308
    >>> evaluate("log(t)", {"t": -1})
    Traceback (most recent call last):
    hellsym.errors.Unsupported: log(t) has no value at t = -1: it is not a real number there.
    """
    import numpy as np

    given = _by_name({} if values is None else values)
    entries, shape = _entries(formula, given)
    symbols = frozenset().union(*map(symbols_in, entries))
    if missing := sorted({symbol.name for symbol in symbols} - given.keys()):
        raise InvalidModel(
            f"There is no value for {', '.join(missing)}. Give one for each symbol of the "
            f"formula, as in {{{missing[0]!r}: 1.5}}."
        )
    point = {symbol: _numbers(symbol.name, given[symbol.name]) for symbol in symbols}
    grid = _common_shape({symbol.name: np.shape(value) for symbol, value in point.items()})
    if not symbols:  # a flat prior still has a value at each point of the grid
        grid = _common_shape({name: np.shape(value) for name, value in given.items()})
    found = {entry: checked_values(entry, point) for entry in dict.fromkeys(entries)}
    result = np.empty((*grid, len(entries)))
    for k, entry in enumerate(entries):
        result[..., k] = found[entry]
    return result.reshape(grid + shape) if grid + shape else float(result[0])


def _by_name(values: Any) -> dict[str, Any]:
    if not hasattr(values, "keys"):
        raise InvalidModel(
            f"The values must name their symbols, as in {{'t': 1.5}}, not {values!r:.60}."
        )
    given: dict[str, Any] = {}
    for key in values.keys():  # noqa: SIM118, as a Series iterates over its values
        name = key.name if isinstance(key, Symbol) else str(key).strip()
        if name in given:
            raise InvalidModel(f"{name} is given two values. Give it one.")
        given[name] = values[key]
    return given


def _entries(formula: Any, given: Mapping[str, Any]) -> tuple[list[Expr], tuple[int, ...]]:
    """The formulas to evaluate, and the shape in which they stand."""
    formula = getattr(formula, "expr", formula) if not isinstance(formula, Basic) else formula
    if isinstance(formula, MatrixBase):
        return list(formula), formula.shape
    if isinstance(formula, str):
        return [parse(formula, {name: Symbol(name) for name in given})], ()
    if isinstance(formula, (list, tuple)):
        parts = [_entries(part, given) for part in formula]
        if len(shapes := {shape for _, shape in parts}) == 1:
            return [e for entries, _ in parts for e in entries], (len(parts), *shapes.pop())
    elif isinstance(formula, Expr):
        return [formula], ()
    elif isinstance(formula, (int, Fraction)) or (isinstance(formula, float) and isfinite(formula)):
        return [Rational(formula)], ()
    raise InvalidModel(
        f"Cannot evaluate a {type(formula).__name__}. Give a formula, as text or from SymPy, or a "
        "matrix of formulas; for a result, give one of its formulas, such as result.j."
    )


def _numbers(name: str, value: Any) -> Any:
    """An array of floats, or an exact formula for a number that a float would round."""
    import numpy as np

    if isinstance(value, str):
        value = parse(value)
    elif isinstance(value, Fraction) or (isinstance(value, Decimal) and value.is_finite()):
        value = Rational(*value.as_integer_ratio())
    elif isinstance(value, Integral) and abs(int(value)) > _WHOLE_IN_A_FLOAT:
        value = Rational(int(value))
    if isinstance(value, Expr) and not isinstance(value, MatrixBase):
        if symbols_in(value) or not value.is_extended_real:
            raise InvalidData(f"{name} = {value} is not a real number. Give one.")
        return float(value) if value.is_infinite else value
    try:
        if np.iscomplexobj(value) or np.ma.is_masked(value):
            raise TypeError
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InvalidData(
            f"The value of {name}, {value!r:.60}, is not a real number or an array of them."
        ) from None
    if np.isnan(array).any():
        raise InvalidData(f"A value of {name} is missing, or nan. Give a number in its place.")
    return array


def _common_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    import numpy as np

    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} has {shape}" for name, shape in sorted(shapes.items()) if shape)
        raise InvalidData(f"The shapes of the values do not broadcast: {listed}.") from None
