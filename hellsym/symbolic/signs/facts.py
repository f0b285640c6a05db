"""Signs that follow from a domain's facts, such as that a normaliser is positive."""

from sympy import And, Basic, Expr, Mul, Not, Or, Piecewise, S

from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.ranges import Fact, Ranges
from hellsym.symbolic.signs.sets import NEGATIVE, POSITIVE, TRUE_FOR


def facts_of(formula: Expr, condition: Basic = S.true) -> list[Fact]:
    """That a formula is positive; for a ``Piecewise``, that each branch is where it applies."""
    if not isinstance(formula, Piecewise):
        return [] if formula.is_Rational else [Fact(formula, condition)]
    facts = []
    for value, applies in formula.args:
        facts += facts_of(value, And(condition, applies))
        condition = And(condition, Not(applies))
    return facts


def known_signs(expr: Expr, domain: Ranges) -> int | None:
    """The sign of a formula that is a fact, or the one factor of a fact that has no proof."""
    return _table(domain).get(expr)


@remembered(maxsize=1024)
def _table(domain: Ranges) -> dict[Expr, int]:
    plain, table = domain.replaced(facts=()), {}
    for formula, condition in domain.facts:
        if not _is_proved(condition, plain):
            continue
        table[formula] = POSITIVE
        number, factors = factorise(formula)
        unproved = {base: k for base, k in factors.items() if not plain.sign(base)}
        rest = plain.sign(Mul(number, *(b**k for b, k in factors.items() if b not in unproved)))
        if rest and all(k % 2 for k in unproved.values()):
            product = Mul(*unproved)
            table[rest * product], table[-rest * product] = POSITIVE, NEGATIVE
    return table


def _is_proved(condition: Basic, domain: Ranges) -> bool:
    if isinstance(condition, And | Or):
        proved = (_is_proved(part, domain) for part in condition.args)
        return all(proved) if isinstance(condition, And) else any(proved)
    if isinstance(condition, Not):
        return not isinstance(inner := condition.to_nnf(False), Not) and _is_proved(inner, domain)
    if condition.is_Relational:
        return not domain.signs(condition.lhs - condition.rhs) & ~TRUE_FOR[condition.rel_op]
    return condition is S.true
