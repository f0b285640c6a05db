"""Exact distances between two points of a model.

Both densities are cut at the break points of either, and each distance is a sum over the parts.
The Hellinger distance is 2 − 2ρ, with the affinity ρ = ∫√(pq), which multiplies over independent
observations. Kullback–Leibler divergences add, and so do the logarithms of 1 + χ².
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any

from sympy import Abs, Add, Expr, Float, Min, Mul, Piecewise, Pow, S, exp, expand_mul, oo, sign
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.budget import DEFAULT_TIMEOUT, attempt, time_limited
from hellsym.errors import HellsymError, Undecidable, Unsupported
from hellsym.expressions.calculus import size, symbols_in
from hellsym.measures.answers import answer, case_by_case, require_count
from hellsym.measures.overlay import Overlay, PiecePair, overlay
from hellsym.measures.points import Pair, at
from hellsym.model import AnyModel, Model
from hellsym.numerics.evaluate import evaluate
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals import closed_integral
from hellsym.symbolic.integrals.definite import convergent, expected, total, unevaluated
from hellsym.symbolic.regimes.pieces import Piece, pieces
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import logarithm, powers, product

_MOST_BITS = 3000  # of a power of a number that is still multiplied out
_HIGHEST_EXPANDED = 4


@time_limited
def distance2(
    model: AnyModel, a: Any, b: Any, n: Any = 1, *, timeout: float | None = DEFAULT_TIMEOUT
) -> Expr:
    """The squared Hellinger distance ∫(√p_a − √p_b)² between two points, for n observations.

    Args:
        model: The model.
        a: A point, ``{parameter: value}``. Values may be numbers or hold symbols, old or new.
        b: The other point.
        n: The number of independent observations: a whole number or a symbol.
        timeout: Seconds allowed.

    >>> from sympy import oo, symbols
    >>> x, theta, n = symbols("x theta n")
    >>> uniform = hs.Model(1/theta, x, (0, theta), params={theta: (0, oo)})
    >>> hs.distance2(uniform, {theta: 1}, {theta: 4})
    1
    >>> hs.distance2(uniform, {theta: 1}, {theta: 4}, n)
    2 - 2/2**n
    """
    pair = Pair(model, a, b)
    count = require_count(n, pair.names)
    found = _by_factor(pair, _affinity)
    rho = case_by_case(found, lambda values: _product(values, pair))
    return case_by_case([rho], lambda values: _from_affinity(values[0], count))


@time_limited
def divergence(
    model: AnyModel, a: Any, b: Any, kind: str, *, timeout: float | None = DEFAULT_TIMEOUT
) -> Expr:
    """A divergence between two points, which are given as for ``distance2``.

    Args:
        model: The model.
        a: The first point.
        b: The second point.
        kind: ``"kl"`` for ∫p_a log(p_a/p_b), ``"chi2"`` for ∫(p_a − p_b)²/p_b, or ``"tv"`` for the
            total variation ½∫|p_a − p_b|.
        timeout: Seconds allowed.

    >>> from sympy import oo, symbols
    >>> x, theta = symbols("x theta")
    >>> uniform = hs.Model(1/theta, x, (0, theta), params={theta: (0, oo)})
    >>> [hs.divergence(uniform, {theta: 1}, {theta: 3}, kind) for kind in ("kl", "chi2", "tv")]
    [log(3), 2, 2/3]
    >>> hs.divergence(uniform, {theta: 3}, {theta: 1}, "kl")
    oo
    """
    name = kind.strip().lower() if isinstance(kind, str) else None
    if name not in ("kl", "chi2", "tv"):
        raise HellsymError(f"kind={kind!r} is no divergence. Give 'kl', 'chi2' or 'tv'.")
    pair = Pair(model, a, b)
    if name == "tv":
        return _total_variation(pair)
    if name == "kl":
        return case_by_case(_by_factor(pair, _kullback_leibler), lambda kl: _sum(kl, pair))
    return case_by_case(
        _by_factor(pair, _chi_square),
        lambda chi: chi[0] if len(chi) == 1 else _product([1 + c for c in chi], pair) - 1,
    )


def _by_factor(pair: Pair, measure: Callable[[Overlay], Expr]) -> list[Expr]:
    """The measure for each observation."""
    counts = Counter(pair.model.factors)
    return [value for f, k in counts.items() for value in [_of_factor(f, pair, measure)] * k]


def _of_factor(factor: Model, pair: Pair, measure: Callable[[Overlay], Expr]) -> Expr:
    return answer(
        pair.cells, lambda cell: measure(overlay(*(at(factor, p, cell) for p in pair.points)))
    )


def _is_plain(values: Sequence[Expr], pair: Pair) -> bool:
    """Whether the values are closed forms on one domain, which may be tidied together."""
    opaque = any(value.has(Piecewise, ExprWithLimits, oo) for value in values)
    return len(values) > 1 and len(pair.cells) == 1 and not opaque


def _product(values: Sequence[Expr], pair: Pair) -> Expr:
    if oo in values:
        return oo
    return tidy(Mul(*values), pair.cells[0].domain) if _is_plain(values, pair) else Mul(*values)


def _sum(values: Sequence[Expr], pair: Pair) -> Expr:
    if oo in values:
        return oo
    return total(values, pair.cells[0].domain) if _is_plain(values, pair) else Add(*values)


def _from_affinity(rho: Expr, n: Expr) -> Expr:
    """2 − 2ρⁿ. SymPy would multiply out the n-th power of any number in ρ, however long."""
    if rho == 0:
        return S(2)
    if isinstance(rho, exp):
        return 2 - 2 * exp(n * rho.exp)
    bases = (factor.as_base_exp()[0] for factor in Mul.make_args(rho))
    bits = sum(max(abs(b.p), b.q).bit_length() - 1 for b in bases if b.is_Rational)
    if not n.is_Integer or n == 1 or n * bits <= _MOST_BITS:
        return 2 - 2 * rho**n
    distance = 2 - 2 * Min(rho, 1, evaluate=False) ** n
    return distance if symbols_in(rho) else Float(evaluate(distance, {}, 20), 15)


def _same(both: Overlay) -> bool:
    return all(p == q for p, q in both.pairs)


def _geometric(p: Expr, q: Expr, k: Expr, domain: Domain) -> Expr:
    """pᵏ q¹⁻ᵏ, as one product of powers."""
    parts = Pow(p, k, evaluate=False), Pow(q, 1 - k, evaluate=False)
    factors = powers(Mul(*parts, evaluate=False), domain)
    if S.Exp1 in factors:  # multiplied out, so that what cancels between p and q is seen to
        spread = Add(*(expand_mul(k, deep=False) for k in Add.make_args(factors[S.Exp1])))
        factors[S.Exp1] = Add(*(product(powers(k, domain)) for k in Add.make_args(spread)))
    return product(factors)


def _affinity(both: Overlay) -> Expr:
    """∫√(pq). It is at most 1, so it converges."""
    if _same(both):
        return S.One
    x, domain = both.x, both.domain
    roots = [
        Piece(part.lo, part.hi, _geometric(part.p, part.q, S.Half, both.inside(part)))
        for part in both.parts
        if part.p * part.q != 0
    ]
    smooth = (convergent(root, S.One, x, domain, both.discrete) for root in roots)
    points = (_geometric(v, w, S.Half, domain) for v, w in both.masses if v * w != 0)
    return total([*smooth, *points], domain)


def _log_ratio(p: Expr, q: Expr, domain: Domain) -> Expr:
    return logarithm(p, domain) - logarithm(q, domain)


def _kullback_leibler(both: Overlay) -> Expr:
    if not both.dominated:
        return oo
    parts = [
        (Piece(part.lo, part.hi, part.p), _log_ratio(part.p, part.q, both.inside(part)))
        for part in both.parts
        if part.p != 0
    ]
    smooth = expected(parts, both.x, both.domain, both.discrete, both.mass)
    points = (v * _log_ratio(v, w, both.domain) for v, w in both.masses if v != 0)
    return total([smooth, *points], both.domain)


def _chi_square(both: Overlay) -> Expr:
    """∫p²/q − 1."""
    if not both.dominated or _same(both):
        return S.Zero if both.dominated else oo
    x, domain = both.x, both.domain
    parts = [
        (piece, S.One)
        for part in both.parts
        if part.p != 0
        for ratio in [_geometric(part.p, part.q, S(2), both.inside(part))]
        for piece in pieces(ratio, x, part.lo, part.hi, domain, both.discrete)
    ]
    moment = total(
        [expected(parts, x, domain, both.discrete), *(v**2 / w for v, w in both.masses)], domain
    )
    if any(power.exp.is_Integer and power.exp > _HIGHEST_EXPANDED for power in moment.atoms(Pow)):
        return moment - 1
    return min(total([moment, S.NegativeOne], domain), moment - 1, key=size)


def _total_variation(pair: Pair) -> Expr:
    """By the crossings of the densities if they are found, else as an integral of |p − q|."""
    a, b = pair.points
    changed = {symbol for symbol in {*a, *b} if a.get(symbol) != b.get(symbol)}
    factors = [f for f in pair.model.factors if changed & {*f.occurring, *f.known}]
    if len(factors) > 1:
        raise Unsupported(
            f"The total variation of {len(factors)} independent observations does not reduce to "
            "those of single ones. Use distance2: the total variation lies between d²/2 and "
            "d·√(1 − d²/4)."
        )
    if not factors:
        return S.Zero
    with suppress(Undecidable, Unsupported):
        exact = attempt(lambda: _of_factor(factors[0], pair, _by_crossings), inf)
        if exact is not None:
            return exact
    return _of_factor(factors[0], pair, lambda both: _variation(both, lambda *_: None))


Sides = Sequence[Piece] | None
"""The sign of p − q on the pieces of a part, if they are found."""


def _by_crossings(both: Overlay) -> Expr:
    return _variation(both, _crossings)


def _crossings(both: Overlay, part: PiecePair) -> Sides:
    for gap in (_log_ratio(part.p, part.q, both.inside(part)), part.p - part.q):
        with suppress(Unsupported):
            side = sign(gap, evaluate=False)
            return pieces(side, both.x, part.lo, part.hi, both.domain, both.discrete)
    return None


def _variation(both: Overlay, crossings: Callable[[Overlay, PiecePair], Sides]) -> Expr:
    """½∫|p − q|. Where every sign is known, that is the excess of either density over the other."""
    if all(p * q == 0 for p, q in both.pairs):
        return S.One
    x, domain, discrete = both.x, both.domain, both.discrete
    excess: dict[Expr, list[Expr]] = {S.One: [], S.NegativeOne: [], S.Zero: []}
    unsigned = [Abs(v - w, evaluate=False) for v, w in both.masses]
    for part in (part for part in both.parts if part.p != part.q):
        lo, hi, p, q = part
        sides = crossings(both, part) if p * q != 0 else [Piece(lo, hi, S(1 if q == 0 else -1))]
        if sides is None:
            unsigned.append(unevaluated(Abs(p - q, evaluate=False), x, lo, hi, discrete))
        for start, end, side in sides or ():
            masses = [closed_integral(f, x, start, end, domain, discrete) for f in (p, -q)]
            if None in masses:
                masses = [unevaluated(p - q, x, start, end, discrete)]
            excess[side] += [side * mass for mass in masses]
    above, below = excess[S.One], excess[S.NegativeOne]
    if unsigned:
        return total((term / 2 for term in (*above, *below, *unsigned)), domain)
    options = (total(terms, domain) for terms in (above, below))
    return min(options, key=lambda option: (option.has(ExprWithLimits), size(option)))
