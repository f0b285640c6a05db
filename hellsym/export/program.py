"""A posterior as a sampler needs it, before any language is chosen."""

from dataclasses import dataclass

from sympy import Eq, Expr, Piecewise, S

from hellsym.errors import Unsupported
from hellsym.export.logs import log_density
from hellsym.inference.inputs import Prior, require_values, resolve_prior
from hellsym.likelihood.bounds import Allowed, Bounds, Need, allowed
from hellsym.likelihood.groups import Group, groups_of
from hellsym.likelihood.vocabulary import spelled
from hellsym.model import AnyModel
from hellsym.symbolic.regimes.pieces import within
from hellsym.symbolic.signs.domain import Domain


@dataclass(frozen=True)
class Program:
    """Every formula is in the samplers' vocabulary."""

    model: AnyModel
    prior: Expr
    log_prior: Expr
    """In the model's own parameters: both samplers add the Jacobian of their transforms."""
    likelihoods: dict[Group, Expr]
    """The log density of one datum, or the log mass if it lies on an atom."""
    allowed: Allowed

    def loops(self, e: Expr) -> list[tuple[Group, int]]:
        """The groups over whose factors a bound or a check runs; a group may occur twice."""
        found = (
            (statistic.group, copy)
            for symbol, (statistic, copy) in self.allowed.statistics.items()
            if symbol in e.free_symbols and len(statistic.group.factors) > 1
        )
        return list(dict.fromkeys(found))


def program_of(model: AnyModel, prior: Prior) -> Program:
    """Do all the algebra of an export."""
    if not getattr(model, "params", None):
        require_values(model)
    for whole in model.domain.integers.intersection(model.params):
        raise Unsupported(
            f"The parameter {whole} is a whole number, and gradient samplers have none such. "
            "Declare the continuous model."
        )
    density, groups = resolve_prior(model, prior), groups_of(model)
    domain = model.domain
    log_prior = spelled(log_density(density, domain), domain)
    likelihoods = {group: _log_likelihood(group, domain) for group in groups}
    region = allowed(model, groups, density)
    bounds = {
        s: Bounds(*(tuple(spelled(e, domain) for e in side) for side in sides))
        for s, sides in region.bounds.items()
    }
    checks = tuple(Need(spelled(margin, domain), strict) for margin, strict in region.checks)
    return Program(
        model, density, log_prior, likelihoods, Allowed(bounds, checks, region.statistics)
    )


def _log_likelihood(group: Group, domain: Domain) -> Expr:
    for z in group.covariates:
        domain = domain.extended(z, *group.covariate_range(z))
    inside = within(group.x, *group.support, domain, group.discrete)
    cases = []
    for place, mass in group.atoms.items():
        if group.discrete and domain.is_integer(place):
            counted = (group.support[0] <= place) & (place <= group.support[1])
            mass += Piecewise((group.density.subs(group.x, place), counted), (0, True))
        cases.append(
            (spelled(log_density(mass, domain), domain), Eq(group.x, place, evaluate=False))
        )
    rest = spelled(log_density(group.density, inside, group.x), inside)
    return Piecewise(*cases, (rest, S.true), evaluate=False) if cases else rest
