"""Testing one claim, d² ~ j ε^α log(1/ε)^m, at one point.

The ratio of d² to the claimed order is computed on ladders of ever smaller ε, until its limit is
known well enough to agree with j or to exclude it, or until it plainly runs off to 0 or infinity.
"""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from sympy import Expr, S, Symbol

from hellsym.model import AnyModel
from hellsym.results.answers import HellingerMatrix
from hellsym.verification.distance import Distance
from hellsym.verification.effort import Inaccurate, Meter
from hellsym.verification.formula import numbers
from hellsym.verification.limits import limit, runs_away
from hellsym.verification.operations import Real
from hellsym.verification.panels import Approximation
from hellsym.verification.points import Point
from hellsym.verification.totals import (
    claimed_value,
    is_closed,
    is_noise,
    magnifies_inner_errors,
    may_have_cancelled,
)
from hellsym.verification.verdict import Check, Status

Components = tuple[tuple[Symbol, Expr], ...]

CLAIM_DIGITS = 60
"""The precision at which a claim is evaluated, for a problem of unit scale."""
_BESIDE = 0.01
"""An entry off the diagonal may be 0. It need be no more accurate than this share of the least
entry on the diagonal."""
_SAME_ORDER = 1e-12  # two orders that differ by less are equal but for rounding
_AS_GOOD_AS_ZERO = 1e-100
_ORDINARY_DECADES = 4  # a scale within so many powers of ten of 1 needs no smaller ε
_NO_VALUE = "The claim has no finite real value at this point."


class Standard(NamedTuple):
    """What one kind of quadrature is asked for."""

    ladders: tuple[tuple[tuple[int, ...], float], ...]
    """The digits of each ε, and the tolerance of the quadrature."""
    agreement: float
    """The relative difference within which a claim equals the limit."""
    certainty: float
    """The relative error of the limit, above which nothing is confirmed."""
    margin: float
    """By how many times that error a claim must miss, to be refuted."""
    resolution: float
    """An entry off the diagonal is a difference of distances. If it is smaller than this share
    of them, its differences are taken relative to that share."""
    noise: float = 0
    """The same for the error of its limit, in floats, where rounding is felt."""


PRECISE = Standard(
    (
        ((20, 40), 1e-7),
        ((10, 20, 30, 40), 1e-7),
        ((10, 20, 30, 40, 50), 1e-10),
        ((20, 40, 60, 80, 100), 1e-10),
        ((40, 80, 120, 160, 200), 1e-10),
    ),
    agreement=1e-5,
    certainty=1e-4,
    margin=30,
    resolution=0.01,
)
FLOATS = PRECISE._replace(
    ladders=(
        ((7, 8), 3e-7),
        ((5, 6, 7, 8), 3e-7),
        ((6, 7, 8, 9), 2e-8),
        ((8, 9, 10, 11), 3e-7),
        ((10, 11, 12, 13), 3e-7),
    ),
    noise=0.1,
)
SAMPLED = Standard(
    (((8, 10), 4e-4), ((4, 6, 8, 10), 4e-4), ((4, 6, 8, 10), 6e-5)),
    agreement=1e-3,
    certainty=2e-3,
    margin=4,
    resolution=1,
)


@dataclass(frozen=True)
class Claim:
    """That a weighted sum of d² along some directions is ~ value · ε^alpha log(1/ε)^log_power."""

    quantity: str
    terms: tuple[tuple[Components, Expr], ...]
    alpha: Expr
    log_power: Expr
    value: Expr
    other_order: tuple[Expr, Expr] | None = None
    """For an entry of a matrix, the order along its column: the entry is 0 if the two differ."""


