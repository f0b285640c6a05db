"""Priors: a rule for each kind, the steps of each, and the one reader of a user's prior."""

from hellsym.priors.derive import derive_prior, prior
from hellsym.priors.kinds import KINDS
from hellsym.results.prior import Prior

__all__ = ["KINDS", "Prior", "derive_prior", "prior"]
