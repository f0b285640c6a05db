"""Every closed form is compared with quadrature before it is returned."""

from dataclasses import dataclass

from sympy import Expr, S, Symbol

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.quadrature import estimate
from hellsym.symbolic.signs.domain import Domain

_DIGITS = 7
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Range:
    """Where x runs, and the ranges of the other symbols."""

    x: Symbol
    lo: Expr
    hi: Expr
    domain: Domain
    discrete: bool

    def confirms(self, value: Expr, integrand: Expr, points: int = 1) -> bool:
        """Whether quadrature agrees at ``points`` samples, and disagrees at none on the way."""
        if value.has(S.NaN, S.ComplexInfinity):
            return False
        ranges = (integrand, self.lo, self.hi)
        if not any(symbols_in(part) - {self.x} for part in ranges):
            points, samples = 1, self.domain.samples(1)
        else:
            samples = self.domain.samples(2 * points + 2)
        for point in samples:
            number, scale = estimate(
                integrand, self.x, self.lo, self.hi, point, _DIGITS, self.discrete
            )
            if number == number:
                if not abs(evaluate(value, point) - number) <= _TOLERANCE * scale:
                    return False
                if not (points := points - 1):
                    return True
        return False
