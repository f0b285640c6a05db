"""A model's total mass: to normalise it, and to check that it is 1 on the whole of its ranges.

Where the rules integrate the density, the mass is a formula, which is 1 identically or is not.
Otherwise it is an integral. A few values of that prove little, since a defect such as a tail that
was cut off may be too small to see until a parameter is near an end of its range. So the greatest
defect is searched for.
"""

from collections.abc import Collection
from contextlib import suppress

from sympy import Add, Expr, Function, Integral, Mul, Pow, S, Sum, Symbol
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import InvalidModel, Undecidable, Unsupported
from hellsym.expressions.arithmetic import add, divide, multiply, power, subtract
from hellsym.expressions.calculus import (
    constant_and_rest,
    derivative,
    is_finite,
    outermost,
    size,
    substitute,
    symbols_in,
    taylor_coefficients,
)
from hellsym.model.arguments import Declared
from hellsym.model.layout import Region, at, where
from hellsym.model.long_powers import long_powers
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.asymptotics.limits import limit_at
from hellsym.symbolic.evidence import note
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import closed_integral, integral
from hellsym.symbolic.integrals.checks import Limits
from hellsym.symbolic.integrals.units import Integrands, in_standard_units
from hellsym.symbolic.regimes.degeneracies import zeros_and_poles
from hellsym.symbolic.regimes.pieces import Piece, centred
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain, Point
from hellsym.symbolic.signs.powers import magnitude

TOLERANCE = 1e-7
"""A constant that was rounded, such as Γ(1.7) in floats, may leave the mass so far from 1."""

_TAME_POINTS = 6  # ordinary points of the ranges, tried until the mass has a value at one
_SHORT, _DEGREE = 20, 4  # the leaves and the degree of a short polynomial
_QUOTED = 40  # leaves; a longer formula for the mass would not help a reader


def total_mass(region: Region, params: Collection[Symbol]) -> Expr:
    """The mass, in closed form where one is found.

    Raises ``Unsettled`` at a value of a known constant that needs a formula of its own.
    """
    x, domain = region.x, region.domain
    parts = (_integral_of(piece, x, domain, region.discrete) for piece in region.pieces)
    mass = tidy(Add(*parts, *region.atoms.values()), domain)
    for symbol, value in zeros_and_poles(mass, domain):
        if symbol not in params:
            domain.decide(symbol - value)
    return mass


def _integral_of(piece: Piece, x: Symbol, domain: Domain, discrete: bool) -> Expr:
    found = integral(piece.formula, x, piece.lo, piece.hi, domain, discrete)
    if discrete or not found.has(Integral):
        return found
    from hellsym.model.cumulative.chain_rule import mass_by_the_chain_rule  # few come this far

    closed = mass_by_the_chain_rule(piece, x, domain)
    return found if closed is None else closed


def is_over_its_own_mass(declared: Declared) -> bool:
    """Whether a density is written as g(x) over the integral, or the sum, of g on the support."""
    x, *support, discrete = declared.extents[0]
    kind = Sum if discrete else Integral
    for factor in () if declared.atoms else Mul.make_args(declared.density):
        if factor.is_Pow and factor.exp == -1 and isinstance(factor.base, kind):
            body, own, *limits = outermost(factor.base)
            same = substitute(body, {own: x}) * factor == declared.density
            if same and limits == support and x not in symbols_in(factor):
                return True
    return False


def check_mass(region: Region, cell: Cell) -> None:
    """Refuse a mass that is not 1 on a cell of a region."""
    x, domain, discrete = region.x, cell.domain, region.discrete
    pieces = [Piece(*map(cell.put, piece)) for piece in region.pieces]
    atoms = add(*map(cell.put, region.atoms.values()))
    mass = add(*(_mass_of(piece, x, domain, discrete) for piece in pieces), atoms)
    if (
        _is_slow_to_evaluate(mass)
        and (mass := tidy(mass, domain)) != 1
        and _is_slow_to_evaluate(mass)
    ):
        mass = Add(*(_by_quadrature(piece, x, domain, discrete) for piece in pieces), atoms)
    require_unit_mass(mass, cell)


def _is_slow_to_evaluate(mass: Expr) -> bool:
    """Whether it has an incomplete or hypergeometric function: far out, quadrature is quicker."""
    special = (f for f in mass.atoms(Function) if len(f.args) > 1 and symbols_in(f))
    return not mass.has(ExprWithLimits) and next(special, None) is not None


def _mass_of(piece: Piece, x: Symbol, domain: Domain, discrete: bool) -> Expr:
    lo, hi, formula = shifted = centred(piece, x, discrete)[0]
    if x not in symbols_in(formula):
        return multiply(formula, add(subtract(hi, lo), int(discrete)))
    closed = None if discrete else _elementary_integral(shifted, x, domain)
    if closed is None and not (formula.has(ExprWithLimits) or long_powers(formula)):
        closed = closed_integral(formula, x, lo, hi, domain, discrete)
    return _by_quadrature(piece, x, domain, discrete) if closed is None else closed


