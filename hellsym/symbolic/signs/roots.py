"""All the places where a formula changes sign, or a refusal.

``sympy.solve`` may return only some roots. Here a formula is rewritten, step by step, as a
product with the same sign, until every factor is linear in x or free of it. Each step is an
equivalence, so no root is lost; where no step applies, the formula is refused.
"""

from collections.abc import Callable
from math import gcd

from sympy import (
    Add,
    Expr,
    LambertW,
    Mul,
    Rational,
    S,
    Symbol,
    acos,
    atan,
    cos,
    exp,
    log,
    oo,
    pi,
    sin,
    sqrt,
)

from hellsym.errors import Unsupported
from hellsym.expressions.arithmetic import divide, multiply, negate, power, subtract
from hellsym.expressions.calculus import gap, symbols_in
from hellsym.functions import DEFINITIONS, SMOOTH
from hellsym.symbolic.signs.bounds import gap_of_arguments, inside
from hellsym.symbolic.signs.polynomials import (
    HIGHEST_EXPONENT,
    coefficients,
    factorise,
    generators_with,
)
from hellsym.symbolic.signs.powers import exponentiated, logarithm
from hellsym.symbolic.signs.ranges import Ranges

_MOST_STEPS = 200
_MOST_PERIODS = 8


class Unsolved(Unsupported):
    """Not every root of a formula in a symbol is found.

    Proofs catch this far more often than users see it, so the message is written only when read.
    """

    def __str__(self) -> str:
        expr, x, *_ = self.args
        return (
            f"Cannot find and place every {x} at which {expr} is zero, so a break point might be "
            "missed. Write the places out with Piecewise or support=, or narrow the ranges."
        )


class _CutFirst(Unsolved):
    """The roots may be found once the range is cut where ``args[2]`` changes sign."""


def crossings(expr: Expr, x: Symbol, domain: Ranges) -> tuple[Expr, dict[Expr, int]]:
    """``lead`` and ``roots`` such that, on the domain, expr has the sign of lead·Π(x − r)^k.

    Poles count as roots. Some of the roots may lie outside the range of x.

    >>> from sympy.abc import t, x
    >>> from hellsym.symbolic.signs.domain import Domain
    >>> crossings(exp(x) - t, x, Domain({t: (S(0), oo), x: (-oo, oo)}))
    (1, {log(t): 1})
    """
    lead, roots = list[Expr](), dict[Expr, int]()
    pending = [(expr, 1)]
    for _ in range(_MOST_STEPS):
        if not pending:
            return Mul(*lead), roots
        formula, count = pending.pop()
        number, factors = factorise(formula)
        lead.append(number**count)
        for base, k in factors.items():
            k = abs(k) * count
            if x not in symbols_in(base):
                lead.append(base**k)
            elif (line := _line(base, x, domain)) is not None:
                lead.append(line[0] ** k)
                roots[line[1]] = roots.get(line[1], 0) + k
            elif base != expr and (sign := domain.sign(base)) is not None:
                lead.append(S(sign) ** k)
            else:
                pending += [(part, k) for part in _simpler_factors(base, x, domain)]
    raise Unsolved(expr, x)


def cut(expr: Expr, symbol: Symbol, domain: Ranges) -> Expr:
    """A place inside the range of ``symbol`` that helps to settle a sign: as a rule, a root.

    Raises ``Unsettled`` for a formula in the earlier symbols, if that must be cut first.
    """
    try:
        lead, roots = crossings(expr, symbol, domain)
    except _CutFirst as doubt:
        return cut(doubt.args[2], symbol, domain)
    lo, hi = domain.ranges[symbol]
    for root in roots:
        margins = gap(lo, root), gap(root, hi)
        if any(domain.nonnegative(-margin) for margin in margins):
            continue
        if all(domain.decide(margin) > 0 for margin in margins):
            return root
    domain.decide(lead)
    raise Unsolved(expr, symbol)


def _line(base: Expr, x: Symbol, domain: Ranges) -> tuple[Expr, Expr] | None:
    terms = coefficients(base, x) if generators_with(base, x) == [x] else None
    if terms is None or len(terms) != 2 or domain.decide(terms[1]) == 0:
        return None
    return terms[1], divide(negate(terms[0]), terms[1])


