"""The form in which a paper would print a formula, by a few targeted rewrites.

``simplify`` is slow and changes between versions. Here gamma functions whose arguments differ by
whole numbers are aligned, everything is factored into positive bases so that what can cancel
does, and then sums and roots are regrouped where that is shorter.
"""

from collections.abc import Collection, Iterable
from itertools import permutations

import sympy as sp
from sympy import (
    Abs,
    Add,
    Derivative,
    Expr,
    Mul,
    Piecewise,
    S,
    Subs,
    Symbol,
    cos,
    exp,
    factorial,
    gamma,
    log,
    polygamma,
    sift,
    sin,
)
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from hellsym.expressions.arithmetic import (
    add,
    as_sympy,
    multiplied_out,
    multiply,
    rebuilt,
)
from hellsym.expressions.calculus import constant_and_rest, parts_of, size, symbols_in
from hellsym.expressions.private import raw_power
from hellsym.functions import DEFINITIONS
from hellsym.numerics.unevaluated import evaluable
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.exponents import with_exponents_aligned, with_related_logs_split
from hellsym.symbolic.forms.regroup import as_product, regrouped
from hellsym.symbolic.forms.summands import outer_calls
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.powers import Powers, logarithm, magnitude, powers, product

_RELATIVES = [
    ((exp,), (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)),
    ((sin, cos), (sp.tan, sp.cot, sp.sec, sp.csc)),
]
_LONGEST_SHIFT = 12  # steps of the recurrence of Γ
_LONGEST_OPENED = 30  # leaves; a longer argument is not multiplied out
_LONGEST = 600  # leaves; a longer sum takes seconds to factor, and is not read
_LONG = 80  # leaves; a longer fraction is tried term by term, a shorter one by denominators
_SHORT = 24  # leaves; up to here one fraction reads better than a shorter sum


@remembered(maxsize=4096)
def tidy(expr: Expr, domain: Domain) -> Expr:
    """An equal formula, factored, with no needless ``Abs`` or root of a square.

    >>> from sympy import oo, sqrt
    >>> from sympy.abc import t
    >>> domain = Domain({t: (1, oo)})
    >>> tidy(sqrt((1/(t - 1) + 1/(t + 1))**2), domain)
    2*t/(t**2 - 1)
    >>> tidy(gamma(t + 2) / gamma(t), domain)
    t*(t + 1)
    """
    if expr.is_Atom:
        return expr
    parts = _with_parts_tidied(with_relatives_aligned(expr), domain)
    inner = with_exponents_aligned(with_related_logs_split(parts, domain), domain)
    if inner.is_Add and _LONGEST < size(inner) < 2 * _LONGEST:  # its terms may be much shorter
        inner = min(inner, add(*(product(powers(term, domain)) for term in inner.args)), key=size)
    if size(inner) > _LONGEST:
        return multiply(*(tidy(f, domain) for f in inner.args)) if inner.is_Mul else inner
    factored = _regrouped_product(powers(_with_gammas_aligned(inner), domain), domain)
    if not inner.is_Add or size(factored) <= _SHORT:
        return factored

    def apart(terms: Iterable[Expr]) -> Expr:
        return Add(*(tidy(term, domain) for term in terms))

    forms = [factored]
    if size(factored) > min(size(inner), _LONG):
        forms.append(apart(inner.args))
    groups = sift(inner.args, _denominators) if size(factored) <= _LONG else {}
    if 1 < len(groups) < len(inner.args):
        fractions = apart(add(*terms) for terms in groups.values())
        forms += [fractions] if _much_shorter(fractions, factored) else []
    return min(forms, key=size)


def _denominators(term: Expr) -> frozenset[Expr]:
    """The sums by which a term is divided."""
    return frozenset(base for base, k in factorise(term)[1].items() if k < 0 and base.is_Add)


def raised(expr: Expr, exponent: Expr, domain: Domain) -> Expr:
    """A power of a positive formula, tidily."""
    if exponent == 1:
        return expr
    factored = tidy(raw_power(expr, as_sympy(exponent)), domain)
    return expr**exponent if expr.is_Add and _much_shorter(expr, factored) else factored


