"""The moments of an exponential family, from the mass of its density.

If the limits are fixed and ∫p = M(θ), then for any g free of θ, ∂/∂θ ∫ g p = ∫ g·score·p. Where
the score is c + c′T(x), that gives ∫ g T p from ∫ g p, and so every polynomial moment of the
statistics T, with no integration at all.

Every factor of the function must be such a statistic, as in a divergence. `engine.statistics` uses
the same derivative for a product of two scores, of which only one need be.
"""

from contextlib import suppress
from functools import reduce
from itertools import compress, product
from operator import add, sub
from typing import Any, NamedTuple

from sympy import Add, Expr, S, Symbol

from hellsym.expressions.calculus import derivative, symbols_in
from hellsym.symbolic.integrals.terms import (
    ONE,
    Frame,
    Monomial,
    Stuck,
    Terms,
    as_formula,
    collected,
    multiplied,
    times,
)
from hellsym.symbolic.signs.polynomials import compact

_HIGHEST = 4  # degree of a moment

Degrees = tuple[int, ...]
"""The powers of the statistics in a product of them."""


class SufficientStatistic(NamedTuple):
    """A sum of monomials in which ``pivot`` has coefficient 1, and the score that reveals it."""

    terms: Terms
    pivot: Monomial
    theta: Symbol
    score: Terms

    def holds(self, symbol: Symbol) -> bool:
        """Whether the statistic itself changes with a symbol."""
        return symbol in symbols_in(as_formula(self.terms))


class ExponentialFamily:
    """Expectations of polynomials in the statistics of a density."""

    def __init__(self, density: Expr, mass: Expr, frame: Frame) -> None:
        self._statistics: list[SufficientStatistic] = []
        fixed = symbols_in(frame.lo) | symbols_in(frame.hi) | frame.constants.integers
        logarithm = as_formula(frame.logarithm(density))
        scores = {}
        for theta in frame.constants.ranges:
            if theta in symbols_in(density) - fixed:
                with suppress(Stuck):
                    scores[theta] = frame.terms(derivative(logarithm, theta))
        while len(self._statistics) < _HIGHEST:
            found = (self._new_statistic(*item) for item in scores.items())
            options = (each for each in found if each and not each.holds(each.theta))
            # The simplest first, so that the others can build on it.
            if (best := min(options, key=lambda each: len(each.terms), default=None)) is None:
                break
            self._statistics.append(best)
            del scores[best.theta]
        self._moments = {(0,) * len(self._statistics): mass}

    def _new_statistic(self, theta: Symbol, score: Terms) -> SufficientStatistic | None:
        rest = score
        for known in self._statistics:
            rest = _minus(rest, rest.get(known.pivot, S.Zero), known.terms)
        if not (monomials := sorted(rest.keys() - {ONE}, key=_order)):
            return None
        terms = {m: compact(rest[m] / rest[monomials[0]]) for m in monomials}
        return SufficientStatistic(terms, monomials[0], theta, score)

    def total(self, terms: Terms) -> Expr:
        """The integral of the density times a polynomial in the statistics."""
        return Add(*(c * self._moment(degrees) for degrees, c in self._polynomial(terms).items()))

    def _polynomial(self, terms: Terms) -> dict[Degrees, Expr]:
        """Divide out products of the statistics, highest first."""
        found = {}
        every = product(range(_HIGHEST + 1), repeat=len(self._statistics))
        for degrees in sorted((d for d in every if sum(d) <= _HIGHEST), key=sum, reverse=True):
            factors = [s for s, k in zip(self._statistics, degrees, strict=True) for _ in range(k)]
            pivot = reduce(times, (statistic.pivot for statistic in factors), ONE)
            if pivot in terms:
                found[degrees] = terms[pivot]
                whole = reduce(multiplied, (s.terms for s in factors), {ONE: S.One})
                terms = _minus(terms, found[degrees], whole)
        if terms:
            raise Stuck
        return found

    def _moment(self, degrees: Degrees) -> Expr:
        if degrees not in self._moments:
            index, unit, rest = self._last_factor(degrees)
            statistic = self._statistics[index]
            score = self._polynomial(statistic.score)
            if unit not in score or any(sum(d) > 1 or any(d[index + 1 :]) for d in score):
                raise Stuck
            slope = score.pop(unit)
            others = Add(*(c * self._moment(tuple(map(add, rest, d))) for d, c in score.items()))
            change = derivative(self._moment(rest), statistic.theta)
            self._moments[degrees] = compact((change - others) / slope)
        return self._moments[degrees]

    def _last_factor(self, degrees: Degrees) -> tuple[int, Degrees, Degrees]:
        """A factor whose parameter the other factors do not hold, its degrees and theirs."""
        for index, statistic in enumerate(self._statistics):
            unit = tuple(int(i == index) for i in range(len(degrees)))
            rest = tuple(map(sub, degrees, unit))
            others = compress(self._statistics, rest)
            if degrees[index] and not any(other.holds(statistic.theta) for other in others):
                return index, unit, rest
        raise Stuck


def _minus(terms: Terms, multiple: Expr, other: Terms) -> Terms:
    return collected([*terms.items(), *((m, -multiple * c) for m, c in other.items())])


def _order(monomial: Monomial) -> Any:
    """Higher powers first, so that the pivot of a product is the product of the pivots."""
    degree = sum(abs(k) for _, k in monomial if k.is_Rational)
    return -degree, as_formula({monomial: S.One}).sort_key()
