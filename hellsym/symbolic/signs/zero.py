"""The zero test."""

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Heaviside,
    Max,
    Min,
    Piecewise,
    Pow,
    S,
    exp,
    oo,
    sign,
)
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import derivative, is_finite, symbols_in
from hellsym.functions.analysis import DEFINITIONS
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.evidence import note
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.ranges import Ranges
from hellsym.symbolic.signs.samples import Point, samples
from hellsym.symbolic.signs.sets import POSITIVE, ZERO

_PLAINLY = 1e-3


def is_zero(expr: Expr, domain: Ranges) -> bool:
    """Algebra first. Failing that, a value that survives a rise in precision is not zero.

    A formula that is analytic on the domain, and is zero to 100 digits at several unremarkable
    points, is taken to be zero: that covers identities such as Γ(k+1) = kΓ(k).
    """
    if expr.is_Atom:
        return expr is S.Zero
    if expr.is_Mul:
        return any(map(domain.is_zero, expr.args))
    if expr.is_Pow or isinstance(expr, exp):
        return not (expr.is_Pow and expr.exp.is_Number and expr.exp < 0) and domain.is_zero(
            expr.base
        )
    slow = expr.has(ExprWithLimits)
    if slow and symbols_in(expr) and {*map(domain.sign, Add.make_args(expr))} in ({1}, {-1}):
        return False
    if not is_finite(expr):
        return False
    for symbol in sorted(symbols_in(expr).difference(domain.ranges), key=str):
        domain = domain.extended(symbol, -oo, oo)
    (first,) = samples(domain, 1)
    if abs(evaluate(expr, first)) > _PLAINLY or _survives(expr, first, 15, 25):
        return False
    number, factors = factorise(expr.replace(_is_defined, lambda f: DEFINITIONS[type(f)](*f.args)))
    if number == 0 or (len(factors) > 1 and expr not in factors):
        return number == 0 or any(k > 0 and domain.is_zero(base) for base, k in factors.items())
    if _has_corner(expr, domain):
        return False
    digits = (15, 25) if slow else (100, 200)
    if any(
        _survives(expr, point, *digits) for point in samples(domain, 4 if symbols_in(expr) else 1)
    ):
        return False
    # 1 + erf(t − 50) is too small to see, but its slope is a product, which cannot cancel.
    slopes = () if slow else (derivative(expr, symbol) for symbol in symbols_in(expr))
    if any(slope.is_Mul and _survives(slope, first, *digits) for slope in slopes):
        return False
    note("The identity ${} = 0$ was checked numerically.", expr)
    return True


def _is_defined(expr: Basic) -> bool:
    return type(expr) in DEFINITIONS


def _has_corner(expr: Expr, domain: Ranges) -> bool:
    """Whether a formula may be zero on one part of the domain, and not on another."""
    switches = (f.args[0] for f in expr.atoms(Abs, sign, Heaviside))
    roots = (power.base for power in expr.atoms(Pow) if not domain.is_integer(power.exp))
    return (
        expr.has(Piecewise, Max, Min)
        or any(domain.sign(z) is None for z in switches)
        or any(domain.signs(base) == POSITIVE | ZERO for base in roots)
    )


def _survives(expr: Expr, point: Point, digits: int, more: int) -> bool:
    rough, fine = evaluate(expr, point, digits), evaluate(expr, point, more)
    if fine != fine:  # no value, so no evidence of a zero
        return more > 25 or expr.has(ExprWithLimits)
    return bool(fine != 0 and (rough == fine or abs(rough - fine) < 1e-4 * abs(fine)))
