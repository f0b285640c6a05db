"""The limit of R(ε) = d² / (ε^α log(1/ε)^m), from values at equal steps of L = log(1/ε).

If α and m are right, R tends to j, but it may do so too slowly to be watched: for a shifted gamma
of shape 1.99 it is still 40% short at ε = 10⁻⁴⁰, and ε² log(1/ε) leaves an error in 1/L. So the
limit is extrapolated, by each of these forms:

    R = j                        the next term is a distant power of ε
    R = j + A ε^δ                it is a near one: Aitken's Δ², which needs no δ
    R = j + A/L + B/L² + ...     it is a lower power of the log, with or without a constant, L^(−m)

A form is fitted to the last values and judged by how well it predicts the one before. The error of
its limit is how far that moves when the fit starts one value earlier, plus the quadrature's share.
A form that fits never yields a refutation unless its error is small, so slowness cannot.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from hellsym.verification.operations import Context, Real
from hellsym.verification.panels import Approximation

_Fit: TypeAlias = Callable[[Sequence[Real], Sequence[Real]], Callable[[Real], Real]]
"""From values of L and R to the curve R(L) through them, which is defined at infinity too."""
_NOISE_MARGIN = 4  # a misfit within so many errors of the quadrature is no misfit
_CLEAR_MOVE = 1000  # errors of the quadrature, by which a ratio must move to be running away


def limit(
    logs: list[Real],
    ratios: list[Approximation],
    log_power: Real,
    ctx: Context,
    noisy: bool = False,
) -> Approximation:
    """The limit of the ratios as ``logs`` grows; the error is infinite if they have none.

    ``noisy`` values would mislead a fit of many terms. They get one term in 1/L at most, and that
    only if the claim has a logarithm.

    >>> from mpmath import mp
    >>> logs = [mp.mpf(k) for k in (10, 20, 30, 40)]
    >>> slow = [Approximation(25 - 24 * mp.exp(-L / 100), 1e-12) for L in logs]
    >>> round(float(limit(logs, slow, 0, mp).value), 6)
    25.0
    """
    bases = [list(range(size)) for size in range(1, len(logs))]
    if log_power > 0:
        bases += [[*base, log_power] for base in bases[:-1] if log_power not in base]
    if noisy:
        bases = [base for base in bases if len(base) <= 1 + bool(log_power)]
    fits: list[tuple[int, _Fit]] = [(len(b), partial(_in_logs, b, ctx)) for b in bases]
    if len(logs) > 3:
        fits.insert(2, (3, partial(_aitken, ctx)))
    values = [ratio.value for ratio in ratios]
    noise = max(ratio.error for ratio in ratios[-3:])
    misfits = [abs(fit(logs[-n:], values[-n:])(logs[-n - 1]) - values[-n - 1]) for n, fit in fits]
    # Of the forms that fit to within the noise, the simplest; else the one that fits best.
    best = min(range(len(fits)), key=lambda k: (max(misfits[k], _NOISE_MARGIN * noise), fits[k][0]))
    n, fit = fits[best]
    value = fit(logs[-n:], values[-n:])(ctx.inf)
    if not ctx.isfinite(value):
        return Approximation(values[-1], ctx.inf)
    error = abs(fit(logs[-n - 1 : -1], values[-n - 1 : -1])(ctx.inf) - value)
    for k in range(len(values) - n, len(values)):
        for nudge in (ratios[k].error, -ratios[k].error):
            nudged = [*values[:k], values[k] + nudge, *values[k + 1 :]]
            error += abs(fit(logs[-n:], nudged[-n:])(ctx.inf) - value) / 2
    return Approximation(value, error)


def runs_away(ratios: list[Approximation], claim: Real) -> bool:
    """Whether R, or 1/R, is past the claim and grows by steps that do not shrink."""
    if len(ratios) < 4 or not all(ratio.value > 0 for ratio in ratios):
        return False
    doubt = max(ratio.error / ratio.value for ratio in ratios)
    for power in (1, -1):
        a, b, c, d = (ratio.value**power for ratio in ratios[-4:])
        past = claim <= 0 or c > claim**power
        moving = b - a > _CLEAR_MOVE * doubt * b
        slack = _NOISE_MARGIN * doubt
        if past and moving and c - b >= b - a - slack * c and d - c >= c - b - slack * d:
            return True
    return False


def _in_logs(
    powers: list[Real], ctx: Context, logs: Sequence[Real], values: Sequence[Real]
) -> Callable[[Real], Real]:
    def row(log: Real) -> list[Real]:
        return [(logs[-1] / log) ** power for power in powers]

    weights = ctx.lu_solve(ctx.matrix([*map(row, logs)]), ctx.matrix(list(values)))
    return lambda log: ctx.fdot(row(log), list(weights))


def _aitken(ctx: Context, logs: Sequence[Real], values: Sequence[Real]) -> Callable[[Real], Real]:
    a, b, c = values
    rate = (c - b) / (b - a) if b != a else 0
    if rate <= 0 or rate == 1:
        return lambda _: ctx.inf
    rest = (c - b) * rate / (1 - rate)
    return lambda log: c + rest * (1 - rate ** ((log - logs[2]) / (logs[2] - logs[1])))
