"""d² for one observation of one variable, at high precision.

The working precision grows with the number of digits of ε, so that the difference of the two
roots, and a break point that moves by only ε², are both resolved. The mass of p is integrated on
the same nodes: if it is not 1, the quadrature has missed something, and no number is returned.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from sympy import Abs, Basic, Dummy, Expr, Rational, Symbol, besseli

from hellsym.model import AnyModel, Model
from hellsym.verification.cuts import Switches, merged, sharp
from hellsym.verification.effort import Inaccurate, Meter, cost_of
from hellsym.verification.formula import Numbers, constant, formula, numbers
from hellsym.verification.operations import Context, Real
from hellsym.verification.panels import Approximation, NodeValues, integrate
from hellsym.verification.sums import summed_near

_SPARE_DIGITS, _RETRY_DIGITS = 45, 500
_LEAST_STEP_DIGITS = 20  # a larger ε gets the precision of 10⁻²⁰
_NEGLIGIBLE = 1e-20  # of a sum, that its missing terms may be
_ROUNDING = 1e-12  # the weights of the rule, and whatever is done with a distance, are floats
_MOST_DECADES, _DECADES_A_BIT = 100, 0.3
_MASS_TOLERANCE = 3e-8
_LOOSEST = 1e-5  # the relative error beyond which a distance is not returned


class PreciseRow:
    """One observation, at one point of the ranges."""

    def __init__(
        self, model: Model, point: Mapping[Symbol, Expr], weight: float, meter: Meter, ctx: Context
    ) -> None:
        self.model, self.point, self._weight, self._ctx = model, point, weight, ctx
        self._density = between_integers(model) if model.discrete else model.density
        self._switches = Switches.of(self._density, model.x, model.discrete)
        self.cut_count = len(self._switches.linear) + len(self._switches.curved) + 1
        self._meter, self.cost = meter, cost_of(model.density, model.x)

    def measure(
        self,
        direction: Mapping[Symbol, Expr],
        epsilon: Rational,
        decades: int,
        tolerance: float,
        compound: bool,
    ) -> Approximation:
        """The weight times d²; if ``compound``, times −2 log(1 − d²/2)."""
        ctx = self._ctx
        if not any(part.has_free(*direction) for part in formulas_of(self.model)):
            return Approximation(ctx.zero, ctx.zero)
        digits = max(_LEAST_STEP_DIGITS, len(str(epsilon.q)) - len(str(abs(epsilon.p))))
        digits = 2 * digits + _SPARE_DIGITS + decades
        try:
            value, error = self._measure(direction, epsilon, tolerance, digits)
        except Inaccurate:  # a very sharp pole, or a formula that cancels, needs more
            value, error = self._measure(direction, epsilon, tolerance, digits + _RETRY_DIGITS)
        error += _ROUNDING * value
        if compound and not self.model.intensity:
            value = -2 * ctx.log1p(-min(value / 2, 1))
        return Approximation(self._weight * value, self._weight * error)

    def _measure(
        self, direction: Mapping[Symbol, Expr], epsilon: Rational, tolerance: float, digits: int
    ) -> Approximation:
        ctx = self._ctx
        with ctx.workdps(digits):
            here = numbers(self.point, ctx)
            there = dict(here)
            for symbol, component in direction.items():
                there[symbol] += constant(epsilon, {}, ctx) * constant(component, here, ctx)
            spend = partial(self._meter.spend, self.cost * digits / 100)
            p, q = (
                _Distribution(self.model, self._density, self._switches, at, spend, ctx)
                for at in (here, there)
            )
            return _squared_distance(p, q, tolerance, ctx)


def between_integers(model: Model) -> Expr:
    """The same probabilities, as a function that can be integrated in place of a long sum.

    Iₙ equals I₋ₙ at a whole n, but oscillates wildly between negative ones.
    """

    def even(order: Expr, z: Expr) -> Expr:
        whole = order.has(model.x) and order.xreplace({model.x: Dummy(integer=True)}).is_integer
        return besseli(Abs(order) if whole else order, z, evaluate=False)

    return model.density.replace(besseli, even)


def formulas_of(model: Model) -> tuple[Basic, ...]:
    """All that a model declares about one observation."""
    ends = (end for pair in model.supports.values() for end in pair)
    return (model.density, *ends, *model.atoms, *model.atoms.values())


def decades_of(model: AnyModel, rows: list[PreciseRow], ctx: Context) -> int:
    """How many powers of ten lie between 1 and the most extreme scale of a problem."""
    margins = [s - end for s, ends in model.domain.ranges.items() for end in ends]
    sizes = []
    with ctx.workdps(100):
        for row in rows:
            shape = row.model.density.as_coeff_Mul()[1]  # a normalising constant is no scale
            places = (*row.model.support, *row.model.atoms)
            constants = (n for part in (shape, *places) for n in part.atoms(Rational))
            here = numbers(row.point, ctx)
            sizes += [*here.values(), *(constant(e, here, ctx) for e in {*margins, *constants})]
    bits = [abs(ctx.mag(size)) for size in sizes if size and ctx.isfinite(size)]
    return min(int(_DECADES_A_BIT * max(bits, default=0)), _MOST_DECADES)


class _Distribution:
    """One distribution of the family."""

    def __init__(
        self,
        model: Model,
        density: Expr,
        switches: Switches,
        values: Numbers,
        spend: Callable[[], None],
        ctx: Context,
    ) -> None:
        self.discrete, self.intensity = model.discrete, model.intensity
        self._spend = spend
        self.lo, self.hi = (constant(end, values, ctx) for end in model.support)
        if not self.lo <= self.hi:
            raise Inaccurate(f"The support {model.support} is empty at this point.")
        self._density = formula(density, model.x, values, ctx)
        self.breaks = [sharp(self.lo, ctx), sharp(self.hi, ctx)]
        self.breaks += switches.breaks(self.lo, self.hi, values, ctx)
        self.landmarks = switches.landmarks(self.lo, self.hi, values, ctx)
        self.atoms: Counter[Real] = Counter()
        for place, mass in model.atoms.items():
            self.atoms[constant(place, values, ctx)] += constant(mass, values, ctx)
        self._ctx = ctx

    def density(self, place: Real) -> Real:
        """The formula's value."""
        self._spend()
        return self._density(place)

    def mass(self, place: Real) -> Real:
        """The probability of one point."""
        counted = self.discrete and self.lo <= place <= self.hi and self._ctx.isint(place)
        return self.atoms[place] + (self.density(place) if counted else self._ctx.zero)


