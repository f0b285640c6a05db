"""The scores and the Fisher information of the smooth pieces, and of the atoms."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from sympy import Add, Expr, Integral, S, Sum, Symbol
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.engine.directions import Direction, along
from hellsym.engine.predictors import in_predictors
from hellsym.engine.statistics import covariance
from hellsym.expressions.arithmetic import add, divide, log_of, multiply, power, subtract
from hellsym.expressions.calculus import (
    is_rational,
    log_derivative,
    size,
    substitute,
    symbols_in,
)
from hellsym.model.layout import Region
from hellsym.model.scopes import Scope
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import expectations
from hellsym.symbolic.integrals.special import in_standard_form
from hellsym.symbolic.regimes.pieces import Piece, centred, within
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.polynomials import compact


def score(region: Region, piece: Piece, direction: Direction) -> Expr:
    """The derivative of log p along a direction, on one piece, in its ``centred`` variable."""
    x = region.x
    (lo, hi, density), offset = centred(piece, x, region.discrete)
    moves = (*direction, (x, -along(offset, direction)))
    used = tuple((symbol, u) for symbol, u in moves if u != 0 and symbol in symbols_in(density))
    return _score(density, used, within(x, lo, hi, region.domain, region.discrete))


@remembered(maxsize=4096)
def _score(density: Expr, direction: Direction, domain: Domain) -> Expr:
    total = _log_slope(density, direction)
    return S.Zero if domain.is_zero(total) else total


@lru_cache(maxsize=4096)
def _log_slope(e: Expr, direction: Direction) -> Expr:
    """The derivative of log |e|. Where the direction holds a root of e still, the pole cancels."""
    moving = [(s, u) for s, u in direction if s in symbols_in(e)]
    if len(moving) > 1 and e.is_Mul:
        return add(*(_log_slope(factor, direction) for factor in e.args))
    if len(moving) > 1 and e.is_Pow:
        by_exponent = along(e.exp, direction)
        by_base = multiply(e.exp, _log_slope(e.base, direction))
        return by_base if by_exponent == 0 else add(by_base, multiply(by_exponent, log_of(e.base)))
    if len(moving) > 1 and e.is_Add and not is_rational(e):
        slope = divide(add(*(multiply(term, _log_slope(term, direction)) for term in e.args)), e)
    else:
        slope = add(*(multiply(u, log_derivative(e, s)) for s, u in moving))
    return min(compact(slope), slope, key=size) if len(moving) > 1 else slope


def information_on_rows(
    whole: Scope, region: Region, pairs: Sequence[tuple[Direction, Direction]]
) -> list[list[tuple[Scope, Expr]]]:
    """The information of one variable's pieces and atoms, for each pair on each set of rows."""

    def work(scope: Scope) -> list[Expr]:
        part, rows = region.within(scope.cell), scope.selection
        if rows is None:
            sums = _information(part, pairs)  # the integral over one piece is tidy already
            return sums if part.lone_mass else [tidy(each, part.domain) for each in sums]
        # On these rows a direction may hold an end still, though it moves it on others.
        directions = dict.fromkeys(u for pair in pairs for u in pair)
        for u, piece in product(directions, part.pieces):
            rows.separate_if_zero(along(piece.lo, u))
            rows.separate_if_zero(along(piece.hi, u))
        short, ways = in_predictors(scope, part, directions)
        needed = list(dict.fromkeys((ways[u][1], ways[v][1]) for u, v in pairs))
        totals = (tidy(total, short.region.domain) for total in _information(short.region, needed))
        found = dict(zip(needed, map(short.restored, totals), strict=True))
        for formula in found.values():
            rows.separate_poles(formula)
        return [ways[u][0] * ways[v][0] * found[ways[u][1], ways[v][1]] for u, v in pairs]

    parts = whole.split(work)
    return [[(scope, found[k]) for scope, found in parts] for k in range(len(pairs))]


def _information(region: Region, pairs: Sequence[tuple[Direction, Direction]]) -> list[Expr]:
    return [
        Add(smooth, *(_of_atom(mass, u, v) for mass in region.atoms.values()))
        for smooth, (u, v) in zip(_of_pieces(region, pairs), pairs, strict=True)
    ]


