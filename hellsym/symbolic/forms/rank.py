"""Whether a symmetric matrix of formulas is singular, from the values of its entries."""

import math
from collections.abc import Sequence

from sympy import Expr
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.signs.domain import Domain, Point
from hellsym.symbolic.signs.samples import samples, samples_for_data

DIGITS, _MORE_DIGITS = 9, 13
_PLAINLY = 1e-6  # a pivot this large is no rounding error, in entries that have DIGITS digits
_OF_INTEGRALS = 1e-11  # likewise, in entries that have _MORE_DIGITS
_OF_DATA = 1e-14  # a pivot this small is no more than the rounding of the data
_POINTS = 3


def is_singular(rows: Sequence[Sequence[Expr]], determinant: Expr, domain: Domain) -> bool:
    """Whether the determinant, which is given as a formula, is 0 on the whole domain.

    One point at which the matrix is far from singular settles that without the determinant, whose
    terms may cancel to many digits. Integrals and sums over data give few digits, so such a
    matrix counts as singular if it is so, to those digits, at each of several points.
    """
    entries = {entry for row in rows for entry in row}
    if len(rows) == 1 or not all(symbols_in(entry).issubset(domain.ranges) for entry in entries):
        return domain.is_zero(determinant)
    has_data = any(entry.has(DataFunction) for entry in entries)
    points = (samples_for_data if has_data else samples)(domain, _POINTS)
    if _least_pivot(rows, points[0], DIGITS) > _PLAINLY:
        return False
    if not has_data and not any(entry.has(ExprWithLimits) for entry in entries):
        return domain.is_zero(determinant)
    pivots = []
    for point in points:
        pivots.append(_least_pivot(rows, point, _MORE_DIGITS))
        if pivots[-1] > (_OF_DATA if has_data else _OF_INTEGRALS):
            return False
    if all(map(math.isnan, pivots)):
        raise Unsupported(
            "The information could not be evaluated at any of the points tried, so the parameters "
            "are not shown to be identifiable. Narrow the ranges, or centre and scale the data."
        )
    return True


def spans_plainly(vectors: Sequence[Sequence[float]]) -> bool:
    """Whether some vectors of numbers, right to nine digits, span their whole space."""
    columns = [[*column] for column in zip(*vectors, strict=True)]
    sizes = [max(map(abs, column)) for column in columns]
    if not columns or len(vectors) < len(columns) or not all(sizes):
        return False
    scaled = [
        [float(e / size) for e in column] for column, size in zip(columns, sizes, strict=True)
    ]
    return _last_pivot(scaled) > _PLAINLY


def _least_pivot(rows: Sequence[Sequence[Expr]], point: Point, digits: int) -> float:
    """At a point, with the diagonal scaled to ±1; nan if the entries have no values there."""
    values = {entry: evaluate(entry, point, digits) for entry in {e for row in rows for e in row}}
    scales = [abs(values[row[k]]) ** 0.5 for k, row in enumerate(rows)]
    if not all(abs(value) < math.inf for value in values.values()):
        return math.nan
    if not all(scales):
        return 0.0
    return _last_pivot(
        [
            [float(values[e] / ours / theirs) for e, theirs in zip(row, scales, strict=True)]
            for row, ours in zip(rows, scales, strict=True)
        ]
    )


def _last_pivot(rows: list[list[float]]) -> float:
    """Its size, in an elimination of all rows that always takes the largest entry."""
    while True:
        size, i, k = max((abs(e), i, k) for i, row in enumerate(rows) for k, e in enumerate(row))
        top = rows.pop(i)
        if size == 0 or not rows:
            return size
        rows = [[e - row[k] / top[k] * top[j] for j, e in enumerate(row) if j != k] for row in rows]
