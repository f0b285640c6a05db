"""Checking that a density is non-negative and has a finite mass, on the whole of its ranges."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import pairwise

from mpmath import mpf, nstr
from sympy import Add, And, Expr, Gt, Mul, Piecewise, Pow, Rational, S, Symbol, oo

from hellsym.errors import InvalidModel, Undecidable, Unsupported
from hellsym.expressions.calculus import (
    constant_and_rest,
    derivative,
    gap,
    is_finite,
    substitute,
    symbols_in,
)
from hellsym.model.arguments import Declared
from hellsym.model.layout import Region, at, require_value, where
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.asymptotics.expansion import converges
from hellsym.symbolic.evidence import note
from hellsym.symbolic.regimes.pieces import Piece, centred, within
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Point
from hellsym.symbolic.signs.polynomials import compact
from hellsym.symbolic.signs.powers import magnitude

_MANY_DIGITS = 10**9  # a fraction whose two parts are this large was probably a rounded float
_ROUNDING = 1e-11  # the share of its terms that a sum of such numbers may leave in place of 0


def check_finite_and_positive(
    region: Region, params: Collection[Symbol], signs: bool = True
) -> list[Cell]:
    """Refuse a density or an atom that is negative somewhere, if ``signs``; and an infinite mass.

    Returns the cells on which the mass is analytic: it need not be where a tail's rate touches 0.
    """
    _check_rounding(region)
    for place, mass in region.atoms.items() if signs else ():
        check_sign(mass, region.domain, f"The mass at {place},")
    for piece in region.pieces if signs else ():
        if not _is_nonnegative_in_own_units(piece, region):
            check_sign(piece.formula, _inside(region, piece), "The density")

    def finite(cell: Cell) -> Piece | None:
        for piece in region.pieces:
            lo, hi, formula = map(cell.put, centred(piece, region.x, region.discrete)[0])
            require_value(formula, piece, cell)
            if not converges(formula, region.x, lo, hi, cell.domain, region.discrete):
                return piece
        return None

    branches = regimes(region.cell, finite, params)
    for branch in branches:
        if branch.result is not None:
            lo, hi, formula = branch.result
            raise InvalidModel(
                f"The mass is infinite, not 1{where(branch.cell)}: {formula} cannot be "
                f"integrated over ({lo}, {hi}). Check support=, or narrow the ranges."
            )
    return [branch.cell for branch in branches]


def require_atoms_apart(declared: Declared) -> None:
    """Refuse an atom that falls on a point of a discrete support for some values of the constants.

    There it is part of that point's probability, so a formula that keeps the two apart is wrong.
    An atom whose place is known to be whole was made part of the density when it was declared.
    """
    (_, lo, hi, discrete), domain = declared.extents[0], declared.domain
    for place, _ in declared.atoms if discrete else ():
        fraction = Add(*(term for term in Add.make_args(place) if not domain.is_integer(term)))
        if not symbols_in(fraction) or not symbols_in(place).isdisjoint(declared.params):
            continue
        below = substitute(fraction, domain.samples(1)[0]) // 1
        between = domain.sign(fraction - below) == domain.sign(below + 1 - fraction) == 1
        if not between and 1 not in (domain.sign(gap(place, lo)), domain.sign(gap(hi, place))):
            raise atom_in_doubt(place)


def atom_in_doubt(place: Expr) -> Unsupported:
    """The error for an atom whose place is a whole number for only some values of its symbols."""
    return Unsupported(
        f"The atom at {place} may or may not fall on a point of the discrete support. "
        "Give its symbols values, or declare them with integer=."
    )


def normalisers(regions: Collection[Region]) -> list[Expr]:
    """The constant factors of a valid density whose sign is not proved, but must be positive."""
    found = []
    for region in regions:
        for piece in region.pieces:
            constant, varying = constant_and_rest(piece.formula, region.x)
            if region.domain.nonnegative(constant) or region.mass is None:
                continue
            doubtful = _doubtful_factors(constant, region.domain)
            # It is not 0 if it divides, or if its piece holds the whole mass.
            divides = region.domain.sign(constant * doubtful) == 1
            if (region.lone_mass or divides) and _inside(region, piece).nonnegative(varying):
                found.append(Piecewise((doubtful, region.condition)))
    return found


def _check_rounding(region: Region) -> None:
    """Refuse rounded constants that nearly make a zero, or nearly close a jump."""
    x = region.x
    numbers = {n for piece in region.pieces for part in piece for n in part.atoms(Rational)}
    if region.discrete or not (
        rounded := [n for n in numbers if min(abs(n.p), n.q) > _MANY_DIGITS]
    ):
        return
    suspects = [
        (end, part.args)
        for lo, hi, formula in region.pieces
        for part in formula.atoms(Add)
        for end in (lo, hi)
    ]
    suspects += [(a.hi, (a.formula, -b.formula)) for a, b in pairwise(region.pieces)]
    for end, terms in suspects:
        if end in (oo, -oo):
            continue
        point = {**region.domain.samples(1)[0], x: end}
        scale = sum(abs(evaluate(term, point)) for term in terms)
        if 0 < abs(evaluate(Add(*terms), point)) < _ROUNDING * scale:
            raise InvalidModel(
                f"At {x} = {end}, {Add(*terms)} is zero up to rounding, so the order of the "
                f"model is in doubt. Write constants such as {float(rounded[0])} exactly, with "
                "sympy.Rational, sympy.pi and sympy.sqrt."
            )


def _inside(region: Region, piece: Piece) -> Domain:
    if piece.lo == piece.hi:
        return region.domain
    return within(region.x, piece.lo, piece.hi, region.domain, region.discrete)


def _is_nonnegative_in_own_units(piece: Piece, region: Region) -> bool:
    """A proof with x measured in widths of the piece, if a location and a scale then drop out."""
    lo, hi, formula = piece
    x, width = region.x, gap(lo, hi)
    if region.discrete or not is_finite(width) or not symbols_in(width):
        return False
    if not any(x in symbols_in(part) and part.has(Pow) for part in formula.atoms(Add)):
        return False  # a product of simple factors is proved as it stands
    share = {x: lo + width * x}
    lines = (p for p in formula.atoms(Add) if x not in symbols_in(derivative(p, x)))
    shown = formula.xreplace(share | {line: compact(substitute(line, share)) for line in lines})
    constant, shape = constant_and_rest(shown, x)
    unit = Domain({x: (S.Zero, S.One)})
    proved = symbols_in(shape) == {x} and region.domain.nonnegative(constant)
    return proved and unit.nonnegative(shape)


def check_sign(formula: Expr, domain: Domain, role: str) -> None:
    """Refuse a formula that is negative somewhere on a domain."""
    for point in negative_points(formula, domain):
        value = evaluate(formula, {**domain.samples(1)[0], **point})
        shown = f" ({nstr(mpf(value), 3)})" if value < 0 else ""
        raise InvalidModel(
            f"{role} {formula} is negative{shown}{at(point)}. "
            "Narrow the support or the ranges to where it is not."
        )


def negative_points(formula: Expr, domain: Domain) -> Iterator[Point]:
    """A few points of a domain at which a formula is negative, if it has any.

    Its sign is proved if that can be done, on parts of the domain if need be. Failing that, its
    minimum is searched for. Either way it is called negative only at a point where it is.
    """
    if domain.nonnegative(formula):
        return
    doubtful = _doubtful_factors(formula, domain)
    try:
        signs = regimes(domain, lambda c: _sign_on(doubtful, c), domain.ranges)
        suspects = [b.cell.completed(b.cell.domain.samples(1))[0] for b in signs if b.result < 0]
    except Undecidable:
        suspects = _lowest_points(doubtful, domain)
        note("That ${}$ is never negative rests on a numerical search for its minimum.", doubtful)
    from hellsym.numerics.checked import checked_value  # few models come this far

    for point in suspects:
        with suppress(Unsupported):
            if checked_value(_over_term_sizes(doubtful), point) < 0:
                yield point


def _sign_on(formula: Expr, cell: Cell) -> int:
    """−1 if a formula is negative all over a cell. A zero here and there is no reason to cut."""
    there = cell.put(formula)
    return 1 if cell.domain.nonnegative(there) else cell.domain.decide(there)


def _doubtful_factors(formula: Expr, domain: Domain) -> Expr:
    """A formula with the same sign, without the factors whose own sign is proved."""
    kept = []
    for factor in Mul.make_args(formula):
        if domain.nonnegative(-factor):
            kept.append(S.NegativeOne)
        elif not domain.nonnegative(factor):
            kept.append(factor.base if factor.is_Pow and factor.exp.is_odd else factor)
    return Mul(*kept)


def _over_term_sizes(formula: Expr) -> Expr:
    """Each factor over the size of its terms: of the same sign, but not tiny in a far tail."""
    sizes = (
        Add(*map(magnitude, factor.args)) if factor.is_Add else 1 + magnitude(factor)
        for factor in Mul.make_args(formula)
    )
    return formula / Mul(*sizes)


def _lowest_points(formula: Expr, domain: Domain) -> list[Point]:
    if not symbols_in(formula):
        return [{}]
    from hellsym.model import minimum  # NumPy is slow to import, and few models come this far
    from hellsym.model.cumulative.centres import centres

    def search(height: Expr) -> list[Point]:
        return minimum.points_below(height, 0, domain)

    found = search(_over_term_sizes(formula))
    # A narrow dip that moves with the other symbols is followed along its centre.
    x = domain.last(formula)
    lo, hi = domain.ranges[x]
    for centre in () if found or x in domain.integers else centres(formula, x):
        margins = [gap(lo, centre), gap(centre, hi)]
        if not symbols_in(centre) or any(domain.nonnegative(-margin) for margin in margins):
            continue
        if is_finite(along := substitute(_over_term_sizes(formula), {x: centre})):
            inside = And(*(Gt(m, 0, evaluate=False) for m in margins if m is not oo))
            height = Piecewise((along, inside), (1, True))
            points = search(height) if symbols_in(height) else []
            found += [
                p | {x: substitute(centre, p)} for p in points if symbols_in(centre) <= p.keys()
            ]
    return found
