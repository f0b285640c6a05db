"""What the benchmarks share: fresh processes, CPU clocks, and the tables in the docs."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("benchmark.md", "timings.md")]
ENVIRONMENT = {
    "PYTHONDONTWRITEBYTECODE": "",  # A checkout must be compiled, as an installed package is.
    "PYTHONHASHSEED": "0",  # The order of sets steers SymPy.
    "OMP_NUM_THREADS": "1",  # Idle threads burn CPU time.
    "MPLBACKEND": "agg",
}


@dataclass(frozen=True)
class Process:
    """A whole process that has ended."""

    status: int
    output: str
    seconds: float


def python(*arguments: str) -> Process:
    """Run a fresh interpreter. What it says on standard error is passed on."""
    command = [sys.executable, *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, encoding="utf-8", env=os.environ | ENVIRONMENT
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    return Process(child.returncode, output, usage.ru_utime + usage.ru_stime)


def in_fresh_process(script: str, *arguments: object) -> dict[str, Any]:
    """Run `script --child ARGUMENTS`, which ends by calling `report`."""
    child = python(script, "--child", *map(str, arguments))
    if child.status:
        return {"failure": "time" if child.status == -signal.SIGPROF else "error"}
    return json.loads(child.output.splitlines()[-1])


def family_options(description: str) -> argparse.Namespace:
    """The command line of a script that runs over SciPy's families."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--only", nargs="+", metavar="WORD", help="names that hold one of the words")
    scope.add_argument("--write", action="store_true", help="put the table in docs/benchmark.md")
    return parser.parse_args()


def report(**fields: object) -> None:
    print(json.dumps(fields))


def _cpu_time() -> float:
    time.thread_time()  # While a CPU timer is armed, only this or a tick moves the process's clock.
    return time.process_time()


def timed(work: Callable[[], T], limit: float) -> tuple[T, float]:
    """The result and the CPU seconds of a call. At the limit, the process is ended."""
    from sympy.core.cache import clear_cache

    clear_cache()
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        start = _cpu_time()
        return work(), _cpu_time() - start
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def median_run(run: Callable[[], dict[str, Any]], repeats: int) -> dict[str, Any]:
    """The run of median time. One that fails or takes over a second is not repeated."""
    runs = [run()]
    while len(runs) < repeats and "failure" not in runs[-1] and runs[0]["seconds"] < 1:
        runs.append(run())
    if "failure" in runs[-1]:
        return runs[-1]
    return sorted(runs, key=lambda fields: fields["seconds"])[len(runs) // 2]


def chosen(names: Iterable[str], words: Sequence[str] | None) -> list[str]:
    """The names that hold one of the words; all of them if there are no words."""
    found = [name for name in names if any(w.lower() in name.lower() for w in words or [""])]
    return found or sys.exit(f"No name holds {' or '.join(words or [])}.")


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{int(seconds < 0.01)}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(tables: dict[str, str], write: bool, pages: Sequence[Path] = PAGES) -> None:
    """Print the tables; with `write`, also put each between its markers in the docs."""
    print("\n\n".join(tables.values()))
    for name, content in tables.items() if write else ():
        (page,) = (page for page in pages if f"<!-- {name} -->" in page.read_text("utf-8"))
        before, start, _, end, after = re.split(f"(<!-- /?{name} -->)", page.read_text("utf-8"))
        page.write_text(f"{before}{start}\n\n{content}\n\n{end}{after}", "utf-8")
