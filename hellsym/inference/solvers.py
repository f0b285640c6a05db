"""The laws of a posterior: by quadrature for one or two parameters, and otherwise by sampling."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from math import ceil

import numpy as np
from scipy import special
from sympy import Expr, Symbol

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.inference.laws import IntegratedLaw, Law, SampledLaw
from hellsym.inference.quadrature.marginal import Marginal
from hellsym.inference.quadrature.table import Cumulative
from hellsym.inference.sampling.importance import BLOCK, WeightedPoints, fitted_proposal, weighted
from hellsym.inference.sampling.prior_error import with_close_prior
from hellsym.inference.sampling.sobol import sobol
from hellsym.inference.sampling.stand_in import stand_in
from hellsym.inference.survey.divergence import along_ridges
from hellsym.inference.survey.outline import Outline
from hellsym.inference.survey.ridges import trace, whole_range
from hellsym.inference.survey.verdict import UNSETTLED, survey, with_more_digits
from hellsym.likelihood.values import Array, Breaks, LogPosterior
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.logarithm import stable_value

Values = dict[Symbol, Array]

_FEWEST_BLOCKS, _MOST_BLOCKS = 8, 512
_NOTICEABLE, _DOMINANT = 0.001, 0.3
"""Masses beyond the reach of floats: one that is to blame for a refusal, and one with which the
posterior may well be improper."""
_HEAVY, _MOST_PATCHES = 0.025, 6
"""A point is heavy if it alone gives this share of the variance."""
_SHARE_OF_A_STAND_IN, _SHARE_OF_A_PRIOR = 0.05, 0.25
"""Of the tolerance."""
_QUADRATURE = {1: 1e-10, 2: 1e-8}
"""The error allowed in one panel, by the number of parameters."""
_OF_A_PRIOR = 1e-6
"""The bound that quadrature allows on the log of a costly prior. Its error is about a tenth."""
_LEVELS = np.linspace(-15, 15, 601)
"""The logits of the probabilities at which a conditional law is tabulated."""


def quantity_at(quantity: Expr, values: Values) -> Array:
    """A formula in the parameters, at arrays of them."""
    arrays = np.broadcast_arrays(*values.values())
    found = values.get(quantity)
    if found is None:
        found = on_arrays(stable_value(quantity), [*values])(*arrays)
    return np.broadcast_to(np.asarray(found, float), arrays[0].shape)


def solve(posterior: LogPosterior, tolerance: float) -> "Solver":
    """Survey one sample, and find the marginal of at least one parameter."""
    method = Quadrature if len(posterior.params) in _QUADRATURE else Importance
    solver = method(survey(posterior), tolerance)
    solver.law(solver.first)
    return solver


class Solver(ABC):
    """The laws of one proper posterior. No result depends on what was asked before."""

    def __init__(self, outline: Outline, tolerance: float) -> None:
        self.outline, self.tolerance, self.params = outline, tolerance, outline.posterior.params
        stations = outline.ridges.stations
        self.chart = outline.chart.confined(stations.peaks, stations.height)
        self.posterior = self.chart.posterior
        switches = Breaks(self.posterior).switches
        kinks = [g for g, rows in switches if symbols_in(g) & {*rows.columns}]
        self.first = max(self.chart.order, key=lambda s: any(s in symbols_in(g) for g in kinks))
        """The cheapest marginal: one that moves kinks through the data is best outermost."""
        self.enough = 1
        """The number of blocks that the marginals took."""
        self._laws: dict[Expr, Law] = {}

    @abstractmethod
    def points(self, blocks: int) -> tuple[Values, Array, float]:
        """Some blocks of points; their weights; and the error that more would not remove."""

    @abstractmethod
    def draws(self, size: int, random: np.random.Generator) -> Values:
        """Independent draws."""

    def law(self, quantity: Expr) -> Law:
        """The law of a parameter, or of a formula in them."""
        if quantity not in self._laws:
            self._laws[quantity] = self._law(quantity)
        return self._laws[quantity]

    def _law(self, quantity: Expr) -> Law:
        return self._sampled([quantity], max(self.enough, _FEWEST_BLOCKS))[0][0]

    def _sampled(self, quantities: list[Expr], blocks: int) -> tuple[list[SampledLaw], int]:
        """The laws from as many blocks as the tolerance takes, and that number."""
        while True:
            values, weights, bias = self.points(blocks)
            laws = [SampledLaw(q, quantity_at(q, values), weights, blocks) for q in quantities]
            worst = max(laws, key=lambda law: law.error)
            if worst.error + bias <= self.tolerance:
                for law in laws:
                    law.error += bias
                return laws, blocks
            needed = blocks * (worst.error / (self.tolerance - bias)) ** 2
            hopeless = blocks >= 4 * _FEWEST_BLOCKS and needed > 2 * _MOST_BLOCKS
            if hopeless or blocks == _MOST_BLOCKS or not bias < self.tolerance:
                raise self._too_uncertain(worst.quantity, worst.error, bias)
            more = min(ceil(1.1 * needed), 4 * blocks, _MOST_BLOCKS)
            blocks = _FEWEST_BLOCKS if self._starts_afresh(weights) else more

    def _starts_afresh(self, weights: Array) -> bool:
        """Whether the points so far were given up for better ones."""
        return False

    def _too_uncertain(self, quantity: Expr, error: float, bias: float) -> Unsupported:
        if not bias < _DOMINANT:
            return Unsupported(UNSETTLED)
        return Unsupported(
            f"The posterior of {quantity} is uncertain by {min(error + bias, 1):.2g} in "
            f"probability, which is more than tolerance={self.tolerance:g}. "
            + (_BEYOND_FLOATS if bias > min(error, _NOTICEABLE) else _TOO_ROUGH)
        )

    def mean(self, quantity: Expr) -> float:
        """Infinite if the quantity times the posterior diverges along some ridge."""
        outline = self.outline
        signs = _heavy_tails(outline.of_fewer_rows or outline, quantity)
        if signs and outline.of_fewer_rows:  # the other rows may make the tails light
            ridges = trace(outline.chart, outline.origins, whole_range(self.posterior))
            signs = _heavy_tails(replace(outline, ridges=ridges), quantity)
        if len(signs) > 1:
            raise Unsupported(
                f"The posterior of {quantity} has no mean: both of its tails are too heavy. "
                "Use the median, .quantile(0.5)."
            )
        return float(signs.pop() * np.inf) if signs else self.law(quantity).mean()


def _heavy_tails(outline: Outline, quantity: Expr) -> set[float]:
    """The signs that a quantity has where it makes the posterior's integral diverge."""

    def values(u: Array) -> Array:
        return quantity_at(quantity, outline.chart.values(np.zeros(len(u), int), u))

    tilt = np.log(np.abs(values(outline.ridges.stations.peaks.u)))
    rays = along_ridges(outline.chart, outline.ridges, tilt)
    return {np.sign(values(ray.far[None]).item()) for ray in rays}


