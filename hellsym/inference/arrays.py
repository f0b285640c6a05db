"""SymPy expressions on NumPy arrays, keeping their digits beside a break point.

The expression tree is walked directly: no source text is generated. Three habits keep the digits.

* A parameter is an *anchor* plus an *offset*. A sum such as x − θ is its value at the anchor plus
  its increment, so that it is exact 1e-100 away from a datum, where θ itself cannot be told from x.
* Logarithms are taken inside out, so that nothing overflows or underflows on the way.
* A sum of parameters alone that still cancels, as in some priors, is handed to mpmath.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sympy import (
    Add,
    Basic,
    Expr,
    Function,
    Piecewise,
    S,
    Symbol,
    erf,
    erfc,
    exp,
    expand_mul,
    log,
    oo,
)

from hellsym.expressions.calculus import symbols_in
from hellsym.inference.functions import FUNCTIONS, LOGARITHMS, precise_values
from hellsym.numerics.evaluate import evaluate

Array = NDArray[Any]
Shift = tuple[Array, Array]
"""An anchor and an offset."""

EPSILON = float(np.finfo(float).eps)


class LogAbs(Function):  # type: ignore[misc]
    """log |e|, left alone by SymPy."""


class Points:
    """Arrays of values for the symbols. Those in ``shifts`` are an anchor plus an offset.

    The ``tolerance`` is the relative error left in a sum before mpmath takes it over.

    >>> from sympy import symbols
    >>> x, t = symbols("x t")
    >>> float(Points({x: 3.0}, {t: (3.0, -1e-50)}).value(x - t))
    1e-50
    """

    def __init__(
        self,
        values: Mapping[Symbol, Any],
        shifts: Mapping[Symbol, Shift] | None = None,
        tolerance: float = 1e-9,
    ) -> None:
        self._shifts, self._tolerance = shifts or {}, tolerance
        self._given = {**values, **{s: a + u for s, (a, u) in self._shifts.items()}}
        self._known: dict[Basic, Any] = dict(self._given)
        self._homes: dict[Symbol, Points] = {}

    def value(self, e: Basic) -> Any:
        """The value of ``e``; nan where it is not real."""
        if e not in self._known:
            self._known[e] = self._value(e)
        return self._known[e]

    def log(self, e: Expr) -> Any:
        """log |e|."""
        if not symbols_in(e):
            return _constant(LogAbs(e))
        if e.is_Mul:
            return reduce(np.add, map(self.log, e.args))
        if e.is_Pow:
            power, logarithm = self.value(e.exp), self.log(e.base)
            return mend(power * logarithm, np.isnan, lambda: np.where(power == 0, 0, np.nan))
        if isinstance(e, Piecewise):
            return self._select(e, self.log)
        if e.is_Add:
            return self._log_sum(e)
        if rule := LOGARITHMS.get(type(e).__name__):
            return rule(*map(self.value, e.args))
        return np.log(np.abs(self.value(e)))

    def size(self, e: Expr) -> Any:
        """The sum of the absolute values of the terms of ``e``."""
        return reduce(np.add, (np.abs(self.value(term)) for term in Add.make_args(e)))

    def _value(self, e: Basic) -> Any:
        if not symbols_in(e):
            return _constant(e)
        if e.is_Add:
            return self._sum(e)
        if e.is_Mul:
            return self._product(e)
        if e.is_Pow and e.base.is_Add and symbols_in(e.exp):
            return np.exp(self.log(e))
        if e.is_Pow:
            base = self.value(e.base)
            if symbols_in(e.exp) and np.any(_is_extreme(base)):
                return mend(
                    np.exp(self.log(e)), lambda _: base < 0, lambda: base ** self.value(e.exp)
                )
            return base ** self.value(e.exp)
        if isinstance(e, LogAbs):
            return self.log(e.args[0])
        if isinstance(e, log):
            return np.where(self.value(e.args[0]) < 0, np.nan, self.log(e.args[0]))
        if isinstance(e, Piecewise):
            return self._select(e, self.value)
        if e.is_Relational and not (e.lhs.is_infinite or e.rhs.is_infinite):
            return FUNCTIONS[type(e).__name__](self.value(_difference(e)), 0)
        if function := FUNCTIONS.get(type(e).__name__):
            return function(*map(self.value, e.args))
        return self._precisely(e, np.nan, True)

    def _select(self, e: Piecewise, of: Callable[[Expr], Any]) -> Any:
        result = of(S.Zero)
        for formula, condition in reversed(e.args):
            result = np.where(self.value(condition), of(formula), result)
        return result

    def _product(self, e: Expr) -> Any:
        """By logarithms where steep factors leave the range of floats, as in θˣ/x! at x = 200."""
        factors = [self.value(factor) for factor in _fewest_symbols_first(e)]
        result, steep = reduce(np.multiply, factors), [*filter(_is_steep, e.args)]
        if len(steep) < 2:
            return result
        lost = reduce(np.logical_or, (_is_extreme(self.value(f)) for f in steep), np.isinf(result))
        if not np.any(lost):
            return result
        signs = (np.where(np.isnan(f), np.nan, np.copysign(1, f)) for f in factors)
        return np.where(lost, reduce(np.multiply, signs, np.exp(self.log(e))), result)

    def _sum(self, e: Expr) -> Any:
        moving = [s for s in self._shifts if s in symbols_in(e)]
        if moving and _is_linear(e, moving[-1]):
            return self._home(moving[-1])._snapped(e) + self._increment(e, moving[-1])
        total = reduce(np.add, map(self.value, e.args))
        if not moving:
            return total
        size = self.size(e)
        if not np.any(cancels := np.abs(total) < 1e-3 * size):
            return total
        start = self._home(moving[-1])._snapped(e)
        steps = [self._increment(term, moving[-1]) for term in e.args]
        extent = sum(map(np.abs, steps), np.abs(start))
        better = cancels & (extent < size)
        total, size = np.where(better, sum(steps, start), total), np.where(better, extent, size)
        for other in _complements(e):
            better = self.size(other) < size
            total = np.where(better, sum(map(self.value, Add.make_args(other))), total)
            size = np.where(better, self.size(other), size)
        if symbols_in(e) <= self._shifts.keys():
            return self._precisely(e, total, self._tolerance * np.abs(total) < EPSILON * size)
        return total

    def _snapped(self, e: Expr) -> Any:
        """The sum, with rounding error taken for zero: an anchor is a rounded root."""
        total = self.value(e)
        if all((-term).is_Symbol or term.is_Symbol for term in e.args) and len(e.args) == 2:
            return total
        return np.where(np.abs(total) < 3 * EPSILON * self.size(e), 0.0, total)

    def _home(self, s: Symbol) -> "Points":
        if s not in self._homes:
            self._homes[s] = Points({**self._given, s: self._shifts[s][0]})
        return self._homes[s]

    def _increment(self, e: Expr, s: Symbol) -> Any:
        """e(anchor + offset) − e(anchor) without subtraction; nan where no rule gives it."""
        if s not in symbols_in(e):
            return 0.0
        if e == s:
            return self._shifts[s][1]
        home = self._home(s)
        if e.is_Add:
            return reduce(np.add, (self._increment(a, s) for a in e.args if s in symbols_in(a)))
        if e.is_Mul:
            a, b = e.as_two_terms()
            first = self._increment(a, s) * self.value(b) if s in symbols_in(a) else 0.0
            return first + (home.value(a) * self._increment(b, s) if s in symbols_in(b) else 0.0)
        if isinstance(e, log):
            return np.log1p(self._increment(e.args[0], s) / home.value(e.args[0]))
        if isinstance(e, exp):
            growth = self._increment(e.args[0], s)
        elif e.is_Pow:
            growth = self._increment(e.exp * log(e.base), s)
        else:
            growth = np.nan
        return np.where(home.value(e) == 0, self.value(e), home.value(e) * np.expm1(growth))

    def _log_sum(self, e: Expr) -> Any:
        if e.args[0] is S.One and not np.any((rest := self.value(_less_one(e))) < -0.5):
            result = np.log1p(rest)
        else:
            result = np.log(np.abs(self.value(e)))
            if e.args[0] is S.One:
                result = np.where(np.abs(rest) < 0.5, np.log1p(rest), result)

        def scaled() -> Any:  # past the range of floats, where one term usually dwarfs the rest
            form = min((e, *_complements(e)), key=lambda f: f.as_coeff_Add()[0] != 0)
            terms = Add.make_args(form)
            logs = np.broadcast_arrays(*map(self.log, terms))
            top = reduce(np.maximum, logs)
            parts = (
                np.copysign(np.exp(t - top), self.value(a))
                for a, t in zip(terms, logs, strict=True)
            )
            within = (np.abs(top) < 600) | np.isinf(top)
            return np.where(within, result, top + np.log(np.abs(sum(parts))))

        return mend(result, lambda r: ~(np.abs(r) < 700), scaled)

    def _precisely(self, e: Expr, rough: Any, wanted: Any) -> Any:
        """``rough``, with mpmath's value in the wanted places."""
        if not np.any(wanted):
            return rough
        order = tuple(symbols_in(e))
        parts = [part for s in order for part in self._shifts.get(s, (self._given[s], 0.0))]
        rough, wanted, *full = np.broadcast_arrays(rough, wanted, *parts)
        result = np.array(rough, dtype=float)
        result[wanted] = precise_values(e, order, np.array(full)[:, wanted])
        return result


