"""One inequality, solved for one parameter.

The roots come from the sign prover, which finds all of them or refuses. Where their places depend
on the data, as the side of a bound depends on the sign of a design point, the answer is by cases.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from sympy import (
    Abs,
    Dummy,
    Expr,
    Function,
    Max,
    Min,
    Piecewise,
    S,
    Symbol,
    oo,
)

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import derivative, symbols_in
from hellsym.functions import is_sayable
from hellsym.numerics.arrays import on_arrays
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Unsettled
from hellsym.symbolic.signs.roots import crossings


class Crossing(Function):  # type: ignore[misc]
    """Crossing(g, s, lo, hi): where g, which rises with s, passes 0; lo or hi if it never does."""

    is_commutative = True

    @property
    def free_symbols(self) -> set[Symbol]:
        g, s, lo, hi = self.args
        return set((g.free_symbols - {s}) | lo.free_symbols | hi.free_symbols)

    @property
    def bound_symbols(self) -> list[Symbol]:
        return [self.args[1]]

    def array_form(self) -> tuple[Callable[..., Any], list[Expr]]:
        """By bisection, down to neighbouring floats."""
        g, s, lo, hi = self.args
        others = sorted(symbols_in(g) - {s}, key=Symbol.sort_key)
        margin = on_arrays(g, [s, *others])

        def bisect(*arrays: Any) -> Any:
            lo, hi, *values = np.broadcast_arrays(*arrays)
            while True:
                # An infinite end is approached by doubling.
                above = np.where(np.isinf(lo), 0, lo + 1 + abs(lo))
                middle = np.where(np.isinf(lo), hi - 1 - abs(hi), lo / 2 + hi / 2)
                middle = np.where(np.isinf(hi), above, middle)
                if not np.any(going := (lo < middle) & (middle < hi)):
                    return np.where(np.isinf(lo), lo, hi)
                past = margin(middle, *values) > 0
                lo, hi = np.where(going & ~past, middle, lo), np.where(going & past, middle, hi)

        return bisect, [lo, hi, *others]


def solved(g: Expr, s: Symbol, domain: Domain, earlier: Collection[Symbol]) -> list[Expr]:
    """g > 0 as lo < s < hi and rest > 0, case by case in the data and the earlier parameters."""

    def work(cell: Cell) -> tuple[Expr, Expr, Expr]:
        if s in cell.cuts:
            raise _refusal(g, s)
        return _interval(_branch(cell.put(g), cell.domain), s, cell.domain, earlier)

    try:
        branches = regimes(domain, work, generic=[*earlier, s])
    except Undecidable:
        raise _refusal(g, s) from None
    # Equalities go first, as they are tested with a tolerance.
    *first, last = sorted(branches, key=lambda branch: -len(branch.cell.values))
    return [
        Piecewise(*((b.result[k], b.cell.condition) for b in first), (last.result[k], True))
        for k in range(3)
    ]


def _branch(g: Expr, domain: Domain) -> Expr:
    return resolve(g, domain) if g.has(Piecewise, Max, Min, Abs) else g


def _interval(
    g: Expr, s: Symbol, domain: Domain, earlier: Collection[Symbol]
) -> tuple[Expr, Expr, Expr]:
    if s not in symbols_in(g) or domain.sign(g) is not None:
        return -oo, oo, g if s not in symbols_in(g) else S(domain.sign(g))
    lo, hi = domain.ranges[s]
    try:
        lead, multiplicities = crossings(g, s, domain)
    except (Unsupported, Unsettled) as doubt:
        if isinstance(doubt, Unsettled) and symbols_in(doubt.expr).isdisjoint([*earlier, s]):
            raise
        return _numerically(g, s, domain, earlier)
    roots = [root for root, k in multiplicities.items() if k % 2]
    if not all(map(is_sayable, roots)):
        return _numerically(g, s, domain, earlier)
    for decide in (domain.nonnegative, lambda e: domain.nonnegative(e) or domain.decide(e) > 0):
        for root in list(roots):
            if lo is not -oo and decide(lo - root):
                roots.remove(root)
            elif hi is not oo and decide(root - hi):
                roots.remove(root)
                lead = -lead
        if not roots:
            return -oo, oo, lead
        if len(roots) == 1:
            return (roots[0], oo, S.One) if domain.decide(lead) > 0 else (-oo, roots[0], S.One)
        if len(roots) == 2 and domain.decide(lead) < 0:
            first, second = roots if decide(roots[1] - roots[0]) else roots[::-1]
            if decide(second - first):
                return first, second, S.One
    raise Unsupported(
        f"The data need {_shown(g)} > 0, which holds on separate intervals of {s}, and a sampler "
        f"cannot cross from one to another. Narrow the range of {s} to one of them."
    )


def _numerically(
    g: Expr, s: Symbol, domain: Domain, earlier: Collection[Symbol]
) -> tuple[Expr, Expr, Expr]:
    """An end that has no inverse in closed form, but is monotone, is left to bisection."""
    span = domain.ranges[s]
    slope = domain.sign(derivative(g, s))
    if not slope or any(symbols_in(e) & {*earlier} for e in (g, *span)):
        raise _refusal(g, s)
    place = Dummy("place")
    root = Crossing(slope * g.xreplace({s: place}), place, *span)
    return (root, oo, S.One) if slope > 0 else (-oo, root, S.One)


def _refusal(g: Expr, s: Symbol) -> Unsupported:
    return Unsupported(
        f"The data need {_shown(g)} > 0, which cannot be solved for {s} as a bound. Narrow the "
        "ranges, or reparametrize so that each end of the support is a parameter."
    )


def _shown(g: Expr) -> Expr:
    return g.xreplace({symbol: Symbol(symbol.name) for symbol in g.atoms(Dummy)})
