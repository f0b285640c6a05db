"""The risk bound and Walker's measures, against hand derivations and SciPy."""

import math
import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats
from sympy import (
    EulerGamma,
    Integral,
    Max,
    Piecewise,
    Rational,
    S,
    Symbol,
    exp,
    factorial,
    gamma,
    log,
    oo,
    pi,
    simplify,
    sqrt,
    symbols,
)

import hellsym as hs
from hellsym.measures.risk import risk_constant
from hellsym.symbolic.integrals.definite import expected
from hellsym.symbolic.regimes.pieces import pieces
from hellsym.symbolic.signs.domain import Domain

x, t, n = symbols("x t n")
sigma, tau, a, b = symbols("sigma tau a b", positive=True)
POSITIVE, REAL = (0, oo), (-oo, oo)


def single(density, support=None, **options):
    return hs.Model(density, x, support, params={}, **options)


def bell(z, scale=1):
    return exp(-(z**2) / (2 * scale**2)) / (scale * sqrt(2 * pi))


def shifted_gamma(shape):
    return hs.Model((x - t) ** (shape - 1) * exp(t - x) / gamma(shape), x, (t, oo), params=[t])


def pareto(shape):
    return Piecewise((t ** (-shape - 1), t > 1), (0, True))


NORMAL = hs.Model(bell(x - t, sigma), x, params=[t])
UNIFORM = hs.Model(1 / t, x, (0, t), params={t: POSITIVE})
EXPONENTIAL = hs.Model(t * exp(-t * x), x, POSITIVE, params={t: POSITIVE})
POISSON = hs.Model(t**x * exp(-t) / factorial(x), x, POSITIVE, params={t: POSITIVE}, discrete=True)
BERNOULLI = hs.Model(t**x * (1 - t) ** (1 - x), x, (0, 1), params={t: (0, 1)}, discrete=True)
TRIANGLE = hs.Model(
    Piecewise((2 * x / t, x < t), (2 * (1 - x) / (1 - t), True)), x, (0, 1), params={t: (0, 1)}
)
GAMMA = single(b**a * x ** (a - 1) * exp(-b * x) / gamma(a), POSITIVE)
CAUCHY = single(1 / (pi * (1 + x**2)))
LAPLACE = single(exp(-abs(x)) / 2)
FLAT = single(1, (0, 1))
C1, C2 = 0.271692, (1 - log(2)) / 2


def test_a_divergent_integral_has_the_sign_of_its_ends():
    def definite(formula, lo, hi, discrete=False):
        parts = pieces(formula, x, S(lo), S(hi), Domain({}), discrete)
        return expected([(part, S.One) for part in parts], x, Domain({}), discrete)

    assert definite(-1 / x, 0, 1) == -oo
    assert definite(1 / x, -1, 1) is S.NaN
    assert definite(1 / x, 1, oo, discrete=True) == oo


@pytest.mark.parametrize("alpha", [2, Rational(3, 2), 1, Rational(2, 3), S.Half])
def test_the_constant_is_its_integral(alpha):
    def f(s):
        return s * (1 - math.sqrt(-math.expm1(-(s ** float(alpha))))) / 2

    expected = integrate.quad(f, 0, 30 ** (1 / float(alpha)), limit=200)[0]
    assert float(risk_constant(S(alpha))) == pytest.approx(expected, rel=1e-6)


def test_the_bound_is_below_the_bayes_risk_of_a_normal_mean():
    bound = hs.risk_bound(NORMAL, bell(t, tau), n)
    assert simplify(bound - 4 * C2 * sigma**2 / n) == 0
    risk = 1 / (n / sigma**2 + 1 / tau**2)
    for size in (100, 10**6):
        assert 0.6 < (bound / risk).subs({n: size, sigma: 2, tau: 1}) < 1


def test_the_bound_is_below_the_bayes_risk_of_a_uniform():
    # The posterior is Pareto with shape k = n + 5, so its variance is E(θ²|x)/(k − 1)².
    for size in (20, 1000, 10**6):
        bound = float(hs.risk_bound(UNIFORM, pareto(5), size))
        assert bound == pytest.approx(C1 * (5 / 3) / size**2, rel=1e-5)
        assert C1 < bound / (5 / 3 / (size + 4) ** 2) < 1


