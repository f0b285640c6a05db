"""The lattice's polynomials, against the functions that they stand in for."""

import numpy as np
import pytest
from scipy import special

from hellsym.numerics.lattice import Lattice


def smooth(u):
    return np.logaddexp(0, u.sum(axis=1)) + np.log(special.polygamma(1, np.exp(u[:, 0])))


def beyond_the_diagonal(u):
    return u.sum(axis=1) > 1


def with_a_jump(u):
    return np.where(beyond_the_diagonal(u), smooth(u), -2 * np.logaddexp(0, u[:, -1]))


def failing(u):
    return np.where(u[:, 0] < 2.2, smooth(u), np.nan)


class Counted:
    def __init__(self, function):
        self.function, self.count = function, 0

    def __call__(self, u):
        self.count += len(u)
        return self.function(u), np.full(len(u), 1e-14)


def points(dimension, count=3000):
    return np.random.default_rng(dimension).normal(1, 1.5 / dimension, (count, dimension))


@pytest.mark.parametrize(("dimension", "tolerance"), [(1, 1e-10), (2, 1e-6), (3, 1e-2), (4, 0.1)])
@pytest.mark.parametrize("function", [smooth, with_a_jump, failing])
def test_a_value_is_within_its_error(function, dimension, tolerance):
    u = points(dimension)
    values, errors, _ = Lattice(Counted(function), beyond_the_diagonal)(u, tolerance)
    known = np.isfinite(values + function(u))
    assert (abs(values - function(u))[known] < errors[known] + 1e-13).all()
    assert (errors < tolerance).mean() > 0.6


def test_a_power_is_exact_between_far_nodes():
    u = 30 * points(2)
    values = Lattice(Counted(lambda u: u @ [2, -3])).roughly(u).values
    assert values == pytest.approx(u @ [2, -3], abs=1e-9)


def test_a_function_that_bends_too_much_is_left_to_the_caller():
    assert not Lattice(Counted(lambda u: np.exp(u[:, 0]))).roughly(np.array([[12.0]])).served.any()


def test_a_case_between_the_nodes_is_left_to_the_caller():
    def narrow(u):
        return abs(u[:, 0] - 0.3) < 1e-3

    lattice = Lattice(Counted(lambda u: 9.0 * narrow(u)), narrow)
    assert not lattice(np.array([[0.3, 0.5]]), 0.1).served.any()


def test_no_value_depends_on_earlier_calls():
    used, fresh = (Lattice(Counted(failing)) for _ in range(2))
    used(points(2), 1e-7)
    u = points(2, 200) + 0.3
    np.testing.assert_array_equal(used(u, 1e-3).values, fresh(u, 1e-3).values)


def test_draws_keep_the_fine_cells_to_the_mass():
    everywhere, guided = Counted(smooth), Counted(smooth)
    u, draws = 2 * points(2), points(2) / 10
    Lattice(everywhere)(u, 1e-5)
    values = Lattice(guided)(np.vstack([draws, u]), 1e-5, draws).values[: len(draws)]
    assert abs(values - smooth(draws)).mean() < 1e-4
    assert guided.count < everywhere.count / 4


def test_a_sliver_in_which_the_function_fails_is_bridged():
    lattice = Lattice(Counted(lambda u: np.where(abs(u[:, 0]) < 0.1, np.nan, smooth(u))))
    u = np.linspace(-0.5, 0.5, 101)[:, None]
    values, errors, _ = lattice(u, 1e-3)
    assert (abs(values - smooth(u)) < errors).all()
