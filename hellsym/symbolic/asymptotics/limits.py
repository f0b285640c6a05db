"""The limit of a formula in one of its symbols, with the others held."""

from sympy import Abs, Basic, Expr, Heaviside, Max, Min, Piecewise, S, Symbol, oo, piecewise_fold
from sympy import sign as signum

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import gap, is_finite, symbols_in
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.asymptotics.scales import ONE, compare
from hellsym.symbolic.signs.domain import Domain


def limit(expr: Expr, symbol: Symbol, value: Expr, domain: Domain, side: int = 0) -> Expr | None:
    """The limit as ``symbol`` tends to ``value``; ``None`` if none is established.

    ``side`` is 1 for a limit from above and −1 for one from below. By default it is taken from
    every side that the symbol's range has there, and they must agree. The limit and the value may
    be infinite. A condition becomes the one that holds in the end, almost everywhere.

    >>> from sympy.abc import k, x
    >>> domain = Domain({k: (-1, 1), x: (-oo, oo)})
    >>> limit(Piecewise(((1 + k*x)**(-1/k), 1 + k*x > 0), (0, True)), k, S.Zero, domain)
    exp(-x)
    >>> limit(1/k, k, S.Zero, domain), limit(1/k, k, S.Zero, domain, side=-1)
    (None, -oo)
    """
    if symbol not in symbols_in(expr):
        return expr
    lo, hi = domain.ranges.get(symbol, (-oo, oo))
    room = {1: (value, hi), -1: (lo, value)}
    sides = [s for s, (a, b) in room.items() if a != b and not domain.nonnegative(-gap(a, b))] or [
        *room
    ]
    rest = domain.given(symbol, value)
    try:
        found = [_one_sided(expr, End(symbol, value, s, rest)) for s in ([side] if side else sides)]
        first, last = found[0], found[-1]
        agree = first == last or (is_finite(first - last) and rest.is_zero(first - last))
    except (Undecidable, Unsupported):
        return None
    return first if agree else None


def _one_sided(expr: Expr, end: End) -> Expr:
    expr = _without_corners(expr, end)
    if expr.has(Piecewise) and isinstance(expr := piecewise_fold(expr), Piecewise):
        return Piecewise(*((_one_sided(value, end), holds) for value, holds in expr.args))
    return limit_at(expr, end)


def limit_at(expr: Expr, end: End) -> Expr:
    """The limit of a smooth formula, which may be infinite. Raises where it is not established."""
    lead = end.leading(expr)
    size = -1 if lead is None else compare(lead.scale, ONE, end.domain)
    if lead is None or size < 0:
        return S.Zero
    return lead.coefficient if size == 0 else oo * end.domain.decide(lead.coefficient)


def _without_corners(expr: Basic, end: End) -> Basic:
    """Near the end a formula has the sign of its leading coefficient, which settles each switch."""

    def final(z: Expr) -> Expr:
        lead = end.leading(_without_corners(z, end))
        coefficient = S.Zero if lead is None else lead.coefficient
        sign = end.domain.sign(coefficient)
        return coefficient if sign is None else S(sign)

    if expr.is_Atom or end.x not in symbols_in(expr):
        return expr
    if expr.is_Relational:
        return expr.func(final(expr.lhs - expr.rhs), 0)
    if isinstance(expr, Heaviside | signum):
        return expr.func(final(expr.args[0]), *expr.args[1:])
    if isinstance(expr, Abs):
        z = expr.args[0]
        return _without_corners(Piecewise((z, z > 0), (-z, True)), end)
    if isinstance(expr, Max | Min):
        return _without_corners(expr.rewrite(Piecewise, deep=False), end)
    return expr.func(*(_without_corners(arg, end) for arg in expr.args))
