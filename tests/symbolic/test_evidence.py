"""The record of numerical checks does not depend on what was computed before."""

import ast
import re
from pathlib import Path

import pytest
from sympy import S, cos, oo, sin, symbols

import hellsym as hs
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.evidence import note, recording, remembered
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


def checks_of(work):
    with recording() as checks:
        work()
    return list(checks)


def test_a_cached_step_is_noted_again():
    identity = sin(2 * b) - 2 * sin(b) * cos(b)

    def work():
        End(x, S.Zero, 1, Domain({b: (0, 7)})).leading(identity + x)

    first = checks_of(work)
    assert [check.formulas for check in first] == [(identity,)] and checks_of(work) == first


def test_a_proof_by_algebra_is_not_noted():
    assert checks_of(lambda: Domain({t: REAL}).is_zero((t + 1) ** 2 - t**2 - 2 * t - 1)) == []


def test_a_refusal_keeps_its_steps():
    @remembered(maxsize=1)
    def refuse():
        note("A step.")
        raise hs.Unsupported

    with recording() as checks, pytest.raises(hs.Unsupported):
        refuse()
    assert len(checks) == 1


def test_every_cache_of_work_on_a_domain_replays_its_checks():
    plain = [
        f"{path.name}: {node.name}"
        for path in Path(hs.__file__).parent.rglob("*.py")
        if re.search(r"@(lru_)?cache\b", path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.FunctionDef)
        and any(re.match(r"(lru_)?cache\b", ast.unparse(d)) for d in node.decorator_list)
        and re.search(r"\b(Domain|Cell|Region)\b", ast.unparse(node.args))
    ]
    assert plain == []
