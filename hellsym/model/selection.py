"""Which rows of a design lie in a cell, and sums over them.

A design is analysed once, with the covariates as the last symbols of the domain. Where a sign
depends on them their ranges are cut, and each cell then stands for the rows that lie in it. A cut
may move with the parameters, as z < t does; its rows are chosen inside the sum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sympy import Abs, Add, And, Expr, Piecewise, Pow, S, Symbol, oo
from sympy.logic.boolalg import Boolean

from hellsym.errors import Undecidable
from hellsym.expressions.calculus import gap, is_finite, substitute, symbols_in
from hellsym.numerics.row_table import RowTable, exact_entry
from hellsym.symbolic.regimes.boxes import condition_of
from hellsym.symbolic.regimes.cases import by_cases
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain, Unsettled
from hellsym.symbolic.signs.samples import samples_for_data

_POINTS = 2  # of the parameters, at which a factor must be 0 for a row to count as its zero


class WeightedRows(NamedTuple):
    """The rows of a design that have a positive weight."""

    rows: RowTable
    covariates: tuple[Symbol, ...]
    weight: Symbol
    """The column of the weights."""

    def ends_taken(self, z: Symbol, *ends: Expr) -> list[tuple[Symbol, Expr]]:
        """The ends of a covariate's range on which some row lies, as ``Domain.closed`` has them."""
        fixed = (e for e in ends if e not in (oo, -oo) and symbols_in(e).issubset(self.covariates))
        return [(z, end) for end in fixed if (self.rows.values(z - end) == 0).any()]


@dataclass(frozen=True)
class Selection:
    """The rows that lie in a cell."""

    table: WeightedRows
    cell: Cell

    @cached_property
    def condition(self) -> Boolean:
        """What singles the rows out. A row that lies on a moving cut goes with those below it."""
        box = {
            symbol: bounds._replace(with_hi=bounds.with_hi or self._moves(bounds.hi))
            for symbol, bounds in self.cell.box.items()
            if symbol in self.table.covariates
        }
        return condition_of(box)

    def _moves(self, formula: Any) -> bool:
        return not symbols_in(formula).issubset(self.table.covariates)

    @property
    def moves(self) -> bool:
        """Whether the choice of rows depends on the parameters or the constants."""
        return self._moves(self.condition)

    @cached_property
    def mask(self) -> Any:
        """The rows that lie in the cell, or may do so if it moves."""
        fixed = (part for part in And.make_args(self.condition) if not self._moves(part))
        return self.table.rows.holds(And(*fixed))

    @cached_property
    def rows(self) -> RowTable:
        """The table of those rows."""
        return self.table.rows.where(self.mask)

    def is_empty(self) -> bool:
        """Whether no row has a share in the cell."""
        if any(map(self._moves, (self.cell.values.get(z, S.Zero) for z in self.table.covariates))):
            return True  # a row is on a moving cut for a set of parameters of measure zero
        if not self.mask.any():
            return True
        return any(self.cell.domain.nonnegative(-margin) for margin in self._margins())

    def _margins(self) -> Iterator[Expr]:
        """For each moving bound, how far inside it the innermost row lies."""
        for z in self.table.covariates:
            lo, hi = self.cell.cuts.get(z, (-oo, oo))
            column = self.rows.columns[z]
            if self._moves(lo) and symbols_in(lo).isdisjoint(self.table.covariates):
                yield exact_entry(column.max()) - lo
            if self._moves(hi) and symbols_in(hi).isdisjoint(self.table.covariates):
                yield hi - exact_entry(column.min())

    def require_rows(self, outer: Domain) -> None:
        """Raise ``Unsettled`` unless a moving cell holds a row whatever the parameters are."""
        margins = list(self._margins())
        if len(margins) != 1 or sum(map(self._moves, And.make_args(self.condition))) > 1:
            raise Undecidable(
                f"The order of d² depends on whether a row has {self.condition}. Declare ranges "
                "on which that is settled for each row, or join the rows with independent(...)."
            )
        outer.decide(margins[0])

    def zeros(self, formula: Expr, rows: RowTable | None = None) -> dict[Expr, Any]:
        """The factors of a formula that vanish on some of the rows, each with its mask."""
        found, domain, rows = {}, self.cell.domain, rows or self.rows
        for base in _factors(formula):
            if not symbols_in(base).isdisjoint(self.table.covariates) and domain.sign(base) is None:
                others = symbols_in(base).difference(self.table.covariates)
                mask = rows.counts >= 0  # every row, until it is seen not to be a zero
                for point in samples_for_data(domain, _POINTS) if others else [{}]:
                    if mask.any():
                        values = rows.where(mask).values(base, {s: float(point[s]) for s in others})
                        mask[mask.copy()] = values == 0
                found[base] = mask
        return {base: mask for base, mask in found.items() if mask.any()}

    def vanishes(self, formula: Expr) -> bool:
        """Whether a formula is 0 on every one of the rows."""
        # Each row may cost an integral, so a few are tried first.
        for rows in (self.rows.extremes(), self.rows):
            if not (masks := self.zeros(formula, rows)) or not all(sum(masks.values())):  # type: ignore[arg-type]
                return False
        return all(self._is_zero_on(self.rows.where(mask), base) for base, mask in masks.items())

    def _is_zero_on(self, rows: RowTable, base: Expr) -> bool:
        """Floats cannot tell: exp(−bz) − exp(−cz) is 0 in them, if z is large beside 1/b."""
        if symbols_in(base).issubset(self.table.covariates):
            return True
        rows = rows.distinct(symbols_in(base))
        values = (substitute(base, rows.point(k)) for k in range(len(rows)))
        return all(map(self.cell.domain.vanishes, values))

    def separate_zeros(self, formula: Expr) -> None:
        """Raise ``Unsettled`` so that the rows on which a formula is 0 get a cell of their own."""
        for base, mask in self.zeros(formula).items():
            z, *others = symbols_in(base).intersection(self.table.covariates)
            raise Unsettled(base if others else z - exact_entry(self.rows.columns[z][mask][0]))

    def separate_if_zero(self, formula: Expr) -> None:
        """The same, but only for a formula that is 0 on all of the rows."""
        if self.vanishes(formula):
            self.separate_zeros(formula)

    def separate_poles(self, formula: Expr) -> None:
        """The same for the rows on which a formula divides by 0."""
        for power in sorted(formula.atoms(Pow), key=str):
            inside = symbols_in(power.base).issubset(self.cell.domain.ranges)
            if inside and power.exp.could_extract_minus_sign():
                self.separate_zeros(power.base)

    def describe(self) -> str:
        """The first of the rows, for a message."""
        return ", ".join(f"{z} = {self.rows.columns[z][0]:.15g}" for z in self.table.covariates)

    def is_apart(self, other: "Selection") -> bool:
        """Whether two cells are known to share no row."""
        if not (self.mask & other.mask).any():
            return True
        return any(
            a.cell.domain.nonnegative(gap(a.cell.cuts[z][1], b.cell.cuts[z][0]))
            for a, b in ((self, other), (other, self))
            for z in self.table.covariates
            if z in a.cell.cuts and z in b.cell.cuts
            if self._moves(a.cell.cuts[z][1]) and self._moves(b.cell.cuts[z][0])
        )


