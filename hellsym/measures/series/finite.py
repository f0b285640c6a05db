"""Hadamard's finite part: cut the integral off at a distance η, and drop powers and logs of η.

By definition it is the integral of what is left when the singular terms are subtracted, plus
their own finite parts, which are elementary. That can always be evaluated.

For a closed form, the integrand is multiplied by w^λ, with any w that vanishes at the singular
ends. For a large λ the integral converges, so the integration rules apply and are checked as usual,
and their formula is then continued to λ = 0. If w = uᵏ·g at an end, a term u⁻¹·log(1/u)^m gives a
pole m!/(kλ)^(m+1), which meets g^λ and leaves a constant. The finite part is the constant term in λ
without those constants.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from sympy import Add, Expr, Mul, Rational, S, Symbol, exp, log, oo

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.measures.series.laurent import REGULATOR, principal_part
from hellsym.measures.series.line import exceeds, is_plain, series_past
from hellsym.symbolic.asymptotics.expansion import End, ends
from hellsym.symbolic.asymptotics.scales import Scale
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import Integral, closed_integral
from hellsym.symbolic.integrals.algebraic import by_parts
from hellsym.symbolic.regimes.pieces import Piece
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import powers

_STEP = Rational(1, 4)  # λ is kept small, or a heavy tail would diverge instead
_MOST_STEPS = 400  # of that size, in search of a λ at which the integral converges


class FinitePart:
    """The integral of density·f over a piece, which may diverge at the ``moving`` ends."""

    def __init__(
        self, piece: Piece, f: Expr, x: Symbol, moving: Collection[Expr], domain: Domain
    ) -> None:
        self.piece, self.x, self.domain = piece, x, domain
        self.integrand = piece.formula * f
        self._singular = {
            end: terms
            for end in ends(x, piece.lo, piece.hi, domain)
            if end.place in moving and (terms := self._divergent_terms(end))
        }
        self.diverges = bool(self._singular)

    def value(self) -> Expr:
        """A closed form, or a formula with integrals that converge."""
        for bases in self._regulator_bases():
            with suppress(Unsupported):
                if (closed := self._continued(bases)) is not None:
                    return closed
        elementary, rest = self._subtracted()
        return elementary + Add(*(Integral(e, (self.x, lo, hi)) for lo, hi, e in rest))

    def _divergent_terms(self, end: End) -> list[Scale]:
        domain, border = self.domain, S.NegativeOne
        series = series_past(end, self.integrand, border)
        large = [
            scale
            for scale, c in series.terms.items()
            if not exceeds(scale, border, domain)
            and not domain.is_zero(c)
            and (scale.growth or domain.decide(scale.power - border) <= 0)
        ]
        if all(map(is_plain, large)) and all(exceeds(e, border, domain) for e in series.errors):
            return large
        raise Unsupported(
            f"Cannot expand {self.integrand} in powers as {self.x} → {end.place}. Any order up "
            "to 2 can be reached without it."
        )

    def _distance(self, end: End) -> Expr:
        return self.x - end.place if end.place == self.piece.lo else end.place - self.x

    def _subtracted(self) -> tuple[Expr, list[Piece]]:
        """The finite parts of the unbounded terms, and what remains to be integrated."""
        (lo, hi, _), domain = self.piece, self.domain
        tail = []
        if hi is oo:
            tail.append(Piece(hi := lo + 1, oo, self.integrand))
        elif lo is -oo:
            tail.append(Piece(-oo, lo := hi - 1, self.integrand))
        subtracted = elementary = S.Zero
        for end in self._singular:
            u = self._distance(end)
            for scale, raw in series_past(end, self.integrand, S.Zero).terms.items():
                if is_plain(scale) and not (domain.nonnegative(scale.power) or domain.is_zero(raw)):
                    c = tidy(raw, domain) * (-1) ** scale.logs
                    subtracted += c * u**scale.power * log(u) ** scale.logs
                    elementary += c * _antiderivative(scale.power, int(scale.logs), hi - lo, domain)
        return elementary, [Piece(lo, hi, self.integrand - subtracted), *tail]

    def _continued(self, bases: list[Expr]) -> Expr | None:
        """The closed form, if the rules find one with the regulator w^λ, w = Π bases."""
        (lo, hi, _), domain, w = self.piece, self.domain, Mul(*bases)
        orders = {end: self._zero_order(w, end) for end in self._singular}
        if None in orders.values():
            return None
        margins = [(orders[end], s.power + 1) for end in orders for s in self._singular[end]]
        starts = (n * _STEP for n in range(_MOST_STEPS))
        enough = (z for z in starts if all(domain.nonnegative(z * k + s) for k, s in margins))
        if (start := next(enough, None)) is None:
            return None
        wider = domain.extended(REGULATOR, start + _STEP / 2, start + _STEP)
        regulated = self.integrand * Mul(*(base**REGULATOR for base in bases))
        if (value := closed_integral(regulated, self.x, lo, hi, wider)) is None:
            return None
        left = (self._constant_left_by(w, k, end) for end, k in orders.items())
        return principal_part(value, domain)[0] - Add(*left)

    def _regulator_bases(self) -> Iterator[list[Expr]]:
        """Factors of a w: the distances from the ends, or the density's own that vanish there."""
        yield (distances := [self._distance(end) for end in self._singular])
        lo, hi, density = self.piece
        inside = self.domain.extended(self.x, lo, hi)
        bases = [b for b in powers(density, inside) if self.x in symbols_in(b)]
        own = [
            [b for b in bases if inside.sign(b) == 1 and self._zero_order(b, end) is not None]
            for end in self._singular
        ]
        chosen = list(dict.fromkeys(found[0] for found in own if found))
        if all(own) and chosen != distances:
            yield chosen + self._damping(Mul(*chosen))

    def _damping(self, w: Expr) -> list[Expr]:
        """A factor that undoes exponential growth of w in a tail."""
        for end in ends(self.x, *self.piece[:2], self.domain):
            lead = end.leading(w) if end.infinite else None
            if lead and (rate := dict(lead.scale.growth).get(Scale(S.NegativeOne))):
                return [exp(-rate * self._distance(*self._singular))]
        return []

    def _zero_order(self, w: Expr, end: End) -> Expr | None:
        """k, if w vanishes like uᵏ."""
        lead = end.leading(w)
        if lead is None or lead.scale != Scale(lead.scale.power):
            return None
        return lead.scale.power if self.domain.sign(lead.scale.power) == 1 else None

    def _constant_left_by(self, w: Expr, k: Expr, end: End) -> Expr:
        """The constant that the regulator w^λ leaves at an end."""
        u, total = self._distance(end), S.Zero
        if w == u:
            return total
        for m in range(1 + max(scale.logs for scale in self._singular[end])):
            term = self.integrand * (log(w) / k - log(u)) ** (m + 1) / (m + 1)
            total += series_past(end, term, S.NegativeOne).terms.get(Scale(S(-1), S(m)), S.Zero)
        return total


def _antiderivative(power: Expr, logs: int, u: Expr, domain: Domain) -> Expr:
    """∫ u^power·log(u)^logs du, with no constant term at 0."""
    if domain.sign(s := power + 1) == 0:
        return log(u) ** (logs + 1) / (logs + 1)
    return u**s * by_parts(s, logs, log(u))
