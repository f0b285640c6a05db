"""Orders of growth as u → 0⁺, and truncated series in them.

A *scale* is u^power · L^logs · log(L)^loglogs · exp(growth), where L = log(1/u) and the growth is
itself a sum of large scales. Exponents may be symbolic. Two scales are compared through the
logarithm of their ratio, with signs proved on the domain; terms whose order is not settled simply
stay side by side until something needs to know which leads.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from sympy import Dummy, Expr, S

from hellsym.expressions.arithmetic import add, multiplied_out, multiply, negate, subtract
from hellsym.expressions.calculus import symbols_in
from hellsym.symbolic.signs.domain import Domain, Unsettled


class TooShallow(Exception):
    """The terms computed so far do not answer the question: more are needed."""


class Unknown(Dummy):  # type: ignore[misc]
    """A bounded coefficient that has not been computed."""


class Scale(NamedTuple):
    """u^power · L^logs · log(L)^loglogs · exp(Σ coefficient·scale)."""

    power: Expr = S.Zero
    logs: Expr = S.Zero
    loglogs: Expr = S.Zero
    growth: frozenset[tuple[Scale, Expr]] = frozenset()

    def times(self, other: Scale) -> Scale:
        """The product."""
        if other is ONE or self is ONE:
            return self if other is ONE else other
        growth = self.growth | other.growth
        if self.growth and other.growth:
            growth = frozenset(_collected([*self.growth, *other.growth]).items())
        exponents = (add(a, b) for a, b in zip(self[:3], other[:3], strict=True))
        return Scale(*exponents, growth)  # type: ignore[call-arg]

    def raised(self, k: Expr) -> Scale:
        """The k-th power."""
        if self is ONE or k is S.Zero:
            return ONE
        power, logs, loglogs = (e if e is S.Zero else multiplied_out(e, k) for e in self[:3])
        return Scale(power, logs, loglogs, frozenset((s, multiply(c, k)) for s, c in self.growth))


ONE = Scale()
U = Scale(power=S.One)
LOG = Scale(logs=S.One)
LOG_LOG = Scale(loglogs=S.One)


class Term(NamedTuple):
    """coefficient · scale."""

    coefficient: Expr
    scale: Scale


def _collected(terms: Iterable[tuple[Scale, Expr]]) -> dict[Scale, Expr]:
    total: dict[Scale, Expr] = {}
    for scale, coefficient in terms:
        total[scale] = add(total[scale], coefficient) if scale in total else coefficient
    return {scale: c for scale, c in total.items() if c is not S.Zero}


def compare(a: Scale, b: Scale, domain: Domain) -> int:
    """1 if a/b → ∞, −1 if a/b → 0, and 0 if they are the same scale."""
    if a == b:
        return 0
    if a.growth != b.growth:
        growth = _collected([*a.growth, *((scale, negate(c)) for scale, c in b.growth)])
        rest = [(LOG, subtract(b.power, a.power)), (LOG_LOG, a.logs - b.logs)]
        lead = Series(_collected([*growth.items(), *rest])).leading(domain)
        if lead is not None:
            unknown = any(isinstance(s, Unknown) for s in symbols_in(lead.coefficient))
            if unknown or compare(lead.scale, ONE, domain) <= 0:
                raise TooShallow
            return domain.decide(lead.coefficient)
        return domain.decide(a.loglogs - b.loglogs)
    for ours, theirs in ((b.power, a.power), (a.logs, b.logs), (a.loglogs, b.loglogs)):
        if ours is not theirs and (sign := domain.decide(subtract(ours, theirs))):
            return sign
    return 0


def settled(a: Scale, b: Scale, domain: Domain) -> int | None:
    """``compare``, or ``None`` where it would need a split or more terms."""
    try:
        return compare(a, b, domain)
    except (Unsettled, TooShallow):
        return None


def largest(scales: Iterable[Scale], domain: Domain) -> tuple[Scale, ...]:
    """The scales that are not proved to be bounded by another."""
    kept: list[Scale] = []
    for scale in dict.fromkeys(scales):
        if not any(settled(scale, other, domain) in (-1, 0) for other in kept):
            kept = [other for other in kept if settled(scale, other, domain) != 1] + [scale]
    return tuple(kept)


class Series(NamedTuple):
    """Σ coefficient·scale + Σ O(error)."""

    terms: Mapping[Scale, Expr]
    errors: tuple[Scale, ...] = ()

    @classmethod
    def sum(cls, parts: Iterable[Series], domain: Domain) -> Series:
        """Add series."""
        parts = list(parts)
        terms = _collected(term for part in parts for term in part.terms.items())
        bound = largest((error for part in parts for error in part.errors), domain)
        return cls({s: c for s, c in terms.items() if _shows(s, bound, domain)}, bound)

    def times(self, other: Series, domain: Domain) -> Series:
        """Multiply by a series."""
        errors = [e.times(s) for e in self.errors for s in other.extent(domain)]
        errors += [e.times(s) for e in other.errors for s in self.extent(domain)]
        bound = largest(errors, domain)
        pairs = (
            (scale, multiply(c, d))
            for a, c in self.terms.items()
            for b, d in other.terms.items()
            if _shows(scale := a.times(b), bound, domain)
        )
        return Series(_collected(pairs), bound)

    def scaled(self, coefficient: Expr, scale: Scale = ONE) -> Series:
        """Multiply by one term."""
        if coefficient is S.Zero:
            return Series({})
        terms = {s.times(scale): multiply(c, coefficient) for s, c in self.terms.items()}
        return Series(terms, tuple(error.times(scale) for error in self.errors))

    def extent(self, domain: Domain) -> tuple[Scale, ...]:
        """Scales that bound the whole series."""
        return largest([*self.terms, *self.errors], domain)

    def leading(self, domain: Domain) -> Term | None:
        """The largest term that is not zero; ``None`` if the series is exactly zero."""
        terms = dict(self.terms)
        while terms:
            tops = largest(terms, domain)
            hollow = [scale for scale in tops if domain.is_zero(self._at(scale, terms, domain))]
            if not hollow:
                top = tops[0]
                for rival in tops[1:]:
                    compare(top, rival, domain)  # raises: ``largest`` could not order them
                if any(settled(top, error, domain) != 1 for error in self.errors):
                    raise TooShallow
                return Term(self._at(top, terms, domain), top)
            terms = {s: c for s, c in terms.items() if settled(s, hollow[0], domain) != 0}
        if self.errors:
            raise TooShallow
        return None

    @staticmethod
    def _at(scale: Scale, terms: Mapping[Scale, Expr], domain: Domain) -> Expr:
        """The coefficient of a scale, however its exponents are spelt."""
        same = [c for s, c in terms.items() if settled(s, scale, domain) == 0]
        return add(*same)


def taylor(
    coefficients: Iterator[Expr | Series], small: Series, depth: int, domain: Domain
) -> Series:
    """Σ cₙ δⁿ over n < depth, with its error. The coefficients are bounded."""
    errors = largest((s.raised(S(depth)) for s in small.extent(domain)), domain)
    parts, power = [Series({}, errors)], Series({ONE: S.One})
    for n, c in enumerate(islice(coefficients, depth if errors else 1)):
        if n:
            power = Series.sum([power.times(small, domain), parts[0]], domain)
        parts.append(power.times(c, domain) if isinstance(c, Series) else power.scaled(c))
    return Series.sum(parts, domain)


def _shows(scale: Scale, errors: tuple[Scale, ...], domain: Domain) -> bool:
    return all(settled(scale, error, domain) not in (-1, 0) for error in errors)