class Trial:
    """The distances from one point, kept for all the claims that are tested there."""

    def __init__(
        self, model: AnyModel, point: Point, meter: Meter, claims: int, patient: bool = False
    ) -> None:
        self._model, self._point, self._meter = model, point, meter
        self._distance = Distance(model, point, meter=meter, directions=claims, patient=patient)
        several = any(len(block.model.variables) > 1 for block in model.blocks)
        self._standard = SAMPLED if several else FLOATS if self._distance.sampled else PRECISE
        self._claim_digits = CLAIM_DIGITS + self._distance.decades
        self._patient: Trial | None = None
        self._known: dict[tuple[Components, int], tuple[Approximation, float]] = {}
        self._least: Real = 0
        """The least of the claims on the diagonal so far."""
        self.latest: Check | None = None
        """What is known so far of the claim under test, should the time run out."""

    def _number(self, e: Expr, off_diagonal: bool = False) -> Real:
        """A claimed formula at the point; nan if it has no real value."""
        ctx, beside = self._distance.ctx, _BESIDE * self._least * off_diagonal
        with ctx.workdps(self._claim_digits):
            value = claimed_value(e, numbers(self._point, ctx), self._meter, ctx, beside)
            return ctx.zero if is_closed(e) and is_noise(e, value, self._point, ctx) else value

    def check(self, claim: Claim) -> Check:
        """Confirm or refute a claim, or say why neither can be done."""
        check = self._on_ladders(claim)
        needed = math.isinf(self._meter.limit)  # only an optional point has a limit on its work
        if check.status == "inconclusive" and self._distance.hurried and needed:  # try mpmath
            self._patient = self._patient or Trial(
                self._model, self._point, self._meter, 1, patient=True
            )
            return self._patient.check(claim)
        return check

    def check_information(self, result: HellingerMatrix) -> Check | None:
        """The first entry of I_H that is not shown to be sign(D)·|D|^(1/αᵢ + 1/αⱼ), if any."""
        for i, k in product(range(len(result.alpha)), repeat=2):
            check = Check(f"I_H[{i}, {k}]", self._point, "inconclusive")
            try:
                power = sum(1 / self._number(result.alpha[n]) for n in (i, k))
                entry, claimed = (
                    self._number(matrix[i, k], off_diagonal=i != k)
                    for matrix in (result.distance, result.information)
                )
            except Inaccurate as trouble:
                return replace(check, reason=str(trouble))
            if not self._distance.ctx.isfinite(claimed):
                return replace(check, reason=_NO_VALUE)
            due = abs(entry) ** power * (1 if entry > 0 else -1)
            if abs(claimed - due) > PRECISE.agreement * abs(due) + _AS_GOOD_AS_ZERO:
                check = replace(check, claimed=float(claimed), measured=float(due))
                return replace(check, status="refuted", reason="I_H does not follow from D.")
        return None

    def _on_ladders(self, claim: Claim) -> Check:
        ctx = self._distance.ctx
        check = Check(claim.quantity, self._point, "inconclusive")
        try:
            alpha, power = map(self._number, (claim.alpha, claim.log_power))
            value = self._number(claim.value, off_diagonal=len(claim.terms) > 1)
        except Inaccurate as trouble:
            return replace(check, reason=str(trouble))
        if not ctx.isfinite(alpha + power + value):
            return replace(check, reason=_NO_VALUE)
        if len(claim.terms) == 1:
            self._least = min(self._least or abs(value), abs(value))
        check = replace(check, alpha=float(alpha), log_power=float(power), claimed=float(value))
        if claim.other_order is not None:
            other_alpha, other_power = map(self._number, claim.other_order)
            if abs(alpha - other_alpha) + abs(power - other_power) > _SAME_ORDER:
                reason = "The entry between parameters of different orders is 0." if value else ""
                status: Status = "refuted" if value else "confirmed"
                return Check(
                    claim.quantity, self._point, status, reason, None, None, float(value), 0.0
                )
        offset, standard = self._offset(claim), self._standard
        for ladder, tolerance in standard.ladders:
            self.latest = check
            digits = [n + offset for n in ladder]
            logs = [n * ctx.ln10 for n in digits]
            try:
                sums = [self._sum(claim, n, tolerance) for n in digits]
            except Inaccurate as trouble:
                return replace(check, reason=str(trouble))
            orders = [ctx.exp(-alpha * L) * L**power for L in logs]
            ratios = [
                Approximation(total.value / order, total.error / order)
                for (total, _), order in zip(sums, orders, strict=True)
            ]
            # An entry off the diagonal may be 0, and is judged beside the distances that make it.
            beside = sums[-1][1] / orders[-1] * (len(claim.terms) > 1)
            check = replace(
                check,
                epsilons=tuple(10.0**-n for n in digits),
                ratios=tuple(float(ratio.value) for ratio in ratios),
            )
            end = limit(logs, ratios, power, ctx, noisy=self._distance.sampled)
            check = _compared_with_limit(check, value, beside, ratios, end, standard)
            if check.status != "inconclusive":
                break
        if check.status == "refuted" and self._has_cancelled(claim, value):
            reason = "The terms of the claim cancel here beyond the digits that were used."
            return replace(check, status="inconclusive", reason=reason, ratios=(), epsilons=())
        return check

    def _has_cancelled(self, claim: Claim, value: Real) -> bool:
        ctx = self._distance.ctx
        with ctx.workdps(self._claim_digits):
            if is_closed(claim.value):
                return may_have_cancelled(claim.value, value, self._point, ctx)
            values = numbers(self._point, ctx)
            try:
                return magnifies_inner_errors(claim.value, value, values, self._meter, ctx)
            except Inaccurate:
                return True

    def _offset(self, claim: Claim) -> int:
        """The decades by which ε must be smaller than for a problem of unit scale."""
        if not self._distance.sampled:
            decades = self._distance.decades
            return decades if decades > _ORDINARY_DECADES else 0
        units = []
        for symbol, component in (pair for direction, _ in claim.terms for pair in direction):
            value, speed = self._point[symbol], abs(self._number(component))
            room = (abs(self._number(value - end)) for end in self._model.domain.ranges[symbol])
            units += [min(max(1, abs(value)), *room) / speed] if speed else []
        return -round(math.log10(min(units, default=1)))

    def _sum(self, claim: Claim, digits: int, tolerance: float) -> tuple[Approximation, Real]:
        """The claim's sum of distances at ε = 10^(−digits), and the sum of their sizes."""
        value = error = size = self._distance.ctx.zero
        for direction, weight in claim.terms:
            known, asked = self._known.get((direction, digits), (None, math.inf))
            if known is None or (tolerance < asked and known.error > 1.5 * tolerance * known.value):
                known = self._distance.summed(dict(direction), S(10) ** -digits, tolerance)
                self._known[direction, digits] = known, tolerance
            value += float(weight) * known.value
            error += float(abs(weight)) * known.error
            size += float(abs(weight)) * known.value
        return Approximation(value, error), size


