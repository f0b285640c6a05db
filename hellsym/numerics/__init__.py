"""Numbers from formulas: evaluation, stable logarithms and quadrature."""
