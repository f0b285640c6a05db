"""Where a model's mass lies: its smooth pieces and its atoms, on one cell of the ranges."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sympy import Add, Dummy, Expr, S, Sum, Symbol
from sympy.logic.boolalg import Boolean

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import gap, is_finite, outermost, substitute, symbols_in
from hellsym.model.arguments import Declared, Extent, by_place
from hellsym.model.parametric import Observation, require_one_variable
from hellsym.model.ranges import rounded_inwards
from hellsym.symbolic.regimes.pieces import Piece, pieces, resolve
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain, Point

_MOST_LISTED = 500  # outcomes that are taken one by one, where the formula's pieces are not found
_MOST_TERMS = 60  # of a sum in the density that is written out


@dataclass(frozen=True)
class Region:
    """A model on a cell of its ranges where the break points keep one order."""

    cell: Cell
    x: Symbol
    discrete: bool
    pieces: tuple[Piece, ...]
    """From left to right, without those on which the density is 0."""
    atoms: dict[Expr, Expr] = field(hash=False)
    mass: Expr | None = S.One
    """The total mass; ``None`` for an intensity, and for the last of several variables."""

    @property
    def domain(self) -> Domain:
        """The ranges on this region."""
        return self.cell.domain

    @property
    def condition(self) -> Boolean:
        """What singles this region out."""
        return self.cell.condition

    def within(self, cell: Cell) -> Region:
        """The same layout on a part of its cell."""
        if cell == self.cell:
            return self
        found = [Piece(*map(cell.put, piece)) for piece in self.pieces]
        for piece in found:
            require_value(piece.formula, piece, cell)
        atoms = {cell.put(place): cell.put(mass) for place, mass in self.atoms.items()}
        return replace(self, cell=cell, pieces=tuple(found), atoms=atoms)

    @property
    def lone_mass(self) -> Expr | None:
        """The total mass, if it is known and one piece holds it."""
        return self.mass if len(self.pieces) == 1 and not self.atoms else None


def layout(model: Observation, cell: Cell) -> Region:
    """Lay a model of one variable out on a cell. Raises ``Unsettled`` if it must be cut first."""
    require_one_variable(model, "This call")
    return laid_out(model.declared, cell)


def layout_in(x: Symbol, model: Observation, cell: Cell) -> Region:
    """The same, written in another variable. The model's own may be a symbol of the cell."""
    declared, (extent,) = model.declared, model.declared.extents
    if extent.symbol in cell.domain.ranges or extent.symbol in cell.values:
        own = Dummy(extent.symbol.name)
        density = substitute(declared.density, {extent.symbol: own})
        declared = declared._replace(density=density, extents=(extent._replace(symbol=own),))
    region = laid_out(declared, cell)
    moved = tuple(Piece(lo, hi, substitute(p, {region.x: x})) for lo, hi, p in region.pieces)
    return replace(region, x=x, pieces=moved)


def laid_out(declared: Declared, cell: Cell) -> Region:
    """Lay out the last variable, on a cell whose domain holds the earlier ones."""
    domain = cell.domain
    x, lo, hi, discrete = resolved_extent(declared.extents[-1], cell)
    atoms: dict[Expr, Expr] = {}
    for place, mass in by_place(declared.atoms).items():
        place, mass = resolve(cell.put(place), domain), resolve(cell.put(mass), domain)
        if symbols_in(place) or any(map(symbols_in, atoms)):  # it may meet another
            place = next((other for other in atoms if domain.decide(place - other) == 0), place)
        atoms[place] = atoms.get(place, S.Zero) + mass
    found = _pieces(cell.put(declared.density), x, lo, hi, domain, discrete)
    for piece in found:
        require_value(piece.formula, piece, cell)
    return Region(
        cell,
        x,
        discrete,
        tuple(piece for piece in found if piece.formula != 0),
        {place: mass for place, mass in atoms.items() if mass != 0},
        None if declared.intensity or len(declared.extents) > 1 else S.One,
    )


def resolved_extent(extent: Extent, cell: Cell) -> Extent:
    """A variable's range on a cell, with ends that are analytic there."""
    domain = cell.domain
    lo, hi = (resolve(cell.put(end), domain) for end in (extent.lo, extent.hi))
    if lo.has(S.NaN, S.ComplexInfinity) or hi.has(S.NaN, S.ComplexInfinity):
        raise InvalidModel(
            f"The support {extent.lo, extent.hi} has no value{where(cell)}. Narrow the ranges."
        )
    if extent.discrete:
        lo, hi = _whole_end(lo, 1, domain), _whole_end(hi, -1, domain)
    if domain.decide(gap(lo, hi) + int(extent.discrete)) <= 0:
        raise InvalidModel(
            f"The support ({lo}, {hi}) is empty or reversed{where(cell)}. Write it as "
            f"(lower, upper), and declare ranges on which {lo} < {hi}."
        )
    return extent._replace(lo=lo, hi=hi)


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
    if density.has(Sum):
        density = density.replace(
            lambda e: isinstance(e, Sum) and x in symbols_in(e), _term_by_term
        )
    try:
        return pieces(density, x, lo, hi, domain, discrete)
    except Unsupported:
        if not (discrete and (hi - lo).is_Integer and hi - lo < _MOST_LISTED):
            raise
    # A short list of probabilities needs no smoothness in x.
    places = (lo + k for k in range(hi - lo + 1))
    return tuple(piece for k in places for piece in pieces(density, x, k, k, domain, True))


def _term_by_term(total: Sum) -> Expr:
    """A sum whose terms hold the variable, written out: each may have break points of its own."""
    term, k, first, last = outermost(total)
    if not ((count := last - first).is_Integer and count < _MOST_TERMS):
        advice = (
            "Give the symbols in its limits values, with given()."
            if is_finite(count) and symbols_in(count)
            else "Write it in closed form, or keep fewer terms and pass normalize=True."
        )
        raise Unsupported(
            f"The break points of {total} can be found only if it has a fixed number of terms, up "
            f"to {_MOST_TERMS}. {advice}"
        )
    return Add(*(substitute(term, {k: first + i}) for i in range(last - first + 1)))


def _whole_end(end: Expr, side: int, domain: Domain) -> Expr:
    if symbols_in(end) and not domain.is_integer(end):
        raise Unsupported(
            f"The discrete support ends at {end}, which is not declared a whole number. A known "
            "constant needs integer=. If the end moves with a parameter, then α = 0 and there is "
            "no prior: use the continuous model."
        )
    return rounded_inwards(end, side)


def where(cell: Cell) -> str:
    """A cell's condition, to end a sentence with."""
    return f" where {cell.condition}" if cell.cuts else ""


def at(point: Point) -> str:
    """A point, to end a sentence with."""
    values = ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in point.items())
    return f" at {values}" if values else ""
