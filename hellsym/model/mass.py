"""A model's total mass: in closed form to normalise it, and by quadrature to check it.

The mass is analytic in the parameters on each cell where it is proved to converge, so a few
points, tame and extreme, show whether it is 1.
"""

import math
from collections.abc import Collection
from functools import lru_cache

from sympy import Add, Expr, Pow, Rational, Symbol, oo

from hellsym.budget import attempt
from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import derivative, size, substitute, symbols_in
from hellsym.model.layout import Region, at, where
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.quadrature import quadrature
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import closed_integral, integral
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.regimes.pieces import Piece, centred
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Point

_DIGITS, _FAR_DIGITS = 9, 4  # of quadrature; the mass may miss 1 in the last two
_CLOSED_SECONDS = 2.0
_POINTS = 2
_FAR, _FARTHEST = 100.0, 1e7


def total_mass(region: Region, params: Collection[Symbol]) -> Expr:
    """The mass, in closed form where one is found.

    Raises ``Unsettled`` at a value of a known constant that needs a formula of its own.
    """
    x, domain = region.x, region.domain
    parts = (integral(f, x, lo, hi, domain, region.discrete) for lo, hi, f in region.pieces)
    mass = tidy(Add(*parts, *region.atoms.values()), domain)
    for symbol, value in zeros_and_poles(mass, domain):
        if symbol not in params:
            domain.decide(symbol - value)
    return mass


def check_mass(region: Region, cell: Cell) -> None:
    """Refuse a mass that is not 1 on a cell of a region."""
    domain = cell.domain
    points = domain.samples(_POINTS if domain.ranges else 1)
    masses = _masses(region, cell.completed(points), _DIGITS)
    if any(map(math.isnan, masses)):
        points, exact = domain.samples(5 * _POINTS if domain.ranges else 1), _closed_mass(region)
        masses = _masses(region, cell.completed(points), _DIGITS, exact)
    _require_one(region, cell, points, masses, _DIGITS)
    if cuts := [end for piece in region.pieces for end in piece[:2] if end not in (oo, -oo)]:
        # A tail that was cut off may weigh nothing until a parameter is as far out as the cut.
        numbers = (abs(float(n)) for end in cuts for n in end.atoms(Rational))
        far = domain.extremes(min(_FARTHEST, max([_FAR, *(2 * n for n in numbers)])))
        _require_one(
            region, cell, far, _masses(region, cell.completed(far), _FAR_DIGITS), _FAR_DIGITS
        )
    if all(map(math.isnan, masses)):
        formulas = ", ".join(dict.fromkeys(str(piece.formula) for piece in region.pieces))
        raise Unsupported(
            f"Cannot compute the mass of {formulas}, so cannot check that it is 1. "
            "Truncate the support, or give the known constants values."
        )


def _require_one(
    region: Region, cell: Cell, points: list[Point], masses: list[float], digits: int
) -> None:
    def off(mass: float) -> bool:
        return abs(mass - 1) > 10.0 ** (2 - digits)

    for point in (point for point, mass in zip(points, masses, strict=True) if off(mass)):
        # Far out a density can be a spike that quadrature misses, so ask again before accusing.
        exact = _closed_mass(region)
        (mass,) = _masses(region, cell.completed([point]), _DIGITS, exact)
        if not off(mass):
            continue
        value = f"{mass:.{_DIGITS}g}{at(point)}"
        if exact is not None and size(exact) < 40:
            value = f"{exact}{where(cell)}" + ("" if exact.is_Integer else f", which is {value}")
        raise InvalidModel(
            f"The total mass is not 1: it is {value}. Correct the constant or the support, "
            "or declare the density with Model(..., normalize=True)."
        )


def _masses(
    region: Region, points: list[Point], digits: int, exact: Expr | None = None
) -> list[float]:
    if exact is not None:
        return [float(evaluate(exact, point)) for point in points]
    x, discrete = region.x, region.discrete
    parts = [[evaluate(mass, point) for point in points] for mass in region.atoms.values()]
    for piece in region.pieces:
        lo, hi, formula = standard = centred(piece, x, discrete)[0]
        if x not in symbols_in(formula) or (not discrete and _is_short_polynomial(formula, x)):
            area = _area(formula, x, lo, hi + int(discrete))
            parts.append([evaluate(area, point) for point in points])
            continue
        used = frozenset().union(*map(symbols_in, standard))
        places = tuple(tuple((s, v) for s, v in point.items() if s in used) for point in points)
        parts.append(_quadrature(standard, x, places, digits, discrete))
    return [sum(float(part[k]) for part in parts) for k in range(len(points))]


def _is_short_polynomial(formula: Expr, x: Symbol) -> bool:
    powers = (power.exp for power in formula.atoms(Pow) if x in symbols_in(power))
    return bool(formula.is_polynomial(x)) and size(formula) < 20 and sum(powers) <= 4


def _area(polynomial: Expr, x: Symbol, lo: Expr, hi: Expr) -> Expr:
    """The integral of a polynomial, from its Taylor series at the lower end."""
    terms: list[Expr] = []
    while polynomial != 0:
        terms.append(substitute(polynomial, {x: lo}) * (hi - lo) ** (len(terms) + 1))
        polynomial = derivative(polynomial, x) / (len(terms) + 1)
    return Add(*terms)


@lru_cache(maxsize=256)
def _quadrature(
    piece: Piece,
    x: Symbol,
    places: tuple[tuple[tuple[Symbol, Expr], ...], ...],
    digits: int,
    discrete: bool,
) -> list[float]:
    """The mass of a piece at each point. Points that differ only in other symbols count once."""
    distinct = list(dict.fromkeys(places))
    points = [dict(place) for place in distinct]
    values = quadrature(piece.formula, x, piece.lo, piece.hi, points, digits, discrete)
    return [float(values[distinct.index(place)]) for place in places]


def _closed_mass(region: Region) -> Expr | None:
    def work() -> Expr | None:
        x, domain, discrete = region.x, region.domain, region.discrete
        parts = [closed_integral(f, x, lo, hi, domain, discrete) for lo, hi, f in region.pieces]
        return None if None in parts else tidy(Add(*parts, *region.atoms.values()), domain)

    return attempt(work, _CLOSED_SECONDS)
