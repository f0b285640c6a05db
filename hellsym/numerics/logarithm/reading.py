"""The stable forms of a formula and of its logarithm.

Three passes call each other. ``read`` rewrites the sums that cancel and keeps products as they
are. ``log`` takes what was read apart, through products, powers and the functions that overflow.
``value`` forms a product of *steep* factors, which may leave the range of floats, from its log.

Sums are otherwise left as the user wrote them: factoring one can bring in terms that cancel.
"""

from collections.abc import Callable, Collection
from functools import cache, lru_cache, reduce
from itertools import permutations

from sympy import (
    Add,
    Basic,
    Expr,
    Heaviside,
    Mul,
    Piecewise,
    S,
    Symbol,
    exp,
    factor_terms,
    log,
    piecewise_fold,
    sign,
)

from hellsym.expressions.calculus import size, symbols_in
from hellsym.functions import RECORDS
from hellsym.functions import logarithms as fn
from hellsym.functions.record import Recorded
from hellsym.functions.switches import larger, magnitude
from hellsym.numerics.logarithm import ratios
from hellsym.numerics.logarithm.tails import without_cancellation

_MOST_FOLDED = 4  # Piecewise parts of a sum: their cases multiply
_HIGH_POWER = 20  # of a number up to 1e15, it is still a float
_LEAST = S(-1e300)  # stands in for the logarithm of 0, which cannot be subtracted


class Stabiliser:
    """The passes, for one set of assumptions."""

    def __init__(self, is_positive: Callable[[Expr], bool] | None, data: Collection[Symbol]):
        self._is_positive, self._data = is_positive, frozenset(data)
        self.read, self.log = cache(self._read), cache(self._log)
        self.positive, self._formed = cache(self._positive), cache(self._form)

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
            return _each_branch(e, self.read)
        record = RECORDS.get(type(e))
        if record is None:
            return e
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
        for c, other in permutations(terms, 2):
            if c in terms and other in terms and not is_steep(c):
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
            return _each_branch(e, self._formed)
        if not (e.is_Mul or e.is_Pow):
            return e
        steep = [f for f in Mul.make_args(e) if is_steep(f) and (self.positive(f) or _sign(f))]
        if steep[1:] or any(f.is_Pow and _is_steep_power(f) and not _is_plain(f) for f in steep):
            rest = (
                (self._coefficient if f in steep else self._formed)(f) for f in Mul.make_args(e)
            )
            return Mul(exp(self.log(Mul(*steep)), evaluate=False), *rest)
        return Mul(*map(self._formed, e.args)) if e.is_Mul else self._formed(e.base) ** e.exp

    def _positive(self, e: Expr) -> bool:
        """Whether a formula is known never to be negative."""
        if e.is_Number or e.is_NumberSymbol:
            return bool(e >= 0)
        if (e.is_Add or e.is_Mul) and all(map(self.positive, e.args)):
            return True
        if e.is_Pow and (e.exp.is_even or _is_fractional(e.exp) or self.positive(e.base)):
            return True
        if record := RECORDS.get(type(e)):
            smooth = record.smooth
            if record.positive or (
                smooth
                and smooth.values[0] == 0
                and all(map(self.positive, [e.args[-1], *smooth.orders(*e.args[:-1])]))
            ):
                return True
        if isinstance(e, fn.log1p | fn.expm1):
            return self.positive(e.args[0])
        if e.is_Mul and e.has(Recorded):
            unknown = [f for f in e.args if not self.positive(f)]
            return len(unknown) % 2 == 0 and all(map(self._negative, unknown))
        if e.has(Recorded, Piecewise):
            return False
        return bool(self._is_positive(e) if self._is_positive else e.is_nonnegative)

    def _negative(self, e: Expr) -> bool:
        if isinstance(e, fn.log1p | fn.expm1):
            return self.positive(-e.args[0])
        return isinstance(e, fn.log1mexp) or (not e.has(Recorded) and self.positive(-e))

    def _log(self, e: Expr) -> Expr:
        """log |e|, for a formula that has been read."""
        factors = Mul.make_args(e)
        for switch in factors:
            if cases := _cases_with_a_zero(switch):
                # The other factors may have no meaning where an indicator is off.
                rest = Mul(*(factor for factor in factors if factor is not switch))
                logs = [(self.log(value * rest), case) for value, case in cases]
                return Piecewise(*logs, evaluate=False)
        powers: ratios.Powers = {}
        _collect(e, S.One, powers)
        real = {base for base, n in powers.items() if _is_fractional(n) and base in _bases(e)}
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
            return _each_branch(z, self.log)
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
            plain = fn.log1mexp(u) if self._negative(z) else fn.log_abs_expm1(u)
        return fn.near_zero(self.log(u), plain) if is_steep(u) else plain

    def _log_of_steep_sum(self, z: Expr, positive: bool) -> Expr | None:
        plus = [term for term in z.args if self.positive(term)]
        minus = [-term for term in z.args if term not in plus and self.positive(-term)]
        if len(plus) + len(minus) == len(z.args):
            sides = [reduce(_log_add, map(self.log, side)) for side in (plus, minus) if side]
            return reduce(_log_subtract, sides)
        if positive and S.One in z.args:
            return None
        # Each term is a coefficient of either sign times an exponential; the largest is taken out.
        signs = [Mul(*map(self._coefficient, Mul.make_args(term))) for term in z.args]
        logs = [self.log(Mul(*filter(is_steep, Mul.make_args(term)))) for term in z.args]
        top = reduce(larger, dict.fromkeys(logs if 0 in logs else [*logs, _LEAST]))
        scaled = (c * exp(own - top, evaluate=False) for c, own in zip(signs, logs, strict=True))
        return top + fn.log_abs(Add(*scaled))

    def _coefficient(self, factor: Expr) -> Expr:
        """A factor over its steep part."""
        if not is_steep(factor):
            return factor
        if self.positive(factor):
            return S.One
        base, n = factor.args if factor.is_Pow else (factor, S.One)
        return _sign(factor) or sign(self._formed(base), evaluate=False) ** n


