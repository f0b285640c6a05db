"""Cutting a formula at its break points.

``resolve`` rewrites a formula on a domain where none of its conditions changes: it picks the
branch of each ``Piecewise``, ``Abs`` or ``Max``, and makes sure that no base of a power and no
argument of a function reaches a singular value. Each of these is a question of sign, and where
one is not settled the range of x is cut at a root. What is left is analytic inside each piece.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, S, Symbol, oo
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.arithmetic import add, multiply, negate, power, rebuilt, subtract
from hellsym.expressions.calculus import by_any_part, gap, size, substitute, symbols_in
from hellsym.functions import DEFINITIONS, NORMALISERS, SMOOTH
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.signs.domain import Domain, Unsettled
from hellsym.symbolic.signs.polynomials import factorise
from hellsym.symbolic.signs.powers import powers, product
from hellsym.symbolic.signs.roots import cut
from hellsym.symbolic.signs.sets import TRUE_FOR
from hellsym.symbolic.signs.zero import is_opaque

MOST_PIECES = 1000
_LONGEST_DEFINITION = 30  # leaves, beyond those of the arguments


class Piece(NamedTuple):
    """A formula that is analytic on (lo, hi); for a discrete x, on the integers of [lo, hi]."""

    lo: Expr
    hi: Expr
    formula: Expr


@remembered(maxsize=1024)
def pieces(
    expr: Expr, x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool = False
) -> tuple[Piece, ...]:
    """The smooth pieces of a formula, from left to right.

    Raises ``Unsettled`` where their order depends on the other symbols.

    >>> from sympy.abc import t, x
    >>> for piece in pieces(sp.Max(1 - abs(x - t), 0), x, -oo, oo, Domain({t: (-oo, oo)})):
    ...     print(*piece, sep=" | ")
    -oo | t - 1 | 0
    t - 1 | t | -t + x + 1
    t | t + 1 | t - x + 1
    t + 1 | oo | 0
    """
    found: list[Piece] = []
    pending = [(lo, hi)]
    while pending:
        lo, hi = pending.pop()
        if discrete and lo == hi:
            found.append(Piece(lo, hi, resolve(substitute(expr, {x: lo}), domain)))
            continue
        inside = within(x, lo, hi, domain, discrete)
        try:
            found.append(Piece(lo, hi, resolve(expr, inside, x)))
        except Unsettled as doubt:
            if x not in symbols_in(doubt.expr):
                raise
            if len(found) + len(pending) > MOST_PIECES:
                raise Unsupported(f"The density has more than {MOST_PIECES} pieces.") from None
            root = cut(doubt.expr, x, inside)
            parts = _integer_parts(lo, root, hi, domain) if discrete else [(lo, root), (root, hi)]
            pending += reversed(parts)
    return tuple(found)


def within(x: Symbol, lo: Expr, hi: Expr, domain: Domain, discrete: bool = False) -> Domain:
    """The domain, with x inside one piece."""
    return domain.extended(x, lo - 1, hi + 1, True) if discrete else domain.extended(x, lo, hi)


@lru_cache(maxsize=1024)
def centred(piece: Piece, x: Symbol, discrete: bool = False) -> tuple[Piece, Expr]:
    """The piece with x measured from the origin that shortens its formula most, and that origin.

    The formula is then quicker to work on, and the rows of a regression share the work.

    >>> from sympy.abc import t, x
    >>> centred(Piece(t, oo, sp.exp(t - x)), x)
    (Piece(lo=0, hi=oo, formula=exp(-x)), t)
    """
    sums = () if discrete else (s for s in sp.preorder_traversal(piece.formula) if s.is_Add)
    turned = (s if x in s.args else negate(s) for s in sums if x in s.args or negate(x) in s.args)
    roots = dict.fromkeys(subtract(x, s) for s in turned)
    shifted = {S.Zero: piece.formula} | {
        root: substitute(piece.formula, {x: add(x, root)})
        for root in roots
        if x not in symbols_in(root)
    }
    origin = min(shifted, key=lambda root: size(shifted[root]))
    lo, hi = (end if end in (oo, -oo) else subtract(end, origin) for end in piece[:2])
    return Piece(lo, hi, shifted[origin]), origin


def _integer_parts(lo: Expr, root: Expr, hi: Expr, domain: Domain) -> list[tuple[Expr, Expr]]:
    if domain.is_integer(root):
        parts = [(lo, root - 1), (root, root), (root + 1, hi)]
    elif symbols_in(root):
        raise Unsupported(
            f"The discrete density changes its formula at {root}, which is not a fixed whole "
            "number. Give its symbols values, declare them with integer=, or use the continuous "
            "model."
        )
    else:
        parts = [(lo, root // 1), (root // 1 + 1, hi)]
    return [(a, b) for a, b in parts if domain.nonnegative(b - a) or domain.decide(b - a) >= 0]


def resolve(expr: Expr, domain: Domain, x: Symbol | None = None) -> Expr:
    """The analytic formula that ``expr`` equals on the domain, or ``Unsettled``."""
    if expr.is_Atom or isinstance(expr, sp.Tuple) or is_opaque(expr):
        return expr
    if isinstance(expr, sp.Piecewise):
        for value, condition in expr.args:
            if _holds(condition, domain, x):
                return resolve(value, domain, x)
        return S.Zero
    varying = x in symbols_in(expr)
    if isinstance(expr, ExprWithLimits) and not varying:
        return expr
    if expr.is_Mul:  # an indicator may switch off a factor that has no meaning here
        switches = [f for f in expr.args if f.has(sp.Piecewise, sp.Heaviside, sp.sign, sp.Max)]
        if any(resolve(switch, domain, x) is S.Zero for switch in switches):
            return S.Zero
        for arg in expr.args:  # SymPy writes I(−z) with powers that are not real: refuse it first
            if isinstance(arg, sp.besseli):
                resolve(arg, domain, x)
    kind = type(expr)
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or _is_known(expr, varying)):
        raise Unsupported(
            f"The engine does not know where {expr} is smooth, so it cannot find the break "
            "points. Write the density with Piecewise and elementary, gamma, error or Bessel "
            "functions."
        )
    args = [resolve(arg, domain, x) for arg in expr.args]
    if kind in _BRANCHES:
        return _BRANCHES[kind](domain, *args)
    if kind in DEFINITIONS and (varying or (symbols_in(expr) and not _is_elementary(expr))):
        defined = DEFINITIONS[kind](*args)
        # At a whole order SymPy writes γ as a long sum, which cancels.
        if varying or size(defined) < _LONGEST_DEFINITION + 2 * size(expr):
            return resolve(defined, domain, x)
    if expr.is_Pow:
        return _power(args[0], args[1], domain, x)
    even_in_order = kind is sp.besselk or (kind is sp.besseli and domain.is_integer(args[0]))
    if even_in_order and x in symbols_in(args[0]):
        args[0] = _magnitude(domain, args[0])
    if kind in SMOOTH and varying and not (kind is sp.besseli and args[0].is_Integer):
        _check_argument(expr, args, domain, x)
    return expr if args == list(expr.args) else rebuilt(expr, args)


def _is_known(expr: Expr, varying: bool) -> bool:
    if type(expr) in _BRANCHES or type(expr) in DEFINITIONS or type(expr) in SMOOTH:
        return True
    return not varying and (isinstance(expr, NORMALISERS) or bool(expr.is_number))


def _is_elementary(expr: Expr) -> bool:
    return type(expr).__module__.startswith("sympy.functions.elementary")


def _magnitude(domain: Domain, z: Expr) -> Expr:
    if domain.nonnegative(z):
        return z
    return multiply(-1 if domain.nonnegative(negate(z)) else domain.decide(z), z)


def _extreme(side: int) -> Callable[..., Expr]:
    def branch(domain: Domain, *args: Expr) -> Expr:
        def better(a: Expr, b: Expr) -> Expr:
            wins = domain.nonnegative(side * (a - b)) or side * domain.decide(a - b) >= 0
            return a if wins else b

        return reduce(better, args)

    return branch


_BRANCHES: Mapping[type, Callable[..., Expr]] = {
    sp.Abs: _magnitude,
    sp.sign: lambda domain, z: S(domain.decide(z)),
    sp.Heaviside: lambda domain, z, middle=S.Half: (S.Zero, middle, S.One)[domain.decide(z) + 1],
    sp.KroneckerDelta: lambda domain, a, b: S.Zero if domain.decide(a - b) else S.One,
    sp.Max: _extreme(1),
    sp.Min: _extreme(-1),
    sp.re: lambda _, z: z,
    sp.im: lambda _, z: S.Zero,
    sp.conjugate: lambda _, z: z,
}


def _holds(condition: Basic, domain: Domain, x: Symbol | None) -> bool:
    if isinstance(condition, BooleanAtom):
        return bool(condition)
    if condition.is_Relational:
        difference = resolve(subtract(condition.lhs, condition.rhs), domain, x)
        if condition.rel_op in ("==", "!=") and x in symbols_in(difference) - domain.integers:
            return domain.is_zero(difference) is (condition.rel_op == "==")
        signs, wanted = domain.signs(difference), TRUE_FOR[condition.rel_op]
        if signs & wanted and signs & ~wanted:
            raise Unsettled(difference)
        return bool(signs & wanted)
    if isinstance(condition, sp.And | sp.Or):
        # A part in fewer symbols may guard another, as a > 0 guards t < √a, so it is asked first.
        parts = sorted(condition.args, key=lambda part: len(symbols_in(part)))
        truths = (partial(_holds, part, domain, x) for part in parts)
        return bool(by_any_part(condition, truths, (Unsettled, InvalidModel)))
    if isinstance(condition, BooleanFunction):
        return bool(condition.func(*(_holds(part, domain, x) for part in condition.args)))
    if isinstance(condition, sp.Contains) and hasattr(condition.args[1], "as_relational"):
        return _holds(condition.args[1].as_relational(condition.args[0]), domain, x)
    raise Unsupported(f"Cannot read the condition {condition}. Write it with <, <=, > or >=.")


def _power(base: Expr, exponent: Expr, domain: Domain, x: Symbol | None) -> Expr:
    whole = domain.is_integer(exponent)
    if whole and base is not S.Zero and (x not in symbols_in(base) or domain.nonnegative(exponent)):
        return power(base, exponent)
    if base is S.Zero:
        return (S.ComplexInfinity, S.One, S.Zero)[domain.decide(exponent) + 1]
    if not symbols_in(base) and domain.nonnegative(base):
        return power(base, exponent)
    signed = domain.sign(base) in (1, -1)
    if whole and signed:
        return power(base, exponent)
    factors = factorise(base)[1]
    for factor, k in factors.items():
        varying = not signed and x in symbols_in(factor)
        if (varying and (k > 0 or not whole)) or (k % 2 == 0 and not whole):
            domain.decide(factor)  # √(t²) has a corner too
    if whole:
        return power(base, exponent)
    if not domain.nonnegative(base) and domain.decide(base) < 0:
        raise InvalidModel(
            f"{base**exponent} is not real{_where(domain, base)}, where {base} is negative. "
            "Narrow the support or the ranges, or use Abs."
        )
    factors = {factor: k for factor, k in factors.items() if not isinstance(factor, sp.exp)}
    zeros = sum(abs(k) for factor, k in factors.items() if x in symbols_in(factor))
    # A sum is not multiplied out for the sake of a denominator: that would bury a predictor.
    squares = (k for k in factors.values() if k % 2 == 0 and (k > 0 or not base.is_Add))
    if zeros > 1 or any(squares):
        # Show each zero as a factor, so that nothing cancels beside it.
        return product(powers(sp.Pow(base, exponent, evaluate=False), domain))
    return power(base, exponent)


def _check_argument(expr: Expr, args: list[Expr], domain: Domain, x: Symbol | None) -> None:
    *others, z = args
    function = SMOOTH[type(expr)]
    margins = [gap(function.domain[0], z), gap(z, function.domain[1])]
    if any(x in symbols_in(other) for other in others):
        if function.large_order is None:
            raise Unsupported(f"The engine does not know how {expr} varies with {x} in its order.")
        margins += function.orders(*others)
    for margin in margins:
        if domain.decide(margin) > 0:
            continue
        if type(expr) in (sp.log, sp.asin, sp.erfinv, sp.erfcinv):
            raise InvalidModel(
                f"{expr} is not real{_where(domain, z)}. Narrow the support or the ranges."
            )
        raise Unsupported(
            f"The engine knows {expr} only where {margin} > 0, which fails{_where(domain, z)}. "
            "Narrow the support or the ranges."
        )


def _where(domain: Domain, expr: Expr) -> str:
    present = symbols_in(expr)
    ranges = [f"{lo} < {s} < {hi}" for s, (lo, hi) in domain.ranges.items() if s in present]
    return f" for {' and '.join(ranges)}" if ranges else ""
