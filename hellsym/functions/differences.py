"""Bessel's K and the parabolic cylinder function in mpmath, as differences of two series.

mpmath's own go through its general machinery, which takes five times as long, and fifty times at a
whole order. A quadrature asks for one order at hundreds of places, so the gamma functions are kept.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

_SPARE_BITS = 20
_ROUND = 64  # mpmath prepares its gamma function anew for each precision


@lru_cache(maxsize=64)
def _reciprocal_gamma(ctx: Any, bits: int, z: Any) -> Any:
    return ctx.rgamma(z)


def _difference(ctx: Any, terms: Callable[[], tuple[Any, Any]], lost_bits: float) -> Any:
    """``None`` if more bits cancel than were foreseen."""
    wanted = ctx.prec + _SPARE_BITS // 2
    with ctx.workprec(_ROUND * int((ctx.prec + lost_bits + _SPARE_BITS) / _ROUND + 1)):
        a, b = terms()
        return a - b if a != b and ctx.mag(a) - ctx.mag(a - b) < ctx.prec - wanted else None


def besselk(ctx: Any, order: Any, z: Any) -> Any:
    """π(I₋ᵥ − Iᵥ)/(2·sin πv) (DLMF 10.27.4). A whole order is moved by less than its rounding."""
    order, z = ctx.convert(order), ctx.convert(z)
    if order.imag or z.imag or not (2**-30 < z.real < ctx.prec / 2 and abs(order) < 100):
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


def pcfd(ctx: Any, order: Any, z: Any) -> Any:
    """From its even and its odd part (DLMF 12.4.1)."""
    v, z = ctx.convert(order), ctx.convert(z)
    if v.imag or z.imag or not (abs(z) ** 2 < 2 * ctx.prec and -100 < v.real < 0):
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
