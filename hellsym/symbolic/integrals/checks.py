"""Every closed form is compared with quadrature before it is returned.

A rule may have used a formula that holds only on a part of the ranges, such as one branch of a
root. So the comparison is made at a tame point, and then far out towards the ends of the ranges.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sympy import Expr, Integer, S, Symbol

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in_any
from hellsym.numerics.quadrature import estimate
from hellsym.numerics.quadrature.plain import plainly_gives, rough_value
from hellsym.symbolic.integrals.terms import Frame
from hellsym.symbolic.signs.domain import Domain, Point
from hellsym.symbolic.signs.samples import turning_points

_DIGITS, _FAR_DIGITS = 7, 4  # of the quadrature; the two values may differ in the last of them
_TAME_POINTS = 4  # samples that are tried, until the quadrature succeeds at one
_UNDERFLOW = 1e-290  # a checked value that is not much smaller than this is given as 0
FAR_POINTS = 4
_FAR, _FARTHEST = 10.7, 100.7
"""How far out they lie: this much past the integrand's own numbers, but no farther than that.
Neither is whole, since a general formula is often 0/0 at a whole number."""


class Limits(NamedTuple):
    """Where x runs, and the ranges of the other symbols."""

    x: Symbol
    lo: Expr
    hi: Expr
    domain: Domain
    discrete: bool

    def frame(self) -> Frame:
        """The frame in which a search for the integral starts."""
        return Frame(self.x, self.lo, self.hi, self.domain)

    def restricted(self, formulas: Iterable[Expr]) -> "Limits":
        """Without the symbols that neither the formulas, the limits nor their ranges use."""
        used = symbols_in_any([*formulas, self.lo, self.hi]) - {self.x}
        domain = self.domain.replaced(facts=(), closed=()).restricted(used)
        facts = [f for f in self.domain.facts if symbols_in_any(f) <= {*domain.ranges}]
        return self._replace(domain=domain.replaced(facts=facts) if facts else domain)

    def confirms(self, value: Expr, integrand: Expr, far: slice = slice(None)) -> bool:
        """Whether quadrature agrees at a tame point, and disagrees at none of the ``far`` ones."""
        if value.has(S.NaN, S.ComplexInfinity):
            return False
        domain = self.restricted([value, integrand]).domain
        verdicts = (
            self._agrees(value, integrand, point, _DIGITS, patient)
            for point, patient in _tame_points(value, domain)
        )
        if not next((verdict for verdict in verdicts if verdict is not None), False):
            return False
        numbers = (abs(float(n)) for e in (integrand, self.lo, self.hi) for n in e.atoms(Integer))
        points = domain.extremes(min(_FAR + max(numbers, default=0), _FARTHEST))
        chosen = {tuple(point.items()): point for point in (points * FAR_POINTS)[:FAR_POINTS][far]}
        verdicts = (self._agrees(value, integrand, point, _FAR_DIGITS) for point in chosen.values())
        return False not in verdicts

    def _agrees(
        self, value: Expr, integrand: Expr, point: Point, digits: int, patient: bool = False
    ) -> bool | None:
        """``None`` if either side has no value at the point."""
        if (claimed := rough_value(value, point, digits + 1)) != claimed:
            return None
        limits, share = (self.x, self.lo, self.hi), 10.0 ** (1 - digits)
        if plainly_gives(claimed, integrand, limits, self.discrete, point, share):
            return True
        number, scale = estimate(
            integrand, self.x, self.lo, self.hi, point, digits, self.discrete, patient=patient
        )
        if number != number:
            return None
        tolerance = share * scale
        if abs(claimed - number) <= tolerance:
            return True
        if not scale:  # all the mass lies in a spike too narrow to find
            return None
        from hellsym.numerics.checked import checked_value  # few integrals come this far

        try:  # the formula's terms may cancel to more digits than `evaluate` looks at
            claimed = checked_value(value, point)
        except Unsupported:
            return None
        if max(abs(claimed), scale) < _UNDERFLOW:
            return None
        return bool(abs(claimed - number) <= tolerance)


def _tame_points(value: Expr, domain: Domain) -> Iterator[tuple[Point, bool]]:
    """Points to try until one gives a verdict, and whether the quadrature may use mpmath there.

    The samples know only the ranges. In the middle of a wide one, Φ(v − m) may be too small to
    check, so the last points are those at which the value's own arguments have come near 0.
    """
    samples = domain.samples(_TAME_POINTS if domain.ranges else 1)
    yield from ((point, patient) for patient in (False, True) for point in samples)
    yield from ((point, False) for point in turning_points(value, domain))