@lru_cache(maxsize=4096)
def is_steep(e: Basic) -> bool:
    """Whether moderate values of the symbols can take a formula out of the range of floats."""
    if e.is_Pow and _is_steep_power(e):
        return True
    record = RECORDS.get(type(e))
    if record and not record.exact and not isinstance(e, fn.log1p):
        return bool(record.log or record.stable or isinstance(e, fn.expm1))
    return any(map(is_steep, e.args)) or hasattr(e, "array_log_form")


def _sign(factor: Expr) -> Expr | None:
    """The sign of a whole power of a function, if its record has one."""
    f, n = factor.args if factor.is_Pow else (factor, S.One)
    record = RECORDS.get(type(f))
    return record.sign(*f.args) ** abs(n) if record and record.sign and n.is_Integer else None


def _is_steep_power(power: Expr) -> bool:
    return not power.exp.is_Number or bool(abs(power.exp) > _HIGH_POWER)


def _is_plain(power: Expr) -> bool:
    """Whether floats form the base of a power well enough."""
    return not is_steep(power.base) and not (power.base.is_Add and S.One in power.base.args)


def _is_fractional(n: Expr) -> bool:
    """Whether an exponent has a fraction in it, so that a real power has a positive base."""
    if n.is_Add or n.is_Mul:
        return any(map(_is_fractional, n.args)) and bool(n.is_Add or not n.has(Add) or _divides(n))
    return bool(not n.is_Integer if n.is_Number else _divides(n))


def _divides(n: Expr) -> bool:
    return any(f.is_Pow and f.exp.is_Number and f.exp < 0 for f in Mul.make_args(n))


def _bases(e: Expr) -> set[Expr]:
    return {factor.as_base_exp()[0] for factor in Mul.make_args(e)}


def _collect(e: Expr, n: Expr, powers: ratios.Powers) -> None:
    if e.is_Mul:
        for factor in e.args:
            _collect(factor, n, powers)
    elif e.is_Pow:
        _collect(e.base, n * e.exp, powers)
    else:
        powers[e] = powers.get(e, S.Zero) + n


def _each_branch(e: Piecewise, change: Callable[[Expr], Expr]) -> Expr:
    cases = [(change(value), condition) for value, condition in e.args]
    return e if cases == [tuple(case) for case in e.args] else Piecewise(*cases, evaluate=False)


def _cases_with_a_zero(switch: Expr) -> list[tuple[Expr, Basic]]:
    if isinstance(switch, Heaviside):  # a datum on the edge of the support is inside it
        return [(S.One, switch.args[0] >= 0), (S.Zero, S.true)]
    if not isinstance(switch, Piecewise):
        return []
    cases = [tuple(case) for case in switch.args]
    cases += [(S.Zero, S.true)] * (cases[-1][1] is not S.true)
    return cases if any(value == 0 for value, _ in cases) else []


def _shared(a: Expr, b: Expr) -> Expr:
    return Add(*(term for term in Add.make_args(a) if term in Add.make_args(b)))


def _log_add(a: Expr, b: Expr) -> Expr:
    common = _shared(a, b)
    return common + fn.logaddexp(a - common, b - common)


def _log_subtract(a: Expr, b: Expr) -> Expr:
    common = _shared(a, b)
    a, b = a - common, b - common
    gap = factor_terms(a - b)
    if gap.is_Mul and size(gap) < size(a) + size(b) and gap.is_rational_function():
        return common + larger(a, b) + fn.log1mexp(-magnitude(gap))  # as λ(hi − lo): it is exact
    return common + fn.logdiffexp(a, b)
