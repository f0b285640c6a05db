"""The proof that the Fisher integral is finite at the ends that do not move.

An end that moves is a break point, and has its term from ``local``. At any other end, and in a
tail, a divergent integral would mean a term larger than ε² for which the engine has no rule.
"""

from dataclasses import replace

from sympy import Expr, Symbol

from hellsym.engine.directions import Direction, along
from hellsym.engine.information import number_and_rest, score
from hellsym.engine.predictors import in_predictors
from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import constant_and_rest, symbols_in
from hellsym.model.layout import Region, require_value, where
from hellsym.model.scopes import Scope
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.pieces import Piece, centred
from hellsym.symbolic.regimes.splitting import Cell, regimes


def check_tails(
    whole: Scope, region: Region, direction: Direction, generic: tuple[Symbol, ...]
) -> None:
    """Refuse unless ∫ score²·p converges at every end of a piece that does not move."""
    region = _pieces_that_change_shape(region, direction)
    short, ways = in_predictors(whole, region, [direction])
    if not short.predictors:
        _check_ends(whole, region, direction, generic)
    elif ways[direction][0] != 0:
        try:
            _check_ends(whole, short.region, ways[direction][1], generic)
        except (Undecidable, Unsupported):  # the rows may avoid the fault; if not, it is named
            _check_ends(whole, region, direction, generic)


def _check_ends(
    whole: Scope, region: Region, direction: Direction, generic: tuple[Symbol, ...]
) -> None:
    x = region.x
    for piece in region.pieces:
        slope = score(region, piece, direction)
        if x not in symbols_in(slope):
            continue
        standard, slope = centred(piece, x, region.discrete)[0], number_and_rest(slope)[1]
        for which, place in enumerate(piece[:2]):
            moving = not region.domain.is_zero(along(place, direction))
            if moving or (region.discrete and not place.is_infinite):
                continue
            for cell in _divergences(standard, slope, which, x, region.cell, generic):
                rows = replace(whole, cell=cell).selection
                if not (rows and rows.is_empty()):
                    raise Unsupported(
                        f"The Fisher integral of {piece.formula} diverges as {x} → {place}"
                        f"{where(cell)}, where no break point moves. So α is not 2, and the engine "
                        "has no rule for it. Narrow the ranges, or truncate the model."
                    )


@remembered(maxsize=1024)
def _divergences(
    piece: Piece, slope: Expr, which: int, x: Symbol, whole: Cell, generic: tuple[Symbol, ...]
) -> list[Cell]:
    """The parts of the ranges on which ∫ score²·p diverges at one end of a piece."""

    def finite(cell: Cell) -> bool:
        lo, hi, density = map(cell.put, piece)
        require_value(density, piece, cell)
        end = ends(x, lo, hi, cell.domain)[which]
        return end.integrable(density, cell.put(slope), cell.put(slope))

    return [branch.cell for branch in regimes(whole, finite, generic) if not branch.result]


def _pieces_that_change_shape(region: Region, direction: Direction) -> Region:
    """Without the pieces of which only a constant factor changes: their score is bounded."""
    moving = dict(direction).keys()
    shapes = ((piece, constant_and_rest(piece.formula, region.x)[1]) for piece in region.pieces)
    return replace(region, pieces=tuple(p for p, shape in shapes if symbols_in(shape) & moving))
