"""A costly formula in every row of a design, at many values of the parameters.

The information of a regression sees the covariates through one linear predictor. At one value of
the parameters the rows differ only in that, so a polynomial through a few values serves them all.
A lone covariate serves as the predictor too, however it enters.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from math import factorial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from sympy import (
    Add,
    Dummy,
    Expr,
    Integral,
    Mul,
    Piecewise,
    S,
    Sum,
    Symbol,
    Tuple,
    default_sort_key,
    exp,
    expand_power_base,
    log,
)

from hellsym.expressions.calculus import derivative, size, substitute, symbols_in
from hellsym.numerics.arrays import on_arrays, with_errors
from hellsym.numerics.logarithm import stable_value
from hellsym.numerics.logarithm.knowledge import positive_among
from hellsym.numerics.row_table import RowTable

Quickening = Callable[[Tuple, frozenset[Symbol], Symbol], Tuple]
"""From some weights, their positive symbols and the predictor, to formulas for arrays."""

_PREDICTOR = Dummy("eta", real=True)
_LONG = 24
"""A formula of more leaves takes longer than the polynomial does."""
_FEWEST_NODES, _MOST_NODES = 40, 160
_CHECKED = 8
"""The rows at which the polynomial is compared with the formula."""
_TOLERANCE, _NOISE = 3e-7, 1e-4
_AT_ONCE = 2**15
"""Values in one array: few enough to stay in the processor's cache."""


def is_costly(weight: Expr) -> bool:
    """Whether it has integrals or sums, or is long."""
    return weight.has(Integral, Sum) or size(weight) > _LONG


def row_weights(
    weights: Sequence[Expr],
    symbols: tuple[Symbol, ...],
    positive: frozenset[Symbol],
    rows: RowTable,
    quickened: Quickening,
) -> dict[Expr, "RowWeights"]:
    """For each weight. Those with one predictor are quickened together, and share their work."""
    by_predictor: dict[Expr | None, dict[Expr, Expr]] = defaultdict(dict)
    for weight in weights:
        # No polynomial follows a jump. With integrals it pays to try, since the rows may have none.
        may_fit = weight.has(Integral, Sum) or not weight.has(Piecewise)
        found = _in_a_predictor(weight, rows) if is_costly(weight) and may_fit else None
        predictor, in_predictor = found or (None, weight)
        by_predictor[predictor][weight] = in_predictor
    return {
        weight: RowWeights(quick, symbols, positive, rows, predictor, weight.has(Integral, Sum))
        for predictor, named in by_predictor.items()
        for weight, quick in zip(
            named, quickened(Tuple(*named.values()), positive, _PREDICTOR), strict=True
        )
    }


class RowWeights:
    """The ``unit``, which is free of the covariates, times a value for each point and row.

    A point is a row of values for the symbols.
    """

    def __init__(
        self,
        weight: Expr,
        symbols: tuple[Symbol, ...],
        positive: frozenset[Symbol],
        rows: RowTable,
        predictor: Expr | None,
        had_integrals: bool,
    ) -> None:
        self._columns, self._predictor = [*rows.columns.values()], None
        varying = [*rows.columns]
        if predictor is not None:
            self._predictor, varying = on_arrays(predictor, [*symbols, *varying]), [_PREDICTOR]
        self.unit, rest = S.One, weight
        if had_integrals:  # the mass of their density may lie beyond floats
            factors = (expand_power_base(f, deep=False, force=True) for f in Mul.make_args(rest))
            self.unit, rest = Mul(*factors).as_independent(*varying, as_Add=False)
        rest = stable_value(rest, positive_among(positive))
        self._plain = on_arrays(rest, [*symbols, *varying])
        self._bounded = with_errors(rest, [*symbols, *varying])

    def in_parts(self, points: Any) -> Iterator[tuple[Any, Any]]:
        """A line of values for each point; and its misfit, as a share of their sizes."""
        length = len(self._columns[0])
        if self._predictor is not None and length > _FEWEST_NODES + _CHECKED:
            for part in _parts(points, length // 32):
                yield self._by_polynomials(part)
        else:
            for part in _parts(points, length):
                yield self._values(*self._inputs(part, slice(None))), np.zeros(len(part))

    def with_errors(self, points: Any, rows: Any) -> tuple[Any, Any]:
        """The values themselves and bounds on their errors, for a line of rows at each point."""
        inputs = self._inputs(points, rows)
        values, errors, *_ = np.broadcast_arrays(*self._bounded(*inputs), *inputs)
        return values, errors

    def _values(self, *inputs: Any) -> Any:
        """In the shape of all the inputs, though the case that applies may hold none of them."""
        return np.broadcast_arrays(self._plain(*inputs), *inputs)[0]

    def _inputs(self, points: Any, rows: Any) -> list[Any]:
        own, columns = [*points.T[..., None]], [column[rows] for column in self._columns]
        if self._predictor is None:
            return own + columns
        return [*own, self._predictor(*own, *columns) + np.zeros((len(points), 1))]

    def _by_polynomials(
        self, points: Any, count: int = _FEWEST_NODES, before: Any = np.inf
    ) -> tuple[Any, Any]:
        """Through ``count`` nodes; of the logarithm, where all the values are positive.

        A small misfit that is no less than the one ``before`` is the values' own rounding.
        """
        nodes, to_series, to_cubics = _tables(count)
        *own, predictors = self._inputs(points, slice(None))
        lo, hi = predictors.min(axis=1, keepdims=True), predictors.max(axis=1, keepdims=True)
        middle, half = (hi + lo) / 2, (hi - lo) / 2 + np.finfo(float).tiny
        spread = np.linspace(0, predictors.shape[1] - 1, _CHECKED - 2).astype(int)
        ends = predictors.argmin(axis=1), predictors.argmax(axis=1)
        checked = np.column_stack([*ends, np.tile(spread, (len(points), 1))])
        at_checked = np.take_along_axis(predictors, checked, 1)
        known = self._values(*own, np.hstack([middle + half * nodes, at_checked]))
        is_logged = (known > 0).all(axis=1, keepdims=True)
        at_nodes, at_rows = np.split(np.where(is_logged, np.log(known), known), [count], 1)
        places = np.nan_to_num((predictors - middle) / half).clip(-1, 1)
        values = _interpolated(at_nodes, to_cubics, places)
        misses = np.take_along_axis(values, checked, 1) - at_rows
        misfits = np.hstack([at_nodes @ to_series[-2:].T, misses])
        misfit = np.abs(misfits).max(axis=1)
        misfit /= np.where(is_logged[:, 0], 1, np.abs(values).mean(axis=1))
        np.exp(values, out=values, where=is_logged)
        # Rows that outnumber the most nodes will not avoid the places that have no value.
        is_lost = np.isnan(known if count == _MOST_NODES else at_rows).any(axis=1)
        poor = ~(misfit < _TOLERANCE) & ~is_lost
        poor &= ~((before / 2 < misfit) & (misfit < _NOISE))
        if poor.any() and count < min(_MOST_NODES, predictors.shape[1] / 4):
            values[poor], misfit[poor] = self._by_polynomials(points[poor], 2 * count, misfit[poor])
        elif poor.any():
            values[poor], misfit[poor] = self._values(*(a[poor] for a in (*own, predictors))), 0
        return values, misfit


@cache
def _tables(count: int) -> tuple[Any, Any, Any]:
    """Nodes; a map from the values there to Chebyshev's series; and one to Taylor's terms.

    Those are at even steps from −1 to 1, the highest power first, and are quicker to read.
    """
    nodes, steps = chebyshev.chebpts1(count), 3 * count
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, count - 1))
    places = np.linspace(-1, 1, 2 * steps + 1)
    to_cubics = [
        chebyshev.chebval(places, chebyshev.chebder(to_series, k)) / (factorial(k) * steps**k)
        for k in (3, 2, 1, 0)
    ]
    return nodes, to_series, np.array(to_cubics)


