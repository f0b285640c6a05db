"""Where a model's mass lies: its smooth pieces and its atoms, on one cell of the ranges."""

from __future__ import annotations

from dataclasses import dataclass

from sympy import Expr, S, Symbol, oo
from sympy.logic.boolalg import Boolean

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import gap, is_finite, symbols_in
from hellsym.model.parametric import Observation
from hellsym.symbolic.regimes.pieces import Piece, pieces, resolve
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain, Point

_MOST_LISTED = 500


@dataclass(frozen=True)
class Region:
    """A model on a cell of its ranges where the break points keep one order."""

    cell: Cell
    x: Symbol
    discrete: bool
    pieces: tuple[Piece, ...]
    """From left to right, without those on which the density is 0."""
    atoms: dict[Expr, Expr]
    mass: Expr | None = S.One
    """The total mass, where it is known in advance: an intensity's is not."""

    @property
    def domain(self) -> Domain:
        """The ranges on this region."""
        return self.cell.domain

    @property
    def condition(self) -> Boolean:
        """What singles this region out."""
        return self.cell.condition

    @property
    def values(self) -> dict[Symbol, Expr]:
        """The known constants that are fixed here."""
        return self.cell.values

    @property
    def lone_mass(self) -> Expr | None:
        """The total mass, if it is known and one piece holds it."""
        return self.mass if len(self.pieces) == 1 and not self.atoms else None


def layout(model: Observation, cell: Cell) -> Region:
    """Lay a model out on a cell. Raises ``Unsettled`` where the cell must be cut first."""
    domain, x = cell.domain, model.x
    lo, hi = (resolve(cell.put(end), domain) for end in model.support)
    if lo.has(S.NaN, S.ComplexInfinity) or hi.has(S.NaN, S.ComplexInfinity):
        raise InvalidModel(
            f"The support {model.support} has no value{where(cell)}. Narrow the ranges."
        )
    if model.discrete:
        lo, hi = -_floor(-lo, domain), _floor(hi, domain)
    atoms: dict[Expr, Expr] = {}
    for place, mass in model.atoms.items():
        place, mass = resolve(cell.put(place), domain), resolve(cell.put(mass), domain)
        if symbols_in(place) or any(map(symbols_in, atoms)):  # it may meet another
            place = next((other for other in atoms if domain.decide(place - other) == 0), place)
        atoms[place] = atoms.get(place, S.Zero) + mass
    if domain.decide(gap(lo, hi) + int(model.discrete)) <= 0:
        raise InvalidModel(
            f"The support ({lo}, {hi}) is empty or reversed{where(cell)}. Write it as "
            f"(lower, upper), and declare ranges on which {lo} < {hi}."
        )
    found = _pieces(cell.put(model.density), x, lo, hi, domain, model.discrete)
    for piece in found:
        require_value(piece.formula, piece, cell)
    return Region(
        cell,
        x,
        model.discrete,
        tuple(piece for piece in found if piece.formula != 0),
        {place: mass for place, mass in atoms.items() if mass != 0},
        None if model.intensity else S.One,
    )


def require_value(formula: Expr, piece: Piece, cell: Cell) -> None:
    """Refuse a formula for a piece that is infinite or undefined."""
    if not is_finite(formula):
        raise InvalidModel(
            f"The density has no finite value on ({piece.lo}, {piece.hi}){where(cell)}: it is "
            f"{formula}. Narrow the support or the ranges."
        )


def _pieces(
    density: Expr, x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool
) -> tuple[Piece, ...]:
    try:
        return pieces(density, x, lo, hi, domain, discrete)
    except Unsupported:
        if not (discrete and (hi - lo).is_Integer and hi - lo < _MOST_LISTED):
            raise
    # A short list of probabilities needs no smoothness in x.
    places = (lo + k for k in range(hi - lo + 1))
    return tuple(piece for k in places for piece in pieces(density, x, k, k, domain, True))


def _floor(end: Expr, domain: Domain) -> Expr:
    if end is oo or domain.is_integer(end):
        return end
    if not symbols_in(end):
        return end // 1
    raise Unsupported(
        f"The discrete support ends at {end if domain.nonnegative(end) else -end}, which is not "
        "declared a whole number. A known constant needs integer=. If the end moves with a "
        "parameter, then α = 0 and there is no prior: use the continuous model."
    )


def where(cell: Cell) -> str:
    """A cell's condition, to end a sentence with."""
    return f" where {cell.condition}" if cell.cuts else ""


def at(point: Point) -> str:
    """A point, to end a sentence with."""
    values = ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in point.items())
    return f" at {values}" if values else ""
