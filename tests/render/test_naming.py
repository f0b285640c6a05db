"""Long formulas are printed in terms of named parts, and say the same as before."""

import pytest
import sympy as sp
from sympy import Symbol, exp, gamma, log, oo, polygamma, sqrt

from hellsym.functions import Phi, PhiBetween
from hellsym.parse import parse
from hellsym.render import Display, Document, Latex, Line, Markdown, Section, Table, Text, latex
from hellsym.render.formulas import text
from hellsym.render.naming import Namer

a, b, x = sp.symbols("a b x")
PART = gamma(a + b + 1) / gamma(a + 2) + exp(a * b - 1)
REPEATED = PART**2 + a * PART + b / PART
LONG = sqrt(sum(log(a + k) * b**k for k in range(2, 12))) / a


def document(*blocks, symbols=(a, b)):
    return Document([Section(Line("Result"), blocks)], frozenset(symbols))


@pytest.mark.parametrize("e", [REPEATED, LONG, LONG * REPEATED + exp(LONG)], ids=range(3))
def test_the_definitions_give_the_formula_back(e):
    (short,), definitions = Namer("T").shortened([e], {})
    assert 0 < len(definitions) <= 4 and sp.count_ops(short) < sp.count_ops(e) / 2
    for _ in definitions:
        short = short.xreplace(dict(definitions))
    assert short == e


def test_every_style_defines_a_name_once_below_the_formulas():
    both = document(Display("j = {}", REPEATED), Display("π ∝ {}", a * REPEATED + PART))
    lines = [line.strip() for line in str(Text(both)).splitlines()]
    assert lines[1] == "j = T₁**2 + T₁*a + b/T₁"
    assert lines[3:] == ["where", "T₁ = exp(a*b - 1) + Γ(a + b + 1)/Γ(a + 2)"]
    for style in (Latex, Markdown):
        assert str(style(both)).count("T_{1} = ") == 1


def test_a_short_formula_has_no_names():
    assert "where" not in str(Text(document(Display("j = {}", PART))))


def test_names_keep_clear_of_the_symbols_and_reach_into_tables():
    table = Table([Line("$j$")], [[Line("${}$", REPEATED)]])
    printed = str(Text(document(table, symbols=[a, b, Symbol("T1")])))
    assert "W₁**2" in printed and "W₁ = " in printed


def test_a_chosen_name_is_used_where_its_part_occurs():
    names = {"I₁₁": PART, "I₂₂": gamma(b)}
    printed = str(Latex(document(Display("π ∝ {}", sqrt(a * PART), names=names))))
    assert r"\sqrt{I_{11} a}" in printed and "I_{11} = " in printed and "I_{22}" not in printed


def test_a_part_of_an_integrand_is_named_as_a_function():
    e = sp.Integral(REPEATED.subs(b, x), (x, 0, oo))
    assert "T₁(x) = " in str(Text(document(Display("j = {}", e))))
    assert r"T_{1}\left(x\right)^{2}" in str(Latex(document(Display("j = {}", e))))


@pytest.mark.parametrize(
    ("e", "plain", "tex"),
    [
        (gamma((b + 1) / 2), "Γ((b + 1)/2)", r"\Gamma\left(\frac{b + 1}{2}\right)"),
        (a ** (-(b + 1) / 2), "a**(-(b + 1)/2)", r"a^{- \frac{b + 1}{2}}"),
        (polygamma(0, b), "ψ(b)", r"\psi\left(b\right)"),
        (polygamma(1, b) ** 2, "ψ′(b)**2", r"\psi'\left(b\right)^{2}"),
        (Phi(-a), "Φ(-a)", r"\Phi\left(- a\right)"),
    ],
)
def test_functions_print_as_in_a_paper_and_read_back(e, plain, tex):
    assert (text(e), latex(e), parse(plain)) == (plain, tex, e)


def test_an_interval_of_the_normal_law_prints_as_a_difference():
    assert text(1 / PhiBetween(a, b)) == "1/(Φ(b) - Φ(a))"
    assert latex(a * PhiBetween(a, b) ** 2) == (
        r"a \left(\Phi\left(b\right) - \Phi\left(a\right)\right)^{2}"
    )


def test_a_step_is_not_written_with_the_letter_of_a_parameter():
    step = sp.Heaviside(x - Symbol("theta"))
    assert latex(step) == r"\operatorname{Heaviside}\left(x - \theta\right)"


@pytest.mark.parametrize(
    ("name", "other", "tex"),
    [
        ("gamma", sp.EulerGamma, r"\gamma_{\mathrm{Euler}}"),
        ("π", sp.pi, r"\arccos\left(-1\right)"),
        ("e", exp(-a), r"\operatorname{exp}\left(- a\right)"),
        ("psi", polygamma(0, a + 1) ** 2, r"\operatorname{polygamma}\left(0, a + 1\right)^{2}"),
        ("Phi", Phi(a + 1), r"\operatorname{Phi}\left(a + 1\right)"),
        ("phi", Symbol("varphi"), r"\mathtt{varphi}"),
        ("θ", Symbol("theta"), r"\mathtt{theta}"),
    ],
)
def test_nothing_else_on_the_page_looks_like_a_symbol(name, other, tex):
    assert tex in latex(Symbol(name) + other)
    assert tex in str(Latex(document(Display("j = {}", other), symbols=[Symbol(name)])))
    assert latex(other) != tex


@pytest.mark.parametrize(
    ("name", "other"),
    [("pi", sp.pi), ("E", sp.E), ("psi", polygamma(0, a)), ("Γ", gamma(a)), ("Phi", Phi(a))],
)
def test_text_reads_back_where_a_symbol_has_the_name_of_something_else(name, other):
    e = Symbol(name) / sqrt(other + 1)
    assert parse(text(e), {name: Symbol(name)}) == e


def test_different_variables_of_one_name_print_apart():
    u, v = sp.Dummy("u"), sp.Dummy("u")
    e = sp.Integral(u**v, (u, 0, 1), (v, 0, 2))
    assert text(e) == "Integral(u**u1, (u, 0, 1), (u1, 0, 2))"


def test_both_sides_of_a_definition_give_a_variable_one_name():
    own = sp.Dummy("a")
    part = PART.xreplace({b: own})
    e = sp.Integral(part**2 + a * part + own / part + log(part), (own, 0, 1))
    assert "T₁(a1) = " in str(Text(document(Display("j = {}", e))))


@pytest.mark.parametrize(
    ("name", "template", "written", "tex"),
    [
        ("pi", "cos(πh)", "cos(arccos(−1)·h)", r"\cos (\arccos (-1)\,h)"),
        ("π", "π²·A²", "arccos(−1)²·A²", r"\arccos (-1)^2\,A^2"),
        ("pi", "π ∝ 1", "prior ∝ 1", r"\operatorname{prior} "),
        ("pi", "π_H ∝ 1", "π_H ∝ 1", r"\pi _H"),
        ("pi_1", "π_1 = sin(πh)", "prior_1 = sin(πh)", r"\operatorname{prior}_1"),
        ("Gamma", "Γ(α + 1)", "Gamma(α + 1)", r"\operatorname{Gamma}("),
        ("psi", "exp(ψ(2))", "exp(digamma(2))", r"\operatorname{digamma}(2)"),
        ("pin", "π ∝ cos(πh)", "π ∝ cos(πh)", r"\cos (\pi h)"),
    ],
)
def test_the_fixed_text_of_a_rule_gives_way_to_a_symbol(name, template, written, tex):
    page = document(Display(template), symbols=[Symbol(name)])
    assert written in str(Text(page))
    assert tex in str(Latex(page))
