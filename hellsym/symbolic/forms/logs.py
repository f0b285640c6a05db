"""Logarithms that a formula holds only in one combination, as one logarithm.

Algebra parts log(169/100) into the logs of primes, and log(t/s) into two, so that what can cancel
does. Multiplied out, the cube of such a sum has twenty terms where a reader wants one.
"""

from sympy import (
    Add,
    Derivative,
    Dummy,
    Expr,
    Function,
    Mul,
    Piecewise,
    S,
    Subs,
    default_sort_key,
    exp,
    log,
)
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.arithmetic import prime_factors
from hellsym.expressions.calculus import parts_of, symbols_in
from hellsym.symbolic.forms.summands import are_equal, flattened, outer_calls

_HIGHEST_POWER = 60  # of a factor of the joined argument


def with_logs_joined(e: Expr) -> tuple[Expr, dict[Dummy, Expr]] | None:
    """``e`` in a new symbol, and the logarithm that it stands for; ``None`` if there is none.

    >>> from sympy import expand
    >>> from sympy.abc import s, t
    >>> named, meaning = with_logs_joined(expand((log(t) - log(s)) ** 2) + 1 / (log(t) - log(s)))
    >>> named.xreplace(meaning)
    log(s/t)**2 - 1/log(s/t)
    """
    parted = {call: _parted(call.args[0]) for call in outer_calls(e, (log,))}
    bases = sorted({base for own in parted.values() for base in own}, key=default_sort_key)
    if len(bases) < 2:
        return None
    names = {base: Dummy() for base in bases}
    sums = {call: Add(*(k * names[b] for b, k in own.items())) for call, own in parted.items()}
    inside = {whole: Dummy() for whole in e.atoms(ExprWithLimits, Derivative, Subs)}
    formula = e.xreplace(inside | sums)
    if len(powers := _longest_combination(formula, names)) < 2:
        return None
    (first, k), *others = ((names[base], k) for base, k in powers.items())
    joined = Dummy("log")
    named = formula.xreplace({first: joined / k} | {name: S.Zero for name, _ in others})
    restored = named.xreplace({joined: k * first + Add(*(n * name for name, n in others))})
    if not are_equal(_with_flat_arguments(formula), _with_flat_arguments(restored)):
        return None
    back = {name: log(base) for base, name in names.items()} | {v: k for k, v in inside.items()}
    return named.xreplace(back), {joined: log(Mul(*(base**n for base, n in powers.items())))}


def _with_flat_arguments(e: Expr) -> Expr:
    calls = (call for call in parts_of(e, Function) if not isinstance(call, exp | Piecewise))
    arguments = {z for call in calls for z in call.args if isinstance(z, Expr)}
    return e.xreplace({z: flattened(z) for z in arguments})


def _parted(z: Expr) -> dict[Expr, Expr]:
    """The exponent of each prime in the numerical factor of z, and 1 for the rest."""
    number, rest = z.as_coeff_Mul(rational=True)
    if number < 0:
        return {z: S.One}
    primes = dict(prime_factors(number))
    return primes if rest == 1 else primes | {rest: S.One}


def _longest_combination(formula: Expr, names: dict[Expr, Dummy]) -> dict[Expr, Expr]:
    """The whole multiples of the logs in the sum that has most of them."""
    found = []
    for total in sorted(parts_of(formula, Add), key=default_sort_key):
        terms = total.as_coefficients_dict()
        powers = {base: terms[name] for base, name in names.items() if name in terms}
        if powers and all(k.is_Integer and abs(k) <= _HIGHEST_POWER for k in powers.values()):
            found.append(powers)
    powers = max(found, key=len, default={})
    symbolic = [k for base, k in powers.items() if symbols_in(base)]
    is_upright = symbolic[0] > 0 if symbolic else Mul(*(b**k for b, k in powers.items())) > 1
    return {base: k if is_upright else -k for base, k in powers.items()}