def along(direction: dict[Symbol, Expr], weight: Expr = S.One) -> tuple[Components, Expr]:
    """One term of a claim."""
    return tuple(direction.items()), weight


def _compared_with_limit(
    check: Check,
    value: Real,
    beside: Real,
    ratios: list[Approximation],
    end: Approximation,
    standard: Standard,
) -> Check:
    """The check with its status, given the claimed value and the limit ``end`` of the ratios.

    ``beside`` is the size of the distances whose difference is claimed, or 0 for a single one.
    """
    _, agreement, certainty, margin, resolution, noise = standard
    scale = max(abs(value), resolution * beside)
    gap, last = abs(end.value - value), abs(ratios[-1].value)
    settled = end.error <= certainty * max(last, abs(end.value), scale * (scale > abs(value)))
    measured = replace(check, measured=float(end.value), error=float(end.error))
    allowed = (certainty if len(ratios) > 2 else agreement) * max(scale, noise * beside)
    if scale and end.error <= allowed and gap <= end.error + agreement * scale:
        return replace(measured, status="confirmed", reason="")
    course = (
        f"from {check.ratios[0]:.4g} at ε = {check.epsilons[0]:.0e} "
        f"to {check.ratios[-1]:.4g} at ε = {check.epsilons[-1]:.0e}"
    )
    wrong_order = f"The order is wrong: d² over the claimed order goes {course}."
    # Two values alone cannot tell a limit from a slow drift.
    if settled and len(ratios) > 3 and gap > margin * end.error + agreement * scale:
        if abs(end.value) <= margin * end.error:
            return replace(measured, status="refuted", measured=0.0, reason=wrong_order)
        reason = f"The order is right, but the limit is {float(end.value):.7g}, not the claim."
        return replace(measured, status="refuted", reason=reason)
    if scale == abs(value) and runs_away(ratios, value):
        return replace(check, status="refuted", measured=None, error=None, reason=wrong_order)
    reason = f"The limit is not settled: d² over the claimed order goes {course}."
    return replace(measured if settled else check, reason=reason)
