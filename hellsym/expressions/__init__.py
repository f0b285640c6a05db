"""Plain operations on SymPy expressions, which need no knowledge of ranges."""

from sympy import Dummy

from hellsym.expressions.private import guard_fractional_powers

guard_fractional_powers()

# SymPy imports its tensor module on the first sum that it forms. Here that happens once, and not
# inside a call, where a time limit could interrupt the import.
_ = Dummy() + 1 + Dummy()
