"""The asymptotic lower bound on the Bayes risk: Theorem 1 of Shemyakin (2014), with a constant.

The Ziv–Zakai bound is ½∫h·(1 − TV(θ, θ+h)) dh, averaged over the prior. Le Cam's inequality gives
TV ≤ √(1 − exp(−n d²)) for large n, and with n·d² = s^α the bound becomes

    C(α) n^(−2/α) ∫π/I_H,    C(α) = ½∫₀^∞ s (1 − √(1 − exp(−s^α))) ds.

The steps h that matter have log(1/h) ≈ log(n)/α, so a factor log(1/ε)^m in d² turns n into
n·(log(n)/α)^m.
"""

import math
from collections.abc import Sequence
from typing import Any

from sympy import Dummy, Expr, Integral, S, Symbol, exp, factorial, log, oo, sqrt, zeta

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.engine import hellinger
from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import symbols_in
from hellsym.measures.answers import NoSuchMeasure, in_each_case
from hellsym.measures.observations import read_sample_size
from hellsym.measures.proper_priors import ProperPrior, mean
from hellsym.model import AnyModel
from hellsym.model.layout import where
from hellsym.model.reading import Names
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.integrals.definite import diverges, unevaluated
from hellsym.symbolic.integrals.eulerian import from_cumulants
from hellsym.symbolic.regimes.pieces import Piece, pieces
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain

_MOST_DERIVATIVES = 4  # beyond that the closed form is longer than the integral
_FEW_DIGITS = 4  # enough to see that an integral has a value


@time_limited
def risk_bound(
    model: AnyModel,
    prior: Any,
    n: Any,
    *,
    interest: Any = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Expr:
    """The asymptotic lower bound C(α) n^(−2/α) ∫π/I_H on the Bayes risk under squared error.

    Args:
        model: A model with one parameter.
        prior: A proper prior, in any form that ``posterior`` takes. It need not be normalised.
        n: The number of observations: a whole number or a symbol.
        interest: The parameter, beside the name of a kind of prior.
        timeout: Seconds allowed.

    >>> from sympy import exp, oo, pi, sqrt, symbols
    >>> x, mu, n = symbols("x mu n")
    >>> normal = hs.Model(exp(-(x - mu)**2/2)/sqrt(2*pi), x, params={mu: (-oo, oo)})
    >>> hs.risk_bound(normal, exp(-mu**2), n)
    2*(1 - log(2))/n
    """
    proper = ProperPrior(model, prior, interest)
    theta = proper.theta
    count = read_sample_size(n, Names(list(proper.domain.ranges), theta, n))
    if theta in symbols_in(count):
        raise InvalidModel(f"n={n!r} holds the parameter {theta}. Use another symbol.")
    h = hellinger(model, timeout=None)

    def work(cell: Cell, density: Sequence[Piece]) -> Expr:
        alpha, logs = (
            _constant_order(cell.put(e), density, theta, cell) for e in (h.alpha, h.log_power)
        )
        if logs != 0 and count == 1:
            raise NoSuchMeasure(
                "The bound for this model holds log(n), so it has no value at n = 1. "
                "It is a bound for large n: give one, or a symbol."
            )
        inverse = in_each_case(cell.put(h.information), lambda i_h: oo if i_h == 0 else 1 / i_h)
        spread = mean(density, inverse, theta, cell.domain)
        if diverges(spread) or (spread.has(Integral) and _has_no_value(spread, cell.domain)):
            raise NoSuchMeasure(
                f"The bound needs a finite ∫π/I_H, and with I_H = {1 / inverse} that integral "
                f"{'diverges' if diverges(spread) else 'is not found to converge'}"
                f"{where(cell)}. The risk may then fall more slowly than n^({-2 / alpha}). "
                "Give a prior with less mass where I_H is small."
            )
        size = cell.put(count)
        return risk_constant(alpha) * spread * (size * (log(size) / alpha) ** logs) ** (-2 / alpha)

    return proper.answer(work)


def _constant_order(order: Expr, density: Sequence[Piece], theta: Symbol, cell: Cell) -> Expr:
    """The one value that α, or the power of the logarithm, has wherever the prior has mass."""
    spans = (pieces(order, theta, lo, hi, cell.domain) for lo, hi, _ in density)
    first, *others = dict.fromkeys(piece.formula for span in spans for piece in span)
    if others or theta in symbols_in(first):
        raise NoSuchMeasure(
            f"The order of d², {order}, varies with {theta} where the prior has mass, so the risk "
            "has no single rate. Keep the prior to a range on which the order is constant."
        )
    return first


def _has_no_value(value: Expr, domain: Domain) -> bool:
    """Whether quadrature finds no value at a first point of the ranges."""
    return math.isnan(evaluate(value, domain.samples(1)[0], _FEW_DIGITS))


def risk_constant(alpha: Expr) -> Expr:
    """C(α).

    With k = 2/α a whole number, u = s^α turns the integral into a derivative of 1/a − B(a, 3/2) at
    a = 0. So 4·(−1)ᵏC is the k-th derivative of a·B(a, 3/2), whose logarithm has the derivatives
    ψ⁽ⁱ⁾(1) − ψ⁽ⁱ⁾(3/2), which are values of ζ.

    >>> risk_constant(S(2)), risk_constant(S(1)).evalf(6)
    ((1 - log(2))/2, 0.271692)
    """
    k = 2 / alpha
    if not (k.is_Integer and k <= _MOST_DERIVATIVES):
        s = Dummy("s") if any(symbol.name == "s" for symbol in symbols_in(alpha)) else Symbol("s")
        overlap = exp(-(s**alpha))  # 1 − √(1 − w) = w/(1 + √(1 − w)), in which nothing cancels
        return unevaluated(s * overlap / (1 + sqrt(1 - overlap)), s, S.Zero, oo) / 2
    slopes = [2 * log(2) - 2]
    slopes += [
        (-1) ** i * factorial(i) * ((2 ** (i + 1) - 2) * zeta(i + 1) - 2 ** (i + 1))
        for i in range(1, k)
    ]
    moment = factorial(k) * from_cumulants(lambda i, _: slopes[i - 1])(int(k), 0)
    return ((-1) ** k * moment / 4).expand().together()
