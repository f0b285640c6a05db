"""How an expression depends on the variable of integration."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from sympy import (
    Abs,
    Basic,
    Dummy,
    Expr,
    Function,
    Integral,
    Piecewise,
    S,
    Sum,
    Symbol,
    default_sort_key,
    log,
    sign,
)
from sympy.functions.elementary.trigonometric import (
    InverseTrigonometricFunction,
    TrigonometricFunction,
)

from hellsym.expressions.arithmetic import add, multiply
from hellsym.expressions.calculus import outermost, size, substitute, symbols_in

_GENTLE = (log, Abs, sign, Piecewise, TrigonometricFunction, InverseTrigonometricFunction)

_SHORT_CONSTANT = 6  # leaves

Group = tuple[Integral | Sum, ...]
"""Integrals or sums that can share their nodes."""


def varies(e: Basic, x: Symbol) -> bool:
    """Whether ``x`` is free in ``e``."""
    return x in symbols_in(e)


@lru_cache(maxsize=4096)
def slope(e: Basic, x: Symbol) -> Expr | None:
    """The coefficient of ``x``, if ``e`` is visibly affine in it."""
    if e == x:
        return S.One
    if not varies(e, x):
        return S.Zero
    moving = [slope(part, x) for part in e.args if varies(part, x)] if e.is_Add or e.is_Mul else []
    if not moving or any(part is None for part in moving):
        return None
    if e.is_Add:
        return add(*moving)
    fixed = (part for part in e.args if not varies(part, x))
    return multiply(*moving, *fixed) if len(moving) == 1 else None


@lru_cache(maxsize=4096)
def value_at(e: Expr, x: Symbol, place: Expr) -> Expr:
    """``e`` at x = ``place``."""
    return substitute(e, {x: place})


@lru_cache(maxsize=4096)
def is_steep(e: Basic, x: Symbol) -> bool:
    """Whether ``e`` is built from factors that can leave the range of floats."""
    if not varies(e, x):
        return False
    if isinstance(e, Function) and not isinstance(e, _GENTLE):
        return True
    if e.is_Pow and not (e.exp.is_Integer and abs(e.exp.p) < 10):
        return True
    passes_on = e.is_Add or e.is_Mul or e.is_Pow or isinstance(e, (log, Abs))
    return passes_on and any(is_steep(part, x) for part in e.args)


@lru_cache(maxsize=1024)
def steep_sums(e: Basic, x: Symbol) -> tuple[Expr, ...]:
    """The sums in ``e`` whose terms may take the lead from one another."""
    if not varies(e, x) or hasattr(e, "limits"):
        return ()
    inner = (total for part in e.args for total in steep_sums(part, x))
    return tuple(dict.fromkeys([*inner, *([e] if e.is_Add and is_steep(e, x) else [])]))


@lru_cache(maxsize=1024)
def is_nested(e: Integral | Sum) -> bool:
    """Whether there is an integral or a sum to find at each node of the outermost."""
    body, x, _, _ = outermost(e)
    return len(e.limits) > 1 or any(varies(inner, x) for inner in body.atoms(Integral, Sum))


@lru_cache(maxsize=256)
def with_named_ends(formula: Basic) -> tuple[Any, dict[Symbol, Expr]]:
    """The formula with a symbol for each long constant that ends a range, and their values.

    A quadrature puts the ends into the integrand. SymPy can take minutes over an exponential of
    such a constant, as when it turns 10⁷·log 2 into the logarithm of one number.
    """
    ends = (end for e in formula.atoms(Integral) for _, *two in e.limits for end in two)
    long = {e for e in ends if not symbols_in(e) and size(e) > _SHORT_CONSTANT and e.is_comparable}
    names = {end: Dummy("end") for end in sorted(long, key=default_sort_key)}
    return formula.xreplace(names), {name: end for end, name in names.items()}


@lru_cache(maxsize=256)
def groups_in(formula: Basic) -> tuple[Group, ...]:
    """The integrals and sums of a formula, grouped by their range and the density that they carry.

    Those inside a ``Piecewise`` are left out, since they may diverge where their case is not met.
    """

    def found_in(e: Basic) -> Iterator[Integral | Sum]:
        if isinstance(e, (Integral, Sum)):
            yield e
        elif not isinstance(e, Piecewise):
            for part in e.args:
                yield from found_in(part)

    groups: dict[object, list[Integral | Sum]] = defaultdict(list)
    for e in dict.fromkeys(found_in(formula)):
        weight = getattr(e, "weight", None)
        groups[(type(e), e.limits, weight[0]) if weight and not is_nested(e) else e].append(e)
    return tuple(map(tuple, groups.values()))


def group_of(e: Integral | Sum, groups: Iterable[Group]) -> Group:
    """The group that holds it, or else one of its own."""
    return next((group for group in groups if e in group), (e,))