def test_the_log_case_and_the_regimes_of_a_shape():
    # At shape 2, I_H = 1/4 and n becomes n·log(n)/2. At shape 4, I_H = 1/8.
    at_two = 4 * C2 / (n * log(n) / 2)
    assert simplify(hs.risk_bound(shifted_gamma(2), FLAT, n) - at_two) == 0
    bound = hs.risk_bound(shifted_gamma(a), FLAT, n)
    assert simplify(bound.subs(a, 2) - at_two) == 0
    assert simplify(bound.subs(a, 4) - 8 * C2 / n) == 0
    assert float(bound.subs({a: 1, n: 10})) == pytest.approx(C1 / 100, rel=1e-5)
    with pytest.raises(hs.Unsupported, match="no value at n = 1"):
        hs.risk_bound(shifted_gamma(2), FLAT, 1)


@pytest.mark.parametrize(
    "prior",
    [single(1, (1, 2)), Piecewise((7.5, (t > 1) & (t < 2)), (0, True))],
)
def test_a_prior_narrower_than_the_range(prior):
    assert float(hs.risk_bound(UNIFORM, prior, 1)) == pytest.approx(C1 * 7 / 3, rel=1e-5)


def test_the_hellinger_prior_where_it_is_proper():
    # E θ(1 − θ) = 1/8 under the arcsine law.
    assert simplify(hs.risk_bound(BERNOULLI, "hellinger", n) - C2 / (2 * n)) == 0


def test_a_bound_holds_only_where_its_integral_converges():
    bound = hs.risk_bound(UNIFORM, pareto(a), 1)
    assert float(bound.subs(a, 4)) == pytest.approx(2 * C1, rel=1e-5)
    assert bound.subs(a, 2) is S.NaN


@pytest.mark.parametrize(
    "model, prior, error, message",
    [
        (UNIFORM, 1 / t, hs.Unsupported, "improper"),
        (UNIFORM, pareto(2), hs.Unsupported, "that integral diverges"),
        (UNIFORM, CAUCHY, hs.InvalidModel, "beyond the range"),
        (UNIFORM, 0, hs.InvalidModel, "is 0"),
        (UNIFORM, exp(-Symbol("s")), hs.InvalidModel, "does not hold the parameter t"),
        (UNIFORM, exp(-t * x), hs.InvalidModel, "the model's variable"),
        (UNIFORM, POISSON.given({t: 1}), hs.Unsupported, "discrete"),
        (BERNOULLI, t - S.Half, hs.InvalidModel, "negative"),
        (
            hs.Model(bell(x - t, a), x, params=[t, a]),
            exp(-(t**2) - a),
            hs.Unsupported,
            "one parameter",
        ),
        (
            hs.Model(t * (x - t) ** (t - 1), x, (t, t + 1), params={t: (0, 1)}),
            1,
            hs.Unsupported,
            "no single rate",
        ),
    ],
)
def test_bounds_that_do_not_exist(model, prior, error, message):
    with pytest.raises(error, match=message):
        hs.risk_bound(model, prior, n)


@pytest.mark.parametrize(
    "d, expected",
    [
        (single(bell(x, 3)), stats.norm(0, 3)),
        (GAMMA.given({a: 0.5, b: 2}), stats.gamma(0.5, scale=0.5)),
        (CAUCHY, stats.cauchy()),
        (LAPLACE, stats.laplace()),
        (TRIANGLE.given({t: 0.3}), stats.triang(0.3)),
        (POISSON.given({t: 2}), stats.poisson(2)),
        (BERNOULLI.given({t: 0.3}), stats.bernoulli(0.3)),
    ],
)
def test_entropy(d, expected):
    assert float(hs.entropy(d)) == pytest.approx(float(expected.entropy()))


def test_entropy_may_be_infinite():
    assert hs.entropy(single(1 / (x * log(x) ** 2), (S.Exp1, oo))) == oo
    assert hs.entropy(single(1 / (x * log(x) ** 2), (0, exp(-1)))) == -oo


def test_a_density_with_an_atom_has_no_entropy():
    with pytest.raises(hs.Unsupported, match="atom at 1"):
        hs.entropy(EXPONENTIAL.censor(right=1).given({t: 1}))


def test_density_information():
    assert hs.density_information(single(bell(x - 3, sigma))) == 1 / sigma**2
    assert hs.density_information(CAUCHY) == S.Half
    assert hs.density_information(LAPLACE) == 1
    found = hs.density_information(GAMMA)
    assert [found.subs(a, shape) for shape in (S.Half, 1, 2, 5)] == [oo, oo, oo, b**2 / 3]


