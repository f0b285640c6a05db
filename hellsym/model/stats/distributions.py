"""The law behind a distribution of ``sympy.stats``, which cannot be taken as it is stated.

A stated support may be too wide or too narrow, a formula may count on a binomial coefficient to
vanish, and a density may be a sum up to ⌊x⌋. Each has a general cure here; none names a family.
``Model`` then checks the mass, as it does for any declaration.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from sympy import (
    And,
    Basic,
    Dummy,
    Expr,
    FiniteSet,
    Ge,
    Gt,
    Intersection,
    Le,
    Lt,
    Max,
    Min,
    Piecewise,
    Pow,
    Range,
    S,
    Set,
    Symbol,
    binomial,
    floor,
)
from sympy.stats.crv import SingleContinuousDistribution
from sympy.stats.frv import SingleFiniteDistribution
from sympy.stats.rv import Distribution

from hellsym.errors import HellsymError, InvalidModel, Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model.mass import TOLERANCE
from hellsym.model.reading import assumed
from hellsym.model.stats.pushforward import LawOnLine, Outcomes
from hellsym.numerics.quadrature import quadrature
from hellsym.symbolic.regimes.pieces import MOST_PIECES, within
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.roots import crossings


def law_of(distribution: Distribution, domain: Domain) -> LawOnLine | Outcomes:
    """The density and the support, or the probabilities.

    >>> from sympy import oo
    >>> from sympy.abc import m
    >>> from sympy.stats import Frechet
    >>> frechet = Frechet("X", 2, 1, m).pspace.distribution
    >>> frechet.set, law_of(frechet, Domain({m: (-oo, oo)})).lo
    (Interval(0, oo), m)
    """
    if isinstance(distribution, SingleFiniteDistribution):
        return _finite(distribution, domain)
    discrete = not isinstance(distribution, SingleContinuousDistribution)
    stated = distribution.set
    if stated is S.EmptySet:
        raise InvalidModel(f"The support of {distribution} is empty. Check the order of its ends.")
    if discrete and isinstance(stated, FiniteSet | Range) and (points := _scattered(stated)):
        return {point: distribution.pdf(point) for point in points}
    x = Dummy(integer=True) if discrete else Dummy(real=True)
    lo, hi = ends_of(stated)
    for own in getattr(distribution.pdf, "variables", ()):
        # SymPy has already simplified the user's density with the assumptions on its variable.
        least, most = assumed(own)
        slack = int(discrete and bool(own.is_integer))
        lo = lo if least.is_infinite else Max(lo, least + slack)
        hi = hi if most.is_infinite else Min(hi, most - slack)
    law = _without_redundant_condition(LawOnLine(distribution.pdf(x), x, lo, hi, discrete), domain)
    return law if discrete else _unrolled(_with_true_ends(law, distribution, domain))


def whole_numbers(distribution: Distribution) -> list[Symbol]:
    """The arguments that count outcomes, such as the sides of a die, however they were created."""
    if not hasattr(distribution, "high"):
        return []
    ends = symbols_in(distribution.low) | symbols_in(distribution.high)
    return [arg for arg in distribution.args if arg in ends]


def _scattered(points: FiniteSet | Range) -> list[Expr]:
    """The points, unless they are consecutive integers."""
    if isinstance(points, Range) and abs(points.step) == 1:
        return []
    if (points.free_symbols and isinstance(points, Range)) or not points.is_finite_set:
        raise Unsupported(
            f"{points} has gaps, and a discrete model with so many outcomes must run over "
            "consecutive integers. Number the outcomes 0, 1, 2, and so on."
        )
    return list(points)


def ends_of(support: Set) -> tuple[Expr, Expr]:
    """The least and the greatest point of a stated support."""
    if isinstance(support, Intersection):
        lows, highs = zip(*map(ends_of, support.args), strict=True)
        return Max(*lows), Min(*highs)
    if isinstance(support, Range):
        lo, hi = (support.start, support.stop - support.step)[:: support.step]
        return lo, hi
    try:
        return support.inf, support.sup
    except NotImplementedError:
        raise Unsupported(f"Cannot find the ends of {support}. Give it as an Interval.") from None


def _finite(distribution: SingleFiniteDistribution, domain: Domain) -> LawOnLine | Outcomes:
    """One formula if there is one, for it stays short however many the outcomes are."""
    if hasattr(distribution, "high"):
        x = Dummy(integer=True)
        if distribution.high.is_number and not distribution.high.is_Integer:
            raise InvalidModel(f"{distribution} needs a whole number, not {distribution.high}.")
        with suppress(TypeError):  # the formula takes numbers only
            law = LawOnLine(distribution.pmf(x), x, distribution.low, distribution.high, True)
            return _without_zeros(_without_redundant_condition(law, domain), domain)
    try:
        return {S(outcome): S(mass) for outcome, mass in distribution.dict.items()}
    except (TypeError, AttributeError):
        raise Unsupported(
            f"SymPy gives the probabilities of {distribution} only for numbers, not for symbols. "
            "Give every symbol a value, or give the probabilities to Model."
        ) from None


def _without_zeros(law: LawOnLine, domain: Domain) -> LawOnLine:
    """Leave out the outcomes at which a factor binomial(n, k) is 0, as k < 0 or k > n."""
    lo, hi = law.lo, law.hi
    for factor in law.density.as_ordered_factors():
        if not isinstance(factor, binomial):
            continue
        n, k = factor.args
        for margin in (k, n - k):
            at_zero, slope = substitute(margin, {law.x: S.Zero}), margin.diff(law.x)
            if slope == 1 and not domain.nonnegative(lo + at_zero):
                lo = Max(lo, -at_zero)
            elif slope == -1 and not domain.nonnegative(at_zero - hi):
                hi = Min(hi, at_zero)
    return replace(law, lo=lo, hi=hi)


def _without_redundant_condition(law: LawOnLine, domain: Domain) -> LawOnLine:
    """Drop a condition that only repeats the support."""
    if not isinstance(law.density, Piecewise):
        return law
    formula, condition = law.density.args[0]
    inside = within(law.x, law.lo, law.hi, domain, law.discrete)

    def holds(part: Basic) -> bool:
        if isinstance(part, Ge | Le):
            return inside.nonnegative(part.gts - part.lts)
        return isinstance(part, Gt | Lt) and inside.sign(part.gts - part.lts) == 1

    return replace(law, density=formula) if all(map(holds, And.make_args(condition))) else law


def _with_true_ends(law: LawOnLine, distribution: Distribution, domain: Domain) -> LawOnLine:
    """Move a stated end to a branch point of the formula, if the mass up to there is 1.

    The branch points are those of the family with all its arguments symbolic, since a particular
    exponent can hide one: (1 − x)^(b − 1) shows nothing at b = 1. A user's own support stands.
    """
    family, x = type(distribution), law.x
    if not family.__module__.startswith("sympy.") or hasattr(distribution.pdf, "variables"):
        return law
    general = [Dummy() if isinstance(arg, Expr) else arg for arg in distribution.args]
    values = dict(zip(general, distribution.args, strict=True))
    found: dict[int, set[Expr]] = {1: set(), -1: set()}
    for power in family(*general).pdf(x).atoms(Pow):
        if symbols_in(power.base).difference(general) == {x} and not power.exp.is_Integer:
            with suppress(HellsymError):
                for side, root in _edges(substitute(power.base, values), law, domain):
                    found[side].add(root)
    lo, hi = (
        next(iter(roots)) if len(roots) == 1 else end
        for roots, end in ((found[1], law.lo), (found[-1], law.hi))
    )
    if (lo, hi) == (law.lo, law.hi):
        return law
    (mass,) = quadrature(law.density, x, lo, hi, domain.samples(1))
    return LawOnLine(law.density, x, lo, hi) if abs(mass - 1) < TOLERANCE else law


def _edges(base: Expr, law: LawOnLine, domain: Domain) -> list[tuple[int, Expr]]:
    """The root on which a base starts (1) or stops (−1) being positive, if it has just one."""
    lead, roots = crossings(base, law.x, within(law.x, law.lo, law.hi, domain))
    if len(roots) > 1 and not law.lo.is_infinite:  # 1 − x² has one that matters to x > 0
        roots = {root: k for root, k in roots.items() if not domain.nonnegative(law.lo - root)}
    side = domain.sign(lead)
    return [(side, next(iter(roots)))] if side and [*roots.values()] == [1] else []


def _unrolled(law: LawOnLine) -> LawOnLine:
    """Write a formula in ⌊x⌋ out, between each two integers of a bounded support."""
    whole, lo, hi = floor(law.x), law.lo, law.hi
    if not (law.density.has(whole) and lo.is_Integer and hi.is_Integer and hi - lo < MOST_PIECES):
        return law
    parts = [
        (law.density.xreplace({whole: S(left)}).doit(), law.x < right)
        for left, right in pairwise(range(lo, hi + 1))
    ]
    return LawOnLine(Piecewise(*parts, (0, True)), law.x, lo, hi)
