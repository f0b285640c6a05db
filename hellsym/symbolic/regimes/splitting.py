"""Splitting the ranges wherever a sign that matters changes.

Work on a domain asks for signs with ``Domain.decide``. When one is not settled, the range of the
last symbol involved is cut at a root, and the work starts again on each part. The same device
gives the regimes of a known constant, the ranges on which break points keep their order, and,
applied to x, the smooth pieces of a density.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from sympy import Abs, Expr, Max, Min, Symbol, oo
from sympy.logic.boolalg import Boolean

from hellsym.errors import InvalidModel, Undecidable, Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.regimes.boxes import Box, Enclosure, condition_of
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.signs.domain import Domain, Point, Range, Unsettled
from hellsym.symbolic.signs.roots import cut

T = TypeVar("T")

MOST_REGIMES = 200
_HINT_POINTS, _HINT_HALVINGS = 32, 40  # to find a change of sign that a refusal can name


@dataclass(frozen=True)
class Cell:
    """A part of a domain."""

    domain: Domain
    cuts: Mapping[Symbol, Range] = field(default_factory=dict, hash=False)
    """The bounds that cuts have added. Equal bounds fix a symbol, which then leaves the domain."""
    inset: bool = field(default=False, kw_only=True)
    """Whether this is a slice through another cell, over which it takes precedence."""

    @cached_property
    def values(self) -> dict[Symbol, Expr]:
        """The symbols that are fixed, in terms of those that are not."""
        values: dict[Symbol, Expr] = {}
        for symbol, (lo, hi) in self.cuts.items():
            if lo == hi:
                values = {s: substitute(v, {symbol: lo}) for s, v in values.items()}
                values[symbol] = substitute(lo, values)
        return values

    def put(self, expr: Expr) -> Expr:
        """``expr`` with the values of the fixed symbols."""
        return substitute(expr, self.values) if self.cuts else expr

    def completed(self, points: list[Point]) -> list[Point]:
        """Points of the domain, with the fixed symbols too."""
        values = self.values.items()
        return [point | {s: substitute(value, point) for s, value in values} for point in points]

    def fixed(self, symbol: Symbol, value: Expr) -> "Cell":
        """The slice on which a symbol has a value."""
        cuts = {other: ends for other, ends in self.cuts.items() if other != symbol}
        return Cell(
            self.domain.given(symbol, value), {**cuts, symbol: (value, value)}, inset=self.inset
        )

    @property
    def box(self) -> Box:
        """The bounds on each symbol that was cut."""
        return {s: Enclosure(lo, hi, lo == hi, lo == hi) for s, (lo, hi) in self.cuts.items()}

    @cached_property
    def condition(self) -> Boolean:
        """What singles this cell out within the declared ranges."""
        return condition_of(self.box)


class Branch(NamedTuple, Generic[T]):
    """What some work gave on one cell."""

    cell: Cell
    result: T
    order: object = None
    """For a leading term, its order. Where two orders cross the terms add, though they may meet."""


def regimes(
    domain: Domain | Cell, work: Callable[[Cell], T], generic: Collection[Symbol] = ()
) -> list[Branch[T]]:
    """Do ``work`` on as few cells as its questions of sign allow, from left to right.

    A ``generic`` symbol, such as a parameter, gets no cell for the single value at a cut. Nor does
    a real constant if the model is invalid at that value alone, as where its density is 0/0,
    or if the value is a closed end of its range and the work is refused there.

    >>> from sympy.abc import b
    >>> for branch in regimes(Domain({b: (0, oo)}), lambda c: c.domain.decide(c.put(b**2 - 4))):
    ...     print(branch.cell.condition, branch.result)
    b < 2 -1
    Eq(b, 2) 0
    b > 2 1
    """
    whole = domain if isinstance(domain, Cell) else Cell(domain)
    pending = _with_closed_ends(whole, generic)[::-1]
    done: list[Branch[T]] = []
    while pending:
        cell = pending.pop()
        try:
            cell = _without_corners(cell)
            done.append(Branch(cell, work(cell)))
        except Unsettled as doubt:
            if len(done) + len(pending) > MOST_REGIMES:
                raise Undecidable(
                    f"The ranges fall into more than {MOST_REGIMES} regimes. {doubt}"
                ) from None
            pending += reversed(_parts(cell, doubt.expr, generic))
        except InvalidModel:
            if cell.values.keys() <= whole.values.keys() | whole.domain.integers:
                raise
        except (Undecidable, Unsupported):
            if not set(cell.values.items()).intersection(whole.domain.closed):
                raise
    return done


def _with_closed_ends(cell: Cell, generic: Collection[Symbol]) -> list[Cell]:
    """The cell as open cells: one for its inside, and one for each end that a constant may take."""
    if not cell.domain.closed:
        return [cell]
    (symbol, end), *others = cell.domain.closed
    inside = replace(cell, domain=cell.domain.replaced(closed=others))
    parts = [inside]
    if symbol not in generic:
        below, above = cell.cuts.get(symbol, (-oo, oo))
        lowest = end == cell.domain.ranges[symbol][0]
        rest = replace(inside, cuts={**cell.cuts, symbol: (end, above) if lowest else (below, end)})
        parts = [inside.fixed(symbol, end), rest][:: 1 if lowest else -1]
    return [each for part in parts for each in _with_closed_ends(part, generic)]


def _without_corners(cell: Cell) -> Cell:
    """The cell with the branch chosen of each Max, Min or Abs in the end of a range."""
    domain = cell.domain
    for symbol, ends in domain.ranges.items():
        if any(not end.is_Atom and end.has(Abs, Max, Min) for end in ends):
            domain = domain.extended(symbol, *(resolve(end, domain) for end in ends))
    return cell if domain is cell.domain else replace(cell, domain=domain)


def _parts(cell: Cell, expr: Expr, generic: Collection[Symbol]) -> list[Cell]:
    """The cell, cut at a root of ``expr`` or of a formula whose sign that root depends on."""
    domain = cell.domain
    while True:
        if not symbols_in(expr) or not symbols_in(expr).issubset(domain.ranges):
            raise Undecidable(str(Unsettled(expr)))
        symbol = domain.last(expr)
        try:
            root = cut(expr, symbol, domain)
            break
        except Unsettled as earlier:
            expr = earlier.expr
        except Unsupported:
            raise Undecidable(f"{Unsettled(expr)}{_hint(expr, symbol, domain)}") from None
    (lo, hi), (below, above) = domain.ranges[symbol], cell.cuts.get(symbol, (-oo, oo))
    parts = [
        Cell(domain.extended(symbol, *ends), {**cell.cuts, symbol: cuts}, inset=cell.inset)
        for ends, cuts in (((lo, root), (below, root)), ((root, hi), (root, above)))
    ]
    may_be_whole = symbols_in(root) or domain.is_integer(root)
    if may_be_whole if symbol in domain.integers else symbol not in generic:
        parts.insert(1, cell.fixed(symbol, root))
    return [kept for part in parts if (kept := _of_integers(part, symbol)) is not None]


def _of_integers(cell: Cell, symbol: Symbol) -> Cell | None:
    """A range of whole numbers may hold one of them, or none."""
    if any(value.is_Rational for value in cell.domain.whole):
        return None
    if symbol not in cell.domain.integers:
        return cell
    first, last, _ = cell.domain.ends(symbol)
    sign = cell.domain.sign(last - first)
    return None if sign == -1 else cell.fixed(symbol, first) if sign == 0 else cell


def _hint(expr: Expr, symbol: Symbol, domain: Domain) -> str:
    """Where a formula in one symbol is seen to change sign."""
    if len(symbols_in(expr)) > 1:
        return ""
    places = sorted(float(point[symbol]) for point in domain.samples(_HINT_POINTS))

    def positive(place: float) -> bool:
        return bool(evaluate(expr, {symbol: place}) > 0)

    for lo, hi in pairwise(places):
        if positive(lo) != positive(hi):
            for _ in range(_HINT_HALVINGS):
                middle = (lo + hi) / 2
                lo, hi = (middle, hi) if positive(middle) == positive(lo) else (lo, middle)
            return f" It changes sign near {symbol} = {lo:.6g}: keep {symbol} to one side of that."
    return ""
