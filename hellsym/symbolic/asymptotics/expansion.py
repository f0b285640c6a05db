"""How a formula behaves at one end of a piece.

``sympy.series`` and ``limit`` are silently wrong with symbolic exponents, so formulas are
expanded here, from the leaves up, in the scales of ``hellsym.symbolic.asymptotics.scales``:

- a power takes out the leading term of its base, and applies the binomial series to the rest;
- ``log`` does likewise, and ``exp`` keeps whatever is large as growth;
- any other function uses Taylor's series inside its domain, and its table entry at an end.

Every series carries its error. Work starts with one term of each Taylor series, and deepens only
when leading terms cancel.
"""

from collections.abc import Callable, Iterator
from itertools import count
from math import factorial
from typing import TypeVar

from sympy import Expr, Pow, Rational, S, Symbol, exp, gamma, log, oo

from hellsym.errors import Unsupported
from hellsym.expressions.arithmetic import add, divide, exponential, log_of, power
from hellsym.expressions.calculus import gap, is_finite, symbols_in
from hellsym.functions import DEFINITIONS, NORMALISERS, SMOOTH, EndForm, Remainder, Smooth
from hellsym.symbolic.asymptotics.calls import Call
from hellsym.symbolic.asymptotics.scales import (
    LOG,
    LOG_LOG,
    ONE,
    Scale,
    Series,
    Term,
    TooShallow,
    U,
    Unknown,
    compare,
    settled,
    taylor,
)
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.signs.domain import Domain

T = TypeVar("T")

_DEPTHS = (1, 2, 3, 5, 8)  # terms of each Taylor series, attempt by attempt
_HIGHEST_DEGREE = 40  # of a polynomial that is expanded to its last term
_LOW_POWER = 4  # up to here a power is a repeated product, which needs no leading term


