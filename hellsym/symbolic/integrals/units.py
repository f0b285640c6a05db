"""Taking a location and a scale out of an integral, before any other work on it.

If a formula depends on x and m through x − m alone, it may be read at m = 0. If it is homogeneous
of degree k in x and s, it is sᵏ times its value at s = 1. Both are seen from the shape of the
formula, so nothing is simplified, and every later step has two symbols fewer.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sympy import Add, Derivative, Expr, S, Subs, Symbol, log

from hellsym.expressions.arithmetic import add, multiply, power, rebuilt
from hellsym.expressions.calculus import (
    constant_and_rest,
    derivative,
    is_finite,
    is_pointwise,
    log_derivative,
    substitute,
    symbols_in,
)
from hellsym.symbolic.integrals.checks import Limits
from hellsym.symbolic.integrals.terms import flat, image_of_end
from hellsym.symbolic.signs.polynomials import compact


class Integrands(NamedTuple):
    """A density, the functions that it multiplies one at a time, and the range of all of them."""

    density: Expr
    functions: Sequence[Expr]
    limits: Limits


def in_standard_units(given: Integrands) -> Integrands:
    """The same integrals, in (x − location)/scale where the density and the limits allow it.

    >>> from sympy import oo
    >>> from sympy.abc import m, s, x
    >>> from hellsym.symbolic.signs.domain import Domain
    >>> limits = Limits(x, m, oo, Domain({m: (-oo, oo), s: (0, oo)}), False)
    >>> in_standard_units(Integrands(s/(s**2 + (x - m)**2), [x], limits))[:2]
    (1/(x**2 + 1), [m + s*x])
    """
    given, domain = _without_idle_symbols(given), given.limits.domain
    varying = symbols_in(constant_and_rest(given.density, given.limits.x)[1])
    # The latest first: by custom a location and a scale follow the shapes.
    symbols = [s for s in reversed(domain.ranges) if s in varying and s not in domain.integers]
    given = next(filter(None, (_shifted(given, m) for m in symbols)), given)
    scales = (_scaled(given, s, k) for s in symbols if domain.sign(s) == 1 for k in (1, -1))
    return next(filter(None, scales), given)


def _without_idle_symbols(given: Integrands) -> Integrands:
    """Multiply out a polynomial that an earlier shift has left as (x + m)² − 2m(x + m) + m²."""
    x, rules = given.limits.x, dict[Expr, Expr]()
    for part in given.density.atoms(Add):
        nested = any(x in symbols_in(inner) for inner in part.atoms(Add) - {part})
        if nested and part.is_polynomial():
            idle = any(compact(derivative(part, s)) is S.Zero for s in symbols_in(part))
            rules |= {part: part.expand()} if idle else {}
    functions = [f.xreplace(rules) for f in given.functions]
    return Integrands(given.density.xreplace(rules), functions, given.limits)


def _shifted(given: Integrands, m: Symbol) -> Integrands | None:
    density, functions, limits = given
    x = limits.x
    if m not in symbols_in(density) or not _holds_difference(density, x, m):
        return None
    lo, hi = (image_of_end(end, -m) for end in (limits.lo, limits.hi))
    if m in symbols_in(lo) | symbols_in(hi):
        return None

    def moved(e: Expr) -> Expr:
        if _holds_difference(e, x, m) and is_finite(at_zero := substitute(e, {m: S.Zero})):
            return at_zero
        if x in symbols_in(e) and _is_pointwise_in(e, (x, m)):
            return rebuilt(e, [*map(moved, e.args)])
        return substitute(e, {x: x + m})

    return Integrands(moved(density), list(map(moved, functions)), limits._replace(lo=lo, hi=hi))


def _is_pointwise_in(e: Expr, symbols: Collection[Symbol]) -> bool:
    """As ``is_pointwise``; a derivative counts too, if it is in other symbols."""
    if isinstance(e, Derivative | Subs):
        return not any(variable in symbols for variable in e.variables)
    return is_pointwise(e)


def _holds_difference(e: Expr, x: Symbol, m: Symbol) -> bool:
    """Whether ``e`` is seen to depend on x and m through x − m alone."""
    if symbols_in(e).isdisjoint((x, m)):
        return True
    if not _is_pointwise_in(e, (x, m)):
        return False
    others = [part for part in e.args if not _holds_difference(part, x, m)]
    if not (e.is_Add or e.is_Mul) or not others:
        return not others
    rest, slope = (add(*others), derivative) if e.is_Add else (multiply(*others), log_derivative)
    # Only a polynomial, or its exponential, hides the difference by being multiplied out.
    change = add(slope(rest, x), slope(rest, m))
    return len(others) > 1 and bool(change.is_polynomial(x, m)) and compact(change) is S.Zero


def _scaled(given: Integrands, s: Symbol, k: int) -> Integrands | None:
    """In x/s if k is 1, and in s·x if k is −1."""
    density, functions, limits = given
    x, degrees = limits.x, {limits.x: S(k), s: S.One}
    constant, shape = constant_and_rest(density, x)
    if s not in symbols_in(shape) or (own_degree := _degree(shape, degrees)) is None:
        return None
    lo, hi = (image_of_end(end, 0, s**-k) for end in (limits.lo, limits.hi))
    if s in symbols_in(lo) | symbols_in(hi):
        return None

    def stretched(e: Expr) -> Expr:
        if symbols_in(e).isdisjoint(degrees):
            return e
        if (degree := _degree(e, degrees)) is not None:
            return multiply(power(s, degree), substitute(e, {s: S.One}))
        if isinstance(e, log) and (degree := _degree(e.args[0], degrees)) is not None:
            return degree * log(s) + substitute(e, {s: S.One})
        if _is_pointwise_in(e, degrees):
            return rebuilt(e, [*map(stretched, e.args)])
        return substitute(e, {x: s**k * x})

    if (whole_degree := _degree(density, degrees)) is not None:
        density = s ** flat(whole_degree + k) * substitute(density, {s: S.One})
    else:
        density = constant * s ** flat(own_degree + k) * substitute(shape, {s: S.One})
    return Integrands(density, list(map(stretched, functions)), limits._replace(lo=lo, hi=hi))


def _degree(e: Expr, degrees: Mapping[Symbol, Expr]) -> Expr | None:
    """The degree of ``e``, if it is seen to be homogeneous in symbols of the given degrees."""
    if symbols_in(e).isdisjoint(degrees):
        return S.Zero
    if e.is_Symbol:
        return degrees[e]
    if not _is_pointwise_in(e, degrees):
        return None
    found = []
    for part in e.args:
        if (degree := _degree(part, degrees)) is None:
            return None
        found.append(degree)
    if e.is_Mul:
        return flat(Add(*found))
    if e.is_Add:
        return found[0] if len(set(found)) == 1 else None
    if e.is_Pow:
        fixed = found[0] is S.Zero or symbols_in(e.exp).isdisjoint(degrees)
        return flat(found[0] * e.exp) if fixed and found[1] is S.Zero else None
    return S.Zero if set(found) == {S.Zero} else None
