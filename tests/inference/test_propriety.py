"""Whether a prior is proper."""

import pytest
from inference.examples import (
    BOTH_ENDS,
    PARETO,
    TRIANGLE,
    UNIFORM,
    a,
    b,
    m,
    t,
    x,
)
from sympy import (
    Abs,
    Piecewise,
    exp,
    log,
    oo,
    polygamma,
    sqrt,
)

import hellsym as hs


@pytest.mark.parametrize(
    ("model", "prior", "expected"),
    [
        (UNIFORM, "hellinger", False),
        (TRIANGLE, None, True),
        (UNIFORM, 1 / ((t + 2) * log(t + 2)), False),
        (UNIFORM, 1 / ((t + 2) * log(t + 2) ** 2), True),
        (UNIFORM, exp(-t) / Abs(t - 5), False),
        (UNIFORM, Piecewise((1, t < 10), (0, True)), True),
        (UNIFORM, sqrt(polygamma(1, t) - polygamma(1, t + 2)), False),
        (PARETO, "joint", False),
        (PARETO, exp(-a * m), False),
        (PARETO, a * exp(-a * m - a), True),
        (PARETO, (1 + a + m) ** -2, False),
        (PARETO, (1 + a + m) ** -3, True),
        (BOTH_ENDS, exp(-(a**2) + a - b), True),
    ],
)
def test_is_proper(model, prior, expected):
    assert hs.is_proper(model, prior) is expected


@pytest.mark.parametrize(("span", "expected"), [((0, 1), False), ((1, 9), True), ((0, 9), None)])
def test_a_known_constant_may_decide_propriety(span, expected):
    model = hs.Model(b * x ** (b - 1) / t**b, x, (0, t), params={t: (1, oo)}, known={b: span})
    assert hs.is_proper(model, t**-b) is expected
