"""An integrand at one point of the parameters, in a coordinate that sends the ends to infinity.

The coordinate s is the log of the distance from a finite end, so a power law u**a becomes
exp((a + 1) s), and every convergent integrand decays on both sides.
"""

import math
from functools import cached_property
from typing import NamedTuple

from sympy import (
    Expr,
    Rational,
    S,
    Symbol,
)

from hellsym.expressions.arithmetic import subtract
from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.arithmetic import Number, Precise, context
from hellsym.numerics.closures import Closure, Evaluator
from hellsym.numerics.quadrature.hidden import EXACT_BITS, hidden_by_exact, numbers_in_exponents
from hellsym.numerics.quadrature.logs import FLOAT_RANGE, ROUNDING, signed_log
from hellsym.numerics.quadrature.near import Far, Near
from hellsym.numerics.quadrature.shapes import steep_sums

_TAIL = (96, 112, 128)  # values of s at which the logarithm of a power law is a straight line
_FAR = 100  # the s beyond which a power of the distance may leave the range of floats


class AnchoredPlace(NamedTuple):
    """A value of x, as an exact anchor and an offset from it."""

    anchor: Expr
    offset: float = 0.0

    @property
    def exact(self) -> Expr:
        return self.anchor + Rational(self.offset)


class MappedIntegrand:
    """f(x) dx/ds on (lo, hi), as a function of s on the whole line."""

    def __init__(self, e: Expr, x: Symbol, lo: Expr, hi: Expr, at: Evaluator) -> None:
        self._e, self._x, self._at = e, x, at
        self.ends = lo, hi
        self._terms: dict[Expr, MappedIntegrand] = {}
        self._far: dict[bool, Far] = {}
        self.leaders: tuple[Expr, ...] | None = None
        """`Near.leaders` at the last s, unless floats did not reach it."""
        bounded = lo is not S.NegativeInfinity, hi is not S.Infinity
        self._anchors = (
            lo if bounded[0] else hi if bounded[1] else S.Zero,
            hi if bounded[1] else lo if bounded[0] else S.Zero,
        )
        self._bounded, self._is_finite = bounded, all(bounded)
        left = Near(e, x, self._anchors[0], at)
        self._sides = left, Near(e, x, hi, at) if self._is_finite else left
        self._width = subtract(hi, lo) if self._is_finite else S.One
        self._tails: dict[tuple[int, int], tuple[Number, Number] | None] = {}
        self._widths = {53: at(self._width)}

    @cached_property
    def hidden(self) -> float:
        """The `hidden_depth` of its tails."""
        parts = (symbols_in(self._e) - {self._x}) | numbers_in_exponents(self._e)
        return hidden_by_exact(self._at(part, EXACT_BITS // 4) for part in parts)

    def _offset(self, s: Number, exp: Closure, width: Number) -> tuple[Number, Number]:
        """The offset from the nearer anchor, and dx/ds."""
        if self._is_finite:
            odds = exp(-abs(s))
            u = width * odds / (1 + odds)
            return (-u if s > 0 else u), u / (1 + odds)
        if self._bounded[0]:
            return (u := exp(s)), u
        if self._bounded[1]:
            return -(u := exp(-s)), u
        u = exp(s)
        return (u - 1 / u) / 2, (u + 1 / u) / 2

    def place(self, s: float) -> AnchoredPlace:
        """The x at ``s``."""
        u, _ = self._offset(s, math.exp, float(self._widths[53]))
        return AnchoredPlace(self._anchors[s > 0], u)

    def coordinate(self, place: AnchoredPlace) -> float | None:
        """The s at a value of x; ``None`` if that is not inside the range."""
        above, below = (
            side * (float(self._at(subtract(place.anchor, anchor))) + place.offset)
            for side, anchor in zip((1, -1), self._anchors, strict=True)
        )
        if not any(self._bounded):
            return math.asinh(above) if math.isfinite(above) else None
        above, below = (above if self._bounded[0] else 1), (below if self._bounded[1] else 1)
        inside = 0 < above < math.inf and 0 < below < math.inf
        return math.log(above) - math.log(below) if inside else None

    def roughly(self, s: float, cheaply: bool = False) -> tuple[float, float, float]:
        """As `Near.roughly`. ``cheaply`` gives nan rather than compile for `Far`."""
        width = self._widths[53]
        self.leaders = None
        if not isinstance(width, float):
            return math.nan, math.nan, math.inf
        if abs(s) < FLOAT_RANGE:
            u, rate = self._offset(s, math.exp, width)
            near = self._sides[s > 0]
            sign, size, error = near.roughly(u)
            if rate and (size == size or abs(s) < _FAR):
                self.leaders = tuple(near.leaders) if size == size else None
                return sign, size + math.log(rate), error
        return (
            self._far_out(s, width)
            if abs(s) >= _FAR and not cheaply
            else (math.nan, math.nan, math.inf)
        )

    def leaders_by_terms(self, s: float) -> tuple[Expr, ...]:
        """The leaders where floats do not reach the whole: each term is sized by itself."""

        def size(term: Expr) -> float:
            if term not in self._terms:
                self._terms[term] = MappedIntegrand(term, self._x, *self.ends, self._at)
            return self._terms[term].log_size(s)

        return tuple(max(total.args, key=size) for total in steep_sums(self._e, self._x))

    def _far_out(self, s: float, width: float) -> tuple[float, float, float]:
        """There the distance from the anchor is also dx/ds."""
        right, (left_end, right_end) = s > 0, self._bounded
        if left_end and right_end:
            side, log_u = -1.0 if right else 1.0, math.log(width) - abs(s)
        elif left_end or right_end:
            side, log_u = (1.0, s) if left_end else (-1.0, -s)
        else:
            side, log_u = 1.0 if right else -1.0, abs(s) - math.log(2)
        if right not in self._far:
            self._far[right] = Far(self._e, self._x, self._anchors[right], self._at, side)
        sign, size, error = self._far[right].roughly(log_u)
        return sign, size + log_u, error + abs(s) * ROUNDING

    def precisely(self, s: Number, bits: int) -> Number:
        """The value, to ``bits`` bits. A tail that has become a pure power is extrapolated."""
        if abs(s) <= _TAIL[-1]:
            return self._directly(s, bits)
        side = 1 if s > 0 else -1
        if (side, bits) not in self._tails:
            depth = bits + math.ceil(min(self.hidden / math.log(2), 2 * _TAIL[-1]))
            a, b, c = (self._directly(side * at, depth + 32) for at in _TAIL)
            straight = self.hidden < _TAIL[-1] and abs(b * b - a * c) * 2 ** (depth + 16) < a * c
            self._tails[side, bits] = (c, c / b) if straight else None
        if (tail := self._tails[side, bits]) is None:
            return self._directly(s, bits)
        steps = (context(bits + 64).mpf(abs(s)) - _TAIL[-1]) / (_TAIL[-1] - _TAIL[-2])
        return tail[0] * tail[1] ** steps

    def _directly(self, s: Number, bits: int) -> Number:
        bits += int(abs(s) / _TAIL[-1]).bit_length()  # s magnifies the rounding of an exponent
        return self.at_node(self.node(s, bits), bits)

    def node(self, s: Number, bits: int) -> tuple[bool, Number, Number]:
        """Which anchor is the nearer, the offset from it, and dx/ds."""
        if bits not in self._widths:
            self._widths[bits] = self._at(self._width, bits // 3 + 10)
        numbers = Precise(bits + 32)
        width = numbers.number(self._widths[bits])
        return s > 0, *self._offset(numbers.number(s), numbers.library.exp, width)

    def at_node(self, node: tuple[bool, Number, Number], bits: int) -> Number:
        """The value at a `node` of this integrand, or of another on the same range."""
        right, u, rate = node
        return self._sides[right].precisely(u, bits) * rate

    def log_size(self, s: float, cheaply: bool = False) -> float:
        """log |f dx/ds| to a few digits; ``cheaply`` gives nan rather than call on mpmath."""
        _, size, error = self.roughly(s, cheaply)
        if error < 1e-3 and size == size:
            return size
        return math.nan if cheaply else signed_log(self.precisely(s, 24))[1]
