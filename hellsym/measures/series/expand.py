"""``distance_series``: the inner and outer series of every factor, put together."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sympy import Add, Expr, Mul, Pow, S, default_sort_key, expand_mul, gamma, log
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.engine.analysis import (
    LocalAnalysis,
    analyse_by_cells,
    check_parameters,
    require_finite,
)
from hellsym.engine.expand import read_direction
from hellsym.engine.motion import motion
from hellsym.engine.sites import Site, sites_of
from hellsym.errors import HellsymError, InvalidModel, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.measures.series.inner import Inner
from hellsym.measures.series.line import Displacement, OutOfReach
from hellsym.measures.series.outer import Outer
from hellsym.measures.series.remainder import Order, epsilon
from hellsym.model import AnyModel, Model, require_density, require_one_variable
from hellsym.model.layout import Region, layout, where
from hellsym.model.nested import Layout
from hellsym.model.reading import Names
from hellsym.model.scopes import Scope
from hellsym.symbolic.asymptotics.scales import Scale, Series, compare
from hellsym.symbolic.integrals.special import in_standard_form
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import Piece, pieces
from hellsym.symbolic.regimes.splitting import Cell
from hellsym.symbolic.signs.domain import Domain

_MOST_ROWS = 200  # each is expanded on its own
_MOST_GAMMAS = 6  # a longer sum gains nothing by a common denominator


@time_limited
def distance_series(
    model: AnyModel, order: Any, direction: Any = None, *, timeout: float | None = DEFAULT_TIMEOUT
) -> Expr:
    """Expand d²(θ, θ+εu) in ``hellsym.epsilon``: every term larger than ε^order, plus O(ε^order).

    Args:
        model: The model.
        order: A positive number, whole or not, or a formula in the known constants.
        direction: A parameter, or ``{parameter: component}``. Not needed for one parameter.
        timeout: Seconds allowed.

    >>> from sympy import exp, oo, symbols
    >>> x, theta = symbols("x theta")
    >>> hs.distance_series(hs.Model(1/theta, x, (0, theta), params={theta: (0, oo)}), 3)
    epsilon/theta - 3*epsilon**2/(4*theta**2) + O(epsilon**3)
    >>> gamma = hs.Model((x - theta)*exp(theta - x), x, (theta, oo), params=theta)
    >>> hs.distance_series(gamma, 2)
    -epsilon**2*log(epsilon)/4 + O(epsilon**2)
    """
    check_parameters(model)
    require_one_variable(model, "distance_series")
    require_density(model, "distance_series")
    if model.row_count > _MOST_ROWS:
        raise Unsupported(
            f"distance_series expands row by row, for up to {_MOST_ROWS} rows, and this model has "
            f"{model.row_count:,}. hellinger gives the leading term for any number."
        )
    if direction is None and len(model.params) > 1:
        raise Unsupported(
            f"The model has several parameters ({', '.join(map(str, model.params))}). Name a "
            f"direction, as in distance_series(model, {order}, {next(iter(model.params))})."
        )
    u, domain = read_direction(model, direction)
    power = _read_order(order, domain)

    def work(analysis: LocalAnalysis) -> Expr:
        cell = analysis.cell
        there = tuple((symbol, cell.put(c)) for symbol, c in u)
        line = Displacement(there, cell.put(power), cell.domain)
        return _as_formula(_distance(model, analysis, line), line, cell)

    terms = joined(analyse_by_cells(model, work, _denominators, domain))
    return terms + Order(epsilon**power, epsilon)


def _denominators(series: Expr) -> list[Expr]:
    """Where one of these is 0, a coefficient may be 0/0."""
    powers = sorted(series.atoms(Pow), key=default_sort_key)
    return [p.base for p in powers if p.exp.is_negative and epsilon not in symbols_in(p.base)]


def _read_order(order: Any, domain: Domain) -> Expr:
    if any(symbol.name == epsilon.name for symbol in domain.ranges):
        raise InvalidModel(
            "The model has a symbol named epsilon, which is the variable of the series. Rename it."
        )
    power = Names(list(domain.ranges)).formula(order, "The order")
    declared = symbols_in(power).issubset(domain.ranges)
    if not declared or power.is_infinite or domain.sign(power) != 1:
        raise HellsymError(
            f"The order must be a positive number, such as 4 or Rational(5, 2), not {power}."
        )
    return power


def _layout_of_root(model: Model, cell: Cell, line: Displacement) -> tuple[Region, list[Site]]:
    """A model with the break points of √p, which has a kink at a double zero of p."""
    region = layout(model, cell)
    if not region.discrete:
        region = replace(region, pieces=tuple(_between_zeros(region, line)))
    return region, list(sites_of(Layout(Scope(cell), region), tuple(model.params)))


def _between_zeros(region: Region, line: Displacement) -> Iterator[Piece]:
    """The pieces, cut where a factor that moves with the parameters is 0."""
    for piece in region.pieces:
        inside = region.domain.extended(region.x, piece.lo, piece.hi)
        factors = filter(line.moves, Mul.make_args(piece.formula))
        moving = Mul(*(factor for factor in factors if not inside.sign(factor)))
        poles = Pow(moving, -1, evaluate=False)
        for lo, hi, _ in pieces(poles, region.x, piece.lo, piece.hi, region.domain):
            yield Piece(lo, hi, piece.formula)


def _distance(model: AnyModel, analysis: LocalAnalysis, line: Displacement) -> Series:
    domain = line.domain
    analysis.check(line.direction)
    inner: list[list[Series]] = []
    outer: list[Outer] = []
    refusals: list[OutOfReach] = []
    counts = Counter[Model]()
    for factor, length in model.runs:
        counts[factor] += length
    for factor in counts:
        region, sites = _layout_of_root(factor, analysis.cell, line)
        motions = [(s, m) for s in sites if (m := motion(s.place, line.direction, s.scope))]
        outer.append(Outer(region, {site.place for site, _ in motions}, line))
        inner.append([])
        for site, (delay, speed) in motions:
            try:
                inner[-1].append(Inner(site, region, delay, speed, line).series())
            except OutOfReach as refusal:
                refusals.append(refusal)
        try:
            outer[-1].check()
        except OutOfReach as refusal:
            refusals.append(refusal)
    if refusals:
        raise _refusal(refusals, line, analysis.cell)
    remainder = Series({}, (Scale(line.order),))
    total = remainder
    for own, rest, count in zip(inner, outer, counts.values(), strict=True):
        part = Series.sum([*own, rest.series(), remainder], domain)
        total = _jointly(total, _repeated(part, count, domain), domain)
    return total


def _jointly(first: Series, second: Series, domain: Domain) -> Series:
    """d² of two independent observations, whose affinities 1 − d²/2 multiply."""
    return Series.sum([first, second, first.times(second, domain).scaled(-S.Half)], domain)


def _repeated(single: Series, count: int, domain: Domain) -> Series:
    """d² of so many copies of an observation, by repeated doubling."""
    total = single
    for digit in f"{count:b}"[1:]:
        total = _jointly(total, total, domain)
        if digit == "1":
            total = _jointly(total, single, domain)
    return total


def _refusal(refusals: list[OutOfReach], line: Displacement, cell: Cell) -> Unsupported:
    first = refusals[0]
    for other in refusals[1:]:
        first = other if line.domain.sign(other.limit - first.limit) == -1 else first
    reach = f"up to {first.limit}" if first.included else f"below {first.limit}"
    return Unsupported(
        f"Cannot expand d² to order {line.order}{where(cell)}: {first.reason}. Any order {reach} "
        f"can be reached.{first.advice}"
    )


def _as_formula(series: Series, line: Displacement, cell: Cell) -> Expr:
    domain, terms = line.domain, []
    for scale, raw in series.terms.items():
        c = _coefficient(raw, domain)
        if c is not S.Zero and compare(scale, Scale(line.order), domain) > 0:
            terms.append(c * epsilon**scale.power * (-log(epsilon)) ** scale.logs)
    require_finite(total := Add(*terms), cell)
    return total


def _coefficient(raw: Expr, domain: Domain) -> Expr:
    """As a paper would print it. Integrals stay apart, since their signs cost a quadrature."""
    apart = [term for term in Add.make_args(raw) if term.has(ExprWithLimits)]
    closed = raw - Add(*apart)
    if domain.is_zero(closed):
        return Add(*apart)
    if len(closed.atoms(gamma)) <= _MOST_GAMMAS:
        return Add(in_standard_form(closed, domain), *apart)
    terms = Add.make_args(expand_mul(closed))
    return Add(*(in_standard_form(term, domain) for term in terms), *apart)