def mend(values: Any, broken: Callable[[Any], Any], repair: Callable[[], Any]) -> Any:
    """``values`` with the broken ones repaired; the repair is computed only if one is needed."""
    wanted = broken(values)
    return np.where(wanted, repair(), values) if wanted.any() else values


def _is_extreme(values: Any) -> Any:
    return (np.abs(values) > 1e300) | (np.abs(values) < 1e-300)


@lru_cache(maxsize=4096)
def _is_steep(e: Basic) -> bool:
    """Whether tame values of the symbols can take ``e`` past the range of floats."""
    if e.is_number:
        return bool(e != 0 and _is_extreme(_constant(e)))
    high = e.is_Pow and (symbols_in(e.exp) or abs(e.exp) > 20)
    return bool(high or type(e).__name__ in LOGARITHMS or any(map(_is_steep, e.args)))


@lru_cache(maxsize=4096)
def _constant(e: Basic) -> np.float64:
    return np.float64(evaluate(e.replace(LogAbs, lambda z: log(abs(z)) if z != 0 else -oo), {}))


@lru_cache(maxsize=1024)
def _is_linear(e: Expr, s: Symbol) -> bool:
    return all(term.as_independent(s)[1] in (s, 1) for term in e.args)


@lru_cache(maxsize=1024)
def _fewest_symbols_first(e: Expr) -> list[Expr]:
    return sorted(e.args, key=lambda factor: len(symbols_in(factor)))


@lru_cache(maxsize=1024)
def _difference(relation: Basic) -> Expr:
    return relation.lhs - relation.rhs


@lru_cache(maxsize=1024)
def _less_one(e: Expr) -> Expr:
    return e - 1


@lru_cache(maxsize=1024)
def _complements(e: Expr) -> tuple[Expr, ...]:
    """The sum written in the upper and in the lower tails of its error functions."""
    if not e.has(erf, erfc):
        return ()
    plain = e.replace(erfc, lambda z: 1 - erf(z))
    upper = plain.replace(erf, lambda z: 1 - erfc(z, evaluate=False))
    lower = plain.replace(erf, lambda z: erfc(-z, evaluate=False) - 1)
    return expand_mul(upper, deep=False), expand_mul(lower, deep=False)
