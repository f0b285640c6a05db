"""Independent observations that share parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from hellsym.budget import DEFAULT_TIMEOUT, budget
from hellsym.errors import InvalidModel
from hellsym.model.declaration import Model, Parametric
from hellsym.model.ranges import intersected
from hellsym.model.reading import Names
from hellsym.model.transforms import read_values


class Independent(Parametric):
    """One observation from each of several models. To leading order their d² add."""

    factors: tuple[Model, ...]

    def __init__(self, factors: Iterable[Model]) -> None:
        factors = tuple(factors)
        domains = list(dict.fromkeys(factor.domain for factor in factors))
        symbols = list(dict.fromkeys(symbol for domain in domains for symbol in domain.ranges))
        params = list(dict.fromkeys(symbol for factor in factors for symbol in factor.params))
        Names(symbols)
        for factor in factors:
            for symbol in {factor.x, *factor.known}.intersection(params):
                raise InvalidModel(
                    f"{symbol} is a parameter of one model and not of another that holds it. "
                    "Give it one role in all."
                )
        order = sorted(symbols, key=lambda symbol: symbol in params)
        self._set(factors=factors, domain=intersected(domains, order), _params=tuple(params))

    def given(
        self, values: Mapping[Any, Any], *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Independent:
        """The models with values for some of their constants or parameters."""
        with budget(timeout):
            read = read_values(self, values)
            return Independent(
                factor.given(
                    {s: v for s, v in read.items() if s in factor.domain.ranges}, timeout=None
                )
                for factor in self.factors
            )

    def reparametrize(
        self,
        old: Mapping[Any, Any],
        params: Any,
        *,
        known: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Independent:
        """The models in new parameters, as in ``Model.reparametrize``."""
        with budget(timeout):
            read = read_values(self, old, Names(list(self.domain.ranges), old, params, known))
            shares = ({s: v for s, v in read.items() if s in f.domain.ranges} for f in self.factors)
            return Independent(
                factor.reparametrize(share, params, known=known, timeout=None) if share else factor
                for factor, share in zip(self.factors, shares, strict=True)
            )

    def _key(self) -> tuple[Any, ...]:
        return self.factors

    def __repr__(self) -> str:
        shown = [repr(factor) for factor in self.factors[:3]]
        more = [f"... {len(self.factors) - 3} more"] if len(self.factors) > 3 else []
        return f"independent({', '.join(shown + more)})"


def independent(
    *models: Model | Independent | Iterable[Model], timeout: float | None = DEFAULT_TIMEOUT
) -> Independent:
    """Join observations that share parameters, as in a regression.

    >>> from sympy import exp, oo, symbols
    >>> x, a, b = symbols("x a b")
    >>> line = hs.independent(*(
    ...     hs.Model(exp(a + b*z - x), x, (a + b*z, oo), params=[a, b]) for z in (-1, 0, 2)
    ... ))
    >>> hs.hellinger(line, {a: 1, b: -1}).j
    4
    """
    members = [m for model in models for m in (model if isinstance(model, Iterable) else [model])]
    if not members or not all(isinstance(member, Parametric) for member in members):
        raise InvalidModel("independent() takes one or more models, as in independent(m1, m2).")
    with budget(timeout):
        return Independent(factor for member in members for factor in member.factors)
