"""The log likelihood as a few formulas: one for each kind of row in each block of a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sympy import And, Dummy, Expr, Ge, Integral, Le, Piecewise, S, Sum, Symbol, exp, oo
from sympy.logic.boolalg import Boolean

from hellsym.errors import Unsupported
from hellsym.expressions.calculus import size, symbols_in
from hellsym.model import AnyModel, RowBlock, cumulative
from hellsym.model.cumulative.masses import with_masses
from hellsym.numerics.logarithm import log_interval, stable_log
from hellsym.numerics.logarithm.knowledge import is_steep
from hellsym.symbolic.evidence import remembered
from hellsym.symbolic.regimes.pieces import within
from hellsym.symbolic.signs.domain import Domain

RowKind = Literal["exact", "atom", "right", "left", "interval", "exposure"]

_LONG = 50
"""Leaves. The log of a censored or a rounded row often has hundreds."""


@dataclass(frozen=True, eq=False)
class LogTerm:
    """What one row of one kind adds to the log likelihood. Its formulas are found when first used.

    | Kind | Values | Probability |
    |---|---|---|
    | exact | the variables | the density, or the intensity |
    | atom | none | the mass at ``place`` |
    | right | y | P(X > y) |
    | left | y | P(X ≤ y) |
    | interval | lo, hi | P(lo < X ≤ hi) |
    | exposure | none | exp(−∫λ): that a Poisson process has no other events |
    """

    kind: RowKind
    block: RowBlock
    values: tuple[Symbol, ...] = ()
    """The symbols that stand for the recorded numbers."""
    place: Expr | None = None

    @property
    def covariates(self) -> tuple[Symbol, ...]:
        """The symbols that stand for the block's columns."""
        return tuple(self.block.columns)

    @property
    def columns(self) -> tuple[Symbol, ...]:
        """Every symbol that has a value for each row."""
        return (*self.values, *self.covariates)

    @property
    def is_continuous(self) -> bool:
        """Whether a tie among its rows has probability 0."""
        return self.kind == "exact" and not self.block.model.discrete

    @cached_property
    def inside(self) -> Boolean:
        """Where ``log`` holds. Elsewhere the row is impossible."""
        if self.kind != "exact":
            return S.true
        ends = self.block.model.supports.items()
        return And(
            *(Ge(x, lo, evaluate=False) for x, (lo, _) in ends if lo is not -oo),
            *(Le(x, hi, evaluate=False) for x, (_, hi) in ends if hi is not oo),
        )

    @cached_property
    def probability(self) -> Expr:
        """The row's probability, or its density."""
        model = self.block.model
        match self.kind:
            case "exact":
                return model.density
            case "atom":
                return self._atom_mass()
            case "right":
                return cumulative.survival(model, *self.values)
            case "left":
                return cumulative.cdf(model, *self.values)
            case "interval":
                start, stop = (cumulative.cdf(model, end) for end in self.values)
                return stop - start
            case "exposure":
                return exp(self.log)

    @cached_property
    def log(self) -> Expr:
        """The log of ``probability``, in functions that keep their digits."""
        return with_masses(self._log(), self.block.model.domain)

    @cached_property
    def has_integrals(self) -> bool:
        """Whether the log holds an integral or a sum."""
        return bool(self.log.has(Integral, Sum))

    @cached_property
    def is_long(self) -> bool:
        """Whether a row takes several times as long as one of a plain density does."""
        return self.has_integrals or size(self.log) > _LONG

    def _log(self) -> Expr:
        model, positive = self.block.model, self._domain.nonnegative
        if self.kind == "exposure":
            return -cumulative.total(model)
        if self.kind == "interval":
            lo, hi = self.values
            below = cumulative.cdf(model, lo), cumulative.cdf(model, hi)
            above = cumulative.survival(model, lo), cumulative.survival(model, hi)
            return log_interval(*below, *above, positive, self.columns)
        # A distance from an end keeps its digits beside that end only if it stays one plain sum.
        ends = [(y, *model.supports[y]) for y in self.values if self.kind == "exact"]
        gaps = (gap for y, lo, hi in ends for gap in (y - lo, hi - y))
        names = {gap: Dummy(positive=True) for gap in gaps if gap.is_Add and is_steep(gap)}
        named = self.probability.xreplace(names)
        if named == self.probability:
            return stable_log(named, positive, self.columns)
        back = {name: gap for gap, name in names.items()}
        return stable_log(named, lambda e: positive(e.xreplace(back)), self.columns).xreplace(back)

    @cached_property
    def _domain(self) -> Domain:
        """The ranges of the model's symbols, and of the recorded numbers."""
        model = self.block.model
        domain = model.domain
        for y in self.values:
            lo, hi = model.supports[y] if self.kind == "exact" else (-oo, oo)
            domain = within(y, lo, hi, domain, y in model.discrete_variables or bool(y.is_integer))
        return domain

    def _atom_mass(self) -> Expr:
        """A discrete model has a probability of its own at the place of an atom."""
        model, place = self.block.model, self.place
        mass = model.atoms[place]
        if not (model.discrete and model.domain.is_integer(place)):
            return mass
        counted = (model.support[0] <= place) & (place <= model.support[1])
        return mass + Piecewise((model.density.subs(model.x, place), counted), (0, True))

    def __repr__(self) -> str:
        return f"<{self.kind} rows{'' if self.place is None else f' at {self.place}'}>"


@remembered(maxsize=64)
def terms_of(model: AnyModel) -> tuple[LogTerm, ...]:
    """A term for every kind of row that data for the model may have."""
    return tuple(term for block in model.blocks for term in _of_block(block, model))


def _of_block(block: RowBlock, whole: AnyModel) -> list[LogTerm]:
    model = block.model
    exact = LogTerm("exact", block, model.variables)
    if model.intensity:
        return [exact, LogTerm("exposure", block)]
    if len(model.variables) > 1:
        return [exact]
    for place in model.atoms:
        if not symbols_in(place).isdisjoint(whole.params):
            raise Unsupported(
                f"The atom at {place} moves with the parameters, so the data have no likelihood. "
                "Give it a fixed place."
            )
    number = {"integer": True} if model.discrete and not model.atoms else {"real": True}
    y, lo, hi = (Dummy(name, **number) for name in ("y", "lo", "hi"))
    return [
        exact,
        *(LogTerm("atom", block, place=place) for place in model.atoms),
        LogTerm("right", block, (y,)),
        LogTerm("left", block, (y,)),
        LogTerm("interval", block, (lo, hi)),
    ]
