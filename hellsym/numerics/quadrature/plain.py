"""A quadrature with fixed nodes and no safeguards, to confirm a value that is already claimed.

It is Takahasi and Mori's double exponential rule, in bare floats. It may miss a peak or lose its
digits, so it must never supply a value, nor refute one. But it does not settle on a claimed value
by accident, and it is many times quicker than the careful quadrature.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import chain, compress, count, pairwise, repeat, takewhile
from typing import Any

from sympy import Dummy, Expr, Symbol, exp

from hellsym.expressions.calculus import symbols_in
from hellsym.functions import RECORDS
from hellsym.numerics.arithmetic import FAILURES, Arithmetic, Number
from hellsym.numerics.closures import FLOAT_DIGITS, Evaluator
from hellsym.numerics.operations import number_of
from hellsym.numerics.quadrature import integrated

Column = list[float]
"""A value for each node, or a single one for all of them; nan where floats fail."""
Known = dict[Expr, Column]
Round = tuple[Column, Column]
"""The new terms, without those at which floats fail; and the outermost, which must have died."""

_STEPS = 4, 8, 16, 32, 64, 128  # for each unit of t, round by round
_REACH = 6.5  # in t; the outermost nodes are then 10⁻²²⁶ from a finite end, or 10²²⁶ out
_TAIL_REACH = 10  # in t; a power is continued to 10⁷⁵⁰⁰
_TERMS = 0, 40, 80, 160, 640, 2560  # of a sum, round by round
_NEAR = 1e-8  # closer to an end than this share of it, a node keeps under half of its digits
_ROUNDING = 1e-13  # a smaller share of a number is lost beside it
_FEW = 16  # points, which are not worth importing SciPy for


def plain_values(e: Expr, points: Sequence[Mapping[Symbol, Expr]]) -> Column:
    """A formula at some points, in bare floats whose digits may have cancelled."""
    try:
        known = {s: [_column(point[s], {})[0] for point in points] for s in symbols_in(e)}
        return _mapped(operator.mul, _column(e, known), [1.0] * len(points))
    except FAILURES:
        return [math.nan] * len(points)


def rough_value(e: Expr, point: Mapping[Symbol, Expr], digits: int = FLOAT_DIGITS) -> Number:
    """The value in bare floats or, where they fail, carefully, with integrals to some digits."""
    (value,) = plain_values(e, [point])
    if math.isfinite(value):
        return value
    return Evaluator(point, lambda integral, at, _: integrated(integral, at, digits))(e)


def plainly_gives(
    claim: float,
    integrand: Expr,
    limits: tuple[Symbol, Expr, Expr],
    discrete: bool,
    point: Mapping[Symbol, Expr],
    tolerance: float,
) -> bool:
    """Whether two rounds in a row give the claim, relative to the integral of the absolute value.

    >>> from sympy import S
    >>> from sympy.abc import t, x
    >>> pole, limits, point = (1 - x) ** -t, (x, S(0), S(1)), {t: S(9) / 10}
    >>> [plainly_gives(claim, pole, limits, False, point, 1e-7) for claim in (10, 10.0001)]
    [True, False]
    """
    x, lo, hi = limits
    known = {part: [float(rough_value(part, point))] for part in _constants(integrand, x)}
    a, b = (float(rough_value(end, point)) for end in (lo, hi))
    rounds = _rounds_of_sum if discrete else _rounds_of_integral
    total, scale, agreed = 0.0, 0.0, False
    with suppress(*FAILURES):
        for terms, outermost in rounds(integrand, x, a, b, known):
            kept = 1 if discrete else 0.5  # the step of an integral is halved
            total, scale = kept * total + sum(terms), kept * scale + sum(map(abs, terms))
            beyond = sum(map(abs, outermost))
            agrees = abs(total - claim) + beyond < tolerance * scale
            if agreed and agrees:
                return True
            if not discrete and beyond > _STEPS[-1] * tolerance * scale:
                break  # the integrand outlasts the nodes, and no finer step will mend that
            agreed = agrees
    return False


def _constants(e: Expr, x: Symbol) -> set[Expr]:
    """The largest parts that are free of x, other than fractions."""
    if x in symbols_in(e):
        return set().union(*(_constants(arg, x) for arg in e.args))
    return set() if e.is_Rational or not isinstance(e, Expr) else {e}


def _rounds_of_sum(e: Expr, x: Symbol, lo: float, hi: float, known: Known) -> Iterator[Round]:
    """The terms in growing batches, from a finite end."""
    first, side = (math.ceil(lo), 1) if lo > -math.inf else (math.floor(hi), -1)
    last: Column = []
    for start, stop in pairwise(_TERMS):
        places = (float(first + side * k) for k in range(start, stop))
        nodes = [place for place in places if lo <= place <= hi]
        values = _mapped(operator.mul, _column(e, known | {x: nodes}), [1.0] * len(nodes))
        terms = list(filter(math.isfinite, values))
        last = [] if stop > hi - lo else terms[-1:] or last
        yield terms, last


def _rounds_of_integral(e: Expr, x: Symbol, lo: float, hi: float, known: Known) -> Iterator[Round]:
    """Nodes are measured from the nearer finite end, or from 0."""
    starts = [(end, side) for end, side in ((lo, 1), (hi, -1)) if math.isfinite(end)]
    rays = (_ray(e, x, *start, (hi - lo) / 2, known) for start in starts or [(0.0, 1), (0.0, -1)])
    for halves in zip(*rays, strict=False) if lo < hi else ():
        yield [*chain(*halves)], [half[k] for half in halves for k in (0, -1)]


def _ray(
    e: Expr, x: Symbol, end: float, side: int, length: float, known: Known
) -> Iterator[Column]:
    """The terms that each halving of the step adds, within the stretch where the first had any."""
    near, first, last = _NEAR * abs(end), -int(_REACH * _STEPS[0]), int(_REACH * _STEPS[0])
    for steps in _STEPS:
        finer = steps // _STEPS[0]
        places = range(first * finer + 1, last * finer, min(finer, 2))
        ts = [k / steps for k in places]
        offsets = [math.exp(math.pi / 2 * math.sinh(t)) for t in ts]
        weights = [u * math.pi / 2 * math.cosh(t) / steps for u, t in zip(offsets, ts, strict=True)]
        if length < math.inf:
            weights = [
                w * length / (1 + u) / (1 + u) for u, w in zip(offsets, weights, strict=True)
            ]
            offsets = [length * u / (1 + u) for u in offsets]
        nodes = [end + side * u for u in (0, near, *offsets)]
        values = _column(e, known | {x: nodes}, [u / near for u in offsets if u < near])
        terms = _mapped(operator.mul, values[2:] or values, weights)
        if not any(finite := list(filter(math.isfinite, terms))):
            return  # the formula may not be real on this half
        floor = _ROUNDING * max(map(abs, finite))
        if finer == 1:
            live = [k for k, y in zip(places, terms, strict=True) if floor < abs(y) < math.inf]
            first, last = max(first, live[0] - 2), min(last, live[-1] + 2)
        if max(abs(finite[0]), abs(finite[-1])) > floor:
            pairs = [*zip(compress(ts, map(math.isfinite, terms)), finite, strict=True)]
            finite = [*_tail(pairs[1::-1], floor)[::-1], *finite, *_tail(pairs[-2:], floor)]
        yield finite


def _tail(outermost: Sequence[tuple[float, float]], floor: float) -> Column:
    """The terms that follow two pairs (t, term), if the integrand stays the power that it is there.

    A tail such as x^(−1.005) has much of its mass beyond the range of floats.
    """
    with suppress(*FAILURES):
        (s, inner), (t, outer) = outermost
        if abs(outer) > floor:
            height = outer / math.cosh(t)
            rate = math.log(height * math.cosh(s) / inner) / (math.sinh(t) - math.sinh(s))
            places = takewhile(lambda r: abs(r) < _TAIL_REACH, count(2 * t - s, t - s))
            fall = ((r, rate * (math.sinh(r) - math.sinh(t))) for r in places)
            return [height * math.cosh(r) * math.exp(z) for r, z in fall]
    return []


def _column(e: Expr, known: Known, shares: Sequence[float] = ()) -> Column:
    """The values of a formula. Those of its parts are added to ``known``.

    With ``shares``, the first node is an end, the second is near it, and the next lie at those
    shares of its distance. There a sum that is 0 at the end would cancel, so it is taken as linear.
    """
    if e.is_Rational:
        return [e.p / e.q]
    if (values := known.get(e)) is not None:
        return values
    parts = [_column(arg, known, shares) for arg in e.args]
    if not parts:
        values = [number_of(e, Arithmetic())]
    elif e.is_Add or e.is_Mul:
        values = reduce(partial(_mapped, operator.add if e.is_Add else operator.mul), parts)
        at_end = _ROUNDING * abs(parts[0][0]) if e.is_Add and shares and len(values) > 1 else 0
        if at_end and abs(values[0]) < at_end:
            values[: len(shares) + 2] = [0.0, values[1], *(values[1] * share for share in shares)]
    elif e.is_Pow or isinstance(e, exp):
        values = _mapped(math.pow if e.is_Pow else math.exp, *parts)
    elif type(e) in RECORDS and (function := RECORDS[type(e)].floats):
        values = _mapped(function, *parts)
    elif hasattr(e, "in_floats"):
        values = _mapped(e.in_floats, *parts)
    elif type(e) in RECORDS and RECORDS[type(e)].numpy and max(map(len, parts)) > _FEW:
        values = _by_scipy(e.func, len(parts))(*parts).tolist()
    else:
        raise NotImplementedError
    known[e] = values
    return values


@cache
def _by_scipy(function: type, arity: int) -> Callable[..., Any]:
    from hellsym.numerics.arrays import on_arrays  # SciPy is slow to import

    arguments = [Dummy() for _ in range(arity)]
    return on_arrays(function(*arguments), arguments)


def _mapped(function: Callable[..., float], *columns: Column) -> Column:
    if any(len(column) != 1 for column in columns):
        results = map(function, *(repeat(c[0]) if len(c) == 1 else c for c in columns))
    else:
        results = map(function, *columns)
    values: Column = []
    while True:
        try:
            values.extend(results)
            return values
        except FAILURES:  # the iterator goes on with the next node
            values.append(math.nan)
