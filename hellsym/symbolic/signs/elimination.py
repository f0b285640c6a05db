"""The sign of a sum that does not factor.

Each proof removes the last symbol of the domain, and leaves questions about the earlier ones.
"""

from collections.abc import Iterator
from math import comb

from sympy import Abs, AccumBounds, Dummy, Expr, Max, Min, Poly, S, Symbol, oo

from hellsym.errors import HellsymError
from hellsym.expressions.arithmetic import add, multiply, power, rebuilt
from hellsym.expressions.calculus import derivative, gap, is_finite, size, substitute, symbols_in
from hellsym.functions import SMOOTH
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.quadrature.plain import plain_values
from hellsym.symbolic.signs.bounds import bounds, inside
from hellsym.symbolic.signs.polynomials import coefficients, factorise, generators_with, is_affine
from hellsym.symbolic.signs.ranges import Ranges
from hellsym.symbolic.signs.roots import crossings, cut
from hellsym.symbolic.signs.samples import samples
from hellsym.symbolic.signs.sets import (
    ANY,
    NEGATIVE,
    POSITIVE,
    SINGLE,
    ZERO,
    of_extreme,
    of_number,
    of_power,
    of_product,
    of_sum,
    opposite,
)

_LONGEST_SLOPE = 60  # leaves
_LOOKS = 8  # points at which a counterexample is sought
_NOISE = 1e-6  # a sum that is a smaller share of its terms may be a rounded zero


def by_elimination(expr: Expr, domain: Ranges, signs: int, cost: int) -> int:
    """Narrow ``signs`` by each proof that is worth its cost. ``None`` from one ends the search."""
    for proof, limit in _PROOFS:
        if signs in SINGLE:
            break
        if cost <= limit:
            if (found := proof(expr, domain)) is None:
                break
            signs &= found
    return signs or ANY


def _as_polynomial(expr: Expr, domain: Ranges) -> int | None:
    """A polynomial in the last symbol."""
    symbol = domain.last(expr)
    terms = coefficients(expr, symbol) if generators_with(expr, symbol) == [symbol] else None
    return ANY if terms is None else by_coefficients(terms, symbol, domain)


def by_coefficients(terms: list[Expr], symbol: Symbol, domain: Ranges) -> int:
    """Map the range to (0, ∞), where a polynomial has the sign that its coefficients share."""
    lo, hi, closed = domain.ends(symbol)
    if lo is -oo and hi is oo:
        above = _on_interval(terms, S.Zero, oo, True, domain)
        return above | _on_interval(terms, -oo, S.Zero, False, domain)
    signs = _on_interval(terms, lo, hi, closed, domain)
    return signs & _on_interval(terms, *domain.ranges[symbol], False, domain) if closed else signs


def _on_interval(terms: list[Expr], lo: Expr, hi: Expr, closed: bool, domain: Ranges) -> int:
    n = len(terms) - 1
    if n == 1 and not closed and (lo is not -oo or hi is not oo):
        return of_sum(domain.signs(value) for value in _at_the_ends(terms[0], terms[1], lo, hi))
    if lo is -oo:
        terms, lo, hi = [-c if k % 2 else c for k, c in enumerate(terms)], -hi, oo

    def weight(k: int, i: int) -> Expr:
        if hi is oo:  # the coefficient of uⁱ in (lo + u)ᵏ
            return multiply(comb(k, i), power(lo, k - i)) if i <= k else S.Zero
        splits = range(max(0, i - n + k), min(i, k) + 1)  # in (lo + hi·u)ᵏ (1 + u)ⁿ⁻ᵏ
        counts = ((comb(k, m) * comb(n - k, i - m), m) for m in splits)
        return add(*(multiply(multiply(c, power(lo, k - m)), power(hi, m)) for c, m in counts))

    found = []
    for i in range(n + 1):
        parts = (multiply(c, weight(k, i)) for k, c in enumerate(terms) if c is not S.Zero)
        found.append(domain.signs(add(*parts)))
        if of_sum(found) == ANY:
            return ANY
    at_ends = found[0] | (0 if hi is oo else found[-1])
    return of_sum(found) | (at_ends if closed else 0)


