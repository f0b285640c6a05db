"""The atlas is derived again, and held against its page and against quadrature, in every regime."""

import math
import random
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from atlas_quadrature import Law
from scipy import stats
from sympy import Piecewise, Rational, piecewise_fold, true

import hellsym as hs
from hellsym.families import family_names
from hellsym.parse import parse

atlas = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "scripts/atlas_page.py")))

NOT_IDENTIFIABLE = {"dpareto_lognorm", "genexpon", "loguniform", "reciprocal"}
"""In each, a change of scale is also a change of shapes."""

# Orders that are far from 0, from 2 and from each other let d² settle within the reach of floats.
SHAPES = [Rational(v) for v in "0.7 1.2 4.3 9.1 0.15 0.9 2.3 -0.15 -0.9 -1.7 1.7 6.4".split()]
COUNTS = [Rational(v) for v in (1, 2, 3, 4, 7, 9, 12)]
PLACES = {"loc": [Rational(0), Rational(1, 4)], "scale": [Rational(3, 2), Rational(3, 4)]}
CANDIDATES, TRIES = 300, 40
TOLERANCE = 2e-3


def candidates(name, model):
    """Points of the ranges, always the same ones."""
    rng = random.Random(name)
    for _ in range(CANDIDATES):
        point = {}
        for symbol, ends in model.domain.ranges.items():
            lo, hi = (end.xreplace(point) for end in ends)
            values = PLACES.get(symbol.name, COUNTS if symbol in model.integers else SHAPES)
            if not (inside := [v for v in values if lo < v < hi]):
                break
            point[symbol] = rng.choice(inside)
        else:
            yield tuple(point.items())


def by_regime(conditions, points):
    """The points at which each condition is the first to hold. On an open cut, none does."""
    groups = {}
    for point in points:
        holding = [k for k, each in enumerate(conditions) if each.xreplace(point) is true]
        for index in holding[:1]:
            groups.setdefault(index, []).append(point)
    return groups


def floats(name, point):
    values = {s.name: int(v) if v.is_Integer else float(v) for s, v in point.items()}
    return values | atlas.EXAMPLES.get(name, {})


def measured_j(law, point, parameter, alpha, logs):
    """d²/ε^α, if it has settled. With a logarithm, it is the slope of that in log(1/ε)."""
    if not law.is_resolved(point):
        return None
    # A cusp settles slowly, but where it lies at 0 floats can follow it far.
    for first in [1e-4] if alpha == 2 else [1e-6, 1e-23]:
        steps = [first / 10**k for k in range(1 - logs, 3)]
        ratios = [law.distance2(point, parameter, step) / step**alpha for step in steps]
        if logs:
            ratios = [(ratios[k + 1] - ratios[k]) / math.log(10) for k in (0, 1)]
        if 0 < ratios[0] == pytest.approx(ratios[1], rel=TOLERANCE / 4, abs=0):
            return ratios[1]
    return None


def measured_prior(law, point, shapes):
    """The prior, if it has settled. A jump that is held needs long steps, to outweigh rounding."""
    for steps in [(1e-4, 1e-5), (3e-3, 5e-4)] if law.is_resolved(point) else ():
        coarse, fine = (law.joint_prior(point, shapes, step) for step in steps)
        if 0 < coarse == pytest.approx(fine, rel=TOLERANCE / 4, abs=0):
            return fine
    return None


def printed_row(rows, label, point):
    """α and the formula in the first of the page's rows that applies at a point."""
    names = {symbol.name: symbol for symbol in point}
    for first, where, alpha, formula in rows:
        condition = where.strip("`") or "True"
        holds = first == label and parse(f"Piecewise((1, {condition}), (0, True))", names)
        if holds and holds.xreplace(point):
            cells = (re.match("`(.*)`", cell) for cell in (alpha, formula))
            return [cell and hs.evaluate(parse(cell[1], names), point) for cell in cells]
    raise AssertionError(f"the page has no row for {label} at {point}")


def page_rows(name):
    section = atlas.PAGE.read_text("utf-8").split(f"\n## {name}\n")[1].split("\n## ")[0]
    return [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| ")][1:]


def check_expansion(name, parameter, expansion, points, rows):
    cases, law = expansion.cases, Law(name)
    regimes = by_regime([case.condition for case in cases], points)
    assert len(regimes) == len(cases), f"a regime of {parameter} has no point"
    for index, inside in regimes.items():
        case = cases[index]
        for point in inside[:TRIES]:
            alpha = float(case.alpha.xreplace(point))
            measured = measured_j(law, floats(name, point), parameter, alpha, int(case.log_power))
            if measured is not None:
                break
        j = hs.evaluate(case.j, floats(name, point))
        assert measured == pytest.approx(j, rel=TOLERANCE, abs=0), (parameter, point)
        printed_alpha, printed_j = printed_row(rows, parameter, point)
        assert printed_alpha == pytest.approx(alpha), "run scripts/atlas_page.py"
        assert printed_j is None or printed_j == pytest.approx(j), "run scripts/atlas_page.py"


def check_prior(name, results, points, rows):
    prior, law = piecewise_fold(results.prior), Law(name)
    shapes = [s for s in results.expansions if s not in ("loc", "scale")]
    conditions = [when for _, when in prior.args] if isinstance(prior, Piecewise) else [true]
    # A prior is known up to a factor, which may hold the known constants.
    points = [p for p in points if all(p[s] == points[0][s] for s in results.model.known)]
    regimes = by_regime(conditions, points).values()
    assert len(regimes) == len(conditions), "a regime of the prior has no point"
    ratios, printed_ratios = [], []
    for inside in regimes:
        wanted = len(ratios) + (1 if len(regimes) > 2 else 2)
        for point in inside[:TRIES]:
            if (measured := measured_prior(law, floats(name, point), shapes)) is not None:
                ratios.append((value := hs.evaluate(prior, floats(name, point))) / measured)
                if (printed := printed_row(rows, "joint prior", point)[1]) is not None:
                    printed_ratios.append(printed / value)
            if len(ratios) == wanted:
                break
        assert len(ratios) == wanted, f"the quadrature does not settle near {inside[0]}"
    assert ratios == pytest.approx([ratios[0]] * len(ratios), rel=2 * TOLERANCE)
    assert printed_ratios == pytest.approx(printed_ratios[:1] * len(printed_ratios))


@pytest.mark.parametrize("name", [name for name in family_names() if hasattr(stats, name)])
def test_a_family_is_derived_again(name):
    results, rows = atlas.derived(name), page_rows(name)
    points = [dict(point) for point in dict.fromkeys(candidates(name, results.model))]
    for parameter, expansion in results.expansions.items():
        check_expansion(name, parameter, expansion, points, rows)
    assert (results.prior is None) == (name in NOT_IDENTIFIABLE or not results.expansions)
    if results.prior is not None:
        check_prior(name, results, points, rows)
    # No closed form has been lost, or found, since the page was written.
    unevaluated = [
        {row[0] for row in each if "by " in row[3]} for each in (rows, atlas.rows(results))
    ]
    assert unevaluated[0] == unevaluated[1], "run scripts/atlas_page.py"


def test_the_page_has_its_introduction_and_every_family():
    page = atlas.PAGE.read_text("utf-8")
    assert page.startswith(atlas.introduction())
    assert re.findall("(?m)^## (.*)", page) == list(family_names())
