"""Prior times likelihood, and the intervals on which it is smooth.

The *edges* of the region that the data allow come from the ranges and from the ends of the support,
at the least and the greatest datum. Further knots come from the switches of the prior and of the
density. Where every datum adds one, only those on high ground are kept.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from sympy import Add, Dummy, Expr, Integral, Pow, S, Sum, Symbol, exp, oo

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.inference import knots
from hellsym.inference.arrays import EPSILON, Array, Points, Shift
from hellsym.inference.form import Form, edges_of, log_terms, summits, switches
from hellsym.inference.rays import Accuracy, LogDensity, Rays
from hellsym.inference.samples import Samples
from hellsym.inference.spikes import peaks
from hellsym.model import AnyModel, independent
from hellsym.model.declaration import require_model

_FEW = 24  # so many data are all knots, whatever the likelihood there
_CHUNK = 200_000  # values of the density in one pass


class Curve(NamedTuple):
    """The zeros of ``expr``, with its symbol ``x`` at each datum in a sample's row of ``data``."""

    expr: Expr
    x: Symbol | None
    data: Array


def forms_of(model: AnyModel) -> list[Form]:
    """The factors of a model whose posterior quadrature can find."""
    if len(model.params) > 2:
        raise Unsupported(
            f"Quadrature serves one or two parameters, and the model has {len(model.params)}: "
            f"{', '.join(map(str, model.params))}. Sample the posterior with hellsym.to_stan or "
            "hellsym.to_pymc, or fix a parameter with model.given."
        )
    for whole in model.domain.integers.intersection(model.params):
        raise Unsupported(
            f"The parameter {whole} is a whole number, and its posterior has no density. "
            "Declare the continuous model."
        )
    require_model(model)
    return [Form(factor) for factor in model.factors]


