"""The integrals of a group at one point, to more digits than floats give.

A determinant of integrals may cancel to ten digits. Floats still find where the mass lies, and
serve at the nodes that add little. The other nodes go to mpmath, where all the integrands share
the value of each score and of the density.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Symbol

from hellsym.numerics.arithmetic import Number, bits_for, context
from hellsym.numerics.closures import Evaluator
from hellsym.numerics.quadrature.batch import MASS_TOLERANCE, prepared, rules
from hellsym.numerics.quadrature.batch.axes import Scheme
from hellsym.numerics.quadrature.batch.totals import Floats, Indices, Totals
from hellsym.numerics.quadrature.integrand import MappedIntegrand
from hellsym.numerics.quadrature.logs import signed_log
from hellsym.numerics.quadrature.near import Unreachable
from hellsym.numerics.quadrature.shapes import Group

_FIRST_STEP, _HALVINGS = 0.25, 7
_NODE_ROUNDING = 1e-14  # what floats lose by moving a node to the nearest of them
_ONLY_PROBLEM = np.zeros(1, np.intp)
_ROUGH_BITS = 24
_PHANTOM = 1e-3
"""If an integrand's terms are this share of what floats gave, those saw only their own rounding."""


@np.errstate(all="ignore")
def sharpened(
    group: Group, symbols: Sequence[Symbol], at: Evaluator, digits: int
) -> list[tuple[Number, Number]]:
    """The value of each integral over one variable, and its error. Raises `Unreachable`."""
    values = [np.array([float(at(symbol))]) for symbol in symbols]
    if (nest := prepared(group, symbols, values)) is None:
        raise Unreachable
    rounded = any(at(s, 40) != value[0] for s, value in zip(symbols, values, strict=True))
    formulas = [*(e.function for e in group), *(getattr(group[0], "weight", None) or ())[:1]]
    for scheme in (Scheme(), Scheme(thorough=True)):
        parts = []
        for rows, segment in scheme.segments(nest, values, 1):
            if len(rows):
                if segment is None:
                    raise Unreachable
                problems = scheme.problems(nest, segment, values, 1, True)
                exact = [MappedIntegrand(e, nest.axes[0].x, *segment, at) for e in formulas]
                parts.append(_Trapezoid(scheme, problems, exact, digits, rounded))
        if parts and all(part.mass.usable[0] for part in parts):
            top = np.max([part.heights() for part in parts], axis=0)
            total, error, size = np.sum([part.integrals(top) for part in parts], axis=0)
            if ((size > 0) & (size < _PHANTOM)).any():
                raise Unreachable
            if nest.mass is None or abs(at(nest.mass) - total[-1]) <= MASS_TOLERANCE * total[-1]:
                return [*zip(total[: len(group)], error, strict=False)]
    raise Unreachable


