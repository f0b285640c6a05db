"""Priors: a rule for each kind, their derivation, and the one reader of a user's prior."""

from hellsym.priors.derive import KINDS, derive_prior, prior
from hellsym.results.prior import Prior

__all__ = ["KINDS", "Prior", "derive_prior", "prior"]
