"""Time every public call and the command line, on small and large inputs.

    python benchmarks/calls.py [--only WORD ...] [--profile] [--write]

Each row runs in a fresh process, with the call's default time limit.
"""

import argparse
import cProfile
import pstats
import sys
from functools import partial
from typing import Any

from harness import (
    chosen,
    in_fresh_process,
    median_run,
    milliseconds,
    publish,
    python,
    report,
    table,
    timed,
)
from sympy import Basic, Integral, Sum
from tqdm import tqdm
from workloads import CALLS, COMMANDS, DATA, staircase

import hellsym as hs

LIMIT = 120
ROWS = {f"{call}: {given}": (call, given, prepare) for call, given, prepare in CALLS}


def outcome(result: Any) -> str:
    """What a reader must know beside the time: a verdict, or that no closed form was found."""
    formula = getattr(result, "j", getattr(result, "distance", result))
    if isinstance(formula, Basic) and formula.has(Integral, Sum):
        return "holds an integral or a sum"
    return str(getattr(result, "status", ""))


def child(name: str, profile: bool) -> None:
    """Prepare one call and time it. A refusal is timed like an answer."""
    call = ROWS[name][2]()

    def attempt() -> Any:
        try:
            return call()
        except hs.HellsymError as refusal:
            print(f"{name}: {refusal}"[:400], file=sys.stderr)
            return refusal

    if profile:
        with cProfile.Profile() as profiler:
            attempt()
        pstats.Stats(profiler).sort_stats("cumulative").print_stats("hellsym", 25)
        return
    result, seconds = timed(attempt, LIMIT)
    refused = isinstance(result, hs.HellsymError)
    report(seconds=seconds, note=f"`{type(result).__name__}`" if refused else outcome(result))


def command(arguments: str) -> dict[str, Any]:
    words = [str(staircase()[0]) if word == "STAIRCASE" else word for word in arguments.split()]
    words = [str(DATA / word) if word.endswith(".csv") else word for word in words]
    process = python("-m", "hellsym", *words)
    return {"failure": "error"} if process.status else {"seconds": process.seconds, "note": ""}


def cells(run: dict[str, Any]) -> list[str]:
    if "failure" in run:
        return ["–", f"over {LIMIT} s" if run["failure"] == "time" else "failed"]
    return [milliseconds(run["seconds"]), run["note"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3, help="runs of a call that is under 1 s")
    parser.add_argument("--profile", action="store_true", help="print profiles in place of times")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--only", nargs="+", metavar="WORD", help="rows that hold one of the words")
    scope.add_argument("--write", action="store_true", help="put the tables in docs/timings.md")
    options = parser.parse_args()
    if options.child:
        child(options.child, options.profile)
        return 0

    lines = {f"hellsym {arguments}": arguments for arguments in COMMANDS}
    calls, commands = [], []
    for name in tqdm(chosen([*ROWS, *lines], options.only), disable=None, leave=False):
        if options.profile:
            if name in ROWS:
                print(name, python(__file__, "--profile", "--child", name).output)
        elif name in ROWS:
            run = median_run(partial(in_fresh_process, __file__, name), options.repeats)
            calls.append([f"`{ROWS[name][0]}`", ROWS[name][1], *cells(run)])
        else:
            run = median_run(partial(command, lines[name]), options.repeats)
            commands.append([f"`{name}`", *cells(run)])
    if not options.profile:
        tables = {
            "calls": table(["Call", "Input", "CPU, ms", "Note"], calls),
            "commands": table(["Command", "Whole process, ms", "Note"], commands),
        }
        publish(tables, options.write)
    return int(any(row[-2] == "–" for row in calls + commands))


if __name__ == "__main__":
    sys.exit(main())
