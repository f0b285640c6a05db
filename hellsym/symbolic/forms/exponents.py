"""One spelling for equal exponents, so that the exponentials of a formula can cancel.

Factoring takes exp((a − b)/s) and exp(a/s − b/s) for unrelated, and likewise exp((a/b)ᶜ) and
exp(aᶜ/bᶜ). But each exponent has a *canonical form*: a sum of rational multiples of products of
powers of positive bases, whose own exponents are canonical. That form is too long to print. It
serves as a vector, which shows the linear relations between exponents. Each one that depends on
shorter ones is then written in those, and the others keep their spelling.

The logarithms of numbers are vectors too, with a component for each prime.
"""

from collections.abc import Hashable, Iterable
from itertools import product

from sympy import Add, Expr, Function, Mul, Rational, S, exp, log
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.arithmetic import (
    add,
    divide,
    exponential,
    multiply,
    power,
    prime_factors,
    subtract,
)
from hellsym.expressions.calculus import parts_of, size
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.summands import outer_calls
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import powers

Canonical = dict[Hashable, Rational]
"""The coefficient of each product of powers."""

_EMPTY_PRODUCT: Hashable = frozenset()
_LONGEST_OPENED = 60  # leaves; a longer product of sums is not multiplied out


def with_exponents_aligned(expr: Expr, domain: Domain) -> Expr:
    """An equal formula, in which the relations between exponents show.

    Whole exponents are compared first, so that one which is only repeated keeps its brackets.

    >>> from sympy import oo
    >>> from sympy.abc import a, b, c
    >>> domain = Domain({a: (0, oo), b: (0, oo), c: (0, oo)})
    >>> with_exponents_aligned(exp((a/b)**c) + exp(2 * a**c / b**c), domain)
    exp(2*(a/b)**c) + exp((a/b)**c)
    >>> with_exponents_aligned(exp((a + b)*c) + exp(a*c) + exp(b*c), domain)
    exp(a*c) + exp(b*c) + exp(a*c + b*c)
    """
    if len(calls := outer_calls(expr, (exp,))) < 2:
        return expr
    wholes = _in_shortest_units({f.exp for f in calls}, domain)
    terms = _in_shortest_basis({t for z in wholes.values() for t in Add.make_args(z)}, domain)
    exponents = {f: add(*(terms[t] for t in Add.make_args(wholes[f.exp]))) for f in calls}
    rules = {f: exponential(z) for f, z in exponents.items() if z != f.exp}
    return expr.xreplace(rules) if rules else expr


def with_related_logs_split(expr: Expr, domain: Domain) -> Expr:
    """An equal formula, with the logs of numbers in those of primes where they could cancel.

    A shared prime is reason enough. But where a log stands in an argument, which is longer for
    being split and is often repeated, one of them must be a combination of the others.

    >>> with_related_logs_split(log(6) - log(2), Domain({}))
    log(3)
    >>> with_related_logs_split(log(6) - exp(log(2)**2), Domain({}))
    -exp(log(2)**2) + log(6)
    """
    calls = {f for f in outer_calls(expr, (log,)) if f.args[0].is_Rational}
    if len(calls) < 2:
        return expr
    if any(f.has(*calls) for f in parts_of(expr, Function) - calls):
        related = any(z != f for f, z in _in_shortest_basis(calls, domain).items())
    else:
        primes = [key for f in calls for key in _canonical(f, domain)]
        related = len(set(primes)) < len(primes)
    if not related:
        return expr
    untouched = {integral: integral for integral in parts_of(expr, ExprWithLimits)}
    return expr.xreplace(untouched | {f: _opened(f) for f in calls})


def _shortest_first(formulas: set[Expr]) -> list[Expr]:
    return sorted(formulas, key=lambda z: (size(z.as_coeff_Mul()[1]), z.sort_key()))


def _in_shortest_units(formulas: set[Expr], domain: Domain) -> dict[Expr, Expr]:
    """Each formula as a rational multiple of the shortest one of which it is a multiple."""
    units: dict[Expr, Canonical] = {}
    found = {}
    for z in _shortest_first(formulas):
        form = _canonical(z, domain)
        multiples = (multiply(k, u) for u, other in units.items() if (k := _ratio(form, other)))
        if (multiple := next(multiples, None)) is None:
            units[z] = form
        found[z] = z if multiple is None else multiple
    return found


def _in_shortest_basis(formulas: set[Expr], domain: Domain) -> dict[Expr, Expr]:
    """Each formula as a combination of shorter ones, if it is one, by Gauss's elimination."""
    basis: list[tuple[Canonical, Expr]] = []
    found = {}
    for z in _shortest_first(formulas):
        rest, combination = _canonical(z, domain), S.Zero
        for form, formula in basis:
            if (pivot := next(iter(form))) in rest:
                k = divide(rest[pivot], form[pivot])
                rest = _collected([*rest.items(), *((key, -k * c) for key, c in form.items())])
                combination = add(combination, multiply(k, formula))
        if rest:
            basis.append((rest, subtract(z, combination)))
        found[z] = z if rest else combination
    return found


def _ratio(first: Canonical, second: Canonical) -> Rational | None:
    if first.keys() != second.keys():
        return None
    ratios = {divide(first[key], second[key]) for key in first}
    return ratios.pop() if len(ratios) == 1 else None


def _collected(terms: Iterable[tuple[Hashable, Rational]]) -> Canonical:
    total: Canonical = {}
    for key, number in terms:
        total[key] = add(total.get(key, S.Zero), number)
    return {key: number for key, number in total.items() if number is not S.Zero}


@remembered(maxsize=4096)
def _canonical(z: Expr, domain: Domain) -> Canonical:
    return _collected(_canonical_term(term, domain) for term in Add.make_args(_opened(z)))


def _opened(z: Expr) -> Expr:
    """With its products and squares of sums multiplied out, and logs of numbers split."""
    if z.is_Add:
        return add(*(_opened(term) for term in z.args))
    if isinstance(z, log) and z.args[0].is_Rational:
        return add(*(multiply(k, log(prime)) for prime, k in prime_factors(z.args[0]).items()))
    factors = [z.base] * 2 if z.is_Pow and z.exp == 2 else Mul.make_args(z)
    if len(factors) == 1 or size(z) > _LONGEST_OPENED:
        return z
    sums = (Add.make_args(_opened(factor)) for factor in factors)
    return add(*(multiply(*terms) for terms in product(*sums)))


def _canonical_term(term: Expr, domain: Domain) -> tuple[Hashable, Rational]:
    """A product, in a form that all its spellings share, and its rational factor."""
    number, rest = term.as_coeff_Mul(rational=True)
    factors = set()
    for base, k in powers(rest, domain).items():
        exponent = dict(_canonical(k, domain))
        if base.is_Rational and exponent.get(_EMPTY_PRODUCT, S.Half).is_Integer:  # 2ᵏ⁺¹ is 2·2ᵏ
            number = multiply(number, power(base, exponent.pop(_EMPTY_PRODUCT)))
        if exponent:
            factors.add((base, frozenset(exponent.items())))
    return frozenset(factors), number
