"""Integrals, sums and derivatives that have no closed form, and yet evaluate correctly.

SymPy's own ``evalf`` gives 9.9963 for ∫₀¹u^(−0.9), misses narrow peaks, finds values for divergent
integrals, and has none for a derivative in the order of a Bessel function. These subclasses use
hellsym's numerics under ``evalf`` and ``lambdify``, and give nan where those fail.
"""

import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import sympy
from sympy import Basic, Expr, Float, Rational, S, Symbol, Tuple, default_sort_key

from hellsym.expressions.calculus import is_finite
from hellsym.expressions.decimals import as_printed
from hellsym.expressions.private import OwnBinder, imported, printed
from hellsym.numerics.arithmetic import bits_for, context
from hellsym.numerics.closures import FLOAT_DIGITS
from hellsym.numerics.evaluate import evaluate
from hellsym.numerics.quadrature import integrated, is_nested, with_error

_ARRAY_DIGITS, _ARRAY_ERROR = 10, 3e-10
_FEWEST_DIGITS = 9
_ENOUGH_DIGITS = 18  # beside a nested integral, which has some 10


class _Evaluable(OwnBinder):
    """Has a value as soon as its symbols have."""

    __slots__ = ()

    def value(self, point: Mapping[Symbol, Any], digits: int) -> Any:
        """The value to so many digits, or nan."""
        return evaluate(self, point, digits)

    @property
    def inputs(self) -> list[Symbol]:
        """The free symbols, in the order in which arrays are given for them."""
        return sorted(self.free_symbols, key=default_sort_key)

    def array_form(self) -> tuple[Callable[..., Any], list[Symbol], float]:
        """A function of arrays, the symbols that it takes, and its relative error at most."""
        return lambda *values: _on_arrays(self)(*values)[0], self.inputs, _ARRAY_ERROR

    @property
    def array_error(self) -> Callable[..., Any]:
        """A function for the absolute errors of those values, unless a subclass has its own."""
        if type(self).array_form is not _Evaluable.array_form:
            raise AttributeError("array_error")
        return lambda *values: _on_arrays(self)(*values)[1]

    def approximation(self, bits: int, memo: dict[str, Any]) -> tuple[Any, int] | None:
        """Where so many digits cannot be had, as many as floats give; failing those, nan."""
        if self.free_symbols or any(len(ends) != 3 for ends in getattr(self, "limits", ())):
            return None
        e = as_printed(self)
        if isinstance(e, _Average) and is_nested(e):
            memo["nested"] = True  # SymPy would refine the other terms in vain, to make up for it
            value, error = with_error(e, (e,), {}, _ENOUGH_DIGITS)
            accuracy = int(context(53).mag(value / error)) - 1 if value == value and error else bits
            return context(53).convert(value), min(accuracy, bits_for(FLOAT_DIGITS))
        wanted = max(_FEWEST_DIGITS, math.ceil(bits * math.log10(2)))
        for digits in (min(wanted, _ENOUGH_DIGITS) if "nested" in memo else wanted, _ARRAY_DIGITS):
            if (value := e.value({}, digits)) == value:
                break
        return context(bits + 64).convert(value), bits_for(digits)

    def code(self, printer: Any) -> str:
        """A call of `lambdified`, which carries the expression as bytes."""
        import pickle

        inputs = self.array_form()[1]
        arguments = [repr(pickle.dumps(self)), *(printed(printer, part) for part in inputs)]
        return f"{imported(printer, f'{__name__}.{lambdified.__name__}')}({', '.join(arguments)})"


def lambdified(packed: bytes, *values: Any) -> Any:
    """What ``lambdify`` calls for an expression of this module. The values may be arrays."""
    return _unpacked(packed).array_form()[0](*values)[()]


@lru_cache(maxsize=64)
def _unpacked(packed: bytes) -> Any:
    import pickle

    return pickle.loads(packed)


@lru_cache(maxsize=32)
def _on_arrays(e: _Evaluable) -> Callable[..., Any]:
    """The values and their errors: by a batch where that succeeds, and else one by one."""
    import numpy as np

    from hellsym.numerics.arrays import on_distinct_rows
    from hellsym.numerics.quadrature import batch

    @np.errstate(all="ignore")
    def find(places: Any) -> Any:
        places, found = places[:, : len(e.inputs)], np.full((2, len(places)), math.nan)
        if isinstance(e, _Average):
            found[:] = batch.integrals(e, e.inputs, [*places.T])
        for k in np.flatnonzero(~(found[1] <= _ARRAY_ERROR * abs(found[0]))):
            value = e.value(dict(zip(e.inputs, places[k].tolist(), strict=True)), _ARRAY_DIGITS)
            found[:, k] = value, _ARRAY_ERROR * abs(value)
        return found

    return on_distinct_rows(find)


