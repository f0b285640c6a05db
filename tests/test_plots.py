"""What the plots draw."""

import sys

import numpy as np
import pytest
from sympy import Piecewise, S, Symbol, exp, oo, symbols

import hellsym as hs
from hellsym.render.figures import label

pyplot = pytest.importorskip("matplotlib.pyplot", reason="Matplotlib is absent")

x, t, a = symbols("x t a")


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


def uniform(t=t):
    return hs.Model(1 / t, x, (0, t), params={t: (0, oo)})


@pytest.mark.parametrize("theta", [2, 1e-7])
def test_the_distance_and_its_asymptote(theta):
    measured, predicted = hs.plot_distance(uniform(), {t: theta}).lines
    step, d2 = measured.get_data()
    assert d2 == pytest.approx(2 - 2 * np.sqrt(theta / (theta + step)), rel=1e-5)
    assert predicted.get_ydata() == pytest.approx(predicted.get_xdata() / theta)
    assert d2[0] < 1e-3 and d2[-1] > 0.5


def test_the_distance_of_a_density_in_many_pieces():
    shares = np.arange(1, 13) / 78
    stairs = Piecewise(*((k / (78 * t), x < k * t) for k in range(1, 13)), (0, True))
    model = hs.Model(stairs, x, (0, 12 * t), params={t: (0, oo)})
    for step, d2 in zip(*hs.plot_distance(model, 1).lines[0].get_data(), strict=True):
        k, wider = np.arange(12)[:, None], 1 + step
        overlaps = (np.minimum(k + 1, (k.T + 1) * wider) - np.maximum(k, k.T * wider)).clip(0)
        affinity = np.sqrt(shares) @ overlaps @ np.sqrt(shares / wider)
        assert d2 == pytest.approx(2 - 2 * affinity, rel=3e-3)


def test_the_steps_stay_within_the_range():
    model = hs.Model(t**x * (1 - t) ** (1 - x), x, (0, 1), params={t: (0, 1)}, discrete=True)
    assert hs.plot_distance(model, 0.9).lines[0].get_xdata().max() < 0.1


def test_a_logarithm_in_the_asymptote():
    ax = hs.plot_distance(hs.Model(2 * (t - x) / t**2, x, (0, t), params={t: (0, oo)}), 1)
    step, predicted = ax.lines[1].get_data()
    assert predicted == pytest.approx(step**2 * np.log(1 / step) / 2)
    ax.figure.canvas.draw()


def test_priors_are_drawn_along_the_parameter_in_which_they_differ():
    pareto = hs.Model(a * t**a / x ** (a + 1), x, (t, oo), params={t: (0, oo), a: (0, oo)})
    ax = hs.plot_priors(pareto, ["full", "joint"], limits=(1, 3))
    full, joint = ax.lines
    assert ax.get_xlabel() == "$a$" and full.get_ydata() == pytest.approx(1)
    assert joint.get_ydata() == pytest.approx(2 / joint.get_xdata())
    assert full.get_linestyle() != joint.get_linestyle()


def test_the_users_axes_and_labels():
    _, ax = pyplot.subplots()
    assert hs.plot_priors(uniform(), {"mine": exp(-t), "theirs": None}, ax=ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["mine", "theirs"]


@pytest.mark.parametrize("name", ["a$b", "\\input{x}", "θ_1", "50%"])
def test_odd_names_can_be_drawn(name):
    ax = hs.plot_priors(uniform(Symbol(name)), ["hellinger", 1 / Symbol(name) ** 2])
    ax.figure.canvas.draw()
    assert len(ax.lines) == 2


def test_what_mathtext_cannot_set_is_plain_text():
    assert label(Piecewise((1, t < 1), (2, True))) == "Piecewise((1, t < 1), (2, True))"


def test_refusals():
    with pytest.raises(hs.HellsymError, match="outside its range"):
        hs.plot_distance(uniform(), -1)
    with pytest.raises(hs.HellsymError, match="no interval"):
        hs.plot_priors(uniform(), limits=(-1, 1))
    with pytest.raises(hs.Unsupported, match="no asymptote"):
        hs.plot_distance(hs.Model(1 / (1 + t**2), x, (0, 1 + t**2), params=[t]), 0)


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(hs.Unsupported, match="pip install matplotlib"):
        hs.plot_priors(uniform())


def test_a_label_may_start_with_an_underscore():
    priors = {"_mine": 1, "text": "exp(-theta)", "h": "hellinger"}
    ax = hs.plot_priors(hs.catalog["example-1"].model, priors, limits=(1, 2))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(priors)


@pytest.mark.parametrize("limits", [("1", 2), ["1/1", "sqrt(4)"], np.array([1, 2]), (S.One, 2.0)])
def test_limits_are_read_as_the_values_of_a_point_are(limits):
    assert hs.plot_priors(uniform(), limits=limits).get_xlim() == (1, 2)


@pytest.mark.parametrize(
    "limits",
    [("one", 2), (None, 2), (1, oo), (1, np.nan), (1j, 2), (t, 2), "12", 3, (1, [2]), (1, 2, 3)],
    ids=str,
)
def test_limits_that_are_no_two_finite_numbers(limits):
    with pytest.raises(hs.HellsymError, match="no interval"):
        hs.plot_priors(uniform(), limits=limits)


@pytest.mark.parametrize("plot", ["plot_priors", "plot_distance"])
def test_arguments_of_the_wrong_kind(plot):
    with pytest.raises(hs.HellsymError, match="Give one Axes"):
        getattr(hs, plot)(uniform(), ax=pyplot.subplots(2)[1])
    with pytest.raises(hs.HellsymError, match=r"[Mm]odel"):
        getattr(hs, plot)(hs.hellinger(uniform()))
