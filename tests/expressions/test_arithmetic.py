"""The quick constructors give the very expressions that SymPy's operators do."""

import random

import pytest
import sympy as sp
from sympy import Add, Mul, Rational, S, Symbol, exp, gamma, log, oo, pi, sqrt
from sympy.abc import t, x

from hellsym.expressions.arithmetic import (
    add,
    divide,
    exponential,
    gamma_call,
    log_of,
    multiply,
    power,
    subtract,
)
from hellsym.expressions.calculus import derivative

p, n = Symbol("p", positive=True), Symbol("n", integer=True)
NUMBERS = [*map(S, (0, 1, -1, 2, -2, 3)), S.Half, -S.Half, Rational(3, 2), Rational(-2, 3)]
LEAVES = [x, t, x, t, p, n, pi, S.Exp1, sqrt(2), sqrt(6), x + 1, 1 - t, x - t, *NUMBERS]
UNUSUAL = [
    oo,
    -oo,
    S.NaN,
    S.ComplexInfinity,
    sp.I,
    sp.Float(0.5),
    x + oo,
    1 / log(x),
    sp.Integral(log(x) * exp(-x), (x, 0, oo)),
    sp.Sum(t**x, (x, 0, oo)),
    sp.hyper([t], [2], x),
    sp.Derivative(sp.besselk(t, x), t),
    (1 / t) ** x,
    abs(x) ** t,
    t * log(x) + log(t) ** 2,
    2 * (log(x) + log(t)),
    sqrt(2) * x * 3 ** Rational(1, 3),
    Symbol("A", commutative=False),
    Symbol("z", zero=True),
    Mul(2, x + 1, evaluate=False),
    sp.Pow(2 * x, 2, evaluate=False),
    sp.Integral(exp(-t * x), (x, 0, 1)),
    sp.Piecewise((x, x > 0), (t, True)),
]


def formula(draw, depth):
    if depth == 0:
        return draw.choice(LEAVES)
    a, b = formula(draw, depth - 1), formula(draw, draw.randrange(depth))
    ways = [
        lambda: a + b,
        lambda: a * b,
        lambda: a / b,
        lambda: a ** draw.choice([*NUMBERS, t, t - 1, n]),
        lambda: draw.choice([exp, exp, log, gamma, abs])(a),
    ]
    return draw.choice(ways)()


def assert_agreement(a, b):
    assert add(a, b, a) == Add(a, b, a)
    assert subtract(a, b) == a - b
    assert multiply(a, b) == Mul(a, b)
    assert multiply(a, b, a) == Mul(a, b, a)
    assert divide(a, b) == a / b
    assert power(a, b) == a**b
    assert exponential(a) == exp(a)
    assert log_of(a) == log(a)
    if not a.is_number:
        assert gamma_call(gamma, a) == gamma(a)
        assert gamma_call(sp.polygamma, S.One, a) == sp.polygamma(1, a)


@pytest.mark.parametrize("seed", range(3))
def test_random_formulas(seed):
    draw = random.Random(seed)
    for _ in range(200):
        assert_agreement(formula(draw, draw.randrange(3)), formula(draw, draw.randrange(3)))


@pytest.mark.parametrize("unusual", UNUSUAL, ids=str)
def test_what_needs_sympys_own_rules(unusual):
    for other in (S.Zero, S(2), -S.Half, x, x + 1, x * t):
        assert_agreement(unusual, other)
        assert_agreement(other, unusual)


@pytest.mark.parametrize("function", [gamma, sp.erf, sp.erfc, lambda z: sp.polygamma(2, z)])
def test_the_quick_derivatives_are_sympys(function):
    formula = function(t / sqrt(2) - x)
    assert derivative(formula, t) == formula.diff(t)


def test_python_integers_are_read_as_exact():
    assert add(x, 0, 2) == x + 2
    assert multiply(2, x, 1) == 2 * x
    assert divide(1, 3) == Rational(1, 3)
    assert subtract(1, 2) == -1
    assert power(S.Exp1, 1) == exponential(1) == S.Exp1
    assert power(2, -S.Half) == sqrt(2) / 2


def test_a_huge_factorial_is_not_multiplied_out():
    assert gamma_call(gamma, S(5001)).args == (5001,)
    assert gamma_call(gamma, S(6)) == 120
