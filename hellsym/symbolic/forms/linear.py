"""Determinants and elimination for small matrices of formulas.

Multiplying out a determinant pays when much cancels, as it does among short entries. Among long
entries, integrals or sums over data, it takes minutes and gives pages. So a determinant is first
reduced: by the factors that its rows share, by its diagonal blocks, by centring the covariates of a
regression, and by eliminating the rows that are cheap. What is left is multiplied out only if it is
short and in closed form.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

from sympy import Add, Expr, Mul, S
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.utilities.iterables import connected_components

from hellsym.expressions.arithmetic import add, multiply, power, subtract
from hellsym.expressions.calculus import size, symbols_in
from hellsym.expressions.private import DataFunction
from hellsym.numerics.determinants import Determinant
from hellsym.symbolic.forms.products import is_left_whole, tidy_product
from hellsym.symbolic.forms.rank import is_singular
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain

Vector = Sequence[Expr]

_SHORT_PIVOT = 30  # leaves; eliminating a row with a longer entry makes every other row long
_LONG_ENTRY = 45  # leaves; a large matrix with such an entry reduces to nothing shorter
_MOST_BY_MINORS = 3  # rows; the minors of more are longer than the matrix, and lose more digits


class SignedDeterminant(Determinant):
    """An unexpanded determinant of a matrix whose diagonal is positive, but not all its minors."""

    def is_known_nonnegative(self) -> bool:
        """It may have either sign."""
        return False

    @classmethod
    def log_on_arrays(cls, *upper: Any) -> Any:
        """The logarithms of its magnitude."""
        import numpy as np

        scale, rest = cls._scaled(*upper)
        return scale + np.log(abs(rest))


def determinant(
    rows: Sequence[Vector],
    domain: Domain,
    last: Collection[int] = (),
    definite: bool = True,
    regular: bool = False,
) -> Expr:
    """The determinant of a symmetric matrix, as a product; exactly 0 if it vanishes.

    Args:
        rows: The matrix.
        domain: The ranges of its symbols.
        last: Rows to eliminate last, so that the determinant of the others shows as a factor.
        definite: Whether the matrix is positive definite unless it is singular.
        regular: Whether it is known not to be singular.

    >>> from sympy import Integral, oo
    >>> from sympy.abc import s, t, x
    >>> a = Integral(x**t, (x, 1, 2))
    >>> determinant([[a/s**2, 1/s], [1/s, S(2)]], Domain({s: (0, oo), t: (0, oo)}))
    (2*Integral(x**t, (x, 1, 2)) - 1)/s**2
    """
    shared, rows = _without_shared_factors(rows)
    factors = [shared]
    for block in _blocks(rows):
        matrix = [[rows[i][k] for k in block] for i in block]
        value = _of_block(matrix, [k in last for k in block], domain, definite)
        if not regular and is_singular(matrix, value, domain):
            return S.Zero
        factors.append(value)
    return tidy_product(Mul(*factors), domain)


def _without_shared_factors(rows: Sequence[Vector]) -> tuple[Expr, Sequence[Vector]]:
    """Take out each base whose power in entry (i, k) is eᵢ + eₖ, as that of a scale is."""
    shared, places = S.One, range(len(rows))
    diagonal = (
        f for i in places for term in Add.make_args(rows[i][i]) for f in Mul.make_args(term)
    )
    for base in dict.fromkeys(factor.as_base_exp()[0] for factor in diagonal):
        if base.is_Number or len(rows) == 1:
            continue
        own = [_power_of(base, rows[i][i])[0] for i in places]
        if all(
            rows[i][k] == 0 or (2 * _power_of(base, rows[i][k])[0] - own[i] - own[k]).expand() == 0
            for i, k in combinations(places, 2)
        ):
            shared *= base ** Add(*own)
            rows = [[_power_of(base, entry)[1] for entry in row] for row in rows]
    return shared, rows


def _power_of(base: Expr, expr: Expr) -> tuple[Expr, Expr]:
    """(k, rest) such that expr = baseᵏ·rest, where every term of a sum has that same k."""
    own, exponent = expr.as_base_exp()
    if own == base:
        return exponent, S.One
    if (expr.is_Mul or expr.is_Add) and symbols_in(base) <= symbols_in(expr):
        powers, rests = zip(*(_power_of(base, arg) for arg in expr.args), strict=True)
        if expr.is_Mul and any(powers):
            return add(*powers), multiply(*rests)
        if len(set(powers)) == 1 and powers[0]:
            return powers[0], add(*rests)
    return S.Zero, expr


def _blocks(rows: Sequence[Vector]) -> Iterator[list[int]]:
    """The rows of each block on the diagonal. Between blocks all entries are 0."""
    places = list(range(len(rows)))
    links = [(i, k) for i in places for k in places if rows[i][k] != 0]
    return map(sorted, connected_components((places, links)))


def _of_block(rows: Sequence[Vector], last: list[bool], domain: Domain, definite: bool) -> Expr:
    kind = Determinant if definite else SignedDeterminant
    for j in range(len(rows)) if len(rows) > 2 else ():
        if (found := _slopes_beside(j, rows)) is not None:
            others, spread = found
            rest = [[rows[i][k] for k in others] for i in others]
            return Mul(
                rows[j][j] ** len(spread),
                _of_block(spread, [False] * len(spread), domain, definite),
                _of_block(rest, [last[k] for k in others], domain, definite),
            )
    long = (e for row in rows for e in row if size(e) > _LONG_ENTRY and not e.has(DataFunction))
    if len(rows) > _MOST_BY_MINORS and any(long):
        return kind.of(rows)
    pivots = []
    while len(rows) > (2 if all(map(_is_closed, rows)) else 1) or len(set(last)) > 1:
        if (k := _cheap_pivot(rows, last, domain)) is None:
            break
        pivots.append(rows[k][k])
        rows, last = _complement(rows, k, domain), last[:k] + last[k + 1 :]
    if len(rows) <= (_MOST_BY_MINORS if all(map(_is_closed, rows)) else 1):
        expanded = by_minors(rows)
        if len(rows) < _MOST_BY_MINORS or not is_left_whole(expanded):
            return Mul(*pivots, _tidy_if_short(expanded, domain))
    return Mul(*pivots, kind.of(rows))


def _slopes_beside(j: int, rows: Sequence[Vector]) -> tuple[list[int], list[Vector]] | None:
    """The other rows, and the covariances of the covariates, if row j is an intercept.

    Where only a location depends on the covariates, the row of a slope is that of the intercept
    times a covariate's mean, but for its entries with the other slopes. Centring the covariates
    then leaves a matrix of numbers, apart from that of the model without them.
    """
    places, pivot = range(len(rows)), rows[j][j]
    means = {k: _multiple(rows[j][k], pivot) for k in places if k != j}
    slopes = [k for k, mean in means.items() if mean and _multiple(rows[k][k], pivot)]
    others = [k for k in places if k not in slopes]
    squares = [[_multiple(rows[i][k], pivot) for k in slopes] for i in slopes]
    if not slopes or len(others) == 1 or any(None in row for row in squares):
        return None
    if any(
        (rows[j][m], rows[k][m]) != (0, 0) and _multiple(rows[k][m], rows[j][m]) != means[k]
        for k in slopes
        for m in others
    ):
        return None
    return others, [
        [square - Mul(means[i], means[k]) for k, square in zip(slopes, row, strict=True)]
        for i, row in zip(slopes, squares, strict=True)
    ]


def _multiple(entry: Expr, unit: Expr) -> Expr | None:
    """The number by which one formula is plainly a multiple of another."""
    if entry == 0:
        return S.Zero
    if unit == 0 or symbols_in(entry) != symbols_in(unit):
        return None
    (a, of_entry), (b, of_unit) = _constant_and_primitive(entry), _constant_and_primitive(unit)
    return a / b if of_entry == of_unit else None


def _constant_and_primitive(e: Expr) -> tuple[Expr, Expr]:
    """A product as a number times factors whose terms share no number and no minus sign."""
    number, rest = S.One, []
    for factor in Mul.make_args(e):
        if not symbols_in(factor):
            number *= factor
            continue
        content, factor = factor.primitive() if factor.is_Add else (S.One, factor)
        sign = -1 if factor.is_Add and factor.could_extract_minus_sign() else 1
        number *= sign * content
        rest.append(sign * factor)
    return number, Mul(*rest)


def _is_closed(row: Vector) -> bool:
    """Whether a row is free of integrals and of sums over data."""
    return not any(entry.has(ExprWithLimits, DataFunction) for entry in row)


def _cheap_pivot(rows: Sequence[Vector], last: Sequence[bool], domain: Domain) -> int | None:
    """A short row in closed form whose turn it is, with a diagonal entry that is not 0."""
    choices = [
        k
        for k, row in enumerate(rows)
        if (all(last) or not last[k]) and max(map(size, row)) <= _SHORT_PIVOT and _is_closed(row)
    ]
    choices.sort(key=lambda k: (any(f.is_Add for f in Mul.make_args(rows[k][k])), size(rows[k][k])))
    return next((k for k in choices if not domain.is_zero(rows[k][k])), None)


def _complement(rows: Sequence[Vector], k: int, domain: Domain) -> list[Vector]:
    """Schur's complement of a diagonal entry."""

    @cache
    def entry(i: int, j: int) -> Expr:
        change = multiply(rows[i][k], rows[k][j], power(rows[k][k], -1))
        return rows[i][j] if change == 0 else _tidy_if_short(subtract(rows[i][j], change), domain)

    others = [i for i in range(len(rows)) if i != k]
    return [[entry(min(i, j), max(i, j)) for j in others] for i in others]


