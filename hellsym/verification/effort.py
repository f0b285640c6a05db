"""When quadrature gives up, and how its work is counted."""

from dataclasses import dataclass
from math import inf

from hellsym.errors import Unsupported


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
