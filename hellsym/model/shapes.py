"""Models of one shape, as one formula and a table of numbers.

The 200 models of a regression that was joined by ``independent`` differ only in their design
points. The numbers in which they differ become covariates, so that they are a block of rows, as
a design is. The block's formula is a distribution on those rows, and need not be one elsewhere.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias

from sympy import Basic, Expr, Mul, S, Symbol, Tuple, oo

from hellsym.expressions.calculus import symbols_in
from hellsym.model.declaration import Model, RowBlock
from hellsym.symbolic.signs.domain import Domain

_Shape: TypeAlias = Any
"""A hole, a formula, or a tuple of a SymPy class and the shapes of its arguments."""
_HOLE = "number"


def blocks_by_shape(
    models: Mapping[int, Model], domain: Domain, params: tuple[Symbol, ...]
) -> list[RowBlock]:
    """The models, by position, grouped by their shape. ``domain`` holds the symbols of all."""
    groups: dict[tuple[Any, ...], dict[int, list[Expr]]] = {}
    for position, model in models.items():
        shape, numbers = _masked(Tuple(*model.declared.formulas))
        key = (shape, model.variables, model.discrete_variables, model.intensity)
        groups.setdefault(key, {})[position] = numbers
    return [
        _block(models[next(iter(rows))], shape, rows, domain, params)
        for (shape, *_), rows in groups.items()
    ]


def _block(
    first: Model,
    shape: _Shape,
    rows: Mapping[int, list[Expr]],
    domain: Domain,
    params: tuple[Symbol, ...],
) -> RowBlock:
    taken = {symbol.name for symbol in (*domain.ranges, *first.variables)}
    fresh = (Symbol(f"z{k}") for k in count(1) if f"z{k}" not in taken)
    covariates: dict[tuple[Expr, ...], Symbol] = {}

    def filling(column: tuple[Expr, ...]) -> Expr:
        if len(set(column)) == 1:
            return column[0]
        if (opposite := tuple(-number for number in column)) in covariates:
            return -covariates[opposite]
        if column not in covariates:
            covariates[column] = next(fresh)
        return covariates[column]

    fillings = iter([filling(column) for column in zip(*rows.values(), strict=True)])
    columns = {z: tuple(map(float, column)) for column, z in covariates.items()}
    model = first
    if covariates:
        ranges = {z: _half_line(values) for z, values in columns.items()} | domain.ranges
        counts = (z for column, z in covariates.items() if all(n.is_Integer for n in column))
        integers = domain.integers.union(counts if first.discrete_variables else ())
        declared = first.declared.with_formulas(_filled(shape, fillings))
        widened = domain.replaced(ranges=ranges, integers=integers)
        model = Model.unchecked(declared._replace(domain=widened, params=params))
    return RowBlock(model, columns, (1.0,) * len(rows), tuple(rows))


def _half_line(values: Sequence[float]) -> tuple[Expr, Expr]:
    """The half-line, or the line, on which the values lie."""
    return S.Zero if min(values) > 0 else -oo, S.Zero if max(values) < 0 else oo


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
