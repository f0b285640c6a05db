"""What a distance compares: two points of one model, or two models.

A point may bring new symbols, as in {θ: t} or {θ: θ + ε}. They range over whatever their
assumptions allow and keeps both points inside the model's ranges. Two models keep their own
symbols, and one that both hold means the same in each.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, count, pairwise
from typing import Any, NamedTuple

from sympy import Dummy, Expr, S, Symbol, oo

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model import AnyModel, Design, Model
from hellsym.model.arguments import Declared
from hellsym.model.columns import Column
from hellsym.model.declaration import Run, require_model
from hellsym.model.points import read_values, require_every
from hellsym.model.ranges import common_ranges, inequalities, widened
from hellsym.model.reading import Names, assumed
from hellsym.model.transforms.substitution import at_point
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Point, Range
from hellsym.symbolic.signs.ranges import Fact


class Laws(NamedTuple):
    """Two laws of one observation, in the same variables."""

    first: Declared
    second: Declared
    design: Design | None
    """The rows, if the laws hold covariates."""


@dataclass(frozen=True)
class Comparison:
    """Pairs of laws, each with the number of times that it is observed."""

    laws: Counter[Laws]
    cells: list[Cell]
    """The ranges of the symbols."""
    names: Names


def between_models(p: AnyModel, q: AnyModel) -> Comparison:
    """Two models, observation by observation."""
    for model in (p, q):
        require_model(model)
    domain = common_ranges(p.domain, q.domain)
    weights = [[getattr(member, "weights", None) for member in model.members] for model in (p, q)]
    laws = Counter[Laws]()
    if weights[0] == weights[1]:
        pairs = zip(p.members, q.members, strict=True)
        laws.update(_in_common_variables(*pair, domain) for pair in pairs)
    else:
        for first, second, length in _side_by_side(p.runs, q.runs):
            laws[_in_common_variables(first, second, domain)] += length
    return Comparison(laws, [Cell(domain)], Names(list(domain.ranges)))


def _side_by_side(ours: Sequence[Run], theirs: Sequence[Run]) -> Iterator[tuple[Model, Model, int]]:
    """The stretches of observations on which neither law changes: the two laws, and the length."""
    our_ends, their_ends = ([*accumulate(run.length for run in runs)] for runs in (ours, theirs))
    if our_ends[-1] != their_ends[-1]:
        raise InvalidModel(
            f"One model has {our_ends[-1]} observations and the other {their_ends[-1]}. A distance "
            "compares two distributions of the same data."
        )
    for start, end in pairwise(sorted({0, *our_ends, *their_ends})):
        first, second = ours[bisect(our_ends, start)], theirs[bisect(their_ends, start)]
        yield first.model, second.model, end - start


def _on_one_table(p: Design, q: Design, domain: Domain) -> tuple[Declared, Declared, Design]:
    """The laws of a row of each design, and a design that has the columns of both.

    A covariate is renamed if its name stands for something else in the other design.
    """
    columns: dict[Symbol, Column] = {}
    ranges, integers, laws = dict(domain.ranges), set(domain.integers), []
    for each in (p, q):
        names: Point = {}
        for z in each.table.covariates:
            options = chain([z], (Symbol(f"{z.name}_{k}") for k in count(2)))
            column = each.columns[z]
            names[z] = next(s for s in options if s not in ranges or columns.get(s) == column)
            lo, hi = (substitute(end, names) for end in each.model.domain.ranges[z])
            columns[names[z]] = column
            ranges.setdefault(names[z], (lo, hi))
        integers |= {names[z] for z in each.model.integers.intersection(names)}
        laws.append(_substituted(each.model.declared, names))
    row = Model.unchecked(laws[0]._replace(domain=Domain(ranges, integers)))
    return laws[0], laws[1], Design(row, columns, p.weights)


def _in_common_variables(p: Model | Design, q: Model | Design, domain: Domain) -> Laws:
    """The two laws, with the variables of the second named as those of the first are."""
    first, second = p.observations[0], q.observations[0]
    if (len(first.variables), first.intensity) != (len(second.variables), second.intensity):
        kinds = (
            f"{'a process in' if each.intensity else 'a distribution of'} {each.variables}"
            for each in (first, second)
        )
        raise InvalidModel(
            f"One model is {' and the other '.join(kinds)}. A distance compares two distributions "
            "of the same data."
        )
    if first.variables != second.variables and {*first.variables} & {*second.variables}:
        raise Unsupported(
            f"The variables {first.variables} and {second.variables} could be matched by name or "
            "by position. Declare them in the same order."
        )
    ours, theirs, rows = first.declared, second.declared, None
    if isinstance(p, Design) and isinstance(q, Design):
        ours, theirs, rows = _on_one_table(p, q, domain)
    taken = {*domain.ranges, *(rows.columns if rows else ())}
    pairs = zip(first.variables, second.variables, strict=True)
    fresh = [common_variable(x, y, taken) for x, y in pairs]
    return Laws(
        _substituted(ours, dict(zip(first.variables, fresh, strict=True))),
        _substituted(theirs, dict(zip(second.variables, fresh, strict=True))),
        rows,
    )


def common_variable(x: Symbol, y: Symbol, taken: Collection[Symbol]) -> Symbol:
    """A symbol for the variables of two laws: the first one's, if that will do.

    It will not if it has another meaning, or an assumption with which SymPy would simplify the
    second density where that does not hold.
    """
    assumes = x != y and (x.is_integer or assumed(x) != (-oo, oo))
    return Dummy(x.name) if assumes or x in taken else x


def _substituted(declared: Declared, values: Point) -> Declared:
    """A law with values for its symbols, or with other variables."""
    placed = at_point(declared, values)
    extents = (e._replace(symbol=values.get(e.symbol, e.symbol)) for e in placed.extents)
    return placed._replace(extents=tuple(extents), domain=Domain({}), params=())


def between_points(model: AnyModel, a: Any, b: Any) -> Comparison:
    """Two points of one model."""
    pair = _TwoPoints(model, a, b)
    laws = Counter(
        Laws(
            _substituted(member.observations[0].declared, pair.points[0]),
            _substituted(member.observations[0].declared, pair.points[1]),
            member if isinstance(member, Design) else None,
        )
        for member in model.members
    )
    return Comparison(laws, pair.cells, pair.names)


class _TwoPoints:
    """Two points, read and checked."""

    def __init__(self, model: AnyModel, a: Any, b: Any) -> None:
        require_model(model)
        self.model = model
        self.names = Names(list(model.domain.ranges), model.data_symbols, a, b)
        self.points = self._read(a), self._read(b)
        branches = regimes(self._domain(), self._why_outside)
        inside = [branch.cell for branch in branches if branch.result is None]
        if not inside:
            raise InvalidModel(branches[0].result)
        self.cells = inside if len(inside) > 1 or inside[0].values else [Cell(inside[0].domain)]
        """Where both points lie inside the model's ranges."""

    def _read(self, given: Any) -> Point:
        point = read_values(self.model, given, self.names)
        require_every(self.model.params, point, "; {t: t} leaves t symbolic")
        for symbol, value in point.items():
            if held := [x for x in self.model.data_symbols if x in symbols_in(value)]:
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
            ranges[symbol] = widened(declared.ranges[symbol], ranges)
        ranges |= {symbol: assumed(symbol) for symbol in used if symbol not in ranges}
        whole = [value for s, value in entries if s in declared.integers and value.is_Symbol]
        integers = {*declared.integers, *whole, *(s for s in used if s.is_integer)}
        facts = (
            Fact(*(substitute(part, point) for part in fact))
            for fact in declared.facts
            for point in self.points
        )
        return Domain(ranges, integers, closed=declared.closed, facts=facts)

    def _why_outside(self, cell: Cell) -> str | None:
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
            for low, high, is_closed in _finite_bounds(declared):
                margin = resolve(cell.put(substitute(high - low, point)), cell.domain)
                if (side := cell.domain.decide(margin)) < 0 or (side == 0 and not is_closed):
                    return (
                        f"The point {shown} breaks the declared range {low} < {high}. "
                        "Give a point inside the ranges, which are open."
                    )
        return None


def _finite_bounds(domain: Domain) -> Iterator[tuple[Expr, Expr, bool]]:
    """Each low < high that the ranges ask for, and whether the two may also be equal."""
    for symbol, ends in domain.ranges.items():
        for low, high in inequalities({symbol: ends}):
            if low is not -oo and high is not oo:
                yield low, high, (symbol, low if high == symbol else high) in domain.closed
