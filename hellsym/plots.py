"""Plots for a paper: priors side by side, and the distance beside its leading term."""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr, Rational, S, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, within_time
from hellsym.engine import hellinger
from hellsym.errors import HellsymError, Unsupported
from hellsym.likelihood.statement import require_parameters
from hellsym.model import AnyModel
from hellsym.model.points import read_point
from hellsym.model.reading import Names
from hellsym.numerics.checked import checked_values
from hellsym.numerics.evaluate import evaluate
from hellsym.priors import KINDS, Prior
from hellsym.priors.reading import PriorLike, read_prior
from hellsym.render.figures import label, new_axes
from hellsym.verification.distance import Distance
from hellsym.verification.points import Point, holds, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = {"hellinger": "Hellinger", "jeffreys": "Jeffreys"}
_CURVE = 201  # points on a curve
_DECADES, _PER_DECADE = 4, 4  # of ε
_STEEP = 10  # a prior that rises to so many times its median gets a logarithmic axis
_HEADROOM = 1.08


def plot_priors(
    model: AnyModel,
    kinds: PriorLike | Iterable[PriorLike] | Mapping[str, PriorLike] = "hellinger",
    *,
    interest: Any = None,
    param: Symbol | str | None = None,
    at: Any = None,
    limits: tuple[Any, Any] | None = None,
    ax: "Axes | None" = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> "Axes":
    """Priors against one parameter, each scaled to 1 at the same point.

    ``kinds`` holds priors in any form, or maps labels to them. The other symbols are
    held at the values in ``at``, or else at ours, which the title gives. ``param`` is by default
    the first parameter along which the priors differ.

    >>> ax = hs.plot_priors(hs.catalog["example-3"].model, ["hellinger", 1], limits=(1.1, 4))
    >>> [line.get_label() for line in ax.lines]
    ['Hellinger', 'flat']
    """

    def work() -> tuple[Point, Any, Any]:
        point, priors = _point(model, at), _labelled(model, kinds, interest)
        order = [s for s in model.params if param is None or s.name == str(param).strip()]
        if not order:
            names = ", ".join(map(str, model.params))
            raise HellsymError(f"{param} is not a parameter. Give param= as one of {names}.")
        slices = ((s, *_curves(model, priors, point, s, limits)) for s in order)
        first = next(slices)
        tried = chain([first], slices) if priors[1:] else ()
        differing = (one for one in tried if not np.allclose(one[2], one[2][0], equal_nan=True))
        return point, priors, next(differing, first)

    point, priors, (s, grid, curves, anchor) = within_time(timeout, work)
    ax = new_axes(ax)
    for (name, _), curve in zip(priors, curves, strict=True):
        ax.plot(grid, curve, label=name)
    shown = curves[np.isfinite(curves) & (curves > 0)]
    if shown.max() > _STEEP * np.median(shown):
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, _HEADROOM * shown.max())
    ax.set_xlim(grid[0], grid[-1])
    ax.set_xlabel(label(s))
    ax.set_ylabel(f"prior, relative to its value at {label(s)} = {anchor:.3g}")
    _add_legend(ax, len(priors), {other: value for other, value in point.items() if other != s})
    return ax


