"""Powers and logarithms of polynomials, on any range: the elementary antiderivatives.

Whole powers are rewritten in terms of the awkward factor, and two denominators are parted by
Bézout's identity. What is left is a power of one linear or one quadratic polynomial.
"""

from functools import lru_cache
from itertools import combinations
from math import perm

from sympy import Add, Expr, Poly, S, Symbol, asin, asinh, atan, binomial, log, oo, pi, sqrt

from hellsym.expressions.arithmetic import add, divide, multiply, power
from hellsym.symbolic.integrals.moments import Anatomy, Moments, Power
from hellsym.symbolic.integrals.terms import (
    HIGHEST_POWER,
    ONE,
    Frame,
    Stuck,
    collected,
    is_natural,
    single,
)
from hellsym.symbolic.signs.polynomials import compact
from hellsym.symbolic.signs.powers import logarithm

_MOST_COEFFICIENTS = 7  # of two denominators together; the fractions of more are too long to use


def _value(factor: Power, end: Expr) -> Expr:
    return compact(Add(*(c * end**k for k, c in enumerate(factor.coefficients))))


def _log_size(z: Expr, frame: Frame) -> Expr:
    """log |z|."""
    sign = frame.constants.sign(z)
    return logarithm(sign * z, frame.constants) if sign else log(abs(z))


def by_parts(a: Expr, m: int, log_u: Expr) -> Expr:
    """∫ u^(a−1) log(u)^m du, divided by uᵃ."""
    tops = (multiply((-1) ** k * perm(m, k), power(log_u, m - k)) for k in range(m + 1))
    return add(*(divide(top, power(a, k + 1)) for k, top in enumerate(tops)))


def linear_power(f: Anatomy, moments: Moments) -> Expr | None:
    """L^p log(L)^m for one linear L."""
    frame = moments.frame
    if not f.is_algebraic or len(f.polynomials) > 1:
        return None
    (line,) = f.polynomials.values() or [Power(S.Zero, 0, [S.Zero, S.One])]
    a, m = line.exponent + 1, line.logs
    if len(line.coefficients) != 2 or (
        f.sums and is_natural(a - 1) and oo in (-frame.lo, frame.hi)
    ):
        return None
    rate = line.coefficients[1]

    def antiderivative(end: Expr) -> Expr:
        z = end if end in (oo, -oo) else _value(line, end)
        if z in (oo, -oo, S.Zero):
            return _log_size(rate, frame) ** (m + 1) / (m + 1) if a is S.Zero else S.Zero
        size = _log_size(z, frame) if m or a is S.Zero else S.One
        if a is S.Zero:
            return size ** (m + 1) / (m + 1)
        return multiply(frame.power(z, a), by_parts(a, m, size))

    return divide(moments.between(antiderivative), rate)


def whole_power(f: Anatomy, moments: Moments) -> Expr | None:
    """Write a whole power of a sum, or of u, in terms of the linear factor that is awkward."""
    frame = moments.frame
    awkward = [b for b, p in f.polynomials.items() if p.logs or not is_natural(p.exponent)]
    lines = [b for b in awkward if len(f.polynomials[b].coefficients) == 2]
    target = lines[0] if lines and f.is_algebraic and frame.u not in lines else frame.u
    exponents = {base: factor.exponent for base, factor in f.polynomials.items()} | f.others
    for base, k in exponents.items():
        if base == target or not (is_natural(k) and 0 < k.p <= HIGHEST_POWER):
            continue
        if base.is_Add:
            return moments.replacing(f.monomial, base, frame.terms(base))
        if base == frame.u:
            return in_terms_of(target, f, moments)
    return None


def in_terms_of(line: Expr, f: Anatomy, moments: Moments) -> Expr:
    """The integral, with one factor u written as (L − a)/b, for the linear factor L = a + bu."""
    a, b = f.polynomials[line].coefficients
    terms = collected([(single(line), 1 / b), (ONE, -a / b)])
    return moments.replacing(f.monomial, moments.frame.u, terms)


def partial_fractions(f: Anatomy, moments: Moments) -> Expr | None:
    """Part two denominators P and Q by 1 = S·P + T·Q."""
    below = [b for b, p in f.polynomials.items() if p.exponent.is_Integer and p.exponent < 0]
    for p, q in combinations(below, 2):
        first, second = f.polynomials[p].coefficients, f.polynomials[q].coefficients
        if len(first) == len(second) == 2:
            resultant = compact(first[0] * second[1] - first[1] * second[0])
            s, t = second[1] / resultant, -first[1] / resultant
        elif len(first) + len(second) <= _MOST_COEFFICIENTS and (
            found := _bezout(p, q, moments.frame.u)
        ):
            s, t = found
        else:
            return None
        return Add(
            *(
                compact(c) * moments.of(f.monomial, (base, 1), *monomial)
                for base, cofactor in ((p, s), (q, t))
                for monomial, c in moments.frame.terms(cofactor).items()
            )
        )
    return None


