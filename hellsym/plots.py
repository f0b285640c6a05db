"""Plots for a paper: priors side by side, and the distance beside its leading term."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr, Rational, S, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, budget
from hellsym.engine import hellinger
from hellsym.errors import HellsymError, Unsupported
from hellsym.inference.inputs import Prior, choose_parameter, require_values, resolve_prior
from hellsym.model import AnyModel
from hellsym.numerics.evaluate import evaluate
from hellsym.render.figures import label, new_axes
from hellsym.verification.distance import Distance
from hellsym.verification.points import Point, holds, points, read_point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = {"hellinger": "Hellinger", "jeffreys": "Jeffreys"}
_CURVE = 201  # points on a curve
_DECADES, _PER_DECADE = 4, 4  # of ε


def plot_priors(
    model: AnyModel,
    kinds: Prior | Iterable[Prior] | Mapping[str, Prior] = "hellinger",
    *,
    param: Symbol | str | None = None,
    at: Mapping[Any, Any] | None = None,
    limits: tuple[float, float] | None = None,
    ax: "Axes | None" = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> "Axes":
    """Priors against one parameter, each scaled to 1 at the same point.

    ``kinds`` holds names of kinds or expressions, or maps labels to them. The other symbols are
    held at the values in ``at``, or else at ours, which the title gives. ``param`` is by default
    the first parameter along which the priors differ.

    >>> ax = hs.plot_priors(hs.catalog["example-3"].model, ["hellinger", 1], limits=(1.1, 4))
    >>> [line.get_label() for line in ax.lines]
    ['Hellinger', 'flat']
    """
    with budget(timeout):
        point = _point(model, at)
        priors = _labelled(model, kinds)
        order = list(model.params) if param is None else [choose_parameter(model.params, param)]
        slices = [(s, *_curves(model, priors, point, s, limits)) for s in order]
    differing = (one for one in slices if not np.allclose(one[2], one[2][0], equal_nan=True))
    s, grid, curves, anchor = next(differing, slices[0])
    ax = new_axes(ax)
    for (name, _), curve in zip(priors, curves, strict=True):
        ax.plot(grid, curve, label=name if isinstance(name, str) else label(name))
    shown = curves[np.isfinite(curves) & (curves > 0)]
    if shown.max() > 10 * np.median(shown):
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, 1.08 * shown.max())
    ax.set_xlim(grid[0], grid[-1])
    ax.set_xlabel(label(s))
    ax.set_ylabel(f"prior, relative to its value at {label(s)} = {anchor:.3g}")
    return _finished(ax, {other: value for other, value in point.items() if other != s})


def plot_distance(
    model: AnyModel,
    at: Mapping[Any, Any] | float | None = None,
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
    with budget(timeout):
        point = _point(model, at)
        result = hellinger(model, direction, timeout=None)
        fields = (result.alpha, result.log_power, result.j)
        alpha, power, j = (float(evaluate(e, point)) for e in fields)
        if not (0 < j < np.inf and alpha > 0) or any(holds(e, point) for e in result.exceptions):
            raise Unsupported(
                f"The leading term, with α = {result.alpha} and j = {result.j}, gives no asymptote "
                f"at {point}. Choose another point, and give numbers as the direction."
            )
        # From where d² saturates, or the range ends, or log(1/ε) nears 0, a few decades down.
        top = min(3 * j ** (-1 / alpha), 0.3 if power else np.inf)
        while not _inside(model, point, result.direction, top):
            top /= 2
        steps = np.geomspace(top / 10**_DECADES, top, _DECADES * _PER_DECADE + 1)
        distance = Distance(model, point)
        measured = [float(distance(result.direction, Rational(e), 1e-6).value) for e in steps]
    ax = new_axes(ax)
    term = rf"{_scientific(j)}\,\varepsilon" + f"^{{{alpha:.4g}}}" * (alpha != 1)
    if power:
        term += r"\,\log" + f"^{{{power:.4g}}}" * (power != 1) + r"(1/\varepsilon)"
    fine = np.geomspace(steps[0], top, _CURVE)
    predicted = j * fine**alpha * (np.log(1 / fine) ** power if power else 1)
    ax.loglog(steps, measured, marker="o", markersize=4, label="quadrature of the definition")
    ax.loglog(fine, predicted, linestyle="--", label=f"leading term, ${term}$")
    ax.set_xlabel(r"step $\varepsilon$")
    ax.set_ylabel("squared Hellinger distance $d^2$")
    return _finished(ax, point)


def _point(model: AnyModel, at: Any) -> Point:
    """The user's values, and ours for the symbols that they leave out."""
    if not getattr(model, "params", None):
        require_values(model)
    if at is not None and not isinstance(at, Mapping) and len(model.params) == 1:
        at = dict.fromkeys(model.params, at)
    given = {} if at is None else read_point(at, model.domain)
    point = next(points(model.domain, S.true, given, 0), None)
    if point is None:
        raise HellsymError(f"No point of the ranges has {given}. Give other values.")
    return point


def _labelled(model: AnyModel, kinds: Any) -> list[tuple[str | Expr, Expr]]:
    if isinstance(kinds, Mapping):
        priors = [(str(name), resolve_prior(model, kind)) for name, kind in kinds.items()]
    else:
        priors = []
        for kind in (
            kinds if isinstance(kinds, Iterable) and not isinstance(kinds, str) else [kinds]
        ):
            prior, kind = resolve_prior(model, kind), "hellinger" if kind is None else kind
            name = kind if isinstance(kind, str) else "flat" if prior.is_number else prior
            priors.append((_NAMES.get(name, name), prior))
    if not priors:
        raise HellsymError("There is no prior to plot. Give kinds such as ['hellinger'].")
    return list(priors)


def _curves(
    model: AnyModel, priors: list[tuple[Any, Expr]], point: Point, s: Symbol, limits: Any
) -> tuple[Any, Any, float]:
    """A grid along one parameter, a row of values for each prior, and where they are all 1."""
    lo, hi = (float(evaluate(end, point)) for end in model.params[s])
    if limits is None:
        start = lo if lo > -np.inf else hi - 4 * max(1, abs(hi)) if hi < np.inf else -4
        end = hi if hi < np.inf else lo + 4 * max(1, abs(lo)) if lo > -np.inf else 4
        limits = start + (end - start) / 50, end - (end - start) / 50
    elif not (np.shape(limits) == (2,) and lo <= limits[0] < limits[1] <= hi):
        raise HellsymError(
            f"limits={limits!r} is no interval of {s}. Give two numbers in ({lo}, {hi})."
        )
    grid = np.linspace(float(limits[0]), float(limits[1]), _CURVE)
    curves = np.full((len(priors), _CURVE), np.nan)
    for k, value in enumerate(grid):
        if _inside(model, {**point, s: value}, {}, 0):
            curves[:, k] = [evaluate(prior, {**point, s: value}, 6) for _, prior in priors]
    usable = np.flatnonzero(np.all(np.isfinite(curves) & (curves > 0), axis=0))
    if not usable.size:
        raise Unsupported(f"The priors are nowhere all positive for {s} in {limits}. Give limits=.")
    anchor = usable[len(usable) // 2]
    return grid, curves / curves[:, anchor, None], grid[anchor]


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


def _finished(ax: "Axes", held: Point) -> "Axes":
    ax.legend(frameon=False)
    if held:
        values = ", ".join(f"{label(s)} = {float(value):.4g}" for s, value in held.items())
        ax.set_title(f"at {values}", fontsize="medium")
    return ax
