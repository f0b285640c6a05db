"""d² in floats, for a block of many rows or for an observation of several variables.

Each variable's range is cut at the faces of both densities, given the variables before it. The
k-th interval becomes the unit (k, k + 1) of an axis, by a double-exponential map, so that the
sliver between a face and its moved copy gets as many points as the bulk. A whole-number variable
is integrated as a step function. The mass is integrated too, and what it lacks counts as error.
"""

from collections.abc import Mapping

import numpy as np
from sympy import Expr, Symbol

from hellsym.model import RowBlock
from hellsym.verification.cubature import Cubature
from hellsym.verification.effort import Inaccurate, Meter
from hellsym.verification.faces import VariableCuts, faces_of, zeros
from hellsym.verification.floats import Array, Place, Workspace, placed
from hellsym.verification.formula import symbols_of
from hellsym.verification.panels import Approximation

_LOOSEST = 0.02  # the relative error beyond which a distance is not returned
_ROUNDING = 1e-15
_LOG_RANGE = 700
_ROWS_AT_ONCE = 1024
_UNITS_A_POINT = 0.1
_SCAN, _ZOOMS = np.linspace(0.1, 0.9, 17), 7
_TERMS = 16  # summed one by one on each side of the mode
_NEAR = 0.01  # a mode this near a cut needs none of its own
_LOG_WIDTHS = np.arange(-30, 30, 1.5)


