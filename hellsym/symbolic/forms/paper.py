"""The last pass over a result: the form that a paper would print.

`tidy` factors, which is what further algebra needs. A reader wants the shortest form, and one that
keeps its digits in floats. So each sum is multiplied out and bracketed anew, error functions become
Φ, and two branches that mirror each other become one with an absolute value. Every step is an
identity wherever the formula is real, so no ranges are needed. An integrand is never multiplied
out: as a density times a square, it does not cancel.
"""

from contextlib import suppress
from functools import lru_cache
from itertools import islice, permutations

from sympy import (
    Abs,
    Add,
    Basic,
    Dummy,
    Expr,
    Ge,
    Gt,
    Le,
    Lt,
    Mul,
    Piecewise,
    Pow,
    S,
    default_sort_key,
    erfc,
    exp,
    log,
    sqrt,
)

from hellsym.expressions.calculus import (
    is_pointwise,
    is_rational,
    parts_of,
    size,
    symbols_in,
    with_replacements,
)
from hellsym.functions import Phi, PhiBetween
from hellsym.numerics.unevaluated import Integral, Sum, evaluable
from hellsym.symbolic.forms.brackets import bracketed, square_completed
from hellsym.symbolic.forms.logs import with_logs_joined
from hellsym.symbolic.forms.normal import NORMAL_FUNCTIONS, cancelling_sums, normal_spellings
from hellsym.symbolic.forms.summands import TooLong, are_equal, summands

_SHORT = 20  # leaves; a shorter formula is read at a glance in any form
_LONGEST = 3000  # leaves; a longer one is not worth the search
_LONG = 200  # leaves; the factors of a longer formula tell a reader nothing, so any gain is taken
_LONGEST_RESPELT = 100  # leaves; a longer formula is tried in one spelling of Φ only
_TAILS = (Phi, PhiBetween, erfc)
_RISK = 4  # leaves that a form may gain, to be rid of a power of a tail in a denominator
_GAIN = 0.9  # a factored form shows signs and zeros, so it gives way only to a clearly shorter one


@lru_cache(maxsize=1024)
def paper_form(e: Expr) -> Expr:
    """An equal formula that is short, and whose integrals and derivatives evaluate.

    >>> from sympy import erf
    >>> from sympy.abc import t
    >>> paper_form(exp(-t**2 / 2) / (1 + erf(t / sqrt(2))))
    exp(-t**2/2)/(2*Phi(t))
    """
    e = _normalisers_inside(evaluable(e))
    if size(e) > _LONGEST:
        return e
    e = _divided_root(e)
    if isinstance(e, Piecewise):
        cases = [(paper_form(value), condition) for value, condition in e.args]
        changed = any(new != old for (new, _), (old, _) in zip(cases, e.args, strict=True))
        return _branches_as_abs(Piecewise(*cases) if changed else e)
    if size(e) > _SHORT and (joined := with_logs_joined(e)):
        return paper_form(joined[0]).xreplace(joined[1])
    if not e.has(*NORMAL_FUNCTIONS):
        return _with_squares(_shortened(e, always=False))
    spelt = dict.fromkeys(islice(normal_spellings(e), None if size(e) <= _LONGEST_RESPELT else 1))
    forms = [e, *(_shortened(_under_the_root(form), always=True) for form in spelt)]
    stable = [with_replacements(form, cancelling_sums(form)) for form in forms]
    return _with_squares(min(stable, key=_length_and_risk))


def _normalisers_inside(e: Basic) -> Basic:
    """e⁻ᵗ·Σ tˣ/x! as one sum: apart, the two overflow long before their product does."""
    if not e.has(Integral, Sum) or isinstance(e, (Integral, Sum)):
        return e
    args = tuple(map(_normalisers_inside, e.args))
    e = e if args == e.args else e.func(*args)
    averages = (
        [factor for factor in Mul.make_args(e) if factor.has(Integral, Sum)] if e.is_Mul else []
    )
    if len(averages) != 1 or not isinstance(average := averages[0], (Integral, Sum)):
        return e
    from hellsym.numerics.logarithm.knowledge import is_steep  # few results come this far

    own = symbols_in(average) - {*average.variables}
    inside = [
        f for f in e.args if f is not average and is_steep(f) and set() < symbols_in(f) <= own
    ]
    whole = average.func(Mul(average.function, *inside), *average.limits) if inside else average
    others = (factor for factor in e.args if factor is not average and factor not in inside)
    return Mul(*others, average.with_weight(whole, lambda part: part))


def _divided_root(e: Expr) -> Expr:
    """√(aψ − 1)/√a as √(ψ − 1/a), where that is shorter."""
    factors = Mul.make_args(e)
    for top, bottom in permutations((f for f in factors if f.is_Pow), 2):
        if (
            top.exp is S.Half
            and bottom.exp == -S.Half
            and top.base.is_Add
            and bottom.base.is_Symbol
        ):
            root = sqrt(Add(*(term / bottom.base for term in top.base.args)))
            if size(root) < size(top) + size(bottom):
                return Mul(root, *(f for f in factors if f not in (top, bottom)))
    return e


