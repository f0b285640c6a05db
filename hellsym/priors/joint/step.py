"""The joint prior: one group of parameters at a time, the most important integrated out last.

This is the large-sample form of the second approach of Shemyakin (2014), after Sun and Berger
(1998). Let Vₖ be the volume prior in group k and the later ones, with the earlier ones held. Then
group k, given the earlier ones, has the density exp E log(Vₖ/Vₖ₊₁), averaged over the later ones.
Only the dependence on group k itself counts, so:

- a factor of the ratio that is free of the later parameters needs no average;
- one that is free of group k is dropped, unless a parameter in it has a prior that is not;
- the ratio carries a power of the sample size, which must be such a factor. That is why the prior
  exists even where the order α depends on a parameter, if that parameter is in another group.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from sympy import Add, Expr, Mul, Piecewise, S, Symbol, exp, oo, piecewise_fold, sift

from hellsym.engine.rates import tails, varying_with
from hellsym.engine.scaling import in_pieces
from hellsym.errors import Undecidable, Unsupported
from hellsym.expressions.calculus import gap, size, substitute, symbols_in, symbols_in_any
from hellsym.model.ranges import domain_of, inequalities
from hellsym.numerics.evaluate import evaluate
from hellsym.priors.joint.conditionals import NoClosedForm, NoLimit, average, normalised
from hellsym.priors.joint.separation import Product, separated
from hellsym.priors.volume import density
from hellsym.results.prior_records import (
    ConditionalPrior,
    Group,
    JointStep,
    Order,
    Volume,
    order_text,
)
from hellsym.symbolic.forms.products import without_constants
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.pieces import resolve
from hellsym.symbolic.regimes.splitting import Branch, Cell, regimes
from hellsym.symbolic.signs.domain import Domain, Unsettled
from hellsym.symbolic.signs.powers import logarithm

_POINTS = 8  # for each piece of a ratio of priors, which is evaluated before any proof is tried
_DIGITS = 9
_PLAINLY = 1e-6  # a relative change this large is not an error in the last of those digits
_QUOTED = 40  # leaves; a longer term is not quoted in a message

Volumes = Mapping[frozenset[Symbol], Volume]
"""The volume priors on one cell, by their free parameters."""


class Unsteady(Unsupported):
    """The power of the sample size in a step depends on that step's own parameters."""


def joint_step(
    volumes: Sequence[Branch[Volumes]], order: Order, later: Sequence[JointStep], cell: Cell
) -> JointStep:
    """The step of an order that comes before the ``later`` ones.

    The volumes cover the ranges of the parameters; the cell restricts the known constants alone.
    """
    position = len(order) - len(later) - 1
    group, (tail, after) = order[position], tails(order)[position : position + 2]
    params = [param for each in order for param in each]
    domain = _in_order(cell.domain, params)
    watched = _tied_to(group, later, domain)
    power = [
        Branch(b.cell, cell.put(b.result[tail].power - b.result[after].power)) for b in volumes
    ]
    if not varying_with(power).isdisjoint(watched):
        raise Unsteady(
            f"There is no joint prior in the order {order_text(order)}. The order α depends on an "
            f"unknown parameter, and the factor for {', '.join(map(str, group))} would change "
            "shape with the sample size."
        )
    _require_constants(volumes, tail, after, watched)
    ratio = [
        Branch(b.cell, cell.put(density(b.result[tail], b.cell.domain, b.result[after])))
        for b in volumes
    ]
    own, mixed = separated(ratio, watched, after)
    domain = _with_information(domain, volumes, cell)
    try:
        mean, averaged = _geometric_mean(mixed, later, domain, params, watched)
        shape = without_constants(in_pieces(own, domain) * mean, group, domain)
        earlier = [param for param in params if param not in tail]
        shape, chain = _given_earlier(shape, group, earlier, domain, params)
    except Unsettled:
        raise
    except (Unsupported, Undecidable) as error:
        raise _no_joint_prior(error, order, position, ratio, domain) from error
    factor = Mul(*(each.density for each in chain)) if chain else shape
    return JointStep(group, averaged, shape, chain, factor)


def product_of(steps: Sequence[JointStep], params: Collection[Symbol], domain: Domain) -> Expr:
    """The prior that some steps make together."""
    return without_constants(Mul(*(step.factor for step in steps)), params, domain)


def differ(first: Expr, second: Expr, params: Collection[Symbol], domain: Domain) -> bool:
    """Whether two priors are not found to be proportional."""
    if first == second:
        return False
    ratio = piecewise_fold(first / second)
    pieces = [value for value, _ in ratio.args] if isinstance(ratio, Piecewise) else [ratio]
    if _is_seen_to_vary(ratio, params, domain, _POINTS * len(pieces)):
        return True
    if any(domain.varies(piece, params) for piece in pieces):
        return True
    return isinstance(ratio, Piecewise) and _has_a_step(ratio, params, domain)