class Kernel:
    """The unnormalised log posteriors of data sets given as an array [factor, sample, datum]."""

    def __init__(
        self, model: AnyModel, forms: Sequence[Form], prior: Expr, data: Array, accuracy: Accuracy
    ) -> None:
        self.model, self.prior, self.accuracy, self.count = model, prior, accuracy, data.shape[1]
        self._data = data
        self.samples = [Samples(form, part) for form, part in zip(forms, data, strict=True)]
        self._prior_terms = [term for term in log_terms(prior) if symbols_in(term)]
        none = np.zeros((self.count, 1))
        ends = [g for s, span in model.params.items() for g in edges_of(s, *span)]
        self.edges = [Curve(g, None, none) for g in ends if symbols_in(g)]
        self._marks = [Curve(g, None, none) for g in switches(prior, model.domain)]
        self._marks += [Curve(g, None, none) for g in _centres(prior, model, data)]
        self._breaks: list[Curve] = []
        self._continuous = True  # at each of the breaks
        self.spikes: list[tuple[Expr, Samples]] = []
        self._roaming: set[Symbol] = set()  # parameters that pass data between two knots
        every = -(-len(forms) // accuracy.landmarks) if len(forms) > _FEW // 2 else 1
        for k, samples in enumerate(self.samples):
            self._add_curves(samples, none, with_centres=k % every == 0)

    def _add_curves(self, samples: Samples, none: Array, with_centres: bool) -> None:
        form, x, values = samples.form, samples.form.model.x, samples.values
        ends = map(Curve, form.edges, (x, x), (values[:, :1], values[:, -1:]))
        self.edges += [edge for edge in ends if symbols_in(edge.expr)]
        n = values.shape[1]
        spread = np.linspace(0, n - 1, n if n <= _FEW else self.accuracy.landmarks).round()
        most_tied = np.take_along_axis(values, samples.weights.argmax(axis=1)[:, None], axis=1)
        chosen = np.column_stack([values[:, spread.astype(int)], most_tied])
        sharp = form.spikes if len(self.model.params) == 1 else form.hidden
        for g in dict.fromkeys(form.switches + (form.centres if with_centres else sharp)):
            if x not in symbols_in(g):
                self._marks.append(Curve(g, None, none))
                continue
            switch = g in form.switches
            sharp_at_data = switch or g in form.spikes
            self._marks.append(Curve(g, x, chosen if sharp_at_data else values[:, n // 2, None]))
            if n <= _FEW or (switch and form.is_idle(g)):
                continue
            kink = switch and form.is_kink(g)
            if switch and (self.accuracy.kinks or not kink):
                self._breaks.append(Curve(g, x, values))
                self._continuous &= kink
            elif sharp_at_data:
                self._roaming |= symbols_in(g)
            if g in (form.bumps if switch else form.spikes):
                self.spikes.append((g, samples))

    def in_logs(self, s: Symbol, power: Symbol) -> "Kernel":
        """The kernel with log s in place of a positive scale s that is raised to ``power``.

        As the power falls to 0, such a scale spreads past the range of floats. If ``s`` is no such
        scale, the kernel is this one.
        """
        model = self.model
        raised = any(
            s in symbols_in(p.base) and power in symbols_in(p.exp)
            for factor in model.factors
            for p in factor.density.atoms(Pow)
        )
        edges = {g for g, _, _ in self.edges if s in symbols_in(g)}
        if not raised or edges != {s} or any(f.params.keys() != {s, power} for f in model.factors):
            return self
        new = Dummy(f"log_{s}")
        params = {new if k == s else k: (-oo, oo) if k == s else v for k, v in model.params.items()}
        factors = [
            f.reparametrize({s: exp(new)}, params=params, timeout=None) for f in model.factors
        ]
        model = independent(*factors) if len(factors) > 1 else factors[0]
        prior = self.prior.xreplace({s: exp(new)}) * exp(new)
        return Kernel(model, forms_of(model), prior, self._data, self.accuracy)

    def log(self, sample: Array, shifts: Mapping[Symbol, Shift]) -> tuple[Array, Array]:
        """The log kernel and its rounding error, at a row of points for each sample."""
        shape = np.broadcast_shapes(*(offset.shape for _, offset in shifts.values()))
        total, size = np.zeros((2, *shape))
        cost = shape[1] * min(64, max(samples.values.shape[1] for samples in self.samples))
        cost *= max(1, len(self._breaks))  # each adds blocks of data around it
        for start in range(0, len(sample), step := max(1, _CHUNK // cost)):
            rows = slice(start, start + step)
            part = {s: (anchor[rows], offset[rows]) for s, (anchor, offset) in shifts.items()}
            points = Points({}, part, max(self.accuracy.tolerance / 100, 1e-10))
            for term in map(points.value, self._prior_terms):
                total[rows] += term
                size[rows] += np.abs(term)
            for samples in self.samples:
                term, extent = samples.log_likelihood(
                    sample[rows], part, self.accuracy.tolerance * 30, [*shifts][-1] in self._roaming
                )
                total[rows] += term
                size[rows] += extent
        total[~self.allows(sample, shifts)] = -np.inf
        return total, np.where(np.isfinite(total), EPSILON * size, 0)

    def allows(self, sample: Array, shifts: Mapping[Symbol, Shift]) -> Array:
        """Whether the points lie within the edges that hold no other parameter."""
        inside = np.ones(np.broadcast_shapes(*(u.shape for _, u in shifts.values())), dtype=bool)
        for g, x, data in self.edges:
            if symbols_in(g) <= {x, *shifts}:
                inside &= ~(Points({x: data[sample]}, shifts).value(g) < 0)
        return inside

    def peaks(
        self,
        f: LogDensity,
        s: Symbol,
        sample: Array,
        others: Mapping[Symbol, Array],
        rays: Rays,
        floor: Array,
    ) -> Array:
        """The further knots that ``f`` needs within the rays, where many data raise spikes."""
        allowed = np.full((len(sample), 2), np.nan)
        ends = np.where(rays.outward, rays.sign * np.inf, rays.anchor)
        np.fmin.at(allowed[:, 0], rays.problem, ends)
        np.fmax.at(allowed[:, 1], rays.problem, ends)
        found = (peaks(f, g, s, part, sample, others, allowed, floor) for g, part in self.spikes)
        return np.column_stack([allowed[:, :0], *found])

    def rays(
        self, f: LogDensity, s: Symbol, sample: Array, held: Mapping[Symbol, Shift], extra: Array
    ) -> Rays:
        """The rays in ``s`` that matter to ``f``, for each value of the ``held`` parameter."""
        values = {k: np.add(*shift)[:, 0] for k, shift in held.items()}
        marks = np.column_stack([extra, self.zeros(self.edges + self._marks, s, sample, values)])
        breaks = self.zeros(self._breaks, s, sample, values)
        row, lo, hi = knots.between(np.column_stack([marks, breaks]), *self.hull(s))
        anchor, offset = knots.middle(lo, hi)
        shifts = {k: (a[row], u[row]) for k, (a, u) in held.items()} | {
            s: (anchor[:, None], offset)
        }
        keep = self.allows(sample[row], shifts)[:, 0]
        row, lo, hi, anchor, offset = (part[keep] for part in (row, lo, hi, anchor, offset))
        if not (breaks.size and row.size and np.bincount(row).max() > 2 * _FEW):
            return Rays(row, lo, hi)
        marked = np.nan_to_num(marks) + 1j * np.arange(len(marks))[:, None]  # place and row
        special = np.isin(np.nan_to_num([lo, hi]) + 1j * row, marked[np.isfinite(marks)]).any(0)
        special |= (lo == self.hull(s)[0]) | (hi == self.hull(s)[1])
        depth = min(19, 2 - np.log(self.accuracy.tolerance))
        keep = knots.high_ground(lambda i: f(row[i], anchor[i], offset[i])[0][:, 0], row, depth)
        keep |= special
        return Rays(row[keep], lo[keep], hi[keep], plain=self._continuous & ~special[keep])

    def hull(self, s: Symbol) -> tuple[float, float]:
        """The range of a parameter, unbounded on a side where it is linked to another."""
        lo, hi = self.model.params[s]
        return -np.inf if symbols_in(lo) else float(lo), np.inf if symbols_in(hi) else float(hi)

    def zeros(
        self, curves: Sequence[Curve], s: Symbol, sample: Array, values: Mapping[Symbol, Array]
    ) -> Array:
        """Where the curves cross the line along ``s``: a row for each sample, padded with nan."""
        found = [np.empty((len(sample), 0))]
        for g, x, data in curves:
            if symbols_in(g) == {s}:
                found.append(np.tile(_fixed_zeros(g, s, *self.hull(s)), (len(sample), 1)))
            elif s in symbols_in(g) <= {x, s, *values}:
                flat = {k: np.repeat(v, data.shape[1]) for k, v in values.items()}
                flat[x] = data[sample].ravel()
                roots = knots.zeros(g, s, flat, *self.hull(s))
                found.append(roots.reshape(len(sample), roots.size // max(len(sample), 1)))
        return np.column_stack(found)


def _centres(prior: Expr, model: AnyModel, data: Array) -> list[Expr]:
    """Sums that vanish where the prior may peak, or at the scale of very large or small data."""
    sums = [g for g in prior.atoms(Add) if g.is_polynomial() and not prior.has(Integral, Sum)]
    found = [
        g
        for g in sorted(sums, key=str) + summits(prior, model.params)
        if model.domain.sign(g) is None
    ]
    if (size := np.median(np.abs(data))) and abs(power := round(np.log10(size))) > 12:
        exponents = [p.exp for factor in model.factors for p in factor.density.atoms(Pow)]
        with_units = [s for s in model.params if not any(s in symbols_in(e) for e in exponents)]
        found += [s - S(10) ** k for s in with_units for k in (power, -power)]
    return found


@lru_cache(maxsize=256)
def _fixed_zeros(g: Expr, s: Symbol, lo: float, hi: float) -> Array:
    return knots.zeros(g, s, {}, lo, hi)