def _length_and_risk(e: Expr) -> int:
    """The length, with a charge for each power of a tail, which underflows long before the tail."""
    powers = [power for power in e.atoms(Pow) if isinstance(power.base, _TAILS)]
    return size(e) + _RISK * sum(1 for power in powers if power.exp.is_Integer and power.exp < -1)


def _with_squares(e: Expr) -> Expr:
    """a² − 2ac + c² + 1 as (a − c)² + 1."""
    rules = {total: square_completed(total) for total in parts_of(e, Add) if is_rational(total)}
    return e.xreplace({old: new for old, new in rules.items() if size(new) < _GAIN * size(old)})


def _under_the_root(e: Expr) -> Expr:
    """√X/Φ as √(X/Φ²), so that Φ can divide the terms of X before either underflows."""
    factors = Mul.make_args(e)
    roots = [f for f in factors if f.is_Pow and f.exp is S.Half and f.base.has(Phi)]
    positive = [f for f in factors if isinstance(f, exp) or isinstance(f.as_base_exp()[0], Phi)]
    if len(roots) != 1 or not positive:
        return e
    others = (f for f in factors if f not in (*roots, *positive))
    return Mul(*others, sqrt(Mul(roots[0].base, *(f**2 for f in positive))))


@lru_cache(maxsize=2048)
def _shortened(e: Basic, always: bool) -> Basic:
    """``always`` multiplies out even a short sum, in which a new spelling may have to cancel."""
    if not e.args or is_rational(e) or (size(e) <= _SHORT and not always):
        return e
    if isinstance(e, Piecewise):
        return paper_form(e)
    if not is_pointwise(e):
        return e
    e = _with_parts_shortened(e, always)
    if not any(part.is_Add and not is_rational(part) for part in Mul.make_args(e)):
        return e
    apart, found = _with_logs_apart(e), []
    for powers_too in (False, True) if _has_powers_of_sums(e) else (False,):
        with suppress(TooLong):
            found.append(bracketed(summands(apart, powers_too)))
    if e.is_Mul or size(e) > _LONG:  # or each factor or term by itself
        found.append(e.func(*(_shortened(part, always) for part in e.args)))
    best = min(found, key=size, default=e)
    return best if size(best) <= (1 if always or size(e) > _LONG else _GAIN) * size(e) else e


def _with_parts_shortened(e: Expr, always: bool) -> Expr:
    """Shorten what multiplying out will not open: arguments, and the bases of powers."""
    if is_rational(e):
        return e
    inner = _with_parts_shortened if e.is_Add or e.is_Mul else _shortened
    if not is_pointwise(e) or e.is_Piecewise:
        return _shortened(e, always)
    args = tuple(inner(part, always) for part in e.args)
    return e if args == e.args else e.func(*args)


def _has_powers_of_sums(e: Expr) -> bool:
    if e.is_Add or e.is_Mul:
        return any(map(_has_powers_of_sums, e.args))
    return bool(
        e.is_Pow and e.exp.is_Integer and e.exp > 0 and e.base.is_Add and not is_rational(e)
    )


def _with_logs_apart(e: Expr) -> Expr:
    """log(u/v) as log(u) − log(v), where the formula holds those too, so that they are real."""
    logs = parts_of(e, log)
    rules = {}
    for each in logs:
        parts = [factor.as_base_exp() for factor in Mul.make_args(each.args[0])]
        if len(parts) > 1 and all(log(base) in logs for base, _ in parts):
            rules[each] = Add(*(k * log(base) for base, k in parts))
    return e.xreplace(rules) if rules and not e.has(Integral, Sum) else e


def _branches_as_abs(e: Expr) -> Expr:
    """f(u) where u ≥ 0 and f(−u) elsewhere is f(|u|), for a u that is linear in some symbol."""
    if not isinstance(e, Piecewise) or len(e.args) != 2 or e.has(Integral, Sum):
        return e
    (first, condition), (second, otherwise) = e.args
    if not isinstance(condition, Ge | Gt | Le | Lt) or otherwise is not S.true:
        return e
    u, w = condition.gts - condition.lts, Dummy()
    for symbol in sorted(symbols_in(u), key=default_sort_key):
        rest, term = u.as_independent(symbol, as_Add=True)
        if term not in (symbol, -symbol):
            continue
        sides = [
            f.xreplace({symbol: (side * w - rest) * term / symbol})
            for f, side in ((first, 1), (second, -1))
        ]
        with suppress(TooLong):
            if are_equal(*sides):
                folded = bracketed(summands(sides[0], False)).xreplace({w: Abs(u, evaluate=False)})
                return min(e, folded, key=size)
    return e
