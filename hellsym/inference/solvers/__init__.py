"""The laws of a posterior: by quadrature for one or two parameters, and otherwise by sampling."""

from hellsym.inference.solvers.base import Solver, Values, quantity_at
from hellsym.inference.solvers.integrated import Quadrature
from hellsym.inference.solvers.sampled import Importance
from hellsym.inference.survey.verdict import survey
from hellsym.likelihood.values import LogPosterior

__all__ = ["Solver", "Values", "quantity_at", "solve"]


def solve(posterior: LogPosterior, tolerance: float) -> "Solver":
    """Survey one sample, and find the marginal of at least one parameter."""
    method = Quadrature if len(posterior.params) <= 2 else Importance
    solver = method(survey(posterior), tolerance)
    solver.law(solver.first)
    return solver