_BEYOND_FLOATS = (
    "It has mass where floats overflow, or where large terms of the density cancel. Narrow the "
    "ranges, or choose a prior with lighter tails."
)
_TOO_ROUGH = "It is too rough for importance sampling. Allow more, or use to_stan or to_pymc."


class Quadrature(Solver):
    """Marginals by nested quadrature. Points and draws are quantiles of one given the other."""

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
        return Marginal(posterior, param, likely, units, _QUADRATURE[len(likely)], height)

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


class Importance(Solver):
    """Everything from one set of weighted points, which grows until each marginal is sure."""

    def __init__(self, outline: Outline, tolerance: float) -> None:
        super().__init__(with_more_digits(outline), tolerance)
        if not (unseen := float(self.outline.unseen[0])) < tolerance:
            ridges = self.outline.ridges
            lost = self.chart.order[ridges.axis[ridges.beyond.argmax()]]
            raise self._too_uncertain(lost, 0, unseen)
        self._proposal, pilot = fitted_proposal(replace(self.outline, chart=self.chart))
        self._by, of_rows = stand_in(self.chart, pilot, _SHARE_OF_A_STAND_IN * tolerance)
        self.chart, of_prior = with_close_prior(self.chart, pilot, _SHARE_OF_A_PRIOR * tolerance)
        effort = self.chart.posterior.effort
        self._by = self._by.with_effort(tolerance=effort.tolerance, draws=effort.draws)
        self._bias = unseen + of_rows + of_prior
        self._blocks: list[WeightedPoints] = []
        self._patches = 0
        laws, self.enough = self._sampled([*self.params], _FEWEST_BLOCKS)
        self._laws.update(zip(self.params, laws, strict=True))

    def _starts_afresh(self, weights: Array) -> bool:
        """A heavy point shows a hole in the proposal. It is patched until the first law is out."""
        heavy = weights.max() ** 2 > _HEAVY * (weights @ weights)
        if self._laws or self._patches == _MOST_PATCHES or not heavy:
            return False
        u = np.hstack([block.u for block in self._blocks])
        self._proposal = self._proposal.patched(u, weights[None])
        self._blocks, self._patches = [], self._patches + 1
        return True

    def points(self, blocks: int) -> tuple[Values, Array, float]:
        only, by = np.zeros(1, int), self._by
        while len(self._blocks) < blocks:
            number = np.array([[len(self._blocks)]])
            self._blocks.append(weighted(self.chart, only, self._proposal, number, BLOCK, by))
        used = self._blocks[:blocks]
        values = {s: np.concatenate([block.values[s][0] for block in used]) for s in self.params}
        weights = special.softmax(np.concatenate([block.log_weights[0] for block in used]))
        rounding = np.mean([block.noise for block in used])
        return values, weights, float(rounding + self._bias)

    def draws(self, size: int, random: np.random.Generator) -> Values:
        values, weights, _ = self.points(self.enough)
        chosen = random.choice(len(weights), size, p=weights)
        return {s: v[chosen] for s, v in values.items()}
