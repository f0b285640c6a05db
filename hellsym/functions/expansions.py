"""The classical expansions of the functions at the ends of their domains (DLMF).

Each takes the number of terms, then the function's arguments, and ends in a ``Remainder``.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Add, Expr, Mul, S, exp, factorial, gamma, log, pi, rf, sin, sqrt

from hellsym.expressions.arithmetic import add, divide, log_of, multiply, negate, subtract
from hellsym.expressions.private import raw_call


class Remainder(sp.Function):  # type: ignore[misc]
    """Whatever is O(its argument): the end of a truncated series."""


def truncated(term: Callable[[int], Expr], count: int, step: Expr) -> Expr:
    """Σ term(k)·stepᵏ, cut off after ``count`` terms."""
    return Add(*(term(k) * step**k for k in range(count)), Remainder(step**count))


def upper_gamma_at_infinity(n: int, a: Expr, z: Expr) -> Expr:
    return z ** (a - 1) * exp(-z) * truncated(lambda k: rf(1 - a, k), n, -1 / z)


def lower_gamma_at_zero(n: int, a: Expr, z: Expr) -> Expr:
    return z**a * truncated(lambda k: 1 / (factorial(k) * (a + k)), n, -z)


def upper_gamma_at_zero(n: int, a: Expr, z: Expr) -> Expr:
    """At a = 0, −1, … the poles of Γ(a) and of one term cancel, and leave a log (DLMF 8.4.15)."""
    if not (a.is_Integer and a <= 0):
        return gamma(a) - lower_gamma_at_zero(n, a, z)
    others = truncated(lambda k: 1 / (factorial(k) * (a + k)) if a + k else S.Zero, n + 1, -z)
    return (-1) ** a / factorial(-a) * (sp.digamma(1 - a) - log(z)) - z**a * others


def erfc_at_infinity(n: int, z: Expr) -> Expr:
    return exp(-(z**2)) / (z * sqrt(pi)) * truncated(lambda k: rf(S.Half, k), n, -1 / z**2)


def stirling(n: int, z: Expr) -> Expr:
    tail = truncated(lambda k: sp.bernoulli(2 * k + 2) / ((2 * k + 2) * (2 * k + 1)), n - 1, z**-2)
    constant = divide(raw_call(log, multiply(2, pi)), 2)
    return add(multiply(subtract(z, S.Half), log_of(z)), negate(z), constant, divide(tail, z))


def polygamma_at_infinity(n: int, order: Expr, z: Expr) -> Expr:
    w = sp.Dummy(positive=True)
    known = stirling(n, w).replace(Remainder, lambda _: S.Zero).diff(w, order + 1)
    return known.xreplace({w: z}) + Remainder(z ** (-2 * n - order))


def hankel(n: int, order: Expr, step: Expr) -> Expr:
    def term(k: int) -> Expr:
        return Mul(*(4 * order**2 - (2 * i + 1) ** 2 for i in range(k))) / factorial(k)

    return truncated(term, n, step / 8)


def bessel_i_at_zero(n: int, order: Expr, z: Expr) -> Expr:
    return (z / 2) ** order * truncated(
        lambda k: 1 / (factorial(k) * gamma(order + k + 1)), n, z**2 / 4
    )


def bessel_k_at_zero(n: int, order: Expr, z: Expr) -> Expr:
    if not order.is_Integer:
        # Near an integer order the two series have poles that cancel; both are left in view.
        return (
            pi
            * (bessel_i_at_zero(n, -order, z) - bessel_i_at_zero(n, order, z))
            / (2 * sin(pi * order))
        )
    m, w = abs(order), z**2 / 4
    poles = Add(*(factorial(m - k - 1) / factorial(k) * (-w) ** k for k in range(m)))
    regular = truncated(
        lambda k: (sp.digamma(k + 1) + sp.digamma(m + k + 1)) / (factorial(k) * factorial(m + k)),
        n,
        w,
    )
    logs = -log(z / 2) * bessel_i_at_zero(n, m, z) + (z / 2) ** m * regular / 2
    return (z / 2) ** -m * poles / 2 + (-1) ** m * logs


def arctangent_at_zero(n: int, z: Expr) -> Expr:
    return z * truncated(lambda k: sp.Rational(1, 2 * k + 1), n, -(z**2))


def arccosine_at_one(n: int, z: Expr) -> Expr:
    def term(k: int) -> Expr:
        return rf(S.Half, k) / (factorial(k) * (2 * k + 1))

    return sqrt(2 * (1 - z)) * truncated(term, n, (1 - z) / 2)


def lower_gamma_at_large_order(n: int, a: Expr, z: Expr) -> Expr:
    return z**a * exp(-z) / a * truncated(lambda k: a**k / rf(a + 1, k), n, z / a)


def bessel_i_at_large_order(n: int, v: Expr, z: Expr) -> Expr:
    series = truncated(lambda k: v**k / (factorial(k) * rf(v + 1, k)), n, z**2 / (4 * v))
    return (z / 2) ** v / gamma(v + 1) * series


def bessel_k_at_large_order(n: int, v: Expr, z: Expr) -> Expr:
    series = truncated(lambda k: v**k / (factorial(k) * rf(v - k, k)), n, -(z**2) / (4 * v))
    return gamma(v) / 2 * (z / 2) ** -v * series


def kummer_at_zero(n: int, a: Expr, b: Expr, z: Expr) -> Expr:
    return truncated(lambda k: rf(a, k) / (rf(b, k) * factorial(k)), n, z)


def kummer_at_infinity(n: int, a: Expr, b: Expr, z: Expr) -> Expr:
    series = truncated(lambda k: rf(1 - a, k) * rf(b - a, k) / factorial(k), n, 1 / z)
    return gamma(b) / gamma(a) * exp(z) * z ** (a - b) * series


def cylinder_at_infinity(n: int, v: Expr, z: Expr) -> Expr:
    series = truncated(lambda k: rf(-v, 2 * k) / factorial(k), n, -1 / (2 * z**2))
    return exp(-(z**2) / 4) * z**v * series


def cylinder_at_minus_infinity(n: int, v: Expr, z: Expr) -> Expr:
    series = truncated(lambda k: rf(v + 1, 2 * k) / factorial(k), n, 1 / (2 * z**2))
    return sqrt(2 * pi) / gamma(-v) * exp(z**2 / 4) * (-z) ** (-v - 1) * series
