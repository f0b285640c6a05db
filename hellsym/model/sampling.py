"""Draws from a model: uniform numbers, put through the quantiles of each variable in turn."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sympy import Dummy, Expr, S, Symbol, oo

from hellsym.errors import HellsymError, Unsupported
from hellsym.model.cumulative import LaidOut, Quantile, quantile
from hellsym.model.cumulative.conditionals import conditionals, total
from hellsym.model.cumulative.inversion import compiled, nudged, quantiles
from hellsym.model.cumulative.rays import Array
from hellsym.model.cumulative.stairs import stairs
from hellsym.model.points import read_point
from hellsym.numerics.arrays import with_errors
from hellsym.numerics.logarithm import stable_value
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.splitting import Branch

Values = Mapping[Symbol, Any]
"""A float or an array for each of a model's symbols. The arrays broadcast."""

MOST_DRAWS = 10**8
_ACCURACY = 1e-7  # a closed quantile that rounding may move by more is found from the density
_UNSEEN = 1e-5
"""An error in probability that ``MOST_DRAWS`` cannot show. A shape of 10⁹ leaves floats as much."""
_LEAST_LEVEL = 2.0**-54  # stands in for a uniform number of 0, which has no quantile
_LEVEL = Dummy("p")


def sample(model: Any, size: Any, at: Any = None, seed: Any = None) -> Any:
    """Draws at a point. Further axes run over the rows of a design, and then over the variables.

    A Poisson process gives a list, with an array of events for each draw.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> sample(hs.Model(1 / t, x, (0, t), params={t: (0, oo)}), 3, at=10, seed=0).round(1)
    array([6.4, 2.7, 0.4])
    """
    shape = _read_shape(size, model.row_count)
    values = {symbol: float(value) for symbol, value in read_point(model, at).items()}
    try:
        random = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise HellsymError(f"seed={seed!r} is no seed. Give a whole number, 0 or more.") from None
    if model in model.observations:
        found = draw(model, values, shape, random)
    else:
        found = _by_rows(model, values, shape, random)
    counts = all(
        each.discrete and not each.intensity and all(place.is_Integer for place in each.atoms)
        for each in model.observations
    )
    return found.astype(np.int64) if counts else found


def _read_shape(size: Any, rows: int) -> tuple[int, ...]:
    sides = list(size) if isinstance(size, tuple | list) else [size]
    sides = [int(n) if isinstance(n, float) and n.is_integer() else n for n in sides]
    if not all(isinstance(n, Integral) and not isinstance(n, bool) and int(n) >= 0 for n in sides):
        raise HellsymError(f"size={size!r} is no number of draws. Give a whole number, 0 or more.")
    _require_room(np.prod(sides, dtype=float) * rows)
    return tuple(map(int, sides))


def _require_room(count: Any) -> None:
    if not count <= MOST_DRAWS:
        raise Unsupported(
            f"That is {count:.3g} draws, and one call makes up to {MOST_DRAWS:,}. Ask for fewer."
        )


def _by_rows(model: Any, values: Values, shape: tuple[int, ...], random: Any) -> Any:
    kinds = {(len(each.variables), each.intensity) for each in model.observations}
    if len(kinds) > 1:
        raise Unsupported("The rows are of unlike kinds, and make no one table. Sample each alone.")
    blocks = model.blocks if all(map(_has_one_layout, model.blocks)) else _blocks_of_members(model)
    parts = [draw(b.model, {**values, **b.columns}, (*shape, len(b.rows)), random) for b in blocks]
    if intensity := kinds.pop()[1]:
        pairs = zip(parts, blocks, strict=True)
        parts = [np.fromiter(part, object).reshape(*shape, len(b.rows)) for part, b in pairs]
    order = np.argsort([row for block in blocks for row in block.rows])
    table = np.concatenate(parts, axis=len(shape)).take(order, axis=len(shape))
    return table.tolist() if intensity else table


def _has_one_layout(block: Any) -> bool:
    """Models that were joined by their shape need not make a distribution between their rows."""
    try:
        return all(map(stairs, _laws_in_turn(block.model)))
    except HellsymError:
        return False


def _blocks_of_members(model: Any) -> list[Any]:
    """A block for each member as it was declared, with the positions of its rows in the whole."""
    rows = iter(range(model.row_count))
    blocks = (block for member in model.members for block in member.blocks)
    return [replace(block, rows=tuple(islice(rows, len(block.rows)))) for block in blocks]


