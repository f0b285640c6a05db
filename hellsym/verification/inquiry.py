"""Checking a result against the definition of the Hellinger distance.

A result is read as claims about d² (``numeric.trial``), and these are tested at a point of every
case, then at further points while time allows. One refuted check refutes the result.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from sympy import And, Basic, Expr, Integral, MatrixBase, Not, Piecewise, S, Sum, oo

from hellsym.budget import DEFAULT_TIMEOUT, budget, remaining
from hellsym.errors import BudgetExceeded, HellsymError
from hellsym.model import AnyModel
from hellsym.numerics.evaluate import evaluate
from hellsym.results.answers import FisherMatrix, Hellinger, HellingerMatrix
from hellsym.symbolic.signs.domain import Domain
from hellsym.verification.formula import Inaccurate
from hellsym.verification.points import Point, exact, holds, points, read_point
from hellsym.verification.trial import AGREEMENT, Claim, Trial, along
from hellsym.verification.verdict import Check, Status, Verification

_SIGN_POINTS = 48
_POINTS_PER_CASE = 3


def verify(
    result: Hellinger | HellingerMatrix | FisherMatrix | AnyModel,
    at: Mapping[Any, Any] | Sequence[Mapping[Any, Any]] | None = None,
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
    forged = {"alpha": alpha, "log_power": log_power, "j": j}
    case = _read(result, {name: value for name, value in forged.items() if value is not None})
    given = at if isinstance(at, Sequence) and at and not isinstance(at, str) else [at]
    inquiry = _Inquiry(case, None if at is None else [read_point(p, case.domain) for p in given])
    try:
        with budget(timeout):
            inquiry.run()
    except BudgetExceeded:
        inquiry.interrupted()
    return inquiry.verdict()


@dataclass(frozen=True)
class _Case:
    """What a result asserts, and where."""

    model: AnyModel
    domain: Domain
    claims: list[Claim]
    axes: tuple[Hellinger, ...]
    """The analyses whose conditions say where to look."""
    matrix: HellingerMatrix | None = None


def _read(result: Any, forged: dict[str, Any]) -> _Case:
    if isinstance(result, HellingerMatrix | FisherMatrix):
        return _read_matrix(result, forged)
    axes: tuple[Hellinger, ...] = ()
    if isinstance(result, Hellinger):
        model, direction, axes = result.model, result.direction, (result,)
        forged = {"alpha": result.alpha, "log_power": result.log_power, "j": result.j} | forged
    elif isinstance(result, AnyModel) and len(result.params) == 1 and {"alpha", "j"} <= {*forged}:
        model, direction = result, dict.fromkeys(result.params, S.One)
        forged = {"log_power": 0} | forged
    else:
        raise HellsymError(
            f"verify cannot check this {type(result).__name__}. Give it the result of hellinger, "
            "hellinger_matrix or fisher, or a model with one parameter, alpha= and j=."
        )
    domain = model.domain
    extra = {symbol for e in direction.values() for symbol in e.free_symbols} - {*domain.ranges}
    for symbol in sorted(extra, key=str):
        ends = (S.Zero if symbol.is_nonnegative else -oo, S.Zero if symbol.is_nonpositive else oo)
        domain = domain.extended(symbol, *ends, integer=bool(symbol.is_integer))
    fields = [_formula(forged[name], name, domain) for name in ("alpha", "log_power", "j")]
    return _Case(model, domain, [Claim("j", (along(direction),), *fields)], axes)


def _read_matrix(result: HellingerMatrix | FisherMatrix, forged: dict[str, Any]) -> _Case:
    model, params = result.model, list(result.model.params)
    size = len(params)
    orders: dict[str, Any]
    if isinstance(result, FisherMatrix):
        name, weight, entries, orders = "I", S(4), result, {"alpha": 2, "log_power": 0}
    else:
        name, weight, entries = "D", S.One, result.distance
        orders = {"alpha": result.alpha, "log_power": result.log_power}
    entries = forged.get("j", entries)
    if not isinstance(entries, MatrixBase) or entries.shape != (size, size):
        raise HellsymError(f"j is {entries!r}. Give a SymPy matrix of {size} rows and columns.")

    def per_axis(field: str) -> list[Expr]:
        values = forged.get(field, orders[field])
        values = values if isinstance(values, list | tuple) else [values] * size
        if len(values) != size:
            raise HellsymError(f"{field} is {values!r}. Give one for each of {size} parameters.")
        return [_formula(value, field, model.domain) for value in values]

    alphas, powers = per_axis("alpha"), per_axis("log_power")
    claims = []
    for i, k in sorted(product(range(size), repeat=2), key=lambda pair: pair[0] != pair[1]):
        if i > k and entries[i, k] == entries[k, i]:
            continue
        first, second = {params[i]: S.One}, {params[k]: S.One}
        terms = (along(first, weight),) if i == k else (
            along(first, weight / 2),
            along(second, weight / 2),
            along({params[i]: S.One, params[k]: -S.One}, -weight / 2),
        )  # fmt: skip
        value = _formula(entries[i, k], "j", model.domain)
        other = (alphas[k], powers[k])
        claims.append(Claim(f"{name}[{i}, {k}]", terms, alphas[i], powers[i], value, other))
    whole = result if isinstance(result, HellingerMatrix) and not forged else None
    return _Case(model, model.domain, claims, result.axes, whole)


def _formula(value: Any, name: str, domain: Domain) -> Expr:
    """A claimed formula, in the model's symbols even if it has others of the same names."""
    e = exact(value, name)
    names = {symbol.name: symbol for symbol in domain.ranges}
    strangers = e.free_symbols - {*domain.ranges}
    for symbol in sorted(strangers, key=str):
        if symbol.name not in names:
            raise HellsymError(
                f"{name} = {e} holds {symbol}, which is not among the model's symbols "
                f"({', '.join(names)}). Give it a value."
            )
    return e.xreplace({symbol: names[symbol.name] for symbol in strangers})


