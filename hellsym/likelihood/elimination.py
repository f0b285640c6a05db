"""From what the rows need to bounds on the parameters, by the method of Fourier and Motzkin.

A sampler cannot find the edge of a non-regular posterior by itself: it needs the edge as a bound.
The rows give *needs* g > 0, such as min(y) − θ and θ² − max(y). The needs that hold one parameter
become its lower and upper bounds. That each lower bound lies below each upper one is then a need on
the other parameters, and what is left at the end is a check on the data alone. At each step the
parameter with the simplest bounds is eliminated, so the declared order does not matter. A need that
cannot be solved is left out, which only widens the region.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from sympy import Abs, Dummy, Expr, Max, Min, Piecewise, Pow, S, Symbol, oo

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.needs import RowNeed, excess, indicated, moving_gap, needs_of, occupied
from hellsym.likelihood.region import AllowedRegion, Bound, Bounds, Reading, loops_of
from hellsym.likelihood.solving import Crossing, solved
from hellsym.likelihood.terms import LogTerm
from hellsym.model import AnyModel
from hellsym.symbolic.signs.domain import Domain, Range


class _Eliminated(NamedTuple):
    """The bounds of one parameter, and the needs that are left for the others."""

    parameter: Symbol
    bounds: Bounds
    needs: list[Bound]
    refusals: list[str]


class Elimination:
    """The region for some of a model's terms, of which the ``optional`` ones may have no rows."""

    def __init__(
        self, model: AnyModel, prior: Expr, terms: Sequence[LogTerm], optional: Collection[LogTerm]
    ) -> None:
        self.model, self.optional = model, optional
        self.params = model.params
        self.readings: dict[Symbol, Reading] = {}
        self.ranges: dict[Symbol, Range] = {}
        """Of the readings."""
        self.twins: dict[Symbol, Symbol] = {}
        """For a reading in one row, the same in another."""
        self.checks: list[Bound] = []
        self.needs = [Bound(margin) for margin in indicated(prior)]
        for term in terms:
            self.needs += self._needs(term)
        gaps = (moving_gap(term.block.model) for term in terms if term.kind == "exact")
        self.refusals = [gap for gap in gaps if gap]

    def region(self, order: Sequence[Symbol] | None = None) -> AllowedRegion:
        """Eliminate the parameters one by one: from the end of ``order``, or the simplest first."""
        left, needs, refusals = list(order or self.params), self.needs, self.refusals
        if order:
            needs = needs + self._release_ranges(order)
        bounds = {}
        while left:
            step = self._simplest([left[-1]] if order else self._free(left), left, needs)
            left.remove(step.parameter)
            bounds[step.parameter], needs = step.bounds, step.needs
            refusals = refusals + step.refusals
        return AllowedRegion(
            dict(reversed(bounds.items())),
            tuple(dict.fromkeys(self.checks + needs)),
            self.readings,
            next(iter(refusals), None),
        )

    def _needs(self, term: LogTerm) -> Iterator[Bound]:
        needs = [need for need in needs_of(term) if need.margin != 1]
        by_row = any(symbols_in(need.margin) & {*term.covariates} for need in needs)
        for need in needs:
            margin = need.margin.xreplace(self._read(term, need, by_row))
            whole = Bound(margin, (term,), need.strict)
            if symbols_in(margin).isdisjoint(self.params):
                self.checks.append(whole)
            else:
                yield from _conjuncts(whole, self._domain(list(self.params)))

    def _read(self, term: LogTerm, need: RowNeed, by_row: bool) -> dict[Symbol, Symbol]:
        """A reading for each column in a margin: one extreme if that is enough, else any row."""
        if need.hardest and not by_row:
            return {need.hardest[0]: self._symbol(Reading(term, *need.hardest))}
        columns = (c for c in (*term.covariates, *term.values) if c in symbols_in(need.margin))
        return {column: self._symbol(Reading(term, column, "row")) for column in columns}

    def _symbol(self, reading: Reading) -> Symbol:
        if known := [symbol for symbol, other in self.readings.items() if other == reading]:
            return known[0]
        term, column, how = reading
        symbol = Dummy(column.name if how == "row" else f"{how}({column.name})")
        lo, hi = self._range(term, column)
        self.readings[symbol], self.ranges[symbol] = reading, (lo, hi)
        if column in term.values:
            for margin in (excess(symbol, lo), excess(hi, symbol)):
                self.checks += [Bound(margin, (term,), strict=False)] * (margin != 1)
        if how == "max":
            least = (s for s, other in self.readings.items() if other == (term, column, "min"))
            self.ranges[symbol] = next(least, lo), hi
        if how == "row":
            twin = self.twins[symbol] = Dummy(column.name)
            self.readings[twin], self.ranges[twin] = Reading(term, column, "other row"), (lo, hi)
        return symbol

    def _range(self, term: LogTerm, column: Symbol) -> Range:
        """Constants between which a column must lie."""
        model = term.block.model
        if column in term.covariates:
            # A covariate may reach an end of its range, and the ranges of a Domain are open.
            values = term.block.columns[column]
            lo, hi = model.known[column]
            lo = lo if lo.is_number and lo < min(values) else -oo
            hi = hi if hi.is_number and hi > max(values) else oo
        elif len(model.variables) > 1:
            lo, hi = model.supports[column]
        else:
            lo, hi = occupied(model)
            if term.kind != "exact":  # the far end of an interval may be anywhere
                upper_end = term.kind != "right" and column == term.values[-1]
                lo, hi = (lo, oo) if upper_end else (-oo, hi)
        return _hull(lo, -1, model.domain), _hull(hi, 1, model.domain)

    def _domain(self, params: Sequence[Symbol]) -> Domain:
        """Whole-number parameters count as real, which loses nothing of the region."""
        ranges = {**self.model.known, **self.ranges, **{s: self.params[s] for s in params}}
        return Domain(ranges, self.model.domain.integers - {*params})

    def _release_ranges(self, order: Sequence[Symbol]) -> list[Bound]:
        """Turn each end of a range that uses a later parameter into a need."""
        needs = []
        for k, s in enumerate(order):
            ends = list(self.params[s])
            for which, side in enumerate((-1, 1)):
                if symbols_in(ends[which]) & {*order[k:]}:
                    needs.append(Bound(side * (ends[which] - s)))
                    ends[which] = _hull(ends[which], side, self.model.domain)
            self.params[s] = ends[0], ends[1]
        return needs

    def _free(self, left: list[Symbol]) -> list[Symbol]:
        """The parameters that no other's range uses, the last declared first."""
        used = {symbol for s in left for end in self.params[s] for symbol in symbols_in(end)}
        return [s for s in reversed(left) if s not in used]

    def _simplest(
        self, choices: list[Symbol], left: list[Symbol], needs: list[Bound]
    ) -> _Eliminated:
        steps = []
        for s in choices:
            steps.append(self._eliminate(s, [other for other in left if other != s], needs))
            if not any(self._cost(steps[-1], needs)):
                break
        return min(steps, key=lambda step: self._cost(step, needs))

    def _cost(self, step: _Eliminated, before: list[Bound]) -> tuple[int, ...]:
        """What makes bounds hard to use, the worst first.

        A bound with a pole, such as m < y + s/ξ, runs off to infinity inside the region.
        """
        formulas = [bound.formula for side in step.bounds for bound in side]
        poles = [p for e in formulas for p in e.atoms(Pow) if p.exp.is_negative]
        added = [need for need in step.needs if need not in before]
        return (
            len(step.refusals),
            sum(symbols_in(p.base) <= {*self.params} and self._may_vanish(p.base) for p in poles),
            sum(len(e.args) for e in formulas if isinstance(e, Piecewise)),
            sum(not symbols_in(need.formula).isdisjoint(self.twins.values()) for need in added),
        )

    def _may_vanish(self, formula: Expr) -> bool:
        return self.model.domain.sign(formula) is None

    def _eliminate(self, s: Symbol, earlier: list[Symbol], needs: list[Bound]) -> _Eliminated:
        domain, refusals, remaining = self._domain([*earlier, s]), [], []
        lower, upper = ([Bound(end)] for end in self.params[s])
        needs = [*dict.fromkeys(part for each in needs for part in _conjuncts(each, domain))]
        for need in needs:
            if s not in symbols_in(need.formula):
                remaining.append(need)
                continue
            try:
                lo, hi, rest = self._solved(need, s, earlier, needs)
            except (Unsupported, Undecidable) as refusal:
                refusals.append(str(refusal))
                continue
            lower.append(need._replace(formula=lo))
            upper.append(need._replace(formula=hi))
            remaining.append(need._replace(formula=rest))
        domain = self._domain(earlier)
        bounds = Bounds(self._tightest(lower, 1, domain), self._tightest(upper, -1, domain))
        for lo, hi in product(*bounds):
            if (ordered := self._below(lo, hi, s in self.model.integers)) is not None:
                remaining.append(ordered)
            elif earlier:  # otherwise it is only a check
                refusals.append(
                    "The data bound three or more parameters of a regression from both sides, "
                    "which cannot be written as bounds. Use posterior, or fix a parameter with "
                    "model.given."
                )
        return _Eliminated(
            s, bounds, [n for n in remaining if not _met(n.formula, domain)], refusals
        )

    def _solved(
        self, need: Bound, s: Symbol, earlier: list[Symbol], needs: list[Bound]
    ) -> list[Expr]:
        """Failing all else, within the bounds that the same rows put on the earlier parameters.

        m + exp(s) > max(x) has the bound log(max(x) − m) only because m < min(x).
        """
        domain = self._domain([*earlier, s])
        with suppress(Unsupported, Undecidable):
            return solved(need.formula, s, domain, earlier)
        ranges = dict(domain.ranges)
        for other, t in product(needs, earlier):
            alone = symbols_in(other.formula) & {*self.params} == {t}
            if alone and {*other.terms} <= {*need.terms}:
                *ends, _ = solved(other.formula, t, self._domain([t]), [])
                if not any(end.has(Piecewise, Crossing) for end in ends):
                    pairs = zip(ends, ranges[t], strict=True)
                    lo, hi = (new if old.is_infinite else old for new, old in pairs)
                    ranges[t] = lo, hi
        return solved(need.formula, s, domain.replaced(ranges=ranges), earlier)

    def _below(self, lo: Bound, hi: Bound, whole: bool) -> Bound | None:
        """That a lower bound is below an upper one, in any rows; ``None`` if that takes three."""
        low, high = ({*loops_of(bound.formula, self.readings)} for bound in (lo, hi))
        if len(low) + len(high) > 2 or (len(low) == 2 and high):
            return None
        top = hi.formula.xreplace(self.twins) if low & high else hi.formula
        terms = tuple(dict.fromkeys(lo.terms + hi.terms))
        return Bound(excess(top, lo.formula), terms, lo.strict or hi.strict or not whole)

    def _tightest(self, bounds: list[Bound], side: int, domain: Domain) -> tuple[Bound, ...]:
        """Without the bounds that are infinite, or that another one always passes."""

        def passes(other: Bound, bound: Bound) -> bool:
            present = all(term in bound.terms or term not in self.optional for term in other.terms)
            return present and _met(side * (other.formula - bound.formula), domain)

        kept = [bound for bound in dict.fromkeys(bounds) if bound.formula != -side * oo]
        for bound in list(kept):
            if any(other != bound and passes(other, bound) for other in kept):
                kept.remove(bound)
        return tuple(kept)


