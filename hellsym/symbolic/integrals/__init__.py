"""Integrals and sums in closed form, by general rules on the integrand.

1. `predictors`, `units` and `shapes` take linear predictors, a location, a scale and a shape out.
   `terms` writes what is left as a sum of monomials in a few bases.
2. `substitutions` reads changes of variable off those bases, and `search` follows them.
3. `rules` lists the base integrals that the monomials reach: Euler's, Gauss's, Bessel's and the
   elementary ones. `series` does the same for sums, and `normaliser` needs only the total mass.
4. `special` gives the result one spelling, and `checks` compares it with quadrature.
5. Failing all that, the answer is left unevaluated, in the variable that `standardise` picks.

Every search is limited by a count of its steps, so no answer depends on the clock. SymPy's own
``integrate`` is never called: it has no such limit.

A formula holds on the whole domain, except that it may be 0/0 at isolated values of a symbol,
as (1 − exp(−t))/t is at t = 0. Given that value in advance, the rules find the limit.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from sympy import Add, Derivative, Expr, Mul, S, Symbol, log, oo, sift
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.arithmetic import multiply
from hellsym.expressions.calculus import (
    constant_and_rest,
    derivative,
    is_rational,
    size,
    substitute,
    symbols_in,
    symbols_in_any,
)
from hellsym.numerics.unevaluated import Integral, Sum
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.integrals.checks import FAR_POINTS, Limits
from hellsym.symbolic.integrals.moments import Moments
from hellsym.symbolic.integrals.normaliser import ExponentialFamily
from hellsym.symbolic.integrals.predictors import Meanings, constant_out, with_predictors_named
from hellsym.symbolic.integrals.search import Answers, RouteSearch
from hellsym.symbolic.integrals.series import SUM_RULES
from hellsym.symbolic.integrals.shapes import without_shape
from hellsym.symbolic.integrals.special import in_standard_form
from hellsym.symbolic.integrals.standardise import standardised
from hellsym.symbolic.integrals.terms import Stuck, is_natural, multiplied
from hellsym.symbolic.integrals.units import Integrands, in_standard_units
from hellsym.symbolic.integrals.zetas import with_zeta_derivatives
from hellsym.symbolic.signs.domain import Domain, Unsettled

__all__ = ["Integral", "Sum", "closed_integral", "expectations", "integral"]

_FEW_TERMS = 3  # a sum of so few terms is always written out
_MOST_TERMS = 24  # and one of more is never written out
_SHORT_TOTAL = 16  # leaves; a sum that comes to no more reads better written out
_LONGEST_TIDIED = 200  # leaves; factoring a longer sum of terms gains nothing
_SHORT_SUM = 8  # leaves; worth factoring, since it may cancel


def integral(
    e: Expr, x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool = False
) -> Expr:
    """The integral of ``e`` over one piece (lo, hi), or its sum over the integers of [lo, hi].

    The caller has established convergence. The result is a closed form, or an `Integral` or `Sum`.

    >>> from sympy import exp
    >>> from sympy.abc import t, x
    >>> integral(x * exp(-t * x**2), x, 0, oo, Domain({t: (0, oo)}))
    1/(2*t)
    """
    weight, sums = _weight_and_sums(S(e), x)
    return expectations(weight, [sums], x, lo, hi, domain, discrete)[0]


def expectations(
    density: Expr,
    functions: Sequence[Expr],
    x: Symbol,
    lo: Expr,
    hi: Expr,
    domain: Domain,
    discrete: bool = False,
    mass: Expr | int | None = None,
) -> list[Expr]:
    """The integral of ``density`` times each function, with the work shared.

    ``mass`` is the integral of the density itself, if that is known on the whole domain.

    >>> from sympy import exp, factorial
    >>> from sympy.abc import t, x
    >>> poisson = t**x * exp(-t) / factorial(x)
    >>> expectations(poisson, [x, (x / t - 1) ** 2], x, 0, oo, Domain({t: (0, oo)}), True, mass=1)
    [t, 1/t]
    """
    given, meanings = _integrands(density, functions, Limits(x, S(lo), S(hi), domain, discrete))
    parted = [constant_out(f, x) for f in given.functions]
    given = given._replace(functions=[f for _, f in parted])
    # A mass that varies would have to be written in the predictors too.
    mass = None if mass is None or (meanings and symbols_in(S(mass))) else S(mass)
    standard = given if discrete else without_shape(in_standard_units(given))
    answers = _closed_forms(given, standard, mass)
    density, parts, limits = standard
    left = [
        f
        for f in dict.fromkeys(parts)
        if f not in answers or _reads_better_as_sum(answers[f], standard)
    ]
    if left:
        answers |= _standardised(density, tuple(left), limits.restricted([density, *left]), mass)
    return [
        substitute(multiply(c, answers[f]), meanings)
        for (c, _), f in zip(parted, parts, strict=True)
    ]


def closed_integral(
    e: Expr, x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool = False
) -> Expr | None:
    """As `integral`, but ``None`` if the rules find no closed form.

    >>> from sympy import exp, sqrt
    >>> from sympy.abc import x
    >>> closed_integral(exp(-x) / sqrt(x), x, 0, oo, Domain({}))
    sqrt(pi)
    """
    weight, sums = _weight_and_sums(S(e), x)
    given, meanings = _integrands(weight, [sums], Limits(x, S(lo), S(hi), domain, discrete))
    standard = given if discrete else in_standard_units(given)
    value = _closed_forms(given, standard, None).get(standard.functions[0])
    return None if value is None else substitute(value, meanings)


def _integrands(
    density: Expr, functions: Sequence[Expr], limits: Limits
) -> tuple[Integrands, Meanings]:
    """The arguments with their predictors named, on a domain that has all symbols but x."""
    density, functions = S(density), [with_zeta_derivatives(S(f)) for f in functions]
    x, domain = limits.x, limits.domain
    ranges = {symbol: ends for symbol, ends in domain.ranges.items() if symbol != x}
    facts = [fact for fact in domain.facts if x not in symbols_in_any(fact)]
    present = symbols_in_any([density, *functions, limits.lo, limits.hi]) - {x}
    domain = domain.replaced(ranges=ranges, facts=facts, slopes=True).including(present)
    return with_predictors_named(Integrands(density, functions, limits._replace(domain=domain)))


def _closed_forms(given: Integrands, standard: Integrands, mass: Expr | None) -> Answers:
    """The closed forms that are found and confirmed, by the functions of ``standard``."""
    density, functions, limits = standard
    answers = {f: S.Zero for f in functions if multiply(density, f) is S.Zero}
    count = _number_of_terms(limits)

    def by_mass(left: list[Expr]) -> Answers:
        # The statistics are read from the scores, so the location and the scale must stay in.
        if mass is None or not _has_closed_slopes(mass):
            return {}
        frame = given.limits.frame()
        family = ExponentialFamily(given.density, mass, frame)
        original = dict(zip(functions, given.functions, strict=True))
        totals = _solved(left, lambda f: family.total(frame.terms(original[f])))
        return _confirmed(totals, density, limits)

    def by_rules(left: list[Expr]) -> Answers:
        # Constant factors stay outside, so that integrals which differ in them share the work.
        parted = {f: constant_and_rest(f, limits.x) for f in left}
        varying = dict.fromkeys(rest for _, rest in parted.values())
        found: Answers = {}
        # Those that need no range beyond the density's are the same on more cells of the ranges.
        shared = sift(varying, lambda f: _needing_ranges(f, limits.x) <= symbols_in(density))
        for group in shared.values():
            found |= _by_rules(density, tuple(group), _with_needed_ranges(limits, density, group))
        return {f: multiply(c, found[rest]) for f, (c, rest) in parted.items() if rest in found}

    def by_terms(left: list[Expr]) -> Answers:
        return _solved(left, lambda f: _term_by_term(density, f, limits))

    routes = [by_mass, by_rules] if limits.discrete else [by_rules, by_mass]
    if count <= _MOST_TERMS:
        routes = [*routes, by_terms] if count > _FEW_TERMS else [by_terms]
    for route in routes:
        if left := [f for f in dict.fromkeys(functions) if f not in answers]:
            with suppress(Stuck, Unsettled):
                answers |= route(left)
    return answers


def _has_closed_slopes(mass: Expr) -> bool:
    """Not so for an incomplete gamma or beta function of a shape."""
    slopes = (derivative(mass, s) for s in symbols_in(mass))
    return mass.has(ExprWithLimits) or not any(e.has(ExprWithLimits, Derivative) for e in slopes)


def _needing_ranges(f: Expr, x: Symbol) -> frozenset[Symbol]:
    """The symbols of a function, bar those that only its rational coefficients hold."""
    if x not in symbols_in(f) and is_rational(f):
        return frozenset()
    if f.is_Add or f.is_Mul or (f.is_Pow and is_natural(f.exp)):
        return frozenset().union(*(_needing_ranges(part, x) for part in f.args))
    return symbols_in(f)


def _with_needed_ranges(limits: Limits, density: Expr, functions: Sequence[Expr]) -> Limits:
    """The limits with only the ranges that the integrals need. Other symbols may be any number."""
    needed = (symbol for f in functions for symbol in _needing_ranges(f, limits.x))
    domain = limits.restricted([density, *needed]).domain
    return limits._replace(domain=domain.including(symbols_in_any(functions) - {limits.x}))


@remembered(maxsize=512)
def _by_rules(density: Expr, functions: tuple[Expr, ...], limits: Limits) -> Answers:
    frame = limits.frame()
    if not limits.discrete:
        return _confirmed(RouteSearch().start(density, functions, frame), density, limits)
    if limits.lo is -oo and limits.hi is oo:
        return {}
    forwards = frame.changed(-frame.v, -limits.hi, oo) if limits.lo is -oo else frame
    moments, weight = Moments(forwards, SUM_RULES), dict([forwards.factored(density)])
    totals = _solved(functions, lambda f: moments.total(multiplied(weight, forwards.terms(f))))
    return _confirmed(totals, density, limits)


_standardised = remembered(maxsize=512)(standardised)


def _confirmed(totals: Answers, density: Expr, limits: Limits) -> Answers:
    values = {f: in_standard_form(total, limits.domain) for f, total in totals.items()}
    # The values rest on the same base integrals, so each far point need test only one of them.
    turns = (slice(k % FAR_POINTS, None, len(values)) for k in range(len(values)))
    return {
        f: value
        for (f, value), far in zip(values.items(), turns, strict=True)
        if limits.confirms(value, multiply(density, f), far)
    }


def _number_of_terms(limits: Limits) -> float:
    """Infinite, unless this is a sum and its count is a number."""
    count = limits.hi - limits.lo + 1 if limits.discrete else oo
    return int(count) if count.is_Integer else math.inf


def _term_by_term(density: Expr, f: Expr, limits: Limits) -> Expr:
    places = [{limits.x: limits.lo + k} for k in range(int(_number_of_terms(limits)))]
    weights = [substitute(density, at) for at in places]
    total = Add(*(w * substitute(f, at) for w, at in zip(weights, places, strict=True) if w != 0))
    if total.has(S.NaN, S.ComplexInfinity):
        raise Stuck
    return in_standard_form(total, limits.domain) if size(total) < _LONGEST_TIDIED else total


def _reads_better_as_sum(total: Expr, integrands: Integrands) -> bool:
    """Whether the value of a finite sum is no more than its terms, and reads better as a sum."""
    density, functions, limits = integrands
    if not _FEW_TERMS < _number_of_terms(limits) <= _MOST_TERMS or not symbols_in(total):
        return False
    return size(total) > max(_SHORT_TOTAL, size(density) + max(map(size, functions)))


def _weight_and_sums(e: Expr, x: Symbol) -> tuple[Expr, Expr]:
    """A lone integrand as a weight, which chooses the substitutions, and sums to multiply out."""

    def is_sum(factor: Expr) -> bool:
        base, k = factor.as_base_exp()
        long = isinstance(base, log) or (base.is_Add and size(base) > _SHORT_SUM)
        return bool(long and is_natural(k) and x in symbols_in(base))

    sums, others = sift(Mul.make_args(e), is_sum, binary=True)
    return multiply(*others), multiply(*sums)


def _solved(functions: Sequence[Expr], solve: Callable[[Expr], Expr]) -> Answers:
    answers = {}
    for f in functions:
        with suppress(Stuck):
            answers[f] = solve(f)
    return answers
