"""The symbol ε, and an ``O()`` that absorbs only the terms that it is sure of."""

from typing import Any

import sympy
from sympy import Expr, Mul, S, Symbol, log

from hellsym.expressions.calculus import symbols_in

epsilon = Symbol("epsilon", positive=True)


class Order(sympy.Order):  # type: ignore[misc]
    """SymPy's ``O(ε^n)``, to which it is equal, without its use of ``limit``.

    A sum asks its ``O()`` about every term whenever it is rebuilt, as it is by ``subs``. SymPy
    answers with ``limit``, which is slow, and wrong with symbolic exponents.

    >>> b = Symbol("b", positive=True)
    >>> epsilon**b + epsilon**2 * log(epsilon) + epsilon**3 + Order(epsilon**2, epsilon)
    epsilon**b + epsilon**2*log(epsilon) + O(epsilon**2)
    """

    __slots__ = ()

    def contains(self, expr: Any) -> bool | None:
        """Whether ``expr`` is of this order; ``None`` if that depends on other symbols."""
        expr = S(expr)
        theirs = expr.expr if expr.is_Order else expr
        ours, sizes = _size(self.expr), _size(theirs)
        if ours is None or ours[1] != 0 or self.args[1:] != ((epsilon, 0),) or theirs is S.Zero:
            return super().contains(expr)  # type: ignore[no-any-return]
        if sizes is None:
            doubtful = theirs.has(sympy.Piecewise) or symbols_in(self.expr) != {epsilon}
            doubtful |= any(
                p.base.has(epsilon) and not p.exp.is_number for p in theirs.atoms(sympy.Pow)
            )
            return None if doubtful else super().contains(expr)
        gap = sizes[0] - ours[0]
        if gap.is_zero:
            return sizes[1].is_nonpositive  # type: ignore[no-any-return]
        return True if gap.is_positive else False if gap.is_negative else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, sympy.Order) and self.args == other.args

    __hash__ = sympy.Order.__hash__


def _size(term: Expr) -> tuple[Expr, Expr] | None:
    """(a, m) if the term is of the size ε^a·log(ε)^m."""
    power = logs = S.Zero
    for factor in Mul.make_args(term):
        base, exponent = factor.args if factor.is_Pow else (factor, S.One)
        if epsilon in symbols_in(exponent):
            return None
        if base == epsilon:
            power += exponent
        elif base in (log(epsilon), log(1 / epsilon)):
            logs += exponent
        elif epsilon in symbols_in(base):
            return None
    return power, logs
