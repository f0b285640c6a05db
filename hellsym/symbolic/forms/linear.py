"""Determinants and elimination for small matrices of formulas.

Multiplying out a determinant pays when much cancels, as it does among short entries. Among long
entries, or integrals, it takes minutes and gives pages. So a determinant is first reduced, by the
factors that its rows share and by its diagonal blocks, and what is left is multiplied out only
if it is short.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache

from sympy import Add, Expr, Mul, S
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.utilities.iterables import connected_components

from hellsym.expressions.calculus import size, symbols_in
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.forms.products import LONG, tidy_product
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain

Vector = Sequence[Expr]

_MOST_TERMS = 400  # that multiplying out may give, before any cancel
_SHORT_PIVOT = 30  # leaves; dividing by a longer entry makes every other one long
_PLAINLY = 1e-7  # a determinant this large, beside its diagonal, is not an error of quadrature


def determinant(rows: Sequence[Vector], domain: Domain) -> Expr:
    """The determinant, as a product of tidy factors and of long ones; exactly 0 if it vanishes.

    >>> from sympy import Integral, oo
    >>> from sympy.abc import s, t, x
    >>> a = Integral(x**t, (x, 1, 2))
    >>> determinant([[a/s**2, 1/s], [1/s, S(2)]], Domain({s: (0, oo), t: (0, oo)}))
    (2*Integral(x**t, (x, 1, 2)) - 1)/s**2
    """
    shared, rows = _without_shared_factors(rows)
    return tidy_product(Mul(shared, *(_of_block(each, domain) for each in _blocks(rows))), domain)


def _without_shared_factors(rows: Sequence[Vector]) -> tuple[Expr, Sequence[Vector]]:
    """Take out each base whose power in entry (i, k) is eᵢ + eₖ, as that of a scale is."""
    shared, places = S.One, range(len(rows))
    diagonal = (
        f for i in places for term in Add.make_args(rows[i][i]) for f in Mul.make_args(term)
    )
    for base in dict.fromkeys(factor.as_base_exp()[0] for factor in diagonal):
        if base.is_Number or len(rows) == 1:
            continue
        split = [[_power_of(base, entry) for entry in row] for row in rows]
        own = [split[i][i][0] for i in places]
        if all(
            rows[i][k] == 0 or (2 * split[i][k][0] - own[i] - own[k]).expand() == 0
            for i in places
            for k in places
        ):
            shared *= base ** Add(*own)
            rows = [[rest for _, rest in row] for row in split]
    return shared, rows


def _power_of(base: Expr, expr: Expr) -> tuple[Expr, Expr]:
    """(k, rest) such that expr = baseᵏ·rest, where every term of a sum has that same k."""
    own, exponent = expr.as_base_exp()
    if own == base:
        return exponent, S.One
    if expr.is_Mul or expr.is_Add:
        powers, rests = zip(*(_power_of(base, arg) for arg in expr.args), strict=True)
        if expr.is_Mul and any(powers):
            return Add(*powers), Mul(*rests)
        if len(set(powers)) == 1 and powers[0]:
            return powers[0], Add(*rests)
    return S.Zero, expr


def _blocks(rows: Sequence[Vector]) -> Iterator[list[Vector]]:
    """The blocks on the diagonal, between which all entries are 0."""
    places = list(range(len(rows)))
    links = [(i, k) for i in places for k in places if rows[i][k] != 0]
    for block in map(sorted, connected_components((places, links))):
        yield [[rows[i][k] for k in block] for i in block]


def _of_block(rows: Sequence[Vector], domain: Domain) -> Expr:
    pivots, rest = [], rows
    while len(rest) > 2 and (k := _simplest_pivot(rest, domain)) is not None:
        pivots.append(rest[k][k])
        rest = _complement(rest, k, domain)
    value = _tidy_if_short(_by_minors(rest), domain)
    if not _is_plainly_regular(rows, domain) and domain.is_zero(value):
        return S.Zero
    return Mul(*pivots, value)


def _simplest_pivot(rows: Sequence[Vector], domain: Domain) -> int | None:
    """A row that is cheap to eliminate: in closed form, with a short diagonal entry, not 0."""
    closed = (k for k, row in enumerate(rows) if not any(e.has(ExprWithLimits) for e in row))
    for k in sorted(closed, key=lambda k: (_terms(rows[k][k]), size(rows[k][k]))):
        if size(rows[k][k]) <= _SHORT_PIVOT and not domain.is_zero(rows[k][k]):
            return k
    return None


def _complement(rows: Sequence[Vector], k: int, domain: Domain) -> list[Vector]:
    """Schur's complement of a diagonal entry."""

    def entry(i: int, j: int) -> Expr:
        change = _tidy_if_short(rows[i][k] * rows[k][j] / rows[k][k], domain)
        return _tidy_if_short(rows[i][j] - change, domain)

    others = [i for i in range(len(rows)) if i != k]
    return [[entry(i, j) for j in others] for i in others]


def _tidy_if_short(expr: Expr, domain: Domain) -> Expr:
    short = _terms(expr) <= _MOST_TERMS and (size(expr) <= LONG or not expr.has(ExprWithLimits))
    return tidy(expr, domain) if short else expr


def _by_minors(rows: Sequence[Vector]) -> Expr:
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


def _terms(expr: Expr) -> int:
    """How many terms multiplying out would give."""
    if expr.is_Add:
        return sum(map(_terms, expr.args))
    if expr.is_Mul:
        return math.prod(map(_terms, expr.args))
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return math.comb(_terms(expr.base) + int(expr.exp) - 1, int(expr.exp))
    return 1


def _is_plainly_regular(rows: Sequence[Vector], domain: Domain) -> bool:
    """Whether the values of the entries at one point show that the determinant is not 0."""
    (point,) = domain.samples(1)
    if not all(symbols_in(entry).issubset(point) for row in rows for entry in row):
        return False
    values = {entry: evaluate(entry, point, 10) for entry in {e for row in rows for e in row}}
    diagonal = math.prod(values[row[k]] for k, row in enumerate(rows))
    if not all(math.isfinite(value) for value in values.values()):
        return False
    numbers = [[S(values[entry]) for entry in row] for row in rows]
    return bool(abs(_by_minors(numbers)) > _PLAINLY * abs(diagonal) > 0)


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