def _is_seen_to_vary(ratio: Expr, params: Collection[Symbol], domain: Domain, count: int) -> bool:
    """Whether it changes between some points, with the other symbols held. That needs no proof."""
    fixed = {s: value for s, value in domain.samples(1)[0].items() if s not in params}
    for symbol, value in fixed.items():
        domain = domain.given(symbol, value)
    values = (evaluate(ratio, fixed | at, _DIGITS) for at in domain.samples(count))
    return any(abs(a - b) > _PLAINLY * abs(a) for a, b in pairwise(values))


def _has_a_step(ratio: Piecewise, params: Collection[Symbol], domain: Domain) -> bool:
    """Whether a ratio that is constant on each piece passes to another constant as they move."""
    if symbols_in_any(condition for _, condition in ratio.args).isdisjoint(params):
        return False
    index = Piecewise(*((k, condition) for k, (_, condition) in enumerate(ratio.args)))
    # The product of two sets of pieces has some that no point lies on.
    taken = regimes(domain, lambda cell: resolve(cell.put(index), cell.domain), domain.ranges)
    levels = [tidy(ratio.args[branch.result].expr, branch.cell.domain) for branch in taken]
    return not all(domain.is_zero(level - levels[0]) for level in levels[1:])


def _in_order(domain: Domain, params: Sequence[Symbol]) -> Domain:
    """The same domain, with the range of each parameter in terms of the earlier ones."""
    symbols = [*(symbol for symbol in domain.ranges if symbol not in params), *params]
    ranges = {symbol: domain.ranges[symbol] for symbol in symbols}
    if any(symbols_in(end) for ends in ranges.values() for end in ends):
        ranges = domain_of(inequalities(ranges), symbols, domain.integers).ranges
    return domain.replaced(ranges=ranges)


def _with_information(domain: Domain, volumes: Sequence[Branch[Volumes]], cell: Cell) -> Domain:
    """The domain on which each determinant of information counts as positive.

    No algebra finds the roots of a variance such as 1/b² − exp(−b)/(1 − exp(−b))², which has none.
    """
    return domain.with_positive(
        *(
            Piecewise((cell.put(volume.determinant), cell.put(branch.cell.condition)), (1, True))
            for branch in volumes
            for volume in branch.result.values()
        )
    )


def _tied_to(group: Group, later: Sequence[JointStep], domain: Domain) -> set[Symbol]:
    """A group, and the later parameters whose priors depend on it, directly or through others."""
    tied = set(group)
    for step in later:
        bounds = (end for param in step.group for end in domain.ranges[param])
        if any(symbols_in(formula) & tied for formula in (step.factor, *bounds)):
            tied.update(step.group)
    return tied


def _require_constants(
    volumes: Sequence[Branch[Volumes]],
    tail: frozenset[Symbol],
    after: frozenset[Symbol],
    watched: Collection[Symbol],
) -> None:
    """Refuse if the constant of a ball was left out, does not cancel, and may matter."""
    for branch in volumes:
        ours, theirs = (
            {(f.terms, f.rank, f.order) for f in branch.result[free].rough if f.up_to_constant}
            for free in (tail, after)
        )
        for _, rank, order in ours ^ theirs:
            if (symbols_in(order.power) | symbols_in(branch.cell.condition)) & {*watched}:
                raise Unsupported(
                    f"The volume of the Hellinger ball in {rank} directions is needed where "
                    f"{branch.cell.condition}, and is known only up to a constant. Narrow the "
                    "ranges so that the break points keep their order."
                )


def _geometric_mean(
    mixed: Product,
    later: Sequence[JointStep],
    domain: Domain,
    params: Collection[Symbol],
    watched: Collection[Symbol],
) -> tuple[Expr, tuple[ConditionalPrior, ...]]:
    """exp E log of a product over the later parameters, and the priors that this took."""
    logs = joined(
        [Branch(b.cell, logarithm(b.result, b.cell.domain)) for b in mixed], close_all=True
    )
    used: list[ConditionalPrior] = []
    for step in reversed(later):
        bearing = (e for prior in used for e in (prior.density, *domain.ranges[prior.symbol]))
        if not symbols_in_any([logs, *bearing]).isdisjoint(step.group):
            used += reversed(
                step.normalised or _conditionals(step.shape, step.group, domain, params)
            )
    mean = _averaged(logs, used, domain, params, watched)
    if swapped := _swapped(used, domain):
        other = _averaged(logs, swapped, domain, params, watched)
        if differ(exp(mean), exp(other), watched, domain):
            names = " and ".join(str(prior.symbol) for prior in swapped)
            raise NoLimit(f"the limit depends on how fast the ranges of {names} grow")
    mean = piecewise_fold(mean)
    if isinstance(mean, Piecewise):
        return Piecewise(*((exp(value), where) for value, where in mean.args)), tuple(used)
    return exp(mean), tuple(used)


