"""Two points of a model, and the ranges of the symbols in them.

A point may bring new symbols, as in {θ: t} or {θ: θ + ε}. They range over whatever their
assumptions allow and keeps both points inside the model's ranges.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sympy import Expr, S, Symbol, oo

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model import AnyModel, Model
from hellsym.model.declaration import require_model
from hellsym.model.layout import Region, layout
from hellsym.model.points import read_values, require_every
from hellsym.model.ranges import inequalities
from hellsym.model.reading import Names, assumed
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Point, Range


@dataclass(frozen=True)
class _Placed(Cell):
    """A cell, seen from a point: the parameters take their values first."""

    point: Mapping[Symbol, Expr] = field(default_factory=dict, hash=False)

    def put(self, expr: Expr) -> Expr:
        return super().put(substitute(expr, self.point))


def at(model: Model, point: Mapping[Symbol, Expr], cell: Cell) -> Region:
    """The model laid out at a point."""
    return layout(model, _Placed(cell.domain, cell.cuts, point))


class Pair:
    """Two points, read and checked."""

    def __init__(self, model: AnyModel, a: Any, b: Any) -> None:
        require_model(model)
        self.model = model
        self.names = Names(list(model.domain.ranges), [f.x for f in model.factors], a, b)
        self.points = self._read(a), self._read(b)
        branches = regimes(self._domain(), self._broken)
        inside = [branch.cell for branch in branches if branch.result is None]
        if not inside:
            raise InvalidModel(branches[0].result)
        self.cells = inside if len(inside) > 1 or inside[0].values else [Cell(inside[0].domain)]
        """Where both points lie inside the model's ranges."""

    def _read(self, given: Any) -> Point:
        point = read_values(self.model, given, self.names)
        require_every(self.model.params, point, "; {t: t} leaves t symbolic")
        for symbol, value in point.items():
            if held := [f.x for f in self.model.factors if f.x in symbols_in(value)]:
                raise InvalidModel(
                    f"The value {value} of {symbol} holds the variable {held[0]}. "
                    "Use another symbol."
                )
        return point

    def _domain(self) -> Domain:
        """The model's own symbols keep their ranges. Locations go last, where cuts are linear."""
        declared = self.model.domain
        entries = [entry for point in self.points for entry in point.items()]
        entries.sort(key=lambda entry: declared.ranges[entry[0]] == (-oo, oo))
        used = [s for _, value in entries for s in sorted(symbols_in(value), key=str)]
        constants = [s for s in self.model.known if any(s not in point for point in self.points)]
        ranges: dict[Symbol, Range] = {}
        for symbol in (s for s in declared.ranges if s in constants or s in used):
            lo, hi = (
                end if symbols_in(end).issubset(ranges) else far
                for end, far in zip(declared.ranges[symbol], (-oo, oo), strict=True)
            )
            ranges[symbol] = lo, hi
        ranges |= {symbol: assumed(symbol) for symbol in used if symbol not in ranges}
        whole = [value for s, value in entries if s in declared.integers and value.is_Symbol]
        return Domain(ranges, {*declared.integers, *whole, *(s for s in used if s.is_integer)})

    def _broken(self, cell: Cell) -> str | None:
        """Why a point is outside the ranges on this cell, if one is."""
        declared = self.model.domain
        for point in self.points:
            shown = ", ".join(f"{symbol} = {value}" for symbol, value in point.items())
            for symbol, value in point.items():
                try:
                    there = resolve(cell.put(value), cell.domain)
                except InvalidModel:
                    there = S.NaN
                if there.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit, oo, -oo):
                    return f"{symbol} = {value} is not finite and real. Give a value in its range."
                if symbol in declared.integers and not cell.domain.is_integer(there):
                    return (
                        f"{symbol} is a whole number. Give one, or a symbol, in place of {value}."
                    )
            for low, high in inequalities(declared.ranges):
                if low is -oo or high is oo:
                    continue
                margin = resolve(cell.put(substitute(high - low, point)), cell.domain)
                if cell.domain.decide(margin) <= 0:
                    return (
                        f"The point {shown} breaks the declared range {low} < {high}. "
                        "Give a point inside the ranges, which are open."
                    )
        return None
