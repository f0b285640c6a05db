"""The integral of a formula over its pieces, or the finding that it diverges.

Inside a piece a formula is analytic, so only the two ends can make its integral diverge, and there
the leading term decides. Every function here may raise ``Unsettled``, for ``regimes`` to catch.
"""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import sympy
from mpmath import mag
from mpmath.libmp import fnan
from sympy import Add, Expr, Float, Function, Mul, S, Symbol, oo
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.evalf import evalf_table

from hellsym.expressions.calculus import outermost, substitute, symbols_in
from hellsym.numerics.arithmetic import Number, bits_for, context
from hellsym.numerics.quadrature import quadrature
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import Integral, Sum, expectations
from hellsym.symbolic.regimes.pieces import Piece, pieces
from hellsym.symbolic.signs.domain import Domain, Point

_NESTED_DIGITS = (9, 7, 5)
_INNER_DIGITS = 11
_FARTHEST = 10**5  # the binary exponent of a node


def definite(
    expr: Expr, x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool = False
) -> Expr:
    """The integral over (lo, hi), or the sum over the integers of [lo, hi].

    Where it diverges the result is ``oo`` or ``-oo``, and nan if it is ∞ − ∞.

    >>> from sympy import exp
    >>> from sympy.abc import t, x
    >>> domain = Domain({t: (0, oo)})
    >>> definite(exp(-t*abs(x)), x, -oo, oo, domain), definite(t/x**2, x, S(-1), S(1), domain)
    (2/t, oo)
    """
    parts = pieces(expr, x, lo, hi, domain, discrete)
    return expected([(part, S.One) for part in parts], x, domain, discrete)


def integrated_out(expr: Expr, symbol: Symbol, domain: Domain) -> Expr | None:
    """The integral over the range of one of the domain's symbols; ``None`` if it diverges."""
    symbols = list(domain.ranges)
    outer = Domain({s: domain.ranges[s] for s in symbols[: symbols.index(symbol)]}, domain.integers)
    value = definite(expr, symbol, *domain.ranges[symbol], outer)
    return None if diverges(value) else value


def diverges(value: Expr) -> bool:
    """Whether a result of this module stands for a divergent integral."""
    return value in (oo, -oo, S.NaN)


def expected(
    parts: Iterable[tuple[Piece, Expr]],
    x: Symbol,
    domain: Domain,
    discrete: bool = False,
    mass: Expr | None = None,
) -> Expr:
    """Σ ∫ formula·f over pairs of a piece and an f that is analytic on it; or ±oo, or nan.

    ``mass`` is the integral of the formula, if there is one piece and that is known.
    """
    parts = [(piece, f) for piece, f in parts if piece.formula != 0 and f != 0]
    if infinite := Add(*(_infinite_part(piece, f, x, domain, discrete) for piece, f in parts)):
        return infinite
    return total((convergent(piece, f, x, domain, discrete, mass) for piece, f in parts), domain)


def _infinite_part(piece: Piece, f: Expr, x: Symbol, domain: Domain, discrete: bool) -> Expr:
    lo, hi, formula = piece
    found = S.Zero
    for end in ends(x, lo, hi, domain):
        if (end.infinite or not discrete) and not end.integrable(f, formula):
            leads = (end.leading(factor) for factor in (formula, f))
            signs = [domain.decide(lead.coefficient) for lead in leads if lead is not None]
            found += oo * signs[0] * signs[1]
    return found


def convergent(
    piece: Piece,
    f: Expr,
    x: Symbol,
    domain: Domain,
    discrete: bool = False,
    mass: Expr | None = None,
) -> Expr:
    """∫ formula·f over one piece, where that is known to converge."""
    lo, hi, formula = piece
    if discrete and lo == hi:
        return substitute(formula * f, {x: lo})
    if holds_integral(formula * f, x):
        return unevaluated(formula * f, x, lo, hi, discrete)
    return expectations(formula, [f], x, lo, hi, domain, discrete, mass)[0]


