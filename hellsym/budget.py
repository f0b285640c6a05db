"""Time limits that hold in any thread, without signals.

SymPy has no cancellation points, so one watchdog thread asks the interpreter to raise an exception
in a thread whose time has run out. The watchdog ends by itself when there is nothing to watch. One
call into C, such as a product of huge integers, cannot be interrupted; the parser's limits keep
those out.

The clock only decides whether there is an answer, never which: hellsym's own searches count steps.

An interrupt, or Ctrl-C, can arrive wherever Python calls a function. So a limit wraps a call, and
is not a ``with`` block, whose ``__exit__`` could itself be interrupted before its first line. For
the same reason the threads share only locks that are written in C.
"""

import _thread
import ctypes
import functools
import inspect
import math
import os
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from numbers import Real
from types import FrameType
from typing import ParamSpec, TypeVar

import mpmath
from sympy.core.parameters import global_parameters

from hellsym.errors import BudgetExceeded, HellsymError

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_TIMEOUT = 10.0
_TICK = 0.05
"""Seconds between the watchdog's rounds. It repeats an interrupt, as a library may swallow one."""


class _Interrupt(BaseException):
    """Not an ``Exception``, so that ``except Exception`` in a library lets it through."""


class _Limit:
    """The time by which a call in one thread must end."""

    def __init__(self, seconds: float) -> None:
        self.thread = _thread.get_ident()
        self.due = time.monotonic() + seconds
        self.expired = False


class _Watchdog:
    """The limits that are in force, and the thread that enforces them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, as the child of a fork must."""
        self.limits: set[_Limit] = set()
        self.lock = _thread.RLock()
        """Held while an interrupt is sent, so that none is sent for a limit that has gone."""
        self._running = _thread.allocate_lock()
        self._asleep = _thread.allocate_lock()

    def watch(self, limit: _Limit) -> None:
        """Put a limit in force."""
        with self.lock:
            self.limits.add(limit)
            if not self._running.locked():
                _thread.start_new_thread(self._run, ())
            elif limit.due < time.monotonic() + _TICK and self._asleep.locked():
                self._asleep.release()

    def _run(self) -> None:
        if not self._running.acquire(blocking=False):
            return
        while True:
            with self.lock:
                if not self.limits:
                    self._running.release()
                    return
                now, limits = time.monotonic(), list(self.limits)
                for limit in limits:
                    if limit.due <= now:
                        limit.due = now + _TICK
                        _interrupt(limit)
                pause = min(_TICK, *(limit.due - now for limit in limits))
            self._asleep.acquire(timeout=pause)


def _interrupt(limit: _Limit) -> None:
    if not _is_importing(sys._current_frames().get(limit.thread)):
        limit.expired = True
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(limit.thread), ctypes.py_object(_Interrupt)
        )


def _is_importing(frame: FrameType | None) -> bool:
    """Whether the limited call is importing a module, which would be left half made."""
    while frame is not None and frame.f_code is not within_time.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


_watchdog = _Watchdog()
_enclosing: ContextVar[tuple[_Limit, ...]] = ContextVar("enclosing", default=())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watchdog.reset)


def within_time(seconds: float | None, work: Callable[[], T]) -> T:
    """Do work within ``seconds``. ``None`` leaves the enclosing limit, if any, in charge.

    >>> within_time(0.01, lambda: any(n < 0 for n in range(10**12)))
    Traceback (most recent call last):
    hellsym.errors.BudgetExceeded: ...
    """
    if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
        raise HellsymError(f"timeout={seconds!r} is no time limit. Give seconds, or None.")
    if seconds is None or seconds == math.inf:
        return work()
    if seconds == 0:
        raise _exceeded(0)
    limit, enclosing = _Limit(float(seconds)), _enclosing.get()
    # A context of its own also undoes any np.errstate that an interrupt cuts short.
    context = copy_context()
    context.run(_enclosing.set, (*enclosing, limit))
    settings = mpmath.mp.prec, global_parameters.evaluate
    try:
        try:
            _watchdog.watch(limit)
            answer = context.run(work)
        finally:
            with _watchdog.lock:
                _watchdog.limits.discard(limit)
            _receive_interrupt()
    except BaseException as error:
        _watchdog.limits.discard(limit)  # Ctrl-C may have ended the wait for the lock
        if limit.expired or not isinstance(error, Exception):
            # SymPy and mpmath change these for a moment, and may not have changed them back.
            mpmath.mp.prec, global_parameters.evaluate = settings
        if not (limit.expired and isinstance(error, _Interrupt | Exception)):
            raise
    if not limit.expired:
        return answer
    # If a library swallowed the interrupt, what the work returned or raised means nothing.
    raise (_Interrupt() if any(e.expired for e in enclosing) else _exceeded(seconds)) from None


def _receive_interrupt() -> None:
    """Calling any Python function delivers an interrupt that is on its way."""


def _exceeded(seconds: float) -> BudgetExceeded:
    return BudgetExceeded(
        f"No answer within {float(seconds):g} s. Pass a larger timeout=, narrow the ranges, "
        "or give the known constants values."
    )


def time_limited(function: Callable[P, T]) -> Callable[P, T]:
    """Hold a function to its keyword argument ``timeout``, which its body need not mention."""
    default = (inspect.unwrap(function).__kwdefaults__ or {})["timeout"]

    @functools.wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        return within_time(kwargs.get("timeout", default), lambda: function(*args, **kwargs))  # type: ignore[arg-type]

    return limited
