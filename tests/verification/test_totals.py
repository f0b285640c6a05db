"""The witness's own value of a formula, against closed forms and SymPy."""

import math

import pytest
from mpmath import MPContext
from sympy import (
    Integral,
    Rational,
    S,
    Sum,
    asin,
    besselk,
    erf,
    erfcinv,
    erfinv,
    exp,
    factorial,
    gamma,
    log,
    oo,
    pi,
    sqrt,
    symbols,
    uppergamma,
    zeta,
)

import hellsym as hs
from hellsym.functions import RECORDS
from hellsym.verification.effort import Inaccurate, Meter
from hellsym.verification.totals import claimed_value

x, y, t = symbols("x y t")


def value_at_three(e):
    ctx = MPContext()
    ctx.dps = 60
    return float(claimed_value(e, {t: ctx.mpf(3)}, Meter(), ctx))


@pytest.mark.parametrize(
    ("e", "known"),
    [
        (Integral((x - t) ** Rational(-9, 10), (x, t, t + 1)), 10),
        (Integral(exp(-((x - 55) ** 2)) + exp(-((x - 80 * t) ** 2)), (x, -oo, oo)), 2 * sqrt(pi)),
        (Integral(log(x) * exp(-x), (x, oo, 0)), S.EulerGamma),
        (Integral(exp(-(x**2)) * (1 + erf(x)) ** Rational(-1, 2), (x, -oo, oo)), sqrt(2 * pi)),
        (Integral(x * y * exp(-y), (y, t * x, oo), (x, 0, oo)), Rational(1, 3)),
        (Integral(x * y, (y, x, 1), (x, 0, t)), Rational(9, 4) - Rational(81, 8)),  # y runs down
        (Integral(uppergamma(-1 / t, x) * y, (y, 0, 1), (x, 0, oo)), gamma(S(2) / 3) / 2),
        (Integral(besselk(S.One / 3, x), (x, 0, oo)), pi / sqrt(3)),
        # 0/0 of order 4 at x = 0. The antiderivative is −(eˣ − 1 − x − x²/2)/x³.
        (
            Integral(((3 - x) * exp(x) - 3 - 2 * x - x**2 / 2) / x**4, (x, 0, 1)),
            Rational(8, 3) - exp(1),
        ),
        (Sum(x ** (-t / 2), (x, 1, oo)), zeta(1.5)),
        (Sum((x - 900) * (100 * t) ** x / factorial(x), (x, 0, oo)) * exp(-300), -600),
        (Sum(x, (x, 1, t)), 6),
    ],
    ids=str,
)
def test_integrals_and_sums(e, known):
    assert value_at_three(e) == pytest.approx(float(known), rel=1e-7)


def test_a_divergent_integral_has_no_value():
    with pytest.raises(Inaccurate):
        value_at_three(Integral(1 / x, (x, t, oo)))


def test_a_double_integral_of_what_is_nowhere_real_is_not_zero():
    assert math.isnan(value_at_three(Integral(log(-x - y), (y, 0, 1), (x, 0, t))))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "integrand",
    [
        sqrt(t - x) * exp(-x),
        (t - x) ** Rational(21, 2) * exp(-x),  # it fades out before it ceases to be real
        exp(-x) * exp(-1 / sqrt(t - x)),
        exp(-x) * log(t - x) * (t - x) ** 12,
        exp(-x) * asin(x / t) * (t - x) ** 12,
        exp(-(x**2)) + sqrt(50 - x) * exp(-((x / 20 - 9) ** 2)),
    ],
    ids=str,
)
def test_a_part_that_is_not_real_is_not_counted_as_zero(integrand, nested):
    with pytest.raises(Inaccurate):
        value_at_three(Integral(integrand, (x, 0, oo), *[(y, 0, 1)] * nested))


def test_a_part_that_overflows_counts_unless_it_is_negligible():
    logistic = exp(x) / (1 + exp(x)) ** 2
    assert value_at_three(Integral(logistic * y, (x, 0, oo), (y, 0, 2))) == pytest.approx(1)
    hidden = exp(-(x**2)) + x**300 * exp(-x) / gamma(50 * t) ** 2
    with pytest.raises(Inaccurate):
        value_at_three(Integral(hidden * y, (x, 0, oo), (y, 0, 2)))


def test_a_claim_that_is_partly_not_real_is_neither_confirmed_nor_refuted():
    model = hs.Model(1 / t, x, (0, t), params={t: (0, oo)})
    real_part_is_one = Integral(Rational(23, 2) * (1 - x) ** Rational(21, 2), (x, 0, 2), (y, 0, 1))
    for j in (real_part_is_one / t, 2 * real_part_is_one / t):
        assert hs.verify(model, at=1, alpha=1, j=j, timeout=None).status == "inconclusive"


TYPED = [f for f, record in RECORDS.items() if record.names or record.letters]


@pytest.mark.parametrize("function", TYPED, ids=lambda function: function.__name__)
def test_every_function_that_a_user_can_type(function):
    last = 1 + t / 7 if function.__name__ in ("acosh", "acoth", "zeta") else t / 7
    others = [S(2), Rational(7, 2), Rational(1, 9)][: max(RECORDS[function].arities[0], 1) - 1]
    if function.__name__ == "lerchphi":
        others[0] = S.Half
    e = function(*others, last)
    assert value_at_three(e) == pytest.approx(
        float(e.subs(t, 3).rewrite(erfcinv, erfinv).evalf(20)), rel=1e-12
    )


def test_a_right_claim_is_not_refuted_where_its_inner_integrals_cancel():
    """At t = 100 the score of a Bose law is 1e-44, as a difference of terms of size 1."""
    model = hs.Model(sqrt(x) / (exp(x + t) - 1), x, (0, oo), params={t: (0, oo)}, normalize=True)
    result = hs.hellinger(model)
    assert hs.verify(result, at=100, timeout=None).status != "refuted"
    assert hs.verify(result, at=1, j=2 * result.j, timeout=None).status == "refuted"
