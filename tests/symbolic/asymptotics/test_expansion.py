"""Leading terms and convergence, against answers derived analytically."""

import pytest
from sympy import (
    Rational,
    S,
    besseli,
    besselk,
    erfc,
    exp,
    gamma,
    log,
    oo,
    pi,
    sin,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.symbolic.asymptotics.expansion import End, converges
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.signs.domain import Domain

x, t, a, b = symbols("x t a b")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)


@pytest.mark.parametrize(
    ("expr", "place", "coefficient", "power", "logs"),
    [
        ((x**b + x**2) / x**2, 0, 1, b - 2, 0),
        ((a * x) ** b, 0, a**b, b, 0),
        (x - sin(x), 0, Rational(1, 6), 3, 0),
        ((gamma(b + 1) - b * gamma(b)) + x, 0, 1, 1, 0),
        (besselk(0, x), 0, 1, 0, 1),
        (x**x - 1, 0, -1, 1, 1),
        (erfc(x) * exp(x**2), oo, 1 / sqrt(pi), 1, 0),
        (gamma(x + b) / gamma(x), oo, 1, -b, 0),
        (sqrt(x**2 + a) - x, oo, a / 2, 1, 0),
        (besseli(x, 2) * gamma(x + 1) - 1, oo, 1, 1, 0),
        (besselk(x, 2) / gamma(x), oo, S.Half, 0, 0),
        (besseli(b, x).diff(b) / besseli(b, x), 0, -1, 0, 1),
        (besseli(b, x).diff(b) / besseli(b, x), oo, -b, 1, 0),
        (besselk(b + 1, x).diff(b) / besselk(b + 1, x), oo, b + 1, 1, 0),
    ],
)
def test_leading_terms(expr, place, coefficient, power, logs):
    domain = Domain({a: POSITIVE, b: (0, 2)})
    lead = End(x, S(place), -1 if place is oo else 1, domain).leading(expr)
    assert tidy(lead.coefficient, domain) == coefficient
    assert (lead.scale.power, lead.scale.logs, bool(lead.scale.growth)) == (power, logs, False)


@pytest.mark.parametrize(
    ("expr", "lo", "hi", "finite"),
    [
        (1 / (x * log(x) ** 2), 2, oo, True),
        (1 / (x * log(x) * log(log(x))), 3, oo, False),
        (exp(-((x + 1) ** b)), 0, oo, True),
        (exp(-(log(x) ** 2)) / x**9, 0, oo, True),
        (exp(-sqrt(log(x))), 2, oo, False),
        (exp(x - exp(x)), -oo, oo, True),
        (1 / x - 1 / (x + 1), 1, oo, True),
    ],
)
def test_convergence(expr, lo, hi, finite):
    assert converges(expr, x, S(lo), S(hi), Domain({b: POSITIVE})) is finite


def test_an_order_that_does_not_outgrow_the_argument_is_refused():
    with pytest.raises(hs.Unsupported, match="no expansion is known"):
        End(x, oo, -1, Domain({})).leading(besseli(x, x))
