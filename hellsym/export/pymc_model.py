"""The variables of a PyMC model. Importing this module imports PyMC."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pymc
from sympy import Basic, Dummy, Symbol

from hellsym.errors import Unsupported
from hellsym.export.names import Identifiers
from hellsym.export.program import bounded_region
from hellsym.export.tensors import Tensor, pt, tabulated, tensor
from hellsym.likelihood import AllowedRegion, Bound, Likelihood, Observations
from hellsym.likelihood.solving import Crossing
from hellsym.likelihood.tables import Floats
from hellsym.model.sampling import draw
from hellsym.numerics.arrays import on_arrays

pm: Any = pymc
Parameters = Mapping[Symbol, Tensor]

_RESERVED = ("y", "prior", "exposure", "chain", "draw", "y_dim_0", "y_dim_1")


def build(
    likelihood: Likelihood, observed: Observations, start: Mapping[Symbol, float]
) -> pymc.Model:
    """The model, whose chains start at the given point."""
    region, rows = bounded_region(likelihood, observed), _ObservedVariable(observed)
    names = Identifiers([*_RESERVED, *(s.name for s in start)])
    model: pymc.Model = pm.Model()
    with model:
        params: dict[Symbol, Tensor] = {}
        for symbol, (lower, upper) in region.bounds.items():
            name = symbol.name
            if not name.isidentifier() or name.endswith("__") or name in _RESERVED:
                name = names.new(name)
            at_start = {s: pt.constant(np.float64(start[s])) for s in (*params, symbol)}
            ends, starting_ends = (
                [
                    _tightest(bounds, side, region, observed, values)
                    for bounds, side in ((lower, 1), (upper, -1))
                ]
                for values in (params, at_start)
            )
            moves = any(bound.formula.free_symbols & params.keys() for bound in lower + upper)
            params[symbol] = pm.CustomDist(
                name,
                *ends,
                logp=_flat,
                support_point=_starting_at(at_start[symbol], starting_ends if moves else None),
                default_transform=_Between() if lower or upper else None,
            )
        formula, tables = likelihood.log_prior
        factors = (tabulated(table, params[table.symbol]) for table in tables)
        pm.Potential("prior", sum(factors, tensor(formula, params)))
        for term in observed:
            if term.kind == "exposure":
                pm.Potential("exposure", tensor(term.log, params))
        rows.declare(params)
    return model


class _Between(pm.distributions.transforms.Transform):  # type: ignore[misc]
    """From the whole line to between two bounds, each of which may at times be infinite."""

    name = "interval"

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        lo, hi, above, below = self._ends(inputs)
        logs = pt.log(pt.switch(above, value - lo, 1)), pt.log(pt.switch(below, hi - value, 1))
        return pt.switch(above, logs[0] - logs[1], pt.switch(below, logs[1], value))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        lo, hi, above, below = self._ends(inputs)
        step = pt.exp(pt.switch(above ^ below, value, 0))
        inner = pt.switch(
            value > 0, hi - (hi - lo) * pt.sigmoid(-value), lo + (hi - lo) * pt.sigmoid(value)
        )
        return pt.switch(
            above, pt.switch(below, inner, lo + step), pt.switch(below, hi - step, value)
        )

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        lo, hi, above, below = self._ends(inputs)
        both = (
            pt.log(pt.switch(above & below, hi - lo, 1)) - pt.softplus(value) - pt.softplus(-value)
        )
        return pt.switch(above & below, both, pt.switch(above | below, value, 0))

    def _ends(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """The bounds, with 0 for an infinite one so that gradients stay finite; and which hold."""
        lo, hi = inputs[-2:]
        above, below = lo > -np.inf, hi < np.inf
        return pt.switch(above, lo, 0), pt.switch(below, hi, 0), above, below


def _flat(value: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    return pt.switch((lower <= value) & (value <= upper), np.float64(0), -np.inf)


def _starting_at(value: Tensor, ends: list[Tensor] | None) -> Callable[..., Tensor]:
    """PyMC jitters the earlier parameters, so a start keeps its place among ``ends`` that move."""
    if ends is None:
        return lambda rv, size, lower, upper: value
    place = _Between().forward(value, *ends)
    return lambda rv, size, lower, upper: _Between().backward(place, lower, upper)


def _tightest(
    bounds: tuple[Bound, ...],
    side: int,
    region: AllowedRegion,
    observed: Observations,
    params: Parameters,
) -> Tensor:
    """The greatest (1) or the least (−1) of some bounds, over all their rows."""
    fixed, moving = [-side * np.inf], []
    for bound in bounds:
        formula, columns = _with_crossings_found(bound.formula, region.tables(bound, observed))
        if formula.free_symbols.isdisjoint(params):
            fixed += [*np.ravel(on_arrays(formula, [*columns])(*columns.values()))]
        else:
            values = tensor(formula, {**params, **columns})
            moving.append(values.max() if side > 0 else values.min())
    constant = pt.constant(np.float64(side * np.nanmax(side * np.array(fixed))))
    return reduce(pt.maximum if side > 0 else pt.minimum, moving, constant)


def _with_crossings_found(
    formula: Basic, columns: dict[Symbol, Floats]
) -> tuple[Basic, dict[Symbol, Floats]]:
    """Each root that has no formula as one more column. It holds no parameter."""
    roots = {crossing: Dummy() for crossing in formula.atoms(Crossing)}
    found = {z: on_arrays(root, [*columns])(*columns.values()) for root, z in roots.items()}
    return formula.xreplace(roots), columns | found


class _ObservedVariable:
    """The data as one observed variable, with an entry for each row in the user's order."""

    def __init__(self, observed: Observations) -> None:
        self.terms = {term: rows for term, rows in observed.items() if term.kind != "exposure"}
        self.count = 1 + max(
            (int(rows.positions.max()) for rows in self.terms.values()), default=-1
        )
        self.width = max((len(term.block.model.variables) for term in self.terms), default=1)
        self.is_process = any(term.kind == "exposure" for term in observed)

    def declare(self, params: Parameters) -> None:
        """Add ``y`` to the model."""
        if not self.count:  # a process without events
            return

        def logp(value: Tensor, *values: Tensor) -> Tensor:
            table = value.reshape((self.count, self.width))
            return self._log_densities(table, dict(zip(params, values, strict=False)))

        def random(*values: Any, rng: np.random.Generator, size: Any = None) -> Floats:
            at = {s: float(np.ravel(v)[0]) for s, v in zip(params, values, strict=False)}
            return self._shaped(self._draw(at, rng))

        inputs, signature = [*params.values()], ",".join(["()"] * len(params)) + "->()"
        if self.width > 1:  # PyMC reads the number of variables from an input
            inputs.append(np.zeros(self.width))
            signature = signature.replace("->()", ",(v)->(v)")
        recorded = self._shaped(self._recorded())
        pm.CustomDist(
            "y", *inputs, logp=logp, random=random, signature=signature, observed=recorded
        )

    def _shaped(self, table: Floats) -> Floats:
        return table if self.width > 1 else table[:, 0]

    def _recorded(self) -> Floats:
        """The exact values, the places of atoms, the points of censoring, and midpoints."""
        table = np.zeros((self.count, self.width))
        for term, rows in self.terms.items():
            values = [rows.columns[y] for y in term.values]
            if term.kind == "exact":
                table[rows.positions, : len(values)] = np.column_stack(values)
            elif term.place is None:
                table[rows.positions, 0] = np.mean(values, axis=0)
            else:
                place = on_arrays(term.place, term.columns)
                table[rows.positions, 0] = place(*(rows.columns[z] for z in term.columns))
        return table

    def _log_densities(self, table: Tensor, params: Parameters) -> Tensor:
        total = pt.zeros(self.count)
        for term, rows in self.terms.items():
            scope: dict[Symbol, Tensor] = {**params, **rows.columns}
            if term.kind == "exact":
                scope |= {x: table[rows.positions, k] for k, x in enumerate(term.values)}
            value = pt.switch(tensor(term.inside, scope), tensor(term.log, scope), -np.inf)
            total = pt.set_subtensor(total[rows.positions], value * rows.counts)
        return total

    def _draw(self, at: Mapping[Symbol, float], rng: np.random.Generator) -> Floats:
        """A new observation for each row, from the model as declared: it is never censored."""
        if self.is_process:
            raise Unsupported(
                "PyMC draws as many values as there are data, but the number of events of a "
                "Poisson process is random. Use model.sample."
            )
        table = np.zeros((self.count, self.width))
        for term, rows in self.terms.items():
            model = term.block.model
            values = {s: np.full(len(rows), value) for s, value in at.items()}
            values |= {z: rows.columns[z] for z in term.covariates}
            new = draw(model, values, (len(rows),), rng).reshape(len(rows), -1)
            table[rows.positions, : new.shape[1]] = new
        return table
