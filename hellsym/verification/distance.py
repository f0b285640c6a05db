"""d²(θ, θ + εu) = ∫(√p − √q)², straight from the definition.

The working precision grows with the number of digits of ε, so that the difference of the two
roots, and a break point that moves by only ε², are both resolved. The mass of p is integrated on
the same nodes: if it is not 1, the quadrature has missed something, and no number is returned.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from mpmath import MPContext
from sympy import Basic, Expr, Rational, Symbol

from hellsym.model import AnyModel, Model
from hellsym.verification.cuts import Cut, Switches, merged, sharp
from hellsym.verification.formula import (
    Context,
    Inaccurate,
    Real,
    Values,
    constant,
    formula,
    numbers,
)
from hellsym.verification.panels import Estimate, Integrand, integrate

_SPARE_DIGITS = 45
_ROUNDING = 1e-12  # the weights of the rule, and whatever is done with a distance, are floats
_MOST_DECADES = 100
_MASS_TOLERANCE = 3e-8
_LOOSEST = 1e-5  # the relative error beyond which a distance is not returned
_TERMS = 64  # summed one by one on each side of a cut; the rest of a sum is an integral


class Distance:
    """The squared distance along a line through one point of a model.

    >>> from sympy import Rational, oo, symbols
    >>> x, t = symbols("x t")
    >>> uniform = hs.Model(1 / t, x, support=(0, t), params={t: (0, oo)})
    >>> d2 = Distance(uniform, {t: Rational(1)})
    >>> round(float(d2({t: Rational(1)}, Rational(3)).value), 8)  # 2 − 2√(1/4)
    1.0
    """

    def __init__(self, model: AnyModel, point: Mapping[Symbol, Expr]) -> None:
        self.ctx: Context = MPContext()
        self._point = point
        self._factors = [
            (factor, count, Switches.of(factor.density, factor.x, factor.discrete))
            for factor, count in _distinct(model)
        ]
        self.decades = self._decades(model)
        """How many powers of ten lie between 1 and the most extreme scale of the problem."""

    def __call__(
        self, direction: Mapping[Symbol, Expr], epsilon: Rational, tolerance: float = 1e-8
    ) -> Estimate:
        """d² between the point and the point plus ε times the direction."""
        digits = max(20, len(str(epsilon.q)) - len(str(abs(epsilon.p))))
        digits = 2 * digits + _SPARE_DIGITS + self.decades
        try:
            with self.ctx.workdps(digits):
                return self._measure(direction, epsilon, tolerance)
        except Inaccurate:  # a very sharp pole, or a formula that cancels, needs more
            with self.ctx.workdps(digits + 500):
                return self._measure(direction, epsilon, tolerance)

    def _measure(
        self, direction: Mapping[Symbol, Expr], epsilon: Rational, tolerance: float
    ) -> Estimate:
        ctx = self.ctx
        here = numbers(self._point, ctx)
        there = dict(here)
        for symbol, component in direction.items():
            there[symbol] += constant(epsilon, {}, ctx) * constant(component, here, ctx)
        # 1 − d²/2 is the affinity, which multiplies over independent observations.
        log_affinity = error = ctx.zero
        for model, count, switches in self._factors:
            if any(part.has_free(*direction) for part in _parts(model)):
                p, q = (_Law(model, switches, values, ctx) for values in (here, there))
                part = _between(p, q, tolerance, ctx)
                log_affinity += count * ctx.log1p(-min(part.value / 2, 1))
                error += count * part.error
        value = -2 * ctx.expm1(log_affinity)
        return Estimate(value, error + _ROUNDING * value)

    def _decades(self, model: AnyModel) -> int:
        scales = [*self._point.values()]
        for symbol, ends in model.domain.ranges.items():
            scales += [symbol - end for end in ends if end.is_finite is not False]
        for factor, *_ in self._factors:
            shape = factor.density.as_coeff_Mul()[1]  # a normalising constant is no scale
            for part in (shape, *factor.support, *factor.atoms):
                scales += part.atoms(Rational)
        ctx = self.ctx
        with ctx.workdps(100):
            here = numbers(self._point, ctx)
            sizes = [constant(scale, here, ctx) for scale in set(scales)]
        bits = [abs(ctx.mag(size)) for size in sizes if size and ctx.isfinite(size)]
        return min(int(0.3 * max(bits, default=0)), _MOST_DECADES)


def _parts(model: Model) -> tuple[Basic, ...]:
    return (model.density, *model.support, *model.atoms, *model.atoms.values())


def _distinct(model: AnyModel) -> list[tuple[Model, int]]:
    """The factors of a model, each with the number of times that it occurs."""
    keys = [(factor.x, factor.discrete, _parts(factor)) for factor in model.factors]
    factors = dict(zip(keys, model.factors, strict=True))
    return [(factors[key], count) for key, count in Counter(keys).items()]


class _Law:
    """One distribution of the family."""

    def __init__(self, model: Model, switches: Switches, values: Values, ctx: Context) -> None:
        self.discrete = model.discrete
        self.lo, self.hi = (constant(end, values, ctx) for end in model.support)
        if not self.lo <= self.hi:
            raise Inaccurate(f"The support {model.support} is empty at this point.")
        self.density = formula(model.density, model.x, values, ctx)
        self.breaks = [sharp(self.lo, ctx), sharp(self.hi, ctx)]
        self.breaks += switches.breaks(self.lo, self.hi, values, ctx)
        self.landmarks = switches.landmarks(self.lo, self.hi, values, ctx)
        self.atoms: Counter[Real] = Counter()
        for place, mass in model.atoms.items():
            self.atoms[constant(place, values, ctx)] += constant(mass, values, ctx)
        self._ctx = ctx

    def mass(self, place: Real) -> Real:
        """The probability of one point."""
        counted = self.discrete and self.lo <= place <= self.hi and self._ctx.isint(place)
        return self.atoms[place] + (self.density(place) if counted else self._ctx.zero)


def _terms(p: Real, q: Real, ctx: Context) -> tuple[Real, Real]:
    """The integrands of d² and of the mass. Rounding may leave a density just below zero."""
    p, q = (ctx.zero if value < 0 else value for value in (p, q))
    return ((ctx.sqrt(p) - ctx.sqrt(q)) ** 2 if p and q else p + q), p


def _integrand(p: _Law | None, q: _Law | None, ctx: Context) -> Integrand:
    zero = ctx.zero
    return lambda x: _terms(p.density(x) if p else zero, q.density(x) if q else zero, ctx)


def _between(p: _Law, q: _Law, tolerance: float, ctx: Context) -> Estimate:
    cuts = merged(p.breaks + q.breaks + p.landmarks)
    if len(cuts) == 2 and all(ctx.isinf(cut.place) for cut in cuts):
        cuts.insert(1, sharp(ctx.zero, ctx))
    places = {*p.atoms, *q.atoms}
    spans = list(pairwise(cuts))
    if p.discrete:
        near, spans = _integers(cuts, ctx)
        places |= near
    rows = {place: _terms(p.mass(place), q.mass(place), ctx) for place in places}
    rest = [ctx.fsum(row[k] for row in rows.values()) for k in (0, 1)]
    error = ctx.zero
    if p.discrete:
        edges = [(cut.place, way) for span in spans for cut, way in zip(span, (1, -1), strict=True)]
        last = [rows[place - way / 2][0] for place, way in edges if ctx.isfinite(place)]
        if 1 - rest[1] < 1e-20 and ctx.fsum(last) < 1e-20 * rest[0]:
            spans, edges = [], []
        for place, way in edges:
            if ctx.isfinite(place):
                correction, doubt = _euler_maclaurin(p, q, place, way, ctx)
                rest = [total + extra for total, extra in zip(rest, correction, strict=True)]
                error += doubt
    intervals = []
    for lo, hi in spans:
        inside = min(max(ctx.zero, lo.place + 1), hi.place - 1)
        if ctx.isfinite(hi.place - lo.place):
            inside = (lo.place + hi.place) / 2
        first, second = (law if law.lo < inside < law.hi else None for law in (p, q))
        if first or second:
            intervals.append((lo, hi, _integrand(first, second, ctx)))
    distance, mass = integrate(intervals, tuple(rest), (tolerance, _MASS_TOLERANCE), ctx)
    error += distance.error
    if not error <= _LOOSEST * distance.value or not mass.error <= _LOOSEST:
        raise Inaccurate("The integral of (√p − √q)² does not settle: the density is too rough.")
    if not abs(mass.value - 1) <= 2 * _LOOSEST:
        raise Inaccurate(f"Quadrature finds a mass of {ctx.nstr(mass.value, 6)}, not 1.")
    return Estimate(distance.value, error)


def _integers(cuts: list[Cut], ctx: Context) -> tuple[set[Real], list[tuple[Cut, Cut]]]:
    """The integers near the cuts, and the spans between them, which end at half-integers."""
    centres = [ctx.nint(cut.place) for cut in cuts]
    near = {c + k for c in centres if ctx.isfinite(c) for k in range(-_TERMS, _TERMS + 1)}
    spans = [(a + _TERMS + 0.5, b - _TERMS - 0.5) for a, b in pairwise(centres)]
    return near, [(sharp(a, ctx), sharp(b, ctx)) for a, b in spans if a < b]


def _euler_maclaurin(
    p: _Law, q: _Law, edge: Real, way: int, ctx: Context
) -> tuple[list[Real], Real]:
    """What a sum that starts at edge + way/2 has beyond its integral; and the next term of that."""
    places = [edge + way * (k - 1.5) for k in range(4)]
    columns = zip(*(_terms(p.mass(place), q.mass(place), ctx) for place in places), strict=True)
    differences = [(c - b, d - 3 * c + 3 * b - a) for a, b, c, d in columns]
    corrections = [first / 24 - third * 17 / 5760 for first, third in differences]
    return corrections, abs(differences[0][1]) / 5760