@pytest.mark.parametrize(
    "d",
    [
        FLAT,
        EXPONENTIAL.given({t: 1}),
        single(Piecewise((exp(x) / 3, x < 0), (2 * exp(-x) / 3, True))),
        single(Max(1 - abs(x), 0)),
    ],
)
def test_a_jump_or_a_linear_zero_has_infinite_information(d):
    assert hs.density_information(d) == oo


def test_a_discrete_distribution_has_no_density_information():
    with pytest.raises(hs.Unsupported, match="is discrete"):
        hs.density_information(POISSON.given({t: 1}))


def test_fisher_distance():
    # The scores of N(0, σ²) and N(1, 1) differ by x(1 − 1/σ²) − 1.
    found = hs.fisher_distance(single(bell(x, sigma)), hs.Model(bell(t - 1), t, params={}))
    assert simplify(found - (sigma - 1 / sigma) ** 2 - 1) == 0
    slow, fast = (EXPONENTIAL.given({t: rate}) for rate in (1, 3))
    assert hs.fisher_distance(slow, fast) == 4
    assert hs.fisher_distance(GAMMA.given({a: 4, b: 1}), LAPLACE) == Rational(3, 2)
    assert hs.fisher_distance(FLAT, FLAT) == 0
    assert hs.fisher_distance(LAPLACE, slow) == oo  # mass where the other has none
    assert hs.fisher_distance(slow, LAPLACE) == oo  # the ratio jumps at 0


@pytest.mark.parametrize(
    "model, prior, expected",
    [
        (NORMAL, bell(t, tau), 1 / sigma**2),
        (POISSON, t**3 * exp(-t), Rational(1, 3)),
        (POISSON, GAMMA.given({a: 4, b: 1}), Rational(1, 3)),
        (EXPONENTIAL, t**3 * exp(-t), Rational(1, 6)),
        (EXPONENTIAL.censor(right=1), t**3 * exp(-t), Rational(1, 8)),
        (BERNOULLI, t**3 * (1 - t) ** 4, Rational(14, 3)),
        (TRIANGLE, t**3 * (1 - t) ** 3, Rational(14, 3)),
        (hs.independent(EXPONENTIAL, POISSON), t**3 * exp(-t), S.Half),
    ],
)
@pytest.mark.parametrize("kind", ["fisher", "density"])
def test_walkers_theorem(model, prior, expected, kind):
    assert hs.information_gain(model, prior, kind) == expected


def test_walkers_theorem_for_any_gamma_prior():
    found = hs.information_gain(POISSON, GAMMA, "density")
    assert found == Piecewise((b / (a - 1), a > 2))


def test_walkers_theorem_without_a_conjugate_prior():
    found = hs.information_gain(NORMAL.given({sigma: 1}), CAUCHY, "density")
    assert found == 1


def test_a_prior_that_does_not_vanish_at_its_ends():
    assert hs.information_gain(NORMAL, FLAT, "fisher") == 1 / sigma**2
    assert hs.information_gain(BERNOULLI, 1, "fisher") == oo
    with pytest.raises(hs.Unsupported, match="∞ − ∞"):
        hs.information_gain(NORMAL, FLAT, "density")


@pytest.mark.parametrize("kind", ["fisher", "density"])
def test_a_non_regular_model_has_only_the_shannon_gain(kind):
    with pytest.raises(hs.Unsupported, match="not regular"):
        hs.information_gain(UNIFORM, t**3 * exp(-t), kind)


@pytest.mark.parametrize(
    "model, prior, expected",
    [
        (NORMAL, bell(t, tau), log(1 + tau**2 / sigma**2) / 2),
        (BERNOULLI, 1, log(2) - S.Half),
        (UNIFORM, pareto(a), log(1 + 1 / a)),
        (UNIFORM, t * exp(-t), EulerGamma),  # X is exponential: 1 − E log θ
        (hs.Model(1, x, (t, t + 1), params=[t]), FLAT, S.Half),  # X is triangular
    ],
)
def test_shannon_gains_in_closed_form(model, prior, expected):
    found = hs.information_gain(model, prior, "shannon")
    assert not found.has(Integral)
    assert float((found - expected).subs({tau: 2, sigma: 3, a: 5})) == pytest.approx(0, abs=1e-14)


