"""Every closed form is compared with quadrature before it is returned; and SymPy is asked last."""

from dataclasses import dataclass

import sympy
from sympy import Dummy, Expr, Function, Piecewise, Pow, S, Symbol, oo

from hellsym.expressions.calculus import size, substitute, symbols_in
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.quadrature import estimate
from hellsym.symbolic.signs.domain import Domain

_DIGITS = 7
_TOLERANCE = 1e-6
_LARGEST_FOR_SYMPY = 30
_UNWANTED = (
    *(sympy.Integral, sympy.Sum, sympy.meijerg, sympy.exp_polar, sympy.RootSum, sympy.arg),
    *(sympy.Limit, Piecewise, S.ImaginaryUnit, S.NaN, S.ComplexInfinity, oo, -oo),
)


@dataclass(frozen=True)
class Range:
    """Where x runs, and the ranges of the other symbols."""

    x: Symbol
    lo: Expr
    hi: Expr
    domain: Domain
    discrete: bool

    def confirms(self, value: Expr, integrand: Expr, points: int = 1) -> bool:
        """Whether quadrature agrees at ``points`` samples, and disagrees at none on the way."""
        if value.has(S.NaN, S.ComplexInfinity):
            return False
        ranges = (integrand, self.lo, self.hi)
        if not any(symbols_in(part) - {self.x} for part in ranges):
            points, samples = 1, self.domain.samples(1)
        else:
            samples = self.domain.samples(2 * points + 2)
        for point in samples:
            number, scale = estimate(
                integrand, self.x, self.lo, self.hi, point, _DIGITS, self.discrete
            )
            if number == number:
                if not abs(evaluate(value, point) - number) <= _TOLERANCE * scale:
                    return False
                if not (points := points - 1):
                    return True
        return False


def is_hopeless(integrand: Expr, x: Symbol) -> bool:
    """Whether SymPy would only waste the time: a long integrand, or x nested too deeply."""

    def depth(e: Expr) -> int:
        if x not in symbols_in(e):
            return 0
        whole = e.is_Pow and e.exp.is_Integer and (e.exp > 0 or not e.base.is_Add)
        own = isinstance(e, (Function, Pow)) and not whole
        return own + max(map(depth, e.args), default=0)

    special = (f for f in integrand.atoms(Function) if x in symbols_in(f))
    return (
        size(integrand) > _LARGEST_FOR_SYMPY
        or depth(integrand) > 1
        or any(isinstance(f, (sympy.polygamma, sympy.log)) for f in special)
    )


def ask_sympy(integrand: Expr, where: Range) -> Expr | None:
    """SymPy's answer, with each symbol replaced by a positive one that covers its range."""
    forward: dict[Symbol, Expr] = {}
    back: dict[Symbol, Expr] = {}
    for symbol, (lo, hi) in where.domain.ranges.items():
        w = Dummy(positive=True)
        a, b = substitute(lo, forward), substitute(hi, forward)
        if symbol in where.domain.integers:
            w = Dummy(integer=True, nonnegative=where.domain.nonnegative(symbol) or None)
            forward[symbol], back[w] = w, symbol
        elif lo is not -oo and hi is not oo:
            forward[symbol], back[w] = a + (b - a) / (1 + w), (hi - symbol) / (symbol - lo)
        elif lo is not -oo:
            forward[symbol], back[w] = a + w, symbol - lo
        elif hi is not oo:
            forward[symbol], back[w] = b - w, hi - symbol
        else:
            w = Dummy(real=True)
            forward[symbol], back[w] = w, symbol
    y = Dummy(integer=True) if where.discrete else Dummy(real=True)
    limits = y, substitute(where.lo, forward), substitute(where.hi, forward)
    method = sympy.summation if where.discrete else sympy.integrate
    try:
        value = method(substitute(integrand, {**forward, where.x: y}), limits)
    except Exception:  # SymPy fails in many ways, and each means only that it has no answer
        return None
    return None if value.has(*_UNWANTED) else value.xreplace(back)