class _Trapezoid:
    """The rule of `rules.integrals`, on one segment.

    At a point that floats have ``rounded``, they are trusted only to say that a node adds nothing.
    """

    def __init__(
        self,
        scheme: Scheme,
        problems: rules.Problems,
        exact: list[MappedIntegrand],
        digits: int,
        rounded: bool,
    ) -> None:
        self._sample, self._exact = problems.sample, exact
        self._tolerance, self._bits = 10.0**-digits, bits_for(digits + 1)
        self._least_error = 1.0 if rounded else _NODE_ROUNDING
        problems = problems._replace(hidden=np.array([max(each.hidden for each in exact)]))
        sizes = rules.scanned(problems)
        if scheme.thorough:
            self._complete(sizes[:, 0], problems.grid)
            problems = problems._replace(density=self._completed, cheap=False)
        self.mass = rules.located(problems, sizes, np.array([self._tolerance]))

    def _completed(self, rows: Indices, nodes: Floats, tolerances: Floats, bounded: bool) -> Totals:
        found = self._sample(rows, nodes, tolerances, bounded)
        self._complete(found.size[:, 0], nodes[0])
        return found

    def _complete(self, sizes: Floats, nodes: Floats) -> None:
        """Put in sizes from mpmath, where floats fail before the tails have died."""
        alive = {True: True, False: True}
        for k in np.argsort(abs(nodes)):
            s = float(nodes[k])
            for m in np.flatnonzero(~np.isfinite(sizes[:, k])):
                value = self._exact[m].precisely(s, _ROUGH_BITS) if alive[s > 0] else 0
                sizes[m, k] = signed_log(value)[1]
            top = np.max(sizes, axis=1, initial=-np.inf, where=np.isfinite(sizes))
            depth = 1.5 * math.log(self._tolerance) - self._exact[-1].hidden
            alive[s > 0] = (sizes[:, k] > top + depth).any()

    @cached_property
    def _coarse(self) -> Floats:
        first, last = (end[0] / _FIRST_STEP for end in (self.mass.first, self.mass.last))
        return _FIRST_STEP * np.arange(math.floor(first) + 1, last)

    def heights(self) -> Floats:
        """The logarithm of each integrand's largest term."""
        logs = self._logarithms(self._coarse, False).size
        heights = np.max(logs, axis=1, initial=-np.inf, where=np.isfinite(logs))
        return np.where(np.isfinite(heights), heights, self.mass.top[:, 0])

    def integrals(self, top: Floats) -> Any:
        """A row of values and one of their errors, as mpmath numbers; and one of the largest terms.

        Terms are measured in units of exp(``top``), which is the largest on any segment.
        """
        step, coarse = _FIRST_STEP, self._coarse
        terms, errors = self._in_floats(coarse, top, True)
        total, sizes, error = self._summed(coarse, top, terms, errors)
        largest = sizes.max(axis=1)
        alive = (sizes >= np.minimum(self._tolerance / 100, largest)[:, None]).any(axis=0)
        alive |= step > self.mass.longest_step
        first, last = coarse[alive].min() - step, coarse[alive].max() + step
        scale, bounds = np.maximum(sizes.sum(axis=1), 1), np.pad(errors, ((0, 0), (1, 1)), "edge")
        for halving in range(_HALVINGS):
            t = np.arange(first + step / 2, last, step)
            terms, errors = self._in_floats(t, top, False)
            # Bounds are dear, so a node takes those of the coarse nodes on either side.
            k = np.searchsorted(coarse, t)
            errors += np.maximum(bounds[:, k], bounds[:, k + 1])
            between, sizes, more = self._summed(t, top, terms, errors)
            change, total = abs(between - total).astype(float), total + between
            scale, error, step = scale + sizes.sum(axis=1), error + more, step / 2
            if (
                halving
                and step < self.mass.longest_step
                and (change <= self._tolerance * scale).all()
            ):
                units = [context(self._bits + 32).exp(unit) * step for unit in top]
                error = error + change + self._tolerance / 10 * scale
                return np.array([total * units, error * units, largest])
        raise Unreachable

    def _logarithms(self, t: Floats, bounded: bool) -> Totals:
        """The terms in floats, with a column for each node."""
        nodes = (self.mass.place + self.mass.width * np.sinh(t))[None]
        found = self._sample(_ONLY_PROBLEM, nodes, np.zeros_like(nodes), bounded)
        size, sign, error = (field[:, 0] for field in found)
        return Totals(size + np.log(self.mass.width * np.cosh(t)), sign, error)

    def _in_floats(self, t: Floats, top: Floats, bounded: bool) -> tuple[Floats, Floats]:
        """The terms, and their errors."""
        logs, signs, errors = self._logarithms(t, bounded)
        sizes = np.exp(logs - top[:, None])
        return signs * sizes, sizes * (errors + self._least_error + np.spacing(abs(logs)))

    def _summed(
        self, t: Floats, top: Floats, terms: Floats, errors: Floats
    ) -> tuple[Any, Floats, Floats]:
        """The sum of each row, the sizes of the terms, and the error of each sum."""
        place, width = float(self.mass.place[0]), float(self.mass.width[0])
        in_floats = errors < self._tolerance / 4
        terms = terms.astype(object)
        units = [context(self._bits + 32).exp(-unit) for unit in top]
        for k in np.flatnonzero(~in_floats.all(axis=0)):
            ctx = context(self._bits + 32)
            s, stretch = place + width * ctx.sinh(t[k]), width * ctx.cosh(t[k])
            node = self._exact[0].node(s, self._bits)
            for m in np.flatnonzero(~in_floats[:, k]):
                terms[m, k] = self._exact[m].at_node(node, self._bits) * stretch * units[m]
        totals = np.array([*map(context(self._bits + 32).fsum, terms)])
        return totals, abs(terms.astype(float)), errors.sum(axis=1, where=in_floats)
