"""The model that the options name or declare."""

import os
import re
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from hellsym.catalog import catalog
from hellsym.errors import InvalidModel
from hellsym.families import family
from hellsym.model import Model
from hellsym.model.files import model_from, read_table
from hellsym.parse.tokens import spelling

_OF_A_DENSITY = "support variable extent discrete atom integer normalize intensity".split()


def read_model(options: Namespace) -> Model:
    """A density, a file, a catalog entry or a family of SciPy's, amended by the other options."""
    if re.match(r"(?i)(scipy\.)?stats\.", options.model) and not os.path.exists(options.model):
        return _amended_family(options)
    return model_from(_amended_table(options), timeout=options.timeout)


def _amended_family(options: Namespace) -> Model:
    for key in _OF_A_DENSITY:
        if getattr(options, key):
            raise InvalidModel(f"--{key} cannot amend a family. Only --param and --known can.")
    model = family(options.model, timeout=options.timeout)
    table: dict[str, Any] = {
        key: {symbol.name: ends for symbol, ends in getattr(model, key).items()}
        for key in ("params", "known")
    }
    values, redeclared = {}, False
    for key, name, value in _declarations(options):
        if name.strip() not in (names := [*table["params"], *table["known"]]):
            raise InvalidModel(f"{options.model} has no {name}. It has {', '.join(names)}.")
        if isinstance(value, str):
            values[name.strip()] = value
        else:
            _declare(table, key, name, value)
            redeclared = True
    if redeclared:
        kinds: dict[str, Any] = {"discrete": model.discrete, "integer": model.integers - {model.x}}
        model = Model(
            model.density, model.x, model.support, **table, **kinds, timeout=options.timeout
        )
    return model.given(values, timeout=options.timeout) if values else model


def _amended_table(options: Namespace) -> dict[str, Any]:
    """The table of the model that the options name, amended by the other options."""
    table = _named_table(options.model, has_params=bool(options.param))
    for key in ("support", "variable", "discrete", "integer", "normalize", "intensity"):
        if value := getattr(options, key):
            table[key] = value
    if options.extent:
        table["support"] = {name: ends for name, *ends in options.extent}
    if options.atom:
        if len(dict(options.atom)) < len(options.atom):
            raise InvalidModel("Two atoms lie at one place. Add their masses.")
        table["atoms"] = dict(options.atom)
    for key, name, value in _declarations(options):
        _declare(table, key, name, value)
    return table


def _declarations(options: Namespace) -> list[tuple[str, str, Any]]:
    """For each --param and --known: its key in a model file, its name, and its ends or value."""
    given = [("params", name, ends) for name, *ends in options.param]
    for words in options.known:
        name, *values = words[0].split("=", 1) + words[1:]
        if len(values) not in (1, 2):
            raise InvalidModel(f"--known {name} needs a value, or the two ends of a range.")
        given.append(("known", name, values if values[1:] else values[0]))
    if len({spelling(name) for _, name, _ in given}) < len(given):
        raise InvalidModel("A name is declared twice among --param and --known. Declare it once.")
    return given


def _named_table(word: str, has_params: bool) -> dict[str, Any]:
    if word in catalog:
        return dict(catalog[word].table)
    if word.lower().endswith(".toml") or (not has_params and os.path.exists(word)):
        return read_table(word)
    if has_params:
        return {"density": word}
    if re.fullmatch(r"[A-Za-z][\w -]{2,}", word):
        return dict(catalog[re.sub("[ _]", "-", word.lower())].table)
    raise InvalidModel("A density needs a parameter and its range, as in --param t 0 oo.")


def _declare(table: dict[str, Any], key: str, name: str, value: object) -> None:
    """Put a name under params or known, in place of whatever the table said of it."""
    for section in ("params", "known"):
        entries = table.get(section, {})
        if isinstance(entries, Mapping):
            name = next((old for old in entries if spelling(old) == spelling(name)), name)
            others = {old: ends for old, ends in entries.items() if old != name}
            table[section] = {**entries, name: value} if section == key else others
