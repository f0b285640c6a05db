"""What a new model takes over from an old one: its arguments and, where it may, its checks."""

from collections.abc import Mapping
from typing import NamedTuple

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Max,
    Min,
    Mul,
    Pow,
    Symbol,
    atan,
    cos,
    erf,
    exp,
    gamma,
    log,
    oo,
    preorder_traversal,
    sin,
    tan,
    tanh,
)

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import gap, substitute, symbols_in
from hellsym.functions import Phi
from hellsym.model.arguments import Arguments, Declared, by_place, read_arguments
from hellsym.model.layout import at
from hellsym.model.parametric import Observation
from hellsym.model.ranges import inequalities
from hellsym.symbolic.signs.domain import Domain

_SAMPLES = 16  # points at which a formula is looked at, unless it is proved to be real
_REAL = (Symbol, Add, Mul, Max, Min, Abs, exp, gamma, sin, cos, tan, atan, tanh, erf, Phi)
"""What is real if its arguments are."""


class Transformed(NamedTuple):
    """A declaration that has the mass and the signs of another, at the same point."""

    declared: Declared
    inside: bool
    """Whether its ranges are proved to lie within those on which the other was checked."""


def arguments_of(declared: Declared) -> Arguments:
    """The arguments that declare the same again."""
    ranges, extents = declared.domain.ranges, declared.extents
    return {
        "density": declared.density,
        "x": tuple(extent.symbol for extent in extents),
        "support": {extent.symbol: (extent.lo, extent.hi) for extent in extents},
        "params": {symbol: ranges[symbol] for symbol in declared.params if symbol in ranges},
        "known": {symbol: ends for symbol, ends in ranges.items() if symbol not in declared.params},
        "discrete": [extent.symbol for extent in extents if extent.discrete],
        "intensity": declared.intensity,
        "atoms": by_place(declared.atoms),
        "integer": list(declared.domain.integers),
    }


def transformed(
    model: Observation, arguments: Arguments, values: Mapping[Symbol, Expr], *bounds: Expr
) -> Transformed:
    """Read the arguments of a transform, in which ``values`` give old symbols in the new ones.

    If those are real, free of the variables and within the old ranges, each new point is an old
    one. The map need be neither monotone nor one to one. The ``bounds`` of a window must be real.
    """
    read = read_arguments(**arguments)
    domain = read.domain
    real = [_is_real(e, domain) for e in (*values.values(), *bounds)]
    margins = (substitute(gap(*ends), values) for ends in inequalities(model.domain.ranges))
    whole = (domain.is_integer(substitute(s, values)) for s in model.integers)
    inside = all(real) and all(whole) and all(m is oo or domain.sign(m) == 1 for m in margins)
    return Transformed(read, inside)


def _is_real(e: Expr, domain: Domain) -> bool:
    """Whether a formula is proved real on a domain. One that is seen not to be is refused."""
    if not symbols_in(e) <= domain.ranges.keys():
        return False
    if all(_keeps_real(part, domain) for part in preorder_traversal(e)):
        return True
    for point in domain.samples(_SAMPLES):
        if substitute(e, point).evalf().is_extended_real is False:
            shown = {symbol: point[symbol] for symbol in point if symbol in symbols_in(e)}
            raise InvalidModel(f"{e} is not a real number{at(shown)}. Narrow the ranges.")
    return False


def _keeps_real(part: Basic, domain: Domain) -> bool:
    """Whether an operation is real if its arguments are."""
    if isinstance(part, Pow | log):
        whole = isinstance(part, Pow) and part.exp.is_Integer
        return whole or domain.nonnegative(part.args[0])
    return isinstance(part, _REAL) or bool(part.is_number and part.is_extended_real)
