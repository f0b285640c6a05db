"""Faces, tails and corners. Each answer is derived by hand, or else found by quadrature."""

import numpy as np
import pytest
from scipy import integrate, stats
from support import K, number
from sympy import Abs, Piecewise, Rational, S, exp, factorial, gamma, log, oo, pi, sqrt, symbols

import hellsym as hs

x, y, z, w, t, k, p, q = symbols("x y z w t k p q")
REAL, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)
DISC = (x - t) ** 2 + y**2
THREE_HALVES = Rational(3, 2)


def normal(u):
    return exp(-(u**2) / 2) / sqrt(2 * pi)


def gamma_density(u, shape):
    return u ** (shape - 1) * exp(-u) / gamma(shape)


def model(density, support, ends=REAL, **options):
    variables = tuple(support) if isinstance(support, dict) else (x, y)
    return hs.Model(density, variables, support, params={t: ends}, **options)


@pytest.mark.parametrize(
    ("arguments", "options", "expected"),
    [
        # The support grows or shrinks, and j is the rate at which its logarithm does.
        ((1 / (2 * t**2), Abs(x) + Abs(y) < t, POSITIVE), {}, (1, 0, 2 / t)),
        ((1, "x^2 + y^2 < t^2", POSITIVE), {"normalize": True}, (1, 0, 2 / t)),
        ((24 / t**4, {x: (0, t), y: (0, x), z: (0, y), w: (0, z)}, POSITIVE), {}, (1, 0, 4 / t)),
        # The line turns at the rate 1/(1 + t²), and each of its rays sweeps the density 1/π.
        ((2 * normal(x) * normal(y), y > t * x), {}, (1, 0, 2 / (pi * (1 + t**2)))),
        # The covariate has a mean, 3, though no variance.
        (
            (exp(t * x - y) * 3 / (2 * x ** Rational(5, 2)), {x: (1, oo), y: (t * x, oo)}),
            {},
            (1, 0, 3),
        ),
        # Beside the rim p = 4u/π, and the rim moves at the speed cos φ.
        ((2 * (1 - DISC) / pi, DISC < 1), {}, (2, 1, 1)),
        ((3 * (1 - DISC) ** 2 / pi, DISC < 1), {}, (2, 0, 3)),
        # The law of y changes smoothly, so the face of x has the term of its marginal.
        (
            (gamma_density(x - t, THREE_HALVES) * normal(y - t * x), {x: (t, oo), y: REAL}),
            {},
            (THREE_HALVES, 0, K(THREE_HALVES) / gamma(THREE_HALVES)),
        ),
        # The information of a gamma threshold is 1/(shape − 2).
        ((gamma_density(y - t, x), {x: (3, 4), y: (t, oo)}), {}, (2, 0, log(2) / 4)),
        # Half of the observations have a jump.
        (
            (gamma_density(y - t, x + 1) / 2, {x: UNIT, y: (t, oo)}),
            {"discrete": [x]},
            (1, 0, S.Half),
        ),
    ],
)
def test_leading_terms(arguments, options, expected):
    h = hs.hellinger(model(*arguments, **options))
    assert (h.alpha, h.log_power) == expected[:2]
    assert number(h.j, {t: 0.7}) == pytest.approx(number(expected[2], {t: 0.7}))


def test_a_constant_splits_the_order_of_a_face():
    h = hs.hellinger(
        model(gamma_density(y - t * x, k), {x: UNIT, y: (t * x, oo)}, known={k: POSITIVE})
    )
    assert [(h.alpha.subs(k, v), h.log_power.subs(k, v)) for v in (1, 2, 3)] == [
        (1, 0),
        (2, 1),
        (2, 0),
    ]
    assert [number(h.j, {k: v}) for v in (1, 2, 3)] == pytest.approx([1 / 2, 1 / 12, 1 / 12])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (
            (gamma_density(y - t, x), {x: (1, 2), y: (t, oo)}),
            {},
            "α = x changes along the face y = t",
        ),
        (
            (exp(t - x) / (x - t), {x: (t, oo), y: (0, x - t)}),
            {},
            "over the face .* diverges as x → t",
        ),
        # At each y the density vanishes beside x = t, yet the marginal of x jumps.
        ((exp(t - x - y / (x - t)) / (x - t), {x: (t, oo), y: POSITIVE}), {}, "diverges as x → t"),
        ((normal(y - t * x) / (pi * (1 + x**2)), {x: REAL, y: REAL}), {}, "diverges as x → -oo"),
        # The face has order 3/2, but the scale gives order 1 in the tail of x.
        (
            (
                2
                * exp(t * x)
                * gamma_density((y - t) * exp(t * x), THREE_HALVES)
                / (pi * (1 + x**2)),
                {x: POSITIVE, y: (t, oo)},
            ),
            {},
            "may outweigh the faces",
        ),
        (
            (normal(y - Piecewise((0, x < t), (1, True))) / 5, {x: (1, 5), y: REAL}, (1, 5)),
            {"discrete": [x]},
            "the discrete x passes t",
        ),
    ],
)
def test_what_has_no_rule_is_named(arguments, options, message):
    with pytest.raises(hs.Unsupported, match=message):
        hs.hellinger(model(*arguments, **options))


