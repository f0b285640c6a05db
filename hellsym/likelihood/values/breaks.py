"""The values of one parameter at which the log posterior bends, or may have a narrow peak."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr, Heaviside, Piecewise, Symbol, oo, sign, together

from hellsym.expressions.calculus import size, symbols_in
from hellsym.likelihood.statement import Likelihood
from hellsym.likelihood.switches import centres, spikes, summits, switches
from hellsym.likelihood.terms import LogTerm
from hellsym.likelihood.values.places import EPSILON, Array
from hellsym.likelihood.values.sums import Stacked
from hellsym.numerics.arrays import on_arrays
from hellsym.symbolic.evidence import remembered

_SCALES = 10.0 ** np.r_[-100, -30, np.arange(-12, 12.5, 0.5), 30, 100]
_LONGEST = 100
"""Leaves. A longer formula takes longer to multiply out than to scan."""
_MOST_SCANNED = 20_000
"""Equations with no closed root that are solved in one call. The rows are thinned to keep to it."""


class Breaks:
    """The switches, centres and summits of a posterior, each with the rows at which it is taken."""

    def __init__(self, likelihood: Likelihood, observed: Mapping[LogTerm, Stacked]) -> None:
        params, count = tuple(likelihood.model.params), len(next(iter(observed.values())).counts)
        self._params = frozenset(params)
        densities = [(likelihood.prior, Stacked({}, np.ones((count, 1))))]
        densities += [(term.probability, rows) for term, rows in observed.items()]
        domain = likelihood.model.domain
        self.switches = [
            (g, rows) for e, rows in densities for g in switches(e) if _may_vanish(g, domain)
        ]
        self.edges = [(g, rows) for t, rows in observed.items() for g in switches(t.inside)]
        """The switches at the ends of the support."""
        self.summits = [(g, densities[0][1]) for g in summits(likelihood.prior, params)]
        self.summits += [(g, rows) for t, rows in observed.items() for g in _summits_of(t, params)]
        self.may_jump = any(_law_of(term).has(Piecewise, Heaviside, sign) for term in observed)
        """Whether a switch may be more than a kink."""
        self.spikes = [(g, densities[0][1]) for g in spikes(likelihood.prior)]
        self.centres = [
            (g, rows) for e, rows in densities for g in centres(e, frozenset(rows.columns))
        ]

        self.ties = [
            (g, _commonest(rows))
            for term, rows in observed.items()
            if term.is_continuous and rows.counts.max() > 1
            for g in centres(term.probability, frozenset(rows.columns))
        ]
        """The centres at the value with the most ties, where a scale may shrink to nothing."""

    def zeros(
        self,
        equations: list[tuple[Expr, Stacked]],
        param: Symbol,
        sample: Array,
        others: Mapping[Symbol, Array],
        most: int | None = None,
    ) -> Array:
        """The zeros in ``param``: a sorted line for each sample, filled up with nan.

        An equation is skipped if it holds a parameter that is not among the ``others``. Of a longer
        table, only ``most`` rows are used, evenly spaced and with both extremes.
        """
        found = [np.full((1, 1), np.nan)]
        for g, rows in equations:
            held = symbols_in(g)
            if param in held and held & self._params <= {param, *others}:
                length = rows.counts.shape[1] if held & rows.columns.keys() else 1
                count = min(length, most or length)
                if _coefficients(g, param) is None:
                    count = min(count, max(2, _MOST_SCANNED // len(sample)))
                picks = np.linspace(0, length - 1, count).round().astype(int)
                values = {z: column[:, 0, picks] for z, column in rows.at(sample).items()}
                found += _roots(g, param, {**values, **others})
        height = max(len(part) for part in found)
        table = np.sort(np.hstack([np.broadcast_to(a, (height, a.shape[1])) for a in found]))
        table[np.isinf(table)] = np.nan
        table[:, 1:][np.diff(table) <= 16 * EPSILON * np.abs(table[:, 1:])] = np.nan
        table.sort()
        table = table[:, : max(1, np.isfinite(table).sum(axis=1).max())]
        return np.broadcast_to(table, (len(sample), table.shape[1]))

    def pinches(self) -> Iterator[tuple[Symbol, float, bool]]:
        """The values of a parameter at which the one sample may have a pole with no integral.

        They are the break points that no datum moves, and those of the value with the most ties.
        Each comes with whether it is of the second kind.
        """
        for g, rows in [*self.switches, *self.ties]:
            row, moving = rows.counts.argmax(), symbols_in(g) & self._params
            if len(moving) == 1 and (symbols_in(g) == moving or rows.counts[0, row] > 1):
                tied = symbols_in(g) != moving
                values = {z: column[:, [row]] for z, column in rows.columns.items()}
                (param,) = moving
                roots = np.ravel(_roots(g, param, values))
                yield from ((param, float(root), tied) for root in roots[np.isfinite(roots)])


def _law_of(term: LogTerm) -> Expr:
    """The formula that has the shape of a term's law.

    A distribution function has cases and sums of its own, but no jump and no narrow part that its
    density lacks. Nor has an atom, unless it has a parameter to itself.
    """
    model = term.block.model
    own = symbols_in(term.probability).intersection(model.params) - symbols_in(model.density)
    return term.probability if own or term.kind == "exposure" else model.density


def _summits_of(term: LogTerm, params: tuple[Symbol, ...]) -> tuple[Expr, ...]:
    return summits(_law_of(term), params) and summits(term.probability, params)


def _commonest(rows: Stacked) -> Stacked:
    row = rows.counts.argmax(axis=1)[:, None]
    columns = {z: np.take_along_axis(column, row, 1) for z, column in rows.columns.items()}
    return Stacked(columns, np.take_along_axis(rows.counts, row, 1))


@remembered(maxsize=512)
def _may_vanish(g: Expr, domain: Any) -> bool:
    """False only if a formula is plainly of one sign, whatever the data."""
    free = {s: (-oo, oo) for s in symbols_in(g) if s not in domain.ranges}
    return domain.replaced(ranges={**domain.ranges, **free}).sign(g) is None


def _roots(g: Expr, param: Symbol, values: Mapping[Symbol, Array]) -> list[Array]:
    """Tables of zeros, shaped as the values broadcast; nan where there is none."""
    symbols = tuple(sorted(symbols_in(g) - {param}, key=Symbol.sort_key))
    arrays = [values[s] for s in symbols]
    if (coefficients := _coefficients(g, param)) is None:
        return _scanned(
            on_arrays([g], [param, *symbols]), np.broadcast_arrays(np.ones((1, 1)), *arrays)
        )
    *first, b, c = (np.atleast_2d(k) for k in on_arrays(coefficients, symbols)(*arrays))
    if not first:
        return [-c / b]
    q = -(b + np.copysign(np.sqrt(b * b - 4 * first[0] * c), b)) / 2
    return [*np.broadcast_arrays(q / first[0], c / q)]


@lru_cache(maxsize=512)
def _coefficients(g: Expr, param: Symbol) -> tuple[Expr, ...] | None:
    """Those of the numerator of ``g``, if it is linear or quadratic in the parameter."""
    if size(g) > _LONGEST:
        return None
    numerator = together(g).as_numer_denom()[0]
    if numerator.has(Piecewise) or not numerator.is_polynomial(param):
        return None
    polynomial = numerator.as_poly(param)
    return tuple(polynomial.all_coeffs()) if polynomial and 1 <= polynomial.degree() <= 2 else None


def _scanned(g: Callable[..., Any], arrays: Sequence[Array]) -> list[Array]:
    """The first and the last change of sign on a grid of every scale, each found by bisection."""
    grid = np.r_[-_SCALES[::-1], _SCALES]
    arrays = [array[..., None] for array in arrays]
    signs = np.sign(g(grid, *arrays[1:])[0]) * arrays[0]
    changes = (signs[..., :-1] != 0) & (signs[..., :-1] * signs[..., 1:] <= 0)
    if not changes.any():
        return []
    cell = np.stack([changes.argmax(-1), len(grid) - 2 - changes[..., ::-1].argmax(-1)], axis=-1)
    lo, hi, before = grid[cell], grid[cell + 1], np.take_along_axis(signs, cell, -1)
    for _ in range(60):
        middle = (lo + hi) / 2
        past = g(middle, *arrays[1:])[0] * before <= 0
        lo, hi = np.where(past, lo, middle), np.where(past, middle, hi)
    return list(np.moveaxis(np.where(changes.any(axis=-1, keepdims=True), hi, np.nan), -1, 0))
