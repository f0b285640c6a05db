"""A PyMC model."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sympy import Symbol

from hellsym.budget import DEFAULT_TIMEOUT, within_time
from hellsym.errors import Unsupported
from hellsym.export.program import bounded_region
from hellsym.inference import find_mode
from hellsym.likelihood import Likelihood, Observations, require_values
from hellsym.model import AnyModel
from hellsym.priors.reading import PriorLike

if TYPE_CHECKING:
    import pymc


def to_pymc(
    model: AnyModel,
    data: Any,
    prior: PriorLike = None,
    *,
    interest: Any = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> "pymc.Model":
    """A ``pymc.Model`` of the posterior, with the bounds that the data put on the parameters.

    It has a variable for each parameter, which starts near the mode, the potential ``prior``, and
    the observed variable ``y``, from which PyMC can draw new data. ``prior`` is a formula, the name
    of a kind, or ``None`` for the Hellinger prior. Impossible data and an improper posterior raise
    ``InvalidData``.

    >>> import pytest
    >>> pymc = pytest.importorskip("pymc")
    >>> hs.to_pymc(hs.catalog["example-1"].model, [60, 19, 40, 42, 7]).free_RVs
    [theta]
    """
    if find_spec("pymc") is None:
        raise Unsupported("to_pymc needs PyMC. Install it: pip install pymc")

    def stated() -> tuple[Likelihood, Observations, dict[Symbol, float]]:
        require_values(model)
        likelihood = Likelihood(model, prior, interest)
        observed = likelihood.observe(data)
        bounded_region(likelihood, observed)
        return likelihood, observed, find_mode(likelihood, observed)

    likelihood, observed, start = within_time(timeout, stated)
    # Importing PyMC takes seconds, and must not be interrupted.
    from hellsym.export.pymc_model import build

    return build(likelihood, observed, start)
