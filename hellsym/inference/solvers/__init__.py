"""The laws of a posterior: by quadrature for one or two parameters, and otherwise by sampling."""

from hellsym.expressions.calculus import symbols_in
from hellsym.inference.quadrature.surface import surface
from hellsym.inference.solvers.base import Solver, Values, quantity_at
from hellsym.inference.solvers.integrated import Quadrature
from hellsym.inference.solvers.sampled import Importance
from hellsym.inference.survey.verdict import survey
from hellsym.likelihood.switches import switches
from hellsym.likelihood.values import LogPosterior

__all__ = ["Solver", "Values", "quantity_at", "solve"]

_MOST_CREASES = 100


def solve(posterior: LogPosterior, tolerance: float) -> "Solver":
    """Survey one sample, and find the marginal of at least one parameter."""
    outline = survey(posterior)
    solver: Solver
    if len(posterior.params) > 2 or _is_creased(posterior):
        solver = Importance(outline, tolerance)
    else:
        solver = Quadrature(outline, tolerance, surface(outline))
    solver.law(solver.first)
    return solver


def _is_creased(posterior: LogPosterior) -> bool:
    """Whether many rows of a regression each put a kink across the plane of two parameters.

    Every inner integral would be cut at each of them, and every value would take all the rows.
    """
    breaks, params = posterior.breaks, {*posterior.params}
    kinks = {g for g, _ in breaks.switches} - {g for g, _ in breaks.edges}
    return len(params) == 2 and any(
        params < symbols_in(g) and len(symbols_in(g) & {*term.columns}) > 1
        for term, rows in posterior.continuous_rows.items()
        for g in kinks.intersection(switches(term.probability))
        if rows.counts.size > _MOST_CREASES
    )