def test_a_mixture_of_regressions_has_no_closed_form():
    h = hs.hellinger(
        model((normal(y - t * x) + normal(y + t * x)) / 2, {x: UNIT, y: REAL}, POSITIVE)
    )
    grid, line = np.linspace(0, 1, 201)[:, None], np.linspace(-12, 12, 1201)

    def root(slope):
        return np.sqrt(
            (stats.norm.pdf(line, slope * grid) + stats.norm.pdf(line, -slope * grid)) / 2
        )

    inner = integrate.simpson((root(2.0005) - root(1.9995)) ** 2, x=line)
    assert hs.evaluate(h.j, {t: 2}) == pytest.approx(
        integrate.simpson(inner, dx=1 / 200) / 1e-6, rel=1e-5
    )
    assert "converges as x → 0 was checked numerically" in str(h.steps)


def test_a_discrete_support_as_a_condition():
    rest = 5 - x - y
    density = (
        120 * p**x * q**y * (1 - p - q) ** rest / (factorial(x) * factorial(y) * factorial(rest))
    )
    support = (x >= 0) & (y >= 0) & (x + y <= 5)
    counts = hs.Model(density, (x, y), support, params={p: UNIT, q: (0, 1 - p)}, discrete=True)
    assert counts.supports == {x: (0, 5), y: (0, 5 - x)}
    assert hs.fisher(counts).subs({p: S.Half, q: S.Half / 2}).tolist() == [[30, 20], [20, 40]]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((1 / t**2, {x: (0, t), y: (0, x)}, POSITIVE), {}, "mass is not 1"),
        ((normal(x - t) * exp(-y), {x: POSITIVE, y: POSITIVE}, (0, 1000)), {}, "mass is not 1"),
        ((1 + t * (1 - 2 * x) * (1 - 2 * y), {x: UNIT, y: UNIT}, (-1, 1.01)), {}, "is negative"),
        ((t * exp(-t * y), {x: POSITIVE, y: POSITIVE}, POSITIVE), {}, "infinite.*as x → oo"),
        ((2 / t**2, {x: (0, y), y: (0, t)}, POSITIVE), {}, "only earlier variables"),
        ((1 / t, {x: UNIT, y: (0, t)}, POSITIVE), {"discrete": [t]}, "not a variable"),
        ((t, {x: UNIT, y: UNIT}), {"intensity": True}, "is negative"),
        ((t, {x: POSITIVE}, POSITIVE), {"intensity": True}, "infinite"),
    ],
)
def test_what_is_no_model(arguments, options, message):
    with pytest.raises(hs.InvalidModel, match=message):
        model(*arguments, **options)


def test_limits_and_calls_for_one_variable():
    with pytest.raises(hs.Unsupported, match="up to 4 variables"):
        model(1 / t, {x: (0, t), y: UNIT, z: UNIT, w: UNIT, k: UNIT}, POSITIVE)
    square = model(1 / t, {x: (0, t), y: UNIT}, POSITIVE)
    for call in (lambda: square.cdf(1), lambda: square.truncate(upper=1)):
        with pytest.raises(hs.Unsupported, match=r"several variables \(x, y\)"):
            call()
    assert square.reparametrize({t: exp(k)}, params=[k]).supports == {x: (0, exp(k)), y: (0, 1)}


def test_the_derivation_says_what_a_term_is_summed_over():
    face = str(hs.hellinger(model(exp(t * x - y), {x: UNIT, y: (t * x, oo)})).steps)
    assert "Face y = t*x" in face
    assert "Once integrated over 0 < x < 1, its term is" in face
    row = hs.Model(
        t * exp(t * z - x), x, (t * z, oo), params={t: POSITIVE}, known=[z], intensity=True
    )
    rows = str(hs.hellinger(hs.design(row, {"z": [1, 2]})).steps)
    for words in ("each of 2 rows of z", "Poisson process", "Once summed over the rows, its term"):
        assert words in rows
