"""The joint prior where α depends on a shape, against quadrature of the efficient information."""

import mpmath
import pytest
from support import assert_proportional, cases, point
from sympy import Abs, Matrix, Rational, S, exp, lambdify, log, oo, symbols

import hellsym as hs
from hellsym.evaluation import evaluate
from hellsym.model.files import model_from
from hellsym.parse import parse

x, a, b, m, s, u = symbols("x a b m s u")
REAL, POSITIVE = (-oo, oo), (0, oo)
z = (x - m) / s
WEIBULL = hs.Model(
    b * z ** (b - 1) * exp(-(z**b)) / s, x, (m, oo), params={m: REAL, s: POSITIVE, b: POSITIVE}
)
PARETO = hs.Model(
    "Piecewise(((1 + a*x/s)**(-1/a - 1)/s, 1 + a*x/s > 0), (0, True))",
    x,
    POSITIVE,
    params={s: POSITIVE, a: REAL},
)


def assert_one_scale(prior, points, values):
    ratios = [evaluate(prior, at) / value for at, value in zip(points, values, strict=True)]
    assert ratios == pytest.approx([ratios[0]] * len(ratios), rel=1e-6)


@pytest.mark.parametrize("case", cases("unknown-shape"))
def test_shapes_first(case):
    model = model_from({key: case[key] for key in ("density", "support", "params")})
    prior = hs.prior(model, "joint", [tuple(group) for group in case["interest"]], timeout=60)
    points = [point(at) for at in case["at"]]
    assert_one_scale(prior, points, case["values"])
    if "formula" in case:
        assert_proportional(prior, parse(case["formula"]), points)


def efficient_root(density, quantile, held, shapes, at):
    """√det of the shapes' efficient information with some places held, by quadrature alone."""
    params = [*shapes, m, s]
    gradients = Matrix([[S(c).diff(p) for p in params] for c in held] or [[0] * len(params)])
    # The places hold no shape, so the first vectors of the null space are the shapes' own axes.
    basis = Matrix.hstack(*gradients.nullspace())
    scores = lambdify(
        x, list(basis.T * Matrix([log(density).diff(p) for p in params]).subs(at)), "mpmath"
    )
    place = lambdify(u, quantile.subs(at), "mpmath")
    with mpmath.workdps(120):
        total = mpmath.zeros(basis.cols)
        for t in mpmath.arange(-3.25, 3.3, 1 / 16):  # the tanh-sinh rule in the probability
            level = 1 / (1 + mpmath.exp(-mpmath.pi * mpmath.sinh(t)))
            score = mpmath.matrix(scores(place(level)))
            total += score * score.T * mpmath.pi * mpmath.cosh(t) * level * (1 - level) / 16
        count = len(shapes)
        nuisance = mpmath.det(total[count:, count:]) if basis.cols > count else 1
        return float(mpmath.sqrt(mpmath.det(total) / nuisance))


FAMILIES = {
    "log-logistic": (
        b * z ** (b - 1) / (1 + z**b) ** 2,
        (u / (1 - u)) ** (1 / b),
        (m, oo),
        [((Rational(1, 2),), [m]), ((Rational(7, 4),), [m]), ((5,), []), ((9,), [])],
    ),
    "power function": (
        b * z ** (b - 1),
        u ** (1 / b),
        (m, m + s),
        [((Rational(2, 3),), [m, m + s]), ((Rational(3, 2),), [m, m + s]), ((6,), [m + s])],
    ),
    "Kumaraswamy": (
        a * b * z ** (a - 1) * (1 - z**a) ** (b - 1),
        (1 - (1 - u) ** (1 / b)) ** (1 / a),
        (m, m + s),
        [
            ((Rational(1, 2), Rational(3, 2)), [m, m + s]),
            ((5, Rational(2, 3)), [m + s]),
            ((Rational(4, 3), 6), [m]),
            ((5, 7), []),
        ],
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_the_pieces_are_the_efficient_information_on_one_scale(name):
    standard, quantile, support, trials = FAMILIES[name]
    shapes = sorted(standard.free_symbols - {x, m, s}, key=str)
    params = {m: REAL, s: POSITIVE} | dict.fromkeys(shapes, POSITIVE)
    prior = hs.prior(
        hs.Model(standard / s, x, support, params=params), "joint", [tuple(shapes)], timeout=60
    )
    points = [
        dict(zip(shapes, map(S, values), strict=True)) | {m: S(k), s: S(k + 1)}
        for k, (values, _) in enumerate(trials)
    ]
    expected = [
        efficient_root(standard / s, m + s * quantile, held, shapes, at) / float(at[s])
        for at, (_, held) in zip(points, trials, strict=True)
    ]
    assert_one_scale(prior, points, expected)


def test_a_cusp_of_any_order_leaves_one_formula():
    # By symmetry the centre is orthogonal to the rest, which is a Weibull with a known threshold.
    density = b * Abs(z) ** (b - 1) * exp(-(Abs(z) ** b)) / (2 * s)
    model = hs.Model(density, x, params={m: REAL, s: POSITIVE, b: POSITIVE})
    assert hs.prior(model, "joint", b) == 1 / (b * s)


def test_the_pieces_cover_their_cut_and_meet_there():
    prior = hs.prior(WEIBULL, "joint", b).subs(s, 1)
    assert float(prior.subs(b, 2)) == pytest.approx(evaluate(prior, {b: 2 + 1e-9}), rel=1e-7)


def test_the_weibull_prior_keeps_its_digits_at_large_shapes():
    prior = hs.prior(WEIBULL, "joint", b)
    far, farther, one = (evaluate(prior * b**2, {b: value, s: 1}) for value in (1e9, 1e12, 1))
    assert far == pytest.approx(farther, rel=1e-7)
    assert far / one * float(mpmath.pi / mpmath.sqrt(6)) == pytest.approx(1.448, abs=5e-4)


def test_the_order_may_depend_on_a_later_parameter():
    assert hs.prior(WEIBULL, "joint", m) == 1 / (b * s)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: hs.prior(model),
        lambda model: hs.prior(model, "volume"),
        lambda model: hs.prior(model, "full"),
        lambda model: hs.prior(model, "jeffreys"),
        lambda model: hs.prior(model, "joint"),
        lambda model: hs.prior(model, "joint", s),
        lambda model: hs.prior(model, "joint", [(s, a)]),
        lambda model: hs.hellinger(model, s).prior,
    ],
)
def test_a_refusal_names_the_call_that_works(call):
    with pytest.raises(hs.Unsupported, match=r"prior\(model, 'joint', interest=a\)"):
        call(PARETO)


def test_no_call_is_named_where_none_works():
    moved = hs.Model(
        b * ((x - b) / s) ** (b - 1) / s, x, (b, b + s), params={b: (0, 1), s: POSITIVE}
    )
    for kind in ("volume", "joint"):
        with pytest.raises(hs.Unsupported, match="sample size") as refusal:
            hs.prior(moved, kind, b)
        assert "interest=" not in str(refusal.value)


def test_each_parameter_has_its_rate():
    alpha = hs.derive_prior(WEIBULL, "joint", b).alpha
    assert [[alpha[p].subs(b, value) for p in (m, s, b)] for value in (1, 3)] == [
        [1, 2, 2],
        [2] * 3,
    ]
