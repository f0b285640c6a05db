"""Integration by parts, for a function whose derivative is simpler than itself.

For E = exp(bu + ru²), the derivative of u^q E g is (q/u + b + 2ru) u^q E g + u^q E g′. That gives
the highest power of u in terms of lower ones and of an integral with g′, as for g = Φ, arctan or an
incomplete gamma function. Only a Gaussian times Φ itself needs a formula of its own.
"""

from sympy import Expr, Function, S, cos, erf, erfc, exp, oo, sin

from hellsym.expressions.calculus import derivative, is_finite, substitute
from hellsym.functions import Phi
from hellsym.symbolic.integrals.moments import Anatomy, Moments
from hellsym.symbolic.integrals.terms import Stuck, as_formula, is_natural, multiplied, single
from hellsym.symbolic.signs.polynomials import compact

_VARIANCES = {Phi: S.One, erf: S.Half, erfc: S.Half}
"""Each is a + b·P(Z < z), for a centred normal Z of this variance."""


def _lone_function(f: Anatomy, u: Expr) -> tuple[Expr, Expr] | None:
    """(g, n), if the monomial is gⁿ times a power of u and exp(bu + ru²)."""
    rest = [(base, k) for base, k in f.monomial if base != u and not isinstance(base, exp)]
    plain = f.rates.keys() <= {1, 2} and not any(isinstance(base, exp) for base in f.others)
    if len(rest) == 1 and plain and isinstance(rest[0][0], Function) and is_natural(rest[0][1]):
        return rest[0]
    return None


def simpler_derivative(f: Anatomy, moments: Moments) -> Expr | None:
    """u^p exp(bu + ru²) gⁿ on any range, where the derivative of g is free of its kind."""
    frame, u, here = moments.frame, moments.frame.u, f.monomial
    if f.logs or (lone := _lone_function(f, u)) is None:
        return None
    g, n = lone
    kinds = (sin, cos) if isinstance(g, sin | cos) else (type(g),)  # these two lead to each other
    if any(frame.varies(part) for part in derivative(g, u).atoms(*kinds)):
        return None
    b, r = (f.rates.get(S(degree), S.Zero) for degree in (1, 2))
    step = -1 if r != 0 else 0 if b != 0 else 1
    q = f.p + step
    if not (is_natural(q) if f.rates else q != 0):
        return None
    whole = here - single(u, f.p) | single(u, q)

    def at(end: Expr) -> Expr:
        if end.is_infinite or (end is S.Zero and q != 0):
            return S.Zero
        if not is_finite(value := substitute(as_formula({whole: S.One}), {u: end})):
            raise Stuck
        return value

    slope = multiplied({whole - single(g, n) | single(g, n - 1): n}, frame.terms(derivative(g, u)))
    weights = {-1: q, 0: b, 1: 2 * r}
    leading = weights.pop(-step)
    lower = sum(c * moments.of(whole, (u, shift)) for shift, c in weights.items() if c != 0)
    return (moments.between(at) - moments.by_any_route(slope) - lower) / leading


def smoothed_step(f: Anatomy, moments: Moments) -> Expr | None:
    """exp(bu − au²) Φ(α + βu) on the line: the chance that one normal lies below another."""
    frame = moments.frame
    lone = _lone_function(f, frame.u)
    if lone is None or f.p != 0 or 2 not in f.rates or (frame.lo, frame.hi) != (-oo, oo):
        return None
    g, n = lone
    line = frame.polynomial(g.args[0]) if type(g) in _VARIANCES and n == 1 else None
    if line is None or len(line) != 2:
        return None
    a, b, (alpha, beta) = -f.rates[S(2)], f.rates.get(S.One, S.Zero), line
    spread = frame.power(compact(1 + beta**2 / (2 * a * _VARIANCES[type(g)])))
    return moments.of(f.monomial, (g, -1)) * g.func(compact(alpha + beta * b / (2 * a)) / spread)
