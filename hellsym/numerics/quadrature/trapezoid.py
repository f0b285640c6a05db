"""The trapezoidal rule about the largest peak.

With s = place + width * sinh(t), an integrand that decays exponentially in s decays doubly
exponentially in t, and each halving of the step doubles the digits (Takahasi and Mori's rule).
Where that fails to settle, the range is cut and each part is tried in turn.
"""

import math
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from sympy import Expr, Symbol

from hellsym.numerics.arithmetic import Arithmetic, Number, Precise, bits_for, context
from hellsym.numerics.evaluate import Point
from hellsym.numerics.quadrature.integrand import Integrand, Unreachable
from hellsym.numerics.quadrature.logs import signed_log
from hellsym.numerics.quadrature.survey import Negligible, Peak, Survey, landmarks, survey

FLOAT_DIGITS = 12  # more than this needs mpmath at every node
_HALVINGS = 8
_MOST_CUTS = 3


class Estimate(NamedTuple):
    """An integral, and the integral of the absolute value, to which its error is relative."""

    value: Number
    scale: Number


def combined(parts: list[Estimate], digits: int) -> Estimate:
    """The sum of several estimates."""
    if all(isinstance(part.value, float) for part in parts):
        return Estimate(math.fsum(p.value for p in parts), math.fsum(p.scale for p in parts))
    add = context(bits_for(digits) + 32).fsum
    return Estimate(add(p.value for p in parts), add(p.scale for p in parts))


def integrate(
    e: Expr, x: Symbol, lo: Expr, hi: Expr, point: Point, digits: int, beside: Number = 0.0
) -> Estimate:
    """The integral over lo < x < hi, which is to be added to something of size ``beside``."""
    cuts = [lo, *landmarks(e, x, lo, hi, point, digits), hi]
    floor, parts = signed_log(beside)[1], []
    for ends in pairwise(cuts):
        with suppress(Negligible):
            parts.append(_segment(e, x, *ends, point, digits, floor))
    total = combined(parts, digits)
    if len(parts) < len(cuts) - 1 and not (total.scale or beside):
        raise Unreachable
    return total


def _segment(
    e: Expr, x: Symbol, lo: Expr, hi: Expr, point: Point, digits: int, floor: float, cuts: int = 0
) -> Estimate:
    g = Integrand(e, x, lo, hi, point)
    depth = (digits + 2) * math.log(10)
    found = survey(g, depth, drop=0.1 if cuts else 1)  # after a failure, look for sharp spikes
    if not found.peaks or found.peaks[0].mass < floor - depth:
        return Estimate(0.0, 0.0)
    top = found.peaks[0]
    apart = [p for p in found.peaks if abs(p.place - top.place) > 20 * p.width]
    if not apart and (result := _trapezoid(g, found, digits, floor)) is not None:
        return result
    if cuts == _MOST_CUTS:
        raise Unreachable
    cut = g.place((top.place + apart[0].place) / 2 if apart else top.place)
    halves = (lo, cut), (cut, hi)
    try:
        parts = [_segment(e, x, *half, point, digits, floor, cuts + 1) for half in halves]
    except Negligible:  # of one half, which says nothing of the whole
        raise Unreachable from None
    return combined(parts, digits)


def _trapezoid(g: Integrand, found: Survey, digits: int, floor: float) -> Estimate | None:
    top = found.peaks[0]
    if top.width > 4 + abs(top.place) / 10:  # the finest detail is then where the coordinate bends
        top = Peak(0.0, 2.0, top.mass - math.log(2))
    tolerance = 10.0 ** -min(digits, 300)
    bits = bits_for(digits + 3)
    sharp = top.width < abs(top.place) * 1e-15 / tolerance  # s itself needs more than a float
    numbers = Precise(bits + 48) if digits > FLOAT_DIGITS or sharp else Arithmetic()
    in_floats, library = not isinstance(numbers, Precise), numbers.library
    slack = math.exp(min(max(floor - top.mass, 0), 600))

    def term(t: float) -> Number:
        """The integrand in t, in units of the peak's mass."""
        numbers.activate()
        s, stretch = top.place + top.width * library.sinh(t), library.cosh(t)
        sign, size, error = g.roughly(float(s))
        if error < 1e-3 and size - top.height < 600:
            value = sign * math.exp(size - top.height) * stretch
            if abs(value) * (error if in_floats else 1) < tolerance * slack / 20:
                return value
        value = g.precisely(s, bits) * context(bits + 48).exp(-top.height) * stretch
        return float(value) if in_floats else value

    step = 0.5
    first = math.floor(math.asinh((found.left - top.place) / top.width) / step)
    last = math.ceil(math.asinh((found.right - top.place) / top.width) / step)
    terms = [0.0, *(term(k * step) for k in range(first + 1, last)), 0.0]
    start, total, change = first * step, library.fsum(terms) * step, 1.0
    for halving in range(_HALVINGS + digits // 30):
        if halving:  # drop the nodes at which the tails have died
            live = [k for k, value in enumerate(terms) if abs(value) > tolerance / 1000] or [1]
            skip = max(live[0] - 1, 0)
            start, terms = start + skip * step, terms[skip : live[-1] + 2]
        between = [term(start + (k + 0.5) * step) for k in range(len(terms) - 1)]
        terms = [value for pair in zip(terms, [*between, 0.0], strict=True) for value in pair][:-1]
        step /= 2
        numbers.activate()
        previous, total = total, library.fsum(terms) * step
        scale = library.fsum(map(abs, terms)) * step
        before, change = change, abs(total - previous) / max(scale, slack if slack > 1 else 1e-9)
        if halving and change < tolerance / 2 and before < 0.01:
            if in_floats and abs(top.height) < 600:
                unit = math.exp(top.height) * top.width
            else:
                unit = context(bits + 48).exp(top.height) * top.width
            return Estimate(total * unit, scale * unit)
    return None
