"""What a model says, before anything is checked or derived from it."""

from dataclasses import FrozenInstanceError
from typing import Any

from sympy import Expr, Symbol

from hellsym.errors import InvalidModel, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.model.arguments import Declared, by_place
from hellsym.symbolic.evidence import NumericalCheck
from hellsym.symbolic.signs.domain import Domain, Range


class Parametric:
    """What every kind of model has: symbols with ranges."""

    domain: Domain
    """The ranges of the known constants and then of the parameters."""
    _params: tuple[Symbol, ...]

    @property
    def params(self) -> dict[Symbol, Range]:
        """The parameters in their declared order, with their ranges."""
        return {symbol: self.domain.ranges[symbol] for symbol in self._params}

    @property
    def known(self) -> dict[Symbol, Range]:
        """The known constants that have no value, with their ranges."""
        return {s: ends for s, ends in self.domain.ranges.items() if s not in self._params}

    @property
    def integers(self) -> frozenset[Symbol]:
        """The parameters and constants that are whole numbers."""
        return self.domain.integers

    @property
    def observations(self) -> tuple["Observation", ...]:
        """The declared laws of one row. Their covariates, if any, are known constants."""
        raise NotImplementedError

    @property
    def data_symbols(self) -> list[Symbol]:
        """The variables and the covariates: the symbols whose values come with the data."""
        symbols = (s for each in self.observations for s in (*each.variables, *each.known))
        return [symbol for symbol in dict.fromkeys(symbols) if symbol not in self.domain.ranges]

    def _set(self, **fields: Any) -> None:
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"A model cannot change. Declare one with another {name}.")

    def _key(self) -> tuple[Any, ...]:
        return tuple(self.domain.ranges.items()), self.integers, self.domain.closed, self._params

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parametric) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


class Observation(Parametric):
    """The law of one observation, as declared. ``Model`` adds the checks and the transforms."""

    declared: Declared
    checks: tuple[NumericalCheck, ...] = ()
    """The steps of its validation that rest on numbers."""

    def _declare(self, declared: Declared) -> None:
        self._set(declared=declared, domain=declared.domain, _params=declared.params)

    @property
    def observations(self) -> tuple["Observation", ...]:
        """Only itself."""
        return (self,)

    @property
    def density(self) -> Expr:
        """The density, the probability function or the intensity."""
        return self.declared.density

    @property
    def variables(self) -> tuple[Symbol, ...]:
        """The variables, in the order of the support."""
        return tuple(extent.symbol for extent in self.declared.extents)

    @property
    def supports(self) -> dict[Symbol, Range]:
        """The ends of each variable. They may hold earlier variables."""
        return {extent.symbol: (extent.lo, extent.hi) for extent in self.declared.extents}

    @property
    def discrete_variables(self) -> frozenset[Symbol]:
        """The variables that run over whole numbers."""
        return frozenset(extent.symbol for extent in self.declared.extents if extent.discrete)

    @property
    def discrete(self) -> bool:
        """Whether every variable runs over whole numbers."""
        return all(extent.discrete for extent in self.declared.extents)

    @property
    def intensity(self) -> bool:
        """Whether the formula is the rate of a Poisson process."""
        return self.declared.intensity

    @property
    def x(self) -> Symbol:
        """The variable of a model that has only one."""
        require_one_variable(self, "This call")
        return self.variables[0]

    @property
    def support(self) -> Range:
        """The ends of the variable of a model that has only one."""
        return self.supports[self.x]

    @property
    def atoms(self) -> dict[Expr, Expr]:
        """The point masses beside the density, by place."""
        return by_place(self.declared.atoms)

    @property
    def occurring(self) -> frozenset[Symbol]:
        """The parameters that occur in the density, the support or an atom."""
        used = frozenset().union(*map(symbols_in, self.declared.formulas))
        return used.intersection(self._params)

    def _key(self) -> tuple[Any, ...]:
        return (
            *super()._key(),
            self.density,
            self.declared.extents,
            self.declared.atoms,
            self.intensity,
        )

    def __repr__(self) -> str:
        several = len(self.variables) > 1
        mixed = [v for v in self.variables if v in self.discrete_variables]
        options = {
            "known": self.known,
            "discrete": self.discrete or mixed,
            "atoms": self.atoms,
            "intensity": self.intensity,
            "integer": [symbol for symbol in self.domain.ranges if symbol in self.integers],
        }
        extra = "".join(f", {name}={value}" for name, value in options.items() if value)
        x, support = (self.variables, self.supports) if several else (self.x, self.support)
        return f"Model({self.density}, {x}, support={support}, params={self.params}{extra})"


def require_parametric(model: object) -> None:
    """Refuse what is not a model."""
    if not isinstance(model, Parametric):
        raise InvalidModel(f"{model!r} is not a model. Declare one with hellsym.Model.")


def require_one_variable(model: Parametric, call: str) -> None:
    """Refuse, in the name of a call, a model whose observations have several variables."""
    require_parametric(model)
    for observation in model.observations:
        if len(observation.variables) > 1:
            raise Unsupported(
                f"{call} has no rule for an observation of several variables "
                f"({', '.join(map(str, observation.variables))}). Declare one of them alone, "
                "with the others in known=."
            )


def require_density(model: Parametric, call: str) -> None:
    """Refuse, in the name of a call, the intensity of a Poisson process."""
    require_parametric(model)
    if any(observation.intensity for observation in model.observations):
        raise Unsupported(
            f"{call} has no rule for the intensity of a Poisson process. For the law of one "
            "event, declare the formula with normalize=True in place of intensity=True."
        )
