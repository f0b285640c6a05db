"""Normalising the prior of one parameter given the earlier ones, and averaging over it.

An improper prior is the limit of proper ones on growing boxes: each end of the range is approached
to a distance u, or to 1/u if it is infinite, and each at a speed of its own. The mass then gathers
at the ends where the integral diverges. So the prior is divided by the coefficient of that
divergence, and an average over it is read from the same ends. A limit counts only if it is the
same however fast the sides of the box grow (compare Berger and Bernardo 1992).

An average is needed up to a term that is free of the *watched* symbols, and that term may well be
infinite. Let the density be a/u at an end, the mass a·L + z with L = log(1/u), and the averaged
formula c·L + d. Then the average is c·L/2 + d − c·z/(2a) + o(1). Where the density is steeper, the
mass lies so close to the end that z does not count.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

from sympy import Add, Expr, Mul, Piecewise, S, Symbol, default_sort_key, exp, log, oo, sift
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import derivative, gap, substitute, symbols_in
from hellsym.model.iterated import converges_at
from hellsym.results.prior_records import ConditionalPrior
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.asymptotics.scales import LOG, ONE, Scale, Term, TooShallow, compare, settled
from hellsym.symbolic.forms.products import tidy_product
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals.definite import (
    diverges,
    expected,
    has_expansion,
    total,
    unevaluated,
)
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import Piece, pieces, within
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Unsettled
from hellsym.symbolic.signs.powers import magnitude

T = TypeVar("T")

_DEPENDS_ON_SPEED = "the limit depends on how fast the two ends of the range of {} are approached"


class NoLimit(Unsupported):
    """A normaliser or an average does not exist. The message ends a sentence that says which."""


class NoClosedForm(Unsupported):
    """An integral over a parameter is not shown to converge, and its integrand has no expansion."""

    def __str__(self) -> str:
        return f"the integrals, sums or determinants in it cannot be integrated over {self.args[0]}"


class _Divergence(NamedTuple):
    """An end of the range at which the integral of a density diverges."""

    end: End
    piece: int
    """The index of the piece that reaches this end: 0 or −1."""
    lead: Term

    @property
    def is_logarithmic(self) -> bool:
        return self.lead.scale == Scale(S.One if self.end.infinite else S.NegativeOne)


def normalised(
    shape: Expr, theta: Symbol, domain: Domain, params: Collection[Symbol]
) -> ConditionalPrior:
    """The prior of θ given the symbols before it in the domain.

    >>> from sympy.abc import a, b
    >>> normalised(1/(a*b + 1), b, Domain({a: (0, oo), b: (0, oo)}), [a, b])
    ConditionalPrior(symbol=b, density=a/(a*b + 1), mass=1/a, proper=False)
    """

    def work(cell: Cell) -> tuple[Expr, list[tuple[int, Scale, Expr]]]:
        parts = _pieces(shape, theta, *domain.ranges[theta], cell.domain, params)
        if not (ends := _divergences(parts, theta, cell.domain)):
            return _expected([(part, S.One) for part in parts], theta, cell.domain), []
        mass = tidy(ends[0].lead.coefficient, cell.domain)
        shares = [tidy(each.lead.coefficient / mass, cell.domain) for each in ends]
        if any(cell.domain.varies(share, params) for share in shares):
            raise NoLimit(_DEPENDS_ON_SPEED.format(theta))
        return mass, [(e.piece, e.lead.scale, s) for e, s in zip(ends, shares, strict=True)]

    branches = _on_earlier_ranges(theta, domain, params, work)
    divergences = branches[0].result[1]
    if any(branch.result[1] != divergences for branch in branches) or any(
        not _symbols_of(scale).isdisjoint(params) for _, scale, _ in divergences
    ):
        raise NoLimit(f"the rate at which its mass in {theta} diverges depends on other parameters")
    mass = joined([Branch(branch.cell, branch.result[0]) for branch in branches], close_all=True)
    return ConditionalPrior(theta, tidy_product(shape / mass, domain), mass, not divergences)


def average(
    formula: Expr,
    prior: ConditionalPrior,
    domain: Domain,
    params: Collection[Symbol],
    watched: Collection[Symbol],
) -> Expr:
    """The mean of a formula, up to a term free of the watched symbols.

    The prior's own symbol is among those if the prior, or its range, depends on one.
    """
    theta = prior.symbol

    def work(cell: Cell) -> Expr:
        parts = [
            (Piece(lo, hi, density), value)
            for start, stop, density in _pieces(
                prior.density, theta, *domain.ranges[theta], cell.domain, params
            )
            for lo, hi, value in _pieces(formula, theta, start, stop, cell.domain, params)
        ]
        if not prior.proper:
            return _in_the_limit(parts, theta, cell.domain, watched)
        if diverges(mean := _expected(parts, theta, cell.domain)):
            raise NoLimit(f"its average over {theta} diverges")
        return mean

    branches = _on_earlier_ranges(theta, domain, params, work)
    if not prior.proper and len(branches) > 1:
        # Each has lost an infinite term of its own, and these need not agree.
        raise Unsupported(f"The average over {theta} is not found to have one limit throughout")
    return joined(branches, close_all=True)


def _on_earlier_ranges(
    theta: Symbol, domain: Domain, params: Collection[Symbol], work: Callable[[Cell], T]
) -> list[Branch[T]]:
    """Do work on the ranges of the symbols before θ. The caller cuts those of known constants."""
    symbols = list(domain.ranges)
    outer = domain.replaced(ranges={s: domain.ranges[s] for s in symbols[: symbols.index(theta)]})
    branches = regimes(outer, work, symbols)
    for symbol, ends in (cut for branch in branches for cut in branch.cell.cuts.items()):
        if symbol not in params:
            raise Unsettled(symbol - next(end for end in ends if end not in (oo, -oo)))
    return branches


def _pieces(
    formula: Expr, theta: Symbol, lo: Expr, hi: Expr, domain: Domain, params: Collection[Symbol]
) -> Sequence[Piece]:
    """The pieces of a sum or a product, as far as its parts that have an expansion show them."""
    if has_expansion(formula, theta):
        return pieces(formula, theta, lo, hi, domain)
    # The rest is left to quadrature. That cannot be trusted on an infinite range, nor on an
    # integral over a parameter inside another, which a third parameter would bring next.
    bound = (
        z
        for part in formula.atoms(ExprWithLimits)
        if theta in symbols_in(part)
        for z in part.variables
    )
    if (
        gap(lo, hi) is oo
        or not {*params}.isdisjoint(bound)
        or len(symbols_in(formula) & {*params}) > 2
    ):
        raise NoClosedForm(theta)
    whole = Add if formula.is_Add else Mul
    plain, rest = sift(whole.make_args(formula), lambda f: has_expansion(f, theta), binary=True)
    return [
        Piece(a, b, whole(f, *rest)) for a, b, f in pieces(whole(*plain), theta, lo, hi, domain)
    ]


def _expected(parts: Sequence[tuple[Piece, Expr]], theta: Symbol, domain: Domain) -> Expr:
    """Σ ∫ density·f. Where that has no expansion, its decay at each end is measured."""
    plain, rest = sift(parts, lambda p: has_expansion(p[0].formula * p[1], theta), binary=True)
    standing = []
    for piece, f in rest:
        for _, side, end in _ends([piece], theta, domain):
            try:
                converges_at(end, side, piece.formula, f)
            except Unsupported:
                raise NoClosedForm(theta) from None
        standing.append(unevaluated(piece.formula * f, theta, piece.lo, piece.hi))
    return total([expected(plain, theta, domain), *standing], domain)


def _divergences(parts: Sequence[Piece], theta: Symbol, domain: Domain) -> list[_Divergence]:
    """Those that an expansion shows. A piece that has none must converge: see ``_expected``."""
    found = []
    for k, side, end in _ends(parts, theta, domain):
        if not has_expansion(parts[k].formula, theta) or end.integrable(parts[k].formula):
            continue
        if k != (0 if side == 1 else len(parts) - 1):
            raise NoLimit(f"its mass is infinite at {theta} = {end.place}, inside the range")
        lead = end.leading(parts[k].formula)
        assert lead is not None
        found.append(_Divergence(end, 0 if side == 1 else -1, lead))
    return found


def _ends(parts: Sequence[Piece], theta: Symbol, domain: Domain) -> Iterator[tuple[int, int, End]]:
    """Both ends of each piece. An infinite one is measured from 0, as the boxes are."""
    for k, (lo, hi, _) in enumerate(parts):
        yield k, 1, End(theta, lo, 1, domain)
        yield k, -1, End(theta, hi, -1, domain)


def _in_the_limit(
    parts: Sequence[tuple[Piece, Expr]], theta: Symbol, domain: Domain, watched: Collection[Symbol]
) -> Expr:
    """The average over an improper prior, from pieces of its density and the formula on each."""
    densities, values = zip(*parts, strict=True)
    ends = _divergences(densities, theta, domain)
    for k, _, end in _ends(densities, theta, domain):
        if end.integrable(densities[k].formula) and not end.integrable(
            values[k], densities[k].formula
        ):
            raise NoLimit(f"its average over {theta} diverges at {end.place}")
    limits, slopes = [], []
    for each in ends:
        large, constant = _large_and_constant(values[each.piece], each.end)
        if any(domain.varies(c, watched) or _symbols_of(s) & {*watched} for s, c in large.items()):
            raise NoLimit(f"its average grows without bound as {theta} → {each.end.place}")
        if theta in watched and large and not _is_simple(each, densities, large):
            raise Unsupported(f"The average is not found to have a limit at {each.end.place}")
        slope = large.get(LOG, S.Zero) if theta in watched and each.is_logarithmic else S.Zero
        limits.append(constant)
        slopes.append(slope / each.lead.coefficient)
    rest = _finite_mass(densities, ends, theta, domain) if any(slopes) else S.Zero
    if domain.varies(rest, watched):
        limits = [limit - slope * rest / 2 for limit, slope in zip(limits, slopes, strict=True)]
        if ends[1:] and not domain.is_zero(Add(*slopes)):
            raise NoLimit(_DEPENDS_ON_SPEED.format(theta))
    if domain.varies(limits[0] - limits[-1], watched):
        raise NoLimit(_DEPENDS_ON_SPEED.format(theta))
    return limits[0]


def _large_and_constant(formula: Expr, end: End) -> tuple[dict[Scale, Expr], Expr]:
    """The terms of a formula that grow at an end, and the one that stays."""

    def find(depth: int) -> tuple[dict[Scale, Expr], Expr]:
        series = end.series(formula, depth)
        if any(settled(error, ONE, end.domain) != -1 for error in series.errors):
            raise TooShallow
        terms = [(s, c) for s, c in series.terms.items() if not end.domain.is_zero(c)]
        large = {s: c for s, c in terms if compare(s, ONE, end.domain) > 0}
        return large, Add(*(c for s, c in terms if compare(s, ONE, end.domain) == 0))

    return end.deepen(formula, find)


def _is_simple(each: _Divergence, parts: Sequence[Piece], large: Collection[Scale]) -> bool:
    """Whether the formula is c·L + d, and the density a power of u times 1 + o(1/L²)."""
    end, density, lead = each.end, parts[each.piece].formula, each.lead.scale

    def check(depth: int) -> bool:
        series = end.series(density, depth)
        lower = [s for s in (*series.terms, *series.errors) if s != lead]
        return all(settled(s.times(LOG).times(LOG), lead, end.domain) == -1 for s in lower)

    return {*large} == {LOG} and lead == Scale(lead.power) and end.deepen(density, check)


def _finite_mass(
    parts: Sequence[Piece], ends: Sequence[_Divergence], theta: Symbol, domain: Domain
) -> Expr:
    """The z of the mass Σ a·L + z, up to a constant."""
    if not all(each.is_logarithmic for each in ends):
        raise Unsupported(f"The mass diverges in two ways at the ends of the range of {theta}")
    lo, hi = parts[0].lo, parts[-1].hi
    if len(parts) == 1 and (unit := _own_unit(parts[0], theta, domain)) is not None:
        return log(unit) * Add(*((-1) ** e.end.infinite * e.lead.coefficient for e in ends))
    model, known = S.Zero, S.Zero  # a density with the same divergences, and its z
    for each in ends:
        near, far, side = (lo, hi, 1) if each.piece == 0 else (hi, lo, -1)
        if near.is_infinite:
            beyond = side * ((S.Zero if far.is_infinite else far) - theta)
            model += each.lead.coefficient * Piecewise((1 / (1 + beyond), beyond > 0), (0, True))
        else:
            u = side * (theta - near)
            model += each.lead.coefficient / (u * (1 + u) if far.is_infinite else u)
            known += S.Zero if far.is_infinite else each.lead.coefficient * log(hi - lo)
    rest = [
        (Piece(a, b, tidy(value, within(theta, a, b, domain))), S.One)
        for start, stop, density in parts
        for a, b, value in pieces(density - model, theta, start, stop, domain)
    ]
    return known + expected(rest, theta, domain)


def _own_unit(piece: Piece, theta: Symbol, domain: Domain) -> Expr | None:
    """A unit in which the density, measured from an end, holds no other symbol.

    Then z needs no integral. Each linear sum or exponent offers one: the distance from the end to
    its root or, if its root is the end, the distance over which it grows by 1.
    """
    lo, hi, density = piece
    origin, side = (hi, -1) if lo.is_infinite else (lo, 1)
    lines = density.atoms(Add) | {each.exp for each in density.atoms(exp)}
    for line in sorted(lines, key=default_sort_key) if not origin.is_infinite else ():
        if (slope := derivative(line, theta)) == 0 or theta in symbols_in(slope):
            continue
        unit = tidy(magnitude((substitute(line, {theta: origin}) or S.One) / slope), domain)
        if domain.sign(unit) != 1 or not (gap(lo, hi) is oo or domain.is_zero(hi - lo - unit)):
            continue
        inside = domain.extended(theta, S.Zero, oo if gap(lo, hi) is oo else S.One)
        standard = tidy(unit * substitute(density, {theta: origin + side * unit * theta}), inside)
        if symbols_in(standard) == {theta}:
            return unit
    return None


def _symbols_of(scale: Scale) -> frozenset[Symbol]:
    inner = (symbols for s, c in scale.growth for symbols in (_symbols_of(s), symbols_in(c)))
    return frozenset().union(*map(symbols_in, scale[:3]), *inner)
