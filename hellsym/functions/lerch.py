"""Lerch's transcendent and the polylogarithm."""

from typing import Any

import sympy as sp
from sympy import Expr, S, exp, log, oo, pi

from hellsym.functions.logarithms import expm1
from hellsym.functions.record import Recorded, below, choose, only_where, record
from hellsym.functions.switches import larger, magnitude

_MOST_CANCELLED = 10**6
_BITS_OF_AN_ORDER = 4  # at z = −¾, each unit of −s cancels 3.5 bits


class positive_lerch(Recorded):
    """Lerch's Σ zᵏ/(a + k)ˢ, for 0 ≤ z < 1."""


def _positive_lerch(z: Expr, s: Expr, a: Expr) -> Expr:
    """For 0 < z < 1 and a > 0: 20 terms, and the rest by the Abel–Plana formula."""
    k, step, start = sp.Dummy("k"), sp.Rational(1, 16), a + 20
    t, rate = exp(k * step - exp(-k * step)), -log(magnitude(z))
    dt = t * (1 + exp(-k * step)) * step
    length = 1 / (rate + 1 / start)
    along = length * dt * exp(-rate * length * t - s * log(start + length * t), evaluate=False)
    angle = rate * t + s * sp.atan(t / start)
    across = 2 * dt * sp.sin(angle) * exp(-s * log(start**2 + t**2) / 2) / expm1(2 * pi * t)
    rest = start**-s / 2 + sp.Sum(along, (k, -64, 320)) + sp.Sum(across, (k, -64, 40))
    terms = sp.Sum(z**k * (a + k) ** -s, (k, 0, 19))
    steep = larger(-s, rate)
    return choose(
        (oo, below(720, steep * (log(steep / rate) - 1) - rate)),  # by its largest term alone
        # At a very negative s the terms peak late, and more narrowly than the rule's steps.
        (S.NaN, below(s, -150) | (below(s, -12) & below(magnitude(z), S.One / 16))),
        (terms, below(magnitude(z), S.One / 16)),
        (terms + z**20 * rest, below(0, z) & below(z, 1 - S(10) ** -7)),
        (terms + z**20 * (rest + sp.Sum(along, (k, 321, 660))), below(0, z) & below(z, 1)),
        otherwise=S.NaN,
    )


def _lerch(z: Expr, s: Expr, a: Expr) -> Expr:
    """For a negative z, the even terms less the odd ones, unless too many digits cancel."""
    even, odd = positive_lerch(z**2, s, a / 2), -z * positive_lerch(z**2, s, (a + 1) / 2)
    sound = only_where(below(magnitude(even), _MOST_CANCELLED * magnitude(even - odd)), 1)
    return choose((positive_lerch(z, s, a), below(0, z)), otherwise=sound * (even - odd) / 2**s)


def _with_cancelled_bits(ctx: Any, z: Any, s: Any) -> Any:
    """A precision for mpmath, which ignores that its terms cancel where z and s are negative."""
    cancels = ctx.re(z) < 0 and ctx.re(s) < 0
    return ctx.extraprec(int(-_BITS_OF_AN_ORDER * ctx.re(s)) if cancels else 0)


def _lerch_in_mpmath(ctx: Any, z: Any, s: Any, a: Any) -> Any:
    with _with_cancelled_bits(ctx, z, s):
        return ctx.lerchphi(z, s, a)


def _polylog_in_mpmath(ctx: Any, s: Any, z: Any) -> Any:
    with _with_cancelled_bits(ctx, z, s):
        return ctx.polylog(s, z)


record(
    sp.lerchphi,
    _lerch_in_mpmath,
    normaliser=True,
    margins=lambda z, s, a: [s - 1 if z is S.One else 1 - z, a],
    arities=range(3, 4),
    largest=(400, 20, 400),
    formula=_lerch,
    partial=True,
)
record(positive_lerch, "lerchphi", formula=_positive_lerch)
record(
    sp.polylog,
    _polylog_in_mpmath,
    normaliser=True,
    margins=lambda s, z: [1 - z],
    slope_at_zero=lambda n, s: sp.factorial(n) / n**s,
    arities=range(2, 3),
    largest=(20, 400),
    formula=lambda s, z: z * sp.lerchphi(z, s, 1, evaluate=False),
)
