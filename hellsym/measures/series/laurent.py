"""Removing a regulator: Laurent series in λ."""

from sympy import Add, Dummy, Expr, Mul, S, factorial, gamma, lowergamma, polygamma, uppergamma

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.measures.series.line import exceeds, series_past
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.asymptotics.scales import Scale
from hellsym.symbolic.signs.domain import Domain

REGULATOR = Dummy("lambda")


def principal_part(expr: Expr, domain: Domain) -> list[Expr]:
    """The coefficients of 1, 1/λ, 1/λ², … in a formula that has at most a pole at λ = 0.

    >>> principal_part(gamma(REGULATOR - 1), Domain({}))
    [-1 + EulerGamma, -1]
    """
    lower = (f for f in expr.atoms(lowergamma) if REGULATOR in symbols_in(f.args[0]))
    # Γ has the poles, and the upper function has none.
    expr = expr.xreplace({f: gamma(f.args[0]) - uppergamma(*f.args) for f in lower})
    found = [f for f in expr.atoms(gamma, polygamma) if REGULATOR in symbols_in(f)]
    expr = expr.xreplace({f: _shifted(f) for f in found})
    series = series_past(End(REGULATOR, S.Zero, 1, domain), expr, S.Zero)
    if not all(exceeds(error, S.Zero, domain) for error in series.errors):
        raise Unsupported(f"Cannot expand {expr} at λ = 0. Ask for a lower order.")
    depth = max([0, *(-scale.power for scale in series.terms)])
    return [series.terms.get(Scale(S(-k)), S.Zero) for k in range(depth + 1)]


def _shifted(f: Expr) -> Expr:
    """Γ or one of its logarithmic derivatives, with a pole at λ = 0 written out."""
    *order, z = f.args
    there = substitute(z, {REGULATOR: S.Zero})
    if not (there.is_Integer and there <= 0):
        return f
    passed = [z + k for k in range(1 - there)]
    regular = f.func(*order, z + 1 - there)
    if not order:
        return regular / Mul(*passed)
    return regular + factorial(*order) * Add(*((-w) ** (-order[0] - 1) for w in passed))
