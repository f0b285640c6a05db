"""The limit of a formula in one of its symbols, with the others held."""

from sympy import (
    Abs,
    Basic,
    Expr,
    Heaviside,
    Integral,
    Max,
    Min,
    Mul,
    Piecewise,
    S,
    Sum,
    Symbol,
    oo,
    piecewise_fold,
)
from sympy import sign as signum

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import (
    constant_and_rest,
    derivative,
    gap,
    is_finite,
    outermost,
    symbols_in,
)
from hellsym.symbolic.asymptotics.expansion import End, converges
from hellsym.symbolic.asymptotics.scales import ONE, compare
from hellsym.symbolic.regimes.pieces import pieces, within
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import magnitude, powers, product


def limit(expr: Expr, symbol: Symbol, value: Expr, domain: Domain, side: int = 0) -> Expr | None:
    """The limit as ``symbol`` tends to ``value``; ``None`` if none is established.

    ``side`` is 1 for a limit from above and −1 for one from below. By default it is taken from
    every side that the symbol's range has there, and they must agree. The limit and the value may
    be infinite. A condition becomes the one that holds in the end, almost everywhere. The limit
    goes under an integral or a sum that is a factor of the formula, where that is proved valid.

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
    open_sides = [s for s, (a, b) in room.items() if a != b and not domain.nonnegative(-gap(a, b))]
    rest, found = domain.given(symbol, value), []
    try:
        for each in [side] if side else open_sides or room:
            end, beside = End(symbol, value, each, rest), domain.extended(symbol, *room[each])
            factors = (_under_integral(factor, end, beside) for factor in Mul.make_args(expr))
            found.append(_one_sided(Mul(*factors) if expr.has(Integral, Sum) else expr, end))
        first, last = found[0], found[-1]
        agree = first == last or (is_finite(first - last) and rest.is_zero(first - last))
    except (Undecidable, Unsupported):
        return None
    return first if agree else None


def _under_integral(factor: Expr, end: End, beside: Domain) -> Expr:
    """A power of a finite integral or sum as its limit, if that is shown to be finite and not 0.

    An integrand that is monotone in the symbol at each x lies between one of its values and its
    limit. If that limit is integrable too, the convergence is dominated.
    """
    total, k = factor.as_base_exp()
    if not (isinstance(total, Integral | Sum) and end.x in symbols_in(total) and k.is_Rational):
        return factor
    body, x, lo, hi = outermost(total)
    discrete = isinstance(total, Sum)
    if end.x in symbols_in(lo) | symbols_in(hi) or x in beside.ranges:
        return factor
    inside = within(x, lo, hi, beside, discrete)
    slope = constant_and_rest(product(powers(derivative(body, end.x), inside)), end.x)[1]
    if inside.sign(slope) is None or (last := limit(body, end.x, end.place, inside)) is None:
        return factor
    parts = pieces(last, x, lo, hi, end.domain, discrete) if is_finite(last) else ()
    if not parts or not all(converges(f, x, a, b, end.domain, discrete) for a, b, f in parts):
        return factor
    value = total.func(last, (x, lo, hi))
    return value**k if end.domain.sign(value) else factor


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
        z, lead = _without_corners(expr.args[0], end), final(expr.args[0])
        return z if end.domain.nonnegative(lead) else z * magnitude(lead) / lead
    if isinstance(expr, Max | Min):
        return _without_corners(expr.rewrite(Piecewise, deep=False), end)
    return expr.func(*(_without_corners(arg, end) for arg in expr.args))
