"""Reading ``interest=``: the parameters in their order of importance, some of them in groups."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sympy import Symbol

from hellsym.errors import InvalidModel
from hellsym.model import AnyModel
from hellsym.parse import symbol
from hellsym.results.prior_records import Order

_STEP = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]|([^,;\s]+)")
"""In text, a step is a bracket of names, or one name."""


def read_order(model: AnyModel, interest: Any) -> Order | None:
    """The order that ``interest`` stands for. Parameters left out follow one at a time.

    >>> normal = hs.catalog["normal"].model
    >>> read_order(normal, "s"), read_order(normal, "(s, m)"), read_order(normal, ("s", "m"))
    (((s,), (m,)), ((m, s),), ((s,), (m,)))
    """
    if interest is None:
        return None
    params = {param.name: param for param in model.params}
    steps = [step for step in _steps(interest, params) if step]
    if not (names := [name for step in steps for name in step]):
        raise _refusal(interest, params, "it is empty")
    if unknown := [name for name in names if name not in params]:
        known = " is a known constant" if unknown[0] in map(str, model.known) else " is unknown"
        raise _refusal(interest, params, unknown[0] + known)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise _refusal(interest, params, f"{repeated[0]} occurs twice")
    steps += [[name] for name in params if name not in names]
    return tuple(tuple(p for name, p in params.items() if name in step) for step in steps)


def _steps(interest: Any, params: Mapping[str, Symbol]) -> Iterator[list[str]]:
    """The names in each step."""
    if isinstance(interest, set | frozenset) and len(interest) > 1:
        raise _refusal(interest, params, "a set has no order")
    for step in interest if _is_collection(interest) else [interest]:
        if _is_collection(step):
            yield [name for names in _steps(list(step), params) for name in names]
        elif isinstance(step, str) and step not in params:
            yield from _steps_in_text(step, params)
        else:
            yield [getattr(step, "name", str(step))]


def _steps_in_text(text: str, params: Mapping[str, Symbol]) -> Iterator[list[str]]:
    text = text.strip()
    if re.fullmatch(r"\[[^\[\]]*\]", text):  # a Python list, pasted whole
        text = text[1:-1]
    if not (steps := _STEP.findall(text)):
        raise _refusal(text, params, "it is empty")
    for bracket, single in steps:
        words = re.findall(r"[^,;\s'\"]+", bracket or single)
        yield [symbol(w).name if w not in params and w.isidentifier() else w for w in words]


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _refusal(interest: Any, params: Iterable[str], reason: str) -> InvalidModel:
    return InvalidModel(
        f"interest={interest!r} is neither a parameter nor an order of parameters: {reason}. "
        f"Choose from {', '.join(params)}, each at most once. Brackets inside the order make a "
        "group, as in [(a, b), c]."
    )
