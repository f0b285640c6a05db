"""The declared ranges of the symbols, and the questions that they settle."""

from collections.abc import Iterable
from typing import Self

from sympy import Expr, S, Symbol

from hellsym.errors import Undecidable
from hellsym.expressions.calculus import derivative, size, symbols_in
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.signs.facts import facts_of
from hellsym.symbolic.signs.proofs import insist, prove
from hellsym.symbolic.signs.ranges import Range, Ranges, Unsettled
from hellsym.symbolic.signs.samples import Point, extremes, samples
from hellsym.symbolic.signs.sets import SINGLE, of_number
from hellsym.symbolic.signs.zero import vanishes

__all__ = ["Domain", "Point", "Range", "Unsettled"]

_SHORT = 8  # leaves; every proof has been tried on a formula this short

_signs = remembered(maxsize=32768)(prove)
_insisted = remembered(maxsize=1024)(insist)
_vanishes = remembered(maxsize=8192)(vanishes)


class Domain(Ranges):
    """Open ranges, each of which may use the symbols before it.

    >>> from sympy import oo
    >>> from sympy.abc import a, b
    >>> domain = Domain({a: (1, oo), b: (a, a**2)})
    >>> domain.sign(b - 1), domain.sign(b - 2)
    (1, None)
    """

    def signs(self, expr: Expr) -> int:
        """The set of signs that ``expr`` may take. It can be too large, never too small."""
        if expr.is_Rational:
            return of_number(expr.p)
        return _signs(expr, self.restricted(symbols_in(expr)))

    def decide(self, expr: Expr) -> int:
        """The sign, for work that cannot go on without it; else raises ``Unsettled``."""
        proved = self.sign(expr)
        if proved is None and size(expr) > _SHORT:
            proved = SINGLE.get(_insisted(expr, self.restricted(symbols_in(expr))))
        if proved is None:
            raise Unsettled(expr)
        return proved

    def vanishes(self, expr: Expr) -> bool | None:
        """Whether ``expr`` is zero on the whole domain; ``None`` if there is no telling."""
        if expr.is_Atom:
            return expr is S.Zero
        return _vanishes(expr, self.restricted(symbols_in(expr)))

    def is_zero(self, expr: Expr) -> bool:
        """Whether ``expr`` vanishes identically, for work that cannot go on without knowing."""
        found = self.vanishes(expr)
        if found is None and not self.sign(expr):
            raise Undecidable(
                f"Cannot tell whether {expr} is zero: it is too small to see on the declared "
                "ranges, but so are parts of it that are not zero. Simplify the density, or "
                "give it less extreme constants."
            )
        return bool(found)

    def varies(self, expr: Expr, symbols: Iterable[Symbol]) -> bool:
        """Whether a smooth formula changes with any of some symbols."""
        present = sorted(symbols_in(expr).intersection(symbols), key=str)
        return not all(self.is_zero(derivative(expr, symbol)) for symbol in present)

    def with_positive(self, *formulas: Expr) -> Self:
        """The domain on which formulas are known to be positive, as a normaliser is.

        >>> from sympy import besselj
        >>> from sympy.abc import t
        >>> Domain({t: (0, 2)}).with_positive(t*besselj(0, t)).sign(besselj(0, t))
        1
        """
        return self.replaced(facts=[*self.facts, *(f for e in formulas for f in facts_of(e))])

    def samples(self, count: int) -> list[Point]:
        """Rational points spread over the domain, tame ones first; always the same ones."""
        return samples(self, count)

    def extremes(self, far: float) -> list[Point]:
        """Points near the ends of the ranges: all low, all high, and high and low in turn."""
        return extremes(self, far)