def unevaluated(expr: Expr, x: Symbol, lo: Expr, hi: Expr, discrete: bool = False) -> Expr:
    """The integral or the sum, left for ``evalf``. The formula may have kinks and integrals."""
    kinds = (NestedIntegral, NestedSum) if holds_integral(expr, x) else (Integral, Sum)
    constant, rest = expr.as_independent(x, as_Add=False)
    return constant * kinds[discrete](rest, (x, lo, hi))


def holds_integral(expr: Expr, x: Symbol) -> bool:
    """Whether ``expr`` holds an integral or a sum that varies with x, so has no known expansion."""
    return any(x in symbols_in(part) for part in expr.atoms(ExprWithLimits))


def total(terms: Iterable[Expr], domain: Domain) -> Expr:
    """A tidy sum. Unevaluated terms stay apart, since their signs cost a quadrature."""
    terms = list(terms)
    if infinite := Add(*filter(diverges, terms)):
        return infinite
    terms = [term for each in terms for term in Add.make_args(each)]
    apart = [term for term in terms if term.has(ExprWithLimits)]
    closed = Add(*(term for term in terms if term not in apart))
    if any(term.has(NestedIntegral, NestedSum) for term in apart):
        # SymPy would refine the other terms in vain, in search of the digits that one lacks.
        apart = [Mul(*map(_coarse, Mul.make_args(term))) for term in apart]
    return Add(tidy(closed, domain), *apart)


def _coarse(factor: Expr) -> Expr:
    kind = {Integral: NestedIntegral, Sum: NestedSum}.get(type(factor))
    return factor if kind is None else kind(*factor.args)


class NestedIntegral(Integral):
    """An integral of integrals, which ``evalf`` gives to nine digits at most.

    More would take mpmath at every node of both levels, and minutes.
    """

    __slots__ = ()


class NestedSum(Sum):
    """A sum of integrals, likewise."""

    __slots__ = ()


def _opaque(inner: ExprWithLimits, x: Symbol) -> Expr:
    """An inner integral as a function of x, computed once at each node and in floats."""

    @cache
    def value(place: Expr) -> Number:
        if place and abs(mag(place)) > _FARTHEST:
            return math.nan
        return _quadrature(inner, {x: place}, _INNER_DIGITS)[0]

    class Inner(Function):  # type: ignore[misc]
        @classmethod
        def _should_evalf(cls, arg: Expr) -> int:
            return -1

        def _to_mpmath(self, prec: int, allow_ints: bool = True) -> Number:
            found = value(self.args[0])
            return context(prec).convert(found)  # this also restores the caller's precision

    return Inner(x)


def _quadrature(expr: ExprWithLimits, point: Point, digits: int) -> list[Number]:
    body, x, lo, hi = outermost(expr)
    if not point:
        held = (part for part in body.atoms(ExprWithLimits) if symbols_in(part) == {x})
        body = body.xreplace({part: _opaque(part, x) for part in held})
    return quadrature(body, x, lo, hi, [point], digits, isinstance(expr, sympy.Sum))


@lru_cache(maxsize=256)
def _nested_value(expr: ExprWithLimits) -> tuple[Float, int]:
    """The value and its bits. Fewer digits need less of the tails, where inner integrals fail."""
    for digits in _NESTED_DIGITS:
        (value,) = _quadrature(expr, {}, digits)
        if value == value:
            break
    return Float(value), bits_for(digits + 1)


def _nested_evalf(expr: ExprWithLimits, bits: int, options: dict[str, Any]) -> tuple[Any, ...]:
    """Tell SymPy the accuracy as well, so that it prints no digit that was not computed."""
    expr = expr.subs(options.get("subs", {}))
    if expr.free_symbols:
        raise NotImplementedError
    value, accuracy = _nested_value(expr)
    number = fnan if value is S.NaN else value._mpf_ if value else None
    return number, None, accuracy, None


evalf_table[NestedIntegral] = evalf_table[NestedSum] = _nested_evalf