def _at_the_ends(intercept: Expr, slope: Expr, lo: Expr, hi: Expr) -> Iterator[Expr]:
    """What has the signs of a line at the two ends of an interval."""
    for end in (lo, hi):
        if end is oo or end is -oo:
            yield slope if end is oo else -slope
        else:
            yield intercept if end is S.Zero else add(intercept, multiply(slope, end))


def _by_counterexample(expr: Expr, domain: Ranges) -> int | None:
    """Give up early on a formula that is seen to take both signs, and look out for a zero."""
    if is_affine(expr):  # its values at the ends have been examined, and they decide
        return None
    points, suspects = samples(domain, _LOOKS), {}
    for point, *terms in zip(points, *(plain_values(t, points) for t in expr.args), strict=True):
        if abs(total := sum(terms)) > _NOISE * sum(map(abs, terms)):
            suspects[total > 0] = point
    if not suspects:
        return ZERO if domain.vanishes(expr) else ANY
    # Bare floats only suggest where to look, since they may have cancelled.
    if len(suspects) == 2 and evaluate(expr, suspects[True]) > 0 > evaluate(expr, suspects[False]):
        return None
    return ANY


def by_roots(expr: Expr, domain: Ranges) -> int:
    """Rewrite as a product of linear factors in the last symbol."""
    if not symbols_in(expr).issubset(domain.ranges):
        return ANY
    symbol = domain.last(expr)
    try:
        lead, roots = crossings(expr, symbol, domain)
    except HellsymError:
        return ANY
    linear = (of_power(by_coefficients([-r, S.One], symbol, domain), k) for r, k in roots.items())
    return of_product([domain.signs(lead), *linear])


def _by_last_bounds(expr: Expr, domain: Ranges) -> int:
    return by_bounds(expr, generators_with(expr, domain.last(expr)), domain)


def by_bounds(expr: Expr, generators: list[Expr], domain: Ranges) -> int:
    """Let one of the generators range freely between its bounds."""
    for generator in generators:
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


def _by_branches(expr: Expr, domain: Ranges) -> int:
    """a + b·Max(p, q) is the larger, or the smaller, of a + b·p and a + b·q."""
    generators = (g for term in expr.args for g in factorise(term)[1])
    corner = next((g for g in generators if isinstance(g, Abs | Max | Min)), None)
    terms = None if corner is None else coefficients(expr, corner)
    if corner is None or terms is None or len(terms) != 2 or not (side := domain.sign(terms[1])):
        return ANY
    options = (*corner.args, -corner.args[0]) if isinstance(corner, Abs) else corner.args
    each = [domain.signs(terms[0] + terms[1] * option) for option in options]
    return of_extreme(each, -side if isinstance(corner, Min) else side)


def _by_counting(expr: Expr, domain: Ranges) -> int:
    """Sturm's theorem, for a polynomial in one symbol."""
    symbol = domain.last(expr)
    lo, hi, _ = domain.ends(symbol)
    terms = coefficients(expr, symbol) or [expr]
    if not all(c.is_Rational for c in terms) or not (lo.is_Number and hi.is_Number):
        return ANY
    polynomial = Poly(terms[::-1], Dummy())
    if polynomial.count_roots(*(end if end.is_Rational else None for end in (lo, hi))):
        return ANY
    return of_number(polynomial.eval(samples(domain, 1)[0][symbol]).p)


