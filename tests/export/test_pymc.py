"""The PyMC models, evaluated without a compiler and without sampling."""

import numpy as np
import pytest
from exported import LINE, OTHERS, POSITIVE, SAMPLED, a, example, frontier, one, s, t, x, z
from scipy import stats
from scipy.special import lambertw, log_ndtr
from sympy import Piecewise, Rational, Symbol, exp, log, oo, pi, sqrt

import hellsym as hs

pymc = pytest.importorskip("pymc", reason="PyMC is absent: pip install pymc")

QUICK = {"mode": "FAST_COMPILE"}


def values_at(built, point):
    outputs = built.replace_rvs_by_values(built.free_RVs)
    function = built.compile_fn(outputs, inputs=built.value_vars, on_unused_input="ignore", **QUICK)
    return {rv.name: float(v) for rv, v in zip(built.free_RVs, function(point), strict=True)}


def declared_log_likelihood(model, data, at):
    total = 0
    for k, datum in enumerate(map(Rational, np.ravel(data).astype(float))):
        factor = model.factors[k % len(model.factors)]
        lo, hi = (end.subs(at) for end in factor.support)
        assert datum in factor.atoms or lo <= datum <= hi
        total += log(factor.atoms.get(datum, factor.density).subs({**at, factor.x: datum}))
    return float(total)


@pytest.mark.parametrize("name", OTHERS)
def test_the_start_is_valid_and_the_likelihood_is_the_declared_one(name):
    model, prior, data = OTHERS[name]()
    built = hs.to_pymc(model, data, prior)
    start = built.initial_point()
    assert np.isfinite(built.compile_dlogp(**QUICK)(start)).all()
    likelihood = built.compile_logp(built.observed_RVs, **QUICK)
    for shift in (0, -3, 3):  # the whole of the sampler's scale lies within the support
        point = {key: value + shift for key, value in start.items()}
        values = values_at(built, point)
        at = {symbol: values[symbol.name] for symbol in model.params}
        assert likelihood(point) == pytest.approx(
            declared_log_likelihood(model, data, at), abs=1e-8
        )


@pytest.mark.parametrize(
    ("name", "parameter", "ends"),
    [
        ("example-3", "theta", (3.5**0.5, 2.1)),
        ("censored", "t", (3, None)),
        ("none censored", "t", (2, None)),
        ("no inverse", "t", (4 - lambertw(np.exp(4)).real, None)),
        # τ − 1/τ must exceed the range of the data, 3/2.
        ("both ends", "tau", (2, None)),
        # The extreme lines run from (−1, 0 ± 1) to (3, 4.2 ∓ 1).
        ("band", "b", (0.55, 1.55)),
    ],
)
def test_the_bounds_are_tight(name, parameter, ends):
    model, prior, data = (SAMPLED | OTHERS)[name]()
    built = hs.to_pymc(model, data, prior)
    for far, end in zip((-30.0, 30.0), ends, strict=True):
        if end is not None:
            point = {key: np.array(far) for key in built.initial_point()}
            assert values_at(built, point)[parameter] == pytest.approx(end)


def test_the_jacobian_is_added_once():
    built = hs.to_pymc(example(1), [2.0, 5.0])
    (key,) = built.initial_point()
    # θ = 5 + eᵘ, under the prior 1/θ.
    assert built.compile_logp(**QUICK)({key: np.array(1.0)}) == pytest.approx(
        1 - 3 * np.log(5 + np.e)
    )


def test_a_branch_that_does_not_apply_stays_out_of_the_gradient():
    density = Piecewise((sqrt(t - x), x < t), (sqrt(x - t), True)) * 3 / 4
    built = hs.to_pymc(one(density, (t - 1, t + 1), LINE), [0.1, 0.5, 0.9])
    assert np.isfinite(built.compile_dlogp(**QUICK)(built.initial_point())).all()


@pytest.mark.parametrize(("name", "expected"), [("θ", "θ"), ("y", "y_"), ("a/b", "a_b")])
def test_names(name, expected):
    p = Symbol(name)
    built = hs.to_pymc(hs.Model(1 / p, x, (0, p), params={p: POSITIVE}), [1, 2])
    assert [rv.name for rv in built.free_RVs] == [expected]


@pytest.mark.parametrize(
    ("declare", "data", "message"),
    [
        (lambda: (example(3), None), [1.5, 3], "impossible"),
        (lambda: OTHERS["linked ranges"]()[:2], [], "empty"),
        (SAMPLED["pareto"], [2, 2], "improper"),
        (lambda: (example(5), None), [1, 2], "model.given"),
    ],
)
def test_refusals(declare, data, message):
    model, prior, *_ = declare()
    with pytest.raises(hs.HellsymError, match=message):
        hs.to_pymc(model, data, prior)


def test_impossible_data_with_three_parameters():
    m, k = map(Symbol, "mk")
    params = {m: (5, oo), s: POSITIVE, k: POSITIVE}
    model = hs.Model(k * s**k / (s + x - m) ** (k + 1), x, (m, oo), params=params)
    with pytest.raises(hs.InvalidData, match="impossible"):
        hs.to_pymc(model, [4, 6, 7], exp(-s - k))


