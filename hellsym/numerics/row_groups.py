"""Sums over the rows of a design that are found together, on arrays.

The information of a regression has a sum of w(θ, z)·zᵢ·zₖ for each pair of covariates. The weights
w take nearly all the time, and are the same in every one. Where outcomes are separated, a few rows
have nearly all the weight, and the determinant cancels. The QR factors of the rows √w·z then keep
its digits.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from sympy import Basic, Expr, Piecewise, Symbol, default_sort_key, exp

from hellsym.numerics.arrays import array_function, on_arrays, on_distinct_rows
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.logarithm.knowledge import positive_among
from hellsym.numerics.row_table import RowTable
from hellsym.numerics.row_weights import Quickening, RowWeights, is_costly, row_weights
from hellsym.numerics.rows import RowSum

_EXAMINED, _SAFETY = 16, 2
"""The rounding of the weights is bounded on so many rows, and taken so many times."""
_ROUNDING = 2.0**-49
"""Of a term's factor, its product and the sum."""
_CANCELLED = 1e-6
"""A determinant is found by QR if it is a smaller share of the product of its diagonal."""


def with_shared_terms(formula: Basic, positive: frozenset[Symbol], quickened: Quickening) -> Any:
    """The same formula, for ``numerics.arrays`` only. ``quickened`` is applied to the weights."""
    by_rows: dict[tuple[Any, ...], list[RowSum]] = defaultdict(list)
    for total in sorted(formula.atoms(RowSum), key=default_sort_key):
        if values := _values(total).items():
            by_rows[total.summation.rows, *((s, a) for s, a in values if s != a)].append(total)
    shared: dict[Basic, Expr] = {}
    for totals in by_rows.values():
        shared |= _shared(totals, formula.atoms(Determinant), positive, quickened)
    return formula.xreplace(shared)


def _values(total: RowSum) -> dict[Symbol, Expr]:
    return dict(zip(total.summation.symbols, total.args[1:], strict=True))


def _shared(
    totals: list[RowSum],
    determinants: set[Determinant],
    positive: frozenset[Symbol],
    quickened: Quickening,
) -> dict[Basic, Expr]:
    """The formulas for some sums over the same rows, and for the determinants that they fill."""
    rows, values = totals[0].summation.rows, {s: a for t in totals for s, a in _values(t).items()}
    by_weight: dict[Expr, dict[RowSum, Expr]] = defaultdict(dict)
    for total in totals:
        factor, weight = _factor_and_weight(*total.summation[:2])
        by_weight[weight][total] = factor
    is_long = len(rows) > 4 * _EXAMINED
    worthy = [w for w, factors in by_weight.items() if len(factors) > 1 or is_long or is_costly(w)]
    signed = frozenset(s for s, a in values.items() if positive_among(positive)(a))
    shared: dict[Basic, Expr] = {}
    for weight, weights in row_weights(worthy, (*values,), signed, rows, quickened).items():
        names, unit = [*by_weight[weight]], weights.unit.xreplace(values)
        sums = _SharedSums(weights, rows, [*by_weight[weight].values()])
        for k, total in enumerate(names):
            key = f"{type(total).__name__} with others in {[*values]}"
            shared[total] = unit * sums.one(k, key)(*values.values())
        for whole in (d for d in determinants if {*d.args} <= {*names}):
            places = np.array([[*map(names.index, row)] for row in whole.matrix.tolist()])
            key = f"log det {[type(total).__name__ for total in whole.args]} in {[*values]}"
            if (function := sums.log_determinant(places, key)) is not None:
                shared[whole] = unit ** len(places) * exp(function(*values.values()))
    return shared


def _factor_and_weight(summand: Expr, symbols: tuple[Symbol, ...]) -> tuple[Expr, Expr]:
    """The factor in the covariates alone, and the rest; also where only some rows count."""
    if isinstance(summand, Piecewise) and summand.args[1:] == ((0, True),):
        value, counted = summand.args[0]
        factor, weight = value.as_independent(*symbols, as_Add=False)
        if factor.is_polynomial():  # any other may have no value in the other rows
            return factor, Piecewise((weight, counted), (0, True))
    factor, weight = summand.as_independent(*symbols, as_Add=False)
    return factor, weight


