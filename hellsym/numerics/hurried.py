"""Integrals and sums by the array quadrature alone, for a caller who can do without some values.

Where that quadrature gives up, mpmath takes a thousand times as long. Here the value is nan
instead. Each is held as ratio·exp(size), so that it may lie beyond the range of floats.
"""

from functools import lru_cache

import numpy as np
from sympy import Basic, Expr, Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.quadrature import batch
from hellsym.numerics.quadrature.batch.totals import Floats, Totals
from hellsym.numerics.reduction import reduction
from hellsym.numerics.tiles import Tiles
from hellsym.numerics.unevaluated import Integral, Sum, evaluable

_TILE_TOLERANCE = 1e-12  # the formula about the integral may cancel


def hurried(formula: Expr, positive: frozenset[Symbol] = frozenset()) -> Expr:
    """The same formula, for ``numerics.logarithm`` and ``numerics.arrays`` only.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> from hellsym.numerics.arrays import on_arrays
    >>> on_arrays(hurried(Sum(t**x, (x, 0, oo))), [t])([0.5, 1 - 1e-9])
    array([ 2., nan])
    """

    def changed(e: Basic) -> Basic:
        if not isinstance(e, Integral | Sum):
            return e.func(*map(changed, e.args)) if e.has(Integral, Sum) else e
        if len(symbols_in(e)) > 1 and (found := reduction(e, positive)):
            return found.factor * _tabulated(found.integral, found.argument)
        return _factored(e)

    return batch.with_batches(changed(evaluable(formula)))


def _factored(whole: Integral | Sum) -> Expr:
    """A factor that does not vary comes out, since it may cancel against one outside."""
    constant, varying = whole.function.as_independent(*whole.variables, as_Add=False)
    rest = whole.with_weight(whole.func(varying, *whole.limits), lambda part: part)
    # An integral keeps its density only while it has the symbols of that.
    return constant * rest if symbols_in(rest) == symbols_in(whole) else whole


@lru_cache(maxsize=256)
def _tabulated(e: Integral, argument: Expr) -> Expr:
    """An integral in one symbol, read from tiles wherever it is positive."""

    def logarithms(nodes: Floats) -> tuple[Floats, Floats]:
        size, ratio, error = batch.totals((e,), e.inputs, [np.sinh(nodes[:, 0])])
        share = np.where(ratio > error, ratio, np.nan)[0]
        return size[0] + np.log(share), error[0] / share

    tiles = Tiles(logarithms)

    def find(places: Floats) -> Totals:
        covered, logs, errors = tiles(np.arcsinh(places), _TILE_TOLERANCE)
        found = Totals(logs[None], np.ones((1, len(logs))), errors[None])
        if len(rest := np.flatnonzero(~covered | np.isnan(logs))):
            found.put(rest, batch.totals((e,), e.inputs, [places[rest, 0]]))
        return found

    return batch.as_formulas((e,), find, [argument])[0]
