"""The value of an expression at a point, for hellsym's own checks and searches."""

from sympy import Expr

from hellsym.numerics.arithmetic import Number
from hellsym.numerics.closures import Assignment, Evaluator
from hellsym.numerics.quadrature import integrated


def evaluate(e: Expr, point: Assignment, digits: int = 15) -> Number:
    """The value of ``e`` at ``point``, or nan where it is not a real number.

    The result is a float, or an mpf if it needs more digits or range. A float may be out in its
    last three digits. What cancels to 170 digits is 0; `checked` makes no such guess.

    >>> from sympy import Rational, exp, sqrt, symbols
    >>> t = symbols("t")
    >>> evaluate(exp(t) - 1, {t: Rational(1, 10**30)}), evaluate(sqrt(t), {t: -1})
    (1e-30, nan)
    """
    return Evaluator(point, integrated)(e, digits)
