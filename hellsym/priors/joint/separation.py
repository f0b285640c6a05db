"""Splitting a ratio of volumes by the parameters that each of its factors holds.

The ratio has a formula on each cell of the ranges. A factor holds a parameter if one of its
formulas does, or if it passes from one formula to another along that parameter. So the constants
of a prior in pieces count as long as they differ, and the pieces keep one scale.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sympy import Expr, Mul, S, Symbol, sift

from hellsym.engine.rates import varying_with
from hellsym.expressions.calculus import symbols_in
from hellsym.symbolic.forms.products import factors_of, tidy_product
from hellsym.symbolic.regimes.splitting import Branch
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude

Product = list[Branch[Expr]]
"""A positive formula on each cell."""


def separated(
    ratio: Product, watched: Collection[Symbol], others: Collection[Symbol]
) -> tuple[Product, Product]:
    """The factor that holds watched symbols and none of the others, and that which holds both.

    What holds no watched symbol is dropped.
    """

    def holds(symbols: frozenset[Symbol]) -> tuple[bool, bool]:
        return not symbols.isdisjoint(watched), not symbols.isdisjoint(others)

    # A factor that every cell has is sorted by its symbols. The others are sorted likewise, and
    # then multiplied together, to see along which symbols their product changes from cell to cell.
    each = [_factors(b.result, b.cell.domain) for b in ratio]
    common = [factor for factor in each[0] if all(factor in factors for factors in each)]
    kept: dict[tuple[bool, bool], list[list[Expr]]] = defaultdict(lambda: [[] for _ in ratio])
    for factor in common:
        for factors in kept[holds(symbols_in(factor))]:
            factors.append(factor)
    sorted_out = [
        sift((f for f in fs if f not in common), lambda f: holds(symbols_in(f))) for fs in each
    ]
    for key in dict.fromkeys(key for found in sorted_out for key in found):
        part = [
            Branch(branch.cell, _positive(found[key], branch.cell.domain))
            for branch, found in zip(ratio, sorted_out, strict=True)
        ]
        for factors, branch in zip(kept[holds(varying_with(part))], part, strict=True):
            factors.append(branch.result)
    own, mixed = (
        [
            Branch(b.cell, _positive(fs, b.cell.domain))
            for b, fs in zip(ratio, kept[key], strict=True)
        ]
        for key in ((True, False), (True, True))
    )
    return own, mixed


def _factors(product: Expr, domain: Domain) -> list[Expr]:
    """The finest factors that are positive."""
    found = [*factors_of(product, domain)]
    signed = [f for f in found if f is not S.NegativeOne and _may_be_negative(f, domain)]
    factors = [f for f in found if f is not S.NegativeOne and f not in signed]
    if len({symbols_in(factor) for factor in signed}) > 1:
        factors += map(magnitude, signed)
    elif signed:  # together they are positive, as the others are
        factors.append(-Mul(*signed) if S.NegativeOne in found else Mul(*signed))
    return factors


def _may_be_negative(factor: Expr, domain: Domain) -> bool:
    exponent = factor.as_base_exp()[1]
    return bool(exponent.is_odd) and not domain.nonnegative(factor)


def _positive(factors: Sequence[Expr], domain: Domain) -> Expr:
    return tidy_product(Mul(*factors), domain)