def _by_quadrature(piece: Piece, x: Symbol, domain: Domain, discrete: bool) -> Expr:
    from hellsym.model.cumulative.masses import unevaluated_mass  # few models come this far

    if not (discrete or piece.formula.has(ExprWithLimits) or long_powers(piece.formula)):
        # Without its location and scale, the mass has fewer symbols to search over.
        limits = Limits(x, piece.lo, piece.hi, domain, False)
        formula, _, limits = in_standard_units(Integrands(piece.formula, [], limits))
        piece = Piece(limits.lo, limits.hi, formula)
    # A normaliser that is an integral or a sum is computed once for each point, not at each node.
    normalisers = [
        f for f in Mul.make_args(piece.formula) if f.has(ExprWithLimits) and x not in symbols_in(f)
    ]
    rest = piece._replace(formula=piece.formula / Mul(*normalisers))
    constant = Mul(*normalisers)
    masses = {}  # a normaliser integrates a positive formula too, so the same quick rule applies
    for part in (part for part in constant.atoms(ExprWithLimits) if len(part.limits) == 1):
        body, own, lo, hi = outermost(part)
        masses[part] = unevaluated_mass(Piece(lo, hi, body), own, isinstance(part, Sum))
    return constant.xreplace(masses) * unevaluated_mass(rest, x, discrete)


def _elementary_integral(piece: Piece, x: Symbol, domain: Domain) -> Expr | None:
    """The integral of a short polynomial, or of c·g′·eᵍ or c·g′·gᵏ, which is known to converge.

    These need no search and no confirmation, and most textbook models are made of them.
    """
    lo, hi, formula = piece
    if long_powers(formula):
        return None
    constant, varying = constant_and_rest(formula, x)
    for factor in (factors := Mul.make_args(varying)):
        base, k = factor.as_base_exp()
        g, divisor = (k, S.One) if base is S.Exp1 else (base, add(k, 1))
        rate, slope = constant_and_rest(multiply(divisor, derivative(g, x)), x)
        others = multiply(*(other for other in factors if other is not factor))
        if slope == others and x not in symbols_in(divisor) and domain.sign(rate):
            with suppress(Undecidable, Unsupported):
                limits = (limit_at(g, end) for end in ends(x, lo, hi, domain))
                low, high = (_primitive(base is S.Exp1, value, divisor) for value in limits)
                return multiply(divide(constant, rate), subtract(high, low))
    if size(formula) > _SHORT or not formula.is_polynomial(x):
        return None
    if sum(p.exp for p in formula.atoms(Pow) if p.has(x)) > _DEGREE:
        return None
    terms = enumerate(taylor_coefficients(formula, x, lo), 1)
    return add(*(divide(multiply(c, power(subtract(hi, lo), k)), k) for k, c in terms))


def _primitive(exponential: bool, g: Expr, k: Expr) -> Expr:
    """eᵍ or gᵏ. Where that is 0 or infinite it is 0, since the integral converges."""
    if not is_finite(g) or (g is S.Zero and not exponential):
        return S.Zero
    return power(S.Exp1, g) if exponential else power(g, k)


def require_unit_mass(mass: Expr, cell: Cell) -> None:
    """Refuse a formula for a mass, which may hold integrals, unless it is 1 all over a cell."""
    domain, slow = cell.domain, mass.has(ExprWithLimits)
    if mass == 1 or (not slow and domain.is_zero(subtract(mass, 1))):
        return
    tame = domain.samples(_TAME_POINTS if symbols_in(mass) else 1)
    if not any(_is_one(mass, point, cell) for point in tame):
        raise Unsupported(
            f"Cannot compute the mass {mass}, so cannot check that it is 1. "
            "Truncate the support, or give the known constants values."
        )
    if symbols_in(mass):
        from hellsym.model import minimum  # NumPy is slow to import, and few models come this far

        for point in minimum.points_below(-magnitude(mass - 1), -TOLERANCE, domain):
            _is_one(mass, point, cell)
    note("That the mass ${}$ is 1 was checked numerically, out to the ends of the ranges.", mass)


def _is_one(mass: Expr, point: Point, cell: Cell) -> bool:
    """True if the mass is 1 at a point, and False if it has no value there. Else it is refused."""
    from hellsym.numerics.checked import checked_value  # few models come this far

    with suppress(Unsupported):
        if abs((value := checked_value(mass, point)) - 1) <= TOLERANCE:
            return True
        shown = f"{value:.8g}{at(point)}"
        if not mass.has(ExprWithLimits) and size(exact := tidy(mass, cell.domain)) < _QUOTED:
            shown = f"{exact}{where(cell)}" + ("" if exact.is_Integer else f", which is {shown}")
        raise InvalidModel(
            f"The total mass is not 1: it is {shown}. Correct the constant or the support, "
            "or declare the density with Model(..., normalize=True)."
        )
    return False
