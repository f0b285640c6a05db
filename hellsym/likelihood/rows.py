"""Sorting the data by the kind of each row. Whether a datum is on an atom is decided here, once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sympy import Expr, Symbol

from hellsym.errors import InvalidData, InvalidModel, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.arrangement import BlockData, arrange
from hellsym.likelihood.possible import at_columns, require_possible
from hellsym.likelihood.tables import Floats
from hellsym.likelihood.terms import LogTerm
from hellsym.model import AnyModel, RowBlock
from hellsym.numerics.distinct import distinct_rows

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of one term."""

    columns: Mapping[Symbol, Floats]
    counts: Floats
    """How many observations each row stands for."""
    positions: NDArray[np.intp]
    """Where each row stands in the user's data, flattened if they are a table of factors."""

    def __len__(self) -> int:
        return len(self.counts)

    def distinct(self) -> "Rows":
        """Equal rows as one, with their counts added, sorted by the columns in turn."""
        first, which = distinct_rows(np.column_stack([*self.columns.values(), 0 * self.counts]))
        return Rows(
            {symbol: column[first] for symbol, column in self.columns.items()},
            np.asarray(np.bincount(which, self.counts), float),
            self.positions[first],
        )


Observations = dict[LogTerm, Rows]
"""Data for a model: the rows of each term that has any."""


def observe(model: AnyModel, terms: Sequence[LogTerm], data: Any) -> Observations:
    """Read the data, and give each row to its term."""
    found = {}
    blocks = [term.block for term in terms if term.kind == "exact"]
    for block, recorded in zip(blocks, arrange(model, blocks, data), strict=True):
        own = [term for term in terms if term.block is block]
        for term, chosen, values in _sorted(own, recorded, block):
            if chosen.any():
                columns = dict(zip(term.values, values, strict=True)) | recorded.covariates
                found[term] = Rows(
                    {symbol: column[chosen] for symbol, column in columns.items()},
                    recorded.counts[chosen],
                    recorded.positions[chosen],
                )
                require_possible(term, found[term].columns)
        for term in own:
            if term.kind == "exposure":
                found[term] = Rows({}, np.ones(1), np.zeros(1, np.intp))
    return found


def _sorted(
    terms: list[LogTerm], recorded: BlockData, block: RowBlock
) -> Iterator[tuple[LogTerm, Mask, list[Floats]]]:
    """Each term, which rows are its own, and its values in all the rows."""
    model = block.model
    lo, hi = recorded.lo.copy(), recorded.hi.copy()
    exact = (lo == hi).all(axis=1)
    if (model.intensity or len(model.variables) > 1) and not exact.all():
        subject = "a Poisson process" if model.intensity else "observations of several variables"
        raise Unsupported(
            f"There is no rule for censored or rounded data with {subject}. Give exact values."
        )
    for k, x in enumerate(model.variables):
        lo[exact, k] = _kept_inside(lo[:, k], model.supports[x], recorded, k)[exact]
    places = {term: _at_rows(term.place, recorded) for term in terms if term.place is not None}
    by_kind = {term.kind: term for term in terms}
    plain = exact.copy()
    for term, place in places.items():
        on_atom = exact & _same(lo[:, 0], place, recorded.precision[0])
        if (on_atom & ~plain).any():
            raise Unsupported(
                f"The datum {lo[on_atom & ~plain][0, 0]:g} is on two atoms at once. Declare one "
                "atom there, with the sum of their masses."
            )
        plain &= ~on_atom
        yield term, on_atom, []
    for k, x in enumerate(model.variables):
        if x in model.discrete_variables:
            _require_whole(lo[plain, k])
    yield by_kind["exact"], plain, list(lo.T)
    if exact.all():
        return
    after, until = _half_open(lo[:, 0], hi[:, 0], list(places.values()), recorded, model.discrete)
    if (empty := np.flatnonzero(~exact & (after >= until))).size:
        raise InvalidData(
            f"The model is discrete, but the interval ({lo[empty[0], 0]:g}, {hi[empty[0], 0]:g}) "
            "holds no whole number. Give counts, or declare a continuous model."
        )
    below, above = np.isfinite(after) & ~exact, np.isfinite(until) & ~exact
    yield by_kind["right"], below & ~above, [after]
    yield by_kind["left"], above & ~below, [until]
    yield by_kind["interval"], below & above, [after, until]


def _half_open(
    lo: Floats, hi: Floats, places: list[Floats], recorded: BlockData, discrete: bool
) -> tuple[Floats, Floats]:
    """Intervals as (after, until], with the same whole numbers and atoms inside."""
    open_above = recorded.rounded & np.isfinite(lo)
    if discrete and not places:
        return np.ceil(lo) - 1, np.where(open_above, np.ceil(hi) - 1, np.floor(hi))
    after, until = lo, hi
    for low, high in [(p, p) for p in places] + [(np.round(lo), np.round(hi))] * discrete:
        after = np.where(_same(lo, low, recorded.precision[0]), _just_below(low), after)
        end = np.where(open_above, _just_below(high), high)
        until = np.where(_same(hi, high, recorded.precision[0]), end, until)
    return after, until


def _just_below(places: Floats) -> Floats:
    return np.nextafter(places, -np.inf)


def _same(values: Floats, places: Floats, precision: float) -> Mask:
    """Whether the data are at the places, as far as the numbers that held them can tell."""
    with np.errstate(invalid="ignore"):
        return np.isfinite(places) & (np.abs(values - places) <= precision * np.abs(places))


def _kept_inside(values: Floats, ends: tuple[Expr, Expr], recorded: BlockData, k: int) -> Floats:
    """The data, with those that rounding has put outside a fixed end of the support put on it."""
    for end, side in zip(ends, (-1, 1), strict=True):
        if not end.is_infinite and symbols_in(end) <= recorded.covariates.keys():
            place = _at_rows(end, recorded)
            outside = (side * values > side * place) & _same(values, place, recorded.precision[k])
            values = np.where(outside, place, values)
    return values


def _at_rows(formula: Expr, recorded: BlockData) -> Floats:
    """A formula in the covariates, at each row."""
    for symbol in symbols_in(formula) - recorded.covariates.keys():
        raise InvalidModel(
            f"The data cannot be read until {symbol} has a value. "
            f"Use model.given({{{symbol}: ...}})."
        )
    return np.broadcast_to(at_columns(formula, recorded.covariates), recorded.counts.shape)


def _require_whole(values: Floats) -> None:
    if (fractions := values[values != np.round(values)]).size:
        raise InvalidData(
            f"The model is discrete, but the datum {fractions[0]} is not a whole number. "
            "Give counts, or declare a continuous model."
        )
