"""Identities of arithmetic, found by computing modulo a large prime.

Each part that arithmetic does not take apart, such as a symbol, ``log(t)`` or ``t**b``, is given a
pseudo-random residue. A formula that is not identically 0 in those parts then comes to 0 with a
chance of its degree over the prime, about 10⁻³⁵ (Schwartz and Zippel). Nothing is multiplied out,
so this takes one pass over a formula of any length.

The laws bᵘ⁺ᵛ = bᵘbᵛ and Γ(z + 1) = zΓ(z) are built in. An identity that needs another is missed.
"""

from collections import defaultdict
from collections.abc import Hashable
from functools import cache, partial
from math import factorial, prod
from random import Random

from sympy import Add, Expr, Pow, S, exp, gamma, polygamma

_PRIME = 0x9E3779B97F4A7C15F39CC0605CEDC839
_LONGEST_SHIFT = 100  # steps of the recurrence of Γ


def cancels(expr: Expr) -> bool:
    """Whether a formula is 0 wherever its parts are finite. ``False`` says nothing.

    >>> from sympy.abc import t
    >>> cancels(gamma(t + 2) / (t + 1) - t * gamma(t)), cancels(gamma(t + 1) - gamma(t))
    (True, False)
    """
    unknowns: dict[Hashable, int] = defaultdict(partial(Random(0).randrange, _PRIME))

    @cache
    def residue(e: Expr) -> int:
        if e.is_Rational:
            return int(e.p * pow(e.q, -1, _PRIME) % _PRIME)
        if e.is_Add or e.is_Mul:
            return (sum if e.is_Add else prod)(map(residue, e.args)) % _PRIME
        if e.is_Pow or isinstance(e, exp):
            base, exponent = e.args if e.is_Pow else (S.Exp1, e.args[0])
            return prod(of_power(base, term) for term in Add.make_args(exponent)) % _PRIME
        if hasattr(e, "matrix"):  # a determinant that was left unexpanded
            return int(e.matrix.applyfunc(residue).det() % _PRIME)
        if not (e.is_Function and all(isinstance(arg, Expr) for arg in e.args)):
            return unknowns[e]
        return (
            of_gamma(e)
            if isinstance(e, gamma | polygamma)
            else unknowns[(type(e), *map(residue, e.args))]
        )

    def of_power(base: Expr, exponent: Expr) -> int:
        multiple, rest = exponent.as_coeff_Mul(rational=True)
        root = residue(base)
        if not exponent.is_Integer:
            root = unknowns[Pow, root, residue(rest), multiple.q]
        return pow(root, multiple.p, _PRIME)

    def of_gamma(call: Expr) -> int:
        *order, z = call.args
        number, rest = z.as_coeff_Add(rational=True)
        steps = number.p // number.q
        if abs(steps) > _LONGEST_SHIFT or not all(n.is_Integer and n.p >= 0 for n in order):
            return unknowns[call]
        start, side = residue(rest) + residue(number) - steps, 1 if steps > 0 else -1
        passed = [start + k for k in range(min(steps, 0), max(steps, 0))]
        at_start = unknowns[(*order, start % _PRIME)]
        if not order:
            return at_start * pow(prod(passed), side, _PRIME) % _PRIME
        n = int(order[0])
        between = factorial(n) * sum(pow(-w, -n - 1, _PRIME) for w in passed)
        return (at_start - side * between) % _PRIME

    try:
        return residue(expr) == 0
    except ValueError:  # a denominator is 0
        return False
