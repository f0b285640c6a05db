"""One spelling for the normal distribution function, chosen to keep its digits.

erf(z), erfc(z), Φ(√2·z) and Φ(−√2·z) are linear in one another. A sum such as 1 + erf(z) or
erf(b) − erf(a) cancels in a tail, so a formula is written in the one function that the sum is.
"""

from collections.abc import Iterator

from sympy import Add, Basic, Expr, S, default_sort_key, erf, erfc, expand_mul, sqrt

from hellsym.functions import Phi, PhiBetween
from hellsym.symbolic.forms.summands import flattened, shortest

NORMAL_FUNCTIONS = (erf, erfc, Phi)


def spellings(e: Expr) -> list[Expr]:
    """``e`` in ways that have one function for each argument; they are not yet multiplied out.

    >>> from sympy.abc import t
    >>> spellings(t + erfc(t / sqrt(2)))
    [t + 2*Phi(-t), t - 2*Phi(t) + 2, t - erf(sqrt(2)*t/2) + 1]
    """
    linear = {call: _in_phi(call) for call in sorted(_calls(e), key=default_sort_key)}
    fixed: dict[Expr, Expr] = {}
    for _, total in sorted(_sums(e), key=lambda entry: not entry[0]):
        rules = _as_one_function(total.xreplace(linear))
        if rules.keys().isdisjoint(fixed):
            fixed |= rules
    phis = {phi for form in linear.values() for phi in _calls(form)}
    ways = (
        {phi: 1 - _phi(-phi.args[0]) for phi in phis},
        {},
        {phi: (1 + erf(shortest(flattened(phi.args[0] / sqrt(2))))) / 2 for phi in phis},
    )
    choices = ({call: form.xreplace(way | fixed) for call, form in linear.items()} for way in ways)
    return list(dict.fromkeys(e.xreplace(choice) for choice in choices))


def cancelling_sums(e: Expr) -> dict[Expr, Expr]:
    """Each sum in ``e`` that is a multiple of one probability, and that multiple.

    >>> from sympy.abc import t
    >>> cancelling_sums(1 / (1 + erf(t / sqrt(2))))
    {erf(sqrt(2)*t/2) + 1: 2*Phi(t)}
    """
    found = {}
    for _, total in _sums(e):
        linear = total.xreplace({call: _in_phi(call) for call in _calls(total)})
        if rules := _as_one_function(linear):
            found[total] = expand_mul(linear.xreplace(rules), deep=False)
    return found


def _calls(e: Basic) -> set[Expr]:
    """The outermost calls of normal functions."""
    if isinstance(e, NORMAL_FUNCTIONS):
        return {e}
    return {call for part in e.args for call in _calls(part)}


def _sums(e: Basic, closed: bool = False) -> Iterator[tuple[bool, Expr]]:
    """Each sum of normal functions, and whether it stands inside a power or a function."""
    if e.has(*NORMAL_FUNCTIONS) and not isinstance(e, NORMAL_FUNCTIONS):
        if e.is_Add:
            yield closed, e
        for part in e.args:
            yield from _sums(part, e.is_Pow or e.is_Function)


def _phi(z: Expr) -> Expr:
    return Phi(shortest(flattened(z)))


def _in_phi(call: Expr) -> Expr:
    """A call in terms of Φ(z), where z has no minus sign."""
    z = flattened({erf: sqrt(2), erfc: -sqrt(2)}.get(type(call), S.One) * call.args[0])
    phi = 1 - _phi(-z) if z.could_extract_minus_sign() else _phi(z)
    return 2 * phi - 1 if isinstance(call, erf) else 2 * phi if isinstance(call, erfc) else phi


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
    return bool(gap > 0) if gap.is_comparable else not gap.could_extract_minus_sign()
