"""Whether the formulas of two cells are one function, and whether they meet at a cut."""

import math
from collections.abc import Sequence
from functools import lru_cache

from sympy import Basic, Derivative, Expr, Mul, Pow, Subs, Symbol, log
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.arithmetic import power, subtract
from hellsym.expressions.calculus import gap, is_finite, size, substitute, symbols_in
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.quadrature.plain import plain_values
from hellsym.symbolic.asymptotics.limits import limit
from hellsym.symbolic.regimes.boxes import Box, Gaps
from hellsym.symbolic.regimes.splitting import Branch, Cell
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.residues import cancels
from hellsym.symbolic.signs.zero import has_opaque

Fields = tuple[Expr, ...]

_CLOSE = 1e-4  # relative gap that rules equality out; wide, since bare floats may lose digits
_LONGEST_CHECKED = 1500  # leaves; longer formulas stay apart unless algebra joins them
_LONGEST_LIMIT = 150  # leaves; a longer formula with a 0/0 at a cut is not expanded there


def can_stand_for(ours: Expr, theirs: Expr, cell: Cell) -> bool:
    """Whether one formula may replace the cell's own: equal there, and real in every part."""
    if ours == theirs:
        return True
    if not _is_defined(ours, tuple(cell.values.items())):
        return False
    ours, domain = cell.put(ours), cell.domain
    if ours == theirs:
        return True
    if ours.has(ExprWithLimits) or theirs.has(ExprWithLimits) or not is_finite(ours):
        return False
    return _are_equal(ours, theirs, domain) and _is_real_like(ours, theirs, domain)


def _are_equal(ours: Expr, theirs: Expr, domain: Domain) -> bool:
    if cancels(excess := subtract(ours, theirs)):
        return True
    same_size = cancels(subtract(power(ours, 2), power(theirs, 2)))
    if same_size and _sign_of_product(ours, theirs, domain) == 1:
        return True
    if size(excess) > _LONGEST_CHECKED or has_opaque(excess):
        return False
    return _are_close(ours, theirs, domain) and bool(domain.vanishes(excess))


def _sign_of_product(ours: Expr, theirs: Expr, domain: Domain) -> int:
    """The sign of their product wherever its roots are real; 0 if that is not proved."""
    factors = (*Mul.make_args(ours), *Mul.make_args(theirs))
    plain = (f for f in factors if not f.is_Pow or domain.is_integer(f.exp))
    return math.prod(domain.sign(f) or int(domain.nonnegative(f)) for f in plain)


def _are_close(ours: Expr, theirs: Expr, domain: Domain) -> bool:
    """A quick look at one point, which also finds a formula that is not real there."""
    if not symbols_in(ours).union(symbols_in(theirs)).issubset(domain.ranges):
        return True
    (point,) = domain.samples(1)
    (value,), (wanted,) = plain_values(ours, [point]), plain_values(theirs, [point])
    if not math.isfinite(wanted):
        value, wanted = evaluate(ours, point), evaluate(theirs, point)
    return bool(abs(value - wanted) <= _CLOSE * abs(wanted))


@lru_cache(maxsize=4096)
def _is_defined(expr: Basic, values: tuple[tuple[Symbol, Expr], ...]) -> bool:
    """Whether every part of a formula is finite at some values, before any can cancel."""
    if isinstance(expr, ExprWithLimits | Derivative | Subs) or symbols_in(expr).isdisjoint(
        dict(values)
    ):
        return True
    parts = all(_is_defined(arg, values) for arg in sorted(expr.args, key=size))
    harmless = expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Rational and expr.exp > 0)
    costly = expr.has(Derivative)  # SymPy is slow to put values into one
    return parts and (harmless or costly or is_finite(substitute(expr, dict(values))))


def _is_real_like(ours: Expr, theirs: Expr, domain: Domain) -> bool:
    """Whether a formula that equals a real one at some points is real at all of them."""
    roots = {power for power in ours.atoms(Pow) if not domain.is_integer(power.exp)}
    doubtful = [power for power in roots if not domain.nonnegative(power.base)]
    if not all(domain.nonnegative(each.args[0]) for each in ours.atoms(log)):
        return False
    if len(doubtful) != 1 or doubtful[0] not in Mul.make_args(ours):
        return not doubtful
    # This root equals theirs over our other factors, so it is real if none of them changes sign.
    return _sign_of_product(ours, theirs, domain) != 0


def closed_boxes(branches: Sequence[Branch[Fields]], gaps: Gaps, close_all: bool) -> list[Box]:
    """Each cell's bounds, closed at those ``gaps`` where the formulas on the two sides meet.

    A gap goes to the cells above it, unless only the formulas below have a value there.
    """

    def have_values(side: list[int], symbol: Symbol, place: Expr) -> bool:
        return all(_is_defined(f, ((symbol, place),)) for k in side for f in branches[k].result)

    boxes = [branch.cell.box for branch in branches]
    for symbol, place in gaps:
        below, above = (
            [k for k, b in enumerate(branches) if _has_face(b.cell, symbol, place, end)]
            for end in (1, 0)
        )
        orders = [branches[k].order for k in above]
        if not (close_all or any(branches[k].order in orders for k in below)):
            continue
        lower = have_values(below, symbol, place) and not have_values(above, symbol, place)
        for k in below if lower else above:
            rivals = [branches[other] for other in (above if lower else below)]
            rivals = [b for b in rivals if _overlap(branches[k].cell, b.cell, symbol, place)]
            met = close_all or all(_meet(branches[k], b, symbol, place) for b in rivals)
            if rivals and met:
                end = {"with_hi" if lower else "with_lo": True}
                boxes[k][symbol] = boxes[k][symbol]._replace(**end)
    return boxes


def _has_face(cell: Cell, symbol: Symbol, place: Expr, end: int) -> bool:
    """Whether a cell's lower (0) or upper (1) end in a real symbol is the cut."""
    real = symbol in cell.domain.ranges and symbol not in cell.domain.integers
    return real and not cell.inset and symbol in cell.cuts and cell.cuts[symbol][end] == place


def _overlap(first: Cell, second: Cell, symbol: Symbol, place: Expr) -> bool:
    """Whether two cells may share a part of the cut."""
    face = first.domain.given(symbol, place)
    for other in (first.cuts.keys() & second.cuts.keys()) - {symbol}:
        ours, theirs = first.cuts[other], second.cuts[other]
        margins = (gap(ours[0], theirs[1]), gap(theirs[0], ours[1]))
        if ours != theirs and any(
            face.nonnegative(-substitute(margin, {symbol: place})) for margin in margins
        ):
            return False
    return True


def _meet(first: Branch[Fields], second: Branch[Fields], symbol: Symbol, place: Expr) -> bool:
    if first.order != second.order:
        return False
    face = first.cell.domain.given(symbol, place)
    for ours, theirs in zip(first.result, second.result, strict=True):
        if ours == theirs:
            continue
        a = _at_cut(first.cell.put(ours), first.cell, symbol, place)
        b = None if a is None else _at_cut(second.cell.put(theirs), second.cell, symbol, place)
        if a is None or b is None or not _are_equal(first.cell.put(a), first.cell.put(b), face):
            return False
    return True


def _at_cut(formula: Expr, cell: Cell, symbol: Symbol, place: Expr) -> Expr | None:
    """The finite value that a formula tends to at one end of its cell."""
    if _is_defined(formula, ((symbol, place),)):
        value = substitute(formula, {symbol: place})
    elif size(formula) > _LONGEST_LIMIT:
        return None
    else:
        value = limit(formula, symbol, place, cell.domain)
    return value if value is not None and is_finite(value) else None
