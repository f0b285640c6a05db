"""Powers that exact arithmetic cannot afford.

A fitted shape such as 0.12345678912345 is read exactly, so an exponent may be a fraction of 15
digits. SymPy raises every number in the base to its numerator, in one call that nothing interrupts.
"""

from sympy import Expr, Float, Pow, Rational

from hellsym.expressions.private import AFFORDABLE_BITS

_DIGITS = 20


def bits_of_power(base: Expr, exponent: int) -> int:
    """About the bits that the numbers in a base would have, raised to a whole power."""
    sizes = (max(abs(number.p), number.q).bit_length() - 1 for number in base.atoms(Rational))
    return abs(exponent) * int(max(sizes, default=0))


def long_powers(formula: Expr) -> list[Pow]:
    """The powers of a formula that must not be taken apart."""
    numeric = (power for power in formula.atoms(Pow) if power.exp.is_Rational)
    return [power for power in numeric if bits_of_power(power.base, power.exp.p) > AFFORDABLE_BITS]


def with_rounded_powers(formula: Expr) -> Expr:
    """For work in floats: the formula with the exponent of each long power as a float."""
    return formula.xreplace(
        {power.exp: Float(power.exp, _DIGITS) for power in long_powers(formula)}
    )
