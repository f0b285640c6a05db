"""``Model``: a family of distributions, declared once and checked.

The transforms, the distribution functions and the draws are imported by the methods that need
them, so that a plain derivation does not wait for them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sympy import Expr, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import InvalidModel, Undecidable, Unsupported
from hellsym.model.arguments import Declared, is_condition, read_arguments
from hellsym.model.layout import Region
from hellsym.model.nested import Layout, nested_layout
from hellsym.model.parametric import Observation, require_one_variable, require_parametric
from hellsym.model.scopes import Scope
from hellsym.model.validation import regions_of, validated
from hellsym.symbolic.regimes.splitting import Cell


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Rows that share one formula, and differ in the values of its covariates."""

    model: Model
    """The law of one row. The covariates are among its known constants."""
    columns: Mapping[Symbol, tuple[float, ...]]
    """For each covariate, its value on each row."""
    weights: tuple[float, ...]
    rows: tuple[int, ...]
    """The positions of the rows in the whole model, and so in the data."""


class Run(NamedTuple):
    """Observations that follow one another, and have the same law."""

    model: Model
    length: int


class Sampled:
    """What can be drawn from: every kind of model."""

    def sample(self, size: Any, at: Any = None, seed: Any = None) -> Any:
        """Draws at a point. Further axes run over the rows, and then over the variables.

        A Poisson process gives a list, with an array of events for each draw.
        """
        from hellsym.model.sampling import sample

        return sample(self, size, at, seed)


