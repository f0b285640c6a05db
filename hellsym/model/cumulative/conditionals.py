"""Any observation as a chain of distributions of one variable, each given the earlier ones.

The last variable is integrated out first. What is left at the end is the total mass: 1, or the
expected number of events of a Poisson process.
"""

from dataclasses import replace

from sympy import Add, Expr, S

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import with_own_variables
from hellsym.model.arguments import Declared
from hellsym.model.cumulative.tails import piece_mass
from hellsym.model.layout import Region, layout
from hellsym.model.parametric import Observation
from hellsym.numerics.unevaluated import Integral, Sum
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.integrals.definite import holds_integral
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import within
from hellsym.symbolic.regimes.splitting import Branch, regimes


class Conditional(Observation):
    """The law of the last variable of a declaration. The earlier ones count as parameters."""

    regions: tuple[Region, ...]
    marginal: Expr
    """The density of the earlier variables."""

    def __init__(self, joint: Declared) -> None:
        *earlier, last = joint.extents
        domain = joint.domain
        for x, lo, hi, discrete in earlier:
            domain = within(x, lo, hi, domain, discrete)
        params = (*joint.params, *(extent.symbol for extent in earlier))
        self._declare(
            joint._replace(extents=(last,), domain=domain, params=params, intensity=False)
        )
        laid = [branch.result for branch in regimes(domain, lambda c: layout(self, c), params)]
        masses = [Branch(region.cell, _mass_of(region)) for region in laid]
        regions = (
            _divided(r, m.result) for r, m in zip(laid, masses, strict=True) if m.result != 0
        )
        self._set(regions=tuple(regions), marginal=joined(masses))


def _mass_of(region: Region) -> Expr:
    x, domain, discrete = region.x, region.domain, region.discrete
    parts = (piece_mass(piece, x, domain, discrete) for piece in region.pieces)
    return with_own_variables(Add(*parts, *region.atoms.values()))


def _divided(region: Region, mass: Expr) -> Region:
    pieces = tuple(piece._replace(formula=piece.formula / mass) for piece in region.pieces)
    atoms = {place: weight / mass for place, weight in region.atoms.items()}
    return replace(region, pieces=pieces, atoms=atoms, mass=S.One)


@remembered(maxsize=64)
def conditionals(model: Observation) -> list[Conditional]:
    """The law of each variable given the earlier ones, from the first to the last."""
    declared, chain = model.declared, list[Conditional]()
    while declared.extents:
        x = declared.extents[-1].symbol
        if holds_integral(declared.density, x):
            raise Unsupported(
                f"The marginal density of {x} has no closed form, so {x} cannot be drawn. List "
                "the variables in another order, so that the later ones can be integrated out."
            )
        chain.insert(0, Conditional(declared))
        declared = declared._replace(density=chain[0].marginal, extents=declared.extents[:-1])
    return chain


def total(model: Observation) -> Expr:
    """The whole mass: for an intensity, the expected number of events.

    >>> from sympy import oo
    >>> from sympy.abc import a, x
    >>> total(hs.Model(a * x, x, (0, 4), params={a: (0, oo)}, intensity=True))
    8*a
    """
    if not model.intensity:
        return S.One
    try:
        return conditionals(model)[0].marginal
    except (Unsupported, Undecidable):
        if len(model.variables) == 1:
            raise
    mass = model.density
    for x, lo, hi, discrete in reversed(model.declared.extents):
        mass = (Sum if discrete else Integral)(mass, (x, lo, hi))
    return mass
