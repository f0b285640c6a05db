"""The region that the data allow, as bounds on each parameter in terms of those before it.

A sampler cannot find the edge of a non-regular posterior by itself: it needs the edge as a bound.
The support gives *needs* g ≥ 0, such as min(y) − θ and θ² − max(y). They are solved as by Fourier
and Motzkin. The needs that hold the last parameter become its lower and upper bounds; that each
lower bound lies below each upper one is then a need on the earlier parameters; and what is left at
the end is a check on the data alone. Where one order of the parameters fails, the others are tried.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from sympy import (
    Abs,
    And,
    Dummy,
    Expr,
    Heaviside,
    Max,
    Min,
    Mul,
    Piecewise,
    S,
    Symbol,
    oo,
)

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.groups import Group, Statistic
from hellsym.likelihood.inversion import Crossing, solved
from hellsym.model import AnyModel
from hellsym.symbolic.signs.domain import Domain, Range

_MOST_ORDERS = 24


class Need(NamedTuple):
    """That ``margin`` is not negative, or is positive if ``strict``, for every factor."""

    margin: Expr
    strict: bool = True


class Bounds(NamedTuple):
    """A parameter lies above all of ``lower`` and below all of ``upper``, for every factor."""

    lower: tuple[Expr, ...]
    upper: tuple[Expr, ...]


@dataclass(frozen=True)
class Allowed:
    """The region that the data allow."""

    bounds: dict[Symbol, Bounds]
    """In an order in which each uses only the parameters before it."""
    checks: tuple[Need, ...]
    """What the data must meet for the region not to be empty."""
    statistics: dict[Symbol, tuple[Statistic, int]]
    """What the other symbols stand for. The number tells apart two factors of one group."""


def allowed(model: AnyModel, groups: list[Group], prior: Expr) -> Allowed:
    """Solve the supports, the ranges and the zeros of the prior for the parameters."""
    found, refusals = [], []
    for order in islice(_orders(model, ()), _MOST_ORDERS):
        try:
            found.append(_Elimination(model, order).run(groups, prior))
        except (Unsupported, Undecidable) as refusal:
            refusals.append(refusal)
        if found and not _cases(found[-1]):
            break
    if not found:
        raise refusals[0]
    return min(found, key=_cases)


def _orders(model: AnyModel, first: tuple[Symbol, ...]) -> Iterator[tuple[Symbol, ...]]:
    """The orders in which each range uses only earlier parameters; the declared one first."""
    if len(first) == len(model.params):
        yield first
    for s, (lo, hi) in model.params.items():
        if s not in first and symbols_in(lo) | symbols_in(hi) <= {*model.known, *first}:
            yield from _orders(model, (*first, s))


def _cases(region: Allowed) -> int:
    ends = (end for lower, upper in region.bounds.values() for end in lower + upper)
    return sum(len(end.args) for end in ends if isinstance(end, Piecewise))


class _Elimination:
    def __init__(self, model: AnyModel, order: tuple[Symbol, ...]) -> None:
        self.model, self.order = model, order
        self.statistics: dict[Symbol, tuple[Statistic, int]] = {}
        self.ranges: dict[Symbol, Range] = {}
        self.twins: dict[Symbol, Symbol] = {}

    def run(self, groups: list[Group], prior: Expr) -> Allowed:
        needs = [Need(g) for g in _positive(prior)]
        checks: list[Need] = []
        for group in groups:
            needs += self._needs(group, checks)
        counts = [s for s, (it, _) in self.statistics.items() if it.kind in ("count", "atom")]
        bounds = {}
        for k, s in reversed(list(enumerate(self.order))):
            domain = self._domain(self.order[: k + 1])
            needs = [part for need in dict.fromkeys(needs) for part in _conjuncts(need, domain)]
            lower, upper = ([end] for end in self.model.params[s])
            remaining = []
            for need in needs:
                if s in symbols_in(need.margin):
                    lo, hi, rest = solved(need.margin, s, domain, self.order, counts)
                    lower, upper, need = [*lower, lo], [*upper, hi], Need(rest)
                remaining.append(need)
            domain = self._domain(self.order[:k])
            bounds[s] = Bounds(_tightest(lower, 1, domain), _tightest(upper, -1, domain))
            needs = remaining + [self._below(*pair, k) for pair in product(*bounds[s])]
            needs = [need for need in needs if not _met(need, domain)]
        ordered = {s: bounds[s] for s in self.order}
        return Allowed(ordered, (*dict.fromkeys(checks + needs),), self.statistics)

    def _domain(self, params: tuple[Symbol, ...]) -> Domain:
        ranges = {**self.model.known, **self.ranges, **{s: self.model.params[s] for s in params}}
        return Domain(ranges, self.model.domain.integers)

    def _symbol(self, statistic: Statistic, lo: Expr, hi: Expr) -> Symbol:
        """A statistic of a factor, and its twin for a second factor of the same group."""
        symbol: Symbol = (
            statistic.of if statistic.kind == "covariate" else Dummy(f"{statistic.kind}(y)")
        )
        self.statistics[symbol], self.ranges[symbol] = (statistic, 0), (lo, hi)
        if len(statistic.group.factors) > 1:
            twin = self.twins[symbol] = Dummy(symbol.name)
            self.statistics[twin] = statistic, 1
            self.ranges[twin] = lo.xreplace(self.twins), hi.xreplace(self.twins)
        return symbol

    def _needs(self, group: Group, checks: list[Need]) -> Iterator[Need]:
        for z in group.covariates:
            self._symbol(Statistic(group, "covariate", z), *group.covariate_range(z))
        lo, hi = group.support
        floor, ceiling = self._hull(lo, -1), self._hull(hi, 1)
        least = self._symbol(Statistic(group, "min"), floor, ceiling)
        most = self._symbol(Statistic(group, "max"), least, ceiling)
        count = self._symbol(Statistic(group, "count"), -oo, oo) if group.atoms else S.One
        for margin in (least - floor, ceiling - most):
            if not margin.has(oo, -oo):
                checks.append(Need(_provided(margin, count), strict=False))
        for margin in (least - lo, hi - most):
            if not margin.has(oo, -oo):
                for part in _conjuncts(Need(margin, False), self._domain(self.order)):
                    yield Need(_provided(part.margin, count), strict=False)
        for place, mass in group.atoms.items():
            for margin in dict.fromkeys(_positive(mass)):
                hits = self._symbol(Statistic(group, "atom", place), -oo, oo)
                yield Need(_provided(margin, hits))

    def _hull(self, end: Expr, side: int) -> Expr:
        """A constant that the end of the support never passes."""
        if not symbols_in(end):
            return end
        ends = {S.Zero, S.One, *(e for span in self.model.params.values() for e in span)}
        domain = self._domain(self.order)
        for constant in sorted((e for e in ends if e.is_number and e.is_finite), reverse=side < 0):
            if domain.nonnegative(side * (constant - end)):
                return constant
        return side * oo

    def _below(self, lo: Expr, hi: Expr, earlier: int) -> Need:
        """That a lower bound, of any factor, is below an upper one, of any other."""
        if not (lo.free_symbols | hi.free_symbols).isdisjoint(self.twins.values()):
            # Pairs of pairs are too many, and a last need on the data is only a check.
            if earlier:
                raise Unsupported(
                    "The data bound three or more parameters of a regression from both sides, "
                    "which cannot be written as bounds. Fix a parameter with model.given."
                )
            return Need(S.One)
        return Need(
            _difference(hi.xreplace(self.twins) if lo.free_symbols & self.twins.keys() else hi, lo)
        )


def _provided(margin: Expr, count: Expr) -> Expr:
    """A margin that binds only if there are data of its kind."""
    return Piecewise((margin, count > S.Half), (S.One, True))


def _difference(hi: Expr, lo: Expr) -> Expr:
    """hi − lo, and 1 in the cases in which a bound is absent."""
    if isinstance(hi, Piecewise):
        return Piecewise(*((_difference(e, lo), case) for e, case in hi.args))
    if isinstance(lo, Piecewise):
        return Piecewise(*((_difference(hi, e), case) for e, case in lo.args))
    return S.One if hi is oo or lo is -oo else hi - lo


def _positive(e: Expr) -> Iterator[Expr]:
    """Margins that must be positive for a formula with an indicator to be so."""
    for factor in Mul.make_args(e):
        if isinstance(factor, Heaviside):
            yield factor.args[0]
        elif isinstance(factor, Max) and len(factor.args) == 2 and S.Zero in factor.args:
            yield sum(factor.args)
        elif isinstance(factor, Piecewise):
            cases, earlier = [], S.true
            for value, case in factor.args:
                cases += [And(earlier, case)] * (value != 0)
                earlier &= ~case
            parts = [{*And.make_args(case.to_nnf())} for case in cases]
            for part in sorted(set.intersection(*parts) if parts else (), key=str):
                if hasattr(part, "gts"):
                    yield part.gts - part.lts


def _conjuncts(need: Need, domain: Domain) -> list[Need]:
    """The need as simpler ones: y − Max(a, b) ≥ 0 is y − a ≥ 0 and y − b ≥ 0."""
    for node in sorted(need.margin.atoms(Max, Min, Abs), key=str):
        whole = Dummy()
        slope = need.margin.xreplace({node: whole}).diff(whole)
        if slope.is_number and slope * (1 if isinstance(node, Min) else -1) > 0:
            options = (node.args[0], -node.args[0]) if isinstance(node, Abs) else node.args
            parts = (Need(need.margin.xreplace({node: e}), need.strict) for e in options)
            return [simple for part in parts for simple in _conjuncts(part, domain)]
    return [] if _met(need, domain) else [need]


def _met(need: Need, domain: Domain) -> bool:
    margins = [e for e, _ in need.margin.args] if need.margin.is_Piecewise else [need.margin]
    return all(not e.has(Crossing, Piecewise) and domain.sign(e) == 1 for e in margins)


def _tightest(bounds: list[Expr], side: int, domain: Domain) -> tuple[Expr, ...]:
    """Without the bounds that are infinite, or that another one always passes."""
    kept = [e for e in dict.fromkeys(bounds) if e != -side * oo]
    for e in list(kept):
        if any(other != e and _met(Need(side * (other - e)), domain) for other in kept):
            kept.remove(e)
    return tuple(kept)
