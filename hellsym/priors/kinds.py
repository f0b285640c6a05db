"""The kinds of prior. A new kind is a rule, and a line in ``KINDS``."""

from collections.abc import Callable
from typing import NamedTuple

from hellsym.engine.matrices import require_regular
from hellsym.model import AnyModel
from hellsym.priors.full import full_prior
from hellsym.priors.joint import joint_prior
from hellsym.priors.reference import reference_prior
from hellsym.priors.single import hellinger_prior
from hellsym.priors.volume import volume_prior
from hellsym.results.prior import Working
from hellsym.results.prior_records import Order


class PriorKind(NamedTuple):
    """What a kind is for, and its rules."""

    use: str
    several: Callable[[AnyModel, Order | None], Working] | None
    """For several parameters, in an order if one was given."""
    one: Callable[[AnyModel], Working] = hellinger_prior
    """For one parameter, where most kinds are the Hellinger prior."""


def _jeffreys(model: AnyModel, order: Order | None = None) -> Working:
    require_regular(model, ", and so neither does Jeffreys' prior")
    return volume_prior(model, order) if len(model.params) > 1 else hellinger_prior(model)


def _berger_bernardo(model: AnyModel, order: Order | None) -> Working:
    require_regular(model, ", and so neither does the reference prior")
    return joint_prior(model, order)


KINDS = {
    "hellinger": PriorKind("j^(1/α), for one parameter", None),
    "joint": PriorKind(
        "for inference on the parameters named by interest=, with the others as nuisance",
        joint_prior,
    ),
    "volume": PriorKind(
        "invariant under any change of parameters, when all matter alike", volume_prior
    ),
    "full": PriorKind(
        "√|det I_H| as in Shemyakin (2014), which depends on the coordinates", full_prior
    ),
    "jeffreys": PriorKind("√det I, for a regular model", _jeffreys, _jeffreys),
    "reference": PriorKind(
        "Berger and Bernardo's, for a regular model or one parameter with jumps",
        _berger_bernardo,
        reference_prior,
    ),
}
