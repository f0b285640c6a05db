"""Count the answers for SciPy's families, and time each: every parameter, and the joint prior.

Each declaration and each derivation has a fresh process, so that none gains from another's caches.
The answers are checked by tests/test_atlas.py.
"""

import runpy
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from harness import (
    chosen,
    family_options,
    in_fresh_process,
    milliseconds,
    publish,
    report,
    table,
    timed,
)
from sympy import Integral, Sum
from tqdm import tqdm

import hellsym as hs
from hellsym.families import family_names

ATLAS = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "atlas_page.py"))
LIMIT = 30  # seconds of CPU time
JOINT = "joint prior"
KINDS = ("closed form", "integral or sum", "not identifiable", "failed")
SLOWEST = 5


def derivation(name: str, label: str) -> dict[str, Any]:
    """The kind of one answer, and its time. A joint prior must also evaluate."""
    model = ATLAS["model_of"](name)
    if label == JOINT:
        formula, seconds = timed(lambda: ATLAS["joint_prior"](model), LIMIT)
        if formula is not None:
            timed(lambda: hs.evaluate(formula, *model.domain.samples(1)), LIMIT)
    else:
        formula, seconds = timed(lambda: hs.hellinger(model, label, timeout=None).j, LIMIT)
    kind = KINDS[2] if formula is None else KINDS[formula.has(Integral, Sum)]
    return {"kind": kind, "seconds": seconds}


def child(name: str, label: str | None = None) -> None:
    """Time one derivation; or the declaration, and list the derivations."""
    if label:
        report(**derivation(name, label))
        return
    model, seconds = timed(lambda: ATLAS["model_of"](name), LIMIT)
    report(seconds=seconds, labels=[*map(str, model.params), *[JOINT] * bool(model.params)])


def measured(*arguments: str) -> dict[str, Any]:
    found = in_fresh_process(__file__, *arguments)
    return {"kind": "failed", "seconds": 0} if "failure" in found else found


def summary(title: str, runs: dict[str, dict[str, Any]]) -> list[str]:
    counts = Counter(run.get("kind") for run in runs.values())
    ranked = sorted(runs, key=lambda key: -runs[key]["seconds"])
    slowest = (f"`{key}` {milliseconds(runs[key]['seconds'])}" for key in ranked[:SLOWEST])
    median = milliseconds(runs[ranked[len(ranked) // 2]]["seconds"]) if runs else "–"
    kinds = (str(counts[kind] or "–") for kind in KINDS)
    return [title, str(len(runs)), *kinds, median, ", ".join(slowest)]


def main() -> int:
    options = family_options(__doc__)
    if options.child:
        child(*options.child)
        return 0

    declared, single, joint = {}, {}, {}
    for name in tqdm(chosen(family_names(), options.only), disable=None, leave=False):
        declared[name] = measured(name)
        for label in declared[name].get("labels", ()):
            if label == JOINT:
                joint[name] = measured(name, label)
            else:
                single[f"{name}: {label}"] = measured(name, label)
    groups = {"`family`": declared, "One parameter": single, "Joint prior": joint}
    header = ["", "Count", *map(str.capitalize, KINDS), "Median, ms", "Slowest, ms"]
    publish({"atlas": table(header, (summary(*group) for group in groups.items()))}, options.write)
    failed = [key for runs in groups.values() for key in runs if runs[key].get("kind") == "failed"]
    if failed:
        print("Failed:", ", ".join(failed), file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
