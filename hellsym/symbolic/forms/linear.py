"""Determinants and elimination for small matrices of formulas."""

from collections.abc import Sequence
from functools import cache

from sympy import Add, Expr, S

from hellsym.expressions.calculus import size
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain

Vector = Sequence[Expr]


def determinant(rows: Sequence[Vector], domain: Domain) -> Expr:
    """By minors, which needs no division and passes over zeros."""

    @cache
    def minor(columns: tuple[int, ...]) -> Expr:
        if not columns:
            return S.One
        row = rows[-len(columns)]
        terms = (
            (-1) ** k * row[c] * minor(columns[:k] + columns[k + 1 :])
            for k, c in enumerate(columns)
            if row[c] != 0
        )
        return Add(*terms)

    return tidy(minor(tuple(range(len(rows)))), domain)


def dot(u: Vector, v: Vector, domain: Domain) -> Expr:
    """The scalar product; exactly 0 if it vanishes."""
    total = Add(*(a * b for a, b in zip(u, v, strict=True)))
    return S.Zero if domain.is_zero(total) else tidy(total, domain)


def eliminate(
    rows: Sequence[Vector], basis: Sequence[Vector], domain: Domain
) -> tuple[list[tuple[int, Vector]], list[Vector]]:
    """Change a basis, at determinant ±1, until the rows vanish on all but a few of its vectors.

    Returns the pivots, each a row's index and its vector, and the vectors on which every row
    vanishes. A pivot's row vanishes on the vectors of the later pivots.
    """
    pivots, rest = [], list(basis)
    for index, row in enumerate(rows):
        slopes = [dot(row, vector, domain) for vector in rest]
        choices = [k for k, slope in enumerate(slopes) if slope != 0]
        if not choices:
            continue
        best = min(choices, key=lambda k: (domain.sign(slopes[k]) is None, size(slopes[k])))
        pivot, steepest = rest.pop(best), slopes.pop(best)
        pivots.append((index, pivot))
        rest = [
            [tidy(a - slope / steepest * b, domain) for a, b in zip(vector, pivot, strict=True)]
            for vector, slope in zip(rest, slopes, strict=True)
        ]
    return pivots, rest


def unit_vectors(count: int, chosen: Sequence[int]) -> list[Vector]:
    """Some of the standard basis."""
    return [[S(int(i == k)) for i in range(count)] for k in chosen]
