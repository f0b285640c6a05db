"""The integrals over one variable from which distances are made.

Both densities are cut at the break points of either, and each integral is a sum over the parts. The
two need not have mass 1: they may be intensities, or slices of a density of several variables.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from sympy import Abs, Add, Expr, Mul, Pow, S, expand_mul, log, oo, sign, sqrt
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import size, symbols_in
from hellsym.measures.overlay import Overlay, PiecePair
from hellsym.symbolic.integrals import Integral, Sum, closed_integral
from hellsym.symbolic.integrals.definite import convergent, expected, total, unevaluated
from hellsym.symbolic.regimes.pieces import Piece, pieces
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import logarithm, powers, product

_HIGHEST_EXPANDED = 4  # a common denominator would multiply a higher power out
_LONGEST_CROSSING = 40  # leaves of a number; SymPy evaluates it anew in each formula that holds it


def _total_masses(both: Overlay, of_p: int, of_q: int) -> list[Expr]:
    """The terms of of_p·∫p + of_q·∫q."""
    if both.normalised:
        return [S(of_p + of_q)]
    smooth = [
        times * convergent(Piece(part.lo, part.hi, f), S.One, both.x, both.domain, both.discrete)
        for part in both.parts
        for times, f in ((of_p, part.p), (of_q, part.q))
        if f != 0
    ]
    return [*smooth, *(of_p * v + of_q * w for v, w in both.atoms)]


def separation(both: Overlay) -> Expr:
    """∫(√p − √q)²."""
    if _same(both):
        return S.Zero
    return total([-2 * affinity(both), *_total_masses(both, 1, 1)], both.domain)


def _integrates_mixture(value: Expr, both: Overlay) -> bool:
    """Whether a value is an unevaluated integral, and either density a sum of several bumps.

    The integration rules leave such an integrand factored, and then its terms cancel in the tails.
    """
    factors = (f for part in both.parts for side in part[2:] for f in Mul.make_args(side))
    mixed = any(f.is_Add and not f.is_polynomial(both.x) for f in factors)
    return mixed and any(both.x in part.variables for part in value.atoms(ExprWithLimits))


def _as_declared(both: Overlay, integrand: Callable[[Expr, Expr], Expr]) -> Expr:
    """The integral over the parts of a formula in p and q, left as it is."""
    node = Sum if both.discrete else Integral
    terms = []
    for lo, hi, p, q in both.parts:
        density, mass = (q, None) if p == 0 else (p, both.lone_mass)
        if (term := integrand(p, q)) == 0:
            continue
        if both.x not in symbols_in(term):
            terms.append(term * (hi - lo + int(both.discrete)))
        else:
            terms.append(node(term, (both.x, lo, hi), density=density, mass=mass))
    return Add(*terms)


def _same(both: Overlay) -> bool:
    return all(p == q for p, q in both.pairs)


def _geometric_mean(p: Expr, q: Expr, k: Expr, domain: Domain) -> Expr:
    """pᵏ q¹⁻ᵏ, as one product of powers."""
    parts = Pow(p, k, evaluate=False), Pow(q, 1 - k, evaluate=False)
    factors = powers(Mul(*parts, evaluate=False), domain)
    if S.Exp1 in factors:  # multiplied out, so that terms which p and q share cancel
        spread = Add(*(expand_mul(k, deep=False) for k in Add.make_args(factors[S.Exp1])))
        factors[S.Exp1] = Add(*(product(powers(k, domain)) for k in Add.make_args(spread)))
    return product(factors)


def affinity(both: Overlay) -> Expr:
    """∫√(pq). It is at most the mean of the two masses, so it converges."""
    if both.normalised and _same(both):
        return S.One
    x, domain = both.x, both.domain
    roots = [
        Piece(part.lo, part.hi, _geometric_mean(part.p, part.q, S.Half, both.inside(part)))
        for part in both.parts
        if part.p * part.q != 0
    ]
    smooth = Add(*(convergent(root, S.One, x, domain, both.discrete) for root in roots))
    if _integrates_mixture(smooth, both):
        smooth = _as_declared(both, lambda p, q: sqrt(p * q))
    points = (_geometric_mean(v, w, S.Half, domain) for v, w in both.atoms if v * w != 0)
    return total([smooth, *points], domain)


def _log_ratio(p: Expr, q: Expr, domain: Domain) -> Expr:
    return logarithm(p, domain) - logarithm(q, domain)


def kullback_leibler(both: Overlay) -> Expr:
    """∫p log(p/q) − p + q."""
    if not both.dominated:
        return oo
    parts = [
        (Piece(part.lo, part.hi, part.p), _log_ratio(part.p, part.q, both.inside(part)))
        for part in both.parts
        if part.p != 0
    ]
    smooth = expected(parts, both.x, both.domain, both.discrete, both.lone_mass)
    if _integrates_mixture(smooth, both):
        smooth = _as_declared(both, lambda p, q: S.Zero if p == 0 else p * log(p / q))
    points = (v * _log_ratio(v, w, both.domain) for v, w in both.atoms if v != 0)
    return total([smooth, *points, *_total_masses(both, -1, 1)], both.domain)


def chi_square(both: Overlay) -> Expr:
    """∫(p − q)²/q, which is ∫p²/q − 2p + q."""
    if not both.dominated or _same(both):
        return S.Zero if both.dominated else oo
    x, domain = both.x, both.domain
    parts = [
        (piece, S.One)
        for part in both.parts
        if part.p != 0
        for ratio in [_geometric_mean(part.p, part.q, S(2), both.inside(part))]
        for piece in pieces(ratio, x, part.lo, part.hi, domain, both.discrete)
    ]
    moment = total(
        [expected(parts, x, domain, both.discrete), *(v**2 / w for v, w in both.atoms)], domain
    )
    if _integrates_mixture(moment, both):
        points = ((v - w) ** 2 / w for v, w in both.atoms)
        return total([_as_declared(both, lambda p, q: (p - q) ** 2 / q), *points], domain)
    rest = Add(*_total_masses(both, -2, 1))
    if any(power.exp.is_Integer and power.exp > _HIGHEST_EXPANDED for power in moment.atoms(Pow)):
        return moment + rest
    return min(total([moment, rest], domain), moment + rest, key=size)


def _crossings(both: Overlay, part: PiecePair) -> Sequence[Piece] | None:
    """The sign of p − q on the pieces of a part, if their ends are found and are short."""
    for gap in (_log_ratio(part.p, part.q, both.inside(part)), part.p - part.q):
        with suppress(Unsupported):
            side = sign(gap, evaluate=False)
            found = pieces(side, both.x, part.lo, part.hi, both.domain, both.discrete)
            numbers = (piece.lo for piece in found[1:] if not symbols_in(piece.lo))
            return None if any(size(z) > _LONGEST_CROSSING for z in numbers) else found
    return None


def variation(both: Overlay, by_crossings: bool = True) -> Expr:
    """½∫|p − q|, from the masses between the places where the densities cross.

    Where those are not found, or not sought, the integral of |p − q| is left as it is.
    """
    if both.normalised and all(p * q == 0 for p, q in both.pairs):
        return S.One
    x, domain, discrete = both.x, both.domain, both.discrete
    excess: dict[Expr, list[Expr]] = {S.One: [], S.NegativeOne: [], S.Zero: []}
    unsigned = [Abs(v - w, evaluate=False) for v, w in both.atoms]
    for part in (part for part in both.parts if part.p != part.q):
        lo, hi, p, q = part
        sides = _crossings(both, part) if by_crossings and p * q != 0 else None
        if p * q == 0:
            sides = [Piece(lo, hi, S(1 if q == 0 else -1))]
        if sides is None:
            unsigned.append(unevaluated(Abs(p - q, evaluate=False), x, lo, hi, discrete))
        for start, end, side in sides or ():
            masses = [closed_integral(f, x, start, end, domain, discrete) for f in (p, -q)]
            if None in masses:
                masses = [unevaluated(p - q, x, start, end, discrete)]
            excess[side] += [side * mass for mass in masses]
    above, below = excess[S.One], excess[S.NegativeOne]
    if unsigned or not both.normalised:
        return total((term / 2 for term in (*above, *below, *unsigned)), domain)
    # With equal masses, the excess of either density over the other is the whole answer.
    options = (total(terms, domain) for terms in (above, below))
    return min(options, key=lambda option: (option.has(ExprWithLimits), size(option)))
