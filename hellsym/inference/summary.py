"""A table of marginals."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sympy import Symbol

from hellsym.errors import Unsupported
from hellsym.render import Document, Line, Markdown, Section, Table, Text


class SummaryRow(NamedTuple):
    """The marginal of one quantity. The mean is nan where there is none, or it cannot be found."""

    mean: float
    median: float
    lower: float
    upper: float


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Mapping[str, SummaryRow]):
    """For the name of each quantity, its mean, its median and its interval at ``level``."""

    rows: Mapping[str, SummaryRow]
    level: float
    n: int
    cut: Mapping[Symbol, tuple[float, float]]

    def __getitem__(self, name: Any) -> SummaryRow:
        return self.rows[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def to_frame(self) -> Any:
        """The table as a pandas data frame."""
        try:
            import pandas  # type: ignore[import-untyped]
        except ImportError:
            raise Unsupported("to_frame needs pandas. Install it: pip install pandas") from None
        return pandas.DataFrame([*self.rows.values()], [*self.rows], SummaryRow._fields)

    def _document(self) -> Document:
        header = ["quantity", "mean", "median", f"{100 * self.level:g}% interval"]
        lines = []
        for name, row in self.rows.items():
            mean, median, lo, hi = in_digits(row, row.median, row.upper - row.lower, 4)
            lines.append([name, mean.replace("nan", "none"), median, f"({lo}, {hi})"])
        first, *rest = ([Line("{}", cell) for cell in line] for line in [header, *lines])
        notes = [Line("{}", note) for note in cut_notes(self.cut)]
        title = Line("Posterior from {} observation{}", str(self.n), "s" * (self.n != 1))
        return Document([Section(title, [Table(first, rest), *notes])], frozenset())

    def __repr__(self) -> str:
        return str(Text(self._document()))

    def _repr_markdown_(self) -> str:
        return str(Markdown(self._document()))


def cut_notes(cut: Mapping[Symbol, tuple[float, float]]) -> list[str]:
    """A sentence for each range that was narrowed."""
    return [
        f"The range of {s} was cut to ({lo:g}, {hi:g}): on all of it, the posterior is improper."
        for s, (lo, hi) in cut.items()
    ]


def in_digits(values: Iterable[float], centre: float, width: float, digits: int) -> list[str]:
    """Numbers with more digits where an interval is narrow beside its centre."""
    gain = np.log10(
        np.nan_to_num(abs(float(centre)) / width if width else 1e17, nan=1).clip(1, 1e17)
    )
    return [f"{value:.{min(digits + int(gain), 17)}g}" for value in values]
