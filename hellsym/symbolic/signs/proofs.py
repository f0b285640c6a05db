"""Proofs of sign on a domain.

SymPy cannot assume θ > 1, so signs are proved here, from the ranges. The answer is the *set* of
signs that a formula may take; it can be too large, never too small. Products, powers and
functions follow from their parts. A sum is factored, and each factor goes through ``_PROOFS``,
which remove the last symbol of the domain and leave questions about the earlier ones.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import comb
from typing import TYPE_CHECKING

from sympy import (
    Abs,
    AccumBounds,
    Add,
    Dummy,
    Expr,
    Integral,
    Max,
    Min,
    Poly,
    S,
    Symbol,
    exp,
    oo,
    polygamma,
    zeta,
)
from sympy import sign as signum
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import HellsymError
from hellsym.expressions.calculus import (
    derivative,
    gap,
    is_finite,
    size,
    substitute,
    symbols_in,
    with_own_variables,
)
from hellsym.functions.analysis import DEFINITIONS, SMOOTH
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.signs.polynomials import coefficients, factorise, generators_with
from hellsym.symbolic.signs.roots import bounds, crossings, cut, inside

if TYPE_CHECKING:
    from hellsym.symbolic.signs.domain import Domain

NEGATIVE, ZERO, POSITIVE = 1, 2, 4  # a set of signs is a union of these bits
ANY = NEGATIVE | ZERO | POSITIVE

_LONGEST_SLOPE = 60  # leaves


def of_number(value: float) -> int:
    """The sign of a number, as a set; nan may have any."""
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else ZERO if value == 0 else ANY


def _opposite(signs: int) -> int:
    return signs & ZERO | (NEGATIVE if signs & POSITIVE else 0) | (signs & NEGATIVE) * POSITIVE


def _product(factors: Iterable[int]) -> int:
    total = POSITIVE
    for signs in factors:
        if signs == ZERO:
            return ZERO
        total = (
            (total if signs & POSITIVE else 0)
            | (_opposite(total) if signs & NEGATIVE else 0)
            | signs & ZERO
        )
    return total


def _sum(terms: Iterable[int]) -> int:
    seen, zero = 0, ZERO
    for signs in terms:
        seen |= signs & ~ZERO
        zero &= signs
        if seen == NEGATIVE | POSITIVE:
            return ANY
    return seen | zero


def _even(signs: int) -> int:
    return signs & ZERO | (POSITIVE if signs != ZERO else 0)


def _power(signs: int, exponent: int) -> int:
    return signs if exponent % 2 else _even(signs)


def prove(expr: Expr, domain: Domain) -> int:
    """The signs that ``expr`` may take on the domain."""
    if expr.is_Rational:
        return of_number(expr.p)
    if expr.is_Atom and not expr.is_Symbol:
        return POSITIVE if expr.is_extended_positive else NEGATIVE if expr is -oo else ANY
    if expr.is_Symbol:
        return _by_coefficients([S.Zero, S.One], expr, domain) if expr in domain.ranges else ANY
    if expr.is_Mul:
        return _product(map(domain.signs, expr.args))
    if expr.is_Pow:
        base = domain.signs(expr.base)
        if expr.exp.is_Integer:
            return _power(base, expr.exp.p)
        return ANY if base & NEGATIVE or (base == ZERO and domain.sign(expr.exp) != 1) else base
    signs = _of_sum(expr, domain) if expr.is_Add else _of_function(expr, domain)
    if signs == ANY and not symbols_in(expr):
        return ZERO if domain.is_zero(expr) else of_number(evaluate(expr, {}, 50))
    return signs


def _of_function(expr: Expr, domain: Domain) -> int:
    kind, args = type(expr), expr.args
    if kind is exp:
        return POSITIVE
    if kind is Abs:
        return _even(domain.signs(args[0]))
    if kind is signum:
        return domain.signs(args[0])
    if kind in (Max, Min):
        each = [domain.signs(arg if kind is Max else -arg) for arg in args]
        best = (
            POSITIVE * any(s & POSITIVE for s in each)
            | ZERO * (POSITIVE not in each and any(s & ZERO for s in each))
            | NEGATIVE * all(s & NEGATIVE for s in each)
        )
        return best if kind is Max else _opposite(best)
    if kind is polygamma and args[0].is_Integer and args[0] and domain.sign(args[1]) == 1:
        return POSITIVE if args[0].p % 2 else NEGATIVE
    if kind is zeta and all(domain.sign(z) == 1 for z in (args[0] - 1, *args[1:])):
        return POSITIVE
    if isinstance(expr, ExprWithLimits):
        return _of_integral(expr, domain)
    if kind in DEFINITIONS:
        return domain.signs(DEFINITIONS[kind](*args))
    lo, hi = bounds(expr, domain)
    if kind in SMOOTH and not SMOOTH[kind].periodic:
        if lo is not -oo and domain.nonnegative(lo):
            return POSITIVE
        if hi is not oo and domain.nonnegative(-hi):
            return NEGATIVE
    return _by_roots(expr, domain) if symbols_in(expr) else ANY


def _of_integral(expr: Expr, domain: Domain) -> int:
    """An integral or a sum of an analytic formula has the sign that the formula keeps."""
    if not symbols_in(expr).issubset(domain.ranges):
        return ANY
    if not domain.ranges.keys().isdisjoint(expr.variables):
        expr = with_own_variables(expr)
    slack = int(not isinstance(expr, Integral))
    for variable, lo, hi in reversed(expr.limits):
        if domain.sign(gap(lo, hi) + slack) != 1:
            return ANY
        domain = domain.extended(variable, lo - slack, hi + slack, bool(slack))
    signs = domain.without_slopes().signs(expr.function)
    if signs == ANY or (slack and expr.limits[0][2] is not oo):
        return signs
    return signs & ~ZERO or ZERO


def _of_sum(expr: Expr, domain: Domain) -> int:
    for end in (oo, -oo):
        if end in expr.args:
            return domain.signs(end)
    signs = _sum(map(domain.signs, expr.args))
    if signs in (NEGATIVE, ZERO, POSITIVE) or not symbols_in(expr):
        return signs
    if not symbols_in(expr).issubset(domain.ranges):
        return signs
    number, factors = factorise(expr)
    if expr not in factors:
        parts = (_power(domain.signs(base), k) for base, k in factors.items())
        return signs & _product([of_number(number.p), *parts]) or ANY
    # The later proofs branch on every function and root, so they are kept for short sums.
    generators = {g for term in expr.args for g in factorise(term)[1]}
    functions = sum(bool(symbols_in(g)) and not g.is_Symbol for g in generators)
    return _by_proofs(expr, domain, signs, size(expr) * (1 + functions))


def insist(expr: Expr, domain: Domain) -> int:
    """The signs of a formula that is needed, with every proof tried on its long factors too."""
    number, factors = factorise(expr)
    parts = [of_number(number.p)]
    for base, k in factors.items():
        signs = domain.signs(base)
        if base.is_Add and symbols_in(base) and symbols_in(base).issubset(domain.ranges):
            signs = _by_proofs(base, domain, signs, 0)
        parts.append(_power(signs, k))
    return _product(parts)


def _by_proofs(expr: Expr, domain: Domain, signs: int, cost: int) -> int:
    for proof, limit in _PROOFS:
        if signs in (NEGATIVE, ZERO, POSITIVE):
            break
        if cost <= limit:
            if (found := proof(expr, domain)) is None:
                break
            signs &= found
    return signs or ANY


def _as_polynomial(expr: Expr, domain: Domain) -> int | None:
    """A polynomial in the last symbol."""
    symbol = domain.last(expr)
    terms = coefficients(expr, symbol) if generators_with(expr, symbol) == [symbol] else None
    return ANY if terms is None else _by_coefficients(terms, symbol, domain)


def _by_coefficients(terms: list[Expr], symbol: Symbol, domain: Domain) -> int:
    """Map the range to (0, ∞), where a polynomial has the sign that its coefficients share."""
    lo, hi, closed = domain.ends(symbol)
    if lo is -oo and hi is oo:
        return _on_interval(terms, S.Zero, oo, True, domain) | _on_interval(
            terms, -oo, S.Zero, False, domain
        )
    signs = _on_interval(terms, lo, hi, closed, domain)
    return signs & _on_interval(terms, *domain.ranges[symbol], False, domain) if closed else signs


def _on_interval(terms: list[Expr], lo: Expr, hi: Expr, closed: bool, domain: Domain) -> int:
    n = len(terms) - 1
    if lo is -oo:
        terms, lo, hi = [-c if k % 2 else c for k, c in enumerate(terms)], -hi, oo

    def weight(k: int, i: int) -> Expr:
        if hi is oo:  # the coefficient of uⁱ in (lo + u)ᵏ
            return comb(k, i) * lo ** (k - i) if i <= k else S.Zero
        splits = range(max(0, i - n + k), min(i, k) + 1)  # in (lo + hi·u)ᵏ (1 + u)ⁿ⁻ᵏ
        return Add(*(comb(k, m) * comb(n - k, i - m) * lo ** (k - m) * hi**m for m in splits))

    found = []
    for i in range(n + 1):
        found.append(domain.signs(Add(*(c * weight(k, i) for k, c in enumerate(terms) if c != 0))))
        if _sum(found) == ANY:
            return ANY
    at_ends = found[0] | (0 if hi is oo else found[-1])
    return _sum(found) | (at_ends if closed else 0)


def _by_counterexample(expr: Expr, domain: Domain) -> int | None:
    """Give up early on a formula that is seen to take both signs."""
    values = [evaluate(expr, point) for point in domain.samples(8)]
    if any(v > 1e-9 for v in values) and any(v < -1e-9 for v in values):
        return None
    return ZERO if not any(abs(v) > 1e-9 for v in values) and domain.is_zero(expr) else ANY


def _by_roots(expr: Expr, domain: Domain) -> int:
    """Rewrite as a product of linear factors in the last symbol."""
    if not symbols_in(expr).issubset(domain.ranges):
        return ANY
    symbol = domain.last(expr)
    try:
        lead, roots = crossings(expr, symbol, domain)
    except HellsymError:
        return ANY
    linear = (_power(_by_coefficients([-r, S.One], symbol, domain), k) for r, k in roots.items())
    return _product([domain.signs(lead), *linear])


def _by_bounds(expr: Expr, domain: Domain) -> int:
    """Let one function that holds the last symbol range freely between its bounds."""
    for generator in generators_with(expr, domain.last(expr)):
        terms = None if generator.is_Symbol else coefficients(expr, generator)
        if terms is None or generator.is_Add:
            continue
        lo, hi = bounds(generator, domain)
        closed = type(generator) in SMOOTH and SMOOTH[type(generator)].periodic
        if (lo, hi) != (-oo, oo):
            signs = _on_interval(terms, lo, hi, closed, domain)
            if signs != ANY:
                return signs
    return ANY


def _by_counting(expr: Expr, domain: Domain) -> int:
    """Sturm's theorem, for a polynomial in one symbol."""
    symbol = domain.last(expr)
    lo, hi, _ = domain.ends(symbol)
    terms = coefficients(expr, symbol) or [expr]
    if not all(c.is_Rational for c in terms) or not (lo.is_Number and hi.is_Number):
        return ANY
    if Poly(terms[::-1], Dummy()).count_roots(*(e if e.is_Rational else None for e in (lo, hi))):
        return ANY
    return of_number(evaluate(expr, domain.samples(1)[0], 50))


