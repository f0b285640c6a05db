"""Data are read as people keep them, or refused with the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hellsym as hs
from hellsym.likelihood.data import read_data

inf = np.inf


def ends(data):
    read = read_data(data)
    return sorted(zip(read.lo.ravel().tolist(), read.hi.ravel().tolist(), strict=True))


@pytest.mark.parametrize(
    "data",
    [
        hs.Data([1, 2, 3], right_censored=[False, True, False], left_censored=[False, False, True]),
        hs.Data(np.array([1, 2, 3]), np.array([0, 1, 0]), np.array([0.0, 0, 1])),
        hs.Data(pd.Series([1, 2, 3], index=[7, 5, 6]), pd.Series([0, 1, 0]) == 1, (0, 0, 1)),
        hs.Data(pd.DataFrame({"y": [1, 2, 3]}), [0, 1, 0], [0, 0, 1]),
        hs.Data.between([1, 2, -inf], [1, inf, 3]),
        stats.CensoredData(uncensored=[1], right=[2], left=[3]),
        stats.CensoredData(interval=[[1, 1], [2, inf], [-inf, 3]]),
    ],
)
def test_every_way_to_write_censoring_gives_the_same_intervals(data):
    assert ends(data) == [(-inf, 3), (1, 1), (2, inf)]


def test_rounding_widens_only_what_is_not_censored():
    data = hs.Data([10, 12, 20], right_censored=[0, 0, 1], resolution=[1, 2, 1])
    assert ends(data) == [(9.5, 10.5), (11, 13), (20, inf)]


def test_a_float_stays_the_number_that_it_is():
    values = [78.49328632469069, 0.1 + 0.2, float(np.float32(0.7))]
    assert hs.Data([*values[:2], np.float32(0.7)]).lo.tolist() == values


def test_data_do_not_follow_a_later_change_to_the_array():
    values = np.array([1.0, 2.0])
    data, intervals = hs.Data(values), hs.Data.between(values, values)
    values[0] = 9
    assert data.lo[0] == intervals.hi[0] == 1


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: hs.Data([1, np.nan]), "position 1 is nan"),
        (lambda: hs.Data(pd.Series([1, None], dtype="Int64")), "nan|<NA>"),
        (lambda: hs.Data(np.ma.array([1, 2], mask=[0, 1])), "position 1"),
        (lambda: hs.Data([1, "2"]), "the text '2'"),
        (lambda: hs.Data([np.ones((2, 2)), np.ones((2, 3))]), "differ in length"),
        (lambda: hs.Data([[1, 2], [3]]), "differ in length"),
        (lambda: hs.Data({"a": [1], "b": [1, 2]}), "one length"),
        (lambda: hs.Data([1, 2, 3], right_censored=[1]), "1 entries, and there are 3"),
        (lambda: hs.Data([1, 2], right_censored=[1, 2]), "is 2 at position 1"),
        (lambda: hs.Data([1, 2], right_censored=["no", "yes"]), "no mask"),
        (lambda: hs.Data([1, 2], [0, 1], [0, 1]), "both"),
        (lambda: hs.Data([1, 2], resolution=0), "no step"),
        (lambda: hs.Data([1, 2], resolution=True), "no step"),
        (lambda: hs.Data([1e20], resolution=1), "finer than floats"),
        (lambda: hs.Data.between([2], [1]), "reversed"),
        (lambda: hs.Data.between([1], [np.nan]), "inf for an upper"),
        (lambda: hs.Data.between([1, 2], [3, 4, 5]), "one of each"),
    ],
)
def test_what_cannot_be_read_is_named(read, message):
    with pytest.raises(hs.InvalidData, match=message):
        read()
