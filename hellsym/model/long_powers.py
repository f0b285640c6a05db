"""Powers that exact arithmetic cannot afford.

A shape of 0.0001 gives (1 − x/10000)^9999. That is harmless as it stands, but whatever factors it
or moves its origin raises 10000 to that power, and gets a number of 40,000 digits.
"""

from sympy import Expr, Float, Pow, Rational

_MOST_BITS = 10**4  # Python refuses to print a whole number that is much longer
_DIGITS = 20  # of a rounded exponent: more than a float holds


def bits_of_power(base: Expr, exponent: Rational) -> int:
    """About the bits that the numbers in a base would have, raised to a power."""
    sizes = (max(abs(number.p), number.q).bit_length() - 1 for number in base.atoms(Rational))
    return abs(int(exponent)) * int(max(sizes, default=0))


def long_powers(formula: Expr) -> list[Pow]:
    """The powers of a formula that must not be taken apart."""
    numeric = (power for power in formula.atoms(Pow) if power.exp.is_Rational)
    return [power for power in numeric if bits_of_power(power.base, power.exp) > _MOST_BITS]


def with_rounded_powers(formula: Expr) -> Expr:
    """For work in floats: the formula with the exponent of each long power as a float."""
    return formula.xreplace(
        {power.exp: Float(power.exp, _DIGITS) for power in long_powers(formula)}
    )
