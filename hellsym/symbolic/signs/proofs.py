"""Proofs of sign on a domain.

SymPy cannot assume θ > 1, so signs are proved here, from the ranges. The answer is the *set* of
signs that a formula may take; it can be too large, never too small. Products, powers and
functions follow from their parts. A sum is factored, and each factor goes to ``elimination``.
"""

from sympy import Abs, Expr, Integral, Max, Min, S, besseli, exp, oo, polygamma, zeta
from sympy import sign as signum
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import gap, size, symbols_in, with_own_variables
from hellsym.functions import DEFINITIONS, SMOOTH
from hellsym.symbolic.signs.bounds import bounds, gap_of_arguments
from hellsym.symbolic.signs.elimination import by_bounds, by_coefficients, by_elimination, by_roots
from hellsym.symbolic.signs.facts import known_signs
from hellsym.symbolic.signs.polynomials import Factors, factorise
from hellsym.symbolic.signs.ranges import Ranges
from hellsym.symbolic.signs.sets import (
    ANY,
    NEGATIVE,
    POSITIVE,
    SINGLE,
    ZERO,
    of_extreme,
    of_number,
    of_power,
    of_product,
    of_sum,
)
from hellsym.symbolic.signs.zero import by_definition, has_opaque, is_opaque, signs_of_constant

_LONGEST_FACTORED = 400  # leaves; a longer sum is factored only where its sign is insisted on


def prove(expr: Expr, domain: Ranges) -> int:
    """The signs that ``expr`` may take on the domain."""
    if domain.facts and (known := known_signs(expr, domain)):
        return known
    if expr.is_Atom and not expr.is_Symbol:
        return POSITIVE if expr.is_extended_positive else NEGATIVE if expr is -oo else ANY
    if expr.is_Symbol:
        return by_coefficients([S.Zero, S.One], expr, domain) if expr in domain.ranges else ANY
    if expr.is_Mul:
        return of_product(map(domain.signs, expr.args))
    if expr.is_Pow:
        base = domain.signs(expr.base)
        if expr.exp.is_Integer:
            return of_power(base, expr.exp.p)
        return ANY if base & NEGATIVE or (base == ZERO and domain.sign(expr.exp) != 1) else base
    signs = _of_terms(expr, domain) if expr.is_Add else _of_function(expr, domain)
    if signs == ANY and not symbols_in(expr):
        return _of_constant(expr, domain)
    return signs


def _of_constant(expr: Expr, domain: Ranges) -> int:
    """By its value; one that is too small to see, such as tanh(5000) − 1, by its form."""
    signs = signs_of_constant(expr, domain)
    if signs != ANY or not expr.is_Add:
        return signs
    number, factors = factorise(by_definition(expr))
    if expr in factors or -expr in factors:
        return by_bounds(expr, [g for term in expr.args for g in factorise(term)[1]], domain)
    return _of_factors(number, factors, domain)


def _of_factors(number: Expr, factors: Factors, domain: Ranges) -> int:
    parts = [of_power(domain.signs(base), k) for base, k in factors.items()]
    return of_product([of_number(number.p), *parts])


def _of_function(expr: Expr, domain: Ranges) -> int:
    kind, args = type(expr), expr.args
    if kind is exp:
        return POSITIVE
    if is_opaque(expr):
        return POSITIVE if expr.is_known_nonnegative() else ANY
    if kind is Abs:
        return of_power(domain.signs(args[0]), 2)
    if kind is signum:
        return domain.signs(args[0])
    if kind in (Max, Min):
        return of_extreme([*map(domain.signs, args)], 1 if kind is Max else -1)
    if kind is polygamma and args[0].is_Integer and args[0] and domain.sign(args[1]) == 1:
        return POSITIVE if args[0].p % 2 else NEGATIVE
    if kind is zeta and all(domain.sign(z) == 1 for z in (args[0] - 1, *args[1:])):
        return POSITIVE
    if isinstance(expr, ExprWithLimits):
        return _of_integral(expr, domain)
    if kind in DEFINITIONS:
        return domain.signs(DEFINITIONS[kind](*args))
    if kind is besseli and args[0].is_Integer:  # Iₙ(z) is z^|n| times a positive series
        return of_power(domain.signs(args[1]), abs(args[0].p)) if args[0] else POSITIVE
    lo, hi = bounds(expr, domain)
    if kind in SMOOTH and not SMOOTH[kind].periodic:
        if lo is not -oo and domain.nonnegative(lo):
            return POSITIVE
        if hi is not oo and domain.nonnegative(-hi):
            return NEGATIVE
    return by_roots(expr, domain) if symbols_in(expr) else ANY


