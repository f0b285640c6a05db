"""Functions of one float whose values are a sign and the logarithm of a size.

In that form a density keeps its digits far beyond the range of floats, and a product is a sum.
Each function here builds one such function from others.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from sympy import Dummy, Expr, S

from hellsym.functions import RECORDS
from hellsym.functions.record import scipy_special
from hellsym.numerics.arithmetic import Arithmetic, Number
from hellsym.numerics.closures import Closure

SignedLog = Callable[[float], tuple[float, float]]

FLOAT_RANGE = 690  # of a logarithm
_LOST = -40  # the logarithm of a number that is lost beside 1
ROUNDING = 2.0**-52
_LEAST_NORMAL = 30  # Φ(−30) is a float with all its digits
_SAFE = 1e-200  # SciPy's functions keep their digits between this and its reciprocal
_SCIPY_ERROR = 3e-14  # at least, as a logarithm is put together from several of its functions


def signed_log(value: Number) -> tuple[float, float]:
    """The sign of a float or an mpf, and the log of its size."""
    if not value:
        return 0.0, -math.inf
    size = math.log(abs(value)) if isinstance(value, float) else value.context.log(abs(value))
    return (1.0 if value > 0 else -1.0), float(size)


def number(sign: float, size: float) -> float:
    """The float with this sign and logarithm, which must be in range."""
    if sign and abs(size) > FLOAT_RANGE:
        raise OverflowError
    return sign * math.exp(size)


def log_gamma(argument: Closure) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        z = argument(u)
        return (-1.0 if z < 0 and math.floor(z) % 2 else 1.0), math.lgamma(z)

    return result


def log_phi(argument: Closure) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        if (z := argument(u)) > -_LEAST_NORMAL:
            tail = math.erfc(abs(z) / math.sqrt(2)) / 2
            return 1.0, math.log1p(-tail) if z > 0 else math.log(tail)
        fraction = -z  # Laplace's continued fraction for φ/Φ
        for k in range(8, 0, -1):
            fraction = k / fraction - z
        return 1.0, -z * z / 2 - math.log(fraction * math.sqrt(2 * math.pi))

    return result


def logarithm(argument: SignedLog, excess: SignedLog | None, floats: Arithmetic) -> SignedLog:
    """log z, given z and perhaps z − 1."""

    def result(u: float) -> tuple[float, float]:
        loss = floats.loss
        if excess is not None and (small := excess(u))[1] < -1:
            return small if small[1] < _LOST else signed_log(math.log1p(number(*small)))
        floats.loss = loss
        sign, size = argument(u)
        if not sign > 0:
            raise ValueError
        floats.magnify(1, size)
        return signed_log(size)

    return result


def exponential(exponent: Closure, by_logs: SignedLog | None, floats: Arithmetic) -> SignedLog:
    """eᶻ, given z and, if that may itself overflow, its logarithm."""

    def result(u: float) -> tuple[float, float]:
        before, floats.loss = floats.loss, 1.0
        try:
            z = exponent(u)
        except OverflowError:
            if by_logs is None:
                raise
            sign, size = by_logs(u)
            z = sign * (math.exp(size) if size < FLOAT_RANGE or size != size else math.inf)
        # Only the absolute error of z counts, so terms that cancel to a small z lose nothing.
        floats.loss = before + floats.loss * (min(abs(z), 1) or 1)
        return 1.0, z

    return result


def expm1(exponent: SignedLog, factor: float) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        sign, size = exponent(u)
        if size < _LOST:
            return factor * sign, size
        z = sign * (math.exp(size) if size < FLOAT_RANGE or size != size else math.inf)
        return factor * sign, max(z, 0) + math.log(-math.expm1(-abs(z)))

    return result


def product(fixed: list[SignedLog], factors: list[SignedLog], floats: Arithmetic) -> SignedLog:
    """``fixed`` are the factors that do not vary, which are multiplied once."""
    signs, sizes = zip((1.0, 0.0), *(factor(0.0) for factor in fixed), strict=True)
    start = math.prod(signs), sum(sizes), sum(map(abs, sizes))

    def result(u: float) -> tuple[float, float]:
        sign, total, spread = start
        for factor in factors:
            part, size = factor(u)
            sign *= part
            total += size
            spread += abs(size)
        if spread > 100 and sign:  # large logs that cancel, as in a gamma density of large shape
            floats.loss += spread / (1 + abs(total) / 30) if spread < math.inf else 0
        return sign, total

    return result


def power(base: SignedLog, exponent: Closure, floats: Arithmetic) -> SignedLog:
    def result(u: float) -> tuple[float, float]:
        (sign, size), n = base(u), exponent(u)
        if abs(n) > 100:
            floats.loss += abs(n) / (1 + abs(n * size) / 30)
        return (sign if sign > 0 else math.pow(sign, n)), (n * size if n else 0.0)

    return result


def summed(terms: list[SignedLog], floats: Arithmetic, leads: Callable[[int], None]) -> SignedLog:
    """``leads`` is told the index of the largest term."""

    def result(u: float) -> tuple[float, float]:
        parts = [term(u) for term in terms]
        sizes = [size for _, size in parts]
        if (top := max(sizes)) == -math.inf:
            return 0.0, top
        leads(sizes.index(top))
        total = sum([sign * math.exp(size - top) for sign, size in parts])
        floats.magnify(1, total)
        sign, size = signed_log(total)
        return sign, size + top

    return result


def from_scipy(call: Expr, arguments: list[Closure], floats: Arithmetic) -> SignedLog:
    """A function that the standard library lacks. SciPy is imported only for such a one."""
    error = max(RECORDS[type(call)].numpy_error, _SCIPY_ERROR) / ROUNDING
    function: type = type(call)
    literals = tuple(a if a.is_Integer else None for a in call.args)

    def result(u: float) -> tuple[float, float]:
        floats.loss += error
        return _in_scipy(function, literals, *(argument(u) for argument in arguments))

    return result


@lru_cache(maxsize=64)
def _in_scipy(
    function: type, literals: tuple[Expr | None, ...], *values: float
) -> tuple[float, float]:
    """Remembered, since the scores in one integrand hold the same call many times."""
    name = RECORDS[function].numpy
    if isinstance(name, str) and name.startswith("special."):  # far quicker than its logarithm
        value = float(getattr(scipy_special(), name.removeprefix("special."))(*values))
        if _SAFE < abs(value) < 1 / _SAFE:
            return signed_log(value)
    positive = tuple(value > 0 for value in values)
    value, size = map(float, _on_arrays(function, literals, positive)(*values))
    if value != value or not size < math.inf:
        raise ValueError
    return math.copysign(1, value), size


@lru_cache(maxsize=256)
def _on_arrays(
    function: type, literals: tuple[Expr | None, ...], positive: tuple[bool, ...]
) -> Callable[..., Any]:
    from hellsym.numerics.arrays import on_arrays
    from hellsym.numerics.logarithm import stable_log

    symbols = [Dummy(positive=True) if known else Dummy(real=True) for known in positive]
    call = function(*(s if n is None else n for s, n in zip(symbols, literals, strict=True)))
    return on_arrays([S.One if RECORDS[function].positive else call, stable_log(call)], symbols)
