"""One node of a formula as a NumPy function of the values of its parts."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from mpmath import MPContext
from scipy import special
from sympy import ITE, And, Basic, Expr, Float, Mul, Not, Or, S, Symbol, Xor, hyper

from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.hypergeometric import with_plain_arguments
from hellsym.numerics.arithmetic import FAILURES
from hellsym.numerics.closures import Evaluator, real
from hellsym.numerics.operations import COMPARISONS

ROUNDING = 2.0**-52
_BITS = 100
_LOGIC = {And: np.logical_and, Or: np.logical_or, Xor: np.logical_xor}
_POWERS: dict[Expr, Callable[..., Any]] = {
    S(2): np.square,
    S.Half: np.sqrt,
    S(3): lambda z: z * z * z,
    S(4): lambda z: (z * z) ** 2,
}


class Step(NamedTuple):
    """A NumPy function, the formulas whose values it takes, and its own relative error."""

    function: Callable[..., Any]
    parts: Sequence[Basic]
    error: float = ROUNDING
    is_logarithm: bool = False
    """Whether the error is that of its exponential, and so remains where the value is 0."""
    rounds_arguments: bool = False
    """Whether it may round its arguments on the way, as SciPy does in special functions."""


def step_of(e: Basic, rank: Mapping[Symbol, int]) -> Step | None:
    """The step of an operation or of a function that NumPy has.

    Sums and products are taken two parts at a time. Those in the symbols of low ``rank`` come
    first, so that they are combined before they are broadcast against the long arrays.
    """
    if hasattr(e, "array_form"):
        return Step(*e.array_form())
    if e.is_Mul and e.args[0] is S.NegativeOne and len(e.args) == 2:
        return Step(operator.neg, e.args[1:], 0)
    if e.is_Add or e.is_Mul:
        *others, last = sorted(e.args, key=lambda part: _lateness(part, rank))
        rest = others[0] if len(others) == 1 else e.func(*others, evaluate=False)
        if e.is_Add and last.is_Mul and last.args[0] is S.NegativeOne:
            return Step(operator.sub, (rest, Mul(*last.args[1:], evaluate=False)))
        if e.is_Mul and _is_reciprocal(last):
            return Step(operator.truediv, (rest, last.base**-last.exp))
        return Step(operator.add if e.is_Add else operator.mul, (rest, last))
    if e.is_Pow:
        if _is_reciprocal(e):
            return Step(operator.truediv, (S.One, e.base**-e.exp))
        if e.exp in _POWERS:
            return Step(_POWERS[e.exp], (e.base,), 2 * ROUNDING)
        return Step(np.power, e.args, 2 * ROUNDING)
    if e.is_Relational:
        return Step(COMPARISONS[e.rel_op], e.args, 0)
    if type(e) in _LOGIC:
        return Step(lambda *truths: reduce(_LOGIC[type(e)], truths), e.args, 0)
    if isinstance(e, Not | ITE):
        return Step(np.logical_not if isinstance(e, Not) else np.where, e.args, 0)
    if isinstance(e, hyper) and (plain := with_plain_arguments(*e.args)) is not None:
        return Step(np.positive, (plain,), 0)
    record = RECORDS.get(type(e))
    if record is None or record.numpy is None:
        return None
    error = 0 if record.exact else record.numpy_error
    return Step(_in_numpy(record.numpy), e.args, error, record.is_logarithm, error > 2 * ROUNDING)


def point_by_point(e: Expr) -> Step:
    """The step of a node that only SymPy can evaluate. It is slow, and its error is unknown."""
    symbols = sorted(symbols_in(e), key=Symbol.sort_key)
    if type(e) in RECORDS and all(argument.is_Symbol for argument in e.args):
        return Step(partial(_by_its_record, type(e)), e.args, math.inf)

    def value(*point: float) -> Any:
        if not all(map(math.isfinite, point)):
            return math.nan
        exact = (S(int(v)) if v % 1 == 0 else Float(v, 30) for v in map(float, point))
        return constant_value(e.subs(dict(zip(symbols, exact, strict=True))), strict=True)

    return Step(np.vectorize(value, otypes=[float]), symbols, math.inf)


def _by_its_record(function: type, *arrays: Any) -> Any:
    """A record mends the places at which mpmath, and so SymPy, is wrong."""
    ctx = MPContext()

    def value(*point: float) -> float:
        ctx.prec = _BITS
        with suppress(*FAILURES):
            if all(map(math.isfinite, point)):
                return float(real(RECORDS[function].precise(ctx, *map(ctx.mpf, point)), _BITS // 2))
        return math.nan

    return np.vectorize(value, otypes=[float])(*arrays)


def constant_value(e: Basic, strict: bool = False) -> Any:
    """A formula without symbols as a float or a truth; nan if it is not real.

    One that cancels entirely is next to 0, or nan if ``strict``.
    """
    if not isinstance(e, Expr):
        return np.bool_(bool(e.simplify()))
    try:
        return np.float64(float(e if e.is_Number else e.evalf(20, maxn=400, strict=strict)))
    except TypeError:  # it may be real even so: SymPy has no numbers for erfcinv
        return np.float64(Evaluator({}, quadrature=lambda *_: math.nan)(e, 20) or np.nan)
    except (ValueError, ArithmeticError):
        return np.float64(np.nan)


def _in_numpy(name: str | Callable[..., Any]) -> Any:
    if callable(name):
        return partial(name, np)
    return getattr(special, name[8:]) if name.startswith("special.") else getattr(np, name)


def _is_reciprocal(e: Expr) -> bool:
    return bool(e.is_Pow and (e.exp is S.NegativeOne or -e.exp in _POWERS))


def _lateness(e: Basic, rank: Mapping[Symbol, int]) -> tuple[int, int, bool]:
    symbols = symbols_in(e)
    inverse = _is_reciprocal(e) or (e.is_Mul and e.args[0] is S.NegativeOne)
    return max((rank[s] for s in symbols), default=-1), len(symbols), inverse
