"""The functions and constants that a formula may name."""

import math
from collections.abc import Callable
from typing import NamedTuple

import sympy
from sympy import Expr

from hellsym.functions import Phi
from hellsym.parse.limits import bounded, magnitude, power
from hellsym.parse.tokens import Unreadable


class Function(NamedTuple):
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


def _sympy(names: str, arities: range, *largest: float) -> dict[str, Function]:
    return {
        name.lower(): Function(getattr(sympy, name), arities, largest) for name in names.split()
    }


def _binomial(n: Expr, k: Expr) -> Expr:
    if n.is_number and k.is_number and not (n.is_Rational and k.is_Integer):
        top, *below = (FUNCTIONS["factorial"]("binomial", [z]) for z in (n, k, n - k))
        return top / sympy.Mul(*below)
    return sympy.binomial(n, k)


_ONE, _TWO = range(1, 2), range(2, 3)
_FACTORIAL = 400

FUNCTIONS: dict[str, Function] = {
    "exp": Function(lambda z: power(sympy.E, z)),
    "pnorm": Function(Phi),
    "log2": Function(lambda z: sympy.log(z, 2)),
    "log10": Function(lambda z: sympy.log(z, 10)),
    "log1p": Function(lambda z: sympy.log(1 + z)),
    "expm1": Function(lambda z: power(sympy.E, z) - 1),
    "pow": Function(power, _TWO),
    "rational": Function(lambda p, q: p / q, _TWO),
    **_sympy("sqrt cbrt Abs sign floor ceiling sin cos tan cot sec csc sinc", _ONE),
    **_sympy("asin acos atan acot asinh acosh atanh", _ONE),
    **_sympy("sinh cosh tanh coth sech csch erf erfc erfi erfinv Ei LambertW", _ONE, 2000),
    **_sympy("gamma loggamma digamma trigamma factorial harmonic", _ONE, _FACTORIAL),
    **_sympy("log Heaviside", range(1, 3)),
    **_sympy("Max Min", range(1, 21)),
    **_sympy("atan2 Mod", _TWO),
    **_sympy("beta", _TWO, _FACTORIAL, _FACTORIAL),
    "binomial": Function(_binomial, _TWO, (math.inf, _FACTORIAL)),
    **_sympy("RisingFactorial FallingFactorial", _TWO, math.inf, _FACTORIAL),
    **_sympy("zeta", range(1, 3), 100, 100),
    **_sympy("polygamma polylog", _TWO, 20, _FACTORIAL),
    **_sympy("lowergamma uppergamma expint besseli besselj besselk bessely", _TWO, 100, 2000),
}
_ALIASES = (
    "ln:log sgn:sign ceil:ceiling arcsin:asin arccos:acos arctan:atan arcsinh:asinh "
    "arccosh:acosh arctanh:atanh lgamma:loggamma choose:binomial"
)
FUNCTIONS |= {pair.split(":")[0]: FUNCTIONS[pair.split(":")[1]] for pair in _ALIASES.split()}

LETTERS = {"Γ": "gamma", "ψ": "digamma", "ζ": "zeta", "B": "beta", "Φ": "pnorm", "Phi": "pnorm"}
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
