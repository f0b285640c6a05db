"""Changes of variable, read off the integrand.

The integrand's *sites* are the places where the variable is out of reach of arithmetic: inside an
exponential, a function, or a sum that is raised to an awkward power. Each rule looks at the sites
and proposes the change that makes one of them simpler. To add a rule, write a generator of
`Change` and list it in ``EAGER`` (tried before the base integrals) or ``LATE`` (after them).
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sympy import Expr, S, exp, log, oo, sqrt

from hellsym.expressions.arithmetic import log_of
from hellsym.expressions.private import raw_call
from hellsym.symbolic.integrals.terms import (
    ONE,
    Frame,
    Monomial,
    Terms,
    as_formula,
    flat,
    image_of_end,
    is_natural,
    ordered,
    single,
)
from hellsym.symbolic.signs.polynomials import compact
from hellsym.symbolic.signs.powers import logarithm


class Substitution(NamedTuple):
    """u as a function of v; the values of v at the lower and upper limits; the sign of du/dv."""

    u: Expr
    ends: tuple[Expr, ...]
    slope: int = 1


Change = tuple[Substitution, ...]
"""A substitution for each part of the range. Their integrals add up."""


class Shape:
    """The sites of some monomials."""

    def __init__(self, frame: Frame, monomials: Iterable[Monomial]) -> None:
        self.frame = frame
        self.exponents: list[Terms] = []
        self.arguments: list[Terms] = []
        self.sums: dict[Expr, Expr] = {}
        """Each sum that cannot be multiplied out, with an exponent that it has."""
        self.inner: dict[Expr, list[Expr]] = {}
        """Each base that occurs within a site, with its exponents there."""
        self.singular = False
        """Whether u = 0 is a special point."""
        self.rooted = False
        """Whether an odd power of √u occurs."""
        for monomial in monomials:
            self._visit(monomial, nested=False)

    def _visit(self, monomial: Monomial, nested: bool) -> None:
        frame, exponent = self.frame, {}
        for base, k in ordered(monomial):
            if nested or (isinstance(base, log) and not is_natural(k)):
                self.inner.setdefault(base, []).append(k)
            if isinstance(base, exp):
                exponent[frame.factored(base.exp)[0]] = k
                continue
            self.rooted |= base == frame.u and k.is_Rational and k.q == 2
            if isinstance(base, log):
                base, k = base.args[0], S.Half
            if base == frame.u:
                self.singular |= not is_natural(k)
            elif not (base.is_Add or base.is_Mul):
                self._site(self.arguments, frame.terms(base.args[-1]))
            elif base not in self.sums:
                if not is_natural(k):
                    self.sums[base] = k
                for inner in frame.terms(base):
                    self._visit(inner, nested or not is_natural(k))
        if exponent:
            self._site(self.exponents, exponent)

    def _site(self, sites: list[Terms], terms: Terms) -> None:
        if terms not in sites:
            sites.append(terms)
            for monomial in terms:
                self._visit(monomial, nested=True)

    def polynomials(self, degree: int) -> dict[Expr, list[Expr]]:
        """The sums of a given degree, with their coefficients."""
        found = {base: self.frame.polynomial(base) for base in self.sums}
        return {base: cs for base, cs in found.items() if cs and len(cs) == degree + 1}

    @property
    def roots(self) -> list[Expr]:
        """Those of the linear sums."""
        return [compact(-a / b) for a, b in self.polynomials(1).values()]

    @property
    def is_linear(self) -> bool:
        """Whether every site is a linear sum."""
        return not (self.exponents or self.arguments) and len(self.roots) == len(self.sums)

    def scale(self, base: Expr, k: Expr) -> Expr:
        """The c for which exp(−c·base^k) occurs, or else 1."""
        for exponent in self.exponents:
            c = exponent.get(single(base, k))
            if c is not None and self.frame.constants.sign(c) == -1:
                return compact(-c)
        return S.One

    def unit(self, base: Expr) -> Expr | None:
        """The exponent of ``base`` within sites, of which the others are multiples."""
        ks = self.inner.get(base, [])
        return next((k for k in ks if all(compact(j / k).is_Integer for j in ks)), None)


def shifted(frame: Frame, origin: Expr) -> Change:
    """v = u − origin, or origin − u if that makes v positive."""
    lo, hi = (image_of_end(z, -origin) for z in (frame.lo, frame.hi))
    if hi is not oo and frame.constants.nonnegative(-hi):
        return (Substitution(origin - frame.v, (-lo, -hi), -1),)
    return (Substitution(origin + frame.v, (lo, hi)),)


def scaled(frame: Frame, c: Expr) -> Change:
    """v = c·u, for a positive c."""
    ends = (image_of_end(z, 0, c) for z in (frame.lo, frame.hi))
    return (Substitution(frame.v / c, tuple(ends)),)


def _is_positive(frame: Frame) -> bool:
    return frame.lo is not -oo and frame.constants.nonnegative(frame.lo)


def centre(shape: Shape) -> Iterator[Change]:
    """Move the origin to the vertex of a quadratic or the root of a linear factor."""
    frame = shape.frame
    if frame.hi is not oo and frame.constants.nonnegative(-frame.hi):
        yield shifted(frame, S.Zero)
    elif not shape.singular:
        exponents = [frame.polynomial(as_formula(terms)) for terms in shape.exponents]
        quadratics = [cs for cs in exponents if cs and len(cs) == 3]
        vertices = [
            compact(-b / (2 * a)) for _, b, a in quadratics or shape.polynomials(2).values()
        ]
        ends = [
            root
            for root in shape.roots
            if any(image_of_end(z, -root) is S.Zero for z in (frame.lo, frame.hi))
        ]
        for origin in (ends or shape.roots or vertices)[:1]:
            if origin is not S.Zero and (S.Zero not in vertices or shape.roots):
                yield shifted(frame, origin)


def argument(shape: Shape) -> Iterator[Change]:
    """v = the affine argument of a function."""
    frame, line = shape.frame, single(shape.frame.u)
    if {line: S.One} not in shape.arguments:
        for terms in shape.arguments[:1]:
            if terms.keys() - {ONE} == {line} and (slope := frame.constants.sign(terms[line])):
                a, b = terms.get(ONE, S.Zero), terms[line]
                ends = (image_of_end(z, a, b, slope) for z in (frame.lo, frame.hi))
                yield (Substitution((frame.v - a) / b, tuple(ends), slope),)


def exponential(shape: Shape) -> Iterator[Change]:
    """v = c·exp(k·u), where that occurs within a site."""
    frame = shape.frame
    base = raw_call(exp, frame.u)
    if shape.singular or any(k != 1 for k in shape.inner.get(frame.u, [])):
        return
    if (k := shape.unit(base)) is not None and (slope := frame.constants.sign(k)):
        c = shape.scale(base, k)
        ends = (
            exp(slope * z) if z.is_infinite else frame.simplified(c * exp(flat(k * z)))
            for z in (frame.lo, frame.hi)
        )
        yield (
            Substitution((log(frame.v) - logarithm(c, frame.constants)) / k, tuple(ends), slope),
        )


def odds(shape: Shape) -> Iterator[Change]:
    """v = u/(r − u), where r − u is within a site and r is the upper end."""
    frame = shape.frame
    for base, (a, b) in shape.polynomials(1).items():
        within = base in shape.inner or log(base, evaluate=False) in shape.inner
        root = compact(-a / b)
        if within and _is_positive(frame) and _beyond(frame, root):
            ends = (_ratio(z, root - z) for z in (frame.lo, frame.hi))
            yield (Substitution(root * frame.v / (1 + frame.v), tuple(ends)),)


def _beyond(frame: Frame, place: Expr) -> bool:
    return frame.hi is not oo and frame.constants.nonnegative(place - frame.hi)


def _ratio(top: Expr, bottom: Expr) -> Expr:
    return oo if compact(bottom) is S.Zero else compact(top / bottom)


def logarithmic(shape: Shape) -> Iterator[Change]:
    """v = log u, where that occurs within a site."""
    frame = shape.frame
    alone = frame.u not in shape.inner
    if log_of(frame.u) in shape.inner and alone and _is_positive(frame):
        ends = (
            -oo if z is S.Zero else oo if z is oo else logarithm(z, frame.constants)
            for z in (frame.lo, frame.hi)
        )
        yield (Substitution(exp(frame.v), tuple(ends)),)


def power_of_end(end: Expr, k: Expr, frame: Frame, c: Expr = S.One) -> Expr:
    """c·endᵏ, for an end in [0, ∞], a positive c, and a k of known sign."""
    if end not in (0, oo):
        return c * frame.power(end, k)
    return oo if (end is oo) == (frame.constants.sign(k) == 1) else S.Zero


def _power(shape: Shape, k: Expr, c: Expr) -> Iterator[Change]:
    frame = shape.frame
    if _is_positive(frame) and (slope := frame.constants.sign(k)):
        ends = (power_of_end(z, k, frame, c) for z in (frame.lo, frame.hi))
        yield (Substitution(frame.v ** (1 / k) * frame.power(c, -1 / k), tuple(ends), slope),)


def power(shape: Shape) -> Iterator[Change]:
    """v = c·u^k, where that occurs within a site. A truncated quadratic has rules of its own."""
    frame, k = shape.frame, shape.unit(shape.frame.u)
    if k is None or S.One in shape.inner[frame.u]:
        return
    if k != 2 or (frame.lo, frame.hi) == (0, oo):
        yield from _power(shape, k, shape.scale(frame.u, k))


def square(shape: Shape) -> Iterator[Change]:
    """v = u² on part of the half-line. In r² − u², the square is hidden by the factors r ± u."""
    frame, roots = shape.frame, set(shape.roots)
    if (frame.lo, frame.hi) == (0, oo):
        return
    if shape.unit(frame.u) == 2:
        yield from _power(shape, S(2), shape.scale(frame.u, S(2)))
    elif roots and roots == {-root for root in roots}:
        yield from _power(shape, S(2), S.One)


def unit_range(shape: Shape) -> Iterator[Change]:
    """Scale (0, r) to (0, 1), where r is a root and an exponential rules out a Möbius map."""
    frame = shape.frame
    if shape.exponents and frame.lo is S.Zero and frame.hi != 1 and frame.hi in shape.roots:
        yield scaled(frame, 1 / frame.hi)


def moebius(shape: Shape) -> Iterator[Change]:
    """Send the special points 0, r and ∞ to 0, 1 and ∞, with the range between the first two."""
    frame, roots = shape.frame, shape.roots
    if not (shape.is_linear and roots and _is_positive(frame)):
        return
    v, ends, sign = frame.v, (frame.lo, frame.hi), frame.constants.sign
    if ends != (0, oo) and frame.hi is not oo and (last := [r for r in roots if _beyond(frame, r)]):
        root = next((r for r in last if compact(r - frame.hi) is S.Zero), last[0])
        if root != 1:
            yield (Substitution(root * v, tuple(compact(z / root) for z in ends)),)
    elif sign(root := roots[0]) == -1 and frame.hi != 1:
        images = (S.One if z is oo else compact(z / (z - root)) for z in ends)
        yield (Substitution(-root * v / (1 - v), tuple(images)),)
    elif sign(root) == 1 and frame.constants.nonnegative(frame.lo - root):
        yield (
            Substitution(
                root / v, tuple(compact(root / z) if z is not oo else S.Zero for z in ends), -1
            ),
        )


def third_root(shape: Shape) -> Iterator[Change]:
    """On (0, 1), send the root of one more linear factor to infinity."""
    frame = shape.frame
    others = [root for root in shape.roots if root != 1]
    if shape.is_linear and (frame.lo, frame.hi) == (0, 1) and len(others) == 1:
        (r,), v = others, frame.v
        yield (Substitution(r * v / (r - 1 + v), (S.Zero, S.One)),)


def halves(shape: Shape) -> Iterator[Change]:
    """Fold the range at u = 0."""
    frame, sign = shape.frame, shape.frame.constants.sign
    if (frame.lo is -oo or sign(frame.lo) == -1) and (frame.hi is oo or sign(frame.hi) == 1):
        yield (
            Substitution(-frame.v, (-frame.lo, S.Zero), -1),
            Substitution(frame.v, (S.Zero, frame.hi)),
        )


def _under_roots(shape: Shape) -> list[Expr]:
    """The roots of the linear sums whose exponents are not whole."""
    exponents = shape.sums.values()
    return [root for root, k in zip(shape.roots, exponents, strict=True) if not k.is_Integer]


def rationalise(shape: Shape) -> Iterator[Change]:
    """Remove square roots: of u, of u and 1 − u, or of a positive quadratic on the whole line."""
    frame, v = shape.frame, shape.frame.v
    if (
        shape.is_linear
        and shape.singular
        and all(k.is_Rational and k.q < 3 for k in shape.sums.values())
    ):
        if all(k.is_Integer for k in shape.sums.values()):
            yield from _power(shape, S.Half, S.One) if shape.rooted else ()
        elif _under_roots(shape) == [1] and _is_positive(frame) and _beyond(frame, S.One):
            ends = (sqrt(_ratio(z, 1 - z)) for z in (frame.lo, frame.hi))
            yield (Substitution(v**2 / (1 + v**2), tuple(ends)),)
    if (frame.lo, frame.hi) == (-oo, oo) and (
        any(isinstance(base, log) for base in shape.inner)
        or any(base.is_Add for base in shape.inner)
    ):
        for a, b, c in shape.polynomials(2).values():
            if b is S.Zero and frame.constants.sign(a / c) == 1:
                yield (Substitution(frame.power(a / c) * (v - 1 / v) / 2, (S.Zero, oo)),)


Proposer = Callable[[Shape], Iterator[Change]]

EAGER: tuple[Proposer, ...] = (centre, argument, odds, logarithmic, power, exponential, moebius)
REPEATABLE: tuple[Proposer, ...] = (centre, power)  # twice on one route; any other rule, once
LATE: tuple[Proposer, ...] = (rationalise, unit_range, halves, square, third_root)
