"""Integrals and sums within one another, as formulas: their ranges, cuts and integrands."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import sympy
from sympy import Basic, Dummy, Expr, Integral, Max, Min, Mul, Pow, S, Sum, Symbol, exp, sqrt

from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.numerics.arrays import on_arrays, with_errors
from hellsym.numerics.logarithm import stable_log, stable_value
from hellsym.numerics.quadrature.features import degree, features
from hellsym.numerics.quadrature.near import Unreachable
from hellsym.numerics.quadrature.shapes import slope, value_at, varies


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


def nest_of(e: Integral | Sum, symbols: tuple[Symbol, ...]) -> Nest:
    """The integrand of ``e``, and after it the density that ``e`` carries, if any.

    An integral that is a factor of the integrand adds its axes, unless the density is without them.
    """
    densities = tuple((getattr(e, "weight", None) or ())[:1])
    axes: list[NestedRange] = []
    body, inner = S.One, e
    while inner is not None:
        axes += [NestedRange(x, lo, hi, isinstance(inner, Sum)) for x, lo, hi in inner.limits[::-1]]
        body *= inner.function
        inner = next((f for f in Mul.make_args(body) if _adds_axes(f, body, densities)), None)
        body = body if inner is None else body / inner
    if len({*symbols, *(axis.x for axis in axes)}) < len(symbols) + len(axes):
        raise Unreachable  # one symbol in two roles
    return Nest((body, *densities), tuple(axes), symbols)


def _adds_axes(factor: Expr, body: Expr, densities: tuple[Expr, ...]) -> bool:
    if not isinstance(factor, (Integral, Sum)) or symbols_in(body) & {*factor.variables}:
        return False
    if (body / factor).has(Integral, Sum):  # which would be worked out again at each inner node
        return False
    return all(symbols_in(density) & {*factor.variables} for density in densities)


@lru_cache(maxsize=512)
def within(nest: Nest, anchor: Expr, side: int, signed: bool = False) -> Nest:
    """The inner axes where the outermost variable is anchor + side·u, with u as the last symbol.

    An affine part is taken from the anchor, so that x − anchor is u exactly, however small that is.
    """
    x = nest.axes[0].x
    u = Dummy("u", real=True) if signed else Dummy("u", positive=True)

    def moved(e: Basic) -> Basic:
        if not varies(e, x):
            return e
        if isinstance(e, Expr) and (rate := slope(e, x)) is not None:
            return value_at(e, x, anchor) + side * rate * u
        if e.free_symbols != frozenset().union(*(part.free_symbols for part in e.args)):
            return substitute(e, {x: anchor + side * u})  # it binds variables of its own
        return e.func(*map(moved, e.args))

    axes = (axis._replace(lo=moved(axis.lo), hi=moved(axis.hi)) for axis in nest.axes[1:])
    return Nest(tuple(map(moved, nest.integrands)), tuple(axes), (*nest.symbols, u))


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


def may_hide_a_mode(nest: Nest) -> bool:
    """Whether a term of a sum may have a narrow peak at a place that no formula gives."""
    bumps = (
        (axis.x, bump) for axis in nest.axes for bump in features(nest.integrands[0], axis.x).bumps
    )
    # A ratio of Bessel functions, say, has no narrow peak; that takes an exponential.
    return any(
        not features(bump, x).vertices
        and any(isinstance(f, exp) or not f.as_base_exp()[1].is_Number for f in Mul.make_args(bump))
        for x, bump in bumps
    )


@lru_cache(maxsize=512)
def compiled(formulas: tuple[Expr, ...], symbols: tuple[Symbol, ...]) -> Callable[..., Any]:
    """`on_arrays`, remembered."""
    return on_arrays(formulas, symbols)


@lru_cache(maxsize=512)
def logs_and_signs(nest: Nest) -> Callable[..., Any]:
    """For a nest without axes: the logarithm of each integrand, and then the sign of each."""
    signs = (Mul(*map(_sign, Mul.make_args(e))) for e in nest.integrands)
    return on_arrays([*map(_logarithm, nest.integrands), *signs], nest.symbols)


@lru_cache(maxsize=512)
def rounding(nest: Nest) -> Callable[..., Any]:
    """The logarithm of the first integrand, and a bound on its rounding error."""
    return with_errors(_logarithm(nest.integrands[0]), nest.symbols)


@lru_cache(maxsize=512)
def _logarithm(e: Expr) -> Expr:
    return stable_log(e, _positive_parts(e))


def _positive_parts(e: Expr) -> Callable[[Expr], bool]:
    """A base under a fractional power is taken to be positive. Where it is not, nan results."""
    bases = {power.base for power in e.atoms(Pow) if not power.exp.is_Integer}
    return lambda part: (part in bases and not part.is_number) or bool(part.is_nonnegative)


def _sign(factor: Expr) -> Expr:
    """nan for a root of a negative number, which the logarithm of its size would hide."""
    base, k = factor.as_base_exp()
    if isinstance(factor, exp) or k.is_even or factor.is_positive:
        return S.One
    value = stable_value(base, _positive_parts(base))
    return Pow(sympy.sign(value, evaluate=False), k, evaluate=k is S.One)
