"""Sums over the integers: term by term near the ends and narrow peaks, as an integral between.

Where the terms vary slowly, Gregory's formula turns their sum into an integral plus differences
of the first few terms. The size of the last difference says whether they vary slowly enough.
"""

import math
from itertools import pairwise

from sympy import Expr, Integer, Mod, S, Symbol, ceiling, floor

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.arithmetic import Number, bits_for, context
from hellsym.numerics.closures import FLOAT_DIGITS, Evaluator
from hellsym.numerics.quadrature.features import landmarks
from hellsym.numerics.quadrature.integrand import MappedIntegrand
from hellsym.numerics.quadrature.near import Near, Unreachable
from hellsym.numerics.quadrature.shapes import varies
from hellsym.numerics.quadrature.survey import peaks
from hellsym.numerics.quadrature.trapezoid import IntegralEstimate, Integrator, combined

_SHORT = 200
_SPIKE = 3  # across so few integers, the sum of a peak is not its integral
_WIDE = 30  # a peak this many integers across is smooth enough to integrate


def add_up(e: Expr, lo: Number, hi: Number, integrator: Integrator) -> IntegralEstimate:
    """The sum over the integers of [lo, hi], whose ends are numbers."""
    lo, hi = -_floor(-lo), _floor(hi)
    x, at, digits = integrator.x, integrator.at, integrator.digits
    terms = _Terms(e, integrator)
    if hi - lo < _SHORT:
        return terms.total(range(lo, hi + 1))
    ends = _exact(lo), _exact(hi)
    centres = {end for end in (lo, hi) if abs(end) < math.inf} or {0}
    size = _size(e, x, at)
    cuts, hints = landmarks(size, x, *ends, at, digits)
    centres |= {round(at(cut)) for cut in cuts}
    g = MappedIntegrand(size, x, *ends, at)
    for peak in peaks(g, integrator.modes + hints):
        places = [g.place(peak.place + k * peak.width) for k in (0, 1)]
        integrator.modes += places
        a, b = (at(place.exact) for place in places)
        if abs(b - a) < _WIDE:
            centres.add(round(a))
    for reach in (4 * digits, 32 * digits, 256 * digits):
        centres |= terms.spikes
        near = sorted({k for c in centres for k in range(c - reach, c + reach) if lo <= k <= hi})
        direct = terms.total(near)
        edges = pairwise([lo - 1, *near, hi + 1])
        gaps = [terms.gap(a + 1, b - 1, direct.scale, size) for a, b in edges if b - a > 1]
        if None not in gaps:
            return combined([direct, *filter(None, gaps)], digits)
    raise Unreachable


def _floor(end: Number) -> Number:
    return float(end) if abs(end) == math.inf else int(context(128).floor(end))


def _exact(k: Number) -> Expr:
    return Integer(k) if abs(k) < math.inf else S.Infinity * k


def _size(e: Expr, x: Symbol, at: Evaluator) -> Expr:
    """``e`` with the sign taken from each power of a negative constant, such as (-1)**x."""
    return e.replace(
        lambda p: (
            p.is_Pow
            and varies(p.exp, x)
            and symbols_in(p.base) <= at.point.keys() - {x}
            and at(p.base) < 0
        ),
        lambda p: (-p.base) ** p.exp,
    )


class _Terms:
    def __init__(self, e: Expr, integrator: Integrator) -> None:
        self._e, self._integrator, self._digits = e, integrator, integrator.digits
        self.spikes: set[int] = set()
        """Narrow peaks that have come to light in the gaps."""
        self._near = Near(e, integrator.x, S.Zero, integrator.at)

    def term(self, k: int) -> Number:
        if self._digits <= FLOAT_DIGITS and abs(k) < 2**53:
            sign, size, error = self._near.roughly(float(k))
            if error * 10.0**self._digits < 0.1 and size < 600:
                return sign * (math.exp(size) if size > -600 else context(64).exp(size))
        return self._near.precisely(context(256).mpf(k), bits_for(1.5 * self._digits + 5))

    def total(self, places: range | list[int]) -> IntegralEstimate:
        values = map(self.term, places)
        return combined([IntegralEstimate(value, abs(value)) for value in values], self._digits)

    def gap(self, lo: Number, hi: Number, beside: Number, size: Expr) -> IntegralEstimate | None:
        """The sum from lo to hi, or None if the terms vary too fast at an end."""
        if hi - lo < _SHORT:
            return self.total(range(lo, hi + 1))
        digits = self._digits
        ends = [(end, side) for end, side in ((lo, 1), (hi, -1)) if abs(end) < math.inf]
        known = len(self._integrator.modes)
        body = self._integrator.integrate(size, _exact(lo), _exact(hi), beside)
        allowed = (beside + body.scale) / 10 ** (digits + 1)
        if body.scale + sum(abs(self.term(end)) for end, _ in ends) <= allowed:
            return IntegralEstimate(0.0, 0.0)
        flanks = [self._integrator.at(place.exact) for place in self._integrator.modes[known:]]
        pairs = zip(flanks[::2], flanks[1::2], strict=True)
        spikes = {round(a) for a, b in pairs if abs(b - a) < _SPIKE and lo + _WIDE < a < hi - _WIDE}
        self.spikes |= spikes
        if spikes or size != self._e or self._e.has(floor, ceiling, Mod):
            return None
        corrections = [self._gregory(end, side, allowed) for end, side in ends]
        if None in corrections:
            return None
        return combined([body, *(IntegralEstimate(c, abs(c)) for c in corrections if c)], digits)

    def _gregory(self, end: int, side: int, allowed: Number) -> Number | None:
        """Σ G(j+1) Δ^j f(end), where z/log(1 + z) = Σ G(j) z^j."""
        row = [self.term(end + side * k) for k in range(self._digits + 3)]
        ctx = context(bits_for(2 * self._digits))
        row, weights, parts = [ctx.convert(value) for value in row], [ctx.one], []
        while row:
            weights.append(ctx.fsum(w * (-1) ** k / (k + 2) for k, w in enumerate(weights[::-1])))
            parts.append(weights[-1] * row[0])
            if len(parts) > 2 and abs(parts[-1]) + abs(parts[-2]) < allowed:
                return ctx.fsum(parts)
            row = [b - a for a, b in pairwise(row)]
        return None
