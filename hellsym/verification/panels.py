"""Adaptive quadrature between cuts, in the log of the distance from them.

Each interval is integrated from both ends, with x = c ± eˢ. A power of x − c is then an
exponential in s, whatever its exponent, and a heavy tail is one too. In s the integrand changes
its nature in two places only: at the width of the interval, and at the distance to the cut behind,
which is about ε where a break point has moved. *Rays* start from those places, with
s = s₀ ± (eʷ − 1), so that a few Gauss–Kronrod panels in w cover hundreds of decades.

The panel with the largest error is refined until the total is accurate. What lies beyond the last
panel of a ray is estimated from its rate of decay and counted as error, so the ray grows until that
is negligible. Where the precision allows no nearer approach to a cut, the estimate stands, and a
divergent integral keeps an infinite error.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from hellsym.verification.cuts import Cut
from hellsym.verification.effort import Inaccurate
from hellsym.verification.operations import Context, Real

NodeValues: TypeAlias = Callable[[Real], tuple[Real, ...]]
"""Several functions that are not negative, integrated on the same nodes."""

# The 21-point Gauss–Kronrod rule of QUADPACK: node, Kronrod weight, Gauss weight.
_HALF_RULE = (
    (0.9956571630258081, 0.011694638867371874, 0.0),
    (0.9739065285171717, 0.032558162307964725, 0.06667134430868814),
    (0.9301574913557082, 0.054755896574351995, 0.0),
    (0.8650633666889845, 0.07503967481091996, 0.1494513491505806),
    (0.7808177265864169, 0.0931254545836976, 0.0),
    (0.6794095682990244, 0.10938715880229764, 0.21908636251598204),
    (0.5627571346686047, 0.12349197626206584, 0.0),
    (0.4333953941292472, 0.13470921731147334, 0.26926671930999635),
    (0.2943928627014602, 0.14277593857706009, 0.0),
    (0.14887433898163122, 0.14773910490133849, 0.29552422471475287),
)
_NODES, _KRONROD, _GAUSS = zip(
    *((-node, *weights) for node, *weights in _HALF_RULE),
    (0.0, 0.1494455540029169, 0.0),
    *_HALF_RULE[::-1],
    strict=True,
)
_FIRST_STRETCH = 3.15  # in w: ten decades
_FARTHEST = 1e10  # in s: enough for tails like 1/(x log² x)
_NARROWEST = 1e-5  # in w: what needs less is a break point that the search did not find
_CLOSE_BEHIND = 1e-6  # of the width: the distance to a cut behind, that gets rays of its own
_MOST_REFINEMENTS = 400


class Approximation(NamedTuple):
    """A number, and how far off it may be."""

    value: Real
    error: Real


@dataclass(frozen=True)
class _Ray:
    """x = place + side · exp(start + way · (eʷ − 1)) for 0 < w < reach."""

    integrand: NodeValues
    place: Real
    side: int
    start: float
    way: int
    reach: float
    open: bool
    """Whether the integral goes on beyond the reach, to the cut itself or to infinity."""
    origin: Real
    """exp(start), exact where two rays meet."""


@dataclass(frozen=True)
class _Panel:
    ray: _Ray
    lo: float
    hi: float
    """Infinite for what is left of an open ray."""
    estimates: tuple[Approximation, ...]


def integrate(
    intervals: Sequence[tuple[Cut, Cut, NodeValues]],
    rest: tuple[Real, ...],
    tolerances: tuple[float, ...],
    ctx: Context,
    together: bool = False,
) -> list[Approximation]:
    """``rest`` plus the integrals over the intervals, each function to its relative tolerance.

    If ``together``, each tolerance is relative to the sum of all the integrals.
    """
    places = sorted({cut.place for lo, hi, _ in intervals for cut in (lo, hi)})
    gaps = [ctx.inf, *(b - a for a, b in pairwise(places)), ctx.inf]
    index = {place: k for k, place in enumerate(places)}
    panels = [
        panel
        for lo, hi, integrand in intervals
        for cut, side, behind in ((lo, 1, index[lo.place]), (hi, -1, index[hi.place] + 1))
        if ctx.isfinite(cut.place)
        for ray in _rays(integrand, cut, side, hi.place - lo.place, gaps[behind], ctx)
        for panel in _stretch(
            ray, 0, min(_FIRST_STRETCH, ray.reach) if ray.open else ray.reach, ctx
        )
    ]
    for _ in range(_MOST_REFINEMENTS + len(panels)):
        totals = [_total(panels, k, extra, ctx) for k, extra in enumerate(rest)]
        sizes = [sum(t.value for t in totals) if together else total.value for total in totals]
        k = next((k for k, t in enumerate(totals) if t.error > tolerances[k] * sizes[k]), None)
        if k is None:
            break
        worst = max(panels, key=lambda panel: panel.estimates[k].error)
        if worst.hi - worst.lo < _NARROWEST:
            raise Inaccurate("The density is rough at a place that is no known break point.")
        if worst.lo >= worst.ray.reach:
            break
        panels = [panel for panel in panels if panel is not worst] + _refined(worst, ctx)
    return totals


def _total(panels: list[_Panel], k: int, extra: Real, ctx: Context) -> Approximation:
    value = ctx.fsum(panel.estimates[k].value for panel in panels)
    return Approximation(value + extra, ctx.fsum(panel.estimates[k].error for panel in panels))


def _rays(
    integrand: NodeValues, cut: Cut, side: int, width: Real, behind: Real, ctx: Context
) -> Iterator[_Ray]:
    """The rays that cover the half of an interval that is next to ``cut``."""

    def ray(origin: Real, way: int, length: float, open: bool) -> _Ray:
        reach = math.log1p(max(length, 1e-3))
        return _Ray(integrand, cut.place, side, float(ctx.ln(origin)), way, reach, open, origin)

    outer = width / 2 if ctx.isfinite(width) else max(ctx.one, cut.blur * 10**20)
    if ctx.isinf(width):
        yield ray(outer, 1, _FARTHEST, True)
    inner = outer
    if behind < outer * _CLOSE_BEHIND:
        inner = behind
        half = float(ctx.ln(outer / inner)) / 2
        yield ray(outer, -1, half, False)
        yield ray(inner, 1, half, False)
    yield ray(inner, -1, float(ctx.ln(inner / cut.blur)) if cut.blur else _FARTHEST, True)


def _refined(panel: _Panel, ctx: Context) -> list[_Panel]:
    ray, lo, hi = panel.ray, panel.lo, panel.hi
    if math.isinf(hi):
        return _stretch(ray, lo, lo + 0.8 if lo + 1 < ray.reach else ray.reach, ctx)
    middle = (lo + hi) / 2
    return [_panel(ray, lo, middle, ctx)[0], _panel(ray, middle, hi, ctx)[0]]


def _stretch(ray: _Ray, lo: float, hi: float, ctx: Context) -> list[_Panel]:
    """The outermost panel of a ray, and what is left beyond it."""
    panel, columns = _panel(ray, lo, hi, ctx)
    if not ray.open:
        return [panel]
    lengths = [math.expm1(hi) - math.expm1(w) for w in _abscissae(lo, hi)]
    rest = tuple(_remainder(column, lengths, hi >= ray.reach, ctx) for column in columns)
    return [panel, _Panel(ray, hi, math.inf, rest)]


def _abscissae(lo: float, hi: float) -> list[float]:
    return [(lo + hi) / 2 + (hi - lo) / 2 * node for node in _NODES]


def _panel(ray: _Ray, lo: float, hi: float, ctx: Context) -> tuple[_Panel, list[list[Real]]]:
    """One panel, and at its nodes each function's integrand in s."""
    abscissae = _abscissae(lo, hi)
    rows = []
    for w in abscissae:
        twos, fraction = divmod(ray.way * math.expm1(w) / math.log(2), 1)
        distance = ray.origin * ctx.ldexp(2**fraction, int(twos))
        x = ray.place + distance if ray.side > 0 else ray.place - distance
        rows.append([value * distance for value in ray.integrand(x)])
    stretches = [math.exp(w) * (hi - lo) / 2 for w in abscissae]
    columns = [list(column) for column in zip(*rows, strict=True)]
    estimates = []
    for column in columns:
        largest = max(column)
        if not ctx.isfinite(sum(column)):
            raise Inaccurate(f"The density is not a finite number near {ctx.nstr(x, 6)}.")
        scaled = [float(v / (largest or 1)) * s for v, s in zip(column, stretches, strict=True)]
        fine, coarse = (
            math.fsum(w * v for w, v in zip(weights, scaled, strict=True))
            for weights in (_KRONROD, _GAUSS)
        )
        # The difference is the error of the coarse rule; the fine one gains on it as it shrinks.
        gap = abs(fine - coarse)
        error = gap * min(1, 3 * (gap / (fine or 1)) ** 0.3) + 1e-14 * fine
        estimates.append(Approximation(largest * fine, largest * error))
    return _Panel(ray, lo, hi, tuple(estimates)), columns


def _remainder(
    column: list[Real], lengths: list[float], final: bool, ctx: Context
) -> Approximation:
    """The rest of an integrand that decays exponentially, from three of its last values.

    It counts wholly as error, unless the ray is ``final``: then by the drift in its rate of decay.
    """
    if not column[-1]:
        return Approximation(ctx.zero, ctx.zero)
    if not column[-7] > column[-4] > column[-1]:
        return Approximation(ctx.zero, ctx.inf)
    earlier, rate = (
        ctx.ln(column[a] / column[b]) / (lengths[a] - lengths[b]) for a, b in ((-7, -4), (-4, -1))
    )
    value = column[-1] * ctx.exp(-rate * lengths[-1]) / rate
    drift = abs(earlier / rate - 1) * (2 + 4 / (rate * lengths[-7]))
    return Approximation(value, value * (drift if final else 1))
