"""Models from TOML files, and from the tables that such files hold."""

import difflib
import os
import re
from collections.abc import Mapping
from decimal import Decimal
from numbers import Number
from typing import Any

from sympy import Expr, Symbol

from hellsym.budget import DEFAULT_TIMEOUT, time_limited
from hellsym.errors import InvalidModel
from hellsym.model import Model
from hellsym.parse import parse, symbol
from hellsym.parse.tokens import spelling

MAX_CHARACTERS = 10**6

_KEYS = "density variable support params known integer discrete atoms normalize".split()
_NOTES = (
    "name title description group source note notes expected published at value breaks closed "
    "may_refuse alpha log_power j prior volume full joint distance_matrix"
).split()
"""Keys that describe a worked example and its results, and leave the model as it is."""


def load(path: str | os.PathLike[str], *, timeout: float | None = DEFAULT_TIMEOUT) -> Model:
    """Read a model from a TOML file.

    >>> path = getfixture("tmp_path") / "uniform.toml"
    >>> _ = path.write_text('density = "1/t" \\n support = [0, "t"] \\n params.t = [0, inf]')
    >>> hs.load(path).support
    (0, t)
    """
    table = read_table(path)
    try:
        return model_from(table, timeout=timeout)
    except InvalidModel as error:
        raise InvalidModel(f"{path}: {error}") from None


def read_table(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The table in a TOML file. A single heading above it, such as [[case]], is passed over."""
    import tomllib  # here, to keep it out of the time that hellsym takes to import

    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise InvalidModel(f"{path} has more than {MAX_CHARACTERS:,} characters.")
        # What comes along when a model is copied from a web page: odd spaces, a Markdown fence.
        text = re.sub(r"(?m)^```\w*$|[^\S\n]|\u200b", " ", text)
        table = tomllib.loads(text, parse_float=Decimal)
    except OSError as error:
        raise InvalidModel(f"Cannot open {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidModel(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidModel(
            f"{path} is not TOML: {error}. Write one key to a line, and formulas in straight "
            'quotes, as in support = [0, "t"].'
        ) from None
    if list(table) in (["case"], ["model"]):
        (inner,) = table.values()
        tables = inner if isinstance(inner, list) else [inner]
        if len(tables) != 1:
            raise InvalidModel(f"{path} holds {len(tables)} models. Save each in its own file.")
        return tables[0] if isinstance(tables[0], dict) else table
    return table


@time_limited
def model_from(table: Mapping[str, Any], *, timeout: float | None = DEFAULT_TIMEOUT) -> Model:
    """The model that a table with the keys of a model file declares.

    >>> model_from({"density": "1/θ", "support": [0, "θ"], "params": {"θ": [0, "∞"]}}).params
    {θ: (0, oo)}
    """
    _check_keys(table)
    names = symbols_of(table)
    params, known = _section(table, "params"), _section(table, "known")
    support, atoms = table.get("support"), _section(table, "atoms")
    return Model(
        formula(table["density"], names, "density"),
        _variable(table),
        None if support is None else _pair(support, names, "support"),
        params={symbol(k): _pair(v, names, f"params.{k}") for k, v in params.items()},
        known={
            symbol(k): (_pair if isinstance(v, list | tuple) else formula)(v, names, f"known.{k}")
            for k, v in known.items()
        },
        discrete=_flag(table, "discrete"),
        atoms=_atoms(atoms, names),
        normalize=_flag(table, "normalize"),
        integer=_integers(table, names),
        timeout=None,
    )


def symbols_of(table: Mapping[str, Any]) -> dict[str, Symbol]:
    """The variable, the parameters and the known constants of a table, by name."""
    declared = [*_section(table, "params"), *_section(table, "known")]
    found: dict[str, Symbol] = {}
    for new in [_variable(table), *map(symbol, declared)]:
        if spelling(new.name) in found:
            raise InvalidModel(
                f"{new} is declared twice. The variable (by default x), each parameter and each "
                "known constant needs a name of its own."
            )
        found[spelling(new.name)] = new
    return {each.name: each for each in found.values()}


def formula(value: object, names: Mapping[str, Symbol], key: str) -> Expr:
    """The formula or number under ``key``, exactly."""
    if isinstance(value, bool) or not isinstance(value, str | Number) or value != value:
        raise InvalidModel(f'{key} must be a number or a formula in quotes, such as "1/t".')
    try:
        return parse(str(value), names)
    except InvalidModel as error:
        raise InvalidModel(f"{key}: {error}") from None


def _check_keys(table: Mapping[str, Any]) -> None:
    for key in table:
        if key not in _KEYS + _NOTES:
            close = difflib.get_close_matches(key.lower(), _KEYS, 1, 0.55)
            advice = f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(_KEYS)}."
            raise InvalidModel(f"{key!r} is not a key of a model. {advice}")
    for section in ("params", "known", "atoms", "expected", "at"):
        inner = table.get(section)
        for key in _KEYS if isinstance(inner, Mapping) else ():
            if key in inner:  # type: ignore[operator]
                raise InvalidModel(f"{key!r} stands under [{section}]. Move it above that line.")
    for key, example in (("density", '"1/t"'), ("params", "{ t = [0, inf] }")):
        if key not in table:
            raise InvalidModel(f"The key {key!r} is missing. Add a line such as {key} = {example}.")


def _variable(table: Mapping[str, Any]) -> Symbol:
    return symbol(str(table.get("variable", "x")))


def _section(table: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = table.get(key) or {}
    if not isinstance(section, Mapping):
        example = '{ 0 = "1 - t" }' if key == "atoms" else "{ t = [0, inf] }"
        raise InvalidModel(f"{key} must be a table, as in {key} = {example}.")
    return section


def _pair(value: object, names: Mapping[str, Symbol], key: str) -> tuple[Expr, Expr]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise InvalidModel(
            f'{key} must be two ends, as in [0, "oo"]. Write decimals with a point, not a comma.'
        )
    return formula(value[0], names, key), formula(value[1], names, key)


def _flag(table: Mapping[str, Any], key: str) -> bool:
    word = str(table.get(key, False)).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise InvalidModel(f"{key} must be true or false, not {table[key]!r}.")
    return word in ("true", "yes", "1")


def _atoms(atoms: Mapping[str, Any], names: Mapping[str, Symbol]) -> dict[Expr, Expr]:
    masses: dict[Expr, Expr] = {}
    for key, value in atoms.items():
        # TOML reads the bare key 0.5 as a key 5 inside a table 0.
        inner = value if isinstance(value, Mapping) else {None: value}
        for decimals, mass in inner.items():
            place = formula(key if decimals is None else f"{key}.{decimals}", names, "atoms")
            if place in masses:
                raise InvalidModel(f"Two atoms lie at {place}. Add their masses.")
            masses[place] = formula(mass, names, f"atoms.{key}")
    return masses


def _integers(table: Mapping[str, Any], names: Mapping[str, Symbol]) -> list[Symbol]:
    listed = table.get("integer", [])
    found = [parse(str(name), names) for name in (listed if isinstance(listed, list) else [listed])]
    if not all(name in names.values() for name in found):
        raise InvalidModel(f'integer must list declared names, as in ["n"], not {listed}.')
    return found
