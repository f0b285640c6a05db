"""Integrals and sums by the array quadrature alone, for a caller who can do without some values.

Where that quadrature gives up, mpmath takes a thousand times as long. Here the value is nan
instead. Each is held as ratio·exp(size), so that it may lie beyond the range of floats.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from sympy import Add, Basic, Expr, Function, S, Symbol, Tuple, exp, factor_terms

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.integral_tables import as_a_mean, in_one_symbol
from hellsym.numerics.logarithm import stable_log, stable_value
from hellsym.numerics.moving_ends import with_a_moving_end
from hellsym.numerics.quadrature import batch
from hellsym.numerics.quadrature.batch.running import as_running, moves_one_end
from hellsym.numerics.quadrature.batch.slopes import by_log_slope
from hellsym.numerics.quadrature.shapes import group_of, groups_in
from hellsym.numerics.reduction import reduction
from hellsym.numerics.row_groups import with_shared_terms
from hellsym.numerics.unevaluated import Derivative, Integral, Subs, Sum, evaluable


def hurried(formula: Expr, positive: frozenset[Symbol] = frozenset()) -> Expr:
    """The same formula, for ``numerics.logarithm`` and ``numerics.arrays`` only.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> from hellsym.numerics.arrays import on_arrays
    >>> on_arrays(hurried(Sum(t**x, (x, 0, oo))), [t])([0.5, 1 - 1e-9])
    array([ 2., nan])
    """

    whole = _batched(formula, partial(_by_one_symbol, positive)).replace(Determinant, _scaled)
    return with_shared_terms(whole, positive, _in_rows)


def _batched(formula: Basic, quickened: Callable[[Integral | Sum], Expr]) -> Any:
    """With each integral and sum ``quickened``, and those that remain in batches."""
    return batch.with_batches(_with_each(evaluable(formula), quickened), hasty=True)


def _with_each(e: Basic, change: Callable[[Integral | Sum], Expr]) -> Any:
    """With a change made to the outermost integrals and sums."""
    if isinstance(e, Derivative | Subs):
        return by_log_slope(e) or e
    if isinstance(e, Integral | Sum):
        return change(e)
    if not e.has(Integral, Sum, Derivative):
        return e
    return e.func(*(_with_each(part, change) for part in e.args))


def _by_one_symbol(positive: frozenset[Symbol], e: Integral | Sum) -> Expr:
    if len(symbols_in(e)) > 1 and (found := reduction(e, positive)):
        return found.factor * in_one_symbol(found.integral, found.argument)
    return _factored(e)


def _in_rows(weights: Tuple, positive: frozenset[Symbol], predictor: Symbol) -> Any:
    """For the rows of a design, which differ in the ``predictor``."""

    def moved(e: Integral | Sum) -> Expr:
        return with_a_moving_end(e, predictor) if isinstance(e, Integral) else e

    def quickened(e: Integral | Sum) -> Expr:
        if isinstance(e, Integral) and moves_one_end(e, predictor):
            group = group_of(e, groups)
            return as_running(group, predictor)[group.index(e)]
        return as_a_mean(e, positive) if 0 < len(symbols_in(e)) <= 2 else _factored(e)

    weights = _with_each(evaluable(weights), moved)
    groups = groups_in(weights)
    return _batched(weights, quickened)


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
    # Terms of a sum that share their steep factor are no mixture, and are quicker as a product.
    body = factor_terms(whole.function) if whole.function.is_Add else whole.function
    constant, varying = body.as_independent(*whole.variables, as_Add=False)
    rest = whole.with_weight(whole.func(varying, *whole.limits), lambda part: part)
    # An integral keeps its density only while it has the symbols of that.
    return constant * rest if symbols_in(rest) == symbols_in(whole) else whole
