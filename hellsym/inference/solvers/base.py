"""What every solver does: laws from weighted points, with as many as the tolerance takes."""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import ceil

import numpy as np
from sympy import Expr, Symbol

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.inference.laws import Law, SampledLaw
from hellsym.inference.solvers.tails import FarTails
from hellsym.inference.survey.outline import Outline
from hellsym.inference.survey.ridges import trace, whole_range
from hellsym.inference.survey.verdict import UNSETTLED
from hellsym.likelihood.values import Array
from hellsym.numerics.arrays import on_arrays
from hellsym.numerics.logarithm import stable_value

Values = dict[Symbol, Array]

FEWEST_BLOCKS, _MOST_BLOCKS = 8, 512
AT_ONCE = 4
"""Blocks are drawn so many together, since a costly prior takes long to be called at all."""
_NOTICEABLE, _DOMINANT = 0.001, 0.3
"""Masses beyond the reach of floats: one that is to blame for a refusal, and one with which the
posterior may well be improper."""
_BEYOND_FLOATS = (
    "It has mass where floats overflow, or where large terms of the density cancel. Narrow the "
    "ranges, or choose a prior with lighter tails."
)
_TOO_ROUGH = "It is too rough for importance sampling. Allow more, or use to_stan or to_pymc."


def quantity_at(quantity: Expr, values: Values) -> Array:
    """A formula in the parameters, at arrays of them."""
    arrays = np.broadcast_arrays(*values.values())
    found = values.get(quantity)
    if found is None:
        found = on_arrays(stable_value(quantity), [*values])(*arrays)
    return np.broadcast_to(np.asarray(found, float), arrays[0].shape)


class Solver(ABC):
    """The laws of one proper posterior. No result depends on what was asked before."""

    def __init__(self, outline: Outline, tolerance: float) -> None:
        self.outline, self.tolerance, self.params = outline, tolerance, outline.posterior.params
        stations = outline.ridges.stations
        self.chart = outline.chart.confined(stations.peaks, stations.height)
        self.posterior = self.chart.posterior
        switches = self.posterior.breaks.switches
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
        return self._sampled([quantity], max(self.enough, FEWEST_BLOCKS))[0][0]

    def _sampled(self, quantities: list[Expr], blocks: int) -> tuple[list[SampledLaw], int]:
        """The laws from as many blocks as the tolerance takes, and that number."""
        while True:
            values, weights, bias = self.points(blocks)
            laws = [SampledLaw(q, quantity_at(q, values), weights, blocks) for q in quantities]
            worst = max(laws, key=lambda law: law.error)
            missed = self._missed(blocks)
            if (error := worst.error + missed) + bias <= self.tolerance:
                for law in laws:
                    law.error += missed + bias
                return laws, blocks
            if bias < self.tolerance and self._starts_afresh(weights):
                blocks = FEWEST_BLOCKS
                continue
            needed = blocks * (error / (self.tolerance - bias)) ** 2
            hopeless = blocks >= 4 * FEWEST_BLOCKS and needed > 2 * _MOST_BLOCKS
            if hopeless or blocks == _MOST_BLOCKS or not bias < self.tolerance:
                raise self._too_uncertain(worst.quantity, error, bias)
            blocks = min(AT_ONCE * ceil(1.1 * needed / AT_ONCE), 4 * blocks, _MOST_BLOCKS)

    def _missed(self, blocks: int) -> float:
        """The mass in places where so few points fall that their scatter is no guide."""
        return 0.0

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
        tails = FarTails(outline.of_fewer_rows or outline, quantity)
        # The other rows may make the tails light.
        if outline.of_fewer_rows and (tails.signs or tails.outweigh(self.law(quantity).reach)):
            ridges = trace(outline.chart, outline.origins, whole_range(self.posterior))
            tails = FarTails(replace(outline, ridges=ridges), quantity)
        if len(tails.signs) > 1:
            raise Unsupported(
                f"The posterior of {quantity} has no mean: both of its tails are too heavy. "
                "Use the median, .quantile(0.5)."
            )
        if tails.signs:
            return float(tails.signs.pop() * np.inf)
        if tails.outweigh((law := self.law(quantity)).reach):
            raise law.no_mean()
        return law.mean()
