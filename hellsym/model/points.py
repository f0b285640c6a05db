"""The one reader of points: values for a model's symbols, in any form that people write.

A point is a mapping or a pandas Series, keyed by symbols or by their names; a sequence or an array
with a value for each parameter, in their declared order; or, with one parameter, the bare value.
A value is a number, a formula, or text such as ``"1/2"``.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sympy import Expr, Symbol

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import gap, is_finite, substitute, symbols_in
from hellsym.model.parametric import Parametric
from hellsym.model.reading import Names
from hellsym.symbolic.signs.domain import Domain, Point


def read_point(model: Parametric, at: Any, *, complete: bool = True) -> Point:
    """Exact numbers inside the ranges: for every symbol, or for some unless ``complete``.

    >>> from sympy import oo
    >>> from sympy.abc import a, b, x
    >>> model = hs.Model(1 / (b - a), x, (a, b), params={a: (-oo, oo), b: (a, oo)})
    >>> read_point(model, (0.25, "1/2")), read_point(model, {"b": 3}, complete=False)
    ({a: 1/4, b: 1/2}, {b: 3})
    >>> read_point(model, [2, 1])
    Traceback (most recent call last):
    hellsym.errors.InvalidModel: b = 1 lies outside its range, a < b < oo. Give a value inside.
    """
    domain = model.domain
    point = {} if at is None else read_values(model, at)
    if complete:
        require_every(domain.ranges, point)
    for symbol, value in point.items():
        if symbols_in(value) or not is_finite(value) or value.is_real is False:
            raise InvalidModel(f"{symbol} = {value} is no point. Give a finite real number.")
        if symbol in domain.integers and not value.is_Integer:
            raise InvalidModel(f"{symbol} = {value} is no point. Give a whole number.")
    for symbol, (lo, hi) in domain.ranges.items():
        margins = (substitute(gap(*ends), point) for ends in ((lo, symbol), (symbol, hi)))
        is_open = symbol in point and (symbol, point[symbol]) not in domain.closed
        if is_open and any(Domain({}).nonnegative(-margin) for margin in margins):
            raise InvalidModel(
                f"{symbol} = {float(point[symbol]):g} lies outside its range, "
                f"{lo} < {symbol} < {hi}. Give a value inside."
            )
    return point


def read_values(model: Parametric, given: Any, names: Names | None = None) -> dict[Symbol, Expr]:
    """Formulas for some of a model's symbols. They may hold other symbols, and are not checked."""
    entries = _by_symbol(model, given)
    names = names or Names(list(model.domain.ranges), entries)
    return {s: names.value(entry, f"The value of {s}") for s, entry in entries.items()}


def _by_symbol(model: Parametric, given: Any) -> dict[Symbol, Any]:
    """The entries of a point, as they are, under the model's own symbols."""
    params = list(model.params)
    if hasattr(given, "keys"):
        keys = list(given.keys())
        if isinstance(given, Mapping) or keys != list(range(len(keys))):  # not a bare Series
            return _by_key(model.domain, ((key, given[key]) for key in keys))
    several = hasattr(given, "__len__") and not isinstance(given, str | set)
    values = list(given) if several and getattr(given, "shape", None) != () else [given]
    if len(values) != len(params):
        wanted = ", ".join(f"{symbol}: ..." for symbol in params)
        raise InvalidModel(f"{given!r} is not one value for each parameter. Give {{{wanted}}}.")
    return dict(zip(params, values, strict=True))


def _by_key(domain: Domain, entries: Iterable[tuple[Any, Any]]) -> dict[Symbol, Any]:
    own = {symbol.name: symbol for symbol in domain.ranges}
    found: dict[Symbol, Any] = {}
    for key, entry in entries:
        symbol = own.get(key.name if isinstance(key, Symbol) else str(key).strip())
        if symbol is None:
            raise InvalidModel(
                f"{key} is not a symbol of the model. It has {', '.join(own) or 'none'}."
            )
        if symbol in found:
            raise InvalidModel(f"{symbol} is given two values. Give it one.")
        found[symbol] = entry
    return found


def require_every(symbols: Iterable[Symbol], point: Mapping[Symbol, Any], advice: str = "") -> None:
    """Refuse a point that leaves out one of the symbols."""
    if missing := [str(symbol) for symbol in symbols if symbol not in point]:
        raise InvalidModel(
            f"The point has no value for {', '.join(missing)}. Give one value for each{advice}."
        )
