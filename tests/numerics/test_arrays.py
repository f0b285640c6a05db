"""Formulas on arrays, and the bounds on their errors."""

import mpmath
import numpy as np
import pytest
from sympy import (
    Function,
    Lt,
    Piecewise,
    Sum,
    airyai,
    exp,
    gamma,
    lambdify,
    log,
    polylog,
    sqrt,
    symbols,
)

from hellsym.functions import Phi
from hellsym.numerics.arrays import on_arrays, with_errors

k, t, x = symbols("k t x")


class Counted(Function):
    """z², which counts how often it is computed."""

    calls = 0

    def array_form(self):
        def square(z):
            Counted.calls += 1
            return z * z

        return square, self.args

    def array_log_form(self):
        return lambda z: 2 * np.log(z), self.args


def calls_for(formulas, values):
    before = Counted.calls
    on_arrays(formulas, [x])(values)
    return Counted.calls - before


def test_arrays_broadcast():
    found = on_arrays(t / (1 + x) ** 2 - sqrt(t) * x, [t, x])([[1], [4]], [0, 1])
    assert found.tolist() == [[1, -0.75], [4, -1]]


def test_a_shared_part_is_computed_once_and_an_idle_branch_never():
    assert calls_for([exp(Counted(x)) + Counted(x), 1 / Counted(x)], [1, 2]) == 1
    choice = Piecewise((Counted(x), x < 0), (x, True))
    assert (calls_for(choice, [1, 2]), calls_for(choice, [1, -2])) == (0, 1)


def test_a_node_may_give_its_own_logarithm():
    assert on_arrays(log(Counted(x)), [x])(1e-200) == pytest.approx(-400 * np.log(10))


def test_nothing_is_raised_or_warned_of(recwarn):
    found = on_arrays([sqrt(x), 1 / (x + 1), exp(-900 * x), Piecewise((1, x > 0))], [x])(-1)
    assert str([*map(float, found)]) == "[nan, inf, inf, nan]" and not recwarn


def test_finite_sums_and_functions_that_numpy_lacks():
    found = on_arrays([Sum(k**-x, (k, 1, 100)), airyai(x), polylog(3, -x)], [x])(2.5)
    true = [sum(n**-2.5 for n in range(1, 101)), mpmath.airyai(2.5), mpmath.polylog(3, -2.5).real]
    assert [*map(float, found)] == pytest.approx([*map(float, true)], 1e-13)


@pytest.mark.parametrize(
    "e",
    [
        exp(x) - 1 - x,
        exp(-20 * x**2) / Phi(-x),
        (1 - sqrt(1 + x**2)) / x**2,
        gamma(x**2 + 1) / gamma(x**2 + 2),
        Piecewise((1, 3 * x / 10 < x * 0.1 * 3), (0, True)) + x,
    ],
    ids=str,
)
def test_the_bound_holds_and_is_mostly_small(e):
    places = np.geomspace(1e-12, 40, 60)
    values, errors = with_errors(e, [x])(places)
    with mpmath.workdps(80):
        true = lambdify(x, e, "mpmath")
        for place, value, error in zip(places, values, errors, strict=True):
            assert error == np.inf or abs(value - true(mpmath.mpf(place))) <= error
    assert e.has(Piecewise) or np.any(errors < 1e-12 * abs(values))


def test_a_condition_in_doubt_counts_by_how_much_its_cases_differ():
    tie = Lt(t / 3, exp(log(t, evaluate=False), evaluate=False) / 3, evaluate=False)
    for other, least, most in ((t, 0, 1e-14), (t + 1, 1, 1.001)):
        cases = Piecewise((sqrt(t**2), tie), (other, True), evaluate=False)
        assert least <= with_errors(cases, [t])(0.7)[1] < most


def test_a_function_that_only_mpmath_has_is_taken_from_its_record():
    with mpmath.workdps(300):
        expected = mpmath.fsum(
            (-mpmath.mpf(0.4)) ** n * mpmath.mpf(n) ** 75.5 for n in range(1, 3000)
        )
    assert on_arrays(polylog(k, x), [k, x])(-75.5, -0.4) == pytest.approx(
        float(expected), rel=1e-12
    )
