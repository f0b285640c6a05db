"""The log terms of a likelihood, and the region that the data allow, stated once.

``posterior`` and both exports read this layer, and derive nothing of it themselves.

- ``terms``: a formula for each kind of row: exact, on an atom, censored, in an interval.
- ``switches``: the formulas at whose zeros a density bends or peaks.
- ``log_prior``: the prior's log, with an ``interpolant`` for a factor that floats cannot evaluate.
- ``data``, ``arrangement``, ``rows``: the user's data, as a table for each term.
- ``needs``, ``elimination``, ``region``: what the rows ask of the parameters, solved as bounds.
- ``statement``: all of these, for one model and one prior.
"""

from hellsym.likelihood.data import Data
from hellsym.likelihood.region import AllowedRegion, Bound, Bounds, Reading
from hellsym.likelihood.rows import Observations, Rows
from hellsym.likelihood.statement import Likelihood, require_values
from hellsym.likelihood.terms import LogTerm

__all__ = [
    "AllowedRegion",
    "Bound",
    "Bounds",
    "Data",
    "Likelihood",
    "LogTerm",
    "Observations",
    "Reading",
    "Rows",
    "require_values",
]