def test_the_shannon_gain_of_a_count():
    noise = integrate.quad(lambda r: stats.gamma.pdf(r, 4) * stats.poisson(r).entropy(), 0, 40)[0]
    expected = stats.nbinom(4, 0.5).entropy() - noise
    found = hs.information_gain(POISSON, t**3 * exp(-t), "shannon")
    assert float(found) == pytest.approx(expected, rel=1e-6)


def test_the_shannon_gain_of_example_3_is_a_nested_integral():
    def spread(z):
        m = integrate.quad(lambda r: math.exp(1 - r) / (r * (r - 1)), math.sqrt(z), min(z, 90))[0]
        return -m * math.log(m)

    marginal = integrate.quad(spread, 1, 1500, points=[2, 10, 100])[0]
    noise = integrate.quad(lambda r: math.exp(1 - r) * math.log(r * (r - 1)), 1, np.inf)[0]
    model = hs.Model(1 / (t * (t - 1)), x, (t, t**2), params={t: (1, oo)})
    found = pickle.loads(pickle.dumps(hs.information_gain(model, exp(-t), "shannon")))
    assert float(found) == pytest.approx(marginal - noise, rel=1e-6)


def test_an_atom_that_moves_gives_the_parameter_away():
    model = hs.Model(exp(-x) / 2, x, POSITIVE, params={t: POSITIVE}, atoms={t: S.Half})
    assert hs.information_gain(model, exp(-t), "shannon") == oo


def test_an_unknown_gain_is_refused():
    with pytest.raises(hs.HellsymError, match="'shannon', 'fisher' or 'density'"):
        hs.information_gain(NORMAL, FLAT, "lindley")


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("end", [t + t**5, 40 - t - t**5])
def test_the_shannon_gain_where_an_end_cannot_be_solved(end, side):
    """Unif(0, c) and its mirror image, against sums over a grid of θ."""
    model = hs.Model(1 / end, x, (0, side * end)[::side], params={t: (1, 2)})
    c = np.sort(np.polyval(np.array(end.as_poly().all_coeffs(), float), np.linspace(1, 2, 20001)))
    middles = (c[1:] + c[:-1]) / 2
    marginal = np.append(np.cumsum(1 / middles[::-1])[::-1] / len(middles), 0)
    terms = special.entr(marginal)
    expected = c[0] * terms[0] + integrate.trapezoid(terms, c) - np.log(middles).mean()
    gain = hs.information_gain(model, 1, "shannon").evalf(7)
    assert float(gain) == pytest.approx(expected, rel=1e-5)


def test_the_density_gain_of_a_cauchy_scale():
    """I = 1/(2θ²), and E θ⁻² = 1/6 under Gamma(4, 1)."""
    model = hs.Model(t / (pi * (t**2 + x**2)), x, params={t: POSITIVE})
    assert hs.information_gain(model, t**3 * exp(-t), "density") == Rational(1, 12)


def test_the_density_gain_of_a_negative_binomial():
    """I = 2/(θ²(1 − θ)), whose mean under Beta(4, 4) is 280·B(2, 3)."""
    model = hs.Model((x + 1) * t**2 * (1 - t) ** x, x, (0, oo), params={t: (0, 1)}, discrete=True)
    assert hs.information_gain(model, t**3 * (1 - t) ** 3, "density") == Rational(70, 3)


def test_the_density_gain_of_a_large_design():
    """Each row has I = z/θ, and E θ⁻¹ = 1/3 under Gamma(4, 1)."""
    z = symbols("z", positive=True)
    density = (t * z) ** x * exp(-t * z) / factorial(x)
    row = hs.Model(density, x, (0, oo), params={t: POSITIVE}, discrete=True)
    gain = hs.information_gain(hs.design(row, {"z": range(1, 3001)}), t**3 * exp(-t), "density")
    assert float(gain) == pytest.approx(3000 * 3001 / 6)


def test_the_shannon_gain_of_a_geometric_count_under_a_narrow_prior():
    chances, counts = np.linspace(0.2, 0.7, 2001), np.arange(1, 200)[:, None]
    joint = stats.geom(chances).pmf(counts) / 0.5
    marginal = integrate.simpson(joint, x=chances)
    noise = integrate.simpson(stats.geom(chances).entropy() / 0.5, x=chances)
    gain = hs.information_gain(hs.family("geom"), "(1/5 < p < 7/10)*1", "shannon")
    assert hs.evaluate(gain, {}) == pytest.approx(special.entr(marginal).sum() - noise)


