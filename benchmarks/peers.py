"""Time hellsym, plain SymPy and Maxima on 22 models, and check every answer.

    python benchmarks/peers.py [--systems NAME ...] [--models WORD ...] [--write]

The exit status is 1 if hellsym misses a model. docs/benchmark.md has the method.
"""

import argparse
import shutil
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from harness import chosen, in_fresh_process, median_run, milliseconds, publish, python, table
from maxima import by_maxima
from problems import PROBLEMS, Problem
from recipe import attempts
from tqdm.contrib.concurrent import process_map

SYSTEMS = ("hellsym", "SymPy", "Maxima")
WORKER = str(Path(__file__).with_name("systems.py"))
WHOLE_CATALOG = """
import hellsym as hs
for entry in hs.catalog.values():
    try:
        (hs.hellinger if len(entry.model.params) == 1 else hs.hellinger_matrix)(entry.model).latex()
    except hs.Unsupported:
        if "refused" not in entry.expected.values():
            raise
# The peak in KiB. That of getrusage would count the process from which this one was forked.
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@dataclass(frozen=True)
class Solution:
    """The first attempt that was right: its CPU time, and the aid that it needed."""

    seconds: float
    aid: str

    def __str__(self) -> str:
        return milliseconds(self.seconds) + f" ({self.aid})" * bool(self.aid)


Solved = dict[str, dict[str, Solution]]
"""For each system, the models that it got right."""


def solve(case: tuple[str, str], limit: float, repeats: int) -> Solution | None:
    """Let a system make attempts at a model until one is right. hellsym has one."""
    system, problem = case[0], PROBLEMS[case[1]]
    for index, attempt in enumerate(attempts(problem)[: 1 if system == "hellsym" else None]):
        if system == "Maxima":
            run = partial(by_maxima, problem, attempt, limit)
        else:
            run = partial(in_fresh_process, WORKER, system, problem.name, index, limit)
        outcome = median_run(partial(checked, run, problem), repeats)
        if "failure" not in outcome:
            return Solution(outcome["seconds"], attempt.aid)
    return None


def checked(run: partial, problem: Problem) -> dict:
    outcome = run()
    return outcome if problem.accepts(outcome.get("values", [])) else {"failure": "wrong"}


def by_model(solved: Solved, names: list[str], limit: float) -> str:
    rows = [[name, *(str(right.get(name, "–")) for right in solved.values())] for name in names]
    first = [sum(not s.aid for s in right.values()) for right in solved.values()]
    rows.append([f"**Right at the first try, of {len(names)}**", *map(str, first)])
    rows.append(
        [f"**Right with retries, of {limit:g} s each**", *map(str, map(len, solved.values()))]
    )
    return table(["Model", *(f"{system}, ms" for system in solved)], rows)


def comparisons(solved: Solved, count: int) -> list[list[str]]:
    """The rows of the summary that come from the models."""
    ours = {name: solution.seconds for name, solution in solved.get("hellsym", {}).items()}
    if not ours:
        return []
    peers = "".join(f"; {s} has {len(solved[s])}" for s in SYSTEMS[1:] if s in solved)
    rows = [["Right, in closed form", f"{len(ours)} of {count}{peers}", f"{count} of {count}"]]

    def shared(system: str) -> list[tuple[float, float]]:
        return [
            (s.seconds, ours[name]) for name, s in solved.get(system, {}).items() if name in ours
        ]

    if pairs := shared("SymPy"):
        ratio = geometric_mean(theirs / mine for theirs, mine in pairs)
        measure = f"Against SymPy, geometric mean over the {len(pairs)} that it solves"
        rows.append([measure, faster(ratio), "10× faster"])
    if pairs := shared("Maxima"):
        theirs, mine = map(sum, zip(*pairs, strict=True))
        measure = f"Against Maxima, total time over the {len(pairs)} that it solves"
        times = f"{milliseconds(mine)} ms against {milliseconds(theirs)} ms"
        rows.append([measure, f"{faster(theirs / mine)}: {times}", "2× faster"])
        ratio = geometric_mean(theirs / mine for theirs, mine in pairs)
        rows.append(["Against Maxima, geometric mean over the same", faster(ratio), "2× faster"])
    slowest = max(ours, key=ours.__getitem__)
    rows.append(["Slowest model", f"{milliseconds(ours[slowest])} ms: {slowest}", "under 1 s"])
    return rows


def faster(ratio: float) -> str:
    return f"{ratio:.1f}× faster" if ratio >= 1 else f"{1 / ratio:.1f}× slower"


def footprint(repeats: int) -> list[list[str]]:
    """The rows of the summary that time and weigh whole processes."""
    commands = (
        ("-c", "import sympy"),
        ("-c", "import hellsym"),
        ("-m", "hellsym", "derive", "example-3"),
    )
    # They take turns, so that a change in the machine's load falls on all three.
    rounds = [[python(*command) for command in commands] for _ in range(2 * repeats + 1)]
    catalog = python("-c", WHOLE_CATALOG)
    if catalog.status or any(process.status for turn in rounds for process in turn):
        sys.exit("hellsym failed, as printed above.")
    base, *times = (median(p.seconds for p in runs) for runs in zip(*rounds, strict=True))
    imported, derived = (
        f"{seconds / base:.2f}×: {milliseconds(seconds)} ms against {milliseconds(base)} ms"
        for seconds in times
    )
    return [
        ["`import hellsym` against `import sympy`", imported, "within 1.3×"],
        ["`hellsym derive example-3` against `import sympy`", derived, "within 2×"],
        [
            "Peak memory, whole catalog in one process",
            f"{int(catalog.output) * 1024 / 1e6:.0f} MB",
            "under 300 MB",
        ],
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--systems", nargs="+", metavar="NAME", help=", ".join(SYSTEMS))
    parser.add_argument("--models", nargs="+", metavar="WORD", help="those whose names hold a word")
    parser.add_argument("--limit", type=float, default=20, help="CPU seconds for one attempt")
    parser.add_argument("--repeats", type=int, default=5, help="runs of a case that is under 1 s")
    parser.add_argument("--jobs", type=int, default=1, help="cases at once; no more than the cores")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmark.md")
    options = parser.parse_args()
    systems, names = chosen(SYSTEMS, options.systems), chosen(PROBLEMS, options.models)
    if "Maxima" in systems and not shutil.which("maxima"):
        print("Maxima is skipped: install Debian's maxima and maxima-share.", file=sys.stderr)
        systems.remove("Maxima")
    if options.write and (len(systems), len(names)) != (len(SYSTEMS), len(PROBLEMS)):
        parser.error("--write needs every system and every model")

    cases = [(system, name) for name in names for system in systems]
    work = partial(solve, limit=options.limit, repeats=options.repeats)
    solutions = process_map(work, cases, max_workers=options.jobs, disable=None, leave=False)
    solved: Solved = {system: {} for system in systems}
    for (system, name), solution in zip(cases, solutions, strict=True):
        if solution:
            solved[system][name] = solution
    tables = {"models": by_model(solved, names, options.limit)}
    if "hellsym" in systems:
        rows = comparisons(solved, len(names)) + footprint(options.repeats)
        tables["summary"] = table(["Measure", "Result", "Aim"], rows)
    publish(tables, options.write)
    return int(len(solved.get("hellsym", names)) < len(names))


if __name__ == "__main__":
    sys.exit(main())
