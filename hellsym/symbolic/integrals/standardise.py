"""An integral with no closed form, in the variable that leaves the fewest symbols inside it.

For a location or scale family that makes the integral a pure number, and the dependence on the
parameter a visible factor. A few shifts, scalings and substitutions are tried, best first.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from sympy import Expr, S

from hellsym.expressions.calculus import size, substitute, symbols_in
from hellsym.symbolic.integrals.search import entered, origins
from hellsym.symbolic.integrals.substitutions import (
    Change,
    Shape,
    exponential,
    logarithmic,
    power,
    scaled,
    shifted,
)
from hellsym.symbolic.integrals.terms import ONE, Frame, Stuck, written
from hellsym.symbolic.signs.powers import powers, product

_MOST_FRAMES = 12


def standardised(
    density: Expr, functions: Sequence[Expr], frame: Frame
) -> dict[Expr, tuple[Expr, Expr, Expr]]:
    """A new integrand and limits for each function, where that takes symbols out."""
    found = {}
    with suppress(Stuck):
        weight, best = min(islice(_frames(density, frame), _MOST_FRAMES), key=lambda s: _cost(*s))
        for f in functions if best is not frame else ():
            with suppress(Stuck):
                if _count(weight * f, best) < _count(density * f, frame):
                    integrand = written(dict([best.factored(weight * f)]))
                    found[f] = substitute(integrand, {best.u: frame.u}), best.lo, best.hi
    return found


def _count(integrand: Expr, frame: Frame) -> int:
    inside = [*chain(*frame.factored(integrand)[0]), frame.lo, frame.hi]
    return len(frozenset().union(*map(symbols_in, inside)) - {frame.u})


def _cost(density: Expr, frame: Frame) -> tuple[int, int]:
    return _count(density, frame), size(written({frame.factored(density)[0]: S.One}))


def _frames(density: Expr, frame: Frame) -> Iterator[tuple[Expr, Frame]]:
    """Each frame with the density in it; only a change that adds no symbol is followed up."""
    yield density, frame
    queue = [(density, frame)]
    while queue:
        queue.remove(best := min(queue, key=lambda state: _cost(*state)))
        weight, outer = best
        for (branch,) in dict.fromkeys(_changes(weight, outer)):
            with suppress(Stuck):
                inner, jacobian = entered(outer, branch)
                if _count(weight * jacobian, inner) <= _count(weight, outer):
                    queue.append((weight * jacobian, inner))
                    yield queue[-1]


def _changes(density: Expr, frame: Frame) -> Iterator[Change]:
    monomial = frame.factored(density)[0]
    shape = Shape(frame, [monomial])
    visible = written({monomial: S.One}) if frame.depth else density
    shifts = [origin for origin in origins(visible, frame.u) if symbols_in(origin)]
    yield from (shifted(frame, origin) for origin in shifts)
    for site in (*shape.exponents, *shape.arguments, *map(frame.terms, shape.sums)):
        level = site.get(ONE, S.One) if site not in shape.arguments else S.One
        for term, c in site.items():
            k = dict(term).get(frame.u) if len(term) == 1 else None
            if k is not None and (unit := _symbolic_part(c / level, frame)) != 1:
                yield scaled(frame, frame.power(unit, 1 / k))
    for rule in (power, logarithmic, exponential):
        yield from rule(shape)


def _symbolic_part(c: Expr, frame: Frame) -> Expr:
    """The factors of a constant that hold symbols and are positive."""
    factors = powers(c, frame.constants).items()
    return product({b: k for b, k in factors if symbols_in(b) and frame.constants.sign(b) == 1})
