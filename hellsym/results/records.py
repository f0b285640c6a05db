"""What an analysis finds, kept as data.

The answer, the printed derivation and the misprints are all read from these records.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from sympy import Expr, ImmutableDenseMatrix, Symbol
from sympy.logic.boolalg import Boolean

from hellsym.model import AnyModel
from hellsym.model.arguments import Extent
from hellsym.symbolic.evidence import NumericalCheck


class Kind(StrEnum):
    """Which rule gives a contribution."""

    JUMP = "jump"
    """h = 0 and the two sides differ: (a − b)² |c′| ε."""
    POWER = "power"
    """|h| < ½: K(α) (a² + b² − 2ab cos πh) |c′|^α ε^α, with α = 1 + 2h."""
    LOG_PEAK = "log peak"
    """h = 0 and both sides are a·logⁿ(1/u): π² a² n² |c′| ε log(1/ε)^(2n−2)."""
    BOUNDARY = "boundary"
    """h = ½: (a² + b²) c′² ε² log(1/ε)^(2n+1) / (4(2n+1))."""
    NEGLIGIBLE = "negligible"
    """h > ½, an essential zero, or an order that loses to another: no term is computed."""
    FISHER = "fisher"
    """A quarter of the Fisher information of the smooth pieces, or of a discrete model."""
    ATOM = "atom"
    """A fixed atom of mass w: w′²/(4w)."""


class LocalForm(NamedTuple):
    """One side of a break point: √p − level ≈ amplitude · u^exponent · log(1/u)^logs.

    Here u = |x − c|. An essential zero has an infinite exponent. A side on which √p equals the
    level, as it does outside the support, has amplitude 0 and an infinite exponent.
    """

    amplitude: Expr
    exponent: Expr
    logs: Expr


class BreakPoint(NamedTuple):
    """A place c(θ) that moves with the parameters, and at which the density is not smooth."""

    place: Expr
    gradient: tuple[Expr, ...]
    """∂c/∂θ, in the order of the model's parameters."""
    left: LocalForm
    right: LocalForm
    level: Expr
    """The value of √p where it is continuous and not zero; otherwise 0."""
    variable: Symbol
    """The variable in which it is a break point."""


class Spread(NamedTuple):
    """What the local form of a term is summed over: rows of a design, and other variables."""

    rows: Boolean | None
    """Which rows; ``None`` outside a design."""
    extents: tuple[Extent, ...]


@dataclass(frozen=True)
class Contribution:
    """One term of d²: ``coefficient · |ε|^alpha · log(1/|ε|)^log_power``."""

    kind: Kind
    alpha: Expr
    log_power: Expr
    coefficient: Expr | None
    """``None`` for a term that loses, and whose value was not needed."""
    leading: bool = False
    """Whether the term is part of j."""
    place: Expr | None = None
    """Where the break point or the atom lies."""
    point: BreakPoint | None = None
    speed: Expr | None = None
    """The break point moves by speed · ε^delay."""
    delay: int = 1
    """1, unless the direction holds the break point still to first order."""
    weight: Expr | None = None
    """The coefficient of a break point that moves at unit speed."""
    outside: Expr | None = None
    """At an end of the support, the part of the coefficient that is mass outside the overlap."""
    integral: Expr | None = None
    """For the Fisher term, the unevaluated ∫ (∂ log p)² p, piece by piece."""
    over: Spread | None = None
    """In a design or on a face. The coefficient is the total; the other fields are local."""


class Regime(NamedTuple):
    """A part of the ranges on which one derivation holds."""

    condition: Boolean
    contributions: tuple[Contribution, ...]
    alpha: Expr
    log_power: Expr
    j: Expr


class Case(NamedTuple):
    """A part of the ranges on which one answer holds: neighbouring regimes that agree."""

    condition: Boolean
    alpha: Expr
    log_power: Expr
    j: Expr
    information: Expr
    prior: Expr | None
    """``None`` where the model has no Hellinger prior."""


@dataclass(frozen=True, repr=False)
class Expansion:
    """The leading term of d² along one direction, over the whole of the ranges."""

    model: AnyModel
    direction: dict[Symbol, Expr]
    """The components of u that are not zero."""
    alpha: Expr
    log_power: Expr
    j: Expr
    regimes: tuple[Regime, ...]
    cases: tuple[Case, ...]
    """The first whose condition holds applies."""
    exceptions: tuple[Boolean, ...]
    """Isolated places found, such as ``Eq(t, 0)``, where j is 0 or infinite or cases meet."""
    write_refusal: Callable[[], str] | None = field(compare=False)
    """Gives ``refusal``, whose advice is costly and so waits until it is read."""
    checks: tuple[NumericalCheck, ...] = ()
    """The steps that rest on a numerical check."""

    @cached_property
    def refusal(self) -> str | None:
        """Why there is no prior, if there is none."""
        return self.write_refusal() if self.write_refusal else None

    @property
    def contributions(self) -> tuple[Contribution, ...]:
        """The terms of d², regime after regime."""
        return tuple(term for regime in self.regimes for term in regime.contributions)


@dataclass(frozen=True, repr=False)
class AxisMatrices:
    """The expansions along the axes, and the matrices that they lead to."""

    model: AnyModel
    axes: tuple[Expansion, ...]
    """The analysis along each parameter."""
    distance: ImmutableDenseMatrix
    """D: [J(eᵢ) + J(eⱼ) − J(eᵢ − eⱼ)]/2 where the orders of i and j agree, else 0."""
    information: ImmutableDenseMatrix
    """I_H: sign(Dᵢⱼ) |Dᵢⱼ|^(1/αᵢ + 1/αⱼ)."""

    @property
    def alpha(self) -> tuple[Expr, ...]:
        """The order along each parameter."""
        return tuple(axis.alpha for axis in self.axes)

    @property
    def log_power(self) -> tuple[Expr, ...]:
        """The power of log(1/|ε|) along each parameter."""
        return tuple(axis.log_power for axis in self.axes)
