"""Identities of arithmetic, found by computing modulo a large prime.

Each part that arithmetic does not take apart, such as a symbol, ``log(t)`` or ``t**b``, is given a
pseudo-random residue. A formula that is not identically 0 in those parts then comes to 0 with a
chance of its degree over the prime, about 10⁻³⁵ (Schwartz and Zippel). Nothing is multiplied out,
so this takes one pass over a formula of any length.

The laws bᵘ⁺ᵛ = bᵘbᵛ and Γ(z + 1) = zΓ(z) are built in. An identity that needs another is missed.
"""

from functools import lru_cache
from math import factorial, prod
from random import Random

from sympy import Abs, Add, Basic, Expr, exp, gamma, polygamma, srepr

from hellsym.expressions.arithmetic import base_and_exponent

_PRIME = 0x9E3779B97F4A7C15F39CC0605CEDC839
_LONGEST_SHIFT = 100  # steps of the recurrence of Γ


def cancels(expr: Expr) -> bool:
    """Whether a formula is 0 wherever its parts are finite. ``False`` says nothing.

    >>> from sympy.abc import t
    >>> cancels(gamma(t + 2) / (t + 1) - t * gamma(t)), cancels(gamma(t + 1) - gamma(t))
    (True, False)
    """
    try:
        return _residue(expr) == 0
    except ValueError:  # a denominator is 0
        return False


@lru_cache(maxsize=8192)
def _residue(e: Basic) -> int:
    if e.is_Rational:
        return int(e.p * pow(e.q, -1, _PRIME) % _PRIME)
    if e.is_Add or e.is_Mul:
        return (sum if e.is_Add else prod)(map(_residue, e.args)) % _PRIME
    if e.is_Pow or isinstance(e, exp):
        base, exponent = base_and_exponent(e)
        return prod(_of_power(base, term) for term in Add.make_args(exponent)) % _PRIME
    if isinstance(e, gamma | polygamma) and (found := _of_gamma(*e.args)) is not None:
        return found
    if hasattr(e, "matrix"):  # a determinant that was left unexpanded
        return int(e.matrix.applyfunc(_residue).det() % _PRIME)
    return _unknown(id(type(e)), *(map(_residue, e.args) if e.args else [srepr(e)]))


def _unknown(*key: int | str) -> int:
    return Random(repr(key)).randrange(_PRIME)


def _of_power(base: Expr, exponent: Expr) -> int:
    multiple, rest = exponent.as_coeff_Mul(rational=True)
    squared = isinstance(base, Abs) and exponent.is_Integer and exponent.p % 2 == 0
    root = _residue(base.args[0] if squared else base)
    if not exponent.is_Integer:
        root = _unknown("power", root, _residue(rest), multiple.q)
    return pow(root, multiple.p, _PRIME)


def _of_gamma(*args: Expr) -> int | None:
    """Γ(z) or ψ⁽ⁿ⁾(z), from its value where the number added in z lies in [0, 1)."""
    *order, z = args
    number = z.as_coeff_Add(rational=True)[0]
    steps = number.p // number.q
    if abs(steps) > _LONGEST_SHIFT or not all(n.is_Integer and n.p >= 0 for n in order):
        return None
    start, side = (_residue(z) - steps) % _PRIME, 1 if steps > 0 else -1
    passed = [start + k for k in range(min(steps, 0), max(steps, 0))]
    if not order:
        return _unknown("gamma", start) * pow(prod(passed), side, _PRIME) % _PRIME
    n = int(order[0])
    between = factorial(n) * sum(pow(-w, -n - 1, _PRIME) for w in passed)
    return (_unknown("polygamma", n, start) - side * between) % _PRIME
