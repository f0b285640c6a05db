"""From what was declared to a distribution: normalising, checking, and reading the support."""

from contextlib import suppress
from typing import NamedTuple

from sympy import Expr

from hellsym.errors import InvalidModel, Undecidable, Unsupported
from hellsym.expressions.calculus import with_own_variables
from hellsym.model.arguments import Declared
from hellsym.model.checks import check_finite_and_positive, normalisers, require_atoms_apart
from hellsym.model.layout import Region, where
from hellsym.model.mass import check_mass, is_over_its_own_mass, require_unit_mass, total_mass
from hellsym.model.nested import joint_mass, nested_layout, occupied_extents
from hellsym.model.scopes import Scope
from hellsym.symbolic.evidence import NumericalCheck, recording
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes


class Validated(NamedTuple):
    """What the checks leave."""

    declared: Declared
    checks: tuple[NumericalCheck, ...]
    doubt: Unsupported | Undecidable | None
    """Why the checks could not be made. Whatever needs the break points will refuse with it."""


def validated(declared: Declared, normalize: bool, read_support: bool, proved: bool) -> Validated:
    """Refuse what is not a distribution, or an intensity, on the whole of its ranges.

    If the mass and the signs are ``proved`` already, they are not searched for defects again.
    """
    with recording() as checks:
        if read_support and len(declared.extents) > 1:  # first, as the checks then cut less
            with suppress(Unsupported, Undecidable):
                declared, read_support = _with_support_read(declared), False
        if normalize:
            declared = _normalised(declared)
        try:
            if not normalize:
                declared = _checked(declared, proved)
            if read_support:
                declared = _with_support_read(declared)
            require_atoms_apart(declared)
        except (Unsupported, Undecidable) as doubt:
            return Validated(declared, tuple(checks), type(doubt)(*doubt.args))
    return Validated(declared, tuple(checks), None)


def regions_of(declared: Declared) -> tuple[Region, ...]:
    """For one variable: the ranges, split so that the break points keep one order on each part."""
    branches = regimes(declared.domain, lambda cell: _region(declared, cell), declared.params)
    return tuple(branch.result for branch in branches)


def _region(declared: Declared, cell: Cell) -> Region:
    region = nested_layout(declared, Scope(cell)).region
    assert region is not None
    return region


def _checked(declared: Declared, proved: bool) -> Declared:
    """The same, with the knowledge that its normalisers are positive."""
    unchecked = declared.intensity or proved
    if len(declared.extents) > 1:
        for branch in _masses(declared):
            if not unchecked:
                require_unit_mass(branch.result, branch.cell)
        return declared
    normalised = is_over_its_own_mass(declared)
    for region in (regions := regions_of(declared)):
        for cell in check_finite_and_positive(region, declared.params, signs=not proved):
            if not (unchecked or (normalised and region.pieces)):
                check_mass(region, cell)
    return declared._replace(domain=declared.domain.with_positive(*normalisers(regions)))


def _masses(declared: Declared) -> list[Branch[Expr]]:
    """The total mass on each cell, once the density is seen to be positive and integrable."""
    domain, params = declared.domain, declared.params
    if len(declared.extents) > 1:
        return regimes(domain, lambda cell: joint_mass(declared, cell), params)
    for region in regions_of(declared):
        check_finite_and_positive(region, params)
    return regimes(domain, lambda cell: total_mass(_region(declared, cell), params), params)


def _normalised(declared: Declared) -> Declared:
    masses = _masses(declared)
    for branch in masses:
        if branch.result == 0:
            raise InvalidModel(
                f"The mass of {declared.density} is 0{where(branch.cell)}, so it cannot be "
                "normalised. Check the support and the ranges."
            )
    mass = with_own_variables(joined(masses))
    return declared._replace(
        density=declared.density / mass,
        atoms=tuple((place, weight / mass) for place, weight in declared.atoms),
        domain=declared.domain.with_positive(mass),
    )


def _with_support_read(declared: Declared) -> Declared:
    """Narrow each range to the stretch that has mass, where one formula gives its end."""
    branches = regimes(
        declared.domain, lambda cell: nested_layout(declared, Scope(cell)), declared.params
    )
    if any(branch.cell.values for branch in branches):
        return declared
    return declared._replace(extents=occupied_extents(declared, [b.result for b in branches]))
