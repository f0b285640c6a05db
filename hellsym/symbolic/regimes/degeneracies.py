"""The isolated places at which a closed form is 0 or has no value."""

from collections.abc import Iterator

from sympy import Abs, Expr, Symbol

from hellsym.errors import HellsymError
from hellsym.expressions.calculus import gap, size, symbols_in
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.roots import crossings

_LONGEST, _LONGEST_FACTOR = 160, 40  # leaves; the roots of longer formulas are not sought


def zeros_and_poles(j: Expr, domain: Domain) -> list[tuple[Symbol, Expr]]:
    """The values of a symbol, as far as they are found, at which j is 0 or has no value."""
    return list(dict.fromkeys(_places(j, domain)))


def _places(expr: Expr, domain: Domain) -> Iterator[tuple[Symbol, Expr]]:
    if not set() < symbols_in(expr) <= domain.ranges.keys() or size(expr) > _LONGEST:
        return
    for base in factorise(expr)[1]:
        if base.is_Pow or isinstance(base, Abs):
            yield from _places(base.args[0], domain)
        elif symbols_in(base) and size(base) <= _LONGEST_FACTOR and domain.sign(base) is None:
            order = list(domain.ranges)
            for symbol in filter(symbols_in(base).__contains__, order):
                lo, hi = domain.ranges[symbol]
                try:
                    lead, roots = crossings(base, symbol, domain)
                except HellsymError:
                    continue
                yield from _places(lead, domain)
                for root in (tidy(root, domain) for root in roots):
                    if symbol in domain.integers and not (symbols_in(root) or root.is_Integer):
                        continue
                    outside = any(domain.nonnegative(-m) for m in (gap(lo, root), gap(root, hi)))
                    if not outside and symbols_in(root).issubset(order[: order.index(symbol)]):
                        yield symbol, root
