"""Adaptive quadrature of exp(f), for many integrals at once.

On each panel the integrand is interpolated at Chebyshev points. A panel whose last coefficients
matter to its integral is cut, so the search for the mass and its refinement are one loop. All the
problems advance together: thousands of simulated samples, or the inner integrals of a marginal,
cost a few calls to NumPy.

Rounding error counts by the mass that it can move. A value that rounding has destroyed counts as 0,
and the density beside it is added to the error.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from hellsym.inference.columns import Columns, log_sums
from hellsym.inference.quadrature.panels import AnchoredPanels
from hellsym.likelihood.values import Anchored, Array
from hellsym.numerics.chebyshev import nodes_and_series

LogIntegrand = Callable[[Array, Anchored], tuple[Array, Array]]
"""From problems, and a row of places for each, to logs (nan if unknown) and their errors."""

DEGREE = 16
_POINTS, TO_SERIES = nodes_and_series(DEGREE)
"""Takes the values at the nodes to the coefficients of their Chebyshev series."""
NODES = (_POINTS + 1) / 2
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(TO_SERIES.T, lbnd=-1)) / 2

_NUDGE = 1e-11
"""The node at an anchor, or at infinity, is moved this far in τ, to take the limit from inside."""
_FARTHEST = 1e8
"""The greatest |log distance| to which a tail is followed."""
_FEW_KNOTS = 24
"""A rough panel with no more knots than this is cut at them all. One with more is halved first."""
_CROWD, _CROWDED = 5000, 2e-6
"""So many knots are each slight, and their errors cancel: a panel may then have this error."""
_MOST_PANELS = 400
"""In one problem, besides a few for each knot. An integrand that needs more is noise."""
_STEEP = 20.0
"""Nodes so far below the top of their panel, in logs, are on the flank of its peak."""
USUAL_FLOOR = 1e-3


@dataclass(frozen=True)
class Estimates(Columns):
    """Panels, and what their nodes say. Masses and errors are logs."""

    panels: AnchoredPanels
    values: Array
    """The integrand in τ at each node, over its greatest value."""
    mass: Array
    error: Array
    """What cutting the panel would remove."""
    noise: Array
    """What it would not: rounding error, and the mass that unknown values may hide."""


@dataclass(frozen=True)
class Integrals:
    """The integrals of some problems, with the panels that gave them."""

    estimates: Estimates
    total: Array
    """The log of each."""
    error: Array
    """Relative to the integral."""


def integrate(
    f: LogIntegrand,
    panels: AnchoredPanels,
    knots: Array,
    tolerance: Callable[[Array], Array | float],
    floor: float = USUAL_FLOOR,
    *,
    known: Estimates | None = None,
    wary: bool = False,
) -> Integrals:
    """Integrate exp(f) over the panels.

    Args:
        f: The log of the integrand.
        panels: Where to begin.
        knots: A sorted row for each problem, padded with nan, of places where f may not be smooth.
        tolerance: From the logs of the integrals so far, the relative error allowed in a panel.
        floor: A panel with a smaller share of the mass may have the error of one with this share.
        known: Further panels, which need no work.
        wary: Whether to cut at every knot near the mass, since f may rise and fall between nodes.
    """
    count = len(knots)
    active = _estimate(f, panels)
    active, finished = active if known is None else active + known, []
    limit = _MOST_PANELS + 4 * knots.shape[1] + np.bincount(active.panels.problem, minlength=count)
    crowded = _CROWDED * (knots.shape[1] > _CROWD)
    while True:
        problem = active.panels.problem
        total = log_sums(active.mass, problem, count)
        allowed = np.log(np.maximum(tolerance(total), crowded) * np.ones(count))[problem]
        least = (total + np.log(floor))[problem]
        rough = active.error > allowed + np.maximum(active.mass, least)
        # A far quantile needs a panel of its own size, even where one polynomial would be exact.
        lopsided = active.values.min(axis=1) < USUAL_FLOOR
        rough |= lopsided & (active.mass > least - np.log(USUAL_FLOOR / 2))
        if wary:
            rough |= (active.mass > allowed + least) & np.less(*active.panels.holding(knots))
        rough &= _divisible(active.panels) & (np.bincount(problem, None, count) < limit)[problem]
        if not rough.any():
            break
        working = np.bincount(problem, rough, count)[problem] > 0
        finished.append(active[~working])
        active = active[working & ~rough] + _estimate(f, _refined(active[rough], knots))
    done = sum(finished[::-1], active)
    total = log_sums(done.mass, done.panels.problem, count)
    # An integral is far more accurate than the interpolant from which it is taken.
    doubt = np.logaddexp(done.noise, done.error - np.log(DEGREE))
    error = np.exp(log_sums(doubt, done.panels.problem, count) - total)
    return Integrals(done, total, np.where(np.isfinite(total), error, 0))


def point_masses(f: LogIntegrand, problem: Array, whole: Array) -> Estimates:
    """Whole numbers, each as a panel of width 1 over which its mass is spread evenly."""
    logs, noise = (part[:, 0] for part in f(problem, Anchored.at(whole[:, None])))
    logs, none = np.where(np.isnan(logs), -np.inf, logs), np.full(len(whole), -np.inf)
    panels = AnchoredPanels.of(problem, whole - 0.5, 1, none, np.zeros(len(whole)))
    noise = np.where(logs > -np.inf, logs + np.log(noise), -np.inf)
    return Estimates(panels, np.ones((len(whole), len(NODES))), logs, none, noise)


def mean_excess(found: Integrals, origin: float) -> tuple[float, float, float]:
    """The mean of θ − origin in the one problem, from its panels as they are.

    With it come the error that more panels would remove, which is large if a tail is heavy, and
    the noise. Both are relative to the mean of the distance.
    """
    own = found.estimates[found.estimates.mass > -np.inf]
    place, _ = _nodes(own.panels)
    excess, units = place.anchor - origin + place.offset, own.values @ _WEIGHTS
    terms = np.where(own.values > 0, own.values * excess, 0)
    terms *= (np.exp(own.mass - found.total) / units)[:, None]
    size = (np.abs(terms) @ _WEIGHTS).sum()
    error = np.abs(terms @ TO_SERIES[:, -2:]).sum() / DEGREE
    noise = np.exp(own.noise - found.total) @ np.abs(excess[:, 1:-1]).max(axis=1)
    return (terms @ _WEIGHTS).sum(), error / size, noise / size


def _nodes(panels: AnchoredPanels) -> tuple[Anchored, Array]:
    """Their places, and the log of |dθ/dτ| there."""
    first = np.where(panels.near == -np.inf, _NUDGE, 0)[:, None]
    last = np.where(panels.far == np.inf, 1 - _NUDGE, 1)[:, None]
    return panels.place(NODES.clip(first, last))


def _estimate(f: LogIntegrand, panels: AnchoredPanels) -> Estimates:
    place, jacobian = _nodes(panels)
    logs, noise = f(panels.problem, place)
    unknown = np.isnan(logs)
    heights = np.where(unknown, -np.inf, logs + jacobian)
    top = heights.max(axis=1)
    top = np.where(top > -np.inf, top, 0)
    values = np.exp(heights - top[:, None])
    noise = np.where(heights > -np.inf, noise, 0)
    mean, blur = values @ _WEIGHTS, (values * noise) @ _WEIGHTS
    error = np.abs(values @ TO_SERIES[:, -2:]).sum(axis=1)
    # Rounding excuses an error only where the nodes resolve the integrand.
    resolved = (values > np.exp(-_STEEP / 4)).sum(axis=1) > 3
    error = top + np.log(np.where(resolved & (error < 4 * blur), 0, error))
    error = np.maximum(error, _hidden_peak(heights, noise))
    # Past the last value that is known, the density may go on for as long again in log distance.
    beside = (np.roll(unknown, 1, 1) & (NODES > 0)) | (np.roll(unknown, -1, 1) & (NODES < 1))
    extent = place.log_distance + np.log1p(np.abs(place.log_distance))
    lost = np.where(beside & ~unknown, logs + extent, -np.inf).max(axis=1)
    located = panels.far - panels.near < 1
    error = np.where(located, np.where(error < lost, -np.inf, error), np.maximum(error, lost))
    noise = np.logaddexp(top + np.log(blur), lost)
    return Estimates(panels, values, top + np.log(mean), error, noise)


def _hidden_peak(heights: Array, noise: Array) -> Array:
    """How high a peak may be, beside a node from which the integrand falls steeply both ways.

    A parabola through three nodes rises by less than half of its greater fall.
    """
    middle, sides = heights[:, 1:-1], np.sort([heights[:, :-2], heights[:, 2:]], axis=0)
    fall = middle - sides[0]
    peak = (middle > sides[1] + 8 * noise[:, 1:-1]) & (fall > _STEEP / 4) & (fall < np.inf)
    return np.asarray(np.where(peak, middle + fall / 2, -np.inf).max(axis=1))


def _divisible(panels: AnchoredPanels) -> Array:
    depth = np.abs(np.where(panels.near > -np.inf, panels.near, panels.far))
    return np.asarray((depth < _FARTHEST) & (panels.far - panels.near > 1e-13 * (1 + depth)))


def _refined(rough: Estimates, knots: Array) -> AnchoredPanels:
    """Cut at the knots if they are few, around a narrow peak if there is one, or else in half."""
    start, stop = rough.panels.holding(knots)
    few = (stop > start) & (stop - start <= _FEW_KNOTS)
    high = rough.values[~few] > np.exp(-_STEEP)
    first = NODES[np.maximum(high.argmax(axis=1) - 1, 0)]
    second = NODES[DEGREE - np.maximum(high[:, ::-1].argmax(axis=1) - 1, 0)]
    cuts = np.where(second - first < 0.4, [first, second], 0.5)
    panels = rough.panels[~few].cut(*cuts)
    return panels + rough.panels[few].cut_at(knots, start[few], stop[few]) if few.any() else panels
