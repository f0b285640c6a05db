"""``Data``: observations as they were recorded, exact, censored or rounded."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hellsym.errors import InvalidData
from hellsym.likelihood.tables import Floats, read_mask, read_table


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Data:
    """Observations, each known to lie in an interval.

    Args:
        values: Numbers: a list, an array or a pandas column, or a table of them.
        right_censored: True (or 1) in each row whose observation is at least its value.
        left_censored: True (or 1) in each row whose observation is at most its value.
        resolution: The step h to which the values that are not censored were rounded, for all
            rows or for each. A value y then stands for (y − h/2, y + h/2).

    >>> hs.Data([4.2, 7.0, 7.0], right_censored=[False, True, True])
    Data of 3 observations: 1 exact, 2 right-censored
    >>> hs.Data([10, 12], resolution=1).lo
    array([ 9.5, 11.5])
    """

    lo: Floats
    """The lower end of each interval. For an exact value it equals ``hi``."""
    hi: Floats
    rounded: bool
    """Whether an interval leaves out its upper end, which was rounded to the next value."""
    names: tuple[str, ...] | None
    """The names of the columns, if they came with names."""
    precision: Floats
    """The relative spacing of the numbers in which each column was stored."""

    def __init__(
        self,
        values: Any,
        right_censored: Any = None,
        left_censored: Any = None,
        resolution: Any = None,
    ) -> None:
        y, names, precision = read_table(values)
        _require(np.isfinite(y), y, "Drop such values, or mark censored rows with hellsym.Data.")
        right = read_mask(right_censored, "right_censored", y.shape)
        left = read_mask(left_censored, "left_censored", y.shape)
        if (both := np.flatnonzero(right & left)).size:
            raise InvalidData(
                f"The datum at position {both[0]} is marked both right- and left-censored. "
                "For a value between two bounds, use Data.between(lo, hi)."
            )
        half = np.where(right | left, 0.0, _read_resolution(resolution, y) / 2)
        lo, hi = np.where(left, -np.inf, y - half), np.where(right, np.inf, y + half)
        self._fill(lo, hi, resolution is not None, names, precision)

    @classmethod
    def between(cls, lo: Any, hi: Any) -> Data:
        """An interval for each row, with its ends. Equal ends are an exact value.

        >>> hs.Data.between([1, 2, 3], [1, 2.5, float("inf")])
        Data of 3 observations: 1 exact, 1 right-censored, 1 in an interval
        """
        (lows, names, fine), (highs, _, coarse) = read_table(lo), read_table(hi)
        if lows.shape != highs.shape and 1 not in (lows.size, highs.size):
            raise InvalidData(
                f"lo has shape {lows.shape} and hi has shape {highs.shape}. Give one of each for "
                "every row."
            )
        lows, highs = np.broadcast_arrays(lows, highs)
        advice = "Write -inf for a lower end that is absent, and inf for an upper one."
        _require(lows < np.inf, lows, advice)
        _require(highs > -np.inf, highs, advice)
        if (backwards := np.flatnonzero(lows > highs)).size:
            k = backwards[0]
            raise InvalidData(
                f"The interval at position {k}, ({lows.flat[k]}, {highs.flat[k]}), is reversed. "
                "Give the lower ends first."
            )
        data = object.__new__(cls)
        data._fill(lows.copy(), highs.copy(), False, names, np.maximum(fine, coarse))
        return data

    def _fill(
        self,
        lo: Floats,
        hi: Floats,
        rounded: bool,
        names: tuple[str, ...] | None,
        precision: Floats,
    ) -> None:
        lo.flags.writeable = hi.flags.writeable = False
        self.__dict__.update(lo=lo, hi=hi, rounded=rounded, names=names, precision=precision)

    def __len__(self) -> int:
        return len(self.lo)

    def __repr__(self) -> str:
        below, above = np.isinf(self.lo), np.isinf(self.hi)
        kinds = {
            "exact": self.lo == self.hi,
            "right-censored": above & ~below,
            "left-censored": below & ~above,
            "rounded" if self.rounded else "in an interval": (self.lo < self.hi) & (above == below),
        }
        counts = ", ".join(f"{rows.sum()} {kind}" for kind, rows in kinds.items() if rows.any())
        return f"Data of {self.lo.size} observations" + f": {counts}" * bool(counts)


def read_data(data: Any) -> Data:
    """``Data``, SciPy's ``CensoredData`` or plain numbers, as ``Data``."""
    if isinstance(data, Data):
        return data
    if not any(kind.__name__ == "CensoredData" for kind in type(data).__mro__):
        return Data(data)
    # SciPy has no public way to read the rows back, and does not keep their order.
    exact, left, right, between = data._uncensored, data._left, data._right, data._interval
    return Data.between(
        np.concatenate([exact, np.full(len(left), -np.inf), right, between[:, 0]]),
        np.concatenate([exact, left, np.full(len(right), np.inf), between[:, 1]]),
    )


def keeps_order(data: Any) -> bool:
    """Whether the rows are in the order in which the user gave them."""
    return isinstance(data, Data) or not hasattr(data, "num_censored") or not data.num_censored()


def _require(good: np.typing.NDArray[np.bool_], values: Floats, advice: str) -> None:
    if (bad := np.flatnonzero(~good)).size:
        raise InvalidData(
            f"The datum at position {bad[0]} is {values.flat[bad[0]]} "
            f"({bad.size} of {values.size} are missing or not finite). {advice}"
        )


def _read_resolution(resolution: Any, y: Floats) -> Floats:
    if resolution is None:
        return np.zeros(())
    problem = InvalidData(
        f"resolution={resolution!r:.60} is no step. Give the positive step to which the values "
        "were rounded, such as 0.1, for all rows or for each."
    )
    if isinstance(resolution, bool):
        raise problem
    try:
        step = read_table([resolution] if isinstance(resolution, Real) else resolution).values
    except InvalidData:
        raise problem from None
    if (step.size != 1 and step.shape != y.shape) or not np.all(np.isfinite(step) & (step > 0)):
        raise problem
    if np.any(y - step / 2 == y + step / 2):
        raise InvalidData(
            f"resolution={resolution!r:.60} is finer than floats can hold beside the data. Leave "
            "it out, or measure the data from an origin near them."
        )
    return step
