"""The derivatives of ζ, and the Bose and Fermi integrals that lead to them."""

from math import factorial

from sympy import Add, Basic, Derivative, Dummy, Expr, Mul, Poly, S, Subs, exp, gamma, oo, zeta

from hellsym.expressions.calculus import derivative
from hellsym.functions.gammas import zeta_derivative
from hellsym.symbolic.integrals.moments import Anatomy, Moments
from hellsym.symbolic.integrals.terms import ONE, is_natural
from hellsym.symbolic.signs.polynomials import compact


def with_zeta_derivatives(e: Expr) -> Expr:
    """``e`` with each unevaluated derivative of ζ written as a `zeta_derivative`."""

    def is_one(part: Basic) -> bool:
        return isinstance(part, Derivative) and part.expr == zeta(part.variables[0])

    if not e.has(Derivative):
        return e
    e = e.replace(is_one, lambda d: zeta_derivative(d.derivative_count, d.variables[0]))
    return e.replace(
        lambda part: isinstance(part, Subs) and not part.has(Derivative), lambda part: part.doit()
    )


def bose_integral(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p log(u)^m e^(cu) / (e^(ku) ± 1)ⁿ on (0, ∞), as a binomial series of gamma integrals."""
    frame = moments.frame
    if (frame.lo, frame.hi) != (0, oo) or f.sums or f.rates.keys() - {1} or len(f.others) != 1:
        return None
    ((base, exponent),) = f.others.items()
    terms = dict(frame.terms(base)) if base.is_Add else {}
    constant = terms.pop(ONE, None)
    if f.p.is_Integer or not is_natural(-exponent) or constant is None or len(terms) != 1:
        return None  # a whole p is a derivative of a beta integral
    ((monomial, lead),) = terms.items()
    k = dict(monomial).get(exp(frame.u, evaluate=False)) if len(monomial) == 1 else None
    sign, n = compact(-constant / lead), int(-exponent)
    if k is None or frame.constants.sign(k) != 1 or sign not in (1, -1):
        return None
    start = compact(n - f.rates.get(S.One, S.Zero) / k)
    if not is_natural(start - 1):
        return None
    q, j = Dummy(), Dummy()
    weights = Poly(Mul(*(j - start + i for i in range(1, n))) / factorial(n - 1), j)

    def tail(s: Expr) -> Expr:
        """Σ sign^(j − start) j^(−s), from j = start."""
        whole = zeta(s) * (1 if sign == 1 else 2 ** (1 - s) - 1)
        return sign**start * (whole - Add(*(sign**i * S(i) ** -s for i in range(1, start))))

    value = gamma(q) * k**-q * Add(*(c * tail(q - i) for (i,), c in weights.terms()))
    for _ in range(f.logs):
        value = with_zeta_derivatives(derivative(value, q))
    return value.xreplace({q: f.p + 1}) / lead**n
