"""The integral of a formula over its pieces, or the finding that it diverges.

Inside a piece a formula is analytic, so only the two ends can make its integral diverge, and there
the leading term decides. Every function here may raise ``Unsettled``, for ``regimes`` to catch.
"""

from collections.abc import Iterable

from sympy import Add, Expr, S, Symbol, oo, preorder_traversal
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import Integral, Sum, expectations
from hellsym.symbolic.regimes.pieces import Piece
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.zero import is_opaque


def diverges(value: Expr) -> bool:
    """Whether a result of this module stands for a divergent integral."""
    return value in (oo, -oo, S.NaN)


def expected(
    parts: Iterable[tuple[Piece, Expr]],
    x: Symbol,
    domain: Domain,
    discrete: bool = False,
    mass: Expr | None = None,
) -> Expr:
    """Σ ∫ formula·f over pairs of a piece and an f that is analytic on it; or ±oo, or nan.

    ``mass`` is the integral of the formula, if there is one piece and that is known.
    """
    parts = [(piece, f) for piece, f in parts if piece.formula != 0 and f != 0]
    if infinite := Add(*(_infinite_part(piece, f, x, domain, discrete) for piece, f in parts)):
        return infinite
    return total((convergent(piece, f, x, domain, discrete, mass) for piece, f in parts), domain)


def _infinite_part(piece: Piece, f: Expr, x: Symbol, domain: Domain, discrete: bool) -> Expr:
    lo, hi, formula = piece
    found = S.Zero
    for end in ends(x, lo, hi, domain):
        if (end.infinite or not discrete) and not end.integrable(f, formula):
            leads = (end.leading(factor) for factor in (formula, f))
            signs = [domain.decide(lead.coefficient) for lead in leads if lead is not None]
            found += oo * signs[0] * signs[1]
    return found


def convergent(
    piece: Piece,
    f: Expr,
    x: Symbol,
    domain: Domain,
    discrete: bool = False,
    mass: Expr | None = None,
) -> Expr:
    """∫ formula·f over one piece, where that is known to converge."""
    lo, hi, formula = piece
    if discrete and lo == hi:
        return substitute(formula * f, {x: lo})
    if holds_integral(formula * f, x):
        return unevaluated(formula * f, x, lo, hi, discrete)
    return expectations(formula, [f], x, lo, hi, domain, discrete, mass)[0]


def unevaluated(expr: Expr, x: Symbol, lo: Expr, hi: Expr, discrete: bool = False) -> Expr:
    """The integral or the sum, left for ``evalf``. The formula may have kinks and integrals."""
    constant, rest = expr.as_independent(x, as_Add=False)
    return constant * (Sum if discrete else Integral)(rest, (x, lo, hi))


def holds_integral(expr: Expr, x: Symbol) -> bool:
    """Whether ``expr`` holds an integral or a sum that varies with x, so has no known expansion."""
    return any(x in symbols_in(part) for part in expr.atoms(ExprWithLimits))


def has_expansion(expr: Expr, x: Symbol) -> bool:
    """Whether no part that varies with x is an integral, a sum over rows or a determinant."""
    opaque = (part for part in preorder_traversal(expr) if is_opaque(part))
    return not (holds_integral(expr, x) or any(x in symbols_in(part) for part in opaque))


def total(terms: Iterable[Expr], domain: Domain) -> Expr:
    """A tidy sum. Unevaluated terms stay apart, since their signs cost a quadrature."""
    terms = list(terms)
    if infinite := Add(*filter(diverges, terms)):
        return infinite
    terms = [term for each in terms for term in Add.make_args(each)]
    apart = [term for term in terms if term.has(ExprWithLimits)]
    closed = Add(*(term for term in terms if term not in apart))
    return Add(tidy(closed, domain), *apart)
