"""What both exports ask of the likelihood layer, and what they refuse."""

from collections.abc import Collection, Iterable

from sympy import Basic, Expr, Piecewise, S
from sympy.concrete.expr_with_limits import ExprWithLimits

from hellsym.errors import Unsupported
from hellsym.functions import RECORDS
from hellsym.functions.logarithms import NEGLIGIBLE, near_zero
from hellsym.functions.record import below
from hellsym.likelihood import AllowedRegion, Likelihood, LogTerm


def bounded_region(
    likelihood: Likelihood, terms: Iterable[LogTerm], optional: Collection[LogTerm] = ()
) -> AllowedRegion:
    """The region, which a sampler must have as exact bounds on real parameters."""
    for whole in likelihood.model.domain.integers.intersection(likelihood.model.params):
        raise Unsupported(
            f"The parameter {whole} is a whole number, and gradient samplers have none such. "
            "Use posterior, or declare the continuous model."
        )
    region = likelihood.region(terms, optional=optional)
    if region.refusal:
        raise Unsupported(region.refusal)
    return region


def cases_of(e: Basic) -> list[tuple[Expr, Basic]]:
    """The values and conditions of a choice; none for any other node.

    A sampler must keep clear of the values that are not chosen: one that is infinite or nan there
    would spoil the gradient, although it has the weight 0.
    """
    if isinstance(e, near_zero):
        return [(e.args[0], below(e.args[0], NEGLIGIBLE)), (e.args[1], S.true)]
    return [(value, condition) for value, condition in e.args] if isinstance(e, Piecewise) else []


def as_recorded(e: Basic) -> Basic:
    """A call in the form that has a record for arrays, as ``hyper`` has only without its lists."""
    record = RECORDS.get(type(e))
    if record and record.stable and not record.formula and not record.numpy:
        return record.stable(*e.args) or e
    return e


def missing(e: Basic, sampler: str) -> Unsupported:
    """The refusal of a node that a sampler lacks."""
    if isinstance(e, ExprWithLimits):
        return Unsupported(
            f"{e} has no closed form, so {sampler} cannot use it. Use posterior; or, if it is in "
            "the prior, give one in which each integral holds a single parameter."
        )
    return Unsupported(
        f"{sampler} has no function for {e}. Write the density or the prior without it, try the "
        "other export, or use posterior."
    )
