"""Plain operations on SymPy expressions, which need no knowledge of ranges."""

from hellsym.expressions.private import guard_fractional_powers

guard_fractional_powers()
