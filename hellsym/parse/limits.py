"""Arithmetic that refuses, before it starts, what would take too long.

SymPy evaluates 9^9^9 or factorial(10^10) as it builds them, in one call that no time limit can
interrupt. So the size of a result is estimated from its operands first.
"""

import math
from fractions import Fraction

from sympy import Add, E, Expr, Mul, Rational, S, Symbol, log

from hellsym.parse.tokens import Unreadable

MAX_LENGTH = 20_000
"""Characters in a formula."""
MAX_DEPTH = 30
"""Brackets, functions and powers inside one another."""
MAX_FACTORS = 200
"""Factors in one product."""
MAX_DIGITS = 1000
"""Digits in a number, written or computed."""
MAX_DEGREE = 1000
"""The degree of a power of a sum; other powers may have ten times that."""
MAX_TERMS = 10**6
"""Terms that a power of a sum could have, multiplied out."""

UNDEFINED = "a part of it is undefined, as 1/0, log(0) and oo - oo are."
_TOO_LONG = f"a number would have more than {MAX_DIGITS} digits. Rescale it, or use a symbol."


def check_depth(depth: int) -> None:
    """Refuse a formula that is nested too deeply."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"it is nested more than {MAX_DEPTH} deep.")


def number(text: str) -> Expr:
    """A decimal, exactly."""
    digits, _, exponent = text.lower().partition("e")
    if len(text) > MAX_DIGITS or len(digits) + abs(int(exponent or 0)) > MAX_DIGITS:
        raise Unreadable(_TOO_LONG)
    return Rational(*Fraction(text).as_integer_ratio())


def bounded(e: Expr) -> Expr:
    """``e`` itself, if its numerical part is defined and within the limits."""
    if e is S.NaN or e is S.ComplexInfinity:
        raise Unreadable(UNDEFINED)
    if e.is_Mul and len(e.args) > MAX_FACTORS:
        raise Unreadable(f"a product has more than {MAX_FACTORS} factors.")
    if _digits(e) > MAX_DIGITS:
        raise Unreadable(_TOO_LONG)
    return e


def magnitude(e: Expr) -> float:
    """The absolute value of a finite number; 0 for anything else."""
    if e.is_Rational:
        return float(abs(e))
    value = abs(e.evalf(5)) if e.is_number else S.Zero
    return float(value) if value.is_Float else 0.0


def power(base: Expr, exponent: Expr) -> Expr:
    """``base ** exponent``, within the limits."""
    for term in exponent.atoms(Mul):  # SymPy turns exp(n log b) into b^n
        for factor in term.args:
            if isinstance(factor, log):
                _check_power(factor.args[0], magnitude(term.as_coeff_Mul()[0]))
    if base is E:
        for term in Add.make_args(exponent):
            n, rest = term.as_coeff_Mul()
            if isinstance(rest, log):
                return bounded(power(rest.args[0], n) * power(E, exponent - term))
    if base.is_Pow and base.base.is_Rational and base.base > 0 and base.exp.has(Symbol):
        return power(base.base, base.exp * exponent)
    constant = exponent.as_coeff_Add()[0] if base.is_Rational else S.Zero
    _check_power(base, magnitude(exponent) or magnitude(constant))
    return bounded(base**exponent)


def _check_power(base: Expr, exponent: float) -> None:
    if exponent <= 1:
        return
    if _digits(base) * exponent > MAX_DIGITS:
        raise Unreadable(_TOO_LONG)
    degree, limit = _degree(base) * exponent, MAX_DEGREE * (1 if base.has(Add) else 10)
    if degree > limit:
        raise Unreadable(f"a power has a degree above {limit}. Use a symbol as the exponent.")
    symbols = len(base.free_symbols)
    if base.has(Add) and math.comb(int(degree) + symbols, symbols) > MAX_TERMS:
        raise Unreadable(
            f"a power could have more than {MAX_TERMS:,} terms. Use a symbol as the exponent."
        )


def _digits(e: Expr) -> float:
    """About how many digits the numerical factor of ``e`` has, before or after the point."""
    if e.is_Rational:
        return math.log10(max(abs(e.p), e.q))
    if e.is_Add:
        return max(map(_digits, e.args))
    if e.is_Mul:
        return sum(map(_digits, e.args))
    if e.is_Pow and e.exp.is_Rational:
        return _digits(e.base) * magnitude(e.exp)
    value = abs(e.evalf(5)) if e.is_number else S.Zero
    return float(abs(log(value))) / math.log(10) if value.is_Float else 0.0


def _degree(e: Expr) -> float:
    """The degree of ``e`` as a polynomial in its symbols and functions."""
    if e.is_Add:
        return max(map(_degree, e.args))
    if e.is_Mul:
        return sum(map(_degree, e.args))
    if e.is_Pow and e.exp.is_Rational:
        return _degree(e.base) * magnitude(e.exp)
    return 0 if e.is_Number or e is E else 1
