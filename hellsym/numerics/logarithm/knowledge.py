"""What the passes need to know of a formula: its sign, and whether floats can hold it."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, lru_cache

from sympy import Add, And, Basic, Expr, Function, Mul, Piecewise, S, Symbol

from hellsym.expressions.calculus import size
from hellsym.functions import RECORDS
from hellsym.functions import logarithms as fn
from hellsym.functions.record import Recorded

IsPositive = Callable[[Expr], bool] | None

_HIGH_POWER = 20  # of a number up to 1e15, it is still a float
_LONGEST_QUESTION = 40  # leaves: a proof of a longer formula's sign costs more than it gains


def positive_among(symbols: Collection[Symbol]) -> Callable[[Expr], bool]:
    """The test of a caller who knows no more than that some symbols are positive."""
    return lambda e: e in symbols or bool(e.is_nonnegative)


class KnownSigns:
    """Signs by the form of a formula, from some facts, and failing those from the caller."""

    def __init__(self, is_positive: IsPositive, facts: frozenset[Expr]) -> None:
        self._is_positive, self._facts = is_positive, facts
        self.positive = cache(self._positive)

    def _positive(self, e: Expr) -> bool:
        """Whether a formula is known never to be negative."""
        if e.is_Number or e.is_NumberSymbol:
            return bool(e >= 0)
        if e in self._facts or e.as_content_primitive()[1] in self._facts:
            return True
        if (e.is_Add or e.is_Mul) and all(map(self.positive, e.args)):
            return True
        if e.is_Pow and (e.exp.is_even or is_fractional(e.exp) or self.positive(e.base)):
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
            return len(unknown) % 2 == 0 and all(map(self.negative, unknown))
        if not _is_worth_asking(e):
            return False
        # A fact such as y − a − s > 0 also shows that y − a is positive, if s is.
        rests = (e - fact for fact in self._facts if e.is_Add and size(e - fact) < size(e))
        ask = self._is_positive or (lambda rest: rest.is_nonnegative)
        return any(ask(rest) for rest in (*rests, e))

    def negative(self, e: Expr) -> bool:
        """Whether a formula is known never to be positive."""
        if isinstance(e, fn.log1p | fn.expm1):
            return self.positive(-e.args[0])
        return isinstance(e, fn.log1mexp) or (not e.has(Recorded) and self.positive(-e))


def _is_worth_asking(e: Expr) -> bool:
    """A proof of a sign may evaluate a formula at many points, which floats alone do quickly."""
    records = (RECORDS.get(type(f)) for f in e.atoms(Function))
    quick = all(record and record.floats for record in records)
    return quick and not e.has(Recorded, Piecewise) and size(e) <= _LONGEST_QUESTION


def facts_by_case(conditions: list[Basic]) -> Iterator[frozenset[Expr]]:
    """For each case of a choice, what is positive where it is the first to hold."""
    failed: set[Expr] = set()
    for condition in conditions:
        margins = {c.gts - c.lts for c in And.make_args(condition) if hasattr(c, "gts")}
        yield frozenset(e.as_content_primitive()[1] for e in margins | failed)
        failed |= {-margin for margin in margins if condition.is_Relational}


@lru_cache(maxsize=4096)
def is_steep(e: Basic) -> bool:
    """Whether moderate values of the symbols can take a formula out of the range of floats."""
    if e.is_Pow and is_steep_power(e):
        return True
    if hasattr(e, "only_on_arrays"):
        return False
    record = RECORDS.get(type(e))
    if record and not record.exact and not isinstance(e, fn.log1p):
        return bool(record.log or record.stable or isinstance(e, fn.expm1))
    return any(map(is_steep, e.args)) or hasattr(e, "array_log_form")


def has_recorded_sign(factor: Expr) -> bool:
    """Whether a factor is a whole power of a function whose record gives its sign."""
    f, n = factor.args if factor.is_Pow else (factor, S.One)
    return bool(type(f) in RECORDS and RECORDS[type(f)].sign and n.is_Integer)


def is_steep_power(power: Expr) -> bool:
    return not power.exp.is_Number or bool(abs(power.exp) > _HIGH_POWER)


def is_plain_power(power: Expr) -> bool:
    """Whether floats form the base of a power well enough."""
    return not is_steep(power.base) and not (power.base.is_Add and S.One in power.base.args)


def is_fractional(n: Expr) -> bool:
    """Whether an exponent has a fraction in it, so that a real power has a positive base."""
    if n.is_Add or n.is_Mul:
        return any(map(is_fractional, n.args)) and bool(n.is_Add or not n.has(Add) or _divides(n))
    return bool(not n.is_Integer if n.is_Number else _divides(n))


def _divides(n: Expr) -> bool:
    return any(f.is_Pow and f.exp.is_Number and f.exp < 0 for f in Mul.make_args(n))
