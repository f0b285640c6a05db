"""``Integral`` and ``Sum`` that evaluate correctly.

SymPy's own ``evalf`` gives 9.9963 for ∫₀¹u^(−0.9), misses narrow peaks, and finds values for
divergent integrals. These subclasses use hellsym's quadrature, and give nan where it fails.
"""

import math
from collections.abc import Mapping
from typing import Any

import sympy
from sympy import Basic, Expr, Float, Rational, S

from hellsym.expressions.decimals import as_printed
from hellsym.numerics.evaluate import evaluate, integrated


def _value(e: Expr, bits: int) -> Expr:
    value = integrated(as_printed(e), frozenset(), max(9, math.ceil(bits * math.log10(2))))
    return Float(value, precision=bits) if value == value else S.NaN


class _Evaluable(Expr):  # type: ignore[misc]
    __slots__ = ()

    def _eval_evalf(self, prec: int) -> Expr | None:
        definite = all(len(limit) == 3 for limit in self.limits)
        return None if self.free_symbols or not definite else _value(self, prec)

    def _eval_subs(self, old: Basic, new: Basic) -> Any:
        # Rounding t**2 and t separately would move a root of t**2 - x**2 off the end of the range.
        return super()._eval_subs(old, as_printed(new))

    def _xreplace(self, rule: Mapping[Basic, Any]) -> Any:
        floats = {old for old in self.free_symbols if isinstance(rule.get(old), (float, Float))}
        exact = {old: Rational(str(rule[old])) for old in floats}
        return super()._xreplace({**rule, **exact} if exact else rule)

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

    __slots__ = ()


class Sum(_Evaluable, sympy.Sum):  # type: ignore[misc]
    """A sum over the integers.

    >>> from sympy import oo
    >>> from sympy.abc import t, x
    >>> Sum(x**-t, (x, 1, oo)).evalf(10, subs={t: 1.05})
    20.58084430
    """

    __slots__ = ()
