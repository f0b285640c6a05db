"""Every family against SciPy's own density, support and range of shapes."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from sympy import Rational, S

import hellsym as hs
from hellsym.families import NO_EXPLICIT_DENSITY, family, family_names, family_table
from hellsym.numerics.evaluate import evaluate

QUANTILES = [0.02, 0.3, 0.6, 0.97]


def frozen(name, point):
    values = {symbol.name: int(v) if v.is_Integer else float(v) for symbol, v in point.items()}
    return getattr(stats, name)(**values)


def points(model):
    """Points of the domain, among which every unbounded shape takes both signs."""
    found = model.domain.samples(4)
    for symbol, (lo, hi) in model.params.items():
        if lo.is_infinite and hi.is_infinite:
            assert {bool(point[symbol] > 0) for point in found} == {True, False}
    return found


def test_every_family_of_scipy_has_a_file_or_a_reason():
    kinds = stats.rv_continuous, stats.rv_discrete
    theirs = {name for name in dir(stats) if isinstance(getattr(stats, name), kinds)}
    assert theirs <= {*family_names(), *NO_EXPLICIT_DENSITY}
    assert NO_EXPLICIT_DENSITY.keys().isdisjoint(family_names())


@pytest.mark.parametrize("name", [name for name in family_names() if hasattr(stats, name)])
def test_a_family_agrees_with_scipy(name):
    model, theirs = family(name), getattr(stats, name)
    shapes = (theirs.shapes or "").replace(",", " ").split()
    order = [*shapes, *([] if model.discrete else ["loc", "scale"])]
    assert [s.name for s in model.params] == [s for s in order if s not in map(str, model.known)]
    assert {s.name for s in model.domain.ranges} == set(order)
    assert {s.name for s in model.known.keys() - model.integers} == (
        {"scale"} if name == "vonmises" else set()
    )
    for point in points(model):
        law = frozen(name, point)
        if name == "irwinhall":  # its sum is written out once n has a value
            model = family(name).given({n: point[n] for n in family(name).known})
        model.require_checked()
        lo, hi = (float(evaluate(end, point)) for end in model.support)
        places = np.linspace(lo, hi, 6)[1:-1] if name == "vonmises" else law.ppf(QUANTILES)
        for place in places:
            assert lo <= place <= hi
            ours = evaluate(model.density, {**point, model.x: Rational(place)})
            density = law.pmf if model.discrete else law.pdf
            assert ours == pytest.approx(density(place), rel=1e-7)
        # Where the declared support is wider than SciPy's, the density is 0 on the rest.
        for ours, end, side in zip((lo, hi), law.support(), (-1, 1), strict=True):
            if name != "vonmises" and ours != pytest.approx(end):
                assert math.isfinite(end) and side * (ours - end) > 0
                assert evaluate(model.density, {**point, model.x: S(end + side / 100)}) == 0


@pytest.mark.parametrize("name", [name for name in family_names() if hasattr(stats, name)])
def test_a_shape_has_its_whole_range(name):
    """Just past a finite end, SciPy refuses the shape too."""
    model = family(name)
    (point,) = model.domain.samples(1)
    for shape in family_table(name)["params"]:
        symbol = next(s for s in model.params if s.name == shape)
        for end, side in zip(model.params[symbol], (-1, 1), strict=True):
            if not end.is_infinite:
                beyond = {**point, symbol: end.subs(point) + Rational(side, 100)}
                assert math.isnan(frozen(name, beyond).support()[0])


def test_a_family_is_named_in_several_ways():
    names = ["gamma", "scipy.stats.gamma", "stats.gamma", " Gamma ", stats.gamma]
    assert len(set(map(family, names))) == 1


def test_a_name_needs_no_scipy():
    script = "import hellsym, sys; hellsym.family('gamma'); sys.exit('scipy.stats' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "law",
    [
        stats.gamma(2.5),
        stats.weibull_min(1.5, 2, scale=3),
        stats.genpareto(c=0, scale=2),
        stats.genextreme(0),
        stats.truncnorm(0, np.inf),
        stats.rice(0),
        stats.triang(1),
        stats.poisson(3, loc=2),
        stats.binom(7, p=0.25),
        stats.hypergeom(20, 7, 12),
    ],
    ids=lambda law: law.dist.name,
)
def test_a_frozen_distribution_is_that_one_distribution(law):
    model = family(law)
    assert not model.params
    place = law.ppf(0.4)
    density = law.pmf if model.discrete else law.pdf
    assert evaluate(model.density, {model.x: Rational(place)}) == pytest.approx(density(place))


def test_the_location_of_an_angle_is_regular():
    circle, interval = (family(name).given({"scale": 1}) for name in ("vonmises", "vonmises_line"))
    assert (hs.hellinger(circle, "loc").alpha, hs.hellinger(interval, "loc").alpha) == (2, 1)


class Own(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("weibul_min", hs.InvalidModel, "Did you mean weibull_min"),
        ("normal", hs.InvalidModel, "Did you mean norm"),
        ("Student t", hs.InvalidModel, "Did you mean t"),
        ("../gamma/zzzzzzzzzzzz", hs.InvalidModel, "has no family"),
        ("", hs.InvalidModel, "has no family"),
        ("levy_stable", hs.Unsupported, "no explicit density"),
        (stats.tukeylambda, hs.Unsupported, "no explicit density"),
        (stats.kstwo(5), hs.Unsupported, "no explicit density"),
        ("dirichlet", hs.Unsupported, "several variables"),
        (stats.multivariate_normal, hs.Unsupported, "several variables"),
        (Own(a=0, b=1, name="gamma"), hs.InvalidModel, "not one of the named families"),
        (None, hs.InvalidModel, "not one of the named families"),
        (stats.norm([0, 1]), hs.InvalidModel, "single numbers"),
        (stats.poisson(1, loc=0.5), hs.InvalidModel, "whole numbers"),
        (stats.gamma(-1), hs.InvalidModel, "range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_family_is_refused_with_its_reason(name, kind, words):
    with pytest.raises(kind, match=words):
        family(name)


def test_the_location_of_an_angle_may_lie_on_any_turn():
    law = stats.vonmises(2, loc=4)
    assert hs.evaluate(family(law).density, {"x": 1}) == pytest.approx(law.pdf(1))


def test_an_angle_has_a_joint_prior_in_any_unit():
    prior = hs.prior(family("vonmises"), "joint", interest="kappa")
    # The root of the variance of cos(x), since the location is orthogonal to kappa.
    means = [
        [stats.vonmises(k).expect(lambda x, n=n: np.cos(x) ** n) for n in (1, 2)] for k in (1, 4)
    ]
    first, second = (math.sqrt(square - mean**2) for mean, square in means)
    values = hs.evaluate(prior, {"kappa": [1, 4]})
    assert values[0] / values[1] == pytest.approx(first / second)
