"""What the formula of an integrand tells before it is sampled: its kinks, and where it may peak."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from sympy import (
    Abs,
    Add,
    Basic,
    Dummy,
    Expr,
    Heaviside,
    KroneckerDelta,
    Max,
    Min,
    Mul,
    Pow,
    Rational,
    S,
    Symbol,
    atan,
    exp,
    log,
    sign,
)

from hellsym.expressions.arithmetic import divide, multiply
from hellsym.expressions.calculus import derivative
from hellsym.numerics.closures import Evaluator
from hellsym.numerics.quadrature.integrand import AnchoredPlace, MappedIntegrand
from hellsym.numerics.quadrature.shapes import is_steep, slope, value_at, varies
from hellsym.numerics.quadrature.survey import ORIGIN, peaks

_NARROW = 0.05  # the width in s of a peak that could lie unseen on the slope of another
_ROOT_GRID = [ORIGIN + math.sinh(k / 40) for k in range(-160, 161)]


class Features(NamedTuple):
    edges: tuple[Expr, ...]
    """At their zeros the integrand is not smooth."""
    bumps: tuple[Expr, ...]
    """Terms of sums, and their reciprocals, that may take the lead on a short stretch only."""
    vertices: tuple[Expr, ...]
    """Where its quadratic parts turn, as those of a normal or a Cauchy density do at the mode."""
    lines: tuple[Expr, ...]
    """Affine arguments of functions in sums: Φ(z) and 1/(1 + eᶻ) do all their rising near z = 0."""


@lru_cache(maxsize=512)
def features(e: Expr, x: Symbol) -> Features:
    edges: list[Expr] = []
    bumps: list[Expr] = []
    dips: list[Expr] = []
    vertices: list[Expr] = []
    lines: list[Expr] = []

    def visit(part: Basic, summed: bool) -> None:
        if not varies(part, x) or hasattr(part, "limits"):
            return
        if part.is_Relational or isinstance(part, (Max, Min, KroneckerDelta)):
            edges.extend(a - b for a, b in combinations(part.args, 2))
        elif isinstance(part, (Abs, sign, Heaviside)):
            edges.append(part.args[0])
        elif isinstance(part, log) or (part.is_Pow and not (part.exp.is_Integer and part.exp > 0)):
            factors = Mul.make_args(part.args[0])
            edges.extend(z for z in factors if slope(z, x) is not None)
            dips.extend(divide(1, z) for z in factors if z.is_Add and degree(z, x) == 2)
        elif part.is_Add:
            bumps.extend(bump for term in part.args for bump in _bumps(term, x))
        if degree(part, x) == 2 and (rate := slope(line := derivative(part, x), x)):
            vertices.append(_root(line, x, rate))
        if (
            summed
            and part.is_Function
            and (is_steep(part, x) or isinstance(part, atan))
            and slope(part.args[-1], x)
        ):
            lines.append(part.args[-1])
        for inner in part.args:
            visit(inner, summed or part.is_Add)

    visit(e, False)
    if len(set(dips)) > 1 or (dips and is_steep(e, x)):  # a lone one is the integrand's own peak
        bumps += dips
    edges = [z for z in edges if varies(z, x)]
    return Features(*(tuple(dict.fromkeys(found)) for found in (edges, bumps, vertices, lines)))


def unplaced_bumps(e: Basic, x: Symbol) -> list[Expr]:
    """The bumps whose peaks no vertex gives away."""
    return [bump for bump in features(e, x).bumps if not features(bump, x).vertices]


@lru_cache(maxsize=4096)
def degree(e: Basic, x: Symbol) -> float:
    """The degree in x of what is visibly a polynomial, else infinity."""
    if not varies(e, x) or e == x:
        return int(e == x)
    if e.is_Add or e.is_Mul:
        return (max if e.is_Add else sum)([degree(part, x) for part in e.args])
    whole = e.is_Pow and e.exp.is_Integer and e.exp.p > 0
    return degree(e.base, x) * e.exp.p if whole else math.inf


def _bumps(term: Expr, x: Symbol) -> list[Expr]:
    """The steep part of a term, unless it is a lone function of a monotone one.

    Where a common factor has been taken out of a sum, a peak of one term is a trough of another.
    """
    steep = [factor for factor in Mul.make_args(term) if is_steep(factor, x)]
    if len(steep) < 2 and all(_is_monotone(part, x) for f in steep for part in f.args):
        return []
    if _is_logistic(multiply(*steep), x):
        return []
    may_vanish = any(factor.as_base_exp()[0].is_Add for factor in steep)
    # A part of an exponent may have its own peak, which the slope of the others would hide.
    exponents = (z for f in steep if isinstance(f, exp) for z in Add.make_args(f.exp))
    parts = [exp(z) for z in exponents if degree(z, x) > 2 and z.has(Add)]
    return [multiply(*steep), *parts] + ([] if may_vanish else [divide(1, multiply(*steep))])


def _is_monotone(e: Expr, x: Symbol) -> bool:
    """Whether a formula is visibly affine in x, or in a log or a root of something that is."""
    calls = (
        f for f in e.atoms(log, Pow) if not (f.is_Pow and (f.exp.is_Integer or varies(f.exp, x)))
    )
    inner = [call for call in calls if varies(call, x) and slope(call.args[0], x) is not None]
    if len(inner) != 1:
        return slope(e, x) is not None
    outer = e.xreplace({inner[0]: (u := Dummy())})
    return not varies(outer, x) and slope(outer, u) is not None


def _is_logistic(e: Expr, x: Symbol) -> bool:
    """Whether a formula is like eᶻ/(1 + eᶻ): a ratio of two lines in one monotone exponential."""
    calls = [call for call in e.atoms(exp) if varies(call, x)]
    if len(calls) != 1 or not _is_monotone(calls[0].exp, x):
        return False
    ratio = e.xreplace({calls[0]: (u := Dummy())})
    return not varies(ratio, x) and all(degree(side, u) <= 1 for side in ratio.as_numer_denom())


class Landmarks(NamedTuple):
    """What a quadrature must not step over."""

    cuts: list[Expr]
    """Kinks, jumps, poles and narrow peaks inside the range, in order."""
    hints: list[AnchoredPlace]
    """Places at which a survey should look."""


def landmarks(e: Expr, x: Symbol, lo: Expr, hi: Expr, at: Evaluator, digits: int) -> Landmarks:
    """The landmarks of ``e`` on (lo, hi)."""
    edges, bumps, vertices, lines = features(e, x)
    hints = [AnchoredPlace(vertex) for vertex in vertices]
    places: list[Expr] = []
    for edge in edges:
        rate = slope(edge, x)
        if rate is None:
            places += _sign_changes(edge, x, lo, hi, at, digits)
        elif at(rate):
            places.append(_root(edge, x, rate))
    for bump in bumps:
        g = MappedIntegrand(bump, x, lo, hi, at)
        for peak in peaks(g, hints[: len(vertices)]):
            if peak.width < _NARROW:
                places += [g.place(peak.place + k * peak.width).exact for k in (-12, 0, 12)]
            else:
                hints.append(g.place(peak.place))
    for line in (line for line in lines if at(slope(line, x))):
        root, width = _root(line, x, slope(line, x)), 1 / abs(at(slope(line, x)))
        ends = [at(end) for end in (lo, hi) if not end.is_infinite] or [0]
        if width < _NARROW * min(abs(at(root) - end) for end in ends):
            places.append(root)
        else:
            hints.append(AnchoredPlace(root))
    inside = [lo]
    for place in sorted(places, key=at):
        if _precedes(inside[-1], place, at) and _precedes(place, hi, at):
            inside.append(place)
    return Landmarks(inside[1:], hints)


def _precedes(a: Expr, b: Expr, at: Evaluator) -> bool:
    """Whether a < b, for two formulas that may be different spellings of one number."""
    if a == b:
        return False
    first, second = at(a), at(b)
    return bool(at(b - a) > 0 if math.isclose(first, second) else first < second)


@lru_cache(maxsize=512)
def _root(line: Expr, x: Symbol, rate: Expr) -> Expr:
    return -value_at(line, x, S.Zero) / rate


def _sign_changes(
    edge: Expr, x: Symbol, lo: Expr, hi: Expr, at: Evaluator, digits: int
) -> Iterator[Expr]:
    g = MappedIntegrand(edge, x, lo, hi, at)
    turns = (g.coordinate(AnchoredPlace(vertex)) for vertex in features(edge, x).vertices)
    grid = sorted({*_ROOT_GRID, *(s for s in turns if s is not None)})
    for (s, before), (t, after) in pairwise((s, g.roughly(s)[0]) for s in grid):
        if before * after < 0:
            a, b = (Rational(at(g.place(end).exact)) for end in (s, t))
            for _ in range(4 * digits + 30):
                middle = (a + b) / 2
                same = at.given({x: middle})(edge) * before > 0
                a, b = (middle, b) if same else (a, middle)
            yield a
