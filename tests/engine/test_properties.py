"""What must hold for any model, on generated ones."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_equal, assert_proportional
from sympy import Abs, Matrix, Rational, S, exp, gamma, log, oo, pi, sqrt, symbols

import hellsym as hs

x, t, s, u, v = symbols("x t s u v")
POSITIVE = (0, oo)
AT = [{t: Rational(7, 5), u: Rational(2, 3), v: 3}, {t: Rational(1, 3), u: 2, v: Rational(4, 5)}]
SHAPES = st.sampled_from([S.Half, S(1), Rational(4, 3), S(2), S(3)])

# Standard densities on z > 0, each with the end of its support.
KERNELS = st.one_of(
    st.builds(lambda k: (lambda z: z ** (k - 1) * exp(-z) / gamma(k), oo), SHAPES),
    st.builds(lambda k: (lambda z: k * z ** (k - 1) * exp(-(z**k)), oo), SHAPES),
    st.builds(lambda k: (lambda z: k * (1 - z) ** (k - 1), 1), SHAPES),
    st.just((lambda z: 2 / (pi * (1 + z**2)), oo)),
)
MAPS = st.sampled_from([u, 2 * u + 1, u**2, 1 / u, exp(u), sqrt(u), log(1 + u), u / (1 + u)])


def placed(kernel, start, scale, params):
    density, end = kernel
    hi = oo if end is oo else start + scale * end
    return hs.Model(density((x - start) / scale) / scale, x, (start, hi), params=params)


MODELS = st.builds(
    lambda kernel, form: placed(kernel, *form, {t: POSITIVE}),
    KERNELS,
    st.sampled_from([(t, 1), (t, t), (t**2, 2), (1, t), (1 / t, 1 + t)]),
)


@given(MODELS, MAPS)
def test_the_prior_transforms_by_the_jacobian(model, change):
    expected = hs.prior(model).subs(t, change) * Abs(change.diff(u))
    assert_proportional(hs.prior(model.reparametrize({t: change}, {u: POSITIVE})), expected, AT)


@given(MODELS, st.sampled_from([(exp(x), log(x)), (3 * x - 1, (x + 1) / 3), (x**2, sqrt(x))]))
def test_a_monotone_map_of_x_changes_nothing(model, maps):
    forward, back = maps
    support = [forward.subs(x, end) for end in model.support]
    density = model.density.subs(x, back) * back.diff(x)
    ours, theirs = map(hs.hellinger, (model, hs.Model(density, x, support, params=model.params)))
    assert (ours.alpha, ours.log_power) == (theirs.alpha, theirs.log_power)
    assert_equal(theirs.j, ours.j, AT, rel=1e-8)


@settings(max_examples=8)
@given(MODELS)
def test_the_engine_agrees_with_quadrature(model):
    assert hs.verify(hs.hellinger(model), at={t: AT[0][t]}, timeout=60).status == "confirmed"


@given(
    KERNELS,
    st.sampled_from(
        [(u + v, v), (2 * u - v, u + 3 * v), (u * v, v), (log(u) + v, u * v), (u**2, exp(v - u))]
    ),
)
def test_volume_transforms_by_the_jacobian(kernel, change):
    model = placed(kernel, t, s, {t: (-oo, oo), s: POSITIVE})
    old = dict(zip((t, s), change, strict=True))
    expected = hs.prior(model, "volume").subs(old) * Abs(Matrix(change).jacobian([u, v]).det())
    changed = model.reparametrize(old, {u: POSITIVE, v: POSITIVE})
    assert_proportional(hs.prior(changed, "volume"), expected, AT, rel=1e-8)
