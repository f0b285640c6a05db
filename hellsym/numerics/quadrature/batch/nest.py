"""Integrals and sums within one another, as formulas: their ranges, cuts and integrands."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple

import sympy
from sympy import (
    Basic,
    Derivative,
    Dummy,
    Expr,
    Function,
    Integral,
    Max,
    Min,
    Mul,
    Pow,
    S,
    Subs,
    Sum,
    Symbol,
    exp,
    gamma,
    log,
    polygamma,
    sqrt,
)

from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.expressions.private import to_mpmath
from hellsym.functions import Phi, is_analytic
from hellsym.functions.record import below, choose
from hellsym.numerics.arrays import on_arrays, with_errors
from hellsym.numerics.logarithm.reading import Stabiliser
from hellsym.numerics.quadrature.features import degree, features, unplaced_bumps
from hellsym.numerics.quadrature.hidden import EXACT_BITS, hidden_by_exact, numbers_in_exponents
from hellsym.numerics.quadrature.shapes import Group, slope, value_at, varies

_DWARFING = 300  # a logarithm
_HANDOVER, _HANDOVER_WIDTH = 20, 2  # in terms; Φ(−9.5) and exp(−2π²·2²) are both negligible


class NestedRange(NamedTuple):
    """A variable and its range."""

    x: Symbol
    lo: Expr
    hi: Expr
    discrete: bool


class Nest(NamedTuple):
    """Integrands, over axes of which the outermost is first, as functions of some symbols."""

    integrands: tuple[Expr, ...]
    axes: tuple[NestedRange, ...]
    symbols: tuple[Symbol, ...]
    mass: Expr | None = None
    """The integral of the last integrand, if that is known."""
    positive: frozenset[Symbol] = frozenset()
    """The symbols that are not negative at any of the points."""
    nodes: frozenset[Symbol] = frozenset()
    """The symbols that stand for the variables of outer axes."""
    holds_integrals: bool = False
    """Whether the integrands hold integrals or sums, apart from the axes."""
    needs_every_term: bool = False
    """Whether only sums that are added to their end can be trusted."""


def nest_of(group: Group, symbols: tuple[Symbol, ...]) -> Nest | None:
    """The integrands of a group, and after them the density that they carry, if any.

    An integral that is a factor of the integrand adds its axes, unless the density is without them.
    There is no nest if a range lacks an end, or if one symbol has two roles.
    """
    if any(len(ends) != 3 for e in group[0].atoms(Integral, Sum) for ends in e.limits):
        return None
    weights = [tuple(getattr(e, "weight", None) or ()) for e in group]
    densities, mass = weights[0][:1], next((w[1] for w in weights if w[1:]), None)
    axes: list[NestedRange] = []
    body, inner = S.One, group[0]
    while inner is not None:
        axes += [NestedRange(x, lo, hi, isinstance(inner, Sum)) for x, lo, hi in inner.limits[::-1]]
        body *= inner.function
        factors = () if group[1:] else Mul.make_args(body)
        inner = next((f for f in factors if _adds_axes(f, body, densities)), None)
        body = body if inner is None else body / inner
    if len({*symbols, *(axis.x for axis in axes)}) < len(symbols) + len(axes):
        return None
    return Nest((body, *(e.function for e in group[1:]), *densities), tuple(axes), symbols, mass)


def _adds_axes(factor: Expr, body: Expr, densities: tuple[Expr, ...]) -> bool:
    if not isinstance(factor, (Integral, Sum)) or symbols_in(body) & {*factor.variables}:
        return False
    if (body / factor).has(Integral, Sum):  # which would be worked out again at each inner node
        return False
    return all(symbols_in(density) & {*factor.variables} for density in densities)


@lru_cache(maxsize=512)
def within(
    nest: Nest, anchor: Expr, side: int, given: Literal["distance", "logarithm", "signed"]
) -> Nest:
    """The inner axes where the outermost variable is anchor + side·u.

    The last symbol is u, which is positive unless it is "signed"; or the "logarithm" of u. An
    affine part is taken from the anchor, so that x − anchor is u exactly, however small that is.
    """
    x = nest.axes[0].x
    symbol = Dummy("u", positive=True) if given == "distance" else Dummy("u", real=True)
    u = exp(symbol) if given == "logarithm" else symbol

    @cache
    def moved(e: Basic) -> Basic:
        if not varies(e, x):
            return e
        if isinstance(e, Expr) and (rate := slope(e, x)) is not None:
            return value_at(e, x, anchor) + side * rate * u
        if isinstance(e, (Integral, Sum, Derivative, Subs)):  # it binds variables of its own
            return substitute(e, {x: anchor + side * u})
        parts = [*map(moved, e.args)]
        if given == "logarithm" and isinstance(e, (log, Pow)):  # u would underflow inside these
            rest, power = parts[0].as_independent(symbol, as_Add=False)
            if isinstance(power, exp) and isinstance(e, log):
                return log(rest) + power.exp
            if isinstance(power, exp):
                return rest ** parts[1] * exp(power.exp * parts[1])
        return e.func(*parts)

    axes = (axis._replace(lo=moved(axis.lo), hi=moved(axis.hi)) for axis in nest.axes[1:])
    integrands = tuple(map(moved, nest.integrands))
    if given == "logarithm":
        integrands = tuple(_beyond_floats(e, symbol) for e in integrands)
    inner = nest._replace(integrands=integrands, axes=tuple(axes), mass=None)
    return inner._replace(symbols=(*nest.symbols, symbol), nodes=nest.nodes | {symbol})


def _beyond_floats(e: Expr, v: Symbol) -> Expr:
    """Where eᵛ dwarfs c, Γ(c + eᵛ) is Γ(eᵛ)·eᶜᵛ and ψ(c + eᵛ) is v. In a ratio, Γ(eᵛ) cancels."""
    common, rule = Dummy(), {}
    for call in e.atoms(gamma, polygamma):
        c = call.args[-1] - exp(v)
        if not varies(c, v) and call.args[:-1] in ((), (0,)):
            rule[call] = common * exp(c * v) if isinstance(call, gamma) else v
    constant, near = e.as_independent(v, as_Add=False)
    if not rule or (far := near.xreplace(rule)).has(common):
        return e
    return constant * choose((far, below(_DWARFING, v)), otherwise=near)


@lru_cache(maxsize=256)
def smoothly_parted(nest: Nest) -> list[Nest] | None:
    """A sum to infinity, as a short sum and an integral that takes over from it.

    The share of the integral rises like Φ. Terms that vary slowly then add up to their integral,
    by Poisson's summation formula. A known mass shows whether those of the density do.
    """
    if not nest.axes or nest.axes[1:] or nest.mass is None or may_hide_a_mode(nest):
        return None
    x, lo, hi, discrete = nest.axes[0]
    calls = sympy.Tuple(*nest.integrands).atoms(Function)
    rough = any(varies(call, x) and not is_analytic(call) for call in calls)
    if not (discrete and lo.is_Integer and hi is S.Infinity) or rough:
        return None
    z, end = (x - lo - _HANDOVER) / _HANDOVER_WIDTH, lo + 2 * _HANDOVER
    parts = {
        NestedRange(x, lo, end, True): Phi(-z),
        NestedRange(x, end, hi, False): S.One,
        NestedRange(x, lo + 1, end, False): Phi(z),
    }
    return [
        nest._replace(integrands=tuple(share * e for e in nest.integrands), axes=(axis,))
        for axis, share in parts.items()
    ]


@lru_cache(maxsize=512)
def cuts(nest: Nest) -> tuple[Expr, ...]:
    """Where the outermost range may have to be cut: at kinks, and at the modes of a mixture."""
    x, inner = nest.axes[0].x, nest.axes[1:]
    everything = sympy.Tuple(*nest.integrands, *(end for axis in inner for end in axis[1:3]))
    found = features(everything, x)
    free = {axis.x for axis in inner}.isdisjoint
    edges = [edge for z in found.edges for edge in _at_inner_ends(z, inner) if varies(edge, x)]
    modes = [*found.vertices, *(root for line in found.lines for root in _roots(line, x))]
    modes = [*dict.fromkeys(sympy.expand(mode) for mode in modes if free(symbols_in(mode)))]
    kinks = [root for edge in edges for root in _roots(edge, x)]
    return tuple(dict.fromkeys(kinks + (modes if len(modes) > 1 else [])))


def _at_inner_ends(edge: Expr, inner: tuple[NestedRange, ...]) -> Iterator[Expr]:
    """A kink that moves with inner variables is one in the outer where it meets their ends."""
    used = [axis for axis in reversed(inner) if varies(edge, axis.x)]
    for ends in product(*((axis.lo, axis.hi) for axis in used)):
        if not any(end.has(S.Infinity, S.NegativeInfinity, Max, Min) for end in ends):
            there = edge
            for axis, end in zip(used, ends, strict=True):
                there = substitute(there, {axis.x: end})
            yield from _at_inner_ends(there, inner) if used else [there]


def _roots(edge: Expr, x: Symbol) -> list[Expr]:
    """Those of a line or a parabola. The rule cannot settle across a kink that is not found."""
    if degree(edge, x) > 2:
        return []
    rate = derivative(edge, x)
    a, b, c = derivative(rate, x) / 2, value_at(rate, x, S.Zero), value_at(edge, x, S.Zero)
    if a == 0:
        return [-c / b] if b != 0 else []
    return [(side * sqrt(b**2 - 4 * a * c) - b) / (2 * a) for side in (-1, 1)]


@lru_cache(maxsize=512)
def hidden_by_numbers(nest: Nest) -> float:
    """The `hidden_depth` that is due to the numbers in the integrands."""
    numbers = numbers_in_exponents(sympy.Tuple(*nest.integrands))
    return hidden_by_exact(to_mpmath(number, EXACT_BITS) for number in numbers)


def may_hide_a_mode(nest: Nest) -> bool:
    """Whether a term of a sum may have a narrow peak at a place that no formula gives."""
    everything = sympy.Tuple(*nest.integrands)
    bumps = (bump for axis in nest.axes for bump in unplaced_bumps(everything, axis.x))
    # A ratio of Bessel functions, say, has no narrow peak; that takes an exponential.
    factors = (f for bump in bumps for f in Mul.make_args(bump))
    return any(isinstance(f, exp) or not f.as_base_exp()[1].is_Number for f in factors)


@lru_cache(maxsize=512)
def logs_and_signs(nest: Nest) -> Callable[..., Any]:
    """For a nest without axes: the logarithm of each integrand's size, and then each sign."""
    logs, signs = _stable(nest)
    return on_arrays([*logs, *signs], nest.symbols)


@lru_cache(maxsize=512)
def rounding(nest: Nest) -> Callable[..., Any]:
    """Each of those logarithms, with a bound on its rounding error."""
    return with_errors(_stable(nest)[0], nest.symbols)


@lru_cache(maxsize=512)
def _stable(nest: Nest) -> tuple[list[Expr], list[Expr]]:
    """A base under a fractional power is taken to be positive. Where it is not, nan results."""
    powers = sympy.Tuple(*nest.integrands).atoms(Pow)
    bases = {p.base for p in powers if not (p.exp.is_Integer or p.base.is_number)} | nest.positive
    passes = Stabiliser(lambda part: part in bases or bool(part.is_nonnegative), ())
    read = [*map(passes.read, nest.integrands)]
    # The constant factors go apart, or Γ(x + a) might be paired with Γ(a) in place of Γ(x).
    parts = (e.as_independent(*nest.symbols[-1:], as_Add=False) for e in read)
    return [passes.log(a) + passes.log(b) for a, b in parts], [*map(passes.sign, read)]
