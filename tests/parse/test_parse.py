"""The formula parser: what people type and paste, what is ambiguous, and what is too large."""

import contextlib

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Abs, Piecewise, Rational, exp, oo, pi, sqrt

from hellsym.errors import InvalidModel
from hellsym.parse import parse, symbol

x, t, theta, sigma, lam = sp.symbols("x t theta sigma lambda")
NAMES = {s.name: s for s in (x, t, theta, sigma, lam)}


def indicator(condition):
    return Piecewise((1, condition), (0, True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1/(t*(t-1))", 1 / (t * (t - 1))),
        ("-x^2", -(x**2)),
        ("2^-x", 2**-x),
        ("x^t^2", x ** (t**2)),
        ("x/t/2", x / t / 2),
        ("x - -t", x + t),
        ("0.1 + .25 + 1e-3 + 2. + 1_000", Rational(1002351, 1000)),
        ("θ² − 2×θ⁻¹", theta**2 - 2 / theta),
        ("𝑥·𝜃 ÷ ϑ", x),
        ("\ufeffx\u00a0+\u200b t\r\n", x + t),
        ("λe^(−λx)", lam * exp(-lam * x)),
        ("exp{-x^{2}/[2σ²]}/√(2πσ²)", exp(-(x**2) / (2 * sigma**2)) / sqrt(2 * pi * sigma**2)),
        ("e⁻ˣ", exp(-x)),
        ("E**x/(E - 1)", exp(x) / (sp.E - 1)),
        ("2e^-x", 2 * exp(-x)),
        ("½x", x / 2),
        ("√x + √2", sqrt(x) + sqrt(2)),
        ("-∞", -oo),
        ("+Inf", oo),
        ("ln(x) + Γ(t)", sp.log(x) + sp.gamma(t)),
        ("t^x/x!", t**x / sp.factorial(x)),
        ("2^x!", 2 ** sp.factorial(x)),
        ("||x| - 1|", Abs(Abs(x) - 1)),
        ("2|x||t|", 2 * Abs(x) * Abs(t)),
        ("max(0, 1 - abs(x))", sp.Max(0, 1 - Abs(x))),
        ("t^x (1 - t)", t**x * (1 - t)),
        ("2x(1 - x)", 2 * x * (1 - x)),
        ("x^2 (1-x)^(t-1)exp(x)", x**2 * (1 - x) ** (t - 1) * exp(x)),
        ("(x > t)*exp(t - x)", indicator(x > t) * exp(t - x)),
        ("Piecewise((1, 0 < x ≤ t), (0, True))", indicator((x > 0).reversed & (x <= t))),
        ("Piecewise((1, x>0 and x<t), (0, otherwise))", indicator((x > 0) & (x < t))),
        ("Piecewise((1, (x<0) | (x>t)), (0, True))", indicator((x < 0) | (x > t))),
        ("Piecewise((1, x<0 || x>t), (0, True))", indicator((x < 0) | (x > t))),
        ("Piecewise((1, x<0 | |x|>2|t|), (0, True))", indicator((x < 0) | (Abs(x) > 2 * Abs(t)))),
        ("Piecewise((1, Eq(x, 0) or x == 1), (0, True))", indicator(sp.Eq(x, 0) | sp.Eq(x, 1))),
        ("binomial(5000, x)*(1-t)^(5000-x)", sp.binomial(5000, x) * (1 - t) ** (5000 - x)),
        ("exp(-1e6*x)", exp(-(10**6) * x)),
    ],
)
def test_reads(text, expected):
    assert parse(text, NAMES) == expected


@pytest.mark.parametrize("name", ["beta", "gamma", "lambda", "N", "S", "E", "I", "O", "Q", "θ"])
def test_names_of_sympy_and_python_are_symbols(name):
    assert parse(f"2*{name}") == 2 * sp.Symbol(name)


@pytest.mark.parametrize("name", ["pi", "e", "E", "sign"])
def test_a_declared_name_beats_a_constant(name):
    declared = sp.Symbol(name, positive=True)
    assert parse(f"{name}^x", {name: declared}) == declared**x


def test_a_name_is_a_function_before_a_bracket_and_a_symbol_elsewhere():
    g = sp.Symbol("gamma")
    assert parse("gamma(gamma)", {"gamma": g}) == sp.gamma(g)
    with pytest.raises(InvalidModel, match="function or a product"):
        parse("gamma exp(-gamma(x - 1))", {"gamma": g})


