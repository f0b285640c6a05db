"""One spelling for each special function, so that what should cancel does.

Γ(z + n) and ψ(z + n) are written in terms of one member of their family: the first whose argument
is known to be positive. A result is then collected by its transcendental factors before it is
tidied, which keeps each factorisation small.
"""

from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import combinations
from math import factorial

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    Function,
    Pow,
    S,
    besseli,
    besselk,
    cos,
    erf,
    erfc,
    exp,
    gamma,
    hyper,
    log,
    lowergamma,
    pi,
    polygamma,
    sin,
    sqrt,
    uppergamma,
    zeta,
)

from hellsym.expressions.arithmetic import (
    add,
    divide,
    exponential,
    gamma_call,
    multiply,
    power,
    rebuilt,
    subtract,
)
from hellsym.expressions.calculus import derivative, is_pointwise, parts_of, size, symbols_in
from hellsym.expressions.private import raw_call
from hellsym.functions import DEFINITIONS, Phi
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.forms.exponents import with_related_logs_split
from hellsym.symbolic.forms.tidy import tidy, with_relatives_aligned
from hellsym.symbolic.integrals.terms import (
    Monomial,
    Summand,
    Terms,
    as_formula,
    collected,
    flat,
    is_natural,
    multiplied,
    single,
    times,
)
from hellsym.symbolic.integrals.zetas import with_zeta_derivatives
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.polynomials import compact
from hellsym.symbolic.signs.powers import logarithm, powers, product

_LONGEST_SHIFT = 30  # steps of a recurrence
_SHORT_SHIFT = 4  # steps that are always tried, in search of a positive argument


@remembered(maxsize=4096)
def _gamma_recurrence(z: Expr, domain: Domain) -> tuple[Expr, list[Expr], int]:
    """z₀, some factors and a sign, with Γ(z) = Γ(z₀)·Π factors^sign. A factor 0 is left out."""
    number, rest = _shift_and_rest(z)
    # A whole argument must not be moved to where Γ has a pole, as from Γ(6 − n) to Γ(−n).
    whole = rest is not S.Zero and domain.is_integer(z)
    # Γ(1 − k) serves for both signs of k, and has no pole at k = 0.
    least = int(not whole and number.is_Integer and rest.as_coeff_Mul()[0].is_negative)
    # Nor is Γ(9 − 9m) moved to where it has poles, as Γ(1 − 9m) has for m < 1.
    most = _LONGEST_SHIFT if whole else min(max(_SHORT_SHIFT, int(number) + 1), _LONGEST_SHIFT + 1)
    shifts = [number % 1 + k for k in range(least, most)]
    positive = (shift for shift in shifts if domain.sign(add(rest, shift)) == 1)
    shift = next(positive, number if whole else shifts[0])
    start, steps = add(rest, shift), int(number - shift)
    if abs(steps) > _LONGEST_SHIFT and (steps > 0 or rest is not S.Zero):
        return rest + number, [], 1
    between = [add(start, k) for k in range(min(steps, 0), max(steps, 0))]
    return start, [factor for factor in between if factor is not S.Zero], 1 if steps > 0 else -1


def _shift_and_rest(z: Expr) -> tuple[Expr, Expr]:
    """The number that is added in an argument, even if it has gone over a common denominator."""
    number, rest = flat(z).as_coeff_Add(rational=True)
    for below in (p.base for p in parts_of(rest, Pow) if p.base.is_Add and p.exp == -1):
        terms = {f: c for c, f in (term.as_coeff_Mul() for term in Add.make_args(rest))}
        shares = [divide(term, below).as_coeff_Mul() for term in below.args]
        if len(ratios := {terms.get(f, S.Zero) / c for c, f in shares}) == 1:
            hidden = ratios.pop()
            number, rest = number + hidden, add(rest, *(-hidden * c * f for c, f in shares))
    return number, rest


@remembered(maxsize=4096)
def gamma_of(z: Expr, domain: Domain) -> Expr:
    """Γ(z); at a pole, the residue."""
    start, factors, sign = _gamma_recurrence(z, domain)
    return multiply(gamma_call(gamma, start), *(power(factor, sign) for factor in factors))