def _much_shorter(sum_: Expr, factored: Expr) -> bool:
    return size(factored) > max(_SHORT, size(sum_) * 3 // 2)


def proportional(expr: Expr, symbols: Collection[Symbol], domain: Domain) -> Expr:
    """A positive formula without its factors that are free of the symbols."""
    factors = powers(_with_gammas_aligned(_with_parts_tidied(expr, domain)), domain)
    # A constant of unknown sign must stay if the sign of the rest is unknown too.
    signless = all(
        domain.nonnegative(b) or k.is_even
        for b, k in factors.items()
        if symbols_in(b).intersection(symbols)
    )
    kept: Powers = {}
    for base, k in factors.items():
        if symbols_in(base).isdisjoint(symbols) and (
            signless or domain.nonnegative(base) or not k.is_odd
        ):
            terms = Add.make_args(multiplied_out(k))
            varying = [term for term in terms if not symbols_in(term).isdisjoint(symbols)]
            k = k if len(varying) == len(terms) else Add(*varying)
        if k is not S.Zero:
            kept[base] = k
    factored = _regrouped_product(kept, domain)
    base, k = expr.as_base_exp()
    if base.is_Add and _much_shorter(expr, factored):
        constants = (term.as_independent(*symbols, as_Add=False)[0] for term in base.args)
        constant = min((c for c in constants if domain.sign(c) == 1), key=size, default=None)
        if constant is not None and not symbols_in(k):
            return Add(*(term / constant for term in base.args)) ** k
    numbers, rest = constant_and_rest(factored, *symbols_in(factored))
    return rest if symbols_in(factored) and domain.sign(numbers) == 1 else factored


@remembered(maxsize=4096)
def _with_parts_tidied(expr: Expr, domain: Domain, summed: bool = False) -> Expr:
    """Tidy the arguments of functions, and split the roots that are ``summed``."""
    if expr.is_Atom or not isinstance(expr, Expr):
        return expr
    if isinstance(expr, ExprWithLimits | Piecewise | Derivative | Subs):
        return evaluable(expr)
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        args = [_with_parts_tidied(arg, domain, summed or expr.is_Add) for arg in expr.args]
    elif expr.is_Pow or isinstance(expr, Abs | exp):
        args = [_with_parts_tidied(arg, domain) for arg in expr.args]
        rebuild = magnitude if isinstance(expr, Abs) else expr.func
        power = rebuild(*args) if args != list(expr.args) else expr
        if not summed:
            return power
        factors = powers(power, domain)
        # Factoring parts exp(a + b·z) into two exponentials, and so would hide a predictor.
        is_parted = any(base.is_Add and len(parts_of(base, exp)) > 1 for base in factors)
        return product(regrouped(factors, domain) if is_parted else factors)
    elif isinstance(expr, log):
        z = _with_parts_tidied(expr.args[0], domain)
        return logarithm(z, domain) if domain.nonnegative(z) else log(z)
    elif isinstance(expr, sp.sign) and (sign := domain.sign(expr.args[0])) is not None:
        return S(sign)
    else:
        args = [_shortest_form(arg, domain) if isinstance(arg, Expr) else arg for arg in expr.args]
    return expr if args == list(expr.args) else rebuilt(expr, args)


def _shortest_form(expr: Expr, domain: Domain) -> Expr:
    """An argument or an exponent: as it is, factored or multiplied out."""
    if size(expr) <= 2:
        return expr
    forms = [expr, tidy(expr, domain)]
    if size(expr) < _LONGEST_OPENED and expr.has(Add):
        forms.append(multiplied_out(expr))
    return min(forms, key=size)


def with_relatives_aligned(expr: Expr) -> Expr:
    """Beside exp, write tanh and its like in exp; beside sin and cos, tan and double angles."""
    if not parts_of(expr, TrigonometricFunction, HyperbolicFunction):
        return expr
    for basic, derived in _RELATIVES:
        if (found := outer_calls(expr, derived)) and outer_calls(expr, basic):
            expr = expr.xreplace({f: DEFINITIONS[type(f)](*f.args) for f in found})
    waves = outer_calls(expr, (sin, cos))
    pairs = ((f, g.args[0]) for f, g in permutations(waves, 2) if isinstance(f, sin))
    rules = {f: 2 * sin(z) * cos(z) for f, z in pairs if f.args[0] == 2 * z}
    return expr.xreplace(rules) if rules else expr


def _with_gammas_aligned(expr: Expr) -> Expr:
    """Write Γ(z + n), and its logarithmic derivatives, in terms of the lowest that occurs."""
    families: dict[tuple[object, ...], dict[Expr, Expr]] = {}
    for f in outer_calls(expr, (gamma, polygamma)):
        shift, rest = f.args[-1].as_coeff_Add()
        families.setdefault((f.func, f.args[:-1], rest, shift % 1), {})[shift] = f
    rules = {}
    for family in families.values():
        lowest = family[least := min(family)]
        z = lowest.args[-1]
        for shift, f in family.items():
            if not 0 < (steps := int(shift - least)) <= _LONGEST_SHIFT:
                continue
            if isinstance(f, gamma):
                rules[f] = lowest * Mul(*(z + k for k in range(steps)))
            else:
                m = f.args[0]
                rules[f] = lowest - factorial(m) * Add(
                    *((-z - k) ** (-m - 1) for k in range(steps))
                )
    return expr.xreplace(rules) if rules else expr


def _regrouped_product(factors: Powers, domain: Domain) -> Expr:
    short = {base: _shortest_form(k, domain) for base, k in factors.items()}
    found = regrouped(short, domain).items()  # this may add terms to an exponent
    return as_product({b: k if k == short.get(b) else _shortest_form(k, domain) for b, k in found})
