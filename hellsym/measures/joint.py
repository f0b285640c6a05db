"""The joint density of the observation and the parameter, cut so that θ can be integrated first.

A model is laid out in x for each θ. The marginal and the posterior need the other order: ranges of
x, on each of which the joint density has the same pieces in θ. For Unif(0, θ) the posterior starts
at θ = x or where the prior does, whichever is later, so the range of x is cut where they meet.
If an end c(θ) of the support cannot be solved for θ, then x = c(u) puts the break point at θ = u.
"""

from collections.abc import Callable, Sequence

from sympy import Abs, Eq, Expr, Gt, Heaviside, Max, Min, Mul, Piecewise, S, Symbol, oo, sift, sign

from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import derivative, substitute, symbols_in
from hellsym.functions import NORMALISERS
from hellsym.model import Model
from hellsym.model.arguments import Extent
from hellsym.model.ranges import few_integers, rounded_inwards
from hellsym.model.scopes import Scope
from hellsym.symbolic.asymptotics.expansion import ends
from hellsym.symbolic.asymptotics.limits import limit_at
from hellsym.symbolic.regimes.pieces import Piece, pieces, resolve
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain, Unsettled

_MOST_LISTED = 25  # outcomes; so few have their posteriors found one by one
_SWITCHES = (Piecewise, Abs, Heaviside, Max, Min, sign)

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
    mass, rest = sift(Mul.make_args(likelihood), _is_special_mass, binary=True)
    parts = on_prior(Mul(*rest), prior, theta, domain)
    return [(piece, Mul(p, *mass)) for piece, p in parts if p != 0]


def _is_special_mass(factor: Expr) -> bool:
    """Whether a factor holds what only a normaliser may. Without a switch, that is smooth in θ."""
    return bool(factor.has(*NORMALISERS) and not factor.has(*_SWITCHES))


def masses_by_outcome(
    model: Model, prior: Sequence[Piece], theta: Symbol, cell: Cell
) -> dict[Expr, Expr]:
    """For each place that an atom may take, its probability as a function of θ.

    The observer sees the place and not the atom: two atoms that meet are one outcome, and one that
    jumps is several. Raises ``Unsettled`` if the cell must be cut where two places meet.
    """
    domain, masses = cell.domain, dict[Expr, Expr]()

    def outcome(value: Expr) -> Expr:
        fixed = (other for other in masses if theta not in symbols_in(value) | symbols_in(other))
        return next((other for other in fixed if domain.decide(value - other) == 0), value)

    for place, mass in (map(cell.put, atom) for atom in model.atoms.items()):
        possible = [piece for piece, _ in joint_pieces(mass, prior, theta, domain)]
        values = dict.fromkeys(value for _, value in on_prior(place, possible, theta, domain))
        credited = set()
        for value in values:
            if (seen := outcome(value)) not in credited:
                there = Piecewise((1, Eq(place, value)), (0, True)) if len(values) > 1 else S.One
                masses[seen] = masses.get(seen, S.Zero) + mass * there
                credited.add(seen)
    return masses


def over_data(
    model: Model,
    prior: Sequence[Piece],
    theta: Symbol,
    cell: Cell,
    work: Callable[[Joint, Domain], Expr],
) -> list[Piece]:
    """``work`` on the joint density, as a function of x: its pieces, without the atoms."""
    x, domain, discrete = model.x, cell.domain, model.discrete

    def on_cell(likelihood: Expr, part: Cell) -> Expr:
        try:
            joint = joint_pieces(part.put(likelihood), prior, theta, part.domain)
        except Unsupported as obstacle:
            raise Unsupported(
                f"The posterior needs the break points of the density as a function of {theta}. "
                f"{obstacle} A break point that is itself the parameter always works: see "
                "model.reparametrize."
            ) from None
        return work(joint, part.domain) if joint else S.Zero

    def on_range(lo: Expr, hi: Expr, likelihood: Expr) -> list[Piece]:
        whole = Scope(Cell(domain)).extended(Extent(x, lo, hi, discrete))
        if discrete and (places := few_integers(lo, hi, _MOST_LISTED)):
            return [Piece(k, k, on_cell(likelihood, whole.cell.fixed(x, k))) for k in places]
        parts = whole.split(lambda part: on_cell(likelihood, part.cell))
        return [Piece(*part.extent(x)[1:3], value) for part, value in parts if value != 0]

    likelihood, span = cell.put(model.density), []
    for end, side in zip(map(cell.put, model.support), (1, -1), strict=True):
        if theta in symbols_in(end):
            likelihood *= Piecewise((1, Gt(side * (x - end), 0)), (0, True))
            end = -side * oo
        end = resolve(end, domain)
        span.append(rounded_inwards(end, side) if discrete else end)
    try:
        return on_range(span[0], span[1], likelihood)
    except (Unsupported, Undecidable) as obstacle:
        ranges = [] if isinstance(obstacle, Unsettled) else _along_end(model, prior, theta, cell)
        if not ranges:
            raise
    return [
        Piece(start, end, value * jacobian)
        for piece, jacobian in ranges
        for start, end, value in on_range(*piece)
    ]


def _along_end(
    model: Model, prior: Sequence[Piece], theta: Symbol, cell: Cell
) -> list[tuple[Piece, Expr]]:
    """Ranges of x with the likelihood and a Jacobian, where one end c(θ) moves monotonely.

    The first is the stretch that c sweeps as θ runs through the prior; there x stands for the u in
    x = c(u). The second, if any, is inside the support for every θ.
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
    passed *= Piecewise((1, Gt(side * rising * (x - theta), 0)), (0, True))
    ranges = [(Piece(a, b, passed), rising * substitute(slope, {theta: x}))]
    last = limit_at(side * c, ends(theta, a, b, domain)[side * rising > 0])
    fixed = side * (hi if side == 1 else lo)
    if last is not oo and (fixed is oo or domain.decide(fixed - last) > 0):
        ranges.append((Piece(last, hi, density) if side == 1 else Piece(lo, -last, density), S.One))
    return ranges
