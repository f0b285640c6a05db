"""How much mass a far tail can hide below the samples that are taken of it.

In s = log x a tail is a sum of terms c·sⁿ·exp(−a|s|), and only the largest shows. Another may lie
far below it and yet have more mass, c/aⁿ⁺¹, if its rate a is tiny: the noncentral χ² with 10⁻³⁰
degrees of freedom has such a term. A rate is tiny only where a parameter is extreme: huge, or next
to a simple fraction, such as 0. So the more extreme the parameters, the deeper a tail is followed.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from sympy import Basic, Expr, Pow

from hellsym.expressions.calculus import symbols_in
from hellsym.numerics.arithmetic import Number, context

SPACING = 32
"""Of the samples in s, as far out as an extreme parameter may have moved a part of the mass."""
EXACT_BITS = 256
"""So many show how near an exact number is to a simple fraction."""
_POWER = 3  # n + 1, for the square of a score in an exponent
_DENOMINATOR = 12  # of the simple fractions


def hidden_depth(library: Any, values: Iterable[Any]) -> Any:
    """The log of the factor by which hidden mass may exceed a sample. ``library`` has the ``log``.

    >>> import math
    >>> [round(hidden_depth(math, [value])) for value in (0.3, 1e-30, 4 + 1e-12)]
    [1, 196, 76]
    """
    total = 0
    for size in map(abs, values):
        rest = _DENOMINATOR * size % 1
        total += library.log(1 + size) - library.log(4 * rest * (1 - rest) + (rest == 0))
    return _POWER * total


def hidden_by_exact(values: Iterable[Number]) -> float:
    """The same for numbers of mpmath, which may be beyond the range or the digits of floats."""
    ctx = context(EXACT_BITS)
    return float(hidden_depth(ctx, filter(ctx.isfinite, map(ctx.convert, values))))


@lru_cache(maxsize=1024)
def numbers_in_exponents(e: Basic) -> frozenset[Expr]:
    """They may be the values of parameters, which were put into the formula."""

    def numbers(part: Basic) -> Iterator[Expr]:
        if part.is_Add or part.is_Mul or symbols_in(part):
            for inner in part.args:
                yield from numbers(inner)
        elif isinstance(part, Expr) and part.is_comparable and part.is_finite:
            yield part

    powers = (p for p in e.atoms(Pow) if symbols_in(p.base) and not p.exp.is_Integer)
    return frozenset(number for power in powers for number in numbers(power.exp))
