"""``Integral`` and ``Sum`` that evaluate correctly.

SymPy's own ``evalf`` gives 9.9963 for ∫₀¹u^(−0.9), misses narrow peaks, and finds values for
divergent integrals. These subclasses use hellsym's quadrature, and give nan where it fails.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import sympy
from sympy import Basic, Expr, Float, Rational, S, Tuple

from hellsym.expressions.calculus import is_finite
from hellsym.expressions.decimals import as_printed
from hellsym.numerics.evaluate import evaluate, integrated


def _value(e: Expr, bits: int) -> Expr:
    value = integrated(as_printed(e), frozenset(), max(9, math.ceil(bits * math.log10(2))))
    return Float(value, precision=bits) if value == value else S.NaN


def _weight(e: Expr, density: Expr, mass: Any) -> Tuple | None:
    """The density and its mass, as far as the symbols of the integral determine them."""
    known = {*e.free_symbols, *e.variables}
    constant, shape = density.as_independent(*e.variables, as_Add=False)
    if not shape.free_symbols <= known or shape.has(S.NaN, S.ComplexInfinity) or constant == 0:
        return None
    mass = S.NaN if mass is None else mass / constant
    checkable = mass.free_symbols <= e.free_symbols and is_finite(mass)
    return Tuple(shape, mass) if checkable else Tuple(shape)


class _Evaluable(Expr):  # type: ignore[misc]
    """The ``weight`` is no argument, so that it is neither printed nor counted."""

    __slots__ = ()
    weight: Tuple | None

    def __new__(
        cls, function: Expr, *limits: Any, density: Any = None, mass: Any = None, **options: Any
    ) -> Any:
        made = super().__new__(cls, function, *limits, **options)
        if isinstance(made, _Evaluable):
            made.weight = None if density is None else _weight(made, S(density), mass)
        return made

    def _weighted(self, changed: Any, change: Callable[[Basic], Basic]) -> Any:
        """The result of a substitution, with the same substitution made in the weight."""
        if self.weight is None or changed is self or type(changed) is not type(self):
            return changed
        density, *mass = map(change, self.weight)
        return self.func(*changed.args, density=density, mass=mass[0] if mass else None)

    def __getstate__(self) -> dict[str, Any]:
        return {"weight": self.weight}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*self.args, *(self.weight or ()))

    def _eval_evalf(self, prec: int) -> Expr | None:
        definite = all(len(limit) == 3 for limit in self.limits)
        return None if self.free_symbols or not definite else _value(self, prec)

    def _eval_subs(self, old: Basic, new: Basic) -> Any:
        # Rounding t**2 and t separately would move a root of t**2 - x**2 off the end of the range.
        new = as_printed(new)
        if self.free_symbols.isdisjoint(old.free_symbols) and old.free_symbols:
            return self if old.is_Symbol else super()._eval_subs(old, new)
        changed = super()._eval_subs(old, new)
        if not old.is_Symbol or old in self.variables:
            return changed
        return self._weighted(changed, lambda part: part.subs(old, new))

    def _xreplace(self, rule: Mapping[Basic, Any]) -> Any:
        if self in rule:
            return rule[self], True
        floats = {old for old in self.free_symbols if isinstance(rule.get(old), (float, Float))}
        rule = {**rule, **{old: Rational(str(rule[old])) for old in floats}}
        changed, did = super()._xreplace(rule)
        return self._weighted(changed, lambda part: S(part.xreplace(rule))), did

    def _pythoncode(self, printer: Any) -> str:
        """For ``lambdify``: a call of hellsym's quadrature, which carries the integral as bytes."""
        import pickle

        symbols = sorted(self.free_symbols, key=sympy.default_sort_key)
        function = printer._module_format(f"{__name__}.{lambdified.__name__}")
        arguments = [repr(pickle.dumps((self, symbols))), *map(printer._print, symbols)]
        return f"{function}({', '.join(arguments)})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


def lambdified(packed: bytes, *values: Any) -> Any:
    """What ``lambdify`` calls for an integral. The values may be arrays."""
    import pickle

    import numpy

    e, symbols = pickle.loads(packed)

    def value(*point: float) -> float:
        return float(evaluate(e, dict(zip(symbols, map(float, point), strict=True))))

    with numpy.errstate(all="ignore"):  # the quadrature meets overflows, and mends them
        return numpy.vectorize(value)(*values)[()]


class Integral(_Evaluable, sympy.Integral):  # type: ignore[misc]
    """A definite integral.

    >>> from sympy import Rational
    >>> from sympy.abc import t, x
    >>> Integral((x - t) ** Rational(-9, 10), (x, t, t + 1)).subs(t, 1.4).evalf()
    10.0000000000000
    """

    __slots__ = ("weight",)


class Sum(_Evaluable, sympy.Sum):  # type: ignore[misc]
    """A sum over the integers.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> Sum(x**-t, (x, 1, oo)).evalf(10, subs={t: 1.05})
    20.58084430
    """

    __slots__ = ("weight",)