def _by_qr(weights: Any, vectors: Any) -> Any:
    """log det Σ w·vvᵀ for each line of weights, and how much it magnifies their error.

    With the heaviest rows first, the kth diagonal entry of R is out by the rounding of the kth row.
    """
    units = np.abs(vectors).max(axis=0)
    sizes = np.sqrt(weights) * np.linalg.norm(vectors / units, axis=1)
    order = np.argsort(-sizes, axis=1)
    rows = np.sqrt(np.take_along_axis(weights, order, 1))[..., None] * (vectors / units)[order]
    diagonal = np.abs(np.diagonal(np.linalg.qr(rows, mode="r"), axis1=1, axis2=2))
    leading = np.take_along_axis(sizes, order[:, : len(units)], 1)
    return np.array([2 * np.log(diagonal * units).sum(1), 4 * (1 + leading / diagonal).sum(1)])


class _SharedSums:
    """Σ weight·factor for each of some factors, which hold only covariates."""

    def __init__(self, weights: RowWeights, rows: RowTable, factors: list[Expr]) -> None:
        found = on_arrays(factors, [*rows.columns])(*rows.columns.values())
        self._weights, self._factors = weights, np.array([each * rows.counts for each in found])
        self._totals, self._relative = map(on_distinct_rows, (self._sums, self._relative_error))

    def one(self, k: int, key: str) -> Any:
        """One of the sums, as a SymPy function of the symbols."""
        return array_function(
            key,
            lambda *at: self._totals(*at)[0, k],
            lambda *at: self._totals(*at)[1, k] * self._relative(*at),
        )

    def log_determinant(self, places: Any, key: str) -> Any:
        """The same for a matrix of the sums, if its factors are vectors times their transposes."""
        matrices = np.moveaxis(self._factors[places], 2, 0)
        each, largest = np.arange(len(matrices)), matrices.diagonal(0, 1, 2).argmax(axis=1)
        lengths = np.sqrt(np.abs(matrices[each, largest, largest])).clip(np.finfo(float).tiny)
        vectors = matrices[each, largest] / lengths[:, None]
        if not np.allclose(vectors[:, None] * vectors[..., None], matrices, rtol=1e-13, atol=0):
            return None

        def find(points: Any) -> Any:
            """The logs, and the factors by which they magnify the error of the weights."""
            sums = np.moveaxis(self._totals(*points.T)[0][places], 2, 0)
            roots = np.sqrt(sums.diagonal(0, 1, 2))
            share = np.linalg.det(sums / roots[:, None] / roots[..., None])
            found = np.array([np.log(share) + 2 * np.log(roots).sum(1), places.size / abs(share)])
            if len(lost := np.flatnonzero((share < _CANCELLED) & (roots > 0).all(axis=1))):
                parts = (_by_qr(w, vectors) for w, _ in self._weights.in_parts(points[lost]))
                found[:, lost] = np.hstack([*parts])
            return found

        read = on_distinct_rows(find)
        return array_function(
            key, lambda *at: read(*at)[0], lambda *at: read(*at)[1] * self._relative(*at)
        )

    def _sums(self, points: Any) -> Any:
        """Those of the terms; those of their sizes; the heaviest row; and the misfit."""
        factors, sizes, parts = self._factors, np.abs(self._factors), []
        for w, misfit in self._weights.in_parts(points):
            sums = factors @ w.T, sizes @ np.abs(w.T)
            parts.append(np.broadcast_arrays(*sums, np.abs(w).argmax(axis=1), misfit))
        return np.dstack(parts)

    def _relative_error(self, points: Any) -> Any:
        """From the heaviest row and some others: a bound costs ten times as much as a weight."""
        length = self._factors.shape[1]
        spread = np.arange(0, length, 1 + length // _EXAMINED)
        heaviest, misfit = self._totals(*points.T)[2:, 0]
        rows = np.column_stack([heaviest.astype(int), np.tile(spread, (len(points), 1))])
        weights, errors = self._weights.with_errors(points, rows)
        share = np.where(errors.any(axis=1), errors.sum(axis=1) / np.abs(weights).sum(axis=1), 0)
        return _ROUNDING + _SAFETY * (share + misfit)
