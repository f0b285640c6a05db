"""The incomplete beta function, by the methods of ``incomplete`` (the fraction is DLMF 8.17.22).

It takes both z and 1 − z, since either may be too small to find from the other.
"""

from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr, S, exp, log, sqrt

from hellsym.functions.gammas import gamma_of, log_gamma, log_rising
from hellsym.functions.incomplete import (
    SCIPY_ERROR,
    continued_fraction,
    decaying_integral,
    log_of_probability,
)
from hellsym.functions.logarithms import expm1, log1mexp, log1p
from hellsym.functions.power_series import past_a_dip
from hellsym.functions.record import Recorded, below, choose, only_where, record
from hellsym.functions.switches import larger

_FOUR = range(4, 5)
_LARGE_SHAPE = 100


class beta_i(Recorded):
    """I_z(a, b), the distribution function of the beta law, given z and 1 − z."""


class central_beta_i(Recorded):
    """I_z(a, b) for z below the mean, away from the tail."""


class log_beta_i(Recorded):
    """log I_z(a, b), given z and 1 − z."""


class log_lower_beta_i(Recorded):
    """``log_beta_i`` for z below the mean."""


class log_beta_front(Recorded):
    """log(zᵃ(1 − z)ᵇ/(a·B(a, b))), given z and 1 − z."""


def _central_beta(a: Expr, b: Expr, z: Expr) -> Expr:
    """One step of the recurrence in a, and the rest as an integral over t = z·e⁻ᵘ."""
    odds = z / (1 - z)
    length = 1 / (larger(a - b * odds, 0) + sqrt(1 + (b + 1) * odds * (1 + odds)))
    rest = decaying_integral(
        lambda u: exp((b - 1) * log1p(-odds * expm1(-u)) - (a + 1) * u), length
    )
    front = exp(log_beta_front(a, b, z, 1 - z))
    return only_where(below(0, a) & below(0, b), 1) * front * (1 + (a + b) * odds * rest)


def _log_beta_front(a: Expr, b: Expr, z: Expr, rest: Expr) -> Expr:
    log_rest = choose((log1p(-z), below(z, S.Half)), otherwise=log(rest))
    log_beta = choose(
        (log_gamma(a) - log_rising(b, a), below(a, b)), otherwise=log_gamma(b) - log_rising(a, b)
    )
    return a * log(z) + b * log_rest - log_beta - log(a)


def _log_lower_beta(a: Expr, b: Expr, z: Expr, rest: Expr) -> Expr:
    def numerator(k: int) -> Expr:
        m = k // 2
        top = -(a + m) * (a + b + m) if k % 2 else m * (b - m)
        return z * top / ((a + k - 1) * (a + k))

    fraction = continued_fraction(*((S.One, numerator(k)) for k in range(1, 19)), last=S.One)
    log_front = log_beta_front(a, b, z, rest)
    # The factor in front is that small only six standard deviations out, or where z is tiny.
    return choose(
        (log_front - log(fraction), below(log_front + larger(-log(b), 0), -20)),
        otherwise=log(central_beta_i(a, b, z)),
    )


def _log_beta_i(a: Expr, b: Expr, z: Expr, rest: Expr) -> Expr:
    return choose(
        (log_lower_beta_i(a, b, z, rest), below(z * (b + 1), rest * (a + 1))),
        otherwise=log1mexp(log_lower_beta_i(b, a, rest, z)),
    )


def _beta_between(a: Expr, b: Expr, lo: Expr, hi: Expr) -> Expr:
    if hi == 1:
        return beta_i(b, a, 1 - lo, lo) if lo != 0 else S.One
    return beta_i(a, b, hi, 1 - hi) - (beta_i(a, b, lo, 1 - lo) if lo != 0 else 0)


def _incomplete_beta(a: Expr, b: Expr, lo: Expr, hi: Expr) -> Expr:
    return gamma_of(a) * gamma_of(b) / gamma_of(a + b) * _beta_between(a, b, lo, hi)


def _i(ctx: Any, a: Any, b: Any, z: Any, rest: Any = None) -> Any:
    """I_z(a, b) in mpmath, whose own series cancels to thousands of digits at large shapes."""
    large = min(a, b) > _LARGE_SHAPE and 0 < z < 1
    if rest is None and not large:
        return ctx.betainc(a, b, 0, z, regularized=True)
    rest = ctx.fsub(1, z, exact=True) if rest is None else rest
    if z * (b + 1) > rest * (a + 1):
        return 1 - _i(ctx, b, a, rest, z if large else None)
    if not large:
        return _i(ctx, a, b, z)
    with ctx.extraprec(ctx.mag(a + b) + 10):  # DLMF 8.17.8
        series = ctx.hyp2f1(a + b, 1, a + 1, z, maxterms=10**6)
        return z**a * (1 - z) ** b / (a * ctx.beta(a, b)) * series


def _between(ctx: Any, a: Any, b: Any, lo: Any, hi: Any, regularized: bool = False) -> Any:
    """mpmath subtracts two integrals from 0, which cancel in an upper tail: that is mirrored."""
    if (lo == 0 and ctx.isnpint(a)) or (hi == 1 and ctx.isnpint(b)):
        raise ZeroDivisionError
    if 0 < lo < hi <= 1 and b > 0 and (hi == 1 or lo * (a + b) > a):
        a, b, lo, hi = b, a, ctx.fsub(1, hi, exact=True), ctx.fsub(1, lo, exact=True)
    with ctx.extraprec(max(ctx.mag(hi) - ctx.mag(hi - lo), 0) if 0 != hi != lo else 0):
        if min(a, b) <= _LARGE_SHAPE:
            with past_a_dip(ctx, b if 0.8 < hi < 1 else 0):  # where mpmath expands about 1
                return ctx.betainc(a, b, lo, hi, regularized=regularized)
        share = _i(ctx, a, b, hi) - _i(ctx, a, b, lo)
    return share if regularized else share * ctx.beta(a, b)


def _margins(a: Expr, b: Expr, lo: Expr, hi: Expr) -> list[Expr]:
    return [a if lo is S.Zero else lo, b if hi is S.One else 1 - hi, hi, 1 - lo]


record(
    sp.betainc,
    _between,
    normaliser=True,
    margins=_margins,
    arities=_FOUR,
    formula=_incomplete_beta,
    literal=(2, 3),
    stable=_incomplete_beta,
)
record(
    sp.betainc_regularized,
    partial(_between, regularized=True),
    normaliser=True,
    margins=_margins,
    arities=_FOUR,
    formula=_beta_between,
    literal=(2, 3),
    stable=_beta_between,
)

record(
    central_beta_i,
    _i,
    numpy="special.betainc",
    numpy_error=SCIPY_ERROR,
    stan="inc_beta",
    formula=_central_beta,
)
record(
    beta_i,
    _i,
    formula=lambda *args: exp(log_beta_i(*args)),
    log=lambda ln, *args: log_beta_i(*args),
    positive=True,
    complement=lambda a, b, z, rest: beta_i(b, a, rest, z),
)
record(
    log_beta_front,
    lambda ctx, a, b, z, rest: ctx.log(z**a * rest**b / (a * ctx.beta(a, b))),
    formula=_log_beta_front,
)
for _function, _formula in ((log_beta_i, _log_beta_i), (log_lower_beta_i, _log_lower_beta)):
    record(
        _function,
        lambda ctx, a, b, z, rest: log_of_probability(
            ctx, _i(ctx, a, b, z, rest), lambda: _i(ctx, b, a, rest, z)
        ),
        formula=_formula,
    )
