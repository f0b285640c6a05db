"""Special functions in mpmath, from their power series where mpmath's general machinery is slow.

For Bessel's K and the parabolic cylinder function that takes five times as long, and fifty times at
a whole order. For a hypergeometric function near z = 1 it can take minutes.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

_SPARE_BITS = 20
_ROUND = 64  # mpmath prepares its gamma function anew for each precision
_SHALLOW, _BITS_OF_A_DIP = 20, 3  # the second is for each unit of the parameter
_MOST_TERMS, _HIGH_ORDER = 10**4, 100


@lru_cache(maxsize=64)
def _reciprocal_gamma(ctx: Any, bits: int, z: Any) -> Any:
    """Remembered, since a quadrature asks for one order at hundreds of places."""
    return ctx.rgamma(z)


def _difference(ctx: Any, terms: Callable[[], tuple[Any, Any]], lost_bits: float) -> Any:
    """``None`` if more bits cancel than were foreseen."""
    wanted = ctx.prec + _SPARE_BITS // 2
    with ctx.workprec(_ROUND * int((ctx.prec + lost_bits + _SPARE_BITS) / _ROUND + 1)):
        a, b = terms()
        return a - b if a != b and ctx.mag(a) - ctx.mag(a - b) < ctx.prec - wanted else None


def past_a_dip(ctx: Any, *lower: Any) -> Any:
    """A precision at which mpmath's series go on past some very negative lower parameters.

    Their terms fall far below the sum, and then rise again. mpmath would stop in the dip.
    """
    depth = -min([0, *(ctx.re(parameter) for parameter in lower)])
    if depth > _MOST_TERMS:
        raise ctx.NoConvergence
    return ctx.extraprec(int(_BITS_OF_A_DIP * depth) if depth > _SHALLOW else 0)


def besselk(ctx: Any, order: Any, z: Any) -> Any:
    """π(I₋ᵥ − Iᵥ)/(2·sin πv) (DLMF 10.27.4). A whole order is moved by less than its rounding."""
    order, z = ctx.convert(order), ctx.convert(z)
    if order.imag or z.imag or z.real <= 2**-30 or not abs(order) < 10 * _MOST_TERMS:
        return ctx.besselk(order, z)
    if abs(order) > _HIGH_ORDER:
        return _by_recurrence(ctx, abs(order), z)
    if z.real > ctx.prec / 2:
        return ctx.besselk(order, z)
    if ctx.isint(order):
        order = ctx.fadd(order, ctx.ldexp(1, -ctx.prec - _SPARE_BITS), exact=True)

    def term(v: Any) -> Any:
        series = ctx.hyp0f1(above := ctx.fadd(v, 1, exact=True), z * z / 4)
        return (z / 2) ** v * series * _reciprocal_gamma(ctx, ctx.prec, above)

    sine = ctx.sinpi(order)
    lost_bits = 3 * float(z.real) - ctx.mag(sine)
    found = _difference(ctx, lambda: (term(ctx.fneg(order, exact=True)), term(order)), lost_bits)
    return ctx.besselk(order, z) if found is None else found * ctx.pi / (2 * sine)


def _by_recurrence(ctx: Any, order: Any, z: Any) -> Any:
    """K, upwards from a low order (DLMF 10.29.1). mpmath gives −10⁷⁷ for K₄₈₀(428), near 10⁻⁷⁹."""
    with ctx.extraprec(_SPARE_BITS):
        first = ctx.frac(order)
        lower, higher = besselk(ctx, first, z), besselk(ctx, first + 1, z)
        for k in range(1, int(order)):
            lower, higher = higher, lower + 2 * (first + k) / z * higher
    return +higher


def pcfd(ctx: Any, order: Any, z: Any) -> Any:
    """From its even and its odd part (DLMF 12.4.1)."""
    v, z = ctx.convert(order), ctx.convert(z)
    if v.imag or z.imag or not (abs(z) ** 2 < 2 * ctx.prec and -_HIGH_ORDER < v.real < 0):
        return ctx.pcfd(v, z)

    def terms() -> tuple[Any, Any]:
        a, b, w = -v / 2, (1 - v) / 2, z * z / 2
        even = ctx.hyp1f1(a, 0.5, w) * _reciprocal_gamma(ctx, ctx.prec, b)
        odd = ctx.hyp1f1(b, 1.5, w) * _reciprocal_gamma(ctx, ctx.prec, a) * z * ctx.sqrt(2)
        factor = ctx.sqrt(ctx.pi) * ctx.exp((v * ctx.ln2 - w) / 2)
        return factor * even, factor * odd

    size = max(float(z.real), 0)
    found = _difference(ctx, terms, size * (0.75 * size + 3 * float(-v.real) ** 0.5))
    return ctx.pcfd(v, z) if found is None else +found


def hyper(ctx: Any, top: list[Any], bottom: list[Any], z: Any) -> Any:
    """The hypergeometric function. mpmath gives up its series at |z| = 0.8; we go on to 1."""
    *parameters, z = (ctx.convert(number) for number in (*top, *bottom, z))
    top, bottom = parameters[: len(top)], parameters[len(top) :]
    real = not any(number.imag for number in (*parameters, z))
    if real and len(top) == len(bottom) + 1 > 1 and min(bottom) > 0:
        with suppress(ctx.NoConvergence), ctx.extraprec(2 * _SPARE_BITS):
            if len(top) == 2 and -50 < z < -0.8:  # Pfaff's transformation (DLMF 15.8.1)
                a, b = sorted(top, key=abs)
                return (1 - z) ** -a * hyper(ctx, [a, bottom[0] - b], bottom, z / (z - 1))
            if 0.8 < z < 0.99:
                return ctx.hypsum(len(top), len(bottom), "R" * len(parameters), parameters, z)
            if z == 1 and len(top) > 2 and sum(bottom) > sum(top):
                return _at_one(ctx, top, bottom)
    near_one = [sum(bottom) - sum(top)] if len(top) > len(bottom) and abs(1 - z) < 0.2 else []
    with past_a_dip(ctx, *bottom, *near_one):
        return ctx.hyper(top, bottom, z)


def _at_one(ctx: Any, top: list[Any], bottom: list[Any]) -> Any:
    """By Richardson's extrapolation: the sum of n terms misses by n⁻ˢ times a series in 1/n.

    So the m-th difference of n^(s + m − 1) times that miss is nearly 0. Two orders m must agree.
    """
    wanted, order = ctx.prec - _SPARE_BITS, ctx.prec // 5
    first = 4 * order + 4 * int(max(map(abs, top + bottom))) ** 2
    if first > _MOST_TERMS:
        raise ctx.NoConvergence
    with ctx.extraprec(order * first.bit_length()):  # what the differences cancel
        s, terms = ctx.fsum(bottom) - ctx.fsum(top), [ctx.one]
        for k in range(first + order):
            ratio = ctx.fprod(a + k for a in top) / ctx.fprod(b + k for b in (*bottom, 1))
            terms.append(terms[-1] * ratio)
        sums = [*accumulate(terms)][first:]

        def limit(m: int) -> Any:
            weights = [
                (-1) ** j * math.comb(m, j) * (first + j) ** (s + m - 1) for j in range(m + 1)
            ]
            return ctx.fdot(weights, sums[: m + 1]) / ctx.fsum(weights)

        best, other = limit(order), limit(order - 2)
    if not abs(best - other) * 2**wanted < abs(best):
        raise ctx.NoConvergence
    return best
