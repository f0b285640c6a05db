"""Integrals and sums in closed form, by general rules on the integrand.

1. `terms` writes the integrand as a sum of monomials in a few bases.
2. `substitutions` reads changes of variable off those bases, and `search` follows them.
3. `rules` lists the base integrals that the monomials reach: Euler's, Gauss's, Bessel's and the
   elementary ones. `series` does the same for sums, and `normaliser` needs only the total mass.
4. `special` gives the result one spelling, and `witness` compares it with quadrature.
5. Failing all that, the answer is an `unevaluated` integral, in the variable that `standardise`
   picks.

A formula holds on the whole domain, except that it may be 0/0 at isolated values of a symbol,
as (1 − exp(−t))/t is at t = 0. Given that value in advance, the rules find the limit.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sympy import Add, Dummy, Expr, Mul, S, Symbol, log, oo, sift

from hellsym.expressions.calculus import size, substitute, symbols_in
from hellsym.numerics.unevaluated import Integral, Sum
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals.checks import Range
from hellsym.symbolic.integrals.moments import Moments
from hellsym.symbolic.integrals.normaliser import ExponentialFamily
from hellsym.symbolic.integrals.search import Answers, Search
from hellsym.symbolic.integrals.series import SUM_RULES
from hellsym.symbolic.integrals.special import finished
from hellsym.symbolic.integrals.standardise import standardised
from hellsym.symbolic.integrals.terms import Frame, Stuck, is_natural, multiplied
from hellsym.symbolic.integrals.zetas import with_zeta_derivatives
from hellsym.symbolic.signs.domain import Domain, Unsettled

__all__ = ["Integral", "Sum", "closed_integral", "expectations", "integral"]

Found = Iterator[tuple[Expr, Expr]]

_LONGEST_TIDIED = 200  # leaves; factoring a longer sum of terms gains nothing
_FEW_TERMS, _MOST_TERMS = 3, 24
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
    weight, sums = _parted(S(e), x)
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
    density, functions = S(density), [with_zeta_derivatives(S(f)) for f in functions]
    where = _range([density, *functions], x, lo, hi, domain, discrete)
    answers = dict(_closed(density, functions, where, mass))
    if (left := [f for f in functions if f not in answers]) and not discrete:
        answers.update(_presentable(density, left, where))
    return [answers[f] if f in answers else _unevaluated(density * f, where) for f in functions]


def closed_integral(
    e: Expr,
    x: Symbol,
    lo: Expr,
    hi: Expr,
    domain: Domain,
    discrete: bool = False,
) -> Expr | None:
    """As `integral`, by hellsym's rules alone; ``None`` if they find no closed form.

    >>> from sympy import exp, sqrt
    >>> from sympy.abc import x
    >>> closed_integral(exp(-x) / sqrt(x), x, 0, oo, Domain({}))
    sqrt(pi)
    """
    weight, sums = _parted(S(e), x)
    where = _range([weight, sums], x, lo, hi, domain, discrete)
    return dict(_closed(weight, [sums], where, None)).get(sums)


def _range(
    parts: list[Expr], x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool
) -> Range:
    lo, hi = S(lo), S(hi)
    ranges = {symbol: ends for symbol, ends in domain.ranges.items() if symbol != x}
    present = frozenset().union(*map(symbols_in, [*parts, lo, hi]))
    ranges |= dict.fromkeys(sorted(present - {x, *ranges}, key=str), (-oo, oo))
    return Range(x, lo, hi, Domain(ranges, domain.integers), discrete)


def _closed(
    density: Expr, functions: Sequence[Expr], where: Range, mass: Expr | int | None
) -> Found:
    answers = {f: S.Zero for f in functions if density * f is S.Zero}
    yield from answers.items()
    frame = Frame(where.x, where.lo, where.hi, where.domain)
    count = where.hi - where.lo + 1 if where.discrete else oo
    terms = int(count) if count.is_Integer else oo

    def by_mass(left: list[Expr]) -> Answers:
        if mass is None:
            return {}
        family = ExponentialFamily(density, S(mass), frame)
        return _each(left, lambda f: family.total(frame.terms(f)))

    def by_substitution(left: list[Expr]) -> Answers:
        return Search().start(density, left, frame)

    def by_ratio(left: list[Expr]) -> Answers:
        if where.lo is -oo and where.hi is oo:
            return {}
        forwards = frame.changed(-frame.v, -where.hi, oo) if where.lo is -oo else frame
        moments, weight = Moments(forwards, SUM_RULES), dict([forwards.factored(density)])
        return _each(left, lambda f: moments.total(multiplied(weight, forwards.terms(f))))

    routes = [by_mass, by_ratio] if where.discrete else [by_substitution, by_mass]
    for route in routes if terms > _FEW_TERMS else ():
        with suppress(Stuck, Unsettled):
            left = [f for f in dict.fromkeys(functions) if f not in answers]
            for f, raw in (route(left) if left else {}).items():
                if where.confirms(value := finished(raw, where.domain), density * f):
                    answers[f] = value
                    yield f, value
    for f in functions if terms <= _MOST_TERMS else ():
        if f not in answers:
            yield from _term_by_term(density, f, where, terms)


def _parted(e: Expr, x: Symbol) -> tuple[Expr, Expr]:
    """A lone integrand as a weight, which chooses the substitutions, and sums to multiply out."""

    def is_sum(factor: Expr) -> bool:
        base, k = factor.as_base_exp()
        long = isinstance(base, log) or (base.is_Add and size(base) > _SHORT_SUM)
        return bool(long and is_natural(k) and x in symbols_in(base))

    sums, others = sift(Mul.make_args(e), is_sum, binary=True)
    return Mul(*others), Mul(*sums)


def _each(functions: list[Expr], solve: Callable[[Expr], Expr]) -> Answers:
    answers = {}
    for f in functions:
        with suppress(Stuck):
            answers[f] = solve(f)
    return answers


def _term_by_term(density: Expr, f: Expr, where: Range, count: int) -> Found:
    places = [{where.x: where.lo + k} for k in range(count)]
    weights = [substitute(density, at) for at in places]
    total = Add(*(w * substitute(f, at) for w, at in zip(weights, places, strict=True) if w != 0))
    if not total.has(S.NaN, S.ComplexInfinity):
        yield f, finished(total, where.domain) if size(total) < _LONGEST_TIDIED else total


def _presentable(density: Expr, functions: list[Expr], where: Range) -> Found:
    """Unevaluated integrals, standardised where that is confirmed, and tidied where it helps."""
    standard = standardised(density, functions, Frame(where.x, where.lo, where.hi, where.domain))

    def shortest(integrand: Expr, lo: Expr, hi: Expr) -> Expr:
        tidied = tidy(integrand, where.domain.extended(where.x, lo, hi).without_slopes())
        return _unevaluated(min(integrand, tidied, key=size), replace(where, lo=lo, hi=hi))

    for f in functions:
        if f in standard and where.confirms(value := shortest(*standard[f]), density * f):
            yield f, value
        else:
            yield f, shortest(density * f, where.lo, where.hi)


def _unevaluated(integrand: Expr, where: Range) -> Expr:
    x = where.x
    if x in symbols_in(where.lo) | symbols_in(where.hi):
        integrand = substitute(integrand, {x: (x := Dummy(x.name))})
    constant, rest = integrand.as_independent(x, as_Add=False)
    return constant * (Sum if where.discrete else Integral)(rest, (x, where.lo, where.hi))
