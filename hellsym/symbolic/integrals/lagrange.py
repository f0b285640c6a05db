"""Abel's series, which give the laws of the size of a branching process or a busy period.

By Lagrange's inversion, if y = z·exp(cy) then

    Σ (t + cn)^(n−1) zⁿ/n! = exp(ty)/t.

A factor n is the operator z·d/dz, which raises the exponent; a shift of t by c lowers it.
"""

from sympy import Add, Dummy, Expr, LambertW, S, exp, gamma, log, oo

from hellsym.expressions.calculus import derivative, substitute
from hellsym.symbolic.integrals.moments import Anatomy, Moments
from hellsym.symbolic.integrals.terms import HIGHEST_POWER, Frame, as_formula, flat, is_natural
from hellsym.symbolic.signs.polynomials import compact
from hellsym.symbolic.signs.powers import powers, product

_Y = Dummy("y")


def abel_sum(f: Anatomy, moments: Moments) -> Expr | None:
    """x^p L^(x+k) z^x / Γ(x + j), for a linear L, summed to infinity."""
    frame, u = moments.frame, moments.frame.u
    lines = [b.exp / u for b, k in f.others.items() if isinstance(b, exp) and k == 1]
    factorials = [b.args[0] for b, k in f.others.items() if isinstance(b, gamma) and k == -1]
    if not (len(f.others) == 2 and lines and factorials and isinstance(lines[0], log)):
        return None
    line = lines[0].args[0]
    coefficients, first = frame.polynomial(line), compact(u + 1 - factorials[0])
    if frame.hi is not oo or frame.varies(first) or not coefficients or len(coefficients) != 2:
        return None
    if (
        f.rates.keys() - {1}
        or f.sums.keys() - {line}
        or any(p.logs for p in f.polynomials.values())
    ):
        return None
    # In n = x − first, the term is x^p (t + cn)^(n + k) z^(n + first)/n!.
    c, t = coefficients[1], compact(substitute(line, {u: first}))
    p, k = S.Zero if line == u else f.p, flat(dict(f.monomial).get(line, S.Zero) + first)
    scale = S.One
    if t is S.Zero:  # n! = n·(n − 1)!, and n is L/c
        first, t, scale = first + 1, c, c
    skipped = frame.lo - first
    if not (is_natural(p) and is_natural(skipped) and k.is_Integer):
        return None
    if max(p, skipped, abs(k)) > HIGHEST_POWER:
        return None
    z = f.geometric_ratio(frame)
    total = _series(int(k), t, c)
    for _ in range(p):
        total = compact(first * total + _times_n(total, t, c))
    y = _root(c, z, frame)
    total = substitute(total, {_Y: y}) * exp(t * y)
    term = as_formula({f.monomial: S.One})
    head = Add(*(substitute(term, {u: first + n}) for n in range(skipped)))
    return scale * frame.power(z, first) * total - head


def _series(k: int, t: Expr, c: Expr) -> Expr:
    """Σ (t + cn)^(n+k) zⁿ/n!, divided by exp(ty)."""
    if k == -1:
        return 1 / t
    if k > -1:
        lower = _series(k - 1, t, c)
        return compact(t * lower + c * _times_n(lower, t, c))
    return compact((_series(k + 1, t, c) - c * _Y * _series(k + 1, t + c, c)) / t)


def _times_n(total: Expr, t: Expr, c: Expr) -> Expr:
    """z·d/dz of total·exp(ty), divided by exp(ty)."""
    return _Y * (t * total + derivative(total, _Y)) / (1 - c * _Y)


def _root(c: Expr, z: Expr, frame: Frame) -> Expr:
    """The y below 1/c for which y = z·exp(cy). It is seen at once if cz is written as w·exp(−w)."""
    factors = powers(c * z, frame.constants)
    w = -factors.pop(S.Exp1, S.Zero)
    seen = compact(product(factors) - w) is S.Zero and frame.constants.sign(1 - w) == 1
    return (w if seen else -LambertW(-c * z)) / c
