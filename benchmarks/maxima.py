"""One attempt by Maxima, which is driven through its prompt because it asks about signs.

Its own clock ticks every 10 ms, so its CPU time is read from Linux while it waits for input.
"""

import re
import resource
import subprocess
from functools import partial
from math import ceil, nan
from pathlib import Path
from typing import Any

from problems import Point, Problem
from recipe import Attempt
from sympy import oo

from hellsym.parse import parse

NAMES = {"pi": "%pi", "-oo": "minf", "oo": "inf"}
QUESTION = re.compile(
    r"Is (?P<subject>.+?) +(?:(?P<sign>positive|negative|zero)\b.*"
    r"|equal to (?P<value>.+)|an? (?P<kind>integer|even|odd).*)\?"
)


def by_maxima(problem: Problem, attempt: Attempt, limit: float) -> dict[str, Any]:
    """The CPU seconds of the attempt, and the values of its answer."""
    with subprocess.Popen(
        ["maxima", "--very-quiet"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as maxima:
        resource.prlimit(maxima.pid, resource.RLIMIT_CPU, (ceil(limit) + 1,) * 2)
        run = partial(ask, maxima, attempt.points[0])
        try:
            run(setting(problem, attempt))
            start = cpu_seconds(maxima.pid)
            run(f"term: errcatch({work(problem, attempt)})")
            seconds = cpu_seconds(maxima.pid) - start
            answers = [run(value(point)) for point in attempt.points]
        except TimeoutError:
            return {"failure": "time"}
        finally:
            maxima.kill()
    values = [float(text) if re.fullmatch(r"[-+.\deE]+", text) else nan for text in answers]
    return {"seconds": seconds, "values": values} if seconds <= limit else {"failure": "time"}


def setting(problem: Problem, attempt: Attempt) -> str:
    """What is not timed: options, packages and the ranges."""
    facts = [
        f"{symbol} {relation} {end}"
        for symbol, ends in attempt.ranges.items()
        for relation, end in zip("><", ends, strict=True)
        if abs(end) != oo
    ]
    if problem.overlap:
        facts += [f"{p.hi} > {p.lo}" for p in attempt.parts if p.hi != oo]
    return ", ".join(
        [
            "display2d: false, linel: 100000, ratprint: false",
            'termwise(g, e) := if atom(e) or op(e) # "+" then apply(g, [e]) else map(g, e)',
            *["load(simplify_sum)"] * problem.discrete,
            f"assume({', '.join(facts)})",
        ]
    )


def work(problem: Problem, attempt: Attempt) -> str:
    """The recipe as one expression."""
    integrals = []
    for part in attempt.parts:
        p = f"({text(part.density)})"
        if problem.overlap:
            f = f"sqrt({p}*subst(t = t + eps, {p}))"
        else:
            f = f"{p}*diff(ev(log({p}), logexpand = super), t)^2"
        f = f"psubst({equations(part.change)}, {f})" if part.change else f
        over = f"x, {text(part.lo)}, {text(part.hi)}"
        if problem.discrete:
            integrals.append(f"simplify_sum(sum({f}, {over}))")
        elif attempt.expand:
            integrals.append(f"termwise(lambda([f], integrate(f, {over})), expand({f}))")
        else:
            integrals.append(f"integrate({f}, {over})")
    total = " + ".join(integrals)
    if not problem.overlap:
        return f"({total})*eps^2/4"
    return f"ratdisrep(taylor(2 - 2*({total}), eps, 0, {problem.order}))"


def value(point: Point) -> str:
    """The answer at a point, unless it holds an integral, a sum or a limit."""
    return (
        "if term = [] or not freeof(nounify(integrate), nounify(sum), nounify(limit), term) "
        f"then false else float(expand(float(subst({equations(point)}, term[1]))))"
    )


def ask(maxima: subprocess.Popen, sample: Point, statements: str) -> str:
    """The value of the last statement, or nothing after an error."""
    request = f'(answer: errcatch({statements}), ?format(true, "~%=> ~a~%", string(answer)))$'
    print(request, file=maxima.stdin, flush=True)
    for line in maxima.stdout:
        if line.startswith("=> "):
            return line[3:].strip()[1:-1]
        if line.startswith("Is "):
            print(reply(line, sample), file=maxima.stdin, flush=True, end=";\n")
    raise TimeoutError


def reply(line: str, sample: Point) -> str:
    """The answer to one of Maxima's questions that is true at the sample point."""
    question = QUESTION.match(line.replace("%", ""))
    if not question:
        raise ValueError(f"Maxima asks a question of a new kind: {line}")
    subject = parse(question["subject"]).subs(sample)
    if question["sign"]:
        return "zero" if subject.is_zero else "pos" if subject.is_positive else "neg"
    if question["value"]:
        return "yes" if subject == parse(question["value"]).subs(sample) else "no"
    return "yes" if getattr(subject, f"is_{question['kind']}") else "no"


def text(expr: object) -> str:
    return re.sub(r"\bpi\b|-?\boo\b", lambda name: NAMES[name[0]], str(expr))


def equations(values: Point) -> str:
    return f"[{', '.join(f'{symbol} = {text(value)}' for symbol, value in values.items())}]"


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
