"""Using a prior: posteriors, propriety and coverage.

A posterior is found in two steps.

1. The ``survey`` finds where its mass lies, and refuses it if that is infinite.
2. One of the two ``solvers`` gives the ``laws`` of the parameters, and of formulas in them: by
   ``quadrature`` for one or two parameters, and by importance ``sampling`` for more.

``posteriors``, ``predictive``, ``summary`` and ``pictures`` are what users call. ``calibration``
takes the same steps on ``batches`` of simulated samples. ``propriety`` judges a prior, by algebra.

Most arrays have a first axis for the *samples*, which are data sets. A posterior has only one.
SciPy's ``stats`` and ``optimize`` take longer to import than most posteriors do, so they are
reached as attributes of ``scipy``, which imports them on first use.
"""

from hellsym.inference.calibration import Coverage, coverage
from hellsym.inference.posteriors import Posterior, posterior
from hellsym.inference.predictive import Predictive
from hellsym.inference.propriety import is_proper
from hellsym.inference.summary import Summary
from hellsym.inference.survey.verdict import find_mode, require_proper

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
