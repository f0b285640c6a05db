"""The places that a formula itself points to, and the formula as seen from one of them.

A density changes fastest near the root of a line in x, such as (x − m)/s, or the vertex of a
parabola. Measured from there, with each polynomial multiplied out anew, nothing cancels: a mode at
10⁹ or a pole at m is as easy as one at 0.
"""

from collections.abc import Iterator

from sympy import Add, Expr, Pow, S, Symbol, cancel, factor_terms, preorder_traversal
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import symbols_in, taylor_coefficients
from hellsym.model.conditioning import polynomial


def centres(formula: Expr, x: Symbol) -> list[Expr]:
    """The roots of the lines in x that a formula holds, and the vertices of its parabolas.

    >>> from sympy import exp
    >>> from sympy.abc import m, s, x
    >>> centres(exp(-(x - 55)**2) + 1 / (x**2 - 2*m*x + s), x)
    [m, 55]
    """
    found = []
    outer = list(_polynomials(formula, x))
    inner = (part for each in outer for part in preorder_traversal(each) if part.is_Add)
    for part in dict.fromkeys([*outer, *inner]):
        if len(terms := _taylor(part, x, S.Zero)) > 1:
            found.append(cancel(-terms[-2] / (terms[-1] * (len(terms) - 1))))
    return list(dict.fromkeys(found))


def seen_from(formula: Expr, x: Symbol, origin: Expr, step: Expr) -> Expr:
    """The formula at x = origin + step.

    >>> from sympy.abc import d, m, s, x
    >>> seen_from(1 / (x**2 - 2*m*x + m**2 + s), x, m, d)
    1/(d**2 + s)
    """
    moved = {
        part: Add(*(c * step**k for k, c in enumerate(_taylor(part, x, origin))))
        for part in _polynomials(formula, x)
        if part != x
    }
    return formula.xreplace({**moved, x: origin + step})


def _polynomials(formula: Expr, x: Symbol) -> Iterator[Expr]:
    """The outermost sums of degree 1 or 2 in x, and x itself where it stands outside of them."""
    if x not in symbols_in(formula) or isinstance(formula, ExprWithLimits):
        return
    if formula == x or (formula.is_Add and _is_line_or_parabola(formula, x)):
        yield formula
    else:
        for arg in formula.args:
            yield from _polynomials(arg, x)


def _is_line_or_parabola(total: Expr, x: Symbol) -> bool:
    """Of degree 1 or 2, and with no square that has a centre of its own, as 1 + (x − m)² has."""
    flat = all(power.base == x for power in total.atoms(Pow) if x in symbols_in(power))
    return flat and len(polynomial(total, x) or ()) in (2, 3)


def _taylor(formula: Expr, x: Symbol, origin: Expr) -> list[Expr]:
    """The coefficients about an origin, up to the last that is not 0."""
    found = taylor_coefficients(formula, x, origin)
    terms = [factor_terms(cancel(value)) if value.has(Add) else value for value in found]
    while len(terms) > 1 and terms[-1] == 0:
        terms.pop()
    return terms
