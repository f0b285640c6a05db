"""Integrals and sums by the array quadrature alone, for a caller who can do without some values.

Where that quadrature gives up, mpmath takes a thousand times as long. Here the value is nan
instead. Each is held as ratio·exp(size), so that it may lie beyond the range of floats.
"""

from functools import lru_cache

import numpy as np
from sympy import Add, Basic, Expr, Function, S, Symbol, exp

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.lattice import Lattice
from hellsym.numerics.logarithm import stable_log, stable_value
from hellsym.numerics.quadrature import batch
from hellsym.numerics.quadrature.batch.slopes import by_log_slope
from hellsym.numerics.quadrature.batch.totals import Floats, Totals
from hellsym.numerics.reduction import reduction
from hellsym.numerics.row_groups import with_shared_terms
from hellsym.numerics.unevaluated import Derivative, Integral, Subs, Sum, evaluable

_TOLERANCE = 1e-12  # the formula about the integral may cancel


def hurried(formula: Expr, positive: frozenset[Symbol] = frozenset()) -> Expr:
    """The same formula, for ``numerics.logarithm`` and ``numerics.arrays`` only.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> from hellsym.numerics.arrays import on_arrays
    >>> on_arrays(hurried(Sum(t**x, (x, 0, oo))), [t])([0.5, 1 - 1e-9])
    array([ 2., nan])
    """

    def changed(e: Basic) -> Basic:
        if isinstance(e, Derivative | Subs):
            return by_log_slope(e) or e
        if not isinstance(e, Integral | Sum):
            return e.func(*map(changed, e.args)) if e.has(Integral, Sum, Derivative) else e
        if len(symbols_in(e)) > 1 and (found := reduction(e, positive)):
            return found.factor * _tabulated(found.integral, found.argument)
        return _factored(e)

    batched = batch.with_batches(changed(evaluable(formula)), hasty=True)
    return with_shared_terms(batched.replace(Determinant, _scaled))


def _scaled(*upper: Expr) -> Expr:
    """A determinant, with the size of its diagonal taken out of its entries."""
    matrix = Determinant(*upper).matrix
    if not any(hasattr(call, "only_on_arrays") for call in matrix.atoms(Function)):
        return Determinant(*upper)
    logs = [stable_log(entry) for entry in matrix.diagonal()]

    def entry(i: int, k: int) -> Expr:
        unit = exp(-(logs[i] + logs[k]) / 2)
        return stable_value(Add(*(term * unit for term in Add.make_args(matrix[i, k]))))

    size = range(len(logs))
    rows = [[entry(i, k) if i < k else S.One for k in size] for i in size]
    return Determinant.of(rows) * exp(Add(*logs))


def _factored(whole: Integral | Sum) -> Expr:
    """A factor that does not vary comes out, since it may cancel against one outside."""
    constant, varying = whole.function.as_independent(*whole.variables, as_Add=False)
    rest = whole.with_weight(whole.func(varying, *whole.limits), lambda part: part)
    # An integral keeps its density only while it has the symbols of that.
    return constant * rest if symbols_in(rest) == symbols_in(whole) else whole


@lru_cache(maxsize=256)
def _tabulated(e: Integral, argument: Expr) -> Expr:
    """An integral in one symbol, read from a lattice wherever it is positive."""

    def logarithms(nodes: Floats) -> tuple[Floats, Floats]:
        size, ratio, error = batch.totals((e,), e.inputs, [np.sinh(nodes[:, 0])])
        share = np.where(ratio > error, ratio, np.nan)[0]
        return size[0] + np.log(share), error[0] / share

    lattice = Lattice(logarithms)

    def find(places: Floats) -> Totals:
        logs, errors, served = lattice(np.arcsinh(places), _TOLERANCE)
        found = Totals(logs[None], np.ones((1, len(logs))), errors[None])
        if len(rest := np.flatnonzero(~served | np.isnan(logs))):
            found.put(rest, batch.totals((e,), e.inputs, [places[rest, 0]]))
        return found

    return batch.as_formulas((e,), find, [argument], "from a lattice")[0]