def _squared_distance(
    p: _Distribution, q: _Distribution, tolerance: float, ctx: Context
) -> Approximation:
    def terms(a: Real, b: Real) -> tuple[Real, Real]:
        """The integrands of d² and of the mass. Rounding may leave a density just below zero."""
        a, b = (ctx.zero if value < 0 else value for value in (a, b))
        square = (ctx.sqrt(a) - ctx.sqrt(b)) ** 2 if a and b else a + b
        return square, ctx.zero if p.intensity else a

    def at_a_point(place: Real) -> tuple[Real, Real]:
        return terms(p.mass(place), q.mass(place))

    def integrand(first: bool, second: bool) -> NodeValues:
        zero = ctx.zero
        return lambda x: terms(p.density(x) if first else zero, q.density(x) if second else zero)

    def is_complete(totals: list[Real], outermost: Real) -> bool:
        return bool(1 - totals[1] < _NEGLIGIBLE and outermost < _NEGLIGIBLE * totals[0])

    cuts = merged(p.breaks + q.breaks + p.landmarks)
    if len(cuts) == 2 and all(ctx.isinf(cut.place) for cut in cuts):
        cuts.insert(1, sharp(ctx.zero, ctx))
    atoms = {*p.atoms, *q.atoms}
    if p.discrete:
        rest, error, gaps = summed_near(at_a_point, cuts, atoms, is_complete, ctx)
    else:
        rest = [ctx.fsum(at_a_point(place)[k] for place in atoms) for k in (0, 1)]
        error, gaps = ctx.zero, list(pairwise(cuts))
    intervals = []
    for lo, hi in gaps:
        inside = min(max(ctx.zero, lo.place + 1), hi.place - 1)
        if ctx.isfinite(hi.place - lo.place):
            inside = (lo.place + hi.place) / 2
        first, second = (law.lo < inside < law.hi for law in (p, q))
        if first or second:
            intervals.append((lo, hi, integrand(first, second)))
    distance, mass = integrate(intervals, tuple(rest), (tolerance, _MASS_TOLERANCE), ctx)
    error += distance.error
    if not error <= _LOOSEST * distance.value or not mass.error <= _LOOSEST:
        raise Inaccurate("The integral of (√p − √q)² does not settle: the density is too rough.")
    if not (p.intensity or abs(mass.value - 1) <= 2 * _LOOSEST):
        raise Inaccurate(f"Quadrature finds a mass of {ctx.nstr(mass.value, 6)}, not 1.")
    return Approximation(distance.value, error)
