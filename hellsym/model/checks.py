"""Checking that a density is non-negative and has a finite mass, on the whole of its ranges."""

from collections.abc import Collection
from itertools import pairwise

from mpmath import nstr
from sympy import Add, Expr, Rational, Symbol, oo
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import InvalidModel, Undecidable
from hellsym.model.layout import Region, at, require_value, where
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.asymptotics.expansion import converges
from hellsym.symbolic.regimes.pieces import Piece, centred, within
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain


def check_finite_and_positive(region: Region, params: Collection[Symbol]) -> list[Cell]:
    """Refuse a density or an atom that is negative somewhere, and an infinite mass.

    Returns the cells on which the mass is analytic: it need not be where a tail's rate touches 0.
    """
    _check_rounding(region)
    for place, mass in region.atoms.items():
        check_sign(mass, region.domain, f"The mass at {place},")
    for piece in region.pieces:
        # The sign of a normaliser that is an integral is left to the check of the mass.
        constant, varying = piece.formula.as_independent(region.x, as_Add=False)
        formula = varying if constant.has(ExprWithLimits) else piece.formula
        check_sign(formula, _inside(region, piece), "The density")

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


def _check_rounding(region: Region) -> None:
    """Refuse rounded constants that nearly make a zero, or nearly close a jump."""
    x = region.x
    numbers = {n for piece in region.pieces for part in piece for n in part.atoms(Rational)}
    if region.discrete or not (rounded := [n for n in numbers if min(abs(n.p), n.q) > 10**9]):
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
        if 0 < abs(evaluate(Add(*terms), point)) < 1e-11 * scale:
            raise InvalidModel(
                f"At {x} = {end}, {Add(*terms)} is zero up to rounding, so the order of the "
                f"model is in doubt. Write constants such as {float(rounded[0])} exactly, with "
                "sympy.Rational, sympy.pi and sympy.sqrt."
            )


def _inside(region: Region, piece: Piece) -> Domain:
    if piece.lo == piece.hi:
        return region.domain
    return within(region.x, piece.lo, piece.hi, region.domain, region.discrete)


def check_sign(formula: Expr, domain: Domain, role: str) -> None:
    if domain.nonnegative(formula):
        return
    try:
        signs = regimes(domain, lambda cell: cell.domain.decide(cell.put(formula)), domain.ranges)
        suspects = [b.cell.completed(b.cell.domain.samples(1))[0] for b in signs if b.result < 0]
    except Undecidable:
        suspects = domain.samples(200)
    for point in suspects:
        if (value := evaluate(formula, point)) < 0:
            raise InvalidModel(
                f"{role} {formula} is negative ({nstr(value, 3)}){at(point)}. "
                "Narrow the support or the ranges to where it is not."
            )
