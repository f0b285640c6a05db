"""Factors of one shape, as one formula and a table of numbers.

The 200 factors of a regression differ only in their design points. A sampler wants one formula
and a loop, so the numbers in which factors differ become *covariates*. A plain model is a group
with one factor and no covariate.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

from sympy import (
    Abs,
    Basic,
    Dummy,
    Expr,
    Heaviside,
    Max,
    Min,
    Mul,
    Piecewise,
    S,
    Symbol,
    Tuple,
    oo,
    sign,
)

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.model import AnyModel, Model
from hellsym.model.layout import Region
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.regimes.cases import by_cases
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.signs.domain import Unsettled

_Shape: TypeAlias = Any
"""A hole, a formula, or a tuple of a SymPy class and the shapes of its arguments."""
_HOLE = "number"


@dataclass(frozen=True, eq=False)
class Group:
    """Factors that share their formulas."""

    factors: tuple[int, ...]
    """Their positions in the model."""
    x: Symbol
    density: Expr
    support: tuple[Expr, Expr]
    """Without the stretches at its ends on which the density is 0."""
    atoms: dict[Expr, Expr]
    discrete: bool
    covariates: dict[Symbol, tuple[float, ...]]
    """A value for each factor."""

    def covariate_range(self, symbol: Symbol) -> tuple[Expr, Expr]:
        """The half-line or the line on which the values lie."""
        values = self.covariates[symbol]
        return S.Zero if min(values) > 0 else -oo, S.Zero if max(values) < 0 else oo


class Statistic(NamedTuple):
    """A number for each factor of a group, known once the data are."""

    group: Group
    kind: Literal["min", "max", "count", "atom", "covariate"]
    """The first three are of the data that lie on no atom; "atom" counts those on one."""
    of: Expr | None = None
    """The place of the atom, or the covariate."""


def groups_of(model: AnyModel) -> list[Group]:
    """The factors, grouped by their shape."""
    shapes: dict[tuple[_Shape, Symbol, bool], dict[int, list[Expr]]] = {}
    for position, factor in enumerate(model.factors):
        for place in factor.atoms:
            if symbols_in(place) & {*model.params}:
                raise Unsupported(
                    f"The atom at {place} moves with the parameters, so there is no likelihood "
                    "for a sampler. Give it a fixed place."
                )
        whole = Tuple(factor.density, *_occupied(factor), *factor.atoms.items())
        shape, numbers = _masked(whole)
        shapes.setdefault((shape, factor.x, factor.discrete), {})[position] = numbers
    return [_group(*key, rows) for key, rows in shapes.items()]


def _group(shape: _Shape, x: Symbol, discrete: bool, rows: dict[int, list[Expr]]) -> Group:
    covariates: dict[tuple[Expr, ...], Symbol] = {}

    def filling(column: tuple[Expr, ...]) -> Expr:
        if len(set(column)) == 1:
            return column[0]
        if (opposite := tuple(-number for number in column)) in covariates:
            return -covariates[opposite]
        return covariates.setdefault(column, Dummy("z", real=True))

    fillings = iter([filling(column) for column in zip(*rows.values(), strict=True)])
    density, lo, hi, *atoms = _filled(shape, fillings)
    values = {z: tuple(float(evaluate(n, {})) for n in column) for column, z in covariates.items()}
    return Group(tuple(rows), x, density, (lo, hi), dict(atoms), discrete, values)


def _masked(e: Basic) -> tuple[_Shape, list[Expr]]:
    """A formula as a tree of tuples with holes for its numbers; and the numbers.

    Every sum has a constant and every term a coefficient, so that a design point of 0 or 1 seldom
    changes the shape. Exponents that are numbers stay.
    """
    if isinstance(e, Expr) and not symbols_in(e) and e.is_finite is not False:
        return _HOLE, [e]
    if not symbols_in(e) or e.is_Atom or hasattr(e, "limits"):
        return e, []
    if e.is_Add or e.is_Mul:
        number, rest = e.as_independent(*symbols_in(e), as_Add=e.is_Add)
        terms = rest.args if rest.func is e.func else (rest,)
        masked = map(_term if e.is_Add else _masked, terms)
        parts = [_masked(number), *sorted(masked, key=lambda part: str(part[0]))]
    elif e.is_Pow and e.exp.is_Number:
        parts = [_masked(e.base), (e.exp, [])]
    else:
        parts = [_masked(argument) for argument in e.args]
    return (e.func, *(shape for shape, _ in parts)), [n for _, numbers in parts for n in numbers]


def _term(e: Expr) -> tuple[_Shape, list[Expr]]:
    shape, numbers = _masked(e)
    return (shape, numbers) if e.is_Mul else ((Mul, _HOLE, shape), [S.One, *numbers])


def _filled(shape: _Shape, fillings: Iterator[Expr]) -> Basic:
    if shape is _HOLE:
        return next(fillings)
    if not isinstance(shape, tuple):
        return shape
    return shape[0](*(_filled(part, fillings) for part in shape[1:]))


def _occupied(factor: Model) -> tuple[Expr, Expr]:
    """The ends of the stretch on which the density is not 0."""
    if not factor.density.has(Piecewise, Heaviside, Max, Min, sign, Abs):
        return factor.support
    regions = [region for region in factor.regions if region.pieces]
    for region in regions:
        for left, right in pairwise(region.pieces):
            moving = (symbols_in(left.hi) | symbols_in(right.lo)) & {*factor.params}
            if moving and left.hi + int(factor.discrete) != right.lo:
                raise Unsupported(
                    f"The density is 0 from {left.hi} to {right.lo}. As that gap moves, the data "
                    "cut the posterior into islands, which a sampler cannot cross. Use posterior."
                )
    lows = [(region.pieces[0].lo, region) for region in regions]
    highs = [(region.pieces[-1].hi, region) for region in regions]
    return _end(factor.support[0], lows), _end(factor.support[1], highs)


def _end(declared: Expr, found: list[tuple[Expr, Region]]) -> Expr:
    """One formula for an end that was found region by region."""
    ends = list(dict.fromkeys(end for end, _ in found))
    for candidate in (declared, *ends, Max(*ends), Min(*ends)):
        with suppress(Unsettled):
            if all(resolve(r.cell.put(candidate), r.domain) == end for end, r in found):
                return candidate
    return by_cases((end, region.condition) for end, region in found)