@pytest.mark.parametrize(
    ("name", "others", "lo", "hi", "places"),
    [
        ("gumbel_r", {"loc": 0}, 0.9, 1.1, np.linspace(-5, 45, 2001)),
        ("skewnorm", {"loc": 0, "scale": 1}, 3.6, 4.4, np.linspace(-2.5, 9, 2001)),
        ("nbinom", {"n": 0.4}, 0.36, 0.44, np.arange(200)),
    ],
)
def test_a_shannon_gain_under_a_narrow_prior(name, others, lo, hi, places):
    model = hs.family(name).given(others)
    (theta,) = model.params
    nodes, weights = np.polynomial.legendre.leggauss(20)
    law = getattr(stats, name)(**others, **{theta.name: lo + (hi - lo) * (nodes[:, None] + 1) / 2})
    p = law.pmf(places) if model.discrete else law.pdf(places)
    expected = weights @ special.rel_entr(p, weights @ p / 2).sum(1) / 2 * (places[1] - places[0])
    gain = hs.information_gain(model, f"({lo} < {theta} < {hi})*1", "shannon")
    assert hs.evaluate(gain, {}) == pytest.approx(expected, rel=1e-7)


def test_a_risk_bound_whose_information_has_no_known_break_points():
    """For x^(p − 1)·exp(−x − 1/x), the information in p is the variance of log x."""
    logs, shapes = np.linspace(-6, 6, 601), np.linspace(1, 2, 41)
    weights = special.softmax(shapes[:, None] * logs - 2 * np.cosh(logs), axis=1)
    mean = integrate.simpson(4 / (weights @ logs**2 - (weights @ logs) ** 2), x=shapes)
    model = hs.family("geninvgauss").given({"b": 2, "loc": 0, "scale": 1})
    bound = hs.risk_bound(model, "(1 < p < 2)*1", 1)
    assert hs.evaluate(bound) == pytest.approx((1 - math.log(2)) / 2 * mean, rel=1e-7)


def test_the_shannon_gain_of_a_law_whose_normaliser_is_a_special_function():
    model = hs.Model(sqrt(x) * (1 - x) ** t, x, (0, S.Half), params={t: (0, 9)}, normalize=True)
    shapes, weights = np.polynomial.legendre.leggauss(20)
    shapes, weights = 4.5 * (1 + shapes), weights / 2
    masses = special.betainc(1.5, shapes + 1, 0.5) * special.beta(1.5, shapes + 1)

    def term(z):
        p = z**0.5 * (1 - z) ** shapes / masses
        return weights @ (p * np.log(p / (weights @ p)))

    gain = hs.evaluate(hs.information_gain(model, 1, "shannon"), {})
    assert gain == pytest.approx(integrate.quad(term, 0, 0.5)[0], rel=1e-6)


def test_no_risk_bound_at_a_constant_that_leaves_no_information():
    c = Symbol("c")
    model = hs.Model(bell(x - c * t), x, params={t: REAL}, known={c: REAL})
    bound = hs.risk_bound(model, bell(t), n)
    assert simplify(bound.subs(c, -3) - 2 * (1 - log(2)) / (9 * n)) == 0
    assert bound.subs(c, 0) is S.NaN


def test_atoms_that_meet_are_one_outcome():
    """Under a flat prior a Bernoulli trial gains log 2 − ½. At k = 0 nothing is observed."""
    k = Symbol("k")
    model = hs.Model(0, x, params={t: (0, 1)}, known={k: REAL}, atoms={0: 1 - t, k: t})
    gain = hs.information_gain(model, 1, "shannon")
    assert [gain.subs(k, value) for value in (0, -2)] == [0, log(2) - S.Half]


@pytest.mark.parametrize(
    ("below", "marginal"), [(1, [1 / 2, 1 / 4, 1 / 4]), (0, [3 / 4, 1 / 4])], ids=["apart", "meets"]
)
def test_an_atom_that_jumps_is_several_outcomes(below, marginal):
    place = Piecewise((below, t < S.Half), (2, True))
    model = hs.Model(0, x, params={t: (0, 1)}, atoms={0: S.Half, place: S.Half})
    conditional = math.log(2) * (1 if below else 1 / 2)
    gain = hs.information_gain(model, 1, "shannon")
    assert float(gain) == pytest.approx(stats.entropy(marginal) - conditional)