class SampledRows:
    """The rows of a block, at one point of the ranges."""

    def __init__(self, block: RowBlock, point: Mapping[Symbol, float], meter: Meter) -> None:
        self._model, self._point, self._meter = block.model, point, meter
        table, places = np.unique(
            np.array([np.zeros(len(block.rows)), *block.columns.values()]).T,
            axis=0,
            return_inverse=True,
        )
        self._columns = dict(zip(block.columns, table.T[1:, :, None], strict=True))
        self._weights = np.bincount(places.ravel(), block.weights)
        self._faces = faces_of(block.model)
        self._cubatures: dict[tuple[int, ...], Cubature] = {}
        starts = range(0, len(self._weights), _ROWS_AT_ONCE)
        self._modes: Array = None
        """Of each row's density, where no other cut lies near; ``None`` if no row needs one."""
        self._widths: Array = np.ones((len(self._weights), 1))
        if len(self._faces) == 1:
            with np.errstate(all="ignore"):
                found = [self._located(slice(k, k + _ROWS_AT_ONCE)) for k in starts]
            modes, self._widths = np.concatenate(found, axis=1)
            self._modes = None if np.isnan(modes).all() else modes

    def measure(
        self, step: Mapping[Symbol, float], tolerance: float, compound: bool
    ) -> Approximation:
        """The sum of d² over the rows; if ``compound``, that of −2 log(1 − d²/2)."""
        moved = {s: value + step.get(s, 0) for s, value in self._point.items()}
        moving = frozenset(step)

        whole = [self._workspace(values, slice(None)) for values in (self._point, moved)]

        def integrand(rows: Array, coordinates: list[Array]) -> tuple[Array, Array]:
            laws = whole  # a normaliser is then computed once
            if len(rows) < len(self._weights):
                laws = [self._workspace(values, rows) for values in (self._point, moved)]
            return self._integrand(laws, rows, coordinates, moving)

        lengths = tuple(self._count(faces, moving) for faces in self._faces)
        cubature = self._cubatures.setdefault(lengths, Cubature(lengths, self._weights))
        with np.errstate(all="ignore"):
            exact = self._atoms(*whole) + self._near_the_mode(*whole)
            found = cubature(integrand, tolerance, exact[0] @ self._weights)
        distances, masses = found.values + exact
        self._meter.spend(found.points * len(lengths) * _UNITS_A_POINT)
        total = distances @ self._weights
        # Of the mass that is lacking, the part that chance does not explain.
        lost = abs((masses - 1) @ self._weights) - found.errors[1]
        lost = 0 if self._model.intensity else max(lost, 0) / self._weights.sum()
        rounding = max(
            _ROUNDING * max(abs(self._point[s]), abs(d)) / abs(d) for s, d in step.items()
        )
        error = found.errors[0] + (lost + rounding) * total
        if not lost <= _LOOSEST:
            raise Inaccurate(f"Quadrature finds a mass that is off by {lost:.3g}.")
        if not error <= _LOOSEST * total:
            raise Inaccurate("The integral of (√p − √q)² does not settle in floats.")
        if compound and not self._model.intensity:
            total = -2 * np.log1p(-np.minimum(distances / 2, 1 - 1e-16)) @ self._weights
        return Approximation(float(total), float(error))

    def _workspace(self, values: Mapping[Symbol, float], rows: Array) -> Workspace:
        columns = {z: column[rows] for z, column in self._columns.items()}
        return Workspace({s: np.float64(value) for s, value in values.items()} | columns)

    def _integrand(
        self,
        laws: list[Workspace],
        rows: Array,
        coordinates: list[Array],
        moving: frozenset[Symbol],
    ) -> tuple[Array, Array]:
        """(√p − √q)² and p, times the slopes of the maps."""
        mode, width = None if self._modes is None else self._modes[rows], self._widths[rows]
        logs: list[Array] = [0.0, 0.0]
        for faces, v in zip(self._faces, coordinates, strict=True):
            place, log_slope = _mapped(_cuts(faces, laws, moving, mode), v, width, faces.discrete)
            if faces.discrete and mode is not None:
                log_slope = log_slope + np.log1p(-_summed_share(place.anchor - mode))
            logs = [
                np.where(_is_inside(faces, place, law), log + log_slope, -np.inf)
                for law, log in zip(laws, logs, strict=True)
            ]
            laws = [law.within(faces.variable, place) for law in laws]
        p, q = (
            _root(log + law.log(self._model.density)) for law, log in zip(laws, logs, strict=True)
        )
        return (p - q) ** 2, p**2

    def _count(self, faces: VariableCuts, moving: frozenset[Symbol]) -> int:
        """The number of intervals of one variable."""
        mode = None if self._modes is None else self._modes[:1]
        workspace = self._workspace(self._point, slice(0, 1))
        for earlier in self._faces[: self._faces.index(faces)]:
            workspace = workspace.within(earlier.variable, Place(np.nan, 0.0))
        with np.errstate(all="ignore"):
            return len(_cuts(faces, [workspace, workspace], moving, mode)) - 1

    def _near_the_mode(self, first: Workspace, second: Workspace) -> Array:
        """d² and the mass on the whole numbers near each row's mode, where the steps are high."""
        total = np.zeros((2, len(self._weights)))
        if self._modes is not None and self._model.discrete:
            for step in range(-_TERMS, _TERMS + 1):
                place = Place(self._modes + step, 0.0)
                p, q = (_root(self._log_density(law, place)) for law in (first, second))
                total += _summed_share(step) * np.array([(p - q) ** 2, p**2])[..., 0]
        return total

    def _atoms(self, first: Workspace, second: Workspace) -> Array:
        """What the point masses add to d² and to the mass, on each row."""
        total = np.zeros((2, len(self._weights), 1))
        for place, mass in self._model.atoms.items():
            p, q = (law.value(mass) for law in (first, second))
            a, b = (self._counted(law, law.value(place)) for law in (first, second))
            shared = (np.sqrt(p + a) - np.sqrt(q + b)) ** 2 - (np.sqrt(a) - np.sqrt(b)) ** 2
            total[0] += np.where(first.value(place) == second.value(place), shared, p + q)
            total[1] += p
        return total[..., 0]

    def _counted(self, law: Workspace, place: Array) -> Array:
        """The probability that a discrete density gives to a place, beside any atom."""
        if not self._model.discrete:
            return 0.0
        return np.where(place % 1 == 0, _root(self._log_density(law, Place(place, 0.0))) ** 2, 0)

    def _log_density(self, law: Workspace, place: Place, new_axes: int = 0) -> Array:
        """For one variable."""
        (faces,) = self._faces
        logs = law.within(faces.variable, place, new_axes).log(self._model.density)
        return np.where(_is_inside(faces, place, law) & np.isfinite(logs), logs, -np.inf)

    def _located(self, rows: slice) -> Array:
        """The mode of each row's density, and the distance from it at which most mass lies."""
        law, (faces,) = self._workspace(self._point, rows), self._faces
        flat = np.zeros((len(self._weights[rows]), 1))
        cuts = _cuts(faces, [law, law], frozenset(), None) + flat
        grid, spacing = (
            (np.arange(len(cuts) - 1)[:, None] + _SCAN).ravel() + flat,
            np.diff(_SCAN)[0],
        )
        for _ in range(_ZOOMS):
            heights = self._log_density(law, _mapped(cuts, grid, 1.0, faces.discrete)[0])
            best = np.take_along_axis(grid, heights.argmax(1)[:, None], 1)
            grid = np.clip(best + spacing * np.linspace(-1, 1, 7), 0, len(cuts) - 1.001)
            spacing /= 3
        mode = sum(_mapped(cuts, best, 1.0, faces.discrete)[0])
        steps = np.exp(_LOG_WIDTHS)
        steps = np.concatenate([steps, -steps])
        steps = steps[abs(steps) >= 1].round() if faces.discrete else steps
        masses = self._log_density(law, Place(mode, steps)) + np.log(abs(steps))
        width = abs(steps)[masses.argmax(1)][:, None]
        at_a_cut = (abs(cuts - mode) < _NEAR * width).any(0) & (not faces.discrete)
        return np.array([np.where(at_a_cut, np.nan, mode), width])