def test_a_truncated_normal_is_finite_in_the_tail():
    model = one(exp(-((x - t) ** 2) / 2) / sqrt(2 * pi), LINE, LINE).truncate(0, oo)
    y = np.array([0.02, 0.05, 0.1, 0.13, 0.2])
    logp = hs.to_pymc(model, y, 1).compile_logp(**QUICK)
    for at in (-9.0, -200.0):
        assert logp({"t": at}) == pytest.approx((stats.norm.logpdf(y - at) - log_ndtr(at)).sum())


def test_an_end_of_the_support_that_may_be_infinite_is_kept():
    end = Piecewise((-s / a, a < 0), (oo, True))
    params = {a: (-Rational(1, 2), 1), s: POSITIVE}
    model = hs.Model((1 + a * x / s) ** (-1 / a - 1) / s, x, (0, end), params=params)
    built = hs.to_pymc(model, [0.1, 0.3, 0.4, 0.7, 0.9, 1.2, 1.6, 2.4, 3.1, 0.05], 1 / s)
    slope = built.compile_dlogp(**QUICK)
    for place in ((-3.0, -1.0), (-1.0, -3.0), (2.0, -2.0)):
        point = dict(zip(built.initial_point(), place, strict=True))
        at = values_at(built, point)
        assert 1 + at["a"] * 3.1 / at["s"] > 0 and np.isfinite(slope(point)).all()


def test_the_start_is_near_the_mode():
    y = np.random.default_rng(1).normal(size=15) * 10 + 1e4
    built = hs.to_pymc(hs.family("gumbel_r"), y, "1/scale")
    start, (loc, scale) = values_at(built, built.initial_point()), stats.gumbel_r.fit(y)
    assert start == pytest.approx({"loc": loc, "scale": scale}, abs=1)


def test_each_row_has_its_log_likelihood_in_the_order_of_the_data():
    data = hs.Data.between([2, 0.5, -np.inf, 1, 0.7], [np.inf, 0.5, 0.3, 1.5, 0.7])
    built = hs.to_pymc(one(t * exp(-t * x), POSITIVE), data, 1 / t)
    (found,) = built.compile_logp(built.observed_RVs, sum=False, **QUICK)({"t_interval__": 0.0})
    law = stats.expon
    true = [law.sf(2), law.pdf(0.5), law.cdf(0.3), law.cdf(1.5) - law.cdf(1), law.pdf(0.7)]
    assert found == pytest.approx(np.log(true))


def predicted(built, at, count):
    trace = [{name: np.array(value) for name, value in at.items()}] * count
    options = {"progressbar": False, "return_inferencedata": False, "compile_kwargs": dict(QUICK)}
    new = pymc.sample_posterior_predictive(trace, built, random_seed=1, **options)["y"]
    return new.reshape(count, *built.rvs_to_values[built["y"]].data.shape)


def test_predictive_draws_follow_the_design():
    places = np.array([0.0, 1, 2, 3, 4])
    data = hs.Data([1.2, 3.5, 5.1, 7.9, 9.3], right_censored=[0, 1, 0, 0, 0])
    built = hs.to_pymc(frontier(places), data, 1 / s)
    errors = predicted(built, {"a": 1.0, "b": 2.0, "s": 0.5}, 200) - 1 - 2 * places
    assert stats.kstest(errors.ravel(), stats.expon(scale=0.5).cdf).pvalue > 0.01


def test_several_variables():
    model = hs.Model(2 / t**2, (x, z), support={x: (0, t), z: (0, x)}, params={t: POSITIVE})
    built = hs.to_pymc(model, {"z": [0.5, 1, 0.2], "x": [1, 3, 2]})
    (found,) = built.compile_logp(built.observed_RVs, sum=False, **QUICK)({"t_interval__": 0.0})
    assert found == pytest.approx(np.log([2 / 16] * 3))  # t = 3 + e⁰
    new = predicted(built, {"t": 4.0}, 20)
    assert new.shape == (20, 3, 2) and np.all((new[..., 1] < new[..., 0]) & (new[..., 0] < 4))


def test_a_tabulated_prior_has_no_spike_where_a_parameter_rounds_onto_its_pole():
    model = hs.catalog["example-4"].model
    prior = "sqrt(exp(theta) - 1 - theta)/(theta*sqrt(1 - theta))"
    built = hs.to_pymc(model, [0.2, 0.3, 0.7], prior)
    at_half, at_pole = (built["prior"].eval({built["theta"]: value}) for value in (0.5, 1.0))
    assert at_half == pytest.approx(np.log(8 * (np.exp(0.5) - 1.5)) / 2) and not np.isfinite(
        at_pole
    )


def test_a_jittered_start_stays_below_a_frontier():
    from pymc.initial_point import make_initial_point_fn

    row = hs.Model("exp(a + b*z - x)", "x", ("a + b*z", None), params=["a", "b"], known=["z"])
    z = np.linspace(-3, 3, 40)
    built = hs.to_pymc(hs.design(row, {"z": z}), z + np.arange(40) % 5 / 4, 1)
    start, logp = (
        make_initial_point_fn(model=built, jitter_rvs={*built.free_RVs}),
        built.compile_logp(),
    )
    assert all(np.isfinite(logp(start(seed))) for seed in range(5))