def draw(model: Any, values: Values, shape: tuple[int, ...], random: np.random.Generator) -> Any:
    """Floats of a shape, each drawn from the law of one row at its own values, which are valid.

    Several variables add a last axis. An intensity gives a flat list of arrays of sorted events.
    """
    if not model.intensity:
        return _draw_variables(model, values, shape, random)
    symbols = tuple(model.domain.ranges)
    flat = [np.broadcast_to(values[symbol], shape).ravel() for symbol in symbols]
    means = np.broadcast_to(values_of(model, total(model), values), shape).ravel()
    _require_room(means.sum())
    counts = random.poisson(means)
    each = {symbol: np.repeat(column, counts) for symbol, column in zip(symbols, flat, strict=True)}
    events = _draw_variables(model, each, (int(counts.sum()),), random)
    lists = np.split(events, np.cumsum(counts)[:-1]) if len(counts) else []
    return [own[np.argsort(own if own.ndim == 1 else own[:, 0])] for own in lists]


def _laws_in_turn(model: Any) -> list[Any]:
    """The distribution of each variable, given the earlier ones."""
    return conditionals(model) if model.variables[1:] or model.intensity else [model]


def _draw_variables(model: Any, values: Values, shape: tuple[int, ...], random: Any) -> Array:
    known = dict(values)
    for law in _laws_in_turn(model):
        uniform = np.maximum(random.random(shape), _LEAST_LEVEL)
        known[law.x] = _off_the_ends(law, quantile_values(law, uniform, known), known)
    columns = [known[x] for x in model.variables]
    return np.stack(columns, axis=-1) if columns[1:] else columns[0]


def values_of(model: Any, formula: Expr, values: Values) -> Array:
    """A formula in a model's symbols, with its limit wherever it has no value."""
    symbols = tuple(model.domain.ranges)
    arrays = [np.asarray(values[symbol], dtype=float) for symbol in symbols]
    function = compiled(formula, symbols)
    found = function(*arrays)
    if np.isnan(found).any():
        return np.where(np.isnan(found), function(*nudged(model, arrays)), found)
    return found


def quantile_values(model: LaidOut, p: Any, values: Values) -> Array:
    """The quantiles at arrays of probabilities and of values."""
    arrays = [np.asarray(values[symbol], dtype=float) for symbol in model.domain.ranges]
    shape = np.broadcast_shapes(np.shape(p), *map(np.shape, arrays))
    found = np.full(shape, np.nan)
    if (closed := _closed_quantile(model)) is not None:
        value, error = closed(*arrays, p)
        found[...] = np.where(error < _ACCURACY * np.abs(value), value, np.nan)
    numerically = partial(quantiles, model, allowed=_UNSEEN)
    if (lost := np.isnan(found)).all():
        found[...] = numerically(p, *arrays)
    elif lost.any():
        found[lost] = numerically(*(np.broadcast_to(a, shape)[lost] for a in (p, *arrays)))
    for k in np.flatnonzero(np.isnan(found))[:1]:
        point = zip(model.domain.ranges, arrays, strict=True)
        place = ", ".join(f"{s} = {np.broadcast_to(a, shape).flat[k]:.6g}" for s, a in point)
        raise Unsupported(
            f"Floats cannot hold the distribution of {model.x}{' at ' * bool(place)}{place}. "
            "Try less extreme values."
        )
    return found


@remembered(maxsize=64)
def _closed_quantile(model: LaidOut) -> Callable[..., tuple[Array, Array]] | None:
    formula = quantile(model, _LEVEL)
    if isinstance(formula, Quantile):
        return None
    levels = model.domain.extended(_LEVEL, S.Zero, S.One)
    return with_errors(stable_value(formula, levels.nonnegative), [*model.domain.ranges, _LEVEL])


def _off_the_ends(model: LaidOut, draws: Array, values: Values) -> Array:
    """Near a pole a draw may round onto the end of the support. It is moved one float inside."""
    lo, hi = (values_of(model, end, values) for end in _open_ends(model))
    return np.fmin(np.fmax(draws, np.nextafter(lo, np.inf)), np.nextafter(hi, -np.inf))


@remembered(maxsize=64)
def _open_ends(model: LaidOut) -> list[Expr]:
    """The two ends of the support, or infinity for one that has a mass of its own."""
    ends = []
    for k, far in ((0, -oo), (-1, oo)):
        outer = [(branch.cell, branch.result[k]) for branch in stairs(model)]
        places = [
            Branch(cell, far if stair.discrete or stair.is_atom else stair.piece[-k])
            for cell, stair in outer
        ]
        ends.append(joined(places))
    return ends
