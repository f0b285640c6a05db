"""Whether a prior is real on the whole of a model's ranges.

Its logarithm is later taken factor by factor, as log √b = ½ log|b|, so nothing there would notice
a root of a negative number. A formula leaves the real numbers only where the base of a root is
negative, or the argument of a function leaves that function's domain. Each of these is a *margin*,
whose sign is checked as that of a density is: by proof, or else by a search for its minimum.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from sympy import (
    And,
    Basic,
    Expr,
    Heaviside,
    I,
    Max,
    Mul,
    Ne,
    Not,
    Piecewise,
    S,
    im,
    oo,
    sign,
)
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import gap, symbols_in
from hellsym.functions import DEFINITIONS, SMOOTH
from hellsym.model.checks import negative_points
from hellsym.model.layout import at
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.signs.domain import Domain, Point

_SAMPLES = 40  # points at which the whole formula is looked at
_ROUNDING = 1e-12  # the share of a real value that evalf may leave in its imaginary part
_SWITCHES = (Piecewise, Heaviside, sign, Max)  # a factor that holds one may be 0 on an interval


class _RealMargin(NamedTuple):
    """A formula that is negative wherever a part of the prior counts, and may not be real."""

    part: Expr
    formula: Expr


def require_real(density: Expr, domain: Domain) -> None:
    """Refuse a prior that is shown to be complex somewhere, or to have a part that is.

    >>> from sympy import oo, sqrt
    >>> from sympy.abc import t
    >>> require_real(sqrt(10**9 - t), Domain({t: (0, oo)}))
    Traceback (most recent call last):
    hellsym.errors.InvalidModel: The prior sqrt(1000000000 - t) is not real at t = ...
    """
    for point in _complex_samples(density, domain):
        raise _not_real(density, density, point)
    for part, formula in dict.fromkeys(_margins(density, S.true, domain)):
        for point in negative_points(formula, domain):
            # Beyond its domain a function may still be real, as Γ is.
            if part.is_Pow or _is_complex(part, domain.samples(1)[0] | point):
                raise _not_real(density, part, point)


def _margins(expr: Basic, counts: Basic, domain: Domain) -> Iterator[_RealMargin]:
    """Those of every part of a formula, inner ones first. It matters only where ``counts``."""
    if not isinstance(expr, Expr) or isinstance(expr, ExprWithLimits) or not symbols_in(expr):
        return
    for arg, condition in _arguments(expr):
        yield from _margins(arg, And(counts, condition), domain)
    for formula in _own_margins(expr, domain):
        if formula is not oo and not domain.nonnegative(formula):
            yield _RealMargin(expr, Piecewise((formula, counts), (1, True)))


def _arguments(expr: Expr) -> Iterator[tuple[Basic, Basic]]:
    """Each argument, with the condition under which its value matters."""
    if isinstance(expr, Piecewise):
        none_yet = S.true
        for value, condition in expr.args:
            yield value, And(none_yet, condition)
            none_yet = And(none_yet, Not(condition).to_nnf(simplify=False))
        return
    switches = [f for f in expr.args if f.has(*_SWITCHES)] if isinstance(expr, Mul) else []
    for arg in expr.args:
        yield arg, And(*(Ne(switch, 0) for switch in switches if switch != arg))


def _own_margins(expr: Expr, domain: Domain) -> list[Expr]:
    """What must not be negative for one operation to be real, if its arguments are."""
    if expr.is_Pow:
        return [] if domain.is_integer(expr.exp) else [expr.base]
    if type(expr) in SMOOTH:
        lo, hi = SMOOTH[type(expr)].domain
        return [gap(lo, expr.args[-1]), gap(expr.args[-1], hi)]
    if type(expr) in DEFINITIONS:
        defined = DEFINITIONS[type(expr)](*expr.args)
        return [margin.formula for margin in _margins(defined, S.true, domain)]
    return []


def _complex_samples(density: Expr, domain: Domain) -> Iterator[Point]:
    """Tame points at which the whole is complex, for the functions whose domain is not recorded.

    A failed evaluation does not show that. A formula with integrals is too slow to be sampled.
    """
    if density.has(ExprWithLimits) or domain.nonnegative(density):
        return
    for point in domain.samples(_SAMPLES):
        if math.isnan(evaluate(density, point)):
            value = density.evalf(subs=point, chop=True)
            if value.is_number and value.is_finite and value.has(I):
                yield point


def _is_complex(formula: Expr, point: Point) -> bool:
    value = formula.evalf(subs=point)
    return bool(value.is_number and value.is_finite and abs(im(value)) > _ROUNDING * abs(value))


def _not_real(density: Expr, part: Expr, point: Point) -> InvalidModel:
    which = "" if part == density else f" holds {part}, which"
    return InvalidModel(
        f"The prior {density}{which} is not real{at(point)}. "
        "Give a density (not its logarithm), or narrow the ranges."
    )
