"""The law of a new observation: the model's own, averaged over the posterior."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike
from sympy import Dummy, Expr, Integral, Sum, Symbol

from hellsym.budget import within_time
from hellsym.errors import HellsymError, Unsupported
from hellsym.inference import arguments
from hellsym.inference.solvers import Solver, Values
from hellsym.inference.summary import in_digits
from hellsym.likelihood.needs import occupied
from hellsym.likelihood.values import Array
from hellsym.model import Model, cumulative, design, require_density, require_one_variable, sampling
from hellsym.model.columns import read_columns
from hellsym.model.cumulative.inversion import compiled
from hellsym.model.cumulative.masses import with_masses
from hellsym.symbolic.evidence import remembered

_BLOCKS = 4
"""Of the posterior's points. The model's distribution function is smooth, so these are enough."""
_FEWER_POINTS = (2048, 8192, None)
"""If that is an integral at each point, only the first are used, as long as even random points
would then meet the tolerance."""
_Y = Dummy("y", real=True)


class Predictive:
    """The law of a new observation. At rows of a design, results have a last axis for them."""

    def __init__(
        self, solver: Solver, model: Model, columns: Mapping[Symbol, Array], timeout: float | None
    ) -> None:
        self._solver, self._model, self._columns, self._timeout = solver, model, columns, timeout
        self._rows = tuple({len(column) for column in columns.values()})

    @cached_property
    def _points(self) -> tuple[Values, Array]:
        values, weights, _ = self._solver.points(max(_BLOCKS, self._solver.enough // 2))
        kept = weights > 1e-4 * weights.mean()
        return {s: v[kept] for s, v in values.items()}, weights[kept] / weights[kept].sum()

    def _each(self, call: str, numbers: Array, answer: Callable[[float, Values], float]) -> Any:
        """An answer for each number and row, with the rows as the last axis."""
        require_one_variable(self._model, f"predictive.{call}")
        require_density(self._model, f"predictive.{call}")
        if numbers.shape[-1:] not in ((), (1,), self._rows) and self._rows not in ((), (1,)):
            raise HellsymError(
                f"There are {numbers.shape[-1]} numbers for {self._rows[0]} rows. Give one number, "
                "one for each row, or a column such as [[0.05], [0.95]]."
            )
        numbers, rows = np.broadcast_arrays(numbers, np.arange(*self._rows) if self._rows else 0)

        def answers() -> list[float]:
            at = ({z: column[row] for z, column in self._columns.items()} for row in rows.flat)
            return [
                answer(y, self._points[0] | row) for y, row in zip(numbers.flat, at, strict=True)
            ]

        with np.errstate(all="ignore"):
            return arguments.shaped(np.array(within_time(self._timeout, answers)), numbers.shape)

    def cdf(self, value: ArrayLike) -> Any:
        """The probability that a new observation is at most ``value``."""
        return self._each("cdf", arguments.read_numbers("value", value), self._below)

    def _below(self, y: float, values: Values) -> float:
        if not np.isfinite(y):
            return float(np.heaviside(y, 0))
        everyone = self._points[1]
        for count in _FEWER_POINTS if _cdf(self._model).has(Integral, Sum) else (None,):
            some = {s: v[:count] if np.ndim(v) else v for s, v in values.items()}
            found, weights = cdf_at(self._model, np.array(y), some), everyone[:count]
            known = ~np.isnan(found)
            lost, weights = weights[~known].sum() / weights.sum(), weights[known]
            mean = weights @ found[known] / weights.sum()
            error = 3 * np.linalg.norm(weights * (found[known] - mean)) / weights.sum()
            if error + 3 * lost < self._solver.tolerance * 2 * np.sqrt(mean * (1 - mean)):
                break
        if lost > self._solver.tolerance / 3:
            raise Unsupported(
                f"Floats cannot hold the distribution function at {y:g} on enough of the "
                "posterior. Use predictive.sample, or choose a prior with lighter tails."
            )
        return float(mean)

    def quantile(self, p: ArrayLike) -> Any:
        """The least value up to which a new observation has probability ``p``."""
        return self._each("quantile", arguments.read_probabilities(p), self._quantile)

    def _quantile(self, p: float, values: Values) -> float:
        if p in (0, 1):
            ends = sampling.values_of(self._model, occupied(self._model)[int(p)], values)
            places = [*ends.flat, *(float(c) for c in self._model.atoms if c.is_number)]
            return float(np.nanmax(places) if p else np.nanmin(places))
        weights = self._points[1]
        chosen = np.random.default_rng(0).choice(len(weights), 16, p=weights)
        few = {s: np.broadcast_to(v, weights.shape)[chosen] for s, v in values.items()}
        own = sampling.quantile_values(self._model, p, few)
        ends, unit = np.quantile(own, [0.1, 0.9]), np.ptp(np.quantile(own, [0.1, 0.9])) or 1.0
        below = cache(partial(self._below, values=values))

        def excess(y: float) -> float:
            return below(float(_last_step(self._model, y))) - p or 1e-300

        for k, side in enumerate((-1, 1)):
            step = unit
            while (excess(ends[k]) > 0) != (side > 0) and np.isfinite(ends[k]):
                ends[k], step = ends[k] + side * step, 8 * step
        if not np.isfinite(ends).all():
            return float(ends.sum())
        # A jump through p, at a whole number or an atom, draws the root to itself.
        root = scipy.optimize.brentq(excess, ends[0], ends[1], xtol=1e-9 * unit, maxiter=500)
        atoms = [float(place) for place in self._model.atoms if place.is_number]
        jumps = np.array([*atoms, *[round(root)] * self._model.discrete, np.inf])
        nearest = jumps[np.abs(jumps - root).argmin()]
        return float(nearest if abs(nearest - root) < 1e-7 * unit + 1e-14 * abs(root) else root)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """A prediction interval with equal tails."""
        level = arguments.read_level(level)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    @np.errstate(all="ignore")
    def sample(self, size: int = 1000, seed: int | np.random.Generator | None = None) -> Any:
        """New observations, each at its own draw of the parameters."""
        size, random = arguments.read_count("size", size, 0), arguments.read_seed(seed)
        draws = self._solver.draws(size, random)
        values = {s: v[:, None] if self._rows else v for s, v in draws.items()}
        return sampling.draw(self._model, {**values, **self._columns}, (size, *self._rows), random)

    def __repr__(self) -> str:
        title = f"Predictive law of {', '.join(map(str, self._model.variables))}"
        if self._rows or self._model.intensity or len(self._model.variables) > 1:
            return title + "".join(f" at {rows} row{'s' * (rows > 1)}" for rows in self._rows)
        lo, median, hi = self.quantile([0.025, 0.5, 0.975])
        a, m, b = in_digits([lo, median, hi], median, hi - lo, 3)
        return f"{title}: median {m}, 95% interval ({a}, {b})"


def predictive_of(solver: Solver, rows: Any, timeout: float | None) -> Predictive:
    """The predictive law of a plain model, or of a design at new ``rows``."""
    model = solver.posterior.likelihood.model
    block, *others = model.blocks
    if others or any(isinstance(z, Dummy) for z in block.columns):
        raise Unsupported(
            "Independent models have no one law for a new observation. Declare one model with "
            "its covariates in known=, and use design and predictive_at."
        )
    if (rows is None) == bool(block.columns):
        names = ", ".join(f"{z.name!r}: [...]" for z in block.columns)
        raise HellsymError(
            f"A new observation of a design needs its covariates. Use predictive_at({{{names}}})."
            if block.columns
            else "The model has no covariates. Use .predictive."
        )
    columns = read_columns(rows, [*block.columns]) if block.columns else {}
    if columns:
        design(block.model, columns)  # refuses a covariate outside its range
    return Predictive(solver, block.model, {z: np.array(v) for z, v in columns.items()}, timeout)


def cdf_at(model: Model, y: Array, values: Values) -> Array:
    """A model's distribution function, at arrays of its symbols that broadcast."""
    symbols, y = [*model.domain.ranges], _last_step(model, y)
    return compiled(_cdf(model), (*symbols, _Y))(*(np.asarray(values[s]) for s in symbols), y)


def _last_step(model: Model, y: Array | float) -> Array:
    """A value with the same probability below it, so that a count's sum is found only once."""
    return np.asarray(np.floor(y) if model.discrete and not model.atoms else y)


@remembered(maxsize=16)
def _cdf(model: Model) -> Expr:
    return with_masses(cumulative.cdf(model, _Y), model.domain)
