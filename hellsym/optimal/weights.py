"""The weights that make the weakest direction strongest, by cutting planes.

J(u) is linear in the weights. So for finitely many directions the best weights solve a linear
program, and its value is a ceiling on what any design can reach. The directions in which those
weights are weakest are added, until the least J over all directions meets the ceiling.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from hellsym.errors import Unsupported
from hellsym.optimal.directions import Floats, search_for

_WIDEST_GAP = 0.01
"""A design is not called optimal if it may be further than this from the optimum."""
_MOST_ROUNDS = 150


class Optimum(NamedTuple):
    """Weights, their least J, and a relative bound on its distance from the optimum."""

    weights: Floats
    criterion: float
    gap: float


def best_weights(vectors: Floats, alpha: float) -> Optimum:
    """``vectors[i]`` holds the gₖ of candidate i, whose own J(u) is Σ |gₖ·u|^α."""
    count, _, size = vectors.shape
    tolerance = 1e-9 if alpha == 2 else 1e-6  # eigenvectors give more digits at no cost
    weakest, weights = search_for(vectors, alpha, tolerance), np.full(count, 1 / count)
    table = weakest(weights, np.inf).table
    ceiling = float((table @ weights).min())
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        weights, ceiling = _linear_program(table, ceiling)
        found, floor = weakest(weights, ceiling * (1 - tolerance) * bool(rounds_left))
        if (least := float(found[0] @ weights)) >= ceiling * (1 - 2 * tolerance) and floor:
            break
        table = np.vstack([table, found[found @ weights < ceiling]])
    if (gap := max(0.0, 1 - floor / ceiling)) > _WIDEST_GAP:
        raise Unsupported(
            f"The search over directions in {size} parameters did not end: the best design "
            f"reaches between {floor:.4g} and {ceiling:.4g}. Fix a parameter with model.given, or "
            "give fewer candidates."
        )
    return Optimum(weights, least, gap)


def _linear_program(table: Floats, unit: float) -> tuple[Floats, float]:
    """The weights that maximise the least row of table·weights, and a ceiling on that maximum."""
    rows, count = table.shape
    # Each row is scaled to a greatest entry of 1, and the unknown least value is in ``unit``s.
    sizes = table.max(axis=1, keepdims=True)
    solution = linprog(
        np.r_[np.zeros(count), -1],
        A_ub=np.hstack([-table, np.full((rows, 1), unit)]) / sizes,
        b_ub=np.zeros(rows),
        A_eq=[np.r_[np.ones(count), 0]],
        b_eq=[1],
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not solution.success or solution.x is None:
        raise Unsupported(
            f"The linear program failed ({solution.message}). Centre and scale the covariates."
        )
    weights = np.maximum(solution.x[:-1], 0)
    # No design beats the best candidate on any mixture of the directions. That holds however
    # roughly the program was solved, and its dual solution is the mixture that makes it tight.
    mixture = np.maximum(-solution.ineqlin.marginals, 0) / sizes[:, 0]
    return weights / weights.sum(), float((mixture @ table).max() / mixture.sum())
