"""When quadrature gives up, and how its work is counted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from sympy import Basic, Derivative, Function, Integral, Piecewise, Sum, Symbol

from hellsym.errors import Unsupported

_OVERHEAD, _SPECIAL, _HYPERGEOMETRIC, _TOTAL = 8, 60, 300, 10**4  # units of work
_DIFFERENCE = 4  # two values at twice the digits


class Inaccurate(Unsupported):
    """Quadrature cannot reach a number that can be trusted."""


@dataclass
class Meter:
    """Counts the work of quadrature, so that what is checked does not depend on a clock.

    A unit is about one elementary operation at 100 digits.
    """

    spent: float = 0
    limit: float = inf

    def spend(self, units: float) -> None:
        """Count some work, or refuse it."""
        self.spent += units
        if self.spent > self.limit:
            raise Inaccurate("Quadrature needs too much work at this point.")

    @contextmanager
    def within(self, units: float) -> Iterator[None]:
        """Allow no more than so much further work, for a while."""
        before, self.limit = self.limit, min(self.limit, self.spent + units)
        try:
            yield
        finally:
            self.limit = before


def cost_of(e: Basic, x: Symbol) -> int:
    """The units of work that one node of a quadrature over x takes."""
    return _OVERHEAD + _operations(e, x)


def is_special(e: Basic) -> bool:
    """Whether a node is a function that costs far more than an elementary one."""
    return isinstance(e, Function) and ".elementary." not in type(e).__module__


def _operations(e: Basic, x: Symbol) -> int:
    if not e.has(x):
        return 0
    parts = [_operations(arg, x) for arg in e.args]
    if isinstance(e, Piecewise):
        return max(parts) + len(parts) // 2
    if isinstance(e, Integral | Sum):
        return _TOTAL
    if isinstance(e, Derivative):
        return _DIFFERENCE * parts[0]
    if not is_special(e):
        return sum(parts) + 1
    return sum(parts) + (_SPECIAL if len(e.args) == 1 else _HYPERGEOMETRIC)