class Model(Observation, Sampled):
    """A density whose support may depend on its parameters.

    Args:
        density: A SymPy expression in ``x``. Floats are read as the decimals they print as.
        x: The variable, or a tuple of up to four.
        support: ``(lo, hi)``; ``{x: (lo, hi), y: (lo, hi)}``, where a later end may use an earlier
            variable; or a condition. If left out, it is read from the density.
        params: ``{symbol: (lo, hi)}``, open and ordered; a range may use other symbols. A
            symbol or a list takes ranges from assumptions. ``{}`` declares one distribution.
        known: Constants: ``{symbol: (lo, hi)}``, or ``{symbol: value}``. An undeclared symbol
            with a sign assumption counts as known.
        discrete: Whether the variables run over the integers of the closed support; or a list of
            those that do.
        intensity: Whether the formula is the rate of a Poisson process, of any finite mass.
        atoms: ``{place: mass}``, beside the density.
        normalize: Divide by the total mass. Without it, the mass is checked.
        integer: The symbols that are whole numbers, beside those created with ``integer=True``.
        timeout: Seconds allowed for the checks.

    >>> from sympy import oo, symbols
    >>> x, theta = symbols("x theta")
    >>> hs.Model(x, x, (0, theta), params={theta: (0, oo)})
    Traceback (most recent call last):
    hellsym.errors.InvalidModel: The total mass is not 1: it is theta**2/2, ...
    >>> hs.Model(x, x, (0, theta), params={theta: (0, oo)}, normalize=True).density
    2*x/theta**2
    """

    _doubt: Unsupported | Undecidable | None = None
    """Why the checks could not be made, if they could not. Every analysis refuses with it."""

    @time_limited
    def __init__(
        self,
        density: Any,
        x: Any,
        support: Any = None,
        *,
        params: Any,
        known: Any = None,
        discrete: Any = False,
        intensity: bool = False,
        atoms: Mapping[Any, Any] | None = None,
        normalize: bool = False,
        integer: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> None:
        if intensity and normalize:
            raise InvalidModel("An intensity has no fixed mass. Leave out normalize=True.")
        read = read_arguments(
            density, x, support, params, known, discrete, atoms or {}, integer, bool(intensity)
        )
        self._declare(read)
        self._validate(normalize, support is None or is_condition(support))

    def _validate(self, normalize: bool, read_support: bool, proved: bool = False) -> None:
        if self.params and not self.occurring:
            raise absent(self.declared.params[0])
        declared, checks, doubt = validated(self.declared, normalize, read_support, proved)
        self._declare(declared)
        self._set(checks=(*self.checks, *checks), _doubt=doubt)

    def _inheriting(self, declared: Declared, inside: bool) -> Model:
        """A transform of this model. If its ranges lie ``inside``, it takes over the checks."""
        model, proved = Model.unchecked(declared), inside and self._doubt is None
        model._set(checks=self.checks if proved else ())
        model._validate(normalize=False, read_support=False, proved=proved)
        return model

    @classmethod
    def unchecked(cls, declared: Declared) -> Model:
        """A model that is known to be valid, as one row of a design is."""
        model = cls.__new__(cls)
        model._declare(declared)
        return model

    def layouts(self, cell: Cell) -> tuple[Layout, ...]:
        """Where the mass lies on a cell. Raises ``Unsettled`` if the cell must be cut first."""
        return (nested_layout(self.declared, Scope(cell)),)

    @property
    def factors(self) -> tuple[Model, ...]:
        """The independent observations that make up the model: here, only itself."""
        return (self,)

    @property
    def runs(self) -> tuple[Run, ...]:
        """The ``factors``, with repeats counted and not listed: here, itself once."""
        return (Run(self, 1),)

    @property
    def blocks(self) -> tuple[RowBlock, ...]:
        """The rows, grouped by their formula: here, one row without covariates."""
        return (RowBlock(self, {}, (1.0,), (0,)),)

    @property
    def members(self) -> tuple[Model, ...]:
        """The models and designs that were joined to make this one: here, only itself."""
        return (self,)

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return 1

    def require_checked(self) -> None:
        """Refuse if the checks could not be made, as when the break points were not found."""
        if self._doubt is not None:
            raise type(self._doubt)(*self._doubt.args)

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """For one variable: the ranges, split so that the break points keep one order on each."""
        self.require_checked()
        require_one_variable(self, "This call")
        return regions_of(self.declared)

    @time_limited
    def cdf(self, value: Any, *, timeout: float | None = DEFAULT_TIMEOUT) -> Expr:
        """The probability that x ≤ value, as a formula in the parameters.

        >>> model = hs.Model("t*exp(-t*x)", "x", (0, "oo"), params={"t": (0, "oo")})
        >>> model.cdf(2), model.survival(2), model.quantile(0.5)
        (1 - exp(-2*t), exp(-2*t), log(2)/t)
        """
        from hellsym.model.cumulative import cdf

        return cdf(self, value)

    @time_limited
    def survival(self, value: Any, *, timeout: float | None = DEFAULT_TIMEOUT) -> Expr:
        """The probability that x > value, in a form that keeps its digits in the tail."""
        from hellsym.model.cumulative import survival

        return survival(self, value)

    @time_limited
    def quantile(self, p: Any, *, timeout: float | None = DEFAULT_TIMEOUT) -> Expr:
        """The least value at which the ``cdf`` reaches p, as a formula in the parameters."""
        from hellsym.model.cumulative import quantile

        return quantile(self, p)

    @time_limited
    def given(self, values: Mapping[Any, Any], *, timeout: float | None = DEFAULT_TIMEOUT) -> Model:
        """The model with values for some of its constants or parameters.

        >>> from sympy import exp, oo, symbols
        >>> x, t, s = symbols("x t s")
        >>> model = hs.Model(exp((t - x)/s)/s, x, (t, oo), params={t: (-oo, oo), s: (0, oo)})
        >>> model.given({s: 0.5}).density
        2*exp(2*t - 2*x)
        """
        from hellsym.model.transforms.substitution import given

        return Model(**given(self, values), timeout=None)

    @time_limited
    def reparametrize(
        self,
        old: Mapping[Any, Any],
        params: Any,
        *,
        known: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Model:
        """The model in new parameters: ``old`` writes old ones in terms of those in ``params``.

        >>> from sympy import exp, oo, symbols
        >>> x, t, phi = symbols("x t phi")
        >>> model = hs.Model(1/t, x, (0, t), params={t: (0, oo)})
        >>> model.reparametrize({t: exp(phi)}, params={phi: (-oo, oo)}).support
        (0, exp(phi))
        """
        from hellsym.model.transforms.substitution import reparametrized

        return self._inheriting(*reparametrized(self, old, params, known))

    @time_limited
    def truncate(
        self,
        lower: Any = None,
        upper: Any = None,
        params: Any = None,
        *,
        known: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Model:
        """The distribution given that lower ≤ x ≤ upper.

        ``params`` and ``known`` declare the new symbols in the bounds, or narrow old ranges.

        >>> from sympy import exp, oo, symbols
        >>> x, t = symbols("x t")
        >>> hs.Model(exp(-x), x, (0, oo), params={}).truncate(lower=t, params={t: (0, oo)}).density
        exp(t)*exp(-x)
        """
        from hellsym.model.transforms.windows import truncated

        return Model(**truncated(self, lower, upper, params, known), timeout=None)

    @time_limited
    def censor(
        self,
        left: Any = None,
        right: Any = None,
        params: Any = None,
        *,
        known: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Model:
        """The distribution of x when values beyond ``left`` or ``right`` are recorded as those.

        >>> from sympy import exp, oo, symbols
        >>> x, t = symbols("x t")
        >>> hs.Model(t*exp(-t*x), x, (0, oo), params={t: (0, oo)}).censor(right=3).atoms
        {3: exp(-3*t)}
        """
        from hellsym.model.transforms.windows import censored

        return self._inheriting(*censored(self, left, right, params, known))

    @classmethod
    @time_limited
    def from_random_variable(
        cls,
        variable: Expr,
        params: Any,
        known: Any = None,
        *,
        x: Any = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Model:
        """The model of a ``sympy.stats`` variable, which may be shifted or scaled.

        >>> from sympy import oo, symbols
        >>> from sympy.stats import Exponential
        >>> t = symbols("t")
        >>> hs.Model.from_random_variable(Exponential("X", 2) + t, params={t: (-oo, oo)}).support
        (t, oo)
        """
        from hellsym.model.stats import declaration  # importing sympy.stats is slow

        return cls(**declaration(variable, params, known, x), timeout=None)


def require_model(model: Any) -> None:
    """Refuse what is not a model, or one whose break points were not found."""
    require_parametric(model)
    for observation in model.observations:
        observation.require_checked()


def absent(parameter: Symbol) -> InvalidModel:
    """The error for a parameter that does not occur."""
    return InvalidModel(
        f"The parameter {parameter} does not occur in the density, the support or the atoms. "
        "Check its spelling, or remove it from params=."
    )
