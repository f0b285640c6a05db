"""Time a posterior of each of SciPy's families, with every parameter unknown.

Each has 80 seeded data, at the shapes that SciPy's documentation uses, and the atlas's joint prior.
Its time includes the derivation of that prior. benchmarks/posterior_grid.py checks accuracy.
"""

from collections import defaultdict
from statistics import median

from harness import chosen, family_options, in_fresh_process, publish, report, table, timed
from tqdm import tqdm

import hellsym as hs
from hellsym.budget import DEFAULT_TIMEOUT
from hellsym.families import family_names

SIZE = 80
OUTCOMES = ("answered", "improper", "refused", "out of time")


def problem(name: str) -> tuple[hs.Model, object]:
    """The model, with SciPy's values for its known constants; and the data."""
    from scipy import stats
    from scipy.stats._distr_params import distcont, distdiscrete

    shapes, family = dict(distcont + distdiscrete)[name], getattr(stats, name)
    values = dict(zip((family.shapes or "").replace(",", " ").split(), shapes, strict=True))
    model = hs.family(name, timeout=None)
    known = {symbol: values.get(symbol.name, 1) for symbol in model.known}
    data = family(*shapes).rvs(SIZE, random_state=0)
    return model.given(known, timeout=None) if known else model, data


def outcome(model: hs.Model, data: object) -> str | None:
    """``None`` for a family that has no parameter, or is not identifiable."""
    shapes = tuple(s for s in model.params if s.name not in ("loc", "scale"))
    try:
        interest = [shapes] if shapes else [*model.params]
        hs.posterior(model, data, "joint", interest=interest, timeout=None)
    except hs.InvalidModel:
        return None
    except hs.HellsymError as error:
        return "improper" if isinstance(error, hs.InvalidData) else "refused"
    return "answered"


def child(name: str, count_only: bool) -> None:
    model, data = problem(name)
    if count_only:
        report(count=len(model.params))
    else:
        found, seconds = timed(lambda: outcome(model, data), DEFAULT_TIMEOUT)
        report(count=len(model.params), outcome=found, seconds=seconds)


def main() -> None:
    options = family_options(__doc__)
    if options.child:
        child(options.child[0], count_only=bool(options.child[1:]))
        return

    runs = defaultdict(dict)
    for name in tqdm(chosen(family_names(), options.only), disable=None, leave=False):
        run = in_fresh_process(__file__, name)
        if run.get("failure") == "time":
            run = in_fresh_process(__file__, name, "count") | {"outcome": "out of time"}
        if run["outcome"]:
            runs[min(run["count"], 4)][name] = run
    rows = []
    for count, own in sorted(runs.items()):
        names = {kind: [name for name in own if own[name]["outcome"] == kind] for kind in OUTCOMES}
        seconds = [own[name]["seconds"] for name in names["answered"]]
        rows.append(
            [
                f"{count}{' or more' * (count == 4)}",
                *(str(len(names[kind])) for kind in OUTCOMES[:2]),
                *(", ".join(f"`{name}`" for name in names[kind]) or "–" for kind in OUTCOMES[2:]),
                f"{median(seconds):.1f}, {max(seconds):.1f}" if seconds else "–",
            ]
        )
    header = ["Parameters", *map(str.capitalize, OUTCOMES), "Median and longest answer, s"]
    publish({"posterior-families": table(header, rows)}, options.write)


if __name__ == "__main__":
    main()
