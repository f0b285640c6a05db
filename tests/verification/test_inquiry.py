"""verify confirms what is right, refutes what is wrong, and does not mistake slowness for error.

The claims here are derived analytically, so most of these tests do not involve the engine at all.
"""

import pickle
from dataclasses import replace

import pytest
from mpmath import MPContext
from support import K
from sympy import (
    Abs,
    Dummy,
    E,
    Heaviside,
    Integral,
    Matrix,
    Max,
    Piecewise,
    Rational,
    Symbol,
    besselk,
    erf,
    exp,
    factorial,
    floor,
    gamma,
    log,
    oo,
    pi,
    polygamma,
    sqrt,
    symbols,
    zeta,
)

import hellsym as hs
from hellsym.verification.distance import Distance
from hellsym.verification.effort import Inaccurate
from hellsym.verification.formula import formula

x, t, b, k, m, s = symbols("x t b k m s")
HALF = Rational(1, 2)
LINE, POSITIVE = (-oo, oo), (0, oo)


def model(density, support, range=LINE, **options):
    return hs.Model(density, x, support, params={t: range}, **options)


def shifted_gamma(shape, **options):
    return model((x - t) ** (shape - 1) * exp(t - x) / gamma(shape), (t, oo), **options)


def uniform():
    return hs.hellinger(model(1 / t, (0, t), POSITIVE))


