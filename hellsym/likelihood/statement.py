"""``Likelihood``: a model and a prior, stated once for the posterior and for both exports."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from sympy import Expr, Symbol

from hellsym.errors import InvalidModel
from hellsym.likelihood.elimination import Elimination
from hellsym.likelihood.log_prior import LogPrior, log_prior_of
from hellsym.likelihood.region import AllowedRegion
from hellsym.likelihood.rows import Observations, observe
from hellsym.likelihood.terms import LogTerm, terms_of
from hellsym.model import AnyModel
from hellsym.model.declaration import require_model
from hellsym.model.parametric import require_parametric
from hellsym.priors.reading import PriorLike, read_prior


class Likelihood:
    """The log terms of a model, the log of a prior, and the region that data allow.

    >>> likelihood = Likelihood(hs.catalog["example-3"].model, 1)
    >>> rows = likelihood.observe(hs.Data([2.1, 3.0, 3.5], right_censored=[0, 0, 1]))
    >>> [(term.kind, len(own)) for term, own in rows.items()]
    [('exact', 2), ('right', 1)]
    >>> for lower, upper in likelihood.region(rows).bounds.values():
    ...     print([bound.formula for bound in lower], [bound.formula for bound in upper])
    [sqrt(_max(x)), ...] [_min(x)]
    """

    def __init__(self, model: AnyModel, prior: PriorLike = None, interest: Any = None) -> None:
        require_parameters(model)
        require_model(model)
        self.model = model
        self.terms: tuple[LogTerm, ...] = terms_of(model)
        """One for every kind of row that the data may have."""
        self.prior: Expr = read_prior(model, prior, interest)
        self._regions: dict[tuple[Any, ...], AllowedRegion] = {}

    @cached_property
    def log_prior(self) -> LogPrior:
        """In the model's own parameters."""
        return log_prior_of(self.prior, self.model.domain, tuple(self.model.params))

    def observe(self, data: Any) -> Observations:
        """Read the data, and give each row to its term."""
        return observe(self.model, self.terms, data)

    def region(
        self,
        terms: Iterable[LogTerm],
        order: Sequence[Symbol] | None = None,
        optional: Collection[LogTerm] = (),
    ) -> AllowedRegion:
        """The region that rows of these terms allow, where the prior is positive.

        Args:
            terms: Those that have rows, or may have.
            order: The parameters, if each must be bounded in terms of those before it here.
            optional: The terms that may have no rows.
        """
        key = tuple(terms), tuple(order or ()), frozenset(optional)
        if key not in self._regions:
            self._regions[key] = Elimination(self.model, self.prior, key[0], key[2]).region(order)
        return self._regions[key]


def require_parameters(model: AnyModel) -> None:
    """Refuse what is no model, or has nothing to estimate."""
    require_parametric(model)
    if not model.params:
        raise InvalidModel("The model has no parameter to estimate. Declare one in params=.")


def require_values(model: AnyModel) -> None:
    """Refuse a model that has nothing to estimate, or a known constant without a value."""
    require_parameters(model)
    if model.known:
        names = ", ".join(map(str, model.known))
        values = ", ".join(f"{symbol}: ..." for symbol in model.known)
        raise InvalidModel(
            f"Numbers need a value for every known constant, and there is none for {names}. "
            f"Use model.given({{{values}}})."
        )
