"""The text of the Stan programs, and that Stan's own parser accepts them."""

import json
import re
import subprocess

import numpy as np
import pytest
from exported import (
    CMDSTAN,
    LINE,
    OTHERS,
    POSITIVE,
    SAMPLED,
    a,
    b,
    example,
    frontier,
    m,
    needs_stan,
    one,
    regression,
    s,
    t,
    x,
)
from sympy import Integral, Piecewise, Rational, Si, Symbol, binomial, exp, oo, sqrt

import hellsym as hs


def block(program, title):
    return program.split(f"\n{title} {{\n")[1].split("\n}")[0].strip()


def odd_names():
    names = ["real", "y", "N", "θ₁", "theta1", "a */ b\n}", "2x__", "log", "n", "w_lupdf"]
    first, *others = map(Symbol, names)
    rate = sum(others)
    known = dict.fromkeys(others, POSITIVE)
    return hs.Model(rate * exp(rate * (first - x)), x, (first, oo), params=[first], known=known)


def binomial_model():
    n = Symbol("n")
    density = binomial(n, x) * t**x * (1 - t) ** (n - x)
    return one(density, (0, n), (0, 1), known={n: POSITIVE}, integer=[n], discrete=True)


@pytest.mark.parametrize(
    ("name", "declaration"),
    [
        ("example-1", "real<lower=max(y)> theta;"),
        ("example-3", "real<lower=sqrt(max(y)), upper=min(y)> theta;"),
        ("pareto", "real<lower=0, upper=min(y)> m; real<lower=0> a;"),
        ("linked ranges", "real<upper=min(y)> a; real<lower=a> c; real<lower=fmax(c, max(y))> b;"),
        ("clipped", "real<lower=max(y) - 1, upper=min(y) + 1> t;"),
        ("indicators", "real<lower=fmax(1, max(y)), upper=9> t;"),
    ],
)
def test_the_bounds_that_the_data_give(name, declaration):
    model, prior, _ = (SAMPLED | OTHERS)[name]()
    program = hs.to_stan(model, prior, censoring=False)
    assert block(program, "parameters").split() == declaration.split()


def test_impossible_data_are_rejected():
    assert "if (!(min(y) - sqrt(max(y)) > 0))" in hs.to_stan(example(3), censoring=False)


def test_fractions_are_not_divided_as_integers():
    program = hs.to_stan(
        one(exp(t - x), (t, oo), (Rational(1, 3), 10**10)), (t + 1) ** Rational(2, 3)
    )
    assert "lower=1.0 / 3" in program and "10000000000.0" in program
    assert "target += 2 * log1p(t) / 3;" in program


def test_known_constants_are_data():
    program = hs.to_stan(binomial_model(), censoring=False)
    assert block(program, "data").split("\n  ")[1:] == ["vector[N] y;", "int n;"]
    assert "y must be whole numbers" in program
    assert "real beta;" in block(hs.to_stan(example(5)), "data")


def test_names_stay_text():
    program = hs.to_stan(odd_names())
    assert "// real_ stands for 'real'." in program and "real theta1;" in program
    assert program.isascii() and "*/ b\n" not in program


def test_a_regression_is_a_loop():
    model = regression(lambda e: exp(-e), 0, oo, range(2, 42))
    program = hs.to_stan(model, 1, censoring=False)
    assert program.count("target +=") <= 3 and "41" not in program


def test_a_covariate_named_weight_is_not_taken_for_the_weights_of_the_rows():
    counts = hs.Model(
        "exp(x*b*weight - exp(b*weight))/x!", x, POSITIVE, params=b, known=["weight"], discrete=True
    )
    sizes = np.linspace(1, 2, 40).tolist()
    model = hs.design(counts, {"weight": sizes})
    assert "hs_total(b, weight_sum1, weight_sum1_)" in hs.to_stan(model, censoring=False)
    data = hs.stan_data(model, [2] * 40)
    assert (data["weight_sum1"], data["weight_sum1_"]) == ([1] * 40, sizes)


