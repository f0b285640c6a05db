"""Whole programs for Stan and PyMC. They only write what ``hellsym.likelihood`` states.

``program`` gathers the log terms and the bounds that a sampler can use. ``stan_code`` and
``tensors`` translate one formula, with each function as its record says. ``stan_program`` and
``pymc_model`` lay the formulas out, and ``stan`` and ``pymc`` hold the calls.
"""

from hellsym.export.pymc import to_pymc
from hellsym.export.stan import stan_data, to_stan

__all__ = ["stan_data", "to_pymc", "to_stan"]
