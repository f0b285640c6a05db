"""A model's distribution function, survival function and quantiles, as formulas.

`tails` integrates one piece up to a value and beyond it, with the help of `predictors`,
`special_tails` and the `chain_rule`. `stairs` adds the pieces and the atoms from left to right, and
`quantiles` undoes the result. Where there is no closed form, a node of `masses` or of `quantiles`
stands in; `areas` and `inversion` evaluate those on arrays, by `gaps` or by a `table`.
`conditionals` reduces several variables, and an intensity, to distributions of one variable.
"""

from hellsym.model.cumulative.conditionals import total
from hellsym.model.cumulative.quantiles import Quantile, quantile
from hellsym.model.cumulative.stairs import LaidOut, cdf, survival

__all__ = ["LaidOut", "Quantile", "cdf", "quantile", "survival", "total"]
