"""The solver for one or two parameters."""

from functools import cached_property

import numpy as np
from scipy import special
from sympy import Expr, Symbol

from hellsym.inference.laws import IntegratedLaw, Law
from hellsym.inference.quadrature.marginal import Marginal
from hellsym.inference.quadrature.surface import Surface
from hellsym.inference.quadrature.table import Cumulative
from hellsym.inference.sampling.importance import BLOCK
from hellsym.inference.sampling.sobol import sobol
from hellsym.inference.solvers.base import Solver, Values
from hellsym.inference.survey.outline import Outline
from hellsym.likelihood.values import Array

_QUADRATURE = {1: 1e-10, 2: 1e-8}
"""The error allowed in one panel, by the number of parameters."""
_OF_A_PRIOR = 1e-6
"""The bound that quadrature allows on the log of a costly prior. Its error is about a tenth."""
_LEVELS = np.linspace(-15, 15, 601)
"""The logits of the probabilities at which a conditional law is tabulated."""


class Quadrature(Solver):
    """Marginals by nested quadrature. Points and draws are quantiles of one given the other."""

    def __init__(self, outline: Outline, tolerance: float, surface: Surface | None) -> None:
        super().__init__(outline, tolerance)
        self._surface = surface

    def _law(self, quantity: Expr) -> Law:
        if quantity in self.params:
            return IntegratedLaw(self._marginal(quantity))
        return super()._law(quantity)

    def _marginal(self, param: Symbol) -> Marginal:
        chart, peaks = self.chart, self.outline.peaks
        likely = {s: v[None] for s, v in chart.values(peaks.sample, peaks.u).items()}
        steps = peaks.frame[0].T
        around = chart.values(np.zeros(2 * len(steps), int), peaks.u[0] + np.r_[steps, -steps])
        spreads = {s: np.ptp(v, keepdims=True) for s, v in around.items()}
        units = {s: np.where((v > 0) & (v < np.inf), 2 * v, 1) for s, v in spreads.items()}
        height = peaks.height[0] - np.log(units[param][0])
        posterior = chart.posterior.with_effort(tolerance=_OF_A_PRIOR)
        tolerance = _QUADRATURE[len(likely)]
        return Marginal(posterior, param, likely, units, tolerance, height, self._surface)

    @cached_property
    def _outer(self) -> IntegratedLaw:
        law = self.law(self.first)
        assert isinstance(law, IntegratedLaw)
        return law

    @cached_property
    def _conditionals(self) -> tuple[Array, Array, Cumulative]:
        """Quantiles of the outer parameter; their logits; and the law of the inner one at each."""
        held = self._outer.table.locate(special.expit(_LEVELS))
        if self._outer.whole:
            held = held.at(held.value.round())
        inner = self._outer.marginal.conditionals(np.zeros(len(_LEVELS), int), held, 1e-5, 1e-9)
        return held.value[:, 0], np.flatnonzero(np.isfinite(inner.total)), Cumulative(inner)

    def _at(self, uniform: Array) -> Values:
        """Take points of the unit square to the posterior."""
        outer, other = self._outer, self._outer.marginal.other
        found = {outer.quantity: outer.table.quantile(uniform[:, 0], steps=3)}
        if other is not None:
            held, known, tables = self._conditionals
            # Between the quantiles of the two nearest conditional laws that are tabulated.
            k = np.searchsorted(_LEVELS[known][1:-1], special.logit(uniform[:, 0]))
            below, above = known[k], known[k + 1]
            lo, hi = (tables.quantile(uniform[:, 1], end, steps=2) for end in (below, above))
            first = found[outer.quantity].round() if outer.whole else found[outer.quantity]
            share = np.nan_to_num((first - held[below]) / (held[above] - held[below])).clip(0, 1)
            found[other] = np.where(np.isfinite(hi - lo), lo + share * (hi - lo), lo)
        integers = self.posterior.likelihood.model.domain.integers
        return {s: found[s].round() if s in integers else found[s] for s in self.params}

    def points(self, blocks: int) -> tuple[Values, Array, float]:
        size = blocks * BLOCK
        values = self._at(sobol(len(self.params), (size - 1).bit_length())[:size])
        return values, np.full(size, 1 / size), 1e-4 * (len(self.params) - 1) + 1 / size

    def draws(self, size: int, random: np.random.Generator) -> Values:
        return self._at(random.random((size, len(self.params))))
