"""The marginal posterior of one parameter, and its integral.

With two parameters the marginal is an integral over the other, found afresh at every node of the
outer one. The corners of the region that the data allow are knots of the outer integral.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sympy import Add, Symbol

from hellsym.errors import InvalidData
from hellsym.expressions.calculus import symbols_in
from hellsym.inference import knots
from hellsym.inference.arrays import EPSILON, Array, Points
from hellsym.inference.diagnosis import impossible, improper
from hellsym.inference.kernel import Curve, Kernel
from hellsym.inference.panels import Integrals, integrate
from hellsym.inference.rays import Accuracy, LogDensity, Rays
from hellsym.inference.table import Table, bisect

_SEVERAL, _MANY = (
    30,
    200,
)  # rays in one problem, beyond which each is so short that a low order serves
_INNER_AT_ONCE = 2000
_FAINT = 400  # so far below its peak, in logs, a marginal counts for nothing even at the reach


class Marginal:
    """The unnormalised marginal of ``param``, for each sample of a kernel."""

    def __init__(self, kernel: Kernel, param: Symbol) -> None:
        self.kernel, self.param, self.accuracy = kernel, param, kernel.accuracy
        self.other = next((s for s in kernel.model.params if s != param), None)
        self._corners = np.empty((kernel.count, 0))
        self._inner = kernel
        self._highest = np.full(kernel.count, -np.inf)  # the log marginal, so far
        if self.other is not None:
            both = {param, self.other}
            self._slanted = any(both <= symbols_in(edge.expr) for edge in kernel.edges)
            formulas = [kernel.prior, *(factor.density for factor in kernel.model.factors)]
            mixed = any(both <= symbols_in(g) for e in formulas for g in e.atoms(Add))
            self.accuracy = replace(
                kernel.accuracy,
                reach=kernel.accuracy.outer_reach,
                nested=True,
                grain=EPSILON * (self._slanted or mixed),
            )
            if self._slanted:
                self._corners = _corners(kernel, param, self.other)
            self._inner = kernel.in_logs(self.other, param)

    def log(self, sample: Array, anchor: Array, offset: Array) -> tuple[Array, Array]:
        """The log of the marginal density, and its rounding error."""
        if self.other is None:
            return self.kernel.log(sample, {self.param: (anchor[:, None], offset)})
        samples, anchors = np.repeat(sample, offset.shape[1]), np.repeat(anchor, offset.shape[1])
        result = np.empty((2, offset.size))
        for start in range(0, offset.size, _INNER_AT_ONCE):
            part = slice(start, start + _INNER_AT_ONCE)
            inner = self.conditionals(samples[part], anchors[part], offset.ravel()[part])
            result[:, part] = inner.total, inner.error + self._blur(inner)
            sure = np.isfinite(inner.total) & (inner.error < 1)
            np.maximum.at(self._highest, samples[part][sure], inner.total[sure])
        return result[0].reshape(offset.shape), result[1].reshape(offset.shape)

    def conditionals(
        self, sample: Array, anchor: Array, offset: Array, accuracy: Accuracy | None = None
    ) -> Integrals:
        """The integrals over the other parameter, with this one held at each value."""
        held = anchor[:, None], offset[:, None]
        (other,) = self._inner.model.params.keys() - {self.param}

        def f(problem: Array, a: Array, u: Array) -> tuple[Array, Array]:
            shifts = {self.param: (held[0][problem], held[1][problem]), other: (a[:, None], u)}
            return self._inner.log(sample[problem], shifts)

        rays = self._inner.rays(f, other, sample, {self.param: held}, held[0][:, :0])
        if self._inner.spikes:
            at, floor = {self.param: anchor + offset}, self._highest[sample]
            if (more := self._inner.peaks(f, other, sample, at, rays, floor)).size:
                rays = self._inner.rays(f, other, sample, {self.param: held}, more)
        faint = self._highest[sample] - _FAINT
        return _integrate(f, rays, len(sample), accuracy or self.kernel.accuracy, faint)

    def draw_other(self, inner: Integrals, problem: Array, uniform: Array) -> Array:
        """The other parameter, at a quantile of each of some conditionals."""
        drawn = Table(inner, cells_per_node=1).quantile(uniform, problem)
        return drawn if self._inner is self.kernel else np.exp(drawn)

    def _blur(self, inner: Integrals) -> Array | float:
        """The error from rounding the ends of an interval, where they move with this parameter."""
        if not self._slanted:
            return 0.0
        rays = inner.rays
        share = np.nan_to_num(inner.ray_masses()) * EPSILON * np.abs(rays.anchor) / rays.scale
        return np.bincount(rays.problem, share, len(inner.total))

    def integrals(
        self, knot: float = np.nan, weight: Callable[[Array], Array] | None = None
    ) -> Integrals:
        """The integrals of the marginal times ``weight``(θ − knot), with no ray across the knot."""

        def f(sample: Array, anchor: Array, offset: Array) -> tuple[Array, Array]:
            values, noise = self.log(sample, anchor, offset)
            if weight is not None:
                factor = weight((anchor - knot)[:, None] + offset)
                values = np.where(factor > 0, values + np.log(factor), -np.inf)
            return values, noise

        count = self.kernel.count
        extra = np.column_stack([self._corners, np.full(count, knot)])
        rays = self.kernel.rays(f, self.param, np.arange(count), {}, extra)
        others = self._first_look(rays) if rays.problem.size else {}
        if self.kernel.spikes and rays.problem.size:
            floor = np.full(count, -np.inf)
            more = self.kernel.peaks(f, self.param, np.arange(count), others, rays, floor)
            rays = self.kernel.rays(f, self.param, np.arange(count), {}, np.hstack([extra, more]))
        return _integrate(f, rays, count, self.accuracy, -np.inf)

    def _first_look(self, rays: Rays) -> dict[Symbol, Array]:
        """Learn what is faint, and a likely value of the other parameter in each sample."""
        if self.other is None:
            return {}
        sample, anchor, offset = (
            a[::2] for a in (rays.problem, rays.anchor, rays.sign * rays.scale)
        )
        heights = self.log(sample, anchor, offset[:, None])[0][:, 0]
        likely = np.full(self.kernel.count, np.nan)
        best = np.flatnonzero((heights == self._highest[sample]) & np.isfinite(heights))
        if self.kernel.spikes and best.size:
            inner = self.conditionals(sample[best], anchor[best], offset[best])
            likely[sample[best]] = self.draw_other(inner, np.arange(best.size), 0.5 + 0 * best)
        return {self.other: likely}

    def require_proper(self, integrals: Integrals, sample: int) -> None:
        """Refuse a sample whose posterior has no mass, or infinite mass."""
        if integrals.total[sample] == np.inf:
            rays = integrals.rays
            ends = np.flatnonzero((rays.tail == np.inf) & (rays.problem == sample))
            if ends.size:
                raise InvalidData(improper(self.kernel, sample, self.param, rays.end(ends[0])))
            raise InvalidData(improper(self.kernel, sample, self.other or self.param, None))
        if not integrals.total[sample] > -np.inf:
            raise InvalidData(impossible(self.kernel, sample))


def _integrate(
    f: LogDensity, rays: Rays, count: int, accuracy: Accuracy, faint: Array | float
) -> Integrals:
    if len(rays.problem) > _MANY * count:
        accuracy = replace(accuracy, order=6, tolerance=max(accuracy.tolerance, 1e-7))
    elif len(rays.problem) > _SEVERAL * count:
        accuracy = replace(accuracy, order=min(accuracy.order, 10))
    return integrate(f, rays, count, accuracy, faint)


def _corners(kernel: Kernel, outer: Symbol, inner: Symbol) -> Array:
    """The values of ``outer`` at which two edges meet on the border of the region."""
    places = knots.grid(*kernel.hull(outer), np.nan_to_num(kernel.samples[0].values[0, :1]))

    def bound(edge: Curve, pick: np.ufunc, sample: Array, t: Array) -> Array:
        roots = kernel.zeros([edge], inner, sample, {outer: t})
        return np.asarray(pick.reduce(roots, axis=1, initial=np.nan))

    everywhere = np.repeat(np.arange(kernel.count), len(places)), np.tile(places, kernel.count)
    branches, heights = [], []
    for edge in kernel.edges:
        least, most = (bound(edge, pick, *everywhere) for pick in (np.fmin, np.fmax))
        for pick, height, new in (np.fmin, least, least == least), (np.fmax, most, most > least):
            if new.any():
                branches.append((edge, pick))
                heights.append(height.reshape(kernel.count, -1))

    def heights_at(branch: Array, sample: Array, t: Array) -> Array:
        result = np.empty_like(t)
        for k in np.unique(branch):
            result[branch == k] = bound(*branches[k], sample[branch == k], t[branch == k])
        return result

    cells = [np.empty((5, 0), dtype=int)]
    table = np.array(heights)
    for j in range(len(branches)):
        row, cell, before = knots.sign_changes((table[j] - table[:j]).reshape(-1, len(places)))
        k, sample = np.divmod(row, kernel.count)
        cells.append(np.stack(np.broadcast_arrays(sample, cell, before.astype(int), j, k)))
    found = np.concatenate(cells, axis=1)
    sample, cell, before, first, second = found[:, np.argsort(found[0])]
    corner = bisect(
        lambda t: (heights_at(first, sample, t) - heights_at(second, sample, t)) * before <= 0,
        places[cell],
        places[cell + 1],
    )
    at = {outer: corner, inner: heights_at(first, sample, corner)}
    on_border = np.ones(len(sample), dtype=bool)
    for g, x, data in kernel.edges:
        points = Points({**at, x: data[sample, 0]})
        on_border &= ~(points.value(g) < -1e-9 * points.size(g))
    return knots.padded(sample[on_border], corner[on_border], kernel.count)
