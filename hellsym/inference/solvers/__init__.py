"""The laws of a posterior: by quadrature for one or two parameters, and otherwise by sampling."""

from math import prod

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.inference.quadrature.surface import USUAL_DEPTH, surface
from hellsym.inference.solvers.base import Solver, Values, quantity_at
from hellsym.inference.solvers.integrated import Quadrature
from hellsym.inference.solvers.sampled import Importance
from hellsym.inference.survey.outline import Outline
from hellsym.inference.survey.verdict import survey
from hellsym.likelihood.switches import switches
from hellsym.likelihood.values import ONLY, Array, LogPosterior

__all__ = ["Solver", "Values", "quantity_at", "solve"]

_MOST_CREASES, _MOST_CELLS = 100, 500
_FEW_VALUES, _MANY_VALUES = 5000, 120_000
"""That a surface may take. Quadrature without one takes no fewer than the second number. The first
is for a posterior that is quick anyway, and for kinks that may yet turn out to be smooth."""
_NOTICED = 1e-7
"""With more mass in a tail that floats lose, quadrature may miss its accuracy."""


def solve(posterior: LogPosterior, tolerance: float) -> Solver:
    """Survey one sample, and find the marginal of at least one parameter."""
    outline = survey(posterior)
    solver = _solver(outline, tolerance)
    if len(posterior.params) == 2 and outline.unseen[0] > _NOTICED:
        try:
            for param in posterior.params:
                solver.law(param)
        except Unsupported:  # a sampler measures what is lost, and counts it in its error
            return Importance(outline, tolerance)
    solver.law(solver.first)
    return solver


def _solver(outline: Outline, tolerance: float) -> Solver:
    posterior = outline.posterior
    if len(posterior.params) == 1:
        return Quadrature(outline, tolerance, None)
    if len(posterior.params) == 2:
        creased = _is_creased(outline)
        smooth = surface(outline, _FEW_VALUES if creased or posterior.is_quick else _MANY_VALUES)
        if smooth is not None or not creased:
            return Quadrature(outline, tolerance, smooth)
    return Importance(outline, tolerance)


def _is_creased(outline: Outline) -> bool:
    """Whether many kinks cross the mass of two parameters, in more than one direction.

    Every inner integral would be cut at each of them, and every value would take all the rows. They
    are the lines of a regression's rows, or the cells into which two moving break points cut it.
    """
    posterior, breaks = outline.posterior, outline.posterior.breaks
    params, edges = {*posterior.params}, {g for g, _ in breaks.edges}
    kinks = [(g, rows) for g, rows in breaks.switches if g not in edges]
    if any(
        params < symbols_in(g) and len(symbols_in(g) & {*term.columns}) > 1
        for term, rows in posterior.continuous_rows.items()
        for g in {g for g, _ in kinks}.intersection(switches(term.probability))
        if rows.counts.size > _MOST_CREASES
    ):
        return True
    lines = [outline.on_a_line(s, breaks.zeros(kinks, s, ONLY, {})) for s in params]
    if prod(map(len, lines)) <= _MOST_CELLS:
        return False
    lowest = outline.peaks.log_density[0] - USUAL_DEPTH
    return prod(_count_above(outline, u, lowest) for u in lines) > _MOST_CELLS


def _count_above(outline: Outline, u: Array, lowest: float) -> int:
    """About how many rows of coordinates have a greater log density."""
    step = 1 + len(u) // _MOST_CELLS
    return step * int((outline.chart.log_density(ONLY, u[None, ::step]) > lowest).sum())
