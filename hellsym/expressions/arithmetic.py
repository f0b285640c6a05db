"""Sums, products and powers as SymPy would form them, several times sooner.

SymPy's constructors allow for infinities, matrices, floats and complex numbers, and ask about the
assumptions of each new part. That is most of the cost of a small derivation. Where a formula is
seen to need none of it, it is put together here; anything else goes to SymPy. So each function
returns what its operator does, and is worth using only on a path that a profile shows to be hot.
Recent results are remembered, so equal formulas are one object, which caches recognise at once.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import product
from typing import Any

import sympy as sp
from sympy import (
    Add,
    Basic,
    Expr,
    Integer,
    Mul,
    Pow,
    Rational,
    S,
    exp,
    factorint,
    gamma,
    hyper,
    log,
    polygamma,
)

from hellsym.expressions.private import has_rules_for_powers, raw_call, raw_power, sorted_operation

_HIGHEST_POWER = 64  # of a number; SymPy guards the rest
_OPAQUE = (sp.hyper, sp.Integral, sp.Sum, sp.Derivative)  # arithmetic does not look inside them
_LARGEST_FACTORIAL = 500
_LARGEST_FACTORED = 10**9
_PRIMES = frozenset(map(Integer, (2, 3, 5, 7)))  # nothing comes out from under their roots


@lru_cache(maxsize=4096, typed=True)
def add(*terms: Expr | int) -> Expr:
    """``Add(*terms)``.

    >>> from sympy.abc import t, x
    >>> add(2*t*x + 1, x, -t*x)
    t*x + x + 1
    """
    given = [term for term in map(as_sympy, terms) if term is not S.Zero]
    if len(given) < 2:
        return given[0] if given else S.Zero
    number: Expr = S.Zero
    alike: dict[tuple[Expr, ...], list[Expr]] = {}
    for each in given:
        for term in each.args if each.is_Add else (each,):
            if term.is_Rational:
                number = term if number is S.Zero else number + term
            elif _is_ordinary(term):
                alike.setdefault(_parted(term)[1], []).append(term)
            else:
                return Add(*given)
    kept = []
    for factors, same in alike.items():
        if len(same) == 1:
            kept += same
        elif (total := _total([_parted(term)[0] for term in same])) is not S.Zero:
            kept.append(sorted_operation(Mul, total, factors))
    return sorted_operation(Add, number, kept)


def subtract(a: Expr | int, b: Expr | int) -> Expr:
    """``a - b``."""
    return add(a, negate(b))


def negate(a: Expr | int) -> Expr:
    """``-a``."""
    a = as_sympy(a)
    return multiply(S.NegativeOne, a) if not a.is_Rational and _is_ordinary(a) else -a


@lru_cache(maxsize=4096, typed=True)
def multiply(*factors: Expr | int) -> Expr:
    """``Mul(*factors)``.

    >>> from sympy.abc import t, x
    >>> multiply(2*t*x, x + 1, 1/t), multiply(S.Half, 2*x + 1)
    (2*x*(x + 1), x + 1/2)
    """
    given = [factor for factor in map(as_sympy, factors) if factor is not S.One]
    if len(given) < 2:
        return given[0] if given else S.One
    p, q, roots = 1, 1, list[Expr]()
    alike: dict[tuple[Expr, tuple[Expr, ...]], list[Expr]] = {}
    for each in given:
        if not (each.is_Rational or _is_ordinary(each)):
            return Mul(*given)
        for factor in each.args if each.is_Mul else (each,):
            if factor.is_Rational:
                p, q = p * factor.p, q * factor.q
                continue
            base, k = factor.as_base_exp()
            same = roots if base.is_Rational else alike.setdefault((base, _parted(k)[1]), [])
            same.append(factor)
    if p == 0:
        return S.Zero
    number, kept = Integer(p) if q == 1 else Rational(p, q), roots
    if len(roots) > 1:  # √2·√6 is 2·√3
        number, rest = Mul(number, *roots).as_coeff_Mul()
        kept = [] if rest is S.One else [*Mul.make_args(rest)]
    for (base, rest), same in alike.items():
        if len(same) == 1:
            kept += same
        elif (total := _total([_parted(f.as_base_exp()[1])[0] for f in same])) is not S.Zero:
            merged = power(base, multiply(total, *rest))
            if merged.is_Mul or merged.as_base_exp()[0] != base:  # √(t·x)² falls apart
                return Mul(*given)
            kept.append(merged)
    if number is not S.One and len(kept) == 1 and kept[0].is_Add:
        return add(*(multiply(number, term) for term in kept[0].args))
    return sorted_operation(Mul, number, kept)


def multiplied_out(*factors: Expr) -> Expr:
    """The product, with each of its factors that is a sum distributed."""
    whole = multiply(*factors)
    if not (whole.is_Mul and any(part.is_Add for part in whole.args)):
        return whole
    return add(*(multiply(*terms) for terms in product(*map(Add.make_args, whole.args))))


def divide(a: Expr | int, b: Expr | int) -> Expr:
    """``a / b``."""
    a, b = as_sympy(a), as_sympy(b)
    return a / b if b is S.Zero else multiply(a, power(b, S.NegativeOne))


@lru_cache(maxsize=4096, typed=True)
def power(base: Expr | int, k: Expr | int) -> Expr:
    """``base**k``.

    >>> from sympy.abc import t, x
    >>> power(2*x/(1 + t), -2), power(exp(x), 3)
    ((t + 1)**2/(4*x**2), exp(3*x))
    """
    base, k = as_sympy(base), as_sympy(k)
    if k is S.One or k is S.Zero:
        return base if k is S.One else S.One
    if base is S.Exp1:
        return exponential(k)
    if base.is_Rational:
        return _power_of_number(base, k)
    if not (_is_ordinary(base) and _is_ordinary(k)):
        return base**k
    if _keeps_powers(base, k):
        return raw_power(base, k)
    if k.is_Integer and base.is_Mul:
        return multiply(*(power(factor, k) for factor in base.args))
    if k.is_Integer and (base.is_Pow or type(base) is exp):
        inner, exponent = base.as_base_exp()
        return power(inner, multiply(exponent, k))
    return base**k


def _power_of_number(base: Rational, k: Expr) -> Expr:
    if base is S.One and _is_ordinary(k):
        return base
    if not k.is_Rational or abs(k.p) > _HIGHEST_POWER or (base.p == 0 and k.p < 0):
        return base**k
    if base is S.Zero:
        return base
    if k.q == 1:
        p, q = base.p ** abs(k.p), base.q ** abs(k.p)
        return Rational(p, q) if k.p > 0 else Rational(q, p)
    if base not in _PRIMES:
        return base**k
    whole, part = divmod(k.p, k.q)
    return multiply(power(base, whole), raw_power(base, Rational(part, k.q)))


def exponential(z: Expr | int) -> Expr:
    """``exp(z)``. SymPy would turn n·log 2 in a bracket into log 2ⁿ, so a large n is let out."""
    z = as_sympy(z)
    if _has_log(z) and _has_large_multiple(z):
        z = z.expand(power_base=False, power_exp=False, log=False)
    plain = not z.is_Rational and _is_ordinary(z) and not any(map(_may_be_log, Add.make_args(z)))
    return raw_call(exp, z) if plain else exp(z)


def _has_large_multiple(e: Basic) -> bool:
    """Whether a large whole number occurs, other than as the argument of a logarithm."""
    if isinstance(e, log) and e.args[0].is_Rational:
        return False
    return abs(e.p) > _HIGHEST_POWER if e.is_Integer else any(map(_has_large_multiple, e.args))


def _may_be_log(term: Expr) -> bool:
    """Whether SymPy may read a term as a number times a logarithm, which ``exp`` would undo."""
    factors = Mul.make_args(term)
    return _has_log(term) and not any(
        f.is_Symbol or (f.is_Pow and not f.is_number) for f in factors
    )


def log_of(z: Expr | int) -> Expr:
    """``log(z)``."""
    z = as_sympy(z)
    plain = (z.is_Symbol or z.is_Add) and not z.is_number and _is_ordinary(z)
    return raw_call(log, z) if plain else log(z)


def gamma_call(function: Any, *args: Expr) -> Expr:
    """``gamma(z)`` or ``polygamma(n, z)``, but with no huge factorial multiplied out."""
    if function is gamma and args[0].is_Integer and args[0].p > _LARGEST_FACTORIAL + 1:
        return raw_call(gamma, *args)
    plain = all(n.is_Integer and n.p >= 0 for n in args[:-1]) and not args[-1].is_number
    return raw_call(function, *args) if plain and _is_ordinary(args[-1]) else function(*args)


def rebuilt(expr: Basic, args: Sequence[Basic]) -> Basic:
    """``expr.func(*args)``."""
    build = _BUILDERS.get(type(expr), expr.func)
    return build(*args)


def _series(top: Any, bottom: Any, z: Expr) -> Expr:
    """Equal parameters do not cancel if they are 0, −1, …: the series ends before that term."""
    ends = any(a in bottom and a.is_Integer and a <= 0 for a in top)
    return hyper(top, bottom, z, evaluate=not ends)


_BUILDERS: dict[type, Callable[..., Expr]] = {
    Add: add,
    Mul: multiply,
    Pow: power,
    hyper: _series,
    exp: exponential,
    log: log_of,
    gamma: partial(gamma_call, gamma),
    polygamma: partial(gamma_call, polygamma),
}


@lru_cache(maxsize=256)
def prime_factors(number: Rational) -> Mapping[Expr, Expr]:
    """The exponent of each prime, and of −1. A number of many digits is left as one factor.

    >>> prime_factors(Rational(-3, 20))
    {3: 1, -1: 1, 2: -2, 5: -1}
    """
    if max(abs(number.p), number.q) > _LARGEST_FACTORED:
        return {**({S.NegativeOne: S.One} if number < 0 else {}), abs(number): S.One}
    primes = {**factorint(number.p), **{p: -k for p, k in factorint(number.q).items()}}
    return {S(p): S(k) for p, k in primes.items()}


def base_and_exponent(e: Expr) -> tuple[Expr, Expr]:
    """As ``e.as_base_exp()``, which however turns (1/2)ᵗ into 2⁻ᵗ and 1/2 into 2⁻¹."""
    if e.is_Pow:
        return e.base, e.exp
    return (S.Exp1, e.args[0]) if isinstance(e, exp) else (e, S.One)


def as_sympy(value: Any) -> Expr:
    """``S(value)``."""
    return value if isinstance(value, Basic) else S(value)


def _parted(term: Expr) -> tuple[Rational, tuple[Expr, ...]]:
    """The rational factor of a term, and the others."""
    factors = term.args if term.is_Mul else (term,)
    return (factors[0], factors[1:]) if factors[0].is_Rational else (S.One, factors)


def _total(numbers: list[Rational]) -> Rational:
    return sum(numbers[1:], numbers[0])


@lru_cache(maxsize=16384)
def _is_ordinary(expr: Basic) -> bool:
    """Whether SymPy would leave a formula as it stands, and treat it as an exact finite number."""
    if expr.is_Atom:
        return bool(
            expr.is_Rational or expr.is_NumberSymbol or (expr.is_Symbol and _is_scalar(expr))
        )
    if isinstance(expr, _OPAQUE):
        return bool(expr.is_commutative)
    if not ((expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function) and expr.args):
        return False
    if not (isinstance(expr, Expr) and all(map(_is_ordinary, expr.args))):
        return False
    if expr.is_Pow:
        base, k = expr.args
        if base.is_Rational:
            return bool(base.is_Integer and base.p > 1 and k.is_Rational and 0 < k.p < k.q)
        if k is S.One or k is S.Zero:
            return False
        return _keeps_powers(base, k) or (not (k.is_Rational or base.is_number) and base**k == expr)
    if expr.is_Mul:  # 2·(t + 1) was held unevaluated
        rest = _parted(expr)[1]
        return not (len(rest) == 1 and rest[0].is_Add) and not any(f.is_Mul for f in rest)
    return True


def _is_scalar(symbol: Expr) -> bool:
    known = symbol.assumptions0
    return bool(symbol.is_commutative and not (known.get("zero") or known.get("infinite")))


def _keeps_powers(base: Expr, k: Expr) -> bool:
    """Whether an ordinary base to an ordinary exponent is just that."""
    if not k.is_Atom and _has_log(k):  # t^(1/log t) is e
        return False
    if base.is_Add:
        return not base.is_number or (k.is_Integer and k is not S.NegativeOne)
    if base.is_Mul:  # a root is taken of each factor that is known to be positive
        if not k.is_Rational:
            return not base.is_number
        return not k.is_Integer and all(map(_is_signless, base.args))
    return not has_rules_for_powers(base)


def _is_signless(expr: Expr) -> bool:
    """Whether a formula is built by arithmetic, Γ and ψ from symbols without assumptions."""
    if expr.is_Add or expr.is_Mul or type(expr) in (gamma, polygamma):
        return all(arg.is_number or _is_signless(arg) for arg in expr.args) and not expr.is_number
    if expr.is_Pow:
        return bool(expr.exp.is_Integer) and _is_signless(expr.base)
    return bool(expr.is_Symbol) and len(expr.assumptions0) == 1


@lru_cache(maxsize=4096)
def _has_log(expr: Basic) -> bool:
    return isinstance(expr, log) or any(map(_has_log, expr.args))
