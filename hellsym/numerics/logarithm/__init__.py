"""The one stable logarithm: a formula for log p in which floats can hold every step.

The result is an ordinary SymPy formula in recorded functions, such as ``log1p`` and ``log_Phi``,
so NumPy, Stan and PyTensor all evaluate the same thing.

``is_positive(e)`` may say that a formula is never negative; the more it knows, the plainer the
result. ``data`` are the symbols that stand for data. They may be exactly 0, as in 0⁰ = 1.
"""

from collections.abc import Callable, Collection

from sympy import Expr, S, Symbol

from hellsym.functions.record import below, choose
from hellsym.numerics.logarithm.reading import Stabiliser

__all__ = ["log_interval", "stable_log", "stable_value"]

IsPositive = Callable[[Expr], bool] | None


def stable_log(expr: Expr, is_positive: IsPositive = None, data: Collection[Symbol] = ()) -> Expr:
    """log |expr|, as a sum of as many terms as it has factors; −∞ where it is 0.

    >>> from sympy import erf, exp, gamma, symbols
    >>> a, x = symbols("a x", positive=True)
    >>> k, z = symbols("k z")
    >>> stable_log(x**a * exp(-x) / gamma(a + 1))
    a*log(x) - x - log_gamma(a + 1)
    >>> stable_log(1 + erf(z))
    log_Phi(sqrt(2)*z) + log(2)
    >>> stable_log((1 + k * z) ** (-1 / k - 1))
    -z*log1p_ratio(k*z) - log1p(k*z)
    """
    passes = Stabiliser(is_positive, data)
    return passes.log(passes.read(S(expr)))


def stable_value(expr: Expr, is_positive: IsPositive = None, data: Collection[Symbol] = ()) -> Expr:
    """The same value wherever it is real, without the usual cancellations and overflows.

    >>> from sympy import exp, symbols
    >>> k, z = symbols("k z")
    >>> stable_value((exp(k * z) - 1) / k)
    z*expm1_ratio(k*z)
    """
    return Stabiliser(is_positive, data).value(S(expr))


def log_interval(
    cdf_lo: Expr,
    cdf_hi: Expr,
    survival_lo: Expr,
    survival_hi: Expr,
    is_positive: IsPositive = None,
    data: Collection[Symbol] = (),
) -> Expr:
    """log P(lo < X ≤ hi), from the tail of the law that the interval is in."""
    passes = Stabiliser(is_positive, data)
    lower, upper = (
        passes.log(passes.read(S(e))) for e in (cdf_hi - cdf_lo, survival_lo - survival_hi)
    )
    if lower == upper:
        return lower
    return choose((lower, below(passes.value(S(cdf_lo)), S.Half)), otherwise=upper)
