"""Floats as exact numbers."""

import math
from fractions import Fraction

from sympy import Basic, Expr, Float, Rational, S, pi, sqrt

_ROUNDING = 2e-14  # a few operations, and printing to 15 digits


def as_printed(expr: Basic) -> Basic:
    """Each float as the decimal that it prints as, however many digits that has."""
    return expr.xreplace({number: Rational(str(number)) for number in expr.atoms(Float)})


def exact(expr: Basic) -> Basic:
    """Each float as the decimal that it prints as.

    One that fills all its digits was computed, not typed. It is read as the simple fraction, or
    multiple of π, that it is a rounding of: left as it is, it would turn a zero into a tiny jump.

    >>> exact(S(0.1) + 0), exact(S(0.75 / 1.7)), exact(S(1 / (2 * math.pi)))
    (1/10, 15/34, 1/(2*pi))
    """
    floats = expr.atoms(Float)
    return expr.xreplace({number: _exact(number) for number in floats}) if floats else expr


def _exact(number: Float) -> Expr:
    decimal = Rational(str(number))
    digits = str(number).partition("e")[0].replace(".", "").strip("-0")
    if len(digits) < 13 or number._prec > 53:
        return decimal
    for unit in (S.One, pi, 1 / pi, 1 / sqrt(pi), 1 / sqrt(2 * pi)):
        largest = 10**6 if unit is S.One else 1000
        value = float(number) / float(unit)
        near = Fraction(value).limit_denominator(largest)
        if abs(near.numerator) < 1000 * largest and math.isclose(near, value, rel_tol=_ROUNDING):
            return Rational(near) * unit
    return decimal