def test_covariates_and_censoring_are_data_and_not_text():
    small, large = (frontier(np.linspace(-1, 2, n)) for n in (4, 50))
    assert hs.to_stan(small, 1 / s) == hs.to_stan(large, 1 / s)
    rows = hs.Data.between([1.0, 2.0, -np.inf, 3.0], [1.0, np.inf, 2.5, 3.0])
    data = json.loads(json.dumps(hs.stan_data(small, rows, exp(-(a**2) - b**2 - s))))
    assert {name: value for name, value in data.items() if value} == {
        "N": 4,
        "y": [1, 3],
        "z": [-1, 2],
        "N_right": 1,
        "y_right": [2],
        "z_right": [0],
        "N_left": 1,
        "y_left": [2.5],
        "z_left": [1],
    }
    assert set(re.findall(r"(\w+);", block(hs.to_stan(small, 1 / s), "data"))) == set(data)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [("example-3", [1.5, 3], "impossible"), ("pareto", [2, 2], "improper")],
)
def test_the_data_are_checked(name, data, message):
    model, prior, _ = SAMPLED[name]()
    with pytest.raises(hs.InvalidData, match=message):
        hs.stan_data(model, data, prior)


def test_rows_that_cannot_be_written_are_refused_and_not_dropped():
    model, prior, data = OTHERS["bessel"]()
    assert "// It cannot take these rows" in hs.to_stan(model, prior)
    with pytest.raises(hs.Unsupported, match=r"rounded rows.*no closed form"):
        hs.stan_data(model, hs.Data(data, resolution=0.1), prior)


def test_a_shape_of_either_sign_bounds_the_scale():
    density = Piecewise(((1 + a * x / s) ** (-1 / a - 1) / s, 1 + a * x / s > 0), (0, True))
    model = hs.Model(density, x, POSITIVE, params={s: POSITIVE, a: (-Rational(1, 2), oo)})
    assert "max(y)" in block(hs.to_stan(model, "jeffreys"), "parameters")


def test_a_bisection_that_holds_no_data():
    assert "lower=" in hs.to_stan(one(1 / (t + exp(t)), (0, t + exp(t))).censor(right=3), 1)


def test_a_prior_that_is_an_integral_is_a_table_with_its_error():
    prior = Integral(exp(-t * s**3) / sqrt(1 + s), (s, 0, 1))
    program = hs.to_stan(one(1 / t, (0, t)), prior)
    assert re.search(r"tabulated\(t, .*relative 1e-07", program)


def test_interest_goes_with_a_kind():
    model = example(6)
    for first in model.params:
        prior = hs.prior(model, "joint", interest=first)
        assert hs.to_stan(model, "joint", interest=first.name, censoring=False) == hs.to_stan(
            model, prior, censoring=False
        )


@pytest.mark.parametrize(
    ("declare", "prior", "message"),
    [
        (lambda: one(1 / (1 + t**2), (0, 1 + t**2), LINE), 1, "separate intervals"),
        (lambda: frontier([0, 1, 2]), 2 + Si(a * b), "Stan has no function for Si"),
        (
            lambda: frontier([0, 1, 2]),
            Integral(exp(-s * t**3 - a**2 * t) / sqrt(1 + t), (t, 0, 1)),
            "no closed form",
        ),
        (lambda: one(Rational(1, 2), (0, 1), atoms={t: Rational(1, 2)}), 1, "moves with"),
        (
            lambda: one(Piecewise((1, (x < t) | (x > t + 1)), (0, True)), (0, 2), (0, 1)),
            1,
            "islands",
        ),
        (lambda: hs.Model(1 / (b - a), x, (a, b), params={a: LINE, b: (a, oo)}), None, "volume"),
        (lambda: one(1 / t, (0, t)), m, "holds m"),
        (lambda: "1/t", None, "not a model"),
    ],
)
def test_refusals(declare, prior, message):
    with pytest.raises(hs.HellsymError, match=message):
        hs.to_stan(declare(), prior)


@needs_stan
@pytest.mark.parametrize("name", [*OTHERS, "odd names", "known integer"])
def test_stan_accepts_the_program(name, tmp_path):
    extra = {
        "odd names": lambda: (odd_names(), None),
        "known integer": lambda: (binomial_model(), None),
    }
    path = tmp_path / "model.stan"
    path.write_text(hs.to_stan(*(OTHERS | extra)[name]()[:2]))
    run = subprocess.run([CMDSTAN / "bin" / "stanc", path], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