@dataclass
class _Inquiry:
    """The checks made so far; they survive the end of the time."""

    case: _Case
    given: list[Point] | None
    checks: list[Check] = field(default_factory=list)
    covered: bool = False
    """Whether every case has been confirmed at one point."""
    note: str = ""
    trial: Trial | None = None

    def run(self) -> None:
        """First what a confirmation needs; then more points, while they fit into the time."""
        start, allowed = time.monotonic(), remaining()
        cases = self._conditions("cases")
        visited: dict[tuple[Expr, ...], tuple[Point, Status]] = {}

        def visit(point: Point) -> Status:
            key = tuple(point.values())
            if key not in visited:
                visited[key] = point, self._try(point)
            return visited[key][1]

        def confirmed_in(condition: Basic) -> bool:
            return any(s == "confirmed" and holds(condition, p) for p, s in visited.values())

        covered, wanted = True, self.given or [{}]
        for fixed in wanted:
            if next(points(self.case.domain, S.true, fixed, 0), None) is None and fixed:
                raise HellsymError(f"No point of the ranges has {fixed}. Give other values.")
            if self.given and next(self._points(S.true, fixed, 0), None) is None:
                covered, self.note = False, f"The result makes no claim at {fixed}."
            for condition in (*cases, *self._branches()):
                if not self.given and confirmed_in(condition):
                    continue
                statuses = []
                for turn in range(2):
                    statuses += [*map(visit, islice(self._points(condition, fixed, turn), 1))]
                    if "refuted" in statuses:
                        return
                    if statuses != ["inconclusive"] or self.checks[-1].ratios:
                        break
                if not statuses and not self.given and condition in cases:
                    covered, self.note = False, f"No point was found with {condition}: give at=."
                covered &= not statuses or "confirmed" in statuses
        for point in () if self.given else self._negative():
            if visit(point) == "refuted":
                return
            covered, self.note = False, f"The claim is negative at {point}."
        self.covered = covered
        further = [(condition, 0) for condition in self._conditions("regimes")]
        further += [(c, turn) for turn in range(1, _POINTS_PER_CASE) for c in cases]
        for condition, turn in further if covered and not self.given else ():
            if (time.monotonic() - start) * (1 + 1 / len(visited)) > allowed / 2:
                return
            if turn or not confirmed_in(condition):
                fresh = (
                    p for p in self._points(condition, {}, turn) if (*p.values(),) not in visited
                )
                if "refuted" in map(visit, islice(fresh, 1)):
                    return

    def interrupted(self) -> None:
        """Keep what the unfinished check had found."""
        if not self.covered:
            self.note = "The time ran out. Pass a larger timeout=, or one point in at=."
            if self.trial is not None and self.trial.latest is not None:
                self.checks.append(self.trial.latest)

    def verdict(self) -> Verification:
        """Numbers that do not settle stand in the way of a confirmation; failed integrals not."""
        doubts = any(check.status == "inconclusive" and check.ratios for check in self.checks)
        status: Status = "confirmed" if self.covered and not doubts else "inconclusive"
        if any(check.status == "refuted" for check in self.checks):
            status = "refuted"
        return Verification(status, tuple(self.checks), self.note)

    def _conditions(self, kind: str) -> list[Basic]:
        parts = [part for axis in self.case.axes for part in getattr(axis, kind)]
        conditions = dict.fromkeys(part.condition for part in parts)
        return [condition for condition in conditions if condition is not S.true] or [S.true]

    def _branches(self) -> Iterator[Basic]:
        """The condition under which each branch of a claim is the one that applies."""
        formulas = [e for c in self.case.claims for e in (c.alpha, c.log_power, c.value)]
        for table in sorted({p for e in formulas for p in e.atoms(Piecewise)}, key=str):
            conditions = [branch.cond for branch in table.args]
            if all(c.free_symbols <= {*self.case.domain.ranges} for c in conditions):
                for k, condition in enumerate(conditions):
                    yield And(condition, *map(Not, conditions[:k]))

    def _negative(self) -> list[Point]:
        """A point, however far out, at which a claimed j is negative, as when an Abs is lost."""
        domain = self.case.domain
        squares = [
            c.value
            for c in self.case.claims
            if len(c.terms) == 1 and not c.value.has(Integral, Sum)
        ]
        suspects = (p for p in domain.samples(_SIGN_POINTS) for e in squares if evaluate(e, p) < 0)
        return list(islice(suspects, 1))

    def _points(self, condition: Basic, fixed: Point, turn: int) -> Iterator[Point]:
        exceptions = [place for axis in self.case.axes for place in axis.exceptions]
        for point in points(self.case.domain, condition, fixed, turn):
            if not any(holds(place, point) for place in exceptions):
                yield point

    def _try(self, point: Point) -> Status:
        try:
            self.trial = trial = Trial(self.case.model, point)
        except Inaccurate as trouble:
            self.checks.append(
                Check(self.case.claims[0].quantity, point, "inconclusive", str(trouble))
            )
            return "inconclusive"
        for claim in self.case.claims:
            self.checks.append(trial.check(claim))
            trial.latest = None
            if self.checks[-1].status != "confirmed":
                return self.checks[-1].status
        if self.case.matrix is not None and (wrong := _information(self.case.matrix, trial, point)):
            self.checks.append(wrong)
            return "refuted"
        return "confirmed"


def _information(result: HellingerMatrix, trial: Trial, point: Point) -> Check | None:
    """An entry of I_H that is not sign(D)·|D|^(1/αᵢ + 1/αⱼ), if there is one."""
    alphas = [trial.number(alpha) for alpha in result.alpha]
    for i, k in product(range(len(alphas)), repeat=2):
        entry, claimed = (trial.number(m[i, k]) for m in (result.distance, result.information))
        due = abs(entry) ** (1 / alphas[i] + 1 / alphas[k]) * (1 if entry > 0 else -1)
        if abs(claimed - due) > AGREEMENT * abs(due) + 1e-100:
            reason = "I_H does not follow from D."
            return Check(
                f"I_H[{i}, {k}]",
                point,
                "refuted",
                reason,
                claimed=float(claimed),
                measured=float(due),
            )
    return None
