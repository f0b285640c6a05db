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
from hellsym.model.arguments import is_condition
from hellsym.model.declaration import Model
from hellsym.parse import parse, symbol
from hellsym.parse.tokens import spelling

MAX_CHARACTERS = 10**6

_KEYS = "density variable support params known integer discrete intensity atoms normalize".split()
_OTHER_WORDS = {
    **dict.fromkeys("pdf pmf formula".split(), "density"),
    **dict.fromkeys("range domain bounds limits interval lower upper".split(), "support"),
    **dict.fromkeys("constants constant fixed given covariates".split(), "known"),
    **dict.fromkeys("counts continuous".split(), "discrete"),
}
"""What people write for a key. Passed over as a note, it would leave another model in silence."""
_ALIKE = 0.75  # the likeness of spelling from which a key is taken for a slip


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
    if len(table) == 1 and table.keys().isdisjoint(_KEYS):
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
    return Model(
        formula(table["density"], names, "density"),
        tuple(_variables(table)),
        _support(table.get("support"), names),
        params={symbol(k): _pair(v, names, f"params.{k}") for k, v in params.items()},
        known={
            symbol(k): (_pair if isinstance(v, list | tuple) else formula)(v, names, f"known.{k}")
            for k, v in known.items()
        },
        discrete=_discrete(table, names),
        intensity=_flag(table, "intensity"),
        atoms=_atoms(_section(table, "atoms"), names),
        normalize=_flag(table, "normalize"),
        # A file may list a variable here; only the key "discrete" says whether it counts.
        integer=[s for s in _listed(table, "integer", names) if s not in _variables(table)],
        timeout=None,
    )


def symbols_of(table: Mapping[str, Any]) -> dict[str, Symbol]:
    """The variables, the parameters and the known constants of a table, by name."""
    declared = [*_section(table, "params"), *_section(table, "known")]
    found: dict[str, Symbol] = {}
    for new in [*_variables(table), *map(symbol, declared)]:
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
    """Any key that is not the model's is a note, unless it looks like a slip for one that is."""
    for key, value in table.items():
        if key not in _KEYS and (meant := _meant(key)):
            raise InvalidModel(f"{key!r} is not a key of a model. Did you mean {meant!r}?")
        for inner in _KEYS if isinstance(value, Mapping) else ():
            # A symbol may well be named intensity, and a note may quote a key that was given.
            own = inner == "intensity" and not isinstance(value.get(inner), bool)
            if inner in value and not own and (key in _KEYS or inner not in table):
                raise InvalidModel(f"{inner!r} stands under [{key}]. Move it above that line.")
    for key, example in (("density", '"1/t"'), ("params", "{ t = [0, inf] }")):
        if key not in table:
            raise InvalidModel(f"The key {key!r} is missing. Add a line such as {key} = {example}.")


def _meant(key: str) -> str | None:
    word = key.strip().lower()
    begun = [
        own for own in _KEYS if len(word) > 2 and (own.startswith(word) or word.startswith(own[:5]))
    ]
    close = difflib.get_close_matches(word, _KEYS, 1, _ALIKE) or begun
    return _OTHER_WORDS.get(word, close[0] if close else None)


def _variables(table: Mapping[str, Any]) -> list[Symbol]:
    """As they are named; else the keys of the support; else x."""
    support = table.get("support")
    named = table.get("variable", list(support) if isinstance(support, Mapping) else "x")
    return [symbol(str(name)) for name in _words(named) or [""]]


def _words(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else str(value).split(",")


def _support(value: object, names: Mapping[str, Symbol]) -> Any:
    if isinstance(value, Mapping):
        return {
            formula(key, names, "support"): _pair(ends, names, f"support.{key}")
            for key, ends in value.items()
        }
    return value if value is None or is_condition(value) else _pair(value, names, "support")


def _discrete(table: Mapping[str, Any], names: Mapping[str, Symbol]) -> bool | list[Symbol]:
    value = table.get("discrete")
    listed = isinstance(value, list | tuple) or value in [str(x) for x in _variables(table)]
    return _listed(table, "discrete", names) if listed else _flag(table, "discrete")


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


def _listed(table: Mapping[str, Any], key: str, names: Mapping[str, Symbol]) -> list[Symbol]:
    found = [parse(str(name), names) for name in _words(table.get(key, []))]
    if not all(name in names.values() for name in found):
        raise InvalidModel(f'{key} must list declared names, as in ["n"], not {table[key]}.')
    return found
