"""The value of an expression at a point, quickly and without losing digits in silence.

The expression becomes a tree of closures, never source text. It runs in floats first. If they
overflow, lack a function or cancel, it runs again in mpmath, with as many bits as the cancellation
calls for. What still cancels at the last precision is zero.

An expression may hold integrals, and an integral is found by evaluating expressions. The quadrature
is therefore handed in, and this module does not know it.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any, TypeVar

from sympy import (
    Add,
    And,
    Basic,
    Derivative,
    Expr,
    Integral,
    Or,
    Piecewise,
    S,
    Subs,
    Sum,
    Symbol,
    Tuple,
)

from hellsym.expressions.calculus import by_any_part
from hellsym.numerics.arithmetic import FAILURES, Arithmetic, Number, Precise, bits_for, exported
from hellsym.numerics.levels import gauges, pattern, terms_in_tails
from hellsym.numerics.operations import exponent_of_expm1, number_of, operation_of

T = TypeVar("T")
Assignment = Mapping[Symbol, Any]
"""A number or an exact formula for each symbol."""
Closure = Callable[[Number], Number]
Leaves = Callable[[Basic], Closure | None]
Quadrature = Callable[[Integral | Sum, frozenset[tuple[Symbol, Number]], int], Number]

FLOAT_DIGITS = 12  # a quadrature to more than this needs mpmath at every node
_FLOAT_LOSS = 1e3  # a float result keeps twelve digits or more
_GUARD_BITS = 24
_EXTRA_BITS = (0, 128, 512)
_EXTRA_BITS_OF_INTEGRALS = (0, 64)


class Evaluator:
    """Evaluates expressions at one point."""

    def __init__(self, point: Assignment, quadrature: Quadrature) -> None:
        self.point, self._quadrature = point, quadrature
        self._known: dict[tuple[Expr, int], Number] = {}
        self.shared: dict[Hashable, Any] = {}
        """What the integrands at this point have compiled for one another."""
        self.patience = math.inf
        """The work that a quadrature here may still spend in mpmath: 1 for a node at 64 bits."""

    def given(self, more: Assignment) -> "Evaluator":
        """The same with more values, or other ones."""
        return Evaluator({**self.point, **more}, self._quadrature)

    def __call__(self, e: Expr, digits: int = 15) -> Number:
        """The value, or nan where it is not a real number."""
        if (value := self._known.get((e, digits))) is None:
            value = self._known[e, digits] = self._value(e, digits)
        return value

    def _value(self, e: Expr, digits: int) -> Number:
        if e is S.Infinity or e is S.NegativeInfinity:
            return float(e)
        if digits <= 15:
            floats = Arithmetic()
            with suppress(*FAILURES):
                value = self.compiled(e, floats)(None)
                if floats.loss < _FLOAT_LOSS:
                    return float(value)
        return self._precisely(e, digits)

    def _precisely(self, e: Expr, digits: int) -> Number:
        wanted = bits_for(digits)
        previous = value = None
        for extra in _EXTRA_BITS_OF_INTEGRALS if e.has(Integral, Sum) else _EXTRA_BITS:
            numbers = Precise(wanted + _GUARD_BITS + extra)
            try:
                previous, value = value, self.compiled(e, numbers)(None)
            except FAILURES:
                value = None
                continue
            if numbers.loss < 2 ** (numbers.bits - wanted):
                return exported(real(value, wanted), digits)
        if value is None:
            return math.nan
        # Something cancels entirely. Either it does not matter, or the value is rounding noise.
        if previous is not None and abs(value - previous) * 2**wanted > abs(value):
            if previous == 0:
                return exported(real(value, wanted), digits) if numbers.loss < 2**extra else 0.0
            return 0.0 if abs(value) * 2**_GUARD_BITS < abs(previous) else math.nan
        return exported(real(value, wanted), digits)

    def compiled(self, e: Basic, numbers: Arithmetic, leaves: Leaves | None = None) -> Closure:
        """``e`` as a function of one argument, which is handed to the closures from ``leaves``.

        ``leaves`` may take over any part of the expression. A symbol that it leaves has its value.
        """
        if e.is_Rational:
            return constant(numbers.ratio(e.p, e.q))
        if leaves and (leaf := leaves(e)):
            return leaf
        return self.compiled_node(e, numbers, leaves)

    def compiled_node(self, e: Basic, numbers: Arithmetic, leaves: Leaves | None) -> Closure:
        """The same, where ``leaves`` is offered only the parts of ``e``."""
        if e.is_Symbol:
            return self._symbol(self.point[e], numbers)
        if not e.args and not isinstance(e, Tuple):
            return constant(number_of(e, numbers))

        def part(inner: Basic) -> Closure:
            return self.compiled(inner, numbers, leaves)

        if e.is_Add:
            return _sum(e, numbers, part)
        if isinstance(e, Piecewise):
            cases = [[*map(part, case.args)] for case in e.args]
            return lambda u: next((value(u) for value, holds in cases if holds(u)), math.nan)
        if isinstance(e, (And, Or)):
            tests = [*map(part, e.args)]
            return lambda u: by_any_part(e, (partial(test, u) for test in tests), FAILURES)
        if isinstance(e, (Integral, Sum, Subs, Derivative)):
            return self._of_functions(e, numbers, part)
        return applied(operation_of(e, numbers), [*map(part, e.args)])

    def _symbol(self, value: Any, numbers: Arithmetic) -> Closure:
        if isinstance(value, Basic):
            return self.compiled(value, numbers)
        if isinstance(value, Fraction):
            return constant(numbers.ratio(value.numerator, value.denominator))
        return constant(numbers.number(value))

    def _of_functions(
        self, e: Expr, numbers: Arithmetic, part: Callable[[Basic], Closure]
    ) -> Closure:
        """An integral, a sum or a derivative, which evaluates its body at points of its own."""
        free = {symbol: part(symbol) for symbol in e.free_symbols}
        digits = max(FLOAT_DIGITS, int((numbers.bits - _GUARD_BITS) * math.log10(2)))
        if isinstance(e, Subs):
            free |= dict(zip(e.variables, map(part, e.point), strict=True))

        def value(u: Number) -> Number:
            point = {symbol: closure(u) for symbol, closure in free.items()}
            with numbers.paused():
                if isinstance(e, (Integral, Sum)):
                    result = self._quadrature(e, frozenset(point.items()), digits)
                elif isinstance(body := e.expr if isinstance(e, Subs) else e, Derivative):
                    result = self.given(point)._derivative(body, digits + 3)
                else:
                    result = self.given(point)(body, digits + 3)
            if result != result and isinstance(numbers, Precise):
                raise ValueError
            return numbers.number(result) if result == result else result

        return value

    def _derivative(self, e: Derivative, digits: int) -> Number:
        """One that has no formula, as in the order of a Bessel function: by central differences.

        Their error is the square of the step, so two steps that agree are both right. A
        difference that is lost in the rounding of the function at every step is zero.
        """
        wanted, previous = bits_for(digits), None
        for extra in (8, 16, 128, 512):
            value, rounding = self._difference(e, wanted // 2 + extra, wanted + extra)
            if previous is not None and abs(value - previous) * 2**wanted <= abs(value):
                return exported(value, digits)
            previous = value
        return 0.0 if abs(value) <= 2**_GUARD_BITS * rounding else math.nan

    def _difference(self, e: Derivative, depth: int, bits: int) -> tuple[Number, Number]:
        """The central difference at a step of 2⁻ᵈᵉᵖᵗʰ, and a bound on its rounding."""
        counts = [(symbol, int(order)) for symbol, order in e.variable_count]
        steps = {}
        numbers = Precise(64)
        for symbol, _ in counts:  # a function may be singular at 0, so stay clear of it
            steps[symbol] = depth - min(numbers.library.mag(self.point[symbol] or 1), 0)
        needed = bits + sum(order * steps[symbol] for symbol, order in counts)
        numbers = Precise(2 * needed + 64)
        terms = []
        for nodes in product(*(range(order + 1) for _, order in counts)):
            numbers.activate()
            point, weight = {s: numbers.number(self.point[s]) for s in steps}, numbers.number(1)
            for (symbol, order), k in zip(counts, nodes, strict=True):
                point[symbol] += numbers.library.ldexp(order - 2 * k, -steps[symbol] - 1)
                weight *= (-1) ** k * math.comb(order, k) * 2 ** (order * steps[symbol])
            value = self.given(point)(e.expr, math.ceil(needed * math.log10(2)))
            numbers.activate()
            terms.append(weight * numbers.number(value))
        return sum(terms), numbers.library.ldexp(sum(map(abs, terms)), -needed)


def real(value: Number, bits: int) -> Number:
    """The real part of a number whose imaginary part is rounding noise, else nan."""
    if not hasattr(value, "_mpc_"):
        return value
    return value.real if abs(value.imag) * 2**bits <= abs(value.real) else math.nan


def constant(value: Number) -> Closure:
    """The closure that ignores its argument."""
    return lambda _: value


def applied(operation: Callable[..., Number], parts: Sequence[Closure]) -> Closure:
    """The closure that calls an operation on the values of others."""
    if len(parts) == 1:
        (only,) = parts
        return lambda u: operation(only(u))
    if len(parts) == 2:
        left, right = parts
        return lambda u: operation(left(u), right(u))
    return lambda u: operation(*[part(u) for part in parts])


def _sum(e: Add, numbers: Arithmetic, part: Callable[[Basic], Closure]) -> Closure:
    if (z := exponent_of_expm1(e)) is not None:
        exponent, sign = part(z), 1 if S.NegativeOne in e.args else -1
        return lambda u: sign * numbers.expm1(exponent(u))
    return by_tails(e, numbers, part, lambda terms: applied(numbers.add, [*map(part, terms)]))


def by_tails(
    e: Add,
    numbers: Arithmetic,
    part: Callable[[Basic], Closure],
    added: Callable[[Sequence[Expr]], Callable[[Number], T]],
) -> Callable[[Number], T]:
    """A sum that takes, at each argument, the form that suits the tails there (`levels`)."""
    if not (measures := [*map(part, gauges(e))]):
        return added(e.args)
    forms: dict[tuple[int, ...], Callable[[Number], T]] = {}

    def value(u: Number) -> T:
        loss = numbers.loss
        sides = pattern([measure(u) for measure in measures])
        if sides not in forms:
            forms[sides] = added(terms_in_tails(e, sides))
        numbers.loss = loss  # the gauges only choose, so their rounding does not count
        return forms[sides](u)

    return value
