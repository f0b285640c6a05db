"""A whole Stan program, and its data."""

from contextlib import suppress
from typing import Any

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import Undecidable, Unsupported
from hellsym.export.stan_program import StanProgram
from hellsym.inference import require_proper
from hellsym.likelihood import Likelihood, LogTerm, require_values
from hellsym.model import AnyModel
from hellsym.priors.reading import PriorLike

_INEXACT = {"right": "right-censored", "left": "left-censored", "interval": "interval or rounded"}


@time_limited
def to_stan(
    model: AnyModel,
    prior: PriorLike = None,
    *,
    interest: Any = None,
    censoring: bool = True,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> str:
    """A Stan program for the posterior, with the bounds that the data put on the parameters.

    ``stan_data`` builds its data.

    Args:
        model: Any model or design. A known constant without a value becomes data.
        prior: A formula, the name of a kind, or ``None`` for the Hellinger prior.
        interest: The order of the parameters, for a kind that has one.
        censoring: Whether the program also takes censored, rounded and interval rows. Without
            them it is shorter.
        timeout: Seconds.

    >>> print(hs.to_stan(hs.catalog["example-3"].model, censoring=False))
    // ...
    parameters {
      real<lower=sqrt(max(y)), upper=min(y)> theta;
    }
    ...
    """
    return _program(Likelihood(model, prior, interest), censoring)[0].text


@time_limited
def stan_data(
    model: AnyModel,
    data: Any,
    prior: PriorLike = None,
    *,
    interest: Any = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> dict[str, Any]:
    """The dictionary that the program of ``to_stan`` reads, in plain numbers and lists.

    Give the same model and prior. Impossible data and an improper posterior raise ``InvalidData``.

    >>> data = hs.Data([2.1, 3.0, 3.5], right_censored=[False, False, True])
    >>> found = hs.stan_data(hs.catalog["example-3"].model, data)
    >>> found["N"], found["y"], found["y_right"]
    (3, [2.1, 3.0], [3.5])
    """
    require_values(model)
    likelihood = Likelihood(model, prior, interest)
    observed = likelihood.observe(data)
    program, lacking = _program(likelihood, any(term.kind in _INEXACT for term in observed))
    for term in observed:
        if term in lacking:
            raise Unsupported(f"Stan cannot take {_INEXACT[term.kind]} rows here. {lacking[term]}")
    require_proper(likelihood, observed)
    return program.data(observed)


def _program(likelihood: Likelihood, censoring: bool) -> tuple[StanProgram, dict[LogTerm, str]]:
    """The program for every kind of row that can be written, and why the others cannot."""
    terms = [term for term in likelihood.terms if term.kind not in _INEXACT]
    if censoring:
        with suppress(Unsupported, Undecidable):
            return StanProgram(likelihood, likelihood.terms), {}
    program = StanProgram(likelihood, terms)  # a refusal here is a refusal of the model
    if not censoring:
        return program, {}
    lacking: dict[LogTerm, str] = {}
    for kind in _INEXACT:
        more = [term for term in likelihood.terms if term in terms or term.kind == kind]
        try:
            StanProgram(likelihood, more)
            terms = more
        except (Unsupported, Undecidable) as refusal:
            lacking |= {term: str(refusal) for term in more if term.kind == kind}
    kinds = ", ".join(dict.fromkeys(_INEXACT[term.kind] for term in lacking))
    return StanProgram(likelihood, terms, [f"It cannot take these rows: {kinds}."]), lacking
