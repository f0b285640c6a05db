"""The record of the steps that rest on a numerical check, and not on a proof.

Code that takes such a step calls ``note``. Code that builds a result does its work inside
``recording``, and keeps the checks for the derivation. A cache would hide the steps of work that
an earlier call has done, so whatever may take one is cached by ``remembered``, which notes them
again on every hit. The record is thus the same whatever came before.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from sympy import Basic

P = ParamSpec("P")
T = TypeVar("T")


class NumericalCheck(NamedTuple):
    """A sentence about a step, with a ``{}`` for each of its formulas."""

    text: str
    formulas: tuple[Basic, ...] = ()


Checks = dict[NumericalCheck, None]
"""The checks in the order of their first use."""

_record: ContextVar[Checks | None] = ContextVar("record", default=None)


def note(text: str, *formulas: Basic) -> None:
    """Put one step on the record, if one is being kept."""
    _note_all([NumericalCheck(text, formulas)])


def _note_all(checks: Iterable[NumericalCheck]) -> None:
    if (record := _record.get()) is not None:
        record.update(dict.fromkeys(checks))


@contextmanager
def recording() -> Iterator[Checks]:
    """Collect the checks of a block. They go on an enclosing record too.

    >>> from sympy import cos, oo, sin
    >>> from sympy.abc import k
    >>> from hellsym.symbolic.signs.domain import Domain
    >>> with recording() as checks:
    ...     Domain({k: (0, oo)}).is_zero(sin(2*k) - 2*sin(k)*cos(k))
    True
    >>> [check.formulas for check in checks]
    [(-2*sin(k)*cos(k) + sin(2*k),)]
    """
    outer, record = _record.get(), Checks()
    try:
        _record.set(record)
        yield record
    finally:
        _record.set(outer)
        _note_all(record)


def remembered(maxsize: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """``lru_cache``, for a function that takes a domain or may otherwise call ``note``."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @lru_cache(maxsize)
        def with_record(*args: Any, **options: Any) -> tuple[T, Checks]:
            record = Checks()
            try:  # in a copy of the context, an interrupt leaves nothing to restore
                return copy_context().run(_on_record, record, function, args, options), record
            except Exception:  # a refusal rests on its steps as well
                _note_all(record)
                raise

        @wraps(function)
        def replayed(*args: Any, **options: Any) -> T:
            value, record = with_record(*args, **options)
            if record:
                _note_all(record)
            return value

        replayed.cache_clear = with_record.cache_clear  # type: ignore[attr-defined]
        return replayed

    return decorate


def _on_record(
    record: Checks | None, function: Callable[..., T], args: Any, options: dict[str, Any]
) -> T:
    _record.set(record)
    return function(*args, **options)
