"""What a user hands to an analysis: a prior, data, a parameter, a level."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sympy import Expr, I, Piecewise, Symbol, nan, oo, sympify, zoo

from hellsym import priors
from hellsym.errors import HellsymError, InvalidData, InvalidModel
from hellsym.expressions.decimals import as_printed
from hellsym.model import AnyModel, Model
from hellsym.model.declaration import require_parametric
from hellsym.numerics.evaluate import evaluate

Prior: TypeAlias = Expr | Model | str | float | None


def require_values(model: AnyModel) -> None:
    """Refuse a model that has nothing to estimate, or a known constant without a value."""
    require_parametric(model)
    if model.known:
        names = ", ".join(map(str, model.known))
        values = ", ".join(f"{symbol}: ..." for symbol in model.known)
        raise InvalidModel(
            f"Numbers need a value for every known constant, and there is none for {names}. "
            f"Use model.given({{{values}}})."
        )
    if not model.params:
        raise InvalidModel("The model has no parameter to estimate. Declare one in params=.")


def resolve_prior(model: AnyModel, prior: Prior) -> Expr:
    """The prior as an expression: the Hellinger prior for ``None``, a kind by name, or as given."""
    if prior is None or isinstance(prior, str):
        return priors.prior(model, "hellinger" if prior is None else prior, timeout=None)
    if isinstance(prior, Model) and len(model.params) == 1 and not (prior.atoms or prior.discrete):
        prior = _density_of(prior, model)
    if isinstance(prior, bool) or not isinstance(prior, Expr | Real):
        raise InvalidModel(
            f"prior={prior!r} is no prior. Give a SymPy expression in the parameters, "
            "1 for a flat prior, or the name of a kind, such as 'hellinger'."
        )
    density = sympify(prior, strict=True)
    if density.has(nan, zoo, I) or density in (oo, -oo):
        raise InvalidModel(f"The prior {density} is not real and finite. Give a density.")
    density = as_printed(density)
    declared = [*model.params, *model.known]
    for symbol in sorted(density.free_symbols - set(declared), key=str):
        twin = " It has the name of one, but other assumptions." * (
            str(symbol) in map(str, declared)
        )
        raise InvalidModel(
            f"The prior {density} holds {symbol}, which is not a parameter of the model.{twin} "
            f"Write it in the model's own symbols: {', '.join(map(str, declared))}."
        )
    if density == 0:
        raise InvalidModel("The prior is 0 everywhere. Give 1 for a flat prior.")
    if not model.domain.nonnegative(density):
        for point in model.domain.samples(40):
            if (value := evaluate(density, point)) < 0 or value != value:
                place = ", ".join(f"{s} = {float(v):.6g}" for s, v in point.items())
                raise InvalidModel(
                    f"The prior {density} is {'negative' if value < 0 else 'not real'} at {place}. "
                    "Give a density (not its logarithm), or narrow the ranges."
                )
    return density


def _density_of(prior: Model, model: AnyModel) -> Expr:
    """A distribution, as a density in the model's one parameter."""
    ((theta, span),) = model.params.items()
    density, (lo, hi) = prior.density.xreplace({prior.x: theta}), prior.support
    if theta in prior.domain.ranges:
        raise InvalidModel(f"The prior holds {theta} as a constant. Write it as a density in it.")
    return (
        density
        if span == (lo, hi)
        else Piecewise((density, (theta > lo) & (theta < hi)), (0, True))
    )


def read_data(model: AnyModel, data: Any) -> NDArray[np.float64]:
    """The data as finite floats, with one row for each factor of the model.

    A plain model has one factor, and so one row. Independent models take one datum for each
    factor, or a table with one column for each.
    """
    table = _numbers(data)
    factors = len(model.factors)
    if table.ndim == 2 and table.shape[1] == factors:
        rows = table.T
    elif np.squeeze(table).ndim <= 1 and (factors == 1 or table.size == factors):
        rows = table.reshape(factors, -1)
    elif factors == 1:
        raise InvalidData(f"The data have shape {table.shape}. Give one column of values.")
    else:
        raise InvalidData(
            f"The data have shape {table.shape}, and the model has {factors} factors. "
            "Give one datum for each factor, in their order, or one column for each."
        )
    for factor, row in zip(model.factors, rows, strict=True):
        if factor.discrete and (fractions := row[row != np.round(row)]).size:
            raise InvalidData(
                f"The model is discrete, but the datum {fractions[0]} is not a whole number. "
                "Give counts, or declare a continuous model."
            )
    return np.ascontiguousarray(rows)


def _numbers(data: Any) -> NDArray[np.float64]:
    if data is None or isinstance(data, str | bytes | Mapping):
        raise InvalidData(
            f"The data are {data!r:.60}. Give numbers: a list, a NumPy array or a pandas column."
        )
    if isinstance(data, Iterable) and not hasattr(data, "__array__"):
        table = np.array(list(data), dtype=object)
    else:
        table = np.atleast_1d(np.asarray(data))
    if table.size == 0:
        raise InvalidData("The data are empty. Give at least one observation.")
    if table.dtype.kind not in "biuf":
        entries = list(table.flat)
        for example in {type(entry): entry for entry in reversed(entries)}.values():
            _require_number(example)
        try:
            table = np.array([float(entry) for entry in entries]).reshape(table.shape)
        except (TypeError, OverflowError) as error:
            raise InvalidData(f"The data are not all real numbers ({error}).") from None
    values = np.where(np.ma.getmask(data) if np.ma.isMA(data) else False, np.nan, table)
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InvalidData(
            f"The datum at position {bad[0]} is {values.flat[bad[0]]} "
            f"({bad.size} of {values.size} are missing or not finite). "
            "Drop such values, or declare censoring with model.censor()."
        )
    return values.astype(float)


def _require_number(entry: Any) -> None:
    if isinstance(entry, str | bytes):
        raise InvalidData(
            f"The data hold the text {str(entry)!r:.60}. Convert them to numbers, "
            "as with pandas.to_numeric, and leave out any header."
        )
    if isinstance(entry, list | tuple | np.ndarray):
        raise InvalidData("The rows of the data differ in length. Give one column of values.")
    if isinstance(entry, np.timedelta64) or not isinstance(entry, Real | Decimal | Expr | np.bool_):
        raise InvalidData(
            f"The data hold {entry!r:.60}, which is not a real number. "
            "Drop missing values, and convert the rest to numbers."
        )


def choose_parameter(params: Iterable[Symbol], param: Symbol | str | None) -> Symbol:
    """The parameter meant by a symbol or a name; ``None`` means the only one."""
    symbols = list(params)
    if param is None and len(symbols) == 1:
        return symbols[0]
    for symbol in symbols:
        if param is not None and str(symbol) == str(param):
            return symbol
    problem = "There are several parameters" if param is None else f"{param} is not a parameter"
    raise HellsymError(f"{problem}. Give param= as one of {', '.join(map(str, symbols))}.")


def read_level(level: Any) -> float:
    """The probability of an interval."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise HellsymError(f"level={level!r} is not between 0 and 1. For 95%, give 0.95.")
    return float(level)


def read_numbers(name: str, values: Any) -> NDArray[np.float64]:
    """A number or an array of them."""
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise HellsymError(
            f"{name}={values!r:.60} is not real. Give a number or an array."
        ) from None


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