def _interpolated(at_nodes: Any, to_cubics: Any, places: Any) -> Any:
    """A line of values for each line of places, which lie between −1 and 1."""
    found, width = np.empty(places.shape), to_cubics.shape[-1]
    for lines in _parts(np.arange(len(places)), places.shape[1] + width // 2):
        steps = (places[lines] + 1) * (width // 2)
        nearest = np.rint(steps)
        index = nearest.astype(int) + width * np.arange(len(lines))[:, None]
        total, *terms = (each.take(index) for each in at_nodes[lines] @ to_cubics)
        steps -= nearest
        for term in terms:
            total = total * steps + term
        found[lines] = total
    return found


def _parts(points: Any, length: int) -> list[Any]:
    return np.array_split(points, min(len(points), 1 + len(points) * length // _AT_ONCE))


def _in_a_predictor(weight: Expr, rows: RowTable) -> tuple[Expr, Expr] | None:
    """A formula through which alone the weight sees the covariates, and the weight in that."""
    for line in _lines(weight, rows):
        slopes = {s: derivative(line, s) for s in sorted(symbols_in(line), key=default_sort_key)}
        first = min(slopes, key=lambda s: size(slopes[s]) + len(symbols_in(slopes[s])))
        unit = slopes[first].as_coeff_Mul()[0]  # so that all multiples of a line are one predictor
        others = [z for z in rows.columns if z in symbols_in(weight) and z not in slopes]
        # An exposure, or a time of censoring, adds its logarithm to the line.
        offsets = [log(z) for z in others if rows.columns[z].min() > 0]
        for signs in (
            product((1, -1), repeat=len(offsets)) if len(offsets) == len(others) < 3 else ()
        ):
            predictor = (line + Add(*map(Mul, signs, offsets))) / unit
            solved = (_PREDICTOR - substitute(predictor, {first: S.Zero})) * unit / slopes[first]
            if symbols_in(named := substitute(weight, {first: solved})).isdisjoint(rows.columns):
                return predictor, named
    if len(held := [z for z in rows.columns if z in symbols_in(weight)]) == 1:
        (z,) = held
        is_positive = rows.columns[z].min() > 0
        predictor, solved = (log(z), exp(_PREDICTOR)) if is_positive else (z, _PREDICTOR)
        return predictor, substitute(weight, {z: solved})
    return None


def _lines(weight: Expr, rows: RowTable) -> list[Expr]:
    """The sums of products of symbols that hold a covariate, the longest first."""

    def is_plain(term: Expr) -> bool:
        return {*Mul.make_args(term.as_coeff_Mul()[1])} <= symbols_in(weight)

    parts = (Add(*filter(is_plain, Add.make_args(g))) for g in weight.atoms(Add, Mul))
    found = {g for g in parts if not symbols_in(g).isdisjoint(rows.columns)}
    return sorted(found, key=lambda g: (-len(symbols_in(g)), default_sort_key(g)))
