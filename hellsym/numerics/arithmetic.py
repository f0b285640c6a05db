"""Two arithmetics with one interface: machine floats, and mpmath at a chosen precision.

Each keeps a running ``loss``: the factor by which the operations so far have magnified rounding
errors, as a difference of nearly equal numbers does. Floats raise on overflow, underflow and
complex values, so a caller can try floats first and knows when to start again with more bits.
"""

import math
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mpmath import MPContext, mp
from mpmath.libmp import NoConvergence

Number = Any  # a float, or an mpf or mpc of some context
FAILURES = (ArithmeticError, ValueError, TypeError, NotImplementedError, NoConvergence)

_TINY, _HUGE = 1e-300, 1e300
_HARMLESS = 8  # smaller magnifications are not worth recording
_LARGEST_EXPONENT = 4096  # exp(2**4096) is infinite for every purpose here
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

    def function(self, name: str) -> Callable[..., Number] | None:
        """The function that SymPy calls ``name``, if this arithmetic has it."""
        if name in _PLAIN:
            return _PLAIN[name]
        found = self._special(name)
        if found is None:
            return None

        def checked(*arguments: Number) -> Number:
            if name in _SENSITIVE and abs(arguments[-1]) > _LARGE:
                if abs(arguments[-1]) > _UNRESOLVED:
                    raise OverflowError
                self.magnify(abs(arguments[-1]), 1)
            result = found(*arguments)
            if name in _WITH_ZEROS:
                self.magnify(abs(arguments[0]) if name[:3] != "log" else 1, result)
            elif name in _STEEP_AT_ONE:
                self.magnify(1, 1 - abs(arguments[0]))
            return self._in_range(result) if result or name == "erfc" else result

        return checked

    def _special(self, name: str) -> Callable[..., Number] | None:
        return _FLOATS.get(name)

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

    def _special(self, name: str) -> Callable[..., Number] | None:
        ctx = self.library

        def widened(ratio: Callable[..., Number], a: Number, b: Number) -> Number:
            """Call with the bits that tell a from a + b, as a ratio of gamma functions needs."""
            with ctx.extraprec(min(max(ctx.mag(a), ctx.mag(b), 0), _LARGEST_EXPONENT)):
                return ratio(a, b)

        renamed: dict[str, Callable[..., Number]] = {
            "lowergamma": lambda a, z: ctx.gammainc(a, 0, z),
            "uppergamma": ctx.gammainc,
            "polygamma": lambda n, z: ctx.psi(_whole(n), z),
            "LambertW": lambda z, k=0: ctx.lambertw(z, _whole(k)),
            "betainc_regularized": lambda *a: ctx.betainc(*a, regularized=True),
            "RisingFactorial": ctx.rf,
            "FallingFactorial": ctx.ff,
            "beta": lambda a, b=None: widened(ctx.beta, a, a if b is None else b),
            "binomial": lambda n, k: widened(ctx.binomial, n, k),
            "erfcinv": lambda z: widened(lambda y, _: ctx.erfinv(1 - y), z, 1 / z),
            "zeta_derivative": lambda n, s: ctx.zeta(s, 1, _whole(n)),
            "Ei": ctx.ei,
            "Si": ctx.si,
            "Ci": ctx.ci,
            "elliptic_k": ctx.ellipk,
            "elliptic_e": ctx.ellipe,
            "floor": ctx.floor,
            "ceiling": ctx.ceil,
            "exp_polar": ctx.exp,
        }
        return renamed.get(name) or (getattr(ctx, name) if name in _SAME_NAME else None)

    def _in_range(self, value: Number) -> Number:
        return value


def _whole(n: Number) -> int:
    if n != int(n):
        raise ValueError
    return int(n)


def _polygamma(order: float, z: float) -> float:
    """Step up to where the asymptotic series is exact in floats."""
    n, steps = _whole(order), max(0, math.ceil(18 + order - z))
    if z <= 0 or not 0 <= n < 10:
        raise ValueError
    w = z + steps
    terms = [math.factorial(n) * (z + k) ** (-n - 1) for k in range(steps)]
    terms.append(math.factorial(n - 1) * w**-n if n else -math.log(w))
    terms.append(math.factorial(n) * w ** (-n - 1) / 2)
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        terms.append(bernoulli * math.gamma(2 * k + n) / math.factorial(2 * k) * w ** (-2 * k - n))
    if abs(total := math.fsum(terms)) < 0.02 and not n:
        raise ValueError  # near the zero of the digamma function
    return total if n % 2 else -total


def _bessel_i(order: float, z: float) -> float:
    """The power series, where its terms are positive."""
    if order <= -1 or not 0 < z < 500:
        raise ValueError
    total = term = math.pow(z / 2, order) / math.gamma(order + 1)
    k = 0
    while term > total * 1e-17:
        k += 1
        term *= z * z / (4 * k * (k + order))
        total += term
    return total or math.inf


_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_PLAIN: dict[str, Callable[..., Number]] = {
    "Abs": abs,
    "Max": max,
    "Min": min,
    "sign": lambda z: float((z > 0) - (z < 0)),
    "Heaviside": lambda z, middle=0.5: float(z > 0) if z else middle,
    "KroneckerDelta": lambda i, j: float(i == j),
    "Mod": operator.mod,
    "And": lambda *truths: all(truths),
    "Or": lambda *truths: any(truths),
    "Not": operator.not_,
    "ITE": lambda test, yes, no: yes if test else no,
}
_ELEMENTARY = [
    *("log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh", "erf", "erfc", "gamma"),
]
_FLOATS: dict[str, Callable[..., Number]] = {name: getattr(math, name) for name in _ELEMENTARY} | {
    "factorial": lambda n: math.gamma(n + 1),
    "beta": lambda a, b: math.gamma(a) / math.gamma(a + b) * math.gamma(b),
    "sech": lambda z: 1 / math.cosh(z),
    "polygamma": _polygamma,
    "besseli": _bessel_i,
}
_SAME_NAME = {
    *_ELEMENTARY,
    *("cot", "sec", "csc", "acot", "coth", "sech", "csch", "acoth", "sinc", "re", "im", "arg"),
    *("factorial", "loggamma", "betainc", "zeta", "polylog", "lerchphi"),
    *("besseli", "besselj", "besselk", "bessely", "erfi", "erfinv", "expint", "li", "hyper"),
    *("airyai", "airybi", "meijerg"),
}
_SENSITIVE = {"gamma", "factorial", "sin", "cos", "tan", "cot", "sinc", "besselj", "bessely"}
_WITH_ZEROS = {"log", "loggamma", "sin", "cos", "tan", "cot"}
_STEEP_AT_ONE = {"asin", "acos", "acosh", "atanh", "erfinv"}