@lru_cache(maxsize=64)
def _bezout(p: Expr, q: Expr, u: Symbol) -> tuple[Expr, Expr] | None:
    s, t, divisor = Poly(p, u).to_field().gcdex(Poly(q, u).to_field())
    return (s.as_expr(), t.as_expr()) if divisor.is_one else None


def quadratic_power(f: Anatomy, moments: Moments) -> Expr | None:
    """uⁿ Q^p for one quadratic Q = A + Bu + Cu², by the classical recursions."""
    if not f.is_algebraic or len(f.sums) != 1 or f.logs or not is_natural(f.p):
        return None
    ((base, factor),) = f.sums.items()
    if len(factor.coefficients) != 3 or factor.logs or not (2 * factor.exponent).is_Integer:
        return None
    frame, here, p = moments.frame, f.monomial, factor.exponent
    (a, b, c), u = factor.coefficients, frame.u
    if f.p > 1:
        shifts = [(1, [(base, 1), (u, -2)]), (-a, [(u, -2)]), (-b, [(u, -1)])]
        return Add(*(k * moments.of(here, *shift) for k, shift in shifts if k != 0)) / c

    def edge(j: int, q: Expr) -> Expr:
        """[(Q′)^j Q^q] between the ends."""

        def at(end: Expr) -> Expr:
            if not end.is_infinite:
                if (z := _value(factor, end)) is S.Zero:
                    return S.Zero
                return (b + 2 * c * end) ** j * frame.power(z, q)
            k = q + S(j) / 2
            if k > 0 and b is not S.Zero:
                raise Stuck
            if not is_natural(k):
                return S.Zero
            return (2 * c if end is oo else -2 * c) ** j * c ** (q - k) * a**k * binomial(q, k)

        return moments.between(at)

    def log_at(end: Expr) -> Expr:
        return _log_size(c if end.is_infinite else _value(factor, end), frame)

    if f.p == 1:
        rest = b * moments.of(here, (u, -1)) if b is not S.Zero else S.Zero
        whole = edge(0, p + 1) / (p + 1) if p != -1 else moments.between(log_at)
        return (whole - rest) / (2 * c)
    discriminant = compact(4 * a * c - b**2)
    if p > -S.Half:
        return (edge(1, p) + p * discriminant * moments.of(here, (base, -1))) / (
            2 * c * (2 * p + 1)
        )
    if p < -1:
        higher = 2 * c * (2 * p + 3) * moments.of(here, (base, 1)) if 2 * p != -3 else 0
        return (higher - edge(1, p + 1)) / ((p + 1) * discriminant)
    return _inverse_function(factor, discriminant, moments)


def _inverse_function(factor: Power, discriminant: Expr, moments: Moments) -> Expr | None:
    """∫ du/Q and ∫ du/√Q."""
    frame, (_, b, c) = moments.frame, factor.coefficients
    sign, leading = frame.constants.sign(discriminant), frame.constants.sign(c)
    if not (sign and leading):
        return None
    root = frame.power(sign * discriminant)

    def antiderivative(end: Expr) -> Expr:
        z = leading * end if end.is_infinite else compact((b + 2 * c * end) / root)
        if factor.exponent == -1 and sign > 0:
            return 2 * atan(z) / root
        if factor.exponent == -1:
            return S.Zero if z.is_infinite else _log_size(compact((z - 1) / (z + 1)), frame) / root
        if leading < 0:
            return -asin(z) / frame.power(-c)
        if z.is_infinite:
            raise Stuck
        whole = asinh(z) if sign > 0 else _log_size(z + sqrt(z**2 - 1), frame)
        return whole / frame.power(c)

    return moments.between(antiderivative)


def poisson_kernel(f: Anatomy, moments: Moments) -> Expr | None:
    """log(P)/Q on the line, for positive quadratics: log |P| is harmonic above the axis."""
    frame = moments.frame
    powers = list(f.polynomials.values())
    tops, bottoms = [p for p in powers if p.logs == 1], [p for p in powers if p.exponent == -1]
    if not (f.is_algebraic and len(f.monomial) == 2 and tops and bottoms):
        return None
    if (frame.lo, frame.hi) != (-oo, oo) or any(len(p.coefficients) != 3 for p in powers):
        return None
    (m, s, c), (n, t, d) = (
        (-b / (2 * c), frame.power(a / c - b**2 / (4 * c**2)), c)
        for a, b, c in (tops[0].coefficients, bottoms[0].coefficients)
    )
    return pi * log(c * (compact(m - n) ** 2 + (s + t) ** 2)) / (d * t)
