"""Models whose answers were checked by quadrature of the definitions."""

import pytest
from support import assert_equal, assert_proportional, cases, is_closed, number, point
from sympy import Symbol, pi

import hellsym as hs
from hellsym.model.files import model_from
from hellsym.parse import parse

REFUSED = {"fisher-diverges-in-the-tail", "infinitely-many-jumps"}


@pytest.mark.parametrize("case", cases("one-parameter"))
def test_one_parameter(case):
    model, at = model_from(case), point(case["at"])
    if case["name"] in REFUSED:
        with pytest.raises(hs.Unsupported):
            hs.hellinger(model)
        return
    h = hs.hellinger(model)
    assert h.alpha.subs(at) == parse(case["alpha"]).subs(at)
    assert h.log_power.subs(at) == case["log_power"]
    assert number(h.j, at) == pytest.approx(case["value"], rel=1e-8)
    assert is_closed(h.j) or not case["closed"]
    if "j" in case:
        assert_equal(h.j, parse(case["j"]), [at])


@pytest.mark.parametrize("case", cases("several-parameters"))
def test_several_parameters(case):
    model, points = model_from(case), [point(at) for at in case["at"]]
    requests = [(kind, None, case[kind]) for kind in ("volume", "full") if kind in case]
    for interest, expected in case.get("joint", {}).items():
        orders = [None, *model.params] if interest == "any" else [Symbol(interest)]
        requests += [("joint", order, expected) for order in orders]
    for kind, interest, expected in requests:
        if expected == "refused":
            with pytest.raises(hs.Unsupported):
                hs.prior(model, kind, interest)
        else:
            prior = hs.prior(model, kind, interest)
            assert is_closed(prior)
            assert_proportional(prior, parse(expected), points)
    if "distance_matrix" in case:
        expected = [entry for row in case["distance_matrix"] for entry in row]
        for ours, theirs in zip(hs.hellinger_matrix(model).distance, expected, strict=True):
            assert_equal(ours, parse(theirs), points)


@pytest.mark.parametrize("case", cases("vectors") + cases("literature-vectors"))
def test_several_variables_and_intensities(case):
    model = model_from(case)
    if case.get("may_refuse"):
        with pytest.raises(hs.Unsupported, match=r"over the face y = t\*x diverges as x → oo"):
            hs.hellinger(model)
    elif "j" in case:
        h = hs.hellinger(model)
        assert (h.alpha, h.log_power) == (parse(case["alpha"]), 0)
        assert_equal(h.j, parse(case["j"]), [point(case["at"])])
    else:
        requests = [(kind, None, case[kind]) for kind in ("jeffreys", "volume") if kind in case]
        requests += [("joint", *each) for each in case.get("joint", {}).items()]
        assert requests
        for kind, interest, expected in requests:
            prior = hs.prior(model, kind, interest)
            assert is_closed(prior)
            assert_proportional(prior, parse(expected), [point(at) for at in case["at"]])


@pytest.mark.parametrize("case", cases("literature"))
def test_models_from_the_literature(case):
    h = hs.hellinger(model_from(case))
    assert is_closed(h.j)
    if case["name"] == "normal-product-location":
        # Quadrature converges like 1/log(1/ε). Here p ≈ log(1/u)/π, so j = π²·(1/π)·(1/2)².
        assert (h.alpha, h.log_power, h.j) == (1, -1, pi / 4)
    else:
        assert hs.verify(h, at=point(case["at"]), timeout=60).status == "confirmed"
