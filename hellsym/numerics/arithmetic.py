"""Two arithmetics with one interface: machine floats, and mpmath at a chosen precision.

Each keeps a running ``loss``: the factor by which the operations so far have magnified rounding
errors, as a difference of nearly equal numbers does. Floats raise on overflow, underflow and
complex values, so a caller can try floats first and knows when to start again with more bits.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from mpmath import MPContext, mp
from mpmath.libmp import NoConvergence

from hellsym.functions import Record

Number = Any  # a float, or an mpf or mpc of some context
FAILURES = (ArithmeticError, ValueError, TypeError, NotImplementedError, NoConvergence)

_TINY, _HUGE = 1e-300, 1e300
_HARMLESS = 8  # smaller magnifications are not worth recording
_LARGEST_EXPONENT = 4096  # exp(2**4096) is infinite for every purpose here
_TOWERING = 2**14  # bits; mpmath may take minutes over a special function of a larger argument
_LARGE, _UNRESOLVED = 2**10, 2**1000  # as arguments of a function that feels their last digit
_threads = threading.local()


def context(bits: int) -> Any:
    """This thread's own mpmath context, set to ``bits``; the user's ``mp.dps`` is never touched."""
    if not hasattr(_threads, "context"):
        _threads.context = MPContext()
    _threads.context.prec = bits
    return _threads.context


context(53)  # it takes as long to make as a small derivation


def bits_for(digits: float) -> int:
    """The bits that hold ``digits`` decimal digits."""
    return math.ceil(digits * math.log2(10))


def exported(value: Number, digits: int) -> Number:
    """A float where that holds the value to ``digits``, else an ordinary mpf."""
    if not hasattr(value, "_mpf_"):
        return float(value)
    if digits <= 15 and (not value or not 0 < abs(value) < math.inf or _TINY < abs(value) < _HUGE):
        return float(value)
    return mp.make_mpf(value._mpf_)


class Arithmetic:
    """Machine floats."""

    bits = 53
    library: Any = math

    def __init__(self) -> None:
        self.loss = 1.0

    def activate(self) -> None:
        """Start an evaluation."""
        self.loss = 1.0

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Let another evaluation run in the middle of this one."""
        loss = self.loss
        yield
        self.activate()
        self.loss = loss

    def number(self, value: Number) -> Number:
        return self._in_range(float(value)) if value else 0.0

    def ratio(self, p: int, q: int) -> Number:
        return self._in_range(p / q) if p else 0.0

    def magnify(self, size: Number, result: Number) -> None:
        """Record that an error of relative size 1 in ``size`` lands on ``result``."""
        if size > _HARMLESS * abs(result):
            self.loss *= float(size / abs(result)) if result else math.inf

    def add(self, *terms: Number) -> Number:
        total = sum(terms)
        self.magnify(max(map(abs, terms)), total)
        return total

    def multiply(self, *factors: Number) -> Number:
        result = math.prod(factors)
        if _TINY < abs(result) < _HUGE or not all(factors):
            return result
        return self._in_range(result)

    def power(self, base: Number, exponent: Number) -> Number:
        self.magnify(abs(exponent), 1)
        return self._in_range(math.pow(base, exponent)) if base else math.pow(base, exponent)

    def exp(self, z: Number) -> Number:
        return self._in_range(math.exp(z))

    def expm1(self, z: Number) -> Number:
        return self.library.expm1(z) if abs(z) < 1 else self.exp(z) - 1

    def function(self, record: Record) -> Callable[..., Number] | None:
        """A recorded function, if this arithmetic has it."""
        found = self._implementation(record)
        if found is None or record.exact:
            return found

        def checked(*arguments: Number) -> Number:
            if record.sensitive and abs(arguments[-1]) > _LARGE:
                if abs(arguments[-1]) > _UNRESOLVED:
                    raise OverflowError
                self.magnify(abs(arguments[-1]), 1)
            result = found(*arguments)
            if record.has_zeros:  # a wave feels the size of its argument, and a logarithm does not
                self.magnify(abs(arguments[0]) if record.sensitive else 1, result)
            elif record.steep_at_one:
                self.magnify(1, 1 - abs(arguments[0]))
            return self._in_range(result) if result or may_underflow else result

        may_underflow = bool(record.log or record.stable)
        return checked

    def _implementation(self, record: Record) -> Callable[..., Number] | None:
        return record.floats

    def _in_range(self, value: Number) -> Number:
        if _TINY < abs(value) < _HUGE:
            return value
        raise OverflowError


class Precise(Arithmetic):
    """mpmath numbers of ``bits`` bits, which may be complex on the way."""

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.bits = bits
        self.library = context(bits)

    def activate(self) -> None:
        super().activate()
        self.library.prec = self.bits

    def number(self, value: Number) -> Number:
        return self.library.convert(value)

    def ratio(self, p: int, q: int) -> Number:
        return self.library.mpf(p) / q

    def magnify(self, size: Number, result: Number) -> None:
        if size > _HARMLESS * abs(result):
            self.loss *= size / abs(result) if result else math.inf

    def multiply(self, *factors: Number) -> Number:
        return math.prod(factors)

    def power(self, base: Number, exponent: Number) -> Number:
        if abs(exponent) > 2**64 and base > 0:
            self.magnify(1, size := self.library.log(base))
            return self.exp(exponent * size)
        self.magnify(abs(exponent), 1)
        return base**exponent

    def exp(self, z: Number) -> Number:
        if self.library.mag(z) > _LARGEST_EXPONENT:
            return self.library.inf if z > 0 else self.library.zero
        self.magnify(min(abs(z), 2**24), 1)
        return self.library.exp(z)

    def _implementation(self, record: Record) -> Callable[..., Number] | None:
        def special(*arguments: Number) -> Number:
            if _TOWERING < self.library.mag(arguments[-1]) < math.inf:
                raise OverflowError
            return record.precise(self.library, *arguments)

        is_special = not record.exact and (record.largest or not record.floats)
        return special if is_special else partial(record.precise, self.library)

    def _in_range(self, value: Number) -> Number:
        return value
