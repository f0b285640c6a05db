"""Every entry of the catalog is derived again, and so is each value that the paper misprints."""

import runpy
from pathlib import Path

import pytest
from sympy import Abs, Dummy, Integral, Rational, cancel, erfc, expand_func, oo, simplify, sqrt

import hellsym as hs
from hellsym.model.files import model_from


def inside(e, model):
    """``e`` in positive symbols that sweep the model's ranges, so that SymPy knows the signs."""
    for symbol, (lo, hi) in reversed(model.domain.ranges.items()):
        u = Dummy(positive=True)
        if lo == -oo:
            e = e.subs(symbol, Dummy(real=True) if hi == oo else hi - u)
        else:
            e = e.subs(symbol, lo + u if hi == oo else (lo + hi * u) / (1 + u))
    return e


def vanishes(e, model):
    e = e.replace(hs.Phi, lambda z: erfc(-z / sqrt(2)) / 2)
    return e == 0 or cancel(expand_func(e)) == 0 or simplify(inside(e, model)) == 0


def branch(e, point):
    return next(formula for formula, condition in e.args if condition.subs(point))


def equal(found, expected, model):
    if expected.is_Piecewise:
        # Compare the branches, as formulas, that hold on and between the whole numbers.
        (constant,) = model.known
        points = [{constant: Rational(k, 2)} for k in range(1, 8)]
        differences = [(branch(found, at) - branch(expected, at), at) for at in points]
        return all(
            vanishes(e, model) or (at[constant].is_Integer and e.subs(at) == 0)
            for e, at in differences
        )
    return vanishes(found - expected, model)


def proportional(found, expected, model):
    slopes = (found.diff(p) / found - expected.diff(p) / expected for p in model.params)
    return found == expected or all(vanishes(slope, model) for slope in slopes)


def check_one_parameter(model, expected):
    if expected.get("j") == "refused":
        with pytest.raises(hs.Unsupported, match="face"):
            hs.hellinger(model)
        return
    h = hs.hellinger(model)
    for field in expected.keys() & {"alpha", "log_power", "j", "information"}:
        assert equal(getattr(h, field), expected[field], model), field
    if "prior" in expected:
        assert not h.j.has(Integral)
        assert proportional(h.prior, expected["prior"], model)
    value = h.j.subs(expected["at"]).evalf(10)
    assert float(value) == pytest.approx(float(expected["value"]), rel=1e-7)


def check_shapes_first(model, expected):
    """The values come from quadrature, and share one factor across all the regimes."""
    found = hs.prior(model, "joint", [expected["shapes"]], timeout=60)
    for prior in {found, expected.get("shapes_first", found)}:
        pairs = zip(expected["at"], expected["values"], strict=True)
        ratios = [hs.evaluate(prior, at) / float(value) for at, value in pairs]
        assert ratios == pytest.approx([ratios[0]] * len(ratios), rel=1e-6)


def check_several_parameters(model, expected):
    if "distance_matrix" in expected:
        matrix = hs.hellinger_matrix(model)
        assert matrix.alpha == expected["alpha"]
        assert all(vanishes(e, model) for e in matrix.distance - expected["distance_matrix"])
    priors = [(kind, None, expected[kind]) for kind in ("full", "volume") if kind in expected]
    joint = expected.get("joint", {})
    for first in model.params:
        if (prior := joint.get(first.name, joint.get("any"))) is not None:
            priors.append(("joint", first, prior))
    if "shapes" in expected:
        check_shapes_first(model, expected)
    for kind, interest, prior in priors:
        if prior == "refused":
            with pytest.raises(hs.Unsupported):
                hs.prior(model, kind, interest)
        else:
            assert proportional(hs.prior(model, kind, interest), prior, model), kind


@pytest.mark.parametrize("name", hs.catalog)
def test_an_entry_is_derived_again(name):
    entry = hs.catalog[name]
    assert entry.title
    assert entry.source
    check = check_one_parameter if len(entry.model.params) == 1 else check_several_parameters
    check(entry.model, entry.expected)


@pytest.mark.parametrize("number", range(1, 6))
def test_the_papers_priors_hold_with_no_constant_factor(number):
    entry = hs.catalog[f"example-{number}"]
    assert vanishes(hs.hellinger(entry.model).prior - entry.expected["prior"], entry.model)


def test_theorem_3_prints_j_as_the_information():
    entry = hs.catalog["example-3"]
    assert vanishes(hs.hellinger(entry.model).j - entry.published["information"], entry.model)


def test_example_4_prints_a_density_whose_mass_is_not_1():
    table = hs.catalog["example-4"].table
    with pytest.raises(hs.InvalidModel, match="mass"):
        model_from(table | table["published"])


def test_example_5_prints_the_mass_outside_the_overlap():
    entry = hs.catalog["example-5"]
    (edge,) = [term for term in hs.hellinger(entry.model).contributions if term.leading]
    printed = edge.outside.subs("tau", 1)
    assert vanishes(printed - entry.published["j"], entry.model)
    assert printed.subs("beta", 2) == hs.catalog["example-5-shape-2"].published["j"]


def test_example_6_prints_the_matrix_and_the_prior_of_a_single_end():
    entry = hs.catalog["example-6"]
    matrix = hs.hellinger_matrix(entry.model)
    ends = [term.coefficient for term in matrix.axes[0].contributions if term.leading]
    assert len(ends) == 2
    for end in ends:
        printed = matrix.distance.as_mutable()
        printed[0, 0] = end
        assert all(vanishes(e, entry.model) for e in printed - entry.published["distance_matrix"])
        full = sqrt(Abs(printed.applyfunc(lambda d: d**2).det().factor()))
        assert vanishes(full - entry.published["full"], entry.model)
        assert vanishes(end - hs.catalog["example-6-location"].published["j"], entry.model)


def test_example_7_prints_the_matrix_without_its_constants():
    entry = hs.catalog["example-7"]
    found, printed = hs.hellinger_matrix(entry.model).distance, entry.published["distance_matrix"]
    (beta,) = entry.model.known
    assert [simplify(found[k, k] / printed[k, k]) for k in (0, 1)] == [beta, beta**2 / 4]


def test_the_catalog_is_a_mapping_that_suggests_a_name():
    assert hs.catalog.get("absent") is None
    assert "absent" not in hs.catalog
    with pytest.raises(hs.HellsymError, match="Did you mean poisson"):
        hs.catalog["poison"]


def test_an_entry_is_a_model_file():
    entry = hs.catalog["binomial"]
    assert hs.load(entry.path) == entry.model


def test_the_docs_page_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "catalog_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/catalog_page.py"
