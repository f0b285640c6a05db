"""A special function, or a derivative of one in its order, near a value of its arguments.

The score of a Bessel function's order has no name, so SymPy leaves it as a ``Derivative``. Each of
a function's forms at an end is analytic in the order, and so may be differentiated in it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sympy import Add, Derivative, Dummy, Expr, S, Subs

from hellsym.expressions.calculus import derivative, substitute
from hellsym.functions import RECORDS, EndForm, Remainder

_DUMMIES = tuple(Dummy("z") for _ in range(4))  # stand in for the arguments of a derivative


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
        return RECORDS[self.function].margins(*self.args) if self.function in RECORDS else ()

    def at(self, args: list[Expr], more: tuple[int, ...] = ()) -> Expr:
        """The value at other arguments, after ``more`` derivatives."""
        slopes = self.slopes + more
        at_zero = RECORDS[self.function].slope_at_zero if self.function in RECORDS else None
        if at_zero and args[-1] is S.Zero and {*slopes} == {len(args) - 1}:
            return at_zero(S(len(slopes)), *args[:-1])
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
