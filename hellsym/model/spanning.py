"""A few rows, or points of a face, that show the rank of a vector of formulas."""

from collections.abc import Sequence
from typing import Any

from sympy import Dummy, Expr, Mul, Rational, S, Symbol, oo

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.model.scopes import Scope
from hellsym.numerics.row_table import RowTable
from hellsym.symbolic.signs.domain import Domain

_FRACTIONS = [
    Rational(p, q) for p, q in ((1, 2), (1, 5), (9, 10), (2, 5), (5, 7), (1, 13), (7, 11))
]
"""Where in a variable's range the vector is tried; the simplest come first."""
_RANK_TOLERANCE = 1e-11  # of what is left of a unit vector, once the chosen ones are taken out
_LONG_ENOUGH = 0.25  # of the longest row; the first such is chosen, as early places are simpler


def _standard_places(scope: Scope) -> dict[Symbol, tuple[Symbol, Expr]]:
    """For each variable, a symbol that is free of the parameters, and the variable in terms of it.

    The symbol runs over (0, 1) if the range is finite, and otherwise from a finite end outwards.
    """
    places: dict[Symbol, tuple[Symbol, Expr]] = {}
    for x in scope.variables:
        _, lo, hi, discrete = scope.extent(x)
        lo, hi = (substitute(end, {y: at for y, (_, at) in places.items()}) for end in (lo, hi))
        v = Dummy(x.name)
        if lo is -oo:
            places[x] = v, v if hi is oo else hi - v
        else:
            places[x] = v, lo + (v if hi is oo or (discrete and lo != hi) else (hi - lo) * v)
    return places


def standardised(scope: Scope) -> tuple[dict[Symbol, Expr], Expr, Domain]:
    """The variables in such symbols, the Jacobian of that change, and the new domain."""
    places = _standard_places(scope)
    kept = {s: ends for s, ends in scope.domain.ranges.items() if s not in places}
    domain, jacobian = scope.domain.replaced(ranges=kept), S.One
    for x, (v, place) in places.items():
        _, lo, hi, discrete = scope.extent(x)
        if discrete:
            domain = domain.extended(v, -oo if (lo, hi) == (-oo, oo) else S.NegativeOne, oo, True)
        elif lo is -oo or hi is oo:
            domain = domain.extended(v, -oo if (lo, hi) == (-oo, oo) else S.Zero, oo)
        else:
            domain, jacobian = domain.extended(v, S.Zero, S.One), jacobian * derivative(place, v)
    return {x: place for x, (_, place) in places.items()}, jacobian, domain


def spanning_places(scope: Scope, vector: Sequence[Expr], weight: Expr) -> list[dict[Symbol, Expr]]:
    """Values for the symbols of a scope, as few as may be, at which a vector spans all it can.

    Places at which the weight is 0 are passed over.
    """
    import numpy as np

    places = _standard_places(scope)
    at = {x: place for x, (_, place) in places.items()}
    standard = [substitute(e, at) for e in _without_scale([weight * e for e in vector], scope)]
    rows = scope.selection.rows if scope.selection else RowTable({}, [1])
    sample = {symbol: float(value) for symbol, value in scope.domain.samples(1)[0].items()}
    # Each variable runs through its places at another pace, so that the trials lie on no line.
    trials = [
        {
            v: _position(scope, x, k + level * (k * k // 3))
            for level, (x, (v, _)) in enumerate(places.items())
        }
        for k in range(2 * len(_FRACTIONS) if places else 1)
    ]
    table = np.concatenate(
        [
            np.transpose([rows.values(substitute(entry, trial), sample) for entry in standard])
            for trial in trials
        ]
    )
    if not places and not np.isfinite(table).all():
        raise Unsupported(
            f"The gradient {tuple(vector)} overflows on some rows. Centre and scale the covariates."
        )
    found = []
    for index in _independent_rows(table):
        trial, row = divmod(index, len(rows))
        point = {z: value for z, value in rows.point(row).items() if z in scope.symbols}
        found.append(
            point | {x: substitute(place, trials[trial] | point) for x, place in at.items()}
        )
    return found


def _without_scale(vector: Sequence[Expr], scope: Scope) -> list[Expr]:
    """A vector without the positive factors that its entries share, as they may overflow."""
    factors = [set(Mul.make_args(entry)) for entry in vector if entry != 0]
    shared = set.intersection(*factors) if factors else ()
    scale = Mul(*(factor for factor in shared if scope.domain.sign(factor) == 1))
    return [entry / scale for entry in vector]


def _position(scope: Scope, x: Symbol, index: int) -> Expr:
    _, lo, hi, discrete = scope.extent(x)
    if not discrete:
        return _FRACTIONS[index % len(_FRACTIONS)]
    return S(index) if symbols_in(hi - lo) or hi - lo is oo else index % (hi - lo + 1)


def _independent_rows(table: Any) -> list[int]:
    """By Gram and Schmidt, with the columns and then the rows brought to one size."""
    import numpy as np

    table = np.where(np.isfinite(table).all(axis=1, keepdims=True), table, 0.0)
    for axis in (0, 1):
        sizes = abs(table).max(axis=axis, keepdims=True)
        table = table / np.where(sizes > 0, sizes, 1.0)
    chosen: list[int] = []
    while (lengths := np.linalg.norm(table, axis=1)).max() > _RANK_TOLERANCE:
        index = int(np.argmax(lengths > _LONG_ENOUGH * lengths.max()))
        unit = table[index] / lengths[index]
        table = table - np.outer(table @ unit, unit)
        chosen.append(index)
    return chosen
