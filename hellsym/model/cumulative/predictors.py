"""A piece of a regression's density, measured from its predicted location in its predicted scale.

What is left holds the shapes alone. Its tails are as easy to find as those of one observation. If
they are integrals, every row has the same integrand, and so the rows can share the work.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from sympy import (
    Add,
    Dummy,
    Expr,
    S,
    Symbol,
    default_sort_key,
    exp,
    expand_power_base,
    log,
    powsimp,
)

from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.model.cumulative.centres import centres, seen_from
from hellsym.symbolic.regimes.pieces import Piece

_UNIT = Dummy("unit", positive=True)


class StandardForm(NamedTuple):
    """The density of (x − origin)/exp(log_unit), written in x again."""

    origin: Expr
    log_unit: Expr
    density: Expr

    def place(self, value: Expr) -> Expr:
        """A value of x, so measured."""
        if value.is_infinite:
            return value
        return powsimp((value - self.origin) * exp(-self.log_unit), combine="exp")

    def piece(self, piece: Piece) -> Piece:
        """The same part of the density."""
        return Piece(self.place(piece.lo), self.place(piece.hi), self.density)


@lru_cache(maxsize=256)
def standard_form(density: Expr, x: Symbol) -> StandardForm | None:
    """``None`` unless a location, or the log of a scale, of several symbols drops out.

    >>> from sympy.abc import a, b, x, z
    >>> standard_form(exp(-a - b*z) * exp(-x * exp(-a - b*z)), x)
    StandardForm(origin=0, log_unit=a + b*z, density=exp(-x))
    """
    found = []
    for origin, log_unit in product([*centres(density, x), S.Zero], _log_units(density, x)):
        if max(len(symbols_in(origin)), len(symbols_in(log_unit))) > 1:
            moved = _moved(density, x, origin, log_unit)
            to_drop_out = {_UNIT, *symbols_in(origin), *symbols_in(log_unit)}
            if moved is not None and symbols_in(moved).isdisjoint(to_drop_out):
                found.append(StandardForm(origin, log_unit, moved))
    return min(found, key=lambda standard: len(symbols_in(standard.density)), default=None)


def _log_units(density: Expr, x: Symbol) -> Iterator[Expr]:
    """0; and each sum that is free of x in an exponent, with either sign."""
    yield S.Zero
    sums = (part for power in density.atoms(exp) for part in power.atoms(Add))
    free = {part.as_independent(x, as_Add=True)[0].as_content_primitive()[1] for part in sums}
    yield from sorted(
        {side * e for e in free for side in (1, -1) if e.is_Add}, key=default_sort_key
    )


def _moved(density: Expr, x: Symbol, origin: Expr, log_unit: Expr) -> Expr | None:
    """The density so measured; ``None`` if the log of the unit has no intercept to solve for."""
    if log_unit == 0:
        return seen_from(density, x, origin, x)
    for s in sorted(symbols_in(log_unit), key=default_sort_key):
        if (slope := derivative(log_unit, s)).is_Number:  # an intercept
            named = density.subs(s, (log(_UNIT) - substitute(log_unit, {s: S.Zero})) / slope)
            moved = _UNIT * seen_from(named, x, origin, _UNIT * x)
            return powsimp(expand_power_base(moved), combine="exp")
    return None
