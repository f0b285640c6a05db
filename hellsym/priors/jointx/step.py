"""The joint prior: one parameter at a time, the most important last to be integrated out.

This is the large-sample form of the second approach of Shemyakin (2014), after Sun and Berger
(1998). Let Vₖ be the volume prior in θₖ..θₘ with the earlier parameters held. Then θₖ, given the
earlier ones, has the density exp E log(Vₖ/Vₖ₊₁), averaged over the later ones. Where the ratio
factors and the later priors are free of θₖ, the average is not needed, and they may be improper.
"""

from collections.abc import Callable, Collection, Sequence

from sympy import Add, Expr, Mul, S, Symbol, exp

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import substitute, symbols_in
from hellsym.model.ranges import domain_of, inequalities
from hellsym.symbolic.forms.tidy import proportional, tidy
from hellsym.symbolic.integrals.definite import integrated_out
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.powers import logarithm, powers


def joint(
    volume: Callable[[frozenset[Symbol]], Expr], order: Sequence[Symbol], domain: Domain
) -> Expr:
    """The prior for one order, from the volume priors in each of its tails."""
    known = [symbol for symbol in domain.ranges if symbol not in order]
    domain = domain_of(inequalities(domain.ranges), [*known, *order], domain.integers)
    conditionals: dict[Symbol, Expr] = {}
    proper: set[Symbol] = set()
    for k, theta in reversed(list(enumerate(order))):
        earlier, later = order[:k], order[k + 1 :]
        ratio = tidy(volume(frozenset(order[k:])) / volume(frozenset(later)), domain)
        own, mixed = _separated(ratio, theta, [*earlier, *later], domain)
        # The average of a factor free of θ still varies with θ, if a later prior does.
        tied = {theta}
        for other in filter(proper.__contains__, later):
            if any(symbols_in(e) & tied for e in (conditionals[other], *domain.ranges[other])):
                tied.add(other)
        if tied != {theta}:
            own, mixed = S.One, proportional(ratio, tied, domain)
        for other in reversed(later):
            if other in symbols_in(mixed):
                density = _normalised(conditionals[other], other, domain)
                if density is None:
                    raise _no_joint_prior(ratio, theta, other, order)
                mean = _integral(density * logarithm(mixed, domain), other, domain)
                if mean is None:
                    raise _no_joint_prior(ratio, theta, other, order)
                mixed = proportional(exp(mean), order, domain)
        extra, mixed = _separated(mixed, theta, earlier, domain)
        conditional = own * extra * mixed
        if mixed != 1 or any(symbols_in(end) & {*earlier} for end in domain.ranges[theta]):
            density = _normalised(conditional, theta, domain)
            if density is None and mixed != 1:
                raise _no_joint_prior(ratio, theta, theta, order)
            if density is not None:
                conditional = density
                proper.add(theta)
        conditionals[theta] = conditional
    return proportional(Mul(*conditionals.values()), order, domain)


def _separated(
    expr: Expr, theta: Symbol, others: Collection[Symbol], domain: Domain
) -> tuple[Expr, Expr]:
    """The factor in θ alone, and the factor that mixes θ with the others. The rest is dropped."""
    own, mixed = S.One, S.One
    for base, exponent in powers(proportional(expr, [theta], domain), domain).items():
        for k in Add.make_args(exponent):
            if symbols_in(base**k).isdisjoint(others):
                own *= base**k
            elif theta in symbols_in(base**k):
                mixed *= base**k
    tangled = symbols_in(mixed).intersection(others)
    if tangled and not any(symbols_in(end) for s in (theta, *tangled) for end in domain.ranges[s]):
        # It may factor without showing it, as an unevaluated integral can.
        point = domain.samples(1)[0]
        there, here = {s: point[s] for s in tangled}, {theta: point[theta]}
        section = substitute(mixed, there)
        if domain.is_zero(mixed * substitute(section, here) - section * substitute(mixed, here)):
            return own * section, S.One
    return own, mixed


def _integral(expr: Expr, theta: Symbol, domain: Domain) -> Expr | None:
    """The integral over the range of θ; ``None`` unless it is shown to converge."""
    try:
        return integrated_out(expr, theta, domain)
    except Unsupported:
        return None


def _normalised(expr: Expr, theta: Symbol, domain: Domain) -> Expr | None:
    mass = _integral(expr, theta, domain)
    return None if mass is None else tidy(expr / mass, domain)


def _no_joint_prior(
    ratio: Expr, theta: Symbol, improper: Symbol, order: Sequence[Symbol]
) -> Unsupported:
    return Unsupported(
        f"There is no joint prior in the order {list(order)}. The term for {theta}, {ratio}, does "
        f"not factor, and no average over {improper} is found to exist: the result may depend on "
        f"how the range of {improper} is approached. Bound that range, choose another order, or "
        "use prior(model, 'volume')."
    )
