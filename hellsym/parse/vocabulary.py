"""The functions and constants that a formula may name. The functions come from their records."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import sympy
from sympy import Expr

from hellsym.functions import RECORDS
from hellsym.functions.hypergeometric import as_polynomial, may_end_series
from hellsym.parse.limits import bounded, magnitude, power
from hellsym.parse.tokens import Unreadable


class Spelling(NamedTuple):
    """A function, the numbers of arguments that it takes, and how large those may be."""

    build: Callable[..., Expr]
    arities: range = range(1, 2)
    largest: tuple[float, ...] = ()
    """For each argument, the largest number at which SymPy evaluates the function quickly."""

    def __call__(self, name: str, arguments: list[Expr]) -> Expr:
        if len(arguments) not in self.arities:
            first, last = self.arities[0], self.arities[-1]
            count = f"{first} to {last}" if last > first else str(first)
            raise Unreadable(
                f"{name} takes {count} argument{'s' * (last > 1)}, not {len(arguments)}. "
                "Write decimals with a point, and products with *."
            )
        for argument, largest in zip(arguments, self.largest, strict=False):
            if magnitude(argument) > largest or argument.has(sympy.oo, -sympy.oo):
                raise Unreadable(f"{name} takes numbers up to {largest:g}. Use a symbol instead.")
        return bounded(self.build(*arguments))


def _binomial(n: Expr, k: Expr) -> Expr:
    if n.is_number and k.is_number and not (n.is_Rational and k.is_Integer):
        top, *below = (FUNCTIONS["factorial"]("binomial", [z]) for z in (n, k, n - k))
        return top / sympy.Mul(*below)
    return sympy.binomial(n, k)


def hypergeometric(top: Sequence[Expr], bottom: Sequence[Expr], z: Expr) -> Expr:
    """SymPy's ``hyper``, unless that would cancel two equal parameters that may end the series."""
    shared = [a for a in top if a in bottom and may_end_series(a)]
    if not shared:
        return sympy.hyper(top, bottom, z)
    if all(a.is_Number for a in shared) and (ended := as_polynomial(top, bottom, z)) is not None:
        return bounded(ended)
    raise Unreadable(
        f"{shared[0]} is both an upper and a lower parameter, and these do not cancel at 0, -1, "
        "-2, ..., where the series ends. Write such a series as a Sum, or leave both out."
    )


def _hypergeometric(top: int) -> Spelling:
    """``hyp2f1`` and its kin, which name SymPy's ``hyper`` without its lists."""
    return Spelling(lambda *a: hypergeometric(a[:top], a[top:-1], a[-1]), range(top + 2, top + 3))


_TWO = range(2, 3)
_GUARDED: dict[type, Callable[..., Expr]] = {
    sympy.exp: lambda z: power(sympy.E, z),
    sympy.binomial: _binomial,
}
"""Builders that check the size of the result first."""
_RECORDED = {
    record: Spelling(_GUARDED.get(function, function), record.arities, record.largest)
    for function, record in RECORDS.items()
}
_SHORTHANDS = {
    "sqrt": Spelling(sympy.sqrt),
    "cbrt": Spelling(sympy.cbrt),
    "log2": Spelling(lambda z: sympy.log(z, 2)),
    "log10": Spelling(lambda z: sympy.log(z, 10)),
    "log1p": Spelling(lambda z: sympy.log(1 + z)),
    "expm1": Spelling(lambda z: power(sympy.E, z) - 1),
    "pow": Spelling(power, _TWO),
    "rational": Spelling(lambda p, q: p / q, _TWO),
    "digamma": Spelling(sympy.digamma, largest=RECORDS[sympy.polygamma].largest[1:]),
    "trigamma": Spelling(sympy.trigamma, largest=RECORDS[sympy.polygamma].largest[1:]),
    "hyp0f1": _hypergeometric(0),
    "hyp2f1": _hypergeometric(2),
}
"""Names for formulas, which are not functions of their own."""

FUNCTIONS = _SHORTHANDS | {
    name: spelling
    for record, spelling in _RECORDED.items()
    for name in record.names.lower().split()
}

LETTERS = dict.fromkeys(["ψ", "psi"], FUNCTIONS["digamma"]) | {
    letter: spelling for record, spelling in _RECORDED.items() for letter in record.letters.split()
}
"""Letters that name a function, unless they are declared as symbols."""

CONSTANTS: dict[str, Expr] = {
    "pi": sympy.pi,
    "e": sympy.E,
    "E": sympy.E,
    "EulerGamma": sympy.EulerGamma,
    "Catalan": sympy.Catalan,
    **dict.fromkeys(["oo", "inf", "Inf", "INF", "infty", "infinity", "Infinity"], sympy.oo),
}

TRUTHS = {"True": sympy.true, "true": sympy.true, "otherwise": sympy.true, "False": sympy.false}

COMPARISONS = {
    "<": sympy.Lt,
    "<=": sympy.Le,
    ">": sympy.Gt,
    ">=": sympy.Ge,
    "=": sympy.Eq,
    "!=": sympy.Ne,
}
RELATIONS = {relation.__name__: relation for relation in (sympy.And, sympy.Or, sympy.Not)}
RELATIONS |= {"Eq": sympy.Eq, "Ne": sympy.Ne}
