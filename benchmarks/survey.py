"""Run every univariate family of ``sympy.stats`` through hellsym, in each of its parameters.

    python benchmarks/survey.py [FAMILY ... | --write]

The other parameters stay symbols, on the ranges in ``families.toml``. Every answer is checked by
``hs.verify``. The exit status is 1 if one is refuted, or if an error is not one of hellsym's.
"""

import argparse
import math
import re
import sys
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import sympy.stats
from harness import publish, table
from sympy import Integral, Sum, Symbol
from tqdm import tqdm

import hellsym as hs

FAMILIES = tomllib.loads(Path(__file__).with_name("families.toml").read_text(encoding="utf-8"))
RANGES = {"real": ("-oo", "oo"), "positive": (0, "oo")}
ASSUMPTIONS = ("integer", "positive")
MODULES = {"sympy.stats.crv_types", "sympy.stats.drv_types", "sympy.stats.frv_types"}
OUTCOMES = ("closed form", "integral", "refusal", "not identifiable", "integer", "crash")
VERIFY_SECONDS = 20
TOLERANCE = 1e-8


@dataclass
class Row:
    """What became of one parameter of one family."""

    family: str
    parameter: str
    outcome: str
    detail: str
    """The answer, or the reason that there is none."""
    check: str = ""


def unlisted() -> set[str]:
    """The families that SymPy has and ``families.toml`` lacks. An alias counts as its family."""
    exported = (getattr(sympy.stats, name) for name in sympy.stats.__all__)
    names = {f.__name__ for f in exported if f.__module__ in MODULES and not isinstance(f, type)}
    return {name for name in names if not name.endswith("RV")} - set(FAMILIES)


def parameters(family: str) -> list[str]:
    return [name for name in FAMILIES[family] if name not in ASSUMPTIONS]


def model_of(family: str, parameter: str) -> hs.Model:
    """The family in one parameter, with the others known."""
    entry = FAMILIES[family]
    ranges = {
        Symbol(name, **{fact: True for fact in ASSUMPTIONS if name in entry.get(fact, ())}): (
            RANGES[entry[name]] if isinstance(entry[name], str) else entry[name]
        )
        for name in parameters(family)
    }
    variable = getattr(sympy.stats, family)("X", *ranges)
    params = {symbol: ends for symbol, ends in ranges.items() if symbol.name == parameter}
    known = {symbol: ends for symbol, ends in ranges.items() if symbol not in params}
    return hs.Model.from_random_variable(variable, params, known)


def examine(family: str, parameter: str) -> Row:
    """Derive under the default time limit, then check."""
    try:
        result = hs.hellinger(model_of(family, parameter))
    except Exception as error:  # a foreign one is a finding too
        if not isinstance(error, hs.HellsymError):
            outcome = "crash"
        elif parameter in FAMILIES[family].get("integer", ()):
            outcome = "integer"
        else:
            outcome = "not identifiable" if "not identifiable" in str(error) else "refusal"
        reason = f"{type(error).__name__}: {error}"
        return Row(family, parameter, outcome, reason)
    outcome = "integral" if result.j.has(Integral, Sum) else "closed form"
    return Row(family, parameter, outcome, str(result.j), check(result))


def check(result) -> str:
    """Whether quadrature confirms j, and SymPy alone gives the same number for it."""
    verification = hs.verify(result, timeout=VERIFY_SECONDS)
    for made in verification.checks[:1]:
        value = result.j.subs(made.at).evalf()
        if not value.is_Number:
            return f"{verification.status} (evalf gives no number)"
        if made.claimed is not None and not math.isclose(value, made.claimed, rel_tol=TOLERANCE):
            return "refuted"
    return verification.status


def report(rows: list[Row]) -> str:
    """The counts, and each real parameter that has no confirmed closed form, in Markdown."""
    statuses, counts = ("confirmed", "inconclusive", "refuted"), []
    for outcome in OUTCOMES:
        checks = Counter(row.check.partition(" ")[0] for row in rows if row.outcome == outcome)
        if checks:
            counts.append([outcome, *map(str, (checks.total(), *(checks[s] for s in statuses)))])
    others = [
        [row.family, row.parameter, row.outcome, row.check or shortened(row.detail)]
        for row in rows
        if row.outcome != "integer" and (row.outcome, row.check) != ("closed form", "confirmed")
    ]
    real = [row for row in rows if row.outcome not in ("integer", "not identifiable")]
    closed = sum(row.outcome == "closed form" for row in real)
    return "\n\n".join(
        [
            f"{closed} of the {len(real)} identifiable real parameters have a closed form.",
            table(["Outcome", "Parameters", *map(str.capitalize, statuses)], counts),
            table(["Family", "Parameter", "Outcome", "Check, or reason"], others),
        ]
    )


def shortened(message: str) -> str:
    """The first sentence, with the arguments of its longer formulas left out."""
    sentence = message.split(": ", 1)[1].split(". ")[0].rstrip(".")
    return re.sub(r"(\w+)\(.{30,}\)", r"\1(…)", sentence).replace("*", r"\*").replace("|", r"\|")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="by default, all")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmark.md")
    options = parser.parse_args()
    if missing := unlisted() | set(options.families) - set(FAMILIES):
        parser.error(f"families.toml does not list {', '.join(sorted(missing))}")
    rows = [
        examine(family, parameter)
        for family in tqdm(options.families or FAMILIES, disable=None, leave=False)
        for parameter in parameters(family)
    ]
    publish({"survey": report(rows)}, options.write and not options.families)
    return int(any(row.outcome == "crash" or row.check == "refuted" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
