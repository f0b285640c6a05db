"""Sums of distribution functions, written in the tail where they do not cancel.

1 + erf(z), Γ(a) − Γ(a, z) and Φ(b) − Φ(a) are all linear in distribution functions F. Each F may be
exchanged for 1 − F̄, with F̄ its complement, and the exchanges that leave the least besides the
distribution functions are made. A difference F(b) − F(a) then chooses its tail at each point.
"""

from collections.abc import Callable
from itertools import combinations, product

from sympy import Add, Expr, Mul, S, default_sort_key, expand_mul

from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.record import below, choose
from hellsym.functions.switches import magnitude

_MOST = 6  # distribution functions in one sum: every choice of tails is tried

Coefficients = dict[Expr, Expr]
"""Of each distribution function; under the key 1, all else."""


def without_cancellation(total: Expr, read: Callable[[Expr], Expr]) -> Expr | None:
    """The sum in its better form, if it has one. ``read`` makes any other part stable."""
    if not has_tails(total):
        return None
    terms = Add.make_args(total)
    divisors = {f.base for t in terms for f in Mul.make_args(t) if _divides_by_tails(f)}
    divisor = divisors.pop() if len(divisors) == 1 else S.One
    weights = _linear(Add(*(term * divisor for term in terms)), read)
    rest = weights.pop(S.One, S.Zero)
    weights = {f: weight for f, weight in weights.items() if weight != 0}
    if len(weights) > _MOST:
        return None
    choices = product((False, True), repeat=len(weights))
    rest, weights = min((_exchanged(rest, weights, c) for c in choices), key=_leftover)
    parts, paired = _with_differences(weights)
    before, after = sum(not has_tails(term) for term in terms), _count(rest)
    if after > before or (0 < after == before and not paired):
        return None
    return Add(*(weight * part for weight, part in parts), rest) / read(divisor)


def has_tails(e: Expr) -> bool:
    """Whether a distribution function is reached through sums and products."""
    if e.is_Add or e.is_Mul:
        return any(map(has_tails, e.args))
    record = RECORDS.get(type(e))
    if record is None:
        return False
    stable = record.stable and record.stable(*e.args)
    return bool(record.complement or record.tails or (stable is not None and has_tails(stable)))


def _divides_by_tails(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp == -1 and has_tails(factor.base))


def _linear(e: Expr, read: Callable[[Expr], Expr]) -> Coefficients:
    if not has_tails(e):
        return {S.One: read(e)}
    if e.is_Add:
        found: Coefficients = {}
        for f, weight in (item for term in e.args for item in _linear(term, read).items()):
            if f != 1 and (other := _complement(f)) in found:
                found[S.One] = found.get(S.One, S.Zero) + weight
                f, weight = other, -weight
            found[f] = found.get(f, S.Zero) + weight
        return found
    if e.is_Mul:
        inner, *more = filter(has_tails, e.args)
        if more:
            return {S.One: read(e)}
        scale = read(Mul(*(factor for factor in e.args if factor is not inner)))
        return {f: scale * c for f, c in _linear(inner, read).items()}
    record = RECORDS[type(e)]
    if record.stable:
        return _linear(record.stable(*e.args), read)
    call = read(e)
    if type(call) is not type(e):
        return _linear(call, read)
    if record.complement:
        return {call: S.One}
    # The reader has already exchanged a function with an order, if that order is positive.
    return (
        _linear(record.tails(*call.args), read)
        if record.tails and not e.args[1:]
        else {S.One: call}
    )


def _complement(f: Expr) -> Expr:
    complement = RECORDS[type(f)].complement
    assert complement is not None
    return complement(*f.args)


def _exchanged(
    rest: Expr, weights: Coefficients, choice: tuple[bool, ...]
) -> tuple[Expr, Coefficients]:
    changed = {}
    for (f, weight), exchange in zip(weights.items(), choice, strict=True):
        changed[_complement(f) if exchange else f] = -weight if exchange else weight
        rest += weight if exchange else 0
    multiplied_out = expand_mul(rest, deep=False)
    return min(rest, multiplied_out, key=_count), changed


def _count(e: Expr) -> int:
    return 0 if e == 0 else len(Add.make_args(e))


def _leftover(form: tuple[Expr, Coefficients]) -> int:
    return _count(form[0])


def _with_differences(weights: Coefficients) -> tuple[list[tuple[Expr, Expr]], bool]:
    """Weights and what they multiply, with opposite weights joined; and whether any were."""
    left, parts = dict(weights), []
    for f, g in combinations(weights, 2):
        if f in left and g in left and left[f] + left[g] == 0:
            if left[f].could_extract_minus_sign():
                f, g = g, f
            parts.append((left.pop(f), _difference(f, g)))
            del left[g]
    return [*parts, *((weight, f) for f, weight in left.items())], bool(parts)


def _difference(f: Expr, g: Expr) -> Expr:
    """f − g, from whichever of the lower tails, the upper tails and the centre is nearest."""
    forms = [(f, g), (_complement(g), _complement(f))]
    (f, g), (above_g, above_f) = sorted(forms, key=lambda form: default_sort_key(form[0]))
    if not symbols_in(f - g):  # SymPy fails on a Piecewise whose conditions are mere numbers
        return f - g if (g - S.Half).is_negative else above_g - above_f
    centred = RECORDS[type(f)].centred
    if centred is None or type(f) is not type(g):
        return choose((f - g, below(g, S.Half)), otherwise=above_g - above_f)
    a, b = f.args[0], g.args[0]
    return choose(
        (centred(a) - centred(b), below(magnitude(a) + magnitude(b), 2)),
        (f - g, below(a + b, 0)),
        otherwise=above_g - above_f,
    )