def _summed_share(step: Array) -> Array:
    """How much of a term so far from the mode is summed, and not integrated. It falls smoothly."""
    return np.where(abs(step) <= _TERMS, np.exp(-((1.5 * step / _TERMS) ** 6)), 0)


def _cuts(
    faces: VariableCuts, laws: list[Workspace], moving: frozenset[Symbol], mode: Array
) -> Array:
    """The cuts of both laws, in order along the first axis. Their number is always the same."""
    first, second = laws

    def moves(formula: Expr) -> bool:
        return not moving.isdisjoint(symbols_of(formula))

    lo, hi = (
        extreme(first.value(end), second.value(end))
        for extreme, end in ((np.fmin, faces.lo), (np.fmax, faces.hi))
    )
    inner = [first.value(place) for place in (*faces.breaks, *faces.centres)]
    inner += [second.value(place) for place in faces.breaks if moves(place)]
    for narrower, end in ((np.fmax, faces.lo), (np.fmin, faces.hi)):
        inner += [narrower(first.value(end), second.value(end))] * moves(end)
    for curve in faces.curves:
        for law in laws[: 1 + moves(curve)]:
            inner += zeros(curve, faces.variable, lo, hi, law)
    inner += [] if mode is None else [mode]
    if not inner and not (faces.lo.is_number and faces.lo.is_finite):
        inner.append(np.nan)  # the whole line needs a cut
    if faces.discrete:
        lo, hi = np.ceil(lo) - 0.5, np.floor(hi) + 0.5
    spare = np.where(np.isfinite(lo), lo, np.where(np.isfinite(hi), hi, 0))
    inner = [np.clip(np.where(np.isfinite(cut), cut, spare), lo, hi) for cut in inner]
    return np.sort(np.broadcast_arrays(np.atleast_2d(lo), *inner, hi), axis=0)


def _mapped(cuts: Array, v: Array, width: Array, discrete: bool) -> tuple[Place, Array]:
    """The place that a coordinate stands for, and the logarithm of the slope of the map."""
    interval, count = v.astype(np.intp), cuts[0].size
    flat = interval * count + np.arange(count).reshape(cuts.shape[1:])
    place, log_slope = placed(cuts.take(flat), cuts.take(flat + count), v - interval, width)
    return Place(np.floor(place.anchor + place.offset + 0.5), 0.0) if discrete else place, log_slope


def _is_inside(faces: VariableCuts, place: Place, law: Workspace) -> Array:
    above = place.anchor - law.value(faces.lo) + place.offset
    below = law.value(faces.hi) - place.anchor - place.offset
    return (above >= 0) & (below >= 0)


def _root(log: Array) -> Array:
    """A density that has no value lies in a far tail or outside the support; the mass checks it."""
    return np.exp(log / 2, out=np.zeros(np.shape(log)), where=abs(log) < _LOG_RANGE)
