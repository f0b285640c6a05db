"""Columns of numbers from a CSV file, as spreadsheets and R save it. No row is lost in silence."""

import csv
import os
import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from hellsym.errors import InvalidData

_DELIMITER = re.compile(r"[;\t]|,(?!.*[;\t])")
"""A comma parts the cells only of a header that has no semicolon and no tab."""
_QUOTED = re.compile(r'"[^"]*"')
_COMMENT = re.compile(r'\s*"?#(?!N/A|[A-Z/0]+[!?]|##)')
"""A line that starts with #, unless that is a spreadsheet's error value, such as #DIV/0!."""
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
"""For each decimal mark, a number whose thousands may be set apart by the other."""
_MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", ".", "-")
_SUMMARY = re.compile(r"(?i)(grand |sub)?(totals?|sum|mean|average)\W*")
_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class _FileRow(NamedTuple):
    line: int
    cells: list[str]


class Spreadsheet:
    """The table under the first line that names the ``wanted`` column, or under the first line."""

    def __init__(self, path: str, wanted: str, decimal: str | None) -> None:
        self.path, self.decimal = path, decimal
        lines = _read_lines(path)
        start = self._header_line(lines, wanted)
        self.delimiter = _delimiter(lines[start])
        # A comment is blanked, so that the lines keep their numbers and its quotes open no cell.
        body = ["\n" if _COMMENT.match(line) else line for line in lines[start:]]
        reader = csv.reader(body, delimiter=self.delimiter or ";", skipinitialspace=True)
        try:
            read = [_FileRow(start + reader.line_num, [*map(str.strip, row)]) for row in reader]
        except csv.Error as error:
            raise InvalidData(f"{path} is not a CSV file: {error}.") from None
        header, *self.records = (record for record in read if any(record.cells))
        self.header = header.cells
        if not self.records:
            raise InvalidData(f"{path} has no rows under its header, line {header.line}.")
        last = self.records[-1].line
        self.passed_over = [n + 1 for n in range(start) if _holds_text(lines[n])]
        self.passed_over += [r.line for r in read if not any(r.cells) and r.line < last]
        """The titles above the header, and the comments and empty rows among the data."""
        for record in self.records:
            self._check(record)

    def _header_line(self, lines: list[str], wanted: str) -> int:
        filled = [n for n, line in enumerate(lines) if _holds_text(line)]
        if not filled:
            raise InvalidData(f"{self.path} is empty.")
        for n in filled:
            cells = re.split(_delimiter(lines[n]) or "\n", lines[n])
            if _key(wanted) in map(_key, cells):
                return n
        first = lines[filled[0]].strip()
        if not re.search(r"[^\W\deE_]", first) or _key(first) in _MISSING:
            raise InvalidData(
                f"{self.path} has no header: line {filled[0] + 1} is {first!r:.60}. Add a first "
                "line that names the columns."
            )
        return filled[0]

    def _check(self, record: _FileRow) -> None:
        where, cells = f"{self.path}, line {record.line}", record.cells
        named = max(k for k, name in enumerate(self.header) if name) + 1
        if len(cells) < named or any(cells[len(self.header) :]):
            raise InvalidData(
                f"{where} has {len(cells)} cells, and the header has {len(self.header)} "
                f"({', '.join(self.header):.80}). Give each row one cell for each column; decimal "
                "commas need semicolons between the cells. If that header is a title, name the "
                "column of data with --column."
            )
        if any("\n" in cell and self.delimiter in cell for cell in cells):
            raise InvalidData(f"{where} ends a cell of several lines. Close the quotes above it.")
        if summaries := [cell for cell in cells if _SUMMARY.fullmatch(cell)]:
            raise InvalidData(f"{where} is a summary ({summaries[0]!r}), not a datum. Delete it.")

    def has(self, name: str) -> bool:
        """Whether a column bears the name, in any case."""
        return _key(name) in map(_key, self.header)

    def others(self, taken: Sequence[str]) -> list[str]:
        """The names of the other columns."""
        return [name for name in self.header if name and _key(name) not in map(_key, taken)]

    def require_apart(self, names: Sequence[str]) -> None:
        """Refuse two names that find one column, as n and N may."""
        for first, second in combinations(names, 2):
            if (k := self._position(first)) == self._position(second):
                raise InvalidData(
                    f"In {self.path}, the column {self.header[k]} would be read twice, as {first} "
                    f"and as {second}. Give each a column of its own, or a constant its value."
                )

    def numbers(self, name: str) -> list[float]:
        """A column. It must be clear whether points or commas mark its decimals."""
        k = self._position(name)
        cells = [_plain(record.cells[k]) for record in self.records]
        marks = self.decimal or ".,"
        readings = {mark: [_number(cell, mark) for cell in cells] for mark in marks}
        whole = {mark: values for mark, values in readings.items() if None not in values}
        if not whole:
            row = max(values.index(None) for values in readings.values())
            raise self._no_number(self.records[row], k)
        first, last = (list(whole.values())[end] for end in (0, -1))
        # Only a file with semicolons, or a number with a comma, raises any doubt about 1.234.
        if first != last and (self.delimiter == ";" or any("," in cell for cell in cells)):
            row = next(row for row in range(len(cells)) if first[row] != last[row])
            raise InvalidData(
                f"{self.path}, line {self.records[row].line}: {cells[row]} may be {first[row]:g} "
                f"or {last[row]:g}. Say which mark is the decimal one: --decimal . or --decimal ,"
            )
        return [value for value in first if value is not None]

    def _position(self, name: str) -> int:
        same = [k for k, cell in enumerate(self.header) if cell == name.strip()]
        found = same or [k for k, cell in enumerate(self.header) if _key(cell) == _key(name)]
        if len(found) != 1:
            raise InvalidData(
                f"{self.path} has {len(found) or 'no'} column{'s' * bool(found)} named {name!r}. "
                f"Its header is: {', '.join(self.header):.200}."
            )
        return found[0]

    def _no_number(self, record: _FileRow, k: int) -> InvalidData:
        where, cell = f"{self.path}, line {record.line}: {self.header[k]}", record.cells[k]
        if cell.lower() in _MISSING:
            return InvalidData(f"{where} has a missing value. Fill it in, or delete the row.")
        return InvalidData(
            f"{where} is {cell!r:.40}, which is not a number as the other rows write them. Correct "
            "it, or start the line with #. If it is the header, name its column with --column."
        )


def _read_lines(path: str) -> list[str]:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig", errors="replace") as file:
            lines = file.readlines()
    except OSError as error:
        raise InvalidData(f"Cannot open {path}: {error.strerror}.") from None
    if any("\0" in line for line in lines):
        raise InvalidData(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.")
    return lines


def _holds_text(line: str) -> bool:
    return bool(line.strip(' \t\n,;"')) and not _COMMENT.match(line)


def _delimiter(header: str) -> str:
    """What stands between the names in a header; nothing, if it has one name."""
    return next(iter(_DELIMITER.findall(_QUOTED.sub("", header))), "")


def _key(name: str) -> str:
    return " ".join(name.strip().strip('"').split()).casefold()


def _plain(cell: str) -> str:
    return _FLAGS.get(cell.lower()) or re.sub(r"\s", " ", cell).replace("−", "-").replace("’", "'")


def _number(cell: str, mark: str) -> float | None:
    if not (_NUMBER[mark].fullmatch(cell) and re.match(r"[^eE]*\d", cell)):
        return None
    return float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))