class _Average(_Evaluable):
    """An integral or a sum, which may carry the density that it averages over.

    The density, and its mass if that is known, are the ``weight``. It is no argument of the
    expression, so it is neither printed nor counted, but it follows every substitution.
    """

    weight: Tuple | None

    def __new__(
        cls, function: Expr, *limits: Any, density: Any = None, mass: Any = None, **options: Any
    ) -> Any:
        made = super().__new__(cls, function, *limits, **options)
        if isinstance(made, _Average):
            # SymPy merges an integrand that is an integral, whose variables the density may lack.
            merged = made.variables[: len(made.limits) - len(limits)]
            fits = density is not None and set(merged) <= S(density).free_symbols
            made.weight = _weight(made, S(density), mass) if fits else None
        return made

    def value(self, point: Mapping[Symbol, Any], digits: int) -> Any:
        return integrated(self, frozenset(point.items()), digits)

    def with_weight(self, changed: Any, change: Callable[[Basic], Basic]) -> Any:
        """The result of a substitution, with the same substitution made in the weight."""
        if self.weight is None or changed is self or type(changed) is not type(self):
            return changed
        density, *mass = map(change, self.weight)
        return self.func(*changed.args, density=density, mass=mass[0] if mass else None)

    def __getstate__(self) -> dict[str, Any]:
        return {"weight": self.weight}

    def hidden_parts(self) -> tuple[Basic, ...]:
        return tuple(self.weight or ())

    def substituted(self, old: Basic, new: Basic, plainly: Callable[[Basic, Basic], Any]) -> Any:
        # Rounding t**2 and t separately would move a root of t**2 - x**2 off the end of the range.
        new = as_printed(new)
        changed = plainly(old, new)
        if changed.args == self.args:
            return self
        if not old.is_Symbol or old in self.variables:
            return changed
        return self.with_weight(changed, lambda part: part.subs(old, new))

    def replaced(self, rule: Mapping[Basic, Any], plainly: Callable[[Any], Any]) -> Any:
        floats = {old for old in self.free_symbols if isinstance(rule.get(old), (float, Float))}
        rule = {**rule, **{old: Rational(str(rule[old])) for old in floats}} if floats else rule
        symbols = {old: new for old, new in rule.items() if isinstance(old, Symbol)}
        return self.with_weight(plainly(rule), lambda part: S(part.xreplace(symbols)))


def _weight(e: Expr, density: Expr, mass: Any) -> Tuple | None:
    """The density and its mass, as far as the symbols of the integral determine them."""
    inner = e.function.atoms(sympy.Integral, sympy.Sum)  # not of e, which is not yet hashable
    bound = {x for each in (e, *inner) for x in each.variables}
    constant, shape = density.as_independent(*bound, as_Add=False)
    foreign = shape.free_symbols - e.free_symbols - bound
    if foreign or shape.has(S.NaN, S.ComplexInfinity) or constant == 0:
        return None
    mass = S.NaN if mass is None else mass / constant
    if not mass.free_symbols <= e.free_symbols:  # a symbol may cancel between two exponents
        mass = sympy.powsimp(mass, combine="exp")
    checkable = mass.free_symbols <= e.free_symbols and is_finite(mass)
    return Tuple(shape, mass) if checkable else Tuple(shape)


class Integral(_Average, sympy.Integral):  # type: ignore[misc]
    """A definite integral. ``density=`` and ``mass=`` tell the quadrature where to look.

    >>> from sympy import Rational
    >>> from sympy.abc import t, x
    >>> Integral((x - t) ** Rational(-9, 10), (x, t, t + 1)).subs(t, 1.4).evalf()
    10.0000000000000
    """


class Sum(_Average, sympy.Sum):  # type: ignore[misc]
    """A sum over the integers.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> Sum(x**-t, (x, 1, oo)).evalf(10, subs={t: 1.05})
    20.58084430
    """


class _Slope(_Evaluable):
    """SymPy builds its own classes in these operations, and they are turned back into ours."""

    __slots__ = ()

    def doit(self, **hints: Any) -> Expr:
        return evaluable(super().doit(**hints))

    def differentiated(self, slope: Expr) -> Expr:
        return evaluable(slope)

    def substituted(self, old: Basic, new: Basic, plainly: Callable[[Basic, Basic], Any]) -> Any:
        changed = plainly(old, as_printed(new))
        return None if changed is None else evaluable(changed)


class Derivative(_Slope, sympy.Derivative):  # type: ignore[misc]
    """A derivative that has no formula.

    >>> from sympy import besseli
    >>> from sympy.abc import n
    >>> Derivative(besseli(n, 1), n).subs(n, 0).evalf()
    -0.421024438240708
    """

    def replaced(self, rule: Mapping[Basic, Any], plainly: Callable[[Any], Any]) -> Any:
        if all(isinstance(rule.get(v, v), Symbol) for v in self.variables):
            return plainly(rule)
        own = {v: sympy.Dummy(v.name) for v in self.variables}
        return Subs(self.xreplace(own), [*own.values()], [*own]).xreplace(rule)


class Subs(_Slope, sympy.Subs):  # type: ignore[misc]
    """Such a derivative at a point."""

    evalf = n = Expr.evalf

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def hidden_parts(self) -> tuple[Basic, ...]:
        """Unequal to SymPy's own, which its cache would otherwise put in our place."""
        return (S.true,)


_OURS = {
    sympy.Integral: Integral,
    sympy.Sum: Sum,
    sympy.Derivative: Derivative,
    sympy.Subs: Subs,
}


def evaluable(e: Basic) -> Basic:
    """The same formula, with SymPy's integrals, sums and derivatives replaced by ours."""
    if not e.args:
        return e
    args = tuple(map(evaluable, e.args))
    if type(e) not in _OURS and all(map(operator.is_, args, e.args)):
        return e
    rebuilt = _OURS.get(type(e), e.func)(*args)
    return e.with_weight(rebuilt, evaluable) if isinstance(e, _Average) else rebuilt
