"""Optimal designs: the weights on candidate rows that maximise the least J(u) over unit u.

The criterion is that of Lin, Martin and Yang (2019), and is E-optimality in a regular model. The
engine's terms become numbers (``candidates``), a linear program chooses the ``weights``, and a
search for the weakest ``directions`` adds to the program and bounds the error.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sympy import Expr, Float

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import Unsupported
from hellsym.model import Design, Model, design
from hellsym.model.points import read_point
from hellsym.optimal.candidates import candidate_vectors
from hellsym.optimal.directions import Floats
from hellsym.optimal.weights import best_weights
from hellsym.render import Document, Line, Markdown, Section, Text
from hellsym.results.preamble import abridged, document, math

MOST_CANDIDATES = 10_000
MOST_PARAMETERS = 8
_SINGULAR = 1e-7
"""Below this ratio of singular values, the digits of the Fisher matrix cannot tell one from 0."""
_MOVES = 1e-3
"""A message names the parameters that have more than this in a unit direction."""
_SHOWN = 5e-5
"""Smaller weights round to 0 in the summary."""


@dataclass(frozen=True, eq=False, repr=False)
class OptimalDesign:
    """The best weights on some candidate rows."""

    weights: Floats
    """One for each candidate. They sum to 1. Other weights may do equally well."""
    criterion: float
    """The least J(u) over unit u, where ``d² ~ J(u)·|ε|^α`` for one observation."""
    gap: float
    """A bound on the relative error of ``criterion``, and on its distance from the optimum."""
    alpha: Expr
    design: Design
    """The candidates with these weights, for ``hellinger``, the matrices and ``prior``."""

    def _summary(self) -> Document:
        columns = self.design.columns

        def row(k: Any) -> list[Line]:
            values = [Line("{}", f"{column[k]:.6g}") for column in columns.values()]
            return [*values, Line("{}", f"{self.weights[k]:.4f}")]

        header = [*map(math, columns), Line("weight")]
        table = abridged(header, list(np.flatnonzero(self.weights > _SHOWN)), row)
        text = Line(
            "With $α = {}$, the least $J(u)$ is ${}$, within a factor $1 + {}$ of the optimum.",
            self.alpha,
            Float(self.criterion, 6),
            Float(max(self.gap, 1e-12), 1),
        )
        return document(self.design, [Section(Line("Optimal design"), [text, table])])

    def __repr__(self) -> str:
        return str(Text(self._summary()))

    def _repr_markdown_(self) -> str:
        return str(Markdown(self._summary()))


@time_limited
def optimal_design(
    model: Model, candidates: Any, at: Any = None, *, timeout: float | None = DEFAULT_TIMEOUT
) -> OptimalDesign:
    """The weights on candidate rows under which the worst direction is best estimated.

    Args:
        model: The law of one row, with the covariates in ``known``.
        candidates: A data frame or a mapping, with a column for each covariate.
        at: Values of the parameters, if J depends on them.
        timeout: Seconds allowed.

    >>> from sympy import exp, oo, symbols
    >>> x, a, b, z = symbols("x a b z")
    >>> line = hs.Model(exp(a + b*z - x), x, (a + b*z, oo), params=[a, b], known=[z])
    >>> best = hs.optimal_design(line, {"z": [-1, 1]})
    >>> best.weights, round(best.criterion**2, 9)
    (array([0.5, 0.5]), 0.5)
    """
    point = read_point(model, at, complete=False) if isinstance(model, Model) else {}
    constants = [symbol for symbol in point if symbol in model.known]
    rows = design(model, candidates, shared=constants, timeout=None)
    if rows.row_count > MOST_CANDIDATES or len(model.params) > MOST_PARAMETERS:
        raise Unsupported(
            f"optimal_design takes up to {MOST_CANDIDATES:,} candidates and {MOST_PARAMETERS} "
            f"parameters, and here are {rows.row_count:,} and {len(model.params)}. Give fewer."
        )
    vectors, order = candidate_vectors(rows, point)
    _require_every_direction(vectors, model, order.power)
    weights, criterion, gap = best_weights(vectors, float(order.power))
    weighted = Design(model, rows.columns, tuple(weights.tolist()))
    return OptimalDesign(weights, criterion, gap, order.power, weighted)


def _require_every_direction(vectors: Floats, model: Model, alpha: Expr) -> None:
    """Refuse candidates among which every design has a criterion of 0."""
    size = vectors.shape[2]
    flat = np.vstack([vectors.reshape(-1, size), np.zeros((size, size))])
    units = np.linalg.norm(flat, axis=0)
    _, spreads, axes = np.linalg.svd(flat / np.where(units, units, 1), full_matrices=False)
    if spreads[-1] <= _SINGULAR * spreads[0]:
        moved = [str(s) for s, u in zip(model.params, axes[-1], strict=True) if abs(u) > _MOVES]
        direction = moved[0] if len(moved) == 1 else f"a combination of {', '.join(moved)}"
        raise Unsupported(
            f"No candidate has a term of order α = {alpha} along {direction}, so the least J(u) "
            "is 0 for every design. Add candidates, centre the covariates, or fix a parameter "
            "that has another order with model.given."
        )
