"""Write docs/catalog.md from the files in catalog/. Run it after changing an entry."""

from pathlib import Path

import hellsym as hs

PAGE = Path(__file__).resolve().parents[1] / "docs" / "catalog.md"

INTRODUCTION = """\
<!-- Written by scripts/catalog_page.py. Edit the files in catalog/ instead. -->
# Catalog

Each entry is a [model file](model-files.md) in `catalog/`, with its source and the results that
the definitions give. The tests derive every entry and compare the two as symbolic equalities.
Priors are given up to a constant factor. SciPy's families are in the [atlas](atlas.md).

```python
>>> import hellsym as hs
>>> entry = hs.catalog["pareto-cutoff"]
>>> hs.hellinger(entry.model).prior == entry.expected["prior"]
True

```

`hellsym catalog` lists the entries, `hellsym catalog NAME` prints one as a file to start from, and
`hellsym derive NAME` derives it. To add one, put a file with a `title`, a `source` and a table
`[expected]` in `catalog/`, and run `python scripts/catalog_page.py`.
"""
LABELS = {"alpha": "α", "log_power": "power of log(1/ε)", "information": "I_H"}
LABELS |= {"distance_matrix": "D", "value": "j there, by quadrature", "params": "parameters"}
LABELS |= {"shapes_first": "joint, shapes first", "values": "that prior there, by quadrature"}
SHOWN = ("density", "support", "discrete", "intensity", "atoms", "params", "known", "integer")
GROUPS = {
    "example-": "Shemyakin (2014)",
    "unknown-shape-": "An order that depends on an unknown shape",
    "vector-": "Several variables",
}


def unquoted(value: object) -> str:
    """A value of a table, without TOML's quotes."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {unquoted(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return f"({', '.join(map(unquoted, value))})"
    return str(value)


def section(name: str) -> str:
    """One entry."""
    entry = hs.catalog[name]
    table = entry.table
    rows = [(LABELS.get(key, key), table[key]) for key in SHOWN if key in table]
    for part, suffix in (("expected", ""), ("published", ", as printed")):
        results = table.get(part, {}).items()
        rows += [(LABELS.get(key, key) + suffix, value) for key, value in results if value != 0]
    note = f" {entry.note} See [Misprints](misprints.md)." if entry.note else ""
    lines = [f"### {name}", "", f"{entry.title}. {entry.source}.{note}", "", "| | |", "|---|---|"]
    return "\n".join(lines + [f"| {label} | `{unquoted(value)}` |" for label, value in rows]) + "\n"


def page() -> str:
    """The whole page."""
    groups: dict[str, list[str]] = {}
    for name, entry in hs.catalog.items():
        size = "One parameter" if len(entry.table["params"]) == 1 else "Several parameters"
        group = next((title for start, title in GROUPS.items() if name.startswith(start)), size)
        groups.setdefault(group, []).append(section(name))
    parts = (part for group, sections in groups.items() for part in [f"## {group}\n", *sections])
    return "\n".join([INTRODUCTION, *parts])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
