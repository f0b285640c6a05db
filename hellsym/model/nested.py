"""A model of several variables, laid out one variable inside another.

The range of the first variable is cut wherever the layout of the later ones changes, and so on
inwards; the last variable is laid out as a model of one variable is. A condition such as
x² + y² < r² becomes ranges in this way, since each question of sign cuts a range at its roots.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sympy import Add, Expr, Symbol, oo

from hellsym.errors import InvalidModel
from hellsym.model.arguments import Declared, Extent
from hellsym.model.checks import check_finite_and_positive
from hellsym.model.iterated import Diverges, Integrand, totals
from hellsym.model.layout import Region, laid_out, resolved_extent, where
from hellsym.model.scopes import Scope
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.splitting import Cell


class Layout(NamedTuple):
    """The variables after those of a scope: the last one's ``region``, or else ``parts``."""

    scope: Scope
    region: Region | None
    parts: tuple["Layout", ...] = ()
    """One for each piece of the next variable's range, from left to right."""

    def leaves(self) -> Iterator[tuple[Scope, Region]]:
        """The layouts of the last variable."""
        if self.region is not None:
            yield self.scope, self.region
        for part in self.parts:
            yield from part.leaves()

    def integrands(self) -> Iterator[Integrand]:
        """Each smooth formula of the density, on a scope that holds all the variables."""
        for scope, region in self.leaves():
            for lo, hi, formula in region.pieces:
                yield Integrand(scope.extended(Extent(region.x, lo, hi, region.discrete)), formula)


@remembered(maxsize=256)
def nested_layout(declared: Declared, scope: Scope) -> Layout:
    """Lay out the variables that a scope does not hold yet."""
    extent, *later = declared.extents[len(scope.variables) :]
    if not later:
        return Layout(scope, laid_out(declared, scope.cell))
    inner = scope.extended(resolved_extent(extent, scope.cell))
    parts = inner.split(lambda part: nested_layout(declared, part), [extent.symbol])
    for part, _ in parts:
        part.extent(extent.symbol)  # which refuses a discrete range that is cut between integers
    return Layout(scope, None, tuple(layout for _, layout in parts))


def occupied_extents(declared: Declared, layouts: Sequence[Layout]) -> tuple[Extent, ...]:
    """The ranges without the stretches at their ends that have no mass, where all layouts agree."""
    extents = []
    for extent in declared.extents:
        spans = [span for layout in layouts for span in _occupied(layout, extent.symbol)]
        lo = _common_end([(cell, lo) for cell, lo, _ in spans], extent.lo)
        hi = _common_end([(cell, hi) for cell, _, hi in spans], extent.hi)
        extents.append(extent._replace(lo=lo, hi=hi))
    return tuple(extents)


def _common_end(ends: Sequence[tuple[Cell, Expr]], declared: Expr) -> Expr:
    """The formula that gives an end on every cell, or else the declared one."""
    fits = (end for _, end in ends if all(cell.put(end) == other for cell, other in ends))
    return next(fits, declared)


def _occupied(layout: Layout, x: Symbol) -> Iterator[tuple[Cell, Expr, Expr]]:
    """The first and last place with mass of one variable, for each piece of the earlier ones."""
    cell = layout.scope.cell
    if layout.region is not None:
        if found := layout.region.pieces:
            yield cell, found[0].lo, found[-1].hi
        elif layout.region.atoms:
            yield cell, -oo, oo
    elif parts := [part for part in layout.parts if any(part.integrands())]:
        if parts[0].scope.variables[-1] == x:
            yield cell, parts[0].scope.extent(x).lo, parts[-1].scope.extent(x).hi
        else:
            yield from (span for part in parts for span in _occupied(part, x))


def joint_mass(declared: Declared, cell: Cell) -> Expr:
    """The total mass. Refuses a density that is negative somewhere, and an infinite mass."""
    layout = nested_layout(declared, Scope(cell))
    for scope, region in layout.leaves():
        check_finite_and_positive(region, [*declared.params, *scope.variables])
    try:
        masses = [mass for each in layout.integrands() for _, mass in totals(each)[0]]
    except Diverges as divergence:
        raise InvalidModel(
            f"The mass is infinite{where(cell)}: the integral of {declared.density} {divergence}. "
            "Check support=, or narrow the ranges."
        ) from None
    return tidy(Add(*masses), cell.domain)
