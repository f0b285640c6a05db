"""The log posterior, less a constant, at tables of points."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sympy import Basic, Expr, S, Symbol, Tuple

from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood.log_prior import LogPrior, without_costly
from hellsym.likelihood.possible import at_columns
from hellsym.likelihood.rows import Observations
from hellsym.likelihood.statement import Likelihood
from hellsym.likelihood.switches import summits, switches
from hellsym.likelihood.terms import LogTerm
from hellsym.likelihood.values.breaks import Breaks
from hellsym.likelihood.values.coordinates import LogCoordinates
from hellsym.likelihood.values.costly import CostlyFactor, PriorEffort
from hellsym.likelihood.values.places import EPSILON, AnchoredPoint, Array, Formulas, formulas
from hellsym.likelihood.values.plans import Cost, SumOfProducts, plan_of
from hellsym.likelihood.values.sums import (
    BlockByBlock,
    Care,
    RowByRow,
    Stacked,
    shape_of,
)

_RANGE_OF_FLOATS = 690
"""The greatest |log| of a distance at which a table of the prior can be read."""
_MASSLESS = 15.0
"""Where a marginal is so far below its peak, in logs, there is no mass to speak of."""
_MARGIN = 12.0
"""A log likelihood is negligible this far below its least at which there is mass."""
_FEW_ROWS = 8
"""So many rows take about as long as a polynomial in two parameters."""
_MANY_ROWS = 400
"""From here on, a sum block by block is the quicker."""


class _Part(NamedTuple):
    """Factors, and the sums over rows that they multiply."""

    factors: Formulas
    summation: RowByRow | BlockByBlock
    held: frozenset[Symbol]
    """The symbols in the sums. They are not found afresh where only other parameters differ."""


class LogPosterior:
    """The log of prior × likelihood for some samples, which all have rows of the same kinds."""

    def __init__(
        self,
        likelihood: Likelihood,
        rows: Mapping[LogTerm, Stacked],
        cut: Mapping[Symbol, tuple[float, float]] | None = None,
        effort: PriorEffort = PriorEffort(),  # noqa: B008
        added: Callable[[Array], Array] | None = None,
    ) -> None:
        self.likelihood, self.rows = likelihood, rows
        self.cut = dict(cut or {})
        """Ranges that are narrower than the model's. ``RegionEnds`` keeps to them."""
        self.effort = effort
        self._added = added
        """A function of the ``coordinates``, in place of what a stand-in leaves out."""
        self.params = tuple(likelihood.model.params)
        self.count = len(next(iter(rows.values())).counts)
        """The number of samples."""
        self.size = sum(
            (own.counts.sum(axis=1) for term, own in rows.items() if term.kind != "exposure"),
            np.zeros(self.count),
        )
        """The number of observations in each."""
        self.continuous_rows = {t: own for t, own in rows.items() if t.is_continuous}
        lengths = {t: own.counts.shape[1] for t, own in rows.items() if t.kind != "exposure"}
        self.longest = max(lengths.values(), default=0)
        """The most distinct rows in one term."""
        self.longest_sum = max(
            (n for t, n in lengths.items() if plan_of(t, frozenset(self.params)).general.summands),
            default=0,
        )
        """The same among the terms that no moments of the rows can sum."""
        self._parts: list[_Part] = []
        self._checks: list[_Part] = []
        for term, own in rows.items():
            self._add_parts(term, own)
        (formula, self._tables), self._costly = _prior_of(likelihood, effort.precise)
        self._prior = self.compiled(formula, of=likelihood.prior)
        self._fixed: list[Formulas] = []
        self._repeats: list[Array] = []
        for term, own in rows.items():
            if (fixed := plan_of(term, frozenset(self.params)).fixed) != 0:
                self._fixed.append(self.compiled(fixed, of=term.probability))
                self._repeats.append(own.counts.sum(axis=1, keepdims=True))

    @classmethod
    def of(cls, likelihood: Likelihood, *samples: Observations) -> "LogPosterior":
        """For samples as ``likelihood.observe`` gives them."""
        return cls(likelihood, {t: Stacked.of([one[t] for one in samples]) for t in samples[0]})

    def with_rows(self, rows: Mapping[LogTerm, Stacked]) -> "LogPosterior":
        """For other data."""
        return LogPosterior(
            self.likelihood, rows, self.cut, PriorEffort(precise=self.effort.precise)
        )

    def only(self, sample: Array) -> "LogPosterior":
        """For some of the samples."""
        return self.with_rows({term: own.only(sample) for term, own in self.rows.items()})

    def untied(self) -> "LogPosterior":
        """With each exact value of a continuous variable seen only once."""
        tied = self.continuous_rows.items()
        once = {term: Stacked(own.columns, np.minimum(own.counts, 1)) for term, own in tied}
        return self.with_rows({**self.rows, **once})

    def thinned(self, size: int) -> "LogPosterior":
        """For about so many rows of each term of the one sample."""
        rows = {t: own.thinned(size) for t, own in self.rows.items() if t.kind != "exposure"}
        share = sum(own.counts.sum() for own in rows.values()) / self.size[0]
        for term in self.rows.keys() - rows.keys():  # fewer events take less time
            rows[term] = Stacked(self.rows[term].columns, share * self.rows[term].counts)
        return self.with_rows({term: rows[term] for term in self.rows})

    def standing_in(
        self, rows: Mapping[LogTerm, Stacked], added: Callable[[Array], Array] | None = None
    ) -> "LogPosterior":
        """With the same effort, for rows that stand in for these, perhaps with an ``added`` log."""
        return LogPosterior(self.likelihood, rows, self.cut, self.effort, added)

    def without_most_integrals(self) -> "LogPosterior":
        """An upper bound: of the rows whose probability is an integral or a sum, only a few."""
        costly = (t for t in self.rows if t.values and t.kind != "exact" and t.has_integrals)
        few = {t: self.rows[t].ends() for t in costly}
        return self.standing_in({**self.rows, **few}) if few else self

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return LogPosterior, (self.likelihood, self.rows, self.cut, self.effort, self._added)

    @cached_property
    def breaks(self) -> Breaks:
        """Where it is not smooth, or may have a narrow peak."""
        return Breaks(self.likelihood, self.rows)

    @cached_property
    def coordinates(self) -> LogCoordinates:
        """Of all the parameters."""
        return LogCoordinates(self.params, self.likelihood.model.domain)

    def compiled(self, *exprs: Expr, of: Basic = S.One) -> Formulas:
        """Formulas that keep their digits at the break points of the density ``of``."""
        return formulas(exprs, frozenset(self.params), frozenset(switches(of)))

    def __call__(self, sample: Array, places: AnchoredPoint, inside: bool = False) -> Array:
        """The logs: −∞ outside the region, and nan where floats overflow.

        If the points are known to lie ``inside``, the support is not checked.
        """
        return self._evaluate(sample, places, Care.NONE, inside)[0]

    def with_errors(
        self, sample: Array, places: AnchoredPoint, inside: bool = False, strict: bool = False
    ) -> tuple[Array, Array]:
        """The logs and their rounding errors. A log that rounding has destroyed is nan.

        A ``strict`` bound also sees cancellation inside a row, and takes ten times as long.
        """
        logs, errors = self._evaluate(sample, places, Care.STEPS if strict else Care.SIZES, inside)
        # Far from the mass, a few digits of a huge log still say which way the mass lies.
        sure = (errors < 1 + 1e-6 * np.abs(logs)) | (logs == -np.inf)
        return np.where(sure, logs, np.nan), np.where(np.isfinite(logs), errors, 0)

    def log_likelihood(self, sample: Array, places: AnchoredPoint) -> Array:
        """Without the prior, at points inside the region."""
        terms = self._of_likelihood(sample, places, Care.NONE, True)
        return _sum_of_products(terms, shape_of(sample, places), Care.NONE)[0]

    def cost_of(self, term: LogTerm) -> Cost:
        """That of one of its terms."""
        return plan_of(term, frozenset(self.params)).cost

    @property
    def cost(self) -> float:
        """About how long one value takes, in the units of ``Cost``."""
        of_prior = self._costly.cost if self._costly and self.effort.lowest < np.inf else 0
        costs = ((self.cost_of(term), rows.counts.shape[1]) for term, rows in self.rows.items())
        return of_prior + sum(cost.fixed + length * cost.of_a_row for cost, length in costs)

    @property
    def is_quick(self) -> bool:
        """Whether a value takes about as long as one of a polynomial that might stand in for it."""
        integrals = any(term.has_integrals for term in self.rows)
        return self.longest_sum <= _FEW_ROWS and self._costly is None and not integrals

    @property
    def has_long_rows(self) -> bool:
        """Whether any of its terms is long."""
        return any(term.is_long for term in self.rows)

    @property
    def has_costly_prior(self) -> bool:
        """Whether the ``effort`` matters."""
        return self._costly is not None

    @property
    def has_row_sums(self) -> bool:
        """Whether a costly prior is so only for its many rows. Even a search has it exact."""
        return self._costly is not None and not self._costly.is_slow

    @property
    def has_row_integrals(self) -> bool:
        """Whether those rows hold integrals or sums."""
        return self._costly is not None and self._costly.has_row_integrals

    def with_effort(self, **changes: Any) -> "LogPosterior":
        """With other fields of ``PriorEffort``."""
        if self._costly is None:
            return self
        changed = object.__new__(LogPosterior)  # a copy, which need not prepare the sums again
        vars(changed).update(vars(self), effort=self.effort._replace(**changes))
        return changed

    def made_precise(self) -> "LogPosterior | None":
        """A ``precise`` copy, if the prior has a factor that may need it."""
        if self._costly is None and _prior_of(self.likelihood, True)[1] is not None:
            return LogPosterior(self.likelihood, self.rows, self.cut, PriorEffort(precise=True))
        return None

    def confined(self, places: AnchoredPoint, heights: Array) -> "LogPosterior":
        """A copy that does not evaluate a costly prior where the likelihood is negligible.

        The places, in a column, outline the mass of the one sample. The ``heights`` are the logs of
        the mass about each.
        """
        if self._costly is None or self.count > 1 or not np.isfinite(heights).any():
            return self
        logs, top = self.log_likelihood(np.zeros(len(heights), int), places), heights.argmax()
        weighty = logs[heights > heights[top] - _MASSLESS]
        lowest = min(weighty.min(), logs[top, 0] - _MASSLESS) - _MARGIN
        peak = {
            s: p.each(lambda a: np.broadcast_to(a, logs.shape)[[top]]) for s, p in places.items()
        }
        return self.with_effort(lowest=float(lowest), apex=self._costly.apex(peak))

    def guided(self, draws: AnchoredPoint, tolerance: float) -> "LogPosterior":
        """With a costly prior that is the closer, the more of the draws lie about a point."""
        assert self._costly is not None
        return self.with_effort(tolerance=tolerance, draws=self._costly.exact.coordinates(draws))

    def exact(self) -> "LogPosterior":
        """With a costly prior evaluated at every point."""
        return self.with_effort(tolerance=0, lowest=-np.inf)

    def sketched(self, power: float = 0) -> "LogPosterior":
        """With a costly prior replaced everywhere by the tent of ``PriorEffort``."""
        return self.with_effort(tolerance=np.inf, lowest=np.inf, power=power)

    def _evaluate(
        self, sample: Array, places: AnchoredPoint, care: Care, inside: bool
    ) -> tuple[Array, Array]:
        shape, once = shape_of(sample, places), (1.0, 0.0)
        terms = self._of_likelihood(sample, places, care, inside)
        if self._costly is not None:
            logs, noise = _sum_of_products(terms, shape, care)
            costly = self._costly(places, logs, self.effort, care > Care.NONE)
            terms = iter([((logs, noise), once), (costly, once)])
        prior = [(self._prior.by_point(places, care > Care.NONE)[0], once)]
        if self._added is not None:
            prior.append(((self._added(self.coordinates(places)).reshape(shape), 0.0), once))
        for table in self._tables:
            place = places[table.symbol]
            known = np.abs(place.log_distance) < _RANGE_OF_FLOATS
            known |= (place.log_distance < 0) & (place.anchor != 0)
            prior.append(((np.where(known, table(place.anchor, place.offset), np.nan), 0.0), once))
        return _sum_of_products(chain(prior, terms), shape, care)

    def _of_likelihood(
        self, sample: Array, places: AnchoredPoint, care: Care, inside: bool
    ) -> Iterator[tuple[Any, Any]]:
        """Pairs of factors whose products add up to the log likelihood, each with its error."""
        for fixed, repeats in zip(self._fixed, self._repeats, strict=True):
            yield fixed.by_point(places, care > Care.NONE)[0], (repeats[sample], 0.0)
        for factors, summation, held in self._parts + ([] if inside else self._checks):
            sums = summation(sample, {s: p.column for s, p in places.items() if s in held}, care)
            yield from zip(
                factors.by_point(places, care > Care.NONE), sums.swapaxes(0, 1), strict=True
            )

    def _add_parts(self, term: LogTerm, rows: Stacked) -> None:
        plan = plan_of(term, frozenset(self.params))

        def compiled(exprs: Sequence[Expr]) -> Formulas:
            return self.compiled(*exprs, of=Tuple(term.probability, term.inside))

        def part(products: SumOfProducts, rows: Stacked, by_blocks: bool = False) -> _Part:
            summands, held = compiled(products.summands), symbols_in(Tuple(*products.summands))
            if not by_blocks:
                return _Part(compiled(products.factors), RowByRow(summands, rows), held)
            rough = [*switches(term.probability), *summits(term.probability, self.params)]
            breaks = compiled([g for g in rough if {*rows.columns} < symbols_in(g) <= held])
            return _Part(compiled(products.factors), BlockByBlock(summands, breaks, rows), held)

        if plan.quadratic.summands:
            table = {name: at_columns(e, rows.columns) for e, name in plan.statistics.items()}
            self._parts.append(
                part(plan.quadratic, Stacked(table, rows.counts).with_same_moments())
            )
        if plan.general.summands:
            used = [z for z in rows.columns if z in symbols_in(Tuple(*plan.general.summands))]
            long = self.count == len(used) == 1 and rows.counts.size >= _MANY_ROWS
            if long and rows.counts.min() >= 0:
                self._parts.append(part(plan.general, rows.sorted_by(*used), by_blocks=True))
            else:
                self._parts.append(part(plan.general, rows))
        for check, where in ((plan.at_extremes, rows.ends()), (plan.in_every_row, rows)):
            if check != 0:
                self._checks.append(part(SumOfProducts((S.One,), (check,)), where))


def _sum_of_products(
    pairs: Iterable[tuple[Any, Any]], shape: tuple[int, ...], care: Care
) -> tuple[Array, Array]:
    """With its error. One product of −∞ decides it, whatever the others are."""
    total, noise, outside = np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
    for (a, error_of_a), (b, error_of_b) in pairs:
        product = a * b
        total += product
        outside |= product == -np.inf
        if care:
            noise += np.abs(a) * error_of_b + np.abs(b) * error_of_a + EPSILON * np.abs(product)
    return np.where(outside, -np.inf, np.where(total == np.inf, np.nan, total)), noise


@lru_cache(maxsize=16)
def _prior_of(likelihood: Likelihood, precise: bool) -> tuple[LogPrior, CostlyFactor | None]:
    """The log of the prior, in two parts: one that floats evaluate quickly, and the rest."""
    domain, params = likelihood.model.domain, tuple(likelihood.model.params)
    cheap, costly = without_costly(likelihood.prior, domain, params, precise)
    return cheap, None if costly == 1 else CostlyFactor(costly, domain, params)