def _by_slope(expr: Expr, symbol: Symbol, domain: Domain, depth: int = 2) -> int:
    """A monotone formula lies between its values at the ends of the range."""
    slope = derivative(expr, symbol)
    if size(slope) > _LONGEST_SLOPE or not _is_continuous(expr, symbol, domain):
        return ANY
    number, factors = factorise(slope)
    parts = [of_number(number.p)]
    for base, k in factors.items():
        signs = domain.without_slopes().signs(base)
        if signs == ANY and depth and base.is_Add and symbol in symbols_in(base):
            signs = _by_slope(base, symbol, domain, depth - 1)
        parts.append(_power(signs, k))
    direction = _product(parts) & ~ZERO
    if direction not in (POSITIVE, NEGATIVE):
        return ANY
    lo, hi, closed = domain.ends(symbol)
    for end, side in ((lo, direction), (hi, _opposite(direction))):
        value = substitute(expr, {symbol: end})
        if is_finite(value) and not value.has(AccumBounds):
            signs = domain.signs(value)
            if not signs & _opposite(side):
                return side | (signs if closed else 0)
    return ANY


def _is_continuous(expr: Expr, symbol: Symbol, domain: Domain) -> bool:
    """Whether no pole and no jump lies inside the range of the symbol."""
    if expr.is_Atom or symbol not in symbols_in(expr):
        return True
    if expr.is_Pow:
        safe = (expr.exp.is_Integer and expr.exp.p > 0) or domain.sign(expr.base) in (1, -1)
    elif type(expr) in SMOOTH:
        safe = inside(expr.args[-1], SMOOTH[type(expr)].domain, domain)
    else:
        safe = expr.is_Add or expr.is_Mul
    return safe and all(_is_continuous(arg, symbol, domain) for arg in expr.args)