def _averaged(
    logs: Expr,
    priors: Sequence[ConditionalPrior],
    domain: Domain,
    params: Collection[Symbol],
    watched: Collection[Symbol],
) -> Expr:
    """The mean over one prior after another, without the terms that hold no watched symbol."""
    for prior in priors:
        terms = [term for term in Add.make_args(logs) if not symbols_in(term).isdisjoint(watched)]
        varying, steady = sift(terms, lambda term: prior.symbol in symbols_in(term), binary=True)  # noqa: B023
        last = _with_last(prior.symbol, symbols_in(Add(*varying)), domain)
        mean = average(Add(*varying), prior, last, params, watched) if varying else S.Zero
        logs = Add(mean, *steady)
    return logs


def _with_last(theta: Symbol, others: Collection[Symbol], domain: Domain) -> Domain:
    """The domain with θ after some symbols, whose ranges do not depend on it."""
    symbols = list(domain.ranges)
    if not any(symbol in others for symbol in symbols[symbols.index(theta) + 1 :]):
        return domain
    ranges = {s: ends for s, ends in domain.ranges.items() if s != theta}
    return domain.replaced(ranges={**ranges, theta: domain.ranges[theta]})


def _swapped(priors: Sequence[ConditionalPrior], domain: Domain) -> list[ConditionalPrior]:
    """The priors in the opposite order, if several are improper and their ranges are not linked.

    Taking one limit after another lets the first box grow fastest, and this lets the last. A
    density that holds the others' symbols keeps its ends with any values for them.
    """
    symbols = {prior.symbol for prior in priors}
    linked = any(symbols_in(end) & symbols for symbol in symbols for end in domain.ranges[symbol])
    if linked or sum(not prior.proper for prior in priors) < 2:
        return []
    point = {symbol: _inner_point(*domain.ranges[symbol]) for symbol in symbols}
    return [
        replace(p, density=substitute(p.density, {s: point[s] for s in symbols - {p.symbol}}))
        for p in reversed(priors)
    ]


def _inner_point(lo: Expr, hi: Expr) -> Expr:
    if lo.is_infinite:
        return S.Zero if hi.is_infinite else hi - 1
    return lo + 1 if hi.is_infinite else (lo + hi) / 2


def _given_earlier(
    shape: Expr,
    group: Group,
    earlier: Collection[Symbol],
    domain: Domain,
    params: Collection[Symbol],
) -> tuple[Expr, tuple[ConditionalPrior, ...]]:
    """A shape, and its normalised form if its mass may depend on the earlier parameters."""
    bounds = symbols_in_any(end for param in group for end in domain.ranges[param])
    if not symbols_in(shape).isdisjoint(earlier) and not shape.has(Piecewise):
        (own,), (mixed,) = separated([Branch(Cell(domain), shape)], group, earlier)
        shape = without_constants(own.result * mixed.result, group, domain)
    if (symbols_in(shape) | bounds).isdisjoint(earlier):
        return shape, ()
    return shape, _conditionals(shape, group, domain, params)


def _conditionals(
    shape: Expr, group: Group, domain: Domain, params: Collection[Symbol]
) -> tuple[ConditionalPrior, ...]:
    """The prior of a group as one of each parameter in turn: a mass is the shape of the rest."""
    chain: list[ConditionalPrior] = []
    for theta in reversed(group):
        chain.insert(0, normalised(shape, theta, domain, params))
        shape = chain[0].mass
    return tuple(chain)


def _no_joint_prior(
    error: Exception, order: Order, position: int, ratio: Product, domain: Domain
) -> Unsupported:
    names = ", ".join(map(str, order[position]))
    shown = f", {ratio[0].result}," if len(ratio) == 1 and size(ratio[0].result) <= _QUOTED else ""
    opening = "There is no joint prior" if isinstance(error, NoLimit) else "No joint prior is found"
    explained = isinstance(error, NoLimit | NoClosedForm)
    reason = str(error) if explained else "its integrals are not shown to have a limit"
    held = symbols_in_any([*order[position], *(branch.result for branch in ratio)])
    together = tuple(param for group in order for param in group if param in held)
    grouped = f", or make one group, as in interest={order_text([together])}" * (len(together) > 1)
    unbounded = any(gap(*domain.ranges[param]) is oo for param in together)
    hint = " Bounded ranges may also help." * unbounded
    return Unsupported(
        f"{opening} in the order {order_text(order)}. The term for {names}{shown} does not "
        f"factor, and {reason}. Choose another order{grouped}.{hint}"
    )
