"""Measures of single distributions: Shannon's entropy, and the J and F of Walker (2016).

F(p, q) = ∫p (∂ log p − ∂ log q)² is 4∫(∂√(p/q))² q, and J(p) is the same with q = 1 on the whole
line. The derivative is that of the whole function, not of its pieces: smoothing a jump of p/q over
a width δ costs about 1/∫dx/q, which grows without bound as δ → 0 wherever 1/q is integrable. So
a density with a jump has J = ∞, whatever the integral over its pieces comes to.
"""

from collections.abc import Sequence
from itertools import pairwise

from sympy import Add, Expr, S, Symbol, oo

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import Unsupported
from hellsym.expressions.calculus import log_derivative
from hellsym.measures.answers import NoSuchMeasure, answer, case_by_case
from hellsym.measures.comparisons import common_variable
from hellsym.measures.observations import over_variables, sum_over_rows, with_covariates
from hellsym.measures.overlay import PiecePair, overlay, positive_pieces
from hellsym.model import AnyModel, Design, Model, require_density, require_one_variable
from hellsym.model.declaration import require_model
from hellsym.model.layout import Region, layout, layout_in, where
from hellsym.model.ranges import common_ranges
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.asymptotics.limits import limit_at
from hellsym.symbolic.forms.paper import paper_form
from hellsym.symbolic.integrals.definite import expected, total
from hellsym.symbolic.regimes.pieces import Piece, pieces, within
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import logarithm


@time_limited
def entropy(d: AnyModel, *, timeout: float | None = DEFAULT_TIMEOUT) -> Expr:
    """Shannon's entropy −∫p log p, in nats; a sum for a discrete distribution.

    >>> from sympy import exp, oo, symbols
    >>> x, r = symbols("x r")
    >>> hs.entropy(hs.Model(r*exp(-r*x), x, (0, oo), params={}, known={r: (0, oo)}))
    1 - log(r)
    """
    require_model(d)
    require_density(d, "entropy")
    for law in d.observations:
        if law.atoms and not law.discrete and law.density != 0:
            raise Unsupported(
                f"The distribution has a density and an atom at {next(iter(law.atoms))}, "
                "so it has neither a differential nor a discrete entropy. Use divergence to "
                "compare it with another."
            )
    values = {member: _entropy(member, d.domain) for member in dict.fromkeys(d.members)}
    return paper_form(case_by_case([values[m] for m in d.members], lambda each: Add(*each)))


def _entropy(member: Model | Design, domain: Domain) -> Expr:
    law, design = member.observations[0], member if isinstance(member, Design) else None

    def work(cell: Cell) -> Expr:
        if (value := over_variables([law.declared], cell, lambda r: entropy_of(*r))) is S.NaN:
            raise NoSuchMeasure(
                f"The entropy of {law.density} is ∞ − ∞{where(cell)}. Truncate the distribution."
            )
        return value

    value = answer([with_covariates(Cell(domain), design)], work)
    return value if design is None else sum_over_rows(value, design)


def entropy_of(region: Region) -> Expr:
    """−∫p log p over the pieces, with −w log w for each atom."""
    x, domain, discrete = region.x, region.domain, region.discrete
    parts = [
        (piece, -logarithm(piece.formula, within(x, piece.lo, piece.hi, domain, discrete)))
        for piece in positive_pieces(region)
    ]
    mass = region.lone_mass if len(parts) == 1 else None
    atoms = (-w * logarithm(w, domain) for w in region.atoms.values())
    return total([expected(parts, x, domain, discrete, mass), *atoms], domain)


@time_limited
def density_information(d: Model, *, timeout: float | None = DEFAULT_TIMEOUT) -> Expr:
    """Walker's J = ∫p′²/p, the Fisher information for a shift; ``oo`` if the density has a jump.

    >>> from sympy import exp, oo, symbols
    >>> x = symbols("x")
    >>> hs.density_information(hs.Model(x**3*exp(-x)/6, x, (0, oo), params={}))
    1/2
    >>> hs.density_information(hs.Model(exp(-x), x, (0, oo), params={}))
    oo
    """
    _require_smooth(d, "density_information")

    def work(cell: Cell) -> Expr:
        region = layout(d, cell)
        return information_of(positive_pieces(region), d.x, cell.domain, S.One)

    return paper_form(answer([Cell(d.domain)], work))