def _tidy_if_short(expr: Expr, domain: Domain) -> Expr:
    return expr if is_left_whole(expr) else tidy(expr, domain)


def by_minors(rows: Sequence[Vector]) -> Expr:
    """Laplace's expansion, which needs no division and passes over zeros."""

    @cache
    def minor(columns: tuple[int, ...]) -> Expr:
        if not columns:
            return S.One
        row = rows[-len(columns)]
        terms = (
            Mul((-1) ** k, row[c], minor(columns[:k] + columns[k + 1 :]))
            for k, c in enumerate(columns)
            if row[c] != 0
        )
        return Add(*terms)

    return minor(tuple(range(len(rows))))


def dot(u: Vector, v: Vector, domain: Domain) -> Expr:
    """The scalar product; exactly 0 if it vanishes."""
    total = Add(*(a * b for a, b in zip(u, v, strict=True)))
    return S.Zero if domain.is_zero(total) else tidy(total, domain)


def eliminate(
    rows: Sequence[Vector], basis: Sequence[Vector], domain: Domain, spared: Collection[int] = ()
) -> tuple[list[tuple[int, Vector]], list[Vector]]:
    """Change a basis, at determinant ±1, until the rows vanish on all but a few of its vectors.

    Returns the pivots, each a row's index and its vector, and the vectors on which every row
    vanishes. A pivot's row vanishes on the vectors of the later pivots. Of equally simple
    pivots, one without the ``spared`` components is taken.
    """
    pivots, rest = [], list(basis)
    for index, row in enumerate(rows):
        slopes = [dot(row, vector, domain) for vector in rest]
        choices = [k for k, slope in enumerate(slopes) if slope != 0]
        if not choices:
            continue
        costs = {
            k: (domain.sign(slopes[k]) is None, size(slopes[k]), any(rest[k][i] for i in spared))
            for k in choices
        }
        best = min(choices, key=costs.__getitem__)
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