def _by_slope(expr: Expr, symbol: Symbol, domain: Ranges, depth: int = 2) -> int:
    """A monotone formula lies between its values at the ends of the range."""
    slope = derivative(expr, symbol)
    if size(slope) > _LONGEST_SLOPE or not _is_continuous(expr, symbol, domain):
        return ANY
    number, factors = factorise(slope)
    parts, may_vanish = [of_number(number.p)], []
    for base, k in factors.items():
        signs = domain.without_slopes().signs(base)
        if signs == ANY and depth and base.is_Add and symbol in symbols_in(base):
            signs = _by_slope(base, symbol, domain, depth - 1)
        parts.append(of_power(signs, k))
        may_vanish += [base] if signs & ZERO and k > 0 else []
    direction = of_product(parts) & ~ZERO
    if direction not in (POSITIVE, NEGATIVE):
        return ANY
    lo, hi, closed = domain.ends(symbol)
    for end, side in ((lo, direction), (hi, opposite(direction))):
        if is_finite(value := _value_at(expr, symbol, end, domain)):
            signs = domain.signs(value)
            if not signs & opposite(side):
                strict = not signs & ZERO or (
                    not closed and all(_has_isolated_zeros(f, symbol, domain) for f in may_vanish)
                )
                return side if strict else side | ZERO
    return ANY


def _has_isolated_zeros(factor: Expr, symbol: Symbol, domain: Ranges) -> bool:
    """Whether no values of the other symbols make a formula 0 all along the range of one.

    A slope n·exp(−nx) is 0 for every x at n = 0, and there 1 − exp(−nx) is not positive. An
    analytic formula is safe from that if it, or its own slope, is not 0 at one place.
    """
    if symbols_in(factor) == {symbol}:
        return True
    lo, hi = domain.ranges[symbol]
    if hi is oo:
        place = S.Zero if lo is -oo else lo + 1
    else:
        place = hi - 1 if lo is -oo else (lo + hi) / 2
    values = (substitute(f, {symbol: place}) for f in (factor, derivative(factor, symbol)))
    return any(map(domain.without_slopes().sign, values))


def _value_at(expr: Expr, symbol: Symbol, end: Expr, domain: Ranges) -> Expr:
    """The limit at an end, part by part; nan where a part has none, or may be 0·∞.

    Plain substitution would not do: SymPy takes 0·0ᵃ and 0·∞ᵃ for 0, whatever the sign of a.
    """
    if symbol not in symbols_in(expr) or expr == symbol:
        return end if expr == symbol else expr
    args = [_value_at(arg, symbol, end, domain) for arg in expr.args]
    if S.NaN in args:
        return S.NaN
    if expr.is_Pow and not (expr.exp.is_Integer and expr.exp.p > 0) and not domain.sign(args[0]):
        return S.Zero if domain.sign(args[0]) == 0 and domain.sign(args[1]) == 1 else S.NaN
    if (expr.is_Add or expr.is_Mul) and (infinite := [z for z in args if z in (oo, -oo)]):
        if expr.is_Add:
            return infinite[0] if len(set(infinite)) == 1 else S.NaN
        return {1: oo, -1: -oo}.get(SINGLE.get(of_product(map(domain.signs, args)), 0), S.NaN)
    value = rebuilt(expr, args)
    if type(value) in SMOOTH:  # SymPy leaves expint(1, 0) standing, and two such would cancel
        (start, stop), z = SMOOTH[type(value)].domain, value.args[-1]
        if is_finite(z) and 0 in (domain.sign(gap(start, z)), domain.sign(gap(z, stop))):
            return S.NaN
    plain = value in (oo, -oo) or (is_finite(value) and not value.has(AccumBounds))
    return value if plain else S.NaN


def _is_continuous(expr: Expr, symbol: Symbol, domain: Ranges) -> bool:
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


def _by_turning_points(expr: Expr, domain: Ranges) -> int:
    """Cut the range where the slope changes sign, so that each part is monotone."""
    if not domain.slopes:
        return ANY
    symbol = domain.last(expr)
    # Any other symbol can be moved alone too, unless the end of a range moves with it.
    others = symbols_in(expr) - domain.bounding - {symbol}
    for free in [symbol, *(s for s in domain.ranges if s in others)]:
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
    (_by_branches, 200),
    (_by_last_bounds, 200),
    (by_roots, 120),
    (_by_counting, 120),
    (_by_turning_points, 80),
)
"""Each proof, with the largest sum that it is worth trying on: leaves × (1 + functions)."""
