"""The stable forms of a formula and of its logarithm.

Three passes call each other. ``read`` rewrites the sums that cancel and keeps products as they
are. ``log`` takes what was read apart, through products, powers and the functions that overflow.
``value`` forms a product of *steep* factors, which may leave the range of floats, from its log.

Sums are otherwise left as the user wrote them: factoring one can bring in terms that cancel.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, reduce
from itertools import filterfalse, product
from typing import TypeVar

from sympy import (
    Add,
    Basic,
    Expr,
    Heaviside,
    Mul,
    Piecewise,
    Pow,
    S,
    Symbol,
    exp,
    log,
    piecewise_fold,
    sign,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS
from hellsym.functions import logarithms as fn
from hellsym.functions.record import Recorded
from hellsym.numerics.logarithm import ratios
from hellsym.numerics.logarithm.knowledge import (
    IsPositive,
    KnownSigns,
    facts_by_case,
    has_recorded_sign,
    is_fractional,
    is_plain_power,
    is_steep,
    is_steep_power,
)
from hellsym.numerics.logarithm.sums import log_add, log_subtract, scaled_sum, single_term
from hellsym.numerics.logarithm.tails import without_cancellation

_MOST_FOLDED = 4  # Piecewise parts of a sum: their cases multiply

T = TypeVar("T")


class Stabiliser(KnownSigns):
    """The passes, for one set of assumptions."""

    def __init__(
        self,
        is_positive: IsPositive,
        data: Collection[Symbol],
        facts: frozenset[Expr] = frozenset(),
    ) -> None:
        super().__init__(is_positive, facts)
        self._data = frozenset(data)
        self.read, self.log = cache(self._read), cache(self._log)
        self._formed, self._given = cache(self._form), cache(self._with_facts)
        self._scaled = cache(self._scale)

    def by_case(
        self, cases: Sequence[tuple[T, Basic]], work: Callable[["Stabiliser", T], Expr]
    ) -> Expr:
        """A choice between the results of some work, each done knowing that its case holds."""
        facts = facts_by_case([condition for _, condition in cases])
        results = [(work(self._given(f), v), c) for (v, c), f in zip(cases, facts, strict=True)]
        return Piecewise(*results, evaluate=False)

    def _with_facts(self, facts: frozenset[Expr]) -> "Stabiliser":
        return Stabiliser(self._is_positive, self._data, self._facts | facts) if facts else self

    def value(self, e: Expr) -> Expr:
        """The same value, from steps that floats can hold."""
        return self._formed(self.read(e))

    def _read(self, e: Expr) -> Expr:
        if e.is_Add:
            return self._read_sum(e)
        if e.is_Mul:
            for f in e.args:
                if isinstance(f, log) and (read := self.read(f)) != f:
                    return ratios.multiple(self.value(e / f), read)
            return ratios.through_zero(Mul(*map(self.read, e.args)))
        if e.is_Pow:
            return self.read(e.base) ** self.value(e.exp)
        if isinstance(e, Piecewise):
            return self.by_case(e.args, lambda passes, value: passes.read(value))
        record = RECORDS.get(type(e))
        if record is None:
            return e.func(*map(self.value, e.args)) if hasattr(e, "only_on_arrays") else e
        if record.stable and (other := record.stable(*e.args)) is not None:
            return self.read(other)
        if record.tails and e.args[1:] and all(map(self.positive, e.args[:-1])):
            return self.read(record.tails(*e.args))
        if isinstance(e, log):
            z = self.read(e.args[0])
            if is_steep(z) or (z.is_Add and S.One in z.args):
                return self._log_of_base(z, True)
        args = tuple(self.value(a) if isinstance(a, Expr) else a for a in e.args)
        return e if args == e.args else e.func(*args, evaluate=False)

    def _read_sum(self, e: Expr) -> Expr:
        if 0 < len(e.atoms(Piecewise)) <= _MOST_FOLDED and is_steep(e):
            folded = piecewise_fold(e)
            if isinstance(folded, Piecewise):
                return self.read(folded)
        if (tails := without_cancellation(e, self.read)) is not None:
            return tails
        terms = [*map(self.read, e.args)]
        # c − c·r, for a positive r that may be near 1, is −c·expm1(log r).
        for other, c in product(filter(is_steep, terms), filterfalse(is_steep, terms)):
            if c in terms and other in terms:
                r = -other / c
                factors = [f for f in Mul.make_args(r) if not f.is_Pow or not f.base.is_Add]
                if r != 1 and all(map(is_steep, factors)) and is_steep(r) and self.positive(r):
                    terms = [term for term in terms if term not in (c, other)]
                    terms.append(ratios.through_zero(-c * fn.expm1(self.log(r))))
        return Add(*terms)

    def _form(self, e: Expr) -> Expr:
        if e.is_Add:
            return Add(*map(self._formed, e.args))
        if isinstance(e, Piecewise):
            return self.by_case(e.args, lambda passes, value: passes._formed(value))
        if not (e.is_Mul or e.is_Pow):
            return e
        candidates = filter(is_steep, Mul.make_args(e))
        steep = [f for f in candidates if self.positive(f) or has_recorded_sign(f)]
        sums = (f for f in Mul.make_args(e) if f.is_Add and f not in steep)
        for total in sums if _has_a_tower(steep) else ():
            if _has_a_tower(f for term in total.args for f in Mul.make_args(term)):
                return Add(*(self._formed(term * (e / total)) for term in total.args))
        if steep[1:] or any(
            f.is_Pow and is_steep_power(f) and not is_plain_power(f) for f in steep
        ):
            rest = (
                (self._coefficient if f in steep else self._formed)(f) for f in Mul.make_args(e)
            )
            return Mul(exp(self.log(Mul(*steep)), evaluate=False), *rest)
        return Mul(*map(self._formed, e.args)) if e.is_Mul else self._formed(e.base) ** e.exp

    def _log(self, e: Expr) -> Expr:
        """log |e|, for a formula that has been read."""
        factors = Mul.make_args(e)
        for switch in factors:
            if cases := _cases_with_a_zero(switch):
                # The other factors may have no meaning where an indicator is off.
                rest = Mul(*(factor for factor in factors if factor is not switch))
                products = [(value * rest, case) for value, case in cases]
                return self.by_case(products, lambda passes, value: passes.log(value))
        powers: ratios.Powers = {}
        _collect(e, S.One, powers)
        real = {f.base for f in factors if f.is_Pow and is_fractional(f.exp)}
        terms = [ratios.take_gamma_ratios(powers, self._data)]
        for u, total, c in ratios.take_near_ones(powers, self._data):
            positive = all(base in real or self.positive(base) for base in (u, total))
            excess = self._formed((total - u) / u)
            terms.append(ratios.multiple(c, (fn.log1p if positive else fn.log_abs1p)(excess)))
        for base, n in powers.items():
            if self._may_be_zero_to_the_zero(base, n):
                terms.append(fn.xlogy(n, base))
            elif n != 0:
                terms.append(ratios.multiple(n, self._log_of_base(base, base in real)))
        return Add(*terms)

    def _may_be_zero_to_the_zero(self, base: Expr, n: Expr) -> bool:
        """As a count or a covariate of 0 may be."""
        own = self._data or (symbols_in(base) & symbols_in(n))
        fixed = all(symbols_in(e) and symbols_in(e) <= own for e in (base, n))
        return fixed and bool(base.is_polynomial() and n.is_polynomial())

    def _log_of_base(self, z: Expr, positive: bool) -> Expr:
        if z.is_Mul or z.is_Pow:
            return self.log(z)
        if isinstance(z, Piecewise):
            return self.by_case(z.args, lambda passes, value: passes.log(value))
        if isinstance(z, fn.expm1 | fn.log1p):
            return self._log_near_zero(z)
        record = RECORDS.get(type(z))
        if record and record.log and (record.positive or not record.exact):
            return record.log(self.log, *z.args)
        if z.is_Number or z.is_NumberSymbol:
            return log(abs(z)) if z else -S.Infinity
        positive = positive or self.positive(z)
        if z.is_Add and is_steep(z) and (found := self._log_of_steep_sum(z, positive)) is not None:
            return found
        if not positive and not z.has(Recorded) and self.positive(-z):
            z, positive = -z, True
        if z.is_Add and S.One in z.args:
            return (fn.log1p if positive else fn.log_abs1p)(self._formed(z - 1))
        return log(self._formed(z), evaluate=False) if positive else fn.log_abs(self._formed(z))

    def _log_near_zero(self, z: Expr) -> Expr:
        """log |expm1(u)| or log |log1p(u)|, which is log |u| where u may underflow."""
        (u,) = z.args
        if isinstance(z, fn.log1p):
            plain = fn.log_abs(z)
        else:
            plain = fn.log1mexp(u) if self.negative(z) else fn.log_abs_expm1(u)
        return fn.near_zero(self.log(u), plain) if is_steep(u) else plain

    def _log_of_steep_sum(self, z: Expr, positive: bool) -> Expr | None:
        tame = Add(*(term for term in z.args if not is_steep(term)))
        terms = [*filter(is_steep, z.args), *[tame] * (tame != 0)]
        plus = [term for term in terms if self.positive(term)]
        minus = [-term for term in terms if term not in plus and self.positive(-term)]
        if len(plus) + len(minus) == len(terms):
            sides = [reduce(log_add, map(self.log, side)) for side in (plus, minus) if side]
            if sides[1:] and (gap := single_term(sides[1] - sides[0])) is not None:
                return sides[0] + self._log_near_zero(fn.expm1(gap))
            return reduce(log_subtract, sides)
        if positive and S.One in z.args:
            return None
        top, scaled = self._scaled(z)
        return top + fn.log_abs(scaled)

    def _scale(self, z: Expr) -> tuple[Expr, Expr]:
        """A sum whose terms have either sign, with the log of its largest steep part taken out."""
        factors = [Mul.make_args(term) for term in z.args]
        coefficients = [Mul(*map(self._coefficient, own)) for own in factors]
        return scaled_sum(coefficients, [self.log(Mul(*filter(is_steep, own))) for own in factors])

    def sign(self, e: Expr) -> Expr:
        """The sign of a formula that has been read; nan for a root of a negative number."""
        powers = (f.args if f.is_Pow else (f, S.One) for f in Mul.make_args(e))
        signs = ((self._sign_of_base(base), n) for base, n in powers if not n.is_even)
        return Mul(*(Pow(s, n, evaluate=n is S.One) for s, n in signs if s != 1))

    def _sign_of_base(self, z: Expr) -> Expr:
        """It is known even where z itself is out of the range of floats."""
        record = RECORDS.get(type(z))
        is_softplus = isinstance(z, fn.logaddexp) and 0 in z.args
        if z.is_positive or isinstance(z, exp) or is_softplus:
            return S.One
        if record and record.sign:
            return record.sign(*z.args)
        if record and record.positive and record.log and not record.exact:
            return S.One
        if z.is_Mul or z.is_Pow:
            return self.sign(z)
        if isinstance(z, Piecewise):
            return self.by_case(z.args, lambda passes, value: passes.sign(value))
        if z.is_Add and len(z.args) == 2 and all(map(is_steep, z.args)):
            for a, b in (z.args, z.args[::-1]):  # eᵃ − eᵇ is 0 in floats before a − b is
                if self.positive(a) and self.positive(-b):
                    return sign(self.log(a) - self.log(-b), evaluate=False)
        alike = self._scaled(z)[1] if z.is_Add and is_steep(z) else self._formed(z)
        return sign(alike, evaluate=False)

    def _coefficient(self, factor: Expr) -> Expr:
        """A factor over its steep part."""
        if not is_steep(factor):
            return factor
        return S.One if self.positive(factor) else self.sign(factor)


def _has_a_tower(factors: Iterable[Expr]) -> bool:
    """As exp(eᶻ), which overflows at z = 7 unless it first meets a factor that undoes it."""
    return any(isinstance(f, exp) and is_steep(f.exp) for f in factors)


def _collect(e: Expr, n: Expr, powers: ratios.Powers) -> None:
    if e.is_Mul:
        for factor in e.args:
            _collect(factor, n, powers)
    elif e.is_Pow:
        _collect(e.base, n * e.exp, powers)
    else:
        powers[e] = powers.get(e, S.Zero) + n


def _cases_with_a_zero(switch: Expr) -> list[tuple[Expr, Basic]]:
    if isinstance(switch, Heaviside):  # a datum on the edge of the support is inside it
        return [(S.One, switch.args[0] >= 0), (S.Zero, S.true)]
    if not isinstance(switch, Piecewise):
        return []
    cases = [tuple(case) for case in switch.args]
    cases += [(S.Zero, S.true)] * (cases[-1][1] is not S.true)
    return cases if any(value == 0 for value, _ in cases) else []
