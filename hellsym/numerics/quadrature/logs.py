"""Functions of one float whose values are a sign and the logarithm of a size.

In that form a density keeps its digits far beyond the range of floats, and a product is a sum.
Each function here builds one such function from others.
"""

import math
from collections.abc import Callable

from sympy import Expr, beta, binomial, factorial

from hellsym.numerics.arithmetic import Arithmetic, Number
from hellsym.numerics.evaluate import Closure

SignedLog = Callable[[float], tuple[float, float]]

FLOAT_RANGE = 690  # of a logarithm


def signed_log(value: Number) -> tuple[float, float]:
    """The sign of a float or an mpf, and the log of its size."""
    if not value:
        return 0.0, -math.inf
    size = math.log(abs(value)) if isinstance(value, float) else value.context.log(abs(value))
    return (1.0 if value > 0 else -1.0), float(size)


def gamma_factors(e: Expr) -> list[tuple[Expr, int]]:
    """Γ, a factorial, a binomial or B as Π Γ(z)ᵏ: each z with its k."""
    if isinstance(e, binomial):
        n, k = e.args
        return [(n + 1, 1), (k + 1, -1), (n - k + 1, -1)]
    if isinstance(e, beta):
        return [(e.args[0], 1), (e.args[-1], 1), (e.args[0] + e.args[-1], -1)]
    return [(e.args[0] + (1 if isinstance(e, factorial) else 0), 1)]


def log_gamma(argument: Closure, exponent: int) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        z = argument(u)
        return (-1.0 if z < 0 and math.floor(z) % 2 else 1.0), exponent * math.lgamma(z)

    return result


def double_exponential(exponent: SignedLog) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        sign, size = exponent(u)
        return 1.0, sign * (math.exp(size) if size < FLOAT_RANGE or size != size else math.inf)

    return result


def expm1(exponent: SignedLog, factor: float) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        sign, size = exponent(u)
        if size < -40:
            return factor * sign, size
        z = sign * (math.exp(size) if size < FLOAT_RANGE or size != size else math.inf)
        return factor * sign, max(z, 0) + math.log(-math.expm1(-abs(z)))

    return result


def product(factors: list[SignedLog], floats: Arithmetic) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        sign, total, spread = 1.0, 0.0, 0.0
        for factor in factors:
            part, size = factor(u)
            sign *= part
            total += size
            spread += abs(size)
        if spread > 100 and sign:  # large logs that cancel, as in a gamma density of large shape
            floats.magnify(spread if spread < math.inf else 0, 1 + abs(total) / 30)
        return sign, total

    return result


def power(base: SignedLog, exponent: Closure, floats: Arithmetic) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        (sign, size), n = base(u), exponent(u)
        if abs(n) > 100:
            floats.magnify(abs(n), 1 + abs(n * size) / 30)
        return (sign if sign > 0 else math.pow(sign, n)), (n * size if n else 0.0)

    return result


def summed(terms: list[SignedLog], floats: Arithmetic) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        parts = [term(u) for term in terms]
        top = max([size for _, size in parts])
        if top == -math.inf:
            return 0.0, top
        total = sum([sign * math.exp(size - top) for sign, size in parts])
        floats.magnify(1, total)
        sign, size = signed_log(total)
        return sign, size + top

    return result