def _factors(formula: Expr) -> Iterator[Expr]:
    """The parts at whose zeros a product is zero."""
    numerator = formula.is_Pow and not formula.exp.could_extract_minus_sign()
    if formula.is_Mul or numerator or isinstance(formula, Abs):
        for part in formula.args if formula.is_Mul else formula.args[:1]:
            yield from _factors(part)
    elif not formula.is_Pow:
        yield formula


def sum_over_selections(terms: Sequence[tuple[Selection, Expr]], nonnegative: bool = False) -> Expr:
    """The sum of each formula over its rows. Cells that can share a formula share one sum.

    The formulas may be known to be ``nonnegative``, as the mean of a square is.
    """
    groups: list[tuple[Expr, list[Selection]]] = []
    for selection, formula in sorted(terms, key=lambda term: len(term[0].cell.values)):
        for shared, members in groups:
            if _can_join(selection, formula, shared, members):
                members.append(selection)
                break
        else:
            groups.append((formula, [selection]))
    return Add(*(_sum_of_group(formula, members, nonnegative) for formula, members in groups))


def _can_join(selection: Selection, formula: Expr, shared: Expr, members: list[Selection]) -> bool:
    if selection.table != members[0].table or not all(map(selection.is_apart, members)):
        return False
    if formula == shared:
        return True
    values = selection.cell.values
    there = substitute(shared, values)
    return bool(values) and is_finite(there) and selection.cell.domain.is_zero(there - formula)


def _sum_of_group(formula: Expr, members: list[Selection], nonnegative: bool) -> Expr:
    if formula == 0 or all(member.vanishes(member.cell.put(formula)) for member in members):
        return S.Zero
    table = members[0].table
    chosen = by_cases([*((S.One, member.condition) for member in members), (S.Zero, S.true)])
    condition = chosen.args[0].cond if isinstance(chosen, Piecewise) else S.true

    def is_nonnegative(part: Expr) -> bool:
        part = substitute(part, {table.weight: S.One})
        if nonnegative and all(
            m.cell.domain.sign(m.cell.put(formula / part)) == 1 for m in members
        ):
            return True
        signs = [m.cell.domain.nonnegative(m.cell.put(part)) for m in members]
        return all(signs) and not all(m.vanishes(part) or m.cell.put(part) == 0 for m in members)

    weight = table.rows.constants.get(table.weight, table.weight)
    from hellsym.numerics.rows import row_sum  # only a design needs it

    return row_sum(weight * formula, table.rows, condition, is_nonnegative)
