"""The benchmark's answers and its checker. Nothing here is timed."""

import shutil
import subprocess
import sys

import pytest
from harness import publish
from maxima import by_maxima
from problems import PROBLEMS, b, eps, t, values_of, x
from recipe import attempts
from sympy import Integral, Rational, log, nan, oo
from systems import by_sympy, derive, term_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux")


def accepts(problem, term):
    return problem.accepts(values_of(term, problem.points()))


def test_there_are_22_models():
    assert len(PROBLEMS) == 22


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=list(PROBLEMS))
def test_hellsym_is_right_in_closed_form(problem):
    result, prior = derive(problem)
    assert accepts(problem, term_of(result))
    assert problem.accepts_prior(prior)


@pytest.mark.parametrize(
    "term",
    [
        eps / t * Rational(1_000_001, 1_000_000),
        eps * Rational(5, 7),  # right at the first point only
        100 * eps**2 / t,  # right at the first ε only
        eps * log(1 / eps) / t,
        eps / t * Integral(1 / x**2, (x, 1, oo)),
        eps / t * b,
        nan,
    ],
    ids=str,
)
def test_the_checker_rejects_a_wrong_or_unfinished_term(term):
    assert accepts(PROBLEMS["Unif(0,t)"], eps / t)
    assert not accepts(PROBLEMS["Unif(0,t)"], term)


def test_a_prior_is_checked_up_to_a_positive_factor():
    problem = PROBLEMS["normal scale"]
    assert problem.accepts_prior(3 / t)
    assert not problem.accepts_prior(1 / t**2)
    assert not problem.accepts_prior(-1 / t)


@pytest.mark.parametrize(
    "peer",
    [
        by_sympy,
        pytest.param(
            by_maxima, marks=pytest.mark.skipif(not shutil.which("maxima"), reason="no Maxima")
        ),
    ],
)
def test_every_retry_states_the_same_problem(peer):
    problem = PROBLEMS["triangular mode"]
    retries = attempts(problem)
    assert [retry.aid for retry in retries] == ["", "positive", "expand", "shift", "shift, expand"]
    for retry in retries:
        assert problem.accepts(peer(problem, retry, 60)["values"]), retry.aid


def test_writing_replaces_only_the_marked_table(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("a\n<!-- one -->\nold\n<!-- /one -->\nb\n<!-- two -->\n<!-- /two -->\n")
    publish({"one": r"| \1 |"}, True, [page])
    expected = "a\n<!-- one -->\n\n| \\1 |\n\n<!-- /one -->\nb\n<!-- two -->\n<!-- /two -->\n"
    assert page.read_text() == expected


def test_importing_hellsym_loads_no_numerical_library():
    code = "import sys, hellsym; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "hellsym" in loaded
    assert not {"numpy", "scipy", "matplotlib", "pymc"} & set(loaded)
