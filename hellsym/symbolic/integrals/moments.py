"""The integrals of single monomials in one frame, each worked out once.

A monomial that diverges at an end has Hadamard's finite part: cut the range off at a small
distance, or at a large u, and drop the powers and logarithms of the cut-off. Every rule keeps to
that convention, so the divergences of a convergent sum cancel. Where the exponent of the
divergence is not a whole number, the finite part is also the analytic continuation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sympy import Expr, S, exp, log

from hellsym.expressions.arithmetic import add, multiply
from hellsym.expressions.calculus import size
from hellsym.expressions.private import raw_call
from hellsym.symbolic.integrals.terms import (
    Frame,
    Monomial,
    Stuck,
    Terms,
    as_formula,
    flat,
    is_natural,
    multiplied,
    ordered,
    single,
    times,
)
from hellsym.symbolic.signs.polynomials import compact

_MOST_MONOMIALS = 600  # integrated in one frame, before the route is given up
_LONGEST_CHAIN = 80  # rules that wait on one another; more would overflow the stack
_LONGEST_RAW = 100  # leaves; a recursion doubles its formulas at each step unless they are factored


class Power(NamedTuple):
    """A polynomial's exponent, the exponent of its logarithm, and its coefficients."""

    exponent: Expr
    logs: int
    coefficients: list[Expr]


class Anatomy:
    """A monomial taken apart as u^p · log(u)^logs · polynomials · exp(Σ rate·u^j) · others."""

    def __init__(self, monomial: Monomial, frame: Frame) -> None:
        self.monomial = monomial
        self.polynomials: dict[Expr, Power] = {}
        self.rates: dict[Expr, Expr] = {}
        self.others: dict[Expr, Expr] = {}
        factors, u = dict(monomial), frame.u
        for base, k in ordered(monomial):
            inner = base.args[0] if isinstance(base, log) and is_natural(k) else base
            if isinstance(base, exp) and base.exp.as_base_exp()[0] == u:
                self.rates[base.exp.as_base_exp()[1]] = k
            elif coefficients := frame.polynomial(inner):
                logs = factors.get(raw_call(log, inner), S.Zero)
                exponent = factors.get(inner, S.Zero)
                self.polynomials[inner] = Power(
                    exponent, int(logs * is_natural(logs)) if logs.is_Integer else 0, coefficients
                )
            else:
                self.others[base] = k
        self.p, self.logs, _ = self.polynomials.get(u, (S.Zero, 0, []))
        self.sums = {base: power for base, power in self.polynomials.items() if base != u}

    @property
    def is_algebraic(self) -> bool:
        """Whether it holds only powers and logarithms of polynomials."""
        return not (self.rates or self.others)

    def has_rates(self, *degrees: int) -> bool:
        """Whether it is u^p·log(u)^logs times exponentials of these degrees, the first present."""
        wanted = set(map(S, degrees))
        return (
            not (self.sums or self.others)
            and degrees[0] in self.rates
            and self.rates.keys() <= wanted
        )

    def lone_line(self, *degrees: int) -> Power | None:
        """Lᵏ, if the monomial is u^p·Lᵏ times exponentials of just these degrees, with L linear."""
        if self.logs or self.others or self.rates.keys() != {*degrees} or len(self.sums) != 1:
            return None
        (power,) = self.sums.values()
        return power if not power.logs and len(power.coefficients) == 2 else None

    def geometric_ratio(self, frame: Frame) -> Expr:
        """The z of its factor zᵘ."""
        return frame.simplified(exp(flat(self.rates.get(S.One, S.Zero))))


class Moments:
    """Applies the first rule that fits to each monomial."""

    def __init__(
        self, frame: Frame, rules: Sequence[Rule], search: Callable[[Expr], Expr] | None = None
    ) -> None:
        self.frame, self._rules, self._search = frame, rules, search
        self._known: dict[Monomial, Expr | None] = {}
        self._chain = 0

    def of(self, monomial: Monomial, *shifts: tuple[Expr, int | Expr]) -> Expr:
        """The integral of a monomial, with some of its exponents shifted."""
        monomial = times(monomial, [(base, S(k)) for base, k in shifts])
        if monomial not in self._known:
            if len(self._known) > _MOST_MONOMIALS or self._chain > _LONGEST_CHAIN:
                raise Stuck
            self._known[monomial] = None  # also stops a rule that would go round in a circle
            factors = Anatomy(monomial, self.frame)
            self._chain += 1
            try:
                values = (rule(factors, self) for rule in self._rules)
                found = next((v for v in values if v is not None), None)
                long = found is not None and size(found) > _LONGEST_RAW
                self._known[monomial] = compact(found) if long else found
            finally:
                self._chain -= 1
        if (value := self._known[monomial]) is None:
            raise Stuck
        return value

    def total(self, terms: Terms) -> Expr:
        """The integral of a sum."""
        values = [self.of(monomial) for monomial in terms]
        return add(*map(multiply, terms.values(), values))

    def by_any_route(self, terms: Terms) -> Expr:
        """The integral of a sum that is of a new kind, and may need a change of variable."""
        try:
            return self.total(terms)
        except Stuck:
            if self._search is None:
                raise
        return self._search(as_formula(terms))

    def replacing(self, monomial: Monomial, base: Expr, terms: Terms) -> Expr:
        """The integral, with one factor of ``base`` written as ``terms``."""
        return self.total(multiplied({times(monomial, single(base, S.NegativeOne)): S.One}, terms))

    def between(self, antiderivative: Callable[[Expr], Expr]) -> Expr:
        """The difference between the ends."""
        return antiderivative(self.frame.hi) - antiderivative(self.frame.lo)


Rule = Callable[[Anatomy, Moments], Expr | None]
