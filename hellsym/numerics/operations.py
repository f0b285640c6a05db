"""What each node of an expression does to numbers, in a given arithmetic."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import cast

from sympy import ITE, Add, Basic, Expr, Float, Integer, Not, S, Tuple, exp

from hellsym.expressions.arithmetic import negate
from hellsym.expressions.private import to_mpmath
from hellsym.functions import RECORDS
from hellsym.numerics.arithmetic import Arithmetic, Number, Precise

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_LOGIC: dict[type, Callable[..., Number]] = {
    Not: operator.not_,
    ITE: lambda test, yes, no: yes if test else no,
}
_CONSTANTS = {
    S.Pi: math.pi,
    S.Exp1: math.e,
    S.EulerGamma: float(S.EulerGamma),
    S.Infinity: math.inf,
    S.NegativeInfinity: -math.inf,
    S.true: True,
    S.false: False,
}


def exponent_of_expm1(e: Add) -> Expr | None:
    """z, if ``e`` is ±(exp(z) − 1)."""
    number, rest = e.as_coeff_Add()
    power = negate(rest) if number == 1 else rest
    return power.exp if abs(number) == 1 and isinstance(power, exp) else None


def number_of(e: Basic, numbers: Arithmetic) -> Number:
    """The value of an atom that is neither a symbol nor a fraction."""
    if e in _CONSTANTS and (numbers.bits == Arithmetic.bits or not e.is_NumberSymbol):
        return _CONSTANTS[e]
    if e is S.ImaginaryUnit:
        return numbers.number(1j)
    if e.is_Float or e.is_NumberSymbol:
        return numbers.number(to_mpmath(e, numbers.bits))
    raise ValueError


def operation_of(e: Basic, numbers: Arithmetic) -> Callable[..., Number]:
    """The function from the values of a node's arguments to its own."""
    if e.is_Add:
        return numbers.add
    if e.is_Mul:
        return numbers.multiply
    if e.is_Pow:
        return numbers.power
    if isinstance(e, exp):
        return numbers.exp
    if e.is_Relational:
        return COMPARISONS[e.rel_op]
    if isinstance(e, Tuple):
        return lambda *entries: list(entries)
    if type(e) in _LOGIC:
        return _LOGIC[type(e)]
    if type(e) in RECORDS and (known := numbers.function(RECORDS[type(e)])):
        return known
    if not isinstance(numbers, Precise) and hasattr(e, "in_floats"):
        return cast(Callable[..., Number], e.in_floats)
    if isinstance(numbers, Precise) and hasattr(e, "precisely"):
        return partial(e.precisely, numbers.library)
    if not isinstance(numbers, Precise) or not e.is_Function:
        raise NotImplementedError

    def through_sympy(*values: Number) -> Number:
        exact = [
            Integer(int(v)) if v % 1 == 0 else Float(v, precision=numbers.bits) for v in values
        ]
        return numbers.number(to_mpmath(e.func(*exact), numbers.bits))

    return through_sympy