def _simpler_factors(base: Expr, x: Symbol, domain: Ranges) -> list[Expr]:
    """Simpler formulas whose product has the sign of an irreducible one."""
    for step in _STEPS:
        if (parts := step(base, x, domain)) is not None:
            return parts
    if (radical := _as_radical(base, x)) is not None:
        for term in (term for term in radical[:2] if domain.sign(term) is None):
            if x in symbols_in(term):
                raise _CutFirst(base, x, term)
            domain.decide(term)
    raise Unsolved(base, x)


def _by_definition(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    defined = [g for g in generators_with(base, x) if type(g) in DEFINITIONS]
    if not defined:
        return None
    return [base.xreplace({g: DEFINITIONS[type(g)](*g.args) for g in defined})]


def _by_monotony(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    plainer = gap_of_arguments(base, domain)
    return None if plainer is None else [plainer]


def _in_one_generator(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    """A polynomial in one generator g that is linear, quadratic, or a polynomial in gⁿ."""
    g, *others = generators_with(base, x)
    terms = None if others else coefficients(base, g)
    if terms is None:
        return None
    top, n = terms[-1], len(terms) - 1
    if domain.decide(top) == 0:
        return [Add(*(c * g**k for k, c in enumerate(terms[:-1])))]
    if n == 1:
        parts = _with_generator_undone(g, -terms[0] / top, x, domain)
        return None if parts is None else [top, *parts]
    inner = [k for k in range(1, n) if terms[k] != 0]
    if not inner:
        return [top, *_binomial(g, n, -terms[0] / top, domain)]
    if inner != [n / 2]:
        return None
    middle = terms[n // 2]
    discriminant = subtract(power(middle, 2), multiply(4, top, terms[0]))
    if not domain.nonnegative(discriminant) and domain.decide(discriminant) < 0:
        return [top]
    levels = [(-middle + side * sqrt(discriminant)) / (2 * top) for side in (1, -1)]
    return [top, *(part for c in levels for part in _binomial(g, n // 2, c, domain))]


def _binomial(g: Expr, n: int, level: Expr, domain: Ranges) -> list[Expr]:
    """gⁿ − level."""
    if n == 1:
        return [g - level]
    side = 1 if domain.nonnegative(level) else domain.decide(level)
    root = (side * level) ** Rational(1, n)
    if n % 2:
        return [g - side * root]
    return [g - root, g + root] if side > 0 else []


def _with_generator_undone(g: Expr, level: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    """g − level, with the outermost function of g undone."""
    if g.is_Pow:
        base, exponent = g.args
        if not domain.nonnegative(base):
            return None
        side = domain.decide(level)
        if side <= 0:
            return [base] if side == 0 else []
        if x not in symbols_in(exponent):
            return [exponent, base - level ** (1 / exponent)]
        return [exponent * log(base) - log(level)]
    function = SMOOTH.get(type(g))
    if function is None or any(x in symbols_in(arg) for arg in g.args[:-1]):
        return None
    z = g.args[-1]
    if function.periodic:
        return _cosine(z if type(g) is cos else z - pi / 2, level, domain)
    if function.inverse is None or not inside(z, function.domain, domain):
        return None
    lo, hi = function.values
    if lo is not -oo and domain.decide(level - lo) <= 0:
        return []
    if hi is not oo and domain.decide(level - hi) >= 0:
        return [S.NegativeOne]
    place = exponentiated(level, domain) if isinstance(g, log) else function.inverse(level)
    return [S(function.slope), z - place]


def _cosine(z: Expr, level: Expr, domain: Ranges) -> list[Expr] | None:
    """cos z − level, where z stays within a few periods."""
    if domain.decide(level + 1) < 0:
        return []
    if domain.decide(level - 1) > 0:
        return [S.NegativeOne]
    angle = acos(level)

    def within(periods: int) -> bool:
        reach = 2 * pi * periods - angle
        return inside(z, (-reach, reach), domain)

    if not (within(1) or within(_MOST_PERIODS)):
        return None
    periods = next(filter(within, range(1, _MOST_PERIODS + 1)))
    turns = range(1 - periods, periods)
    return [S.NegativeOne, *(z - 2 * pi * m + a for m in turns for a in (angle, -angle))]


def _as_one_wave(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    """a·cos z + b·sin z + c, as r·cos(z − φ) + c."""
    generators = generators_with(base, x)
    z = next((g.args[0] for g in generators if type(g) is cos), None)
    if z is None or set(generators) != {cos(z), sin(z)}:
        return None
    outer = coefficients(base, cos(z)) or []
    inner = (coefficients(outer[0], sin(z)) or []) if len(outer) == 2 else []
    if len(inner) != 2 or x in symbols_in(outer[1]):
        return None
    a, (c, b) = outer[1], inner
    if domain.sign(a) is None and domain.sign(b):
        a, b, z = b, a, pi / 2 - z
    if not (side := domain.decide(a)):
        return [b * sin(z) + c]
    parts = _cosine(z - atan(b / a), -side * c / sqrt(a**2 + b**2), domain)
    return None if parts is None else [S(side), *parts]


def _as_radical(base: Expr, x: Symbol) -> tuple[Expr, Expr, Expr] | None:
    """P, Q and R, if a formula is P + Q·√R."""
    root = next((g for g in generators_with(base, x) if g.is_Pow and g.exp is S.Half), None)
    if root is None or len(terms := coefficients(base, root) or []) != 2:
        return None
    return terms[0], terms[1], root.base


def _without_a_root(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    """P + Q·√R has the sign of the larger term, and the squares say which that is."""
    if (radical := _as_radical(base, x)) is None:
        return None
    rest, scale, radicand = radical
    excess, side = scale**2 * radicand - rest**2, domain.sign(scale)
    if side and domain.nonnegative(side * rest):
        return [S(side)]
    if side and domain.nonnegative(-side * rest):
        return [S(side), excess]
    return {1: [scale], -1: [rest]}.get(domain.sign(excess) or 0)


def _by_logarithms(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    """P − Q, with both positive products of powers, has the sign of log P − log Q."""
    generators = generators_with(base, x)
    others = [g for g in generators if not g.is_Symbol]
    if not others or not all((g.is_Pow or isinstance(g, exp)) and not g.has(log) for g in others):
        return None
    groups: dict[Expr, Expr] = {}
    for term in Add.make_args(base):
        constant, varying = term.as_independent(x, as_Add=False)
        groups[varying] = groups.get(varying, S.Zero) + constant
    if len(groups) != 2 or any(domain.sign(varying) != 1 for varying in groups):
        return None
    (first, a), (second, b) = groups.items()
    if domain.decide(a) * domain.decide(b) >= 0:
        return [a + b]
    side = domain.decide(a)
    return [S(side), logarithm(side * a * first, domain) - logarithm(-side * b * second, domain)]


def _by_lambert(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    """a·x + b + c·exp(kx) or a·x + b + c·log(x), where it is monotone."""
    others = [g for g in generators_with(base, x) if g != x]
    if len(others) != 1 or not isinstance(g := others[0], exp | log):
        return None
    terms, k = coefficients(base, g), g.args[0] / x
    if terms is None or len(terms) != 2 or x in symbols_in(k) or (isinstance(g, log) and k != 1):
        return None
    for (line, c), rate in ((terms, k), (terms[::-1], -k)):  # as it is, and divided by exp(kx)
        parts = coefficients(line, x) or []
        if len(parts) != 2 or x in symbols_in(c) or (isinstance(g, log) and rate != 1):
            continue
        b, a = parts
        if domain.sign(a * c * rate) == 1:
            if isinstance(g, log):
                return [a, x - c / a * LambertW(a / c * exp(-b / c))]
            return [a, x + b / a + LambertW(c * rate / a * exp(-rate * b / a)) / rate]
    return None


def _by_exponentials(base: Expr, x: Symbol, domain: Ranges) -> list[Expr] | None:
    """With whole multiples of n·log(sum), a formula f has the sign of exp(f/n) − 1."""
    logs = [g for g in generators_with(base, x) if isinstance(g, log)]
    lines = {g: coefficients(base, g) or [] for g in logs}
    whole = {g: c[1].p for g, c in lines.items() if len(c) == 2 and c[1].is_Integer}
    sums = {g for g in logs if g.args[0].is_Add}
    if not sums or not sums <= whole.keys() or any(domain.sign(g.args[0]) != 1 for g in logs):
        return None
    unit = gcd(*whole.values())
    if max(map(abs, whole.values())) > unit * HIGHEST_EXPONENT:
        return None
    return [exponentiated(base / unit, domain) - 1]


_STEPS: tuple[Callable[[Expr, Symbol, Ranges], list[Expr] | None], ...] = (
    _by_definition,
    _by_monotony,
    _in_one_generator,
    _as_one_wave,
    _by_lambert,
    _without_a_root,
    _by_logarithms,
    _by_exponentials,
)
