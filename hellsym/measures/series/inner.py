"""The inner series: what a moving break point adds to the outer one.

Let the break point move by δ, and let u and v be the distances from its old and new places. On
each side the two factors of the integrand are sums of terms u^a and v^b, and with σ = a + b + 1
and B = Γ(a+1)Γ(b+1)/Γ(σ+1) the three stretches of the line give

    behind the old place, v = u + δ:    δ^σ·B·sin(πb)/sin(πσ)
    between the two,      v = δ − u:    δ^σ·B
    ahead of the new,     v = u − δ:    δ^σ·B·sin(πa)/sin(πσ).

A factor log u is a derivative in a, and log v one in b. The regulator replaces a by a + λ, and the
answer is the constant term in λ. The integrand (√p − √q)² is p·1 + 1·q − 2√p·√q, and the first of
these has no inner part, as it does not involve δ.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from itertools import islice, product
from math import comb, factorial
from typing import NamedTuple

from sympy import Abs, Add, Dummy, Expr, Pow, S, cos, expand_mul, gamma, log, pi, sin

from hellsym.engine.local import Side
from hellsym.engine.sites import Site
from hellsym.expressions.calculus import derivative
from hellsym.measures.series.laurent import REGULATOR, principal_part
from hellsym.measures.series.line import Displacement, OutOfReach, exceeds, is_plain, series_past
from hellsym.model.layout import Region
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.asymptotics.scales import LOG, ONE, Scale, Series
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.signs import powers
from hellsym.symbolic.signs.domain import Domain

_STEP = Dummy("epsilon", positive=True)
_SHIFT = Dummy("mu")


class Stretch(Enum):
    """Where x lies, and so on which side of the old place and of the new: 0 behind, 1 ahead."""

    BEHIND = (0, 0)
    BETWEEN = (1, 0)
    AHEAD = (1, 1)


class Local(NamedTuple):
    """coefficient · u^power · log(1/u)^logs."""

    coefficient: Expr
    power: Expr
    logs: int


class Inner:
    """The inner series of a break point that moves by speed·ε^delay + …."""

    def __init__(
        self, site: Site, region: Region, delay: int, speed: Expr, line: Displacement
    ) -> None:
        self.site, self.delay, self.line, self.domain = site, delay, line, line.domain
        self.sign = self.domain.decide(speed)
        self.speed = self.sign * speed
        self.region = region
        self.sides = site.sides[:: self.sign]
        self._moved: dict[tuple[Local, int], list[tuple[int, Local]]] = {}

    def series(self) -> Series:
        """Its terms that are at least as large as ε^order."""
        sides = [side for side in self.sides if side is not None]
        leads = [lead for side in sides if (lead := side.end.leading(side.density))]
        top = self.line.order / self.delay - 1
        lowest = [t.scale.power / 2 for t in leads if not exceeds(t.scale, top, self.domain)]
        roots = [self._local(side, S.Half, lowest) for side in self.sides]
        densities = [self._local(side, S.One, [S.Zero]) for side in self.sides]
        ones = [[Local(S.One, S.Zero, 0)]] * 2
        # The coefficient of δ^σ·log(1/δ)^m, as a series in ε.
        found: dict[tuple[Expr, int], dict[Scale, Expr]] = defaultdict(dict)
        for weight, old, new in ((1, ones, densities), (-2, roots, roots)):
            for stretch in Stretch:
                for a, b in product(old[stretch.value[0]], new[stretch.value[1]]):
                    for sigma, m, n, value in self._terms_of_product(stretch, a, b):
                        terms, scale = found[sigma, m], Scale(S(n))
                        terms[scale] = terms.get(scale, S.Zero) + weight * value
        parts = (self._in_epsilon(sigma, m, terms) for (sigma, m), terms in found.items())
        return Series.sum(parts, self.domain)

    def _local(self, side: Side | None, exponent: Expr, partners: list[Expr]) -> list[Local]:
        """The terms of p^exponent that matter when they are multiplied by u^partner."""
        if side is None:
            return []
        domain, line = self.domain, self.line
        tops = [line.order / self.delay - 1 - partner for partner in partners]
        series = series_past(side.end, self._raised(side, exponent), *tops)
        terms = []
        for scale, c in [*series.terms.items(), *((error, None) for error in series.errors)]:
            needed = [
                p for p, top in zip(partners, tops, strict=True) if not exceeds(scale, top, domain)
            ]
            if not needed or (c is not None and domain.is_zero(c)):
                continue
            if c is not None and is_plain(scale):
                terms.append(Local(tidy(c, domain), expand_mul(scale.power), int(scale.logs)))
                continue
            limits = [expand_mul(self.delay * (1 + scale.power + p)) for p in needed]
            for limit in limits:
                if not is_plain(scale) and domain.decide(limit - line.order) > 0:
                    continue
                raise self._out_of_reach(scale, limit)
        return terms

    def _raised(self, side: Side, exponent: Expr) -> Expr:
        """A power of the density, factor by factor where their signs are known."""
        if exponent is S.One:
            return side.density
        whole = Pow(side.density, exponent, evaluate=False)
        for lo, hi, density in self.region.pieces:
            if density == side.density and (lo, hi)[side is self.site.sides[0]] == self.site.place:
                inside = self.domain.extended(side.end.x, lo, hi)
                apart = powers.product(powers.powers(whole, inside))
                return whole if apart.has(Abs) else apart
        return whole

    def _out_of_reach(self, scale: Scale, limit: Expr) -> OutOfReach:
        x, place = self.region.x, self.site.place
        if not is_plain(scale):
            return OutOfReach(
                limit,
                f"at {x} = {place} the root of the density is no series in powers and whole "
                "powers of the logarithm",
                " hellinger(model) gives the leading term.",
            )
        return OutOfReach(
            limit,
            f"at {x} = {place} the powers of ε lie so close together that too many are below it",
            " Or keep the exponents away from 0, by a narrower range or by model.given().",
        )

    def _terms_of_product(
        self, stretch: Stretch, a: Local, b: Local
    ) -> Iterator[tuple[Expr, int, int, Expr]]:
        """(σ, m, n, c) for each term c·εⁿ·δ^σ·log(1/δ)^m of one product, on one stretch."""
        sigma = a.power + b.power + 1
        still = not self.line.moves(b.power)
        if stretch is Stretch.BEHIND and still and b.power.is_Integer and not b.logs:
            return
        if not (room := self.line.room(self.delay * sigma)):
            return
        whole = None if stretch is Stretch.BETWEEN else self._whole_power(sigma)
        for n, moved in self._at_new_point(b, room):
            weights = _weights(stretch, a.power, a.logs, b.power, moved.logs, whole, self.domain)
            for m, weight in enumerate(weights):
                if weight is not S.Zero:
                    yield sigma, m, n, a.coefficient * moved.coefficient * weight

    def _whole_power(self, sigma: Expr) -> int | None:
        """σ, if it is a whole number. The ranges are split where it passes through one."""
        n = 1
        while (sign := self.domain.decide(sigma - n)) > 0:
            n += 1
        return None if sign else n

    def _at_new_point(self, term: Local, room: int) -> list[tuple[int, Local]]:
        """A term at θ + εu, by powers of ε. An exponent that moves gives logarithms."""
        if (term, room) not in self._moved:
            line, domain, errors = self.line, self.domain, (Scale(S(room)),)
            series = _series(line.taylor(term.coefficient), room)
            drift = _series(line.taylor(-term.power), room)
            drift = Series({s: c for s, c in drift.terms.items() if s != ONE}, errors)
            found = self._moved[term, room] = []
            for r in range(room if drift.terms else 1):
                found += [
                    (int(s.power), Local(c / factorial(r), term.power, term.logs + r))
                    for s, c in series.terms.items()
                    if s.power < room
                ]
                series = series.times(drift, domain)
        return self._moved[term, room]

    def _in_epsilon(self, sigma: Expr, logs: int, terms: dict[Scale, Expr]) -> Series:
        """δ^σ·log(1/δ)^logs times the terms, in powers of ε."""
        domain, delay = self.domain, self.delay
        room = self.line.room(delay * sigma)
        path = islice(self.line.taylor(self.site.place), delay + 1, delay + room)
        # δ = speed·ε^delay·bend
        bend = 1 + Add(
            *(tidy(self.sign * c / self.speed, domain) * _STEP**n for n, c in enumerate(path, 1))
        )
        end = End(_STEP, S.Zero, 1, domain)
        total = end.series(bend**sigma, room + 1)
        logarithm = Series.sum(
            [Series({LOG: S(delay)}), end.series(-log(self.speed) - log(bend), room + 1)], domain
        )
        for factor in [Series(terms), *[logarithm] * logs]:
            total = total.times(factor, domain)
            total = Series({s: c for s, c in total.terms.items() if s.power < room})
        return total.scaled(raised(self.speed, sigma, domain), Scale(expand_mul(delay * sigma)))


def _series(coefficients: Iterator[Expr], room: int) -> Series:
    terms = {Scale(S(n)): c for n, c in enumerate(islice(coefficients, room)) if c is not S.Zero}
    return Series(terms, (Scale(S(room)),))


@remembered(maxsize=4096)
def _weights(
    stretch: Stretch, a: Expr, i: int, b: Expr, j: int, whole: int | None, domain: Domain
) -> tuple[Expr, ...]:
    """∫ u^a log(1/u)^i v^b log(1/v)^j over a stretch, as coefficients of δ^σ·log(1/δ)^m."""
    if not (i or j or whole):
        return (_beta_integral(stretch, a, b, a + b + 1),)
    lam, mu = REGULATOR, _SHIFT
    sigma = (a + b + 1 if whole is None else whole) + lam + mu
    integral = _beta_integral(stretch, a + lam, b + mu, sigma)
    # δ^(λ+μ) = exp(−(λ + μ)·log(1/δ)) takes some of the derivatives, and the rest of its series
    # meets the poles.
    weights: dict[int, Expr] = defaultdict(lambda: S.Zero)
    for r, s in product(range(i + 1), range(j + 1)):
        part = integral
        for symbol in [lam] * r + [mu] * s:
            part = -derivative(part, symbol)
        part = comb(i, r) * comb(j, s) * part.xreplace({mu: S.Zero})
        for k, c in enumerate(principal_part(part, domain)):
            weights[i - r + j - s + k] += (-1) ** k * c / factorial(k)
    return tuple(weights[m] for m in range(max(weights) + 1))


def _beta_integral(stretch: Stretch, a: Expr, b: Expr, sigma: Expr) -> Expr:
    beta = gamma(a + 1) * gamma(b + 1) / gamma(sigma + 1)
    if stretch is Stretch.BETWEEN:
        return beta
    if sigma.has(REGULATOR):
        own = a if stretch is Stretch.AHEAD else b
        return beta * sin(expand_mul(pi * own)) / sin(expand_mul(pi * sigma))
    # In half the sum and half the difference of the exponents, so that the second term cancels
    # between the pairs (a, b) and (b, a).
    mean = expand_mul(pi * (sigma - 1) / 2)
    gap = expand_mul(pi * (a - b if stretch is Stretch.AHEAD else b - a) / 2)
    return -beta * cos(gap) / (2 * cos(mean)) - beta * sin(gap) / (2 * sin(mean))