def _of_pieces(region: Region, pairs: Sequence[tuple[Direction, Direction]]) -> list[Expr]:
    """∫ (∂ᵤ log p)(∂ᵥ log p) p over the pieces, for each pair of directions (u, v)."""
    found = {
        pair: value for pair in pairs if (value := _without_integral(region, *pair)) is not None
    }
    left = [pair for pair in pairs if pair not in found]
    found.update(zip(left, _by_integrals(region, left), strict=True))
    return [found[pair] for pair in pairs]


def _without_integral(region: Region, u: Direction, v: Direction) -> Expr | None:
    """The information, if one piece with fixed ends is an exponential family along u or v."""
    if region.lone_mass != 1:
        return None
    (piece,), x = region.pieces, region.x
    if any(compact(along(end, way)) != 0 for end in piece[:2] for way in (u, v)):
        return None
    uncentred = {x: subtract(x, centred(piece, x, region.discrete)[1])}
    for ours, theirs in dict.fromkeys([(u, v), (v, u)]):
        value = covariance(substitute(score(region, piece, ours), uncentred), theirs, x)
        if value is not None:
            return in_standard_form(value, region.domain)
    return None


def _by_integrals(region: Region, pairs: Sequence[tuple[Direction, Direction]]) -> list[Expr]:
    x, totals = region.x, [S.Zero] * len(pairs)
    for piece in region.pieces:
        standard = centred(piece, x, region.discrete)[0]
        scores = {u: number_and_rest(score(region, piece, u)) for pair in pairs for u in pair}
        products = [tuple(map(multiply, scores[u], scores[v])) for u, v in pairs]
        needed = tuple(dict.fromkeys(f for number, f in products if number != 0))
        means = _means(standard, needed, x, region.domain, region.discrete, _mass_of(piece, region))
        found = dict(zip(needed, means, strict=True))
        for k, (number, f) in enumerate(products):
            totals[k] = add(totals[k], multiply(number, found.get(f, S.Zero)))
    return totals


def _mass_of(piece: Piece, region: Region) -> Expr | None:
    """The mass of one piece, if all the rest lies on atoms or on single counts; else ``None``."""
    others = [other for other in region.pieces if other != piece]
    if region.mass is None or not all(region.discrete and lo == hi for lo, hi, _ in others):
        return None
    counts = (substitute(f, {region.x: lo}) for lo, _, f in others)
    rest = Add(*counts, *region.atoms.values())
    return None if region.atoms and rest.has(ExprWithLimits) else subtract(region.mass, rest)


def number_and_rest(slope: Expr) -> tuple[Expr, Expr]:
    """A score as a rational number times the rest, so that its multiples share their integrals."""
    number, rest = slope.primitive() if slope.is_Add else slope.as_coeff_Mul()
    return number, rest


@remembered(maxsize=256)
def _means(
    piece: Piece,
    functions: tuple[Expr, ...],
    x: Symbol,
    domain: Domain,
    discrete: bool,
    mass: Expr | None,
) -> Sequence[Expr]:
    lo, hi, density = piece
    if not functions or (discrete and lo == hi):
        return [density * f for f in functions]
    return expectations(density, functions, x, lo, hi, domain, discrete, mass)


def atom_score(mass: Expr, direction: Direction) -> Expr:
    """The derivative along a direction of the logarithm of an atom's mass."""
    return _log_slope(mass, direction)


def _of_atom(mass: Expr, u: Direction, v: Direction) -> Expr:
    return mass * atom_score(mass, u) * atom_score(mass, v)


def fisher_integral(region: Region, direction: Direction) -> Expr:
    """The Fisher integral, unevaluated, for the derivation."""
    operator = Sum if region.discrete else Integral
    parts = []
    for piece in region.pieces:
        if (slope := score(region, piece, direction)) != 0:
            lo, hi, density = centred(piece, region.x, region.discrete)[0]
            parts.append(operator(multiply(power(slope, 2), density), (region.x, lo, hi)))
    return Add(*parts)
