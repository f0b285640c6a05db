"""The command line: ``derive``, ``posterior``, ``export`` and ``catalog``."""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from hellsym.catalog import catalog
from hellsym.cli.arguments import in_options, read_arguments
from hellsym.cli.derive import derive
from hellsym.errors import HellsymError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    >>> main(["derive", "1/t", "--support", "0", "t", "--param", "t", "0", "oo"])
    1. Model
    ...
           π_H ∝ 1/t
    0
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        options = read_arguments(sys.argv[1:] if argv is None else argv)
        output, status = _run(options)
        print(output, flush=True)
        return status
    except HellsymError as error:
        return _fail(in_options(str(error)), 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except OSError as error:
        # Python flushes the output again as it exits; let that go nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141 if isinstance(error, BrokenPipeError) else _fail(str(error), 1)
    except Exception as error:
        return _fail(f"a fault in hellsym, not in your input: {error!r}. Please report it.", 70)


def _run(options: Namespace) -> tuple[str, int]:
    """The output, and the exit status."""
    if options.command == "derive":
        return derive(options)
    if options.command == "catalog":
        return _catalog(options), 0
    from hellsym.cli import fit  # which loads NumPy

    return (fit.posterior if options.command == "posterior" else fit.export)(options), 0


def _catalog(options: Namespace) -> str:
    if options.name:
        entry = catalog[options.name]
        if options.format == "json":
            return json.dumps(entry.table, indent=2, default=float)
        return entry.path.read_text(encoding="utf-8").rstrip()
    if options.format == "json":
        entries = [{"name": e.name, "title": e.title, "source": e.source} for e in catalog.values()]
        return json.dumps(entries, indent=2)
    return repr(catalog)


def _fail(message: str, status: int) -> int:
    print(f"hellsym: {message}", file=sys.stderr)
    return status
