"""From ranges as they are declared to a domain in which each uses only earlier symbols.

Users link ranges in any order, as in a < c < b. Fourier–Motzkin elimination turns each bound into
one on the latest symbol that it holds, and passes on what that implies for the earlier ones.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import product

from sympy import Expr, Max, Min, Piecewise, Symbol, oo

from hellsym.errors import InvalidModel, Undecidable
from hellsym.expressions.calculus import is_finite, substitute, symbols_in
from hellsym.model.reading import Names
from hellsym.symbolic.signs.domain import Domain, Range
from hellsym.symbolic.signs.polynomials import coefficients, generators_with

Inequality = tuple[Expr, Expr]
"""(smaller, larger)"""


def inequalities(ranges: Mapping[Symbol, Range]) -> list[Inequality]:
    """Ranges as a list of inequalities."""
    found = []
    for symbol, (lo, hi) in ranges.items():
        found += [(end, symbol) for end in (lo.args if isinstance(lo, Max) else [lo])]
        found += [(symbol, end) for end in (hi.args if isinstance(hi, Min) else [hi])]
    return found


def in_order(ranges: Mapping[Symbol, Range]) -> list[Symbol]:
    """The symbols as declared, except that a range follows the symbols that it uses."""
    uses = {s: [t for t in ranges if any(t in symbols_in(e) for e in ranges[s])] for s in ranges}
    order: list[Symbol] = []
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return list(ranges)
    while len(order) < len(ranges):
        order.append(next(s for s in ranges if s not in order and set(uses[s]) <= set(order)))
    return order


def domain_of(
    bounds: Iterable[Inequality], order: Sequence[Symbol], integers: Collection[Symbol]
) -> Domain:
    """The domain on which all the inequalities hold, with its symbols in the given order."""
    bounds = [(a, b) for a, b in dict.fromkeys(bounds) if a is not -oo and b is not oo]
    if not order:
        for a, b in bounds:
            if Domain({}).sign(b - a) != 1:
                raise InvalidModel(
                    f"A range is empty or reversed: it needs {a} < {b}. "
                    "Write each as (lower, upper)."
                )
        return Domain({})
    *earlier, last = order
    lower, upper = list[Expr](), list[Expr]()
    passed, checked = [], []
    for a, b in bounds:
        if last not in symbols_in(a) | symbols_in(b):
            passed.append((a, b))
        elif (solved := _as_bound_on(a, b, last)) is None:
            checked.append((a, b))
        else:
            (lower if solved[0] else upper).append(solved[1])
    domain = domain_of([*passed, *product(lower, upper)], earlier, integers)
    lo, hi = _tightest(lower, 1, domain), _tightest(upper, -1, domain)
    domain = domain.extended(last, lo, hi, last in integers)
    for a, b in checked:
        if not domain.nonnegative(b - a):
            raise Undecidable(
                f"The ranges need {a} < {b}, which does not follow from {lo} < {last} < {hi}. "
                f"Declare a range of {last} on which it holds."
            )
    return domain


def common_ranges(*domains: Domain, last: Collection[Symbol] = ()) -> Domain:
    """The ranges on which all the domains hold; a symbol means the same in each.

    The symbols come in the order in which they first occur, except for those that go ``last``.
    """
    symbols = dict.fromkeys(symbol for domain in domains for symbol in domain.ranges)
    order = sorted(symbols, key=lambda symbol: symbol in last)
    Names(order)  # which refuses two different symbols of one name
    bounds = [bound for domain in domains for bound in inequalities(domain.ranges)]
    common = domain_of(bounds, order, frozenset().union(*(domain.integers for domain in domains)))
    return common.replaced(
        facts=[fact for domain in domains for fact in domain.facts],
        closed=dict.fromkeys(end for domain in domains for end in domain.closed),
    )


def _as_bound_on(a: Expr, b: Expr, symbol: Symbol) -> tuple[bool, Expr] | None:
    """a < b as a bound on the symbol: whether it is a lower one, and its value."""
    if b == symbol and symbol not in symbols_in(a):
        return True, a
    if a == symbol and symbol not in symbols_in(b):
        return False, b
    terms = coefficients(b - a, symbol) if generators_with(b - a, symbol) == [symbol] else None
    if terms is None or len(terms) != 2 or not terms[1].is_Rational:
        return None
    return bool(terms[1] > 0), -terms[0] / terms[1]


def _tightest(ends: list[Expr], side: int, domain: Domain) -> Expr:
    """The greatest (side 1) or the least (side −1) of some bounds."""
    kept: list[Expr] = []
    for end in ends:
        if not any(other == end or domain.nonnegative(side * (other - end)) for other in kept):
            kept = [other for other in kept if not domain.nonnegative(side * (end - other))] + [end]
    return (Max if side > 0 else Min)(*kept) if kept[1:] else kept[0] if kept else -side * oo


def sliced(domain: Domain, values: Mapping[Symbol, Expr]) -> Domain:
    """The other symbols' ranges, once some have values. A value may be an end of its range."""
    bounds = []
    for a, b in inequalities(domain.ranges):
        low, high = substitute(a, values), substitute(b, values)
        if (low == high and not symbols_in(low)) or low is -oo or high is oo:
            continue
        if (symbols_in(low) | symbols_in(high)) and is_finite(high - low):
            bounds.append((low, high))
        elif not Domain({}).nonnegative(high - low):
            given = ", ".join(f"{s} = {v}" for s, v in values.items())
            raise InvalidModel(
                f"{given} breaks the declared range {a} < {b}. Give a value inside it."
            )
    order = [symbol for symbol in domain.ranges if symbol not in values]
    others = frozenset().union(*map(symbols_in, values.values())).difference(order)
    return domain_of(
        [pair for pair in bounds if not any(e.has(*others) for e in pair)], order, domain.integers
    )


def widened(ends: Range, symbols: Collection[Symbol]) -> Range:
    """A range, with infinity in place of an end that holds other symbols than these."""
    lo, hi = ends
    return (
        lo if symbols_in(lo).issubset(symbols) else -oo,
        hi if symbols_in(hi).issubset(symbols) else oo,
    )


def few_integers(lo: Expr, hi: Expr, most: int) -> list[Expr]:
    """lo, lo + 1, …, hi, if their number is fixed and at most ``most``; otherwise none."""
    count = hi - lo + 1
    return [lo + k for k in range(count)] if count.is_Integer and count <= most else []


def rounded_inwards(end: Expr, side: int) -> Expr:
    """The lower (side 1) or the upper (side −1) end of a range of whole numbers, made whole.

    Only numbers are rounded, also where they are branches of a ``Max``, ``Min`` or ``Piecewise``.

    >>> from sympy import Min, S
    >>> from sympy.abc import n
    >>> rounded_inwards(S(3) / 10, 1), rounded_inwards(Min(n, S(5) / 2), -1)
    (1, Min(2, n))
    """
    if isinstance(end, Max | Min):
        return end.func(*(rounded_inwards(branch, side) for branch in end.args))
    if isinstance(end, Piecewise):
        return Piecewise(*((rounded_inwards(value, side), when) for value, when in end.args))
    if end.is_Integer or symbols_in(end) or not is_finite(end):
        return end
    return -side * (-side * end // 1)
