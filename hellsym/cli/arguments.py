"""The options, and the model that they declare."""

import os
import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import hellsym
from hellsym.budget import DEFAULT_TIMEOUT
from hellsym.catalog import catalog
from hellsym.errors import InvalidModel
from hellsym.model.files import read_table
from hellsym.parse.tokens import spelling
from hellsym.priors import KINDS

_EXAMPLES = """examples:
  hellsym derive "1/(t*(t-1))" --support t "t^2" --param t 1 oo
  hellsym derive model.toml --format latex
  hellsym derive example-6 --prior joint
  hellsym catalog"""

_TAKE_FORMULAS = ("--support", "--param", "--known", "--atom")

_KEYWORD = r"\b(param|known|support|timeout|normalize|discrete|interest)s?="
_OPTIONS = {
    r"hellinger\(model\)": "--prior hellinger",
    r"Model\(\.\.\., (\w+=True)\)": r"\1",
    r"\bprior\(model, ['\"](\w+)['\"]\)": r"--prior \1",
    _KEYWORD + r"\{(\w+): \(([^\s,]+), ([^\s,]+)\)\}": r"--\1 \2 \3 \4",
    _KEYWORD + r"(True|(?=[\s,.]))": r"--\1",
    _KEYWORD + r"(?=\w)": r"--\1 ",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"hellsym: {message}. See `{self.prog} --help`.\n")


def read_arguments(argv: Sequence[str]) -> Namespace:
    """Parse the command line. A formula may start with a minus sign, as -oo and -1/t do."""

    def is_formula(k: int) -> bool:
        if argv[k] == "-h":
            return any(word in _TAKE_FORMULAS for word in argv[max(0, k - 3) : k])
        return argv[k].startswith("-") and not argv[k].startswith("--")

    # argparse takes a word with a space in it for a value.
    return _parser().parse_args([" " * is_formula(k) + word for k, word in enumerate(argv)])


def _parser() -> ArgumentParser:
    style: dict[str, Any] = {"epilog": _EXAMPLES, "formatter_class": RawDescriptionHelpFormatter}
    parser = _Parser(prog="hellsym", description="Hellinger priors in closed form.", **style)
    parser.add_argument("--version", action="version", version=f"hellsym {hellsym.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    derive = commands.add_parser("derive", help="derive a prior and show how", **style)
    derive.add_argument("model", type=str.strip, help="a density, a TOML file or a catalog name")
    add = derive.add_argument_group("the model (these also amend a file or an entry)").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--support", nargs=2, metavar=("LO", "HI"), help="where the density holds")
    add("--param", nargs=3, metavar=("NAME", "LO", "HI"), help="a parameter and its range", **many)
    add("--known", nargs="+", metavar=("NAME", "VALUE|LO HI"), help="a known constant", **many)
    add("--variable", metavar="NAME", help="the observation (default: x)")
    add("--discrete", action="store_true", help="the observation is an integer")
    add("--atom", nargs=2, metavar=("PLACE", "MASS"), help="a point mass", **many)
    add("--integer", nargs="+", action="extend", metavar="NAME", help="whole-number constants")
    add("--normalize", action="store_true", help="divide by the total mass")
    add = derive.add_argument_group("the analysis").add_argument
    words: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--direction", metavar="NAME[=COMPONENT]", help="the parameters that move", **words)
    add("--prior", type=str.lower, choices=KINDS, help="the kind of prior")
    add("--interest", metavar="NAME", help="for --prior: the most important first", **words)
    add("--verify", action="store_true", help="check the result by quadrature")
    add("--format", type=str.lower, choices=("text", "latex", "json"), default="text")
    add("--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="for each stage")

    listing = commands.add_parser("catalog", help="list the worked examples, or show one")
    listing.add_argument("name", nargs="?", help="print this entry as a model file")
    listing.add_argument("--format", type=str.lower, choices=("text", "json"), default="text")
    return parser


def in_options(message: str) -> str:
    """Advice about keyword arguments, as advice about options.

    >>> in_options("Add it to params=, as in known={s: (0, oo)}, or pass normalize=True.")
    'Add it to --param, as in --known s 0 oo, or pass --normalize.'
    """
    for pattern, option in _OPTIONS.items():
        message = re.sub(pattern, option, message)
    return message


def declaration(options: Namespace) -> dict[str, Any]:
    """The table of the model that the options name, amended by the other options."""
    table = _named_table(options.model, has_params=bool(options.param))
    for key in ("support", "variable", "discrete", "integer", "normalize"):
        if value := getattr(options, key):
            table[key] = value
    if options.atom:
        if len(dict(options.atom)) < len(options.atom):
            raise InvalidModel("Two atoms lie at one place. Add their masses.")
        table["atoms"] = dict(options.atom)

    given = [("params", name, ends) for name, *ends in options.param]
    for words in options.known:
        name, *values = words[0].split("=", 1) + words[1:]
        if len(values) not in (1, 2):
            raise InvalidModel(f"--known {name} needs a value, or the two ends of a range.")
        given.append(("known", name, values if values[1:] else values[0]))
    if len({spelling(name) for _, name, _ in given}) < len(given):
        raise InvalidModel("A name is declared twice among --param and --known. Declare it once.")
    for key, name, value in given:
        _declare(table, key, name, value)
    return table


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
