"""The outer series: Taylor's series of the integrand, integrated term by term.

With Δ = log(q/p) = Σ ℓₖεᵏ, the integrand is p·(e^Δ − 2e^(Δ/2) + 1). So the coefficient of εⁿ is
the expectation of a polynomial in ℓ₁, …, ℓₙ₋₁, with one monomial for each partition of n.

At a break point that moves, that expectation is a finite part. At a tail or a fixed point it must
converge, and the remainder must be of the order claimed: by Cauchy's inequality the remainder after
εⁿ⁻¹ is at most the L² norm of the n-th derivative of √q, which by Hölder's is finite if every
p·|ℓₖ|^(2n/k) can be integrated.
"""

from collections.abc import Collection
from itertools import islice, product
from math import ceil, factorial

from sympy import Add, Expr, Mul, Rational, S, oo
from sympy.utilities.iterables import partitions

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.measures.series.finite import FinitePart
from hellsym.measures.series.line import Displacement, OutOfReach
from hellsym.model.layout import Region
from hellsym.symbolic.asymptotics.expansion import End, ends
from hellsym.symbolic.asymptotics.scales import Scale, Series
from hellsym.symbolic.integrals import expectations
from hellsym.symbolic.regimes.pieces import Piece, centred


class Outer:
    """The outer series of one region, whose break points at the ``moving`` places move."""

    def __init__(self, region: Region, moving: Collection[Expr], line: Displacement) -> None:
        self.region, self.moving, self.line = region, moving, line
        room = line.room(S.Zero)
        self.stop = room - (line.domain.sign(room - 1 - line.order) == 0)
        """The first whole power that is left out."""

    def check(self) -> None:
        """Refuse unless the remainder is established at the tails and the fixed points."""
        region, x = self.region, self.region.x
        tails = []
        for whole in region.pieces:
            (lo, hi, density), origin = centred(whole, x, region.discrete)
            for place, end in zip(whole[:2], ends(x, lo, hi, region.domain), strict=True):
                if place not in self.moving and (end.infinite or not region.discrete):
                    tails.append((place, end, density, origin))
        for n, (place, *tail) in product(range(3, self.stop + 1), tails):
            if not self._is_bounded(n, *tail):
                raise OutOfReach(
                    S(n - 1),
                    f"the integral that bounds the term in ε^{n} cannot be shown to converge as "
                    f"{x} → {place}, where no break point moves",
                    " Or truncate the model.",
                    included=True,
                )

    def _is_bounded(self, n: int, end: End, density: Expr, origin: Expr) -> bool:
        """Whether the n-th derivative of √q is square-integrable up to an end."""
        # Over a common denominator, the terms of a derivative would cancel in the tail.
        ells = islice(self.line.log_ratio(density, end.x, origin, shortened=False), n)
        try:
            return all(
                end.x not in symbols_in(ell) or end.integrable(density, *[ell] * ceil(2 * n / k))
                for k, ell in enumerate(ells, 1)
            )
        except Unsupported:
            return False

    def series(self) -> Series:
        """Its terms that are larger than ε^order."""
        rows = [self._integrals(piece) for piece in self.region.pieces]
        rows += [self._atom(mass) for mass in self.region.atoms.values()]
        columns = enumerate(zip(*rows, strict=True), 2)
        return Series({Scale(S(n)): Add(*column) for n, column in columns})

    def _polynomials(self, density: Expr, origin: Expr = S.Zero) -> list[Expr]:
        terms = self.line.log_ratio(density, self.region.x, origin)
        ells = list(islice(terms, max(0, self.stop - 2)))
        return [_polynomial(ells, n) for n in range(2, self.stop)]

    def _atom(self, mass: Expr) -> list[Expr]:
        return [mass * f for f in self._polynomials(mass)]

    def _integrals(self, whole: Piece) -> list[Expr]:
        region, x = self.region, self.region.x
        if region.discrete and whole.lo == whole.hi:
            return self._atom(whole.formula)
        piece, origin = centred(whole, x, region.discrete)
        moving = [new for old, new in zip(whole[:2], piece[:2], strict=True) if old in self.moving]
        functions = self._polynomials(piece.formula, origin)
        if self._only_slides(piece, origin):  # then the integral is even in ε
            functions = [S.Zero if n % 2 else f for n, f in enumerate(functions, 2)]
        parts = {f: FinitePart(piece, f, x, moving, region.domain) for f in functions}
        found = {f: part.value() for f, part in parts.items() if part.diverges} | {S.Zero: S.Zero}
        if rest := [f for f in parts if f not in found]:
            lo, hi, density = piece
            values = expectations(
                density, rest, x, lo, hi, region.domain, region.discrete, region.lone_mass
            )
            found |= zip(rest, values, strict=True)
        return [found[f] for f in functions]

    def _only_slides(self, piece: Piece, origin: Expr) -> bool:
        """Whether a centred piece fills the line, and moves along it unchanged at one speed."""
        if piece[:2] != (-oo, oo) or self.line.moves(piece.formula):
            return False
        return all(c is S.Zero for c in islice(self.line.taylor(origin), 2, self.stop))


def _polynomial(ells: list[Expr], n: int) -> Expr:
    """The coefficient of εⁿ in e^Δ − 2e^(Δ/2)."""
    return Add(
        *(
            Mul(
                1 - Rational(2, 2 ** sum(parts.values())),
                *(ells[k - 1] ** m / factorial(m) for k, m in parts.items()),
            )
            for parts in partitions(n, k=n - 1)
        )
    )
