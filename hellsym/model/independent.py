"""Independent observations that share parameters."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from sympy import Expr, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import InvalidModel
from hellsym.expressions.calculus import symbols_in_any
from hellsym.model.declaration import Model, RowBlock, Run, Sampled
from hellsym.model.designs import Design
from hellsym.model.parametric import Observation, Parametric
from hellsym.model.points import read_values
from hellsym.model.ranges import common_ranges
from hellsym.model.reading import Names, chained
from hellsym.model.shapes import blocks_by_shape


class Independent(Parametric, Sampled):
    """One observation from each of several models. To leading order their d² add."""

    members: tuple[Model | Design, ...]
    """The models and designs that were joined."""

    def __init__(self, members: Iterable[Model | Design]) -> None:
        self._set(members=tuple(members))
        params = tuple(dict.fromkeys(symbol for member in self.members for symbol in member.params))
        domains = dict.fromkeys(member.domain for member in self.members)
        self._require_one_role_each(params, {s for domain in domains for s in domain.ranges})
        self._set(domain=common_ranges(*domains, last=params), _params=params)

    def _require_one_role_each(self, params: Collection[Symbol], shared: set[Symbol]) -> None:
        """The parameters and the known constants are ``shared``: the same in every member."""
        for each in self.observations:
            for symbol in {*each.variables, *each.known}.intersection(params):
                raise InvalidModel(
                    f"{symbol} is a parameter of one model and not of another that holds it. "
                    "Give it one role in all."
                )
            for symbol in shared.intersection(each.variables):
                raise InvalidModel(
                    f"{symbol} is the variable of one model and a known constant of another, so "
                    "the two are not independent. Declare the product of their densities as one "
                    f"model of several variables, as in Model(p*q, ({symbol}, ...), ...)."
                )
        for member in self.members:
            for symbol in shared.intersection(member.columns if isinstance(member, Design) else ()):
                raise InvalidModel(
                    f"{symbol} is a covariate of one model and a known constant of another. "
                    "Rename one of the two, or give the constant a value with given()."
                )

    @cached_property
    def observations(self) -> tuple[Observation, ...]:
        """The declared laws of one row, each once."""
        return tuple(dict.fromkeys(each for m in self.members for each in m.observations))

    @cached_property
    def factors(self) -> tuple[Model, ...]:
        """A model for each observation."""
        return tuple(factor for member in self.members for factor in member.factors)

    @property
    def runs(self) -> tuple[Run, ...]:
        """The ``factors``, with the repeats of a weighted row counted and not listed."""
        return tuple(run for member in self.members for run in member.runs)

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return sum(member.row_count for member in self.members)

    @cached_property
    def blocks(self) -> tuple[RowBlock, ...]:
        """The rows, grouped by their formula. Numbers in which models differ become covariates."""
        single: dict[int, Model] = {}
        blocks, start = [], 0
        for member in self.members:
            if isinstance(member, Model):
                single[start] = member
            else:
                rows = tuple(range(start, start + member.row_count))
                blocks.append(replace(member.blocks[0], rows=rows))
            start += member.row_count
        blocks += blocks_by_shape(single, self.domain, self._params)
        return tuple(sorted(blocks, key=lambda block: block.rows[0]))

    @time_limited
    def given(
        self, values: Mapping[Any, Any], *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Independent:
        """The models with values for some of their constants or parameters."""
        shares = self._shared_out(chained(read_values(self, values)))
        return Independent(member.given(share, timeout=None) for member, share in shares)

    @time_limited
    def reparametrize(
        self,
        old: Mapping[Any, Any],
        params: Any,
        *,
        known: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Independent:
        """The models in new parameters, as in ``Model.reparametrize``."""
        read = read_values(self, old, Names(list(self.domain.ranges), old, params, known))
        return Independent(
            member.reparametrize(share, params, known=known, timeout=None) if share else member
            for member, share in self._shared_out(read)
        )

    def _shared_out(
        self, values: Mapping[Symbol, Expr]
    ) -> Iterator[tuple[Model | Design, dict[Symbol, Expr]]]:
        """Each member, with the values of its own symbols."""
        for member in self.members:
            own = member.domain.ranges
            used = symbols_in_any(value for symbol, value in values.items() if symbol in own)
            member = self._declaring(member, used)
            yield member, {s: value for s, value in values.items() if s in member.domain.ranges}

    def _declaring(self, member: Model | Design, symbols: frozenset[Symbol]) -> Model | Design:
        """A member that also declares some symbols of the others, and those in their ranges."""
        own = member.domain.ranges
        for symbol, ends in reversed(self.domain.ranges.items()):
            if symbol in symbols and symbol not in own:
                symbols |= symbols_in_any(ends)
        params, known = (
            {symbol: ends for symbol, ends in ranges.items() if symbol in symbols.difference(own)}
            for ranges in (self.params, self.known)
        )
        if not (params or known):
            return member
        return member.reparametrize({}, params, known=known, timeout=None)

    def _key(self) -> tuple[Any, ...]:
        return self.members

    def __repr__(self) -> str:
        shown = [repr(member) for member in self.members[:3]]
        more = [f"... {len(self.members) - 3} more"] if len(self.members) > 3 else []
        return f"independent({', '.join(shown + more)})"


@time_limited
def independent(
    *models: Model | Design | Independent | Iterable[Model], timeout: float | None = DEFAULT_TIMEOUT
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
    return Independent(each for member in members for each in member.members)
