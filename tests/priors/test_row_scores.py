"""Jeffreys' prior of regressions on many rows, against textbook formulas and quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from sympy import beta, binomial, exp, factorial, gamma, lambdify, log, oo, pi, sqrt, symbols

import hellsym as hs

y, a, b, d, s, k, z, v, c = symbols("y a b d s k z v c")
REAL, POSITIVE = (-oo, oo), (0, oo)
PREDICTOR = a + b * z + d * v
MEAN = 1 / (1 + exp(-PREDICTOR))
RANDOM = np.random.default_rng(0)
ROWS = {"z": RANDOM.uniform(20, 80, 1500), "v": RANDOM.integers(0, 2, 1500)}
POINTS = [(0.3, -0.01, 0.5, 4.0), (-1.0, 0.02, 0.1, 0.7)]


def regression(density, support, more=(s,), **options):
    params = dict.fromkeys((a, b, d), REAL) | dict.fromkeys(more, POSITIVE)
    return hs.Model(density, y, support, params=params, known=[z, v], **options)


def beta_regression():
    first, second = MEAN * s, (1 - MEAN) * s
    return regression(y ** (first - 1) * (1 - y) ** (second - 1) / beta(first, second), (0, 1))


def assert_jeffreys(prior, rows, information_of_row):
    """``information_of_row`` gives the entries for (predictor, s) from those two."""
    x = np.column_stack([np.ones(len(rows["z"])), rows["z"], rows["v"]])
    misses = []
    for *coefficients, last in POINTS:
        own, mixed, other = information_of_row(x @ coefficients, last)
        side = x.T @ mixed
        matrix = np.block([[x.T * own @ x, side[:, None]], [side, other.sum()]])
        found = hs.evaluate(log(prior), dict(zip("abds", (*coefficients, last), strict=True)))
        misses.append(found - np.linalg.slogdet(matrix)[1] / 2)
    assert misses[0] == pytest.approx(misses[1], abs=1e-7)


@pytest.mark.parametrize("kind", ["jeffreys", "full"])
def test_beta_regression(kind):
    def information(predictor, precision):  # Ferrari and Cribari-Neto (2004)
        mean = special.expit(predictor)
        slope = mean * (1 - mean)
        first, second = (special.polygamma(1, share * precision) for share in (mean, 1 - mean))
        return (
            (precision * slope) ** 2 * (first + second),
            precision * slope * (mean * first - (1 - mean) * second),
            mean**2 * first + (1 - mean) ** 2 * second - special.polygamma(1, precision),
        )

    assert_jeffreys(hs.prior(hs.design(beta_regression(), ROWS), kind), ROWS, information)


def test_beta_binomial_regression():
    first, second = MEAN * s, (1 - MEAN) * s
    mass = binomial(10, y) * beta(y + first, 10 - y + second) / beta(first, second)
    row = regression(mass, (0, 10), discrete=True)

    def information(predictor, precision, step=1e-5):
        def logs(shift, stretch):
            mean, total = special.expit(predictor + shift), precision + stretch
            return stats.betabinom.logpmf(
                np.arange(11)[:, None], 10, mean * total, (1 - mean) * total
            )

        ours, theirs = ((logs(*h) - logs(*-h)) / (2 * step) for h in step * np.eye(2))
        return [(np.exp(logs(0, 0)) * f).sum(axis=0) for f in (ours**2, ours * theirs, theirs**2)]

    assert_jeffreys(hs.prior(hs.design(row, ROWS), "jeffreys"), ROWS, information)


def test_censored_log_logistic_regression():
    rise = exp((log(y) - PREDICTOR) / s)
    row = regression(rise / (1 + rise) ** 2 / (s * y), POSITIVE).censor(
        right=c, known={c: POSITIVE}
    )
    rows = ROWS | {"c": RANDOM.uniform(1, 4, 1500)}

    def information(predictor, scale):
        end = (np.log(rows["c"]) - predictor) / scale

        def entries(depth):
            w = end - depth
            ours, theirs = np.tanh(w / 2), w * np.tanh(w / 2) - 1
            return stats.logistic.pdf(w) * np.array([ours**2, ours * theirs, theirs**2])

        atom = special.expit(-end) * special.expit(end) ** 2 * np.array([end**0, end, end**2])
        return (integrate.quad_vec(entries, 0, 60, epsrel=1e-11)[0] + atom) / scale**2

    assert_jeffreys(hs.prior(hs.design(row, rows), "jeffreys"), rows, information)


def test_student_regression():
    kernel = (1 + ((y - PREDICTOR) / s) ** 2 / k) ** (-(k + 1) / 2)
    row = regression(gamma((k + 1) / 2) / gamma(k / 2) / sqrt(k * pi) / s * kernel, REAL, (s, k))
    prior, n = hs.prior(hs.design(row, ROWS), "jeffreys"), np.array([0.5, 3, 20])
    # Fonseca, Ferreira and Migon (2008), with three coefficients.
    steps = special.polygamma(1, n / 2) - special.polygamma(1, (n + 1) / 2)
    expected = np.sqrt(n / (n + 3) * (steps - 2 * (n + 3) / (n * (n + 1) ** 2)))
    expected *= ((n + 1) / (n + 3)) ** 1.5 / n**4
    ratios = hs.evaluate(prior, {k: n, s: n}) / expected
    assert ratios == pytest.approx(ratios[0])


def test_the_information_of_counts_with_extra_zeros_is_seen_not_to_vanish():
    mean = exp(PREDICTOR)
    row = regression(
        mean**y * exp(-mean) / factorial(y) / (1 + s),
        POSITIVE,
        discrete=True,
        atoms={0: s / (1 + s)},
    )
    rate = np.exp(0.01 * ROWS["z"])
    expected = (rate * (1 - rate * np.exp(-rate) / (1 + np.exp(-rate))) / 2).sum()
    found = hs.fisher(hs.design(row, ROWS))[0, 0]
    assert hs.evaluate(found, {a: 0, b: 0.01, d: 0, s: 1}) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["jeffreys", "full"])
def test_a_dummy_for_every_group_beside_an_intercept(kind):
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.prior(hs.design(beta_regression(), ROWS | {"z": 1 - ROWS["v"]}), kind)


def test_one_row_is_enough_to_identify_a_coefficient():
    rows = {"z": 1.0 - ROWS["v"], "v": ROWS["v"]}
    rows["z"][700] += 0.01
    assert hs.prior(hs.design(beta_regression(), rows), "jeffreys").has(b)


CURVES = {
    "decay in seconds": (a + d * (exp(-b * z) - exp(-k * z)), 3600.0 * np.arange(1, 21)),
    "growth in years": (a + d / (1 + exp(-b * (z - k))), np.arange(1950.0, 2020)),
    "a spectral line": (a + d * exp(-((z - k) ** 2) / b**2), np.arange(4000.0, 4100)),
}


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_whose_parameters_have_the_units_of_a_large_covariate(name):
    mean, column = CURVES[name]
    params = {a: REAL, d: REAL, b: POSITIVE, k: POSITIVE}
    row = hs.Model(exp(-((y - mean) ** 2) / 2) / sqrt(2 * pi), y, params=params, known=[z])
    design = hs.design(row, {"z": column})
    rates = {"decay in seconds": (1e-4, 3e-5), "growth in years": (0.1, 1990)}.get(name, (20, 4040))
    point = dict(zip(params, (1, 2, *rates), strict=True))
    slopes = [lambdify(z, mean.diff(p).subs(point))(column) + 0 * column for p in params]
    expected = np.inner(slopes, slopes)
    assert hs.evaluate(hs.fisher(design), point) == pytest.approx(expected, rel=1e-7)
    assert hs.evaluate(hs.prior(design, "jeffreys"), point) > 0


def test_a_rate_that_bounds_another():
    mean = d * (exp(-b * z) - exp(-k * z)) / (k - b)
    params = {d: POSITIVE, b: POSITIVE, k: (b, oo)}
    row = hs.Model(exp(-((y - mean) ** 2) / 2) / sqrt(2 * pi), y, params=params, known=[z])
    assert hs.prior(hs.design(row, {"z": 3600.0 * np.arange(1, 21)}), "jeffreys").has(k)


@pytest.mark.parametrize(("start", "degree"), [(1950, 4), (1.7e12, 1)], ids=["years", "clock"])
def test_columns_that_are_only_nearly_collinear(start, degree):
    coefficients = symbols(f"c:{degree + 1}")
    residual = y - sum(each * z**power for power, each in enumerate(coefficients))
    params = dict.fromkeys(coefficients, REAL) | {s: POSITIVE}
    row = hs.Model(exp(-((residual / s) ** 2) / 2) / sqrt(2 * pi) / s, y, params=params, known=[z])
    assert hs.prior(hs.design(row, {"z": start + np.arange(70.0)}), "jeffreys") == s ** (
        -degree - 2
    )


def test_columns_that_are_collinear_but_for_their_rounding():
    inches = np.array([float(f"{each / 2.54:.15g}") for each in ROWS["z"]])
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.prior(hs.design(beta_regression(), ROWS | {"v": inches}), "jeffreys")


def test_too_few_doses_for_a_curve():
    mean = a + d * exp(b * z)
    row = hs.Model(exp(-((y - mean) ** 2) / 2) / sqrt(2 * pi), y, params=[a, b, d], known=[z])
    with pytest.raises(hs.InvalidModel, match="not identifiable"):
        hs.prior(hs.design(row, {"z": [100, 200] * 20}), "jeffreys")


def test_the_distance_between_two_beta_regressions():
    points = (0, 0.01, 0.3, 4), (0.01, 0.01, 0.3, 4.1)
    means = [special.expit(p[0] + p[1] * ROWS["z"] + p[2] * ROWS["v"]) for p in points]
    ours, theirs = (np.array([m, 1 - m]) * p[3] for m, p in zip(means, points, strict=True))
    logs = special.betaln(*(ours + theirs) / 2)
    logs -= (special.betaln(*ours) + special.betaln(*theirs)) / 2
    found = hs.evaluate(hs.distance2(hs.design(beta_regression(), ROWS), *points))
    assert found == pytest.approx(2 - 2 * np.exp(logs.sum()))


def test_a_truncated_negative_binomial_keeps_its_predictor():
    mean = exp(PREDICTOR)
    mass = gamma(y + s) / gamma(s) / factorial(y) * (s / (s + mean)) ** s * (mean / (s + mean)) ** y
    row = regression(mass, POSITIVE, discrete=True).truncate(lower=1)
    assert row.density.atoms(exp) == {mean}


def test_a_sum_of_integrals_some_of_which_cancel():
    # On a row that is never censored, the mean and the shape of a gamma law are orthogonal.
    mean = exp(PREDICTOR)
    row = regression((s / mean) ** s * y ** (s - 1) * exp(-s * y / mean) / gamma(s), POSITIVE)
    rows = {name: column[:400] for name, column in ROWS.items()} | {"c": [1, 100] * 200}
    entry = hs.fisher(hs.design(row.censor(right=c, known={c: POSITIVE}), rows))[0, 3]

    def of_shape(t):  # the score at the shape 2 and the mean 1
        return np.log(2 * t) + 1 - t - special.digamma(2)

    def mean_of(f, *ends):
        return integrate.quad(lambda t: f(t) * 4 * t * np.exp(-2 * t), *ends)[0]

    seen = mean_of(lambda t: 2 * (t - 1) * of_shape(t), 0, 1)
    beyond = [mean_of(f, 1, np.inf) for f in (lambda t: 2 * (t - 1), of_shape, np.ones_like)]
    expected = 200 * (seen + beyond[0] * beyond[1] / beyond[2])
    assert hs.evaluate(entry, {a: 0, b: 0, d: 0, s: 2}) == pytest.approx(expected)
