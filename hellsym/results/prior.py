"""A prior that remembers how it was found."""

from dataclasses import dataclass

from sympy import Expr

from hellsym.model import AnyModel


@dataclass(frozen=True)
class Prior:
    """A prior, up to a constant factor. It is accepted wherever a prior is."""

    model: AnyModel
    kind: str
    expr: Expr
