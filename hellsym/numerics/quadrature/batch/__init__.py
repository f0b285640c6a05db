"""Integrals and sums at many points at once, in NumPy; and so over several variables too.

This is quick, and gives up easily: where it says nan, the one-point quadrature of the parent
package takes over. The integrals that carry one density share their nodes with it, so a mass that
comes out right shows that the nodes have missed no mode. Importing this package imports NumPy.

`nest` reads the formulas, `axes` places the nodes, and `rules` adds them up. `sharpened` takes the
same nodes to mpmath where floats are not enough. `running` finds integrals that differ only in one
end from the `gaps` between those ends.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from sympy import (
    Basic,
    Derivative,
    Expr,
    Integral,
    Piecewise,
    S,
    Subs,
    Sum,
    Symbol,
    default_sort_key,
    exp,
    preorder_traversal,
    srepr,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.arrays import array_function, on_distinct_rows
from hellsym.numerics.quadrature.batch.axes import Scheme
from hellsym.numerics.quadrature.batch.nest import (
    Nest,
    logs_and_signs,
    may_hide_a_mode,
    nest_of,
    smoothly_parted,
)
from hellsym.numerics.quadrature.batch.slopes import by_log_slope
from hellsym.numerics.quadrature.batch.totals import Floats, Totals
from hellsym.numerics.quadrature.logs import FLOAT_RANGE
from hellsym.numerics.quadrature.shapes import Group, groups_in

_TOLERANCE = 2e-12
_MANY_AXES = 3  # from here on each node costs so much that the rules are asked for less
_TOLERANCE_OF_MANY = 5e-11
MASS_TOLERANCE = 1e-9
_OWN_ROUNDING = 2e-14  # of the nodes, the weights and their sum


def integrals(
    e: Integral | Sum, symbols: Sequence[Symbol], values: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """The value and its error at each point; nan where unsure. ``values`` are flat, and alike."""
    size, ratio, error = (field[0] for field in totals((e,), symbols, values))
    scale = np.exp(np.where(np.abs(size) < FLOAT_RANGE, size, np.nan))
    return ratio * scale, error * scale


@np.errstate(all="ignore")
def totals(
    group: Group, symbols: Sequence[Symbol], values: Sequence[Floats], hasty: bool = False
) -> Totals:
    """The same for each integral of a group, as `Totals` whose sizes are finite or nan.

    If the caller is ``hasty``, nodes are saved wherever a known mass can confirm the rest.
    """
    count = len(values[0]) if values else 1
    found = Totals(*np.full((3, len(group), count), np.nan))
    if (nest := prepared(group, symbols, values)) is None:
        return found
    many = len(nest.axes) >= _MANY_AXES
    tolerance = np.full(count, _TOLERANCE_OF_MANY if many else _TOLERANCE)
    hasty = many or (hasty and nest.mass is not None)
    may_gain = not nest.axes[1:] and (not nest.axes[0].discrete or smoothly_parted(nest))
    for thorough in (False, True) if may_gain else (False,):
        if len(rows := np.flatnonzero(np.isnan(found.size).any(axis=0))):
            own = [v[rows] for v in values]
            attempt = Scheme(hasty and not thorough, thorough).totals(
                nest, own, tolerance[rows], bounded=True
            )
            if nest.mass is not None:
                size, sign = logs_and_signs(Nest((nest.mass,), (), nest.symbols))(*own)
                miss = attempt.ratio[-1] - sign * np.exp(size - attempt.size[-1])
                attempt.size[:, ~(abs(miss) <= MASS_TOLERANCE)] = np.nan
            found.put(rows, Totals(*(field[: len(group)] for field in attempt)))
    size, ratio, error = found
    error = error + _OWN_ROUNDING + np.spacing(abs(size))
    return Totals(*(np.where(size == -np.inf, 0, field) for field in (size, ratio, error)))


def prepared(group: Group, symbols: Sequence[Symbol], values: Sequence[Floats]) -> Nest | None:
    """The nest of a group, with integrands that arrays can evaluate; ``None`` if it is unsafe."""
    nest = _for_arrays(group, tuple(symbols))
    positive = (symbol for symbol, v in zip(symbols, values, strict=True) if not (v < 0).any())
    return nest and nest._replace(positive=frozenset(positive))


@lru_cache(maxsize=256)
def _for_arrays(group: Group, symbols: tuple[Symbol, ...]) -> Nest | None:
    if (nest := nest_of(group, symbols)) is None:
        return None
    if nest.mass is None and may_hide_a_mode(nest):
        if not all(axis.discrete for axis in nest.axes):
            return None
        nest = nest._replace(needs_every_term=True)
    bound = {axis.x for axis in nest.axes}

    def for_arrays(part: Basic) -> Basic:
        if not part.has(Integral, Sum, Derivative):
            return part
        if isinstance(part, (Derivative, Subs)):
            return by_log_slope(part) or part
        if isinstance(part, (Integral, Sum)):
            return part if symbols_in(part).isdisjoint(bound) else _formulas_of((part,))[part]
        return part.func(*map(for_arrays, part.args))

    integrands = tuple(map(for_arrays, nest.integrands))
    holds_integrals = any(e.has(Integral, Sum) for e in nest.integrands)
    return nest._replace(integrands=integrands, holds_integrals=holds_integrals)


def with_batches(formula: Basic, hasty: bool = False) -> Basic:
    """The same formula for ``numerics.arrays``, with nan wherever a batch gives up."""
    found: dict[Basic, Expr] = {}
    for group in groups_in(formula):
        found |= _formulas_of(group, hasty)

    def changed(e: Basic) -> Basic:
        if isinstance(e, (Derivative, Subs)):
            return by_log_slope(e) or e
        if isinstance(e, (Integral, Sum)) or not e.has(Integral, Sum, Derivative):
            return found.get(e, e)
        if isinstance(e, Piecewise):
            return Piecewise(
                *([with_batches(part, hasty) for part in case.args] for case in e.args)
            )
        return e.func(*map(changed, e.args))

    return changed(formula)


@lru_cache(maxsize=256)
def _formulas_of(group: Group, hasty: bool = False) -> dict[Basic, Expr]:
    symbols = sorted(frozenset().union(*map(symbols_in, group)), key=default_sort_key)

    def find(places: Floats) -> Totals:
        return totals(group, symbols, [*places.T][: len(symbols)], hasty)

    formulas = as_formulas(group, on_distinct_rows(find), symbols or [S.One], f"{hasty=}")
    return dict(zip(group, formulas, strict=True))


def as_formulas(
    group: Group, read: Callable[..., Floats], arguments: Sequence[Expr], way: str
) -> list[Expr]:
    """Each integral as ratio·exp(size), so that it may lie beyond the range of floats.

    The two factors are functions that only arrays can evaluate. ``read`` takes arrays of the
    arguments to the fields of `Totals`. ``way`` tells it from another for the same group.
    """

    def formula(k: int) -> Expr:
        def field(index: int) -> Callable[..., Floats]:
            return lambda *values: read(*values)[index, k]

        ratio = array_function(f"ratio {k} of {key}", field(1), field(2))
        size = array_function(f"size {k} of {key}", field(0), lambda *_: 0.0)
        return ratio(*arguments) * exp(size(*arguments))

    parts = (part for e in group for part in (e, *(getattr(e, "weight", None) or ())))
    key = way + " ".join(_spelled(node) for part in parts for node in preorder_traversal(part))
    return [*map(formula, range(len(group)))]


def _spelled(node: Basic) -> str:
    """Python refuses to print an integer of thousands of digits, unless in hexadecimal."""
    if node.is_Rational:
        return f"{node.p:x}/{node.q:x}"
    return f"{type(node).__name__}({len(node.args)})" if node.args else str(srepr(node))
