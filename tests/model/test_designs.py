"""Reading the rows of a design, and the blocks of every kind of model."""

import numpy as np
import pandas as pd
import pytest
from sympy import Rational, exp, factorial, oo, pi, sqrt, symbols

import hellsym as hs
from hellsym.model import design

y, a, b, t, z, v, n = symbols("y a b t z v n")
LINE = hs.Model(exp(a + b * z - y), y, (a + b * z, oo), params=[a, b], known={z: (-5, 5)})
ROWS = {"z": [-1.0, 0.0, 0.5]}


@pytest.mark.parametrize(
    "rows",
    [
        {z: [-1, 0, Rational(1, 2)]},
        {" z ": ("-1", "0", "0.5"), "label": ["p", "q"]},
        pd.DataFrame({"y": [None, 1, 2], "z": [-1, 0, 0.5]}, index=[7, 8, 9]),
        pd.DataFrame(ROWS).to_dict(),
        pd.DataFrame(ROWS).to_records(),
        pd.Series(ROWS["z"]),
        [{"z": -1}, {"z": 0}, {z: 0.5}],
        np.array(ROWS["z"], np.float32),
        iter(ROWS["z"]),
    ],
)
def test_rows_in_any_form(rows):
    assert design(LINE, rows) == design(LINE, ROWS)


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        ({"Z": [1]}, None, "no column for z; they have Z"),
        ({"z": [1, None]}, None, "z has a missing value in row 1"),
        (pd.DataFrame({"z": [1, 2, pd.NA]}), None, "z has a missing value in row 2"),
        (np.ma.array([1, 2], mask=[0, 1]), None, "missing value in row 1"),
        ({"z": [1, "low"]}, None, "'low' in row 1"),
        ({"z": [np.inf]}, None, "not a finite number"),
        ({"z": np.array(["2020-01-01"], "datetime64[ns]")}, None, "dates"),
        ({"z": [1, 6]}, None, "Row 1 .* z = 6, outside the declared range -5 < z < 5"),
        ({"z": []}, None, "no rows"),
        (np.ones((3, 2)), None, "named columns"),
        (ROWS, [1, 2], "2 weights for 3 rows"),
        (ROWS, [1, -2, 1], "row 1 .* is negative"),
        (ROWS, [0, 0, 0], "Every weight is 0"),
        (ROWS, "count", "no column count"),
    ],
)
def test_faults_in_the_rows_are_named(rows, weights, message):
    with pytest.raises(hs.InvalidData, match=message):
        design(LINE, rows, weights)


def test_a_whole_number_covariate():
    density = factorial(n) * t**y * (1 - t) ** (n - y) / (factorial(y) * factorial(n - y))
    row = hs.Model(density, y, (0, n), params={t: (0, 1)}, known={n: (0, oo)}, discrete=True)
    assert hs.fisher(design(row, {"n": [3, 4]}))[0] == 7 / (t * (1 - t))
    with pytest.raises(hs.InvalidData, match=r"row 1 .* has 2\.5"):
        design(row, {"n": [3, 2.5]})


def test_a_range_that_holds_a_covariate_holds_on_every_row():
    row = hs.Model(1 / (t - z), y, (z, t), params={t: (z, oo)}, known=[z])
    model = design(row, {"z": [0, 1, 2.5]})
    assert model.params == {t: (Rational(5, 2), oo)}
    assert hs.hellinger(model).j.subs(t, 3) == Rational(17, 6)


def test_an_end_of_a_range_at_which_there_is_no_distribution():
    row = hs.Model(t * z * exp(-t * z * y), y, (0, oo), params={t: (0, oo)}, known={z: (0, oo)})
    with pytest.raises(hs.InvalidModel, match="on the row z = 0"):
        design(row, {"z": [1, 0]})


def test_weights_count_rows():
    counted = design(LINE, {"z": [-1, 2, 4], "n": [2, 1, 0]}, weights="n")
    repeated = design(LINE, {"z": [-1, -1, 2]})
    assert counted.factors == repeated.factors
    assert hs.hellinger(counted, b).j == hs.hellinger(repeated, b).j == 4
    with pytest.raises(hs.Unsupported, match="fractional weights"):
        _ = design(LINE, ROWS, [0.5, 1, 1]).factors


def test_transforms_keep_the_rows():
    model = design(LINE, ROWS).given({"a": 0}).reparametrize({b: exp(t)}, params=[t])
    assert hs.hellinger(model).j == 3 * exp(t) / 2
    with pytest.raises(hs.InvalidModel, match="z is not a symbol"):
        model.given({z: 1})


def test_independent_groups_its_models_by_shape():
    other = hs.Model(exp(-((y - a) ** 2) / 2) / sqrt(2 * pi), y, params=[a])
    factors = [LINE.given({z: 2}), other, LINE.given({z: -3}), LINE.given({z: 4})]
    line, alone = hs.independent(factors).blocks
    assert (line.rows, alone.rows, alone.model, alone.columns) == ((0, 2, 3), (1,), other, {})
    for k, row in enumerate(line.rows):
        values = {symbol: Rational(column[k]) for symbol, column in line.columns.items()}
        assert line.model.density.subs(values) == factors[row].density


def test_a_conditional_factor_is_not_independent():
    first = hs.Model(exp(-v), v, (0, oo), params={})
    second = hs.Model(exp(t * v - y), y, (t * v, oo), params=[t], known={v: (0, oo)})
    with pytest.raises(hs.InvalidModel, match="not independent"):
        hs.independent(first, second)


@pytest.mark.parametrize("weights", [(1, 1, 1), (1, 4, 2)])
def test_a_symbol_that_is_named_as_the_weights_print(weights):
    w = symbols("w", positive=True)
    rows = design(LINE, ROWS, weights)
    assert hs.evaluate(hs.hellinger(rows, {a: w}).j, {w: 3}) == pytest.approx(3 * sum(weights))
    found = hs.divergence(rows, (w, 0), (0, 0), "kl")
    assert hs.evaluate(found, {w: 3}) == pytest.approx(3 * sum(weights))


def test_a_covariate_has_no_other_role():
    rows = design(LINE, ROWS)
    with pytest.raises(hs.InvalidModel, match="z is a covariate of one model and a known constant"):
        hs.independent(rows, LINE)
    with pytest.raises(hs.InvalidModel, match="z is a covariate"):
        rows.reparametrize({a: z}, params=[z])


PLANE = hs.Model(exp(a * z + b * v - y), y, (a * z + b * v, oo), params=[a, b], known=[z, v])
SERIES = pd.Series([3.0, 1.0, 2.0])


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        ({"z": {3, 1, 2}, "v": [3, 1, 2]}, None, "z is a set"),
        ({"z": {0: 3, 1: 1}, "v": {1: 1, 0: 3}}, None, "different orders"),
        ({"z": SERIES, "v": SERIES.sort_values()}, None, "different orders"),
        (pd.DataFrame({"z": SERIES, "v": 1}), SERIES.sort_values(), "different orders"),
    ],
)
def test_columns_whose_rows_would_be_mismatched_are_refused(rows, weights, message):
    with pytest.raises(hs.InvalidData, match=message):
        design(PLANE, rows, weights)


def test_columns_with_other_labels_are_matched_by_position():
    rows = {"z": SERIES, "v": pd.Series([4, 5, 6], index=[9, 8, 7])}
    assert design(PLANE, rows, SERIES).columns == {z: (3, 1, 2), v: (4, 5, 6)}
