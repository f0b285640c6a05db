"""How the array routes (NumPy, Stan and PyTensor) reach a function that they lack."""

from functools import lru_cache
from typing import Any, Literal

from sympy import Basic, Dummy, Expr, Piecewise, Sum
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import symbols_in
from hellsym.functions.record import RECORDS

_LONGEST_SUM = 10**5


def in_other_functions(call: Expr) -> tuple[Expr, tuple[Dummy, ...], tuple[Basic, ...]] | None:
    """The ``formula`` of a call: its body, the symbols in that, and the arguments they stand for.

    The body is built once for a function, so SymPy never works on large arguments.
    """
    literal = RECORDS[type(call)].literal
    fixed = tuple(a if k in literal and a.is_Number else None for k, a in enumerate(call.args))
    body, symbols = _template(type(call), fixed)  # type: ignore[arg-type]
    others = tuple(a for a, value in zip(call.args, fixed, strict=True) if value is None)
    return None if body is None else (body, symbols, others)


@lru_cache(maxsize=512)
def _template(function: Any, fixed: tuple[Expr | None, ...]) -> tuple[Any, tuple[Dummy, ...]]:
    names = "abcde"[: len(fixed) - 1] + "z"
    arguments = [
        Dummy(n) if value is None else value for n, value in zip(names, fixed, strict=True)
    ]
    formula = RECORDS[function].formula
    return formula and formula(*arguments), tuple(a for a in arguments if a.is_Symbol)


def name_on(route: Literal["stan", "pytensor"], call: Basic) -> Any:
    """What a sampler has for a call, as its record says; ``None`` if it has nothing of its own."""
    record = RECORDS.get(type(call))
    if record is None or any(
        not a.is_Integer for k, a in enumerate(call.args) if k in record.literal
    ):
        return None
    return getattr(record, route)


def is_finite_sum(e: Basic) -> bool:
    """Whether a node is a sum between two numbers, which every array route adds up."""
    if not isinstance(e, Sum) or len(e.limits) > 1:
        return False
    _, lo, hi = e.limits[0]
    return bool(lo.is_Integer and hi.is_Integer and 0 <= hi - lo < _LONGEST_SUM)


@lru_cache(maxsize=1024)
def is_sayable(e: Basic) -> bool:
    """Whether both Stan and PyTensor can compute a formula."""
    if not symbols_in(e):
        return True
    if isinstance(e, ExprWithLimits):
        return is_finite_sum(e) and is_sayable(e.function)
    if record := RECORDS.get(type(e)):
        if not (name_on("stan", e) and name_on("pytensor", e)):
            if record.stable and (other := record.stable(*e.args)) is not None:
                return is_sayable(other)
            if not ((formula := in_other_functions(e)) and is_sayable(formula[0])):
                return False
    elif isinstance(e, Expr) and not (
        e.is_Atom or e.is_Add or e.is_Mul or e.is_Pow or isinstance(e, Piecewise)
    ):
        return False
    return all(map(is_sayable, e.args))
