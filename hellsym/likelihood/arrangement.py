"""Which datum belongs to which variable, factor or row of a design."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sympy import Symbol

from hellsym.errors import InvalidData, Unsupported
from hellsym.likelihood.data import Data, keeps_order, read_data
from hellsym.likelihood.tables import Floats
from hellsym.model import AnyModel, Design, RowBlock


@dataclass(frozen=True, eq=False)
class BlockData:
    """The data of one block: a row for each observation, and a column for each variable."""

    lo: Floats
    hi: Floats
    rounded: bool
    precision: Floats
    """Of each variable."""
    covariates: dict[Symbol, Floats]
    counts: Floats
    positions: NDArray[np.intp]


def arrange(model: AnyModel, blocks: list[RowBlock], data: Any) -> list[BlockData]:
    """The data, block by block.

    The data are read as repeats of the model's *round*: one observation of a plain model, one for
    each factor of independent models, or one for each row of a design.
    """
    widths = np.zeros(1 + max(np.max(block.rows) for block in blocks), np.intp)
    for block in blocks:
        widths[np.asarray(block.rows)] = len(block.model.variables)
    if len(widths) > 1:
        _require_rows_can_be_matched(model, data)
    read = read_data(_own_columns(model, data))
    if not read.lo.size and not blocks[0].model.intensity:
        raise InvalidData("The data are empty. Give at least one observation.")
    lo, hi, precision = _in_rounds(read, model, widths)
    starts, arranged = np.cumsum(widths) - widths, []
    for block in blocks:
        rows, variables = np.asarray(block.rows), np.arange(len(block.model.variables))
        entries = starts[rows, None] + variables
        repeats = np.arange(len(lo))
        recorded = BlockData(
            lo[:, entries].reshape(-1, len(variables)),
            hi[:, entries].reshape(-1, len(variables)),
            read.rounded,
            precision[entries].max(axis=0),
            {z: np.tile(column, len(lo)) for z, column in block.columns.items()},
            np.tile(_counts(block), len(lo)),
            (len(widths) * repeats[:, None] + rows).ravel(),
        )
        arranged.append(recorded)
    return arranged


def _require_rows_can_be_matched(model: AnyModel, data: Any) -> None:
    if any(block.model.intensity for block in model.blocks):
        raise Unsupported(
            "There is no rule for the data of several Poisson processes at once. Declare one "
            "process, whose intensity has a piece for each."
        )
    if not keeps_order(data):
        raise InvalidData(
            "SciPy's CensoredData does not keep the order of its rows, so they cannot be matched "
            "with the model's. Use hellsym.Data."
        )


def _variables(model: AnyModel) -> list[str]:
    """The names of the variables, if every observation has the same."""
    names = {tuple(x.name for x in block.model.variables) for block in model.blocks}
    return list(names.pop()) if len(names) == 1 else []


def _own_columns(model: AnyModel, data: Any) -> Any:
    """Of a frame or a mapping that has a column for each variable by name, those columns."""
    names, keys = _variables(model), getattr(data, "keys", None)
    if not names or keys is None or np.ndim(data) == 1:
        return data
    found = {str(key): key for key in keys()}
    return {name: data[found[name]] for name in names} if found.keys() >= {*names} else data


def _in_rounds(
    data: Data, model: AnyModel, widths: NDArray[np.intp]
) -> tuple[Floats, Floats, Floats]:
    """The two ends as tables with a row for each round, and the precision of each column."""
    names, size = _variables(model), int(widths.sum())
    lo, hi, precision = data.lo, data.hi, data.precision
    if data.names and len(names) > 1:
        if not {*names} <= {*data.names}:
            raise InvalidData(
                f"The data have the columns {', '.join(data.names)}, and the model's variables "
                f"are {', '.join(names)}. Name the columns after the variables, or give an array."
            )
        order = [data.names.index(name) for name in names]
        lo, hi, precision = lo[:, order], hi[:, order], precision[order]
    shape = lo.shape
    is_list = np.squeeze(lo).ndim <= 1
    one_round = lo.size == size and (is_list or shape == (len(widths), len(names)))
    if not (one_round or shape[1:] == (size,) or (is_list and (size == 1 or not lo.size))):
        raise InvalidData(f"The data have shape {shape}{_expected(model, names, len(widths))}")
    precision = np.broadcast_to(precision, shape).reshape(-1, size).max(axis=0, initial=0)
    return lo.reshape(-1, size), hi.reshape(-1, size), precision


def _expected(model: AnyModel, names: list[str], rows: int) -> str:
    if rows == 1 and len(names) == 1:
        return ". Give one column of values."
    if rows == 1:
        return f". Give a row for each observation, and a column for each of {', '.join(names)}."
    if isinstance(model, Design):
        return f", and the design has {rows} rows. Give one observation for each row."
    return (
        f", and the model has {rows} factors. "
        "Give one datum for each factor, in their order, or one column for each."
    )


def _counts(block: RowBlock) -> Floats:
    weights = np.asarray(block.weights, float)
    if (fractions := weights[weights != np.round(weights)]).size:
        raise InvalidData(
            f"The design has the weight {fractions[0]:g}. With data, a weight is the number of "
            "times that a row's observation was seen. Give whole numbers, or one row for each "
            "observation and no weights."
        )
    return weights
