"""The variables of a PyMC model, and a point from which to start. Imports PyMC."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pymc
from numpy.typing import NDArray
from scipy.optimize import minimize
from sympy import Expr, Symbol

from hellsym.errors import InvalidData
from hellsym.export.names import Names
from hellsym.export.program import Program
from hellsym.export.tensors import Tensor, compiled, pt, tensor
from hellsym.likelihood.groups import Statistic
from hellsym.numerics.evaluate import evaluate

pm: Any = pymc
Array = NDArray[np.float64]

_RESERVED = ("y", "prior", "chain", "draw", "y_dim_0")
_TRIES = 500


def build(program: Program, rows: Array) -> pymc.Model:
    """The model, for data with one row for each factor."""
    graph = _Graph(program, rows)
    graph.require_possible()
    start, limits = graph.start()
    names = Names([*_RESERVED, *(s.name for s in start)])
    model: pymc.Model = pm.Model()
    with model:
        params: dict[Symbol, Tensor] = {}
        for symbol, value in start.items():
            name = symbol.name
            if not name.isidentifier() or name.endswith("__") or name in _RESERVED:
                name = names.new(name)
            closed = tuple(bool(np.isfinite(end)) for end in limits[symbol])
            transform = pm.distributions.transforms.Interval(bounds_fn=partial(_ends, closed))
            params[symbol] = pm.CustomDist(
                name,
                *graph.bounds(symbol, params),
                logp=_flat,
                support_point=_always(value),
                default_transform=transform if any(closed) else None,
            )
        pm.Potential("prior", tensor(program.log_prior, params))

        def logp(value: Tensor, *values: Tensor) -> Tensor:
            return graph.likelihood(value, dict(zip(start, values, strict=True)))

        pm.CustomDist("y", *params.values(), logp=logp, observed=rows.T.ravel())
    return model


def _flat(value: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    return pt.switch((lower <= value) & (value <= upper), np.float64(0), -np.inf)


def _ends(closed: tuple[bool, ...], *inputs: Tensor) -> tuple[Tensor, ...]:
    return tuple(end if finite else None for end, finite in zip(inputs[-2:], closed, strict=True))


def _always(value: float) -> Callable[..., Tensor]:
    return lambda rv, size, lower, upper: pt.constant(np.float64(value))


class _Graph:
    """The formulas of a program, with the data put in."""

    def __init__(self, program: Program, rows: Array) -> None:
        self.program, self.rows = program, rows

    def _statistic(self, statistic: Statistic) -> Array:
        group, kind, of = statistic
        if kind == "covariate":
            return np.array(group.covariates[of])
        table = self.rows[list(group.factors)]
        points = [{z: v[k] for z, v in group.covariates.items()} for k in range(len(table))]
        off = np.ones(table.shape, dtype=bool)
        for place in group.atoms if of is None else [of]:
            places = np.array([[float(evaluate(place, point))] for point in points])
            off &= ~np.isclose(table, places, rtol=1e-14, atol=0)
        values = {
            "min": table.min(axis=1, where=off, initial=np.inf),
            "max": table.max(axis=1, where=off, initial=-np.inf),
            "count": off.sum(axis=1),
            "atom": (~off).sum(axis=1),
        }
        return np.asarray(values[kind], dtype=float)

    def _extreme(self, e: Expr, side: int, params: Mapping[Symbol, Tensor]) -> Tensor:
        """The greatest (1) or least (−1) value of a formula over the factors."""
        scope, loops = dict(params), self.program.loops(e)
        for symbol in e.free_symbols - params.keys():
            statistic, copy = self.program.allowed.statistics[symbol]
            shape = [-1 if loop == (statistic.group, copy) else 1 for loop in loops]
            scope[symbol] = pt.constant(self._statistic(statistic).reshape(shape))
        value = (pt.max if side > 0 else pt.min)(tensor(e, scope)) if loops else tensor(e, scope)
        return value if e.free_symbols & params.keys() else pt.constant(compiled([], [value])()[0])

    def bounds(self, symbol: Symbol, params: Mapping[Symbol, Tensor]) -> list[Tensor]:
        """The lower and the upper bound of a parameter, given those before it."""
        return [
            reduce(join, [self._extreme(e, side, params) for e in ends])
            if ends
            else pt.constant(np.float64(-side * np.inf))
            for ends, side, join in zip(
                self.program.allowed.bounds[symbol], (1, -1), (pt.maximum, pt.minimum), strict=True
            )
        ]

    def likelihood(self, data: Tensor, params: Mapping[Symbol, Tensor]) -> Tensor:
        """The log density of each datum."""
        table = data.reshape(self.rows.T.shape)
        total = pt.zeros(self.rows.T.shape)
        for group, likelihood in self.program.likelihoods.items():
            columns = list(group.factors) if len(self.program.likelihoods) > 1 else slice(None)
            scope = {z: pt.constant(np.array(values)) for z, values in group.covariates.items()}
            value = tensor(likelihood, {**scope, **params, group.x: table[:, columns]})
            total = pt.inc_subtensor(total[:, columns], value)
        return total.ravel()

    def require_possible(self) -> None:
        """Refuse data that leave the parameters no room."""
        for margin, strict in self.program.allowed.checks:
            value = self._extreme(margin, -1, {}).data
            if not (value > 0 if strict else value >= 0):
                raise self._impossible()

    def start(self) -> tuple[dict[Symbol, float], dict[Symbol, tuple[float, float]]]:
        """A point of high density on the sampler's own scale, and the bounds there."""
        order = list(self.program.allowed.bounds)
        free = pt.dvector()
        params: dict[Symbol, Tensor] = {}
        outputs, height = [], 0
        for k, symbol in enumerate(order):
            lo, hi = self.bounds(symbol, params)
            above, below, u = ~pt.isinf(lo), ~pt.isinf(hi), free[k]
            value = pt.switch(
                above,
                lo + pt.switch(below, (hi - lo) * pt.sigmoid(u), pt.exp(u)),
                pt.switch(below, hi - pt.exp(u), u),
            )
            height += pt.switch(above, pt.log(value - lo), 0) + pt.switch(
                below, pt.log(hi - value), 0
            )
            height -= pt.switch(above & below, pt.log(hi - lo), 0)
            params[symbol] = value
            outputs += [value, lo, hi]
        data = pt.constant(self.rows.T.ravel())
        height += tensor(self.program.log_prior, params) + self.likelihood(data, params).sum()
        function = compiled([free], [height, *outputs])

        def depth(u: Array) -> float:
            value = float(function(u)[0])
            return -value if np.isfinite(value) else np.inf

        generator, spread = np.random.default_rng(0), np.abs(self.rows).max()
        sizes = generator.choice([0, 1, 5, 20, spread, 3 * spread], (_TRIES, len(order)))
        sizes[0] = 0
        # Round numbers are kept out: at a datum the density may have a cusp, and no gradient.
        guesses = (sizes + 0.1) * generator.standard_normal(sizes.shape)
        guess = next((u for u in guesses if depth(u) < np.inf), None)
        if guess is None:
            raise self._impossible()
        simplex = np.vstack([guess, guess + np.eye(len(order))])
        options: Any = {"initial_simplex": simplex, "xatol": 0.05, "fatol": 0.05}
        best = minimize(depth, guess, method="Nelder-Mead", options=options).x
        found = dict(zip(order, np.reshape(function(best)[1:], (-1, 3)), strict=True))
        return {s: row[0] for s, row in found.items()}, {s: (*row[1:],) for s, row in found.items()}

    def _impossible(self) -> InvalidData:
        names = ", ".join(map(str, self.program.model.params))
        return InvalidData(
            f"The data, from {self.rows.min():.15g} to {self.rows.max():.15g}, are impossible "
            f"under the model: no value of {names} was found at which they and the prior have a "
            "positive, finite density. Check the data, the support and the ranges."
        )
