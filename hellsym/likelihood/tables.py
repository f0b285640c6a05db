"""Numbers and masks from the containers in which people keep them."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sympy import Expr

from hellsym.errors import InvalidData

Floats = NDArray[np.float64]

PRINTED_PRECISION = 1e-14
"""The least relative error of a datum: most programs write 15 digits to a file."""


class NumberTable(NamedTuple):
    """One column of numbers, or several."""

    values: Floats
    names: tuple[str, ...] | None
    precision: Floats
    """For each named column, or for all."""


def read_table(data: Any) -> NumberTable:
    """A list, an array, a pandas column or frame, or a mapping of columns. Missing is nan."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        names = list(data if isinstance(data, Mapping) else data.columns)
        columns = [read_table(data[name]) for name in names]
        if len({column.values.shape for column in columns}) != 1 or columns[0].values.ndim != 1:
            raise InvalidData(
                f"The data are {data!r:.60}. Give numbers: a list, an array, or columns of one "
                "length."
            )
        return NumberTable(
            np.column_stack([column.values for column in columns]),
            tuple(map(str, names)),
            np.array([column.precision for column in columns]),
        )
    array = _array(data)
    if array.ndim > 2 and np.squeeze(array).ndim > 1:
        raise InvalidData(f"The data have shape {array.shape}. Give one column, or a table.")
    values, precision = _floats(array)
    if np.ma.isMA(data):
        values[np.ma.getmaskarray(data)] = np.nan
    return NumberTable(values.ravel() if values.ndim > 2 else values, None, np.array(precision))


def read_mask(mask: Any, name: str, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """True or false, or 1 or 0, for each datum."""
    if mask is None:
        return np.zeros(shape, bool)
    advice = "Give True (or 1) for each row that is censored, and False (or 0) for each other."
    try:
        marks = read_table(mask).values
    except InvalidData:
        raise InvalidData(f"{name}={mask!r:.60} is no mask. {advice}") from None
    if np.squeeze(marks).shape != np.squeeze(np.empty(shape)).shape:
        raise InvalidData(
            f"{name} has {marks.size} entries, and there are {np.prod(shape)} data. {advice}"
        )
    if (odd := np.flatnonzero((marks != 0) & (marks != 1))).size:
        raise InvalidData(f"{name} is {marks.flat[odd[0]]:g} at position {odd[0]}. {advice}")
    return np.asarray(marks.reshape(shape) == 1)


def _array(data: Any) -> NDArray[Any]:
    if data is None or isinstance(data, str | bytes):
        raise InvalidData(
            f"The data are {data!r:.60}. Give numbers: a list, a NumPy array or a pandas column."
        )
    if hasattr(data, "__array__") or not isinstance(data, Iterable):
        return np.atleast_1d(np.asarray(data))
    try:
        return np.array(list(data), dtype=object)
    except ValueError:
        raise _ragged() from None


def _floats(array: NDArray[Any]) -> tuple[Floats, float]:
    """The numbers, and the precision of the coarsest type among them."""
    kinds = [array.dtype.type]
    if array.dtype.kind not in "biuf":
        examples = {type(entry): entry for entry in reversed(list(array.flat))}
        for example in examples.values():
            _require_number(example)
        kinds = list(examples)
    try:
        values = array.astype(float)
    except (TypeError, OverflowError) as error:
        raise InvalidData(f"The data are not all real numbers ({error}).") from None
    spacings = (float(np.finfo(kind).eps) for kind in kinds if issubclass(kind, np.floating))
    return values, max([PRINTED_PRECISION, *spacings])


def _require_number(entry: Any) -> None:
    if isinstance(entry, str | bytes):
        raise InvalidData(
            f"The data hold the text {str(entry)!r:.60}. Convert them to numbers, "
            "as with pandas.to_numeric, and leave out any header."
        )
    if isinstance(entry, list | tuple | np.ndarray):
        raise _ragged()
    if isinstance(entry, np.timedelta64) or not isinstance(entry, Real | Decimal | Expr | np.bool_):
        raise InvalidData(
            f"The data hold {entry!r:.60}, which is not a real number. "
            "Drop missing values, and convert the rest to numbers."
        )


def _ragged() -> InvalidData:
    return InvalidData("The rows of the data differ in length. Give one column of values.")