class End:
    """x = place + side·u as u → 0⁺; at an infinite place, x = origin − side/u.

    >>> from sympy.abc import b, t, x
    >>> end = End(x, t, 1, Domain({b: (0, oo), t: (-oo, oo)}))
    >>> term = end.leading(1 - exp(-(2*x - 2*t)**b))
    >>> term.coefficient, term.scale.power
    (2**b, b)
    """

    def __init__(
        self, x: Symbol, place: Expr, side: int, domain: Domain, origin: Expr = S.Zero
    ) -> None:
        self.x, self.place, self.domain = x, place, domain
        self.infinite = place in (oo, -oo)
        if self.infinite:
            terms = {U.raised(S.NegativeOne): S(-side), ONE: origin}
        else:
            terms = {ONE: place, U: S(side)}
        self._x = Series({scale: c for scale, c in terms.items() if c is not S.Zero})
        self._key = (x, place, side, domain, origin if self.infinite else None)
        self._hash = hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, End) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def leading(self, expr: Expr) -> Term | None:
        """The leading term; ``None`` if the formula is zero."""

        def find(depth: int) -> Term | None:
            if depth == _DEPTHS[-1] and self.domain.vanishes(expr):
                return None  # no depth would show a term
            lead = self.series(expr, depth).leading(self.domain)
            if lead is not None and lead.scale.growth:  # go deeper while its exponent is unknown
                compare(Scale(growth=lead.scale.growth), ONE, self.domain)
            return lead

        return self.deepen(expr, find)

    def integrable(self, *factors: Expr) -> bool:
        """Whether the product of the factors can be integrated, or summed, up to this end."""
        border = Scale(S.One if self.infinite else S.NegativeOne, S.NegativeOne, S.NegativeOne)

        def check(depth: int) -> bool:
            series = [self.series(factor, depth) for factor in factors]
            sizes: tuple[Scale, ...] = (ONE,)
            for each in series:
                sizes = tuple(a.times(b) for a in sizes for b in each.extent(self.domain))
            if all(settled(size, border, self.domain) == -1 for size in sizes):
                return True
            size = ONE
            for each in series:
                if (lead := each.leading(self.domain)) is None:
                    return True
                size = size.times(lead.scale)
            return compare(size, border, self.domain) < 0

        return self.deepen(factors[-1], check)

    def deepen(self, expr: Expr, work: Callable[[int], T]) -> T:
        """Do work on ``expr`` at growing depths, until it no longer raises ``TooShallow``."""
        for depth in _depths(expr):
            try:
                return work(depth)
            except TooShallow:
                continue
        raise self._refusal(expr, "its leading terms keep cancelling")

    def series(self, expr: Expr, depth: int) -> Series:
        """The expansion, with ``depth`` terms of each Taylor series. May raise ``TooShallow``."""
        if expr == self.x:
            return self._x
        if self.x not in symbols_in(expr):
            return Series({ONE: expr} if expr is not S.Zero else {})
        return self._expand(expr, depth)

    @remembered(maxsize=16384)
    def _expand(self, expr: Expr, depth: int) -> Series:
        domain = self.domain
        if expr.is_Add:
            return Series.sum((self.series(arg, depth) for arg in expr.args), domain)
        if expr.is_Mul:
            total, *rest = (self.series(arg, depth) for arg in expr.args)
            for factor in rest:
                total = total.times(factor, domain)
            return total
        if expr.is_Pow and self.x not in symbols_in(expr.exp):
            return self._power(expr, depth)
        if expr.is_Pow:
            logarithm = self._log(expr.base, depth)
            return self._exp(logarithm.times(self.series(expr.exp, depth), domain), depth)
        if isinstance(expr, exp):
            return self._exp(self.series(expr.args[0], depth), depth)
        if isinstance(expr, log):
            return self._log(expr.args[0], depth)
        if isinstance(expr, Remainder):
            return Series({}, self.series(expr.args[0], depth).extent(domain))
        if type(expr) in DEFINITIONS:
            return self.series(DEFINITIONS[type(expr)](*expr.args), depth)
        return self._function(expr, depth)

    def _relative(self, expr: Expr, depth: int) -> tuple[Term, Series]:
        """The leading term, and the small δ for which expr = term·(1 + δ)."""
        series = self.series(expr, depth)
        lead = series.leading(self.domain)
        if lead is None:
            raise self._refusal(expr, "it is zero there")
        lower = {
            s: c
            for s, c in series.terms.items()
            if settled(s, lead.scale, self.domain) not in (0, 1)
        }
        inverse = lead.scale.raised(S.NegativeOne)
        if depth == 1:  # only the size of δ will be used
            return lead, Series({}, tuple(s.times(inverse) for s in (*lower, *series.errors)))
        return lead, Series(lower, series.errors).scaled(divide(S.One, lead.coefficient), inverse)

    def _power(self, expr: Expr, depth: int) -> Series:
        base, k = expr.args
        if k.is_Integer and 0 < k.p <= _LOW_POWER:
            total = series = self.series(base, depth)
            for _ in range(k.p - 1):
                total = total.times(series, self.domain)
            return total
        lead, small = self._relative(base, depth)

        def binomials() -> Iterator[Expr]:
            coefficient = S.One
            for n in count():
                yield coefficient
                coefficient *= (k - n) / (n + 1)

        rest = taylor(binomials(), small, depth, self.domain)
        amplitude = S.One if lead.coefficient is S.One else power(lead.coefficient, k)
        return rest.scaled(amplitude, lead.scale.raised(k))

    def _log(self, expr: Expr, depth: int) -> Series:
        (coefficient, scale), small = self._relative(expr, depth)
        if scale.loglogs != 0:
            raise self._refusal(expr, "its logarithm is nested three deep")
        terms = [
            (ONE, log_of(coefficient)),
            (LOG, -scale.power),
            (LOG_LOG, scale.logs),
            *scale.growth,
        ]
        parts = [Series({}, (s,)) if c.has(Unknown) else Series({s: c}) for s, c in terms]
        mercator = (S(-1) ** (n + 1) / n if n else S.Zero for n in count())
        return Series.sum([*parts, taylor(mercator, small, depth, self.domain)], self.domain)

    def _exp(self, series: Series, depth: int) -> Series:
        domain = self.domain
        # An error that is not small stays in the exponent, with a coefficient that is not known.
        rough = [e for e in series.errors if settled(e, ONE, domain) != -1]
        growth = {error: Unknown() for error in rough}
        scale, constant, small = ONE, S.Zero, {}
        for s, c in series.terms.items():
            size = settled(s, ONE, domain)
            if size is None:
                size = 1 if rough else 0 if domain.is_zero(c) else compare(s, ONE, domain)
            if size < 0:
                small[s] = c
            elif size == 0:
                constant = add(constant, c)
            elif s in (LOG, LOG_LOG):
                scale = scale.times(Scale(power=-c) if s == LOG else Scale(logs=c))
            elif not domain.is_zero(c):
                growth[s] = c
        if growth:
            scale = scale.times(Scale(growth=frozenset(growth.items())))
        if rough:
            return Series({scale: S.One})
        weights = (Rational(1, factorial(n)) for n in count())
        return taylor(weights, Series(small, series.errors), depth, domain).scaled(
            exponential(constant), scale
        )

    def _function(self, expr: Expr, depth: int) -> Series:
        call = Call.of(expr)
        function = SMOOTH.get(call.function, Smooth() if call.function in NORMALISERS else None)
        moving = {k: arg for k, arg in enumerate(call.args) if self.x in symbols_in(arg)}
        if function is None or not all(isinstance(arg, Expr) for arg in moving.values()):
            raise self._refusal(expr, "the engine does not know this function there")
        limits = {k: self._limit(self.series(arg, depth)) for k, arg in moving.items()}
        at = [limits[k][0] if k in limits else arg for k, arg in enumerate(call.args)]
        form = None
        if len(at) > 1 and at[0] is oo:
            form = function.large_order if self._outgrows(call, function.large_order) else None
        elif all(map(is_finite, at[:-1])) and (end := self._reached(at[-1], function)) is not None:
            if function.periodic:
                raise self._refusal(expr, "it oscillates")
            form = function.near.get(end)
        elif all(map(is_finite, at)) and self._keeps_clear(call, depth) and is_finite(call.at(at)):
            return self._taylor(call, at, {k: limits[k][1] for k in limits}, depth)
        near = S.NaN if form is None else call.near(form, depth)
        if not is_finite(near) or (not is_finite(at[-1]) and self._may_be_at_a_pole(near)):
            raise self._refusal(expr, "no expansion is known there")
        return self.series(near, depth)

    def _may_be_at_a_pole(self, form: Expr) -> bool:
        """Whether a form holds Γ of a whole number that may not be positive.

        It then fails for those orders, as that of ₁F₁(−n; b; z) does: a polynomial has no eᶻ.
        """
        orders = (call.args[0] for call in form.atoms(gamma))
        return any(self.domain.is_integer(m) and self.domain.sign(m) != 1 for m in orders)

    def _keeps_clear(self, call: Call, depth: int) -> bool:
        """Whether no argument tends to a place where the function is not known to be analytic."""
        moving = (margin for margin in call.margins() if self.x in symbols_in(margin))
        return all(self.domain.sign(self._limit(self.series(m, depth))[0]) == 1 for m in moving)

    def _reached(self, z: Expr, function: Smooth) -> Expr | None:
        """The end of a function's domain that z is, if any."""
        for end in function.domain:
            if z == end or (not {z, end} & {oo, -oo} and self.domain.is_zero(z - end)):
                return end
        return None

    def _outgrows(self, call: Call, form: EndForm | None) -> bool:
        """Whether the order outgrows the argument, so that the steps of its form are small."""
        return form is not None and all(
            self._limit(self.series(remainder.args[0], 1))[0] == 0
            for remainder in form(1, *call.args).atoms(Remainder)
        )

    def _taylor(
        self,
        call: Call,
        at: list[Expr],
        small: dict[int, Series],
        depth: int,
        slopes: tuple[int, ...] = (),
    ) -> Series:
        """Taylor's series about ``at``, in each argument that has a small part."""
        if not small:
            if not is_finite(value := call.at(at, slopes)):
                raise self._refusal(call.function(*call.args), "no expansion is known there")
            return Series({ONE: value} if value is not S.Zero else {})
        (k, step), *others = small.items()
        coefficients = (
            self._taylor(call, at, dict(others), depth, slopes + (k,) * n).scaled(
                Rational(1, factorial(n))
            )
            for n in count()
        )
        return taylor(coefficients, step, depth, self.domain)

    def _limit(self, series: Series) -> tuple[Expr, Series]:
        """The limit of a series and, if that is finite, the small remainder."""
        domain = self.domain
        if any(settled(s, ONE, domain) not in (-1, 0) for s in series.extent(domain)):
            lead = series.leading(domain)
            if lead is not None and compare(lead.scale, ONE, domain) > 0:
                return oo * domain.decide(lead.coefficient), series
        if any(settled(error, ONE, domain) != -1 for error in series.errors):
            raise TooShallow
        limit, small = S.Zero, {}
        for s, c in series.terms.items():
            if settled(s, ONE, domain) == 0:
                limit += c
            elif settled(s, ONE, domain) == -1 or not domain.is_zero(c):
                small[s] = c
        return (S.Zero if domain.is_zero(limit) else limit), Series(small, series.errors)

    def _refusal(self, expr: Expr, reason: str) -> Unsupported:
        return Unsupported(
            f"Cannot establish how {expr} behaves as {self.x} → {self.place}: {reason}. "
            "Write the density in elementary, gamma, error or Bessel functions, or truncate it."
        )


