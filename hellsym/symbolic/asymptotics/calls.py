"""A special function, or a derivative of one in its order, near a value of its arguments.

The score of a Bessel function's order has no name, so SymPy leaves it as a ``Derivative``. Each of
a function's forms at an end is analytic in the order, and so may be differentiated in it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sympy import (
    Add,
    Derivative,
    Dummy,
    Expr,
    LambertW,
    S,
    Subs,
    betainc,
    factorial,
    hyper,
    lerchphi,
    lowergamma,
    polylog,
)

from hellsym.expressions.calculus import derivative, substitute
from hellsym.functions import EndForm, Remainder
from hellsym.functions.hypergeometric import hyp1f1

_DUMMIES = tuple(Dummy("z") for _ in range(4))  # stand in for the arguments of a derivative

_MARGINS: Mapping[type, Callable[..., Sequence[Expr]]] = {
    lowergamma: lambda a, z: [a],
    hyp1f1: lambda a, b, z: [b],
    betainc: lambda a, b, lo, hi: [
        a if lo is S.Zero else lo,
        b if hi is S.One else 1 - hi,
        hi,
        1 - lo,
    ],
    hyper: lambda upper, lower, z: [1 - z] * (len(upper) > len(lower)),
    polylog: lambda s, z: [1 - z],
    lerchphi: lambda z, s, a: [1 - z, a],
}
"""The functions that SymPy leaves standing at a pole or a branch point, as if they were finite."""

_SLOPES_AT_ZERO: Mapping[type, Callable[..., Expr]] = {
    LambertW: lambda n: (-n) ** (n - 1),
    polylog: lambda n, s: factorial(n) / n**s,
}
"""The n-th derivative at 0, where SymPy's formula for it is 0/0."""


class Call(NamedTuple):
    """A function at some arguments, differentiated once in each of the positions ``slopes``."""

    function: type
    args: tuple[Expr, ...]
    slopes: tuple[int, ...] = ()

    @classmethod
    def of(cls, expr: Expr) -> "Call":
        """Read a function or a derivative of one."""
        inner = expr.expr if isinstance(expr, Subs) else expr
        if not isinstance(inner, Derivative) or not {*inner.variables} <= {*inner.expr.args}:
            return cls(expr.func, expr.args)
        values = dict(zip(expr.variables, expr.point, strict=True)) if inner is not expr else {}
        args = inner.expr.args
        slopes = tuple(map(args.index, inner.variables))
        return cls(inner.expr.func, tuple(substitute(arg, values) for arg in args), slopes)

    def margins(self) -> Sequence[Expr]:
        """What is positive where the function is analytic, beyond what its value there shows."""
        return _MARGINS[self.function](*self.args) if self.function in _MARGINS else ()

    def at(self, args: list[Expr], more: tuple[int, ...] = ()) -> Expr:
        """The value at other arguments, after ``more`` derivatives."""
        slopes = self.slopes + more
        if self.function in _SLOPES_AT_ZERO and args[-1] is S.Zero and {*slopes} == {len(args) - 1}:
            return _SLOPES_AT_ZERO[self.function](S(len(slopes)), *args[:-1])
        return self._differentiated(self.function, args, slopes)

    def near(self, form: EndForm, depth: int) -> Expr:
        """A form at an end. The derivatives of a remainder are no larger than it is (Cauchy)."""
        bounds: dict[Expr, Expr] = {}

        def varying(remainder: Expr) -> Expr:
            steps = Add(*(_DUMMIES[k] - self.args[k] for k in set(self.slopes)))
            names = [Dummy() for _ in range(len(self.slopes) + 1)]
            bounds.update(dict.fromkeys(names, remainder))
            return Add(*(name * steps**n for n, name in enumerate(names)))

        def general(*args: Expr) -> Expr:
            formula = form(depth, *args)
            return formula.xreplace({r: varying(r) for r in formula.atoms(Remainder)})

        if not self.slopes:
            return form(depth, *self.args)
        found = self._differentiated(general, list(self.args), self.slopes)
        return found.xreplace(bounds).xreplace(dict(zip(_DUMMIES, self.args, strict=False)))

    @staticmethod
    def _differentiated(
        function: Callable[..., Expr], args: list[Expr], slopes: tuple[int, ...]
    ) -> Expr:
        formula = function(*(_DUMMIES[k] if k in slopes else arg for k, arg in enumerate(args)))
        for k in slopes:
            formula = derivative(formula, _DUMMIES[k])
        values = {_DUMMIES[k]: args[k] for k in slopes}
        return formula.subs(values) if formula.has(Derivative) else substitute(formula, values)