def _by_turning_points(expr: Expr, domain: Domain) -> int:
    """Cut the range where the slope changes sign, so that each part is monotone."""
    if not domain.slopes:
        return ANY
    symbol = domain.last(expr)
    linked = frozenset().union(
        *(symbols_in(end) for ends in domain.ranges.values() for end in ends)
    )
    for free in [symbol, *(s for s in domain.ranges if s in symbols_in(expr) - linked - {symbol})]:
        if (signs := _by_slope(expr, free, domain)) != ANY:
            return signs
    if not _is_continuous(expr, symbol, domain):
        return ANY
    try:
        turn = cut(derivative(expr, symbol), symbol, domain.without_slopes())
    except HellsymError:
        return ANY
    lo, hi = domain.ranges[symbol]
    if not is_finite(value := substitute(expr, {symbol: turn})):
        return ANY
    parts = (domain.extended(symbol, lo, turn), domain.extended(symbol, turn, hi))
    return domain.signs(value) | parts[0].signs(expr) | parts[1].signs(expr)


_PROOFS = (
    (_as_polynomial, 600),
    (_by_counterexample, 200),
    (_by_bounds, 200),
    (_by_roots, 120),
    (_by_counting, 120),
    (_by_turning_points, 80),
)
"""Each proof, with the largest sum that it is worth trying on: leaves × (1 + functions)."""
