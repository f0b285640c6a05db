"""The places that a formula itself points to, and the formula as seen from one of them.

A density changes fastest near the root of a line in x, such as (x − m)/s, or the vertex of a
parabola. Measured from there, with each polynomial multiplied out anew, nothing cancels: a mode at
10⁹ or a pole at m is as easy as one at 0.
"""

from collections.abc import Iterator

from sympy import Add, Expr, Pow, S, Symbol, cancel, factor_terms, preorder_traversal
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import derivative, substitute, symbols_in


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
    for polynomial in dict.fromkeys([*outer, *inner]):
        if len(terms := _taylor(polynomial, x, S.Zero)) > 1:
            found.append(cancel(-terms[-2] / (terms[-1] * (len(terms) - 1))))
    return list(dict.fromkeys(found))


def seen_from(formula: Expr, x: Symbol, origin: Expr, step: Expr) -> Expr:
    """The formula at x = origin + step.

    >>> from sympy.abc import d, m, s, x
    >>> seen_from(1 / (x**2 - 2*m*x + m**2 + s), x, m, d)
    1/(d**2 + s)
    """
    moved = {
        polynomial: Add(*(c * step**k for k, c in enumerate(_taylor(polynomial, x, origin))))
        for polynomial in _polynomials(formula, x)
        if polynomial != x
    }
    return formula.xreplace({**moved, x: origin + step})


def _polynomials(formula: Expr, x: Symbol) -> Iterator[Expr]:
    """The outermost sums of degree 1 or 2 in x, and x itself where it stands outside of them."""
    if x not in symbols_in(formula) or isinstance(formula, ExprWithLimits):
        return
    if formula == x or (formula.is_Add and _degree(formula, x) <= 2 and _is_flat(formula, x)):
        yield formula
    else:
        for arg in formula.args:
            yield from _polynomials(arg, x)


def _is_flat(total: Expr, x: Symbol) -> bool:
    """Whether no square in a sum has a centre of its own, as that in 1 + (x − m)² has."""
    powers = (part for part in total.atoms(Pow) if x in symbols_in(part))
    return all(power.base == x for power in powers)


def _degree(formula: Expr, x: Symbol) -> float:
    if x not in symbols_in(formula) or formula == x:
        return int(formula == x)
    if formula.is_Add or formula.is_Mul:
        degrees = [_degree(arg, x) for arg in formula.args]
        return max(degrees) if formula.is_Add else sum(degrees)
    if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
        return int(formula.exp) * _degree(formula.base, x)
    return float("inf")


def _taylor(polynomial: Expr, x: Symbol, origin: Expr) -> list[Expr]:
    """The coefficients about an origin, up to the last that is not 0."""
    terms: list[Expr] = []
    while polynomial != 0:
        value = substitute(polynomial, {x: origin})
        terms.append(factor_terms(cancel(value)) if value.has(Add) else value)
        polynomial = derivative(polynomial, x) / len(terms)
    while len(terms) > 1 and terms[-1] == 0:
        terms.pop()
    return terms
