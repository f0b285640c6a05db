"""The law of g(X), from the law of X.

A formula that holds X once is a chain of single steps: a shift and scale, a power, or a monotone
function. Each step maps the ends of the support, turns them round if it decreases, and multiplies
the density by the slope of its inverse. A finite law needs none of this: g maps its points.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sympy import Dummy, Expr, Piecewise, S, Symbol, apart, log, oo

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.functions import SMOOTH
from hellsym.model.arguments import by_place
from hellsym.model.layout import where
from hellsym.model.ranges import few_integers
from hellsym.symbolic.regimes.cases import by_cases
from hellsym.symbolic.regimes.pieces import MOST_PIECES
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain

Outcomes = dict[Expr, Expr]
"""The probability of each outcome."""


@dataclass(frozen=True)
class LawOnLine:
    """A density on (lo, hi), or probabilities on the integers of [lo, hi]."""

    density: Expr
    x: Symbol
    lo: Expr
    hi: Expr
    discrete: bool = False

    def at(self, place: Expr) -> Expr:
        """The density at a place."""
        return substitute(self.density, {self.x: place})


class Inversion(NamedTuple):
    """A monotone map, known by its inverse and by where it sends the ends of the support."""

    inverse: Expr
    ends: list[Expr]
    slope: int
    """+1 if it increases, −1 if it decreases."""


def image(
    law: LawOnLine | Outcomes, g: Expr, x: Symbol, domain: Domain, params: Collection[Symbol] = ()
) -> LawOnLine | Outcomes:
    """The law of g(x), if x has the given one.

    A factor of either sign, such as t in t·x, gives a law for each sign. If t is among the
    ``params``, the single value t = 0 is passed over.

    >>> from sympy import exp
    >>> from sympy.abc import t, x
    >>> law = image(LawOnLine(exp(-x), x, S(0), oo), t - 2 * x, x, Domain({t: (-oo, oo)}))
    >>> law.at(x), law.lo, law.hi
    (exp(-t/2 + x/2)/2, -oo, t)
    """
    if isinstance(law, dict):
        return by_place((substitute(g, {x: outcome}), mass) for outcome, mass in law.items())
    if law.discrete:
        return _on_integers(law, g, x, domain)

    def on(cell: Cell) -> LawOnLine:
        if x not in symbols_in(cell.put(g)):
            raise InvalidModel(
                f"{g} is constant{where(cell)}, so it has no density. Narrow the ranges."
            )
        there = LawOnLine(cell.put(law.density), law.x, cell.put(law.lo), cell.put(law.hi))
        return _step_by_step(there, cell.put(g), x, cell.domain)

    branches = regimes(domain, on, params)
    cases = [((b.result.at(law.x), b.result.lo, b.result.hi), b.cell.condition) for b in branches]
    density, lo, hi = (by_cases((parts[k], when) for parts, when in cases) for k in range(3))
    return LawOnLine(density, law.x, lo, hi)


def _on_integers(law: LawOnLine, g: Expr, x: Symbol, domain: Domain) -> LawOnLine | Outcomes:
    slope = derivative(g, x) if g.is_polynomial(x) else S.Zero
    if slope in (1, -1) and domain.is_integer(shift := substitute(g, {x: S.Zero})):
        lo, hi = (shift + slope * end for end in (law.lo, law.hi)[::slope])
        return LawOnLine(law.at(slope * (law.x - shift)), law.x, lo, hi, True)
    if outcomes := few_integers(law.lo, law.hi, MOST_PIECES):
        return image({k: law.at(k) for k in outcomes}, g, x, domain)
    raise Unsupported(
        f"{g} does not run over consecutive integers, as a discrete model with so many outcomes "
        "must. If the map is fixed and one-to-one, pass the plain count, which has the same "
        "priors. If the outcomes move with a parameter, then α = 0 and there is no prior."
    )


def _step_by_step(law: LawOnLine, g: Expr, x: Symbol, domain: Domain) -> LawOnLine:
    if g == x:
        return law
    if len(_inner(g, x)) > 1:
        g = _holding_once(g, x)
    (inner,) = _inner(g, x)
    if not (g.is_Add or g.is_Mul or g.is_Pow or type(g) in SMOOTH):
        raise _not_monotone(g)
    law = _step_by_step(law, inner, x, domain)
    y = Dummy(real=True)
    rule = _affine if g.is_Add or g.is_Mul else _power if g.is_Pow else _function
    inverse, ends, slope = rule(g, inner, y, [law.lo, law.hi], domain)
    lo, hi = ends[::slope]
    density = law.at(inverse) * slope * derivative(inverse, y)
    if lo is not -oo and domain.nonnegative(lo):  # so that SymPy joins powers of powers
        positive = Dummy(positive=True)
        density, y = substitute(density, {y: positive}), positive
    return LawOnLine(density, y, lo, hi)


def _inner(g: Expr, x: Symbol) -> list[Expr]:
    return [arg for arg in g.args if x in symbols_in(arg)]


def _holding_once(g: Expr, x: Symbol) -> Expr:
    """x + t·x is (1 + t)·x, and x/(1 + x) is 1 − 1/(1 + x)."""
    u = Dummy()
    for generator in (x, *sorted(g.atoms(*SMOOTH), key=str)):
        rational = g.xreplace({generator: u})
        if x not in symbols_in(rational) and rational.is_rational_function(u):
            once = apart(rational, u).collect(u)
            if once.count(u) == 1 and once != u:
                return once.xreplace({u: generator})
    raise _not_monotone(g)


def _affine(g: Expr, inner: Expr, y: Symbol, ends: list[Expr], domain: Domain) -> Inversion:
    rest = g.func(*(arg for arg in g.args if arg != inner))
    if g.is_Add:
        return Inversion(y - rest, [end if end.is_infinite else end + rest for end in ends], 1)
    slope = _slope(rest, g, domain)
    return Inversion(y / rest, [end * (slope if end.is_infinite else rest) for end in ends], slope)


def _power(g: Expr, inner: Expr, y: Symbol, ends: list[Expr], domain: Domain) -> Inversion:
    base, k = g.args
    if inner == k:
        if domain.decide(base) < 1:
            raise _not_real(g, base)
        slope = _slope(base - 1, g, domain)
        limits = {slope * oo: oo, -slope * oo: S.Zero}
        return Inversion(log(y) / log(base), [limits.get(end, base**end) for end in ends], slope)
    slope, (lo, hi) = _slope(k, g, domain), ends
    if not _below(lo, S.Zero, domain):
        side = 1
    elif not k.is_Integer:
        raise _not_real(g, base)
    elif not _below(S.Zero, hi, domain):
        side = -1
    elif k.is_odd and k > 0:
        root = Piecewise((y ** (1 / k), y > 0), (-((-y) ** (1 / k)), True))
        return Inversion(root, [end**k for end in ends], 1)
    else:
        raise _not_monotone(g)
    parity = -1 if side < 0 and k.is_odd else 1
    limits = dict(zip((S.Zero, side * oo), (S.Zero, parity * oo)[::slope], strict=True))
    images = [limits[end] if end in limits else end**k for end in ends]
    return Inversion(side * (parity * y) ** (1 / k), images, side * parity * slope)


def _function(g: Expr, inner: Expr, y: Symbol, ends: list[Expr], domain: Domain) -> Inversion:
    function = SMOOTH[type(g)]
    if function.inverse is None:
        raise _not_monotone(g)
    start, end = function.domain
    if _below(ends[0], start, domain) or _below(end, ends[1], domain):
        raise _not_real(g, inner)
    limits = dict(zip(function.domain, function.values[:: function.slope], strict=True))
    images = [limits[end] if end in limits else g.func(end) for end in ends]
    return Inversion(function.inverse(y), images, function.slope)


def _below(a: Expr, b: Expr, domain: Domain) -> bool:
    if a.is_infinite or b.is_infinite:
        return a != b and (a is -oo or b is oo)
    return not domain.nonnegative(a - b) and domain.decide(a - b) < 0


def _slope(factor: Expr, g: Expr, domain: Domain) -> int:
    if (slope := domain.decide(factor)) == 0:
        raise InvalidModel(f"{g} is constant, since {factor} is 0. Give a quantity that varies.")
    return slope


def _not_real(g: Expr, argument: Expr) -> InvalidModel:
    return InvalidModel(
        f"{g} is not real for some values of {argument}. Narrow the ranges, or take a variable "
        "with a smaller support."
    )


def _not_monotone(g: Expr) -> Unsupported:
    return Unsupported(
        f"Cannot invert {g} on the support. A variable may be shifted, scaled, or mapped by a "
        "monotone power or function, such as exp or log. Otherwise give the density to Model."
    )
