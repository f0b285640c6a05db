"""Plots of a posterior: the density of one quantity, and the fit against the data."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from hellsym.inference.laws import Law
from hellsym.inference.predictive import cdf_at
from hellsym.inference.solvers import Solver, Values
from hellsym.likelihood import LogTerm
from hellsym.likelihood.possible import at_columns
from hellsym.likelihood.values import Array
from hellsym.likelihood.values.sums import Stacked
from hellsym.model import require_one_variable, sampling
from hellsym.model.cumulative.inversion import compiled
from hellsym.render.figures import label, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES = 2000
"""The draws from which a band is found."""


class DensityCurve(NamedTuple):
    """A density on a grid, or the probabilities of whole numbers."""

    law: Law
    t: Array
    height: Array


def density_curve(law: Law, interval: tuple[float, float], level: float) -> DensityCurve:
    """The density around an interval. Heavy tails are cut short, and a jump at an end is sharp."""
    (lo, hi), (first, last) = interval, law.shortest(max(0.995, (1 + level) / 2))
    first, last = min(lo, max(first, 2 * lo - hi)), max(hi, min(last, 2 * hi - lo))
    margin = max((last - first) / 20, law.whole)
    t = np.linspace(first - margin, last + margin, 600)
    jumps = [np.nextafter(law.quantile(np.array([0.0, 1.0])), side) for side in (-np.inf, np.inf)]
    t = np.clip([*t, lo, hi, *np.ravel(jumps)], t[0], t[-1])
    t = np.unique(t.round() if law.whole else t)
    return DensityCurve(law, t, law.pdf(t))


def plot_density(
    curve: DensityCurve, interval: tuple[float, float], name: str, ax: "Axes | None"
) -> "Axes":
    """Draw a density, and shade an interval."""
    (law, t, height), ax = curve, new_axes(ax)
    (line,) = ax.plot(t, height, linestyle="-", drawstyle="steps-mid" if law.whole else "default")
    inside = (t >= interval[0]) & (t <= interval[1])
    shade: dict[str, Any] = {"color": line.get_color(), "alpha": 0.25, "label": name}
    ax.fill_between(t, height, where=inside, step="mid" if law.whole else None, **shade)
    high = 3 * np.quantile(height, 0.97)
    peak = high if height.max() > 300 * high > 0 else height.max()  # a pole runs off the top
    ax.set(
        xlabel=label(law.quantity), ylabel=f"posterior {'probability' if law.whole else 'density'}"
    )
    ax.set_ylim(0, max(1.2 * peak, ax.get_ylim()[1] if len(ax.lines) > 1 else 0))
    ax.legend(frameon=False, loc="upper right" if height.argmax() < len(t) / 2 else "upper left")
    return ax


class Fit(NamedTuple):
    """A staircase from the data, and what the model says of it."""

    steps: tuple[Array, Array]
    grid: Array
    curves: Array
    """Low, middle and high."""
    names: tuple[str, str, str]
    """Of the two axes, and of the band."""


def fit_of(solver: Solver, level: float) -> Fit:
    """The distribution function: of the ranks, for a design. A Poisson process has its count."""
    rows, blocks = solver.posterior.rows, solver.posterior.likelihood.model.blocks
    points = solver.draws(_CURVES, np.random.default_rng(0))
    for block in blocks:
        require_one_variable(block.model, "plot_fit")
    model, tails = blocks[0].model, np.array([1 - level, 1, 1 + level])[:, None] / 2
    at, band = {s: v[:, None] for s, v in points.items()}, f"{100 * level:g}% band"
    seen = {term: own for term, own in rows.items() if term.kind != "exposure"}
    counts = np.concatenate([[], *(own.counts[0] for own in seen.values())]).astype(int)
    ends = [_upper_ends(term, own) for term, own in seen.items()]
    ranked = len(blocks) > 1 or bool(blocks[0].columns)
    if ranked:
        ends = [_ranks(*entry, y, at) for entry, y in zip(seen.items(), ends, strict=True)]
    y = np.repeat(np.concatenate([[], *ends]), counts)
    if model.intensity:
        lo, hi = (np.median(sampling.values_of(model, end, points)) for end in model.support)
        lo, hi = lo if lo > -np.inf else y.min(), hi if hi < np.inf else y.max()
        grid = np.linspace(lo, hi, 1001)
        middles = (grid[1:] + grid[:-1]) / 2
        rates = compiled(model.density, (*at, model.x))(*at.values(), middles)
        expected = np.pad(np.cumsum(np.nan_to_num(rates) * np.diff(grid), axis=1), [(0, 0), (1, 0)])
        steps = np.r_[lo, np.sort(y), hi], np.r_[np.arange(len(y) + 1), len(y)]
        curves = np.quantile(expected, tails[:, 0], axis=0)
        return Fit(steps, grid, curves, (label(model.x), "events so far", band))
    censored = np.concatenate(
        [np.full(own.counts.size, t.kind == "right") for t, own in seen.items()]
    )
    empirical = scipy.stats.ecdf(
        scipy.stats.CensoredData.right_censored(y, np.repeat(censored, counts))
    ).cdf
    if ranked:
        names = "fitted probability below a datum", "share of the data"
        grid = np.linspace(0, 1, 201)
        curves = np.asarray(scipy.stats.binom.ppf(tails, len(y), grid) / len(y))
        curves[1] = grid
    else:
        names = label(model.x), "distribution function"
        margin = np.ptp(y) / 10 or abs(y[0]) / 2 or 1.0
        grid = np.linspace(y.min() - margin, y.max() + margin, 400)
        curves = np.nanquantile(cdf_at(model, grid, at), tails[:, 0], axis=0)
    steps = np.r_[grid[0], empirical.quantiles], np.r_[0, empirical.probabilities]
    return Fit(steps, grid, curves, (*names, band))


def _upper_ends(term: LogTerm, rows: Stacked) -> Array:
    """Where each row is drawn: at its value, or at the upper end of its interval."""
    if term.place is None:
        return np.asarray(rows.columns[term.values[-1]][0])
    return np.asarray(np.broadcast_to(at_columns(term.place, rows.columns), rows.counts.shape)[0])


def _ranks(term: LogTerm, rows: Stacked, y: Array, at: Values) -> Array:
    """The fitted probability below each datum, taken at random within a jump or an interval."""
    values = {s: v[: _CURVES // 10] for s, v in at.items()}
    values |= {z: rows.columns[z] for z in term.covariates}
    start = rows.columns[term.values[0]][0] if term.kind == "interval" else np.nextafter(y, -np.inf)
    lo, hi = (np.nanmean(cdf_at(term.block.model, end, values), axis=0) for end in (start, y))
    return np.asarray(
        hi - (hi - lo * (term.kind != "left")) * np.random.default_rng(0).random(len(y))
    )


def plot_fit(fit: Fit, ax: "Axes | None") -> "Axes":
    """Draw the data over the fitted curve and its band."""
    ax = new_axes(ax)
    (line,) = ax.plot(fit.grid, fit.curves[1], linestyle="-", label="fit")
    shade: dict[str, Any] = {"color": line.get_color(), "alpha": 0.25, "label": fit.names[2]}
    ax.fill_between(fit.grid, *fit.curves[::2], linewidth=0, **shade)
    ax.step(*fit.steps, where="post", color="#333333", linestyle="-", linewidth=1, label="data")
    ax.set(xlabel=fit.names[0], ylabel=fit.names[1])
    ax.legend(frameon=False, loc="lower right")
    return ax
