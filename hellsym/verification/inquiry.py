"""Checking a result against the definition of the Hellinger distance.

A result is read as claims about d² (``claims``), and these are tested (``trial``) at a point of
every case, where the functions of the formulas turn, and then at further points, as far as a fixed
allowance of work goes. One refuted check refutes the result.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from types import SimpleNamespace
from typing import Any

from mpmath import MPContext
from sympy import And, Basic, Expr, Not, Piecewise, S

from hellsym.budget import DEFAULT_TIMEOUT, within_time
from hellsym.errors import BudgetExceeded, HellsymError
from hellsym.model import AnyModel, Design
from hellsym.model.points import read_point
from hellsym.results.answers import FisherMatrix, Hellinger, HellingerMatrix
from hellsym.verification.claims import Assertion, read_assertion
from hellsym.verification.effort import Inaccurate, Meter
from hellsym.verification.formula import constant, numbers
from hellsym.verification.operations import Context
from hellsym.verification.points import Point, holds, points
from hellsym.verification.precise import formulas_of
from hellsym.verification.totals import is_closed, may_have_cancelled
from hellsym.verification.trial import CLAIM_DIGITS, Trial
from hellsym.verification.verdict import Check, Status, Verification
from hellsym.verification.visits import extreme_points, scattered_points, turning_places

_SIGN_POINTS = 48  # at which a claimed j is evaluated, in search of a negative value
_POINTS_PER_CASE = 3
_MOST_TURNS = 6
_WIDEST_PREDICTOR = 4.0  # the size to which a linear predictor of a design is kept
_ALLOWANCE = 300_000  # units of a ``Meter``, about a second, up to which further points are tried
_HARDER = 4  # an unusual point may take this many times the work of a usual one


def verify(
    result: Hellinger | HellingerMatrix | FisherMatrix | AnyModel,
    at: Any = None,
    *,
    alpha: Any = None,
    j: Any = None,
    log_power: Any = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Verification:
    """Compare a result with high-precision quadrature of d², which shares no code with it.

    ``at`` is a point, or a list of points, to use instead of ours; symbols that it leaves out get
    values. ``alpha``, ``j`` and ``log_power`` replace those of the result, to test a formula from
    elsewhere; for a matrix, ``j`` is a matrix. A model with one parameter can stand in for the
    result, given ``alpha`` and ``j``. If the time runs out, the status is ``"inconclusive"``.

    >>> from sympy import oo, symbols
    >>> x, t = symbols("x t")
    >>> h = hs.hellinger(hs.Model(1 / t, x, support=(0, t), params={t: (0, oo)}))
    >>> hs.verify(h).status
    'confirmed'
    >>> check = hs.verify(h, at={t: 2}, j=2 / t).checks[0]
    >>> check.status, check.claimed, round(check.measured, 6)
    ('refuted', 1.0, 0.5)
    """
    overrides = {"alpha": alpha, "log_power": log_power, "j": j}
    assertion = read_assertion(result, {k: v for k, v in overrides.items() if v is not None})
    inquiry = _Inquiry(assertion, None if at is None else _read_points(at, assertion))
    try:
        within_time(timeout, inquiry.run)
    except BudgetExceeded:
        inquiry.interrupted()
    return inquiry.verdict()


def _read_points(at: Any, assertion: Assertion) -> list[Point]:
    """One point or a list of them. A list of bare values is a list only with one parameter."""
    ranges: Any = SimpleNamespace(domain=assertion.domain, params=assertion.model.params)

    def is_bare(entry: Any) -> bool:
        return (
            isinstance(entry, str)
            or getattr(entry, "shape", 0) == ()
            or not hasattr(entry, "__len__")
        )

    listed = not is_bare(at) and not hasattr(at, "keys") and len(at) > 0
    several = listed and (len(ranges.params) == 1 or not any(map(is_bare, at)))
    return [read_point(ranges, each, complete=False) for each in (at if several else [at])]


@dataclass
class _Inquiry:
    """The checks made so far; they survive the end of the time."""

    assertion: Assertion
    given: list[Point] | None
    checks: list[Check] = field(default_factory=list)
    covered: bool = False
    """Whether every case has been confirmed at one point."""
    note: str = ""
    trial: Trial | None = None
    meter: Meter = field(default_factory=Meter)
    visited: dict[tuple[Expr, ...], tuple[Point, Status]] = field(default_factory=dict)

    def run(self) -> None:
        """First what a confirmation needs; then whatever else might refute the result."""
        self.covered = all([self._cover(fixed) for fixed in self.given or [{}]])  # noqa: C419
        if self.given or self._is_refuted():
            return
        for point in self._where_negative():
            self._visit(point)
            self.covered, self.note = False, f"The claim is negative at {point}."
        if not self.covered:
            return
        usual = self.meter.spent / max(1, len(self.visited))
        for point in self._turning_points():
            self._probe(point, max(_HARDER * usual, _ALLOWANCE))
        for point in self._further_points():
            if self.meter.spent + usual > _ALLOWANCE:
                break
            self._probe(point, _HARDER * usual)

    def _cover(self, fixed: Point) -> bool:
        """Whether every case in which the ``fixed`` values occur is confirmed at a point."""
        if fixed and next(points(self.assertion.domain, S.true, fixed), None) is None:
            raise HellsymError(f"No point of the ranges has {fixed}. Give other values.")
        covered, cases = True, self._conditions("cases")
        if self.given and not self._one_point(S.true, fixed):
            covered, self.note = False, f"The result makes no claim at {fixed}."
        for condition in (*cases, *self._branches()):
            if self._is_refuted() or (not self.given and self._is_confirmed_in(condition)):
                continue
            statuses: list[Status] = []
            for turn in range(2):  # where an integral fails, a second point
                statuses += map(self._visit, self._one_point(condition, fixed, turn))
                if statuses != ["inconclusive"] or self.checks[-1].ratios:
                    break
            if not statuses and not self.given and condition in cases:
                covered, self.note = False, f"No point was found with {condition}: give at=."
            covered &= not statuses or "confirmed" in statuses
        return covered

    def _visit(self, point: Point) -> Status:
        key = tuple(point.values())
        if key not in self.visited:
            self.visited[key] = point, self._try(point)
        return self.visited[key][1]

    def _probe(self, point: Point, work: float) -> None:
        """Try a point that a confirmation does not need. It is dropped if it tells nothing.

        A claim of 0 there says only that the order is higher, as at the result's exceptions.
        """
        count, self.meter.limit = len(self.checks), self.meter.spent + work
        if self._is_refuted() or (status := self._visit(point)) == "confirmed":
            return
        if status == "inconclusive" or self.checks[-1].claimed == 0:
            del self.checks[count:]

    def _is_refuted(self) -> bool:
        return any(check.status == "refuted" for check in self.checks)

    def _is_confirmed_in(self, condition: Basic) -> bool:
        return any(s == "confirmed" and holds(condition, p) for p, s in self.visited.values())

    def interrupted(self) -> None:
        """Keep what the unfinished check had found."""
        self.covered = False
        self.note = "The time ran out. Pass a larger timeout=, or one point in at=."
        if self.trial is not None and self.trial.latest is not None:
            self.checks.append(self.trial.latest)

    def verdict(self) -> Verification:
        """Ratios that do not settle prevent a confirmation. An integral that failed does not."""
        doubts = any(check.status == "inconclusive" and check.ratios for check in self.checks)
        status: Status = "confirmed" if self.covered and not doubts else "inconclusive"
        if self._is_refuted():
            return Verification("refuted", tuple(self.checks))
        return Verification(status, tuple(self.checks), self.note)

    def _declared_formulas(self) -> list[Basic]:
        return [e for block in self.assertion.model.blocks for e in formulas_of(block.model)]

    def _turning_points(self) -> Iterator[Point]:
        formulas = [*self._declared_formulas(), *(claim.value for claim in self.assertion.claims)]
        for base in self._one_point(S.true, {}):
            places = turning_places(formulas, self.assertion.domain, base)
            for fixed in islice(places, _MOST_TURNS):
                yield from self._one_point(S.true, fixed)

    def _further_points(self) -> Iterator[Point]:
        """A point in each regime that has had none, the extremes, and more points in each case."""
        for condition in self._conditions("regimes"):
            if not self._is_confirmed_in(condition):
                yield from self._one_point(condition, {})
        for fixed in extreme_points(self._declared_formulas(), self.assertion.domain):
            yield from self._one_point(S.true, fixed)
        for turn, condition in product(range(1, _POINTS_PER_CASE), self._conditions("cases")):
            fresh = (
                p for p in self._points(condition, {}, turn) if (*p.values(),) not in self.visited
            )
            yield from islice(fresh, 1)

    def _conditions(self, kind: str) -> list[Basic]:
        parts = [part for axis in self.assertion.axes for part in getattr(axis, kind)]
        conditions = dict.fromkeys(part.condition for part in parts)
        return [condition for condition in conditions if condition is not S.true] or [S.true]

    def _branches(self) -> Iterator[Basic]:
        """The condition under which each branch of a claim is the one that applies."""
        formulas = [e for c in self.assertion.claims for e in (c.alpha, c.log_power, c.value)]
        for table in sorted({p for e in formulas for p in e.atoms(Piecewise)}, key=str):
            conditions = [branch.cond for branch in table.args]
            if all(c.free_symbols <= {*self.assertion.domain.ranges} for c in conditions):
                for k, condition in enumerate(conditions):
                    yield And(condition, *map(Not, conditions[:k]))

    def _where_negative(self) -> list[Point]:
        """A point, however far out, at which a claimed j is negative, as when an Abs is lost."""
        ctx, claims = MPContext(), self.assertion.claims
        ctx.dps = CLAIM_DIGITS
        squares = [c.value for c in claims if len(c.terms) == 1 and is_closed(c.value)]
        suspects = (
            inside
            for point in scattered_points(self.assertion.domain, _SIGN_POINTS * bool(squares))
            if any(_is_negative(square, point, ctx) for square in squares)
            for inside in points(self.assertion.domain, S.true, point)
        )
        return list(islice(suspects, 1))

    @cached_property
    def _reach(self) -> float:
        """The size of coefficients that keep a sum of multiples of the covariates moderate."""
        designs = (m for m in self.assertion.model.members if isinstance(m, Design))
        sizes = [sum(max(map(abs, column)) for column in d.columns.values()) for d in designs]
        return _WIDEST_PREDICTOR / max([_WIDEST_PREDICTOR, *sizes])

    def _points(self, condition: Basic, fixed: Point, turn: int) -> Iterator[Point]:
        exceptions = [place for axis in self.assertion.axes for place in axis.exceptions]
        for point in points(self.assertion.domain, condition, fixed, turn, self._reach):
            if not any(holds(place, point) for place in exceptions):
                yield point

    def _one_point(self, condition: Basic, fixed: Point, turn: int = 0) -> list[Point]:
        """The first such point, if there is one."""
        return list(islice(self._points(condition, fixed, turn), 1))

    def _try(self, point: Point) -> Status:
        claims = self.assertion.claims
        try:
            self.trial = trial = Trial(self.assertion.model, point, self.meter, len(claims))
        except Inaccurate as trouble:
            self.checks.append(Check(claims[0].quantity, point, "inconclusive", str(trouble)))
            return "inconclusive"
        for claim in claims:
            self.checks.append(trial.check(claim))
            trial.latest = None
            if self.checks[-1].status != "confirmed":
                return self.checks[-1].status
        if self.assertion.matrix is not None and (
            failure := trial.check_information(self.assertion.matrix)
        ):
            self.checks.append(failure)
            return failure.status
        return "confirmed"


def _is_negative(e: Expr, point: Point, ctx: Context) -> bool:
    with suppress(Inaccurate):
        value = constant(e, numbers(point, ctx), ctx)
        return bool(value < 0) and not may_have_cancelled(e, value, point, ctx)
    return False
