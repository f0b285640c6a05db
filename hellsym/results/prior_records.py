"""What the rules for priors find, kept as data: a prior and its steps are both read from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sympy import Expr, Symbol
from sympy.logic.boolalg import Boolean

from hellsym.render import Line
from hellsym.results.preamble import row_line
from hellsym.results.records import Contribution
from hellsym.symbolic.asymptotics.scales import Scale
from hellsym.symbolic.regimes.cases import merged
from hellsym.symbolic.regimes.splitting import Branch

T = TypeVar("T")

Group = tuple[Symbol, ...]
"""The parameters of one step of an order, as the model declares them."""
Order = tuple[Group, ...]
"""Every parameter once, the most important first."""


def order_text(order: Sequence[Group]) -> str:
    """An order as it is typed in Python: ``[(a, b), s]``."""
    steps = (f"({', '.join(map(str, g))})" if g[1:] else str(g[0]) for g in order)
    return f"[{', '.join(steps)}]"


def order_line(order: Sequence[Group]) -> Line:
    """The same, for a document."""
    return Line.joined(", ", (row_line(group) if group[1:] else group[0] for group in order))


def open_cases(
    branches: Sequence[Branch[T]], formulas: Callable[[T], Sequence[Expr]]
) -> list[tuple[Boolean, Branch[T]]]:
    """The branches that differ, for a document. A cut between two has an order of its own."""
    cases = merged(branches, formulas, close_all=True)
    if len(cases) < len(branches):
        return cases
    return [(branch.cell.condition, branch) for branch in branches]


def sample_size_power(power: Expr, logs: Expr) -> Line:
    """n^power · log(n)^logs."""
    if logs == 0:
        return Line("n^{}", power)
    return Line("n^{}·log(n)^{}", power, logs)


@dataclass(frozen=True)
class RoughFactor:
    """What the break points of one order, larger than ε², give to a volume prior."""

    terms: tuple[Contribution, ...]
    """Those of the break points, at unit speed."""
    order: Scale
    rank: int
    """The number of independent directions in which they move."""
    value: Expr
    """1 / the volume of the ball in those directions."""
    up_to_constant: bool
    """Whether the constant that the shape of the ball gives was left out."""


@dataclass(frozen=True)
class Volume:
    """The volume prior in some parameters, with the others held, on one cell of the ranges."""

    free: Group
    rough: tuple[RoughFactor, ...]
    directions: tuple[tuple[tuple[Symbol, Expr], ...], ...]
    """Those that hold the break points of ``rough`` still, by their components that are not 0."""
    information: Sequence[Sequence[Expr]]
    """The Fisher information among these directions."""
    determinant: Expr
    power: Expr
    """The power of the sample size that multiplies this prior."""
    orders: dict[Symbol, Scale]
    """The order of each free parameter, when the other free ones are unknown too."""


@dataclass(frozen=True)
class ConditionalPrior:
    """The prior of one parameter given the earlier ones."""

    symbol: Symbol
    density: Expr
    """After division by ``mass``."""
    mass: Expr
    """The integral or, if that diverges, the coefficient of its leading divergence."""
    proper: bool


@dataclass(frozen=True)
class JointStep:
    """The factor of the joint prior for one group, given the earlier ones."""

    group: Group
    averaged: tuple[ConditionalPrior, ...]
    """The later priors over which the logarithm of the ratio was averaged."""
    shape: Expr
    """The part of the ratio, or of its average, that varies with the group."""
    normalised: tuple[ConditionalPrior, ...]
    """Empty if neither the shape nor the ranges depend on an earlier parameter."""
    factor: Expr