# name: model, point, α, log power, j
KINDS = {
    "jump": (lambda: model(1 / (t * (t - 1)), (t, t**2), (1, oo)), 2, 1, 0, Rational(5, 2)),
    "sharp pole": (
        lambda: shifted_gamma(HALF / 10),
        1,
        HALF / 10,
        0,
        K(HALF / 10) / gamma(HALF / 10),
    ),
    "log boundary": (lambda: model(Max(0, 1 - (x - t) ** 2) * 3 / 4, LINE), 1, 2, 1, 0.75),
    "log pole": (lambda: model(-log(x - t), (t, t + 1)), 1, 1, 1, 1),
    "log peak": (lambda: model(-log(Abs(x - t)) / 2, (t - 1, t + 1)), 1, 1, -1, pi**2 / 8),
    "indicator": (lambda: model(Heaviside(x - t) * exp(t - x), LINE), 1, 1, 0, 1),
    "curved switch": (
        lambda: model(Piecewise((2, exp(x) < t), (1, True)) / (1 + log(t)), (0, 1), (1, E)),
        2,
        1,
        0,
        (sqrt(2) - 1) ** 2 / (t * (1 + log(t))),
    ),
    "touching zero": (
        lambda: model(exp(-((x**2 - 2 * t * x + t**2) ** (HALF / 4))) / 48, LINE),
        0.4,
        1.5,
        0,
        K(3 * HALF) * (2 - sqrt(2)) / 192,
    ),
    "second order": (lambda: model(exp(t**2 - x), (t**2, oo)), 0, 2, 0, 1),
    "heavy tail": (lambda: model(t / x ** (t + 1), (1, oo), POSITIVE), 0.01, 2, 0, 2500),
    "logarithmic tail": (
        lambda: model(1 / (pi * x * (1 + (log(x) - t) ** 2)), POSITIVE),
        1,
        2,
        0,
        0.125,
    ),
    "extreme scale": (lambda: model(1 / t, (0, t), POSITIVE), 1e-30, 1, 0, 1 / t),
    "narrow peak": (
        lambda: model(x ** (t - 1) * exp(-x) / gamma(t), POSITIVE, POSITIVE),
        10**4,
        2,
        0,
        polygamma(1, t) / 4,
    ),
    "atom": (
        lambda: model(t * exp(-t * x), (0, 1), POSITIVE, atoms={1: exp(-t)}),
        2,
        2,
        0,
        (1 - exp(-t)) / (4 * t**2),
    ),
    "large counts": (
        lambda: model(t**x * exp(-t) / factorial(x), POSITIVE, POSITIVE, discrete=True),
        1000,
        2,
        0,
        1 / (4 * t),
    ),
    # The variance of log x under the zeta law is (log ζ)″: 3.854963 at 3/2.
    "heavy sum": (
        lambda: model(x**-t / zeta(t), (1, oo), (1, oo), discrete=True),
        1.5,
        2,
        0,
        3.854963 / 4,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_confirms_the_truth_and_refutes_a_j_that_is_off_by_a_fifth_of_a_percent(kind):
    declare, at, alpha, power, j = KINDS[kind]
    claim = {"at": {t: at}, "alpha": alpha, "log_power": power, "timeout": None}
    assert hs.verify(declare(), j=j, **claim).status == "confirmed"
    wrong = hs.verify(declare(), j=j * 1.002, **claim)
    assert wrong.status == "refuted"
    assert wrong.checks[0].claimed / wrong.checks[0].measured == pytest.approx(1.002, rel=1e-4)


@pytest.mark.parametrize(
    "forgery",
    [{"alpha": 2}, {"alpha": 0.99}, {"alpha": 1.01}, {"log_power": 1}, {"log_power": -1}, {"j": 0},
     {"j": -1 / t}],
    ids=str,
)  # fmt: skip
def test_refutes_a_wrong_order(forgery):
    assert hs.verify(uniform(), **forgery).status == "refuted"


def test_refutes_a_missing_logarithm():
    result = hs.hellinger(model(2 * (t - x) / t**2, (0, t), POSITIVE))
    assert hs.verify(result).status == "confirmed"
    assert hs.verify(result, log_power=0).status == "refuted"


def test_reads_the_claim_from_the_fields():
    assert hs.verify(replace(uniform(), j=Rational(101, 100) / t)).status == "refuted"


def test_refutes_the_printed_constant_of_example_5():
    result = hs.hellinger(shifted_gamma(b, known={b: (1, 2)}))
    (check,) = hs.verify(result, at={b: 1.5}, j=1 / (b * gamma(b))).checks
    assert check.status == "refuted"
    assert (check.claimed, check.measured) == pytest.approx((0.75225, 0.98623), abs=1e-5)


@pytest.mark.parametrize("shape", ["1.99", "2.01"])
def test_slow_convergence_is_extrapolated(shape):
    shape = Rational(shape)
    j = K(shape) / gamma(shape) if shape < 2 else 1 / (4 * (shape - 2))
    outcome = hs.verify(shifted_gamma(shape), {t: 0}, alpha=min(shape, 2), j=j)
    assert outcome.status == "confirmed"
    assert outcome.checks[0].ratios[-1] < 0.7 * float(j)


def test_convergence_too_slow_to_extrapolate_is_no_refutation():
    p, q = Rational("1.99"), Rational("1.995")
    constant = gamma(p + q) / (gamma(p) * gamma(q))
    two_ends = model(constant * (x - t) ** (p - 1) * (1 + t - x) ** (q - 1), (t, t + 1))
    outcome = hs.verify(two_ends, {t: 0}, alpha=p, j=constant * K(p), timeout=None)
    assert outcome.status == "inconclusive"


def test_every_regime_is_visited():
    result = hs.hellinger(shifted_gamma(b, known={b: POSITIVE}))
    outcome = hs.verify(result, at={t: 0}, timeout=None)
    assert outcome.status == "confirmed"
    assert [bool(c.at[b] < 2) - bool(c.at[b] > 2) for c in outcome.checks] == [1, 0, -1]
    wrong_at_two = Piecewise((HALF, Abs(b - 2) <= 0), (result.j, True))
    assert hs.verify(result, at={t: 0}, j=wrong_at_two, timeout=None).status == "refuted"


def test_a_border_between_cases_survives_rounding():
    result = hs.hellinger(shifted_gamma(b * s, known={s: POSITIVE, b: POSITIVE}))
    for scale in (Rational(137, 100), Rational(49, 10)):
        (check,) = hs.verify(result, at={s: scale, b: 2 / scale}, timeout=None).checks
        assert (check.status, check.log_power) == ("confirmed", 1)


def test_a_formula_that_holds_on_one_side_only_is_refuted():
    result = hs.hellinger(model(1 / (1 + t**2), (0, 1 + t**2)))
    assert hs.verify(result, j=2 * t / (1 + t**2), timeout=None).status == "refuted"
    assert hs.verify(result, at={t: 0}).status == "inconclusive"


def test_directions_and_independent_observations():
    line = hs.independent(
        *(hs.Model(exp(m + s * z - x), x, (m + s * z, oo), params=[m, s]) for z in (-1, 0, 2, 2))
    )
    result, at = hs.hellinger(line, {m: 1, s: -1}), {m: 0, s: 1}
    assert hs.verify(result, at, j=5).status == "confirmed"
    assert hs.verify(result, at, j=4).status == "refuted"


def test_hellinger_matrix_and_the_printed_entry_of_example_6():
    params = {m: LINE, s: (1, oo)}
    result = hs.hellinger_matrix(hs.Model(s / (s**2 - 1), x, (m + 1 / s, m + s), params=params))
    assert hs.verify(result).status == "confirmed"
    for entry in [(0, 0), (0, 1), (1, 0)]:
        printed = Matrix(result.distance)
        printed[entry] /= 2
        last = hs.verify(result, j=printed).checks[-1]
        assert (last.status, last.quantity) == ("refuted", f"D{list(entry)}")
    assert hs.verify(replace(result, information=result.distance)).status == "refuted"
    for no_value in (oo - oo, Integral(1 / x, (x, 1, oo))):
        unknown = result.information.applyfunc(lambda _, entry=no_value: entry)
        assert hs.verify(replace(result, information=unknown)).status == "inconclusive"


def test_fisher_matrix():
    lomax = hs.Model(b * s**b / (s + x) ** (b + 1), x, POSITIVE, params={b: POSITIVE, s: POSITIVE})
    result, at = hs.fisher(lomax), {b: 2, s: 3}
    cross = -1 / (s * (b + 1))
    known = Matrix([[1 / b**2, cross], [cross, b / (s**2 * (b + 2))]])
    assert hs.verify(result, at, j=known).status == hs.verify(result, at).status == "confirmed"
    assert hs.verify(result, at, j=known.subs(cross, -cross)).status == "refuted"


def test_what_quadrature_cannot_do_is_inconclusive():
    stairs = model(HALF ** (floor(x - t) + 1), (t, oo))
    outcome = hs.verify(stairs, alpha=1, j=2 - sqrt(2))
    assert outcome.status == "inconclusive" and "floor" in repr(outcome)


def test_no_time_is_inconclusive():
    outcome = hs.verify(uniform(), timeout=0)
    assert outcome.status == "inconclusive" and not outcome and "timeout=" in repr(outcome)


def test_the_outcome_pickles_and_prints():
    outcome = hs.verify(uniform(), at=[{"t": 2}, {Symbol("t", positive=True): 0.25}])
    assert outcome and pickle.loads(pickle.dumps(outcome)) == outcome
    assert [check.measured for check in outcome.checks] == pytest.approx([0.5, 4])
    assert "t = 0.25" in repr(outcome) and "|" in outcome._repr_markdown_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"at": {t: -1}}, "outside its range"),
        ({"at": {b: 1}}, "It has t"),
        ({"at": {t: float("nan")}}, "real number"),
        ({"j": [1]}, "SymPy expression"),
        ({"j": b / t}, "holds b"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(hs.HellsymError, match=message):
        hs.verify(uniform(), **arguments)


def test_a_formula_is_no_result():
    with pytest.raises(hs.HellsymError, match="result of hellinger"):
        hs.verify(1 / t)


def test_distance_at_a_large_step():
    # For a shifted gamma of shape 2, d² = 2 − ε K₁(ε/2).
    found = Distance(shifted_gamma(Rational(2)), {t: Rational(0)})({t: Rational(1)}, Rational(1))
    assert float(found.value) == pytest.approx(float(2 - besselk(1, HALF)), rel=1e-8)


def test_a_break_point_that_the_search_misses_gives_no_number(monkeypatch):
    step = model(Piecewise((2, x < t), (1, True)) / (1 + t), (0, 1), (0, 1))
    monkeypatch.setattr("hellsym.verification.cuts._critical", lambda _: [])
    with pytest.raises(Inaccurate):
        Distance(step, {t: Rational(3, 10)})({t: Rational(1)}, Rational(1, 10**20))


@pytest.mark.parametrize("order", [0, 1, -3])
def test_bessel_k_at_whole_orders(order):
    ctx = MPContext()
    ctx.dps = 30
    for z in map(ctx.mpf, (1e-9, 0.7, 30)):
        assert ctx.almosteq(
            formula(besselk(order, x), x, {}, ctx)(z), ctx.besselk(order, z), 1e-28, 0
        )


def test_an_unevaluated_normaliser():
    ctx, u = MPContext(), Dummy("u")
    density = formula(
        exp(-(x**4) / t) / Integral(exp(-(u**4) / t), (u, -oo, oo)), x, {t: ctx.one}, ctx
    )
    assert float(density(ctx.zero)) == pytest.approx(float(2 / gamma(HALF / 2)))


def test_a_lost_abs_is_refuted_far_from_the_usual_points():
    model = hs.Model(exp((t - 5) ** 2 - x), x, ((t - 5) ** 2, oo), params=t)
    assert hs.verify(model, alpha=1, j=10 - 2 * t).status == "refuted"


def test_points_and_formulas_as_people_type_them():
    result = uniform()
    assert (
        hs.verify(result, at=2).status == hs.verify(result, at={"t": "1/2"}).status == "confirmed"
    )
    assert len(hs.verify(result, at=[1, "3/2"], j="1/t").checks) == 2


def test_a_claim_is_tested_where_a_function_turns():
    speed = 2 + erf(b - 30) + erf(b - 4000)
    moving = model(exp(t * speed - x), (t * speed, oo), known={b: POSITIVE})
    both = hs.independent(model(exp(t - x), (t, oo)), moving)
    assert hs.verify(both, alpha=1, j=1 + speed).status == "confirmed"
    for wrong in (1, 2 + erf(b - 30)):
        assert hs.verify(both, alpha=1, j=wrong).status == "refuted"


def test_a_claim_is_tested_at_the_extremes():
    assert hs.verify(uniform(), j=1 / t + t**3 / 10**8).status == "refuted"


def test_a_nonnegative_constant_is_tested_at_zero():
    k = Symbol("k", nonnegative=True)
    outcome = hs.verify(hs.hellinger(model((k + x - t) * exp(t - x) / (k + 1), (t, oo))))
    assert outcome and any(check.at[k] == 0 and check.log_power == 1 for check in outcome.checks)


def test_the_checks_do_not_depend_on_the_time_allowed():
    assert hs.verify(uniform(), timeout=60) == hs.verify(uniform(), timeout=None)


def test_an_intensity():
    rate = model(Piecewise((3, x < t), (1, True)) * t, (0, 10), (0, 10), intensity=True)
    assert hs.verify(rate, alpha=1, j=t * (sqrt(3) - 1) ** 2).status == "confirmed"
    assert hs.verify(rate, alpha=1, j=2 * t).status == "refuted"


def test_a_censored_count_is_confirmed():
    """The mass of its atom is a distribution function of the gamma law."""
    assert hs.verify(hs.hellinger(hs.family("poisson").censor(right=3))).status == "confirmed"


def test_a_count_in_the_order_of_a_bessel_function_may_be_negative():
    model = hs.Model("exp(-t)*besseli(x, t)", "x", params={"t": (0, "oo")}, discrete=True)
    assert hs.verify(hs.hellinger(model), at=2)


def test_a_claim_that_cancels_far_out_is_not_refuted_there():
    """The share p of a Weibull law is cured, and the study ends at 10. j has exp((10/s)ᵏ) − 1."""
    density = (1 - t) * k / s * (x / s) ** (k - 1) * exp(-((x / s) ** k))
    ranges, alive = {t: (0, 1), k: (0, oo), s: (0, oo)}, t + (1 - t) * exp(-((10 / s) ** k))
    model = hs.Model(density, x, (0, 10), params=ranges, atoms={10: alive})
    result = hs.hellinger(model, t)
    assert hs.verify(result, at={t: 0.8, k: 301, s: 630}).status != "refuted"
    assert hs.verify(result)


def test_a_change_that_floats_cannot_see_refutes_nothing():
    """At k = 113 the curve is 10⁻⁵ of its height at the first row, and far less at the others."""
    z = Symbol("z")
    density = exp(-((x - t * exp(-k * z)) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi))
    row = hs.Model(density, x, params=dict.fromkeys([t, k, s], (0, oo)), known={z: (0, oo)})
    result = hs.hellinger(hs.design(row, {z: [n / 10 for n in range(1, 41)]}), t)
    assert hs.verify(result, at={t: 100, k: 113, s: 126}).status != "refuted"


def test_the_witness_has_incomplete_gammas_of_very_negative_order():
    """A power law with a cutoff. j is a quarter of the variance of x, which is near 1/(k + t)²."""
    model = hs.Model(
        x**-k * exp(-t * x), x, (1, oo), params={t: (0, oo)}, known=[k], normalize=True
    )
    (check,) = hs.verify(hs.hellinger(model), at={k: 949.3, t: 317}).checks
    assert check.status == "confirmed"
    assert check.measured == pytest.approx(1 / (4 * 1266.3**2), rel=0.01)


def test_an_entry_that_is_the_integral_of_an_odd_function():
    narrow, wide = (exp(-((x - m) ** 2) / (2 * w**2)) / (w * sqrt(2 * pi)) for w in (s, 4 * s))
    model = hs.Model((9 * narrow + wide) / 10, x, params={m: LINE, s: POSITIVE})
    result = hs.hellinger_matrix(model)
    assert hs.verify(result, at={m: 0.37, s: 0.45})
    wrong = result.distance + Matrix([[0, 1], [1, 0]]) / 10**4
    assert hs.verify(result, at={m: 0.37, s: 0.45}, j=wrong).status == "refuted"
