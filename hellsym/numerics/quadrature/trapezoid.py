"""The trapezoidal rule about the largest peak.

With s = place + width * sinh(t), an integrand that decays exponentially in s decays doubly
exponentially in t, and each halving of the step doubles the digits (Takahasi and Mori's rule).
The range is first cut between peaks that lie apart. Where the rule fails to settle, it is cut at
the peak, and each part is tried in turn.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from sympy import Expr, Symbol

from hellsym.numerics.arithmetic import Arithmetic, Number, Precise, bits_for, context
from hellsym.numerics.closures import FLOAT_DIGITS, Evaluator
from hellsym.numerics.quadrature.features import landmarks
from hellsym.numerics.quadrature.integrand import AnchoredPlace, MappedIntegrand
from hellsym.numerics.quadrature.logs import FLOAT_RANGE, signed_log
from hellsym.numerics.quadrature.near import Unreachable
from hellsym.numerics.quadrature.survey import SHAPELESS, MassSurvey, Negligible, Peak, survey

_HALVINGS = 8
_MARGIN = 4  # the logarithm of the factor by which a survey may overrate a mass, and then some
_LOST = 40  # parts whose total is this far below the peak of the whole have lost that peak
_MOST_CUTS = 4  # of a part that is itself the result of a cut
_APART = 20  # widths; a peak further than this from the largest falls between the nodes
_AFTER_A_CUT = 4  # a cut makes such peaks of its own; a finer step then serves this much farther


class IntegralEstimate(NamedTuple):
    """An integral, and the integral of the absolute value, to which its error is relative."""

    value: Number
    scale: Number


def combined(parts: list[IntegralEstimate], digits: int) -> IntegralEstimate:
    """The sum of several estimates."""
    in_floats = all(isinstance(part.value, float) for part in parts)
    add = math.fsum if in_floats else context(bits_for(digits) + 32).fsum
    return IntegralEstimate(add(p.value for p in parts), add(p.scale for p in parts))


class Integrator:
    """Integrates over x at one point, and remembers where it has found mass."""

    def __init__(
        self, x: Symbol, at: Evaluator, digits: int, modes: Iterable[AnchoredPlace] = ()
    ) -> None:
        self.x, self.at, self.digits = x, at, digits
        self.modes = list(modes)

    def integrate(self, e: Expr, lo: Expr, hi: Expr, beside: Number = 0.0) -> IntegralEstimate:
        """The integral over lo < x < hi, which is to be added to something of size ``beside``."""
        inside, hints = landmarks(e, self.x, lo, hi, self.at, self.digits)
        return self._parts(e, [lo, *inside, hi], self.modes + hints, signed_log(beside)[1], 0)

    def _parts(
        self, e: Expr, ends: list[Expr], hints: list[AnchoredPlace], floor: float, cuts: int
    ) -> IntegralEstimate:
        """All are surveyed first, since a small part needs fewer digits than a large one.

        ``floor`` is the logarithm of what the parts are added to.
        """
        depth, surveyed = (self.digits + 2) * math.log(10), []
        for two in pairwise(ends):
            g = MappedIntegrand(e, self.x, *two, self.at)
            with suppress(Negligible):  # after a cut, look closely for spikes
                surveyed.append((g, survey(g, depth, hints, drop=0.1 if cuts else 1)))
        masses = [found.peaks[0].mass for _, found in surveyed if found.peaks]
        floor = max([floor, *(mass - _MARGIN for mass in masses)])
        if len(surveyed) < len(ends) - 1 and floor < SHAPELESS / 2:
            raise Unreachable  # a part that is too small to measure is not small beside these
        parts = [
            self._part(e, g, found, hints, floor, cuts)
            for g, found in surveyed
            if found.peaks and found.peaks[0].mass > floor - depth
        ]
        return combined(parts, self.digits)

    def _part(
        self,
        e: Expr,
        g: MappedIntegrand,
        found: MassSurvey,
        hints: list[AnchoredPlace],
        floor: float,
        cuts: int,
    ) -> IntegralEstimate:
        top, *others = found.peaks
        # On the flanks, since the integrand of a Fisher information is 0 at a mode itself.
        places = ([p.place + side * p.width / 2 for side in (-1, 1)] for p in found.peaks)
        modes = [g.place(s) for two in places if max(map(abs, two)) < FLOAT_RANGE for s in two]
        apart = [
            p for p in others if _widths_apart(p, top) > _APART * (_AFTER_A_CUT if cuts else 1)
        ]
        # Measured from the peak itself, a sharp peak is within the reach of floats.
        recentre = _is_sharp(top, min(self.digits, FLOAT_DIGITS)) and cuts < _MOST_CUTS - 1
        if not (apart or recentre) and (result := _trapezoid(g, found, self.digits, floor)):
            self.modes += modes
            return result
        if cuts == _MOST_CUTS:
            raise Unreachable
        tops = sorted(peak.place for peak in (top, *apart))
        between = [(a + b) / 2 for a, b in pairwise(tops)] or tops
        if cuts and apart:  # the top may be the flank of the last part, and would be cut for ever
            between = sorted(peak.place for peak in apart)
        ends = [g.ends[0], *(g.place(s).exact for s in between), g.ends[1]]
        total = self._parts(e, ends, hints + modes, floor, cuts + 1)
        if top.mass > floor and signed_log(total.scale)[1] < top.mass - _LOST:
            raise Unreachable
        return total


def _widths_apart(peak: Peak, top: Peak) -> float:
    return abs(peak.place - _centre(top).place) / peak.width


def _centre(top: Peak) -> Peak:
    """That of the nodes. Beside a broad peak, the finest detail is where the coordinate bends."""
    return Peak(0.0, 2.0, top.mass - math.log(2)) if top.width > 4 + abs(top.place) / 10 else top


def _is_sharp(peak: Peak, digits: int) -> bool:
    """Whether the nodes about a peak need more digits than a float gives s."""
    return bool(peak.width < abs(peak.place) * 10.0 ** (min(digits, 300) - 15))


def _trapezoid(
    g: MappedIntegrand, found: MassSurvey, digits: int, floor: float
) -> IntegralEstimate | None:
    top = _centre(found.peaks[0])
    tolerance = 10.0 ** -min(digits, 300)
    bits = bits_for(digits + 3)
    sharp = _is_sharp(top, digits)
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

    farthest = max(_widths_apart(peak, found.peaks[0]) for peak in found.peaks)
    step, longest_step = 0.5, 2 / farthest if farthest > _APART else 1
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
        if halving and change < tolerance / 2 and before < 0.01 and step < longest_step:
            if in_floats and abs(top.height) < 600:
                unit = math.exp(top.height) * top.width
            else:
                unit = context(bits + 48).exp(top.height) * top.width
            return IntegralEstimate(total * unit, scale * unit)
    return None