@remembered(maxsize=4096)
def polygamma_of(n: int, z: Expr, domain: Domain) -> Expr:
    """ψ⁽ⁿ⁾(z); at a pole, the regular part."""
    start, factors, sign = _gamma_recurrence(z, domain)
    unit = (-1) ** n * factorial(n)
    if start not in (S.One, S.Half):
        value = polygamma(n, start) if start.is_Rational else raw_call(polygamma, S(n), start)
    elif n:
        value = -unit * zeta(n + 1) * (1 if start is S.One else 2 ** (n + 1) - 1)
    else:
        value = -S.EulerGamma - (0 if start is S.One else 2 * log(2))
    return add(value, *(multiply(sign * unit, power(factor, -n - 1)) for factor in factors))


def bessel_of(kind: type, order: Expr, z: Expr) -> Expr:
    """I or K in terms of the two lowest orders of its family; K of half-integer order in exp."""
    number, rest = flat(order).as_coeff_Add(rational=True)
    if kind is besselk and (rest.could_extract_minus_sign() or (rest is S.Zero and number < 0)):
        number, rest = -number, -rest
    start, steps = rest + number % 1, int(number // 1)
    if abs(steps) > _LONGEST_SHIFT:
        return kind(rest + number, z)
    if kind is besselk and start is S.Half:
        low = sqrt(pi / 2) * exp(-z) / sqrt(z)
        high = low * (1 + 1 / z)
    else:
        low, high = kind(start, z), kind(start + 1, z)
    sign = 1 if kind is besselk else -1
    for k in range(1, steps + 1):
        low, high = high, low + sign * 2 * (start + k) / z * high
    for k in range(0, steps, -1):
        low, high = high - sign * 2 * (start + k) / z * low, low
    return low


def in_standard_form(e: Expr, domain: Domain) -> Expr:
    """A raw result, as a paper would print it."""
    return _in_standard_form(e, domain.restricted(symbols_in(e)))


@remembered(maxsize=1024)
def _in_standard_form(e: Expr, domain: Domain) -> Expr:
    if known := _calls(e, Phi):
        e = e.xreplace({f: _erf_in_phi(f, known) for f in _calls(e, erf, erfc)})
    for first, second, rewrite in _COMPLEMENTS:
        if _calls(e, first) and _calls(e, second):
            e = e.replace(first, rewrite)
    e = with_relatives_aligned(e)
    quick = domain.without_slopes()  # the sign of the answer is not worth a long proof

    def gathered(raw: Expr) -> Expr:
        terms = _by_functions(with_related_logs_split(_with_calls_standard(raw, domain), domain))
        return tidy(as_formula(collected(_whole_powers_out(*t) for t in terms.items())), quick)

    e = gathered(with_zeta_derivatives(e) if _calls(e, zeta) else e)
    if (other := _duplicated(e)) != e:
        e = min(gathered(other), e, key=size)
    for identity in (_reflected, _pythagorean):
        if (other := identity(e)) != e:
            e = min(tidy(other, quick), e, key=size)
    return e


def _calls(e: Expr, *kinds: type) -> set[Expr]:
    """``e.atoms(*kinds)``, for kinds of function."""
    return {call for call in parts_of(e, Function) if isinstance(call, kinds)}


def _erf_in_phi(f: Expr, known: set[Expr]) -> Expr:
    """erf or erfc in terms of Φ, on the side on which Φ occurs already."""
    z = flat(sqrt(2) * f.args[0])
    lower = Phi(z) in known or (isinstance(f, erf) and Phi(-z) not in known)
    tail = 1 - Phi(z) if lower else Phi(-z)
    return 1 - 2 * tail if isinstance(f, erf) else 2 * tail


def _duplicated(e: Expr) -> Expr:
    """Legendre's Γ(2z) = 2^(2z−1) Γ(z) Γ(z + ½)/√π and its derivatives, where all three occur."""
    rules, found = {}, _calls(e, gamma, polygamma)
    for f in found:
        z = flat(multiply(S.Half, f.args[-1]))
        gaps = [multiply(2, subtract(g.args[-1], z)) for g in found]
        if {gap % 2 for gap in gaps if gap.is_Integer} != {0, 1}:
            continue
        low, high = (f.func(*f.args[:-1], half) for half in (z, z + S.Half))
        if isinstance(f, gamma):
            rules[f] = 2 ** (2 * z - 1) * low * high / sqrt(pi)
        else:
            rules[f] = (low + high) / 2 ** (f.args[0] + 1) + (log(2) if f.args[0] == 0 else 0)
    return e.xreplace(rules)


def _reflected(e: Expr) -> Expr:
    """Γ(z) Γ(1 − z) = π / sin(πz), and the derivatives of its logarithm."""
    rules, z = {}, Dummy()
    for f, g in combinations(sorted(_calls(e, gamma, polygamma), key=Basic.sort_key), 2):
        if f.args[:-1] != g.args[:-1] or add(f.args[-1], g.args[-1]) != 1:
            continue
        angle = flat(pi * f.args[-1])
        if isinstance(f, gamma):
            rules[g] = pi / (f * sin(angle))
        elif is_natural(n := f.args[0]):
            slope = reduce(derivative, [z] * n, cos(z) / sin(z))
            rules[g] = (-1) ** n * (f + pi ** (n + 1) * slope.xreplace({z: angle}))
    return e.xreplace(rules)


def _pythagorean(e: Expr) -> Expr:
    """sin² = 1 − cos², where both occur."""
    return e.xreplace({sin(*wave.args) ** 2: 1 - wave**2 for wave in _calls(e, cos)})


def _whole_powers_out(monomial: Monomial, c: Expr) -> Summand:
    """Move the squares of roots to the coefficient, where they can cancel."""
    roots = [(base, k // 1) for base, k in monomial if base.is_Add]
    return times(monomial, [(b, -k) for b, k in roots]), multiply(
        c, *(power(b, k) for b, k in roots)
    )


_COMPLEMENTS: list[tuple[type, type, Callable[..., Expr]]] = [
    (erf, erfc, lambda z: 1 - erfc(z)),
    (lowergamma, uppergamma, lambda a, z: gamma(a) - uppergamma(a, z)),
]


@remembered(maxsize=8192)
def _with_calls_standard(e: Expr, domain: Domain) -> Expr:
    if not parts_of(e, Function) or not is_pointwise(e):
        return e
    if not all(isinstance(part, Expr) for part in e.args):
        return e
    if type(e) in DEFINITIONS and (defined := DEFINITIONS[type(e)](*e.args)).has(gamma):
        return _with_calls_standard(defined, domain)
    args = [_with_calls_standard(part, domain) for part in e.args]
    if isinstance(e, gamma):
        return gamma_of(args[0], domain)
    if isinstance(e, polygamma) and args[0].is_Integer and args[0] >= 0:
        return polygamma_of(int(args[0]), args[1], domain)
    if isinstance(e, zeta) and len(args) == 2:
        start, factors, sign = _gamma_recurrence(args[1], domain)
        return zeta(args[0], start) - sign * Add(*(factor ** -args[0] for factor in factors))
    if isinstance(e, log) and domain.nonnegative(args[0]):
        return logarithm(args[0], domain)
    if isinstance(e, exp):
        return exponential(compact(args[0]) if args[0].has(Add) and not args[0].is_Add else args[0])
    if e.is_Function:
        args[-1] = flat(product(powers(args[-1], domain)))
    if isinstance(e, (besseli, besselk)):
        return bessel_of(type(e), *args)
    return e if args == list(e.args) else rebuilt(e, args)


@lru_cache(maxsize=8192)
def _is_additive(e: Expr) -> bool:
    """Whether ``e`` is a polynomial in roots, in Γ and 1/Γ, and in log, ψ, γ, ζ and ₚFq."""
    if isinstance(e.as_base_exp()[0], gamma):
        return bool(e.as_base_exp()[1].is_Integer)
    if e.is_Pow and e.base.is_Add and e.exp.is_Rational and e.exp.q == 2:
        return True
    if e.is_Pow and e.base.is_Add and e.is_number and e.exp != 2:
        return False  # the terms of a high power of a constant would only cancel
    if e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer and e.exp.p > 0):
        return any(map(_is_additive, e.args))
    return isinstance(e, (log, polygamma, zeta, hyper)) or e is S.EulerGamma


@lru_cache(maxsize=8192)
def _by_functions(e: Expr) -> Terms:
    if not _is_additive(e):
        return {frozenset(): e}
    if e.is_Add:
        return collected(term for part in e.args for term in _by_functions(part).items())
    if e.is_Pow and not is_natural(e.exp):
        return {single(*e.args): S.One}
    if e.is_Pow:
        return multiplied(_by_functions(e.base), _by_functions(power(e.base, e.exp - 1)))
    if not e.is_Mul:
        return {single(e): S.One}
    total: Terms = {frozenset(): multiply(*(part for part in e.args if not _is_additive(part)))}
    for part in filter(_is_additive, e.args):
        total = multiplied(total, _by_functions(part))
    return total
