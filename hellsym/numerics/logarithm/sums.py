"""The logarithm of a sum, from the logarithms of its terms."""

from functools import reduce

from sympy import Add, Dummy, Expr, S, exp, expand_mul, factor_terms

from hellsym.expressions.calculus import size
from hellsym.functions import logarithms as fn
from hellsym.functions.switches import larger, magnitude

_LEAST = S(-1e300)  # stands in for the logarithm of 0, which cannot be subtracted


def log_add(a: Expr, b: Expr) -> Expr:
    """log(eᵃ + eᵇ)."""
    common = _shared(a, b)
    return common + fn.logaddexp(a - common, b - common)


def log_subtract(a: Expr, b: Expr) -> Expr:
    """log |eᵃ − eᵇ|. Where a − b simplifies, as λ·hi − λ·lo does, it is formed without loss."""
    common = _shared(a, b)
    a, b = a - common, b - common
    gap = factor_terms(a - b)
    if gap.is_Mul and size(gap) < size(a) + size(b) and not gap.has(exp):
        return common + larger(a, b) + fn.log1mexp(-magnitude(gap))
    return common + fn.logdiffexp(a, b)


def single_term(gap: Expr) -> Expr | None:
    """c·log(eᵖ + eᵠ) − c·p as c·log(1 + eᵠ⁻ᵖ), if a difference of two logarithms is just that."""
    for total in sorted(gap.atoms(fn.logaddexp), key=str):
        for p, q in (total.args, total.args[::-1]):
            term = expand_mul(gap.xreplace({total: p + (excess := Dummy())}))
            if not term.is_Add:
                return term.xreplace({excess: fn.logaddexp(0, q - p)})
    return None


def scaled_sum(coefficients: list[Expr], logs: list[Expr]) -> tuple[Expr, Expr]:
    """Σ c·eˡ as the largest l, and the sum without that factor."""
    top = reduce(larger, dict.fromkeys(logs if 0 in logs else [*logs, _LEAST]))
    pairs = zip(coefficients, logs, strict=True)
    return top, Add(*(c * exp(own - top, evaluate=False) for c, own in pairs))


def _shared(a: Expr, b: Expr) -> Expr:
    return Add(*(term for term in Add.make_args(a) if term in Add.make_args(b)))
