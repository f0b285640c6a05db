"""Floats as exact numbers."""

from collections.abc import Iterator
from fractions import Fraction

from mpmath.libmp import from_rational, to_str
from sympy import Basic, Expr, Float, Rational, S, pi, sqrt

from hellsym.expressions.private import bits_of, mantissa_and_exponent

_ROUNDING = 2e-14  # a few operations, and printing to 15 digits
_COINCIDENCE = 1e-7  # the chance that an arbitrary float is taken for a rounded fraction
_MOST_TYPED_DIGITS = 12  # a decimal this short is meant as it stands
_DENOMINATOR, _DENOMINATOR_BESIDE_PI = 10**6, 1000  # the largest that are tried
_LARGEST = 1e300  # beyond it, dividing by π may overflow
_FLOAT32, _FLOAT64 = 24, 53  # bits
_ALL_DIGITS = {_FLOAT32: range(6, 10), _FLOAT64: range(15, 18)}
"""For float32 and float64, from the digits that SymPy prints to those that always suffice."""


def as_printed(expr: Basic) -> Basic:
    """Each float as the decimal that Python prints: the shortest that is the same float."""
    return expr.xreplace({number: _decimal(number) for number in expr.atoms(Float)})


def exact(expr: Basic) -> Basic:
    """Each float as its decimal, unless it plainly is the rounding of a simple number.

    A computed 1/3 or 1/(2π) left as it is would turn a zero of a density into a tiny jump. Any
    float is near *some* fraction, so one is taken only if it is too simple for a coincidence.

    >>> from math import pi
    >>> exact(S(0.1 + 0.2)), exact(S(0.75 / 1.7)), exact(S(1 / (2 * pi)))
    (3/10, 15/34, 1/(2*pi))
    >>> float(exact(S(78.49328632469069)))
    78.49328632469069
    """
    floats = expr.atoms(Float)
    return expr.xreplace({number: _exact(number) for number in floats}) if floats else expr


def _decimal(number: Float) -> Rational:
    bits, parts = bits_of(number), mantissa_and_exponent(number)
    for digits in _ALL_DIGITS.get(bits, ()):
        decimal = Rational(to_str(parts, digits))
        if from_rational(decimal.p, decimal.q, bits, "n") == parts:
            return decimal
    return Rational(str(number))


def _exact(number: Float) -> Expr:
    decimal = _decimal(number)
    is_ordinary = bits_of(number) == _FLOAT64 and 1 / _LARGEST < abs(number) < _LARGEST
    if not is_ordinary or _digits(decimal) <= _MOST_TYPED_DIGITS:
        return decimal
    return next(_simple_numbers_near(number), decimal)


def _digits(decimal: Rational) -> int:
    while not decimal.is_Integer:
        decimal *= 10
    return len(str(abs(decimal.p)).rstrip("0"))


def _simple_numbers_near(number: Float) -> Iterator[Expr]:
    if 10 ** _digits(short := Rational(str(number))) * _ROUNDING < _COINCIDENCE:
        yield short
    for unit in (S.One, pi, 1 / pi, 1 / sqrt(pi), 1 / sqrt(2 * pi)):
        value = float(number) / float(unit)
        near = Fraction(value).limit_denominator(
            _DENOMINATOR if unit is S.One else _DENOMINATOR_BESIDE_PI
        )
        # About pq·δ of all numbers are within a relative δ of a fraction as simple as p/q.
        miss = max(abs(float(near / Fraction(value) - 1)), 1e-16)
        if miss < _ROUNDING and abs(near.numerator) * near.denominator * miss < _COINCIDENCE:
            yield Rational(near) * unit
