"""Time limits end endless work, in any thread, and leave nothing behind."""

import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

import mpmath
import pytest
from sympy import Function, oo, symbols

import hellsym as hs
from hellsym.budget import within_time

x, t = symbols("x t")


def forever():
    while True:
        pass


def stubborn():
    """Library code that swallows the first interrupt."""
    try:
        forever()
    except BaseException:
        forever()


class endless(Function):
    @property
    def is_number(self):
        forever()


def declare():
    return hs.Model(endless(t), x, (0, 1), params={t: (0, oo)}, timeout=0.05)


def test_in_the_main_thread_without_signals(monkeypatch):
    for name in ("signal", "alarm", "setitimer"):
        monkeypatch.delattr(signal, name, raising=False)
    before = threading.enumerate()
    with pytest.raises(hs.BudgetExceeded, match="timeout="):
        declare()
    assert threading.enumerate() == before


def test_in_worker_threads_each_has_its_own_limit():
    with ThreadPoolExecutor(3) as pool:
        doomed = [pool.submit(declare) for _ in range(2)]
        fine = pool.submit(lambda: hs.prior(hs.Model(1 / t, x, (0, t), params={t: (0, oo)})))
        assert all(isinstance(job.exception(), hs.BudgetExceeded) for job in doomed)
        assert fine.result() == 1 / t


def test_an_interrupt_that_is_swallowed_comes_again():
    with pytest.raises(hs.BudgetExceeded):
        within_time(0.01, stubborn)


def test_what_follows_a_swallowed_interrupt_is_no_answer():
    def careless():
        with suppress(BaseException):
            forever()
        return "a guess"

    with pytest.raises(hs.BudgetExceeded):
        within_time(0.01, careless)


def test_an_inner_limit_gives_way_and_the_outer_one_stays():
    def work():
        with pytest.raises(hs.BudgetExceeded, match=r"0\.01 s"):
            within_time(0.01, forever)
        forever()

    with pytest.raises(hs.BudgetExceeded, match=r"0\.5 s"):
        within_time(0.5, work)


def test_an_inner_limit_cannot_outlast_the_outer():
    with pytest.raises(hs.BudgetExceeded, match=r"0\.02 s"):
        within_time(0.02, lambda: within_time(60, forever))


def test_an_interrupt_leaves_the_global_precision():
    def precise():
        mpmath.mp.prec = 999
        forever()

    with pytest.raises(hs.BudgetExceeded):
        within_time(0.01, precise)
    assert mpmath.mp.prec == 53


def test_an_import_is_never_cut_short(tmp_path, monkeypatch):
    source = "import time\nfor _ in range(20):\n    time.sleep(0.01)\nwhole = True"
    (tmp_path / "slow_to_import.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(hs.BudgetExceeded):
        within_time(0.01, lambda: (import_module("slow_to_import"), forever()))
    assert sys.modules.pop("slow_to_import").whole


def test_limits_that_expire_as_the_work_ends_neither_hang_nor_escape():
    def race(seed):
        rng, outcomes = random.Random(seed), set()
        for _ in range(300):
            length = rng.randrange(30_000)
            try:
                within_time(rng.uniform(1e-5, 1e-3), lambda n=length: sum(k for k in range(n)))
                outcomes.add("answer")
            except hs.BudgetExceeded:
                outcomes.add("refusal")
        return outcomes

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set().union(*pool.map(race, range(4), timeout=120)) == {"answer", "refusal"}
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("name", ["t", "genpareto", "exponnorm"])
def test_a_result_is_the_same_after_any_interrupted_call(name):
    """In a process of its own, so that every cache is filled by the interrupted calls."""
    whole, hurried = (
        subprocess.check_output([sys.executable, "-c", HURRIED, name, limit], timeout=300)
        for limit in ("1000", "0.002")
    )
    assert whole == hurried


HURRIED = """
import random, sys, mpmath, hellsym as hs
name, limit = sys.argv[1], float(sys.argv[2])
random.seed(name)
while True:
    try:
        model = hs.family(name, timeout=limit)
        result = hs.hellinger(model, next(iter(model.params)), timeout=limit)
        break
    except hs.BudgetExceeded:
        limit *= random.uniform(1, 1.2)
print(ascii(result.steps), mpmath.mp.prec)
"""

CTRL_C = """
import random, signal, sys, time
from hellsym.budget import within_time
signal.signal(signal.SIGALRM, signal.default_int_handler)  # what Ctrl-C does
random.seed(0)
for trial in range(400):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(0.001, 0.003))
        while True:
            within_time(0.5, int)
    except KeyboardInterrupt:
        pass
for _ in range(150):  # an interrupt for a forgotten limit would arrive here
    time.sleep(0.01)
sys.exit(len(sys._current_frames()) - 1)
"""


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_ctrl_c_leaves_no_watchdog():
    assert subprocess.run([sys.executable, "-c", CTRL_C], timeout=120).returncode == 0


@pytest.mark.parametrize("seconds", [-1, "10", float("nan")])
def test_a_limit_must_be_a_time(seconds):
    with pytest.raises(hs.HellsymError, match="no time limit"):
        hs.hellinger(hs.catalog["example-1"].model, timeout=seconds)
