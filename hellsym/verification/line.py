"""d² in floats for many rows of one variable, nearly to the precision of floats.

Each row's range is cut at the break points of both densities and at its mode, and each interval is
integrated after a double-exponential map. A whole-number variable is summed term by term near the
cuts, and integrated between them with the corrections of Euler and Maclaurin.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np
from sympy import Symbol, oo

from hellsym.model import Model
from hellsym.verification.cubature import RowIntegrals
from hellsym.verification.effort import Meter
from hellsym.verification.faces import cuts_of, is_inside, mapped
from hellsym.verification.floats import Array, Place, Workspace, exp, placed, placed_about
from hellsym.verification.precise import between_integers
from hellsym.verification.sampled import FloatRows
from hellsym.verification.trapezoid import ShiftedRule, refine

_SCAN, _ZOOMS = np.linspace(0.1, 0.9, 17), 7
"""The mode is sought at these shares of each interval, and then on so many finer grids."""
_NEAR = 2  # a mode that is so few widths from a cut needs none of its own
_BULK = 4  # widths, beyond which a map to infinity gathers speed
_LOG_WIDTHS = np.arange(-30, 30, 1.5)
_TERMS = 16  # summed one by one on each side of a cut
_STEPS = np.arange(_TERMS + 2)
_FIRST, _THIRD = (np.pad(d, (_TERMS - 2, 0)) for d in ([0, -1, 1, 0], [-1, 3, -3, 1]))
"""The differences of the terms, at the place where the integral begins."""
_CORRECTED = (_STEPS < _TERMS) + _FIRST / 24 - _THIRD * 17 / 5760
"""The weight of each term near a cut, with the corrections of Euler and Maclaurin."""
_LEAST_MASS_TOLERANCE = 1e-6


class LineRows(FloatRows):
    """Some rows of one variable, at one point of the ranges."""

    def __init__(
        self,
        model: Model,
        columns: Mapping[Symbol, Array],
        weights: Array,
        point: Mapping[Symbol, float],
        meter: Meter,
    ) -> None:
        super().__init__(model, columns, weights, point, meter)
        self._density = between_integers(model) if model.discrete else model.density
        (faces,) = self._faces
        smooth = not (faces.discrete or faces.breaks or faces.curves or faces.centres[1:])
        self._uncut = smooth and (faces.lo, faces.hi) == (-oo, oo)
        with np.errstate(all="ignore"):
            self._modes, self._widths = self._modes_and_widths()

    def _integrals(
        self, laws: list[Workspace], moving: frozenset[Symbol], tolerance: float
    ) -> RowIntegrals:
        (faces,) = self._faces
        cuts = cuts_of(faces, laws, moving, self._meter, self._modes)
        if self._uncut:
            cuts = cuts[[0, -1]]
        beside, doubt = self._atoms(*laws), 0.0
        rules: list[ShiftedRule] = []
        for lo, hi in pairwise(np.floor(cuts) + 0.5 if faces.discrete else cuts):
            if faces.discrete:
                for terms, next_correction in self._ends(laws, lo, hi):
                    beside, doubt = beside + terms, doubt + abs(next_correction) @ self._weights
                lo, hi = lo + _TERMS, np.where(_is_long(lo, hi), hi - _TERMS, lo)
            integrand = partial(self._integrand, laws, lo, hi)
            rules.append(ShiftedRule(integrand, (lo < hi)[:, 0], seed=len(rules)))
        tolerances = np.array([tolerance, max(tolerance, _LEAST_MASS_TOLERANCE)])
        values, errors = refine(rules, self._weights, beside, tolerances)
        return RowIntegrals(values, errors + doubt, sum(rule.points for rule in rules))

    def _integrand(
        self, laws: list[Workspace], lo: Array, hi: Array, rows: Array, shares: Array
    ) -> Array:
        scale = _BULK * self._widths[rows]
        if self._uncut:
            place, log_slope = placed_about(self._modes[rows], shares, scale)
        else:
            place, log_slope = placed(lo[rows], hi[rows], shares, scale)
        return self._squares([law.on_rows(rows) for law in laws], place, log_slope)

    def _squares(self, laws: list[Workspace], place: Place, log_weight: Array = 0.0) -> Array:
        """(√p − √q)² and p, times a weight that adds no rounding to their difference."""
        first, second = (self._log_density(law, place) for law in laws)
        gap = np.expm1(np.fmin(-abs(first - second), 0) / 2)
        larger, p = (exp(log + log_weight) for log in (np.maximum(first, second), first))
        return np.array([larger * gap * gap, p])

    def _ends(self, laws: list[Workspace], lo: Array, hi: Array) -> Iterator[tuple[Array, Array]]:
        """The sums at each end of an interval, and their errors. A short one is summed whole."""
        long, left = _is_long(lo, hi), np.nan_to_num(hi - lo)
        for end, way in ((lo, 1), (hi, -1)):
            if np.any(count := np.where(np.isfinite(end), left, 0).clip(0, len(_STEPS))):
                steps = _STEPS[: int(count.max())]
                terms = self._squares(laws, Place(end + way * (steps + 0.5), 0.0))
                shares = np.where(long, _CORRECTED[steps], 1) * (steps < count)
                yield (terms * shares).sum(-1), (terms * long) @ _THIRD[steps] / 5760
            left = left - len(_STEPS)

    def _atoms(self, first: Workspace, second: Workspace) -> Array:
        """What the point masses add to d² and to the mass, on each row."""
        total = np.zeros((2, len(self._weights), 1))
        for place, mass in self._model.atoms.items():
            p, q = (law.value(mass) for law in (first, second))
            a, b = (self._probability(law, law.value(place)) for law in (first, second))
            shared = (np.sqrt(p + a) - np.sqrt(q + b)) ** 2 - (np.sqrt(a) - np.sqrt(b)) ** 2
            total[0] += np.where(first.value(place) == second.value(place), shared, p + q)
            total[1] += p
        return total[..., 0]

    def _probability(self, law: Workspace, place: Array) -> Array:
        """The probability that a discrete density gives to a place, beside any atom."""
        if not self._model.discrete:
            return 0.0
        return np.where(place % 1 == 0, exp(self._log_density(law, Place(place, 0.0))), 0)

    def _log_density(self, law: Workspace, place: Place) -> Array:
        (faces,) = self._faces
        logs = law.within(faces.variable, place).log(self._density)
        return np.where(is_inside(faces, place, law) & np.isfinite(logs), logs, -np.inf)

    def _modes_and_widths(self) -> tuple[Array, Array]:
        """Each row's mode, unless a cut lies near; and how far from it most of the mass lies."""
        law, (faces,) = self._workspace(self._point), self._faces
        flat = np.zeros((len(self._weights), 1))
        cuts = cuts_of(faces, [law, law], frozenset(), self._meter) + flat
        grid = (np.arange(len(cuts) - 1)[:, None] + _SCAN).ravel() + flat
        spacing = np.diff(_SCAN)[0]
        for _ in range(_ZOOMS):
            heights = self._log_density(law, mapped(cuts, grid, faces.discrete)[0])
            best = np.take_along_axis(grid, heights.argmax(1)[:, None], 1)
            grid = np.clip(best + spacing * np.linspace(-1, 1, 7), 0, len(cuts) - 1.001)
            spacing /= 3
        mode = sum(mapped(cuts, best, faces.discrete)[0])
        steps = np.exp(_LOG_WIDTHS)
        steps = np.concatenate([steps, -steps])
        steps = steps[abs(steps) >= 1].round() if faces.discrete else steps
        masses = self._log_density(law, Place(mode, steps)) + np.log(abs(steps))
        width = abs(steps)[masses.argmax(1)][:, None]
        near = (abs(cuts - mode) < _NEAR * width).any(0) & (not self._uncut)
        return np.where(near, np.nan, mode), width


def _is_long(lo: Array, hi: Array) -> Array:
    return hi - lo > 2 * len(_STEPS)