@pytest.mark.parametrize("text", ["135^0.999999999", "exp(0.999999999*log(135))"])
def test_a_long_decimal_exponent_is_read_without_raising_the_base_to_its_digits(text):
    assert float(parse(text)) == pytest.approx(135**0.999999999, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("1/2x", r"a/\(b\*c\)"),
        ("1/t(t-1)", r"a/\(b\*c\)"),
        ("e^-2 x", "exponent"),
        ("t^x(1 - t)", "exponent"),
        ("e^2x", "exponent"),
        ("√2π", "root"),
        ("|2|x|-1|", "bars"),
        ("1½", "sum or a product"),
        ("1 000", "missing before 000"),
        ("0,5*x", "decimals with a point"),
        ("exp(-0,5*x)", "decimals with a point"),
        ("(x + 1", r"closing \)"),
        ("x + 1)", "out of place"),
        ("x +", "ends too early"),
        ("sin x", r"sin\(...\)"),
        ("sqr(x)", "Did you mean sqrt"),
        ("x!!", "two meanings"),
        (r"\frac{1}{t}", "LaTeX"),
        ("y = 1/t", "equation"),
        ("1/0", "undefined"),
        ("Piecewise(1, x < t)", "pairs"),
        ("Piecewise((1, x), (0, True))", "condition"),
        ("Max(x, sqrt(-1))", "no real value"),
        ("__import__('os').getcwd()", "not a function"),
        ("x.__class__", "out of place"),
        ("9^9^9^9", "digits"),
        ("(9*x)^(9^9)", "digits"),
        ("exp(10^9*log(9))", "digits"),
        ("9^(10^9 + x)", "digits"),
        ("binomial(10^9, 1/2)", "up to"),
        ("exp(exp(exp(exp(9))))", "digits"),
        ("9^999*" * 50 + "1", "digits"),
        ("1e999999999", "digits"),
        ("1e-999999999", "digits"),
        ("7" * 5000, "digits"),
        ("factorial(10^10)", "up to"),
        ("lowergamma(pi, -oo)", "up to"),
        ("(10^10)!", "up to"),
        ("binomial(10^10, 10^9)", "up to"),
        ("uppergamma(10^6, x)", "up to"),
        ("(1 + x)^1000000", "degree"),
        ("(1 + (1 + x)^100)^100", "degree"),
        ("(a + b + c + d + f + g)^100", "terms"),
        ("(" * 5000 + "x" + ")" * 5000, "nested"),
        ("x^" * 5000 + "x", "nested"),
        ("~" * 5000 + "x", "nested"),
        ("*".join(f"a{k}" for k in range(2000)), "factors"),
        ("x+" * 20000 + "x", "longer"),
    ],
    ids=lambda text: text[:24],
)
def test_refuses_and_names_the_cause(text, cause):
    with pytest.raises(InvalidModel, match=cause) as refusal:
        parse(text, NAMES)
    assert len(str(refusal.value)) < 250


@pytest.mark.parametrize("name", ["", "2t", "a b", "t'", "oo", "and", "t²", "1½"])
def test_a_declared_name_must_be_one_that_a_formula_can_hold(name):
    with pytest.raises(InvalidModel, match="cannot name a symbol"):
        symbol(name)


WORDS = "x t 0 1 9 0.5 1e9 oo e + - * / ^ ( ) ( ) , | ! < = & ~ √ ² exp( log( gamma( Max( True"


@settings(max_examples=400)
@given(
    st.text(max_size=20) | st.lists(st.sampled_from([*WORDS.split(), "Piecewise(("])).map("".join)
)
def test_any_text_is_a_formula_or_an_invalid_model(text):
    with contextlib.suppress(InvalidModel):
        assert isinstance(parse(text), sp.Expr)


def _grow(parts):
    pairs = st.tuples(parts, parts)
    return (
        pairs.map(lambda p: p[0] + p[1])
        | pairs.map(lambda p: p[0] * p[1])
        | pairs.map(lambda p: p[0] / p[1])
        | pairs.map(lambda p: p[0] ** (1 / (1 + p[1])))
        | parts.map(lambda e: exp(-e))
        | parts.map(lambda e: sp.log(2 + e))
    )


@settings(max_examples=60)
@given(
    st.recursive(st.sampled_from([x, t, Rational(3, 7), sp.Integer(2), pi]), _grow, max_leaves=8)
)
def test_what_sympy_prints_reads_back_to_the_same_value(e):
    point = {x: 0.7, t: 1.3}
    assert float(parse(str(e), NAMES).subs(point)) == pytest.approx(float(e.subs(point)))
