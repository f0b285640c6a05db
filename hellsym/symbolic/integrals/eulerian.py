"""Euler's two integrals, and their derivatives in the exponents.

    ∫₀^∞ u^(a−1) e^(−cu) du = Γ(a) c^(−a)        ∫₀¹ u^(a−1) (1−u)^(b−1) du = Γ(a) Γ(b) / Γ(a+b)

A factor log u is a derivative in a, and log(1−u) one in b. The derivatives of the logarithm of
either side are polygamma functions, and moments follow from those cumulants by one recursion.
At a pole of Γ the answer is the matching Laurent coefficient, which is the finite part.
"""

from collections.abc import Callable
from functools import cache
from math import comb, factorial

from sympy import Expr, Rational, S, betainc, hyper, oo

from hellsym.expressions.arithmetic import add, divide, multiply, negate, subtract
from hellsym.symbolic.integrals.moments import Anatomy, Moments, Power
from hellsym.symbolic.integrals.special import gamma_of, polygamma_of
from hellsym.symbolic.integrals.terms import is_natural
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import logarithm

_ABSENT = Power(S.Zero, 0, [])


def from_cumulants(cumulant: Callable[[int, int], Expr]) -> Callable[[int, int], Expr]:
    """The coefficients of ε^i δ^j in exp K, given the derivatives of K, with K(0, 0) = 0."""

    @cache
    def moment(i: int, j: int) -> Expr:
        if i == j == 0:
            return S.One
        m, n = (i - 1, j) if i else (0, j - 1)
        return add(
            *(
                multiply(multiply(comb(m, k) * comb(n, h), cumulant(i - k, j - h)), moment(k, h))
                for k in range(m + 1)
                for h in range(n + 1)
            )
        )

    def coefficient(i: int, j: int) -> Expr:
        return divide(moment(i, j), factorial(i) * factorial(j)) if min(i, j) >= 0 else S.Zero

    return coefficient


def gamma_integral(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p log(u)^m e^(−cu) on (0, ∞)."""
    frame, domain = moments.frame, moments.frame.constants
    if not f.has_rates(1) or (frame.lo, frame.hi) != (0, oo):
        return None
    a, c = f.p + 1, -f.rates[S.One]
    if domain.sign(c) != 1:
        return None

    def cumulant(i: int, _: int) -> Expr:
        return polygamma_of(i - 1, a, domain) - (logarithm(c, domain) if i == 1 else 0)

    coefficient = from_cumulants(cumulant)(f.logs + _is_pole(a), 0)
    return factorial(f.logs) * coefficient * gamma_of(a, domain) * frame.power(c, -a)


def _complement(f: Anatomy) -> tuple[Power, list[Power]]:
    """The power of 1 − u, and the other polynomials."""
    found = [power for power in f.sums.values() if power.coefficients == [1, -1]]
    return (found or [_ABSENT])[0], [power for power in f.sums.values() if power not in found]


def beta_integral(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p (1−u)^q log(u)^m log(1−u)^n on (0, 1)."""
    frame, domain = moments.frame, moments.frame.constants
    complement, others = _complement(f)
    if not f.is_algebraic or others or (frame.lo, frame.hi) != (0, 1):
        return None
    a, b, m, n = f.p + 1, complement.exponent + 1, f.logs, complement.logs

    def cumulant(i: int, j: int) -> Expr:
        own = polygamma_of(i + j - 1, b if j else a, domain) if not (i and j) else 0
        return subtract(own, polygamma_of(i + j - 1, add(a, b), domain))

    series, i, j = from_cumulants(cumulant), m + _is_pole(a), n + _is_pole(b)
    # Where 1/Γ(a + b) has a zero, it is a factor ε + δ.
    coefficient = (
        series(i - 1, j) + series(i, j - 1) if is_natural(negate(add(a, b))) else series(i, j)
    )
    return multiply(multiply(factorial(m) * factorial(n), coefficient), _beta(a, b, domain))


def _beta(a: Expr, b: Expr, domain: Domain) -> Expr:
    return divide(multiply(gamma_of(a, domain), gamma_of(b, domain)), gamma_of(add(a, b), domain))


def hypergeometric_integral(f: Anatomy, moments: Moments) -> Expr | None:
    """A beta integral cut short, or with one more factor: (A + Bu)^r for Gauss, e^(cu) for Kummer.

    Whole and half exponents are left to the rules that give elementary functions.
    """
    frame, domain = moments.frame, moments.frame.constants
    complement, others = _complement(f)
    powers = f.polynomials.values()
    if f.others or any(power.logs for power in powers) or not f.polynomials:
        return None
    a, b = f.p + 1, complement.exponent + 1
    elementary = all(isinstance(p.exponent, Rational) and p.exponent.q < 3 for p in powers)
    if (frame.lo, frame.hi) != (0, 1):
        inside = not (others or f.rates or elementary) and domain.nonnegative(frame.lo)
        return betainc(a, b, frame.lo, frame.hi) if inside and complement.exponent else None
    if domain.sign(a) != 1 or domain.sign(b) != 1:
        return None
    size = _beta(a, b, domain)
    if not others and f.rates.keys() == {1}:
        return size * hyper([a], [a + b], f.rates[S.One])
    if len(others) == 1 and len(others[0].coefficients) == 2 and not (f.rates or elementary):
        r, _, (constant, slope) = others[0]
        if not is_natural(-r - a - b):  # else a Möbius map removes the factor
            return size * constant**r * hyper([-r, a], [a + b], -slope / constant)
    return None


def _is_pole(order: Expr) -> bool:
    """Whether ∫₀ u^(order−1) du diverges with a whole exponent, which no continuation cures."""
    return bool(order.is_Integer and order.p <= 0)
