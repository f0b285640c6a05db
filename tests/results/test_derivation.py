"""Derivations in a terminal, in Jupyter and in LaTeX."""

import pickle
import re
import shutil
import subprocess
from functools import cache

import pytest
from sympy import Abs, Matrix, Piecewise, Rational, Symbol, exp, log, oo, symbols

import hellsym as hs
from hellsym.results import derivation

x, t, a, b = symbols("x t a b")

NAMES = [
    r"\input{absent}", "a_b_c", "50%", "$x$", "a&b#c", "}{", "x^2^3", "a~b", "<script>", "[a](b)",
    "`a`|*b*", "a\nb", "two words", "θ₁", "𝜎", "größe", "параметр", "率", "θ\u0302",
    "lambda", r"\mu", "x_{min}", "Alpha", "t'", "_", "alpha", "j", "epsilon", "u",
    "p", "{}", "^^5cinput",
]  # fmt: skip


@cache
def derived(name):
    return hs.hellinger(hs.catalog[name].model)


def uniform(name):
    theta = Symbol(name)
    return hs.hellinger(hs.Model(1 / theta, x, (0, theta), params={theta: (0, oo)}))


def without_a_prior():
    return hs.hellinger(hs.Model((1 + t * x) ** (-1 / t - 1), x, (0, -1 / t), params={t: (-1, 0)}))


@cache
def regression():
    real = (-oo, oo)
    lines = [a + b * Rational(k, 7) for k in range(1, 201)]
    models = [hs.Model(exp(line - x), x, (line, oo), params={a: real, b: real}) for line in lines]
    return hs.hellinger(hs.independent(*models), b)


def words(steps):
    return " ".join(str(steps).split())


def test_the_steps_show_each_break_point_its_form_its_term_and_the_winner():
    h = hs.hellinger(
        hs.Model(3 * (x - t) ** Rational(1, 2) / 2, x, (t, t + 1), params={t: (-oo, oo)})
    )
    model, convention, lower, upper, *_, leading, result = map(words, h.steps)
    assert "t < x < t + 1" in model
    assert "d² = ∫ (√p − √p_ε)² with no factor ½" in convention
    assert "√p ≈ (sqrt(6)/2)·u^(1/4), x > t" in lower
    assert "√p = 0, x > t + 1" in upper
    assert "Its term is (3/2)·|ε|" in upper
    assert "The order |ε| comes from the break point at t + 1. Every other term" in leading
    assert "α = 1 j = 3/2 I_H = 9/4 π_H ∝ 1" in result


def test_a_rule_is_stated_once():
    assert words(derived("example-3").steps).count("A jump of") == 1


def test_a_result_prints_its_conclusion_with_the_ranges():
    h = derived("example-5")
    assert str(h) == repr(h)
    assert "1 < beta < 2, tau > 0: α = beta" in words(h)
    assert r"$1 < \beta < 2$" in h.latex()
    assert "mass outside the overlap" in words(h.steps)


def test_regimes_print_as_a_table():
    lines = [
        re.split(r"\s{3,}", line.strip()) for line in str(derived("gamma-any-shape")).splitlines()
    ]
    assert ["where", "α", "m", "j", "π_H ∝"] in lines
    assert ["b = 2", "2", "1", "1/4", "1"] in lines


def test_exceptional_points_and_the_reason_for_no_prior_are_told():
    assert "Exceptional points: t = 0" in words(derived("uniform-edge-turns-round"))
    h = without_a_prior()
    assert f"Prior: none. {words(h.refusal)}" in words(h)


def test_a_direction_that_holds_a_break_point_still():
    model = hs.Model(exp(a * b - x), x, (a * b, oo), params={a: (0, oo), b: (0, oo)})
    assert "stands still to first order" in words(hs.hellinger(model, {a: a, b: -b}).steps)


def test_the_notation_keeps_clear_of_the_users_symbols():
    assert "α_H = 1 j = 1/alpha" in words(uniform("alpha"))
    assert "α = 1 j_H = 1/j" in words(uniform("j"))
    assert "Let epsilon move by δ" in words(uniform("epsilon").steps)


def test_200_break_points_stay_readable():
    text = str(regression().steps)
    assert "200 break points" in text
    assert "(192 more)" in text
    assert len(text.splitlines()) < 80


def test_matrices_have_steps():
    matrix = hs.hellinger_matrix(hs.catalog["example-7"].model)
    assert "α = (1, 2)" in words(matrix)
    assert "Break point x = tau, along tau" in words(matrix.steps)
    between = hs.hellinger_matrix(hs.catalog["example-6"].model).steps[-2]
    assert "mu + 1/tau 1 tau/(tau**2 - 1) (1, -1/tau**2)" in words(between)
    fisher = hs.fisher(hs.catalog["normal"].model)
    assert "I = [s**(-2), 0 ] [0 , 2/s**2]" in words(fisher.steps)
    assert str(fisher) == str(Matrix(fisher))


def test_nothing_is_written_until_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(derivation, "document", None)
    h = uniform("t")
    assert h.prior == 1 / t
    with pytest.raises(TypeError):
        h.latex()


def test_steps_pickle():
    steps = derived("example-1").steps
    copy = pickle.loads(pickle.dumps(steps))
    assert (copy, copy.latex()) == (steps, steps.latex())


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_no_markup_in_jupyter(name):
    shown, plain = (uniform(each).steps._repr_markdown_() for each in (name, "t"))
    assert all(shown.count(mark) == plain.count(mark) for mark in "$<>`|*[\n")
    assert "\\input" not in shown


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_amsmath_alone(tmp_path):
    entries = "example-3 example-4 example-5 gamma-any-shape cusp lognormal-threshold binomial "
    entries += "censored-exponential student-degrees uniform-edge-turns-round step-density"
    peak = Piecewise((-log(Abs(x - t)) / 2, Abs(x - t) < 1), (0, True))
    results = [
        *map(derived, entries.split()),
        *map(uniform, NAMES),
        hs.hellinger(hs.Model(peak, x, params={t: (-oo, oo)})),
        without_a_prior(),
        regression(),
        hs.hellinger_matrix(hs.catalog["example-6"].model),
        hs.fisher(hs.catalog["student"].model),
    ]
    body = "\n\n".join(result.latex() for result in results)
    source = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    source += f"\n{body}\n\\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="ascii")
    command = [
        "pdflatex",
        "-no-shell-escape",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "paper",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
