"""The solver for three parameters or more."""

import numpy as np

from hellsym.inference.sampling.holes import patched, without_holes
from hellsym.inference.sampling.importance import (
    BLOCK,
    WeightedPoints,
    adapted,
    first_proposal,
    weighted,
)
from hellsym.inference.sampling.prior_error import with_close_prior
from hellsym.inference.sampling.stand_in import StandInTrial
from hellsym.inference.solvers.base import AT_ONCE, FEWEST_BLOCKS, Solver, Values
from hellsym.inference.survey.outline import Outline
from hellsym.inference.survey.verdict import with_more_digits
from hellsym.likelihood.values import ONLY, Array

_HEAVY, _MOST_PATCHES = 0.05, 4
"""A point is heavy if it alone gives this share of the variance."""
_SHARE_OF_A_PRIOR, _SHARE_OF_HOLES = 0.25, 0.3
"""Of the tolerance."""
_SHARE_UNPATCHED = 0.1
"""Of it too. Few of a probe's own points fall in the holes, so it may see a third of their mass."""
_OF_A_GUIDE = 0.1
"""The tolerance of a stand-in that only guides the proposal."""


class Importance(Solver):
    """Everything from one set of weighted points, which grows until each marginal is sure."""

    def __init__(self, outline: Outline, tolerance: float) -> None:
        super().__init__(with_more_digits(outline), tolerance)
        if not (unseen := float(self.outline.unseen[0])) < tolerance:
            ridges = self.outline.ridges
            lost = self.chart.order[ridges.axis[ridges.beyond.argmax()]]
            raise self._too_uncertain(lost, 0, unseen)
        proposal = first_proposal(self.outline, ONLY)
        trial = StandInTrial(self.chart, proposal)
        proposal = adapted(proposal, self.chart, trial.stand_in(_OF_A_GUIDE))
        if not trial.was_efficient:
            trial = StandInTrial(self.chart, proposal)
        by = trial.stand_in(tolerance)
        self._proposal, self._probe = without_holes(
            proposal, self.chart, by, _SHARE_UNPATCHED * tolerance
        )
        points = self._probe.points
        self.chart, of_prior = with_close_prior(self.chart, points, _SHARE_OF_A_PRIOR * tolerance)
        effort = self.chart.posterior.effort
        closer = by.posterior.with_effort(tolerance=effort.tolerance, draws=effort.draws)
        self._by = by._replace(posterior=closer)
        self._bias = max(unseen, self._probe.lost) + by.error + of_prior
        self._blocks: list[WeightedPoints] = []
        self._patches = 0
        laws, self.enough = self._sampled([*self.params], FEWEST_BLOCKS)
        self._laws.update(zip(self.params, laws, strict=True))

    def _starts_afresh(self, weights: Array) -> bool:
        """A heavy point shows a hole that the probe missed. It is patched until a law is out."""
        heavy = weights.max() ** 2 > _HEAVY * (weights @ weights)
        if self._laws or self._patches == _MOST_PATCHES or not heavy:
            return False
        self._proposal = patched(self._proposal, self.chart, WeightedPoints.joined(self._blocks))
        self._blocks, self._patches = [], self._patches + 1
        return True

    def _missed(self, blocks: int) -> float:
        return self._probe.mass_above(blocks * BLOCK * _SHARE_OF_HOLES * self.tolerance)

    def points(self, blocks: int) -> tuple[Values, Array, float]:
        while (done := len(self._blocks) * AT_ONCE) < blocks:
            numbers = done + np.arange(AT_ONCE)[None]
            points = weighted(self.chart, ONLY, self._proposal, numbers, BLOCK, self._by)
            self._blocks.append(points)
        used = WeightedPoints.joined(self._blocks[: blocks // AT_ONCE])
        values = {s: used.values[s][0] for s in self.params}
        return values, used.weights[0], float(used.noise[0] + self._bias)

    def draws(self, size: int, random: np.random.Generator) -> Values:
        values, weights, _ = self.points(self.enough)
        chosen = random.choice(len(weights), size, p=weights)
        return {s: v[chosen] for s, v in values.items()}