def _of_integral(expr: Expr, domain: Ranges) -> int:
    """An integral or a sum has the sign that its formula keeps.

    The zeros of an analytic formula are ignored, even those that hold for every x at one value of
    another symbol: proving that a score has none would cost more than the integral.
    """
    if not symbols_in(expr).issubset(domain.ranges):
        return ANY
    if not domain.ranges.keys().isdisjoint(expr.variables):
        expr = with_own_variables(expr)
    slack = int(not isinstance(expr, Integral))
    for variable, lo, hi in reversed(expr.limits):
        if domain.sign(gap(lo, hi) + slack) != 1:
            return ANY
        domain = domain.extended(variable, lo - slack, hi + slack, bool(slack))
    domain = domain.without_slopes()
    signs = domain.signs(expr.function)
    if signs == ANY or (slack and expr.limits[0][2] is not oo):
        return signs
    if signs & ZERO and _may_be_flat(expr.function, domain):
        return signs
    return signs & ~ZERO or ZERO


def _may_be_flat(e: Expr, domain: Ranges) -> bool:
    """Whether a formula may be 0 on a whole stretch and not elsewhere, as Max(x − t, 0) is."""
    if not e.has(Abs, Max, Min, signum) or not domain.signs(e) & ZERO:
        return False
    if e.is_Mul or e.is_Pow or isinstance(e, Abs | signum):
        return any(_may_be_flat(part, domain) for part in (e.args if e.is_Mul else e.args[:1]))
    return True


def _of_terms(expr: Expr, domain: Ranges) -> int:
    for end in (oo, -oo):
        if any(term is end for term in expr.args):
            return domain.signs(end)
    if not domain.facts and _has_free_term(expr, domain):
        return ANY
    if symbols_in(expr) and (plainer := gap_of_arguments(expr, domain)) is not None:
        return domain.signs(plainer)
    signs = of_sum(map(domain.signs, expr.args))
    if signs in SINGLE or not symbols_in(expr):
        return signs
    if not symbols_in(expr).issubset(domain.ranges) or size(expr) > _LONGEST_FACTORED:
        return signs
    number, factors = factorise(expr)
    if expr not in factors:
        return signs & _of_factors(number, factors, domain) or ANY
    if has_opaque(expr):
        return signs
    # The later proofs branch on every function and root, so they are kept for short sums.
    generators = {g for term in expr.args for g in factorise(term)[1]}
    functions = sum(bool(symbols_in(g)) and not g.is_Symbol for g in generators)
    return by_elimination(expr, domain, signs, size(expr) * (1 + functions))


def _has_free_term(total: Expr, domain: Ranges) -> bool:
    """Whether one term can take any value while the others stay, so that no proof can succeed."""
    if (free := domain.free).isdisjoint(symbols_in(total)):
        return False
    held = [symbol for term in total.args for symbol in symbols_in(term)]
    lone = (term.as_coeff_Mul()[1] for term in total.args)
    return any(symbol in free and held.count(symbol) == 1 for symbol in lone)


def insist(expr: Expr, domain: Ranges) -> int:
    """The signs of a formula that is needed, with every proof tried on its long factors too."""
    number, factors = factorise(expr)
    parts = [of_number(number.p)]
    for base, k in factors.items():
        signs = domain.signs(base)
        searchable = symbols_in(base) and symbols_in(base).issubset(domain.ranges)
        if base.is_Add and searchable and not has_opaque(base):
            signs = by_elimination(base, domain, signs, 0)
        parts.append(of_power(signs, k))
    return of_product(parts)
