"""A direction u in the parameters, as in d²(θ, θ + εu)."""

from sympy import Expr, S, Symbol

from hellsym.expressions.arithmetic import add, multiply
from hellsym.expressions.calculus import derivative

Direction = tuple[tuple[Symbol, Expr], ...]
"""The components of u that are not zero."""


def along(expr: Expr, direction: Direction) -> Expr:
    """The derivative of a formula along a direction."""
    return add(*(multiply(component, derivative(expr, symbol)) for symbol, component in direction))


def axis(parameter: Symbol) -> Direction:
    """The direction of one parameter."""
    return ((parameter, S.One),)
