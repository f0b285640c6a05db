"""What the architecture page promises, beyond the layers that `lint-imports` holds."""

import ast
import inspect
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import hellsym as hs

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in (ROOT / "hellsym").rglob("*.py")
}

WITNESS_MAY_IMPORT = {
    "hellsym.budget",
    "hellsym.errors",
    "hellsym.model",
    "hellsym.model.points",
    "hellsym.model.reading",
    "hellsym.render",
    "hellsym.results.answers",
}
"""The classes that `verify` is given, the readers of its arguments, and what prints its verdict."""


def imports(module):
    """Every module of ours that one imports: also inside functions, and for types alone."""
    found = set()
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in SOURCES else node.module for name in inner}
    return found & SOURCES.keys()


def test_no_files_import_each_other_in_a_circle():
    graph = {module: imports(module) for module in SOURCES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_the_witness_shares_no_code_with_the_derivation():
    own = {module for module in SOURCES if module.startswith("hellsym.verification")}
    assert set().union(*map(imports, own)) - own <= WITNESS_MAY_IMPORT


def test_no_class_name_has_two_meanings():
    homes = defaultdict(list)
    for module, tree in SOURCES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    assert {name: modules for name, modules in homes.items() if modules[1:]} == {}


def test_every_public_name_is_in_the_reference():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in hs.__all__ if not re.search(rf"hellsym\.{name}\b", page)] == []


def test_every_class_that_a_call_returns_is_exported():
    ours = {n.name for tree in SOURCES.values() for n in tree.body if isinstance(n, ast.ClassDef)}
    public = [getattr(hs, name) for name in hs.__all__]
    methods = [
        getattr(member, "fget", getattr(member, "func", member))
        for each in filter(inspect.isclass, public)
        for name, member in vars(each).items()
        if each in (hs.Posterior, hs.Predictive) and not name.startswith("_")
    ]
    calls = filter(inspect.isfunction, public + methods)
    returned = (call.__annotations__.get("return", "") for call in calls)
    names = {getattr(kind, "__name__", kind) for kind in returned}
    assert len(names & ours) > 8 and names & ours <= {*hs.__all__}


def test_a_derivation_loads_neither_numpy_nor_scipy():
    code = (
        "import sys, hellsym as hs; hs.hellinger(hs.catalog['example-3'].model).latex(); "
        "sys.exit(bool({'numpy', 'scipy'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
