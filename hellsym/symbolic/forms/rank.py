"""Whether a symmetric matrix of formulas is singular, from the values of its entries."""

import math
from collections.abc import Iterator, Sequence

from sympy import Expr, oo

from hellsym.expressions.calculus import symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.evidence import note
from hellsym.symbolic.signs.domain import Domain, Point

_DIGITS = 10
_PLAINLY = 1e-7  # a pivot this large is not an error of quadrature
_ROUNDING = 1e-14  # and one this small is no more than the rounding of the data
_NEAR_ZERO = 10**9  # what a coefficient is divided by, so that no row outweighs the others


def is_singular(rows: Sequence[Sequence[Expr]], determinant: Expr, domain: Domain) -> bool:
    """Whether the determinant, which is given as a formula, is 0 on the whole domain.

    One point at which the matrix is far from singular settles that without the determinant, whose
    terms may cancel to many digits. Sums over data are known to the digits of a float only.
    """
    entries = {entry for row in rows for entry in row}
    has_data = any(entry.has(DataFunction) for entry in entries)
    if len(rows) == 1 or not all(symbols_in(entry).issubset(domain.ranges) for entry in entries):
        return domain.is_zero(determinant)
    least = []
    for point in _points(domain, has_data):
        least.append(_least_pivot(rows, point))
        if least[-1] > (_ROUNDING if has_data else _PLAINLY):
            return False
    if has_data and not any(map(math.isnan, least)):
        note("The information of the rows was found to be singular in floating point.")
        return True
    return domain.is_zero(determinant)


def _points(domain: Domain, has_data: bool) -> Iterator[Point]:
    (point,) = domain.samples(1)
    bounds = frozenset().union(
        *(symbols_in(end) for ends in domain.ranges.values() for end in ends)
    )
    free = {s for s, ends in domain.ranges.items() if ends == (-oo, oo)} - bounds - domain.integers
    if has_data and free:
        yield {s: value / _NEAR_ZERO if s in free else value for s, value in point.items()}
    yield point


def _least_pivot(rows: Sequence[Sequence[Expr]], point: Point) -> float:
    """Of elimination by the largest entries, with the diagonal scaled to ±1; nan without values."""
    values = {entry: evaluate(entry, point, _DIGITS) for entry in {e for row in rows for e in row}}
    scales = [abs(values[row[k]]) ** 0.5 for k, row in enumerate(rows)]
    if not all(scales) or not all(abs(value) < math.inf for value in values.values()):
        return math.nan
    scaled = [
        [float(values[entry] / ours / theirs) for entry, theirs in zip(row, scales, strict=True)]
        for row, ours in zip(rows, scales, strict=True)
    ]
    while True:
        least, i, k = max((abs(e), i, k) for i, row in enumerate(scaled) for k, e in enumerate(row))
        top = scaled.pop(i)
        if least == 0 or not scaled:
            return least
        scaled = [
            [e - row[k] / top[k] * top[j] for j, e in enumerate(row) if j != k] for row in scaled
        ]
