"""Functions that choose or round. The engine finds their break points by rules of its own."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy as sp
from sympy import Eq, S

from hellsym.functions.record import Recorded, below, choose, record


class larger(Recorded):
    """max(a, b). SymPy's ``Max`` tries to order its arguments whenever it is built."""


class magnitude(Recorded):
    """|z|. SymPy's ``Abs`` takes its argument apart whenever it is built."""

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        """Only a number loses its sign at once."""
        return abs(z) if z.is_Number else None


def _switch(function: type, value: Callable[..., Any], **fields: Any) -> None:
    record(function, lambda _, *args: value(*args), floats=value, exact=True, **fields)


def _folded(name: str) -> Callable[..., Any]:
    return lambda library, *args: reduce(getattr(library, name), args)


_ABS: dict[str, Any] = {"numpy": "abs", "stan": "abs", "pytensor": "abs", "positive": True}
_MAX: dict[str, Any] = {"numpy": _folded("maximum"), "stan": "fmax", "pytensor": _folded("maximum")}
_MIN: dict[str, Any] = {"numpy": _folded("minimum"), "stan": "fmin", "pytensor": _folded("minimum")}

_switch(sp.Abs, abs, log=lambda ln, z: ln(z), **_ABS)
_switch(magnitude, abs, log=lambda ln, z: ln(z), **_ABS)
_switch(sp.Max, max, arities=range(1, 21), **_MAX)
_switch(larger, max, **_MAX)
_switch(sp.Min, min, arities=range(1, 21), **_MIN)
_switch(
    sp.sign,
    lambda z: float((z > 0) - (z < 0)),
    names="sign sgn",
    numpy="sign",
    formula=lambda z: choose(
        (1, below(0, z)), (-1, below(z, 0)), (0, Eq(z, 0, evaluate=False)), otherwise=S.NaN
    ),
)
_switch(
    sp.Heaviside,
    lambda z, middle=0.5: float(z > 0) if z else middle,
    arities=range(1, 3),
    numpy="heaviside",
    formula=lambda z, middle=S.Half: choose((1, below(0, z)), (0, below(z, 0)), otherwise=middle),
    positive=True,
)
_switch(
    sp.KroneckerDelta,
    lambda i, j: float(i == j),
    arities=range(2, 3),
    formula=lambda i, j: choose((1, Eq(i, j, evaluate=False)), otherwise=0),
    positive=True,
)
_switch(sp.Mod, operator.mod, arities=range(2, 3), formula=lambda a, b: a - b * sp.floor(a / b))
record(
    sp.floor,
    floats=lambda z: float(math.floor(z)),
    numpy="floor",
    numpy_error=0,
    stan="floor",
    pytensor="floor",
)
record(
    sp.ceiling,
    "ceil",
    names="ceiling ceil",
    floats=lambda z: float(math.ceil(z)),
    numpy="ceil",
    numpy_error=0,
    stan="ceil",
    pytensor="ceil",
)
