"""A prior that remembers how it was found."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from sympy import Expr, Symbol, log

from hellsym.errors import Unsupported
from hellsym.evaluation import evaluate
from hellsym.expressions.calculus import symbols_in
from hellsym.model import AnyModel
from hellsym.numerics.checked import checked_value, checked_values
from hellsym.render import Block, Display, Document, Line, Section
from hellsym.results.preamble import abridged, checks_section, document, math, model_section, ranges
from hellsym.results.prior_records import Order, open_cases, order_line, sample_size_power
from hellsym.results.steps import Summarised
from hellsym.symbolic.asymptotics.scales import Scale
from hellsym.symbolic.evidence import NumericalCheck
from hellsym.symbolic.regimes.cases import joined
from hellsym.symbolic.regimes.splitting import Branch


class Working(NamedTuple):
    """What the rule for a kind of prior returns."""

    expr: Expr
    orders: Sequence[Branch[dict[Symbol, Scale]]]
    """The order of each parameter when all are unknown, which sets its rate."""
    account: Callable[[], Iterable[Section]]
    """Writes the steps, from the records that gave ``expr``."""
    order: Order | None = None
    """The order of the parameters, if the prior rests on one."""


@dataclass(frozen=True, repr=False)
class Prior(Summarised):
    """A prior, up to a constant factor, with its derivation. It is accepted wherever a prior is."""

    model: AnyModel
    kind: str
    expr: Expr
    """The density, in the model's symbols."""
    working: Working = field(compare=False)
    checks: tuple[NumericalCheck, ...] = field(compare=False)
    """The steps that rest on a numerical check, and not on a proof."""

    @property
    def order(self) -> Order | None:
        """The groups of parameters, the most important first; ``None`` if no order was used."""
        return self.working.order

    @property
    def alpha(self) -> dict[Symbol, Expr]:
        """For each parameter the α of its rate n^(−1/α), when all the others are unknown too."""
        found = self.working.orders
        return {
            param: joined([Branch(each.cell, each.result[param].power) for each in found])
            for param in self.model.params
        }

    def logpdf(self, values: Any) -> Any:
        """The logarithm of ``expr``, right to 8 digits; −inf outside the ranges.

        ``values`` maps symbols, or their names, to numbers or to arrays that broadcast. With one
        parameter it may be the numbers alone. The prior is not normalised.

        >>> hs.derive_prior(hs.catalog["example-1"].model).logpdf([-1, 1, 0.5])
        array([      -inf, 0.        , 0.69314718])
        """
        import numpy as np

        if not hasattr(values, "keys") and len(self.model.params) == 1:
            values = dict.fromkeys(self.model.params, values)
        names = {str(key) for key in values.keys()} if hasattr(values, "keys") else set()  # noqa: SIM118
        bounds = self.model.domain.ranges
        symbols = [s for s in bounds if s.name in names or s in symbols_in(self.expr)]
        table = np.asarray(evaluate(symbols or [*self.model.params], values))
        point = {symbol: table[..., k] for k, symbol in enumerate(symbols)}
        inside = np.full(table.shape[:-1], True)
        for symbol in symbols:
            for end, side in zip(bounds[symbol], (1, -1), strict=True):
                if end.is_finite is not False and symbols_in(end).issubset(point):
                    margin = side * (point[symbol][inside] - _values(end, point, inside))
                    closed = (symbol, end) in self.model.domain.closed
                    inside[inside] = margin >= 0 if closed else margin > 0
        result = np.full(inside.shape, -np.inf)
        result[inside] = _logarithms(self.expr, {s: v[inside] for s, v in point.items()})
        return result if result.ndim else float(result)

    def _derivation(self) -> Document:
        sections = [model_section(self.model), *self.working.account(), self._rates()]
        sections += checks_section(self.checks, self.model)
        return document(self.model, [*sections, Section(Line("Result"), [*self._conclusion()])])

    def _summary(self) -> Document:
        heading = Line("{} prior", self.kind.capitalize())
        return document(self.model, [Section(heading, [*self._conclusion()])])

    def _conclusion(self) -> Iterator[Block]:
        order = Line(", in the order ${}$", order_line(self.order)) if self.order else ""
        yield Line("For {}{}:", ranges(self.model), order)
        yield Display("π ∝ {}", self.expr)

    def _rates(self) -> Section:
        params = list(self.model.params)
        cases = open_cases(
            self.working.orders, lambda found: [e for p in params for e in found[p][:2]]
        )

        def row(case: tuple[Any, Branch[dict[Symbol, Scale]]]) -> list[Line]:
            orders = (case[1].result[param] for param in params)
            rates = [sample_size_power(-1 / each.power, -each.logs / each.power) for each in orders]
            return [*map(math, [case[0]] * (len(cases) > 1) + rates)]

        header = [Line("where")] * (len(cases) > 1) + [*map(math, params)]
        others = ", with the others unknown too" * (len(params) > 1)
        text = Line(f"From $n$ observations, a parameter is estimated at this rate{others}.")
        cuts = [Line("Where two cases meet, it may have a logarithm.")] * (len(cases) > 1)
        return Section(Line("Rates"), [text, abridged(header, cases, row), *cuts])


def _values(formula: Expr, point: Mapping[Symbol, Any], inside: Any) -> Any:
    return checked_values(formula, {s: point[s][inside] for s in symbols_in(formula)})


def _logarithms(density: Expr, point: Mapping[Symbol, Any]) -> Any:
    try:
        return checked_values(log(density), point)
    except Unsupported:  # the density may be 0 at one of the points
        places = (dict(zip(point, row, strict=True)) for row in zip(*point.values(), strict=True))
        return [_logarithm(density, place) for place in places]


def _logarithm(density: Expr, point: Mapping[Symbol, float]) -> float:
    try:
        return checked_value(log(density), point)
    except Unsupported:
        if checked_value(density, point) != 0:
            raise
        return -inf
