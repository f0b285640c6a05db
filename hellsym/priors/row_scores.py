"""Whether the scores of a design are independent, without an integral or a sum over its rows.

The information is a sum of the outer products of the scores, over the rows and the values of x. So
it is regular if the scores at a few values of x on each row span their space. It is singular if
some direction moves no predictor on any row, as where columns are collinear.
"""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any

import numpy as np
from sympy import Expr, Rational, S, Symbol

from hellsym.engine.analysis import LocalAnalysis
from hellsym.engine.directions import Direction
from hellsym.engine.information import atom_score, score
from hellsym.engine.predictors import abridged
from hellsym.expressions.calculus import substitute, symbols_in_any
from hellsym.model.layout import Region
from hellsym.model.scopes import Scope
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.row_table import RowTable
from hellsym.symbolic.regimes.pieces import centred
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.samples import Point, samples_for_data

_TAME_POINTS, _SCALED_POINTS = 2, 100  # how many of each kind are tried; see _points
_STEPS = np.array([[0.37], [1.21], [2.83], [6.1]])  # from an end of a piece to the values of x
_COLLINEAR = 1e-13  # a share of a column that may be the rounding of the data
_ERRORS = 1e-9, 1e-13  # scores with larger ones are left out, for a first look and a second
_MARGIN = 4  # how many times their errors the scores must be from losing their rank
_TAME_SIZES = 0.1, 10  # a column whose largest entry lies between these needs no scaled points
_PLACE_STEP = 0.25  # the share of a column's spread by which a unit of a place moves off its mean
_NO_ROWS = RowTable({}, [1])


def are_independent_on_rows(
    analysis: LocalAnalysis, directions: Sequence[Direction]
) -> bool | None:
    """``None`` if only the information itself can tell."""
    leaves = [leaf for layout in analysis.layouts for leaf in layout.leaves()]
    if any(scope.variables for scope, _ in leaves):
        return None
    columns = [c for scope, _ in leaves if scope.table for c in scope.table.rows.columns.values()]
    with np.errstate(all="ignore"):
        if _are_collinear([_speeds(*leaf, directions) for leaf in leaves]):
            return False
        for point in _points(analysis.domain, columns):
            blocks = [b for leaf in leaves for b in _scores(*leaf, directions, point)]
            if blocks and _span_their_space(np.concatenate(blocks, axis=-1)):
                return True
    return None


def _are_collinear(speeds: Sequence[Any]) -> bool:
    if any(block is None for block in speeds):
        return False
    values, errors = _scaled(np.concatenate(speeds, axis=-1), axis=1)
    is_known = (errors <= _COLLINEAR).all()
    return bool(is_known and _least_stretch(values) <= _COLLINEAR * np.linalg.norm(values))


def _points(domain: Domain, columns: Sequence[Any]) -> Iterator[Point]:
    """Tame points, and then some at which a parameter may have the units of a column.

    The formula does not say which parameter is a rate, a scale or a place, so each is tried as any.
    """
    yield from (tame := samples_for_data(domain, _TAME_POINTS))
    least, most = _TAME_SIZES
    sizes = [(c.mean(), c.std()) for c in columns if c.std() and not least < abs(c).max() < most]
    random = Random(0)
    for _ in range(_SCALED_POINTS if sizes else 0):
        point, (mean, spread) = dict(tame[-1]), random.choice(sizes)
        for symbol, old in tame[-1].items():
            value, size = float(old), abs(mean) + spread
            place = mean + value * spread * _PLACE_STEP
            guesses = value, value / size, value * size, value / spread, place
            guess = old if symbol in domain.integers else Rational(random.choice(guesses))
            lo, hi = (substitute(end, point) for end in domain.ranges[symbol])
            if not (inside := [each for each in (guess, old) if lo < each < hi]):
                break
            point[symbol] = inside[0]
        else:
            yield point


def _scores(
    scope: Scope, region: Region, directions: Sequence[Direction], point: Point
) -> Iterator[Any]:
    """Blocks of values and errors: a line for each direction, and a column for each place."""
    rows = _NO_ROWS
    if selection := scope.selection:
        rows = selection.rows.where(selection.rows.holds(substitute(selection.condition, point)))
    known = {symbol: float(value) for symbol, value in point.items()} | rows.columns
    for mass in region.atoms.values():
        yield _on_rows([atom_score(mass, u) for u in directions], known, len(rows))
    for piece in region.pieces:
        ends = centred(piece, region.x, region.discrete)[0][:2]
        lo, hi = _on_rows(ends, known, len(rows))[0]
        places = _places(lo, hi, region.discrete)
        scores = [score(region, piece, u) for u in directions]
        inside = ((lo <= places) & (places <= hi)).ravel()
        yield _on_rows(scores, known | {region.x: places}, *places.shape)[..., inside]


def _places(lo: Any, hi: Any, discrete: bool) -> Any:
    """A few values of x between each pair of ends."""
    places = np.select(
        [np.isinf(lo) & np.isinf(hi), np.isinf(lo), np.isinf(hi)],
        [_STEPS - 1 / _STEPS, hi - _STEPS, lo + _STEPS],
        lo + (hi - lo) * _STEPS / (1 + _STEPS),
    )
    return places.round() if discrete else places


def _speeds(scope: Scope, region: Region, directions: Sequence[Direction]) -> Any:
    """How fast the directions move each predictor and other parameter, if the rows alone say."""
    rows, short = scope.selection.rows if scope.selection else _NO_ROWS, abridged(region)
    speeds = []
    for direction in directions:
        if (way := short.direction(direction)) is None:
            return None
        speeds.append({symbol: way[0] * u for symbol, u in way[1]})
    if not symbols_in_any(u for each in speeds for u in each.values()).issubset(rows.columns):
        return None
    blocks = [
        _on_rows([each.get(symbol, S.Zero) for each in speeds], rows.columns, len(rows))
        for symbol in dict.fromkeys(symbol for each in speeds for symbol in each)
    ]
    return np.concatenate(blocks, axis=-1) if blocks else None


def _on_rows(formulas: Sequence[Expr], known: Mapping[Symbol, Any], *shape: int) -> Any:
    """The values and the errors of some formulas, with a line for each."""
    found = with_errors(tuple(formulas), tuple(known))(*known.values())
    return np.array([[np.broadcast_to(pair[k], shape).ravel() for pair in found] for k in (0, 1)])


def _span_their_space(found: Any) -> bool:
    """Whether the columns whose digits are right do so, by more than all their errors.

    Lines and columns are scaled first, so that neither a unit nor a far row hides the others.
    """
    found = found[..., np.isfinite(found).all(axis=(0, 1)) & found[0].any(axis=0)]
    for axis in (0, 1, 0):
        found = _scaled(found, axis)
    for most in _ERRORS:
        values, errors = found[..., (found[1] < most).all(axis=0)]
        if _least_stretch(values) > _MARGIN * np.linalg.norm(errors + _COLLINEAR * abs(values)):
            return True
    return False


def _scaled(found: Any, axis: int) -> Any:
    sizes = abs(found[0]).max(axis=axis, keepdims=True, initial=0)
    return found / np.where(sizes > 0, sizes, 1)


def _least_stretch(values: Any) -> float:
    lines, columns = values.shape
    return float(np.linalg.svd(values, compute_uv=False)[-1]) if columns >= lines else 0.0
