"""What a user hands to a posterior: a quantity, a level, numbers, a count, a seed."""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from sympy import Expr

from hellsym.errors import HellsymError, Unsupported
from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood import require_values
from hellsym.likelihood.values import Array
from hellsym.model import AnyModel
from hellsym.model.reading import Names

Quantity: TypeAlias = Expr | str | None
"""A parameter or a formula in them, or text for either. ``None`` is the only parameter."""

MOST_PARAMETERS = 8


def require_few_unknowns(model: AnyModel) -> None:
    """Refuse a model with a constant that has no value, or with too many parameters."""
    require_values(model)
    if len(model.params) > MOST_PARAMETERS:
        raise Unsupported(
            f"The model has {len(model.params)} parameters, and a posterior may have up to "
            f"{MOST_PARAMETERS}. Use to_stan or to_pymc, or fix some with model.given."
        )


def read_quantity(model: AnyModel, param: Quantity) -> Expr:
    """The formula that is meant, in the model's own symbols."""
    named = {symbol.name: symbol for symbol in model.params}
    advice = f"Give param= as one of {', '.join(named)}, or as a formula in them."
    if param is None:
        if len(named) > 1:
            raise HellsymError(f"There are several parameters. {advice}")
        return next(iter(model.params))
    if isinstance(param, str) and param in named:
        return named[param]
    formula = Names(list(model.params)).formula(param, "param")
    if strangers := sorted(s.name for s in symbols_in(formula) if s.name not in named):
        raise HellsymError(f"{strangers[0]} is not a parameter. {advice}")
    if not symbols_in(formula):
        raise HellsymError(f"param={param} holds no parameter. {advice}")
    return formula.xreplace({s: named[s.name] for s in symbols_in(formula)})


def read_level(level: Any) -> float:
    """The probability of an interval."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise HellsymError(f"level={level!r} is not between 0 and 1. For 95%, give 0.95.")
    return float(level)


def read_numbers(name: str, values: Any) -> Array:
    """A number or an array of them."""
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise HellsymError(
            f"{name}={values!r:.60} is not real. Give a number or an array."
        ) from None


def read_probabilities(values: Any) -> Array:
    """A probability or an array of them."""
    p = read_numbers("p", values)
    if not np.all((p >= 0) & (p <= 1)):
        raise HellsymError(f"p={p} is no probability. Give numbers from 0 to 1.")
    return p


def read_seed(seed: Any) -> np.random.Generator:
    """The generator that a seed stands for."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise HellsymError(f"seed={seed!r} is no seed. Give a whole number, 0 or more.") from None


def read_count(name: str, count: Any, least: int = 1) -> int:
    """A whole number, which may be written as 1e4."""
    if isinstance(count, bool) or not (
        isinstance(count, Real) and float(count) >= least and float(count).is_integer()
    ):
        raise HellsymError(f"{name}={count!r} is no count. Give a whole number, {least} or more.")
    return int(float(count))


def shaped(values: Array, shape: tuple[int, ...]) -> Any:
    """A float where a number was given, and otherwise an array."""
    return values.reshape(shape) if shape else float(values.item())
