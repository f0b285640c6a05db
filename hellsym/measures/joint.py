"""The joint density of the observation and the parameter, cut so that θ can be integrated first.

A model is laid out in x for each θ. The marginal and the posterior need the other order: ranges of
x, on each of which the joint density has the same pieces in θ. For Unif(0, θ) the posterior starts
at θ = x or where the prior does, whichever is later, so the range of x is cut where they meet.
If an end c(θ) of the support cannot be solved for θ, then x = c(u) puts the break point at θ = u.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from sympy import Add, Dummy, Expr, Gt, Piecewise, S, Symbol, oo, ordered

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.model import Model
from hellsym.model.arguments import Extent
from hellsym.model.scopes import Scope
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.asymptotics.limits import limit_at
from hellsym.symbolic.asymptotics.scales import compare
from hellsym.symbolic.integrals import Integral
from hellsym.symbolic.regimes.pieces import Piece, pieces, resolve
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain, Unsettled

_MOST_LISTED = 25

Joint = list[tuple[Piece, Expr]]
"""Pieces of the prior, each with the likelihood on it."""


def on_prior(f: Expr, prior: Sequence[Piece], theta: Symbol, domain: Domain) -> Joint:
    """The prior, cut at the break points of f."""
    return [
        (Piece(start, end, density), formula)
        for lo, hi, density in prior
        for start, end, formula in pieces(f, theta, lo, hi, domain)
    ]


def joint_pieces(likelihood: Expr, prior: Sequence[Piece], theta: Symbol, domain: Domain) -> Joint:
    """The pieces in θ on which neither the prior nor the likelihood is 0."""
    return [(piece, p) for piece, p in on_prior(likelihood, prior, theta, domain) if p != 0]


def over_data(
    model: Model,
    prior: Sequence[Piece],
    theta: Symbol,
    cell: Cell,
    work: Callable[[Joint, Domain], Expr],
) -> list[Piece]:
    """``work`` on the joint density, as a function of x: its pieces, without the atoms."""
    x, domain, discrete = model.x, cell.domain, model.discrete
    likelihood = cell.put(model.density)
    span = []
    for end, side in zip(map(cell.put, model.support), (1, -1), strict=True):
        if theta in symbols_in(end):
            likelihood = Piecewise((likelihood, Gt(side * (x - end), 0)), (0, True))
            end = -side * oo
        end = resolve(end, domain)
        span.append(-side * (-side * end // 1) if discrete and end.is_Rational else end)
    try:
        return _over_range(model, likelihood, span[0], span[1], prior, theta, cell, work)
    except (Unsupported, Undecidable) as obstacle:
        ranges = [] if isinstance(obstacle, Unsettled) else _along_end(model, prior, theta, cell)
        if not ranges:
            raise
    return [
        Piece(start, end, value * stretch)
        for (lo, hi, formula), stretch in ranges
        for start, end, value in _over_range(model, formula, lo, hi, prior, theta, cell, work)
    ]


def _along_end(
    model: Model, prior: Sequence[Piece], theta: Symbol, cell: Cell
) -> list[tuple[Piece, Expr]]:
    """The likelihood and the Jacobian where the one moving end c passes, and beyond that.

    In the first range x stands for u. There are no ranges unless c is monotone.
    """
    x, domain, density = model.x, cell.domain, cell.put(model.density)
    (lo, hi), a, b = map(cell.put, model.support), prior[0].lo, prior[-1].hi
    if model.discrete or (theta in symbols_in(lo)) == (theta in symbols_in(hi)):
        return []
    c, side = (lo, 1) if theta in symbols_in(lo) else (hi, -1)
    slope = derivative(c, theta)
    rising = domain.extended(theta, a, b).sign(slope)
    if not rising or len(pieces(c, theta, a, b, domain)) > 1:
        return []
    passed = substitute(density, {x: substitute(c, {theta: x})})
    passed = Piecewise((passed, Gt(side * rising * (x - theta), 0)), (0, True))
    ranges = [(Piece(a, b, passed), rising * substitute(slope, {theta: x}))]
    last = limit_at(side * c, ends(theta, a, b, domain)[side * rising > 0])
    fixed = side * (hi if side == 1 else lo)
    if last is not oo and (fixed is oo or domain.decide(fixed - last) > 0):
        ranges.append((Piece(last, hi, density) if side == 1 else Piece(lo, -last, density), S.One))
    return ranges


def _over_range(
    model: Model,
    likelihood: Expr,
    lo: Expr,
    hi: Expr,
    prior: Sequence[Piece],
    theta: Symbol,
    cell: Cell,
    work: Callable[[Joint, Domain], Expr],
) -> list[Piece]:
    x, domain, discrete = model.x, cell.domain, model.discrete

    def on(part: Cell) -> Expr:
        try:
            joint = joint_pieces(part.put(likelihood), prior, theta, part.domain)
        except Unsupported as obstacle:
            raise Unsupported(
                f"The posterior needs the break points of the density as a function of {theta}. "
                f"{obstacle} A break point that is itself the parameter always works: see "
                "model.reparametrize."
            ) from None
        value = work(joint, part.domain) if joint else S.Zero
        if value.has(Integral) and _follows_data(joint, theta, part.domain):
            return value.xreplace({i: _centred(i, x, part.domain) for i in value.atoms(Integral)})
        return value

    whole = Scope(Cell(domain)).extended(Extent(x, lo, hi, discrete))
    if discrete and (hi - lo).is_Integer and hi - lo < _MOST_LISTED:
        places = (lo + k for k in range(hi - lo + 1))
        return [Piece(place, place, on(whole.cell.fixed(x, place))) for place in places]
    parts = whole.split(lambda part: on(part.cell))
    return [Piece(*part.extent(x)[1:3], value) for part, value in parts if value != 0]


def _follows_data(joint: Joint, theta: Symbol, domain: Domain) -> bool:
    """Whether the prior has a power tail, heavier than the likelihood's.

    Then x reaches far out, and the posterior follows it there as a very narrow peak.
    """
    for (lo, hi, density), likelihood in joint:
        for end in (end for end in ends(theta, lo, hi, domain) if end.infinite):
            with suppress(Unsupported, Undecidable):
                ours, theirs = end.leading(density), end.leading(likelihood)
                if ours and theirs and not ours.scale.growth:
                    return compare(theirs.scale, ours.scale, domain) <= 0
    return False


def _centred(inner: Integral, x: Symbol, domain: Domain) -> Expr:
    """Measure θ from where a term such as x − θ vanishes, so that quadrature finds the peak."""
    theta, lo, hi = inner.limits[-1]
    roots = (
        -substitute(term, {theta: S.Zero}) / slope
        for term in ordered(inner.function.atoms(Add))
        if {x, theta} <= symbols_in(term)
        and not symbols_in(slope := derivative(term, theta)) & {x, theta}
        and domain.sign(slope)
    )
    root, u = next(roots, None), Dummy("u")
    if root is None or len(inner.limits) > 1 or not (lo.is_infinite or hi.is_infinite):
        return inner
    moved = substitute(inner.function, {theta: root + u})
    if lo.is_infinite and hi.is_infinite:
        return Integral(moved, (u, lo, hi))
    if domain.decide(root - lo if hi is oo else hi - root) < 0:
        return inner
    near, far = ((lo, root), (0, oo)) if hi is oo else ((root, hi), (-oo, 0))
    return Integral(inner.function, (theta, *near)) + Integral(moved, (u, *far))
