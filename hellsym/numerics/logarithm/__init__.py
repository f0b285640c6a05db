"""The one stable logarithm: a formula for log p in which floats can hold every step.

The result is an ordinary SymPy formula in recorded functions, such as ``log1p`` and ``log_Phi``,
so NumPy, Stan and PyTensor all evaluate the same thing.

``is_positive(e)`` may say that a formula is never negative; the more it knows, the plainer the
result. ``data`` are the symbols that stand for data. They may be exactly 0, as in 0⁰ = 1.
"""

from collections.abc import Collection
from itertools import permutations

from sympy import Basic, Expr, Integral, Piecewise, S, Symbol, log

from hellsym.functions.record import below, choose
from hellsym.numerics.logarithm.knowledge import IsPositive, is_steep
from hellsym.numerics.logarithm.reading import Stabiliser
from hellsym.numerics.logarithm.sums import log_subtract

__all__ = ["log_interval", "stable_log", "stable_value"]

Tails = tuple[Expr, Expr]
"""The probabilities below and above a place."""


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
    ends = (S(cdf_lo), S(survival_lo)), (S(cdf_hi), S(survival_hi))
    return _between(Stabiliser(is_positive, data), *ends)


def _between(passes: Stabiliser, lo: Tails, hi: Tails) -> Expr:
    if cases := _cases(*lo):
        return passes.by_case(cases, lambda given, end: _between(given, end, hi))
    if cases := _cases(*hi):
        return passes.by_case(cases, lambda given, end: _between(given, lo, end))
    if lo[1] == 0 or hi[0] == 0:  # beyond an end of the support
        return S.NegativeInfinity

    def logarithm(e: Expr) -> Expr:
        return passes.log(passes.read(e))

    def difference(a: Expr, b: Expr) -> Expr:
        if (whole := _one_integral(a - b)) is not None:
            return logarithm(whole)
        steep = is_steep(passes.read(a)) and not (a.has(Piecewise) or b.has(Piecewise))
        return log_subtract(logarithm(a), logarithm(b)) if steep else logarithm(a - b)

    if lo[0] == 0 or hi[1] == 0:
        return logarithm(hi[0] if lo[0] == 0 else lo[1])
    lower, upper = difference(hi[0], lo[0]), difference(lo[1], hi[1])
    if lower == upper:
        return lower
    is_low = below(logarithm(lo[0]), -log(2))
    if is_low.has(Piecewise):  # SymPy would multiply its cases out
        is_low = below(passes.value(lo[0]).replace(Piecewise, _with_a_default), S.Half)
    return choose((lower, is_low), otherwise=upper)


def _with_a_default(*cases: Basic) -> Expr:
    """A condition must hold or fail even on the border between two cases. Either tail is right."""
    return choose(*cases[:-1], otherwise=cases[-1].expr)


def _one_integral(difference: Expr) -> Expr | None:
    """A difference of two integrals that share an end, as the integral between their other ends."""
    for plus, minus in permutations(difference.atoms(Integral), 2):
        if difference == plus - minus and plus.function == minus.function:
            (x, a, b), (y, c, d) = plus.limits[-1], minus.limits[-1]
            if len(plus.limits) == len(minus.limits) == 1 and x == y and (a == c or b == d):
                return type(plus)(plus.function, (x, d, b) if a == c else (x, a, c))
    return None


def _cases(cdf: Expr, survival: Expr) -> list[tuple[Tails, Basic]]:
    """The two tails case by case, if they have the same cases."""
    if isinstance(cdf, Piecewise) and isinstance(survival, Piecewise):
        (lower, conditions), (upper, others) = (zip(*e.args, strict=True) for e in (cdf, survival))
        if conditions == others:
            return list(zip(zip(lower, upper, strict=True), conditions, strict=True))
    return []
