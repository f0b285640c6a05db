"""Worked examples: one TOML file each, which feeds the tests, the docs and the command line.

A file is a model as ``load`` reads it, with a ``title``, a ``source``, and a table ``[expected]``
of results from that source. Where the source misprints, ``[published]`` keeps what it prints.
The code that reads files is imported on first use, since every program imports this module.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sympy import ImmutableDenseMatrix

from hellsym.errors import HellsymError
from hellsym.model import Model


class UnknownEntry(HellsymError, KeyError):
    """The catalog has no entry of that name."""

    __str__ = HellsymError.__str__


@dataclass(frozen=True)
class Entry:
    """One worked example. Its file is read when a field is first used."""

    name: str
    path: Path

    @cached_property
    def table(self) -> dict[str, Any]:
        """The file's contents, as text and numbers."""
        from hellsym.model.files import read_table

        return read_table(self.path)

    @cached_property
    def model(self) -> Model:
        """The model."""
        from hellsym.model.files import model_from

        return model_from(self.table)

    @property
    def title(self) -> str:
        """The family, and what is unknown in it."""
        return str(self.table["title"])

    @property
    def source(self) -> str:
        """Where the expected results come from."""
        return str(self.table["source"])

    @property
    def note(self) -> str:
        """How the published results differ from the expected ones, if they do."""
        return str(self.table.get("note", ""))

    @property
    def expected(self) -> dict[str, Any]:
        """What the definitions give, in the model's symbols; ``"refused"`` where nothing exists."""
        return dict(self._read(self.table["expected"]))

    @property
    def published(self) -> dict[str, Any]:
        """What the source prints, where that differs."""
        return dict(self._read(self.table.get("published", {})))

    def _read(self, value: Any) -> Any:
        from hellsym.model.files import formula, symbols_of

        if isinstance(value, dict):
            return {key: self._read(inner) for key, inner in value.items()}
        if isinstance(value, list):
            items = tuple(map(self._read, value))
            return ImmutableDenseMatrix(items) if isinstance(value[0], list) else items
        return value if value == "refused" else formula(value, symbols_of(self.table), self.name)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.title}>"


class Catalog(Mapping[str, Entry]):
    """The worked examples by name, those of Shemyakin (2014) first.

    >>> entry = hs.catalog["example-3"]
    >>> entry
    <example-3: Uniform on (θ, θ²)>
    >>> entry.model.support, entry.expected["prior"]
    ((theta, theta**2), (2*theta + 1)/(theta*(theta - 1)))
    """

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        from hellsym.families import CATALOG

        paths = CATALOG.glob("*.toml")
        ordered = sorted(paths, key=lambda path: (not path.stem.startswith("example-"), path.stem))
        return {path.stem: Entry(path.stem, path) for path in ordered}

    def __getitem__(self, name: str) -> Entry:
        if name not in self._entries:
            from difflib import get_close_matches

            close = get_close_matches(str(name).lower(), self._entries, 3)
            advice = f"Did you mean {' or '.join(close)}? " * bool(close)
            raise UnknownEntry(
                f"The catalog has no {name!r}. {advice}The command `hellsym catalog` lists it."
            )
        return self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        width = max(map(len, self))
        return "\n".join(f"{name:{width}}  {entry.title}" for name, entry in self.items())


catalog = Catalog()