def plot_distance(
    model: AnyModel,
    at: Any = None,
    direction: Any = None,
    *,
    ax: "Axes | None" = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> "Axes":
    """d² against ε on log axes, by quadrature, with the asymptote that ``hellinger`` predicts.

    ``at`` is the point from which the distance is taken, and ``direction`` is as in ``hellinger``.

    >>> ax = hs.plot_distance(hs.catalog["example-3"].model, {"theta": 2})
    >>> ax.get_xscale(), len(ax.lines)
    ('log', 2)
    """
    point, (alpha, power, j), steps, measured = within_time(
        timeout, lambda: _distances(model, at, direction)
    )
    ax = new_axes(ax)
    term = rf"{_scientific(j)}\,\varepsilon" + f"^{{{alpha:.4g}}}" * (alpha != 1)
    if power:
        term += r"\,\log" + f"^{{{power:.4g}}}" * (power != 1) + r"(1/\varepsilon)"
    fine = np.geomspace(steps[0], steps[-1], _CURVE)
    predicted = j * fine**alpha * (np.log(1 / fine) ** power if power else 1)
    ax.loglog(steps, measured, marker="o", markersize=4, label="quadrature of the definition")
    ax.loglog(fine, predicted, linestyle="--", label=f"leading term, ${term}$")
    ax.set_xlabel(r"step $\varepsilon$")
    ax.set_ylabel("squared Hellinger distance $d^2$")
    _add_legend(ax, 2, point)
    return ax


def _distances(model: AnyModel, at: Any, direction: Any) -> tuple[Point, Any, Any, list[float]]:
    """The point; α, m and j there; some steps; and d² at each."""
    point = _point(model, at)
    result = hellinger(model, direction, timeout=None)
    fields = (result.alpha, result.log_power, result.j)
    alpha, power, j = (float(evaluate(e, point)) for e in fields)
    if not (0 < j < np.inf and alpha > 0) or any(holds(e, point) for e in result.exceptions):
        raise Unsupported(
            f"The leading term, with α = {result.alpha} and j = {result.j}, gives no asymptote "
            f"at {point}. Choose another point, and give numbers as the direction."
        )
    # The largest step is where d² saturates, log(1/ε) nears 0, or the range ends.
    top = min(3 * j ** (-1 / alpha), 0.3 if power else np.inf)
    while not _inside(model, point, result.direction, top):
        top /= 2
    steps = np.geomspace(top / 10**_DECADES, top, _DECADES * _PER_DECADE + 1)
    distance = Distance(model, point, rough=True)
    tolerance = 1e-3 if distance.sampled else 1e-6
    measured = [float(distance(result.direction, Rational(e), tolerance).value) for e in steps]
    return point, (alpha, power, j), steps, measured


def _point(model: AnyModel, at: Any) -> Point:
    """The user's values, and ours for the symbols that they leave out."""
    require_parameters(model)
    given = read_point(model, at, complete=False)
    point = next(points(model.domain, S.true, given), None)
    if point is None:
        raise HellsymError(f"No point of the ranges has {given}. Give other values.")
    return point


def _labelled(model: AnyModel, kinds: Any, interest: Any) -> list[tuple[str, Expr]]:
    """Each prior with its label. ``interest`` is for those that are named by their kind."""
    several = np.iterable(kinds) and not isinstance(kinds, str)
    given = [*kinds.values()] if isinstance(kinds, Mapping) else [*kinds] if several else [kinds]
    if not given:
        raise HellsymError("There is no prior to plot. Give kinds such as ['hellinger'].")
    priors = [read_prior(model, each, interest if _kind(each) else None) for each in given]
    if isinstance(kinds, Mapping):
        return list(zip(map(str, kinds), priors, strict=True))
    return [(_name(each, prior), prior) for each, prior in zip(given, priors, strict=True)]


def _kind(given: PriorLike) -> str | None:
    name = "hellinger" if given is None else given.strip().lower() if isinstance(given, str) else ""
    return name if name in KINDS else None


def _name(given: PriorLike, prior: Expr) -> str:
    if kind := given.kind if isinstance(given, Prior) else _kind(given):
        return _NAMES.get(kind, kind)
    return "flat" if prior.is_number else label(prior)


def _curves(
    model: AnyModel, priors: list[tuple[Any, Expr]], point: Point, s: Symbol, limits: Any
) -> tuple[Any, Any, float]:
    """A grid along one parameter, a row of values for each prior, and where they are all 1."""
    lo, hi = (float(evaluate(end, point)) for end in model.params[s])
    if limits is None:
        start = lo if lo > -np.inf else hi - 4 * max(1, abs(hi)) if hi < np.inf else -4
        end = hi if hi < np.inf else lo + 4 * max(1, abs(lo)) if lo > -np.inf else 4
        limits = start + (end - start) / 50, end - (end - start) / 50
    else:
        limits = _interval(limits, s, lo, hi)
    grid = np.linspace(limits[0], limits[1], _CURVE)
    curves = np.full((len(priors), _CURVE), np.nan)
    inside = np.array([_inside(model, {**point, s: value}, {}, 0) for value in grid])
    curves[:, inside] = [_heights(prior, point, s, grid[inside]) for _, prior in priors]
    usable = np.flatnonzero(np.all(np.isfinite(curves) & (curves > 0), axis=0))
    if not usable.size:
        raise Unsupported(f"The priors are nowhere all positive for {s} in {limits}. Give limits=.")
    anchor = usable[len(usable) // 2]
    return grid, curves / curves[:, anchor, None], grid[anchor]


def _interval(limits: Any, s: Symbol, lo: float, hi: float) -> tuple[float, float]:
    """Two finite numbers in order within a range. Each is read as a value of a point is."""
    with suppress(HellsymError, TypeError, ValueError):
        ordered = not isinstance(limits, str | bytes | Mapping | Set)
        start, end = (float(Names([]).value(e, "A limit")) for e in (limits if ordered else ()))
        if lo <= start < end <= hi and np.isfinite(end - start):
            return start, end
    raise HellsymError(
        f"limits={limits!r} is no interval of {s}. Give two finite numbers in ({lo}, {hi})."
    )


def _heights(prior: Expr, point: Point, s: Symbol, places: Any) -> Any:
    """All at once if that can be done. A gap in the curve stands where the prior has no value."""
    try:
        return checked_values(prior, {**point, s: places})
    except Unsupported:
        halves = np.array_split(places, 2) if len(places) > 1 else ()
        return np.concatenate([_heights(prior, point, s, half) for half in halves] or [[np.nan]])


def _inside(
    model: AnyModel, point: Mapping[Symbol, Any], u: Mapping[Symbol, Expr], step: float
) -> bool:
    """Whether a step from the point stays within the ranges."""
    moved = {
        s: float(v) + step * float(evaluate(u.get(s, S.Zero), point)) for s, v in point.items()
    }
    return all(
        evaluate(lo, moved) < moved[s] < evaluate(hi, moved) for s, (lo, hi) in model.params.items()
    )


def _scientific(value: float) -> str:
    digits, _, exponent = f"{value:.4g}".partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits


def _add_legend(ax: "Axes", count: int, held: Point) -> None:
    """Label the last ``count`` lines, and any that the user labelled before."""
    # Left to itself, Matplotlib leaves out a label that starts with an underscore.
    ours = ax.get_lines()[-count:]
    lines = [*(line for line in ax.get_legend_handles_labels()[0] if line not in ours), *ours]
    legend = ax.legend(lines, ["?"] * len(lines), frameon=False)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_text(str(line.get_label()))
    if held:
        values = ", ".join(f"{label(s)} = {float(value):.4g}" for s, value in held.items())
        ax.set_title(f"at {values}", fontsize="medium")
