"""The zero test: algebra first, and then values.

One value whose terms do not cancel proves that a formula is not zero. The converse rests
on a numerical check: a formula that is analytic on the domain, and is zero to many digits at
several points, is taken to be zero. That covers identities such as sin²t + cos²t = 1.

A zero is evidence only where every part of the formula could have shown itself. At k = 1 the sum
2 + erf(k − 30) + erf(k − 40) is zero to 360 digits, because its functions are *saturated*. So each
point is given the digits that its smallest effect needs, and one that needs too many counts for
nothing. The points include those at which each function turns, and the extremes of the ranges.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial, reduce
from typing import NamedTuple

from mpmath import fadd, mag
from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Function,
    Heaviside,
    Max,
    Min,
    Mod,
    Piecewise,
    Pow,
    Rational,
    S,
    ceiling,
    exp,
    floor,
    log,
    sign,
)
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import ArgumentIndexError

from hellsym.expressions.calculus import gap, is_finite, symbols_in
from hellsym.functions import DEFINITIONS, SMOOTH
from hellsym.numerics.arithmetic import Number, bits_for
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.evidence import note
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.powers import with_roots_split
from hellsym.symbolic.signs.ranges import Ranges
from hellsym.symbolic.signs.residues import cancels
from hellsym.symbolic.signs.samples import Point, extremes, samples, turning_points
from hellsym.symbolic.signs.sets import POSITIVE, ZERO, of_number


class _Precisions(NamedTuple):
    least: int
    """The digits at which a zero is first looked at."""
    most: int
    order: int
    """An effect of size δ may first show as this power of δ, as δ − sin δ shows δ³."""


_OF_CLOSED_FORMULAS, _OF_SLOW_FORMULAS = _Precisions(60, 1000, 3), _Precisions(15, 40, 1)
_DIGITS_IN_FLOATS, _GUARD_DIGITS = 8, 7
_POINTS = 4  # ordinary ones, at each of which the formula must have the value 0
_FAR = 1e4  # how far towards the ends of the ranges the extreme points lie
_WITNESSES = 2  # points that must give evidence


def vanishes(expr: Expr, domain: Ranges) -> bool | None:
    """Whether ``expr`` is zero on the whole domain; ``None`` if no point gives evidence."""
    if expr.is_Mul:
        return _any_vanishes(list(expr.args), domain)
    if expr.is_Pow or isinstance(expr, exp):
        pole = expr.is_Pow and expr.exp.is_Rational and expr.exp.p < 0
        return not pole and domain.vanishes(expr.base)
    if not is_finite(expr) or (is_opaque(expr) and expr.is_known_nonnegative()):
        return False
    # Integrals are costly to evaluate, so their signs are tried first. Not that of a lone constant
    # integral: the proof of a constant's sign begins by asking whether it is zero.
    by_signs = _is_slow(expr) and (expr.is_Add or symbols_in(expr))
    if by_signs and {*map(domain.sign, Add.make_args(expr))} in ({1}, {-1}):
        return False
    if expr.is_Add and cancels(expr):
        return True
    domain = domain.including(symbols_in(expr))
    (first,) = samples(domain, 1)
    if abs(_value(expr, first, _DIGITS_IN_FLOATS)) > 0:
        return False
    number, factors = factorise(by_definition(expr))
    if number == 0 or (len(factors) > 1 and expr not in factors):
        return number == 0 or _any_vanishes([b for b, k in factors.items() if k > 0], domain)
    if expr.is_Add and cancels(with_roots_split(expr, domain)):
        return True
    if all(k < 0 for k in factors.values()) or _has_corner(expr, domain):
        return False
    return _by_values(expr, domain)


def _any_vanishes(factors: list[Expr], domain: Ranges) -> bool | None:
    verdict: bool | None = False
    for factor in factors:
        if found := domain.vanishes(factor):
            return True
        verdict = None if found is None else verdict
    return verdict


def is_opaque(expr: Basic) -> bool:
    """Whether a formula is a smooth function that only knows its own sign, as a sum over rows."""
    return hasattr(expr, "is_known_nonnegative")


@lru_cache(maxsize=4096)
def has_opaque(expr: Basic) -> bool:
    """Whether a part of a formula is such."""
    return is_opaque(expr) or any(map(has_opaque, expr.args))


def _is_slow(expr: Basic) -> bool:
    """Whether many digits of a formula are costly."""
    return bool(expr.has(ExprWithLimits)) or has_opaque(expr)


def by_definition(expr: Expr) -> Expr:
    """A formula with each function that has a definition replaced by it."""
    return expr.replace(lambda f: type(f) in DEFINITIONS, lambda f: DEFINITIONS[type(f)](*f.args))


def _has_corner(expr: Expr, domain: Ranges) -> bool:
    """Whether a formula may be zero on one part of the domain, and not on another."""
    expr = by_definition(expr)
    switches = [f.args[0] for f in expr.atoms(Abs, sign, Heaviside)]
    margins = [power.base for power in expr.atoms(Pow) if not domain.is_integer(power.exp)]
    for call in expr.atoms(*SMOOTH):
        (lo, hi), z = SMOOTH[type(call)].domain, call.args[-1]
        margins += [gap(lo, z), gap(z, hi)]  # asin(sin t) turns where the sine touches 1
        if all(map(is_finite, SMOOTH[type(call)].values)):  # atan(1/t) jumps at the pole
            switches += [base for base, k in factorise(z)[1].items() if k < 0]
    return (
        any(map(symbols_in, expr.atoms(Piecewise, Max, Min, floor, ceiling, Mod)))
        or any(domain.sign(z) is None for z in switches)
        or any(domain.signs(margin) == POSITIVE | ZERO for margin in margins)
    )


def _by_values(expr: Expr, domain: Ranges) -> bool | None:
    """Zero at every point, and at some of them to all the digits that its parts need."""
    least, most, _ = _precisions(expr)
    ordinary = samples(domain, _POINTS if symbols_in(expr) else 1)
    far = extremes(domain, _FAR) if symbols_in(expr) and not _is_slow(expr) else []
    wanted = min(_WITNESSES, len(ordinary))
    for point in [*ordinary, *turning_points(expr, domain), *far]:
        value = _value(expr, point, least)
        if value == 0 and wanted and (digits := _digits_needed(expr, point)) <= most:
            value, wanted = _value(expr, point, digits), wanted - 1
        if abs(value) > 0 or (value != value and point in ordinary):
            return False
    if wanted:
        return False if abs(_value(expr, ordinary[0], most)) > 0 else None
    note("The identity ${} = 0$ was checked numerically.", expr)
    return True


def signs_of_constant(expr: Expr, domain: Ranges) -> int:
    """The sign of a formula without symbols, from as many digits as it takes."""
    if domain.vanishes(expr):
        return ZERO
    values = (_value(expr, {}, n) for n in (_DIGITS_IN_FLOATS, *_precisions(expr)[:2]))
    return of_number(next((value for value in values if value != 0), math.nan))


def _precisions(expr: Expr) -> _Precisions:
    return _OF_SLOW_FORMULAS if _is_slow(expr) else _OF_CLOSED_FORMULAS


def _value(expr: Expr, point: Point, digits: int) -> Number:
    """The value; 0 if its terms cancel to so many digits; nan if there is none."""
    terms = [evaluate(term, point, digits + _GUARD_DIGITS) for term in Add.make_args(expr)]
    if any(not abs(term) < math.inf for term in terms):
        return math.nan
    if all(isinstance(term, float) for term in terms):
        return sum(terms) if abs(sum(terms)) > 10.0**-digits * max(map(abs, terms)) else 0
    total = reduce(partial(fadd, dps=digits + _GUARD_DIGITS), terms)
    return total if total and mag(total) - mag(max(map(abs, terms))) > -bits_for(digits) else 0


def _digits_needed(expr: Expr, point: Point) -> int:
    """The precision at which every part of a formula has an effect on its value at a point."""
    bits = [max(abs(n.p), n.q).bit_length() for n in expr.atoms(Rational)]
    for effects in set(_effects(expr)):
        values = (evaluate(effect, point) for effect in effects)
        sizes = [mag(value) for value in values if 0 < abs(value) < math.inf]
        bits.append(max(sizes, default=0) - min(sizes, default=0))
    least, _, order = _precisions(expr)
    return least + order * int(max(bits, default=0) * math.log10(2))


def _effects(expr: Basic) -> Iterator[tuple[Expr, ...]]:
    """Groups of formulas, of which a small one is lost beside a large one."""
    if isinstance(expr, ExprWithLimits):
        body, (variable, *ends) = expr.function, expr.limits[-1]
        moving = [end for end in ends if symbols_in(end) and len(expr.limits) == 1]
        yield from ((expr, body.xreplace({variable: end})) for end in moving)
        return
    if expr.is_Add:
        yield expr.args
    elif expr.is_Pow and not expr.exp.is_Rational:
        yield S.One, expr.exp * log(expr.base)
    elif isinstance(expr, Function) and (type(expr) in SMOOTH or type(expr) in DEFINITIONS):
        with suppress(ArgumentIndexError):
            yield expr, expr.args[-1] * expr.fdiff(len(expr.args))
    for arg in expr.args:
        yield from _effects(arg)