@time_limited
def fisher_distance(d1: Model, d2: Model, *, timeout: float | None = DEFAULT_TIMEOUT) -> Expr:
    """Walker's F = ∫p₁ (∂ log p₁ − ∂ log p₂)².

    It is ``oo`` if p₁ has mass where p₂ has none, or if p₁/p₂ jumps inside the support of p₂.

    >>> from sympy import exp, oo, symbols
    >>> x, y = symbols("x y")
    >>> slow = hs.Model(exp(-x), x, (0, oo), params={})
    >>> hs.fisher_distance(slow, hs.Model(3*exp(-3*y), y, (0, oo), params={}))
    4
    """
    for d in (d1, d2):
        _require_smooth(d, "fisher_distance")
    domain = common_ranges(d1.domain, d2.domain)
    x = common_variable(d1.x, d2.x, domain.ranges)

    def work(cell: Cell) -> Expr:
        both = overlay(*(layout_in(x, d, cell) for d in (d1, d2)))
        return (
            _fisher_distance_on(both.parts, x, cell.domain, both.lone_mass)
            if both.dominated
            else oo
        )

    return paper_form(answer([Cell(domain)], work))


def _require_smooth(d: Model, name: str) -> None:
    require_model(d)
    require_one_variable(d, name)
    require_density(d, name)
    if not isinstance(d, Model):
        raise Unsupported(f"{name} takes a distribution of one variable. Pass each factor alone.")
    if d.discrete or d.atoms:
        raise Unsupported(
            f"{name} differentiates a density in {d.x}, and this distribution "
            f"{'is discrete' if d.discrete else 'has an atom'}. Use a continuous one, or "
            "fisher(model) for the information about a parameter."
        )


def information_of(
    density: Sequence[Piece], x: Symbol, domain: Domain, mass: Expr | None = None
) -> Expr:
    """J of the function that has these pieces, and is 0 elsewhere. ``mass`` is its integral."""
    parts, reached = [], -oo
    for lo, hi, p in [*density, Piece(oo, oo, S.Zero)]:
        if lo != reached and (lo is oo or reached is -oo or domain.decide(lo - reached)):
            parts.append(PiecePair(reached, lo, S.Zero, S.One))
        if p != 0:
            parts.append(PiecePair(lo, reached := hi, p, S.One))
    return _fisher_distance_on(parts, x, domain, mass if len(density) == 1 else None)


def _fisher_distance_on(
    parts: Sequence[PiecePair], x: Symbol, domain: Domain, mass: Expr | None
) -> Expr:
    """F(p, q), where q is nowhere 0 on the parts."""
    if any(_jumps(left, right, x, domain) for left, right in pairwise(parts)):
        return oo
    terms = []
    for lo, hi, p, q in (part for part in parts if part.p != 0):
        slope = log_derivative(p, x) - log_derivative(q, x)
        # A zero of q that was missed would hide a pole, so here it must be found or refused.
        spans = pieces(1 / q, x, lo, hi, domain)
        terms += [(Piece(start, end, p), slope**2) for start, end, _ in spans]
    return expected(terms, x, domain, mass=mass if len(terms) == 1 else None)


def _jumps(left: PiecePair, right: PiecePair, x: Symbol, domain: Domain) -> bool:
    """Whether p/q has a jump between two parts, at a place where 1/q is integrable."""
    if domain.decide(right.lo - left.hi):
        return False
    sides = (
        (ends(x, left.lo, left.hi, domain)[1], left),
        (ends(x, right.lo, right.hi, domain)[0], right),
    )
    if not all(end.integrable(1 / part.q) for end, part in sides):
        return False
    a, b = (limit_at(part.p / part.q, end) for end, part in sides)
    return oo in (a, b) or not (domain.is_zero(a - b) or domain.decide(a - b) == 0)
