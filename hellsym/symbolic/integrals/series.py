"""Sums over the integers, from the ratio of successive terms.

If t(x+1)/t(x) = z·Π(x + a)/Π(x + b), the sum is a hypergeometric function of z, and the sum
against a power of x is a combination of its derivatives. The few hypergeometric functions with a
shorter name (the exponential and binomial series, the logarithm, Gauss's sum) are given it.
"""

from math import comb, factorial

from sympy import (
    Expr,
    Mul,
    S,
    bernoulli,
    besseli,
    exp,
    gamma,
    harmonic,
    hyper,
    lerchphi,
    log,
    lowergamma,
    oo,
    polygamma,
    polylog,
    zeta,
)

from hellsym.expressions.calculus import size, substitute
from hellsym.symbolic.integrals.algebraic import in_terms_of, partial_fractions, whole_power
from hellsym.symbolic.integrals.lagrange import abel_sum
from hellsym.symbolic.integrals.moments import Anatomy, Moments, Rule
from hellsym.symbolic.integrals.terms import (
    HIGHEST_POWER,
    Frame,
    Stuck,
    as_formula,
    flat,
    is_natural,
    single,
)
from hellsym.symbolic.signs.polynomials import compact


def power_sum(f: Anatomy, moments: Moments) -> Expr | None:
    """z^x (A + Bx)^p: Bernoulli's polynomials, harmonic numbers, ζ and its relatives."""
    frame = moments.frame
    if f.others or f.rates.keys() - {1} or len(f.polynomials) > 1:
        return None
    p, logs, coefficients = next(iter(f.polynomials.values()), (S.Zero, 0, [S.Zero, S.One]))
    if logs or len(coefficients) != 2 or (f.rates and p.is_Integer and p >= -1):
        return None
    if frame.hi is not oo and not p.is_Integer:
        return None  # a difference of two infinite series says less than the finite sum itself
    offset, z = compact(coefficients[0] / coefficients[1]), f.geometric_ratio(frame)

    def tail(start: Expr) -> Expr:
        if start is oo:
            return S.Zero
        a = start + offset
        if z != 1:
            return z**start * (polylog(-p, z) / z if a == 1 else lerchphi(z, -p, a))
        if is_natural(p):
            return -bernoulli(p + 1, a) / (p + 1)
        if frame.hi is not oo and offset.is_Integer:
            return -harmonic(a - 1, -p)
        if p == -1:  # the finite part: the log of the cut-off cancels in a sum that converges
            return -polygamma(0, a)
        return zeta(-p) if a == 1 else zeta(-p, a)

    return coefficients[1] ** p * (tail(frame.lo) - tail(frame.hi + 1))


def _ratio(f: Anatomy, frame: Frame) -> tuple[list[Expr], list[Expr], Expr]:
    """The a, the b and the z of the ratio of successive terms, leaving out a whole power of x."""
    z = f.geometric_ratio(frame)
    roots: dict[Expr, Expr] = {}

    def include(a: Expr, k: Expr) -> None:
        roots[flat(a)] = roots.get(flat(a), S.Zero) + k

    for base, (k, logs, line) in f.polynomials.items():
        if logs or len(line) != 2 or not k.is_Integer or (base != frame.u and k > 0):
            raise Stuck
        if k < 0:
            include(line[0] / line[1] + 1, k)
            include(line[0] / line[1], -k)
    for base, k in f.others.items():
        argument = frame.polynomial(base.args[0]) if isinstance(base, gamma) else None
        if not argument or len(argument) != 2 or not (argument[1].is_Integer and k.is_Integer):
            raise Stuck
        a, n = argument
        z *= n ** (n * k)
        for j in range(min(n, 0), max(n, 0)):
            include((a + j) / n, k if n > 0 else -k)
    upper, lower = ([a for a, k in roots.items() for _ in range(s * k)] for s in (1, -1))
    return upper, lower, z


def hypergeometric_sum(f: Anatomy, moments: Moments) -> Expr | None:
    """xⁿ times a term whose ratio is rational in x. A rational term is left to be parted."""
    frame = moments.frame
    if f.is_algebraic:
        return None
    if f.rates.keys() - {1} or any(b.is_Add and is_natural(k) for b, k in f.monomial):
        return None
    upper, lower, z = _ratio(f, frame)
    if f.p > 0 and f.sums:  # divide, or each power of x would have a series of its own
        return in_terms_of(next(iter(f.sums)), f, moments)
    n = max(int(f.p), 0)
    term = as_formula({f.monomial - single(frame.u, S(n)): S.One})

    def tail(start: Expr) -> Expr:
        first, head = substitute(term, {frame.u: start}), S.Zero
        whole = [int(b + start) for b in lower if is_natural(b + start - 1)]
        steps = min(whole, default=0) - 1  # back to where the series has its natural beginning
        blocked = any(is_natural(a + start - 1) and a + start <= steps for a in upper)
        tops, bottoms = [*upper], [*lower]
        if 0 <= steps <= HIGHEST_POWER and not blocked:
            for _ in range(steps):
                start -= 1
                first *= Mul(*(start + b for b in lower)) / (z * Mul(*(start + a for a in upper)))
                head += first * start**n
            bottoms.remove(1 - start)
        else:
            tops.append(1 - start)
        total, weight = S.Zero, S.One
        for k in range(n + 1):  # xⁿ as a sum of falling factorials, each a derivative in z
            difference = sum((-1) ** (k - j) * comb(k, j) * (start + j) ** n for j in range(k + 1))
            a, b = ([flat(c + start + k) for c in row] for row in (tops, bottoms))
            if weight * difference != 0:
                total += weight * difference * _hypergeometric(a, b, z, frame) / factorial(k)
            weight *= z * Mul(*a) / Mul(*b)
        return first * total - head

    ends = frame.hi is oo or any(compact(a + frame.hi) is S.Zero for a in upper)
    total = tail(frame.lo) - (0 if ends else tail(frame.hi + 1))
    # A series without a name says less than a sum of so many terms itself.
    return None if (frame.hi - frame.lo).is_Integer and total.has(hyper) else total


def _hypergeometric(upper: list[Expr], lower: list[Expr], z: Expr, frame: Frame) -> Expr:
    """The hypergeometric function, by a shorter name where it has one."""
    domain = frame.constants
    match upper, lower:
        case [], []:
            return exp(z)
        case [a], []:
            return frame.power(1 - z, -a)
        case [], [b] if domain.sign(z) == 1:
            return gamma(b) * z ** ((1 - b) / 2) * besseli(b - 1, 2 * frame.power(z))
        case [S.One], [b] if domain.sign(z) == 1 == domain.sign(b - 1):
            return (b - 1) * z ** (1 - b) * exp(z) * lowergamma(b - 1, z)
        case [S.One, S.One], [b] if b == 2:
            return -log(1 - z) / z
        case [a, b], [c] if z == 1:
            if domain.sign(c) == 1:
                return gamma(c) * gamma(c - a - b) / (gamma(c - a) * gamma(c - b))
            if domain.is_integer(a) or domain.is_integer(b):  # the series ends; reflect each Γ
                return gamma(1 - c + a) * gamma(1 - c + b) / (gamma(1 - c) * gamma(1 - c + a + b))
    if len(upper) > len(lower) + 1:
        raise Stuck
    return hyper(*([min(c, compact(c), key=size) for c in row] for row in (upper, lower)), z)


SUM_RULES: tuple[Rule, ...] = (
    power_sum,
    abel_sum,
    hypergeometric_sum,
    whole_power,
    partial_fractions,
)
