"""One spelling for the normal distribution function, chosen to keep its digits.

erf(z), erfc(z), Φ(√2·z) and Φ(−√2·z) are linear in one another. A sum such as 1 + erf(z) or
erf(b) − erf(a) cancels in a tail, so a formula is written in the one function that the sum is.
"""

from collections.abc import Iterator
from functools import lru_cache

from sympy import Add, Basic, Expr, Mul, S, default_sort_key, erf, erfc, expand_mul, sqrt
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.expressions.calculus import with_replacements
from hellsym.functions import Phi, PhiBetween
from hellsym.symbolic.forms.summands import factored_if_shorter, flattened, outer_calls

NORMAL_FUNCTIONS = (erf, erfc, Phi)
_MOST_TERMS = 4  # of a sum that may be one probability


def normal_spellings(e: Expr) -> Iterator[Expr]:
    """``e`` in ways that have one function for each argument, the nearest to its own first.

    They are not yet multiplied out. Integrands have no say in the choice.

    >>> from sympy.abc import t
    >>> [*dict.fromkeys(normal_spellings(t + erfc(t / sqrt(2))))]
    [t + 2*Phi(-t), t - 2*Phi(t) + 2, t - erf(sqrt(2)*t/2) + 1]
    """
    linear = {call: _in_phi(call) for call in sorted(_calls(e), key=default_sort_key)}
    fixed: dict[Expr, Expr] = {}
    for _, total in sorted(_sums(e, in_integrands=False), key=lambda entry: not entry[0]):
        rules = _as_one_function(total.xreplace(linear))
        if rules.keys().isdisjoint(fixed):
            fixed |= rules
    phis = {
        call: min(_calls(form), key=default_sort_key)
        for call, form in linear.items()
        if _calls(form)
    }
    mirrored = {phi: 1 - _phi(-phi.args[0]) for phi in phis.values()}
    centred = {
        phi: (1 + erf(factored_if_shorter(flattened(phi.args[0] / sqrt(2))))) / 2
        for phi in mirrored
    }
    own = {
        phi: centred[phi]
        if isinstance(call, erf)
        else phi
        if linear[call] == phi
        else mirrored[phi]
        for call, phi in sorted(phis.items(), key=lambda entry: not isinstance(entry[0], erf))
    }
    for way in (own, mirrored, {}, centred):
        rules = {call: with_replacements(form, way | fixed) for call, form in linear.items()}
        yield with_replacements(e, rules)


def cancelling_sums(e: Expr) -> dict[Expr, Expr]:
    """Each sum in ``e`` that is a multiple of one probability, and that multiple.

    >>> from sympy.abc import t
    >>> cancelling_sums(1 / (1 + erf(t / sqrt(2))))
    {erf(sqrt(2)*t/2) + 1: 2*Phi(t)}
    """
    found = {}
    for _, total in set(_sums(e, in_integrands=True)):
        linear = total.xreplace({call: _in_phi(call) for call in _calls(total)})
        if rules := _as_one_function(linear):
            found[total] = expand_mul(linear.xreplace(rules), deep=False)
    return found


def _calls(e: Basic) -> frozenset[Expr]:
    return outer_calls(e, NORMAL_FUNCTIONS)


def _sums(e: Basic, in_integrands: bool, closed: bool = False) -> Iterator[tuple[bool, Expr]]:
    """Each short sum of normal functions, and whether it stands inside a power or a function."""
    if e.is_Add and len(e.args) <= _MOST_TERMS and 0 < len(_calls(e)) <= _MOST_TERMS:
        factors = (factor for term in e.args for factor in Mul.make_args(term))
        if all(isinstance(factor, NORMAL_FUNCTIONS) or not _calls(factor) for factor in factors):
            yield closed, e
    for part in e.args if in_integrands or not isinstance(e, ExprWithLimits) else ():
        yield from _sums(part, in_integrands, e.is_Pow or e.is_Function)


def _phi(z: Expr) -> Expr:
    return Phi(factored_if_shorter(flattened(z)))


@lru_cache(maxsize=1024)
def _in_phi(call: Expr) -> Expr:
    """A call in terms of Φ(z), where z has no minus sign."""
    z = flattened({erf: sqrt(2), erfc: -sqrt(2)}.get(type(call), S.One) * call.args[0])
    phi = 1 - _phi(-z) if z.could_extract_minus_sign() else _phi(z)
    return 2 * phi - 1 if isinstance(call, erf) else 2 * phi if isinstance(call, erfc) else phi


@lru_cache(maxsize=1024)
def _as_one_function(total: Expr) -> dict[Expr, Expr]:
    """If a sum is a multiple of one probability, rules that write its Φ in terms of that."""
    phis = sorted(_calls(total), key=default_sort_key)
    if not 0 < len(phis) <= 2:
        return {}
    terms = Add(*(expand_mul(term, deep=False) for term in Add.make_args(total)))
    parts = terms.as_coefficients_dict(*phis)
    if not {*phis} <= parts.keys() <= {S.One, *phis}:
        return {}
    first, last = phis[0], phis[-1]
    ratios = [parts.get(key, S.Zero) / parts[first] for key in (S.One, *phis[1:])]
    u, v = first.args[0], last.args[0]
    if ratios == [0]:
        return {first: first}
    if ratios == [-1]:
        return {first: 1 - _phi(-u)}
    if ratios == [0, -1]:
        lower, upper = (first, last) if _is_below(u, v) else (last, first)
        return {upper: lower + PhiBetween(*lower.args, *upper.args), lower: lower}
    if ratios == [-1, 1]:
        return {first: PhiBetween(*_phi(-v).args, u) + 1 - last, last: last}
    return {}


def _is_below(u: Expr, v: Expr) -> bool:
    """A guess, which decides only where a minus sign goes."""
    gap = flattened(v - u)
    if gap.is_comparable:
        return bool(gap > 0)
    negative = [term.could_extract_minus_sign() for term in Add.make_args(gap)]
    return 2 * sum(negative) <= len(negative)  # with a tie, as in b − a, the alphabet decides