def _depths(expr: Expr) -> Iterator[int]:
    """A polynomial may cancel up to its degree, and no further."""
    yield from _DEPTHS
    degree = max((int(part.exp) for part in expr.atoms(Pow) if part.exp.is_Integer), default=0)
    if _DEPTHS[-1] <= degree <= _HIGHEST_DEGREE:
        yield degree + 1


def ends(x: Symbol, lo: Expr, hi: Expr, domain: Domain) -> tuple[End, End]:
    """The two ends of the piece (lo, hi), approached from inside."""
    origin = next((end for end in (lo, hi) if end not in (oo, -oo)), S.Zero)
    return End(x, lo, 1, domain, origin), End(x, hi, -1, domain, origin)


@remembered(maxsize=1024)
def converges(
    expr: Expr, x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool = False
) -> bool:
    """Whether a formula that is smooth inside (lo, hi) has a finite integral, or sum, over it.

    >>> from sympy.abc import t, x
    >>> converges(x**-t, x, S(1), oo, Domain({t: (1, oo)}))
    True
    >>> converges(1/(x*log(x)), x, S(2), oo, Domain({}))
    False
    """
    if x not in symbols_in(expr) and is_finite(gap(lo, hi)):
        return True
    return all(
        end.integrable(expr) for end in ends(x, lo, hi, domain) if end.infinite or not discrete
    )