def _hull(end: Expr, side: int, domain: Domain) -> Expr:
    """A constant that an end never passes, on the lower (−1) or the upper (1) side."""
    if not symbols_in(end):
        return end
    if symbols_in(end) <= domain.ranges.keys() and not end.has(oo, -oo):
        constants = {S.Zero, S.One, *(e for ends in domain.ranges.values() for e in ends)}
        for c in sorted((e for e in constants if e.is_number and e.is_finite), reverse=side < 0):
            if domain.nonnegative(side * (c - end)):
                return c
    return side * oo


def _conjuncts(need: Bound, domain: Domain) -> list[Bound]:
    """The need as simpler ones: y − Max(a, b) ≥ 0 is y − a ≥ 0 and y − b ≥ 0."""
    for node in sorted(need.formula.atoms(Max, Min, Abs), key=str):
        whole = Dummy()
        slope = need.formula.xreplace({node: whole}).diff(whole)
        if slope.is_number and slope * (1 if isinstance(node, Min) else -1) > 0:
            options = (node.args[0], -node.args[0]) if isinstance(node, Abs) else node.args
            parts = (need._replace(formula=need.formula.xreplace({node: e})) for e in options)
            return [simple for part in parts for simple in _conjuncts(part, domain)]
    return [] if _met(need.formula, domain) else [need]


def _met(margin: Expr, domain: Domain) -> bool:
    cases = [e for e, _ in margin.args] if margin.is_Piecewise else [margin]
    return all(not e.has(Crossing, Piecewise) and domain.sign(e) == 1 for e in cases)
