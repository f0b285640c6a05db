"""Using a prior: posteriors, propriety and coverage.

Every posterior begins with a ``survey``. In a ``chart`` that takes the allowed region to the whole
space, it finds the ``modes`` by ``climbing``, and follows the ``ridges`` from them as far as floats
reach. That shows where the mass lies, and any ``divergence``. Then one of two ``solvers`` gives the
``laws`` of the parameters, and of formulas in them:

- For one or two parameters, adaptive ``quadrature`` on ``panels`` gives each ``marginal``, and a
  ``table`` of the panels its quantiles.
- For more, ``importance`` sampling draws from a ``mixture`` that is laid along the ridges.

``posteriors``, ``predictive``, ``summary`` and ``pictures`` are what users call. ``calibration``
does the same work on many simulated samples at once. ``propriety`` judges a prior, by algebra.
"""

from hellsym.inference.calibration import Coverage, coverage
from hellsym.inference.posteriors import Posterior, posterior
from hellsym.inference.predictive import Predictive
from hellsym.inference.propriety import is_proper
from hellsym.inference.summary import Summary
from hellsym.inference.survey import find_mode, require_proper

__all__ = [
    "Coverage",
    "Posterior",
    "Predictive",
    "Summary",
    "coverage",
    "find_mode",
    "is_proper",
    "posterior",
    "require_proper",
]
