"""The commands and their options."""

import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import hellsym
from hellsym.budget import DEFAULT_TIMEOUT
from hellsym.priors import KINDS

_EXAMPLES = """examples:
  hellsym derive "1/(t*(t-1))" --support t "t^2" --param t 1 oo
  hellsym derive model.toml --format latex
  hellsym derive scipy.stats.weibull_min --prior joint --interest c
  hellsym posterior scipy.stats.weibull_min data.csv --column strength --prior joint --interest c
  hellsym export model.toml --prior joint --interest b
  hellsym catalog"""

_TAKE_FORMULAS = ("--support", "--param", "--known", "--atom", "--extent", "--of")

_MANY: dict[str, Any] = {"action": "append", "default": []}
_WORDS: dict[str, Any] = {"nargs": "+", "action": "extend"}
_ANY_PRIOR: dict[str, Any] = {"metavar": "KIND|FORMULA", "help": f"{', '.join(KINDS)} or a density"}

_KEYWORDS = (
    "param known support timeout normalize discrete intensity prior interest resolution level"
)
_KEYWORD = rf"\b({'|'.join(_KEYWORDS.split())})s?="
_AS_OPTIONS = {
    r"hellinger\(model\)": "--prior hellinger",
    r"Model\(\.\.\., (\w+=True)\)": r"\1",
    r"(hellsym\.)?Data\(\w+, (resolution)=[^)]*\)": r"--\2",
    r"model\.given\(\{(\w+): \.\.\.[^)]*\)": r"--known \1 VALUE, or a column \1",
    r"\bprior\(model, ['\"](\w+)['\"], interest=\[?([^\]]*?)\]?\)(?=[.,;:]|\s|$)": (
        r"--prior \1 --interest '\2'"
    ),
    r"\bprior\(model, ['\"](\w+)['\"]\)": r"--prior \1",
    _KEYWORD + r"\{(\w+): \(([^\s,]+), ([^\s,]+)\)\}": r"--\1 \2 \3 \4",
    _KEYWORD + r"(True|(?=[\s,.]))": r"--\1",
    _KEYWORD + r"(?=\w)": r"--\1 ",
}
"""Patterns of Python in the library's advice, and what the command line says instead, in order."""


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
    _add_model(derive)
    add = _add_analysis(derive, ("text", "latex", "json"))
    add("--prior", type=str.lower, choices=KINDS, help="the kind of prior")
    add("--direction", metavar="NAME[=COMPONENT]", help="the parameters that move", **_WORDS)
    add("--verify", action="store_true", help="check the result by quadrature")

    posterior = commands.add_parser("posterior", help="fit a model to a CSV file", **style)
    _add_model(posterior)
    _add_data(posterior, required=True)
    add = _add_analysis(posterior, ("text", "json"))
    add("--prior", **_ANY_PRIOR)
    add("--of", metavar="FORMULA", help="also summarise a formula in the parameters", **_MANY)
    add("--quantile", metavar="P", help="also summarise this quantile of the model", **_MANY)
    add("--level", default="0.95", help="the probability of the intervals (default: 0.95)")

    export = commands.add_parser("export", help="write a Stan program, or its data", **style)
    _add_model(export)
    _add_data(export, required=False)
    add = _add_analysis(export, ("stan", "json"))
    add("--prior", **_ANY_PRIOR)
    add("--no-censoring", action="store_true", help="a shorter program, for exact data alone")

    listing = commands.add_parser("catalog", help="list the worked examples, or show one")
    listing.add_argument("name", nargs="?", help="print this entry as a model file")
    listing.add_argument("--format", type=str.lower, choices=("text", "json"), default="text")
    return parser


def _add_model(command: ArgumentParser) -> None:
    what = "a density, a TOML file, a catalog name or scipy.stats.NAME"
    command.add_argument("model", type=str.strip, help=what)
    add = command.add_argument_group("the model (these also amend a file or an entry)").add_argument
    add("--support", nargs=2, metavar=("LO", "HI"), help="where the density holds")
    add("--param", nargs=3, metavar=("NAME", "LO", "HI"), help="a parameter and its range", **_MANY)
    add("--known", nargs="+", metavar=("NAME", "VALUE|LO HI"), help="a known constant", **_MANY)
    add("--variable", metavar="NAME", help="the observation (default: x)")
    add("--extent", nargs=3, metavar=("NAME", "LO", "HI"), help="one of several variables", **_MANY)
    add("--discrete", action="store_true", help="the observation is an integer")
    add("--atom", nargs=2, metavar=("PLACE", "MASS"), help="a point mass", **_MANY)
    add("--integer", metavar="NAME", help="whole-number constants", **_WORDS)
    add("--normalize", action="store_true", help="divide by the total mass")
    add("--intensity", action="store_true", help="the formula is the rate of a Poisson process")


def _add_data(command: ArgumentParser, required: bool) -> None:
    command.add_argument("file", nargs=None if required else "?", help="a CSV file with a header")
    add = command.add_argument_group("the data").add_argument
    add("--column", metavar="NAME", help="the observations: a column for each variable", **_WORDS)
    add("--right-censored", metavar="COLUMN", help="1 where the observation is at least its value")
    add("--left-censored", metavar="COLUMN", help="1 where the observation is at most its value")
    add("--resolution", metavar="H", help="the step to which the values were rounded")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, if it is in doubt")


def _add_analysis(command: ArgumentParser, formats: Sequence[str]) -> Callable[..., Any]:
    add = command.add_argument_group("the analysis").add_argument
    add("--interest", metavar="NAME", help="the most important first; (a,b) is a group", **_WORDS)
    add("--format", type=str.lower, choices=formats, default=formats[0])
    add("--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="for each stage")
    return add


def in_options(message: str) -> str:
    """Advice about keyword arguments, as advice about options.

    >>> in_options("Add it to params=, as in known={s: (0, oo)}, or pass normalize=True.")
    'Add it to --param, as in --known s 0 oo, or pass --normalize.'
    """
    for pattern, option in _AS_OPTIONS.items():
        message = re.sub(pattern, option, message)
    return message
