"""The ranges of the symbols, as the proofs see them.

A proof about one formula asks for the signs of simpler ones. So the proofs are written against
``Ranges``, which leaves those questions open, and ``Domain`` answers them by the proofs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

from sympy import Basic, Expr, S, Symbol, oo

from hellsym.errors import Undecidable
from hellsym.expressions.arithmetic import as_sympy
from hellsym.expressions.calculus import substitute, symbols_in, symbols_in_any
from hellsym.expressions.private import first_met
from hellsym.symbolic.signs.sets import NEGATIVE, SINGLE

Range = tuple[Expr, Expr]


class Unsettled(Undecidable):
    """The sign of ``expr`` is needed, and is not proved to be the same on the whole domain."""

    def __init__(self, expr: Expr) -> None:
        super().__init__(expr)
        self.expr = expr

    def __str__(self) -> str:
        return (
            f"The sign of {self.expr} cannot be settled on the declared ranges. Declare ranges "
            f"on which {self.expr} > 0, or on which {self.expr} < 0."
        )


class Fact(NamedTuple):
    """That a formula is positive wherever a condition holds."""

    formula: Expr
    condition: Basic = S.true


class Ranges(ABC):
    """Open ranges, each of which may use the symbols before it."""

    def __init__(
        self,
        ranges: Mapping[Symbol, Range],
        integers: Iterable[Symbol] = (),
        slopes: bool = True,
        facts: Iterable[Fact] = (),
        closed: Iterable[tuple[Symbol, Expr]] = (),
        whole: Iterable[Expr] = (),
    ) -> None:
        self.ranges = {symbol: (as_sympy(lo), as_sympy(hi)) for symbol, (lo, hi) in ranges.items()}
        self.integers = frozenset(integers).intersection(self.ranges)
        self.slopes = slopes
        """Whether a proof may differentiate; it may not while it examines a derivative."""
        self.facts = tuple(dict.fromkeys(facts))
        """What is known to be positive without proof."""
        self.closed = tuple((s, S(end)) for s, end in closed if end in self.ranges.get(s, ()))
        """The ends that a symbol may also take. Signs are proved without them: ``regimes``
        gives each a cell of its own."""
        self.whole = tuple(value for value in whole if not value.is_Integer)
        """Formulas that are whole though they do not look it, as n/2 on the slice k = n/2."""
        ordered = tuple(self.ranges.items())
        self._key = (ordered, self.integers, slopes, self.facts, self.closed, self.whole)
        self._hash = hash(self._key)
        self._restrictions: dict[frozenset[Symbol], Self] = {}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ranges, *self._key[1:])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.ranges})"

    def replaced(self, **changes: Any) -> Self:
        """A copy with other values for some of the constructor's arguments."""
        fields = ("ranges", "integers", "slopes", "facts", "closed", "whole")
        copy = type(self)(**{field: getattr(self, field) for field in fields} | changes)
        return cast(Self, first_met(copy))

    def extended(self, symbol: Symbol, lo: Expr, hi: Expr, integer: bool = False) -> Self:
        """The domain with one more symbol, or with a new range for one that it has."""
        integers = self.integers | {symbol} if integer else self.integers
        return self.replaced(ranges={**self.ranges, symbol: (lo, hi)}, integers=integers)

    def including(self, symbols: frozenset[Symbol]) -> Self:
        """The domain with the whole line as the range of each symbol that it lacks."""
        new = dict.fromkeys(sorted(symbols.difference(self.ranges), key=str), (-oo, oo))
        return self.replaced(ranges=self.ranges | new) if new else self

    def given(self, symbol: Symbol, value: Expr) -> Self:
        """The slice on which a symbol has a value."""

        def put(*parts: Basic) -> tuple[Basic, ...]:
            return tuple(substitute(part, {symbol: value}) for part in parts)

        whole = [value] if symbol in self.integers and not self.is_integer(value) else []
        return self.replaced(
            whole=[*put(*self.whole), *whole],
            ranges={other: put(*ends) for other, ends in self.ranges.items() if other != symbol},
            facts=[Fact(*put(*fact)) for fact in self.facts],
            closed=[(other, *put(end)) for other, end in self.closed],
        )

    def restricted(self, symbols: frozenset[Symbol]) -> Self:
        """The ranges that bear on some symbols. Cells that differ in no other share their work."""
        if (found := self._restrictions.get(symbols)) is None:
            stated = (*self.whole, *(part for fact in self.facts for part in fact))
            used = {*symbols, *symbols_in_any(stated)}
            for symbol, ends in reversed(self.ranges.items()):
                if symbol in used:
                    used.update(*map(symbols_in, ends))
            ranges = {symbol: ends for symbol, ends in self.ranges.items() if symbol in used}
            found = self if len(ranges) == len(self.ranges) else self.replaced(ranges=ranges)
            self._restrictions[symbols] = found
        return found

    @cached_property
    def free(self) -> frozenset[Symbol]:
        """The symbols that take every real value, and that bound no other."""
        unbounded = frozenset(s for s, ends in self.ranges.items() if ends == (-oo, oo))
        return unbounded - self.integers - self.bounding

    @property
    def bounding(self) -> frozenset[Symbol]:
        """The symbols on which the range of another depends."""
        return symbols_in_any(end for ends in self.ranges.values() for end in ends)

    def without_slopes(self) -> Self:
        """The same ranges, for proofs that must not differentiate."""
        return self.replaced(slopes=False) if self.slopes else self

    def last(self, expr: Expr) -> Symbol:
        """The latest of the domain's symbols that occurs in ``expr``."""
        present = symbols_in(expr)
        return next(symbol for symbol in reversed(self.ranges) if symbol in present)

    def is_integer(self, expr: Expr) -> bool:
        """Whether ``expr`` is a whole number by its form."""
        return self._looks_whole(expr) or any(
            self._looks_whole(expr - k * value)
            for value in self.whole
            for k in range(1, int(value.as_content_primitive()[0].q))
        )

    def _looks_whole(self, expr: Expr) -> bool:
        if expr.is_Add or expr.is_Mul:
            return all(map(self._looks_whole, expr.args))
        if expr.is_Pow:
            return self._looks_whole(expr.base) and expr.exp.is_Integer and expr.exp.p > 0
        return bool(expr.is_Integer) or expr in self.integers

    def ends(self, symbol: Symbol) -> tuple[Expr, Expr, bool]:
        """The ends of a range, and whether they are reached: a whole number's are moved in."""
        lo, hi = self.ranges[symbol]
        if symbol not in self.integers:
            return lo, hi, False
        return self._next_integer(lo), -self._next_integer(-hi), True

    def _next_integer(self, end: Expr) -> Expr:
        if self.is_integer(end):
            return end + 1
        return end if symbols_in(end) or end is -oo else end // 1 + 1

    @abstractmethod
    def signs(self, expr: Expr) -> int:
        """The set of signs that ``expr`` may take. It can be too large, never too small."""

    @abstractmethod
    def decide(self, expr: Expr) -> int:
        """The sign, for work that cannot go on without it; else raises ``Unsettled``."""

    @abstractmethod
    def vanishes(self, expr: Expr) -> bool | None:
        """Whether ``expr`` is zero on the whole domain; ``None`` if there is no telling."""

    def sign(self, expr: Expr) -> int | None:
        """1, −1 or 0 if that is proved on the whole domain, else ``None``."""
        return SINGLE.get(self.signs(expr))

    def nonnegative(self, expr: Expr) -> bool:
        """Whether ``expr`` is proved to be at least 0."""
        return not self.signs(expr) & NEGATIVE
